"""Stamped samples, put on an even grid as `logs.clock.grid` does, but with no look ahead."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import islice

import numpy as np

from reafference.logs.clock.grid import count_missing, longest_fill
from reafference.numerics.arrays import Floats
from reafference.workflows.live.samples import Mended, Resampled, Undo

LONGEST_PAUSE = 2.5  # s. Stamps that come in bursts can stand further apart than a dropout.
_MOST_BACK = 5.5  # periods
_DOUBT = 1000  # For so many periods after a burst, a long step may well be the next burst's.
_PROBATION = 8  # Among the first samples, only a whole number of periods is taken for a dropout.
_MOST_STAMPS = 2**14


@dataclass(slots=True, eq=False)
class _Arrival:
    """A sample that the model may have to take again.

    After a long step, `missing` samples are thought to lie before it, or infinitely many before a
    new recording. That is settled once its `age` in samples comes to `reach`.
    """

    time: float
    sample: list[float]
    missing: float = 0
    reach: int = 0
    age: int = 0
    undo: Undo | None = None


class EvenClock:
    """Fills dropouts, and starts afresh after a long gap, in samples at `rate`: NaN if unknown.

    Only the samples after a long step show whether some were lost, or merely late. So the model
    goes on from the likelier reading, and goes back if that proves wrong.

    Attributes
    ----------
    rate : float
        May be refined at any time.
    n_lost : int
        The samples that the stamps show to be missing.
    unsettled : list
        The samples that the model may yet have to take again.
    """

    def __init__(self, model: Mended, rate: float) -> None:
        self._model, self._restart, self.rate, self.n_lost = model, model.mark(), rate, 0
        self._stamps = deque([math.nan] * _PROBATION, maxlen=_MOST_STAMPS)
        self._sample: list[float] = []
        self.unsettled: list[_Arrival] = []
        self._gaps: list[_Arrival] = []
        self._last_burst = -math.inf

    def step(self, time: float, sample: list[float]) -> None:
        periods = (time - self._stamps[-1]) * self.rate
        if periods <= 0.5 or periods > 1.5 or self.unsettled:
            self._step_with_care(time, sample, periods)
        else:
            self._stamps.append(time)
            self._sample = sample
            self._model.step(sample)

    def run(self, times: Floats, samples: Floats) -> Floats:
        """The outputs for whole samples that follow a whole one evenly, with none `unsettled`."""
        self._stamps.extend(times.tolist())
        self._sample = samples[-1].tolist()
        return self._model.run(samples)

    def _step_with_care(self, time: float, sample: list[float], periods: float) -> None:
        is_even = not abs(time - self._last_burst) * self.rate < _DOUBT
        if is_even and periods == 0 and sample == self._sample:
            return  # A row written twice.
        if instead := self._correction(time, sample, periods, is_even):
            self._stamps.pop()
            self.unsettled = self.unsettled[:-1]
            self._gaps = [gap for gap in self._gaps if gap in self.unsettled]
            for gap in self._gaps:
                gap.age -= 1
            for stamped in instead:
                self.step(*stamped)
            return
        arrival = _Arrival(time, sample)
        self._stamps.append(time)
        self._sample = sample
        self.unsettled.append(arrival)
        earlier = (self._stamps[-2] - self._stamps[-3]) * self.rate
        revised = self._judge_gaps(periods, earlier)
        if periods < -_MOST_BACK or periods > max(LONGEST_PAUSE * self.rate, 10):
            arrival.missing = math.inf
        elif periods + min(1, earlier) < 1.1:  # A whole period has been made up.
            self._last_burst = time
        elif periods > 1.5:
            arrival.reach = int(2 * periods) + 5
            self._gaps.append(arrival)
            is_whole = not any(abs(math.remainder(step, 1)) > 0.1 for step in (periods, earlier))
            if is_even and (is_whole or not math.isnan(self._stamps[-_PROBATION])):
                arrival.missing = self._count(arrival)
        self._take_from(revised or arrival)
        oldest = self._gaps[0] if self._gaps else arrival
        n_settled = self.unsettled.index(oldest) + (oldest.undo is None)
        self.n_lost += sum(
            int(x.missing) for x in self.unsettled[:n_settled] if x.missing < math.inf
        )
        del self.unsettled[:n_settled]

    def _correction(
        self, time: float, sample: list[float], periods: float, is_even: bool
    ) -> list[tuple[float, list[float]]]:
        """If the last sample proves out of place, undo it, and return those to take instead."""
        before = self._stamps[-2]
        if is_even and -_MOST_BACK < periods <= 0.5 and self._model.drop_blank():
            return [(time, sample)]  # One sample was broken into several lines.
        if not (self.unsettled and 0.5 < (time - before) * self.rate <= 10):
            return []
        last = self.unsettled[-1]
        if last.undo and (periods < -_MOST_BACK or last.time < before):  # A garbled stamp.
            last.undo()
            return [((before + time) / 2, [math.nan] * len(sample)), (time, sample)]
        if last.undo and periods < -0.5:  # The two have changed places.
            last.undo()
            return [(time, sample), (last.time, last.sample)]
        return []

    def _judge_gaps(self, periods: float, earlier: float) -> _Arrival | None:
        """Count again what the open gaps have lost. Returns the first whose count has changed."""
        revised = None
        no_burst = abs(periods - 1) < 0.25 and abs(earlier - 1) < 0.25
        for gap in self._gaps:
            gap.age += 1
            missing = gap.missing
            if gap.age == 1 and periods <= 0.5:
                gap.missing = 0
            elif gap.age == gap.reach or (gap.age <= 4 and no_burst and not missing):
                gap.missing = self._count(gap)
            if gap.missing != missing:
                revised = revised or gap
        self._gaps = [gap for gap in self._gaps if gap.age < gap.reach]
        return revised

    def _count(self, gap: _Arrival) -> float:
        stamps = np.array(list(islice(reversed(self._stamps), gap.age + gap.reach + 2))[::-1])
        stamps = stamps[~np.isnan(stamps)]
        late = np.array([len(stamps) - gap.age - 2])
        missing = count_missing(stamps, late[:0], late, 1 / self.rate).item()
        return missing if missing <= longest_fill(self.rate) else math.inf

    def _take_from(self, first: _Arrival) -> None:
        arrivals = [first]
        if first.undo:
            first.undo()
            arrivals = self.unsettled[self.unsettled.index(first) :]
        for arrival in arrivals:
            if arrival.missing or arrival.reach:
                arrival.undo = self._model.mark()
            if arrival.missing == math.inf:
                self._restart()
            else:
                for _ in range(int(arrival.missing)):
                    self._model.step([math.nan] * len(arrival.sample))
            self._model.step(arrival.sample)


class UnevenClock:
    """Samples that keep no rate. The model takes them as they are at even times, at `rate`."""

    n_lost = 0

    def __init__(self, model: Mended, rate: float, limits: Floats) -> None:
        self._model, self.rate, self._time = Resampled(model, 1.0, limits), rate, -math.inf
        self._restart = self._model.mark()

    def step(self, time: float, sample: list[float]) -> None:
        periods = (time - self._time) * self.rate
        if not -_MOST_BACK <= periods <= longest_fill(self.rate) + 1.5:
            self._restart()
            self._time = time
        self._time = max(time, self._time)
        self._model.step(sample, max(periods, 0))
