"""A fitted camera model with the evidence on it, in words and as a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reafference.forward.camera.model import CameraStream
from reafference.forward.flow.model import FrozenFlow
from reafference.forward.frames import size_text
from reafference.forward.low_rank.estimator import LowRankForwardModel
from reafference.forward.motion.camera import Camera
from reafference.forward.page.filmstrip import SensorMap
from reafference.forward.pairing.delay import DelayCurve
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.transitions import Transitions
from reafference.forward.sparse.actions import Knots
from reafference.numerics.arrays import Floats
from reafference.report.table import Table
from reafference.wording import counted, listed

NO_CHANGE, FRAME_MEAN = "No change", "Frame mean"
BLIND, RIDGE = "Sparse, ignoring the command", "Ridge regression per action"
SPARSE, DENSE_FLOW = "Sparse model", "The last dense flow, carried on"

# A square's side, and its way in a frame, as one part in so many of the picture's width.
SIDES, STEP = (16, 8, 4), 27
CROSSING_FRAMES, N_CROSSINGS = 10, 10


@dataclass(frozen=True, eq=False)
class CameraFit:
    """`errors` are held out, and `name` is the saved model's key there.

    `predicted` is for the `shown` transitions, from a model like the saved one that never saw
    them, and `error_map` is its mean squared error at each pixel. `caught` is what
    `caught_shares` gives, and `low_rank` a model whose fields are drawn.
    """

    camera: Camera | FrozenFlow
    footages: Sequence[Footage]
    name: str
    errors: dict[str, float]
    n_transitions: int
    curve: DelayCurve | None
    shown: Transitions
    predicted: Floats
    error_map: Floats
    caught: dict[int, float]
    sensor_map: SensorMap
    method: str
    false_alarm_rate: float
    low_rank: LowRankForwardModel | None = None
    notes: Sequence[str] = ()

    @property
    def gain(self) -> float:
        """How many times the held-out error is below that of no change."""
        return self.errors[NO_CHANGE] / self.errors[self.name] if self.errors[self.name] else 1e9

    @property
    def verdict(self) -> str:
        error = self.errors[self.name]
        if self.name == NO_CHANGE:
            return (
                "Nothing that was learned predicts held-out frames better than no change does, so "
                "the saved model predicts no change. Its alarm works. If the robot did move, check "
                "the delay and the commands."
            )
        text = f"The held-out error is {_times(self.gain)} below no change"
        for name, words in (
            (BLIND, "a model that ignores the command"),
            (DENSE_FLOW, "the last dense flow, carried on"),
            (RIDGE, None),
        ):
            other = self.errors.get(name)
            if other is not None and words and error <= 0.95 * other:
                text += f", and {_times(other / (error or 1e-300))} below {words}"
            elif other is not None and other < 0.95 * error:
                text += f", but {words or 'ridge regression'} does better"
            elif other is not None and words:
                text += f", but {words} does about as well"
        return f"{text}."

    @property
    def summary(self) -> list[str]:
        camera = self.camera
        size = size_text(camera.frame_shape)
        if camera.source_shape != camera.frame_shape:
            size += f", reduced from {size_text(camera.source_shape)}"
        lines = [*dict.fromkeys(note for one in self.footages for note in one.notes), *self.notes]
        n_frames = sum(len(one.frames) for one in self.footages)
        lines.append(f"Learned from {self.n_transitions:,} transitions of {size}.")
        if camera.delay is not None:
            source = (
                "given" if not self.curve else "estimated" if self.curve.is_clear else "a guess"
            )
            lasts = f" ({1000 * camera.delay * camera.period:.0f} ms)" if camera.period else ""
            lines[-1] = lines[-1].replace(
                " transitions of", f" transitions among {n_frames:,} frames of"
            )
            lines.append(f"Delay: {counted(camera.delay, 'frame')}{lasts}, {source}.")
        named = f" ({listed(camera.command_names, 4)})" if camera.command_names else ""
        return [*lines, f"Commands{named}: {self._commands}.", *filter(None, [self.sensitivity])]

    @property
    def sensitivity(self) -> str:
        width = self.camera.frame_shape[-1]
        shares = [f"{share:.0%} at {width // parts} pixels" for parts, share in self.caught.items()]
        return (
            f"Squares pasted into held-out frames are caught, by their side: {', '.join(shares)}."
            if shares
            else ""
        )

    @property
    def table(self) -> Table:
        unchanged = self.errors[NO_CHANGE] or np.nan
        rows = [
            [f"{name} (saved)" if name == self.name else name, error, error / unchanged]
            for name, error in self.errors.items()
        ]
        return Table(["Prediction", "Held-out mean squared error", "Against no change"], rows)

    @property
    def _commands(self) -> str:
        if isinstance(self.camera, FrozenFlow):
            code = self.camera.dynamics.code
            if code.labels:
                return counted(len(code.labels), "word")
            if not code.targets.any():
                return "each acts by its value"
            return f"{code.targets.sum()} of {len(code.targets)} are positions, and act by moving"
        space = self.camera.forward.commands
        if isinstance(space, Knots):
            return f"continuous, on {' × '.join(map(str, space.shape))} knots"
        return f"{len(space.values)} discrete actions"


def _times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio < 1000 else "over 1000×"


def with_square(
    frames: NDArray[Any], texture: NDArray[Any], side: int, rng: np.random.Generator
) -> NDArray[Any]:
    """`frames` while a square, cut upside down from the top of `texture`, crosses their middle."""
    crossed, (height, width) = frames.copy(), frames.shape[1:3]
    top, left = rng.integers(min(height // 3, height - side) + 1), rng.integers(width - side + 1)
    square = texture[top : top + side, left : left + side][::-1]
    top = rng.integers(min(height // 4, height - side), height - side + 1)
    step = rng.choice([-1, 1]) * max(round(width / STEP), 1)
    for number, frame in enumerate(crossed):
        left = np.clip((width - side) // 2 + (number - len(frames) // 2) * step, 0, width - side)
        frame[top : top + side, left : left + side] = square
    return crossed


def caught_shares(
    new_stream: Callable[[], CameraStream], clips: Sequence[tuple[NDArray[Any], NDArray[Any]]]
) -> dict[int, float]:
    """For each of the `SIDES`, the share of `clips` (frames, commands) in which it is caught."""
    rng, shares = np.random.default_rng(0), {}
    height, width = clips[0][0].shape[1:3]
    for parts in SIDES:
        if 2 <= (side := width // parts) <= height:
            caught = 0
            for frames, commands in clips:
                stream, texture = new_stream(), clips[int(rng.integers(len(clips)))][0][0]
                for frame, command in zip(
                    with_square(frames, texture, side, rng), commands, strict=True
                ):
                    stream.step(frame, command)
                    if stream.alarm:
                        caught += 1
                        break
            shares[parts] = caught / len(clips)
    return shares
