"""What the command does not explain, as outside movement, white noise and vibration."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import MOST_BINS, NODES, STEPS, Complexes, Spectra, Spectrum
from reafference.numerics.arrays import Floats

_CYCLES = np.geomspace(1e-5, 0.5, 600)
_BINS_IN_GROUP = 8
_MAX_TONES = 2
_QUALITIES = (3, 7, 16)
_NATS_A_TONE = 15
_VIBRATION_OVER_LOAD = 0.3  # Where the floor is a smaller share of the load, a peak is movement.


@dataclass(frozen=True)
class Noise:
    """The spectrum of ``y − G u``, for white noise its variance. With x = |z − 1|², it is

    ``polyval(load, x) / (x |A|²) + floor + Σ size / |D|²``, summed over the `tones` (size, D).

    The load is a random walk that may enter anywhere in the plant, and D is a resonance in δ.
    `misfit` is how far the true spectrum strays from this one but for its peaks, as an RMS log.
    """

    load: Floats
    floor: float
    tones: tuple[tuple[float, Floats], ...]
    misfit: float = 0.0

    def movement(self, plant: Plant, cycles: Floats | float) -> Floats:
        """The spectrum of the outside movement, over the floor."""
        steps = np.expm1(2j * np.pi * cycles)
        x, a = abs(steps) ** 2, np.polyval(plant.denominator, steps)
        return np.polyval(self.load, x) / (x * abs(a) ** 2 * self.floor)

    def bandwidth(self, plant: Plant) -> float:
        """Where the outside movement sinks below the floor, in cycles a tick."""
        return float(_CYCLES[self.movement(plant, _CYCLES) >= 1].max(initial=_CYCLES[0]))

    def with_bandwidth(self, plant: Plant, cycles: float) -> "Noise":
        return replace(self, load=self.load / self.movement(plant, min(cycles, 0.5)))

    def sensor(self, cycles: Floats) -> Floats:
        """The spectrum of the white noise and the tones, over the floor."""
        steps = np.expm1(2j * np.pi * cycles)
        tones = [size / abs(np.polyval(d, steps)) ** 2 for size, d in self.tones]
        return sum(tones, np.full(cycles.shape, self.floor)) / self.floor

    def kalman_poles(self, plant: Plant) -> Complexes:
        """In δ: the stable factor of the spectrum."""
        tones, sensor = np.ones(1), np.array([self.floor])
        for size, resonance in self.tones:
            square = _squared(resonance)
            sensor = np.polyadd(np.convolve(sensor, square), size * tones)
            tones = np.convolve(tones, square)
        through_plant = np.convolve(sensor, np.append(_squared(plant.denominator), 0))
        x = np.roots(np.polyadd(through_plant, np.convolve(self.load, tones))).astype(complex)
        # x = −δ²/(1 + δ) has two solutions, of which one is stable.
        both = (-x + np.array([[1], [-1]]) * np.sqrt(x * (x - 4))) / 2
        return np.where(abs(1 + both[0]) < abs(1 + both[1]), both[0], both[1])

    @cached_property
    def vibrations(self) -> list[float]:
        """The tones' frequencies, in cycles a tick."""
        return [abs(np.angle(1 + np.roots(d)[0])) / (2 * np.pi) for _, d in self.tones]


def fit_noise(spectra: Spectra, plant: Plant) -> Noise:
    """By Whittle's likelihood. The channels are the target and the plant's mix of commands."""
    starts = spectra.groups(_BINS_IN_GROUP)
    counts = np.add.reduceat(spectra.counts, starts)
    power = np.add.reduceat(spectra.power(plant.residual(NODES)), starts)

    def share(at_nodes: Floats) -> Floats:
        """Of each group's power."""
        return np.add.reduceat(at_nodes.mean(axis=-1) * spectra.counts, starts, axis=-1) / power

    a, x = np.polyval(plant.denominator, STEPS), abs(STEPS) ** 2
    white = x * abs(a) ** 2
    shapes = share(np.array([*(x**k for k in range(plant.order - 1, -1, -1)), white]))
    slope = a * (plant.response(NODES + 1e-7) - plant.response(NODES)) / 1e-7
    blurred = spectra.power(slope[..., None] * [0, 1]) * spectra.leaks / (spectra.counts + 1e-300)
    leak = np.add.reduceat(blurred, starts) / power
    spectrum = Spectrum(share(NODES) * power / counts, counts, 1 / shapes[-1])
    # A sensor's own low-pass would drag the floor down, and a strong vibration would pass for load.
    weights = np.minimum(counts, MOST_BINS) * ~spectrum.is_rolled_off
    smooth = weights * ~spectrum.is_peak
    sizes = _fit(shapes, smooth, leak)[0]
    model = sizes @ shapes + leak
    misfit = float(np.sqrt(max(np.average(np.log(model) ** 2 - 1 / counts, weights=smooth), 0)))
    # An observer needs a load and a floor: one that is too faint is put at the edge of showing.
    sizes[-2:] = np.maximum(sizes[-2:], 0.3 / (shapes[-2:] / model).max(axis=1))
    moved = sizes[:-1] @ shapes[:-1] + leak
    weights *= sizes[-1] * shapes[-1] > _VIBRATION_OVER_LOAD * moved
    floor, tones = _fit_tones(
        lambda resonance: share(white / abs(np.polyval(resonance, STEPS)) ** 2),
        sizes[-1],
        spectrum.cycles,
        weights,
        moved,
    )
    return Noise(sizes[:-1], floor, tones, misfit)


def _fit_tones(
    shape: Callable[[Floats], Floats], floor: float, cycles: Floats, weights: Floats, moved: Floats
) -> tuple[float, tuple[tuple[float, Floats], ...]]:
    """The floor again, and the tones above it. `shape` gives that of noise through 1 / D."""
    sizes, shapes, resonances = np.array([floor]), shape(np.ones(1))[None], []
    for _ in range(_MAX_TONES):
        model = sizes @ shapes + moved
        excess = np.where((weights > 0) & (cycles < 0.48), 1 / model - 1, 0).clip(0)
        if excess.max() < 1:
            break
        near = slice(max(int(np.argmax(excess)) - 2, 0), np.argmax(excess) + 3)
        center = float(np.average(cycles[near], weights=excess[near] ** 2))
        trials = []
        for quality in _QUALITIES:
            resonance = _resonance(center, quality)
            more = np.vstack([shapes, shape(resonance)])
            trials.append((*_fit(more, weights, moved), more, resonance))
        found, cost, more, resonance = min(trials, key=lambda trial: trial[1])
        if cost > weights @ (np.log(model) + 1 / model) - _NATS_A_TONE:
            break
        sizes, shapes = found, more
        resonances.append(resonance)
    return float(max(sizes[0], floor / 5)), tuple(zip(sizes[1:], resonances, strict=True))


def _fit(shapes: Floats, weights: Floats, known: Floats) -> tuple[Floats, float]:
    """Sizes > 0 for which ``sizes @ shapes + known`` is likeliest to be 1, and the cost."""
    from scipy.optimize import nnls  # Every fit looks for feedback, and few get this far.

    sizes = 1 / np.sort(shapes)[:, 9 * shapes.shape[1] // 10]
    for _ in range(10):
        root = np.sqrt(weights) / (sizes @ shapes + known)
        scaled = shapes * root
        norms = np.linalg.norm(scaled, axis=1)
        found = nnls(scaled.T / norms, root * (1 - known))[0] / norms
        sizes = 0.9 * found + 0.1 * sizes  # Undamped, Fisher's scoring can swing for ever.
    model = sizes @ shapes + known
    return sizes, float(weights @ (np.log(model) + 1 / model))


def _resonance(cycles: float, quality: float) -> Floats:
    pole = np.exp(2 * np.pi * cycles * (1j - 0.5 / quality)) - 1
    return np.array([1, -2 * pole.real, abs(pole) ** 2])


def _squared(polynomial: Floats) -> Floats:
    """|p(δ)|² on the unit circle, in x = |δ|². For a root r, |δ − r|² = (1 + r) x + r²."""
    return reduce(np.convolve, [np.array([1 + r, r * r]) for r in np.roots(polynomial)]).real
