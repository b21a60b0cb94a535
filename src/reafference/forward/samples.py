"""Training triplets: checked, flattened and shared out among the actions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints
from reafference.runtime.commands import Actions, Knots, as_commands
from reafference.runtime.forward import as_frames

# A Gram matrix of this many pixels takes 2 GB.
MAX_PIXELS = 16_384

# A knot in a corner that the robot seldom visits borrows the nearest samples at a low weight.
_FEWEST_SAMPLES = 48
_BORROWED_WEIGHT = 0.05


def check_triplets(
    before: ArrayLike, after: ArrayLike, commands: ArrayLike
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The three as finite arrays of matching shapes. Frames keep their shape and type."""
    before, after = as_frames(before, "before"), as_frames(after, "after")
    if before.shape != after.shape:
        raise InputError(f"before has shape {before.shape} but after has shape {after.shape}.")
    if before.ndim < 2 or not before.size:
        raise InputError(
            "Frames need the shape (samples, pixels) or (samples, height, width), with at least "
            f"one of each; got {before.shape}."
        )
    if before[0].size > MAX_PIXELS:
        raise InputError(
            f"Frames of shape {before.shape[1:]} have {before[0].size} pixels, and the limit is "
            f"{MAX_PIXELS}. Reduce them first; 64×48 is plenty for most cameras."
        )
    commands = as_commands(commands)
    if len(commands) != len(before):
        raise InputError(f"There are {len(before)} frames but {len(commands)} commands.")
    return before, after, commands


def typical_rows(frames: NDArray[Any], count: int) -> Floats:
    """Between `count` and twice as many frames, or all there are, evenly spread."""
    return frames[:: max(len(frames) // count, 1)].astype(np.float64)


def resting_values(frames: NDArray[Any], pattern_share: float) -> Floats | None:
    """What to take off each pixel so that the frames look like an image, or None if they do.

    Non-negative predictors generalise from few samples because, on values a few standard
    deviations above zero, their weights must sum to about one. So signed values are lifted and
    large offsets lowered to that level. A fixed pattern across the pixels goes too, if its spread
    is above `pattern_share` of the spread over time.
    """
    frames = typical_rows(frames, 512)
    means = frames.mean(axis=0)
    variance = frames.var(axis=0).mean()
    patterned = means.var() > variance * (pattern_share**2 + 4 / len(frames))
    if not variance or (not patterned and frames.min() >= 0 and means.mean() ** 2 < 64 * variance):
        return None
    return (means if patterned else np.full_like(means, means.mean())) - 2 * np.sqrt(variance)


@dataclass(frozen=True, eq=False)
class Share:
    """The weighted samples of one action. It refers to all frames, but pickles only its own."""

    before: NDArray[Any]
    after: NDArray[Any]
    rows: Ints
    weights: Floats

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.before[self.rows], self.after[self.rows]
        return Share, (*own, np.arange(len(self.rows)), self.weights)


@dataclass(frozen=True, eq=False)
class Samples:
    """Flat frames, of shape (samples, pixels), and their commands as `as_commands` gives them."""

    before: NDArray[Any]
    after: NDArray[Any]
    commands: NDArray[Any]
    space: Actions | Knots
    resting: Floats | None

    @property
    def n_actions(self) -> int:
        return len(self.space.values)

    @cached_property
    def corners(self) -> tuple[Ints, Floats]:
        """The actions that answer for each sample and their weights, both (samples, corners)."""
        return self.space.locate(self.commands)

    def shares(self, rows: Ints | None = None) -> list[Share]:
        """Each action's samples, from among `rows`."""
        rows = np.arange(len(self.before)) if rows is None else rows
        index, weight = self.corners[0][rows], self.corners[1][rows]
        place, corner = np.nonzero(weight)
        actions, weight = index[place, corner], weight[place, corner]
        order = actions.argsort(kind="stable")
        ends = np.bincount(actions, minlength=self.n_actions).cumsum()
        members = [(place[own], weight[own]) for own in np.split(order, ends[:-1])]
        if isinstance(self.space, Knots):
            step = (self.space.high - self.space.low) / self.space.shape
            step[step == 0] = 1
            scaled = self.commands[rows] / step
            members = [
                _with_borrowed(*own, scaled, knot)
                for own, knot in zip(members, self.space.values / step, strict=True)
            ]
        return [Share(self.before, self.after, rows[own], weights) for own, weights in members]


def _with_borrowed(
    places: Ints, weights: Floats, commands: Floats, knot: Floats
) -> tuple[Ints, Floats]:
    if np.count_nonzero(weights >= _BORROWED_WEIGHT) >= _FEWEST_SAMPLES:
        return places, weights
    merged = np.zeros(len(commands))
    merged[np.square(commands - knot).sum(axis=1).argsort()[:_FEWEST_SAMPLES]] = _BORROWED_WEIGHT
    merged[places] = np.maximum(merged[places], weights)
    return np.flatnonzero(merged), merged[merged > 0]
