"""From the robot's recent motion and commands to the strengths of its next flow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from reafference.core.frozen import Frozen
from reafference.forward.commands import CommandCode
from reafference.forward.pairing.delay import DelayCurve, candidate_delays
from reafference.numerics.arrays import Bools, Floats, Ints

N_PAST = 3

PENALTIES = np.array([1e-3, 0.03, 0.3, 1, 3, 10, 30, 100, 1000])
# More commands than this enter linearly, and are all positions or all speeds.
FEW_COMMANDS, MOST_BENDS = 6, 7
LAGS_PAST_DELAY = 5
# Ratios of two held-out errors.
CLEARLY, WORTHWHILE, AS_GOOD, EXACT = 0.93, 0.98, 1.05, 0.002
PERSISTENCES = (0.0, 0.5, 0.9)
NEAR_ZERO = 0.05


@dataclass(frozen=True, eq=False)
class Dynamics(Frozen, kind="flow_dynamics"):
    """Two linear models on the same terms of a drive: one with a memory, and one without.

    Parameters
    ----------
    code : CommandCode
    bends : ndarray of shape (n_bends, dims)
        Drives at which the response may change its slope. With any, products are terms too.
    lone : ndarray of shape (1 + n_terms, n_fields)
        The weights of a constant and of the terms of the one drive that acts.
    rests_at_zero : bool
        Whether a drive of zero means no motion, whatever `lone` says.
    remembering : ndarray of shape (1 + 3 n_fields + n_lags × n_terms, n_fields), or None
        The weights of a constant, the last three strengths and the last drives' terms, oldest
        first. None after a fit on lone pairs of frames.
    """

    code: CommandCode
    bends: Floats
    lone: Floats
    rests_at_zero: bool
    remembering: Floats | None

    @cached_property
    def n_lags(self) -> int:
        if self.remembering is None:
            return 1
        return (len(self.remembering) - 1 - N_PAST * self.lone.shape[1]) // (len(self.lone) - 1)

    def after(self, drives: Floats) -> Floats:
        """The strengths that each of the `drives` gives on its own."""
        strengths = self.lone[0] + terms(self.code, self.bends, drives) @ self.lone[1:]
        # A throttle that never came near zero in training stops the robot there, however it steers.
        moves = ~((drives == 0) & ((self.code.limits[0] > 0) | (self.code.limits[1] < 0))).any(
            axis=-1
        )
        if self.rests_at_zero:
            moves &= drives.any(axis=-1)
        return strengths * moves[..., None]

    def next(self, past: Floats, drives: Floats) -> Floats:
        """The strengths that follow the last `N_PAST` strengths and the last `n_lags` drives."""
        if self.remembering is None:
            return self.after(drives[-1])
        recent = terms(self.code, self.bends, drives[-self.n_lags :])
        return np.concatenate([[1], past.ravel(), recent.ravel()]) @ self.remembering


def terms(code: CommandCode, bends: Floats, drives: Floats) -> Floats:
    """The terms of each drive, along the last axis. A drive far outside is held at the edge."""
    middle, half = (code.low + code.high) / 2, code.span / 2
    scaled = (np.clip(drives, *code.limits) - middle) / half
    if not len(bends):
        return scaled
    first, second = np.triu_indices(len(half), 1)
    kinks = [np.abs(scaled - (bend - middle) / half) / 2 for bend in bends]
    return np.concatenate([scaled, scaled[..., first] * scaled[..., second], *kinks], axis=-1)


class MotionRecord:
    """The commands of each run of frames, and the strengths and the fold of each transition.

    `sizes` turns strengths into pixels.
    """

    def __init__(
        self, commands: Sequence[NDArray[Any]], strengths: Floats, folds: Ints, sizes: Floats
    ) -> None:
        self.commands, self.strengths, self.folds, self._sizes = commands, strengths, folds, sizes
        lengths = np.array([len(run) for run in commands])
        self._run = np.repeat(np.arange(len(lengths)), lengths - 1)
        self._firsts, self._lasts = np.cumsum(lengths) - lengths, np.cumsum(lengths) - 1
        self._rows = np.arange(len(strengths)) + self._run
        #: How many transitions of its run come before each.
        self.age = self._rows - self._firsts[self._run]
        self.in_order = bool(lengths.max() > 2)

    def drives(self, code: CommandCode, lags: Ints) -> Floats:
        """Shape (transitions, lags, dims). A run's first and last commands go on beyond it."""
        drives = np.concatenate([code.drives(code.vectors(run)) for run in self.commands])
        ends = self._firsts[self._run, None], self._lasts[self._run, None]
        return drives[np.clip(self._rows[:, None] - lags, *ends)]

    def past(self) -> Floats:
        """Shape (transitions, N_PAST, fields), oldest first. A run's first motion is repeated."""
        back = np.minimum(np.arange(N_PAST, 0, -1), self.age[:, None])
        return self.strengths[np.arange(len(back))[:, None] - back]

    def ridge(
        self, inputs: Floats, rows: Bools | None = None, start: Floats | float = 0.0
    ) -> tuple[Floats, float]:
        """The weights of a constant and `inputs` at the best penalty, and their held-out error.

        They predict what the strengths add to `start`.
        """
        rows = np.ones(len(inputs), bool) if rows is None else rows
        x, y, folds = inputs[rows], (self.strengths - start)[rows], self.folds[rows]
        x = np.column_stack([np.ones(len(x)), x - (mean := x.mean(axis=0))])
        gram, cross = x.T @ x, x.T @ y

        def weights(gram: Floats, cross: Floats) -> Floats:
            free = np.r_[1e3, np.ones(len(gram) - 1)][:, None]  # The constant is not shrunk.
            values, vectors = np.linalg.eigh(free * gram * free.T)
            shrunk = (vectors.T @ (free * cross)) / (values.clip(0) + PENALTIES[:, None])[..., None]
            return free * (vectors @ shrunk)

        errors = np.zeros(len(PENALTIES))
        for fold in np.unique(folds):
            held, truth = x[folds == fold], y[folds == fold]
            missed = held @ weights(gram - held.T @ held, cross - held.T @ truth) - truth
            errors += np.square(missed * self._sizes).sum(axis=(1, 2))
        best = weights(gram, cross)[errors.argmin()]
        best[0] -= mean @ best[1:]
        return best, float(errors.min())

    def speeds(self, strengths: Floats) -> Floats:
        return np.linalg.norm(strengths * self._sizes, axis=-1)


def find_code(
    record: MotionRecord, delay: int | Literal["auto"], max_delay: int
) -> tuple[CommandCode, DelayCurve | None]:
    """The code under which the commands best explain the motion, and its error at each delay."""
    code = CommandCode.of(record.commands)
    if not record.in_order:
        return code, None
    delays = candidate_delays(np.median([len(run) for run in record.commands]), max_delay)
    blind = record.ridge(np.empty((len(record.strengths), 0)))[1] or 1.0

    def error(code: CommandCode, columns: Bools | slice = slice(None)) -> float:
        inputs = terms(code, np.empty(0), record.drives(code, delays))[..., columns]
        return record.ridge(inputs.reshape(len(inputs), -1))[1]

    # A command is a position if it matters, and its changes alone tell as much as its values.
    dims = len(code.targets)
    flips = np.eye(dims, dtype=bool) if dims <= FEW_COMMANDS else np.ones((1, dims), bool)
    for flip in () if code.labels else flips:
        moves = error(trial := CommandCode.of(record.commands, code.targets | flip))
        if moves < min(AS_GOOD * error(code) + EXACT * blind, CLEARLY * error(code, ~flip)):
            code = trial
    if delay != "auto":
        return code, None
    drives = record.drives(code, delays)
    each = terms(code, _bends(code, drives[:, 0]), drives).swapaxes(0, 1)
    errors = np.array([record.ridge(one)[1] or blind for one in each])
    return code, DelayCurve(delays, errors / blind)


def fit_dynamics(record: MotionRecord, code: CommandCode, delay: int, rows: Bools) -> Dynamics:
    """Learn from the transitions in `rows`."""
    acting = record.drives(code, np.array([delay]))[:, 0]
    options = [_bends(code, acting)[:0], _bends(code, acting)]
    fits = [record.ridge(terms(code, bends, acting), rows) for bends in options]
    bent = int(fits[1][1] < WORTHWHILE * fits[0][1])
    near_zero = rows & (np.abs(acting) <= NEAR_ZERO * code.span).all(axis=1)
    drift = record.speeds(record.strengths[near_zero].sum(axis=0)) / max(near_zero.sum(), 1)
    rests = bool(drift <= 0.25 * record.speeds(record.strengths).mean())
    dynamics = Dynamics(code, options[bent], fits[bent][0], rests, None)
    if not record.in_order:
        return dynamics
    inputs = _remembered(record, dynamics, max(delay, 0) + LAGS_PAST_DELAY)
    # With few frames, weights that shrink towards carrying on do better than those that vanish.
    last, n_fields = record.past()[:, -1], record.strengths.shape[1]
    fits = [record.ridge(inputs, rows & (record.age > 0), share * last) for share in PERSISTENCES]
    weights = fits[best := np.argmin([error for _, error in fits])][0]
    weights[1 + (N_PAST - 1) * n_fields :][:n_fields] += PERSISTENCES[best] * np.eye(n_fields)
    return replace(dynamics, remembering=weights)


def expected_strengths(record: MotionRecord, dynamics: Dynamics) -> Floats:
    """What `dynamics` predicts for each transition."""
    if dynamics.remembering is None:
        return dynamics.after(record.drives(dynamics.code, np.array([0]))[:, 0])
    inputs = _remembered(record, dynamics, dynamics.n_lags)
    return dynamics.remembering[0] + inputs @ dynamics.remembering[1:]


def _remembered(record: MotionRecord, dynamics: Dynamics, n_lags: int) -> Floats:
    drives = record.drives(dynamics.code, np.arange(n_lags)[::-1])
    parts = record.past(), terms(dynamics.code, dynamics.bends, drives)
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def _bends(code: CommandCode, drives: Floats) -> Floats:
    """Inner quantiles of each column, which are its inner levels where it has only a few."""
    if code.labels or drives.shape[1] > FEW_COMMANDS:
        return drives[:0]
    shares = np.linspace(0, 1, (MOST_BENDS if drives.shape[1] == 1 else 3) + 2)[1:-1]
    return np.quantile(drives, shares, axis=0, method="nearest")
