"""Seeing what moves while the robot moves."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import clone

from reafference.alarms.calibration import MIN_PEAKS, Peaks
from reafference.errors import InputError
from reafference.forward.camera.model import check_false_alarm_rate
from reafference.forward.estimator import DetectingEstimator
from reafference.forward.frames import blocks, typical_rows, unit_series
from reafference.forward.motion.model import FrozenMotion
from reafference.forward.sparse.actions import Actions, ignoring_range
from reafference.forward.sparse.estimator import (
    PerActionEstimator,
    SparseForwardModel,
    check_triplets,
)
from reafference.forward.sparse.model import FrozenForward
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.folds import dealt_folds

# No further fold is fitted once this many samples are held out: in all, and for each action.
ENOUGH_HELD_OUT, ENOUGH_PER_ACTION = 2000, 20
# In fewer pixels than this, a gain and an offset would explain away real events.
FEWEST_PIXELS_FOR_BRIGHTNESS = 16

MOST_NEIGHBOURS, PIXELS_PER_NEIGHBOUR = 9, 16
# No pixel is trusted more than these shares of the mean error and of the frame's contrast.
FLOOR_OF_ERROR, FLOOR_OF_CONTRAST = 0.1, 0.002
# An action with few samples leans on the pixel's error over all actions, as on this many samples.
PRIOR_SAMPLES = 0.5
N_FOLDS, N_STRETCHES = 4, 32


class HeldOut(NamedTuple):
    """Rows of the samples, and flat predictions for them from a model fitted without them."""

    rows: Ints
    predicted: Floats


class MotionDetector(DetectingEstimator):
    """Map what a forward model does not explain, and raise an alarm per frame.

    Each pixel's error is divided by the error that the same pixel shows on held-out samples
    after the same command, so that newly revealed borders stay quiet, and by the contrast around
    it, so that edges do. It is then pooled over its most correlated neighbours, in no fixed layout.

    Parameters
    ----------
    model : SparseForwardModel or LowRankForwardModel, optional
        A copy of it is fitted. By default the sparse model, which predicts best.
    false_alarm_rate : float, default=0.001
        The share of ordinary frames that may raise an alarm.
    ignore_brightness : bool, default=True
        Do not count a gain or offset of the whole frame. Frames of under 16 pixels always do.

    Attributes
    ----------
    estimator_ : the forward model, fitted on all samples
    validation_ : HeldOut
        A quarter of the ``rows``, and what a model fitted without them ``predicted``.
    model_ : FrozenMotion

    Examples
    --------
    A ring of sensors turns left or right, and then something touches sensors 10 to 13:

    >>> rng = np.random.default_rng(0)
    >>> before, commands = rng.random((400, 32)), rng.choice([-1, 1], 400)
    >>> after = np.array([np.roll(frame, turn) for frame, turn in zip(before, commands)])
    >>> after += rng.normal(0, 0.01, after.shape)
    >>> detector = MotionDetector().fit(before[2:], after[2:], commands[2:])
    >>> after[1, 10:14] += 0.5
    >>> detector.alarm(before[:2], after[:2], commands[:2])
    array([False,  True])
    >>> np.flatnonzero(detector.surprise(before[1], after[1], commands[1]) > 1)
    array([10, 11, 12, 13])
    """

    def __init__(
        self,
        model: PerActionEstimator | None = None,
        *,
        false_alarm_rate: float = 1e-3,
        ignore_brightness: bool = True,
    ) -> None:
        self.model = model
        self.false_alarm_rate = false_alarm_rate
        self.ignore_brightness = ignore_brightness

    def fit(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Self:
        """Fit the model and learn its errors, from samples in which only the robot moves.

        Parameters
        ----------
        before, after : array-like of shape (samples, pixels) or (samples, height, width)
            In the order recorded, since consecutive samples are held out together.
        commands : array-like of shape (samples,) or (samples, dims)
        """
        check_false_alarm_rate(self.false_alarm_rate)
        model = SparseForwardModel() if self.model is None else self.model
        if not isinstance(model, PerActionEstimator):
            raise InputError(
                f"model must be a SparseForwardModel or LowRankForwardModel, not {type(model)}. "
                "FlowForwardModel has a detector of its own."
            )
        given, commands = check_triplets(before, after, commands), np.asarray(commands)
        self.estimator_ = clone(model).fit(given.before, given.after, commands)
        forward, (before, after) = self.estimator_.model_, given.flat()
        parts = list(_cross_validate(self.estimator_, before, after, commands))
        usual = typical_rows(before, 400)
        untrained = FrozenMotion(
            forward,
            np.ones((forward.n_answers, forward.n_pixels), np.float32),
            frame_contrast(usual) or 1.0,
            *pixel_neighbours(usual),
            threshold=1.0,
            ignore_brightness=bool(self.ignore_brightness)
            and forward.n_pixels >= FEWEST_PIXELS_FOR_BRIGHTNESS,
        )
        held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
        spreads, peaks = calibrate(untrained, before, after, commands, held_out)
        # An exact model's held-out errors are all rounding, and rounding is no alarm.
        threshold = max(peaks.threshold(self.false_alarm_rate), 1.0)
        self.validation_ = parts[0]
        self.model_ = replace(untrained, spreads=spreads, threshold=threshold)
        return self


def _cross_validate(
    fitted: PerActionEstimator, before: NDArray[Any], after: NDArray[Any], commands: NDArray[Any]
) -> Iterator[HeldOut]:
    """Predictions for one quarter of the samples after another, until there are enough."""
    space = fitted.model_.commands
    model = clone(fitted).set_params(**fitted.same_commands())
    fold_of = folds(fitted.model_, commands)
    if (usable := np.count_nonzero(fold_of >= 0)) < 2 * MIN_PEAKS:
        raise InputError(
            f"Learning what is usual takes at least {2 * MIN_PEAKS} samples whose action occurs "
            f"more than once; there are {usable}."
        )
    wanted = max(ENOUGH_HELD_OUT, ENOUGH_PER_ACTION * len(space.values))
    for fold in np.unique(fold_of[fold_of >= 0]):
        rows, rest = np.flatnonzero(fold_of == fold), fold_of != fold
        model.fit(before[rest], after[rest], commands[rest])
        with ignoring_range():
            predicted = model.predict(before[rows], commands[rows])
        yield HeldOut(rows, predicted.astype(np.float32, copy=False))
        if (wanted := wanted - len(rows)) <= 0:
            return


def frame_contrast(frames: Floats) -> float:
    """The typical standard deviation within a flat frame, or over time if frames are even."""
    return float(np.sqrt(frames.var(axis=1).mean() or frames.var()))


def pixel_neighbours(frames: Floats) -> tuple[Ints, Floats]:
    """Each pixel's most correlated pixels, itself among them, and weights that sum to one."""
    n_pixels = frames.shape[1]
    count = int(np.clip(n_pixels // PIXELS_PER_NEIGHBOUR, 1, MOST_NEIGHBOURS))
    series = unit_series(frames).astype(np.float32)
    neighbours = np.empty((n_pixels, count), np.uint32)
    weights = np.empty((n_pixels, count), np.float32)
    for block in blocks(n_pixels, n_pixels):
        likeness = np.square((series[block] @ series.T).clip(0, 0.999))
        np.fill_diagonal(likeness[:, block], 1)
        neighbours[block] = np.argpartition(likeness, -count, axis=1)[:, -count:]
        weights[block] = np.take_along_axis(likeness, neighbours[block], axis=1)
    return neighbours, weights / weights.sum(axis=1, keepdims=True)


def calibrate(
    model: FrozenMotion,
    before: NDArray[Any],
    after: NDArray[Any],
    commands: NDArray[Any],
    held_out: HeldOut,
) -> tuple[Floats, Peaks]:
    """The `spreads` for `model`, and the largest pooled error of each held-out frame under them."""
    index, weight = model.forward.locate(commands[held_out.rows])
    n_actions, n_pixels = model.spreads.shape
    corners = np.arange(0, index.size + 1, index.shape[1])
    shares = sparse.csr_array(
        (weight.ravel(), index.ravel(), corners), (len(index), n_actions), dtype=np.float32
    )

    def judged(spreads: Floats, chosen: Ints, pooled: bool) -> Iterator[tuple[Ints, Floats]]:
        judge = replace(model, spreads=spreads)
        for block in blocks(len(chosen), n_pixels):
            own = chosen[block]
            frames = (one[held_out.rows[own]].astype(np.float32) for one in (before, after))
            maps = held_out.predicted[own]
            judge.compare(next(frames), next(frames), index[own], weight[own], maps, pooled)
            yield own, maps

    # Matching the brightness needs the spreads, and the spreads need the brightness matched.
    spreads, squares = model.spreads, np.empty_like(held_out.predicted)
    for _ in range(2):
        for own, maps in judged(spreads, np.arange(len(index)), pooled=False):
            squares[own] = np.square(maps * (shares[own] @ spreads))
        spreads = _spreads(shares, squares)

    # A frame that had a say in its own scale would look calmer than a new one will.
    peaks = Peaks.of(np.empty(0))
    order = held_out.rows.argsort()
    parts = np.empty(len(order), int)
    parts[order] = folds(model.forward, commands[held_out.rows[order]])
    for part in np.unique(parts):
        others = _spreads(shares.multiply((parts != part)[:, None]), squares)
        for _, maps in judged(others, np.flatnonzero(parts == part), pooled=True):
            peaks += Peaks.of(maps.max(axis=1))
    return spreads, peaks


def folds(forward: FrozenForward, commands: NDArray[Any]) -> Ints:
    """Many stretches of time for each action, so that every fold trains on a rare manoeuvre."""
    strata = np.zeros(len(commands), int)
    if isinstance(forward.commands, Actions):
        strata = forward.commands.locate(commands)[0][:, 0]
    return dealt_folds(strata, N_FOLDS, N_STRETCHES)


def _spreads(shares: Any, squares: Floats) -> Floats:
    totals, counts = shares.T @ squares, shares.sum(axis=0)[:, None]
    by_pixel = totals.sum(axis=0) / max(counts.sum(), 1)
    prior = PRIOR_SAMPLES / (1 + counts)
    variances = (totals + prior * by_pixel) / (counts + prior)
    floor = FLOOR_OF_ERROR**2 * by_pixel.mean() + FLOOR_OF_CONTRAST**2
    return np.sqrt(variances + floor).astype(np.float32)
