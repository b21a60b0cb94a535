"""A filter and its alarms as one model."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reafference.alarms.alarm import Alarm
from reafference.alarms.events import Event, find_events
from reafference.core.inputs import Inputs
from reafference.core.levels import DISTURBED, FALLING, Levels
from reafference.core.model import Filter, freeze
from reafference.core.stage import Fork, Stage
from reafference.core.stream import Stream
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False, init=False)
class Monitor(Filter, kind="monitor"):
    """A fitted filter with the alarms that watch the same channels.

    The level of a sample is 0 calm, 1 disturbed, 2 falling or -1 not usable.

    Parameters
    ----------
    filter : fitted filter, such as a GuidedFilter or a LoopFilter
    disturbance : fitted DisturbanceDetector, optional
    fall : fitted FallPredictor, optional

    Examples
    --------
    >>> import reafference as rf
    >>> phase = np.arange(3000)[:, None] / 10 + [0, 1]
    >>> X = np.sin(phase) + np.random.default_rng(0).normal(0, 0.05, phase.shape)
    >>> monitor = Monitor(rf.SlowFilter().fit(X), rf.DisturbanceDetector(rate=100).fit(X))
    >>> X[2000:2010, 1] += 1
    >>> [(event.start, event.kind, event.channels) for event in monitor.events(X)]
    [(2000, 'disturbed', ('x1',))]
    >>> stream = monitor.stream()
    >>> outputs = [stream.step(x) for x in X[:2005]]
    >>> stream.level
    1
    """

    filter: Filter
    disturbance: Alarm | None
    fall: Alarm | None

    def __init__(self, filter: object, disturbance: object = None, fall: object = None) -> None:
        model = freeze(filter)
        if not isinstance(model, Filter) or isinstance(model, Monitor):
            raise InputError(
                f"filter must be a GuidedFilter or another filter, not {type(filter).__name__}."
            )
        vars(self).update(
            filter=model,
            disturbance=_alarm(disturbance, DISTURBED, "disturbance must be a DisturbanceDetector"),
            fall=_alarm(fall, FALLING, "fall must be a FallPredictor"),
        )
        for part in (self.filter, *self.alarms):
            _require_same(part.inputs, self.inputs)

    @property
    def alarms(self) -> list[Alarm]:
        return [alarm for alarm in (self.disturbance, self.fall) if alarm]

    @cached_property
    def inputs(self) -> Inputs:
        """The inputs, with names, rate and kinds from whichever part knows them."""
        parts = [self.filter, *self.alarms]
        channels = next((part.channels for part in parts if part.channels), None)
        rate = next((part.rate for part in parts if part.rate), None)
        known = next((part.inputs for part in parts if part.inputs.kinds), self.filter.inputs)
        return replace(known, channels=channels, rate=rate)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.filter.outputs

    @property
    def stage(self) -> Stage:
        return self.filter.stage

    def as_sent(self, log: Floats) -> Floats:
        return self.filter.as_sent(log)

    @cached_property
    def judge(self) -> Levels:
        if not self.alarms:
            return self.filter.judge
        stages = Fork(tuple(alarm.stage for alarm in self.alarms))
        return Levels(stages, tuple(alarm.level for alarm in self.alarms))

    @property
    def remarks(self) -> list[str]:
        if not self.alarms:
            return self.filter.remarks
        silent = (
            f"No alarm is raised in the first {min(alarm.warm_up for alarm in self.alarms) - 1} "
            f"samples after a reset, or after more than {self.alarms[0].max_gap} unusable in a row."
        )
        return [silent, *self.filter.remarks]

    def surprise(self, X: Any, groups: ArrayLike | None = None) -> Floats:
        """The alarms' largest surprise (rows,): above 1 is an alarm, NaN an unusable sample."""
        return self.assess(X, groups)[0]

    def levels(self, X: Any, groups: ArrayLike | None = None) -> Ints:
        """The level (rows,) of each sample."""
        return self.assess(X, groups)[1]

    def assess(self, X: Any, groups: ArrayLike | None = None) -> tuple[Floats, Ints]:
        """`surprise` and `levels` together."""
        surprise, levels = self.judge.transform(self.inputs.rows(X), groups).T
        return surprise.copy(), levels.astype(np.int8)

    def events(self, X: Any, groups: ArrayLike | None = None) -> list[Event]:
        """The alarms and the unusable stretches in `X`, with the channels behind each."""
        values = self.inputs.rows(X)
        return find_events(values, groups, *self.assess(values, groups), self.inputs, self.alarms)

    def stream(self) -> "MonitorStream":
        return MonitorStream(Fork((self.stage, self.judge)), self.channels)


class MonitorStream(Stream):
    """One sample in, the filter's output out. `surprise` and `level` then describe that sample."""

    __slots__ = ()

    def step(self, x: Any) -> Floats:
        """Take the newest sample (n_channels,), and return the output (n_outputs,)."""
        return Stream.step(self, x)[:-2]

    @property
    def surprise(self) -> float:
        return self._output.item(-2)

    @property
    def level(self) -> int:
        return int(self._output.item(-1))


def _alarm(given: object, level: int, demand: str) -> Alarm | None:
    if given is None:
        return None
    alarm = freeze(given)
    if not isinstance(alarm, Alarm) or alarm.level != level:
        raise InputError(f"{demand}, not {type(given).__name__}.")
    return alarm


def _require_same(part: Inputs, whole: Inputs) -> None:
    if len(part.mean) != len(whole.mean) or part.channels not in (None, whole.channels):
        raise InputError(
            "The filter and its alarms must be fitted on the same channels in the same order, "
            f"not on {', '.join(whole.names)} and on {', '.join(part.names)}."
        )
    if part.rate and whole.rate and not isclose(part.rate, whole.rate, rel_tol=0.02):
        raise InputError(
            "The filter and its alarms must be fitted at the same rate, "
            f"not at {whole.rate:g} Hz and at {part.rate:g} Hz."
        )
