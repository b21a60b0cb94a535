"""Channels that have rows of their own, brought onto the rows of the fastest."""

from typing import NamedTuple

import numpy as np
import polars as pl

from reafference.errors import InputError
from reafference.logs.clock.columns import scaled
from reafference.logs.clock.grid import LONGEST_FILL_SECONDS, find_grid, middle
from reafference.logs.clock.stamps import Stamps
from reafference.logs.limits import check_size
from reafference.logs.table import RECEIVED, RawTable, as_floats, is_whole
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.holes import latest

_SAME_CLOCK_SECONDS = 0.02  # Topics whose stamps lag their arrival more unlike have other clocks.
_LONGEST_SILENCE_SECONDS = 120  # After this, not even a value logged on change goes on.


class Signal(NamedTuple):
    """One channel's own samples.

    `time` is on the log's clock, if that can be told. `lines` are their rows in a table, if the
    log's rows come from the same one.
    """

    values: Floats
    time: Floats | None
    lines: Ints | None
    on_change: bool

    def at(self, time: Floats) -> Floats:
        """The newest value at each time, as a robot has it. NaN where the sensor is silent."""
        assert self.time is not None
        newest = latest(self.time, time + 1e-6)
        return self._unless_stale(newest, time - self.time[newest], self.time, 1.0)

    def on_rows(self, time: Floats | None, lines: Ints) -> Floats:
        """The value for each of the log's rows. Sources that take turns share a row each turn."""
        if self.lines is not None:
            before = latest(self.lines, lines)
            after = latest(self.lines, np.append(lines[1:] - 1, max(lines[-1], self.lines[-1])))
            newest = after if self.lines[0] > lines[0] else before
            if self.time is not None and time is not None:
                early, late = (np.abs(self.time[x] - time).mean() for x in (before, after))
                if 10 * min(early, late) < max(early, late):  # Then they share their stamps.
                    newest = before if early < late else after
            if self.time is None or time is None or np.mean(np.diff(newest) == 1) > 0.9:
                second = 100 * middle(np.diff(lines))  # In lines, at a usual rate.
                return self._unless_stale(newest, lines - self.lines[newest], self.lines, second)
        assert time is not None
        return self.at(time)

    def _unless_stale(
        self, newest: Ints, age: Floats | Ints, own: Floats | Ints, second: float
    ) -> Floats:
        gap = np.quantile(np.diff(own), 0.9) if len(own) > 1 else 0
        values, stale = self.values[newest], age < -max(second, 2 * gap)
        if not self.on_change and len(own) >= 20 and flows(self.values):
            stale |= (age > max(LONGEST_FILL_SECONDS * second, 5 * gap)) & (values != 0)
        return np.where(stale, np.nan, values)


def signal_of(values: Floats, table: RawTable, lead: RawTable, stamps: Stamps) -> Signal:
    """The `values` of a column of `table`, for a log whose rows are those of `lead`."""
    if not len(own := np.flatnonzero(np.isfinite(values))):
        raise InputError("A channel has no finite value. Choose fewer --channels.")
    related = table is lead or (table.lines is not None and table.origin == lead.origin)
    time = _on_clock(table, own, lead, stamps)
    if time is None and not related:
        raise InputError(f"{table.topic} and {lead.topic} share no clock, or no stretch of time.")
    if time is not None and not (time[1:] >= time[:-1]).all():
        order = np.argsort(time, kind="stable")[: np.isfinite(time).sum()]
        own, time, related = own[order], time[order], False
    lines = own if table.lines is None else table.lines[own]
    return Signal(values[own], time, lines if related else None, table.on_change)


def own_rows(chosen: list[pl.Series], others: list[pl.Series]) -> Ints | None:
    """The rows of the fullest `chosen` column, if the rest belong to another stream. Else None."""
    fullest = min(chosen, key=pl.Series.null_count)
    if not fullest.null_count():
        return None
    present = fullest.is_not_null()
    apart = any(2 * column.filter(~present).count() > column.count() for column in chosen + others)
    rows = present.arg_true().to_numpy().astype(np.intp)
    # A command that is sent now and then keeps time for no other channel.
    pauses = np.diff(rows, prepend=0, append=len(fullest)).max() > max(4, len(fullest) / 50)
    goes_on = any(column.filter(~present).count() for column in chosen)
    sporadic = pauses and goes_on and not flows(as_floats(fullest)[rows])
    return rows if apart and not sporadic else None


def flows(values: Floats) -> bool:
    """Whether it changes as a sensor does. A command repeats itself, and stays in force."""
    return bool(2 * np.count_nonzero(np.diff(values)) > len(values))


def is_slower(column: pl.Series, rows: Ints | None) -> bool:
    """Whether the column has values on its own schedule, and not merely a few holes."""
    column = column if rows is None or not column.null_count() else column.gather(rows)
    if 4 * column.null_count() <= len(column):
        return False
    spacing = np.diff(column.is_not_null().arg_true().to_numpy())
    return not len(spacing) or bool(np.mean(spacing > 1) >= 0.1)


def is_on_change(values: Floats, lines: Ints) -> bool:
    """Whether a value seems to be left out just where it would repeat the one before."""
    known = np.isfinite(values)
    steps, gaps = np.diff(values[known]), np.diff(lines[known])
    if len(steps) < 20 or np.mean(steps == 0) > 0.01 or gaps.max() <= 2 * middle(gaps):
        return False
    # A value that often moves by its least step would often not move at all.
    least = np.abs(steps[steps != 0]).min()
    quanta = np.round(steps / least, 2)
    n_least = min(np.sum(quanta == 1), np.sum(quanta == -1))
    dithers = is_whole(quanta) and n_least >= 5 + 10 * np.sum(steps == 0)
    # After each long silence it sets off from where it was. A hidden marker jumps, or stays.
    path, ends = values[known], np.flatnonzero(gaps[:-10] > 20 * middle(gaps))
    sets_off = np.abs(path[ends + 11] - path[ends]) > 3 * np.abs(steps[ends])
    near = np.abs(steps[ends]) <= 2 * np.quantile(np.abs(steps), 0.9)
    resumes = len(ends) > 1 and near.all() and sets_off.mean() > 0.7
    return bool(resumes or dithers)


def last_in_cycle(time: Floats) -> Ints:
    """Of the changes that one cycle of a robot's loop logs, the last."""
    steps = np.diff(time, append=np.inf)
    return np.flatnonzero(steps > _cycle(time) / 2)


def _cycle(time: Floats) -> float:
    """The period of a loop that logs only changes: some cycles log several, and many none."""
    steps = np.diff(time)
    steps = steps[steps > np.quantile(steps, 0.75) / 20]
    return middle(steps[steps < 1.5 * np.quantile(steps, 0.2)])


def silences(time: Floats, others: list[Signal], on_change: bool) -> Floats:
    """Times for the rows that the fastest stream lacks while others go on, or nothing changes."""
    period = _cycle(time) if on_change else 1 / find_grid(time).rate
    going = [signal.time for signal in others if signal.time is not None]
    beyond = max([time[-1], *(own[-1] for own in going)]) + period
    stops = np.append(time[1:], beyond)
    gaps = np.flatnonzero(stops - time > (1.5 * period if on_change else max(1.0, 5 * period)))
    start, length = time[gaps], (stops - time)[gaps]
    active = np.zeros(len(gaps), bool)
    for own in going:
        counts = own.searchsorted(start + length) - own.searchsorted(start)
        active |= (counts > 3) & (counts * np.ptp(own) > 0.5 * length * len(own))
    fill = active | (on_change & (length < _LONGEST_SILENCE_SECONDS))
    sizes = np.rint(length[fill] / period).astype(int)
    check_size(len(time) + sizes.sum(), len(others) + 1)
    parts = zip(start[fill], length[fill], sizes, strict=True)
    return np.concatenate([[], *(at + np.arange(1, n) * (span / n) for at, span, n in parts)])


def _on_clock(table: RawTable, own: Ints, lead: RawTable, stamps: Stamps) -> Floats | None:
    """The time of the table's `own` rows on the clock of `stamps`, if that runs only forward."""
    clock, time = stamps.clock, stamps.seconds
    if clock is None or time is None:
        return None
    stamped = np.full(len(own), np.nan)
    if all(table.name_of(field) in table.columns for field in clock.parts):
        stamped = scaled(clock.read(table)[own], stamps.unit)
    if table.name_of(RECEIVED) in table.columns:
        received, known = (as_floats(x.columns[x.name_of(RECEIVED)]) / 1e9 for x in (table, lead))
        received, known = received[own], known if stamps.rows is None else known[stamps.rows]
        order = np.argsort(known, kind="stable")
        arrived = received + np.interp(received, known[order], (time - known)[order])
        if not abs(middle(stamped - arrived)) < _SAME_CLOCK_SECONDS:
            stamped = arrived
    overlaps = np.any((stamped <= time[-1]) & (table.on_change | (stamped >= time[0])))
    return stamped if overlaps and np.diff(time).min(initial=0) > -0.1 else None
