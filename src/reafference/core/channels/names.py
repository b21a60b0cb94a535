"""What users say of a channel's kind: outright, or through its name."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite, nan, pi
from numbers import Integral

import numpy as np

from reafference.core.channels.kinds import Kind
from reafference.errors import InputError
from reafference.numerics.arrays import Bools

Columns = str | int | Sequence[str | int]
Overrides = Mapping[str | int, str]

_HEADING = re.compile(r"yaw|heading|azimuth|\b(hdg|course|(ang|angle|euler)\W*z)\b")
_NO_HEADING = re.compile(
    r"rate|vel|speed|gyr|acc|/s|s\^?-1|dot|torque|moment|effort|current|err|pid"
    r"|hip|shoulder|elbow|wrist|neck|head\b|head[^i]|waist|ankle|joint"
)
_WANDERING = re.compile(
    r"batt|\bvbat|volt|\btemp|\bsoc\b|\bbaro|\bmag(?!nitude)|compass|\bmat\[|\bdcm"
    r"|\b(gps|gnss|lat|lon|lng|alt|latitude|longitude|altitude)\b|\b(odom|pose)\b.*\bposition"
    r"|\bpos(ition)?\W*[xy]\b"
)
_INERTIAL = re.compile(r"acc(?!u)|gyr")
_ACCELEROMETER = re.compile(r"acc(?!u)|\ba ?[xyz]\b")
_ANCHORED = re.compile(
    r"angular|tilt|\blean|incl|\broll\b|pitch|curr|\btau\b|torque|effort|force|load"
)
_COMMAND = re.compile(
    r"cmd|command|setpoint|target|desired|demand|goal|throttle|\b(ref|reference|des|sp|mode)\b"
)


@dataclass(frozen=True)
class Override:
    """A kind that the user gave. An angle's period is 0, and its `low` NaN, unless given too."""

    kind: Kind
    period: float = 0.0
    low: float = nan

    @classmethod
    def parse(cls, text: str) -> "Override":
        """Read a kind's name, ``angle:PERIOD`` or ``angle:LOW:HIGH``.

        >>> Override.parse("angle:-180:180").period
        360.0
        """
        name, *ends = str(text).strip().lower().split(":")
        of_pi = {"pi": pi, "-pi": -pi, "2pi": 2 * pi}
        try:
            kind = Kind("angle" if name == "counter" else name)
            numbers = [of_pi.get(end.strip()) or float(end) for end in ends]
        except ValueError:
            raise InputError(
                f"{text!r} is no kind of channel. The kinds are {', '.join(Kind)}, "
                "angle:PERIOD and angle:LOW:HIGH."
            ) from None
        if not numbers:
            return cls(kind)
        low = numbers[0] if len(numbers) == 2 else nan
        period = numbers[-1] - (low if len(numbers) == 2 else 0)
        if kind is not Kind.ANGLE or len(numbers) > 2 or not (isfinite(period) and period > 0):
            raise InputError(
                f"{text!r} is no kind of channel. Only an angle takes numbers: a period, as in "
                "angle:360, or a rising range, as in angle:-180:180."
            )
        return cls(kind, period, low)


def column_of(channel: str | int, names: Sequence[str], role: str) -> int:
    """The column that `channel` names or numbers. `role` says what it was given as."""
    is_number = isinstance(channel, Integral) and not isinstance(channel, bool)
    if str(channel) in names:
        return names.index(str(channel))
    if is_number and -len(names) <= int(channel) < len(names):
        return int(channel) % len(names)
    raise InputError(
        f"The {role} {channel!r} is neither a column number below {len(names)} "
        f"nor one of the channels {', '.join(names)}."
    )


def columns_of(channels: Columns, names: Sequence[str], role: str) -> list[int]:
    if isinstance(channels, str) or not isinstance(channels, Iterable):
        channels = [channels]
    return [column_of(channel, names, role) for channel in channels]


def parse_overrides(overrides: Overrides | None, names: Sequence[str]) -> dict[int, Override]:
    if not isinstance(overrides, Mapping | None):
        raise InputError(f"kinds must be a dict such as {{'yaw': 'angle'}}, not {overrides!r}.")
    given = (overrides or {}).items()
    return {column_of(key, names, "channel"): Override.parse(text) for key, text in given}


def which(test: Callable[[str], bool], names: Sequence[str]) -> Bools:
    return np.array([test(name) for name in names])


def is_heading(name: str) -> bool:
    """A heading that happened to stay put in training looks like any other sensor."""
    return bool(_HEADING.search(_spaced(name))) and not _NO_HEADING.search(_spaced(name))


def wanders(name: str) -> bool:
    """A battery, a temperature, a place or a compass may change little in the one log."""
    return bool(_WANDERING.search(_spaced(name)))


def is_inertial(name: str) -> bool:
    """An accelerometer's level shifts with the posture, which may look like drift."""
    return bool(_INERTIAL.search(_spaced(name)))


def is_accelerometer(name: str) -> bool:
    return bool(_ACCELEROMETER.search(_spaced(name)))


def is_anchored(name: str) -> bool:
    """Gravity, a rate of turn, a tilt or a load cannot take any level, as a heading can."""
    return is_accelerometer(name) or is_inertial(name) or bool(_ANCHORED.search(_spaced(name)))


def is_command(name: str) -> bool:
    """A command that happened to change at even intervals looks like a slow sensor."""
    return bool(_COMMAND.search(_spaced(name)))


@lru_cache(1024)
def _spaced(name: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z0-9])", " ", name).lower()
