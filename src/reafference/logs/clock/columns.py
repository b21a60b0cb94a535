"""Columns that tell the time."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from reafference.logs.clock.grid import middle
from reafference.logs.clock.units import (
    DAY,
    TURNS,
    UNITS,
    epoch_unit,
    is_called_time,
    named_unit,
    possible_units,
)
from reafference.logs.table import SAMPLE_ROWS, RawTable, as_floats, is_whole
from reafference.numerics.arrays import Floats

_TIME_OF_DAY = (
    r"^(?<date>.*?)[ T_]?(?:(?<hour>\d{1,2}):)?(?<minute>\d{1,2}):(?<second>\d{1,2})"
    r"(?:[.,](?<fraction>\d+)|:(?<milli>\d{1,3}))?\s*(?<half>[AaPp][Mm])?[^:]*(?::\d\d)?$"
)


@dataclass(frozen=True, eq=False)
class Clock:
    """One field of stamps, or several that add up, such as seconds and nanoseconds.

    `parts` maps each field to the seconds in its unit. Where the file does not give the unit, it
    is 1, and `units` holds those that it could be.
    """

    parts: dict[str, float]
    units: tuple[float, ...] = ()

    @property
    def field(self) -> str:
        return next(iter(self.parts))

    def read(self, table: RawTable, n_rows: int | None = None) -> Floats:
        """The stamps of the first rows or of all, with NaN where there is none."""
        parts = []
        for field, unit in self.parts.items():
            ticks = as_seconds(table.columns[table.name_of(field)].slice(0, n_rows))
            if (unit < 1 or self.units) and is_whole(ticks[:99]):
                ticks = carried_on(ticks, TURNS)
            parts.append(scaled(ticks, unit))
        total = sum(parts[1:], parts[0])
        return carried_on(total, (DAY,)) if self.parts[self.field] == 3600 else total


def find_clocks(table: RawTable) -> list[Clock]:
    """The table's clocks, in its order."""
    clocks: list[Clock] = []
    parts: dict[str, float] = {}
    for index, name in enumerate(table.columns):
        field, unit = table.field_of(name), _unit(table, name)
        called = is_called_time(field, index == 0)
        called |= table.units.get(name, "").casefold() in UNITS.keys() - {"h", "us"}
        if name in table.unnamed and index < 2:  # Perhaps seconds and nanoseconds.
            unit = unit or (1.0, 1e-9)[index]
        elif not (called and table.columns[name].dtype.is_numeric()):
            unit = 0
        if parts and _continues(table, parts, name, unit):
            clock = Clock(parts := parts | {field: unit})
            clocks = [other for other in clocks if other.field != clock.field]
            clocks += [clock] if advances(clock.read(table, SAMPLE_ROWS)) else []
            continue
        if called or _looks_like_time(table, name, index):
            clocks += filter(None, [as_clock(table, name)])
        parts = {field: unit} if unit else {}
    return clocks


def as_clock(table: RawTable, name: str, insist: bool = False) -> Clock | None:
    """The column as a clock, if it advances. Unless one `insist`s, 0, 1, 2, ... is only a count."""
    column, field = table.columns[name].head(SAMPLE_ROWS), table.field_of(name)
    ticks = as_seconds(column)
    if not advances(ticks := ticks[np.isfinite(ticks)]):
        steps = np.diff(ticks := np.sort(ticks))  # Shuffled stamps still lie on a grid.
        if len(steps) < 50 or np.mean(np.abs(steps / middle(steps) - 1) < 0.2) < 0.9:
            return None
    if not column.dtype.is_numeric():
        bare = column.dtype == pl.String and column.str.contains(r"^\d+:\d+$").all()
        return Clock({field: 1.0}, (1.0, 60.0) if bare else ())  # 10:15 may be hours and minutes.
    if unit := _unit(table, name):
        return Clock({field: unit})
    steps = np.abs(np.diff(ticks))
    step, size = steps[steps <= 300 * middle(steps[steps > 0])].mean(), ticks[len(ticks) // 2]
    if (unit := epoch_unit(size)) and 1e-5 < step * unit < 15:
        return Clock({field: unit}) if step * unit < 2.5 else Clock({field: 1.0}, (unit,))
    if 3e4 < size < 8e5 and step < 5e-5:  # The day numbers of spreadsheets and MATLAB.
        return Clock({field: DAY})
    if middle(steps[steps > 0] if insist else steps) == 1 and step < 1.1:
        return Clock({field: 1.0}, (np.nan,)) if insist else None
    return Clock({field: 1.0}, possible_units(field))


def scaled(ticks: Floats, unit: float) -> Floats:
    # Dividing by a whole number rounds once; multiplying by 0.001 would round twice.
    return ticks if unit == 1 else ticks / round(1 / unit, 6) if unit < 1 else ticks * unit


def advances(ticks: Floats) -> bool:
    """Whether nearly all changes go one way. Rows out of order even out over a longer way."""
    ticks = ticks[np.isfinite(ticks)]
    for lag in (1, len(ticks) // 8 + 1):
        steps = ticks[lag:] - ticks[:-lag]
        fewer, more = sorted((np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))
        if more >= max(1, min(2, len(ticks) - 1)) and more > (3 if lag == 1 else 30) * fewer:
            return True
    return False


def carried_on(ticks: Floats, turns: tuple[float, ...]) -> Floats:
    """`ticks` carried on where they turn over, at the first of `turns` that they stay under."""
    if (ticks[1:] >= ticks[:-1]).all() or len(rows := np.flatnonzero(np.isfinite(ticks))) < 2:
        return ticks
    steps, top = np.diff(ticks[rows]), ticks[rows].max()
    turn = next((turn for turn in turns if turn > top), np.inf)
    falls = rows[1:][(steps < 0) & (steps + turn <= max(8 * middle(steps), min(turn, DAY) / 100))]
    n_turns = np.searchsorted(falls, np.arange(len(ticks)), "right")
    return ticks + turn * n_turns if len(falls) else ticks


def as_seconds(column: pl.Series) -> Floats:
    """A numeric column as it is, and dates or times in seconds. NaN where there is no value."""
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us").to_numpy() / 1e6
    if column.dtype in (pl.Duration, pl.Time):
        return column.cast(pl.Duration("ns")).dt.total_nanoseconds().to_numpy() / 1e9
    if not _holds_times(column):
        return as_floats(column)
    text = column.str.strip_chars(" \t[]'")
    form = r"\d{4}([-/.])\d+\1\d+([ T_])\d+:\d+(:\d+([.,]\d+)?)? ?(Z|[-+][\d:]+)?"
    if match := re.fullmatch(form, text.drop_nulls()[0]):
        form = f"%Y{match[1]}%m{match[1]}%d{match[2]}%H:%M{':%S%.f' if match[3] else ''}"
        text, form = text.str.replace(",", ".", literal=True), form + ("%#z" if match[5] else "")
        return as_seconds(text.str.to_datetime(form, time_unit="us", strict=False, cache=False))
    # Which of 01/02 is the day cannot be told, and need not be: a new date is a later day.
    text = text.str.replace(r"^([^:]*\d[ T]\d+:\d\d)( ?[AaPp][Mm])?$", "${1}:00${2}")
    parts = text.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    hour = pl.col("hour").cast(pl.Float64).fill_null(0)
    afternoon = 12 * (pl.col("half").str.to_lowercase() == "pm")
    date = pl.col("date").forward_fill().backward_fill()
    seconds = parts.select(
        3600 * (hour % 12 + afternoon).fill_null(hour)
        + 60 * pl.col("minute").cast(pl.Float64)
        + (pl.col("second") + "." + pl.col("fraction").fill_null("0")).cast(pl.Float64)
        + pl.col("milli").cast(pl.Float64).fill_null(0) / 1000
        + DAY * (date != date.shift()).fill_null(False).cum_sum()
    )
    return carried_on(seconds.to_series().to_numpy(), (24 * 60, 3600, DAY))


def _holds_times(column: pl.Series) -> bool:
    some = column.head(SAMPLE_ROWS).drop_nulls().head(99) if column.dtype == pl.String else ()
    return 2 * sum(bool(re.search(r"\d:\d", cell)) for cell in some) > len(some)


def _unit(table: RawTable, name: str) -> float:
    return named_unit(table.units.get(name) or table.field_of(name))


def _looks_like_time(table: RawTable, name: str, index: int) -> bool:
    """Dates, stamps since 1970, or an unnamed first column that rises, but not as a count does."""
    column = table.columns[name]
    if not column.dtype.is_numeric():
        return column.dtype.is_temporal() or _holds_times(column)
    if name not in table.unnamed and (column[0] or 1e9) < 0.9e9:
        return False
    ticks = as_floats(column.head(1000))
    if len(steps := np.diff(ticks := ticks[np.isfinite(ticks)])) < 2 or np.mean(steps >= 0) < 0.97:
        return False
    if epoch_unit(middle(ticks)) or name not in table.unnamed:
        return bool(epoch_unit(middle(ticks)))
    step = middle(steps)
    # Whole ticks go by fives, or jitter a little. An encoder's steps vary more.
    steady = step >= 2 and np.mean(np.abs(steps - step) <= 1 + step / 100) > 0.8
    ticking = not is_whole(ticks) or (steady and (step % 5 == 0 or (steps == step + 1).any()))
    before = [as_floats(other.head(9)) for other in list(table.columns.values())[:index]]
    return ticking and all(np.isnan(x).all() or (np.diff(x) == 1).all() for x in before)


def _continues(table: RawTable, parts: dict[str, float], name: str, unit: float) -> bool:
    """Whether the column holds what is left over from the whole units in the one before it."""
    last, last_unit = list(parts.items())[-1]
    if not 0 < unit < last_unit:
        return False
    columns = table.columns[table.name_of(last)], table.columns[name]
    coarse, fine = (as_floats(column.head(SAMPLE_ROWS)) for column in columns)
    if name in table.unnamed:  # Then only this speaks for it: one steps as the other turns over.
        turns = fine[1:] < fine[:-1]
        if not (turns.any() and np.array_equal(turns, np.diff(coarse) == 1) and fine.max() > 1e8):
            return False
    return is_whole(coarse) and not np.any((fine < 0) | (fine * unit >= last_unit))
