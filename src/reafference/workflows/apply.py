"""From a saved model and a log to a CSV of outputs and alarms."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from reafference.alarms.contact.model import ContactAlarm
from reafference.alarms.events import QUIET_SECONDS, Event, find_events
from reafference.alarms.monitor import Monitor
from reafference.core.levels import UNUSABLE
from reafference.core.stage import Chain, Fork
from reafference.errors import InputError
from reafference.files import atomic_write
from reafference.logs.read import Log
from reafference.logs.results import Columns, write_rows
from reafference.numerics.arrays import Floats, Ints


class Applied:
    """Runs a model over one log's stretches, in order, and keeps what the user is to be told.

    `times` has the seconds of each event's first and last row.
    """

    def __init__(self, monitor: Monitor, residuals: bool) -> None:
        self.events: list[Event] = []
        self.times: dict[int, float] = {}
        self.notes: dict[str, tuple[str, ...]] = {}
        self.n_unusable = 0
        stages, self._residuals = [monitor.stage, monitor.judge], []
        if residuals:
            if not isinstance(alarm := monitor.disturbance, ContactAlarm):
                raise InputError("--residuals needs a model that was fitted with --commands.")
            stages.append(Chain((*alarm.inputs.known_kinds.before(), alarm.expectation)))
            self._residuals = [f"{name}_residual" for name in alarm.sensor_names]
        self._monitor, self._stage = monitor, Fork(tuple(stages))
        self._state, self._n_rows = self._stage.start(), 0
        # The last rows so far, which explain an alarm, and each recording's last event of a sort.
        self._memory = 1 + max((2 * alarm.memory for alarm in monitor.alarms), default=0)
        self._values: Floats = np.empty((0, self._stage.n_inputs))
        self._groups: Ints = np.empty(0, np.intp)
        self._latest: dict[tuple[int, bool], int] = {}

    def run(self, log: Log) -> Columns:
        """One row for each of the file's own."""
        monitor, past, n = self._monitor, len(self._values), len(self._monitor.outputs)
        if log.groups[0] not in self._groups:
            self._state[:] = 0
        raw = np.vstack([self._values, log.values]) if past else log.values
        values, groups = monitor.as_sent(raw), np.append(self._groups, log.groups)
        results = self._stage.transform(values[past:], log.groups, self._state)
        surprise, levels = np.pad(results[:, n : n + 2], [(past, 0), (0, 0)]).T
        for event in find_events(values, groups, surprise, levels, monitor.inputs, monitor.alarms):
            start, stop = event.start - past, event.stop - past
            self.times |= {self._n_rows + row: log.time[row] for row in (start, stop - 1)}
            event = replace(event, start=self._n_rows + start, stop=self._n_rows + stop)
            self._add(event, log.groups[start])
        self._values, self._groups = raw[-self._memory :].copy(), groups[-self._memory :].copy()
        self._n_rows += len(log.values)
        self.notes[f"Part {len(self.notes) + 1}"] = log.notes
        self.n_unusable += int(np.sum(~log.file_usable))
        own = results[log.file_rows].T
        return [
            ("time", log.file_time),
            *zip(monitor.outputs, own[:n], strict=True),
            ("surprise", np.where(log.file_usable, own[n], np.nan)),
            ("alarm", np.where(log.file_usable, own[n + 1], UNUSABLE).astype(np.int8)),
            *zip(self._residuals, np.subtract(*np.split(own[n + 2 :], 2)), strict=True),
        ]

    def _add(self, event: Event, group: int) -> None:
        """It may go on with one that began in an earlier stretch."""
        is_unusable, quiet = event.level == UNUSABLE, QUIET_SECONDS * (self._monitor.rate or 0)
        index = self._latest.get((group, is_unusable))
        if index is None or event.start - (old := self.events[index]).stop > quiet:
            self._latest[group, is_unusable] = len(self.events)
            self.events.append(event)
        else:
            level, peak = max(old.level, event.level), max(old.peak, event.peak)
            channels = dict.fromkeys(old.channels + event.channels) if is_unusable else old.channels
            self.events[index] = Event(old.start, event.stop, level, peak, tuple(channels))


def write_outputs(monitor: Monitor, logs: Iterable[Log], out: Path, residuals: bool) -> Applied:
    applied = Applied(monitor, residuals)
    with atomic_write(out) as file:
        for index, log in enumerate(logs):
            write_rows(file, applied.run(log), with_header=not index)
    return applied
