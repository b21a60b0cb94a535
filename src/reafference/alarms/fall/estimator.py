"""An alarm that tells a fall from a push that the robot will survive."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from reafference.alarms.calibration import Peaks
from reafference.alarms.estimator import AlarmEstimator, marked_down
from reafference.alarms.fall.candidates import Quadratic, Scorer, SmallNetwork
from reafference.alarms.fall.marks import (
    JUST_DOWN_SECONDS,
    N_FOLDS,
    WARM_UP_SECONDS,
    Census,
    Marks,
    episode_rows,
    over_marks,
    warm_up_rows,
)
from reafference.alarms.fall.model import FallAlarm
from reafference.alarms.fall.sample import Sample
from reafference.alarms.fall.signals import views
from reafference.core.channels.names import Overrides
from reafference.core.corpus import Block, Corpus, add_each
from reafference.core.estimator import checked_y
from reafference.core.inputs import Inputs
from reafference.errors import InputError, require_positive
from reafference.numerics.arrays import Floats, Ints

METHODS = ("auto", "network", "quadratic")
SPECIFICITY, NEEDLESS_PER_FALL, MOST_NEEDLESS_PER_FALL = 0.95, 0.13, 0.5
# Recordings without a fall that give a specificity at all, and one within three points.
FEWEST_CALM, ENOUGH_CALM = 20, 200
MIN_THRESHOLD = 0.15
# With fewer falls than these, it warns; and held-out falls cannot tell the two methods apart.
FEW_FALLS, FALLS_TO_CHOOSE = 10, 30
# The network is kept if its warning is the quadratic's times the first, plus the second over the
# number of falls. Those that are compared trained less than the final one, and few falls mislead.
NETWORK_BAR = (0.8, 8.0)
# Falls that come with less warning than this, in seconds, show only once the robot is down, and
# the network does not learn from those rows.
LEAST_LEAD = 0.1
COMPARED_ROWS = 60_000


class FallPredictor(AlarmEstimator):
    """Learns from recordings of which some end in a fall, and raises an alarm before the next.

    It regresses an urgency, ``exp(−t / 0.5 s)`` with t the time until the robot is down, in two
    ways, and keeps the one that warns earlier on held-out recordings: on the quadratic terms of the
    slowest components of the last 0.4 s, or by a small network on the last 1.8 s. The surprise is
    the urgency over a threshold that is set on held-out recordings too. These should hold the
    pushes that the robot survives as well as those that it does not.

    Parameters
    ----------
    rate : float
        Samples a second.
    needless_per_fall : float, optional
        Alarms that no fall follows, for each fall in data like the training data. More gives
        earlier alarms.
    n_jobs : int, optional
        Workers for a long fit. By default, every core or the active joblib backend.
    specificity : float, optional
        The share of recordings without a fall that raise no alarm. With neither this nor
        `needless_per_fall`, it is 0.95, with at most one needless alarm for two falls; or, if fewer
        than 200 recordings are without a fall, `needless_per_fall` is 0.13.
    method : {"auto", "network", "quadratic"}
    kinds : dict, optional
        The kinds of some channels, by name or column, where the values alone would mislead.

    Attributes
    ----------
    model_ : FallAlarm
        The frozen model.
    method_ : str
        The method that was kept.
    threshold_ : float
        The urgency that raises an alarm.
    census_ : Census
        The recordings, and the fold of each.
    held_out_ : dict
        For each fold, what gives the urgency as learned without it.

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
        self,
        rate: float,
        needless_per_fall: float | None = None,
        n_jobs: int | None = None,
        specificity: float | None = None,
        method: str = "auto",
        kinds: Overrides | None = None,
    ) -> None:
        self.rate = rate
        self.needless_per_fall = needless_per_fall
        self.n_jobs = n_jobs
        self.specificity = specificity
        self.method = method
        self.kinds = kinds

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: ArrayLike | None = None,
        subjects: ArrayLike | None = None,
    ) -> Self:
        """Learn from `X` (rows, channels). `y` (rows,) is true where the robot is down.

        `groups` labels each row's recording, and `subjects` the person or robot in it. Rows of one
        subject, or without `subjects` those of one label, stay on one side of every split.
        """
        groups = subjects if groups is None else groups
        if y is not None:
            y = checked_y(y, len(X))
            marked_down(y[:1])  # A second column would pass for the subjects.
        if y is not None and groups is not None:
            y = np.c_[y, _numbered(groups if subjects is None else subjects, len(y))]
        return super().fit(X, y, groups)

    def _learn(self, corpus: Corpus, inputs: Inputs | None) -> FallAlarm:
        assert inputs is not None
        self._check()
        with threadpool_limits(1):  # The matrices are too small to share among threads.
            return self._alarm(corpus, inputs)

    def _alarm(self, corpus: Corpus, inputs: Inputs) -> FallAlarm:
        rate = float(self.rate)
        self.census_ = census = Census.of(corpus, rate)
        _require_both(census)
        short, long = views(inputs, census.falling)
        sample = Sample.of(corpus, census, (short, long), rate)
        # A fold that holds every fall leaves nothing to learn from, so it cannot be scored.
        with_falls = set(sample.folds[np.isfinite(sample.until)])
        folds = [fold for fold in range(N_FOLDS) if with_falls - {fold} and fold in census.folds]
        candidates: dict[str, Quadratic | SmallNetwork] = {
            "quadratic": Quadratic(sample, short, folds),
            "network": SmallNetwork(sample, long, folds, rate, corpus.n_jobs),
        }
        self.method_ = self.method
        if self.method == "auto" and census.n_falls < FALLS_TO_CHOOSE:
            self.method_ = "quadratic"
        elif self.method == "auto":
            quadratic, network = (_warning(each, census.n_falls) for each in candidates.values())
            wins = network_wins(quadratic, network, census.n_falls)
            self.method_ = "network" if wins else "quadratic"
        chosen = candidates[self.method_]
        self.held_out_ = {fold: chosen.held_out(fold) for fold in folds}
        self.threshold_ = self._threshold(corpus)
        return FallAlarm(inputs, chosen.final(self.threshold_), census.n_falls, warm_up_rows(rate))

    def _check(self) -> None:
        if self.needless_per_fall is not None:
            require_positive(needless_per_fall=self.needless_per_fall)
        if self.specificity is not None and not 0 < self.specificity < 1:
            raise InputError(f"specificity is a share such as 0.95, not {self.specificity}.")
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")

    def _threshold(self, corpus: Corpus) -> float:
        census, rate = self.census_, self.rate
        gather = partial(_peaks, self.held_out_, census, rate, corpus.n_rows)
        episodes, found = over_marks(corpus, gather, rate, add_each)
        highest = np.full(len(census.calm), np.nan)
        for recording, peak in found:
            highest[recording] = np.fmax(highest[recording], peak)
        recordings = Peaks.of(highest[census.calm])
        has_enough = recordings.n_rows >= ENOUGH_CALM
        specificity, needless = self.specificity, self.needless_per_fall
        if specificity is None and needless is None:
            specificity = SPECIFICITY if has_enough else None
            needless = MOST_NEEDLESS_PER_FALL if has_enough else NEEDLESS_PER_FALL
        if specificity and recordings.n_rows < FEWEST_CALM:
            raise InputError(
                f"A specificity needs {FEWEST_CALM} recordings without a fall, and there "
                f"are {recordings.n_rows}. Tell them apart with groups, or use needless_per_fall."
            )
        thresholds = [MIN_THRESHOLD]
        if specificity:
            thresholds.append(recordings.threshold(1 - specificity))
        if needless:
            thresholds.append(
                episodes.threshold(needless * census.n_falls / max(episodes.n_rows, 1))
            )
        return max(thresholds)


def network_wins(quadratic: float, network: float, n_falls: int) -> bool:
    """From the seconds of warning that each gave, over all the held-out falls."""
    bar = NETWORK_BAR[0] + NETWORK_BAR[1] / n_falls
    return network > max(bar * quadratic, LEAST_LEAD * n_falls)


def held_out_scores(scorers: Mapping[int, Scorer], census: Census, block: Block) -> Floats:
    """The block's own rows, each scored by the one that never saw its fold; NaN elsewhere."""
    scores = np.full(len(block.values), np.nan)
    for stretch, rows in census.parts(block):
        if scorer := scorers.get(census.folds[stretch]):
            first = max(rows.start - scorer.n_samples, 0)
            outputs = scorer.transform(block.values[first : rows.stop])
            scores[rows] = outputs[rows.start - first :, 0]
    return np.maximum(scores, 0)


def _peaks(
    scorers: Mapping[int, Scorer], census: Census, rate: float, n_rows: int, block: Block
) -> list[Any]:
    """The held-out peaks of normal movement: of each episode, and of each recording's part."""
    scores = np.where(Marks.of(block, rate).normal, held_out_scores(scorers, census, block), np.nan)
    parts = [
        (census.recordings[k], np.fmax.reduce(scores[rows])) for k, rows in census.parts(block)
    ]
    return [Peaks.of(scores, episode_rows(rate, n_rows)), parts]


def _warning(candidate: Quadratic | SmallNetwork, n_falls: int) -> float:
    """The held-out seconds of alarm before falls, at the usual share of needless alarm."""
    sample = candidate.sample
    stride = len(sample.until) // COMPARED_ROWS + 1
    until, spans = sample.until[::stride], stride * sample.spans[::stride]
    scores, is_normal = np.zeros(len(until)), np.isinf(until)
    for fold in candidate.folds:
        rows = np.flatnonzero(sample.folds[::stride] == fold)
        scores[rows] = candidate.predictions(fold, stride * rows)
    needless = NEEDLESS_PER_FALL * n_falls * JUST_DOWN_SECONDS / spans[is_normal].sum()
    threshold = np.quantile(scores[is_normal], max(1 - needless, 0))
    return float(spans[~is_normal & (until > 0) & (scores > threshold)].sum())


def _numbered(labels: ArrayLike, n_rows: int) -> Ints:
    """Equal numbers for equal labels."""
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise InputError(f"groups and subjects need one label for each of the {n_rows} rows.")
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    numbers: dict[object, int] = {}
    runs = [numbers.setdefault(label, len(numbers)) for label in labels[starts].tolist()]
    return np.repeat(runs, np.diff(starts, append=n_rows))


def _require_both(census: Census) -> None:
    if not census.n_falls:
        raise InputError(
            "There is no fall to learn from: no row marked as down follows "
            f"{WARM_UP_SECONDS} s of rows that are not."
        )
    if not census.n_normal:
        raise InputError("There is no normal movement to tell falls from: every row is near one.")
    if census.n_falls < FEW_FALLS:
        warnings.warn(
            f"The fall alarm has only {census.n_falls} to learn from, "
            "and will miss falls unlike them.",
            stacklevel=7,
        )
