"""Columns that tell the time."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from reafference.logs.clock.grid import middle
from reafference.logs.clock.units import (
    DAY,
    FASTEST_USUAL,
    TURNS,
    epoch_unit,
    is_called_time,
    is_timer_step,
    named_unit,
    possible_units,
)
from reafference.logs.table import SAMPLE_ROWS, RawTable, as_floats, is_whole
from reafference.numerics.arrays import Floats

_ISO_DATE = r"\d{4}([-/.])\d+\1\d+([ T_])\d+:\d+(:\d+([.,]\d+)?)? ?(Z|[-+][\d:]+)?"
_TIME_OF_DAY = (
    r"^(?<date>.*?)[ T_]?(?:(?<hour>\d{1,2}):)?(?<minute>\d{1,2}):(?<second>\d{1,2})"
    r"(?:[.,](?<fraction>\d+)|:(?<milli>\d{1,3}))?\s*(?<half>[AaPp][Mm])?[^:]*(?::\d\d)?$"
)


@dataclass(frozen=True, eq=False)
class Clock:
    """One field of stamps, or several that add up, such as seconds and nanoseconds.

    `parts` maps each field to the seconds in its unit. Where the file does not give the unit, it
    is 1, and `units` holds those that it could be: only NaN, for a mere count.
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
            if unit < 1 or self.units:
                ticks = carried_on(ticks, TURNS)
            parts.append(scaled(ticks, unit))
        total = sum(parts[1:], parts[0])
        return carried_on(total, (DAY,)) if self.parts[self.field] == 3600 else total


def find_clocks(table: RawTable) -> list[Clock]:
    """The table's clocks, in its order unless one of them is doubtful."""
    clocks: list[Clock] = []
    parts: dict[str, float] = {}
    for index, (name, column) in enumerate(table.columns.items()):
        field, unit = table.field_of(name), 0.0
        called = is_called_time(field, index == 0, table.units.get(name, ""))
        if name in table.unnamed and index < 2:  # Perhaps seconds and nanoseconds.
            unit = (1.0, 1e-9)[index]
        elif called and column.dtype.is_numeric():
            unit = _unit(table, name) or 60.0 * (3600 in parts.values())
        if parts and _continues(table, parts, name, unit):
            clock = Clock(parts := parts | {field: unit})
            clocks = [other for other in clocks if other.field != clock.field]
            if advances(clock.read(table, SAMPLE_ROWS)):
                clocks.append(clock)
            continue
        if (called or _looks_like_time(table, name, index)) and (found := as_clock(table, name)):
            clocks.append(found)
        parts = {field: unit} if unit else {}
    return _ranked(table, clocks) if len(clocks) > 1 else clocks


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
    size = ticks[len(ticks) // 2]
    named, dated = _unit(table, name), epoch_unit(size)
    if named and dated in (0, named):
        return Clock({field: named})
    steps = np.abs(np.diff(ticks))
    step = steps[steps <= 300 * middle(steps[steps > 0])].mean()
    # A board's uptime passes through the size of a date too, but then gives no usual rate as one.
    if 1e-5 < step * dated < 2.5 and not 1 / FASTEST_USUAL < step * named < 2.5:
        return Clock({field: dated})
    if named:
        return Clock({field: named})
    if 1e-5 < step * dated < 15:
        return Clock({field: 1.0}, (dated,))
    if 3e4 < size < 8e5 and step < 5e-5:  # The day numbers of spreadsheets and MATLAB.
        return Clock({field: DAY})
    if middle(steps[steps > 0] if insist else steps) == 1:
        return Clock({field: 1.0}, (np.nan,)) if insist else None
    return Clock({field: 1.0}, possible_units(field))


def pace(table: RawTable, clock: Clock, other: Clock) -> float:
    """How far `clock` goes while `other` goes by 1. NaN if they are too coarse to tell from 1."""
    stamps = np.array([clock.read(table, SAMPLE_ROWS), other.read(table, SAMPLE_ROWS)])
    steps = np.diff(stamps[:, np.isfinite(stamps).all(axis=0)])
    ticks = np.array([[middle(row[row > 0])] for row in abs(steps)])
    if np.ptp(np.sum(steps < -10 * ticks, axis=1)):  # One of them keeps turning over.
        return np.nan
    mine, theirs = steps[:, np.all(abs(steps) <= np.maximum(2.5, 10 * ticks), axis=0)].sum(axis=1)
    return mine / theirs if mine * theirs and abs(mine - theirs) > 2 * ticks.max() else np.nan


def scaled(ticks: Floats, unit: float) -> Floats:
    if unit < 1:  # Dividing by a whole number rounds once; multiplying by 0.001 would round twice.
        return ticks / round(1 / unit, 6)
    return ticks if unit == 1 else ticks * unit


def advances(ticks: Floats) -> bool:
    """Whether nearly all changes go one way. Rows out of order even out over a longer way."""
    ticks = ticks[np.isfinite(ticks)]
    if np.count_nonzero(np.diff(ticks)) < min(2, len(ticks) - 1):
        return False
    for lag, majority in ((1, 3), (len(ticks) // 8 + 1, 30)):
        steps = ticks[lag:] - ticks[:-lag]
        fewer, more = sorted((np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))
        if more > majority * fewer:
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
    text = _padded(column.str.strip_chars(" \t[]'"))
    if match := re.fullmatch(_ISO_DATE, text.drop_nulls()[0]):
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


def _padded(times: pl.Series) -> pl.Series:
    """Where no fraction begins with a zero, 10:15:30.7 stands for 7 milliseconds."""
    some = " ".join(times.head(200).drop_nulls())
    if re.search(r"\.0\d", some) or not re.search(r"\.\d\d0\b", some):
        return times
    return times.str.replace(r"\.(\d)$", ".0${1}").str.replace(r"\.(\d\d)$", ".0${1}")


def _holds_times(column: pl.Series) -> bool:
    some = column.head(SAMPLE_ROWS).drop_nulls().head(99) if column.dtype == pl.String else ()
    return 2 * sum(bool(re.search(r"\d:\d", cell)) for cell in some) > len(some)


def _unit(table: RawTable, name: str) -> float:
    return named_unit(table.units.get(name) or table.field_of(name))


def _looks_like_time(table: RawTable, name: str, index: int) -> bool:
    """Dates, stamps since 1970, or an unnamed first column that rises as no encoder does."""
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
    before = [as_floats(other.head(9)) for other in list(table.columns.values())[:index]]
    if any((np.abs(np.diff(x) - 1) > 0).any() for x in before):  # More than words and counts.
        return False
    off = np.abs(steps - middle(steps))
    if is_whole(ticks):
        is_index = table.unnamed - table.metadata == {"column_1"}  # Of a data frame, thinned out.
        return not is_index and is_timer_step(steps[off <= 1 + middle(steps) / 10].mean())
    return 2 * middle(np.abs(np.diff(steps))) >= middle(off)  # A speed changes smoothly.


def _continues(table: RawTable, parts: dict[str, float], name: str, unit: float) -> bool:
    """Whether the column holds what is left over from the whole units in the one before it."""
    last, last_unit = list(parts.items())[-1]
    if not 0 < unit < last_unit:
        return False
    columns = table.columns[table.name_of(last)], table.columns[name]
    coarse, fine = (as_floats(column.head(SAMPLE_ROWS)) for column in columns)
    turns = fine[1:] < fine[:-1]  # With no names, one must be seen to step as the other turns over.
    if name in table.unnamed and not (turns.any() and np.array_equal(turns, np.diff(coarse) == 1)):
        return False
    return is_whole(coarse) and not np.any(fine * unit >= last_unit)


def _ranked(table: RawTable, clocks: list[Clock]) -> list[Clock]:
    """A clock with a unit gives one to the others. Those that fit none, or count down, go last."""
    clocks.sort(key=lambda x: np.nansum(np.sign(np.diff(x.read(table, SAMPLE_ROWS)))) < 0)
    sure = next((clock for clock in clocks if not clock.units), None)
    known: list[Clock] = []
    odd: list[Clock] = []
    for clock in clocks:
        tick = pace(table, sure, clock) if sure and clock.units else np.nan
        if fitting := [unit for unit in clock.units if 0.8 < tick / unit < 1.25]:
            known.append(Clock({clock.field: fitting[0]}))
        else:
            (odd if tick > 0 else known).append(clock)
    return known + odd
