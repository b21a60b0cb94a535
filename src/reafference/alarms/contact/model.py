"""What `DisturbanceDetector` learns when it is given commands."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reafference.alarms.alarm import Alarm
from reafference.alarms.circuit.wiring import Wiring
from reafference.alarms.watch import Watch
from reafference.core.inputs import Inputs
from reafference.core.levels import DISTURBED
from reafference.core.stage import Chain, Stage
from reafference.errors import InputError
from reafference.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class ContactAlarm(Alarm, kind="contact"):
    """Judges the residual: the sensors, less what the commands explain of them.

    Attributes
    ----------
    commands, sensors : tuple of int
        The columns that explain, and those that are judged.
    by_change : tuple of bool
        The sensors, such as a heading, of which the change per second is judged.
    expectation : Stage
        Gives each sensor as measured, and then each as expected.
    errors : Stage
        Gives, for each score, each sensor's error in its standard deviations at that moment.
    whitening : (scores, sensors, sensors)
        The surprise is the largest squared length of a score's errors times this.
    jolts : (n_channels,)
        `smallest_jolts`, during movement of the usual kind.
    n_warm_up : int
    findings : tuple of str
        What the commands were taken to be, in words.
    false_alarms_per_hour, seconds : float
        What the thresholds were set for, and on how much calm movement.
    """

    inputs: Inputs
    commands: tuple[int, ...]
    sensors: tuple[int, ...]
    by_change: tuple[bool, ...]
    expectation: Stage
    errors: Stage
    whitening: Floats
    jolts: Floats
    n_warm_up: int
    findings: tuple[str, ...]
    false_alarms_per_hour: float
    seconds: float

    level = DISTURBED

    @cached_property
    def scorer(self) -> Stage:
        n = len(self.sensors)
        if self.whitening.shape[1:] != (n, n) or self.expectation.n_outputs != 2 * n:
            raise InputError(f"A contact alarm needs weights for each of its {n} sensors.")
        scores = Chain((self.errors, squared_distances(self.whitening)))
        return Watch(scores, (self.n_warm_up,) * len(self.whitening), self.max_gap)

    @property
    def warm_up(self) -> int:
        return self.n_warm_up

    @property
    def smallest_jolts(self) -> Floats:
        return self.jolts

    @property
    def sensor_names(self) -> tuple[str, ...]:
        """The names of the columns of `residual`."""
        names = self.inputs.names
        pairs = zip(self.sensors, self.by_change, strict=True)
        return tuple(names[column] + " per second" * by_change for column, by_change in pairs)

    def measured_and_expected(
        self, X: Any, groups: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        """Both (rows, sensors), in the sensors' own units, and NaN where a row is not usable."""
        stage = Chain((*self.before, self.expectation))
        both = stage.transform(self.inputs.rows(X), groups)
        return both[:, : len(self.sensors)], both[:, len(self.sensors) :]

    def residual(self, X: Any, groups: ArrayLike | None = None) -> Floats:
        """Measured less expected (rows, sensors): on an arm, the outside force's signature."""
        return np.subtract(*self.measured_and_expected(X, groups))

    def blame(self, recent: Floats) -> Floats:
        errors = self.errors.transform(recent)[-1].reshape(len(self.whitening), -1)
        scores = (np.einsum("si,sij->sj", errors, self.whitening) ** 2).sum(axis=1)
        parts = np.zeros(len(self.inputs.mean))
        parts[list(self.sensors)] = errors[np.argmax(scores)] ** 2
        return parts


def squared_distances(whitening: Floats) -> Stage:
    """Of each score's errors, Mahalanobis's."""
    n_scores, n, _ = whitening.shape
    wiring, scores = Wiring(n_scores * n), []
    for errors, matrix in zip(np.arange(n_scores * n).reshape(-1, n), whitening, strict=True):
        scores.append(wiring.squared_length([wiring.sum(errors, column) for column in matrix.T]))
    return wiring.circuit(scores)
