"""The forward model for pictures."""

from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.forward.camera.evidence import CameraRecipe
from reafference.forward.estimator import DetectingEstimator
from reafference.forward.flow.fit import fit_flow
from reafference.forward.flow.model import FrozenFlow
from reafference.forward.flow.stream import FlowStream
from reafference.forward.frames import as_frames
from reafference.forward.pairing.delay import MAX_DELAY
from reafference.forward.pairing.footage import Footage
from reafference.numerics.arrays import Floats


class FlowForwardModel(DetectingEstimator):
    """Predict a camera's next frame by optical flow, and notice what else moves in view.

    The robot's own flow is a mix of eight learned fields. Their strengths are measured in each new
    frame, and a linear model gives the next ones from the last and from the commands. The cost is
    linear in the pixels.

    Parameters
    ----------
    delay : int or "auto", default="auto"
        Frames from a command to the change that it causes.
    max_delay : int, default=15
        The longest delay that "auto" tries.
    false_alarm_rate : float, default=0.001
        The share of ordinary frames that may raise an alarm.

    Attributes
    ----------
    delay_ : int, or None after a fit on triplets
    targets_ : ndarray of bool
        Which command columns were found to be positions, which act by their change.
    errors_ : dict
        The held-out mean squared error of the model and of its baselines.
    model_ : FrozenFlow

    Examples
    --------
    A camera pans by the command given two frames earlier:

    >>> from reafference.sim.retina import Retina, load_scene
    >>> commands = np.random.default_rng(0).uniform(-2, 2, 200)
    >>> x = 200 + np.cumsum(np.roll(commands, 1 + 2))
    >>> frames = Retina.grid(32).view(load_scene(), np.column_stack([x, np.full(200, 250)]))
    >>> FlowForwardModel().fit(frames, commands).delay_
    2
    """

    model_: FrozenFlow

    def __init__(
        self,
        *,
        delay: int | Literal["auto"] = "auto",
        max_delay: int = MAX_DELAY,
        false_alarm_rate: float = 1e-3,
    ) -> None:
        self.delay = delay
        self.max_delay = max_delay
        self.false_alarm_rate = false_alarm_rate

    def fit(
        self,
        frames: ArrayLike,
        commands: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
        command_times: ArrayLike | None = None,
    ) -> Self:
        """Learn from a recording in which only the robot moves.

        Parameters
        ----------
        frames : array-like of shape (samples, height, width) or (samples, height, width, 3)
            In the order taken, of any real type and in any unit.
        commands : array-like of shape (samples,) or (samples, dims)
            The label or vector that was logged with each frame.
        groups, times, command_times
            As for `transitions`.
        """
        if np.ndim(commands) > 2:
            raise InputError(
                "fit takes frames and commands. For pairs of frames, use fit_triplets."
            )
        return self._learn(
            Footage.of_arrays(as_frames(frames, "frames"), commands, groups, times, command_times)
        )

    def fit_triplets(self, before: ArrayLike, after: ArrayLike, commands: ArrayLike) -> Self:
        """Learn from lone pairs of frames, each with the command that led from one to the other."""
        frames = as_frames(before, "before"), as_frames(after, "after")
        return self._learn(Footage.of_triplets(*frames, np.asarray(commands)))

    def stream(self) -> FlowStream:
        """A new stream, which takes one frame and its command at a time."""
        return self._fitted().stream()

    def rollout(self, frame: ArrayLike, commands: ArrayLike) -> Floats:
        """The frames expected after each of `commands` in turn."""
        return self._fitted().rollout(frame, commands)

    def choose(self, frame: ArrayLike, goal: ArrayLike) -> NDArray[Any]:
        """The command, within the training range, that brings `frame` nearest to `goal`."""
        return self._fitted().choose(frame, goal)

    def _learn(self, footage: Footage) -> Self:
        fitted = fit_flow([footage], CameraRecipe(**self.get_params()))
        self.model_, self.errors_ = cast(FrozenFlow, fitted.camera), fitted.errors
        self.delay_, self.targets_ = self.model_.delay, self.model_.dynamics.code.targets
        return self
