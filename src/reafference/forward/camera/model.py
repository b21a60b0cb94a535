"""What every model that `forward fit` saves has: names, a stream, and a check on the camera."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.forward.commands import CommandCode
from reafference.forward.frames import Frame
from reafference.numerics.arrays import Bools, Floats

BLANK, FROZEN = "blank", "frozen"
# Shares of the low contrasts, the median change and the large changes of training.
BLANK_CONTRAST, REPEAT_CHANGE, QUIET_CHANGE = 0.2, 0.02, 0.1
MOST_EXAMPLES = 256
# A camera that drops a frame or two has not frozen.
FEWEST_REPEATS, RARE_REPEATS = 3, 0.005

# The surprise of every pixel of a blank or frozen frame.
FAULT_SURPRISE = 2.0


def check_false_alarm_rate(rate: float) -> None:
    if not 0 < rate < 1:
        raise InputError(f"false_alarm_rate is a share of the frames, from 0 to 1, not {rate!r}.")


def vitals(before: Frame, after: Frame) -> tuple[float, float]:
    """The mean change between two frames, and the later one's standard deviation."""
    step = after.size // 2000 | 1
    later = after.ravel()[::step].astype(float)
    change, detail = np.abs(later - before.ravel()[::step]), later - later.sum() / len(later)
    return float(change.sum()) / len(later), sqrt(detail @ detail / len(later))


@dataclass(frozen=True, eq=False)
class CameraHealth(Frozen, kind="camera_health"):
    """What a working camera showed in training.

    Parameters
    ----------
    code : CommandCode
    blank_contrast, repeat_change : float
        A frame with less contrast is blank, and one that changed no more is a repeat.
    longest_repeat : int
        The most repeats in a row while the robot was driven.
    repeat_share : float
        The share of the frames that were such repeats.
    moving, still : ndarray of shape (examples, dims)
        Drives under which the picture changed, and under which it hardly did.
    """

    code: CommandCode
    blank_contrast: float
    repeat_change: float
    longest_repeat: int
    repeat_share: float
    moving: Floats
    still: Floats

    @classmethod
    def of(
        cls, code: CommandCode, drives: Floats, measured: Floats, in_order: bool
    ) -> "CameraHealth":
        """Learn from each transition's acting drive and its `vitals`."""
        change, contrast = measured.T
        # A camera that is slower than its logger repeats frames between its moves.
        nearby = maximum_filter1d(change, 3 if in_order else 1)
        quiet = nearby <= QUIET_CHANGE * np.quantile(nearby, 0.9)
        moving, still = (_some_of(drives[rows]) for rows in (~quiet, quiet))
        blank = BLANK_CONTRAST * float(np.quantile(contrast, 0.02))
        repeat = REPEAT_CHANGE * float(np.median(change))
        still = np.vstack([still, np.zeros(drives.shape[1])])
        repeated = change <= repeat
        driven = np.zeros(len(drives))
        driven[repeated] = cls(code, blank, repeat, 0, 0.0, moving, still).driven(drives[repeated])
        longest = int(np.bincount(np.cumsum(~repeated), driven).max())
        return cls(code, blank, repeat, longest, float(driven.mean()), moving, still)

    def driven(self, drives: Floats) -> Bools:
        """Which drives are more like one that moved the picture than like zero or a quiet one."""
        scaled = drives / self.code.span
        squares, points = self._examples
        distances = squares - 2 * scaled @ points
        moving, still = distances[:, : len(self.moving)], distances[:, len(self.moving) :]
        return moving.min(axis=1, initial=np.inf) < still.min(axis=1) - 1e-9

    @cached_property
    def _examples(self) -> tuple[Floats, Floats]:
        points = np.vstack([self.moving, self.still]) / self.code.span
        return np.vecdot(points, points), points.T

    def repeats(self, so_far: int, change: float, driven: bool) -> int:
        """The count of repeats while driven, after one more frame."""
        return so_far + driven if change <= self.repeat_change else 0

    def fault(self, contrast: float, repeats: int) -> str | None:
        """What is wrong with a stream, if anything."""
        if contrast < self.blank_contrast:
            return BLANK
        return FROZEN if repeats >= FEWEST_REPEATS + 2 * self.longest_repeat else None

    def is_faulty(self, before: Frame, after: Frame, drive: Floats) -> bool:
        """The same for a lone pair, which is frozen only if repeats were rare in training."""
        change, contrast = vitals(before, after)
        repeated = change <= self.repeat_change and self.repeat_share < RARE_REPEATS
        return contrast < self.blank_contrast or (repeated and bool(self.driven(drive[None])[0]))


def _some_of(drives: Floats) -> Floats:
    distinct = np.unique(drives, axis=0)
    return distinct[:: len(distinct) // MOST_EXAMPLES + 1]


@dataclass(frozen=True, eq=False, kw_only=True)
class Camera(Frozen):
    """What it takes to feed a model. Its methods take grey or colour frames, at either size.

    They take each frame with the one command that acts on it, which was given `delay` frames
    earlier; `transitions` pairs them that way. `stream` does so itself.

    Parameters
    ----------
    source_shape : tuple of int
        The shape of a grey frame before it was reduced to `frame_shape`.
    command_names : tuple of str
        Empty if the commands had no names.
    delay : int or None
        In frames. None if the model was fitted on ready-made triplets.
    period : float or None
        Seconds from one frame to the next in training, where that is known.
    camera_name, sensor_names
        Which camera, or which columns of a log, it was fitted on.
    """

    source_shape: tuple[int, ...]
    command_names: tuple[str, ...] = ()
    delay: int | None = None
    period: float | None = None
    camera_name: str | None = None
    sensor_names: tuple[str, ...] = ()


class CameraStream:
    """Takes each frame with the command that was logged with it, and predicts the next frame.

    Attributes
    ----------
    alarm : bool
        Whether the last frame held something that the robot's own movement does not explain.
    surprise : ndarray
        How unexpected each of its pixels was. Above 1 is an alarm.
    fault : {"blank", "frozen", None}
        What is wrong with the camera itself. That is an alarm too.
    judged : bool
        False for the first frames, until one has a predecessor and the command that acted on it.
    """

    def __init__(self, health: CameraHealth | None, shape: tuple[int, ...]) -> None:
        self._health, self._repeats = health, 0
        self.fault: str | None = None
        self.judged = False
        #: `surprise` at the size at which it was computed.
        self.coarse_surprise: Floats = np.zeros(shape, np.float32)

    def step(self, frame: ArrayLike, command: ArrayLike) -> Floats:
        """Judge `frame`, and return the one that is expected next, in its units."""
        raise NotImplementedError

    @property
    def alarm(self) -> bool:
        return bool(self.coarse_surprise.max() > 1)

    def _check_camera(self, before: Frame | None, frame: Frame, driven: bool) -> None:
        if self._health:
            change, contrast = vitals(frame if before is None else before, frame)
            self._repeats = self._health.repeats(self._repeats, change, driven)
            self.fault = self._health.fault(contrast, self._repeats)
        if self.fault:
            self.coarse_surprise = np.maximum(self.coarse_surprise, FAULT_SURPRISE)
