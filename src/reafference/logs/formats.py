"""Which reader a path needs."""

from collections.abc import Sequence
from pathlib import Path

from reafference.errors import InputError
from reafference.logs.arrays import read_mat, read_npy, read_npz, read_parquet
from reafference.logs.table import Table
from reafference.logs.text import read_text
from reafference.logs.topics import read_bag, read_ulog

_ONE_TABLE = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".log"), read_text),
}
_TOPICS = {".bag": read_bag, ".mcap": read_bag, ".db3": read_bag, ".ulg": read_ulog}
_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".json", ".h5", ".hdf5"), "Export it as CSV."),
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".zst", ".7z"), "Unpack it first."),
}
SUFFIXES = (*_ONE_TABLE, *_TOPICS)


def is_bag_folder(path: Path) -> bool:
    return (path / "metadata.yaml").is_file()


def read_tables(path: Path, wanted: Sequence[str] | None) -> list[Table]:
    """The file's one table, or the topics that hold the `wanted` channels."""
    suffix = path.suffix.lower()
    if is_bag_folder(path):
        return read_bag(path, wanted)
    if path.is_dir():
        raise InputError("It is a folder, and no ROS 2 bag: that has a metadata.yaml. Name a file.")
    if not path.is_file():
        raise InputError("It is no regular file." if path.exists() else "There is no such file.")
    if not path.stat().st_size:
        raise InputError("The file is empty.")
    if suffix in _ADVICE:
        raise InputError(f"{suffix} files are not read. {_ADVICE[suffix]}")
    if suffix in _TOPICS:
        return _TOPICS[suffix](path, wanted)
    return [_ONE_TABLE.get(suffix, read_text)(path)]
