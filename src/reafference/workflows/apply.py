"""From a saved model and a log to a CSV of outputs and alarms."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from reafference.alarms.contact.model import ContactAlarm
from reafference.alarms.events import QUIET_SECONDS, Event, find_events
from reafference.alarms.monitor import Monitor
from reafference.core.levels import CALM, UNUSABLE
from reafference.core.stage import Chain, Fork
from reafference.errors import InputError
from reafference.files import atomic_write
from reafference.logs.read import Log
from reafference.logs.results import write_rows
from reafference.wording import gathered


@dataclass
class Applied:
    """`times` has the seconds of each event's first and last row."""

    events: list[Event] = field(default_factory=list)
    times: dict[int, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    n_unusable: int = 0

    def add(self, event: Event, earliest_stop: float) -> None:
        """It continues the last of its sort, if that stopped no sooner than `earliest_stop`."""
        for index in reversed(range(len(self.events))):
            if ((old := self.events[index]).level == UNUSABLE) != (event.level == UNUSABLE):
                continue
            if old.stop < earliest_stop:
                break
            more = event.channels if event.level == UNUSABLE else ()
            level, peak = max(old.level, event.level), max(old.peak, event.peak)
            channels = tuple(dict.fromkeys(old.channels + more))
            self.events[index] = Event(old.start, event.stop, level, peak, channels)
            return
        self.events.append(event)


def write_outputs(monitor: Monitor, out: Path, residuals: bool, logs: Iterable[Log]) -> Applied:
    """Write one row for each of the file's own. `logs` are one log's stretches, in order."""
    stages, residual_names = [monitor.stage, monitor.judge], []
    if residuals:
        if not isinstance(alarm := monitor.disturbance, ContactAlarm):
            raise InputError("--residuals needs a model that was fitted with --commands.")
        stages.append(Chain((*alarm.inputs.known_kinds.before(), alarm.expectation)))
        residual_names = [f"{name}_residual" for name in alarm.sensor_names]
    stage, n, applied, notes = Fork(tuple(stages)), len(monitor.outputs), Applied(), {}
    # The last rows of the stretch before, by which an alarm is explained.
    memory = 1 + max((2 * alarm.memory for alarm in monitor.alarms), default=0)
    recent, recent_groups = np.empty((0, stage.n_inputs)), np.empty(0, np.intp)
    state, position, begin = stage.start(), 0, 0
    with atomic_write(out) as file:
        for number, log in enumerate(logs, 1):
            if log.groups[0] not in recent_groups:
                state, begin = stage.start(), position
            past, groups = len(recent), np.append(recent_groups, log.groups)
            raw = np.vstack([recent, log.values]) if past else log.values
            values = monitor.as_sent(raw)
            results = stage.transform(values[past:], log.groups, state)

            own = results[log.file_rows].T
            columns = [
                ("time", log.file_time),
                *zip(monitor.outputs, own, strict=False),
                ("surprise", np.where(log.file_usable, own[n], np.nan)),
                ("alarm", np.where(log.file_usable, own[n + 1], UNUSABLE).astype(np.int8)),
                *zip(residual_names, np.subtract(*np.split(own[n + 2 :], 2)), strict=True),
            ]
            write_rows(file, columns, with_header=number == 1)

            surprise, levels = np.pad(
                results[:, n : n + 2].T, [(0, 0), (past, 0)], constant_values=CALM
            )
            shift, quiet = position - past, QUIET_SECONDS * (monitor.rate or 0)
            for event in find_events(
                values, groups, surprise, levels, monitor.inputs, monitor.alarms
            ):
                applied.times |= {
                    shift + x: log.time[x - past] for x in (event.start, event.stop - 1)
                }
                goes_on = groups[event.start] == log.groups[0]
                event = replace(event, start=shift + event.start, stop=shift + event.stop)
                applied.add(event, max(event.start - quiet, begin + 1) if goes_on else np.inf)
            if log.groups[-1] != log.groups[0]:
                begin = position + int(np.searchsorted(log.groups, log.groups[-1]))
            recent, recent_groups = raw[-memory:].copy(), groups[-memory:].copy()
            position += len(log.values)
            notes[f"Part {number}"] = log.notes
            applied.n_unusable += int(np.sum(~log.file_usable))
    applied.notes = gathered(notes)
    return applied
