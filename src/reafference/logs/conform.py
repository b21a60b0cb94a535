"""A log as a fitted model needs it: its channels, its rate, its units."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.files import PathLike
from reafference.logs.columns import Columns, open_columns
from reafference.logs.names import find_column, is_made_up, no_such_column
from reafference.logs.read import Log, evenly_spaced
from reafference.logs.readings import gather
from reafference.logs.resample import at_rate
from reafference.logs.roles import Role
from reafference.logs.scale import Scale, report_units, unit_factors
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
    A long stretch of missing cells stays NaN, as the robot would meet it.

    Parameters
    ----------
    inputs : Inputs
        The model's ``inputs``.
    rate, time
        As for `read_log`. `rate` is the log's rate, not the model's.
    channels : sequence of str, optional
        The log's columns in the model's order, where their names differ from the model's.
    any_scale : bool
        Go on even if a channel seems to be in other units than in training.
    y : sequence of str
        Columns to give as ``log.y``, such as a reference or marks of falls.
    """
    with naming(path):
        varying = list(compress(inputs.channels or (), inputs.std > 0))
        columns = open_columns(path, [*(channels or varying or inputs.channels or [""]), *y])
        outcomes = list(map(columns.outcome, y))
        chosen = columns.choose(channels) if channels else _matched(columns, inputs)
        if len(chosen) != len(inputs.names):
            raise InputError(
                f"The model takes {counted(len(inputs.names), 'channel')} "
                f"({listed(inputs.names)}), and the log gives {len(chosen)} ({listed(chosen)}). "
                "Name the log's columns, in the model's order, with --channels."
            )
        log = _read(columns, chosen, outcomes, inputs, time, rate)
        whole = slice(None) if log.file_usable.all() else np.isfinite(log.values).all(axis=1)
        scale = Scale.of(log.values[whole], log.groups[whole], log.channels, log.rate)
        factors = unit_factors(inputs, scale)
        if np.all(factors == 1):
            return log
        note = report_units("The scale differs from training", log.channels, factors, any_scale)
        return replace(log, notes=(*log.notes, note))


def _read(
    columns: Columns,
    chosen: list[str],
    y: list[str],
    inputs: Inputs,
    time: str | None,
    rate: float | None,
) -> Log:
    """A channel that was constant in training keeps that value where the log lacks it."""
    lacking = np.array([columns.roles.get(name, Role.EMPTY) is Role.EMPTY for name in chosen])
    lacking &= (inputs.std == 0) & ~lacking.all()
    present = list(compress(chosen, ~lacking))
    names = list(dict.fromkeys(present + y))
    log = evenly_spaced(
        gather(columns, names, time, rate, inputs.rate),
        rate,
        keep_holes=True,
        n_judged=len(present),
    )
    log = at_rate(log, inputs.rate or log.rate)
    if not (y or lacking.any()):
        return log
    values, notes = np.tile(inputs.mean, (len(log.values), 1)), list(log.notes)
    values[:, ~lacking] = log.values[:, : len(present)]
    if lacking.any():
        notes.append(f"Did without {listed(compress(chosen, lacking))}: constant in training.")
    outcomes = log.values[:, list(map(names.index, y))] if y else None
    held = np.isin(chosen, list(compress(names, log.held)))
    return replace(
        log, values=values, channels=tuple(chosen), notes=tuple(notes), held=held, y=outcomes
    )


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
