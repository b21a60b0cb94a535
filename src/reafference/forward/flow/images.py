"""Pictures and flows as OpenCV handles them.

A flow has shape (height, width, 2), in pixels: for each pixel of the later frame, the way in x and
y to where it was in the earlier one.
"""

from functools import lru_cache
from math import isfinite, prod, sqrt

import cv2
import numpy as np

from reafference.forward.frames import LUMA, SMALLEST_SIDE, Frame
from reafference.numerics.arrays import Floats

Shape = tuple[int, ...]

# Motion is measured on at most this many pixels. Predictions are made on all of them.
WORKING_PIXELS = 160 * 120


def working_shape(frame_shape: Shape) -> Shape:
    """
    >>> working_shape((480, 640, 3)), working_shape((160, 320)), working_shape((32, 32))
    ((120, 160), (98, 196), (32, 32))
    """
    scale = min(sqrt(WORKING_PIXELS / prod(frame_shape[:2])), 1)
    return tuple(max(round(side * scale), SMALLEST_SIDE) for side in frame_shape[:2])


def working_picture(frame: Frame, shape: Shape, levels: tuple[float, float]) -> Floats:
    """A grey or colour `frame` in grey at `shape`, with `levels` brought to 0 and 255."""
    black, white = levels
    if frame.ndim == 3 and frame.shape[2] == 1:
        frame = frame[..., 0]
    if frame.dtype == np.uint8 and frame.ndim == 3:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    elif frame.ndim == 3:
        frame = frame[..., :3] @ LUMA
    grey = scaled(frame.astype(np.float32, order="C"), shape)
    return (grey - np.float32(black)) * np.float32(255 / (white - black))


def scaled(picture: Floats, shape: Shape) -> Floats:
    """Shrunk by averaging over areas, or enlarged by interpolation."""
    if picture.shape[:2] == shape[:2]:
        return picture
    method = cv2.INTER_AREA if shape[1] < picture.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(picture, (shape[1], shape[0]), interpolation=method)


def scaled_flow(flow: Floats, shape: Shape) -> Floats:
    """The same motion in a picture of another size."""
    return cv2.multiply(scaled(flow, shape), (shape[1] / flow.shape[1], shape[0] / flow.shape[0]))


@lru_cache(maxsize=32)
def _grid(height: int, width: int) -> tuple[Floats, Floats, Floats]:
    """Each pixel's x, its y, and both."""
    y, x = np.indices((height, width), np.float32)
    return x, y, np.dstack([x, y])


def warp(picture: Frame, flow: Floats) -> Frame:
    """`picture` after a `flow` of any size. Its edge continues outwards."""
    shape, edge = picture.shape[:2], cv2.BORDER_REPLICATE
    *places, both = _grid(*shape)
    if shape == flow.shape[:2]:
        return cv2.remap(picture, flow + both, None, cv2.INTER_LINEAR, borderMode=edge)
    # OpenCV enlarges x and y several times sooner apart.
    x, y = (scaled(flow[..., k] * (shape[1 - k] / flow.shape[1 - k]), shape) for k in (0, 1))
    x += places[0]
    y += places[1]
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=edge)


def in_view(flow: Floats) -> Floats:
    """1 where the earlier frame showed what `flow` brings there, and 0 where it did not."""
    height, width = flow.shape[:2]
    sources = flow + _grid(height, width)[2]
    inside = cv2.inRange(sources, (-0.25, -0.25), (width - 0.75, height - 0.75))
    return (inside > 0).astype(np.float32)


def main_shift(before: Floats, after: Floats) -> Floats:
    """The x and y of the one flow that suits most of the picture, by phase correlation.

    It finds jumps that are too large for a search from no motion.
    """
    centred = (one - cv2.mean(one)[0] for one in (after, before))
    shift, _ = cv2.phaseCorrelate(*centred, _window(*after.shape))
    return np.array(shift if isfinite(sum(shift)) else (0, 0), np.float32)


@lru_cache(maxsize=8)
def _window(height: int, width: int) -> Floats:
    return cv2.createHanningWindow((width, height), cv2.CV_32F)


def followed_by(first: Floats, second: Floats) -> Floats:
    """The one flow that does what `first` and then `second` do."""
    return second + warp(first, second)
