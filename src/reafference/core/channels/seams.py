"""Angles and counters that wrap: finding their range, and taking the seam out."""

from functools import partial

import numpy as np

from reafference.core.channels.survey import Survey
from reafference.core.corpus import Block, Corpus
from reafference.numerics.arrays import Bools, Floats, Ints

# Radians, degrees, their tenths and hundredths, and binary counters; from 0, or either side of it.
_PERIODS = np.repeat([2 * np.pi, 360, 3600, 36_000, *2.0 ** np.arange(8, 33)], 2)
_LOWS = _PERIODS * np.resize([0, -0.5], len(_PERIODS))
# In spans: a larger step crosses the seam, and a smaller one is movement. Few lie between.
_CROSSING, _MOVEMENT = 0.7, 0.3
_OVERSHOOT = 0.02  # Of a period, for noise that was added after wrapping.
_FEWEST_UNUSUAL, _MANY_CROSSINGS = 3, 8


def may_wrap(survey: Survey) -> Bools:
    """Which channels jump across nearly all of a usual range, or of one that they fill evenly."""
    found = survey.largest_step > _CROSSING * survey.span
    for column in np.flatnonzero(found).tolist():
        low, span = survey.lowest[0, column], survey.span[column]
        steps = survey.sample_steps[:, column] / span
        is_clear = np.mean((steps > _MOVEMENT) & (steps < _CROSSING)) < 0.02
        found[column] = is_clear and bool(_usual_range(low, span) or _is_even(survey, column))
    return found


def spans_a_period(survey: Survey) -> Bools:
    return (abs(survey.span[:, None] / _PERIODS - 1) < _OVERSHOOT).any(axis=1)


def find_seams(corpus: Corpus, survey: Survey, columns: Ints) -> tuple[Floats, Floats]:
    """The period and the low end of the range of each of `columns`: 0 and NaN if it has none."""
    periods, lows = np.zeros(len(columns)), np.full(len(columns), np.nan)
    if not len(columns):
        return periods, lows
    sums = corpus.reduce(partial(_count_steps, columns, survey.span[columns]), past=2)
    for index, column in enumerate(columns):
        n_crossings, carried, carried_squares, n_between, n_moves, squares = sums[:, index]
        if n_crossings <= n_between or n_moves < n_crossings / 4:
            continue
        low, span = survey.lowest[0, column], survey.span[column]
        period = carried / n_crossings
        spread = np.sqrt(max(carried_squares / n_crossings - period**2, 0))
        tolerance = 4 * np.sqrt(squares / n_moves)
        if n_crossings >= _MANY_CROSSINGS:  # Enough to tell 2000 counts from 2048.
            closeness = min(4 * spread + 0.005 * period, tolerance)
        else:
            closeness = tolerance
        usual = _usual_range(low, span)
        if usual and usual[0] < period + closeness:
            periods[index], lows[index] = usual
        elif n_crossings >= _FEWEST_UNUSUAL and spread < tolerance and _is_even(survey, column):
            rounded = float(f"{period:.2g}")
            is_round = span <= rounded < period + tolerance / 8
            periods[index] = period = rounded if is_round else period
            for start in (0, -period / 2):
                if _fits(low, span, period, start):
                    lows[index] = start
    return periods, lows


def unwrap(column: Floats, period: float) -> None:
    """Add whole periods, in place, so that no step is longer than half of one. NaN is skipped.

    >>> heading = np.array([170, 179, np.nan, -175])
    >>> unwrap(heading, 360)
    >>> heading
    array([170., 179.,  nan, 185.])
    """
    rows = np.isfinite(column)
    values = column[rows]
    values[1:] -= period * np.rint(np.diff(values) / period).cumsum()
    column[rows] = values


def _is_even(survey: Survey, column: int) -> bool:
    places = (survey.sample[:, column] - survey.lowest[0, column]) / survey.span[column]
    return bool(np.bincount((3.999 * places).astype(int), minlength=4).min() > 0.1 * len(places))


def _fits(low: float, span: float, period: Floats | float, start: Floats | float) -> Bools:
    margin = _OVERSHOOT * period
    return np.logical_and(low >= start - margin, low + span <= start + period + margin)


def _usual_range(low: float, span: float) -> tuple[float, float] | None:
    found = np.flatnonzero(_fits(low, span, _PERIODS, _LOWS) & (span > _CROSSING * _PERIODS))
    if not len(found):
        return None
    best = found[_PERIODS[found].argmin()]
    return _PERIODS[best], _LOWS[best]


def _count_steps(columns: Ints, spans: Floats, block: Block) -> Floats:
    """Sums over the steps, as `find_seams` names them.

    A jump across the seam is a period less that row's movement, which the step before stands for.
    """
    values = block.values[:, columns].T
    steps = np.diff(values, prepend=values[:, :1].repeat(2, axis=1))
    before, steps = steps[:, block.start : -1], steps[:, block.start + 1 :]
    sizes, spans = abs(steps), spans[:, None]
    crosses, moves = sizes > _CROSSING * spans, sizes < _MOVEMENT * spans
    carried = crosses * abs(steps - before * (abs(before) < _MOVEMENT * spans))
    between = ~crosses & ~moves
    terms = crosses, carried, carried**2, between, moves & (sizes > 0)
    return np.array([term.sum(axis=1) for term in (*terms, moves * sizes**2)])
