"""Timing, memory and the peers' environments."""

import os
import subprocess
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_info

from reafference.report.table import Table

__all__ = ["Table", "best_time", "mdp_python", "run_measured", "shared_data"]

ROOT = Path(__file__).resolve().parents[1]


class Skipped(Exception):
    """A topic cannot run here."""


def shared_data():
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        raise Skipped("needs the public recordings in ../shared/data")
    return folder


def best_time(function, repeats=3, calls=1):
    """Seconds a call, as the best of `repeats` runs of `calls` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            function()
        times.append((time.perf_counter() - start) / calls)
    return min(times)


# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_measured(*arguments, threads=1):
    """Seconds and peak megabytes of `python ARGUMENTS` in a process of its own."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    output = subprocess.check_output(command, env=with_threads(threads), cwd=ROOT, text=True)
    seconds, peak = map(float, output.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def with_threads(count):
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
    return os.environ | dict.fromkeys(names, str(count))


def mdp_environment():
    """MDP's old OpenBLAS takes a new processor for a very old one, unless told otherwise."""
    ours = [
        pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"
    ]
    return os.environ | ({"OPENBLAS_CORETYPE": ours[0]} if ours else {})


def mdp_python():
    """The interpreter of MDP's own environment, made on first use: MDP needs an old NumPy."""
    folder = ROOT / "benchmarks/.mdp-env"
    python = folder / "bin/python"
    if not (folder / "ready").exists():
        if sys.version_info >= (3, 12):
            raise Skipped("MDP's NumPy needs Python 3.11")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = ["numpy==1.23.5", "scipy==1.11.4", "mdp==3.6"]
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        (folder / "ready").touch()
    return python
