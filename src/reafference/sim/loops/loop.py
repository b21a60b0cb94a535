"""A linear plant under PID control, with a noisy sensor and room for a filter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, signal

from reafference.numerics.arrays import Floats
from reafference.numerics.jit import kernel

Matrix = Sequence[Sequence[float]]
Step = Callable[[Floats], ArrayLike]

_USUAL_Q = 1.2
_RUNAWAY = 1e3
_SLIDING_SPEED = 0.05
_VIBRATION_SPREAD = 0.08


@dataclass(frozen=True)
class LoopRun:
    """A row a tick. `command` is the last one sent, and rows after a runaway are NaN.

    `log` is what a robot could record: readings, then commands, then setpoints.
    """

    log: Floats
    filtered: Floats
    movement: Floats

    @property
    def reading(self) -> Floats:
        return self.log[:, : self.movement.shape[1]]

    @property
    def command(self) -> Floats:
        return self.log[:, self.movement.shape[1] : -self.movement.shape[1]]

    @property
    def setpoint(self) -> Floats:
        return self.log[:, -self.movement.shape[1] :]


@dataclass(frozen=True)
class Loop:
    """``dx/dt = dynamics @ x + gain * commands @ drive + loads @ disturbance``.

    The first states are the axes, each with a sensor and a PID controller whose derivative term
    acts on the measurement.

    Attributes
    ----------
    drive, disturbance : (motors, states) and (axes, states)
    delay : int
        Ticks from a command to its actuator.
    load, setpoint : (size, hz)
        The standard deviation and the corner frequency of first-order low-passed noise.
    vibration : (size, hz)
        A tone at the sensor, whose frequency wanders by 8%.
    cutoff : float
        In Hz, of the second-order Butterworth low-pass under which logs are recorded.
    notch : float
        In Hz, of a notch behind that low-pass, if any.
    mixer : (motors, axes)
        From the controllers to the commands, which saturate at ±`limit`.
    throttle : (size, hz)
        Low-passed noise that is added to every command.
    friction : float
        Dry friction on the second state, in the load's unit.
    """

    name: str
    rate: float
    dynamics: Matrix
    drive: Matrix
    disturbance: Matrix
    pid: tuple[float, float, float]
    delay: int
    load: tuple[float, float]
    setpoint: tuple[float, float]
    noise: float
    limit: float
    cutoff: float
    vibration: tuple[float, float] = (0.0, 0.0)
    notch: float = 0.0
    quantum: float = 0.0
    friction: float = 0.0
    gain: float = 1.0
    mixer: Matrix = ((1.0,),)
    throttle: tuple[float, float] = (0.0, 1.0)

    @property
    def targets(self) -> list[int]:
        """The columns of a log that hold readings."""
        return list(range(len(self.disturbance)))

    @property
    def commands(self) -> list[int]:
        return [len(self.disturbance) + motor for motor in range(len(self.drive))]

    def low_pass(self, cutoff: float, order: int = 2, notch: float | None = None) -> Floats:
        """A Butterworth low-pass, and a notch of that Q at the vibration, as biquads."""
        sections = signal.butter(order, min(cutoff, 0.49 * self.rate), fs=self.rate, output="sos")
        if notch is None:
            return sections
        return np.vstack([sections, self._notch(self.vibration[1], notch)])

    def _notch(self, hz: float, quality: float) -> Floats:
        return np.hstack(signal.iirnotch(hz, quality, self.rate))

    def record(self, seconds: float = 40, seed: int = 0, added: ArrayLike = 0.0) -> LoopRun:
        """Run under the usual low-pass."""
        sections = self.low_pass(self.cutoff)
        if self.notch:
            sections = np.vstack([sections, self._notch(self.notch, _USUAL_Q)])
        return self.run(sections, seconds, seed, added)

    def run(
        self,
        smooth: Step | Floats | None,
        seconds: float = 12,
        seed: int = 5,
        added: ArrayLike = 0.0,
    ) -> LoopRun:
        """Close the loop on a stream's `step`, on biquads, or on a perfect sensor (None).

        `added` is a signal, (ticks,) or (ticks, axes), on top of the setpoint.
        """
        n_axes, n_ticks = len(self.disturbance), int(seconds * self.rate)
        load, setpoint, noise, throttle = self._signals(
            np.random.default_rng(seed), (n_ticks, n_axes)
        )
        log = np.full((n_ticks, 2 * n_axes + len(self.drive)), np.nan)
        log[:, -n_axes:] = (setpoint.T + np.transpose(added)).T
        filtered, movement = np.full((2, n_ticks, n_axes), np.nan)
        kp, ki, kd = self.pid
        ticks = _ticks(
            self.discrete(),
            np.array(self.mixer, float),
            np.array([kp, ki / self.rate, kd * self.rate, self.limit, self.quantum, self.friction]),
            self.delay,
            smooth if isinstance(smooth, np.ndarray) else np.zeros((0, 6)),
            callable(smooth),
            load,
            noise,
            throttle,
            log,
            filtered,
            movement,
        )
        for tick in ticks:
            if callable(smooth):
                filtered[tick] = smooth(log[tick])
        return LoopRun(log, filtered, movement)

    def discrete(self) -> Floats:
        """The matrix from the state, the commands and the loads to the next tick's state."""
        inputs = np.vstack([self.gain * np.array(self.drive), self.disturbance]).T
        flow = np.hstack([self.dynamics, inputs]) / self.rate
        return linalg.expm(np.pad(flow, ((0, inputs.shape[1]), (0, 0))))[: len(flow)].copy()

    def _signals(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Floats, ...]:
        def wander(size: float, hz: float, order: int = 1) -> Floats:
            values = signal.lfilter(
                *signal.butter(order, hz, fs=self.rate), rng.normal(size=shape), 0
            )
            return size * values / values.std(axis=0)

        load, setpoint = wander(*self.load), wander(*self.setpoint)
        size, hz = self.vibration
        turns = np.cumsum(hz * (1 + wander(_VIBRATION_SPREAD, 0.3, 2)[:, :1]), axis=0) / self.rate
        tone = size * np.sin(2 * np.pi * turns + np.arange(shape[1]))  # One source shakes all axes.
        noise = self.noise * rng.normal(size=shape) + tone
        return np.ascontiguousarray(load), setpoint, noise, wander(*self.throttle)[:, 0].copy()


@kernel
def _ticks(
    plant: Floats,
    mixer: Floats,
    settings: Floats,
    delay: int,
    biquads: Floats,
    asks: bool,
    load: Floats,
    noise: Floats,
    throttle: Floats,
    log: Floats,
    filtered: Floats,
    movement: Floats,
) -> Iterator[int]:
    """If it `asks`, this yields each tick for the caller to fill in `filtered`."""
    kp, ki, kd, limit, quantum, friction = settings
    (n_motors, n_axes), n_states = mixer.shape, len(plant)
    now, following = np.zeros(plant.shape[1]), np.zeros(n_states)
    sent, memory = np.zeros((delay + 1, n_motors)), np.zeros((n_axes, len(biquads), 2))
    integral, last, effort = np.zeros(n_axes), np.zeros(n_axes), np.zeros(n_axes)
    for t in range(len(log)):
        for axis in range(n_axes):
            reading = now[axis] + noise[t, axis]
            if quantum:
                reading = np.rint(reading / quantum) * quantum
            log[t, axis], movement[t, axis] = reading, now[axis]
            filtered[t, axis] = (
                _biquads(biquads, memory[axis], reading) if len(biquads) else now[axis]
            )
        for motor in range(n_motors):
            log[t, n_axes + motor] = sent[(t + delay) % (delay + 1), motor]
        if asks:
            yield t
        for axis in range(n_axes):
            error = log[t, n_axes + n_motors + axis] - filtered[t, axis]
            integral[axis] += ki * error
            effort[axis] = kp * error + integral[axis] - kd * (filtered[t, axis] - last[axis])
            last[axis] = filtered[t, axis]
            now[n_states + n_motors + axis] = load[t, axis]
        if friction:
            now[n_states + n_motors] -= friction * np.tanh(now[1] / _SLIDING_SPEED)
        for motor in range(n_motors):
            sent[t % (delay + 1), motor] = min(
                max(throttle[t] + _dot(mixer[motor], effort), -limit), limit
            )
            now[n_states + motor] = sent[(t + 1) % (delay + 1), motor]
        for state in range(n_states):
            following[state] = _dot(plant[state], now)
        for state in range(n_states):
            now[state] = following[state]
        if not abs(now[0]) < _RUNAWAY:
            break


@kernel
def _biquads(sections: Floats, memory: Floats, value: float) -> float:
    for k in range(len(sections)):
        out = sections[k, 0] * value + memory[k, 0]
        memory[k, 0] = sections[k, 1] * value - sections[k, 4] * out + memory[k, 1]
        memory[k, 1] = sections[k, 2] * value - sections[k, 5] * out
        value = out
    return value


@kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total
