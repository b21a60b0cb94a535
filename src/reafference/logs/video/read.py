"""From the paths that a user gives to footage, whatever wrote them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reafference.errors import InputError, require_positive
from reafference.files import is_own
from reafference.forward.frames import converted, filled
from reafference.forward.pairing.footage import Footage
from reafference.logs.columns import open_columns
from reafference.logs.formats.registry import BAG, ENDINGS, TABLE_ENDINGS, is_bag_folder
from reafference.logs.table import naming
from reafference.logs.video.bags import read_bag
from reafference.logs.video.catalog import image_columns, read_catalog
from reafference.logs.video.commands import with_commands
from reafference.logs.video.lerobot import is_lerobot, read_lerobot
from reafference.logs.video.media import is_image, open_folder, open_video
from reafference.logs.video.npz import is_npz, read_npz
from reafference.logs.video.options import ReadOptions
from reafference.logs.video.sensor_columns import read_sensor_columns
from reafference.logs.video.tub import is_tub, read_tub

# An input, and the command log of a video or a folder of images.
Source = tuple[Path, Path | None]

DEEPEST = 3


def match_logs(data: Sequence[Path], logs: Sequence[Path] = ()) -> list[Source]:
    """Each input with its command log: the one in its turn, or else the one that lies beside it.

    Beside a video or a folder, the tables among `data` count as logs.
    """
    for path in (*data, *logs):
        path.stat()
    if not data:
        raise InputError("There are no frames. Give a video, a folder, a bag, a table or an .npz.")
    silent = [path for path in data if not (_is_log(path) or _holds_commands(path))]
    if silent:
        logs, data = [*filter(_is_log, data), *logs], [path for path in data if not _is_log(path)]
    if logs and len(logs) != len(silent):
        raise InputError(
            f"Got {len(logs)} command logs for {len(silent)} videos and image folders. "
            "Give one for each, in the same order; other inputs hold their own commands."
        )
    given = dict(zip(silent, logs, strict=False))
    return [
        source
        for path in data
        for source in (
            [(path, given.get(path))] if logs or path not in silent else _sources_at(path)
        )
    ]


def read_footage(source: Source, options: ReadOptions) -> Footage:
    """Open one input. Its frames stay in their files."""
    if options.fps is not None:
        require_positive(fps=options.fps)
    if options.episodes and not is_lerobot(source[0]):
        raise InputError(f"--episodes is for LeRobot datasets, and {source[0]} is none.")
    footage = _read(*source, options)
    return replace(footage, frames=converted(footage.frames, filled), name=str(source[0]))


def read_footages(sources: Sequence[Source], options: ReadOptions) -> list[Footage]:
    """Open inputs that are to train one model. The first decides the commands and the camera."""
    first = read_footage(sources[0], options)
    options = options._replace(
        channels=first.command_names or options.channels,
        camera=first.camera_name or options.camera,
        sensors=first.sensor_names or options.sensors,
    )
    footages = [first, *(read_footage(source, options) for source in sources[1:])]
    for footage in footages:
        require_same_rate(footage, first.seconds_apart, first.name)
    return footages


def require_same_rate(footage: Footage, period: float | None, other: str) -> None:
    """At another frame rate, the same command moves the picture by another amount."""
    if (own := footage.seconds_apart) and period and not 0.85 < own / period < 1 / 0.85:
        raise InputError(
            f"{footage.name} has {1 / own:.3g} frames a second, but {other} has "
            f"{1 / period:.3g}. A forward model holds for one frame rate."
        )


def _read(path: Path, log: Path | None, options: ReadOptions) -> Footage:
    if log is None and is_npz(path):
        return read_npz(path, options.channels)
    with naming(table := log or path):
        for is_kind, read in (is_lerobot, read_lerobot), (is_tub, read_tub), (_is_bag, read_bag):
            if log is None and is_kind(path):
                return read(path, options)
        columns = open_columns(table, options.channels)
        if image_columns(columns) and (log is None or path.is_dir()):
            return read_catalog(columns, table, path if log else table.parent, options)
        if log is None:
            return read_sensor_columns(columns, options)
    frames, stamps = open_folder(path) if path.is_dir() else open_video(path)
    return with_commands(frames, stamps, path, columns, log, options)


def _is_bag(path: Path) -> bool:
    return path.suffix.lower() in BAG.endings or is_bag_folder(path)


def _is_log(path: Path) -> bool:
    known = path.suffix.lower() in (*ENDINGS, ".catalog") and path.suffix.lower() != ".npz"
    return (path.is_file() and known) or _is_bag(path)


def _holds_commands(path: Path) -> bool:
    return is_npz(path) or is_lerobot(path) or is_tub(path)


def _tables_in(folder: Path) -> list[Path]:
    tables = (
        path for path in folder.iterdir() if path.suffix.lower() in (*TABLE_ENDINGS, ".catalog")
    )
    return sorted(
        path for path in tables if not (is_own(path) or is_npz(path) or path.name.startswith("."))
    )


def _sources_at(path: Path) -> list[Source]:
    """A video or a folder of images with its log, or else the recordings under a folder."""
    place = path.resolve()
    name = place.name if place.is_dir() else place.stem
    tables = [table for table in _tables_in(place.parent) if table.stem == name]
    if place.is_dir() and not any(map(is_image, place.iterdir())):
        if found := _recordings_under(path, DEEPEST):
            return found
        raise InputError(f"{path} holds no images, and no recording that names any. Name a file.")
    if place.is_dir():
        tables += _tables_in(place)
        if len(tables) != 1:
            tables = list(filter(_names_images, tables or _tables_in(place.parent)))
    if len(tables) != 1:
        raise InputError(f"{path} needs the log of its motor commands. Give it with --commands.")
    return [(path, tables[0])]


def _recordings_under(folder: Path, depth: int) -> list[Source]:
    if _holds_commands(folder) or _is_bag(folder):
        return [(folder, None)]
    found: list[Source] = [(table, None) for table in _tables_in(folder) if _names_images(table)]
    below = sorted(path for path in folder.iterdir() if path.is_dir() and depth and not found)
    return found + [source for path in below for source in _recordings_under(path, depth - 1)]


def _names_images(table: Path) -> bool:
    try:
        return bool(image_columns(open_columns(table, None)))
    except InputError:  # A text that is no table at all, such as a licence.
        return False
