"""`LoopFilter` inside simulated loops, each fitted to 40 s under its usual low-pass.

A new run with a lively setpoint is set against the same run with a perfect sensor. The figures say
how many times nearer the motor command and the movement come than under the best classic filter: a
Butterworth of order 1 or 2, with or without a notch, tuned on that very run. The Kalman filter is
told the true plant, load, noise and vibration, and is tuned for the command on that run too.

The last four columns have the setpoint at rest: the movement under load, and then the larger of
command and movement, over those under the usual low-pass. A loop holds if they stay below 3.

The named loops had a part in the design. The second table has 64 that had none: eight of each kind,
with the plant, a tuned PID, the load and the noise drawn at random. A wheel and a heater are under
PI control; a flexible joint has its sensor at the motor, and a remote one beyond the spring.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.stats import gmean

import reafference as rf
from benchmarks.harness import Table
from benchmarks.more_loops import MORE_LOOPS
from benchmarks.random_loops import KINDS, random_loop
from reafference.sim.loops import LOOPS, best_classic, distance, under_load


def fitted(loop, log):
    return rf.LoopFilter(loop.rate, loop.targets, loop.commands).fit(log)


def kalman(loop, boldness):
    """Its states are the plant's, the load, the vibration's two, and the commands on their way."""
    plant, turn = loop.discrete(), 2 * np.pi * loop.vibration[1] / loop.rate
    n, keep, ring = len(plant), np.exp(-2 * np.pi * loop.load[1] / loop.rate), np.exp(-0.08 * turn)
    rotation = ring * linalg.expm([[0, -turn], [turn, 0]]) * (turn > 0)
    forward = linalg.block_diag(plant[:, :n], keep, rotation, np.eye(loop.delay, k=-1))
    forward[:n, n], forward[:n, -1] = plant[:, n + 1], plant[:, n]
    news, sensed = np.zeros((2, len(forward)))
    news[n] = boldness * loop.load[0] ** 2 * (1 - keep**2)
    news[n + 1 : n + 3] = loop.vibration[0] ** 2 / 2 * (1 - ring**2)
    sensed[[0, n + 1]], noise = 1, loop.noise**2 + loop.quantum**2 / 12
    spread = linalg.solve_discrete_are(forward.T, sensed[:, None], np.diag(news), [[noise]])
    gain, state = spread @ sensed / (sensed @ spread @ sensed + noise), np.zeros(len(forward))

    def step(row):
        state[:] = forward @ state
        state[n + 3] = row[1]
        state[:] += gain * (row[0] - sensed @ state)
        return state[0]

    return step


def margins(loop, model):
    changed = [
        replace(loop, gain=0.6),
        replace(loop, gain=1.5),
        replace(loop, delay=loop.delay + 1),
    ]
    load = under_load(loop, model.stream().step)[1]
    return [load, *(under_load(other, model.stream().step).max() for other in changed)]


def named():
    rows, gains = [], {}
    for loop in [*LOOPS.values(), *MORE_LOOPS]:
        model, classic = fitted(loop, loop.record().log), distance(loop, best_classic(loop))
        gains[loop.name], limit = classic / distance(loop, model.stream().step), None
        if len(loop.targets) == 1:
            best = min(
                (distance(loop, kalman(loop, b)) for b in (0.01, 0.1, 1)), key=lambda d: d[0]
            )
            limit = "{:.1f}×, {:.1f}×".format(*classic / best)
        rows.append(
            [loop.name, *(f"{g:.1f}×" for g in gains[loop.name]), limit, *margins(loop, model)]
        )
    rows.append(
        ["Geometric mean", *(f"{g:.1f}×" for g in gmean(list(gains.values()))), *[None] * 5]
    )
    header = [
        "Loop",
        "Command",
        "Movement",
        "Kalman",
        "Under load",
        "Gain 0.6",
        "Gain 1.5",
        "A tick late",
    ]
    return Table(header, rows)


def drawn():
    found = {kind: [] for kind in KINDS}
    for loop in map(random_loop, range(64)):
        model, classic = fitted(loop, loop.record().log), distance(loop, best_classic(loop))
        load, *changed = margins(loop, model)
        found[loop.name].append(
            [*classic / distance(loop, model.stream().step), load, max(changed)]
        )
    rows = []
    for kind, each in (found | {"All": np.vstack(list(found.values()))}).items():
        gains, worst = np.array(each)[:, :2], np.max(each, axis=0)[2:]
        means = (f"{gain:.1f}×" for gain in gmean(gains))
        rows.append([kind, *means, int(np.sum(gains.min(axis=1) < 1.5)), *worst])
    header = ["Kind", "Command", "Movement", "Below 1.5×", "Under load, worst", "Changed, worst"]
    return Table(header, rows)


def run():
    yield named()
    yield drawn()
