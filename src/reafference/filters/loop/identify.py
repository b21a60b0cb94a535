"""Search for the plant: its order, zeros, delay and mix of commands."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from reafference.filters.loop.likelihood import N_SHAPE, Bands, residuals
from reafference.filters.loop.mix import coherent_mix, refined_mix
from reafference.filters.loop.newton import descend, least_squares
from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import Spectra
from reafference.numerics.arrays import Floats

Shapes = tuple[tuple[int, int], ...]

# (poles, zeros): lags and integrators, a lead or a spring's speed, and a flexible mode.
SHAPES = ((1, 0), (2, 0), (3, 0), (2, 1), (3, 1), (4, 0), (4, 2), (5, 2))

_FIRST_DELAYS = np.array([0.0, 1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200])
# In ticks. A long delay turns the phase too fast for the upper bands, where a resonance has gain.
_MOST_DELAY, _MOST_DELAY_IF_RINGING = 250.0, 24.0
# What a pole must gain, in nats: at least, for each nat of evidence, and for each bin of the logs.
_LEAST_PRICE, _PRICE_A_NAT, _PRICE_A_BIN = 10, 0.005, 0.0006


@dataclass(frozen=True)
class Candidate:
    """A local maximum of the likelihood.

    `left` is the residual's power in each group. `nats` is the log of the likelihood over no plant
    at all, for noise of any spectrum, and `cost` has the prior too.
    """

    order: int
    n_zeros: int
    theta: Floats
    left: Floats
    nats: float
    cost: float

    @property
    def delay(self) -> float:
        return float(self.theta[self.order + self.n_zeros + 1])

    @cached_property
    def plant(self) -> Plant:
        at = self.order + self.n_zeros + 1
        return Plant(
            denominator=np.append(self.theta[: self.order], 1)[::-1],
            numerator=self.theta[self.order : at][::-1],
            delay=self.delay,
            mix=np.ones(1),
        )


def identify(spectra: Spectra, least_delay: float) -> tuple[Plant, float]:
    """The plant from the other channels to the first, and the evidence for it in nats."""
    mix: Floats = np.ones(1)
    if spectra.products.shape[2] > 2:
        mix = coherent_mix(spectra)
        for _ in range(2):
            rough = _search(Bands.of(spectra.with_mix(mix).guarded()), least_delay, ((2, 0),), 1)
            mix = refined_mix(spectra, replace(rough.plant, mix=mix))
    best = _best(spectra.with_mix(mix), least_delay)
    return replace(best.plant, mix=mix), best.nats


def _best(spectra: Spectra, least_delay: float) -> Candidate:
    """The guard picks the shape. It would also shrink the gain, so it is lifted if that is safe:
    for a plant that falls off fast, with no zero that could follow a log's flaws."""
    best = _search(Bands.of(spectra.guarded()), least_delay, SHAPES, 2)
    if best.n_zeros:
        return best
    bands = Bands.of(spectra)
    free = _fitted(bands, best.theta, best.order, best.n_zeros, least_delay)
    return best if _rings_unexcited(bands, free) else free


def _search(bands: Bands, least_delay: float, shapes: Shapes, n_sweeps: int) -> Candidate:
    """Each fit starts from least squares, weighted by the best noise so far."""
    x, corner = abs(bands.z - 1) ** 2, _typical_turn(bands)
    noise, best = bands.powers, None
    found: dict[tuple[int, int], Candidate] = {}
    for sweep in range(n_sweeps):
        for order, n_zeros in shapes:
            if best is None or (order < 3 and not n_zeros):
                delays = _FIRST_DELAYS[_FIRST_DELAYS * corner < 3]
            else:
                delays = best.delay * np.array([0, 0.5, 1] if sweep else [0.0])
            weights = bands.counts / (noise * bands.mean((x + corner**2) ** order))
            start = _start(bands, weights, np.unique(delays.clip(least_delay)), order, n_zeros)
            fit = _fitted(bands, start, order, n_zeros, least_delay)
            known = found.get((order, n_zeros))
            if (known and known.cost <= fit.cost) or (found and _rings_unexcited(bands, fit)):
                continue
            found[order, n_zeros] = fit
            if best is None or fit.cost < best.cost:
                best, a = fit, np.polyval(fit.plant.denominator, bands.z - 1)
                noise = fit.left / bands.mean(abs(a) ** 2)
    nats = max(candidate.nats for candidate in found.values())
    price = max(_LEAST_PRICE, _PRICE_A_NAT * nats, _PRICE_A_BIN * bands.counts.sum())
    # A zero costs more than a pole: it lets a plant keep its gain where no setpoint has tried it.
    return min(found.values(), key=lambda c: c.cost + price * (c.order + 2 * c.n_zeros))


def _start(bands: Bands, weights: Floats, delays: Floats, order: int, n_zeros: int) -> Floats:
    theta, powers = least_squares(bands, weights, delays, order, n_zeros)
    x, power = abs(bands.z - 1) ** 2, powers / bands.counts
    white = bands.mean(x * abs(np.polyval(np.append(theta[:order], 1)[::-1], bands.z - 1)) ** 2)
    n_low, low_x = len(power) // 5 + 1, bands.mean(x)
    load, floor = median(power[:n_low].tolist()), median((power / white)[-3 * n_low :].tolist())
    theta[-N_SHAPE:] = np.log([load, low_x[0], 0.1 * load / low_x[n_low - 1], floor])
    return theta


def _fitted(bands: Bands, start: Floats, order: int, n_zeros: int, least_delay: float) -> Candidate:
    most_delay = _MOST_DELAY if order < 4 and not n_zeros else _MOST_DELAY_IF_RINGING
    start = start.copy()
    start[order + n_zeros + 1] = min(start[order + n_zeros + 1], most_delay)
    theta, cost = descend(bands, start, order, n_zeros, least_delay, most_delay)
    left = residuals(bands, theta, order, n_zeros)[:, 0, 0]
    nats = float(bands.counts @ np.log(bands.powers / left))
    return Candidate(order, n_zeros, theta, left, nats, cost)


def _rings_unexcited(bands: Bands, fit: Candidate) -> bool:
    """Whether it has a resonance above all that the command moves. That one fits a vibration."""
    if not len(ringing := fit.plant.ringing):
        return False
    idle = fit.theta.copy()
    idle[fit.order : fit.order + fit.n_zeros + 1] = 0
    without = residuals(bands, idle, fit.order, fit.n_zeros)[:, 0, 0]
    moved = np.angle(bands.z[(without > 1.5 * fit.left)[bands.group]])
    return bool(abs(ringing).max() > 1.2 * moved.max(initial=0))


def _typical_turn(bands: Bands) -> float:
    """A typical frequency of the movement, in radians a tick."""
    turns = bands.mean(np.angle(bands.z))
    return float(np.exp(np.average(np.log(turns), weights=bands.powers / turns**2)))
