"""A clock's ticks as seconds, from the first line on."""

import math

import numpy as np

from reafference.logs.clock.grid import middle
from reafference.logs.clock.units import TURNS, epoch_unit, possible_units
from reafference.numerics.arrays import Floats

N_SETTLING = 8
_SHORT_TURN = 64  # A counter that starts again sooner than this has only turned over.


class Ticks:
    """Ticks that may turn over, in one of some `units` of seconds, or else a count of samples.

    The first stamps show which. The first of all gets the first unit. Unless it `is_sure` to be a
    clock, it is ignored if they stand still or fall.

    Attributes
    ----------
    rate : float
        Samples a second, by which a line without a stamp is timed.
    per_second : float
    is_count : bool
    advances : bool
        False if the first stamps show that this is no clock.
    """

    def __init__(self, units: tuple[float, ...], rate: float, is_sure: bool = False) -> None:
        self._is_sure = is_sure
        self._units, self.rate, self.is_count, self.advances = units, rate, not units, True
        self.per_second, self._origin = round(1 / units[0], 6) if units else rate, 0.0
        self._first: list[float] = []
        self.rewind()

    def rewind(self) -> None:
        self._last, self._turned = math.nan, 0.0

    def settle(self, ticks: float) -> bool:
        """Learn from one of the first stamps. Returns whether earlier ones now read otherwise."""
        if not math.isfinite(ticks) or len(self._units) == 1:
            return False
        self._first.append(ticks)
        before = self.per_second, self._origin, self.advances
        steps = np.diff(self._first)
        rises, counts = steps[steps > 0], not len(steps) or middle(steps) == 1
        if not self._units:
            self.advances = counts
        elif len(steps):
            is_even = np.mean(abs(steps - middle(steps)) < middle(steps) / 4) > 0.7  # But for one.
            self.advances = self._is_sure or bool(is_even or (len(rises) and steps.min() >= 0))
            is_1_khz = abs(math.log(self.rate / 1000)) < 0.3
            self.is_count = counts and not (is_1_khz or self._is_sure)
        if self.is_count or not self.advances:
            self.per_second, self._origin = self.rate, self._first[0] if self.advances else 0.0
        elif len(rises):
            period = middle(rises) * len(rises) / len(steps) * self.rate
            unit = min(self._units, key=lambda unit: abs(math.log(unit * period)))
            self.per_second, self._origin = round(1 / unit), 0.0
        return before != (self.per_second, self._origin, self.advances)

    def seconds(self, ticks: float) -> float:
        """The time of the next line. One whose stamp is NaN comes a period after the last."""
        if not (self._last <= ticks < math.inf and self.advances):
            ticks = self._carried_on(ticks)
        self._last = ticks
        return (ticks + self._turned - self._origin) / self.per_second

    def many_seconds(self, ticks: Floats) -> Floats:
        if np.isnan(ticks).all() or not self.advances:
            ticks = self._last + np.arange(1, len(ticks) + 1) * (self.per_second / self.rate)
        if not (np.isfinite(ticks).all() and np.all(np.diff(ticks, prepend=self._last) >= 0)):
            return np.array(list(map(self.seconds, ticks.tolist())))
        self._last = ticks.item(-1)
        return (ticks + self._turned - self._origin) / self.per_second

    def _carried_on(self, ticks: float) -> float:
        period = self.per_second / self.rate
        if not (math.isfinite(ticks) and self.advances):
            return self._origin if math.isnan(self._last) else self._last + period
        turns = (min(self._last + 1, _SHORT_TURN), 2**8, *TURNS) if self.is_count else TURNS
        turn = next((turn for turn in turns if turn > self._last), math.inf)
        if ticks + turn - self._last < 8 * period:
            self._turned += turn
        return ticks


def likely_units(name: str, first: float, has_point: bool) -> tuple[float, ...]:
    """The units that a clock may have, with the likeliest for its `first` stamp in front.

    That is a date since 1970, or seconds with a decimal point, or the time since a board's reset.
    """
    units = possible_units(name)
    likeliest = epoch_unit(first) or (1.0 if has_point else 1e-3 if first < 1e6 else 1e-6)
    return tuple(dict.fromkeys([likeliest, *units])) if 1.0 in units else units
