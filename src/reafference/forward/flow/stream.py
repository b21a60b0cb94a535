"""The flow model with its memory: one frame at a time, and looking several steps ahead."""

import warnings
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.forward.camera.model import CameraStream
from reafference.forward.flow.blend import blended, flow_parts
from reafference.forward.flow.dynamics import N_PAST
from reafference.forward.flow.images import followed_by
from reafference.forward.flow.sight import COASTING, Sight
from reafference.forward.frames import Frame, wrong_units
from reafference.numerics.arrays import Floats

if TYPE_CHECKING:
    from reafference.forward.flow.model import FrozenFlow

# The robot rests once it has not been driven for this many frames, unless it coasts.
SETTLING = 10
# In working pixels a frame.
STANDING = 0.1
N_CANDIDATES = 100
_ONE_WARP = np.array([[1.0, 1.0]])


class FlowStream(CameraStream):
    """A `CameraStream` that also tries out commands before one is sent."""

    def __init__(self, model: "FrozenFlow") -> None:
        super().__init__(model.health, model.fields.map_shape)
        self._model, self._code = model, model.dynamics.code
        self._delay, self._size = max(model.delay or 0, 0), model.frame_shape
        self._sight: Sight | None = None
        self._earlier: Floats | None = None
        self._past: Floats | None = None
        self._vectors: Floats | None = None
        self._expected: list[Floats] = []
        # Positions may have been moving before the first one is seen.
        self._driven, self._undriven = False, 0 if self._code.targets.any() else SETTLING

    @property
    def surprise(self) -> Floats:
        return self._model.enlarged(self.coarse_surprise, self._size)

    def step(self, frame: ArrayLike, command: ArrayLike) -> Floats:
        """Judge `frame`, and return the one that is expected next, in its shape and units."""
        picture = self._model.checked(frame, "frame")
        vector = self._code.vectors(np.reshape(command, (1, -1)))
        drives = self._note(vector)
        if (self._model.delay or 0) < 0:
            # The logger stores each command with the frame that it led to.
            self._expected.append(self._model.dynamics.after(drives[-1]))
            self._note_driven(drives[-1])
        sight = self._see(picture)
        if (self._model.delay or 0) >= 0:
            self._note_driven(drives[-1 - self._delay])
        self._expected = [self._strengths(drives)]
        expected = self._model.fields.flow(self._expected[0])
        if self._earlier is None:
            return blended(picture, self._model.lone_blend[:, :2], expected[None])
        parts = flow_parts(expected, sight.own, sight.flow, self._earlier)
        return blended(picture, self._model.blend, parts)

    def rollout(self, frame: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected if `frame` came next and `commands` were sent from then on.

        The stream stays as it is. Only the robot's own motion is carried on.
        """
        picture, trial = self._trial(frame)
        frames, total = [], None
        for strengths in trial._future(self._code.vectors(commands)):
            flow = self._model.fields.flow(strengths)
            total = flow if total is None else followed_by(total, flow)
            frames.append(blended(picture, _ONE_WARP, total[None]))
        return np.array(frames).reshape(-1, *picture.shape)

    def choose(self, frame: ArrayLike, goal: ArrayLike) -> NDArray[Any]:
        """The command to send with `frame` that leaves the camera nearest to seeing `goal`.

        It lies within the training range, and allows for the commands that are yet to show.
        The stream stays as it is: pass the frame and the command to `step` afterwards.
        """
        from scipy.optimize import least_squares

        (picture, trial), fields, code = self._trial(frame), self._model.fields, self._code
        if code.targets.any() and self._vectors is None:
            raise InputError("The commands are positions, so `step` must see one before `choose`.")
        dims = len(code.low)
        start = np.zeros(dims) if self._vectors is None else self._vectors[-1] * code.targets
        tried = np.random.default_rng(0).uniform(code.low, code.high, (N_CANDIDATES, dims))
        drives = np.eye(dims) if code.labels else tried

        def nearest(motion: Callable[[Floats], Floats], wanted: Floats | float) -> Floats:
            """The drive whose `motion` is nearest to the strengths `wanted`."""

            def missed(drive: Floats) -> Floats:
                return (motion(drive) - wanted) * fields.sizes

            best = min(drives, key=lambda drive: np.linalg.norm(missed(drive)))
            if code.labels:
                return best
            span = code.high - code.low
            shares = least_squares(
                lambda x: missed(code.low + x * span), (best - code.low) / code.span, bounds=(0, 1)
            ).x
            return code.low + shares * span

        idle = nearest(self._model.dynamics.after, 0.0) * ~code.targets
        n_idle = 0 if self._vectors is None else self._model.dynamics.n_lags - 1

        def total(drive: Floats) -> Floats:
            then = np.where(code.targets, start + drive, idle)
            return trial._future(np.array([start + drive, *[then] * n_idle])).sum(axis=0)

        pictures = picture, self._model.checked(goal, "goal")
        here, there = (fields.pyramid(self._model.working(one)) for one in pictures)
        wanted, _ = fields.strengths(here, there, [total(drive) for drive in (idle, *drives)])
        best = nearest(total, wanted)
        return np.array(code.labels[best.argmax()]) if code.labels else start + best

    def _note(self, vector: Floats) -> Floats:
        """Remember one more command, and return the recent drives."""
        if self._vectors is None:
            self._vectors = vector.repeat(self._model.dynamics.n_lags + 1, axis=0)
        self._vectors = np.concatenate([self._vectors[1:], vector])
        return self._code.drives(self._vectors)[1:]

    def _note_driven(self, drive: Floats) -> None:
        self._driven = bool(self._model.health.driven(drive[None])[0])
        self._undriven = 0 if self._driven else self._undriven + 1

    def _see(self, picture: Frame) -> Sight:
        model, last, self._size = self._model, self._sight, picture.shape[:2]
        grey = model.working(picture)
        if last is None:
            sight = Sight.first(model.fields, grey)
        else:
            sight = last.next(grey, self._expected)
            self._earlier = (sight if self._past is None else last).flow
            past = np.tile(sight.strengths, (N_PAST, 1)) if self._past is None else self._past
            self._past = np.concatenate([past[1:], sight.strengths[None]])
        resting = self._undriven >= SETTLING and model.fields.speed(sight.strengths) < COASTING
        self.coarse_surprise = model.judged(sight.cues, bool(resting), remembers=True)
        self._check_camera(None if last is None else last.grey, grey, self._driven)
        if self.fault and (problem := wrong_units(model.usual_contrast, picture)):
            warnings.warn(problem, stacklevel=3)
        self._sight, self.judged = sight, last is not None
        return sight

    def _strengths(self, drives: Floats) -> Floats:
        """The robot's next motion."""
        dynamics = self._model.dynamics
        if self._past is None:
            return dynamics.after(drives[-1 - self._delay])
        stands = self._model.fields.speed(self._past).max() < STANDING
        # Training may hold no standstill, and then the weights know of none.
        if stands and (not self._driven or (drives == drives[0]).all()):
            return np.zeros(self._past.shape[1])
        return dynamics.next(self._past, drives)

    def _trial(self, frame: ArrayLike) -> tuple[Frame, "FlowStream"]:
        """`frame`, and a copy of the stream that has seen it."""
        picture, trial = self._model.checked(frame, "frame"), copy(self)
        trial._see(picture)
        return picture, trial

    def _future(self, vectors: Floats) -> Floats:
        """The strengths after each of the command `vectors`."""
        dynamics, past = self._model.dynamics, self._past
        if past is None or self._vectors is None:
            return dynamics.after(self._code.drives(vectors))
        drives = self._code.drives(np.concatenate([self._vectors, vectors]))
        for end in range(len(self._vectors), len(drives)):
            past = np.vstack([past, dynamics.next(past[-N_PAST:], drives[: end + 1])])
        return past[N_PAST:]
