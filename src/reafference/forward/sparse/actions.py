"""From a motor command to the trained predictors that answer for it, each with its weight."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.forward.commands import FAR, as_commands, as_vectors
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.jit import kernel

_NEAR_REST = 0.05


@dataclass(frozen=True, eq=False)
class Knots(Frozen, kind="command_knots"):
    """A grid over continuous commands. A command blends the corners of its cell linearly.

    Parameters
    ----------
    axes : tuple of ndarray
        The rising knots of each command dimension.
    low, high : ndarray of shape (dims,)
        The range of the training commands.
    """

    axes: tuple[Floats, ...]
    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        if not all(len(axis) and np.all(np.diff(axis) > 0) for axis in self.axes):
            raise InputError("The knots of each command dimension must rise.")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes)

    @cached_property
    def values(self) -> Floats:
        """The command at each knot, shape (n_knots, dims)."""
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1).reshape(-1, len(self.axes))

    def outside(self, commands: ArrayLike) -> Bools:
        """Which commands lie far outside the training range."""
        return _beyond(as_vectors(commands, len(self.axes)), *self._limits)

    def locate(self, commands: ArrayLike) -> tuple[Ints, Floats]:
        """The knots around each command and their weights, both of shape (samples, corners)."""
        vectors = as_vectors(commands, len(self.axes))
        index, weight, n_far = self.corners(vectors)
        if n_far:
            # Without the command in it, the text repeats, and Python shows it once in a loop.
            warnings.warn(
                f"{n_far} of {len(vectors)} commands lie far outside the training range "
                f"{_show(self.low)} to {_show(self.high)}. "
                "They are predicted as the nearest command inside it.",
                stacklevel=4,
            )
        return index, weight

    def corners(self, vectors: Floats) -> tuple[Ints, Floats, int]:
        """`locate` for commands that `as_commands` has checked, and how many lie far outside."""
        knots, sizes, n_corners = self._packed
        shape = len(vectors), n_corners
        index, weight = np.empty(shape, np.intp), np.empty(shape)
        return index, weight, _fill_corners(knots, sizes, *self._limits, vectors, index, weight)

    @cached_property
    def _packed(self) -> tuple[Floats, Ints, int]:
        n_corners = 2 ** sum(size > 1 for size in self.shape)
        return np.concatenate(self.axes, dtype=float), np.array(self.shape), n_corners

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        margin = FAR * (self.high - self.low) + _rounding(self.low, self.high)
        return self.low - margin, self.high + margin


@dataclass(frozen=True, eq=False)
class Actions(Frozen, kind="command_actions"):
    """Discrete actions, each with a predictor of its own.

    A numeric command between the actions is interpolated: linearly where they form a full grid,
    and by inverse distance otherwise. More than half a step outside them it is an unknown action.

    Parameters
    ----------
    values : ndarray of shape (n_actions, dims), or (n_actions,) of text
        The actions, in lexical order.
    numbered : bool
        The actions were labelled 0, 1, 2 or the like, so a whole number that is missing among
        them is an unknown action and not a command in between.
    """

    values: NDArray[Any]
    numbered: bool = False

    def outside(self, commands: ArrayLike) -> Bools:
        """Which commands are unknown actions."""
        checked = self._checked(commands)
        return (self._find(checked) < 0) & ~self._between(checked)

    def locate(self, commands: ArrayLike) -> tuple[Ints, Floats]:
        """The actions that answer for each command and their weights, both (samples, corners)."""
        checked = self._checked(commands)
        found = self._find(checked)
        if found.min(initial=0) >= 0:
            return found[:, None], np.ones((len(found), 1))
        if (unknown := (found < 0) & ~self._between(checked)).any():
            raise InputError(
                f"Unknown action {_show(checked[unknown][0])} in sample {unknown.argmax()}: "
                f"it is outside what the model was trained on, {self._describe()}."
            )
        return self._grid.corners(checked)[:2] if self._grid else self._nearest(checked)

    def _checked(self, commands: ArrayLike) -> NDArray[Any]:
        if self.values.ndim == 2:
            return as_vectors(commands, self.values.shape[1])
        labels = as_commands(commands)
        if labels.ndim == 2:
            raise InputError(
                f"Unknown action: got numbers, but the model knows {self._describe()}."
            )
        return labels

    def _find(self, checked: NDArray[Any]) -> Ints:
        return np.fromiter(map(self._places.get, _keys(checked), repeat(-1)), np.intp, len(checked))

    def _between(self, checked: NDArray[Any]) -> Bools:
        if checked.ndim == 1:
            return np.zeros(len(checked), bool)
        inside = ~_beyond(checked, *self._limits)
        return inside & (checked[:, 0] % 1 != 0) if self.numbered else inside

    def _nearest(self, vectors: Floats) -> tuple[Ints, Floats]:
        """Shepard's weights, fading to zero at the first neighbour that is left out."""
        from scipy.spatial import KDTree

        span = np.ptp(self.values, axis=0)
        span[span == 0] = 1
        count = min(2 * len(span), len(self.values))
        distance, index = KDTree(self.values / span).query(vectors / span, count + 1)
        closeness = 1 / np.maximum(distance, 1e-100)
        weight = np.square(closeness[:, :-1] - 0.999 * closeness[:, -1:])
        return np.ascontiguousarray(index[:, :-1]), weight / weight.sum(axis=1, keepdims=True)

    def _describe(self) -> str:
        if self.values.ndim == 2 and not self.numbered:
            return f"{_show(self.values.min(axis=0))} to {_show(self.values.max(axis=0))}"
        more = f" and {len(self.values) - 12} more" if len(self.values) > 12 else ""
        return ", ".join(map(_show, self.values[:12])) + more

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(_keys(self.values))}

    @cached_property
    def _axes(self) -> tuple[Floats, ...]:
        return tuple(np.unique(column) for column in self.values.T)

    @cached_property
    def _grid(self) -> Knots | None:
        grid = Knots(self._axes, self.values.min(axis=0), self.values.max(axis=0))
        return grid if np.prod(grid.shape, dtype=float) == len(self.values) else None

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        low, high = self.values.min(axis=0), self.values.max(axis=0)
        steps = np.array([max(len(axis) - 1, 1) for axis in self._axes])
        margin = (high - low) / (2 * steps) + _rounding(low, high)
        return low - margin, high + margin


@contextmanager
def ignoring_range() -> Iterator[None]:
    """Silence the warning about far-off commands, where they are held out or reported already."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* far outside the training range")
        yield


def rest_reach(space: Actions | Knots, rest: Floats) -> Floats:
    """How far from a command of `rest` the robot counts as moving, along each dimension."""
    reach = _NEAR_REST * (space.high - space.low) if isinstance(space, Knots) else 0
    return reach + _rounding(rest[0], rest[-1]) + 1e-30


def _keys(checked: NDArray[Any]) -> Any:
    """Labels as they are, vectors as bytes. Adding zero turns −0.0 into 0.0."""
    if checked.ndim == 2:
        checked = (checked + 0.0).view(f"V{8 * checked.shape[1]}")[:, 0]
    return checked.tolist()


def _beyond(vectors: Floats, low: Floats, high: Floats) -> Bools:
    return np.logical_or.reduce((vectors < low) | (vectors > high), axis=1)


def _rounding(low: Floats, high: Floats) -> Floats:
    """Room for a command that has passed through float32."""
    return 1e-6 * np.maximum(np.abs(low), np.abs(high))


def _show(command: Any) -> str:
    if isinstance(command, str):
        return repr(str(command))
    text = ", ".join(f"{value:g}" for value in command)
    return text if len(command) == 1 else f"({text})"


@kernel(_nrt=False)
def _fill_corners(
    knots: Floats,
    sizes: Ints,
    low: Floats,
    high: Floats,
    vectors: Floats,
    index: Ints,
    weight: Floats,
) -> int:
    n_far = 0
    for row in range(len(vectors)):
        first, bit, far = 0, 1, False
        for corner in range(index.shape[1]):
            index[row, corner], weight[row, corner] = 0, 1
        for dim in range(len(sizes)):
            cell, size, value = 0, sizes[dim], vectors[row, dim]
            far |= not low[dim] <= value <= high[dim]
            if size > 1:
                while cell < size - 2 and value >= knots[first + cell + 1]:
                    cell += 1
                left, right = knots[first + cell], knots[first + cell + 1]
                share = min(max((value - left) / (right - left), 0.0), 1.0)
                for corner in range(index.shape[1]):
                    upper = corner & bit != 0
                    index[row, corner] = index[row, corner] * size + cell + upper
                    weight[row, corner] *= share if upper else 1 - share
                bit *= 2
            first += size
        n_far += far
    return n_far
