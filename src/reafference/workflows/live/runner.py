"""A model on a stream of stamped samples, whose rate and units it checks as they come."""

import math
from collections import deque
from collections.abc import Callable, Collection
from threading import Thread

import numpy as np

from reafference.alarms.monitor import Monitor
from reafference.core.channels.sizes import MOTION_LAGS
from reafference.errors import require_positive
from reafference.filters.loop.model import LoopModel
from reafference.logs.clock.grid import SAME_RATE, find_grid, jump_limits, longest_fill
from reafference.numerics.arrays import Floats
from reafference.workflows.live.clocks import LONGEST_PAUSE, EvenClock, UnevenClock
from reafference.workflows.live.samples import Mended, Resampled, Stepper

Note = Callable[[str], None]

SHORTEST_BLOCK = 32  # Fewer samples are quicker one by one.
_FIRST_REVIEW, _WINDOW = 8, 512  # The rate is measured after 8, 32, 128 and each 512 samples.
_MOST_DOUBT = 0.25  # Rates further apart than this are different, however uneven the clock.
_LEAST_CHANGE = 0.15  # of the rate, in mid-stream


def loop_commands(monitor: Monitor) -> tuple[int, ...]:
    return monitor.filter.commands if isinstance(monitor.filter, LoopModel) else ()


class Runner:
    """Answers each sample at once, with what `apply` gives wherever that needs no later sample.

    Samples are taken to come at `rate`, or else at the model's. If their stamps show another
    rate, the model takes the last 512 again, at that rate. `beside` are the channels that come in
    one line or message with the readings: a loop's command there may answer that reading.

    Attributes
    ----------
    output : ndarray
        For the last sample: the filter's outputs, the surprise and the alarm's level.
    rate : float
        NaN while nobody knows it.
    problem : str
        What is wrong with the units, if anything.
    """

    def __init__(
        self, monitor: Monitor, note: Note, rate: float | None, beside: Collection[int]
    ) -> None:
        if rate is not None:
            require_positive(rate=rate)
        self._inputs, self._note, self.problem = monitor.inputs, note, ""
        same_row = isinstance(monitor.filter, LoopModel) and monitor.filter.same_row
        delayed = [column for column in loop_commands(monitor) if same_row and column in beside]
        self._stepper = Stepper(monitor, delayed)
        self.output, self._reset = self._stepper.output, self._stepper.mark()
        self._limits = jump_limits(monitor.inputs)
        self._checking: Thread | None = None
        self.restart(rate)

    @property
    def n_lost(self) -> int:
        return self._clock.n_lost

    def restart(self, rate: float | None) -> None:
        """Forget all samples, and expect new ones at this `rate`, or else at the model's."""
        self._expected = rate or self._inputs.rate or math.nan
        self._n_samples, self._next_review = 0, _FIRST_REVIEW
        self._times: deque[float] = deque(maxlen=_WINDOW)
        self._samples: deque[list[float]] = deque(maxlen=_WINDOW)
        self._retake(self._expected, uneven=False)

    def step(self, time: float, sample: list[float]) -> None:
        """Take a sample, with NaN for a missing value, and set `output`."""
        if self._n_samples == self._next_review:
            self._review()
        self._n_samples += 1
        self._times.append(time)
        self._samples.append(sample)
        self._clock.step(time, sample)

    def run(self, times: Floats, samples: Floats) -> Floats:
        """What `step` gives for each sample, with even stretches taken as one block."""
        outputs, row = np.empty((len(times), len(self.output))), 0
        while row < len(times):
            # The first sample may bring a review, and with it another rate.
            self.step(times.item(row), samples[row].tolist())
            outputs[row] = self.output
            rows = slice(row, row + 1 + self._next_review - self._n_samples)
            self._run_on(times[rows], samples[rows], outputs[rows])
            row = rows.stop
        return outputs

    def finish(self) -> None:
        """Wait until all that there is to note has been noted."""
        if self._checking:
            self._checking.join()

    def _run_on(self, times: Floats, samples: Floats, outputs: Floats) -> None:
        """Go on from the first of these samples, which has been taken."""
        clock, stamps, rows = self._clock, times.tolist(), samples.tolist()
        periods, whole = np.diff(times) * clock.rate, np.isfinite(samples.sum(axis=1))
        is_odd = (periods <= 0.5) | (periods > 1.5) | ~whole[1:] | ~whole[:-1]
        stops, row = [len(times), *(np.flatnonzero(is_odd)[::-1] + 1).tolist()], 1
        while row < len(times):
            if stops[-1] < row:
                stops.pop()
            is_long = stops[-1] - row >= SHORTEST_BLOCK
            if is_long and isinstance(clock, EvenClock) and not clock.unsettled:
                block, row = slice(row, stops[-1]), stops[-1]
                outputs[block] = clock.run(times[block], samples[block])
            else:
                clock.step(stamps[row], rows[row])
                outputs[row] = self.output
                row += 1
        self._n_samples += len(times) - 1
        self._times.extend(stamps[1:])
        self._samples.extend(rows[1:])

    def _retake(self, rate: float, uneven: bool) -> None:
        self._reset()
        self.rate, self._uneven, ratio = rate, uneven, rate / (self._inputs.rate or rate)
        model: Stepper | Resampled = self._stepper
        if abs(ratio - 1) > SAME_RATE:
            model = Resampled(self._stepper, ratio, self._limits)
        mended = Mended(model, longest_fill(rate if rate > 0 else 1), self._limits)
        self._clock = UnevenClock(mended, rate, self._limits) if uneven else EvenClock(mended, rate)
        for stamped in zip(self._times, self._samples, strict=True):
            self._clock.step(*stamped)

    def _review(self) -> None:
        self._next_review = min(4 * self._n_samples, self._n_samples + _WINDOW)
        if self._n_samples == _WINDOW:
            self._review_units()
        pace = (self._times[-1] - self._times[0]) * self.rate / (len(self._times) - 1)
        # A log that is uneven in some part is resampled throughout.
        if self._n_samples > _WINDOW and (self._uneven or abs(pace - 1) < _LEAST_CHANGE):
            return
        stamps = np.array(self._times)
        if np.sum(np.diff(stamps) > 0) < 3:
            return
        grid = find_grid(stamps)
        uneven = grid.uneven and len(stamps) > 100  # A few bursts fit no grid either.
        rate = grid.rate
        if _allows(stamps, rate, self._expected) or (uneven and rate < 2 * self._expected):
            rate = self._expected
        if (rate, uneven) != (self.rate, self._uneven):
            if self._inputs.rate and not abs(rate / self.rate - 1) < SAME_RATE:
                own = self._inputs.rate
                self._note(f"The samples come at {rate:.4g} Hz, the model runs at {own:.4g} Hz.")
            self._retake(rate, uneven)
        if not uneven and abs(grid.rate / rate - 1) < SAME_RATE:
            self._clock.rate = grid.rate

    def _review_units(self) -> None:
        """The full check takes many samples' time, so it runs only on suspicion, and aside."""
        values, lag = np.array(self._samples), MOTION_LAGS[-1]
        values = values[(np.abs(values) < 1e30).all(axis=1)]  # Neither missing nor garbled.
        if 2 * len(values) < _WINDOW or self._inputs.motion is None:
            return
        with np.errstate(all="ignore"):
            ratio = (values[lag:] - values[:-lag]).std(axis=0) / self._inputs.motion[-1]
        if np.any((ratio > 3) | (ratio < 1 / 3)):
            self._checking = Thread(target=self._check_units, args=[values])
            self._checking.start()

    def _check_units(self, values: Floats) -> None:
        from reafference.logs.scale import Scale, report_units, unit_factors

        inputs = self._inputs
        factors = unit_factors(inputs, Scale.of(values, None, inputs.channels, self.rate))
        if np.any(factors != 1):
            subject = "The scale differs from training"
            self.problem = report_units(subject, inputs.names, factors, True)
            self._note(self.problem)


def _allows(stamps: Floats, rate: float, expected: float) -> bool:
    """Whether these few stamps, which seem to come at `rate`, may well come at the `expected`."""
    steps = np.diff(stamps)
    steps = steps[np.abs(steps) < max(LONGEST_PAUSE, 2 / rate)]
    slips = np.abs(steps * rate - 1)
    if len(steps) < _FIRST_REVIEW and slips.max() > 0.1:
        return expected > 0  # They may all lie in one burst.
    # The first and the last stamp may each be as late as the worst, and a free loop's pace wanders.
    wander = 3 * min(np.median(slips), 0.1) / math.sqrt(len(steps))
    tolerance = min(SAME_RATE + 2 * slips.max() / len(steps) + wander, _MOST_DOUBT)
    # A few bursts look like dropouts from a faster rate, so the mean rate has a say too.
    mean = np.sort(steps)[:-1].mean()  # One long step is a pause.
    return bool(min(abs(expected / rate - 1), abs(expected * mean - 1)) <= tolerance)
