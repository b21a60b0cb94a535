"""What a guided filter aims at: a signal, or its rate of change, smoothed with hindsight."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reafference.numerics.arrays import Floats
from reafference.numerics.holes import between
from reafference.numerics.lowpass import SETTLING_PERIODS, hindsight, hindsight_gain

MEMORY_PERIODS = 3.0


def speed(signals: Floats, rate: float) -> Floats:
    """The change per second of `signals` (rows, signals), by central differences."""
    return np.gradient(signals, axis=0) * rate if len(signals) > 1 else 0 * signals


@dataclass(frozen=True)
class Goal:
    """A zero-phase low-pass (`filtfilt`) at `cutoff` Hz, read `ahead` seconds later.

    With `derivative` it is that of the signal's change per second.
    """

    rate: float
    cutoff: float
    derivative: bool = False
    ahead: float = 0.0

    @property
    def period(self) -> float:
        """Of the cutoff, in samples."""
        return self.rate / self.cutoff

    @property
    def lead(self) -> float:
        """`ahead` in samples."""
        return self.ahead * self.rate

    @property
    def memory(self) -> int:
        """How many samples the filter looks back on."""
        return max(round(MEMORY_PERIODS * self.period), 8)

    @property
    def reach(self) -> int:
        """How many rows on either side of a row its reference depends on."""
        return int(SETTLING_PERIODS * self.period + self.lead) + 2

    def raw(self, signals: Floats) -> Floats:
        """What a causal filter has to work on: the signals, or their backward differences."""
        if self.derivative:
            return np.diff(signals, axis=0, prepend=signals[:1]) * self.rate
        return signals

    def reference(self, signals: Floats) -> Floats:
        """The goal for one recording's `signals` (rows, signals)."""
        smooth = hindsight(speed(signals, self.rate) if self.derivative else signals, self.period)
        if not self.ahead:
            return smooth
        return between(smooth, np.minimum(np.arange(len(smooth)) + self.lead, len(smooth) - 1))

    def known(self, n_rows: int) -> slice:
        """The rows of a recording that have a past, and whose reference its end does not bend."""
        start, margin = (min(int(n * self.period), n_rows // 8) for n in (MEMORY_PERIODS, 1))
        return slice(start, n_rows - margin - min(int(np.ceil(self.lead)), n_rows // 2))

    def known_among(self, rows: slice, n_rows: int) -> slice:
        """Those of a recording's `rows` that are `known`."""
        known = self.known(n_rows)
        return slice(max(rows.start, known.start), min(rows.stop, known.stop))

    def response(self, frequencies: Floats) -> NDArray[np.complex128]:
        """The reference's response at `frequencies` in radians a sample."""
        slope = 1j * np.sin(frequencies) * self.rate if self.derivative else 1
        gain = hindsight_gain(frequencies, self.period) * slope
        return np.asarray(gain * np.exp(1j * frequencies * self.lead), complex)
