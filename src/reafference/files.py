"""Writing files without losing any."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from reafference.errors import InputError

PathLike = str | os.PathLike[str]

_DATA_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".log", ".dat", ".npy", ".npz", ".mat", ".parquet", ".xlsx"),
    *(".bag", ".mcap", ".db3", ".ulg", ".mp4", ".mkv", ".avi", ".mov", ".webm"),
}


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A handle whose content appears at `path` whole, or not at all. Makes missing folders."""
    target = Path(path).resolve()
    _require_file_or_nothing(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as handle:
            yield handle
            handle.flush()
            os.fsync(handle.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwrite(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Stop if an output is an input under any name, or a file inside an input folder."""
    sources = [source for source in map(Path, inputs) if source.exists()]
    for output in filter(Path.exists, map(Path, outputs)):
        _require_file_or_nothing(output)
        for source in sources:
            if output.samefile(source) or source.resolve() in output.resolve().parents:
                raise InputError(
                    f"Writing {output} would overwrite the input {source}. Choose another --out."
                )


def refuse_other_kind(output: Path, *own: str) -> None:
    """Stop if a mistyped output would replace data, whose name ends in none of `own`."""
    if output.is_file() and output.suffix.lower() in _DATA_SUFFIXES - set(own):
        raise InputError(
            f"{output} is another kind of file, and would be lost. Choose another --out."
        )


def as_cell(text: str) -> str:
    """Text that a spreadsheet shows as it is, where it would otherwise run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _require_file_or_nothing(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
