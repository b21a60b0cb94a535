"""A file's columns with their roles, and the choice of channels among them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import numpy as np
import polars as pl

from reafference.errors import InputError
from reafference.files import PathLike
from reafference.logs.formats.registry import read_tables
from reafference.logs.names import find_column, find_columns, no_such_column, words
from reafference.logs.packets import without_invalid
from reafference.logs.roles import RECORDING, Role, as_channel, role_of
from reafference.logs.sources import split_sources
from reafference.logs.streams import flows, is_on_change
from reafference.logs.table import RawTable, Wanted, as_floats, is_whole
from reafference.wording import listed


def open_columns(path: PathLike, wanted: Wanted) -> "Columns":
    return Columns(read_tables(Path(path), [wanted] if isinstance(wanted, str) else wanted))


class Columns:
    """The columns of one table, or of several sources or topics.

    `lead` names the source that gives the rows, where that is not simply the fastest.
    """

    def __init__(self, tables: list[RawTable], lead: str | None = None) -> None:
        self.lead = lead
        if not all(table.n_rows for table in tables):
            raise InputError("It holds no rows.")
        tables = [without_invalid(_nan_as_null(table)) for table in tables]
        self.clocks = dict(pair for table in tables for pair in split_sources(table).items())
        self.tables = list(self.clocks)
        self.table_of = {name: table for table in self.tables for name in table.columns}
        self.fields = {name: table.field_of(name) for name, table in self.table_of.items()}
        self.notes = [note for table in self.tables for note in table.notes]
        self.roles: dict[str, Role] = {}
        self._sizes = defaultdict[str, list[int]](list)
        clock_fields = defaultdict[str, set[str]](set)
        for table, clocks in self.clocks.items():
            self._sizes[_whole(table)].append(table.n_rows)
            clock_fields[_whole(table)] |= {part for clock in clocks for part in clock.parts}
            table.restarts = table.restarts + _label_changes(table)
        for name, table in self.table_of.items():
            is_clock = self.fields[name] in clock_fields[_whole(table)]
            self.roles[name] = Role.CLOCK if is_clock else role_of(table, name)
        for name in self.having(Role.SENSOR):
            table = self.table_of[name]
            if (column := table.columns[name]).null_count() and not table.on_change:
                table.on_change = is_on_change(as_floats(column), np.arange(len(column)))
        sensors = self.having(Role.SENSOR)
        if (patchy := list(filter(self._is_patchy, sensors))) != sensors:
            self.roles |= dict.fromkeys(patchy, Role.PATCHY)

    def having(self, role: Role) -> list[str]:
        return [name for name, found in self.roles.items() if found is role]

    def find(self, name: str) -> str:
        if (found := find_column(name, self.fields)) is None:
            raise no_such_column([name], self.fields)
        return found

    def choose(self, wanted: Sequence[str] | None, but: Sequence[str] = ()) -> list[str]:
        """The columns that the names, patterns and topics in `wanted` mean, or all sensors.

        Columns in `but` have another use, and are not reported as left out.
        """
        sensors = self.having(Role.SENSOR)
        if wanted is None:
            if not sensors:
                found = listed((f"{name} ({role})" for name, role in self.roles.items()), 20)
                raise InputError(f"It has no sensor column, only: {found}. Name --channels.")
            self.notes += self._left_out(but)
            first = _whole(self.tables[0])
            return [name for name in sensors if _whole(self.table_of[name]) == first]
        wanted = [wanted] if isinstance(wanted, str) else wanted
        patchy = self.having(Role.PATCHY)
        meant = {
            name: find_columns(name, sensors, self.fields)
            or find_columns(name, patchy, self.fields)
            for name in wanted
        }
        if missing := [name for name, found in meant.items() if not found]:
            raise no_such_column(missing, self.fields)
        if not meant:
            raise InputError("The list of channels is empty.")
        return list(dict.fromkeys(column for found in meant.values() for column in found))

    def outcome(self, name: str) -> str:
        """The column that `name` means, made ready as a reference, a mark or a subject's name."""
        name = self.find(name)
        table = self.table_of[name]
        column = as_channel(table.columns[name])
        if column is None and name not in table.faults:  # The same number in every log.
            text = table.columns[name].cast(pl.String).str.strip_chars()
            numbers = {word: crc32(word.encode()) for word in text.drop_nulls().unique()}
            table.columns[name] = text.replace_strict(numbers, return_dtype=pl.Float64)
        is_label = column is None or is_whole(as_floats(column))
        self.roles[name] = Role.MARKER if is_label else Role.REFERENCE
        return name

    def channel(self, name: str) -> pl.Series:
        """The column as numbers."""
        table = self.table_of[name]
        if name in table.faults:
            raise InputError(table.faults[name])
        if self.roles[name] is Role.EMPTY:
            raise InputError(f"The column {name} is empty.")
        if (column := as_channel(table.columns[name])) is None:
            example = str(table.columns[name].drop_nulls()[0])[:40]
            raise InputError(f"The column {name} holds text such as {example!r}, not numbers.")
        return column

    def _left_out(self, but: Sequence[str]) -> list[str]:
        kinds = [role for role in Role if role not in (Role.SENSOR, Role.CLOCK)]
        left = {role: [name for name in self.having(role) if name not in but] for role in kinds}
        parts = [f"{listed(names, 4)} ({role})" for role, names in left.items() if names]
        return [f"Left out {'; '.join(parts)}."] if parts else []

    def _is_patchy(self, name: str) -> bool:
        """Whether using it would cost over a tenth of the rows, or it has hardly any values."""
        table = self.table_of[name]
        column = table.columns[name]
        if name in table.faults or (table.origin is None and not column.null_count()):
            return False
        rows = np.flatnonzero(np.isfinite(as_floats(column)))
        sizes, n_rows = self._sizes[_whole(table)], table.n_rows
        if len(rows) < max(2, 0 if table.on_change else 0.02 * max(sizes)):
            return True
        if table.lines is not None and np.ptp(table.lines) >= n_rows:  # Among others' rows.
            rows, n_rows = table.lines[rows].astype(np.intp), sum(sizes)
        gaps = np.diff(rows, append=n_rows)
        long = gaps[gaps > 25 * np.median(gaps)] if not table.on_change else gaps[:0]
        # Holes, rather than a command's pauses.
        has_holes = np.mean(gaps > 1) < 0.1 or flows(as_floats(column.drop_nulls()))
        return bool(rows[0] > max(10, 0.1 * n_rows) or (has_holes and long.sum() > 0.1 * n_rows))


def _nan_as_null(table: RawTable) -> RawTable:
    for name, column in table.columns.items():
        if column.dtype.is_float() and np.isnan(float(column.sum())):
            table.columns[name] = column.fill_nan(None)
    return table


def _whole(table: RawTable) -> str:
    """The topic that the table is, or is one source of."""
    return table.topic if table.origin is None else table.origin


def _label_changes(table: RawTable) -> list[int]:
    """The rows where a column such as `trial` or `episode_id` changes."""
    return [
        row
        for name, column in table.columns.items()
        if RECORDING.fullmatch(" ".join(words(table.field_of(name))).removesuffix(" id"))
        and len(changes := column.ne_missing(column.shift()).arg_true()) < table.n_rows / 10
        for row in changes
    ]
