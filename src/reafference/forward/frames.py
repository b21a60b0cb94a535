"""Frames: checking them, bringing them to a size, and leaving them in their file until needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints

Frame = NDArray[Any]

_VALUES_PER_BLOCK = 2**19

# ITU-R BT.601, as in Pillow and in most video.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
SMALLEST_SIDE = 16
# What the models whose cost is the square of the pixels see of a camera.
DEFAULT_PIXELS = 64 * 48


@dataclass(frozen=True, eq=False)
class LazyFrames:
    """Stands in for an array of `shape`. `read` yields the frames of rising rows, one at a time."""

    shape: tuple[int, ...]
    read: Callable[[Ints], Iterator[Frame]]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Frame]:
        return self.read(np.arange(len(self)))


Frames = NDArray[Any] | LazyFrames


def frames_at(frames: Frames, rows: Ints) -> Iterator[Frame]:
    """The frames of rising `rows`."""
    if not len(rows):
        return iter(())
    return frames.read(rows) if isinstance(frames, LazyFrames) else (frames[row] for row in rows)


def converted(frames: Frames, convert: Callable[[Frame], Frame]) -> LazyFrames:
    first = convert(next(iter(frames)))
    return LazyFrames(
        (len(frames), *first.shape), lambda rows: map(convert, frames_at(frames, rows))
    )


def in_turn(before: Frames, after: Frames) -> LazyFrames:
    """The first of `before`, the first of `after`, the second of `before`, and so on."""

    def read(rows: Ints) -> Iterator[Frame]:
        sides = [frames_at((before, after)[side], rows[rows % 2 == side] // 2) for side in (0, 1)]
        return (next(sides[row % 2]) for row in rows)

    return LazyFrames((2 * len(before), *before.shape[1:]), read)


def joined(parts: Sequence[LazyFrames]) -> LazyFrames:
    """One part after another."""
    if len({part.shape[1:] for part in parts}) > 1:
        raise InputError("The frames differ in size from one episode to another.")
    edges = np.cumsum([0, *map(len, parts)])

    def read(rows: Ints) -> Iterator[Frame]:
        each = np.split(rows, rows.searchsorted(edges[1:-1]))
        for part, start, own in zip(parts, edges, each, strict=False):
            yield from frames_at(part, own - start)

    return LazyFrames((int(edges[-1]), *parts[0].shape[1:]), read)


def stacked(frames: Frames, rows: Ints) -> NDArray[Any]:
    """The frames of rising `rows`, in memory."""
    if not isinstance(frames, LazyFrames):
        return frames[rows]
    first = next(others := frames.read(rows))
    return np.fromiter(chain([first], others), (first.dtype, first.shape), len(rows))


def as_frames(frames: ArrayLike, name: str) -> NDArray[Any]:
    """`frames` as an array of finite numbers, in their own type and without a copy."""
    try:
        array = np.asarray(frames)
    except ValueError as error:
        raise InputError(f"The frames in {name} differ in shape.") from error
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise InputError(f"{name} must be an array of real numbers, not {array.dtype}.")
    # One quick pass: the sum of squares is finite unless a value is not, or it overflows.
    if array.dtype.kind == "f" and not np.vdot(array, array) < np.inf:
        for sample, frame in enumerate(array):
            if not np.isfinite(frame).all():
                raise InputError(
                    f"{name} holds NaN or infinity, first in row {sample}. Fill what is missing "
                    "from its neighbours, or with the sensor's limit."
                )
    return array


def later_frames(after: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """`as_frames` for those that follow frames of this `shape`."""
    frames = as_frames(after, "after")
    if frames.shape != shape:
        raise InputError(f"before has shape {shape} but after has shape {frames.shape}.")
    return frames


def mean_square(predicted: NDArray[Any], after: NDArray[Any]) -> float:
    missed = np.subtract(predicted, after, dtype=float)
    return float(np.vdot(missed, missed)) / missed.size


def blocks(n_frames: int, n_pixels: int) -> list[slice]:
    """Slices of the frames that are small enough to convert and work on in the cache."""
    step = max(_VALUES_PER_BLOCK // n_pixels, 64)
    return [slice(start, start + step) for start in range(0, n_frames, step)]


def wrong_units(usual_contrast: float, frames: NDArray[Any]) -> str | None:
    """Why `frames` cannot be in the units of training, if so: one of them runs from 0 to 1."""
    if frames.dtype.kind == "f" and usual_contrast > 4 and 0 < frames.max(initial=0) <= 1:
        return "The frames lie between 0 and 1, unlike in training. Give them in the same units."
    if frames.dtype.kind == "u" and usual_contrast < 0.5 and frames.std() > 30 * usual_contrast:
        return "The frames vary far more than those in training. Give them in the same units."
    return None


def is_colour(frame_shape: tuple[int, ...]) -> bool:
    """Whether a frame is (height, width, channels) of grey, RGB or RGBA."""
    return len(frame_shape) == 3 and frame_shape[2] in (1, 3, 4)


def is_picture(frame_shape: tuple[int, ...]) -> bool:
    """Whether a frame is grey or colour, and large enough to have a flow."""
    flat = len(frame_shape) != 2 and not is_colour(frame_shape)
    return not flat and min(frame_shape[:2]) >= SMALLEST_SIDE


def without_colour(frame_shape: tuple[int, ...]) -> tuple[int, ...]:
    return frame_shape[:2] if is_colour(frame_shape) else frame_shape


def resized(frame: Frame, shape: tuple[int, ...], grey: bool = True) -> Frame:
    """A grey or colour frame at `shape`, in the same units: by means over areas, or interpolated.

    >>> resized(np.array([[0, 10, 20, 40]], np.uint8), (1, 2))
    array([[ 5., 30.]], dtype=float32)
    """
    if is_colour(frame.shape):
        if not grey:
            return np.dstack([resized(plane, shape) for plane in frame.transpose(2, 0, 1)])
        frame = frame[..., 0] if frame.shape[2] == 1 else frame[..., :3] @ LUMA
    if frame.shape == shape:
        return frame
    method = Image.Resampling.BOX if shape[1] < frame.shape[1] else Image.Resampling.BILINEAR
    return np.array(Image.fromarray(frame.astype(np.float32)).resize((shape[1], shape[0]), method))


def size_text(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}×{shape[0]} pixels" if len(shape) == 2 else f"{prod(shape)} values"


def target_shape(source: tuple[int, ...], wanted: tuple[int, ...] | None) -> tuple[int, ...]:
    """`wanted`, or else `source` shrunk in proportion to at most the default number of pixels.

    >>> target_shape((480, 640), None), target_shape((1080, 1920), None), target_shape((9, 9), None)
    ((48, 64), (41, 73), (9, 9))
    """
    if wanted is None or wanted == source:
        if wanted or len(source) != 2 or prod(source) <= DEFAULT_PIXELS:
            return source
        scale = sqrt(DEFAULT_PIXELS / prod(source))
        return tuple(max(int(side * scale + 1e-9), 1) for side in source)
    if len(source) != 2 or len(wanted) != 2 or source[0] < wanted[0] or source[1] < wanted[1]:
        raise InputError(f"Cannot reduce frames of {size_text(source)} to {size_text(wanted)}.")
    return wanted


def filled(frame: NDArray[Any]) -> NDArray[Any]:
    """`frame` without missing readings: infinity is its farthest, and NaN is interpolated.

    >>> filled(np.array([1, np.nan, 3, np.inf]))
    array([1., 2., 3., 3.])
    """
    if frame.dtype.kind != "f" or (known := np.isfinite(frame)).all():
        return frame
    if not known.any():
        return np.zeros_like(frame)
    values = frame.ravel().clip(frame[known].min(), frame[known].max())
    missing = np.isnan(values)
    values[missing] = np.interp(np.flatnonzero(missing), np.flatnonzero(~missing), values[~missing])
    return values.reshape(frame.shape)


def typical_rows(frames: NDArray[Any], count: int) -> Floats:
    """Between `count` and twice as many frames, or all there are, evenly spread."""
    return frames[:: max(len(frames) // count, 1)].astype(np.float64)


def unit_series(frames: Floats) -> Floats:
    """Each pixel over time, without the frames' brightness: products of rows are correlations."""
    detail = frames - frames.mean(axis=0)
    detail -= detail.mean(axis=1, keepdims=True)
    size = np.linalg.norm(detail, axis=0)
    return (detail / np.where(size > 0, size, 1)).T
