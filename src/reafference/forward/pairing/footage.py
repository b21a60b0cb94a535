"""One recording of frames and commands, and which command belongs to which change of frame."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.forward.commands import is_discrete
from reafference.forward.frames import (
    Frames,
    as_frames,
    converted,
    in_turn,
    resized,
    size_text,
    without_colour,
)
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.recordings import recordings

# A frame is missing after this many of the longer steps, which on an even clock are its period.
FRAME_GAP = 1.5
# A command log that is silent for this many of its longer steps has stopped, not held its value.
COMMAND_GAP = 5.0


@dataclass(frozen=True, eq=False)
class Footage:
    """What one input holds: frames in the order taken, with the commands given meanwhile.

    Parameters
    ----------
    frames : ndarray or LazyFrames of shape (n_frames, ...)
    commands : ndarray of shape (n_commands,) or (n_commands, dims)
        One per frame, unless `command_times` is given.
    times, command_times : ndarray, optional
        When each frame was taken and each command was given, on one clock.
    groups : ndarray of shape (n_frames,), optional
        Each frame's recording. Commands on their own clock serve them all.
    name, camera_name, sensor_names, command_names
        What the input, its camera or sensor columns and its commands are called, if anything.
    in_seconds : bool
        Whether `times` are seconds, and not counts or ticks of unknown length.
    is_triplets : bool
        Whether the frames are lone pairs, whose commands take no delay.
    reduced_from : tuple of int, optional
        The frames' size before they were reduced.
    positions : ndarray of shape (pixels, 2), optional
        The x and y of each sensor.
    episodes : ndarray of shape (n_frames,), optional
        The number that a dataset gives each frame's episode.
    notes : sequence of str
        What was assumed while reading.
    """

    frames: Frames
    commands: NDArray[Any]
    times: Floats | None = None
    command_times: Floats | None = None
    groups: NDArray[Any] | None = None
    _: KW_ONLY
    name: str = ""
    camera_name: str | None = None
    sensor_names: tuple[str, ...] = ()
    command_names: tuple[str, ...] = ()
    in_seconds: bool = False
    is_triplets: bool = False
    reduced_from: tuple[int, ...] | None = None
    positions: Floats | None = None
    episodes: Ints | None = None
    notes: Sequence[str] = ()

    @classmethod
    def of_arrays(
        cls,
        frames: Frames,
        commands: ArrayLike,
        groups: ArrayLike | None,
        *clocks: ArrayLike | None,
    ) -> "Footage":
        """`clocks` are the times of frames and of commands: numbers, or date-times."""
        times, command_times = (None if one is None else _as_stamps(one) for one in clocks)
        labels = None if groups is None else np.asarray(groups)
        return cls(frames, np.asarray(commands), times, command_times, labels)

    @classmethod
    def of_triplets(cls, before: Frames, after: Frames, commands: NDArray[Any]) -> "Footage":
        if before.shape != after.shape:
            raise InputError(f"before has shape {before.shape} but after has shape {after.shape}.")
        if commands.shape[:1] != before.shape[:1]:
            raise InputError(
                f"There are {len(before)} frames but {len(np.atleast_1d(commands))} commands."
            )
        pairs = np.arange(len(before)).repeat(2)
        return cls(in_turn(before, after), commands[pairs], groups=pairs, is_triplets=True)

    def __post_init__(self) -> None:
        if isinstance(self.frames, np.ndarray):
            if self.frames.ndim < 2 or self.frames.dtype.kind not in "biuf":
                raise InputError(
                    "frames must be numbers of shape (samples, pixels) or (samples, height, "
                    f"width), not {self.frames.dtype} of shape {self.frames.shape}."
                )
            as_frames(self.frames, "frames")
        recordings(len(self.frames), self.groups)
        if self.commands.ndim not in (1, 2):
            raise InputError(
                f"commands must be one label or vector per row, not of shape {self.commands.shape}."
            )
        if self.commands.dtype.kind == "f":
            as_frames(self.commands, "commands")
        if self.times is not None:
            _require_stamps(self.times, "times", len(self.frames), "frames")
        if self.command_times is None:
            if len(self.commands) != len(self.frames):
                raise InputError(
                    f"There are {len(self.frames)} frames but {len(self.commands)} commands. "
                    "Give one command per frame, or the times of both."
                )
        elif self.times is None:
            raise InputError("command_times needs times, the time of each frame on the same clock.")
        else:
            _require_stamps(self.command_times, "command_times", len(self.commands), "commands")
            if len(self.commands) < 2 or (np.diff(self.command_times) < 0).any():
                raise InputError("command_times must hold at least two times, and never go back.")

    @property
    def source_shape(self) -> tuple[int, ...]:
        """The shape of a grey frame as the sensor gave it."""
        return self.reduced_from or without_colour(self.frames.shape[1:])

    @property
    def seconds_apart(self) -> float | None:
        return self.period if self.in_seconds else None

    @property
    def origin(self) -> dict[str, Any]:
        """What a `Camera` keeps of this."""
        names = "source_shape", "command_names", "camera_name", "sensor_names"
        return {name: getattr(self, name) for name in names} | {"period": self.seconds_apart}

    @property
    def description(self) -> str:
        """What must be equal for two inputs to train one model."""
        count = self.commands.reshape(len(self.commands), -1).shape[1]
        values = f"{count} command values" if self.commands.dtype.kind in "biuf" else "text labels"
        size = size_text(without_colour(self.frames.shape[1:]))
        return f"{'triplets' if self.is_triplets else 'a sequence'} of {size} with {values}"

    def reduced(self, shape: tuple[int, ...], grey: bool) -> "Footage":
        """With frames that are brought to `shape` as they are read, and to `grey` if asked."""
        if (self.frames.shape[1:] if grey else self.frames.shape[1:3]) == shape:
            return self
        frames = converted(self.frames, lambda frame: resized(frame, shape, grey))
        positions = self.positions if shape == self.source_shape else None
        return replace(self, frames=frames, reduced_from=self.source_shape, positions=positions)

    @cached_property
    def period(self) -> float:
        """The usual time from one frame to the next; 1 without a clock."""
        if self.times is None or len(self.times) < 2:
            return 1.0
        period = float(np.median(np.diff(self.times)))
        if period <= 0:
            raise InputError("Most frames are no later than the one before: check their times.")
        return period

    def pair(self, delay: int) -> tuple[Ints, NDArray[Any]]:
        """Frames that have a direct successor, and the command given `delay` frames before each."""
        runs = self.run_numbers
        rows = np.flatnonzero(runs[1:] == runs[:-1])
        if self.times is None or self.command_times is None:
            rows = rows[(rows >= delay) & (rows - delay < len(runs))]
            rows = rows[runs[rows - delay] == runs[rows]]
            return rows, self.commands[rows - delay]
        start, end = self.times[[rows, rows + 1]] - delay * self.period
        # The middle of the interval does not care which of two near stamps came first.
        held, known = self._held(self.command_times, (start + end) / 2)
        if self._commands_outpace_frames:
            known &= end > start
            return rows[known], self._mean(self.command_times, start[known], end[known])
        return rows[known], self.commands[held[known]]

    @cached_property
    def run_numbers(self) -> Ints:
        """A number for each frame, which changes with the group and at a gap in the clock."""
        breaks = np.zeros(len(self.frames), bool)
        if self.times is not None:
            steps = np.diff(self.times)
            usual = np.quantile(np.append(steps, self.period), 0.9, method="lower")
            breaks[1:] = (steps < 0) | (steps > FRAME_GAP * usual)
        if self.groups is not None:
            breaks[1:] |= self.groups[1:] != self.groups[:-1]
        return np.cumsum(breaks)

    def _held(self, stamps: Floats, moments: Floats) -> tuple[Ints, Bools]:
        """The row in force at each moment, and whether the log was running then."""
        steps = np.diff(stamps)
        patience = max(COMMAND_GAP * float(np.quantile(steps, 0.9, method="lower")), self.period)
        last = max(float(np.median(steps)), self.period)
        stopped = steps > patience
        if self.commands.dtype.kind in "biuf":
            # Many loggers write a stop once, and then nothing until the robot moves again.
            moves = np.count_nonzero(self.commands.reshape(len(stamps), -1), axis=1) > 0
            stopped &= moves[:-1] | ~np.append(True, moves[:-2])
        ends = np.append(np.where(stopped, last, np.inf), last) + stamps
        held = np.searchsorted(stamps, moments, side="right") - 1
        return held, (held >= 0) & (moments <= ends[held])

    @cached_property
    def _commands_outpace_frames(self) -> bool:
        stamps = self.command_times
        fast = stamps is not None and 2 * np.median(np.diff(stamps)) <= self.period
        return bool(fast and not is_discrete(self.commands))

    def _mean(self, stamps: Floats, start: Floats, end: Floats) -> Floats:
        """The time average over each interval of commands that are held until the next."""
        edges = np.concatenate([[stamps[0] - self.period], stamps, [stamps[-1] + 2 * self.period]])
        columns = self.commands.reshape(len(stamps), -1)
        areas = np.vstack([columns[:1], columns]) * np.diff(edges)[:, None]
        integrals = np.vstack([np.zeros_like(areas[:1]), np.cumsum(areas, axis=0)])
        sums = [np.interp(end, edges, one) - np.interp(start, edges, one) for one in integrals.T]
        return (np.array(sums) / (end - start)).T.reshape(-1, *self.commands.shape[1:])


def _as_stamps(clock: ArrayLike) -> Floats:
    stamps = np.asarray(clock)
    if stamps.dtype.kind == "M":
        return (stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if stamps.dtype.kind not in "iuf":
        raise InputError(f"Times must be numbers or date-times, not {stamps.dtype}.")
    return stamps.astype(float)


def _require_stamps(stamps: Floats, name: str, count: int, of: str) -> None:
    if stamps.shape != (count,):
        raise InputError(f"There are {count} {of}, but {name} has the shape {stamps.shape}.")
    as_frames(stamps, name)
