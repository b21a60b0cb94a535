"""The passes that learn normal movement, and set the thresholds on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from reafference.alarms.calibration import Peaks
from reafference.alarms.disturbance.judged import Judged
from reafference.alarms.disturbance.lags import Lags
from reafference.alarms.disturbance.model import DisturbanceAlarm
from reafference.alarms.disturbance.prediction import Readout, Solution, solve
from reafference.alarms.estimator import every, margin_rows, normal_rows, rows_to
from reafference.alarms.events import QUIET_SECONDS
from reafference.core.corpus import Block, Corpus, add_each
from reafference.core.inputs import Inputs
from reafference.core.volterra.stage import Volterra
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats
from reafference.numerics.boxes import box_features
from reafference.numerics.folds import N_FOLDS
from reafference.numerics.moments import Moments

MIN_ROWS = 15
POSTURE_SHARE = 0.1  # Of the false alarms.
# In whitened units, what Gaussian errors reach. A posture nearer than this is never a departure.
GAUSSIAN_REACH = 6.0
# No channel's errors may reach further than this many times the channels' lower quartile.
WIDEST_REACH = 2.0
_VALUES_PER_PIECE = 2**18


def learn_disturbances(
    corpus: Corpus, inputs: Inputs, rate: float, false_alarms_per_hour: float
) -> DisturbanceAlarm:
    """The alarm for a prepared `corpus`."""
    judged, per_row = Judged.of(inputs), false_alarms_per_hour / (3600 * rate)
    passes, folds = _gather(corpus, judged, rate)
    lags = passes.lags

    def scorers_of(solution: Solution) -> list[Volterra]:
        return [readout.as_volterra(lags, judged) for readout in solution.held_out]

    def calibrate(
        scorers: list[Volterra], reach: Floats | None = None
    ) -> tuple[list[Peaks], float]:
        peaks = passes.over(corpus, partial(passes.peaks, scorers, reach))
        return peaks, max(peaks[0].threshold(per_row * (1 - POSTURE_SHARE)), 1.0)

    scorers = scorers_of(solution := solve(folds, lags, judged))
    peaks, threshold = calibrate(scorers)
    # A shock large enough to inflate the errors' covariance would dull its channels.
    if peaks[0].highest > max(threshold, np.sqrt(0.1 * peaks[0].n_rows / lags.horizon)):
        _, *folds = passes.over(corpus, partial(passes.moments, (scorers, threshold)))
        scorers = scorers_of(solution := solve(folds, lags, judged))
        peaks, threshold = calibrate(scorers)
    # The threshold that each channel's error would have by itself.
    reach = np.array([own.threshold(per_row / len(judged)) for own in peaks[2:]])
    gains = _gains(reach, judged)
    if (gains < 1).any() or (reach < [own.highest for own in peaks[2:]]).any():
        peaks, threshold = calibrate(scorers, reach)

    posture_threshold = max(peaks[1].threshold(per_row * POSTURE_SHARE), GAUSSIAN_REACH)
    scales = np.append(gains / threshold, np.full(len(judged), 1 / posture_threshold))
    weights = np.hstack([solution.final.weights * scales, solution.expected.weights])
    volterra = Readout(solution.final.mean, weights).as_volterra(lags, judged)
    return DisturbanceAlarm(
        inputs=inputs,
        volterra=replace(volterra, periods=judged.periods if judged.periods.any() else None),
        n_sudden=lags.past,
        false_alarms_per_hour=float(false_alarms_per_hour),
        seconds=peaks[0].n_rows / rate,
        judged=tuple(judged.columns.tolist()),
    )


def _gains(reach: Floats, judged: Judged) -> Floats:
    """Factors that turn down the channels whose rare, large errors would set the threshold."""
    # Among the sensors, so that a quiet further column changes nothing for them.
    usual = np.sort(reach[judged.has_level] if judged.has_level.sum() > 1 else reach)
    widest = WIDEST_REACH * max(usual[(len(usual) - 1) // 4], GAUSSIAN_REACH)
    return widest / np.maximum(reach, widest)


def _gather(corpus: Corpus, judged: Judged, rate: float) -> tuple["_BlockWork", list[Moments]]:
    """The moments of each fold. Short recordings or many gaps get a shorter memory."""
    longest = max(corpus.n_rows / 4, 3)
    while True:
        passes = _BlockWork(Lags.at(rate, len(judged), longest), judged, rate, corpus.n_rows)
        n_normal, *folds = passes.over(corpus, partial(passes.moments, None))
        n_used, span = sum(fold.count for fold in folds), passes.lags.span
        if n_used * passes.lags.stride >= n_normal / 3 or span < 6:
            break
        longest = span // 2
    if n_used < MIN_ROWS:
        marked = " Rows marked as down, and those near them, do not count." if corpus.has_y else ""
        raise InputError(
            f"The disturbance alarm needs at least {MIN_ROWS} samples of normal movement that have "
            f"{span - 1} usable rows before them, but there are {n_used} "
            f"among n_samples={corpus.n_rows}.{marked}"
        )
    return passes, folds


@dataclass(frozen=True)
class _BlockWork:
    """What a worker does with a block."""

    lags: Lags
    judged: Judged
    rate: float
    n_rows: int

    def over(self, corpus: Corpus, work: Callable[[Block], list[Any]]) -> list[Any]:
        margin = margin_rows(self.rate)
        return corpus.reduce(work, max(margin, self.lags.span), margin, add_each)

    def moments(self, shocks: tuple[Sequence[Volterra], float] | None, block: Block) -> list[Any]:
        """The number of normal rows and each fold's moments, less the rows that `shocks` flag."""
        block, lags, n = self._narrowed(block), self.lags, len(self.judged)
        normal = normal_rows(block, self.rate)
        if shocks:
            scorers, threshold = shocks
            rows, outputs = self._held_out(scorers, block, normal)
            is_shock = np.zeros(len(normal), bool)
            is_shock[rows] = np.linalg.norm(outputs[:, :n], axis=1) > threshold
            since, until = rows_to(is_shock)
            normal &= (since >= lags.span) & (until > lags.horizon)
        folds = [Moments.empty(lags.n_boxes * n)] * N_FOLDS
        wanted = normal & every(block, lags.stride)
        size = max(_VALUES_PER_PIECE // (lags.n_boxes * n), 1024)
        for fold, own in block.folds(N_FOLDS, self.n_rows):
            for start in range(max(own.start, lags.span - 1), own.stop, size):
                if (chosen := wanted[start : min(start + size, own.stop)]).any():
                    folds[fold] += Moments.of(self._box_means(block.values, int(start), chosen))
        return [int(normal[block.start : block.stop].sum()), *folds]

    def peaks(self, scorers: Sequence[Volterra], reach: Floats | None, block: Block) -> list[Peaks]:
        """Of the error's length, of the posture's, and of each channel's own error.

        Beyond its `reach` an error is an outlier. Several channels' together would seem common.
        """
        window = max(min(round(QUIET_SECONDS * self.rate), self.n_rows // 20), 1)
        _, outputs = self._held_out(scorers, self._narrowed(block), normal_rows(block, self.rate))
        n, squares = len(self.judged), np.square(outputs, out=outputs)
        errors, gains = squares[:, :n], np.ones(n)
        if reach is not None:
            errors, gains[:] = np.minimum(errors, reach**2), _gains(reach, self.judged)
        lengths = errors @ gains**2, squares[:, n:] @ np.ones(n)
        return [Peaks.of(np.sqrt(scores), window) for scores in (*lengths, *squares.T[:n])]

    def _box_means(self, values: Floats, start: int, wanted: Bools) -> Floats:
        """Centred, or else from the origin box, for the `wanted` rows from `start` on."""
        lags, judged = self.lags, self.judged
        features = np.empty((lags.n_boxes * len(judged), len(wanted)))
        box_features(values, start, start + len(wanted), lags.edges, judged.center, features)
        if not wanted.all():
            features = features.compress(wanted, axis=1)
        boxes = features.reshape(lags.n_boxes, len(judged), -1)
        boxes[1:] += boxes[0]
        boxes[:, ~judged.has_level] -= boxes[lags.origin, ~judged.has_level]
        return features.T

    def _held_out(
        self, scorers: Sequence[Volterra], block: Block, wanted: Bools
    ) -> tuple[Bools, Floats]:
        """The block's own `wanted` rows that have a full history, and their outputs."""
        past, is_scored = self.lags.span - 1, np.zeros(len(wanted), bool)
        outputs: list[Floats] = [np.zeros((0, 2 * len(self.judged)))]
        for fold, own in block.folds(N_FOLDS, self.n_rows):
            if (start := max(own.start, past)) < own.stop:
                is_scored[start : own.stop] = True
                outputs.append(
                    scorers[fold].transform(block.values[start - past : own.stop])[past:]
                )
        scored = np.vstack(outputs)
        return is_scored & wanted, scored if wanted.all() else scored[wanted[is_scored]]

    def _narrowed(self, block: Block) -> Block:
        if len(self.judged) == block.values.shape[1]:
            return block
        return replace(block, values=block.values.take(self.judged.columns, axis=1))
