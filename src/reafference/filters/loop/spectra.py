"""Cross-spectra in fixed bands, which add up over any number of recordings."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import NDArray

from reafference.numerics.arrays import Bools, Floats

Complexes = NDArray[np.complex128]

# In cycles a sample: six bands to the octave, and none wider than 1/128.
EDGES = np.concatenate([2 ** np.arange(-17, -4, 1 / 6), np.arange(8, 65) / 128])
CENTERS = (EDGES[1:] + EDGES[:-1]) / 2
NODES = CENTERS[:, None] + np.diff(EDGES)[:, None] * np.array([-1, 1]) / np.sqrt(12)
STEPS = np.expm1(2j * np.pi * NODES)  # δ = z − 1.
ROUGHNESS = (abs(STEPS) ** 2).mean(axis=1)  # What differencing does to power.

# A band counts for no more bins than this where real logs' small systematic errors, such as jitter
# or coloured noise, matter: more bins do not average those away.
MOST_BINS = 40

_SHORTEST = 64
_TAPERED_SHARE = 0.3
_LOWEST_BIN = 3
_PROMINENCE, _BINS_IN_PEAK = 3.0, 16
_HALF_OCTAVES = 0.5 ** np.arange(1, 4.5, 0.5)
_LEVEL = 2.5  # The most that a level spectrum falls in an octave.


@dataclass(frozen=True)
class Spectrum:
    """Bands of `counts` bins around `cycles` a tick. For white noise, `power` is the variance."""

    cycles: Floats
    counts: Floats
    power: Floats

    @cached_property
    def floor(self) -> tuple[float, float]:
        """Where the highest level octave begins, and its level. That is 0 if there is none."""
        for top in _HALF_OCTAVES:
            within = [(self.cycles > edge / 2) & (self.cycles <= edge) for edge in (top, top / 2)]
            if not (within[0].any() and within[1].any()):
                break
            upper, lower = (median(self.power[bands].tolist()) for bands in within)
            if lower < _LEVEL * upper:
                return top / 2, min(upper, lower)
        return 0.5, 0.0

    @property
    def is_rolled_off(self) -> Bools:
        """Where the sensor's own low-pass has taken its noise away."""
        start, level = self.floor
        return (_onward(np.maximum, self.power) < level / 2) & (self.cycles > start)

    @property
    def is_peak(self) -> Bools:
        """Where it stands far above its valleys on both sides."""
        valleys = np.maximum(np.minimum.accumulate(self.power), _onward(np.minimum, self.power))
        is_stark = (self.cycles > 0.06) & (self.power > 8 * valleys)
        return is_stark | ((self.power > _PROMINENCE * valleys) & (self.counts > _BINS_IN_PEAK))

    @property
    def is_beyond_movement(self) -> Bools:
        """Well above where the movement has sunk into the floor, but for a flexible mode."""
        level = self.floor[1]
        top = self.cycles[np.argmax(self.power * (self.cycles < _HALF_OCTAVES[-1]))]
        sunk = self.cycles[(self.power < 3 * level) & (self.cycles > top)].min(initial=1)
        return self.cycles > sunk * np.where(self.power < 10 * level, 2, 8)


def _onward(extreme: np.ufunc, values: Floats) -> Floats:
    return extreme.accumulate(values[::-1])[::-1]


@dataclass(frozen=True)
class Spectra:
    """Sums over the Fourier bins of each band, of the channels' changes from row to row.

    A plant's response varies within a band by more than a good sensor's noise. So each bin is
    shared between the band's two `NODES`, as linear interpolation would, and a response that is
    known at the nodes then gives the band's residual power to second order.

    Attributes
    ----------
    products : (bands, 2, channels, 2, channels)
    counts : (bands,)
        The number of independent bins.
    leaks : (bands,)
        Each bin's mean square width, in cycles a tick, summed like `counts`. The taper blurs a
        response over that width, so that not even the true plant explains all that it moves.
    """

    products: Complexes
    counts: Floats
    leaks: Floats

    @classmethod
    def of(cls, changes: Floats) -> "Spectra":
        """Of one unbroken stretch (rows, channels)."""
        n_rows, n = changes.shape
        products = np.zeros((len(NODES), 2 * n, 2 * n), complex)
        counts, leaks = np.zeros((2, len(NODES)))
        if n_rows >= _SHORTEST:
            taper, size = tukey(n_rows), fast_size(n_rows)
            independent = np.sum(taper**2) ** 2 / np.sum(taper**4) / size
            taper *= np.sqrt(independent / np.sum(taper**2))
            bins = np.fft.rfft((changes - changes.mean(axis=0)).T * taper, size)
            bounds = np.maximum(np.ceil(EDGES * size).astype(int), _LOWEST_BIN)
            counts = np.diff(bounds) * independent
            leaks = counts * np.sum(np.diff(taper) ** 2) / np.sum((2 * np.pi * taper) ** 2)
            bins = bins[:, : bounds[-1]]
            low, high = np.repeat(NODES * size, np.diff(bounds), axis=0).T
            share = np.zeros(bounds[-1])
            share[bounds[0] :] = (np.arange(bounds[0], bounds[-1]) - low) / (high - low)
            shared = np.vstack([bins * (1 - share), bins * share])
            conjugate = shared.conj().T
            for band in np.flatnonzero(counts):
                within = slice(bounds[band], bounds[band + 1])
                products[band] = shared[:, within] @ conjugate[within]
        return cls(products.reshape(-1, 2, n, 2, n), counts, leaks)

    def __add__(self, other: "Spectra") -> "Spectra":
        return Spectra(
            self.products + other.products, self.counts + other.counts, self.leaks + other.leaks
        )

    def mixed(self, weights: Floats) -> "Spectra":
        """Of the channels ``x @ weights``."""
        both, (n, m) = np.kron(np.eye(2), weights), weights.shape
        products = both.T @ self.products.reshape(-1, 2 * n, 2 * n) @ both
        return replace(self, products=products.reshape(-1, 2, m, 2, m))

    def with_mix(self, mix: Floats) -> "Spectra":
        """Of the first channel, and this mix of the others."""
        weights = np.zeros((len(mix) + 1, 2))
        weights[0, 0], weights[1:, 1] = 1, mix
        return self.mixed(weights)

    def spectrum(self, starts: NDArray[np.intp], channel: int = 0) -> Spectrum:
        """Of one channel's values, in these `groups`."""
        power = self.products[:, :, channel, :, channel].real.sum(axis=(1, 2))
        summed = CENTERS * self.counts, self.counts, power, ROUGHNESS * self.counts
        cycles, counts, power, roughness = np.add.reduceat(summed, starts, axis=1)
        return Spectrum(cycles / counts, counts, power / roughness + 1e-300)

    def guarded(self) -> "Spectra":
        """With noise added to the second channel, as much as it has of the first one's noise.

        Beyond the movement, a command is mostly the controller's answer to noise. A real log's
        jitter and skipped ticks make it seem to foretell that noise, ever so slightly, over
        thousands of bins. This keeps a plant from spending its gain on that.
        """
        starts, sums = self.groups(8), self.sums()
        is_beyond = self.spectrum(starts).is_beyond_movement.repeat(np.diff([*starts, len(NODES)]))
        added = is_beyond * abs(sums[:, 0, 1]) ** 2 / (sums[:, 0, 0].real + 1e-300)
        products = self.products.copy()
        products[:, :, 1, :, 1] += added[:, None, None] / 4
        return replace(self, products=products)

    def sums(self, responses: Complexes | None = None) -> Complexes:
        """(bands, signals, signals) of the signals ``responses[band, node, signal] @ x``.

        By default, of the channels themselves.
        """
        if responses is None:
            return self.products.sum(axis=(1, 3))
        size = 2 * self.products.shape[2]
        flat = responses.swapaxes(1, 2).reshape(len(NODES), -1, size)
        return flat @ self.products.reshape(-1, size, size) @ flat.conj().swapaxes(1, 2)

    def power(self, response: Complexes) -> Floats:
        """(bands,) of the signal ``response[band, node] @ x``."""
        return self.sums(response[:, :, None])[:, 0, 0].real

    @cached_property
    def sizes(self) -> Floats:
        """Of each channel's changes."""
        return np.sqrt(np.diag(self.sums().sum(axis=0).real))

    def groups(self, least: float) -> NDArray[np.intp]:
        """The first band of each run of bands that together hold `least` bins."""
        starts, held = [0], 0.0
        for band, count in enumerate(self.counts.tolist()):
            held += count
            if held >= least:
                starts.append(band + 1)
                held = 0.0
        return np.array(starts[:-1] or [0])


def explained(among: Complexes, cross: Complexes) -> Floats:
    """In each band, the power that signals (n, n) explain of one with which they have `cross`."""
    return (cross.conj() * (np.linalg.pinv(among, hermitian=True) @ cross)).real.sum(axis=(1, 2))


def tukey(n_rows: int) -> Floats:
    """A window that is level but for its ends."""
    taper, n_slope = np.ones(n_rows), int(n_rows * _TAPERED_SHARE / 2)
    taper[:n_slope] = np.sin(np.pi / 2 * (np.arange(n_slope) + 0.5) / n_slope) ** 2
    return np.minimum(taper, taper[::-1])


def fast_size(n_rows: int) -> int:
    """The next length that is a power of two times at most 16."""
    unit = 1 << max(n_rows.bit_length() - 4, 0)
    return -(-n_rows // unit) * unit
