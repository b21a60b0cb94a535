"""What a person waits for: whole processes, with warm caches unless the row says otherwise.

The log is a minute of eight channels at 100 Hz. Each command stands beside the bare import of what
it cannot do without. Times are the best of five.
"""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.harness import Table, run_measured
from benchmarks.sfa_work import sensors

EVERYTHING = "sklearn, numba, polars, matplotlib"


def best(*arguments):
    return min(run_measured(*arguments)[0] for _ in range(5))


def run():
    with tempfile.TemporaryDirectory() as name:
        log, model, out, header = (Path(name, file) for file in ("a.csv", "m.npz", "o.csv", "m.h"))
        frame = pl.DataFrame(sensors(6000, 8), list("abcdefgh"))
        frame.with_columns(time=np.arange(6000) / 100).write_csv(log, float_precision=4)
        tool, fit = ("-m", "reafference"), ("fit", log, "--out", model)
        stream = f"import reafference as rf; rf.load({str(model)!r}).stream().step([0] * 8)"
        jobs = [
            ("`--help`", "numpy", *tool, "--help"),
            ("`inspect`", "numpy, polars", *tool, "inspect", log),
            ("`fit`, one target", EVERYTHING, *tool, *fit, "--target", "a"),
            ("`fit`, all eight", EVERYTHING, *tool, *fit),
            ("`apply`", "numba, polars", *tool, "apply", model, log, "--out", out),
            ("`export`", "numba", *tool, "export", model, "--out", header),
            ("Load and step once", "numba", "-c", stream),
            ("`demo`", EVERYTHING, *tool, "demo", "--out", name),
        ]
        imports = {modules: best("-c", f"import {modules}") for modules in {job[1] for job in jobs}}
        times = [(label, modules, best(*command)) for label, modules, *command in jobs]
        with patch.dict(os.environ, NUMBA_CACHE_DIR=name):
            times.append(("`fit`, the first ever", EVERYTHING, run_measured(*tool, *fit)[0]))
    rows = [[label, t, m, imports[m], f"{t / imports[m]:.1f}×"] for label, m, t in times]
    yield Table(["Command", "Seconds", "Importing", "Seconds", "Ratio"], rows)
