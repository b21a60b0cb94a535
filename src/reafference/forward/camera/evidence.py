"""What is asked of a camera's fit, and the evidence on its result, in words and as a table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from reafference.forward.camera.model import check_false_alarm_rate
from reafference.forward.frames import Frame, size_text
from reafference.forward.pairing.delay import MAX_DELAY, DelayCurve, check_delay
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.transitions import Transitions
from reafference.numerics.arrays import Bools, Floats
from reafference.report.table import Table
from reafference.wording import counted, listed

if TYPE_CHECKING:
    from reafference.forward.flow.model import FrozenFlow
    from reafference.forward.low_rank.estimator import LowRankForwardModel
    from reafference.forward.motion.camera import MotionCamera

NO_CHANGE, FRAME_MEAN, SPARSE, FLOW = "No change", "Frame mean", "Sparse model", "Flow model"
BLIND, RIDGE = "Sparse, ignoring the command", "Ridge regression per action"
DENSE_FLOW = "The last dense flow, carried on"
N_SHOWN = 7
# A square's side, and its way in a frame, as one part in so many of the picture's width.
SIDES, STEP = (16, 8, 4), 27
CROSSING_FRAMES, N_CROSSINGS = 10, 10


@dataclass(frozen=True)
class CameraRecipe:
    """What to learn. Any `low_rank` parameter selects that model."""

    model: Literal["auto", "flow", "sparse"] = "auto"
    shape: tuple[int, ...] | None = None
    delay: int | Literal["auto"] = "auto"
    max_delay: int = MAX_DELAY
    false_alarm_rate: float = 1e-3
    ignore_brightness: bool = True
    low_rank: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_delay(self.delay, self.max_delay)
        check_false_alarm_rate(self.false_alarm_rate)


class Tryout:
    """Each method's mean squared error over `count` held-out transitions, given one at a time.

    Of the method with this `name` it also keeps the error of each pixel, and a few predictions.
    """

    def __init__(
        self, name: str, count: int, tried: Iterable[tuple[Frame, Frame, Any, dict[str, Floats]]]
    ) -> None:
        self.errors: dict[str, float] = defaultdict(float)
        squares, shown = 0.0, dict[int, tuple[Any, ...]]()
        for number, (before, after, command, predicted) in enumerate(tried):
            truth = after.astype(np.result_type(after, np.float32))
            missed = {
                key: np.square(one - truth)
                for key, one in ({NO_CHANGE: before} | predicted).items()
            }
            for key, one in missed.items():
                self.errors[key] += float(one.mean()) / count
            squares += missed[name]
            # Of each part of the frames, the one that changes most.
            part, change = number * N_SHOWN // count, missed[NO_CHANGE].mean()
            if part not in shown or change > shown[part][0]:
                shown[part] = change, before, after, command, predicted[name]
        _, *columns, self.predicted = map(np.array, zip(*shown.values(), strict=True))
        self.shown, self.error_map = Transitions(*columns), np.divide(squares, count)


@dataclass(frozen=True, eq=False)
class CameraFit:
    """The `camera` to save, and the `tryout` of one like it that never saw those transitions.

    `errors` are held out, and `name` is the saved model's key there. `crossings` measures what
    `caught_shares` gives. The page lays out the sensors by the `typical` frames, and draws the
    fields of `low_rank`.
    """

    camera: "MotionCamera | FrozenFlow"
    footages: Sequence[Footage]
    recipe: CameraRecipe
    name: str
    errors: dict[str, float]
    tryout: Tryout
    method: str
    n_transitions: int
    curve: DelayCurve | None
    crossings: Callable[[], dict[int, float]]
    typical: NDArray[Any]
    low_rank: "LowRankForwardModel | None" = None
    notes: Sequence[str] = ()

    @cached_property
    def varying(self) -> Bools:
        """Which command columns ever change. Most of a ground robot's `Twist` never does."""
        commands = np.concatenate([one.commands for one in self.footages])
        return np.atleast_1d((commands != commands[0]).any(axis=0))

    @property
    def gain(self) -> float:
        """How many times the held-out error is below that of no change."""
        return self.errors[NO_CHANGE] / self.errors[self.name] if self.errors[self.name] else 1e9

    @property
    def verdict(self) -> str:
        if self.name == NO_CHANGE:
            return (
                "Nothing that was learned predicts held-out frames better than no change does, so "
                "the saved model predicts no change. Its alarm works. If the robot did move, check "
                "the delay and the commands."
            )
        error = self.errors[self.name]
        text = f"The held-out error is {_times(self.gain)} below no change"
        rivals = {BLIND: "a model that ignores the command", DENSE_FLOW: DENSE_FLOW.lower()}
        for name in rivals.keys() & self.errors:
            if error <= 0.95 * (other := self.errors[name]):
                text += f", and {_times(other / (error or 1e-300))} below {rivals[name]}"
            else:
                how = "better" if other < 0.95 * error else "about as well"
                text += f", but {rivals[name]} does {how}"
        if self.errors.get(RIDGE, error) < 0.95 * error:
            text += ", but ridge regression does better"
        return f"{text}."

    @cached_property
    def summary(self) -> list[str]:
        camera, size = self.camera, size_text(self.camera.frame_shape)
        if camera.source_shape != camera.frame_shape:
            size += f", reduced from {size_text(camera.source_shape)}"
        lines = [*dict.fromkeys(note for one in self.footages for note in one.notes), *self.notes]
        n_frames = sum(len(one.frames) for one in self.footages)
        among = "" if camera.delay is None else f" among {n_frames:,} frames"
        lines.append(f"Learned from {self.n_transitions:,} transitions{among} of {size}.")
        if camera.delay is not None:
            how = "given" if not self.curve else "estimated" if self.curve.is_clear else "a guess"
            lasts = f" ({1000 * camera.delay * camera.period:.0f} ms)" if camera.period else ""
            lines.append(f"Delay: {counted(camera.delay, 'frame')}{lasts}, {how}.")
        names = [*compress(camera.command_names, self.varying)]
        named = f" ({listed(names, 4)})" if names else ""
        idle = f" Never changed: {(~self.varying).sum()}." if not self.varying.all() else ""
        lines.append(f"Commands{named}: {camera.command_kind}.{idle}")
        if caught := [f"{share:.0%} at {side} pixels" for side, share in self.crossings().items()]:
            lines.append(
                f"Squares pasted into held-out frames are caught, by side: {', '.join(caught)}."
            )
        return lines

    @property
    def table(self) -> Table:
        unchanged = self.errors[NO_CHANGE] or np.nan
        rows = [
            [f"{name} (saved)" if name == self.name else name, error, error / unchanged]
            for name, error in self.errors.items()
        ]
        return Table(["Prediction", "Held-out mean squared error", "Against no change"], rows)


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
    camera: "MotionCamera | FrozenFlow",
    runs: Sequence[tuple[NDArray[Any], NDArray[Any]]],
    width: int,
) -> dict[int, float]:
    """The share of `runs` (frames, commands) in which a square is caught, for each of its sides.

    Those are in pixels of a frame of this `width`.
    """
    rng, shares, shape = np.random.default_rng(0), {}, camera.frame_shape
    for parts in SIDES if len(shape) == 2 else ():
        if 2 <= (side := shape[1] // parts) <= shape[0]:
            caught = 0
            for frames, commands in runs:
                stream, texture = camera.stream(), runs[int(rng.integers(len(runs)))][0][0]
                steps = map(stream.step, with_square(frames, texture, side, rng), commands)
                caught += any(stream.alarm for _ in steps)
            shares[width // parts] = caught / len(runs)
    return shares
