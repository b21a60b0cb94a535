"""The gait network of the paper's section 2.4: accelerometers in, servo angles out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from reafference.errors import InputError
from reafference.numerics.arrays import Floats
from reafference.sim.humanoid import STANDING, both, pose
from reafference.sim.sensors import CHANNELS, FILTER_CHANNELS, RATE, columns

INPUT_WEIGHT = 1.25
SETTLE_TICKS, KICK_TICKS, KICK = 30, 40, 0.8
STEP_THRESHOLD = 0.3
HIP_ROLL = -0.36  # rad per unit of motor signal. It is fixed, so that jitter compares across gaits.
LEAD_RATE = 0.25


@dataclass(frozen=True)
class Weights:
    """The network's weights. The defaults were set with `LeakyIntegrators` in the loop.

    The motor signal is ``size * tanh(gain * (y + lead * (y − recent mean of y)))``, where y is the
    filter's output. `ankle`, `lift` and `swing` are in rad per unit of it. The legs swing with its
    leaky mean, which takes the share `swing_rate` from each tick. `lean` tips the whole robot
    forward at its ankles, in rad.
    """

    gain: float = 1.0
    lead: float = 0.0
    size: float = 1.0
    ankle: float = 0.07
    lift: float = 0.05
    swing: float = 0.30
    swing_rate: float = 0.05
    lean: float = 0.0

    @property
    def synergies(self) -> Floats:
        """Servo angles (4, servos) per unit of sway, left lift, right lift and swing."""
        return np.array(
            [
                both(hip_roll=HIP_ROLL, ankle_roll=self.ankle),
                self.lift * pose(l_hip_pitch=-1, l_knee=2, l_ankle_pitch=-1),
                self.lift * pose(r_hip_pitch=-1, r_knee=2, r_ankle_pitch=-1),
                self.swing * both(mirrored=True, hip_pitch=-1, ankle_pitch=1),
            ]
        )


USUAL_WEIGHTS = Weights()


class Steppable(Protocol):
    """A model's stream, or the user's own: one sample of its channels in, one number out."""

    def step(self, x: Floats, /) -> float | Floats: ...

    def reset(self) -> None: ...


class Streamable(Protocol):
    def stream(self) -> Steppable: ...


Runnable = Steppable | Streamable


def mix(sensors: Floats) -> Floats:
    """Return the input neuron's value, from the coronal shoulder sensors.

    ``sensors`` is one sample or (rows, channels), in the order of ``CHANNELS``.
    """
    return np.tanh(INPUT_WEIGHT * (sensors[..., 1] + sensors[..., 3]))


class Unfiltered:
    """The sensor mix as it is."""

    def step(self, x: Floats) -> float:
        return float(mix(x))

    def reset(self) -> None:
        pass


class LeakyIntegrators:
    """The paper's IIR filter: the sensor mix through two leaky tanh neurons in parallel.

    `fast` and `slow` are the shares that the neurons take from each new sample.
    """

    def __init__(self, fast: float = 0.3, slow: float = 0.15) -> None:
        self._shares, self._fast, self._slow = (fast, slow), 0.0, 0.0

    def step(self, x: Floats) -> float:
        drive, (fast, slow) = float(mix(x)), self._shares
        self._fast = math.tanh((1 - fast) * self._fast + fast * drive)
        self._slow = math.tanh((1 - slow) * self._slow + slow * drive)
        return 0.65 * (self._fast + self._slow)

    def reset(self) -> None:
        self._fast = self._slow = 0.0


def as_stream(model: Runnable) -> Steppable:
    """Return a fitted model's stream, or the argument if it is a stream already."""
    stream = model.stream() if hasattr(model, "stream") else model
    if not (hasattr(stream, "step") and hasattr(stream, "reset")):
        raise InputError(f"Expected step(x) and reset(), or stream(); got {model!r}.")
    return stream


def replay(filter: Runnable, sensors: Floats) -> Floats:
    """Return the output of a stream or fitted filter on recorded rows, from its reset state."""
    stream = as_stream(filter)
    stream.reset()
    return np.array([np.asarray(stream.step(row)).item() for row in sensors])


@dataclass
class Command:
    """What the network is about to ask of the servos. A reflex may change it."""

    sway: float
    """The motor signal, -1 to 1. Positive while the weight is on the right foot."""
    stride: float
    """0 sways on the spot, 1 takes full steps."""
    posture: Floats
    """Servo angles (rad) around which the robot sways and steps. Replace it, do not write to it."""


class Reflex(Protocol):
    """Sees all sixteen readings on each tick, and may change the network's command."""

    def step(self, sensors: Floats, command: Command, /) -> None: ...

    def reset(self) -> None: ...


class GaitNetwork:
    """Sways the robot from foot to foot on what its filter makes of the accelerometers.

    The robot settles for 0.3 s and is then swayed once to each side. After that kick no clock is
    involved: the sway lives only as long as the sensors feed it.
    """

    def __init__(
        self,
        filter: Runnable | None = None,
        channels: Sequence[str] = CHANNELS,
        reflexes: Sequence[Reflex] = (),
        stepping: bool = True,
        weights: Weights = USUAL_WEIGHTS,
    ) -> None:
        self._filter = LeakyIntegrators() if filter is None else as_stream(filter)
        self._columns = columns(channels, FILTER_CHANNELS)
        self._known = np.zeros(len(FILTER_CHANNELS))
        self._weights, self._synergies = weights, weights.synergies
        self._posture = STANDING + both(ankle_pitch=-weights.lean)
        self._reflexes, self._stepping = reflexes, stepping
        self.reset()

    def reset(self) -> None:
        self._filter.reset()
        for reflex in self._reflexes:
            reflex.reset()
        self._tick, self._stride, self._swing, self._recent = -SETTLE_TICKS, 0.0, 0.0, 0.0
        self._on_the_bus = Command(0.0, 0.0, STANDING)
        self.sway = 0.0

    def step(self, sensors: Floats) -> Floats:
        """Take the sixteen readings and return the servo angles, which lag by one tick of bus."""
        command = self._decide(sensors)
        for reflex in self._reflexes:
            reflex.step(sensors, command)
        command, self._on_the_bus = self._on_the_bus, command
        sway = self.sway = command.sway
        self._swing += self._weights.swing_rate * (sway - self._swing)
        lift, swing = command.stride * sway, command.stride * self._swing
        amounts = sway, max(lift, 0.0), max(-lift, 0.0), swing
        return command.posture + np.dot(amounts, self._synergies)

    def _decide(self, sensors: Floats) -> Command:
        self._known[:-1], self._known[-1] = sensors, self._on_the_bus.sway
        output = np.asarray(self._filter.step(self._known[self._columns]))
        if output.size != 1 or not math.isfinite(output.item()):
            raise InputError(f"The gait's filter must return one finite number, got {output}.")
        y, weights = output.item(), self._weights
        self._recent += LEAD_RATE * (y - self._recent)
        sway = math.tanh(weights.gain * (y + weights.lead * (y - self._recent)))
        if self._tick < KICK_TICKS:
            sway = KICK * math.sin(2 * math.pi * max(self._tick, 0) / KICK_TICKS)
            self._tick += 1
        elif self._stepping and (self._stride > 0 or abs(sway) > STEP_THRESHOLD):
            self._stride = min(1.0, self._stride + 1 / RATE)
        return Command(weights.size * sway, self._stride, self._posture)
