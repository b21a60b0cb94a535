"""What `DisturbanceDetector` learns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reafference.alarms.alarm import Alarm, jolt_rows
from reafference.alarms.disturbance.departures import Departures
from reafference.alarms.watch import Watch
from reafference.core.inputs import Inputs
from reafference.core.levels import DISTURBED
from reafference.core.stage import Chain, Select, Stage
from reafference.core.volterra.stage import Volterra
from reafference.errors import InputError
from reafference.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class DisturbanceAlarm(Alarm, kind="disturbance"):
    """The larger of two squared lengths: of the prediction's error, and of the posture's.

    Attributes
    ----------
    volterra : Volterra
        Linear, with three outputs a judged channel: the whitened error of the prediction, the
        whitened departure from the usual posture, and the expected sample less the newest.
    n_sudden : int
        How many samples the prediction spans. The posture spans the filter's whole memory.
    false_alarms_per_hour : float
        What the thresholds were set for.
    seconds : float
        How much normal movement they were set on.
    judged : tuple of int or None
        The columns that `volterra` takes, if not all.
    """

    inputs: Inputs
    volterra: Volterra
    n_sudden: int
    false_alarms_per_hour: float
    seconds: float
    judged: tuple[int, ...] | None = None

    level = DISTURBED

    @cached_property
    def scorer(self) -> Stage:
        whole, n = self.volterra, self.volterra.n_inputs
        if whole.linear is None or whole.n_outputs != 3 * n:
            raise InputError("A disturbance alarm's filter needs three outputs for each channel.")
        linear, offset = whole.linear[:, : 2 * n], whole.offset[: 2 * n]
        errors = replace(
            Volterra.affine(whole.edges, whole.center, linear, offset, whole.initial),
            periods=whole.periods,
            stand_in=np.vstack([whole.offset, whole.linear])[:, 2 * n :],
            max_gap=self.max_gap,
        )
        stages: tuple[Stage, ...] = (errors, self._departures)
        if n < len(self.inputs.mean):
            stages = (Select(len(self.inputs.mean), tuple(self.columns)), *stages)
        return Watch(Chain(stages), (self.n_sudden, whole.n_samples), self.max_gap)

    @cached_property
    def _departures(self) -> Departures:
        assert self.volterra.linear is not None
        linear = self.volterra.linear[:, : 2 * self.volterra.n_inputs]
        return Departures.of(linear, self.inputs, self.columns)

    @property
    def warm_up(self) -> int:
        return self.n_sudden

    @property
    def columns(self) -> list[int]:
        return list(self.judged or range(len(self.inputs.mean)))

    def blame(self, recent: Floats) -> Floats:
        errors = self.volterra.transform(recent[:, self.columns])[:, : 2 * len(self.columns)]
        sudden, slow = self._departures.causes(errors) ** 2
        is_slow = len(recent) >= self.volterra.n_samples and slow.sum() > sudden.sum()
        parts = np.zeros(len(self.inputs.mean))
        parts[self.columns] = slow if is_slow else sudden
        return parts

    @cached_property
    def smallest_jolts(self) -> Floats:
        whole, n = self.volterra, self.volterra.n_inputs
        assert whole.linear is not None
        # The features that a jolt of 1 gives, at some of the ages at which it shows.
        length, young, old = jolt_rows(self.rate), whole.edges[:-1], whole.edges[1:]
        ages = np.unique(np.append(old, old + length - 1).clip(max=length + self.n_sudden))[:, None]
        means = (np.minimum(old, ages) - np.maximum(young, ages - length)).clip(0) / (old - young)
        means[:, 1:] -= means[:, :1]
        errors = np.tensordot(means, whole.linear[:, :n].reshape(-1, n, n), 1)
        jolts = np.full(len(self.inputs.mean), np.inf)
        with np.errstate(divide="ignore"):
            jolts[self.columns] = 1 / np.linalg.norm(errors, axis=2).max(axis=0)
        return jolts
