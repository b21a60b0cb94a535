"""Rows that hold several samples each, or values that are marked as not valid."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from reafference.logs.table import SAMPLE_ROWS, RawTable, as_floats
from reafference.wording import listed

# Each flag, the value with which it says "no data", and the fields that it says so of.
_FLAGS = (
    (r"(.+_)timestamp_relative", 0x7FFFFFFF, r"{}.*"),
    (r"(.+)_covariance[\[./]?0\]?", -1, r"{}[./]."),
    (r"(v)_xy_valid|xy_valid", 0, r"{}[xy]"),
    (r"(v)_z_valid", 0, r"{}z"),
    (r"(.+)_valid", 0, r"{}(\[\d+\])?"),
)


def without_invalid(table: RawTable) -> RawTable:
    """The table with values missing where PX4's or ROS's own flags say that they are no data."""
    columns = dict(table.columns)
    for name, (pattern, mark, fields) in product(table.columns, _FLAGS):
        if flag := re.fullmatch(pattern, table.field_of(name), re.I):
            invalid = np.flatnonzero(as_floats(table.columns[name]) == mark)
            flagged = re.compile(fields.format(re.escape(flag[1] or "")), re.I).fullmatch
            for other in table.columns:
                if other != name and flagged(table.field_of(other)):
                    columns[other] = columns[other].clone().scatter(invalid, None)
    return replace(table, columns=columns)


def unpacked(table: RawTable) -> RawTable:
    """A row for each sample, where ``x[0]``, ``x[1]``, ... are one sensor's, one after another."""
    numbered = defaultdict[str, list[str]](list)
    matches = (re.fullmatch(r"(.+?)[\[_]?(\d+)\]?(\D*)", name) for name in table.columns)
    for match in sorted(filter(None, matches), key=lambda match: int(match[2])):
        numbered[match[1] + match[3]].append(match[0])
    numbered.pop("column", None)
    size = max(map(len, numbered.values()), default=0)
    families = {stem: names for stem, names in numbered.items() if len(names) == size}
    # As in PX4's FIFO topics.
    by_field = {table.field_of(name).casefold(): name for name in table.columns}
    beside = [by_field.get(field) for field in ("samples", "dt", "scale")]
    count, step, scale = (as_floats(table.columns[name]) if name else None for name in beside)
    stated = count is not None and (step is not None or np.nan_to_num(count).max() == size)
    if size < (2 if stated else 3):
        return table
    if not (stated or any(_is_one_stream(table, names) for names in families.values())):
        return table
    counts = np.full(table.n_rows, size) if count is None else np.nan_to_num(count).clip(0, size)
    rows, places = np.nonzero(np.arange(size) < counts[:, None])
    stem_of = {name: stem for stem, names in families.items() for name in names}
    spent = {*beside, *stem_of}
    columns = {n: column.gather(rows) for n, column in table.columns.items() if n not in spent}
    for stem, names in families.items():
        values = np.column_stack([as_floats(table.columns[name]) for name in names])[rows, places]
        columns[stem] = pl.Series(values if scale is None else values * scale[rows])
    lines = rows if table.lines is None else table.lines[rows]
    return replace(
        table,
        columns=columns,
        faults={stem_of.get(name, name): fault for name, fault in table.faults.items()},
        stated_rate=None,
        restarts=np.searchsorted(rows, table.restarts).tolist(),
        lines=None if table.topic and table.lines is None else lines,
        packet_share=1 - (places + 1) / counts[rows],
        notes=[*table.notes, f"Unpacked up to {size} samples a row of {listed(families)}."],
    )


def _is_one_stream(table: RawTable, names: list[str]) -> bool:
    """Whether a row's first value follows the last of the row above, as each follows its left."""
    half = len(names) // 2
    values = np.column_stack([as_floats(table.columns[x].head(SAMPLE_ROWS // half)) for x in names])
    if len(values := values[np.isfinite(values).all(axis=1)]) < 20:
        return False
    along = np.abs(np.diff(values.ravel()[len(names) - 1 :])).reshape(-1, len(names)).mean(axis=0)
    # Under noise, it still shows in that a row's late half is the nearer to the next one's early.
    early, late = values[:, :half].mean(axis=1), values[:, -half:].mean(axis=1)
    nearer = np.abs(early[1:] - early[:-1]) - np.abs(early[1:] - late[:-1])
    evenly = along.max() < (1.2 + 6 / np.sqrt(len(values))) * along.min()
    return bool(evenly and nearer.mean() > 4 * nearer.std() / np.sqrt(len(nearer)))
