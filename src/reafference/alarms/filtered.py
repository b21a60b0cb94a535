"""An alarm on a filter's outputs: what a `Pipeline` that ends in an alarm is saved as."""

from dataclasses import dataclass
from functools import cached_property

from reafference.alarms.alarm import Alarm
from reafference.core.inputs import Inputs
from reafference.core.stage import Stage
from reafference.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class FilteredAlarm(Alarm, kind="filtered_alarm"):
    """Its events name the `signals` that `filter` gives to `alarm`."""

    inputs: Inputs
    filter: Stage
    signals: tuple[str, ...]
    alarm: Alarm

    @property
    def level(self) -> int:  # type: ignore[override]
        return self.alarm.level

    @property
    def scorer(self) -> Stage:
        return self.alarm.scorer

    @property
    def warm_up(self) -> int:
        return self.alarm.warm_up

    @property
    def watched(self) -> tuple[str, ...]:
        return self.signals

    def blame(self, recent: Floats) -> Floats:
        return self.alarm.blame(recent)

    @cached_property
    def before(self) -> tuple[Stage, ...]:
        return (self.filter, *self.alarm.before)
