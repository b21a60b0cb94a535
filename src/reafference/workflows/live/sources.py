"""Channels that arrive apart, in topics or kinds of line, joined into samples."""

import math
from collections import defaultdict, deque
from functools import partial

import numpy as np

from reafference.core.channels.kinds import Kind
from reafference.core.inputs import Inputs
from reafference.logs.clock.grid import longest_fill

Columns = tuple[int, ...]

MOST_WAITING = 2000  # lines or messages
_OTHER_CLOCK = 0.02  # s. A stamp this far ahead is on another clock, and goes by its arrival.


class Sources:
    """The busiest channel sets the pace, and the others give their newest values, as in a log.

    A channel that stood still or stepped in training never sets the pace. Nor do `commands`, which
    are not even waited for: a controller sends nothing before it has our output.

    Attributes
    ----------
    unheard : set of int
        The channels that are still waited for.
    pace : int or None
        The busiest channel. Without one, all that comes makes a sample.
    """

    def __init__(self, inputs: Inputs, commands: Columns = ()) -> None:
        kinds, self._n_channels = inputs.known_kinds, len(inputs.mean)
        needed = inputs.std > 0
        needed[list(commands)] = False
        sensors = needed & ~kinds.are(Kind.STEPPING, Kind.CONSTANT)
        self.unheard = set(np.flatnonzero(needed).tolist())
        self._sensors = set(np.flatnonzero(sensors).tolist())
        self._pacing = set(np.flatnonzero(sensors & ~kinds.are(Kind.HELD)).tolist())
        self.pace: int | None = None
        self._sample: list[float] = np.where(needed, np.nan, inputs.mean).tolist()
        self._waiting: dict[Columns, deque[tuple[float, list[float]]]]
        self._waiting = defaultdict(partial(deque, maxlen=MOST_WAITING))
        self._holds = np.maximum(2 * kinds.longest_still, longest_fill(inputs.rate or 100)).tolist()
        self._n_rows, self._n_whole, self._last_whole, self._first_time = 1, 0, 0, math.nan
        # For each channel: its values besides whole samples, the rows without it, its last row.
        self._counts, self._absences, self._last = ([0] * self._n_channels for _ in range(3))

    def hear(self, columns: Columns, time: float, values: list[float]) -> None:
        """Until none is `unheard`, show all that comes. A channel's first value counts backward."""
        for column, value in zip(columns, values, strict=True):
            if column in self.unheard:
                self._sample[column] = value
            self._counts[column] += 1
        pacing = self._pacing & self.unheard & set(columns)
        if pacing and (self.pace is None or self._counts[self.pace] < 3):
            # Of sources that take turns the last must lead, or each sample would be half stale.
            # But if each has stamps of its own, then the first channel's does, as in a log.
            has_own_stamps = abs(time - self._first_time) > 0
            if not (has_own_stamps and min(pacing) > (self.pace or 0)):
                self.elect(min(pacing), columns)
                self._first_time = time
        self.unheard.difference_update(columns)
        if not self.unheard:
            self._counts = [0] * self._n_channels  # All is joined next, and counted then.

    def take_whole(self, n_samples: int, last: list[float]) -> None:
        """Count samples that had every channel."""
        self._n_whole += n_samples
        self._n_rows = self._last_whole = self._n_rows + n_samples
        self._sample = last

    def join(self, columns: Columns, time: float, values: list[float]) -> list[float] | None:
        """Take the `values` of some channels, and return a sample if one is due."""
        if len(columns) == self._n_channels:
            self.take_whole(1, values)
            return values
        self._count(columns)
        if self.pace is not None and not any(map(self._leads, columns)):
            self._waiting[columns].append((time, values))
            return None
        self._sample = self._sample.copy()
        for source, waiting in self._waiting.items():
            while waiting and not 1e-6 < waiting[0][0] - time < _OTHER_CLOCK:
                self._place(source, waiting.popleft()[1])
        self._place(columns, values)
        for column in self._sensors.difference(columns):
            if self._leads(column) or self._is_stale(column):
                self._sample[column] = math.nan
            self._absences[column] += 1
        self._n_rows += 1
        return self._sample

    def _count(self, columns: Columns) -> None:
        for column in columns:
            self._counts[column] += 1
        if self.pace is not None and self.pace not in columns:
            enough = 1.25 * self._counts[self.pace] + 0.25 * self._n_whole + 2
            if busier := [c for c in columns if self._counts[c] > enough and c in self._pacing]:
                self.elect(busier[0], columns)

    def elect(self, pace: int | None, beside: Columns = ()) -> None:
        """Let this channel, with those `beside` it, set the pace."""
        self.pace = pace
        self._absences = [0 if c in beside else self._n_rows for c in range(self._n_channels)]

    def _leads(self, column: int) -> bool:
        """Whether the channel mostly comes with the busiest, so that it is lost where it lacks."""
        is_beside = column in self._pacing and 4 * self._absences[column] < self._n_rows
        return is_beside or column == self.pace

    def _is_stale(self, column: int) -> bool:
        """Whether a slower sensor has fallen silent."""
        age = self._n_rows - max(self._last[column], self._last_whole)
        count = self._counts[column] + self._n_whole
        return count >= 20 and age > max(self._holds[column], 5 * self._n_rows / count)

    def _place(self, columns: Columns, values: list[float]) -> None:
        for column, value in zip(columns, values, strict=True):
            self._sample[column], self._last[column] = value, self._n_rows
