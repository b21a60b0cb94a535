"""ArduPilot's DataFlash logs, binary and as text."""

import io
import re
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl

from reafference.errors import import_extra
from reafference.logs.clock.columns import advances
from reafference.logs.formats.topics import read_topics
from reafference.logs.table import (
    RawTable,
    Wanted,
    as_floats,
    flat_columns,
    frame_of,
    parsing,
    typed,
)
from reafference.numerics.arrays import Ints

_CLOCKS = {"TimeUS": 1e-6, "TimeMS": 1e-3}


def is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return len(re.findall(rb"[\r\n]FMT ?,", file.read(4096))) > 1


def read_text(path: Path, wanted: Wanted) -> list[RawTable]:
    """Each line opens with its type, and ``FMT`` lines name each type's fields."""
    lines = pl.Series([path.read_text("latin_1")]).str.split("\n").explode()[:-1]
    kinds = lines.str.extract(r"^(\w+),")
    formats = (line.replace(" ", "").split(",") for line in lines.filter(kinds == "FMT"))
    fields = {cells[3]: cells[5:] for cells in formats if len(cells) > 5}
    places = {kind: (kinds == kind).arg_true().to_numpy() for kind in fields}

    def table(kind: str) -> RawTable:
        cells = lines.gather(places[kind]).str.split(",")
        columns = (cells.list.get(n, null_on_oob=True) for n in range(1, len(fields[kind]) + 1))
        return RawTable.of(fields[kind], map(typed, columns))

    with parsing("ArduPilot log"):
        return _read(table, places, fields, wanted)


def read_binary(path: Path, wanted: Wanted) -> list[RawTable]:
    library = import_extra("pymavlink.DFReader", "ardupilot")
    # pymavlink prints what it finds wrong.
    with parsing("ArduPilot log"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        log = library.DFReader_binary(str(path))
        fields = {form.name: form.columns for form in log.formats.values()}
        offsets = {form.name: log.offsets[n] for n, form in log.formats.items()}

        def table(kind: str) -> RawTable:
            log.rewind()
            messages = iter(lambda: log.recv_match(type=kind), None)
            records = ({name: getattr(x, name) for name in fields[kind]} for x in messages)
            return RawTable(flat_columns(frame_of(records)))

        try:
            return _read(table, {kind: np.array(offsets[kind]) for kind in fields}, fields, wanted)
        finally:
            log.close()


def _read(
    table: Callable[[str], RawTable],
    places: dict[str, Ints],
    fields: dict[str, list[str]],
    wanted: Wanted,
) -> list[RawTable]:
    """`places` says where in the file each type's messages stand."""
    kinds = [kind for kind in fields if len(places[kind]) and kind not in ("FMT", "FMTU", "PARM")]
    timed = [kind for kind in kinds if _CLOCKS.keys() & fields[kind]]

    def since_boot(kind: str) -> RawTable:
        found = table(kind)
        if kind.startswith("GPS") and {"TimeMS", "T"} <= found.columns.keys():
            found.columns["TimeMS"] = found.columns.pop("T")  # Its own counts from Sunday.
        return found

    def with_clock(kind: str) -> RawTable:
        """Old firmware stamps only some types. The others are placed by where they stand."""
        found = since_boot(kind)
        if kind in timed or not timed or found.n_rows != len(places[kind]):
            return found
        source = max(timed, key=lambda kind: len(places[kind]))
        field = next(name for name in _CLOCKS if name in fields[source])
        stamps = as_floats(since_boot(source).columns[field])
        n_before, first = np.unique(places[kind].searchsorted(places[source][: len(stamps)]), True)
        if len(first) > 3 and advances(stamps := stamps[first[1:-1]]):
            rows, n_before = np.arange(found.n_rows), n_before[1:-1]
            beyond = rows - rows.clip(n_before[0], n_before[-1])
            step = np.median(np.diff(stamps) / np.diff(n_before))
            clock = pl.Series(np.interp(rows, n_before, stamps) + beyond * step)
            found.columns = {field: clock} | found.columns
            found.notes.append(f"{kind} has no stamps, and was timed by its place among {source}.")
        return found

    imus = [kind for kind in ("IMU", "ATT") if kind in kinds][:1]
    return read_topics(with_clock, {kind: kind for kind in kinds}, imus, wanted)
