"""Quaternions, of which q and −q are the same orientation: finding them, and keeping one sign."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.channels.survey import Survey
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.recordings import recordings

# A unit quaternion's length, as a real number or in a usual fixed-point format.
_LENGTHS = np.array([1, 1e4, 2**14, 2**15, 2**30])
_LENGTH_ERROR = 0.03
_STEM = re.compile(r"q|ori|rot|att|pose")
_COMPONENT = re.compile(r"[wxyz0-4](?=[\W_]*([(\[].*)?$)|^[wxyz](?=[\W_]|q)")


def find_quaternions(survey: Survey, names: Sequence[str] | None) -> Ints:
    """The columns (n, 4) that have a length of one, and are named alike or stand side by side."""
    sample, alike = survey.sample, defaultdict(list)
    for column, name in enumerate(names or ()):
        alike[_COMPONENT.sub("", name.lower(), count=1)].append(column)
    named = [found for stem, found in alike.items() if len(found) == 4 and _STEM.search(stem)]
    adjacent = [list(range(first, first + 4)) for first in range(sample.shape[1] - 3)]
    candidates = np.array(named + adjacent, np.int64).reshape(-1, 4)
    if not len(candidates):
        return candidates
    lengths = np.sort(np.sqrt((sample.T[candidates] ** 2).sum(axis=1)), axis=1)
    # Not the extremes, since a driver may send zeros until it is ready.
    low, middle, high = lengths[:, len(sample) * np.array([1, 5, 9]) // 10].T
    is_unit = (abs(middle[:, None] / _LENGTHS - 1) < _LENGTH_ERROR).any(axis=1)
    chosen: list[Ints] = []
    for index in sorted(np.flatnonzero(is_unit), key=lambda i: (i >= len(named), high[i] - low[i])):
        columns = candidates[index]
        is_plain = index < len(named) or _turns(
            sample[:, columns],
            high[index] - low[index],
            survey.largest_step[columns] / middle[index],
        )
        if is_plain and not np.isin(columns, chosen).any():
            chosen.append(columns)
    return np.array(chosen, np.int64).reshape(-1, 4)


def _turns(sample: Floats, length_spread: float, largest_steps: Floats) -> bool:
    """Whether all four columns vary together so as to keep their length.

    An accelerometer or a compass also keeps its length, roughly, and may stand beside a small or
    constant column; so may a constant 1 beside noise. But neither changes its sign at a stroke.
    """
    low, high = np.sort(abs(sample), axis=0)[len(sample) * np.array([1, 9]) // 10]
    ranges = high - low
    if ranges.max() <= 10 * length_spread:
        return False
    three = np.linalg.norm(sample[:, 1:] if high[0] < high[3] else sample[:, :3], axis=1)
    is_vector = np.ptp(np.quantile(three, [0.1, 0.9])) <= 2 * length_spread
    is_vector &= np.sum(ranges > 3 * length_spread) > 2
    return bool(
        largest_steps.max() > 1.2 or (ranges[high.argmax()] > length_spread and not is_vector)
    )


def usual_orientation(sample: Floats) -> Floats:
    """The mean of the quaternions `sample` (rows, 4) whatever their signs, with the first's."""
    lengths = np.linalg.norm(sample, axis=1)
    units = sample[lengths > 0] / lengths[lengths > 0, None]
    if not len(units):
        return np.full(4, 0.5)
    mean = np.linalg.eigh(units.T @ units)[1][:, -1]
    return mean if mean @ units[0] >= 0 else -mean


def align_signs(values: Floats, orientation: Floats, groups: ArrayLike | None = None) -> Floats:
    """`values` (rows, 4), each with the sign that is nearer to the one before; NaN if in part.

    >>> align_signs(np.array([[-1.0, 0, 0, 0], [0.8, 0.6, 0, 0]]), np.array([1, 0, 0, 0]))[:, 0]
    array([1. , 0.8])
    """
    is_whole = np.asarray(np.isfinite(values).all(axis=1))
    signs, is_usable = np.where(is_whole, 1.0, np.nan), is_whole & np.any(values, axis=1)
    for recording in recordings(len(values), groups):
        rows = recording.start + np.flatnonzero(is_usable[recording])
        chain = np.vstack([orientation, values[rows]])
        signs[rows] = np.where(np.einsum("ij,ij->i", chain[1:], chain[:-1]) < 0, -1, 1).cumprod()
    return values * signs[:, None]
