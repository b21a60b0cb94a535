"""A log as evenly spaced samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from reafference.errors import InputError
from reafference.files import PathLike
from reafference.logs.clock.grid import find_grid, longest_fill
from reafference.logs.clock.stamps import agree
from reafference.logs.columns import open_columns
from reafference.logs.readings import Readings, gather
from reafference.logs.roles import Role
from reafference.logs.table import naming
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.holes import between, fill_cells
from reafference.wording import counted, listed


class RateNeeded(InputError):
    """Neither the file nor the user gives the rate."""


@dataclass(frozen=True, eq=False)
class Log:
    """Evenly spaced samples, in one or more recordings.

    Attributes
    ----------
    values : ndarray of shape (rows, channels)
        Finite float64, in the file's units.
    channels : tuple of str
    rate : float
        Samples a second.
    time : ndarray of shape (rows,)
        Seconds, on the file's own clock. Without one they count from 0.
    groups : ndarray of shape (rows,)
        Each row's recording: 0, 1, 2, ...
    notes : tuple of str
        What was left out, repaired or assumed.
    file_time, file_rows : ndarray of shape (rows in the file,)
        The stamp of each row of the file, and the latest row of `values` at that time.
    file_usable : ndarray of shape (rows in the file,)
        False where the file lacks a value that it should have, so that `values` holds a stand-in.
    limits : ndarray of shape (channels,)
        The longest step that is interpolated: 0 for marks and for values logged on change, and NaN
        where the values must show it.
    y : ndarray of shape (rows, columns), optional
        The references or marks that `read_for_model` was asked for.
    """

    values: Floats = field(repr=False)
    channels: tuple[str, ...]
    rate: float
    time: Floats = field(repr=False)
    groups: Ints = field(repr=False)
    notes: tuple[str, ...]
    file_time: Floats = field(repr=False)
    file_rows: Ints = field(repr=False)
    file_usable: Bools = field(repr=False)
    limits: Floats = field(repr=False)
    y: Floats | None = field(default=None, repr=False)


def read_log(
    path: PathLike,
    channels: Sequence[str] | None = None,
    rate: float | None = None,
    *,
    time: str | None = None,
) -> Log:
    """Read a sensor log as its logger wrote it.

    Parameters
    ----------
    path : path
        Text, a workbook, arrays, Parquet, a ROS bag, or a PX4, ArduPilot or WPILib log.
    channels : sequence of str, optional
        Columns by name in any letter case, patterns such as ``"Acc_*"``, or a bag's topics.
        By default every sensor column, and in a bag those of its one IMU topic.
    rate : float, optional
        Samples a second. Needed only if the file neither has a clock nor states its rate.
    time : str, optional
        The column to use as the clock, or ``"none"`` to go by `rate` alone.

    Raises
    ------
    InputError
        If the file cannot be read, a channel is missing, or `rate` contradicts the clock.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "walk.csv")
    >>> _ = path.write_text("time (ms);sway\\n0;0,5\\n10;0,6\\n20;0,7\\n40;0,9\\n50;1,0\\n")
    >>> log = read_log(path)
    >>> log.channels, log.rate, log.values.ravel().round(1).tolist()
    (('sway',), 100.0, [0.5, 0.6, 0.7, 0.8, 0.9, 1.0])
    >>> log.notes
    ('Filled 1 sample in 1 dropout.',)
    >>> folder.cleanup()
    """
    with naming(path):
        columns = open_columns(path, channels)
        return evenly_spaced(gather(columns, columns.choose(channels), time, rate), rate)


def evenly_spaced(rows: Readings, rate: float | None, model_limits: Floats | None = None) -> Log:
    """Settle the rate, fill short dropouts and missing cells, and split at long gaps.

    With `model_limits` the first channels are a model's, with these `Log.limits`. Only their holes
    make a row unusable, and a long stretch of missing cells stays NaN.
    """
    if rows.time is None:
        raise RateNeeded(rows.stamps.question)
    n_judged = None if model_limits is None else len(model_limits)
    if len(rows.values) < 2:
        raise InputError("It has only 1 row.")
    notes = list(rows.notes)
    complete = _finite_rows(rows.values)
    usable = complete if complete.all() else _finite_rows(rows.values[:, :n_judged])
    values, time = rows.values, rows.time
    file_rows: Ints = np.arange(len(time), dtype=np.int32)
    if (fresh := _without_repeats(values, time)) is not None:
        notes.append(f"Dropped {counted(int(np.sum(~fresh)), 'row')} written twice.")
        values, time, file_rows = values[fresh], time[fresh], np.cumsum(fresh) - 1

    grid = find_grid(time)
    notes += grid.notes
    rate = _settled_rate(rows, grid.rate, rate, notes)
    limits = np.full(len(rows.channels), np.nan)
    limits[:n_judged] = np.nan if model_limits is None else model_limits
    marks = [rows.columns.roles.get(name) is Role.MARKER for name in rows.channels]
    limits[np.logical_or(marks, rows.lead.on_change)] = 0
    if (position := grid.position) is not None:
        values, time = between(values, position, limits), between(time, position)
        file_rows = np.searchsorted(position, file_rows, "right") - 1
    groups = np.zeros(len(values), np.intp)
    if len(grid.starts):
        _require_sound_clock(time, grid.starts)
        groups[grid.starts] = 1
        groups = np.cumsum(groups)
    log = Log(
        values,
        rows.channels,
        rate,
        time,
        groups,
        tuple(notes),
        rows.time,
        file_rows,
        usable,
        limits,
    )
    return log if complete.all() else _without_holes(log, model_limits is not None)


def _finite_rows(values: Floats) -> Bools:
    with np.errstate(all="ignore"):
        if np.isfinite(np.einsum("ij->", values)):  # The fastest look at every value.
            return np.ones(len(values), bool)
    return np.asarray(np.isfinite(values).all(axis=1))


def _without_repeats(values: Floats, time: Floats) -> Bools | None:
    """The rows to keep, if a repeated stamp mostly means a repeated row."""
    repeated = np.flatnonzero(time[1:] == time[:-1])
    if not len(repeated):
        return None
    same = np.isclose(values[repeated], values[repeated + 1], 0, 0, equal_nan=True).all(axis=1)
    # Under a coarse clock, a sensor at rest repeats itself as often across stamps as within them.
    by_chance = np.all(values[1:10_000] == values[:-1][:9_999], axis=1)[np.diff(time[:10_000]) != 0]
    if same.mean() < 0.8 or 2 * by_chance.sum() >= len(by_chance):
        return None
    fresh = np.ones(len(time), bool)
    fresh[repeated[same] + 1] = False
    return fresh


def _require_sound_clock(time: Floats, starts: Ints) -> None:
    """Recordings follow each other, or start again. They do not each go back a little."""
    back = time[starts - 1] - time[starts]
    length = time[starts - 1] - time[np.append(0, starts[:-1])]
    if np.sum((back > 0) & (back < 1) & (back < 0.9 * length)) >= max(5, len(starts) / 2):
        raise InputError(
            f"Its clock steps back {np.sum(back > 0):,} times, as if its fractions lacked their "
            "leading zeros. Give --time none and the --rate."
        )


def _settled_rate(rows: Readings, measured: float, given: float | None, notes: list[str]) -> float:
    clock = rows.stamps.clock
    if clock is None:
        return float(rows.stamps.rate or measured)
    if (stated := rows.lead.stated_rate) and not agree(stated, measured):
        notes.append(f"The file states {stated:g} Hz; its clock's {measured:.4g} Hz was used.")
    if given and not agree(given, measured):
        raise InputError(
            f"--rate {given:g} contradicts the clock {clock.field}, which gives {measured:.4g} Hz. "
            "Leave --rate out, or add --time none if the clock is wrong."
        )
    if given and abs(given / measured - 1) > 0.005:
        notes.append(f"Used --rate {given:g}; the clock gives {measured:.4g} Hz.")
    return float(given or measured)


def _without_holes(log: Log, keep_long: bool) -> Log:
    names, notes = np.array(log.channels), list(log.notes)
    filled = fill_cells(log.values, log.groups, longest_fill(log.rate), log.limits)
    if filled.any():
        notes.append(
            f"Filled {counted(filled.sum(), 'missing cell')} in {listed(names[filled > 0])}."
        )
    missing = np.isnan(log.values)
    kept = np.asarray(~missing.any(axis=1))
    if kept.all() or (keep_long and kept.any()):
        return replace(log, notes=tuple(notes))
    lacking = listed(names[missing.any(axis=0)])
    if not kept.any():
        raise InputError(f"No row has a value in all of {lacking}. Choose fewer --channels.")
    notes.append(
        f"Dropped {counted(int(np.sum(~kept)), 'row')} in long stretches without {lacking}."
    )
    rows = np.flatnonzero(kept)
    starts = (np.diff(rows) > 1) | (np.diff(log.groups[rows]) > 0)

    return replace(
        log,
        values=log.values[kept],
        time=log.time[kept],
        groups=np.concatenate([[0], np.cumsum(starts)]),
        notes=tuple(notes),
        file_rows=np.maximum(np.cumsum(kept) - 1, 0)[log.file_rows],
        file_usable=log.file_usable & kept[log.file_rows],
    )
