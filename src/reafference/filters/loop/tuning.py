"""The response H to outside movement that serves the logged loop best, and keeps its margins.

Each candidate is a Wiener filter, weighted by how its error reaches the command and the movement.
Frequencies are in cycles a tick.
"""

from dataclasses import replace

import numpy as np

from reafference.filters.loop.closed_loop import ClosedLoop
from reafference.filters.loop.controller import fit_controller
from reafference.filters.loop.evidence import Evidence
from reafference.filters.loop.noise import Noise
from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import Complexes
from reafference.numerics.arrays import Bools, Floats

# The candidates: multiples of the least bandwidth, and the movement's weight over the command's.
_BANDWIDTHS, _BALANCES = np.array([1, 1.35, 1.8, 2.6]), np.geomspace(0.15, 80, 8)
_LEAST_BANDWIDTH, _LOAD_CORNER = 0.7, 0.2  # Of the crossover.
_DOUBT_AT_NOTCH, _OVER_PEAK = 0.022, 1.3
_WORTHS = np.array([0.65, 1])  # Of a gain in the command and in the movement.
_LEAST_GAIN = 1.8  # Over the best classic filter. Below it, one gain is bought with the other.
_OTHER_GAINS = (0.6, 1.5)
# Over the logged loop's: the movement under load, and any size with the learned plant and with each
# changed one. The first leaves room for a controller that the log shows poorly.
_MOST_LOAD, _MOST_SIZES = 1.14, np.array([1.5, 2.5, 2.5, 2.5])
# Where the old filter hid the controller by this factor, less is known of it. The Nyquist curve
# must there keep these distances from −1, and a share of them anywhere beyond the loop's band.
_HIDDEN, _LEAST_MARGINS = 1.6, np.array([[0.4], [0.12], [0.12], [0.12]])
_SHARE_BEYOND = 0.75
# Near the crossover this one is sought, since a loop's size grows only at the very edge.
_MARGIN_AT_HIGH_GAIN = 0.15
_HIGHEST_PEAK = 300  # Of a resonance that the log does not show, over the plant without it.
# A slow low-pass can hide a derivative term, which then seems to add this little lead. Without
# the setpoint, such a loop may get at most so many times the old filter's gain beyond its band.
_LITTLE_LEAD, _MOST_OPENING = 0.5, 3.0
_MAX_ROUNDS = 9


class Tuning:
    """The loop that a log shows: `logged` with its old filter, and `loop` without."""

    def __init__(self, plant: Plant, noise: Noise, evidence: Evidence) -> None:
        peaks = [*plant.resonances, *noise.vibrations[:1]]
        # Where the loop has gain and the plant is in doubt, a peak may be the loop's own.
        own = [f for f in noise.vibrations if evidence.at(f, evidence.doubts(1)) > _DOUBT_AT_NOTCH]
        tones = (t for t, f in zip(noise.tones, noise.vibrations, strict=True) if f not in own)
        noise = replace(noise, tones=tuple(tones))
        self.plant, self.noise, self.evidence = plant, noise, evidence
        self.controller = controller = fit_controller(evidence, plant, peaks)
        # Such a peak must pass, which is safe only if the old filter let all around it pass.
        self.is_safe = bool((abs(controller.old_filter(2 * np.array(own))) > 0.9).all())
        cycles: Floats = np.geomspace(evidence.pace / 2, 0.499, 60)
        gains = plant.response(cycles) * controller.response(cycles) * controller.old_filter(cycles)
        self.crossover = cycles[np.argmax((abs(gains[:-1]) > 1) & (abs(gains[1:]) <= 1)) + 1]
        # A calm log must not leave the filter deaf to the loads to come.
        least = max(_LEAST_BANDWIDTH * self.crossover, _OVER_PEAK * max(own, default=0))
        self.bandwidth = max(noise.bandwidth(plant), least)
        self.cycles = cycles = plant.frequencies(self.crossover, noise.vibrations)
        self.beyond = cycles > 3 * self.crossover
        self.steps, widths = np.expm1(2j * np.pi * cycles), np.gradient(cycles)
        load = noise.with_bandwidth(plant, self.bandwidth).movement(plant, cycles)
        movement = widths * load / (1 + (_LOAD_CORNER * self.crossover / cycles) ** 2)
        sensor = widths * noise.sensor(cycles)
        self.loop = ClosedLoop(plant, cycles, controller.response(cycles), movement, sensor)
        self.logged = self.loop.behind(controller.old_filter(cycles))
        effort = widths * evidence.at(cycles, evidence.effort) / noise.floor
        wanted = effort * abs(plant.response(cycles) * (1 + self.logged.gain)) ** 2
        self.moved = (wanted + movement) / abs(1 + self.loop.gain) ** 2
        self.classic = self.loop.classic_distances(self.moved, self.crossover, noise.vibrations[:1])
        self.safe_answer = self._safe_answer()

    def _safe_answer(self) -> Floats:
        """How far the loop may answer a reading, if all that the plant leaves is a resonance.

        That is little enough to keep a gain margin of 3, or about as far as the old loop did.
        """
        seen, cycles = self.evidence, self.cycles
        shown = seen.independent / np.where(seen.is_peak, 4, 1)  # A band dilutes a narrow peak.
        harmless = np.maximum(np.sqrt(seen.at(cycles, shown)) / 3, 1 / _HIGHEST_PEAK)
        withstood = seen.at(cycles, abs(seen.answer) + 2 * seen.answer_errors)
        old_filter = np.minimum(withstood**2 / self.loop.weights[1], 1)
        safe = np.maximum(harmless, withstood * (1 + old_filter / 2))
        return np.where(abs(self.logged.gain) > 0.7, np.inf, safe)

    def gain_if_late(self, loop: ClosedLoop, outside: Complexes) -> float:
        """Over the best classic filter, if the plant is a tick faster than the filter has it."""
        late = replace(loop, movement=loop.movement + self.moved * abs(self.steps) ** 2)
        return float(np.sqrt(np.prod(self.classic / late.distances(outside))))

    def wiener(
        self, loop: ClosedLoop, bandwidth: float, balances: Floats
    ) -> tuple[Complexes, Floats, Complexes]:
        """The roots of S, and for each balance P and H, where ``1 − H = δ A P / S``.

        That form takes in a constant load and the plant's own motion in full. S has the Kalman
        filter's poles and three for the weights, and P follows by least squares.
        """
        noise = self.noise.with_bandwidth(self.plant, bandwidth)
        corners = np.minimum([bandwidth, self.crossover, self.controller.derivative_corner], 0.3)
        poles = np.append(noise.kalman_poles(self.plant), np.expm1(-2 * np.pi * corners))
        fixed = self.steps * np.polyval(self.plant.denominator, self.steps)
        powers = np.vander(self.steps, len(poles) - self.plant.order).T
        terms = powers * (fixed / np.prod(self.steps - poles[:, None], axis=0))
        for_command, for_movement = loop.weights / self.classic[:, None] ** 2
        weights = for_command + balances[:, None] * for_movement
        missed = weights * loop.movement * noise.movement(self.plant, self.bandwidth)
        passed = weights * loop.noise
        for _ in range(_MAX_ROUNDS):
            normal = ((terms * (missed + passed)[:, None]) @ terms.conj().T).real
            free = np.linalg.solve(normal, (passed @ terms.real.T)[..., None])[..., 0]
            outside = 1 - free @ terms
            risks = abs(outside) * (np.sqrt(loop.weights[1]) / self.safe_answer)
            if risks.max() < 1:
                break
            passed = passed * np.clip(1.1 * risks, 1, 4) ** 3
        return poles, free, outside

    def best_in(self, loop: ClosedLoop) -> tuple[float, float, Bools]:
        """The best bandwidth and balance, and whether the plant and each changed one then hold."""
        bandwidths = self.bandwidth * _BANDWIDTHS
        outside = np.vstack([self.wiener(loop, b, _BALANCES)[2] for b in bandwidths])
        changes = np.array(np.broadcast_arrays(1, *_OTHER_GAINS, 1 / (1 + self.steps)))[:, None]
        returns = loop.returns(outside, changes)
        is_stable = self.plant.is_stable(self.cycles, returns)
        sizes, logged = loop.sizes(outside, changes), self.logged.sizes(1, 1)
        # An old loop that seems far worse than one with a perfect sensor is likelier a poor fit.
        load = sizes[1, 0] / min(logged[1], _MOST_LOAD * loop.sizes(1, 1)[1])
        size = np.where(is_stable, (sizes.T / logged).max(axis=-1).T, 1e3)
        gains = self.classic / loop.distances(outside)
        at_high_gain = abs(returns[2][:, self.cycles > self.crossover]).min(axis=-1, initial=1)
        costs = (
            -np.log(gains) @ _WORTHS
            + 4 * _excess(_LEAST_GAIN, gains).sum(axis=-1)
            + 100 * _excess(load, max(_MOST_LOAD, load.min()))
            + 30 * _excess(size, np.maximum(_MOST_SIZES, 1.02 * size.min(axis=1))[:, None]).sum(0)
            + 5 * _excess(_MARGIN_AT_HIGH_GAIN, at_high_gain)
        )
        best = int(np.argmin(costs))
        hidden = abs(loop.control) > _HIDDEN * abs(self.logged.control)
        margins = _LEAST_MARGINS * np.maximum(hidden, _SHARE_BEYOND * self.beyond)
        holds = is_stable[:, best] & (abs(returns[:, best]) >= margins).all(axis=1)
        holds[0] &= size[0, best] < 1.25 * _MOST_SIZES[0]
        holds &= not self._is_rash(loop, outside[best])
        return bandwidths[best // len(_BALANCES)], _BALANCES[best % len(_BALANCES)], holds

    @property
    def is_ambiguous(self) -> bool:
        """Whether a slower old filter and more derivative would fit the log as well."""
        is_light = self.crossover < _LITTLE_LEAD * self.controller.derivative_corner
        return bool(is_light and not self.evidence.has_setpoint)

    def _is_rash(self, loop: ClosedLoop, outside: Complexes) -> bool:
        if not (self.is_ambiguous and self.beyond.any()):
            return False
        is_opened = abs(outside * loop.control) > _MOST_OPENING * abs(self.logged.control)
        return bool(is_opened[self.beyond].mean() > 0.5)


def _excess(value: Floats | float, limit: Floats | float) -> Floats:
    return np.log(np.maximum(value / limit, 1)) ** 2
