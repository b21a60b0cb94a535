"""The frozen flow model, which is what `reafference forward fit` saves for a camera."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.forward.camera.model import FAULT_SURPRISE, Camera, CameraHealth
from reafference.forward.flow.blend import blended
from reafference.forward.flow.dynamics import Dynamics
from reafference.forward.flow.fields import FlowFields
from reafference.forward.flow.images import Shape, working_picture
from reafference.forward.flow.sight import (
    BETTER,
    COASTING,
    NEW,
    TRACKED,
    UNEXPLAINED,
    CueLimits,
    Sight,
)
from reafference.forward.flow.stream import FlowStream
from reafference.forward.frames import (
    Frame,
    as_frames,
    filled,
    is_colour,
    later_frames,
    mean_square,
    size_text,
)
from reafference.numerics.arrays import Bools, Floats
from reafference.wording import counted

# Driving into light or shade changes a wide area at once. A stream that moves can afford to ask
# more of a single frame, since it also follows tracks.
SUDDEN_MARGIN = 1.25


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenFlow(Camera, kind="flow"):
    """Predicts a camera's next frame by a flow, and notices what else moves.

    Its `stream` remembers the robot's motion, and so predicts and watches best.

    Parameters
    ----------
    frame_shape : tuple of int
        The height and width in training.
    levels : tuple of float
        The values that count as black and white.
    usual_contrast : float
        The standard deviation of a typical frame.
    blend, lone_blend : ndarray
        How a prediction is mixed with a memory of the last flows, and without one.
    """

    frame_shape: Shape
    levels: tuple[float, float]
    usual_contrast: float
    fields: FlowFields
    dynamics: Dynamics
    blend: Floats
    lone_blend: Floats
    limits: CueLimits
    health: CameraHealth

    def __post_init__(self) -> None:
        # The kernels check no bounds, so a damaged file must not get as far as them.
        weights = self.dynamics.lone, self.dynamics.remembering
        if any(
            one is not None and one.shape[1:] != self.fields.fields.shape[:1] for one in weights
        ):
            raise InputError("The parts of this flow model do not fit together.")

    @property
    def forward(self) -> "FrozenFlow":
        """The forward model, which here is one with its detector."""
        return self

    @property
    def command_kind(self) -> str:
        code = self.dynamics.code
        if code.targets.any():
            return f"{code.targets.sum()} of {len(code.targets)} are positions, and act by moving"
        return counted(len(code.labels), "word") if code.labels else "each acts by its value"

    def stream(self) -> FlowStream:
        return FlowStream(self)

    def outside(self, commands: ArrayLike) -> Bools:
        """Which of successive commands lie far outside the training range."""
        code = self.dynamics.code
        return code.outside(code.drives(code.vectors(commands)))

    def predict(self, before: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after `commands`, in the shape and units of `before`."""
        frames, drives, single = self._batch(before, commands)
        result = np.empty(frames.shape, np.result_type(frames, np.float32))
        for frame, strengths, out in zip(frames, self.dynamics.after(drives), result, strict=True):
            out[:] = blended(frame, self.lone_blend[:, :2], self.fields.flow(strengths)[None])
        return result[0] if single else result

    def error(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> float:
        """The mean squared error per value of predicting `after`."""
        predicted = self.predict(before, commands)
        return mean_square(predicted, later_frames(after, predicted.shape))

    def surprise(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Floats:
        """How unexpected each pixel of `after` is, without a colour axis. Above 1 is an alarm."""
        earlier, drives, single = self._batch(before, commands)
        later = later_frames(after, np.shape(before)).reshape(earlier.shape)
        maps = np.empty(earlier.shape[:3], np.float32)
        resting = ~self.health.driven(drives) & ~self.dynamics.code.targets.any()
        for row, guess in enumerate(self.dynamics.after(drives)):
            first, grey = (
                Sight.first(self.fields, self.working(earlier[row])),
                self.working(later[row]),
            )
            sight = first.next(grey, [guess])
            rests = resting[row] and self.fields.speed(sight.strengths) < COASTING
            coarse = self.judged(sight.cues, bool(rests), remembers=False)
            if self.health.is_faulty(first.grey, grey, drives[row]):
                coarse = np.maximum(coarse, FAULT_SURPRISE)
            maps[row] = self.enlarged(coarse, maps.shape[1:])
        return maps[0] if single else maps

    def alarm(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Bools:
        """For each frame, whether any pixel's surprise is above 1."""
        return self.surprise(before, after, commands).max(axis=(-2, -1)) > 1

    def rollout(self, frame: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after each of `commands` in turn, which act without delay."""
        return self.stream().rollout(frame, commands)

    def choose(self, frame: ArrayLike, goal: ArrayLike) -> NDArray[Any]:
        """The command, within the training range, that brings `frame` nearest to `goal`."""
        return self.stream().choose(frame, goal)

    def checked(self, frame: ArrayLike, name: str) -> Frame:
        """One frame as an array."""
        array = as_frames(filled(np.asarray(frame)), name)
        if not self._is_frame(array.shape):
            raise self._wrong_shape(name, array.shape)
        return array

    def working(self, frame: Frame) -> Floats:
        return working_picture(frame, self.fields.shape, self.levels)

    def judged(self, cues: Floats, resting: bool, remembers: bool) -> Floats:
        """The surprise at the size of the `cues`."""
        shares = cues / (self.limits.resting[:, None, None] if resting else self._limits)
        sudden = np.maximum(shares[UNEXPLAINED], shares[NEW])
        if remembers:
            return np.maximum(sudden if resting else sudden / SUDDEN_MARGIN, shares[TRACKED])
        return np.maximum(sudden, shares[BETTER])

    @staticmethod
    def enlarged(coarse: Floats, shape: Shape) -> Floats:
        """By repeating values, so that the highest stays as it is."""
        return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)

    @cached_property
    def _limits(self) -> Floats:
        return self.limits.at(self.fields.map_shape)

    def _is_frame(self, shape: Shape) -> bool:
        fits = shape[:2] in (self.frame_shape, self.source_shape)
        return fits and (len(shape) == 2 or is_colour(shape))

    def _batch(self, before: ArrayLike, commands: ArrayLike) -> tuple[NDArray[Any], Floats, bool]:
        """Frames, their drives, and whether they came as one frame."""
        frames = as_frames(before, "before")
        if single := self._is_frame(frames.shape):
            frames, commands = frames[None], np.reshape(commands, (1, -1))
        elif not self._is_frame(frames.shape[1:]):
            raise self._wrong_shape("before", frames.shape)
        drives = self.dynamics.code.lone_drives(commands)
        if len(drives) != len(frames):
            raise InputError(f"There are {len(frames)} frames but {len(drives)} commands.")
        return frames, drives, single

    def _wrong_shape(self, name: str, shape: Shape) -> InputError:
        return InputError(
            f"The model was fitted on frames of {size_text(self.source_shape)}, with the shape "
            f"{self.source_shape} and colours last, but {name} has the shape {shape}."
        )
