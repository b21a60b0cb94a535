"""Dense optical flow by inverse search, as in Kroeger, Timofte, Dai and Van Gool (2016).

Here the pictures are roughly aligned and the last flow is a good guess, so most patches are done
after a comparison or two. That makes it five times as fast as OpenCV's general version.
"""

import cv2
import numpy as np

from reafference.forward.flow.images import scaled
from reafference.numerics.arrays import Floats
from reafference.numerics.jit import kernel
from reafference.numerics.simd import LANES, fma, load, splat, total

PATCH, STRIDE, BORDER, SMALLEST_LEVEL = 8, 4, 10, 16
MOST_STEPS = 6
# In pixels: how far another guess must lie to be tried, and a step that ends the search.
OTHER_GUESS, SETTLED = 0.25, 0.05
# A patch with little texture stays put: another guess must have this share of its error, and its
# steps are damped by so many squared levels for each squared pixel.
CLEARLY_BETTER, DAMPING = 0.9, 300.0


def dense_flow(before: Floats, after: Floats, guess: Floats) -> Floats:
    """The flow between two grey pictures of levels from 0 to 255, at the size of the `guess`."""
    flows = _patch_flows(before, after, guess, passes=1)
    return scaled(flows * (guess.shape[1] / after.shape[1]), guess.shape)


def _patch_flows(before: Floats, after: Floats, guess: Floats, passes: int) -> Floats:
    """The flow of a patch around each cell of `STRIDE` pixels, found from coarse to fine."""
    height, width = after.shape
    grid, half = (-(-height // STRIDE), -(-width // STRIDE)), (-(-height // 2), -(-width // 2))
    guesses = scaled(guess, grid) * (width / guess.shape[1])
    if min(height, width) >= 2 * SMALLEST_LEVEL:
        coarse = _patch_flows(scaled(before, half), scaled(after, half), guess, passes=2)
        flows = 2 * scaled(coarse, grid)
    else:
        flows, passes = guesses.copy(), 2
    earlier, later = (
        cv2.copyMakeBorder(one, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REPLICATE).astype(float)
        for one in (before, after)
    )
    for way in (1, -1)[:passes]:
        _search(earlier, later, guesses, flows, way)
    return flows


@kernel(fastmath=True, _nrt=False)
def _search(earlier: Floats, later: Floats, guesses: Floats, flows: Floats, way: int) -> None:
    """Each patch in turn, forwards or backwards, tries other flows and improves on the best."""
    rows, columns = flows.shape[:2]
    for place in range(rows * columns):
        row, column = divmod(place if way > 0 else rows * columns - 1 - place, columns)
        top, left = BORDER - 2 + STRIDE * row, BORDER - 2 + STRIDE * column
        above = flows[min(max(row - way, 0), rows - 1), column]
        beside = flows[row, min(max(column - way, 0), columns - 1)]
        u, v = np.float64(flows[row, column, 0]), np.float64(flows[row, column, 1])
        best, guess = _compare(earlier, later, top, left, u, v), guesses[row, column]
        none = np.float32(0), np.float32(0)
        for x, y in ((above[0], above[1]), (beside[0], beside[1]), (guess[0], guess[1]), none):
            if abs(x - u) + abs(y - v) > OTHER_GUESS:
                trial = _compare(earlier, later, top, left, np.float64(x), np.float64(y))
                if trial[0] < CLEARLY_BETTER * best[0]:
                    best, u, v = trial, np.float64(x), np.float64(y)
        sum_x, sum_y, xx, xy, yy = _slopes(later, top, left)
        for _ in range(MOST_STEPS):
            pull_x, pull_y = best[2] - best[1] * sum_x, best[3] - best[1] * sum_y
            du = (xy * pull_y - yy * pull_x) / (xx * yy - xy * xy)
            dv = (xy * pull_x - xx * pull_y) / (xx * yy - xy * xy)
            if abs(du) + abs(dv) < SETTLED:
                u, v = u + du, v + dv
                break
            trial = _compare(earlier, later, top, left, u + du, v + dv)
            if trial[0] >= best[0]:
                break
            best, u, v = trial, u + du, v + dv
        flows[row, column, 0], flows[row, column, 1] = u, v


@kernel(fastmath=True, _nrt=False)
def _compare(
    earlier: Floats, later: Floats, top: int, left: int, u: float, v: float
) -> tuple[float, float, float, float]:
    """A patch's squared error about its mean, that mean, and the error times each slope."""
    height, width = later.shape
    # The whole numbers are clamped, so that not even a NaN leads outside the picture.
    x = min(max(int(left + u), 0), width - PATCH - 1)
    y = min(max(int(top + v), 0), height - PATCH - 1)
    across, down = splat(min(max(left + u - x, 0.0), 1.0)), splat(min(max(top + v - y, 0.0), 1.0))
    stay = splat(1.0) - across
    errors = squares = by_x = by_y = splat(0.0)
    for lane in range(0, PATCH, LANES):
        source, at = y * width + x + lane, top * width + left + lane
        upper = fma(across, load(earlier, source + 1), stay * load(earlier, source))
        for _ in range(PATCH):
            source += width
            lower = fma(across, load(earlier, source + 1), stay * load(earlier, source))
            error = fma(down, lower - upper, upper) - load(later, at)
            errors, squares = errors + error, fma(error, error, squares)
            by_x = fma(error, load(later, at + 1) - load(later, at - 1), by_x)
            by_y = fma(error, load(later, at + width) - load(later, at - width), by_y)
            upper = lower
            at += width
    mean = total(errors) / PATCH**2
    return total(squares) - (PATCH * mean) ** 2, mean, total(by_x) / 2, total(by_y) / 2


@kernel(fastmath=True, _nrt=False)
def _slopes(later: Floats, top: int, left: int) -> tuple[float, float, float, float, float]:
    """The sums of a patch's slopes in x and y, and their damped products about the means."""
    width = later.shape[1]
    xs = ys = xx = xy = yy = splat(0.0)
    for row in range(top, top + PATCH):
        for at in range(row * width + left, row * width + left + PATCH, LANES):
            x = load(later, at + 1) - load(later, at - 1)
            y = load(later, at + width) - load(later, at - width)
            xs, ys, xx, xy, yy = xs + x, ys + y, fma(x, x, xx), fma(x, y, xy), fma(y, y, yy)
    sum_x, sum_y = total(xs) / 2, total(ys) / 2
    square_x = total(xx) / 4 - sum_x * sum_x / PATCH**2 + DAMPING
    square_y = total(yy) / 4 - sum_y * sum_y / PATCH**2 + DAMPING
    return sum_x, sum_y, square_x, total(xy) / 4 - sum_x * sum_y / PATCH**2, square_y
