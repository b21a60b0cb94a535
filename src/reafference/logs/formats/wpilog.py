"""WPILib's data log, in which each key has stamps of its own."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from reafference.errors import InputError, import_extra
from reafference.logs.limits import check_size
from reafference.logs.table import RawTable, Wanted, parsing

_NUMBERS = {
    "double": "<f8",
    "float": "<f4",
    "int64": "<i8",
    "int": "<i8",
    "int32": "<i4",
    "boolean": "?",
    "bool": "?",
}
_LONGEST_ARRAY = 64


def read_wpilog(path: Path, wanted: Wanted) -> list[RawTable]:
    reader = import_extra("wpiutil.log", "wpilog").DataLogReader
    entries: dict[int, tuple[str, str]] = {}
    records: dict[tuple[str, str], list[tuple[int, bytes]]] = defaultdict(list)
    with parsing("WPILog file"):
        if not (log := reader(str(path))).isValid():
            raise ValueError("its header is not valid")
        for record in log:
            if record.isStart():
                start = record.getStartData()
                entries[start.entry] = start.name, start.type
            elif entry := entries.get(record.getEntry()):
                records[entry].append((record.getTimestamp(), bytes(record.getRaw())))
        schemas = {
            key.rpartition("/.schema/")[2]: found[-1][1].decode()
            for (key, kind), found in records.items()
            if kind == "structschema"
        }
        tables = [
            _table(key, found, fields, kind.endswith("[]"))
            for (key, kind), found in records.items()
            if (fields := _fields(kind.removesuffix("[]"), schemas, ""))
        ]
    if not (tables := [table for table in tables if len(table.columns) > 1]):
        raise InputError("It holds no key with numbers.")
    return tables


def _fields(kind: str, schemas: dict[str, str], name: str) -> list[tuple[str, str]]:
    """The name and type of each number in a value, or nothing if it holds anything else."""
    if number := _NUMBERS.get(kind):
        return [(name, number)]
    members = [part.split() for part in re.split(";", schemas.get(kind, "")) if part.strip()]
    parts = [
        _fields(kind if kind in _NUMBERS else f"struct:{kind}", schemas, f"{name}.{member}")
        for kind, *_, member in members
    ]
    return [field for part in parts for field in part] if all(parts) else []


def _table(
    key: str, records: list[tuple[int, bytes]], fields: list[tuple[str, str]], is_array: bool
) -> RawTable:
    dtype = np.dtype([(f"f{index}", kind) for index, (_, kind) in enumerate(fields)])
    stamps, raws = zip(*records, strict=True)
    counts = np.array([len(raw) // dtype.itemsize for raw in raws])
    width = min(counts.max(), _LONGEST_ARRAY if is_array else 1)
    check_size(len(raws), width * len(fields))
    size = width * dtype.itemsize
    values = np.frombuffer(b"".join(raw[:size].ljust(size, b"\0") for raw in raws), dtype)
    columns = {f"{key}/time_us": pl.Series(stamps)}
    for index in range(width):
        for (name, _), field in zip(fields, dtype.names or (), strict=True):
            column = pl.Series(values[index::width][field].copy()).scatter(
                np.flatnonzero(counts <= index), None
            )
            columns[f"{key}[{index}]{name}" if is_array else key + name] = column
    return RawTable(columns, key, on_change=True, origin="")
