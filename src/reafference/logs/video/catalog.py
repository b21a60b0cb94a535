"""A table that names its images, one row for each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from reafference.errors import InputError
from reafference.forward.pairing.footage import Footage
from reafference.logs.columns import Columns
from reafference.logs.roles import Role
from reafference.logs.video.commands import read_commands
from reafference.logs.video.media import IMAGE_ENDINGS, is_image, numbers_in_names, open_images
from reafference.logs.video.options import ReadOptions, choose_camera
from reafference.numerics.arrays import Bools, Floats
from reafference.wording import counted, listed

_COMMAND = re.compile(r"steer|throttle|brake|cmd|command|action|user/angle", re.IGNORECASE)
MOST_CAMERAS = 8
# Faster stamps tell when the files were copied or converted, as in many DonkeyCar tubs.
SHORTEST_PERIOD = 0.006


def image_columns(columns: Columns) -> list[str]:
    """The columns in which most cells end as an image's name does."""
    pattern = rf"(?i)\.({'|'.join(ending[1:] for ending in IMAGE_ENDINGS)})\s*$"
    cells = {name: table.columns[name] for name, table in columns.table_of.items()}
    return [
        name
        for name, column in cells.items()
        if column.dtype == pl.String and 2 * column.str.contains(pattern).sum() > column.count()
    ]


def read_catalog(columns: Columns, log: Path, folder: Path, options: ReadOptions) -> Footage:
    """The images that `log` names, which lie in or under `folder`."""
    cameras = _cameras(columns)
    camera, notes = choose_camera(list(cameras), options.camera)
    column, cells = cameras[camera]
    table = columns.table_of[column]
    # Every row has a frame, so one whose command is left empty must stay.
    table.columns = {name: one.forward_fill() for name, one in table.columns.items()}
    table.on_change = False
    sensors = [name for name in columns.having(Role.SENSOR) if name in table.columns]
    named = list(filter(_COMMAND.search, sensors))
    if named and not options.channels and (others := [one for one in sensors if one not in named]):
        notes.append(f"Not taken as commands: {listed(others)}. --channels chooses them.")
    readings, commands = read_commands(columns, options.channels or named or sensors)
    if readings.lead is not table:
        raise InputError(f"The commands are not in the rows that name the images of {camera}.")
    names = cells.gather(readings.rows)
    shown = names.is_not_null().to_numpy()
    times = None if readings.time is None else readings.time[shown]
    return named_footage(
        names.drop_nulls().to_list(),
        [log.parent, folder],
        commands[shown],
        times,
        options.fps,
        camera_name=camera if len(cameras) > 1 else None,
        command_names=readings.channels,
        notes=[*notes, *(note for note in readings.notes if not note.startswith("Left out"))],
    )


def named_footage(
    names: Sequence[str],
    folders: Sequence[Path],
    commands: NDArray[Any],
    times: Floats | None,
    fps: float | None,
    *,
    camera_name: str | None,
    command_names: tuple[str, ...],
    notes: Sequence[str],
    breaks: Bools | None = None,
) -> Footage:
    """Nothing is paired across a missing image, a skipped number, or a row marked in `breaks`."""
    found = _find_images(names, folders)
    rows = np.flatnonzero([path is not None for path in found])
    if 2 * len(rows) <= len(names):
        example = f", such as {names[found.index(None)]}" if names else ""
        raise InputError(
            f"{len(names) - len(rows):,} of the {len(names):,} images that are named{example}, "
            f"are not in or under {folders[-1]}."
        )
    if len(rows) < len(names):
        notes = [*notes, f"Left out {counted(len(names) - len(rows), 'row')} with no image file."]
    paths = [path for path in found if path]
    starts = np.diff(rows, prepend=-1) > 1
    if breaks is not None:
        starts |= breaks[rows]
    numbers = numbers_in_names(paths)
    if numbers is not None and len(paths) > 1 and np.median(np.diff(numbers)) == 1:
        starts[1:] |= np.diff(numbers) != 1
    seconds: Floats | None = None
    if fps:
        seconds = rows / fps
    elif times is not None and len(rows) > 1 and np.median(np.diff(times)) >= SHORTEST_PERIOD:
        seconds = times[rows]
    return Footage(
        open_images(paths),
        commands[rows],
        seconds,
        groups=np.cumsum(starts),
        camera_name=camera_name,
        command_names=command_names,
        in_seconds=seconds is not None,
        notes=notes,
    )


def _cameras(columns: Columns) -> dict[str, tuple[str, pl.Series]]:
    """Each camera's column, and its image in each row. Cameras may share a column, taking turns."""
    cameras: dict[str, tuple[str, pl.Series]] = {}
    for name in image_columns(columns):
        cells = columns.table_of[name].columns[name].str.strip_chars().replace("", None)
        # A name without its running number or time, as in cam0/*.png or left_*.jpg.
        kinds = cells.str.replace_all(r"\d+(\.\w+)$", "*$1").str.replace_all(r"\d{2,}[\d_.-]*", "*")
        kinds = kinds.str.replace_all(r"\*+", "*")
        distinct = kinds.drop_nulls().unique(maintain_order=True).to_list()
        if len(distinct) <= MOST_CAMERAS and (kinds != kinds.shift()).sum() > len(kinds) / 2:
            cameras |= {kind: (name, cells.set(kinds.ne_missing(kind), None)) for kind in distinct}
        else:
            cameras[name] = name, cells
    return cameras


def _find_images(names: Sequence[str], folders: Sequence[Path]) -> list[Path | None]:
    """A path from another machine stands for the image that shares the most of its ending."""

    @cache
    def by_name() -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in filter(is_image, folders[-1].rglob("*")):
            index[path.name.lower()].append(path)
        return index

    def find(name: str) -> Path | None:
        parts = PureWindowsPath(name).parts
        for folder in folders:
            if (path := folder / name.replace("\\", "/")).is_file():
                return path
        candidates = by_name().get(parts[-1].lower(), [])
        for length in range(2, len(parts) + 1):
            if len(candidates) > 1:
                closer = [path for path in candidates if path.parts[-length:] == parts[-length:]]
                candidates = closer or candidates
        if len(candidates) > 1:
            raise InputError(f"The image {name} may be any of {listed(map(str, candidates), 3)}.")
        return candidates[0] if candidates else None

    return [find(name) for name in names]
