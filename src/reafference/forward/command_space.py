"""Whether commands are discrete or continuous, and how many knots continuous ones deserve."""

from collections.abc import Callable, Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError, require_counts
from reafference.forward.per_action import solve_actions
from reafference.forward.samples import Samples
from reafference.numerics.arrays import Floats, Ints
from reafference.runtime.commands import MAX_DIMENSIONS, Actions, Knots, as_commands

MAX_ACTIONS = 10_000

_KNOT_COUNTS = (1, 3, 4, 5, 7, 9, 13, 17, 25, 33)
_SAMPLES_PER_KNOT = 16
_WORTHWHILE_GAIN = 0.01

# The search judges a resolution on a part of the problem, held out in blocks of consecutive rows.
_PROBE_INPUTS, _PROBE_TARGETS, _PROBE_ROWS = 768, 96, 1500
_BLOCKS, _FOLDS = 20, 5


def is_discrete(commands: ArrayLike) -> bool:
    """Whether `commands` are text, or 95% of the samples share theirs with three others or more.

    Commands that mostly rest at a few values but take many others in between are continuous.
    """
    commands = as_commands(commands)
    return commands.ndim == 1 or _mostly_shared(_distinct(commands)[1])


def discrete_space(commands: NDArray[Any], command_type: str, whole: bool) -> Actions | None:
    """The actions in `commands`, or None if they are to be treated as continuous.

    `whole` says that the commands came as a flat array of integers.
    """
    if command_type not in ("auto", "discrete", "continuous"):
        raise InputError(
            f"command_type must be 'auto', 'discrete' or 'continuous', not {command_type!r}."
        )
    if command_type == "continuous":
        if commands.ndim == 1:
            raise InputError("Text labels cannot be continuous commands.")
        return None
    values, counts = _distinct(commands)
    if command_type == "auto" and commands.ndim == 2 and not _mostly_shared(counts):
        return None
    if len(values) > MAX_ACTIONS:
        raise InputError(f"There are {len(values)} distinct actions; the limit is {MAX_ACTIONS}.")
    return Actions(values, numbered=whole and 1 in np.diff(values[:, 0]))


def continuous_space(
    before: NDArray[Any],
    after: NDArray[Any],
    commands: Floats,
    resting: Floats | None,
    n_knots: int | Sequence[int] | None,
    n_jobs: int | None,
) -> Knots:
    """`n_knots` knots along each dimension, or as many as predict held-out samples best."""
    varying = np.flatnonzero(np.ptp(commands, axis=0))
    if len(varying) > MAX_DIMENSIONS:
        raise InputError(
            f"Continuous commands can have up to {MAX_DIMENSIONS} dimensions that vary, but these "
            f"have {len(varying)}. Keep those that move the sensor."
        )
    if n_knots is None:
        error = _held_out_error(before, after, commands, resting, n_jobs)
        return _place_knots(commands, _search(error, commands, varying))
    counts = np.ravel(n_knots).tolist() * (1 if np.ndim(n_knots) else commands.shape[1])
    for count in counts:
        require_counts(n_knots=count)
    if len(counts) != commands.shape[1] or prod(counts[dim] for dim in varying) > MAX_ACTIONS:
        raise InputError(
            f"n_knots needs a count for each of the {commands.shape[1]} command dimensions, and "
            f"at most {MAX_ACTIONS} knots in all; got {n_knots!r}."
        )
    return _place_knots(commands, counts)


def _distinct(commands: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Like `np.unique` along the first axis, which is several times slower."""
    rows = commands.reshape(len(commands), -1)
    order = np.lexsort(rows.T[::-1])
    ranked = rows[order]
    starts = np.flatnonzero(np.r_[True, (ranked[1:] != ranked[:-1]).any(axis=1)])
    return commands[order[starts]], np.diff(starts, append=len(rows))


def _mostly_shared(counts: Ints) -> bool:
    shared = counts >= 4
    return bool(counts[shared].sum() >= 0.95 * counts.sum() and shared.mean() >= 0.5)


def _place_knots(commands: Floats, counts: Sequence[int]) -> Knots:
    """Halfway between even spacing and quantiles: dense where the data are, with no wide gap."""
    low, high = commands.min(axis=0), commands.max(axis=0)
    axes = []
    for dim, count in enumerate(counts):
        shares = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        even = low[dim] + shares * (high[dim] - low[dim])
        axes.append(np.unique((even + np.quantile(commands[:, dim], shares)) / 2))
    return Knots(tuple(axes), low, high)


def _search(
    error: Callable[[tuple[int, ...]], float], commands: Floats, varying: Ints
) -> tuple[int, ...]:
    """Refine one dimension at a time, the most rewarding first, while the error falls."""
    counts = (1,) * commands.shape[1]
    most = min(len(commands) // _SAMPLES_PER_KNOT, MAX_ACTIONS)

    def finer(dim: int, steps: int) -> tuple[int, ...]:
        rung = min(_KNOT_COUNTS.index(counts[dim]) + steps, len(_KNOT_COUNTS) - 1)
        return (*counts[:dim], _KNOT_COUNTS[rung], *counts[dim + 1 :])

    # A second step gets past a count whose knots happen to fall badly.
    steps = 1
    while steps <= 2:
        trials = [trial for dim in varying if prod(trial := finer(dim, steps)) <= most]
        if trials and error(best := min(trials, key=error)) < (1 - _WORTHWHILE_GAIN) * error(
            counts
        ):
            counts, steps = best, 1
        else:
            steps += 1
    return counts


def _held_out_error(
    before: NDArray[Any],
    after: NDArray[Any],
    commands: Floats,
    resting: Floats | None,
    n_jobs: int | None,
) -> Callable[[tuple[int, ...]], float]:
    """The sparse model's cross-validated error, as a function of the knot counts."""
    n_samples, n_pixels = before.shape
    pixels = np.random.default_rng(0).permutation(n_pixels)
    offset = np.zeros(n_pixels) if resting is None else resting
    inputs, targets = np.sort(pixels[:_PROBE_INPUTS]), pixels[:_PROBE_TARGETS]
    before, after = (
        np.take(frames, columns, axis=1) - offset[columns]
        for frames, columns in ((before, inputs), (after, targets))
    )
    fold_of = np.arange(n_samples) * _BLOCKS // n_samples % _FOLDS
    n_folds = min(-(-_PROBE_ROWS * _FOLDS // n_samples), _FOLDS)

    @cache
    def error(counts: tuple[int, ...]) -> float:
        samples = Samples(before, after, commands, _place_knots(commands, counts), None)
        index, weight = samples.corners
        missed = after * (fold_of < n_folds)[:, None]
        for fold in range(n_folds):
            shares = samples.shares(np.flatnonzero(fold_of != fold))
            held = np.flatnonzero(fold_of == fold)
            for knot, predictor in enumerate(solve_actions(shares, None, n_jobs)):
                place, corner = np.nonzero(index[held] == knot)
                rows = held[place]
                missed[rows] -= weight[rows, corner, None] * (predictor @ before[rows].T).T
        return float(np.vdot(missed, missed))

    return error
