"""How well alarms find marked contacts and falls, and what they do on one log."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reafference.alarms.estimator import MARGIN_SECONDS, marked_down, rows_to
from reafference.alarms.events import QUIET_SECONDS, Event, find_events, spans
from reafference.alarms.monitor import Monitor
from reafference.core.levels import CALM, DISTURBED, FALLING, UNUSABLE
from reafference.errors import InputError
from reafference.numerics.arrays import Floats
from reafference.numerics.recordings import recordings
from reafference.wording import counted, listed

SETTLING_SECONDS = 1.0  # Of each recording, which are not judged.


@dataclass(frozen=True)
class Marking:
    """What is marked, and when an alarm is due for it. Times are in seconds.

    An alarm catches a span from `ahead` of its start until `late` after its end, and a span shorter
    than `late` is none. From `before` it until `after` it, no alarm is false. Marks flicker, so
    those within `before` are one span.
    """

    noun: str
    ahead: float
    late: float
    before: float
    after: float


CONTACTS = Marking("contact", ahead=0, late=0.1, before=0.3, after=QUIET_SECONDS)
FALLS = Marking("fall", ahead=MARGIN_SECONDS, late=0, before=MARGIN_SECONDS, after=MARGIN_SECONDS)


@dataclass(frozen=True)
class MarkScore:
    """`delays` are the seconds from each span's start to its alarm, or NaN. Adds with ``+``."""

    noun: str
    delays: tuple[float, ...] = ()
    false_alarms: int = 0
    calm_seconds: float = 0.0

    def __add__(self, other: "MarkScore") -> "MarkScore":
        return MarkScore(
            self.noun,
            self.delays + other.delays,
            self.false_alarms + other.false_alarms,
            self.calm_seconds + other.calm_seconds,
        )

    def __str__(self) -> str:
        n_caught, delay = np.isfinite(self.delays).sum(), 1000 * self.median_delay
        text = f"Caught {n_caught} of {counted(len(self.delays), f'marked {self.noun}')}"
        if n_caught:
            text += f", a median {abs(delay):.0f} ms {'ahead' if delay < 0 else 'after the start'}"
        false = counted(self.false_alarms, "false alarm")
        return f"{text}, with {false} in the other {self.calm_seconds:,.0f} s."

    @property
    def share_caught(self) -> float:
        """The sensitivity; NaN with no mark."""
        return float(np.isfinite(self.delays).mean()) if self.delays else np.nan

    @property
    def median_delay(self) -> float:
        """In seconds, of those that were caught; negative if the alarm came first."""
        return float(np.nanmedian(self.delays)) if self.share_caught > 0 else np.nan


def score_marks(
    surprise: ArrayLike,
    marks: ArrayLike,
    rate: float,
    groups: ArrayLike | None = None,
    marking: Marking = CONTACTS,
) -> MarkScore:
    """Judge an alarm's `surprise` (rows,) by `marks` (rows,). False alarms within 1 s are one.

    >>> marks, surprise = np.zeros((2, 1000))
    >>> marks[200:300] = marks[500:600] = 1
    >>> surprise[205:320] = surprise[900] = 2
    >>> score = score_marks(surprise, marks, rate=100)
    >>> score.share_caught, score.median_delay, score.false_alarms
    (0.5, 0.05, 1)
    """
    alarms, marked = np.asarray(surprise) > 1, marked_down(marks)
    if alarms.shape != marked.shape:
        raise InputError(f"There are {len(marked)} marks for a surprise of shape {alarms.shape}.")
    score = MarkScore(marking.noun)
    ahead, late = round(marking.ahead * rate), round(marking.late * rate)
    for rows in recordings(len(alarms), groups):
        alarm, (since, until), delays = alarms[rows], rows_to(marked[rows]), []
        is_settled = np.arange(len(alarm)) >= SETTLING_SECONDS * rate
        is_calm = is_settled & (since > marking.after * rate) & (until > marking.before * rate)
        for span in spans(marked[rows], marking.before * rate):
            if is_settled[span.start] and span.stop - span.start >= late:
                first = max(span.start - ahead, 0)
                raised = first + np.flatnonzero(alarm[first : span.stop + late])
                delays.append(float(raised[0] - span.start) / rate if len(raised) else np.nan)
        n_false = len(spans(alarm & is_calm, QUIET_SECONDS * rate))
        score += MarkScore(marking.noun, tuple(delays), n_false, int(is_calm.sum()) / rate)
    return score


@dataclass(frozen=True)
class AlarmScore:
    """The events in a log, the shares of its rows that they take, and a score for each marking."""

    events: tuple[Event, ...]
    seconds: float
    alarmed: float
    unusable: float
    marked: tuple[MarkScore, ...]

    @property
    def n_alarms(self) -> int:
        return sum(event.level > CALM for event in self.events)

    def __str__(self) -> str:
        share = f", on {self.alarmed:.1%} of the rows" if self.n_alarms else ""
        text = [f"{counted(self.n_alarms, 'alarm')} in {self.seconds:,.0f} s{share}."]
        text += map(str, self.marked)
        if self.unusable:
            names = dict.fromkeys(n for e in self.events if e.level == UNUSABLE for n in e.channels)
            text.append(f"{self.unusable:.1%} of the rows are not usable, for {listed(names)}.")
        return " ".join(text)


def score_alarms(
    monitor: Monitor,
    values: Floats,
    groups: ArrayLike | None = None,
    falls: Floats | None = None,
    contacts: Floats | None = None,
) -> AlarmScore:
    """Run a `monitor` that has alarms, once. `falls` and `contacts` (rows,) are marks."""
    rate = monitor.alarms[0].rate
    surprise, levels = monitor.assess(values, groups)
    events = find_events(values, groups, surprise, levels, monitor.inputs, monitor.alarms)
    due = [(falls, FALLS, FALLING if monitor.fall else DISTURBED), (contacts, CONTACTS, DISTURBED)]
    return AlarmScore(
        events=tuple(events),
        seconds=len(values) / rate,
        alarmed=float(np.mean(levels > CALM)),
        unusable=float(np.mean(levels == UNUSABLE)),
        marked=tuple(
            score_marks(np.where(levels >= level, surprise, 0), marks, rate, groups, marking)
            for marks, marking, level in due
            if marks is not None
        ),
    )
