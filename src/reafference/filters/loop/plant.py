"""How a mix of the commands moves one sensor: a transfer function of low order, with a delay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.frozen import Frozen
from reafference.filters.loop.spectra import Complexes
from reafference.numerics.arrays import Bools, Floats

_RINGING = 0.4  # A damping ratio.
_AROUND = np.array([-4, -2, -1, -0.4, 0, 0.4, 1, 2, 4])


@dataclass(frozen=True, eq=False)
class Plant(Frozen, kind="plant"):
    """``A(δ) y = B(δ) z ((z + 1)/2)^(r − 1) z^−delay (mix @ u)``, with δ = z − 1.

    u holds the last commands sent, and r is the excess of poles over zeros; the factors after B are
    those of a command that is held for a tick. In δ, slow poles keep their precision.

    Attributes
    ----------
    denominator, numerator : A and B, highest power first. A is monic.
    delay : float
        In ticks. A fraction is shared between the two nearest ticks.
    mix : (n_commands,)
    """

    denominator: Floats
    numerator: Floats
    delay: float
    mix: Floats

    @property
    def order(self) -> int:
        return len(self.denominator) - 1

    @property
    def held(self) -> Floats:
        """B with the factors after it, but for the whole ticks of the delay."""
        held = np.convolve(self.numerator, [1 - self.delay % 1, 1])
        for _ in range(self.order - len(self.numerator)):
            held = np.convolve(held, [0.5, 1])
        return held

    def response(self, cycles: ArrayLike) -> Complexes:
        """From the mix to the sensor, at frequencies in cycles a tick."""
        z = np.exp(2j * np.pi * np.asarray(cycles))
        ratio = np.polyval(self.held, z - 1) / np.polyval(self.denominator, z - 1)
        return ratio * z ** -int(self.delay)

    def residual(self, cycles: Floats) -> Complexes:
        """(*frequencies, 1 + n_commands): from the sensor and the commands to ``A y − B u``.

        That holds only load and noise, whatever the controller does.
        """
        a = np.polyval(self.denominator, np.expm1(2j * np.pi * cycles))[..., None]
        return np.concatenate([a, -a * self.response(cycles)[..., None] * self.mix], axis=-1)

    def poles(self, rate: float) -> Complexes:
        """In 1/s, slowest first."""
        return _continuous(self.denominator, rate)

    def zeros(self, rate: float) -> Complexes:
        return _continuous(self.numerator, rate)

    @cached_property
    def ringing(self) -> Complexes:
        """One of each pair of lightly damped poles, in 1/tick."""
        poles = self.poles(rate=1)
        return poles[(abs(poles.real) < _RINGING * abs(poles)) & (poles.imag > 0)]

    @property
    def resonances(self) -> Floats:
        """In cycles a tick."""
        return np.minimum(self.ringing.imag / (2 * np.pi), 0.49)

    def frequencies(self, crossover: float, peaks: Sequence[float] = ()) -> Floats:
        """Enough of them to follow a loop around this plant, with its resonances and `peaks`."""
        resonant = self.resonances + np.outer(_AROUND, self.ringing.real) / (2 * np.pi)
        spaced = np.geomspace(crossover / 100, 0.499, 100)
        every = [spaced, resonant.ravel(), np.outer(1 + 0.05 * _AROUND, peaks).ravel()]
        return np.unique(np.concatenate(every).clip(spaced[0], spaced[-1]))

    def is_stable(self, cycles: Floats, returns: Complexes) -> Bools:
        """By Nyquist's criterion, for a loop with an integrator and these return differences.

        Each pair of unstable poles takes a turn from the characteristic function's phase. A slow
        real pole takes up to half of one, and no filter has any say in it.
        """
        z = np.exp(2j * np.pi * cycles)
        whole = returns * (np.polyval(self.denominator, z - 1) * (z - 1) / z ** (self.order + 1))
        turned = np.angle(whole[..., 1:] * whole[..., :-1].conj()).sum(axis=-1)
        return (turned > -1.6 * np.pi) & (returns[..., -1].real > 0)

    def in_units(self, target: float, commands: Floats) -> "Plant":
        """From a plant for the target and the commands divided by these units.

        The largest weight of the mix becomes 1.
        """
        mix = self.mix / commands
        largest = mix[np.argmax(abs(mix))]
        return replace(self, numerator=self.numerator * target * largest, mix=mix / largest)


def _continuous(polynomial: Floats, rate: float) -> Complexes:
    roots = rate * np.log(1 + np.roots(polynomial).astype(complex) + 1e-300)
    return roots[np.argsort(abs(roots))]
