"""One axis of a loop filter beside classic filters, on a log that holds no truth.

The noise is the share of ``y − G u`` that the floor and the vibrations account for at each
frequency. That gives any linear filter's distance from the true signal, which has all that the
plant gets wrong in it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from reafference.filters.classic import BUTTERWORTH, HIGHEST_CUTOFF, NOTCHED, Classic, descend
from reafference.filters.loop.evidence import Evidence
from reafference.filters.loop.model import Axis
from reafference.filters.loop.noise import fit_noise
from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import CENTERS, NODES, ROUGHNESS, STEPS, Complexes, Spectra
from reafference.numerics.arrays import Floats

LEARNED, RAW = "Loop filter", "No filter"
_GAINS = np.geomspace(0.25, 4, 201)


@dataclass(frozen=True)
class AxisComparison:
    """`spectra` are of the target and of the axis's mix of the last commands sent."""

    name: str
    rate: float
    axis: Axis
    spectra: Spectra

    @property
    def column(self) -> int:
        return self.axis.observer.target

    @property
    def plant(self) -> Plant:
        return replace(self.axis.plant, mix=np.ones(1))

    def outside(self, hz: Floats) -> Complexes:
        """The response to noise, and to movement that no command caused."""
        return self.axis.observer.responses(hz / self.rate)[0]

    def commanded(self, hz: Floats, gain: float = 1.0) -> Complexes:
        """The response to commanded movement, if the plant has `gain` times the learned one."""
        from_reading, from_mix = self.axis.observer.responses(hz / self.rate)
        return from_reading + from_mix / (gain * self.plant.response(hz / self.rate))

    def power(self, from_reading: ArrayLike, from_mix: ArrayLike = 0.0) -> Floats:
        """The variance in each band of a signal with these responses at the nodes."""
        both = np.stack(np.broadcast_arrays(from_reading, from_mix, NODES)[:2], axis=-1)
        return self.spectra.power(both * (1 + 1 / STEPS)[..., None]) / self.spectra.counts.sum()

    @cached_property
    def unexplained(self) -> Floats:
        """The variance in each band of ``y − G u``."""
        a = np.polyval(self.plant.denominator, STEPS)
        power = self.spectra.power(self.plant.residual(NODES))
        return power / (ROUGHNESS * (abs(a) ** 2).mean(axis=1) * self.spectra.counts.sum())

    @cached_property
    def noise_share(self) -> Floats:
        return 1 / (1 + fit_noise(self.spectra, self.plant).movement(self.plant, NODES))

    @property
    def noise(self) -> Floats:
        """Its variance in each band."""
        return self.unexplained * self.noise_share.mean(axis=1)

    def error(self, from_reading: Complexes | float, from_mix: Complexes | float = 0.0) -> float:
        """The RMS distance from the true signal, of a filter with these responses."""
        share = self.noise_share
        apart = self.power(from_reading - 1 + share, from_mix - share * self.plant.response(NODES))
        return float(np.sqrt(apart.sum() + self.noise @ (1 - share.mean(axis=1))))

    def passed(self, response: Complexes, differenced: bool = False) -> float:
        """The share of the noise's RMS, or of its rate of change's, that gets through."""
        noise = self.noise * (ROUGHNESS if differenced else 1)
        return float(np.sqrt(noise @ (abs(response) ** 2).mean(axis=1) / noise.sum()))

    @cached_property
    def classics(self) -> list[Classic]:
        """The Butterworth with the least error here, and with a notch if there is a vibration."""
        cutoffs = np.geomspace(self.axis.bandwidth / 2, self.rate / 2, 6)
        grid = [Classic(BUTTERWORTH, self.rate, hz, order) for hz in cutoffs for order in (1, 2)]
        tuned = [descend(grid, ["cutoff"], self.error_of)]
        excess = np.where(CENTERS * self.rate > self.axis.bandwidth, self.noise, 0)
        if self.axis.vibrations:
            hz = max(self.axis.vibrations, key=lambda f: np.interp(f / self.rate, CENTERS, excess))
            notched = [replace(classic, name=NOTCHED, notch=hz) for classic in grid]
            tuned.append(descend(notched, ["cutoff", "quality"], self.error_of))
        return tuned

    @cached_property
    def equally_quiet(self) -> Classic:
        """The Butterworth that passes as much noise to a derivative term as the loop filter."""
        hz = NODES * self.rate
        ours = self.passed(self.outside(hz), differenced=True)
        cutoffs = np.geomspace(self.axis.bandwidth / 8, HIGHEST_CUTOFF * self.rate, 30)
        each = [
            self.passed(Classic(BUTTERWORTH, self.rate, f, 2).response(hz), True) for f in cutoffs
        ]
        return Classic(BUTTERWORTH, self.rate, float(np.interp(ours, each, cutoffs)), 2)

    def error_of(self, classic: Classic) -> float:
        return self.error(classic.response(NODES * self.rate))

    @cached_property
    def own_error(self) -> float:
        return self.error(*self.axis.observer.responses(NODES))

    @property
    def best_classic(self) -> Classic:
        return min(self.classics, key=self.error_of)

    @property
    def gain(self) -> float:
        """The best classic filter's error over the loop filter's."""
        return self.error_of(self.best_classic) / self.own_error

    @property
    def plant_gain(self) -> float | None:
        """The plant's gain in this log over the learned one, if the log shows it."""
        starts = self.spectra.groups(12)
        apart = self.plant.residual(NODES)[..., None] * np.eye(2)
        sums = np.add.reduceat(self.spectra.sums(apart), starts).real
        gains = np.append(0, _GAINS)[:, None]
        powers = sums[:, 0, 0] + 2 * gains * sums[:, 0, 1] + gains**2 * sums[:, 1, 1]
        costs = np.log(abs(powers) + 1e-300) @ np.add.reduceat(self.spectra.counts, starts)
        gain = float(_GAINS[np.argmin(costs[1:])])
        scaled = replace(self.plant, numerator=gain * self.plant.numerator)
        is_shown = Evidence.of(self.spectra, scaled).shows_plant(costs[0] - costs.min())
        return gain if is_shown else None
