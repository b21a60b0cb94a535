"""Peak memory of each command on one log of a clock and three channels of oscillations in noise
at 100 Hz; `fit` includes its page. Each run is a process of its own on one thread, after one that
fills the cache of compiled kernels. The seconds are only a guide."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Table, run_measured

BLOCK_ROWS = 1_000_000


def write_log(path, n_rows):
    def block(start):
        time = (start + np.arange(min(BLOCK_ROWS, n_rows))) / 100
        noise = np.random.default_rng(start).normal(0, 0.2, (3, len(time)))
        waves = np.sin(np.outer([7, 8, 9], time)) + noise
        return pl.DataFrame({"time": time} | dict(zip("abc", waves, strict=True)))

    frame = pl.concat(map(block, range(0, n_rows, BLOCK_ROWS)))
    frame.write_csv(path, float_precision=4) if path.suffix == ".csv" else frame.write_parquet(path)


def measure(path, n_rows):
    write_log(path, n_rows)
    model, out = path.with_name("model.npz"), path.with_name("out.csv")
    commands = {
        "fit": [path, "--target", "a", "--out", model],
        "apply": [model, path, "--out", out],
        "inspect": [path],
    }
    return {name: run_measured("-m", "reafference", name, *rest) for name, rest in commands.items()}


def run():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder, "warm.csv"), 100_000)
        for name, ending in (("CSV", "csv"), ("Parquet", "parquet")):
            short, long = (measure(Path(folder, f"log.{ending}"), n * 10**6) for n in (3, 30))
            for command, (seconds, memory) in short.items():
                more_seconds, more = long[command]
                ratio = f"{more / memory:.2f}×"
                rows.append([f"`{command}`, {name}", memory, more, ratio, seconds, more_seconds])
    header = ["Command", "MB, 3e6 rows", "MB, 3e7 rows", "Ratio", "s, 3e6 rows", "s, 3e7 rows"]
    yield Table(header, rows)
