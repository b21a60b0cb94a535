"""Whether commands are actions or continuous, and on how many knots: held-out samples decide."""

from collections.abc import Callable, Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reafference.errors import InputError, require_counts
from reafference.forward.commands import distinct, mostly_shared
from reafference.forward.sparse.actions import Actions, Knots
from reafference.forward.sparse.problem import Problem, solve_actions, solve_with_offsets
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.folds import dealt_folds

MAX_ACTIONS = 10_000
MAX_DIMENSIONS = 4

# A dimension with more levels than this may be a continuous command that was rounded.
_FEW_LEVELS = 7

_KNOT_COUNTS = (1, 3, 5, 7, 10, 14, 20, 28)
# The cost of a fit and the size of the model grow with knots × pixels.
_SAMPLES_PER_KNOT, _MOST_KNOTS, _MOST_ROWS = 16, 2000, 2**20
_WORTHWHILE_GAIN = 0.01

_PROBE_INPUTS, _PROBE_TARGETS, _HELD_OUT_ROWS = 768, 96, 1500
_BLOCKS, _FOLDS = 20, 5


def command_space(
    commands: NDArray[Any],
    whole: bool,
    command_type: str,
    n_knots: int | Sequence[int] | None,
    probe: Callable[[], "Probe"],
) -> Actions | Knots:
    """The space for checked `commands`. `whole` says that they came as a flat array of integers."""
    if command_type not in ("auto", "discrete", "continuous"):
        raise InputError(
            f"command_type must be 'auto', 'discrete' or 'continuous', not {command_type!r}."
        )
    if command_type == "continuous":
        return _knots(commands, n_knots, probe)
    values, counts = distinct(commands)
    may_be_continuous = command_type == "auto" and commands.ndim == 2
    if may_be_continuous and not mostly_shared(counts):
        return _knots(commands, n_knots, probe)
    if len(values) > MAX_ACTIONS:
        raise InputError(f"There are {len(values)} distinct actions; the limit is {MAX_ACTIONS}.")
    numbered = whole and values[0, 0] in (0, 1) and 1 in np.diff(values[:, 0])
    actions = Actions(values, numbered)
    if may_be_continuous and not numbered and _only_rounded(commands, actions, probe):
        return _knots(commands, n_knots, probe)
    return actions


def _only_rounded(commands: Floats, actions: Actions, probe: Callable[[], "Probe"]) -> bool:
    """A joystick's many levels repeat as actions do, but its neighbours should share samples."""
    levels = np.array([len(np.unique(column)) for column in actions.values.T])
    if levels.max() > _FEW_LEVELS and np.count_nonzero(levels > 1) <= MAX_DIMENSIONS:
        for most in (14, 10, 7, 5, 3):
            if prod(counts := np.minimum(levels, most).tolist()) <= 2 * len(actions.values) / 3:
                return probe().prefers(place_knots(commands, counts), actions)
    return False


def _knots(
    commands: NDArray[Any], n_knots: int | Sequence[int] | None, probe: Callable[[], "Probe"]
) -> Knots:
    if commands.ndim == 1:
        raise InputError("Text labels cannot be continuous commands.")
    varying = np.flatnonzero(np.ptp(commands, axis=0))
    if len(varying) > MAX_DIMENSIONS:
        raise InputError(
            f"Continuous commands can have up to {MAX_DIMENSIONS} dimensions that vary, but these "
            f"have {len(varying)}. Keep those that move the sensor."
        )
    if n_knots is None:
        return probe().best_knots()
    counts = np.ravel(n_knots).tolist() * (1 if np.ndim(n_knots) else commands.shape[1])
    for count in counts:
        require_counts(n_knots=count)
    if len(counts) != commands.shape[1] or prod(counts[dim] for dim in varying) > MAX_ACTIONS:
        raise InputError(
            f"n_knots needs a count for each of the {commands.shape[1]} command dimensions, and "
            f"at most {MAX_ACTIONS} knots in all; got {n_knots!r}."
        )
    return place_knots(commands, counts)


def place_knots(commands: Floats, counts: Sequence[int]) -> Knots:
    """Halfway between even spacing and quantiles: dense where the data are, with no wide gap."""
    low, high = commands.min(axis=0), commands.max(axis=0)
    axes = []
    for dim, count in enumerate(counts):
        shares = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        even = low[dim] + shares * (high[dim] - low[dim])
        axes.append(np.unique((even + np.quantile(commands[:, dim], shares)) / 2))
    return Knots(tuple(axes), low, high)


class Probe:
    """Cross-validates the sparse model on enough of the pixels to rank two ways of fitting it."""

    def __init__(
        self,
        before: NDArray[Any],
        after: NDArray[Any],
        commands: NDArray[Any],
        n_jobs: int | None,
        resting: Floats | None,
    ) -> None:
        pixels = np.random.default_rng(0).permutation(before.shape[1])
        self._before = _columns(before, pixels[:_PROBE_INPUTS], resting)
        self._after = _columns(after, pixels[:_PROBE_TARGETS], resting)
        self._commands, self._n_jobs = commands, n_jobs
        self._most_knots = min(_MOST_ROWS // len(pixels), _MOST_KNOTS)

    @property
    def change(self) -> float:
        """The squared error of no change, as `error` sums it when it holds out every sample."""
        targets = self._before[:, : self._after.shape[1]]
        return float(np.square(np.subtract(self._after, targets, dtype=float)).sum())

    def best_knots(self) -> Knots:
        """Refine one dimension after another for as long as the error falls."""
        commands = self._commands
        error = cache(lambda counts: self.error(place_knots(commands, counts)))
        most = min(len(commands) // _SAMPLES_PER_KNOT, self._most_knots)
        counts, stride = (1,) * commands.shape[1], 1
        # A stride of two gets past a count whose knots happen to fall badly.
        while stride <= 2:
            earlier = counts
            for dim in np.flatnonzero(np.ptp(commands, axis=0)):
                rung = min(_KNOT_COUNTS.index(counts[dim]) + stride, len(_KNOT_COUNTS) - 1)
                trial = (*counts[:dim], _KNOT_COUNTS[rung], *counts[dim + 1 :])
                if prod(trial) <= most and error(trial) < (1 - _WORTHWHILE_GAIN) * error(counts):
                    counts = trial
            stride = stride + 1 if counts == earlier else 1
        return place_knots(commands, counts)

    def prefers(self, knots: Knots, actions: Actions) -> bool:
        """Whether blending `knots` predicts clearly better than a predictor per action."""
        blended = self._error(knots, self._folds(actions))
        return blended < (1 - _WORTHWHILE_GAIN) * self.error(actions)

    def error(self, space: Actions | Knots, with_offsets: bool = False) -> float:
        """The squared error on held-out samples, summed."""
        return self._error(space, self._folds(space), with_offsets)

    def _folds(self, space: Actions | Knots) -> Ints:
        """Runs of rows, since frames resemble their neighbours. Fold −1 is never held out."""
        if isinstance(space, Knots):
            return dealt_folds(np.zeros(len(self._commands), int), _FOLDS, _BLOCKS)
        return dealt_folds(space.locate(self._commands)[0][:, 0], _FOLDS, _FOLDS)

    def _error(self, space: Actions | Knots, folds: Ints, with_offsets: bool = False) -> float:
        problem = Problem(self._before, self._after, self._commands, space, None)
        total = 0.0
        for fold in range(min(-(-_HELD_OUT_ROWS * _FOLDS // len(folds)), _FOLDS)):
            held = np.flatnonzero(folds == fold)
            shares = problem.shares(np.flatnonzero(folds != fold))
            if with_offsets:
                predictors, offsets = solve_with_offsets(shares, self._n_jobs)
            else:
                predictors = solve_actions(shares, None, self._n_jobs)
                offsets = np.zeros(len(shares))
            missed = self._after.astype(float)
            for action, (rows, weights) in enumerate(problem.members(held)):
                predicted = (predictors[action] @ self._before[rows].T).T + offsets[action]
                missed[rows] -= predicted * weights[:, None]
            total += np.square(missed[held]).sum()
        return total


def _columns(frames: NDArray[Any], pixels: Ints, resting: Floats | None) -> Floats:
    columns = np.take(frames, pixels, axis=1)
    return columns if resting is None else columns - resting[pixels]
