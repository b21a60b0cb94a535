"""Reading between rows, and across missing cells."""

import numpy as np

from reafference.numerics.arrays import Bools, Floats, Ints


def between(values: Floats, position: Floats, held: Bools | bool = False) -> Floats:
    """`values` at fractional rows: on a straight line, or the earlier value in `held` channels."""
    earlier = position.astype(np.intp)
    result = values[earlier]
    inexact = np.flatnonzero(position > earlier)
    for rows in np.array_split(inexact, len(inexact) // 2**16 + 1):
        share = (position[rows] - earlier[rows]).reshape(-1, *[1] * (values.ndim - 1))
        with np.errstate(invalid="ignore"):  # Infinities count as missing, and so may their sum.
            line = result[rows] + share * (values[earlier[rows] + 1] - result[rows])
        result[rows] = np.where(held, result[rows], line)
    return result


def fill_cells(values: Floats, groups: Ints, longest: int, held: Bools) -> Ints:
    """Fill runs of up to `longest` missing cells in place, and count them by channel.

    Longer runs stay NaN. At the ends of a recording the nearest value is repeated.
    """
    filled = np.zeros(values.shape[1], int)
    for channel, column in enumerate(values.T):
        missing = ~np.isfinite(column)
        rows, present = np.flatnonzero(missing), np.flatnonzero(~missing)
        column[rows] = np.nan
        if not len(rows) or not len(present):
            continue
        place = np.searchsorted(present, rows)
        before, after = (
            present[np.maximum(place - 1, 0)],
            present[np.minimum(place, len(present) - 1)],
        )
        has_before = (before < rows) & (groups[before] == groups[rows])
        has_after = (after > rows) & (groups[after] == groups[rows])
        first = np.where(has_before, before + 1, np.searchsorted(groups, groups[rows]))
        stop = np.where(has_after, after, np.searchsorted(groups, groups[rows], "right"))
        short = (stop - first <= longest) & (has_before | has_after)
        before, after = np.where(has_before, before, after), np.where(has_after, after, before)
        share = 0 if held[channel] else (rows - before) / np.maximum(after - before, 1)
        column[rows[short]] = (column[before] + share * (column[after] - column[before]))[short]
        filled[channel] = short.sum()
    return filled
