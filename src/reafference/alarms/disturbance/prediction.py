"""From the moments of box means to what is unexplained in them: the innovation, and the posture.

Boxes are ordered by age, so a prediction is a regression of the first few on some later ones.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from reafference.alarms.disturbance.judged import ERROR_FLOOR, Judged
from reafference.alarms.disturbance.lags import Lags
from reafference.alarms.estimator import varies
from reafference.core.volterra.stage import Volterra, weights_on_features
from reafference.numerics.arrays import Bools, Floats
from reafference.numerics.moments import Moments

RIDGES = (1e-4, 3e-2, 3.0)
POSTURE_FLOOR = 0.25  # In standard deviations. It is wide, since a change of pace shifts it too.
UNRELATED = (0.1, 0.4)  # Correlations that are never evidence, and that always are.
_RAMP_WEIGHT = 1e4


@dataclass(frozen=True, eq=False)
class Readout:
    """``(means − mean) @ weights``: the whitened error, then the whitened posture."""

    mean: Floats
    weights: Floats

    def as_volterra(self, lags: Lags, judged: Judged) -> Volterra:
        """The same outputs, from the judged channels' samples."""
        n, has_no_level = len(judged), ~judged.has_level
        boxes = self.weights.reshape(lags.n_boxes, n, -1).copy()
        boxes[lags.origin, has_no_level] -= boxes[:, has_no_level].sum(axis=0)
        linear = weights_on_features(boxes.reshape(self.weights.shape), n)
        linear[:n][has_no_level] = 0  # Exactly, since such values may be large.
        offset = -self.mean @ self.weights
        return Volterra.affine(lags.edges, judged.center, linear, offset, judged.center)


@dataclass(frozen=True, eq=False)
class Solution:
    """The readout of all folds, and one without each fold.

    `expected` gives the prediction of the newest sample from all older ones, less that sample.
    """

    final: Readout
    held_out: list[Readout]
    expected: Readout


def solve(folds: Sequence[Moments], lags: Lags, judged: Judged) -> Solution:
    """The ridge, and the covariance that whitens the errors, come from held-out folds."""
    folds = [_in_any_orientation(fold, judged) for fold in folds]
    whole = _total(folds)
    problem = _Problem(lags, judged, _sizes(whole, judged), _links(whole, lags, judged))
    folds = [problem.standardised(fold) for fold in folds]
    whole, rests = _total(folds), [_total(folds[:i] + folds[i + 1 :]) for i in range(len(folds))]

    trials = []
    for ridge in RIDGES:
        errors = [problem.error_weights(rest, lags.horizon, ridge) for rest in rests]
        scatters = np.array(list(map(_error_scatter, errors, folds, rests)))
        variances = np.diag(scatters.sum(axis=0)) / whole.count + problem.floors**2
        trials.append((np.log(variances).sum(), ridge, errors, scatters))
    _, ridge, errors, scatters = min(trials, key=operator.itemgetter(0))

    total = scatters.sum(axis=0)
    final = problem.readout(whole, problem.error_weights(whole, lags.horizon, ridge), total)
    expected = -problem.error_weights(problem.at_any_level(whole), 1, ridge)
    expected *= problem.scale[:, None] * problem.sizes
    return Solution(
        final=final,
        held_out=list(map(problem.readout, rests, errors, total - scatters)),
        expected=replace(final, weights=expected),
    )


@dataclass(frozen=True, eq=False)
class _Problem:
    """The regression, with each channel in units of its size. A size of 0 leaves it out."""

    lags: Lags
    judged: Judged
    sizes: Floats
    links: Bools

    @cached_property
    def scale(self) -> Floats:
        return np.tile(1 / np.where(self.sizes > 0, self.sizes, np.inf), self.lags.n_boxes)

    @cached_property
    def floors(self) -> Floats:
        return np.maximum(self.judged.floors * self.scale[: len(self.sizes)], ERROR_FLOOR)

    @cached_property
    def ramps(self) -> Floats:
        """Made-up products in which each channel without a level runs on at all speeds."""
        ramp = self.lags.ages / self.lags.past
        return _RAMP_WEIGHT * np.kron(np.outer(ramp, ramp), np.diag(~self.judged.has_level))

    @cached_property
    def posture(self) -> Floats:
        return self.lags.mean_of_newest(self.lags.span, len(self.sizes)) * self.judged.has_level

    def standardised(self, moments: Moments) -> Moments:
        scale = self.scale
        return Moments(
            moments.count, moments.mean * scale, moments.scatter * scale * scale[:, None]
        )

    def at_any_level(self, moments: Moments) -> Moments:
        """As if each channel that may be a heading had been seen at all levels."""
        shifts = np.kron(np.ones((self.lags.n_boxes,) * 2), np.diag(self.judged.is_loose))
        return replace(moments, scatter=moments.scatter + _RAMP_WEIGHT * moments.count * shifts)

    def error_weights(self, moments: Moments, horizon: int, ridge: float) -> Floats:
        """Weights that give the mean of the newest `horizon` samples less its prediction."""
        n = len(self.sizes)
        weights, older = self.lags.mean_of_newest(horizon, n), self.lags.older_than(horizon, n)
        products = moments.scatter[older] / max(moments.count, 1) + self.ramps[older]
        products *= self.links[older]
        gram = products[:, older] + ridge * np.eye(len(products))
        factor = cho_factor(gram, overwrite_a=True, check_finite=False)
        weights[older] = -cho_solve(factor, products @ weights, check_finite=False)
        return weights

    def readout(self, moments: Moments, error: Floats, error_scatter: Floats) -> Readout:
        count, posture = max(moments.count, 1), self.posture
        weights = [
            error @ _whitening(error_scatter / count, self.floors, count),
            posture @ _whitening(posture.T @ moments.covariance @ posture, POSTURE_FLOOR, count),
        ]
        mean = moments.mean * np.tile(self.sizes, self.lags.n_boxes)
        return Readout(mean, np.hstack(weights) * self.scale[:, None])


def _total(folds: Sequence[Moments]) -> Moments:
    return reduce(operator.add, folds)


def _sizes(whole: Moments, judged: Judged) -> Floats:
    std = whole.std.reshape(-1, len(judged)).max(axis=0)
    return np.maximum(std * varies(judged.center, std), judged.floors)


def _links(whole: Moments, lags: Lags, judged: Judged) -> Bools:
    """Which pairs of features may be used together: not a loose channel with unrelated others.

    Should it prove to be a position, weights that chance gave it would alarm while it travels.
    """
    n, std = len(judged), np.maximum(whole.std, 1e-100)
    correlations = abs(whole.covariance[:n] / std[:n, None] / std).reshape(n, -1, n)
    by_chance = 4 * np.sqrt(np.diff(lags.edges) / (lags.stride * max(whole.count, 1)))
    is_related = (correlations > by_chance.clip(*UNRELATED)[:, None]).any(axis=1)
    is_related = is_related & ~np.eye(n, dtype=bool)
    is_alone = judged.is_loose & ~(is_related | is_related.T).any(axis=0)
    return np.tile(np.outer(~is_alone, ~is_alone) | np.diag(is_alone), (lags.n_boxes,) * 2)


def _in_any_orientation(moments: Moments, judged: Judged) -> Moments:
    """As if each part of a quaternion had made the movement of all four, unrelated to the rest.

    At another heading the same movement shows in other components, and with other signs.
    """
    if not len(judged.quaternions):
        return moments
    n, count = len(judged), moments.count
    mean = moments.mean.reshape(-1, n).copy()
    scatter = moments.scatter.reshape(len(mean), n, len(mean), n).copy()
    for four in judged.quaternions:
        pooled = scatter[:, four, :, four].sum(axis=0) + count * mean[:, four] @ mean[:, four].T
        mean[:, four] = scatter[:, four] = scatter[..., four] = 0
        scatter[:, four, :, four] = pooled
    return Moments(count, mean.ravel(), scatter.reshape(mean.size, -1))


def _error_scatter(error: Floats, fold: Moments, rest: Moments) -> Floats:
    """Of the errors that weights learned from the `rest` make on a `fold`."""
    bias = (fold.mean - rest.mean) @ error
    return error.T @ fold.scatter @ error + fold.count * np.outer(bias, bias)


def _whitening(covariance: Floats, floors: Floats | float, count: float) -> Floats:
    """The whitening that keeps each output nearest to its own channel, so that it can be named."""
    n = len(covariance)
    covariance = covariance + floors**2 * np.eye(n)
    std = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(std, std))
    shrinkage = n / (n + count)
    return (vectors / np.sqrt(values + shrinkage * (1 - values))) @ vectors.T / std[:, None]
