"""Rows in the order of time, and the weight that each row and each difference has in SFA."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints, for_kernel, unmasked
from reafference.numerics.moments import Moments
from reafference.numerics.parallel import ordered_map
from reafference.numerics.polynomial import polynomial_products
from reafference.numerics.recordings import recordings
from reafference.sfa.statistics import SlownessStatistics, block_rows

# A step this many times as long as nine in ten others is a pause between two recordings. Taken
# for a step, it would give the rows at its ends the weight of the whole pause.
PAUSE_STEPS = 50
_N_REMEMBERED = 100


@dataclass(frozen=True, eq=False)
class Pace:
    """What the next call of `partial_fit` must know: the `last` time, and some recent `steps`."""

    last: NDArray[np.generic]
    steps: Floats


def read_times(times: ArrayLike, joined: Bools, before: Pace | None) -> tuple[Floats, Bools, Pace]:
    """Each row's step since the one before, `joined` with pauses cut, and the clock afterwards."""
    has_zone = getattr(getattr(times, "dtype", None), "tz", None)  # pandas would give objects.
    stamps = np.asarray(unmasked(times), "datetime64[ns]" if has_zone else None)
    if stamps.shape != joined.shape or stamps.dtype.kind not in "iufmM":
        raise InputError(
            f"times needs a number, datetime64 or timedelta64 for each of the {len(joined)} rows, "
            f"not shape {stamps.shape} of {stamps.dtype}."
        )
    if stamps.dtype.kind in "iu":  # As floats, nanoseconds since 1970 would lose their last digits.
        stamps = stamps.astype(np.int64)
    steps = np.diff(stamps, prepend=before.last if before else stamps[:1])
    steps = steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps.astype(float)
    if (wrong := joined & ~((steps > 0) & (steps < np.inf))).any():
        raise InputError(
            f"times must rise within a recording, but row {wrong.argmax()} is "
            f"{steps[wrong.argmax()]:g} after the one before. Mark a new recording with groups."
        )
    known = np.concatenate([before.steps if before else [], steps[joined]])
    if len(known):
        joined = joined & (steps <= PAUSE_STEPS * np.quantile(known, 0.9, method="lower"))
    return steps, joined, Pace(stamps[-1:].copy(), known[-_N_REMEMBERED:].copy())


def joined_rows(n_rows: int, groups: ArrayLike | None) -> Bools:
    """Whether each row follows one of its own recording."""
    joined = np.ones(n_rows, bool)
    for rows in recordings(n_rows, groups):
        joined[rows][:1] = False
    return joined


def checked_weights(weights: ArrayLike, n_rows: int) -> Floats:
    values = np.asarray(unmasked(weights), float)
    if values.shape != (n_rows,):
        raise InputError(f"sample_weight needs shape ({n_rows},), one a row, not {values.shape}.")
    if not (usable := (values >= 0) & (values < np.inf)).all():
        raise InputError(
            f"sample_weight must be finite and at least 0, but row {usable.argmin()} has "
            f"{values[usable.argmin()]}."
        )
    return values


@dataclass(slots=True, eq=False)
class Series:
    """`values` (rows, channels), and for each row whether it is `joined` to the one before.

    `weights` are the user's, and `steps` the time since the row before.
    """

    values: Floats
    joined: Bools
    weights: Floats | None = None
    steps: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints) -> "Series":
        weights = None if self.weights is None else self.weights[rows]
        steps = None if self.steps is None else self.steps[rows]
        return Series(self.values[rows], self.joined[rows], weights, steps)

    def after(self, lead: "Series") -> "Series":
        """A copy, with the rows of `lead` in front."""
        weights = steps = None
        if self.weights is not None or lead.weights is not None:
            weights = np.concatenate([lead.row_weights(), self.row_weights()])
        if self.steps is not None and lead.steps is not None:
            steps = np.concatenate([lead.steps, self.steps])
        values = np.concatenate([lead.values, self.values])
        return Series(values, np.concatenate([lead.joined, self.joined]), weights, steps)

    def last(self, n_rows: int, lead: "Series | None") -> "Series":
        """A copy of the last rows, filled up from those of `lead`."""
        if lead is not None and len(self) < n_rows:
            return self.after(lead)[-n_rows:]
        return self[np.arange(max(len(self) - n_rows, 0), len(self))]

    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def paired(self, lag: int) -> Bools:
        """Whether each row is of one recording with the row `lag` before it."""
        recording, paired = np.cumsum(~self.joined), np.zeros(len(self), bool)
        paired[lag:] = recording[lag:] == recording[:-lag]
        return paired


@dataclass(slots=True, eq=False)
class Objective:
    """What is gathered: monomials of ``x − center``, and their differences over `lag` rows."""

    center: Floats
    degree: int
    lag: int
    forgetting: float

    def n_past(self, series: Series) -> int:
        """How many earlier rows a row's share depends on."""
        return self.lag if series.steps is None else 2

    def statistics(
        self, series: Series, lead: Series | None, n_jobs: int | None
    ) -> SlownessStatistics:
        """Of `series`, whose earlier rows, if any, end with `lead`."""
        blocks = self._blocks(series, lead)
        return reduce(add, ordered_map(partial(_statistics, self), blocks, n_jobs))

    def _blocks(self, series: Series, lead: Series | None) -> Iterator["_SeriesBlock"]:
        n_past = self.n_past(series)
        size = max(block_rows(len(self.center)), 4 * n_past)
        for start in range(0, len(series), size):
            stop = min(start + size, len(series))
            rows = series[max(start - n_past, 0) : stop] if len(series) > size else series
            if lead and not start:
                rows = rows.after(lead)
            yield _SeriesBlock(rows, start=len(rows) - (stop - start), n_later=len(series) - stop)


@dataclass(slots=True, eq=False)
class _SeriesBlock:
    """It answers for the rows from `start` on. The series has `n_later` rows after it."""

    rows: Series
    start: int
    n_later: int


@np.errstate(invalid="ignore", over="ignore")  # The caller finds the value that is to blame.
def _statistics(objective: Objective, block: _SeriesBlock) -> SlownessStatistics:
    rows, start, lag = block.rows, block.start, objective.lag
    values, terms = for_kernel(rows.values), (objective.center, objective.degree, lag)
    if rows.weights is None and rows.steps is None and objective.forgetting == 1:
        paired = rows.paired(lag) if np.count_nonzero(rows.joined[1:]) < len(rows) - 1 else None
        return SlownessStatistics.of_polynomial(values, start, *terms, paired)

    weights = rows.row_weights()
    if not weights.all():
        values = np.where(weights[:, None] > 0, values, objective.center)
    pairs = rows.paired(lag) * np.sqrt(weights) * np.sqrt(np.roll(weights, lag))
    memory = objective.forgetting ** (block.n_later + np.arange(len(rows))[::-1])
    memory[:start] = 0
    if rows.steps is None:
        row_weights, change_weights = weights * memory, pairs * memory
        on_differences = change_weights
    else:
        # The trapezoid rule, for the terms and for their slopes since the row before.
        intervals = np.where(pairs > 0, rows.steps, 0) * pairs * memory
        row_weights = _to_both_ends(intervals)
        change_weights = _to_both_ends(intervals * (np.roll(pairs, 1) > 0))
        on_differences = change_weights / np.where(pairs > 0, rows.steps, 1) ** 2
    products, changes = polynomial_products(values, 0, *terms, row_weights, on_differences)
    return SlownessStatistics(
        terms=Moments.from_products(products),
        changes=changes,
        change_weight=change_weights.sum(),
        n_rows=memory[weights > 0].sum(),
        n_changes=memory[pairs > 0].sum(),
    )


def _to_both_ends(intervals: Floats) -> Floats:
    """Each row's half of the interval that ends with it, and of the next."""
    return (intervals + np.append(intervals[1:], 0)) / 2
