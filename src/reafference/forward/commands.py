"""Motor commands: words or vectors, and the numbers by which they move the picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.wording import listed

# A continuous command is far outside when it passes the training range by this share of the range.
FAR = 0.25


def as_commands(commands: ArrayLike) -> NDArray[Any]:
    """Text labels as shape (samples,), or numbers as finite floats of shape (samples, dims)."""
    array = np.asarray(commands)
    if array.dtype == object:
        array = np.array(array.tolist())
    if array.ndim not in (1, 2) or 0 in array.shape[1:] or array.dtype.kind not in "biufUS":
        raise InputError(
            "commands must hold one label or one vector of numbers per sample; "
            f"got {array.dtype} of shape {array.shape}."
        )
    rows = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind in "US":
        if rows.shape[1] != 1:
            raise InputError(f"Give one text label per sample, not {rows.shape[1]}.")
        return rows[:, 0].astype(str)
    if np.count_nonzero(np.isfinite(rows)) < rows.size:
        row = np.isfinite(rows).all(axis=1).argmin()
        raise InputError(f"commands holds NaN or infinity, first in sample {row}.")
    return rows.astype(np.float64, order="C")


def as_vectors(commands: ArrayLike, dims: int) -> Floats:
    vectors = as_commands(commands)
    if vectors.ndim == 1:
        raise InputError("Unknown action: got text labels, but the model was fitted on numbers.")
    if vectors.shape[1] != dims:
        raise InputError(
            f"The model was fitted on commands of {dims} values each, but got {vectors.shape[1]}."
        )
    return vectors


def is_discrete(commands: ArrayLike) -> bool:
    """Whether `commands` are text, or 95% of the samples share theirs with three others or more.

    Commands that mostly rest at a few values but take many others in between are continuous.
    """
    commands = as_commands(commands)
    return commands.ndim == 1 or mostly_shared(distinct(commands)[1])


def distinct(commands: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Like `np.unique` along the first axis, which is several times slower."""
    rows = commands.reshape(len(commands), -1)
    order = np.lexsort(rows.T[::-1])
    ranked = rows[order]
    starts = np.flatnonzero(np.r_[True, (ranked[1:] != ranked[:-1]).any(axis=1)])
    return commands[order[starts]], np.diff(starts, append=len(rows))


def mostly_shared(counts: Ints) -> bool:
    shared = counts >= 4
    return bool(counts[shared].sum() >= 0.95 * counts.sum() and shared.mean() >= 0.5)


@dataclass(frozen=True, eq=False)
class CommandCode(Frozen, kind="command_code"):
    """A command becomes a *vector*, and a run of vectors becomes *drives*.

    A drive is the command itself where that is a speed, and its change where it is a position.

    Parameters
    ----------
    labels : tuple of str
        The commands, if they are words. Each has a column that is 1 while it is given.
    targets : ndarray of bool, shape (dims,)
        Which columns are position targets.
    low, high : ndarray of shape (dims,)
        The range of the drives in training.
    """

    labels: tuple[str, ...]
    targets: Bools
    low: Floats
    high: Floats

    @classmethod
    def of(cls, runs: Sequence[ArrayLike], targets: Bools | None = None) -> "CommandCode":
        """The code for the commands of each run."""
        checked = np.concatenate([as_commands(run) for run in runs])
        labels = tuple(np.unique(checked).tolist()) if checked.ndim == 1 else ()
        dims = len(labels) or checked.shape[1]
        code = cls(
            labels, np.zeros(dims, bool) if targets is None else targets, *np.zeros((2, dims))
        )
        drives = np.concatenate([code.drives(code.vectors(run)) for run in runs])
        return cls(labels, code.targets, drives.min(axis=0), drives.max(axis=0))

    def vectors(self, commands: ArrayLike) -> Floats:
        """Shape (samples, dims)."""
        if not self.labels:
            return as_vectors(commands, len(self.targets))
        words = as_commands(commands)
        known = words.reshape(len(words), -1)[:, :1].astype(str) == self.labels
        if not known.any(axis=1).all():
            raise InputError(
                f"Unknown action {words[known.any(axis=1).argmin()]}: "
                f"the model was trained on {listed(self.labels, 12)}."
            )
        return known.astype(float)

    def drives(self, vectors: Floats) -> Floats:
        """For successive vectors. A position is taken to have stood still before the first."""
        drives = np.where(self.targets, 0.0, vectors)
        drives[1:, self.targets] = (vectors[1:] - vectors[:-1])[:, self.targets]
        return drives

    def lone_drives(self, commands: ArrayLike) -> Floats:
        """For commands that have no history, in which no position can be seen to change."""
        return np.where(self.targets, 0.0, self.vectors(commands))

    def outside(self, drives: Floats) -> Bools:
        """Which drives lie far outside the training range."""
        return np.logical_or.reduce((drives < self.limits[0]) | (drives > self.limits[1]), axis=1)

    @cached_property
    def span(self) -> Floats:
        return np.where(
            self.high > self.low, self.high - self.low, np.abs(self.high) + (self.high == 0)
        )

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        return self.low - FAR * self.span, self.high + FAR * self.span
