"""Holding a learned filter to its target, whatever the other channels do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.core.stage import LARGEST, Stage
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, require_shapes
from reafference.numerics.jit import kernel
from reafference.numerics.lowpass import butterworth

# In periods of the cutoff: how long errors are remembered, and how fast the envelope falls.
MEMORY_PERIODS, ENVELOPE_PERIODS = 2.0, 1.0
# Looking ahead, a filter acts before the signal moves. Each sample of lead counts as this many.
SAMPLES_A_LEAD = 8
# The best share is multiplied by this, so that a filter that does well enough is left alone.
LENIENCE = 1.25
# The weight of the newest correction, which is doubted if large before hindsight can judge it.
SUSPICION = 0.04
# In envelopes: the largest correction that counts, and the most that past merit can excuse.
REACH, MERIT = 10.0, 1.5
# The correction moves at most this many times as fast as the plain low-pass has lately.
SLEW = 1.5


@kernel(inline="always")
def _across_seam(change: float, period: float) -> float:
    return change - period * ((change > period / 2) - (change < -period / 2))


@kernel(inline="always")
def _resonate(
    drive: float, level: float, speed: float, damping: float, stiffness: float
) -> tuple[float, float]:
    """The Butterworth's poles, in a form that stays exact in float however low the cutoff."""
    speed += drive - damping * speed - stiffness * level
    return level + speed, speed


_N_SETTINGS, _N_VALUES = 6, 14


@kernel(_nrt=False, fastmath={"contract"})
def _fade(
    settings: Floats, state: Floats, samples: Floats, learned: Floats, signals: Floats, out: Floats
) -> None:
    damping, stiffness, high_gain, forgetting, decay, lead = settings[:_N_SETTINGS]
    n_outputs, n_ahead, n_seen = out.shape[1], int(lead), int(state[0])
    for k in range(n_outputs):
        gain, period = settings[_N_SETTINGS + k], settings[_N_SETTINGS + n_outputs + k]
        own = state[1 + k * (_N_VALUES + 2 * n_ahead) :]
        last, lag, envelope, merit, power, applied = own[:6]
        level0, speed0, level1, speed1, level2, speed2, level3, speed3 = own[6:14]
        plains, corrections = own[_N_VALUES:], own[_N_VALUES + n_ahead :]
        for row in range(len(out)):
            if n_seen + row == 0:
                last = signals[0, k] if abs(signals[0, k]) < LARGEST else learned[0, k]
                plains[:n_ahead] = last
            signal = signals[row, k] if abs(signals[row, k]) < LARGEST else last
            step, last = _across_seam(signal - last, period), signal
            innovation = step - lag
            lag = (gain - 1) * innovation
            envelope = max(abs(innovation), envelope * decay)
            correction = learned[row, k] - signal - lag if abs(learned[row, k]) < LARGEST else 0.0
            correction = min(max(correction, -REACH * envelope), REACH * envelope)

            then_lag, then_correction = lag, correction
            if n_ahead:
                at = (n_seen + row) % n_ahead
                then_lag, then_correction = (
                    _across_seam(plains[at] - signal, period),
                    corrections[at],
                )
                plains[at], corrections[at] = signal + lag, correction
            before0, before1, before3 = speed0, speed1, speed3
            level0, speed0 = _resonate(then_correction, level0, speed0, damping, stiffness)
            level1, speed1 = _resonate(then_lag, level1, speed1, damping, stiffness)
            level2, speed2 = _resonate(step, level2, speed2, damping, stiffness)
            level3, speed3 = _resonate(high_gain * speed2, level3, speed3, damping, stiffness)
            offered = then_correction - damping * (before0 + speed0)
            needed = damping * (before1 + speed1) - then_lag - high_gain * (speed3 - before3)

            envelope = max(envelope, abs(needed))
            merit = min(merit + forgetting * (needed * offered - merit), (MERIT * envelope) ** 2)
            power += forgetting * (offered * offered - power)
            doubt = power + SUSPICION * correction * correction
            share = 1.0 if LENIENCE * merit >= doubt else max(LENIENCE * merit / doubt, 0.0)
            slew = SLEW * gain * envelope
            applied += min(max(share * correction - applied, -slew), slew)
            out[row, k] = signal + (lag + applied)
            if envelope < 1 / LARGEST:  # At rest, all would decay into slow subnormal numbers.
                lag = envelope = merit = power = applied = 0.0
                level0 = speed0 = level1 = speed1 = level2 = speed2 = level3 = speed3 = 0.0
        own[0], own[1], own[2], own[3], own[4], own[5] = last, lag, envelope, merit, power, applied
        own[6], own[7], own[8], own[9] = level0, speed0, level1, speed1
        own[10], own[11], own[12], own[13] = level2, speed2, level3, speed3
    state[0] += len(out)


@dataclass(frozen=True, eq=False)
class Fade(Stage):
    """An exponential average of each signal, plus the share of a learned correction that helps.

    The correction is the `learned` output less the average. The share is its least-squares weight
    against the average's recent error, within 0 and 1. That error needs the reference, which lies
    in the future. But with B the Butterworth low-pass and H its high-pass, the reference of s is
    B(z) B(1/z) s, and the all-pass G = B(z) / B(1/z) makes the error causal with its power intact::

        G (average − reference) = G (average − s) + H(z)² s

    So the share is judged by the signal alone, about half a period late. Until then, the envelope
    of the signal's recent changes limits the correction and how fast it moves.

    Attributes
    ----------
    learned, signals : Stage
        The filter, and what it smooths.
    gains : (n_outputs,)
        Each average's α.
    periods : (n_outputs,)
        Above 0 for a signal that wraps. The output is on the same side of the seam as the signal.
    cutoff_period : float
        In samples.
    lead : int
        By how many samples the filter looks ahead.
    """

    learned: Stage
    signals: Stage
    gains: Floats
    periods: Floats
    cutoff_period: float
    lead: int = 0

    kernel = staticmethod(_fade)
    template = "fade.c.jinja"

    def __post_init__(self) -> None:
        require_shapes(self, gains=(self.n_outputs,), periods=(self.n_outputs,))
        if self.signals.n_outputs != self.n_outputs or self.lead < 0:
            raise InputError("A fade needs a signal for each output, and cannot look back.")

    @property
    def parts(self) -> tuple[Stage, ...]:
        return self.learned, self.signals

    @property
    def n_inputs(self) -> int:
        return self.learned.n_inputs

    @property
    def n_outputs(self) -> int:
        return self.learned.n_outputs

    @property
    def state_size(self) -> int:
        return 1 + self.n_outputs * (_N_VALUES + 2 * self.lead)

    @property
    def settings(self) -> dict[str, float]:
        """The numbers that the kernel and the C share."""
        *_, a1, a2 = butterworth(self.cutoff_period)
        pace = self.cutoff_period + SAMPLES_A_LEAD * self.lead
        return {
            "damping": 1 - a2,
            "stiffness": 1 + a1 + a2,
            "high_gain": (1 - a1 + a2) / 4,
            "forgetting": 1 / (MEMORY_PERIODS * pace),
            "decay": 1 - 1 / (ENVELOPE_PERIODS * pace),
            "lenience": LENIENCE,
            "suspicion": SUSPICION,
            "reach": REACH,
            "merit": MERIT,
            "slew": SLEW,
        }

    @cached_property
    def constants(self) -> tuple[Floats]:
        shared = list(self.settings.values())[: _N_SETTINGS - 1]
        return (np.concatenate([shared, [self.lead], self.gains, self.periods]),)
