"""Reading between rows, and across missing cells."""

import numpy as np

from reafference.numerics.arrays import Bools, Floats, Ints


def latest(stamps: Floats | Ints, at: Floats | Ints) -> Ints:
    """A zero-order hold: the newest of the sorted `stamps` at each time, or else the first."""
    return np.maximum(np.searchsorted(stamps, at, "right") - 1, 0)


def forward_filled(values: Floats) -> Floats:
    """`values` (rows, ...) with each missing one held from above, or from the first there is."""
    known = np.isfinite(values)
    rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    newest = np.maximum.accumulate(np.where(known, rows, known.argmax(axis=0)))
    return np.take_along_axis(values, newest, axis=0)


def longest_steps(values: Floats, known: Floats | float = np.nan, n_rows: Ints | int = 1) -> Floats:
    """For each channel, the step that no movement makes: the `known` one, or where that is NaN,
    half its range and far over the usual.

    Such a jump crosses an angle's seam, flips a quaternion's sign, or leads to a mark like -9999.
    For steps across several `n_rows` (steps,), the result is (steps, channels).
    """
    rows = np.arange(1, len(values), len(values) // 4096 | 1)
    half, usual = np.full((2, values.shape[1]), np.inf)
    for channel in np.flatnonzero(np.isnan(known + half)):
        now, before = values[rows, channel], values[rows - 1, channel]
        if (both := np.isfinite(now) & np.isfinite(before)).sum() > 8:
            half[channel] = np.ptp(np.quantile(now[both], [0.02, 0.98])) / 2
            usual[channel] = np.median(np.abs(np.abs(now[both]) - np.abs(before[both])))
    found = np.maximum(half, np.multiply.outer(np.maximum(8, 2 * n_rows), usual))
    return np.where(np.isnan(known), found, known)


def jumps(before: Floats, after: Floats, limits: Floats) -> Bools:
    """Where no straight line leads from `before` to `after`, both (rows, channels)."""
    with np.errstate(invalid="ignore", over="ignore"):
        found, flips = np.abs(after - before) > limits, before * after < 0
        # The small parts of a quaternion change sign along with its largest.
        mirrored = found & (np.abs(after + before) < limits / 4)
    return found | (flips & mirrored.any(axis=1, keepdims=True))


def between(values: Floats, position: Floats, limits: Floats | float = np.nan) -> Floats:
    """`values` at fractional rows, on a straight line.

    Across a jump (see `longest_steps` for `limits`) the earlier value stays.
    One dimension is a time.
    """
    earlier = position.astype(np.intp)
    result = values[earlier]
    inexact = np.flatnonzero(position > earlier)
    if values.ndim > 1:
        spans = np.bincount(earlier)
        spans = spans // max(1, int(np.median(spans)))  # Rows of the usual kind, in each step.
        longest = longest_steps(values, limits, np.arange(spans.max() + 1))
    for rows in np.array_split(inexact, len(inexact) // 2**16 + 1):
        share = (position[rows] - earlier[rows]).reshape(-1, *[1] * (values.ndim - 1))
        before, after = result[rows], values[earlier[rows] + 1]
        stays = values.ndim > 1 and jumps(before, after, longest[spans[earlier[rows]]])
        with np.errstate(invalid="ignore", over="ignore"):  # Infinities count as missing.
            result[rows] = np.where(stays, before, before + share * (after - before))
    return result


def fill_cells(values: Floats, groups: Ints, longest: int, limits: Floats | float = np.nan) -> Ints:
    """Fill runs of up to `longest` missing cells in place, and count them by channel.

    Longer runs stay NaN. At the ends of a recording the nearest value is repeated.
    """
    filled, longest = np.zeros(values.shape[1], int), min(longest, len(values))
    steps = longest_steps(values, limits, np.arange(longest + 2))
    for channel, column in enumerate(values.T):
        missing = ~np.isfinite(column)
        rows, present = np.flatnonzero(missing), np.flatnonzero(~missing)
        column[rows] = np.nan
        if not len(rows) or not len(present):
            continue
        place = np.searchsorted(present, rows)
        before, after = present.take([place - 1, place], mode="clip")
        has_before = (before < rows) & (groups[before] == groups[rows])
        has_after = (after > rows) & (groups[after] == groups[rows])
        first = np.where(has_before, before + 1, np.searchsorted(groups, groups[rows]))
        stop = np.where(has_after, after, np.searchsorted(groups, groups[rows], "right"))
        short = (stop - first <= longest) & (has_before | has_after)
        before, after = np.where(has_before, before, after), np.where(has_after, after, before)
        span = np.clip(after - before, 1, longest + 1)
        stays = jumps(values[before], values[after], steps[span])[:, channel]
        share = np.where(stays, 0, (rows - before) / span)
        column[rows[short]] = (column[before] + share * (column[after] - column[before]))[short]
        filled[channel] = short.sum()
    return filled
