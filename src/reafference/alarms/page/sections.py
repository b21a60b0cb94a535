"""The alarms' part of the page that `fit` writes. One pass gathers it, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reafference.alarms.contact.model import ContactAlarm
from reafference.alarms.contact.page import contact_section
from reafference.alarms.disturbance.model import DisturbanceAlarm
from reafference.alarms.estimator import margin_rows
from reafference.alarms.fall.estimator import FallPredictor
from reafference.alarms.fall.page import fall_section
from reafference.alarms.monitor import Monitor
from reafference.alarms.page.channels import channel_summary, channel_table
from reafference.alarms.page.events import event_table
from reafference.alarms.page.trace import Trace
from reafference.core.corpus import Corpus, Rows
from reafference.report.page import Section


@dataclass(frozen=True)
class AlarmReport:
    """Sections for the page, and a sentence on each alarm for the terminal."""

    sections: list[Section]
    summary: list[str]


def alarm_report(
    monitor: Monitor,
    corpus: Corpus,
    predictor: FallPredictor | None = None,
    column: int = 0,
    logs: Sequence[str] = (),
) -> AlarmReport:
    """The alarms on the `corpus` that they were fitted to, under its channel `column`.

    With the fitted `predictor`, also its held-out lead times beside a tilt and gyro rule.
    `logs` names the corpus's sources.
    """
    alarm = monitor.disturbance
    assert isinstance(alarm, DisturbanceAlarm | ContactAlarm)
    trace = _trace(monitor, corpus, column)
    summary = (
        f"The disturbance alarm learned from {alarm.seconds:,.0f} s of normal movement, and is set "
        f"for one false alarm in {60 / alarm.false_alarms_per_hour:.4g} minutes of such movement. "
        f"Events in the training logs: {trace.n_events:,}. {channel_summary(alarm)}"
    ).rstrip()
    caveat = (
        "Surprise is what the recent past does not explain; above 1 is an alarm. These are the "
        "rows that the alarm learned from, so it takes whatever they hold more than a few times, "
        "pushes too, as normal. A gait, speed or floor that they lack will raise it."
    )
    section = _trace_section(trace, monitor, column, corpus, [summary, caveat], logs)
    if alarm.smallest_jolts is not None:
        section = replace(section, parts=[*section.parts, channel_table(alarm)])
    # With a predictor, the marks are those of falls.
    touched = corpus.derive(_unmarked, has_y=False) if predictor else corpus
    more = [contact_section(alarm, touched)] if isinstance(alarm, ContactAlarm) else []
    if predictor:
        more.append(fall_section(predictor, corpus))
    return AlarmReport([section, *more], [summary, *(str(each.parts[0]) for each in more)])


def replay_section(monitor: Monitor, corpus: Corpus, title: str, text: str, column: int) -> Section:
    """The alarms on other recordings than those that they were fitted to."""
    trace = _trace(monitor, corpus, column)
    return replace(_trace_section(trace, monitor, column, corpus, [text]), title=title)


def _unmarked(rows: Rows) -> Rows:
    return Rows(rows.values, None, rows.groups)


def _trace(monitor: Monitor, corpus: Corpus, column: int) -> Trace:
    """With the context that a block needs, to give the alarms that the whole recording gives."""
    margin = margin_rows(monitor.alarms[0].rate)
    past = max(alarm.memory for alarm in monitor.alarms) + 2 * margin
    return corpus.reduce(partial(Trace.of, monitor, column, corpus.n_rows), past, margin)


def _trace_section(
    trace: Trace,
    monitor: Monitor,
    column: int,
    corpus: Corpus,
    text: list[str],
    logs: Sequence[str] = (),
) -> Section:
    rate = monitor.alarms[0].rate
    figure = trace.figure(monitor.inputs.names[column], corpus.n_rows / rate)
    starts = np.cumsum([0, *(source.n_rows for source in corpus.sources)])

    def source(row: int) -> int:
        return int(starts.searchsorted(row, "right")) - 1

    events = trace.events
    table = event_table(events, lambda row: (row - starts[source(row)]) / rate, trace.n_events)
    if len(logs) > 1:
        rows = [[logs[source(e.start)], *row] for e, row in zip(events, table.rows, strict=True)]
        table = replace(table, header=["Log", *table.header], rows=rows)
    return Section("Alarms", [*text, figure, *([table] if trace.events else [])])
