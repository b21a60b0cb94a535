"""How each column of a log follows another, by frequency."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.filters.loop.spectra import Complexes, explained, fast_size
from reafference.numerics.arrays import Bools, Floats

_BINS_IN_BAND, _BAND_RATIO = 16, 2 ** (1 / 3)
_NOISE_FROM = 0.03  # Cycles a tick.
_COHERENT = 0.95


@dataclass(frozen=True)
class Coherence:
    """Cross-spectra (bands, columns, columns) of the changes, around `cycles` a tick."""

    cycles: Floats
    sums: Complexes

    @classmethod
    def of(cls, stretches: list[Floats]) -> "Coherence":
        size, edges = fast_size(max(map(len, stretches))), [3]
        while edges[-1] <= size // 2:
            edges.append(max(edges[-1] + _BINS_IN_BAND, int(edges[-1] * _BAND_RATIO)))
        bounds = [*edges[:-2], size // 2]
        sums = np.zeros((len(bounds) - 1, *2 * stretches[0].shape[1:]), complex)
        for changes in stretches:
            bins = np.fft.rfft((changes - changes.mean(axis=0)).T * np.hanning(len(changes)), size)
            for band, total in enumerate(sums):
                within = bins[:, bounds[band] : bounds[band + 1]]
                total += within @ within.conj().T / within.shape[1]
        return cls((np.add(bounds[:-1], bounds[1:])) / (2 * size), sums)

    @cached_property
    def powers(self) -> Floats:
        return np.einsum("bii->bi", self.sums).real + 1e-300

    @cached_property
    def squared(self) -> Floats:
        return abs(self.sums) ** 2 / (self.powers[:, None] * self.powers[:, :, None] + 1e-300)

    @cached_property
    def is_white(self) -> Bools:
        """Which columns end in white noise, as a raw sensor's does."""
        levels = self.powers / np.sin(np.pi * self.cycles[:, None]) ** 2
        lower = levels[(self.cycles > 0.07) & (self.cycles < 0.25)].min(axis=0)
        return levels[-1] > 0.6 * lower

    def gains(self, source: int, column: int) -> Complexes:
        return self.sums[:, column, source] / self.powers[:, source]

    def is_determined(self, source: int, column: int) -> bool:
        """Whether the column follows the source's very noise, as far as it has any gain."""
        coherence, gains = self.squared[:, source, column], abs(self.gains(source, column))
        coherent = coherence > _COHERENT
        if coherent.sum() < 3:
            return False
        passed = gains > 0.02 * gains[coherent].max()
        if (noisy := passed & (self.cycles > _NOISE_FROM)).sum() > 2:
            return bool(np.median(coherence[noisy]) > _COHERENT)
        return bool(coherent[passed].mean() > 0.8 and abs(gains[0] - 1) < 0.2)

    def is_copy(self, source: int, column: int) -> bool:
        """Whether a determined column is the source smoothed, differenced or summed.

        A controller's gain is negative or rises again with the frequency, and what drives a plant
        comes before its answer.
        """
        coherent = self.squared[:, source, column] > 0.6
        if coherent[: np.flatnonzero(coherent)[-1]].mean() < 0.85:
            return False
        turns = 2 * np.pi * self.cycles[coherent]
        for power in (0, 1, -1):
            shape = self.gains(source, column)[coherent] / (1 - np.exp(-1j * turns)) ** power
            sizes, first = abs(shape) / abs(shape[1]), shape[int(power != 0)]
            is_level = (sizes[1:4] > 0.7).all() or (not power and abs(first - 1) < 0.5)
            leads = np.median(np.angle(shape / np.sign(first.real)) / turns) > 0.6  # In ticks.
            if is_level and not leads and (sizes[2:] < 1.4).all() and sizes[0] < 2:
                is_constant = abs(shape - first).max() < abs(first) / 2
                return bool(first.real > abs(first.imag) / 2 or is_constant)
        return False

    def is_static(self, source: int, column: int) -> bool:
        """Whether the column follows the source's noise with neither lag nor smoothing."""
        gains = self.gains(source, column)[self.cycles > _NOISE_FROM]
        return bool(abs(gains.mean().real) > 0.85 * np.sqrt(np.mean(abs(gains) ** 2)))

    def is_static_or_sum(self, source: int, column: int) -> bool:
        """Or whether the column sums the source up, as an attitude does a gyroscope's reading."""
        ratios = np.log(self.powers[:, column] / self.powers[:, source]) / 2
        low, high = np.interp(np.log([0.005, 0.05]), np.log(self.cycles), ratios)
        return self.is_static(source, column) or bool(low - high > 1.5)

    def is_tracked(self, column: int, target: int) -> bool:
        """Whether the target slowly follows the column with a gain of 1, as it does a setpoint."""
        slowest = np.argmax(self.squared[:, column, target] > 0.8)
        return bool(abs(self.gains(column, target)[slowest] - 1) < 0.35)

    def is_alike(self, one: int, other: int) -> bool:
        """Whether two columns have much the same spectrum, as the motors of one machine do."""
        ratios = np.log(self.powers[:, one] / self.powers[:, other])
        return bool(np.quantile(abs(ratios), 0.75) < 0.7)

    def octaves(self, target: int, columns: list[int], share: float) -> float:
        """Over how many octaves these columns together explain this share of the target."""
        among, cross = self.sums[:, columns][:, :, columns], self.sums[:, columns, target, None]
        is_explained = explained(among, cross) > share * self.powers[:, target]
        return float(np.gradient(np.log2(self.cycles)) @ is_explained)
