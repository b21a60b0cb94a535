"""A skin or a range finder whose readings are columns of an ordinary log."""

import re
from collections import defaultdict

import numpy as np

from reafference.errors import InputError
from reafference.forward.frames import LazyFrames
from reafference.forward.pairing.footage import Footage
from reafference.logs.columns import Columns
from reafference.logs.readings import gather
from reafference.logs.roles import Role
from reafference.logs.video.options import ReadOptions
from reafference.numerics.holes import forward_filled

FEWEST_NUMBERED = 5


def read_sensor_columns(columns: Columns, options: ReadOptions) -> Footage:
    """A frame is the `sensors` of a row: by default the largest family of numbered columns."""
    given = columns.choose(options.channels) if options.channels else []
    numeric = [*columns.having(Role.SENSOR), *columns.having(Role.PATCHY)]
    free = [name for name in columns.table_of if name in numeric and name not in given]
    if options.sensors:
        sensors = [name for name in columns.choose(options.sensors) if name not in given]
    else:
        sensors = _largest_family(free) or (free if given else [])
    if not sensors:
        raise InputError(
            "It names no images. Give it with its video or folder of images; or, if its columns "
            "are the readings of a skin or range finder, name those with --sensors."
        )
    commands = given or [name for name in free if name not in sensors]
    if not commands:
        raise InputError("It has no column left for the commands. Name them with --channels.")
    readings = gather(columns, [*sensors, *commands])
    values, rows = readings.values[:, : len(sensors)], np.arange(len(readings.values))
    rows = rows[~np.isnan(values).all(axis=1)]
    times = None if readings.time is None else readings.time[rows]
    if options.fps:
        times = rows / options.fps
    return Footage(
        LazyFrames((len(rows), len(sensors)), lambda own: iter(values[rows[own]])),
        forward_filled(readings.values[:, len(sensors) :])[rows],
        times,
        sensor_names=tuple(sensors),
        command_names=tuple(commands),
        in_seconds=times is not None,
        notes=[f"A frame is the {len(sensors)} columns from {sensors[0]} to {sensors[-1]}."],
    )


def _largest_family(names: list[str]) -> list[str]:
    families = defaultdict(list)
    for name in names:
        families[re.sub(r"-?\d+(\.\d+)?", "", name)].append(name)
    largest = max(families.values(), key=len, default=[])
    return largest if len(largest) >= FEWEST_NUMBERED else []
