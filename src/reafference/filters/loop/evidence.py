"""Whether a log determines the plant where the loop depends on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import MOST_BINS, NODES, Complexes, Spectra, explained
from reafference.numerics.arrays import Bools, Floats

_BINS_IN_GROUP = 8
_FIRST = np.array([[1], [0]])  # Of a band's nodes.
_LEAST_NATS, _LEAST_PLAIN_NATS = 50, 25
_MOST_EFFORT = 0.7
_PRIOR_SPREAD = 0.5
_PEAK_OF_LOOP = 1.5


@dataclass(frozen=True)
class Evidence:
    """How the commanded movement G u relates to the rest, y − G u, in bands of `counts` bins.

    Attributes
    ----------
    commanded, independent
        Its power over the rest's: all of it, and the part that is no answer to the rest. Only that
        part shows the plant.
    answer, answer_errors
        Its answer to the rest, negated: the logged loop's complementary sensitivity T.
    effort
        The spectrum of the command's independent part.
    """

    cycles: Floats
    counts: Floats
    commanded: Floats
    independent: Floats
    answer: Complexes
    answer_errors: Floats
    effort: Floats
    is_peak: Bools
    has_setpoint: bool = False

    @classmethod
    def of(cls, spectra: Spectra, plant: Plant) -> "Evidence":
        """The channels are the target and the plant's mix of commands."""
        starts, rest = spectra.groups(_BINS_IN_GROUP), plant.residual(NODES)
        # The rest at each node apart, since the controller's answer varies within a band.
        signals = [rest * [0, -1], rest * _FIRST, rest * (1 - _FIRST)]
        sums = np.add.reduceat(spectra.sums(np.stack(signals, 2)), starts)
        power, cross, among = sums[:, 0, 0].real, sums[:, 1:, :1], sums[:, 1:, 1:]
        noise = among.sum(axis=(1, 2)).real + 1e-12 * power + 1e-300
        independent = np.maximum(power - explained(among, cross), 0)
        reading, command = (spectra.spectrum(starts, channel) for channel in (0, 1))
        return cls(
            cycles=reading.cycles,
            counts=reading.counts,
            commanded=power / noise,
            independent=independent / noise,
            answer=-cross.sum(axis=(1, 2)).conj() / noise,
            answer_errors=np.sqrt(independent / (2 * reading.counts * noise)),
            effort=command.power * independent / (power + 1e-300),
            is_peak=reading.is_peak,
        )

    def given_setpoint(self, spectra: Spectra, plant: Plant) -> "Evidence":
        """With the far surer `answer` from spectra that have the setpoint as a third channel."""
        rest = np.pad(plant.residual(NODES), ((0, 0), (0, 0), (0, 1)))
        wanted = rest[..., 1:2] * [0, 0, 1]
        signals = [rest * [0, -1, 0], rest, wanted * _FIRST, wanted * (1 - _FIRST)]
        sums = np.add.reduceat(spectra.sums(np.stack(signals, 2)), spectra.groups(_BINS_IN_GROUP))
        inverse = np.linalg.pinv(sums[:, 2:, 2:], hermitian=True)
        left = sums[:, :2, :2] - sums[:, :2, 2:] @ inverse @ sums[:, 2:, :2]
        noise = abs(left[:, 1, 1]) + 1e-12 * abs(sums[:, 0, 0]) + 1e-300
        answer = left[:, 0, 1] / (-noise + 0j)
        errors = np.sqrt(abs(left[:, 0, 0] / noise - abs(answer) ** 2) / (2 * (self.counts - 3)))
        return replace(self, answer=answer, answer_errors=errors, has_setpoint=True)

    def shows_plant(self, nats: float) -> bool:
        """Whether a plant that is this likely also has a band where the excitation is plain.

        Flaws in a log can imitate a faint excitation, and a vibration can imitate a strong one.
        """
        is_plain = (self.independent > 1) & ~self.is_peak
        plain_nats = self.counts @ (np.log1p(self.independent) * is_plain)
        return bool(nats > _LEAST_NATS and plain_nats > _LEAST_PLAIN_NATS)

    def at(self, cycles: Floats | float, values: Floats) -> Floats:
        """Positive `values` of the bands, at other frequencies."""
        logs = np.log(values + 1e-15 * values.max())
        return np.exp(np.interp(np.log(cycles), np.log(self.cycles), logs))

    @property
    def pace(self) -> float:
        """About the loop's crossover, or less: where the setpoint works the command hardest."""
        in_octave = self.cycles * self.effort * (self.independent > 0.3) * ~self.is_peak
        in_octave = np.convolve(in_octave, np.ones(3), "same")
        return float(self.cycles[np.argmax(in_octave > _MOST_EFFORT * in_octave.max())])

    @cached_property
    def spread(self) -> Floats:
        """The standard deviation of the plant's response, as a share of it.

        The error may be any smooth causal one, since a log that hides a lag also hides the need
        for it: a sum of lags at all frequencies, with Fisher's information from the excitation.
        """
        corners = np.geomspace(self.cycles[0], 2, int(np.log2(2 / self.cycles[0])))
        errors = _PRIOR_SPREAD / (1 + 1j * self.cycles[:, None] / corners)
        weights = 2 * np.minimum(self.counts, MOST_BINS) * self.independent
        information = np.eye(len(corners)) + ((errors.conj().T * weights) @ errors).real
        return np.sqrt((errors.conj().T * np.linalg.solve(information, errors.T)).real.sum(axis=0))

    def doubts(self, reliance: Floats | float) -> Floats:
        """`spread`, where the loop has gain and the filter has `reliance` on the plant.

        That is |1 − H|, with H the response to outside movement. The loop is stable while
        ``|T (1 − H) ΔG / G| < 1``, and T is no larger than the root of `commanded`.
        """
        return self.spread * reliance * np.minimum(np.sqrt(self.commanded), _PEAK_OF_LOOP)
