"""`GuidedFilter` has no peer, so it stands beside the paper's module in MDP, which has fewer terms.

The data are oscillations in noise, the cutoff is 3 Hz, and there is one target. MDP's rows are the
same channels with 8 taps: it has no cross-validation, no search for channels' kinds or for
feedback, and no fade.
"""

import reafference as rf
from benchmarks.c_speed import in_python
from benchmarks.harness import Table
from benchmarks.sfa import in_mdp
from benchmarks.sfa_work import best_of, sensors


def row(n_rows, n_channels, rate):
    x, guided = sensors(n_rows, n_channels, seed=1), rf.GuidedFilter(rate, 3, targets=0)
    fit, transform = best_of(lambda: guided.fit(x), 0.5), best_of(lambda: guided.transform(x), 0.3)
    times = fit, transform, in_python(guided, x[:2000])
    cells = [f"{n_rows:,} × {n_channels} at {rate} Hz"]
    for job, ours, unit in zip(
        ("fit", "transform", "step"), times, (1e-3, 1e-3, 1e-6), strict=True
    ):
        theirs = in_mdp(job, 2000 if job == "step" else n_rows, n_channels, 8)
        cells += [ours / unit, f"{theirs / ours:.1f}×"]
    return cells


def run():
    header = [
        "Log",
        "Fit, ms",
        "MDP over it",
        "Transform, ms",
        "MDP over it",
        "Step, µs",
        "MDP over it",
    ]
    shapes = [(6000, 6, 100), (50_000, 40, 200)]
    shapes += [(300_000, 6, rate) for rate in (100, 1000, 10_000)]
    yield Table(header, [row(*shape) for shape in shapes])
