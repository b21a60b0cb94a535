"""`reafference live`, with the default filter and alarm of every channel.

The peer is the loop that one would write by hand around the model's stream, which knows its columns
and stops at the first broken line. `cat` shows what the pipes alone cost. "Start" runs from launch
to the first answer. The round trip is from writing a line into the pipe to reading its answer, over
4,000 lines. "In bulk" sends 40,000 more without waiting. Each figure is the median of seven runs,
made in turns.
"""

import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

import reafference as rf
from benchmarks.harness import Table
from benchmarks.sfa_work import sensors

BY_HAND = """
import sys, reafference as rf
stream = rf.load(sys.argv[1]).stream()
print(sys.stdin.readline(), end="", flush=True)
for line in sys.stdin:
    time, *sample = map(float, line.split(","))
    row = [time, *stream.step(sample).tolist(), stream.surprise, stream.level]
    print(",".join(map(str, row)), flush=True)
"""
N_TRIPS, N_BULK = 4000, 40_000


def save_model(path, frame, rate):
    parts = (rf.GuidedFilter(rate), rf.DisturbanceDetector(rate))
    rf.save(rf.Monitor(*(part.fit(frame) for part in parts)), path)


def time_lines(command, lines):
    """Seconds to start, the round trips' median and 99th percentile in µs, and lines a second."""
    times = [time.perf_counter()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as process:
        for line in lines[:N_TRIPS]:
            process.stdin.write(line)
            process.stdin.flush()
            process.stdout.readline()
            times.append(time.perf_counter())

        def send_rest():
            process.stdin.write(b"".join(lines[N_TRIPS:]))
            process.stdin.close()

        threading.Thread(target=send_rest).start()
        n_rows = sum(1 for _ in zip(lines[N_TRIPS:], process.stdout, strict=False))
        bulk = n_rows / (time.perf_counter() - times[-1])
    trips = 1e6 * np.diff(times[2:])
    return [times[2] - times[0], np.median(trips), np.quantile(trips, 0.99), bulk]


def text_rows(folder):
    for n_channels in (6, 24):
        frame = pl.DataFrame(sensors(N_TRIPS + N_BULK, n_channels))
        frame.columns = [f"sensor{k}" for k in range(n_channels)]
        save_model(model := folder / f"{n_channels}.npz", frame[:6000], 100)
        text = frame.with_columns(time=np.arange(len(frame)) / 100).select("time", *frame.columns)
        lines = text.write_csv(float_precision=4).encode().splitlines(keepends=True)
        programs = {
            "`live`": [sys.executable, "-m", "reafference", "live", model],
            "By hand": [sys.executable, "-c", BY_HAND, model],
            "`cat`": ["cat"],
        }
        runs = [[time_lines(command, lines) for command in programs.values()] for _ in range(7)]
        for name, figures in zip(programs, np.median(runs, axis=0), strict=True):
            yield [n_channels, name, *figures]


def run():
    header = [
        "Channels",
        "Program",
        "Start (s)",
        "Round trip (µs)",
        "99%",
        "Lines a second in bulk",
    ]
    with tempfile.TemporaryDirectory() as folder:
        yield Table(header, list(text_rows(Path(folder))))
