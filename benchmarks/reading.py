"""Reading a CSV of a clock and six channels with five decimals. `read_log` finds the dialect, the
clock and the rate, and returns a checked array; `polars.read_csv` is told the dialect and returns
its frame. Labelled lines (`a=0.1 b=0.2`) are set against polars on the same values as JSON lines.
They take turns in one process, on one thread, and the best of four runs counts."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Table, best_time
from reafference.logs.read import read_log

DECIMAL_COMMA = {"separator": ";", "decimal_comma": True}


def write_log(path, n_rows, **dialect):
    values = np.random.default_rng(0).standard_normal((6, n_rows), np.float32)
    columns = {"time": np.arange(n_rows) / 100} | dict(zip("abcdef", values, strict=True))
    pl.DataFrame(columns).write_csv(path, float_precision=5, **dialect)


def compare(path, n_rows, **dialect):
    write_log(path, n_rows, **dialect)
    readers = partial(read_log, path), partial(pl.read_csv, path, **dialect)
    runs = [[best_time(reader, repeats=1) for reader in readers] for _ in range(4)]
    ours, bare = np.min(runs, axis=0)
    return [f"{n_rows:,}", ours, bare, ours / bare]


def compare_named(folder, n_rows):
    write_log(folder / "log.csv", n_rows)
    frame = pl.read_csv(folder / "log.csv")
    frame.write_ndjson(folder / "log.jsonl")
    labels = pl.format(" ".join(f"{name}={{}}" for name in frame.columns), *frame.columns)
    frame.select(labels).write_csv(folder / "log.txt", include_header=False)
    bare = best_time(partial(pl.read_ndjson, folder / "log.jsonl"), repeats=4)
    for name, file in (("JSON lines", "log.jsonl"), ("Labelled lines", "log.txt")):
        ours = best_time(partial(read_log, folder / file), repeats=4)
        yield [name, f"{n_rows:,}", ours, bare, ours / bare]


def run():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        rows = [
            [name, *compare(path, n_rows, **dialect)]
            for name, dialect in (("Clean CSV", {}), ("Decimal commas", DECIMAL_COMMA))
            for n_rows in (6_000, 10**7)
        ]
        rows += compare_named(Path(folder), 500_000)
    yield Table(["File", "Rows", "read_log (s)", "polars (s)", "Ratio"], rows)
