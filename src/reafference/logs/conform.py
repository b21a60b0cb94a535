"""A log as a fitted model needs it: its channels, its rate, its units."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.files import PathLike
from reafference.logs.clock.grid import jump_limits
from reafference.logs.columns import Columns
from reafference.logs.names import find_column, is_made_up, no_such_column
from reafference.logs.read import Log, evenly_spaced
from reafference.logs.readings import Readings, gather
from reafference.logs.roles import Role
from reafference.logs.scale import Scale, report_units, unit_factors
from reafference.logs.stretches import Reader, Stretch
from reafference.logs.table import naming
from reafference.wording import counted, listed


def read_for_model(
    path: PathLike,
    inputs: Inputs,
    rate: float | None = None,
    *,
    channels: Sequence[str] | None = None,
    time: str | None = None,
    any_scale: bool = False,
    y: Sequence[str] = (),
) -> Log:
    """Read a log so that a model can take its `values` and `groups`.

    The model's output for the file's own rows is ``output[log.file_rows]``, at ``log.file_time``.
    A long stretch of missing cells stays NaN, as the robot would meet it. `rate` and `time` are as
    for `read_log`, `channels` names the log's columns in the model's order, and the columns `y`
    become ``log.y``. Other units than in training are an error, unless `any_scale`.
    """
    stretch = model_reader(Path(path), inputs, rate, channels, time, y).whole()
    [log] = in_its_units(path, inputs, any_scale, [stretch])
    n = len(inputs.names)
    outcomes = log.values[:, n:] if y else None
    return replace(log, values=log.values[:, :n], channels=log.channels[:n], y=outcomes)


def model_reader(
    path: Path,
    inputs: Inputs,
    rate: float | None,
    channels: Sequence[str] | None,
    time: str | None,
    y: Sequence[str] = (),
) -> Reader:
    def read(columns: Columns) -> tuple[Readings, Log]:
        """The model's channels, and then `y`. One that was constant in training may be absent."""
        outcomes = list(map(columns.outcome, y))
        chosen = columns.choose(channels) if channels else _matched(columns, inputs)
        if len(chosen) != len(inputs.names):
            raise InputError(
                f"The model takes {counted(len(inputs.names), 'channel')} "
                f"({listed(inputs.names)}), and the log gives {len(chosen)} ({listed(chosen)}). "
                "Name the log's columns, in the model's order, with --channels."
            )
        is_empty = np.array([columns.roles.get(name, Role.EMPTY) is Role.EMPTY for name in chosen])
        lacking = list(compress(chosen, is_empty & (inputs.std == 0) & ~is_empty.all()))
        if lacking:
            columns.notes.append(f"Did without {listed(lacking)}: constant in training.")
        names = (*chosen, *outcomes)
        present = [name for name in dict.fromkeys(names) if name not in lacking]
        readings = gather(columns, present, time, rate, inputs.rate)
        if readings.channels != names:
            found = dict(zip(chosen, inputs.mean, strict=True))
            found |= zip(readings.channels, readings.values.T, strict=True)
            values = np.column_stack(np.broadcast_arrays(*(found[name] for name in names)))
            readings = replace(readings, values=values, channels=names)
        return readings, evenly_spaced(readings, rate, jump_limits(inputs))

    varying = list(compress(inputs.channels or (), inputs.std > 0))
    return Reader(path, [*(channels or varying or inputs.channels or [""]), *y], read, inputs.rate)


def in_its_units(
    path: PathLike, inputs: Inputs, any_scale: bool, stretches: Iterable[Stretch]
) -> Iterator[Log]:
    """Each stretch's log. Before the last, the units are judged on a share of each."""
    shares, n = [], len(inputs.names)
    for log, _, _, number, total in stretches:
        rows = slice(-(-len(log.values) // total))
        values, groups = log.values[rows, :n], log.groups[rows] + number
        usable = slice(None) if log.file_usable.all() else np.isfinite(values).all(axis=1)
        shares.append((values[usable], groups[usable]))
        if number < total:
            shares[-1] = values[usable].copy(), groups[usable].copy()  # The rest may go.
            yield log
    values, groups = map(np.concatenate, zip(*shares, strict=True)) if total > 1 else shares[0]
    with naming(path):
        factors = unit_factors(inputs, Scale.of(values, groups, log.channels[:n], log.rate))
        if np.any(factors != 1):
            subject = "The scale differs from training"
            note = report_units(subject, log.channels[:n], factors, any_scale)
            log = replace(log, notes=(*log.notes, note))
    yield log


def _matched(columns: Columns, inputs: Inputs) -> list[str]:
    """The model's channels by name, or the log's sensors in order where either has no names."""
    names = inputs.channels or ()
    found = {name: find_column(name, columns.fields) for name in names}
    if any(found.values()):
        found |= {name: found[name] or name for name in compress(names, inputs.std == 0)}
    distinct = list(dict.fromkeys(filter(None, found.values())))
    complete = bool(names) and len(distinct) == len(names)
    if all(map(is_made_up, names)) or all(map(is_made_up, columns.fields)):
        # Made-up names count columns, and so shift if only one of two files has a clock.
        sensors = columns.having(Role.SENSOR)
        if not complete or (len(sensors) == len(names) and set(sensors) != set(distinct)):
            columns.notes.append(f"Matched channels by position: {listed(sensors)}.")
            return columns.choose(None)
    if complete:
        return distinct
    missing = [name for name, column in found.items() if not column] or list(names)
    error = no_such_column(missing, columns.fields)
    raise InputError(f"{error} --channels names the log's columns in the model's order.")
