"""The time of each row: from a clock, or from a rate and any counter."""

from dataclasses import dataclass, field

import numpy as np

from reafference.errors import InputError
from reafference.logs.clock.columns import Clock, carried_on, scaled
from reafference.logs.clock.grid import find_grid, middle
from reafference.logs.clock.units import FASTEST_USUAL
from reafference.logs.names import is_made_up
from reafference.logs.table import RawTable, as_floats, is_whole
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.holes import forward_filled
from reafference.wording import counted

_SHORTEST_RECORDING = 64  # A counter that starts again sooner than this has only turned over.
_FASTEST = 33_000  # Hz. Bare ticks that give more are in a larger unit.
_NAMES = {1.0: "s", 60.0: "min", 1e-3: "ms", 1e-6: "µs", 1e-9: "ns"}


@dataclass(eq=False)
class Stamps:
    """The `seconds` of a table's `rows` (None for all), in the order of time.

    They are the `clock`'s readings times `unit`, or else come from `rate`, or else are None, and
    `question` asks for the rate. `stray` marks rows whose stamp was nonsense.
    """

    rows: Ints | None
    seconds: Floats | None = None
    clock: Clock | None = None
    unit: float = 1.0
    rate: float | None = None
    stray: Bools | None = None
    question: str = "It has no clock and states no rate. Give it in Hz with --rate."
    notes: list[str] = field(default_factory=list)

    def lines(self, table: RawTable) -> Ints:
        """The row of the file's table behind each stamp, where `table` may be one source of it."""
        lines = np.arange(table.n_rows) if table.lines is None else table.lines
        return lines if self.rows is None else lines[self.rows]

    def keep(self, kept: Ints) -> None:
        self.rows = kept if self.rows is None else self.rows[kept]
        self.seconds = None if self.seconds is None else self.seconds[kept]
        self.stray = None if self.stray is None else self.stray[kept]


def agree(rate: float, other: float) -> bool:
    """Whether two rates are one, as two cheap oscillators tell it."""
    return abs(rate - other) <= 0.03 * max(rate, other)


def stamps_by_clock(
    table: RawTable, rows: Ints | None, clock: Clock, rate: float | None, likely: float | None
) -> Stamps:
    """A unit that the clock lacks is settled by `rate`, or by the `likely` rate if that fits."""
    found = Stamps(rows, clock=clock)
    ticks = clock.read(table) if rows is None else clock.read(table)[rows]
    if len(ticks) < 2 or not (
        (ticks[1:] >= ticks[:-1]).all() and np.isfinite(ticks[-1] - ticks[0])
    ):
        if np.isfinite(ticks).sum() < 2:
            raise InputError(
                f"The clock {clock.field} stamps only 1 row or none of these channels."
            )
        if (order := _time_order(ticks)) is not None:
            found.keep(order)
            ticks = ticks[order]
            found.notes.append("Sorted the rows, whose stamps were out of order.")
        missing = ~np.isfinite(ticks)
        ticks, found.stray = _mended(ticks)
        if n_mended := int(np.sum(found.stray | missing)):
            found.notes.append(f"Replaced {counted(n_mended, 'missing or stray stamp')}.")
    if clock.units and _spells_the_time(ticks):
        ticks = ticks - 40 * (ticks // 100) - 2400 * (ticks // 10_000)
    if table.packet_share is not None and found.rows is None:
        ticks = ticks - table.packet_share * middle(np.diff(np.unique(ticks)))
    if clock.units:
        found.unit = _unit(found, clock, ticks, rate, likely)
    found.seconds = None if np.isnan(found.unit) else scaled(ticks, found.unit)
    return found


def stamps_by_count(table: RawTable, rows: Ints | None, counters: list[str], rate: float) -> Stamps:
    """Each row's number in its recording. A packet counter also shows which samples were lost."""
    rows_used = slice(None) if rows is None else rows
    for name in counters:
        count = as_floats(table.columns[name])[rows_used]
        if np.isfinite(count).sum() > 1 and np.mean(np.diff(count) == 1) > 0.7:
            count = count - np.nanmin(count)
            short = min(np.nanmax(count) + 1, _SHORTEST_RECORDING)
            count, _ = _mended(carried_on(count, (short, 2**8, 2**16, 2**32)))
            return Stamps(rows, (count - count[0]) / rate, rate=rate)
    numbers = np.arange(table.n_rows)[rows_used]
    starts = np.searchsorted(numbers, sorted([0, *table.restarts]))
    firsts = np.repeat(starts, np.diff(starts, append=len(numbers)))
    return Stamps(rows, (np.arange(len(numbers)) - firsts) / rate, rate=rate)


def _spells_the_time(ticks: Floats) -> bool:
    """Whether the digits are HHMMSS, as a GPS receiver's: the seconds skip from 59 to 100."""
    if not (0 <= ticks[0] < 240_000 and (ticks[:5000] % 100 < 60).all()):
        return False
    steps = np.diff(ticks)
    skips = (steps[np.diff(ticks // 100) > 0] - 40) % 4000
    is_minute = len(skips) and np.median(skips) < 2 * middle(steps) <= 2
    return bool(is_minute and (ticks % 100 < 60).all())


def _time_order(stamps: Floats) -> Ints | None:
    """The rows in the order of time, if that puts their stamps on a grid.

    Sorting does not do that for stamps that only jitter, or for a clock that starts again.
    """
    stamps = forward_filled(stamps)
    steps = np.diff(stamps)
    if np.sum(steps < 0) > 3 * np.sum(steps > 0):
        return np.arange(len(stamps))[::-1]
    starts_again = np.mean(steps < 0) < 0.1 and -steps.min() > np.ptp(stamps) / 2
    period = middle(steps if starts_again else np.diff(np.sort(stamps)))
    if period <= 0 or steps.min() >= 0:
        return None
    for back in (-np.inf, -20 * period):  # The whole file, or else each recording by itself.
        order = np.lexsort((stamps, np.append(0, np.cumsum(steps < back))))
        joined, parted = np.diff(order) != 1, np.diff(np.argsort(order)) != 1
        changed = np.diff(stamps[order])[joined], steps[parted]
        after, before = (np.minimum(np.abs(part / period - 1), 1).sum() for part in changed)
        if after < before / 2:
            return order
    return None


def _mended(stamps: Floats) -> tuple[Floats, Bools]:
    """`stamps` with the missing and the stray ones interpolated, and which were stray."""
    rows = np.flatnonzero(np.isfinite(stamps))
    steps = np.diff(stamps[rows])
    usual = np.quantile(np.abs(steps), 0.9)
    far = np.minimum(np.abs(steps[:-1]), np.abs(steps[1:])) > 20 * usual
    stray = np.zeros(len(stamps), bool)
    stray[rows[1:-1]] = far & (np.abs(steps[:-1] + steps[1:]) <= 10 * usual) & (usual > 0)
    rows, everywhere = rows[~stray[rows]], np.arange(len(stamps))
    beyond = everywhere - everywhere.clip(rows[0], rows[-1])
    return np.interp(everywhere, rows, stamps[rows]) + beyond * np.median(steps), stray


def _unit(
    found: Stamps, clock: Clock, ticks: Floats, rate: float | None, likely: float | None
) -> float:
    """Seconds in a tick: what a known rate implies, or the one unit that gives a usual rate."""
    some = ticks[:5000] if len(ticks) > 5000 and ticks[0] < ticks[99] else ticks
    steps, whole, is_count = np.diff(some), is_whole(some[:5000]), np.isnan(clock.units[0])
    step = np.mean(steps.clip(0, 300 * middle(steps[steps > 0]))) if steps.max() > 0 else 1
    if not whole and not rate and 1e-3 < step < 0.1 and 1 in clock.units:
        return 1.0  # As below, but sooner.
    # In a unit that gives about 100 Hz, since bursts and dropouts are told apart by their length.
    per_tick = find_grid(some / step / 100).rate / step / 100
    rates = {unit: per_tick / unit for unit in clock.units}
    if fitting := [unit for unit in rates if agree(rates[unit], rate or likely or 0)]:
        return fitting[0]
    if rate and whole:  # The ticks of some oscillator.
        frequency = rate / per_tick
        for rounded in (10.0 ** round(np.log10(frequency)), 2.0 ** round(np.log2(frequency))):
            if agree(rounded, frequency):
                return 1 / rounded
        if frequency > 1e4 or is_count or is_made_up(clock.field):
            found.notes.append(f"Read {clock.field} as {frequency:.4g} ticks a second.")
            return 1 / frequency
    slowest, fastest = (1.5, _FASTEST) if whole else (0.6, FASTEST_USUAL)
    usual = [unit for unit, hz in rates.items() if slowest < hz < fastest]
    # A reading that lasts only a moment is no rival to the slower one.
    shortest = {unit: 0.5 if rates[unit] < FASTEST_USUAL else 0.9 for unit in usual}
    usual = [unit for unit in usual if len(ticks) / rates[unit] > shortest[unit]] or usual[:1]
    subject = f"The clock {clock.field} has no unit"
    readings = {
        unit: f"{rates[unit]:.5g} Hz in {_NAMES.get(unit, f'{unit:g} s')}" for unit in rates
    }
    if len(usual) > 1 or is_count:
        options = " or ".join(readings[unit] for unit in usual) or "only a count"
        found.question = f"{subject}, and gives {options}. Give the --rate in Hz."
        return np.nan
    unit = usual[0] if usual else min(rates, key=lambda unit: abs(np.log(rates[unit] / 100)))
    if unit != 1:
        found.notes.append(f"{subject}, and was read as {readings[unit]}. --rate corrects that.")
    return unit
