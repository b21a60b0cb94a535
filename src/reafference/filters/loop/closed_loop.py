"""What a filter would do in the loop that a log shows, frequency by frequency."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import Complexes
from reafference.numerics.arrays import Floats

_NOTCH_Q = 1.5
_AS_GOOD = 1.15


@dataclass(frozen=True)
class ClosedLoop:
    """A plant G under a `control` C, with the power of outside `movement` and of `noise`.

    Methods take a filter's response H to those two as `outside`, and the true plant over G as
    `change`. Both may have leading axes.
    """

    plant: Plant
    cycles: Floats
    control: Complexes
    movement: Floats
    noise: Floats

    def behind(self, response: Complexes | Floats) -> "ClosedLoop":
        """With one more filter before the controller."""
        return replace(self, control=self.control * response)

    @cached_property
    def gain(self) -> Complexes:
        return self.control * self.plant.response(self.cycles)

    @cached_property
    def weights(self) -> Floats:
        """(2, frequencies): how an estimate's error reaches the command and the movement."""
        return abs(np.array([self.control, self.gain]) / (1 + self.gain)) ** 2

    def returns(self, outside: Complexes | float, change: Complexes | float) -> Complexes:
        """The return difference, 1 + the loop's gain."""
        return 1 + self.gain + self.gain * outside * (change - 1)

    def distances(self, outside: Complexes) -> Floats:
        """(..., 2): of the command and the movement from those with a perfect sensor."""
        error = abs(outside) ** 2 * self.noise + abs(1 - outside) ** 2 * self.movement
        return np.sqrt(error @ self.weights.T)

    def sizes(self, outside: Complexes | float, change: Complexes | float) -> Floats:
        """(2, ...): of the command and of the load's movement, with the setpoint at rest."""
        answer = outside / self.returns(outside, change)
        command = abs(answer) ** 2 @ (abs(self.control) ** 2 * (self.movement + self.noise))
        return np.sqrt([command, abs(1 - change * self.gain * answer) ** 2 @ self.movement])

    def classic_distances(self, moved: Floats, crossover: float, notches: list[float]) -> Floats:
        """The least `distances` of the low-passes whose command is about the nearest.

        `moved` is the power of all the movement with a perfect sensor.
        """
        turn = 1j * np.tan(np.pi * self.cycles)
        cutoffs = np.minimum(crossover * np.geomspace(1.5, 30, 12), 0.49)
        s = turn / np.tan(np.pi * cutoffs)[:, None]
        filters = 1 / np.vstack([1 + s, 1 + np.sqrt(2) * s + s**2])
        for notch in notches:
            s = turn / np.tan(np.pi * notch)
            filters = np.vstack([filters, filters * (1 + s**2) / (1 + s / _NOTCH_Q + s**2)])
        error = abs(1 - filters) ** 2 * moved + abs(filters) ** 2 * self.noise
        error /= abs(1 + self.gain * filters) ** 2
        distances = np.sqrt(error @ abs(np.array([self.control, self.gain]).T) ** 2)
        return distances[distances[:, 0] <= _AS_GOOD * distances[:, 0].min()].min(axis=0)
