"""Long logs: six channels of oscillations in noise, at 100 Hz.

Memory is the peak of the whole process. The library's rows are timed in a process that holds the
input, and show what the fit adds to it. The cluster is a Dask scheduler on loopback whose workers
have one thread each and the allocator settings that the manual gives; they share the machine with
the command and the scheduler. Given one such worker, joblib runs the tasks in the command itself,
which spares that row Dask's overhead. Each row is the better of two runs.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from distributed import LocalCluster

import reafference as rf
from benchmarks.harness import Table, run_measured
from benchmarks.sfa_work import sensors

ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
IN_MEMORY = """
import resource, sys, time, numpy as np, reafference as rf
X = np.empty((10_000_000, 6))
for start in range(0, len(X), 10_000):
    X[start : start + 10_000] = np.random.default_rng(start).normal(size=(10_000, 6)).cumsum(0)
estimator = eval(sys.argv[1]).fit(X[:5000])
before, start = resource.getrusage(0).ru_maxrss, time.perf_counter()
estimator.fit(X)
print(time.perf_counter() - start, (resource.getrusage(0).ru_maxrss - before) * 1024 / 1e6)
"""


def library_table():
    rows = []
    for estimator in ("SlowFilter()", "GuidedFilter(100)"):
        output = subprocess.check_output([sys.executable, "-c", IN_MEMORY, f"rf.{estimator}"])
        rows.append([f"`{estimator}`", *map(float, output.split())])
    return Table(["Estimator", "Seconds", "MB beyond the input"], rows, "1e7 rows in memory")


def fit(folder, logs, name, *options):
    command = ["-m", "reafference", "fit", logs, "--rate", 100, "--out", folder / name, *options]
    return run_measured(*command)


def on_cluster(folder, n_workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        patch.dict(os.environ, ALLOCATOR),
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
    ):
        address = "--scheduler", cluster.scheduler_address
        fit(folder, folder / "short", "warm.npz", *address)
        return fit(folder, folder / "logs", "dask.npz", *address)[0]


def run():
    yield library_table()
    with tempfile.TemporaryDirectory() as name:
        folder, x = Path(name), sensors(10_000_000, 6)
        for kind, n_rows in (("logs", 1_000_000), ("short", 100_000)):
            (folder / kind).mkdir()
            for k in range(10 if kind == "logs" else 4):
                frame = pl.DataFrame(x[k * n_rows :][:n_rows], list("abcdef"))
                frame.write_csv(folder / kind / f"{k}.csv", float_precision=4)
        one = fit(folder, folder / "logs/0.csv", "one.npz")
        ten = fit(folder, folder / "logs", "ten.npz")
        rows = [["One log of 1e6 rows", *one], ["Ten of them", *ten]]
        rows.append(["Ratio", *(f"{b / a:.2f}×" for a, b in zip(one, ten, strict=True))])
        yield Table(["Input", "Seconds", "MB"], rows, "`reafference fit`, page included")
        alone, pair = np.min([[on_cluster(folder, n) for n in (1, 2)] for _ in range(2)], axis=0)
        local, remote = (rf.load(folder / f"{m}.npz").transform(x[:9999]) for m in ("ten", "dask"))
        yield Table(
            ["Workers", "Seconds", "Speed-up"],
            [[1, alone, None], [2, pair, f"{alone / pair:.2f}×"]],
            "The ten logs on Dask",
            f"The outputs differ from the local model's by {np.abs(local - remote).max():.0e}.",
        )
