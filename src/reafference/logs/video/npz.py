"""Frames and commands from an .npz, which is unpacked a frame at a time."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from reafference.errors import InputError
from reafference.forward.frames import Frame, Frames, LazyFrames, size_text, without_colour
from reafference.forward.pairing.footage import Footage
from reafference.logs.video.options import choose_names
from reafference.numerics.arrays import Floats, Ints

CLOCK_KEYS = ("times", "time", "timestamps")
KEYS = {"frames", "before", "after", "groups", "positions"}
KEYS |= {"commands", "command_names", "command_times"}


def is_npz(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".npz" or zipfile.is_zipfile(path))


def read_npz(path: Path, channels: Sequence[str] | None) -> Footage:
    with _unpacking(path), path.open("rb") as handle, np.lib.npyio.NpzFile(handle) as file:
        keys = set(file.files)
        if "commands" not in keys or not ("frames" in keys or {"before", "after"} <= keys):
            raise InputError(
                f"{path} must hold the arrays frames and commands, or before, after and commands. "
                f"It holds {', '.join(sorted(keys)) or 'nothing'}."
            )
        commands, names = _chosen(path, file["commands"], file.get("command_names"), channels)
        clock = next((key for key in CLOCK_KEYS if key in keys), "times")
        clocks = file.get(clock), file.get("command_times")
        groups, positions = file.get("groups"), file.get("positions")
    if {"before", "after"} <= keys:
        before, after = _open_array(path, "before"), _open_array(path, "after")
        if before.shape[1:] != after.shape[1:]:
            raise InputError(
                f"In {path}, before has {size_text(before.shape[1:])} but after has "
                f"{size_text(after.shape[1:])}."
            )
        footage = Footage.of_triplets(before, after, commands)
    else:
        footage = Footage.of_arrays(_open_array(path, "frames"), commands, groups, *clocks)
    if positions is not None:
        positions = _as_positions(path, positions, prod(footage.source_shape))
    unused = sorted(keys - KEYS - {clock})
    notes = [f"Not used from {path}: {', '.join(unused)}."] if unused else []
    return replace(footage, command_names=names, positions=positions, notes=notes)


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as an .npz: {error}") from error


@contextmanager
def _member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with _unpacking(path), zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as member:
        yield member


def _open_array(path: Path, name: str) -> Frames:
    with _member(path, name) as member:
        old = np.lib.format.read_magic(member) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, by_column, dtype = header(member)
        if dtype.kind not in "biuf" or len(without_colour(shape[1:])) not in (1, 2) or 0 in shape:
            raise InputError(
                f"{name} in {path} must be numbers of shape (samples, pixels), (samples, height, "
                f"width) or (samples, height, width, 3), not {dtype} of shape {shape}."
            )
        whole = np.frombuffer(member.read(), dtype).reshape(shape, order="F") if by_column else None
        start, size = member.tell(), prod(shape[1:]) * dtype.itemsize

    def read(rows: Ints) -> Iterator[Frame]:
        with _member(path, name) as member:
            for row in rows:
                if whole is None:
                    member.seek(start + int(row) * size)
                frame = np.frombuffer(member.read(size), dtype) if whole is None else whole[row]
                yield frame.reshape(shape[1:]).astype(dtype.newbyteorder("="), order="C")

    return LazyFrames(shape, read)


def _chosen(
    path: Path, commands: NDArray[Any], given: NDArray[Any] | None, wanted: Sequence[str] | None
) -> tuple[NDArray[Any], tuple[str, ...]]:
    """The `wanted` columns of `commands`, if the file names its columns, and their names."""
    if given is None or not commands.ndim:
        return commands, ()
    names = np.ravel(given).astype(str).tolist()
    if len(names) != (count := commands.shape[1] if commands.ndim == 2 else 1):
        raise InputError(f"{path} has {count} command columns but {len(names)} command_names.")
    if not wanted or list(wanted) == names:
        return commands, tuple(names)
    chosen = choose_names(names, wanted, path)
    return commands.reshape(len(commands), -1)[:, list(map(names.index, chosen))], tuple(chosen)


def _as_positions(path: Path, positions: NDArray[Any], n_pixels: int) -> Floats:
    if positions.shape != (n_pixels, 2) or not np.isfinite(positions.astype(float)).all():
        raise InputError(
            f"positions in {path} must give a finite x and y for each of the {n_pixels} sensors, "
            f"but its shape is {positions.shape}."
        )
    return positions.astype(float)
