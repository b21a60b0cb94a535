"""The exported header in float, and the alarms in Python, beside one sample through MDP 3.6.

MDP runs the paper's module on 8 channels. The C is built with `cc` and steps through 4,000 samples
in memory, through a call that cannot be inlined. The default filter has one target and a cutoff of
3 Hz at 100 Hz. The ratio is MDP's time over ours.
"""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import reafference as rf
from benchmarks import sfa_work
from benchmarks.harness import Table, mdp_environment, mdp_python
from benchmarks.sfa_work import best_of, sensors

DRIVER = """
#include <stdio.h>
#include <time.h>
#include "model.h"
static model_real samples[4000][model_INPUTS], out[model_OUTPUTS];
static model_state state;
int (*volatile step)(model_state *, const model_real *, model_real *) = model_step;
int main(void) {
    double best = 1;
    if (fread(samples, sizeof samples, 1, stdin) != 1) return 1;
    for (int repeat = 0; repeat < 20; repeat++) {
        clock_t start = clock();
        for (int row = 0; row < 20000; row++) step(&state, samples[row % 4000], out);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC / 20000;
        if (seconds < best) best = seconds;
    }
    printf("%g", best);
}
"""
FLAGS = ("-O2", "-O3 -march=native")


def with_falls(x):
    """`x` with a lean that grows until a mark of falling, every 6 s."""
    lean = np.exp((np.arange(len(x)) % 600 - 590) / 25)
    return x + 10 * lean[:, None], lean > 1


def models(n_channels):
    x = sensors(12_000, n_channels)
    guided = rf.GuidedFilter(rate=100, cutoff=3, targets=[0]).fit(x)
    disturbance, fall = (
        rf.DisturbanceDetector(100).fit(x),
        rf.FallPredictor(100).fit(*with_falls(x)),
    )
    return {
        "The paper's module": rf.SlowFilter().fit(x),
        "The default filter": guided,
        "with the disturbance alarm": rf.Monitor(guided, disturbance),
        "with both alarms": rf.Monitor(guided, disturbance, fall),
    }


def in_c(model, x, flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rf.export_c(model, folder / "model.h")
        (folder / "main.c").write_text(DRIVER)
        subprocess.run(["cc", *flags.split(), "main.c"], cwd=folder, check=True)
        return float(subprocess.check_output(folder / "a.out", input=x.astype("f4").tobytes()))


def in_python(model, x):
    step, samples = model.stream().step, list(x)
    return best_of(lambda: [step(sample) for sample in samples], 0.3) / len(x)


def batch_row(n_rows, n_channels, rate):
    x = sensors(n_rows, n_channels)
    leaning, down = with_falls(x)
    guided = rf.GuidedFilter(rate=rate, cutoff=3, targets=[0])
    disturbance, fall = rf.DisturbanceDetector(rate), rf.FallPredictor(rate)
    jobs = [
        partial(guided.fit, x),
        partial(disturbance.fit, x),
        partial(fall.fit, leaning, down),
        partial(disturbance.surprise, x),
    ]
    return [f"{n_rows:,} × {n_channels}", *(1e3 * best_of(job, 0.3) for job in jobs)]


def run():
    command = [mdp_python(), "-W", "ignore", sfa_work.__file__, "step", "2000", "8", "8"]
    mdp, x, rows = (
        json.loads(subprocess.check_output(command, env=mdp_environment())),
        sensors(4000, 8),
        [],
    )
    for name, model in models(8).items():
        times = [*(in_c(model, x, flags) for flags in FLAGS), in_python(model, x)]
        rows.append([name, *(f"{1e9 * time:,.0f} ({mdp / time:,.0f}×)" for time in times)])
    yield Table(
        ["Model", *(f"C, {flags}" for flags in FLAGS), "Python stream"],
        rows,
        "One sample, ns",
        f"MDP takes {1e9 * mdp:,.0f} ns.",
    )
    yield Table(
        ["Rows × channels", "Fit the filter", "Fit disturbances", "Fit falls", "Surprise"],
        [batch_row(*shape, 100) for shape in ((6000, 6), (12_000, 40), (360_000, 6))],
        "The alarms on a log at 100 Hz, beside the default filter, ms",
    )
