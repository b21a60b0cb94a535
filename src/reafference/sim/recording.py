"""What a simulated walk leaves behind."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats
from reafference.sim.sensors import CHANNELS, FILTER_CHANNELS, RATE, columns

FALLEN_TILT = 45.0
"""Degrees from upright at which the robot counts as fallen."""
MAX_FORCE = 1000  # N. The robot weighs about 22.


@dataclass(frozen=True)
class Push:
    """A horizontal force on the torso.

    ``time`` and ``duration`` are in s and ``force`` in N. ``direction`` is in degrees on the
    floor: 0 is the way the robot faces at the start, 90 is to its left.
    """

    time: float
    force: float
    direction: float = 0.0
    duration: float = 0.1

    def __post_init__(self) -> None:
        finite = np.isfinite([self.time, self.direction, self.duration]).all()
        is_timed = finite and self.time >= 0 and self.duration >= 1 / RATE
        if not (is_timed and abs(self.force) <= MAX_FORCE):
            raise InputError(
                f"A push needs a time of 0 or more, a duration of {1 / RATE} s or more and a force "
                f"of at most {MAX_FORCE} N, got {self}."
            )

    @property
    def rows(self) -> slice:
        """The rows of the recording during which the force acts."""
        start = round(self.time * RATE)
        return slice(start, start + round(self.duration * RATE))


@dataclass(frozen=True, eq=False)
class Walk:
    """One run at 100 Hz. Only ``readings`` is known to the robot; the rest is ground truth.

    Attributes
    ----------
    readings : (rows, 16)
        Accelerometers in g, in the order of ``ALL_CHANNELS``.
    time : (rows,)
        Seconds since the start of the run.
    sway : (rows,)
        The motor signal.
    gyro : (rows, 3)
        The torso's angular velocity in rad/s, free of noise.
    up : (rows, 3)
        The vertical, in the torso's frame.
    configuration : (rows, 28)
        Position (m) and quaternion of the pelvis, then the joint angles (rad).
    power : (rows,)
        Electrical power of the servos in W.
    force : (rows, 3)
        The push on the torso in N.
    """

    readings: Floats
    time: Floats
    sway: Floats
    gyro: Floats
    up: Floats
    configuration: Floats
    power: Floats
    force: Floats

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> "Walk":
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    def after(self, seconds: float) -> "Walk":
        """Return the rows from that time on. The gait is steady after 3 s."""
        return self[int(np.searchsorted(self.time, seconds)) :]

    def select(self, channels: Sequence[str]) -> Floats:
        """Return the named channels (rows, channels), as a filter in the loop is given them."""
        both = np.column_stack([self.readings, self.sway])
        return both.take(columns(channels, FILTER_CHANNELS), axis=1)

    @property
    def sensors(self) -> Floats:
        """The readings of the paper's eight ``CHANNELS``."""
        return self.select(CHANNELS)

    @property
    def tilt(self) -> Floats:
        """The torso's true angle from upright, in degrees."""
        return np.degrees(np.arccos(self.up[:, 2].clip(-1, 1)))

    @property
    def fallen(self) -> Bools:
        """True from the first row with more than 45° of tilt."""
        return np.logical_or.accumulate(self.tilt > FALLEN_TILT)

    @property
    def fell(self) -> bool:
        return bool(self.fallen.any())

    @property
    def pushed(self) -> Bools:
        """True on the rows where a push acts."""
        return np.asarray(self.force.any(axis=1))

    @property
    def jitter(self) -> float:
        """The spread of the motor signal's change per tick."""
        return float(np.diff(self.sway).std())

    @property
    def speed(self) -> float:
        """Mean speed over the floor in m/s, measured every 2 s so that sway does not count."""
        rows = np.linspace(0, len(self) - 1, max(2, len(self) // (2 * RATE) + 1)).astype(int)
        legs = np.linalg.norm(np.diff(self.configuration[rows, :2], axis=0), axis=1)
        return float(legs.sum() * RATE / len(self))
