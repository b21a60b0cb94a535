"""One recording of frames and commands, and which command belongs to which change of frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reafference.errors import InputError
from reafference.forward.command_space import is_discrete
from reafference.numerics.arrays import Bools, Floats, Ints

# A step of more than this many frame periods means that a frame is missing.
FRAME_GAP = 1.5
# A command log that is silent for this many of its longer steps has stopped, not held its value.
COMMAND_GAP = 5.0


@dataclass(frozen=True, eq=False)
class Footage:
    """Frames in the order taken, with the commands given meanwhile.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, ...)
    commands : ndarray of shape (n_commands,) or (n_commands, dims)
        One per frame, unless `command_times` is given.
    times, command_times : ndarray, optional
        When each frame was taken and each command was given, on one clock.
    """

    frames: NDArray[Any]
    commands: NDArray[Any]
    times: Floats | None = None
    command_times: Floats | None = None

    def __post_init__(self) -> None:
        if self.frames.ndim < 2 or self.frames.dtype.kind not in "biuf":
            raise InputError(
                "frames must be numbers of shape (samples, pixels) or (samples, height, width), "
                f"not {self.frames.dtype} of shape {self.frames.shape}."
            )
        if self.commands.ndim not in (1, 2):
            raise InputError(
                f"commands must be one label or vector per row, not of shape {self.commands.shape}."
            )
        _require_finite(self.frames, "frames")
        _require_finite(self.commands, "commands")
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
        runs = self._runs()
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

    def _runs(self) -> Ints:
        """A number for each frame, which changes at every gap and jump of the clock."""
        runs = np.zeros(len(self.frames), int)
        if self.times is not None:
            steps = np.diff(self.times)
            runs[1:] = np.cumsum((steps < 0) | (steps > FRAME_GAP * self.period))
        return runs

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


def _require_finite(values: NDArray[Any], name: str) -> None:
    if values.dtype.kind == "f":
        axes = tuple(range(1, values.ndim))
        finite = np.isfinite(values.min(axes, initial=0)) & np.isfinite(values.max(axes, initial=0))
        if not finite.all():
            cure = " Fill missing readings from their neighbours, or with the sensor's limit."
            raise InputError(
                f"{name} holds NaN or infinity, first in row {finite.argmin()}."
                + cure * (name == "frames")
            )


def _require_stamps(stamps: Floats, name: str, count: int, of: str) -> None:
    if stamps.shape != (count,):
        raise InputError(f"There are {count} {of}, but {name} has the shape {stamps.shape}.")
    _require_finite(stamps, name)
