"""The controller and the old filter under which a log was recorded.

Both show in how the command answers noise and load, and in how the loop shapes the setpoint's
smooth spectrum. Any controller is described by the nearest PID, behind a low-pass and a notch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from reafference.filters.loop.evidence import Evidence
from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import Complexes
from reafference.numerics.arrays import Floats

# Of the logs of a controller's settings, around those of a typical one for its plant.
_SPREADS = np.array([1.2, 0.8, 1.2, 1.2, 1.0, np.inf, 1.5])
# Two kinds are typical: a light derivative term and filter, and a heavy one behind a slow filter.
# Each has its least lead, and its filter's lag, in radians at the crossover.
_LEADS, _LAGS = np.array([[0.1], [2.5]]), np.array([[0.3], [1.2]])
_HEAVY = 0.5  # By how much the second must fit better, as χ².
_NO_NOTCH, _USUAL_NOTCH = 0.01, 0.7
_FLAW = 0.04  # No controller is a PID more exactly than this.
_BEND, _RIPPLE = 0.7, 0.15  # Of the log of the setpoint's spectrum: in an octave, and in a band.
_SEEN, _MISSED = 5.0, 300.0  # χ²: for the fitted controller, and against a typical one.
_OFF = 30 * np.eye(7)[0]
_UNSTABLE = 1e4
_N_STARTS, _MAX_STEPS, _LARGEST_STEP, _CONVERGED = 2, 10, 0.7, 0.1


@dataclass(frozen=True)
class Controller:
    """One or many, by the logs of their `settings` (..., 7).

    Those are the gain, the integral and the derivative time, the low-pass's lag and its shape
    (0 for first order, 0.5 for a Butterworth), and the notch's period over 2π and its 1 / Q. Times
    are in ticks. `feedback` says how far the command's answer to noise confirms them.
    """

    sign: float
    settings: Floats
    feedback: Literal["seen", "faint", "absent"] = "seen"

    @cached_property
    def _values(self) -> Floats:
        return np.exp(np.moveaxis(self.settings, -1, 0))[..., None]

    @property
    def derivative_corner(self) -> float:
        """In cycles a tick, where the derivative term takes over."""
        return float(1 / (2 * np.pi * self._values[2, 0]))

    @property
    def direct_gain(self) -> float:
        """How much of a reading reaches the command at once, through the old low-pass."""
        gain, integral, derivative, lag, shape = self._values[:5, 0]
        return float(gain * (1 + 1 / integral + derivative) / (1 + 2 * lag + 4 * shape * lag**2))

    def response(self, cycles: Floats) -> Complexes:
        """From the filter's output to the next row's command, negated."""
        gain, integral, derivative = self._values[:3]
        back = np.exp(-2j * np.pi * cycles)
        terms = 1 + (1 / integral) * (1 / (1 - back)) + derivative * (1 - back)
        return terms * back * (self.sign * gain)

    def old_filter(self, cycles: Floats) -> Complexes:
        lag, shape, period, width = self._values[3:]
        turn = 2 * np.tan(np.pi * cycles)
        notch = 1 - (turn * period) ** 2
        low_pass = 1 - shape * (turn * lag) ** 2 + 1j * lag * turn
        return notch / (low_pass * (notch + 1j * width * period * turn))

    @property
    def old_roots(self) -> tuple[Complexes, Complexes]:
        """The old filter's zeros and poles in δ = z − 1."""
        lag, shape, period, width = self._values[3:, 0]
        zeros = np.array([1j, -1j]) / period
        poles = np.append(np.roots([shape * lag**2, lag, 1]), np.roots([period, width, 1 / period]))
        return np.append(zeros / (1 - zeros / 2), [-2, -2]), poles / (1 - poles / 2 + 0j)


def fit_controller(evidence: Evidence, plant: Plant, peaks: Sequence[float]) -> Controller:
    """By Gauss-Newton steps from typical controllers. The old filter may notch one of `peaks`.

    The log of an open loop gets a typical controller, since its filter will serve one.
    """
    misses = _Misses(evidence, plant)
    crossovers = np.minimum(misses.pace * np.geomspace(0.15, 6, 10), 0.1)
    notches = [(0.25, _NO_NOTCH), *((peak, _USUAL_NOTCH) for peak in peaks)]
    starts = np.concatenate([misses.typical(crossovers, *notch) for notch in notches], axis=1)
    order = np.argsort(misses.cost(starts))[:, :_N_STARTS, None]
    settings = starts = np.take_along_axis(starts, order, axis=1)
    for _ in range(_MAX_STEPS):
        found = misses(settings[..., None, :] + 1e-4 * np.eye(8, 7, -1))
        slopes = (found[..., 1:, :] - found[..., :1, :]) / 1e-4
        normal = slopes @ slopes.swapaxes(-1, -2) + np.eye(7)
        steps = np.linalg.solve(normal, slopes @ found[..., 0, :, None])[..., 0]
        sizes = abs(steps).max(axis=-1, keepdims=True)
        settings = settings - steps / np.maximum(sizes / _LARGEST_STEP, 1)
        if abs(steps[..., :4]).max() < _CONVERGED:
            break
    settings = np.concatenate([settings, starts], axis=1)
    costs = misses.cost(settings)
    light, heavy = (settings[kind, np.argmin(costs[kind])] for kind in (0, 1))
    usual = misses.usual[0, 0]
    with_none, with_usual, *fitted = misses.answer_costs(usual - _OFF, usual, light, heavy)
    is_seen = with_none - min(fitted) > max(_SEEN, with_none / 3)
    if not is_seen and with_usual - with_none > _MISSED:
        return Controller(misses.sign, usual, "absent")
    is_heavy = costs[0].min() - costs[1].min() > _HEAVY
    return Controller(misses.sign, heavy if is_heavy else light, "seen" if is_seen else "faint")


class _Misses:
    """How far controllers are from what the log shows and from the usual, in standard errors.

    The first axis of their settings is the kind: light or heavy.
    """

    def __init__(self, evidence: Evidence, plant: Plant) -> None:
        self.evidence, self.plant = evidence, plant
        self.pace = max(evidence.pace, evidence.cycles[:7].max())
        self.sign = float(np.sign(np.polyval(plant.numerator, 2 * self.pace)))
        self.usual = self.typical(np.array([1.3 * self.pace]), 0.25, _NO_NOTCH)
        self.response = plant.response(evidence.cycles)
        self.lively = np.flatnonzero(evidence.independent > evidence.commanded / 2)
        octaves = np.log2(evidence.cycles[self.lively] / evidence.cycles[self.lively[:1]])
        low, high = np.minimum.outer(octaves, octaves), np.maximum.outer(octaves, octaves)
        # A Gaussian process of any level and slope, whose slope wanders.
        covariance = 1e4 + 10 * low * high + _BEND**2 * low**2 * (high / 2 - low / 6)
        covariance += np.diag(1 / evidence.counts[self.lively] + _RIPPLE**2)
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T

    def typical(self, crossover: Floats, notch: float, width: float) -> Floats:
        """(kinds, crossovers, 7): settings that give this crossover with a good phase margin."""
        turn = 2 * np.pi * crossover
        rest = self.sign * self.plant.response(crossover) * np.exp(-1j * turn)
        lead = np.tan(np.clip(1.2 - np.pi / 2 - np.angle(1j * rest), 0.05, 1.25))
        gain, period = 1 / abs(rest * (1 + 1j * lead)), 0.5 / np.tan(np.pi * notch)
        derivative = np.maximum(lead + 0.1, _LEADS) / turn
        settings = gain, 7 / turn, derivative, _LAGS / turn, 0.4, period, width
        return np.log(np.stack(np.broadcast_arrays(*settings), -1))

    def __call__(self, settings: Floats) -> Floats:
        controller, seen = Controller(self.sign, settings), self.evidence
        gains = controller.response(seen.cycles) * controller.old_filter(seen.cycles)
        sensitivity = 1 / (1 + self.response * gains)
        answer = 1 - sensitivity
        flaw = _FLAW * np.minimum(abs(sensitivity), abs(answer) + abs(seen.answer) / 4)
        off = (answer - seen.answer) / (seen.answer_errors + flaw + 1e-12)
        setpoint = np.log(seen.effort[self.lively] / abs(sensitivity[..., self.lively]) ** 2)
        unusual = settings - np.expand_dims(self.usual[:, 0], tuple(range(1, settings.ndim - 1)))
        parts = _robust(off), _robust(setpoint @ self.whitening), unusual / _SPREADS
        return np.concatenate(parts, axis=-1)

    def answer_costs(self, *settings: Floats) -> Floats:
        """χ² beyond chance, where the plant's own error cannot look like an answer."""
        is_telling = np.repeat(self.evidence.independent < 10, 2)
        misses = self(np.array([settings] * 2))[0, :, : len(is_telling)]
        return misses**2 @ is_telling - is_telling.sum()

    def cost(self, settings: Floats) -> Floats:
        """The logged loop was stable."""
        controller, cycles = Controller(self.sign, settings), self.plant.frequencies(self.pace)
        gains = controller.response(cycles) * controller.old_filter(cycles)
        is_stable = self.plant.is_stable(cycles, 1 + self.plant.response(cycles) * gains)
        return np.sum(self(settings) ** 2, axis=-1) + _UNSTABLE * ~is_stable


def _robust(misses: Complexes | Floats) -> Floats:
    """Their squares grow only linearly beyond a few standard errors. Complex ones give two."""
    return (misses / np.sqrt(np.sqrt(1 + abs(misses) ** 2 / 6))).view(float)
