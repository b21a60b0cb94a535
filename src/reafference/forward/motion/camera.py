"""One of the paper's models as `reafference forward fit` saves it, with its detector."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.forward.camera.model import FAULT_SURPRISE, Camera, CameraHealth, CameraStream
from reafference.forward.frames import Frame, as_frames, filled, is_colour, resized
from reafference.forward.motion.model import FrozenMotion
from reafference.forward.sparse.actions import Knots
from reafference.forward.sparse.model import FrozenForward
from reafference.numerics.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class MotionCamera(Camera, kind="camera"):
    """A forward model with its motion detector. Results are grey, in the size given."""

    motion: FrozenMotion
    health: CameraHealth | None = None

    @property
    def forward(self) -> FrozenForward:
        return self.motion.forward

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The size that the model works at."""
        return self.forward.frame_shape

    @property
    def usual_contrast(self) -> float:
        return self.motion.usual_contrast

    @property
    def command_kind(self) -> str:
        if isinstance(space := self.forward.commands, Knots):
            counts = np.compress(space.high > space.low, space.shape).tolist()
            return f"continuous, on {' × '.join(map(str, counts or [1]))} knots"
        return f"{len(space.values)} discrete actions"

    def stream(self) -> "MotionStream":
        return MotionStream(self)

    def outside(self, commands: ArrayLike) -> Bools:
        """Which commands lie far outside the training range."""
        return self.forward.commands.outside(commands)

    def predict(self, before: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after `commands`, in the units of `before`."""
        frames, was_reduced = self._reduced(before, "before")
        return self._restored(self.motion.predict(frames, commands), was_reduced)

    def surprise(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Floats:
        """How unexpected each pixel of `after` is. Above 1 is an alarm."""
        earlier, was_reduced = self._reduced(before, "before")
        later, _ = self._reduced(after, "after")
        return self._restored(self._surprise(earlier, later, commands), was_reduced)

    def alarm(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Bools:
        """For each frame, whether any pixel's surprise is above 1."""
        (earlier, _), (later, _) = self._reduced(before, "before"), self._reduced(after, "after")
        return self.motion.alarms_in(self._surprise(earlier, later, commands))

    def _surprise(self, before: Frame, after: Frame, commands: ArrayLike) -> Floats:
        maps = self.motion.surprise(before, after, commands)
        if self.health:
            flat = [frames.reshape(-1, self.forward.n_pixels) for frames in (before, after, maps)]
            drives = self.health.code.lone_drives(np.reshape(commands, (len(flat[0]), -1)))
            for earlier, later, surprise, drive in zip(*flat, drives, strict=True):
                if self.health.is_faulty(earlier, later, drive):
                    surprise.clip(FAULT_SURPRISE, out=surprise)
        return maps

    def _reduced(self, given: ArrayLike, name: str) -> tuple[NDArray[Any], bool]:
        """Frames at the model's size, and whether they came at another."""
        frames = as_frames(
            filled(np.asarray(given)) if np.shape(given) == self.frame_shape else given, name
        )
        if len(self.source_shape) == 2 and self.frame_shape not in (frames.shape, frames.shape[1:]):
            for batch in (frames, frames[None]):
                shape = batch.shape[1:3] if is_colour(batch.shape[1:]) else batch.shape[1:]
                if shape in (self.source_shape, self.frame_shape):
                    small = np.array([resized(frame, self.frame_shape) for frame in batch])
                    return small if batch is frames else small[0], shape != self.frame_shape
        return frames, False

    def _restored(self, frames: Floats, was_reduced: bool) -> Floats:
        if not was_reduced:
            return frames
        large = [resized(one, self.source_shape) for one in frames.reshape(-1, *self.frame_shape)]
        return np.reshape(large, (*frames.shape[:-2], *self.source_shape))


class MotionStream(CameraStream):
    """A `MotionCamera` with a memory of the commands that are yet to show. Its results are grey."""

    def __init__(self, camera: MotionCamera) -> None:
        super().__init__(camera.health, camera.frame_shape)
        self._camera, self._delay = camera, camera.delay or 0
        self._commands: deque[ArrayLike] = deque(maxlen=max(self._delay, 0) + 2)
        self._last: Frame | None = None
        self._was_reduced = False

    @property
    def surprise(self) -> Floats:
        return self._camera._restored(self.coarse_surprise, self._was_reduced)

    def step(self, frame: ArrayLike, command: ArrayLike) -> Floats:
        camera, commands = self._camera, self._commands
        picture, self._was_reduced = camera._reduced(frame, "frame")
        if picture.shape != camera.frame_shape:
            raise InputError(
                f"step takes one frame of shape {camera.source_shape}, not {np.shape(frame)}."
            )
        camera.forward.commands.locate(np.reshape(command, (1, -1)))
        commands.append(np.array(command))
        # A negative delay means that the logger stores a command with the frame that it led to.
        acted = commands[-1] if self._delay < 0 else commands[0]
        self.judged = len(commands) == commands.maxlen
        self.coarse_surprise = np.zeros(camera.frame_shape, np.float32)
        if self.judged and self._last is not None:
            self.coarse_surprise = camera.motion.surprise(self._last, picture, acted)
        health = camera.health
        driven = health and health.driven(health.code.lone_drives(np.reshape(acted, (1, -1))))[0]
        self._check_camera(self._last, picture, bool(driven))
        self._last = picture.copy()
        predicted = camera.motion.predict(picture, commands[int(self.judged)])
        return camera._restored(predicted, self._was_reduced)
