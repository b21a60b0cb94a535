"""A long log, one stretch after another, with the rows that reading it whole would give.

Each piece of the file is read together with the last eighth of the one before. The two are joined
in the middle of what they share, where neither lacks a neighbour. If they differ there, the file
is read whole after all.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from reafference.errors import InputError
from reafference.logs.clock.grid import needs_resampling
from reafference.logs.columns import Columns, open_columns
from reafference.logs.formats.pieces import pieces_of
from reafference.logs.read import Log, RateNeeded
from reafference.logs.readings import Readings
from reafference.logs.resample import at_rate
from reafference.logs.table import RawTable, Wanted, naming
from reafference.numerics.arrays import Floats, Ints

Result = TypeVar("Result")
Read = Callable[[Columns], tuple[Readings, Log]]
_COMPARED_ROWS = 16


class Stretch(NamedTuple):
    """The `number`th of `total`. Its recordings are numbered as in the whole log.

    The first `n_shared` rows of the table behind `readings` were in the stretch before as well.
    """

    log: Log
    readings: Readings
    n_shared: int = 0
    number: int = 1
    total: int = 1


class _Seam(NamedTuple):
    """What a stretch knows of the row with which the next begins, the `line`th of its `tail`."""

    tail: RawTable
    line: int
    lead: str
    rate: float
    channels: tuple[str, ...]
    time: float
    group: int
    n_before: int  # The rows of its recording before it, at the file's own rate.
    values: Floats  # From it on.


class _ReadWhole(Exception):
    pass


class Reader(NamedTuple):
    """`read` makes a log of the `wanted` columns, which is then resampled to any `rate`."""

    path: Path
    wanted: Wanted
    read: Read
    rate: float | None = None

    def whole(self) -> Stretch:
        with naming(self.path):
            readings, log = self.read(open_columns(self.path, self.wanted))
            return Stretch(at_rate(log, self.rate or log.rate), readings)

    def in_stretches(self, work: Callable[[Iterator[Stretch]], Result]) -> Result:
        """`work` on the log's stretches. It may be broken off, and called again with the whole."""
        with suppress(_ReadWhole):
            return work(self._stretches())
        return work(iter([self.whole()]))

    def _stretches(self) -> Iterator[Stretch]:
        seam = None
        try:
            _require(pieces := pieces_of(self.path))
            for number, piece in enumerate(pieces, 1):
                with naming(self.path):
                    stretch, seam = _stretch(piece.read(self.path), seam, self, piece is pieces[-1])
                yield stretch._replace(number=number, total=len(pieces))
                del stretch
        except InputError as error:
            if isinstance(error, RateNeeded) and not seam:
                raise
            raise _ReadWhole from error


def _stretch(
    table: RawTable, seam: _Seam | None, reader: Reader, is_last: bool
) -> tuple[Stretch, _Seam | None]:
    table = _joined(seam.tail, table) if seam else table
    columns = Columns([table], seam.lead if seam else None)
    readings, own = reader.read(columns)
    lines, first, n_before, n_shared = readings.stamps.lines(readings.lead), 0, 0, 0
    if seam:
        first, n_shared = int(np.argmax(lines == seam.line)), seam.tail.n_rows
        _require(first > 0 and lines[:first].max() < n_shared and own.channels == seam.channels)
        _require(not needs_resampling(own.rate, seam.rate))
        row, shift = own.file_rows[first], seam.time - own.file_time[first]
        n_before = max(0, seam.n_before - row) if own.groups[row] == 0 else 0
        own = replace(
            own,
            rate=seam.rate,
            groups=own.groups + seam.group - own.groups[row],
            time=_shifted(own.time, shift, readings),
            file_time=_shifted(own.file_time, shift, readings),
        )
    log = at_rate(own, reader.rate or own.rate, n_before)
    start = log.file_rows[first]
    if seam:
        values = log.values[start:][: len(seam.values)]
        _require(len(values) == len(seam.values))
        _require(np.allclose(values, seam.values, equal_nan=True))
    if is_last:
        return Stretch(_cut(log, start, len(log.values)), readings, n_shared), None

    # Sources that take turns must begin each table in the same order.
    openings = columns.tables[0].lines
    shared = table.n_rows * 7 // 8
    shared = shared if openings is None else int(openings[openings <= shared][-1])
    last = int(np.argmax(lines >= (shared + table.n_rows) // 2))
    row, stop = own.file_rows[last], log.file_rows[last]
    _require(stop > start and lines[last:].min() >= shared)
    begin = np.searchsorted(own.groups, own.groups[row])
    seam = _Seam(
        tail=_tail(table, shared),
        line=lines[last] - shared,
        lead=readings.lead.topic,
        rate=own.rate,
        channels=own.channels,
        time=own.file_time[last],
        group=own.groups[row],
        n_before=row - begin if begin else row + n_before,
        values=log.values[stop:][:_COMPARED_ROWS].copy(),
    )
    return Stretch(_cut(log, start, stop), readings, n_shared), seam


def _require(holds: object) -> None:
    if not holds:
        raise _ReadWhole


def _tail(table: RawTable, start: int) -> RawTable:
    rows = np.arange(start, table.n_rows)
    columns = {name: column.gather(rows) for name, column in table.columns.items()}
    return RawTable(columns, restarts=[row - start for row in table.restarts if row > start])


def _joined(tail: RawTable, table: RawTable) -> RawTable:
    frame = pl.concat([pl.DataFrame(x.columns) for x in (tail, table)], how="diagonal_relaxed")
    restarts = tail.restarts + [tail.n_rows + row for row in table.restarts]
    return replace(table, columns=frame.to_dict(), restarts=restarts, block=None)


def _shifted(time: Floats, shift: float, readings: Readings) -> Floats:
    """A clock may have turned over before. Without one, each recording counts from zero."""
    restarted: Ints | int = 0 if readings.stamps.clock else np.cumsum(np.append(1, time[1:]) == 0)
    return np.where(restarted, time, np.round(time + shift, 9)) if shift else time


def _cut(log: Log, start: int, stop: int) -> Log:
    rows, own = slice(start, stop), slice(*np.searchsorted(log.file_rows, [start, stop]))
    return replace(
        log,
        values=log.values[rows],
        time=log.time[rows],
        groups=log.groups[rows],
        file_time=log.file_time[own],
        file_rows=log.file_rows[own] - start,
        file_usable=log.file_usable[own],
    )
