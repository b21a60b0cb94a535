"""The chosen channels as the file has them, with their stamps in seconds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from reafference.errors import InputError, require_positive
from reafference.logs import streams
from reafference.logs.blocks import side_by_side
from reafference.logs.clock.columns import Clock, advances, as_clock, pace
from reafference.logs.clock.stamps import Stamps, agree, stamps_by_clock, stamps_by_count
from reafference.logs.clock.units import is_called_time
from reafference.logs.columns import Columns
from reafference.logs.names import find_column
from reafference.logs.roles import Role
from reafference.logs.streams import Signal
from reafference.logs.table import SAMPLE_ROWS, RawTable, as_floats
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.holes import latest
from reafference.wording import listed


@dataclass(frozen=True, eq=False)
class Readings:
    """Values in the order of time: not resampled, and NaN where one is missing.

    `values` is (rows, channels). `time` is in seconds, or None without a clock or a rate. The rows
    are those of the fastest table, `lead`.
    """

    values: Floats
    channels: tuple[str, ...]
    time: Floats | None
    notes: list[str]
    stamps: Stamps
    columns: Columns
    lead: RawTable

    @property
    def rows(self) -> Ints:
        """The row of `lead` behind each."""
        return np.arange(len(self.values)) if self.stamps.rows is None else self.stamps.rows


def gather(
    columns: Columns,
    chosen: Sequence[str],
    time: str | None = None,
    rate: float | None = None,
    likely_rate: float | None = None,
) -> Readings:
    """The arguments are as for `read_log`. `likely_rate` may settle a clock's unit."""
    if rate is not None:
        require_positive(rate=rate)
    series = {name: columns.channel(name) for name in chosen}
    lead = columns.table_of[max(chosen, key=lambda name: series[name].count())]
    if lead.on_change:  # Then the busiest key keeps time for all.
        lead = max((x for x in columns.tables if x.origin == lead.origin), key=lambda x: x.n_rows)
    lead = next((table for table in columns.tables if table.topic == columns.lead), lead)
    in_lead = [series[name] for name in chosen if columns.table_of[name] is lead]
    others = [lead.columns[name] for name in columns.having(Role.SENSOR) if name in lead.columns]
    rows = None if lead.on_change else streams.own_rows(in_lead, others)
    ignored = time is not None and time.casefold() == "none"
    if not ignored and (clock := _chosen_clock(columns, lead, rows, time)):
        stamps = stamps_by_clock(lead, rows, clock, rate or lead.stated_rate, likely_rate)
        stamps.notes += _disagreements(lead, clock, stamps.unit, columns.clocks[lead], bool(time))
    else:
        stamps = _counted_stamps(columns, lead, rows, rate, ignored)
    if lead.on_change and lead.origin is not None and stamps.seconds is not None:
        stamps.keep(streams.last_in_cycle(stamps.seconds))
    rows = stamps.rows

    held = {}
    for index, (name, column) in enumerate(series.items()):
        table = columns.table_of[name]
        is_own = table is lead and not (lead.on_change and column.null_count())
        if is_own and columns.roles[name] is Role.MARKER and column.n_unique() <= 2:
            column = column.fill_null(0.0)  # A marker that is written only where it is set.
        if is_own and not streams.is_slower(column, rows):
            series[name] = column if rows is None else column.gather(rows)
            continue
        held[index] = signal = streams.signal_of(as_floats(column), table, lead, stamps)
        series[name] = pl.Series(signal.on_rows(stamps.seconds, stamps.lines(lead)))
    values = side_by_side(list(series.values()), lead.block)
    if stamps.stray is not None:
        values[stamps.stray] = np.nan
    if held or lead.on_change:
        values = _through_silences(values, stamps, held, lead.on_change)

    notes = [*columns.notes, *stamps.notes]
    if lead.on_change:
        notes.append("Values are logged on change, and were held in between.")
    elif slower := [chosen[i] for i, x in held.items() if len(x.values) < 0.9 * len(values)]:
        notes.append(f"Held the latest value of slower channels: {listed(slower)}.")
    return Readings(values, tuple(chosen), stamps.seconds, notes, stamps, columns, lead)


def _through_silences(
    values: Floats, stamps: Stamps, held: dict[int, Signal], on_change: bool
) -> Floats:
    """`values` with more rows, and `stamps` likewise, where the fastest stream is silent."""
    time = stamps.seconds
    if time is None or np.any(np.diff(time) < 0) or any(x.time is None for x in held.values()):
        return values
    if not len(extra := streams.silences(time, list(held.values()), on_change)):
        return values
    before = latest(time, extra)
    filling = values[before]
    if not on_change and any(streams.flows(x) for i, x in enumerate(values.T) if i not in held):
        filling[:] = np.nan
    for index, signal in held.items():
        filling[:, index] = signal.at(extra)
    stamps.keep(np.insert(np.arange(len(time)), before + 1, before))
    stamps.seconds = np.insert(time, before + 1, extra)
    return np.insert(values, before + 1, filling, axis=0)


def _disagreements(
    table: RawTable, clock: Clock, unit: float, others: list[Clock], is_named: bool
) -> Iterator[str]:
    for other in others:
        ratio = np.nan if other is clock else pace(table, other, clock) / unit
        ratio /= float(10 ** np.round(np.log10(ratio))) if other.units else 1
        if ratio > 0 and not agree(ratio, 1):
            fault = f"The clocks disagree: {other.field} goes {ratio:.3g} s for each second"
            if not is_named and abs(np.log10(ratio)) > 2.9:  # One name gives a wrong unit.
                raise InputError(f"{fault} of {clock.field}. Name the right one with --time.")
            yield f"{fault} of {clock.field}, which was used. --time picks another."


def _counted_stamps(
    columns: Columns, table: RawTable, rows: Ints | None, rate: float | None, by_rate_alone: bool
) -> Stamps:
    stated = table.stated_rate
    if rate and stated and not agree(rate, stated) and not by_rate_alone:
        raise InputError(
            f"--rate {rate:g} contradicts the {stated:g} Hz that the file states. Leave --rate "
            "out, or add --time none if the file is wrong."
        )
    if not (rate := rate or stated):
        for name in columns.having(Role.TEXT):
            if name in table.columns and is_called_time(name, is_first=False):
                return Stamps(
                    rows,
                    question=f"{name} is no clock, as it holds text such as "
                    f"{table.columns[name].drop_nulls()[0]!r}. Write its stamps as plain numbers "
                    "or full dates, or give the rate in Hz with --rate.",
                )
        return Stamps(rows)
    counters = [name for name in columns.having(Role.COUNTER) if name in table.columns]
    return stamps_by_count(table, rows, [] if by_rate_alone else counters, rate)


def _chosen_clock(
    columns: Columns, table: RawTable, rows: Ints | None, time: str | None
) -> Clock | None:
    """The one that `time` names, or the first that stamps most of the `rows`."""
    clocks = columns.clocks[table]
    if time is None:
        for clock in clocks:
            ticks = clock.read(table, SAMPLE_ROWS) if rows is None else clock.read(table)[rows]
            if 2 * np.isfinite(ticks).sum() > len(ticks) and (rows is None or advances(ticks)):
                return clock
        return None
    own = {name: table.field_of(name) for name in table.columns}
    name = find_column(time, own) or columns.find(time)
    if name not in own:
        raise InputError(f"--time must be a field of the fastest topic, {table.topic}.")
    known = next((clock for clock in clocks if own[name] in clock.parts), None)
    if (chosen := known or as_clock(table, name, insist=True)) is None:
        raise InputError(f"The column {name} cannot be the clock: it does not advance.")
    columns.roles[name] = Role.CLOCK
    return chosen
