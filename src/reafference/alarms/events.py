"""From an alarm level for each row to a list of what happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.inputs import Inputs
from reafference.core.levels import CALM, DISTURBED, FALLING, UNUSABLE
from reafference.core.stage import LARGEST
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.recordings import recordings

if TYPE_CHECKING:
    from reafference.alarms.alarm import Alarm

QUIET_SECONDS = 1.0  # Alarms closer together than this are one event.


@dataclass(frozen=True)
class Event:
    """An alarm, or a stretch of unusable samples.

    Attributes
    ----------
    start, stop : int
        Its first row, and the row after its last.
    level : int
        The highest level that it reached: 1 disturbed, 2 falling, or -1 for unusable samples.
    peak : float
        Its largest surprise; NaN for unusable samples.
    channels : tuple of str
        Up to three channels that raised it, the strongest first; or all that were unusable.
    """

    start: int
    stop: int
    level: int
    peak: float
    channels: tuple[str, ...]

    @property
    def kind(self) -> str:
        return {UNUSABLE: "unusable", DISTURBED: "disturbed", FALLING: "falling"}[self.level]


def spans(flags: Bools, gap: float = 0) -> list[slice]:
    """The runs of true `flags`, joined across at most `gap` false ones.

    >>> spans(np.array([1, 0, 1, 0, 0, 1], bool), gap=1)
    [slice(0, 3, None), slice(5, 6, None)]
    """
    rows = np.flatnonzero(flags)
    starts = rows[np.diff(rows, prepend=-np.inf) > gap + 1]
    stops = rows[np.diff(rows, append=np.inf) > gap + 1] + 1
    return list(map(slice, starts.tolist(), stops.tolist()))


def missing_channels(values: Floats) -> Bools:
    return ~(abs(values.astype(float)).max(axis=0) < LARGEST)


def find_events(
    values: Floats,
    groups: ArrayLike | None,
    surprise: Floats,
    levels: Ints,
    inputs: Inputs,
    alarms: Sequence["Alarm"],
) -> list[Event]:
    """The events in order of their start. None crosses from one recording to the next."""
    events, gap = [], QUIET_SECONDS * (inputs.rate or 0)
    by_level = {alarm.level: alarm for alarm in alarms}
    for rows in recordings(len(values), groups):
        own, own_levels, shift = values[rows], levels[rows], rows.start
        for span in spans(own_levels == UNUSABLE, gap):
            names = list(compress(inputs.names, missing_channels(own[span])))
            for alarm in alarms:
                names += alarm.unusable_channels(own[: span.stop], span.start)
            channels = tuple(dict.fromkeys(names))
            events.append(Event(shift + span.start, shift + span.stop, UNUSABLE, np.nan, channels))
        for span in spans(own_levels > CALM, gap):
            # The first row tells the cause; later the error spreads to every channel.
            channels = tuple(by_level[own_levels[span.start]].culprits(own[: span.start + 1]))
            level, peak = int(own_levels[span].max()), float(np.nanmax(surprise[rows][span]))
            events.append(Event(shift + span.start, shift + span.stop, level, peak, channels))
    return sorted(events, key=lambda event: event.start)
