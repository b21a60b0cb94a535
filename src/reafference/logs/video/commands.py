"""Putting a command log and the frames of a video or image folder on one clock."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reafference.errors import InputError
from reafference.forward.frames import LazyFrames
from reafference.forward.pairing.footage import Footage
from reafference.logs.clock.units import THOUSANDTHS
from reafference.logs.columns import Columns
from reafference.logs.readings import Readings, gather
from reafference.logs.roles import Role
from reafference.logs.table import naming
from reafference.logs.video.options import ReadOptions
from reafference.numerics.arrays import Floats
from reafference.numerics.holes import forward_filled

# By how many steps the lengths of a video and its log may differ if they started together.
SLACK = 2.5


def with_commands(
    frames: LazyFrames,
    stamps: Floats | None,
    path: Path,
    columns: Columns,
    log: Path,
    options: ReadOptions,
) -> Footage:
    """Match by row if the counts and clocks allow it, and by time otherwise.

    A video's `stamps` are seconds, and a folder's are the numbers in its file names.
    """
    with naming(log):
        readings, commands = read_commands(columns, options.channels)
    notes, clock = list(readings.notes), readings.time
    seconds = _seconds(len(frames), stamps, path, clock, options.fps)
    counts = f"{path} has {len(frames)} frames and {log} has {len(commands)} rows"
    by_row = len(commands) == len(frames) > 1
    if options.start is None and by_row and not _has_own_pace(seconds, clock):
        times = next((one for one in (clock, seconds, stamps) if one is not None), None)
        footage = Footage(
            frames, commands, times, in_seconds=clock is not None or seconds is not None
        )
    elif clock is None or seconds is None or min(len(commands), len(frames)) < 2:
        cure = "a time column in the log" if clock is None else "--fps"
        raise InputError(f"{counts}. Give one row per frame, or {cure} to match them by time.")
    else:
        start = _start(seconds, clock, counts) if options.start is None else options.start
        footage = Footage(frames, commands, seconds - seconds[0] + start, clock, in_seconds=True)
        notes.append(f"{counts}. Matched them by time, with the first frame at {start:.3f} s.")
    return replace(footage, command_names=readings.channels, notes=notes)


def read_commands(
    columns: Columns, channels: Sequence[str] | None, time: str | None = None
) -> tuple[Readings, NDArray[Any]]:
    """Numbers, or the labels in a column of text that is named or is all there is.

    A row that leaves a command empty keeps its last value.
    """
    if channels or columns.having(Role.SENSOR):
        chosen = columns.choose(channels or None)
    else:
        chosen = columns.having(Role.TEXT) + columns.having(Role.MARKER)
        chosen = [name for name in chosen if _repeats(columns.table_of[name].columns[name])]
        chosen = chosen if len(chosen) == 1 else columns.choose(None)
    labels = None
    if len(chosen) == 1 and columns.roles[name := chosen[0]] is Role.TEXT:
        table = columns.table_of[name]
        text = table.columns[name].cast(pl.String).str.strip_chars().str.to_lowercase()
        text = text.replace("", None)
        labels, table.columns[name] = text.drop_nulls().unique().sort(), text.rank("dense")
    readings = gather(columns, chosen, time)
    if not np.isfinite(readings.values).any(axis=0).all():
        raise InputError("A command column holds no number.")
    values = forward_filled(readings.values)
    if labels is None:
        return readings, values
    return readings, np.array(labels, str)[values[:, 0].astype(int) - 1]


def _repeats(column: pl.Series) -> bool:
    return 1 < column.n_unique() < len(column) / 4


def _seconds(
    count: int, stamps: Floats | None, path: Path, clock: Floats | None, fps: float | None
) -> Floats | None:
    """Each frame's time, from `fps`, the video, or file names that are on the log's clock."""
    if fps is not None:
        if stamps is None or len(stamps) < 2:
            return np.arange(count) / fps
        return (stamps - stamps[0]) / np.median(np.diff(stamps)) / fps
    if not path.is_dir() or stamps is None:
        return stamps
    counted = len(stamps) < 2 or np.median(np.diff(stamps)) == 1
    if clock is not None and not counted:
        for unit in THOUSANDTHS:
            if _overlap(stamps * unit, clock) > 0.5:
                return stamps * unit
    return None


def _overlap(first: Floats, second: Floats) -> float:
    """The time that two clocks share, as a part of the longer."""
    shared = min(first[-1], second[-1]) - max(first[0], second[0])
    return float(shared / (max(np.ptp(first), np.ptp(second)) or 1))


def _has_own_pace(seconds: Floats | None, clock: Floats | None) -> bool:
    """Whether the frames' times show gaps, or a shift, that matching by row would hide.

    Frames at an even pace from zero say nothing: a video is often encoded at a nominal rate.
    """
    if seconds is None or clock is None:
        return False
    period = np.median(np.diff(seconds))
    even = np.diff(seconds).max() < 1.5 * period
    shared = _overlap(seconds, clock) > 0.5
    if even and not (shared and seconds[0] > SLACK * period):
        return False
    apart = seconds - clock if shared else seconds - seconds[0] - clock + clock[0]
    return bool(np.abs(apart).max() > period / 2)


def _start(seconds: Floats, clock: Floats, counts: str) -> float:
    """The log's time at the first frame, where the clocks leave no doubt about it."""
    period, step = np.median(np.diff(seconds)), np.median(np.diff(clock))
    slack = SLACK * max(period, step)
    if seconds[0] > slack and _overlap(seconds, clock) > 0.5:
        return float(seconds[0])
    covers = clock[0] <= seconds[0] + slack and clock[-1] >= seconds[-1] - slack
    same_length = abs(np.ptp(seconds) - np.ptp(clock)) <= slack
    # A longer log at the frames' own pace, from the same zero, more likely means lost frames.
    rows_are_frames = abs(step / period - 1) < 0.1 and clock[0] > seconds[0] - slack
    if covers and (same_length or not rows_are_frames):
        return float(seconds[0])
    if same_length:
        return float(clock[0])
    raise InputError(
        f"{counts}, over {np.ptp(seconds):.2f} s and {np.ptp(clock):.2f} s. To match them by time, "
        f"give the log's time at the first frame, such as --start {clock[0]:.3f}."
    )
