"""What every alarm shares."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from reafference.alarms.events import Event, find_events, missing_channels
from reafference.alarms.health import Health, Patience
from reafference.core.levels import CALM, DISTURBED, UNUSABLE
from reafference.core.model import Filter, Model
from reafference.core.stage import Chain, Stage
from reafference.core.stream import Stream
from reafference.errors import InputError
from reafference.numerics.arrays import Floats

BRIDGE_SECONDS = 0.02
JOLT_SECONDS = 0.1


def rows_in(seconds: float, rate: float) -> int:
    """The nearest whole number of rows, and at least one."""
    return max(round(seconds * rate), 1)


def bridged_rows(rate: float) -> int:
    return rows_in(BRIDGE_SECONDS, rate)


def jolt_rows(rate: float) -> int:
    return rows_in(JOLT_SECONDS, rate)


@dataclass(frozen=True, eq=False)
class Alarm(Model):
    """Scores each sample with a surprise: above 1 is an alarm, and NaN an unusable sample.

    A kind of alarm gives that one output with its `scorer`, as a rule through a `Watch`. Its
    `stage` adds what the channels' kinds need, and sensor health if there is a `patience`. The
    surprise is 0 until the history has filled: at the start of a recording, and after more than
    `max_gap` unusable samples in a row.
    """

    patience: Patience | None = field(default=None, kw_only=True)

    level: ClassVar[int]

    def __post_init__(self) -> None:
        if not self.inputs.rate or len(self.inputs.mean) != self.stage.n_inputs:
            raise InputError("An alarm needs a sample rate, and weights for each of its channels.")

    @property
    def scorer(self) -> Stage:
        raise NotImplementedError

    @cached_property
    def stage(self) -> Stage:
        scorer = self.scorer
        if self.patience:
            scorer = Health(scorer, self.patience)
        return Chain((*self.before, scorer)) if self.before else scorer

    @property
    def rate(self) -> float:
        return self.inputs.rate or 0.0

    @property
    def max_gap(self) -> int:
        """The longest run of unusable samples that the alarm stays awake through."""
        return bridged_rows(self.rate)

    @property
    def warm_up(self) -> int:
        """How many samples it takes before the first can raise an alarm."""
        return self.stage.n_samples

    def surprise(self, X: Any, groups: ArrayLike | None = None) -> Floats:
        """The surprise (rows,) of `X` (rows, n_channels), afresh for each recording."""
        return self.stage.transform(self.inputs.rows(X), groups)[:, 0]

    def events(self, X: Any, groups: ArrayLike | None = None) -> list[Event]:
        """The alarms and the unusable stretches in `X`, with the channels behind each."""
        values = self.inputs.rows(X)
        surprise = self.surprise(values, groups)
        levels = np.select([np.isnan(surprise), surprise > 1], [UNUSABLE, self.level], CALM)
        return find_events(values, groups, surprise, levels, self.inputs, [self])

    def stream(self) -> "AlarmStream":
        return AlarmStream(self.stage, self.channels)

    def after(self, filter: Filter) -> Filter:
        """A monitor that gives the outputs of `filter`, and raises this alarm on them."""
        from reafference.alarms.filtered import FilteredAlarm
        from reafference.alarms.monitor import Monitor

        inputs = replace(filter.inputs, rate=self.rate)
        alarm = FilteredAlarm(inputs, filter.stage, filter.outputs, self, patience=self.patience)
        return Monitor(filter, *([alarm] if self.level == DISTURBED else [None, alarm]))

    @property
    def watched(self) -> tuple[str, ...]:
        """The names of what the scorer gets."""
        return self.inputs.names

    def blame(self, recent: Floats) -> Floats:
        """Each channel's part in the surprise at the last of the rows `recent`."""
        raise NotImplementedError

    @property
    def smallest_jolts(self) -> Floats | None:
        """How far each channel alone must jump for `jolt_rows` to raise it; inf if not judged."""
        return None

    def prepared(self, values: Floats) -> Floats:
        """The rows `values` as the scorer gets them."""
        return Chain(self.before).transform(values) if self.before else values

    def culprits(self, values: Floats) -> list[str]:
        """Up to three channels that raise it at the last row of `values`, the strongest first."""
        parts = self.blame(self.prepared(values[-3 * self.stage.n_samples :]))
        strongest = np.argsort(-parts)[:3]
        return [self.watched[k] for k in strongest if parts[k] >= parts.max() / 4]

    def unusable_channels(self, values: Floats, start: int) -> list[str]:
        """Which channels are missing or dead at some row of `values` from `start` on."""
        first = max(start - self.memory, 0)
        values, start = self.prepared(values[first:]), start - first
        found = missing_channels(values[start:])
        if self.patience:
            found |= Health(self.scorer, self.patience).dead_channels(values, start)
        return list(compress(self.watched, found))

    @property
    def memory(self) -> int:
        """How many earlier rows can bear on a sample's surprise."""
        # The pace at which a channel stopped is that of its last few dozen steps.
        return 2 * self.stage.n_samples + (self.patience.longest + 64 if self.patience else 0)

    @cached_property
    def before(self) -> tuple[Stage, ...]:
        return tuple(self.inputs.known_kinds.before())


class AlarmStream(Stream):
    __slots__ = ()

    def step(self, x: Any) -> float:  # type: ignore[override]
        """Take the newest sample (n_channels,). Above 1 is an alarm, and NaN an unusable sample."""
        return Stream.step(self, x).item()
