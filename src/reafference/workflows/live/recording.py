"""One unbroken run of samples, mended and resampled as a log is, but with no look ahead."""

import math
from collections import deque
from collections.abc import Sequence
from copy import copy

import numpy as np

from reafference.alarms.monitor import Monitor
from reafference.core.stage import Fork
from reafference.core.stream import Stream
from reafference.logs.clock.grid import longest_fill
from reafference.numerics.arrays import Bools, Floats
from reafference.numerics.holes import fill_cells

Sample = Sequence[float] | Floats

SAME_RATE = 0.01
LONGEST_PAUSE = 2.5  # s. Stamps that come in bursts can stand further apart than a dropout.
_MOST_BACK = 5.5  # periods
# A long step is a dropout only on a clock that has kept time for this many samples: from the
# start, and after a slip. On another clock the sample may merely be late.
_PROBATION, _LONG_PROBATION = 5, 1000


class Delayed:
    """A stream that takes some `columns` from the sample before, as `LoopModel.as_sent` does."""

    def __init__(self, stream: Stream, columns: Sequence[int], last: Floats | None = None) -> None:
        self._stream, self._columns, self._last = stream, list(columns), last

    def step(self, sample: Sample) -> Floats:
        values = np.array(sample)
        last, self._last = self._last, values[self._columns]
        if last is not None:
            values[self._columns] = last
        return self._stream.step(values)

    def __copy__(self) -> "Delayed":
        return Delayed(copy(self._stream), self._columns, self._last)


class Resampled:
    """A stream for samples that come `ratio` times as often as it needs them: see `at_rate`."""

    def __init__(self, stream: Stream | Delayed, ratio: float, held: Bools) -> None:
        self._stream, self._ratio, self._held = stream, ratio, held
        self._window: deque[Sample] = deque(maxlen=max(int(ratio * (1 + SAME_RATE)), 1))
        self._newest: Floats = np.empty(0)
        self._output: Floats = np.empty(0)
        self._due = 0.0  # The place of the stream's next sample, from the one that comes next.

    def step(self, sample: Sample) -> Floats:
        self._window += [sample] * (1 if self._window else self._window.maxlen or 1)
        newest = np.where(self._held, sample, np.array(self._window).mean(axis=0))
        while self._due < 1e-6:
            value = newest
            if self._due < -1e-6:
                line = newest + self._due * (newest - self._newest)
                value = np.where(self._held, self._newest, line)
            self._output = self._stream.step(value)
            self._due += self._ratio
        self._newest, self._due = newest, self._due - 1
        return self._output

    def __copy__(self) -> "Resampled":
        twin = object.__new__(Resampled)
        vars(twin).update(vars(self), _stream=copy(self._stream), _window=self._window.copy())
        return twin


class LiveRecording:
    """Runs the model on samples at `rate`, which is None while nobody knows it.

    A lost sample is answered from held values. When a short hole ends, the model goes back and
    takes it again, filled in, so that what follows is what a log would give.

    Attributes
    ----------
    n_samples, n_lost : int
        The samples that came, and those that the clock shows to be missing between them.
    """

    def __init__(self, monitor: Monitor, rate: float | None, delayed: Sequence[int]) -> None:
        plain = Stream(Fork((monitor.stage, monitor.judge)))
        stream = Delayed(plain, delayed) if delayed else plain
        self._rate, self._held = rate, _not_interpolated(monitor)
        self._stream: Stream | Delayed | Resampled = stream
        if rate and monitor.rate and abs(rate / monitor.rate - 1) > SAME_RATE:
            self._stream = Resampled(stream, rate / monitor.rate, self._held)
        self._longest_fill = longest_fill(rate or 1)
        self._blank = [math.nan] * len(self._held)
        self._whole: Sample = self._blank
        self._hole: list[Sample] = []
        self._time, self._probation = math.nan, _PROBATION
        self.n_samples = self.n_lost = 0

    def goes_on_at(self, time: float) -> bool:
        """Whether a sample with this stamp, which may be NaN, belongs to the recording."""
        if not self._rate:
            return True
        periods = (time - self._time) * self._rate
        longest = (
            max(LONGEST_PAUSE * self._rate, 10) if self._probation else self._longest_fill + 1.5
        )
        return not (periods < -_MOST_BACK or periods > longest)

    def step(self, time: float, sample: Sample) -> Floats:
        """The filter's outputs, then the surprise and the alarm's level."""
        self.n_samples += 1
        if math.isnan(time):
            self._time += 1 / (self._rate or 1)
        else:
            for _ in range(self._lost_before(time)):
                self._take(self._blank)
                self.n_lost += 1
        return self._take(sample)

    def _lost_before(self, time: float) -> int:
        periods, self._time = (time - self._time) * (self._rate or math.nan), time
        if math.isnan(periods):
            return 0
        steps = round(periods)
        if steps <= 0 and -steps < len(self._hole) <= self._longest_fill and not self._probation:
            del self._hole[steps - 1 :]  # One sample was broken into several lines.
            self._rewind(self._hole)
        elif steps <= 0 or abs(periods - steps) > 0.1 + 0.01 * steps:
            self._probation = _LONG_PROBATION
        elif self._probation:
            self._probation -= 1
        else:
            return steps - 1
        return 0

    def _take(self, sample: Sample) -> Floats:
        if not math.isfinite(sum(sample)):
            if not self._hole:
                self._before_hole = copy(self._stream)
            if len(self._hole) <= self._longest_fill:
                self._hole.append(sample)
            return self._stream.step(sample)
        if self._hole:
            if len(self._hole) <= self._longest_fill:
                rows = np.array([self._whole, *self._hole, sample])
                limits = np.where(self._held, 0, np.nan)
                fill_cells(rows, np.zeros(len(rows), np.intp), len(rows), limits)
                self._rewind(rows[1:-1])
            self._hole = []
        self._whole = sample
        return self._stream.step(sample)

    def _rewind(self, samples: Sequence[Sample] | Floats) -> None:
        self._stream = copy(self._before_hole)
        for sample in samples:
            self._stream.step(sample)


def _not_interpolated(monitor: Monitor) -> Bools:
    """The channels that jump: between the two sides of an angle's seam lies no true value."""
    held = np.zeros(len(monitor.inputs.mean), bool)
    if kinds := monitor.inputs.kinds:
        held[kinds.periods > 0] = held[kinds.quaternions] = True
    return held
