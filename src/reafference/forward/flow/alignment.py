"""How well a mix of flow fields turns one picture into the next, and the mix that does it best.

Fields have the shape (n_fields, 2, pixels) here: x and then y.
"""

import numpy as np

from reafference.numerics.arrays import Floats
from reafference.numerics.jit import kernel

MOST_STEPS, SETTLED_PIXELS = 3, 0.02
# The gain is found in these parts of one, so that it has the size of the other unknowns.
GAIN_UNIT = 100.0
single = np.float32


@kernel(fastmath=True)
def mismatch(fields: Floats, earlier: Floats, later: Floats, strengths: Floats) -> float:
    """The mean root of the error where two pictures overlap: a small intruder hardly counts."""
    errors, seen = np.empty(later.size, single), np.empty(later.size, single)
    _move(fields, strengths, earlier, errors, seen)
    values, roots, area = later.reshape(-1), single(0), _dot(seen, seen)
    for at in range(later.size):
        errors[at] -= values[at]
    offset = _median(errors)
    for at in range(later.size):
        roots += seen[at] * np.sqrt(abs(errors[at] - offset))
    return float(roots / area) if 4 * area >= later.size else 1e30


@kernel(fastmath=True)
def refine(
    fields: Floats,
    earlier: Floats,
    later: Floats,
    start: Floats,
    precision: float,
    sizes: Floats,
    found: Floats,
) -> None:
    """Gauss-Newton steps on `found`: the strengths of the `fields`, and then a gain and an offset.

    `start` pulls with this `precision`. Cauchy weights keep what moves on its own from counting.
    """
    count, values, slopes = len(start), later.reshape(-1), _slopes(fields, later)
    scratch, system = np.empty((3, later.size), single), np.empty((count + 2, count + 3))
    errors, weights, weighted, contrast = scratch[0], scratch[1], scratch[2], slopes[count]
    for _ in range(MOST_STEPS):
        _move(fields, found, earlier, contrast, weights)
        mean = single(_dot(contrast, slopes[-1]) / later.size)
        gain, offset = single(found[-2]), single(found[-1])
        for at in range(later.size):
            moved = contrast[at]
            contrast[at] = (moved - mean) * single(1 / GAIN_UNIT)
            errors[at] = values[at] - moved - gain * contrast[at] - offset
            weighted[at] = abs(errors[at])
        variance = single((1.5 * _median(weighted) + 0.5) ** 2)
        for at in range(later.size):
            weights[at] /= variance + errors[at] * errors[at] * single(1 / 9)
        for k in range(count + 2):
            for at in range(later.size):
                weighted[at] = slopes[k, at] * weights[at]
            for other in range(k + 1):
                system[k, other] = system[other, k] = _dot(weighted, slopes[other])
            prior, pulled_to = (precision, start[k]) if k < count else (1e-3, 0.0)
            system[k, k] += prior
            system[k, -1] = _dot(weighted, errors) - prior * (found[k] - pulled_to)
        _eliminate(system)
        squares = 0.0
        for k in range(count + 2):
            step = system[k, -1] / system[k, k]
            found[k] += step
            squares += (step * sizes[k]) ** 2 if k < count else 0.0
        if squares < SETTLED_PIXELS**2:
            return


@kernel(fastmath=True)
def _slopes(fields: Floats, picture: Floats) -> Floats:
    """How each pixel changes with each strength; and two rows of ones, for gain and offset."""
    height, width = picture.shape
    across, down = np.empty(picture.size, single), np.empty(picture.size, single)
    for y in range(height):
        for x in range(width):
            across[y * width + x] = picture[y, min(x + 1, width - 1)] - picture[y, max(x - 1, 0)]
            down[y * width + x] = picture[min(y + 1, height - 1), x] - picture[max(y - 1, 0), x]
    slopes = np.ones((len(fields) + 2, picture.size), single)
    for k in range(len(fields)):
        for at in range(picture.size):
            slopes[k, at] = (fields[k, 0, at] * across[at] + fields[k, 1, at] * down[at]) / single(
                2
            )
    return slopes


@kernel(fastmath=True)
def _move(fields: Floats, strengths: Floats, picture: Floats, moved: Floats, seen: Floats) -> None:
    """The flat `picture` after the flow of `strengths`, and which of its pixels were in view."""
    (height, width), zero, one = picture.shape, single(0), single(1)
    xs, ys = np.empty(picture.size, single), np.empty(picture.size, single)
    for row in range(height):
        for column in range(width):
            xs[row * width + column], ys[row * width + column] = column, row
    for k in range(len(fields)):
        strength = single(strengths[k])
        for at in range(picture.size):
            xs[at] += strength * fields[k, 0, at]
            ys[at] += strength * fields[k, 1, at]
    for at in range(picture.size):
        x, y = xs[at] + single(0.25), ys[at] + single(0.25)
        seen[at] = (min(x, y) >= 0) & (x <= single(width - 0.5)) & (y <= single(height - 0.5))
    for at in range(picture.size):
        # The whole numbers are clamped, so that not even a NaN leads outside the picture.
        left, top = min(max(int(xs[at]), 0), width - 2), min(max(int(ys[at]), 0), height - 2)
        across = min(max(xs[at] - single(left), zero), one)
        down = min(max(ys[at] - single(top), zero), one)
        upper = (one - across) * picture[top, left] + across * picture[top, left + 1]
        lower = (one - across) * picture[top + 1, left] + across * picture[top + 1, left + 1]
        moved[at] = upper + down * (lower - upper)


@kernel(fastmath=True, _nrt=False)
def _median(levels: Floats) -> np.float32:
    """To an eighth of a level, by bisection: counting is many times quicker than sorting."""
    middle, step = single(0), single(64)
    while step > 0.1:
        below = single(0)
        for at in range(len(levels)):
            below += single(levels[at] < middle)
        middle += step if 2 * below < len(levels) else -step
        step *= single(0.5)
    return middle


@kernel(fastmath=True, _nrt=False)
def _dot(first: Floats, second: Floats) -> np.float32:
    total = single(0)
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@kernel(_nrt=False)
def _eliminate(system: Floats) -> None:
    """Gauss-Jordan, for a positive definite matrix with the right-hand side as its last column."""
    for k in range(len(system)):
        for row in range(len(system)):
            share = system[row, k] / system[k, k] if row != k else 0.0
            for column in range(k, system.shape[1]):
                system[row, column] -= share * system[k, column]
