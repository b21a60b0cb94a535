"""The frozen motion detector: what the robot's own movement does not explain."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.forward.frames import blocks, later_frames, wrong_units
from reafference.forward.sparse.model import FrozenForward
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.jit import kernel

# A frame whose contrast changes by more than this factor was covered or lost, not dimmed.
LARGEST_GAIN = 4.0
# A move that is slightly off costs most at edges, so a pixel's contrast includes this many times
# its mean difference from its neighbours.
EDGE_WEIGHT = 8.0
_REWEIGHTINGS = 4


@dataclass(frozen=True, eq=False)
class FrozenMotion(Frozen, kind="motion"):
    """A forward model, and the size of its usual errors.

    Parameters
    ----------
    forward : FrozenSparse or FrozenLowRank
    spreads : ndarray of shape (forward.n_answers, pixels)
        Each pixel's held-out error after each action, as a share of the contrast around it.
    usual_contrast : float
        The standard deviation of a typical frame. It is added in quadrature to each frame's own,
        since a flat frame still has noise and may reveal anything at its border.
    neighbours, pooling : ndarray of shape (pixels, n_neighbours)
        The pixels whose errors are averaged into each pixel's surprise, and their weights.
    threshold : float
        The pooled error that is a surprise of 1.
    ignore_brightness : bool
        Match each prediction's gain and offset to the frame before comparing them.
    """

    forward: FrozenForward
    spreads: Floats
    usual_contrast: float
    neighbours: Ints
    pooling: Floats
    threshold: float
    ignore_brightness: bool

    def __post_init__(self) -> None:
        # The kernel checks no bounds, so a damaged file must not get as far as that.
        n_pixels = self.forward.n_pixels
        if not (
            self.spreads.shape == (self.forward.n_answers, n_pixels)
            and self.neighbours.shape == self.pooling.shape
            and self.neighbours.shape[:-1] == (n_pixels,)
            and self.neighbours.dtype.kind == "u"
            and self.neighbours.max() < n_pixels
        ):
            raise InputError("The parts of this motion detector do not fit together.")

    def predict(self, before: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after `commands`, in the shape and units of `before`."""
        return self.forward.predict(before, commands)

    def error(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> float:
        return self.forward.error(before, after, commands)

    def surprise(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Floats:
        """How unexpected each pixel of `after` is, in its shape. Above 1 is an alarm.

        Takes frames with a command each, or one pair of frames with its command.
        """
        frames, index, weight, shape = self.forward.checked(before, commands)
        after = later_frames(after, shape)
        if self.forward.resting is None and (problem := wrong_units(self.usual_contrast, after)):
            warnings.warn(problem, stacklevel=2)
        after, maps = after.reshape(frames.shape), np.empty(frames.shape, np.float32)
        for block in blocks(*frames.shape):
            earlier, later = _single(frames[block]), _single(after[block])
            self.forward.predict_block(earlier, index[block], weight[block], maps[block])
            self.compare(earlier, later, index[block], weight[block], maps[block])
        return maps.reshape(shape)

    def alarm(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Bools:
        """For each frame, whether any pixel's surprise is above 1."""
        return self.alarms_in(self.surprise(before, after, commands))

    def alarms_in(self, maps: Floats) -> Bools:
        if maps.shape == self.forward.frame_shape:
            return maps.max() > 1
        return maps.reshape(-1, self.forward.n_pixels).max(axis=1) > 1

    def compare(
        self,
        before: Floats,
        after: Floats,
        index: Ints,
        weight: Floats,
        predicted: Floats,
        pooled: bool = True,
    ) -> None:
        """Turn `predicted` into surprise, in place. All frames are flat, float32 and C-ordered."""
        usual = self.spreads, self.usual_contrast, self.threshold
        around = self.neighbours, self.pooling
        _compare(
            before, after, index, weight, usual, around, self.ignore_brightness, pooled, predicted
        )


def _single(frames: NDArray[Any]) -> Floats:
    return frames.astype(np.float32, order="C", copy=not frames.flags.writeable)


@kernel(fastmath=True)
def _compare(
    before: Floats,
    after: Floats,
    index: Ints,
    weight: Floats,
    usual: tuple[Floats, float, float],
    around: tuple[Ints, Floats],
    ignore_brightness: bool,
    pooled: bool,
    maps: Floats,
) -> None:
    (spreads, usual_contrast, threshold), (neighbours, pooling) = usual, around
    n_pixels = before.shape[1]
    precision = np.empty(n_pixels, np.float32)
    expected, seen = np.empty(n_pixels, np.float32), np.empty(n_pixels, np.float32)
    for sample in range(len(before)):
        earlier, later, out = before[sample], after[sample], maps[sample]
        mean, variance = 0.0, 0.0
        for pixel in range(n_pixels):
            mean += earlier[pixel]
        mean /= n_pixels
        for pixel in range(n_pixels):
            variance += (earlier[pixel] - mean) ** 2
        # In units of contrast about the mean, float32 is enough whatever the frames' own units.
        scale = 1 / np.sqrt(variance / n_pixels + usual_contrast**2)
        for pixel in range(n_pixels):
            expected[pixel] = (out[pixel] - mean) * scale
            seen[pixel] = (later[pixel] - mean) * scale
            precision[pixel] = 0
        for corner in range(index.shape[1]):
            share, spread = np.float32(weight[sample, corner]), spreads[index[sample, corner]]
            for pixel in range(n_pixels):
                precision[pixel] += share * spread[pixel]
        for pixel in range(n_pixels):
            edge = np.float32(0)
            for place in range(neighbours.shape[1]):
                step = expected[neighbours[pixel, place]] - expected[pixel]
                edge += pooling[pixel, place] * abs(step)
            out[pixel] = np.float32(EDGE_WEIGHT) * edge
        for pixel in range(n_pixels):
            contrast = np.sqrt(np.float32(1) + out[pixel] * out[pixel])
            precision[pixel] = np.float32(1) / (precision[pixel] * contrast)
        gain = _match_brightness(expected, seen, precision) if ignore_brightness else 1.0
        # Pooling square roots keeps one wild pixel from lighting up its neighbours.
        unit = np.float32(1 / (threshold * max(gain, 1.0)))
        for pixel in range(n_pixels):
            seen[pixel] = np.sqrt(abs(seen[pixel] - expected[pixel]) * precision[pixel] * unit)
        for pixel in range(n_pixels):
            root = np.float32(0) if pooled else seen[pixel]
            for place in range(neighbours.shape[1] if pooled else 0):
                root += pooling[pixel, place] * seen[neighbours[pixel, place]]
            out[pixel] = root * root


@kernel(fastmath=True)
def _match_brightness(expected: Floats, seen: Floats, precision: Floats) -> float:
    """Give `expected` the gain and offset of `seen` by a Cauchy-weighted fit; return the gain."""
    one, zero = np.float32(1), np.float32(0)
    gain, offset, harshness, plausible = one, zero, zero, True
    for _ in range(1 + _REWEIGHTINGS):
        total = sum_x = sum_y = sum_xx = sum_xy = zero
        for pixel in range(len(seen)):
            x, y = expected[pixel], seen[pixel] - expected[pixel]
            error = (seen[pixel] - gain * x - offset) * precision[pixel] * harshness
            share = precision[pixel] * precision[pixel] / (one + error * error)
            total += share
            sum_x += share * x
            sum_y += share * y
            sum_xx += share * x * x
            sum_xy += share * x * y
        # One unit of prior precision holds the gain at 1 in a frame with nothing in it.
        extra = (sum_xy - sum_x * sum_y / total) / (sum_xx - sum_x * sum_x / total + one)
        plausible = bool(1 / LARGEST_GAIN < 1 + extra < LARGEST_GAIN)
        extra = extra if plausible else zero
        gain, offset = one + extra, (sum_y - extra * sum_x) / total
        roots = zero
        for pixel in range(len(seen)):
            roots += np.sqrt(abs(seen[pixel] - gain * expected[pixel] - offset) * precision[pixel])
        harshness = one / np.float32((roots / len(seen)) ** 2 + 1e-3)
    # What a brighter frame has lost to saturation is no surprise.
    low, high = np.float32(-1e30), np.float32(1e30)
    if plausible:
        low, high = high, low
        for pixel in range(len(seen)):
            low, high = min(low, seen[pixel]), max(high, seen[pixel])
    for pixel in range(len(seen)):
        value = expected[pixel]
        expected[pixel] = min(max(gain * value + offset, min(low, value)), max(high, value))
    return float(gain)
