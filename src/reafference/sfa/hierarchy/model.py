"""What `HierarchicalSFA` learns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import prod
from operator import call
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, for_kernel, require_shapes, unmasked
from reafference.numerics.parallel import ordered_map
from reafference.numerics.polynomial import count_terms
from reafference.numerics.simd import aligned_zeros
from reafference.sfa.hierarchy.grid import FieldGrid
from reafference.sfa.hierarchy.kernel import project, project_quadratic, term_layout, tiled

_PIECE_VALUES = 2**16  # A piece of maps and what is made of it stay in the cache.
_TASK_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Layer(Frozen, kind="sfa_layer"):
    """One node, applied to every field of a grid.

    With x a field's values by row, column and channel, z = [1, x] @ `linear`, and the outputs are
    ``monomials(z) @ quadratic``, held within ±`clip`.
    """

    grid: FieldGrid
    linear: Floats
    quadratic: Floats
    clip: float | None

    def __post_init__(self) -> None:
        require_shapes(
            self,
            linear=(1 + self.grid.field_size, self.linear.shape[1]),
            quadratic=(1 + count_terms(self.linear.shape[1], 2), self.quadratic.shape[1]),
        )

    @property
    def output_shape(self) -> tuple[int, int, int]:
        return (*self.grid.shape, self.quadratic.shape[1])


class _LayerBuffers:
    """A layer with buffers of its own, for up to `n_frames` at a time."""

    def __init__(self, layer: Layer, n_frames: int) -> None:
        self.layer, self.n_fields = layer, layer.grid.n_fields
        self.corners = layer.grid.corners_in(n_frames)
        self.linear, self.quadratic = tiled(layer.linear), tiled(layer.quadratic)
        self.hidden = aligned_zeros(len(self.corners), self.linear.shape[1])
        self.outputs = aligned_zeros(len(self.corners), self.quadratic.shape[1])
        self.rows, self.columns = term_layout(layer.linear.shape[1])
        self.terms = aligned_zeros(len(self.rows), self.rows[1]).ravel()

    def __call__(self, maps: Floats) -> Floats:
        """Flattened maps (frames, size) to the next layer's, valid until the next call."""
        layer, n_rows = self.layer, len(maps) * self.n_fields
        hidden, limit = self.hidden[:n_rows], float(layer.clip or np.inf)
        project(
            maps.ravel(), self.corners[:n_rows], layer.grid.offsets, self.linear, np.inf, hidden
        )
        n = layer.linear.shape[1]
        project_quadratic(
            hidden, n, self.terms, self.rows, self.columns, self.quadratic, limit, self.outputs
        )
        return for_kernel(self.outputs[:n_rows, : layer.quadratic.shape[1]]).reshape(len(maps), -1)


def piece_length(grid: FieldGrid) -> int:
    return max(_PIECE_VALUES // grid.map_size, 1)


def checked_pieces(frames: Floats, position: int, length: int) -> Iterator[tuple[slice, Floats]]:
    """Pieces of flattened frames, as kernels take them. `position` numbers the first frame."""
    for start in range(0, len(frames), length):
        piece = for_kernel(frames[start : start + length])
        if frames.dtype.kind == "f":
            require_finite_frames(piece, position + start)
        yield slice(start, start + len(piece)), piece


def require_finite_frames(frames: Floats, position: int) -> None:
    if not np.isfinite(frames).all():
        number = position + np.argwhere(~np.isfinite(frames))[0, 0]
        raise InputError(f"Frame {number} holds NaN, infinity or a masked value.")


def read_frames(frames: Floats, start: int, stop: int) -> Floats:
    """Some of the frames, flattened, which is no copy if they are an array in the usual order."""
    some = np.asarray(unmasked(frames[start:stop]))
    return some.reshape(len(some), -1)


def run_layers(layers: Sequence[Layer], frames: Floats, position: int) -> Floats:
    """The last layer's flattened maps."""
    length = min(piece_length(layers[0].grid), len(frames))
    runners = [_LayerBuffers(layer, length) for layer in layers]
    out = np.empty((len(frames), prod(layers[-1].output_shape)))
    for rows, maps in checked_pieces(frames, position, length):
        for runner in runners:
            maps = runner(maps)
        out[rows] = maps
    return out


@dataclass(frozen=True, eq=False)
class Hierarchy(Frozen, kind="hierarchy"):
    """Layers from the frame up, the last with one field. `typical` is a value for each channel."""

    layers: tuple[Layer, ...]
    typical: Floats

    def __post_init__(self) -> None:
        require_shapes(self, typical=self.frame_shape[2:])
        for below, above in pairwise(self.layers):
            if below.output_shape != above.grid.map_shape:
                raise InputError(f"A layer gives {below.output_shape}, not {above.grid.map_shape}.")

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.layers[0].grid.map_shape

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"sfa{index}" for index in range(self.layers[-1].output_shape[2]))

    def transform(self, X: ArrayLike, n_jobs: int | None = None) -> Floats:
        """The top node's features, shape (frames, n_components)."""
        return self.maps(X, len(self.layers) - 1, n_jobs).reshape(-1, len(self.outputs))

    def maps(self, X: ArrayLike, layer: int, n_jobs: int | None = None) -> Floats:
        """The outputs of one layer, counted from 0: shape (frames, rows, columns, components)."""
        if layer not in range(len(self.layers)):
            raise InputError(f"layer must be from 0 to {len(self.layers) - 1}, not {layer!r}.")
        frames, layers = as_frames(X), self.layers[: layer + 1]
        self.require_frame_shape(frames.shape[1:])
        out = np.empty((len(frames), prod(layers[-1].output_shape)))
        length = max(_TASK_VALUES // prod(self.frame_shape), 8)
        starts = range(0, len(frames), length)
        tasks = (
            partial(run_layers, layers, read_frames(frames, start, start + length), start)
            for start in starts
        )
        for start, maps in zip(starts, ordered_map(call, tasks, n_jobs), strict=True):
            out[start : start + length] = maps
        return out.reshape(len(frames), *layers[-1].output_shape)

    def stream(self) -> "HierarchyStream":
        return HierarchyStream(self)

    def require_frame_shape(self, shape: tuple[int, ...]) -> None:
        if not 1 <= len(shape) <= 3 or map_shape(shape) != self.frame_shape:
            raise InputError(
                f"The model takes frames of (height, width, channels) = {self.frame_shape}, "
                f"not of shape {shape}."
            )


class HierarchyStream:
    """One frame in, its features out. A pixel that is not finite keeps its last value."""

    def __init__(self, model: Hierarchy) -> None:
        self._model, self._frame = model, np.empty(model.frame_shape)
        self._runners = [_LayerBuffers(layer, 1) for layer in model.layers]
        self.reset()

    def reset(self) -> None:
        self._frame[:] = self._model.typical

    def step(self, frame: ArrayLike) -> Floats:
        """Take a frame (height, width[, channels]), and return the features (n_components,)."""
        pixels = np.asarray(unmasked(frame))
        self._model.require_frame_shape(pixels.shape)
        pixels = pixels.reshape(self._frame.shape)
        np.copyto(self._frame, pixels, where=pixels.dtype.kind != "f" or np.isfinite(pixels))
        maps: Floats = self._frame.reshape(1, -1)
        for runner in self._runners:
            maps = runner(maps)
        return maps[0].copy()


def map_shape(frame_shape: tuple[int, ...]) -> tuple[int, int, int]:
    """As (height, width, channels). A frame with one axis is one row of pixels."""
    height, width, *channels = (1, *frame_shape) if len(frame_shape) == 1 else frame_shape
    return height, width, prod(channels)


def sliceable(X: ArrayLike) -> Floats:
    """`X` as an array, or unread if it can be sliced like one, as a memory map or HDF5 can."""
    if isinstance(getattr(X, "dtype", None), np.dtype):
        return cast(Floats, X)
    try:
        return np.asarray(X)
    except ValueError as error:
        raise InputError(f"The frames must all have one shape: {error}") from error


def as_frames(X: ArrayLike) -> Floats:
    frames = sliceable(X)
    if frames.dtype.kind not in "biuf":
        raise InputError(f"Frames must hold real numbers, not {frames.dtype}.")
    if not 2 <= len(frames.shape) <= 4 or 0 in frames.shape[1:]:
        raise InputError(f"Expected (frames, height, width[, channels]), not shape {frames.shape}.")
    return frames
