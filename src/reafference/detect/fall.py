"""An alarm that tells a fall from a push that the robot will survive."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import eigh

from reafference.detect.base import (
    N_FOLDS,
    AlarmEstimator,
    box_means,
    every,
    margin_rows,
    marked_down,
    normal_rows,
    rows_to_down,
    varies,
)
from reafference.detect.calibration import Peaks
from reafference.detect.examples import Examples
from reafference.errors import InputError, require_positive
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.corpus import Block, Corpus, add_each
from reafference.numerics.logistic import fit_logistic
from reafference.numerics.moments import Moments
from reafference.runtime.alarms import FallAlarm
from reafference.runtime.inputs import Inputs
from reafference.runtime.volterra import Volterra, weights_on_features

MEMORY_SECONDS, LEAD_SECONDS, EXAMPLE_SECONDS, EPISODE_SECONDS = 0.4, 0.5, 0.03, 3.0
N_BOXES, N_COMPONENTS, CLIP = 7, 24, 10.0
# Normal rows weigh more than falling ones, which spends the model on near-falls.
NORMAL_WEIGHT, PENALTY = 20.0, 10.0
# With that weight, log-odds below this make a fall less likely than not.
LOWEST_THRESHOLD = -np.log(NORMAL_WEIGHT)
FEW_FALLS = 10
SLOW_RIDGE = 1e-3


class FallPredictor(AlarmEstimator):
    """Learns from recordings of which some end in a fall, and raises an alarm before the next.

    The log-odds of being down within 0.5 s are a quadratic form of the 24 slowest components of
    the last 0.4 s. Their threshold is set on held-out parts of the training data, which should
    hold the pushes that the robot survives as well as those that it does not.

    Parameters
    ----------
    rate : float
        Samples a second.
    needless_per_fall : float
        Alarms that no fall follows, for each fall in data like the training data. More gives
        earlier alarms.
    n_jobs : int, optional
        Workers for a long fit. By default, every core or the active joblib backend.

    Attributes
    ----------
    model_ : FallAlarm
        The frozen model.

    Examples
    --------
    Twenty recordings of 4 s, of which every second one tips over:

    >>> groups, time = np.divmod(np.arange(8000), 400)
    >>> lean = np.exp((time - 380) / 25) * (groups % 2)
    >>> X = np.c_[np.sin(time / 8), lean] + np.random.default_rng(0).normal(0, 0.05, (8000, 2))
    >>> predictor = FallPredictor(rate=100).fit(X, lean > 1, groups=groups)
    >>> [event.kind for event in predictor.events(X[:800], groups[:800])]
    ['falling']
    """

    model_: FallAlarm

    def __init__(
        self, rate: float, needless_per_fall: float = 0.14, n_jobs: int | None = None
    ) -> None:
        self.rate = rate
        self.needless_per_fall = needless_per_fall
        self.n_jobs = n_jobs

    def _learn(self, corpus: Corpus, inputs: Inputs) -> FallAlarm:
        require_positive(needless_per_fall=self.needless_per_fall)
        memory = max(round(MEMORY_SECONDS * self.rate), 3)
        ages = np.geomspace(max(memory / 12, 1), memory, N_BOXES - 1).round()
        edges = np.unique([0, 1, *ages]).astype(np.int64)
        context = max(margin_rows(self.rate), memory)
        gather = partial(_gather, edges, inputs.mean, self.rate, corpus.n_rows)
        n_falls, normal, falling, changes = corpus.reduce(gather, context, context, add_each)
        _require_both(n_falls, normal, falling, self.rate)
        final, held_out = _classifiers(normal, falling, changes, edges, inputs)
        score = partial(_peaks, held_out, self.rate, corpus.n_rows)
        peaks = corpus.reduce(score, context, context)
        needless = self.needless_per_fall * n_falls
        threshold = LOWEST_THRESHOLD + peaks.threshold(needless / max(peaks.n_rows, 1))
        return FallAlarm(inputs, replace(final, offset=final.offset - threshold), n_falls)


def _gather(edges: Ints, center: Floats, rate: float, n_rows: int, block: Block) -> list[Any]:
    """The block's falls, its normal and falling examples, and how fast their features change."""
    if block.y is None:
        raise InputError("FallPredictor requires y to be passed: true where the robot is down.")
    down = marked_down(block.y)
    since, until = rows_to_down(down)
    # Marks that flicker within the margin belong to one fall.
    upright = np.concatenate([[np.inf], since[:-1]]) >= margin_rows(rate)
    onset = down & upright & (np.arange(len(down)) >= edges[-1] - 1)
    is_falling = rows_to_down(onset)[1] <= max(LEAD_SECONDS * rate, 1)
    is_normal = normal_rows(block, rate)
    stride = max(round(EXAMPLE_SECONDS * rate), 1)
    n_features = (len(edges) - 1) * len(center)
    normal = falling = Examples.empty(n_features)
    changes = Moments.empty(n_features)
    wanted = (is_normal | is_falling) & every(block, stride)
    for fold, rows, means in box_means(block, wanted, edges, center, n_rows):
        places, chosen = rows + block.position - block.start, is_falling[rows]
        falling += Examples.of(means[chosen], places[chosen], fold)
        normal += Examples.of(means[~chosen], places[~chosen], fold)
        changes += Moments.of(np.diff(means, axis=0)[np.diff(rows) == stride] / stride)
    return [int(onset[block.start : block.stop].sum()), normal, falling, changes]


def _require_both(n_falls: int, normal: Examples, falling: Examples, rate: float) -> None:
    if not falling.count:
        raise InputError(
            "There is no fall to learn from: no row marked as down follows "
            f"{MEMORY_SECONDS} s of rows that are not."
        )
    if not normal.count:
        raise InputError(
            "There is no normal movement to tell the falls from: every row is within "
            f"{margin_rows(rate) / rate:.2g} s of one marked as down."
        )
    if n_falls < FEW_FALLS:
        warnings.warn(
            f"The fall alarm has only {n_falls} to learn from, and will miss falls unlike them.",
            stacklevel=5,
        )


def _classifiers(
    normal: Examples, falling: Examples, changes: Moments, edges: Ints, inputs: Inputs
) -> tuple[Volterra, list[Volterra | None]]:
    """The log-odds learned from all examples, and without each fold where that leaves both kinds."""
    means = np.vstack([normal.means, falling.means])
    folds = np.concatenate([normal.folds, falling.folds])
    labels = np.arange(len(means)) >= len(normal.means)
    weights = np.where(labels, 1, NORMAL_WEIGHT * normal.weight / falling.weight)
    moments = Moments.of(means)
    projection = _slow_components(moments, changes, inputs)
    bias, k = -moments.mean @ projection, projection.shape[1]
    z = (means @ projection + bias).clip(-CLIP, CLIP)
    left, right = np.triu_indices(k)
    terms = np.empty((len(z), 1 + k + len(left)))
    terms[:, 0], terms[:, 1 : k + 1] = 1, z
    for i in range(k):
        terms[:, k + 1 :][:, left == i] = z[:, i, None] * z[:, i:] / 2
    penalty = np.concatenate([[1e-3], np.full(k + len(left), PENALTY)])
    on_features = weights_on_features(projection, len(inputs.mean))

    def volterra(w: Floats) -> Volterra:
        form = np.zeros((k, k))
        form[left, right] = w[k + 1 :] / 4
        return Volterra(
            edges, inputs.mean, inputs.mean, on_features, bias, w[:1], None,
            w[1 : k + 1, None], (form + form.T)[None], CLIP,
        )  # fmt: skip

    start = np.zeros(len(penalty))
    start[0] = np.log(weights[labels].sum() / weights[~labels].sum())
    w = fit_logistic(terms, labels, weights, penalty, start)
    held_out = [
        volterra(fit_logistic(terms, labels, weights * kept, penalty, w))
        if len(np.unique(labels[kept])) == 2
        else None
        for kept in (folds != fold for fold in range(N_FOLDS))
    ]
    return volterra(w), held_out


def _slow_components(moments: Moments, changes: Moments, inputs: Inputs) -> Floats:
    """Weights (features, components) of the slowest directions, each of at most unit variance."""
    live = np.tile(varies(inputs.mean, inputs.std), len(moments.mean) // len(inputs.mean))
    live &= moments.std > 0
    scale = np.divide(1, moments.std, np.zeros(len(live)), where=live)
    covariance, speed = (m.covariance * np.outer(scale, scale) for m in (moments, changes))
    speed *= ((inputs.rate or 100) / 100) ** 2
    slowness, vectors = eigh(covariance, speed + SLOW_RIDGE * np.eye(len(live)))
    slowest = slice(-N_COMPONENTS, None)
    return scale[:, None] * vectors[:, slowest] / np.sqrt(np.maximum(slowness[slowest], 1e-2))


def _peaks(held_out: Sequence[Volterra | None], rate: float, n_rows: int, block: Block) -> Peaks:
    scores = np.full(len(block.values), np.nan)
    for fold, rows in block.folds(N_FOLDS, n_rows):
        if model := held_out[fold]:
            first = max(rows.start - model.n_samples + 1, 0)
            logits = model.transform(block.values[first : rows.stop])[model.n_samples - 1 :, 0]
            scores[rows.stop - len(logits) : rows.stop] = np.maximum(logits - LOWEST_THRESHOLD, 0)
    window = max(min(round(EPISODE_SECONDS * rate), n_rows // 50), 1)
    return Peaks.of(scores[normal_rows(block, rate)], window)
