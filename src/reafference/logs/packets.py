"""Rows that hold several samples each, or values that are marked as not valid."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from reafference.logs.limits import check_size
from reafference.logs.table import SAMPLE_ROWS, RawTable, as_floats
from reafference.wording import listed

_NO_SAMPLE = 0x7FFFFFFF  # PX4's relative timestamp for a sensor that gave nothing.
_FLAGGED = {"xy": "x|y", "v_xy": "vx|vy", "v_z": "vz"}  # PX4's flags that are not named as a field.


def without_invalid(table: RawTable) -> RawTable:
    """The table with values missing where PX4's or ROS's own flags say that they are no data."""
    columns = dict(table.columns)
    for name, column in table.columns.items():
        flag = re.fullmatch(r"(.+)_(timestamp_relative|covariance[\[./]?0\]?|valid)", name)
        if not flag:
            continue
        stem = re.escape(flag[1])
        if flag[2] == "valid":
            own = _FLAGGED.get(table.field_of(flag[1]))
            stem = re.escape(table.name_of("")) + f"({own})" if own else stem
            mark, fields = 0, rf"{stem}(\[\d+\])?"
        else:
            mark, fields = (
                (_NO_SAMPLE, rf"{stem}_.*") if flag[2][0] == "t" else (-1, rf"{stem}[./].")
            )
        invalid = np.flatnonzero(as_floats(column) == mark)
        for other in table.columns if len(invalid) else ():
            if other != name and re.fullmatch(fields, other):
                columns[other] = columns[other].clone().scatter(invalid, None)
    return replace(table, columns=columns)


def unpacked(table: RawTable) -> RawTable:
    """A row for each sample, where ``x[0]``, ``x[1]``, ... are one sensor's, one after another."""
    numbered = defaultdict[str, list[str]](list)
    for name in table.columns:
        if (match := re.fullmatch(r"(.+?)[\[_]?(\d+)\]?", name)) and match[1] != "column":
            numbered[match[1]].append(name)
    size = max(map(len, numbered.values()), default=0)
    families = {stem: names for stem, names in numbered.items() if len(names) == size >= 3}
    count, step, scale = (table.columns.get(table.name_of(x)) for x in ("samples", "dt", "scale"))
    stated = count is not None and step is not None  # As in PX4's FIFO topics.
    if not families or not (stated or any(_is_one_stream(table, x) for x in families.values())):
        return table
    counts = np.full(table.n_rows, size)
    if count is not None:
        counts = np.nan_to_num(as_floats(count)).clip(0, size).astype(int)
    check_size(counts.sum(), len(table.columns) - (size - 1) * len(families))
    rows, places = np.nonzero(np.arange(size) < counts[:, None])
    spent = {table.name_of(x) for x in ("samples", "dt", "scale") if stated or x == "samples"}
    spent = spent.union(*families.values())
    columns = {n: column.gather(rows) for n, column in table.columns.items() if n not in spent}
    for stem, names in families.items():
        values = np.column_stack([as_floats(table.columns[name]) for name in names])[rows, places]
        columns[stem] = pl.Series(
            values * as_floats(scale)[rows] if stated and scale is not None else values
        )
    return replace(
        table,
        columns=columns,
        stated_rate=None,
        restarts=np.searchsorted(rows, table.restarts).tolist(),
        lines=table.lines[rows] if table.lines is not None else None if table.topic else rows,
        packet_share=1 - (places + 1) / counts[rows],
        notes=[*table.notes, f"Unpacked up to {size} samples a row of {listed(families)}."],
    )


def _is_one_stream(table: RawTable, names: list[str]) -> bool:
    """Whether a row's first value follows the last of the row above, as each follows its left."""
    n_rows = min(table.n_rows, SAMPLE_ROWS // len(names) + 20)
    values = np.column_stack([as_floats(table.columns[name].head(n_rows)) for name in names])
    if n_rows < 20 or not np.isfinite(values).all():
        return False
    along = np.abs(np.diff(values.ravel()[len(names) - 1 :])).reshape(-1, len(names)).mean(axis=0)
    down = np.abs(np.diff(values, axis=0)).mean()
    return bool(along.max() < 1.3 * along.min() and along.mean() < 0.8 * down)
