"""Columns that tell the time, and their stamps in seconds."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from reafference.logs.names import words
from reafference.logs.table import Table
from reafference.numerics.arrays import Floats

SAMPLE_ROWS = 20_000
DAY = 86_400.0
_UNITS = {
    word: seconds
    for seconds, spellings in {
        3600.0: "h hr hour hours",
        60.0: "min mins minute minutes",
        1.0: "s sec secs second seconds",
        1e-3: "ms msec msecs milli millis millisec millisecond milliseconds",
        1e-6: "us μs usec usecs μsec micro micros microsec microsecond microseconds",
        1e-9: "ns nsec nsecs nano nanos nanosec nanosecond nanoseconds",
    }.items()
    for word in spellings.split()
}
_TIME_WORD = re.compile(
    r"time(stamps?|r|s)?([mun]?s)?|\w{1,8}time|\w*stamps?|ts|epoch|elapsed|clock|date|utc|unix|tow"
    r"|zeit\w*|temps|tiempo|tempo|tijd|tid|czas|aika|время|.*(时间|時間|時刻|시간).*"
)
_CALENDAR_WORDS = {"year", "month", "day", "week", "dt"}
_CLOCK_OWNERS = {"gps", "rtc", "local", "sys"}
_TIME_OF_DAY = (
    r"^(?<date>.*?)[ T_]?(?:(?<hour>\d{1,2}):)?(?<minute>\d{1,2}):(?<second>\d{1,2})"
    r"(?:[.,](?<fraction>\d+)|:(?<milli>\d{1,3}))?\s*(?<half>[AaPp][Mm])?[^:]*(?::\d\d)?$"
)


@dataclass(frozen=True, eq=False)
class Clock:
    """One column of stamps, or several that add up, such as seconds and nanoseconds.

    `parts` maps each column's name to the seconds in its unit. That unit is `guessed` where only
    the size of the steps speaks for it.
    """

    table: Table
    parts: dict[str, float]
    guessed: bool = False

    @property
    def name(self) -> str:
        return next(iter(self.parts))

    @property
    def unit(self) -> float:
        return self.parts[self.name]

    def with_unit(self, unit: float) -> "Clock":
        return replace(self, parts={self.name: unit})

    def seconds(self, rows: Any = slice(None)) -> Floats:
        """The stamps of `rows`, with NaN where there is none."""
        total = None
        for name, unit in self.parts.items():
            ticks = as_numbers(self.table.columns[name][rows])
            ticks = without_overflow(ticks, (16, 24, 32)) if unit < 1 else ticks
            # Dividing by a whole number rounds once; multiplying by 0.001 would round twice.
            part = ticks if unit == 1 else ticks / round(1 / unit) if unit < 1 else ticks * unit
            total = part if total is None else total + part
        is_time_of_day = self.unit == 3600 and len(self.parts) > 1
        return _unwrapped(pl.Series(total), DAY) if is_time_of_day else np.asarray(total)


def find_clocks(table: Table) -> list[Clock]:
    """The table's clocks, in its order."""
    clocks = _unnamed_pair(table)
    previous = None
    for name in list(table.columns)[2 * len(clocks) :]:
        if previous and _continues(previous, name):
            previous = replace(previous, parts=previous.parts | {name: _named_unit(table, name)})
            clocks = [clock for clock in clocks if clock.name != previous.name]
            clocks += [previous] * advances(previous.seconds(slice(SAMPLE_ROWS)))
            continue
        if _is_called_time(table, name) or _looks_like_time(table, name):
            clocks += filter(None, [as_clock(table, name)])
        unit = _named_unit(table, name) if table.columns[name].dtype.is_numeric() else 0
        previous = Clock(table, {name: unit}) if unit and _is_called_time(table, name) else None
    return clocks


def as_clock(table: Table, name: str, insist: bool = False) -> Clock | None:
    """The column as a clock, if it advances. Unless one `insist`s, 0, 1, 2, ... is only a count."""
    column = table.columns[name][:SAMPLE_ROWS]
    ticks = as_numbers(column)
    if not advances(ticks):
        return None
    if not column.dtype.is_numeric():
        return Clock(table, {name: 1.0})
    if unit := _named_unit(table, name):
        return Clock(table, {name: unit})
    ticks = ticks[np.isfinite(ticks)]
    steps = np.abs(np.diff(ticks))
    step = steps[steps <= 300 * np.quantile(steps[steps > 0], 0.5)].mean()
    size = np.median(ticks)
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if 0.9e9 < size * unit < 4.2e9 and 1e-5 < step * unit < 15:  # Since 1970, in this century.
            return Clock(table, {name: unit}, guessed=bool(step * unit > 2.5))
    if 3e4 < size < 8e5 and step < 5e-5:  # The day numbers of spreadsheets and MATLAB.
        return Clock(table, {name: DAY})
    if step < 0.75:
        return Clock(table, {name: 1.0})
    if np.median(steps) == 1 and step < 1.1 and not insist:
        return None
    # The unit that gives a rate between about 2 Hz and 2 kHz.
    unit = 1.0 if not is_whole(ticks) and step < 1.5 else 1e-3 ** np.ceil(np.log10(step / 0.51) / 3)
    return Clock(table, {name: float(unit)}, guessed=True)


def is_whole(values: Floats) -> bool:
    return not np.any(values > np.floor(values))


def advances(ticks: Floats) -> bool:
    """Whether nearly all changes go one way, and most rows have a value."""
    present = ticks[np.isfinite(ticks)]
    steps = np.diff(present)
    up, down = np.sum(steps > 0), np.sum(steps < 0)
    enough = max(up, down) >= min(2, len(ticks) - 1) and 2 * len(present) > len(ticks)
    return bool(enough and max(up, down) > 3 * min(up, down))


def is_about_time(table: Table, name: str) -> bool:
    """Whether the name says that this is a time, a date or a step, even if it is no clock."""
    parts = words(table.field_of(name))
    others = [word for word in parts if word not in _UNITS]
    if not others:
        return any(len(word) > 2 for word in parts)
    last = others[-1]
    return bool(_TIME_WORD.fullmatch(last)) or last in _CALENDAR_WORDS or "timestamp" in others


def as_numbers(column: pl.Series) -> Floats:
    """A numeric column as it is, and dates or times in seconds. NaN where there is no value."""
    if column.dtype == pl.String:
        return _text_seconds(column.str.strip_chars(" \t[]'"))
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us").to_numpy() / 1e6
    if column.dtype in (pl.Duration, pl.Time):
        return column.cast(pl.Duration("ns")).dt.total_nanoseconds().to_numpy() / 1e9
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).to_numpy()
    return np.full(len(column), np.nan)


def _text_seconds(text: pl.Series) -> Floats:
    if not text[:SAMPLE_ROWS].str.contains(r"\d:\d").any():
        return np.full(len(text), np.nan)
    if (dated := _year_first_seconds(text)) is not None:
        return dated
    # Which of 01/02 is the day cannot be told, and need not be: a new date is a later day.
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
    ).to_series()
    return _unwrapped(seconds, DAY if parts["hour"].count() else 3600.0)


def without_overflow(ticks: Floats, bits: tuple[int, ...]) -> Floats:
    """`ticks` carried on where a register with one of these numbers of bits turned over."""
    falls = np.flatnonzero(ticks[1:] < ticks[:-1])
    turns = 2.0 ** np.array(bits)
    if not len(falls) or not len(turns := turns[turns > np.nanmax(ticks)]):
        return ticks
    steps = np.diff(ticks)
    falls = falls[steps[falls] + turns[0] <= 8 * np.nanmedian(steps)]
    return ticks + turns[0] * np.searchsorted(falls, np.arange(len(ticks)))


def _unwrapped(seconds: pl.Series, turn: float) -> Floats:
    """A time of day carried on past midnight, or minutes past the hour."""
    steps = seconds.fill_nan(None).forward_fill().diff()
    return (seconds + turn * (steps < -0.99 * turn).fill_null(False).cum_sum()).to_numpy()


def _year_first_seconds(text: pl.Series) -> Floats | None:
    first = text.drop_nulls()[0]
    match = re.fullmatch(
        r"\d{4}([-/.])\d+\1\d+([ T_])\d+:\d+:\d+([.,]\d+)? ?(Z|[-+][\d:]+)?", first
    )
    if not match:
        return None
    zone = "" if not match[4] else "%#z"
    layout = f"%Y{match[1]}%m{match[1]}%d{match[2]}%H:%M:%S%.f{zone}"
    text = text.str.replace(",", ".", literal=True)
    return as_numbers(text.str.to_datetime(layout, time_unit="us", strict=False, cache=False))


def _named_unit(table: Table, name: str) -> float:
    """Seconds in the unit that a units row or the name gives, or 0."""
    text = table.units.get(name) or table.field_of(name)
    if re.search(r"[(\[][^)\]]*[\d/]", text):  # Such as (0.1 ms) or (m/s).
        return 0.0
    parts = [re.sub(r"^time(stamp)?(?=[mun]s$)", "", word) for word in words(text)]
    return next((_UNITS[word] for word in reversed(parts) if word in _UNITS), 0.0)


def _is_called_time(table: Table, name: str) -> bool:
    parts = words(table.field_of(name))
    others = [word for word in parts if word not in _UNITS and word not in _CLOCK_OWNERS]
    is_first = name == next(iter(table.columns))
    return (
        any(map(_TIME_WORD.fullmatch, parts))
        or (others == ["t"] and (is_first or name != "T"))
        or (not others and any(word in _UNITS and (is_first or len(word) > 1) for word in parts))
        or table.units.get(name, "").casefold() in _UNITS.keys() - {"h", "us"}
        or bool(re.search(r"[(\[][muµμn]?s(ec)?[)\]]$", name))
    )


def _looks_like_time(table: Table, name: str) -> bool:
    """Dates, stamps since 1970, or an unnamed first column that rises in fractions."""
    column = table.columns[name][:1000]
    if not column.dtype.is_numeric():
        return True
    ticks = as_numbers(column)
    ticks = ticks[np.isfinite(ticks)]
    if len(ticks) < 3 or np.mean(np.diff(ticks) >= 0) < 0.97:
        return False
    if any(0.9e9 < np.median(ticks) * unit < 4.2e9 for unit in (1.0, 1e-3, 1e-6, 1e-9)):
        return True
    if name not in table.unnamed or is_whole(ticks):
        return False
    first, *others = table.columns
    after_index = np.all(np.diff(as_numbers(table.columns[first][:9])) == 1)
    return name == first or bool(name == others[0] and after_index)


def _unnamed_pair(table: Table) -> list[Clock]:
    """Seconds and nanoseconds in the first two columns: one steps as the other turns over."""
    names = list(table.columns)[:2]
    if len(names) < 2 or not table.unnamed.issuperset(names):
        return []
    seconds, nanos = (as_numbers(table.columns[name][:SAMPLE_ROWS]) for name in names)
    turns = nanos[1:] < nanos[:-1]
    in_step = turns.any() and np.array_equal(turns, seconds[1:] == seconds[:-1] + 1)
    if in_step and is_whole(seconds) and nanos.min() >= 0 and 1e8 < nanos.max() < 1e9:
        return [Clock(table, dict(zip(names, (1.0, 1e-9), strict=True)))]
    return []


def _continues(clock: Clock, name: str) -> bool:
    """Whether the column holds what is left over from the whole units in the one before it."""
    table = clock.table
    last, last_unit = list(clock.parts.items())[-1]
    unit = _named_unit(table, name)
    if not (0 < unit < last_unit and table.columns[name].dtype.is_numeric()):
        return False
    coarse, fine = (as_numbers(table.columns[part][:SAMPLE_ROWS]) for part in (last, name))
    return (
        _is_called_time(table, name)
        and is_whole(coarse)
        and not np.any((fine < 0) | (fine * unit >= last_unit))
    )
