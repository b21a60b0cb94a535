"""The frozen sparse model, and what the low-rank one shares with it."""

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.forward.frames import as_frames, blocks, later_frames, mean_square
from reafference.forward.sparse.actions import Actions, Knots, rest_reach
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel


@dataclass(frozen=True, eq=False)
class FrozenForward(Frozen):
    """What both forward models share.

    Parameters
    ----------
    frame_shape : tuple of int
    commands : Actions or Knots
        Which predictors answer for a command.
    resting : ndarray of shape (pixels,), or None
        Taken off each frame before the predictors act, and added again afterwards.
    rest : ndarray of commands, or None
        The commands that mean no movement. They predict no change, whatever the predictors say.
    offsets : ndarray of shape (n_actions, pixels), or None
        What each action adds, if any does.
    """

    frame_shape: tuple[int, ...]
    commands: Actions | Knots
    resting: Floats | None
    rest: NDArray[Any] | None = field(default=None, kw_only=True)
    offsets: Floats | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        fits = self.resting is None or self.resting.shape == (self.n_pixels,)
        fits &= self.offsets is None or self.offsets.shape == (
            len(self.commands.values),
            self.n_pixels,
        )
        if not (fits and self._parts_fit()):
            raise InputError("The parts of this forward model do not fit together.")

    @cached_property
    def n_pixels(self) -> int:
        return prod(self.frame_shape)

    def predict(self, before: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after `commands`, in the shape and units of `before`.

        Takes frames with a command each, or one frame with its command. The result is float32
        where that holds the input exactly, and float64 otherwise.
        """
        frames, index, weight, shape = self.checked(before, commands)
        after: Floats = np.empty(frames.shape, _working_type(frames))
        if len(frames) == 1:
            self.predict_block(frames, index, weight, after)
        else:
            for block in blocks(*frames.shape):
                self.predict_block(frames[block], index[block], weight[block], after[block])
        return after.reshape(shape)

    def error(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> float:
        """The mean squared error per pixel of predicting `after`."""
        frames, index, weight, shape = self.checked(before, commands)
        after, total = later_frames(after, shape).reshape(frames.shape), 0.0
        if not len(frames):
            raise InputError("There are no frames to take the error of.")
        for block in blocks(*frames.shape):
            predicted: Floats = np.empty(frames[block].shape, _working_type(frames))
            self.predict_block(frames[block], index[block], weight[block], predicted)
            total += mean_square(predicted, after[block]) * predicted.size
        return total / frames.size

    @property
    def n_answers(self) -> int:
        """The actions or knots, and no change if there is a `rest`."""
        return len(self.commands.values) + (self.rest is not None)

    def locate(self, commands: ArrayLike) -> tuple[Ints, Floats]:
        """As `commands.locate`; with a `rest`, no change is the last corner and the last answer."""
        index, weight = self.commands.locate(commands)
        if self.rest is None:
            return index, weight
        shape = len(index), index.shape[1] + 1
        answers, shares = np.empty(shape, np.intp), np.empty(shape)
        if self.rest.ndim == 1:
            vectors = np.isin(self.commands.values[index], self.rest, invert=True).astype(float)
        else:
            vectors = np.array(commands, float, order="C").reshape(len(index), -1)
        _add_rest(
            vectors, *self._rest_and_reach, self.n_answers - 1, index, weight, answers, shares
        )
        return answers, shares

    @cached_property
    def _rest_and_reach(self) -> tuple[Floats, Floats]:
        """Words count as 0 if they are among those of `rest`, and as 1 otherwise."""
        rest = np.zeros((1, 1)) if self.rest is None or self.rest.ndim == 1 else self.rest + 0.0
        return rest, rest_reach(self.commands, rest)

    @cached_property
    def _located(self) -> dict[tuple[object, ...], tuple[Ints, Floats]]:
        """What `locate` gives for each action or knot, which is most of one frame's cost."""
        values = self.commands.values
        keys = map(tuple, values.reshape(len(values), -1).tolist())
        index, weight = self.locate(values)
        return dict(zip(keys, zip(index[:, None], weight[:, None], strict=True), strict=True))

    def checked(
        self, before: ArrayLike, commands: ArrayLike
    ) -> tuple[NDArray[Any], Ints, Floats, tuple[int, ...]]:
        """Flat frames, what `locate` gives for them, and the shape that they came in."""
        frames = as_frames(before, "before")
        if frames.shape == self.frame_shape:
            command = np.asarray(commands).reshape(1, -1)
            known = command.dtype != object and self._located.get(tuple(command.tolist()[0]))
            index, weight = known or self.locate(command)
        elif frames.shape[1:] in (self.frame_shape, (self.n_pixels,)):
            index, weight = self.locate(commands)
        else:
            raise InputError(
                f"The model was fitted on frames of shape {self.frame_shape}, "
                f"but before has shape {frames.shape}."
            )
        flat = frames.reshape(-1, self.n_pixels)
        if len(index) != len(flat):
            raise InputError(f"There are {len(flat)} frames but {len(index)} commands.")
        return flat, index, weight, frames.shape

    def predict_block(self, frames: Any, index: Ints, weight: Floats, after: Floats) -> None:
        """Fill `after` from what `checked` gave."""
        if self.resting is not None:
            frames = frames - self.resting
        frames = frames.astype(after.dtype, order="C", copy=not frames.flags.writeable)
        self._apply(frames, index, weight, after)
        if self.rest is not None and len(still := weight[:, -1].nonzero()[0]):
            after[still] += weight[still, -1:] * frames[still]
        if self.offsets is not None:
            after += blended_offsets(self.offsets, index, weight)
        if self.resting is not None:
            after += self.resting

    def _apply(self, frames: Floats, index: Ints, weight: Floats, after: Floats) -> None:
        """Fill `after` with what the predictors give, leaving out the answer of no change."""
        raise NotImplementedError

    def _parts_fit(self) -> bool:
        """The kernels check no bounds, so a damaged file must not get as far as them."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class FrozenSparse(FrozenForward, kind="sparse_forward"):
    """A sparse non-negative matrix per action: after = predictor @ before.

    `weights`, `sources` and `starts` are the matrices, stacked, in compressed sparse rows.
    """

    weights: Floats
    sources: Ints
    starts: Ints

    def _apply(self, frames: Floats, index: Ints, weight: Floats, after: Floats) -> None:
        _apply_sparse(self.weights, self.sources, self.starts, frames, index, weight, after)

    def _parts_fit(self) -> bool:
        n_actions = len(self.commands.values)
        return (
            self.starts.shape == (n_actions * self.n_pixels + 1,)
            and self.weights.shape == self.sources.shape == (self.starts[-1],)
            and self.sources.dtype.kind == self.starts.dtype.kind == "u"
            and self.starts.max() == self.starts[-1]
            and self.sources.max(initial=0) < self.n_pixels
        )


def blended_offsets(offsets: Floats, index: Ints, weight: Floats) -> Floats:
    """What the actions that `locate` gave add to each frame. No change adds nothing."""
    shares = np.where(index < len(offsets), weight, 0)
    return np.einsum("sc,scp->sp", shares, offsets.take(index, axis=0, mode="clip"))


def _working_type(frames: NDArray[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32 if frames.dtype.char in "?bBhHef" else np.float64)


@kernel(_nrt=False)
def _add_rest(
    vectors: Floats,
    rest: Floats,
    reach: Floats,
    still: int,
    index: Ints,
    weight: Floats,
    answers: Ints,
    shares: Floats,
) -> None:
    """Give the answer `still` a share that falls from 1 at a command of `rest` to 0 at `reach`."""
    for row in range(len(index)):
        moving = 1.0
        for one in range(len(rest)):
            gap = 0.0
            for dim in range(len(reach)):
                gap = max(gap, abs(vectors[row, dim] - rest[one, dim]) / reach[dim])
            moving = min(moving, gap)
        for corner in range(index.shape[1]):
            answers[row, corner] = index[row, corner]
            shares[row, corner] = weight[row, corner] * moving
        answers[row, -1], shares[row, -1] = still, 1 - moving


@kernel(_nrt=False)
def _apply_sparse(
    weights: Floats,
    sources: Ints,
    starts: Ints,
    frames: Floats,
    index: Ints,
    weight: Floats,
    after: Floats,
) -> None:
    n_pixels = frames.shape[1]
    for sample in range(len(frames)):
        frame, out = frames[sample], after[sample]
        for pixel in range(n_pixels):
            out[pixel] = 0
        for corner in range(index.shape[1]):
            share = weight[sample, corner]
            first = index[sample, corner] * n_pixels
            if share > 0 and first + 1 < len(starts):
                own = starts[first:]
                for pixel in range(n_pixels):
                    value = 0.0
                    for entry in range(own[pixel], own[pixel + 1]):
                        value += weights[entry] * frame[sources[entry]]
                    out[pixel] += share * value
