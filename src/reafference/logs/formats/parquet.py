"""Parquet files."""

from pathlib import Path

import polars as pl

from reafference.logs.limits import check_size
from reafference.logs.table import RawTable, flat_columns, parsing


def read_parquet(path: Path, rows: range | None = None) -> RawTable:
    with parsing("Parquet file"):
        scan = _scan(path) if rows is None else _scan(path).slice(rows.start, len(rows))
        if rows is None:
            check_size(*shape_of(path))
        columns = flat_columns(scan.collect())
    # pandas keeps an index that has no name in its last columns.
    index = [name for name in columns if name.startswith("__index_level_")]
    others = [name for name in columns if name not in index]
    return RawTable({name: columns[name] for name in [*others, *index]}, unnamed=set(index))


def shape_of(path: Path) -> tuple[int, int]:
    with parsing("Parquet file"):
        return _scan(path).select(pl.len()).collect().item(), len(_scan(path).collect_schema())


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False)
