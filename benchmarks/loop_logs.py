"""Which logs `LoopFilter` accepts, over the named [loops](#loops), and what it makes of them.

The faint setpoint has a tenth of the lively one's size. The sine has its size and its corner
frequency, the smooth one is noise low-passed there at fourth order, and steps come every 2.5 s. The
test signal is 30 s of `rf.excitation` at twenty times the sensor's noise, on a setpoint at rest. A
fit holds if it does so at 0.6, 1 and 1.5 times the gain, and a tick late. The gains are geometric
means over the accepted fits.

The second table has 40 random joints that are unstable with no filter, since only their low-pass
keeps the controller from a resonance. They had no part in the design.

The real flights are those of a Crazyflie from IMRCLab's crazyflie-data-collection, with its four
PWM commands. Their setpoints are not logged.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import signal
from scipy.stats import gmean

import reafference as rf
from benchmarks.harness import Table, shared_data
from benchmarks.loops import fitted, margins
from benchmarks.more_loops import MORE_LOOPS
from benchmarks.random_loops import random_loop
from reafference.sim.loops import LOOPS, best_classic, distance


def logs(loop):
    (size, hz), still, n_axes = loop.setpoint, replace(loop, setpoint=(0, 1)), len(loop.targets)
    seconds = np.arange(int(40 * loop.rate)) / loop.rate
    noise = np.random.default_rng(1).normal(size=(len(seconds), n_axes))
    smooth = signal.sosfilt(signal.butter(4, hz, fs=loop.rate, output="sos"), noise, axis=0)
    floor = np.sqrt(loop.noise**2 + loop.quantum**2 / 12 + loop.vibration[0] ** 2 / 2)
    same_row = loop.record().log
    same_row[:-1, loop.commands] = same_row[1:, loop.commands]
    return {
        "At rest": still.record().log,
        "Faint": replace(loop, setpoint=(size / 10, hz)).record().log,
        "A single sine": still.record(added=1.41 * size * np.sin(2 * np.pi * hz * seconds)).log,
        "Smooth": still.record(added=size * smooth / smooth.std()).log,
        "Steps": still.record(added=size * noise[(seconds / 2.5).astype(int)]).log,
        "The test signal": still.record(
            30, added=rf.excitation(loop.rate, 20 * floor, axes=n_axes)
        ).log,
        "Lively": loop.record().log,
        "Lively, with each row's own command": same_row,
    }


def simulated():
    found = {}
    for loop in [*LOOPS.values(), *MORE_LOOPS]:
        classic = distance(loop, best_classic(loop))
        for kind, log in logs(loop).items():
            found.setdefault(kind, [])
            try:
                model = fitted(loop, log)
            except rf.InputError:
                continue
            found[kind].append(
                [max(margins(loop, model)) < 3, *classic / distance(loop, model.stream().step)]
            )
    rows = []
    for kind, fits in found.items():
        gains = [f"{gain:.1f}×" for gain in gmean(np.array(fits)[:, 1:])] if fits else [None, None]
        rows.append([kind, len(fits), int(sum(fit[0] for fit in fits)), *gains])
    return Table(["Setpoint", "Accepted", "Of which hold", "Command", "Movement"], rows)


def resonant():
    found = {case: [] for case in product((True, False), ("Lively", "The test signal"))}
    for seed in range(40):
        loop = random_loop(seed, needs_filter=True)
        recorded = logs(loop)
        for (is_logged, kind), fits in found.items():
            with suppress(rf.InputError):
                model = fitted(loop, recorded[kind] * [1, 1, is_logged])
                fits.append([max(margins(loop, model)) < 3, bool(model.model_.axes[0].kept)])
    rows = []
    for (is_logged, kind), fits in found.items():
        name = kind if is_logged else f"{kind}, not logged"
        rows.append([name, len(fits), *np.sum(fits, axis=0).tolist()])
    return Table(["Setpoint", "Accepted", "Of which hold", "End in a notch or low-pass"], rows)


def flights():
    rows = []
    for flight in ("lively", "gentle"):
        log = rf.read_log(
            shared_data() / f"loops/crazyflie_{flight}.csv", channels=["gyro.*", "pwm.*"]
        )
        for column, name in enumerate(log.channels[:3]):
            try:
                model = rf.LoopFilter(log.rate, column, [3, 4, 5, 6]).fit(
                    log.values, groups=log.groups
                )
            except rf.InputError:
                rows.append([flight, name, "refused", None, None])
                continue
            plant = model.model_.axes[0].plant
            poles = ", ".join(f"{pole.real:.0f}" for pole in plant.poles(log.rate))
            gain = 1000 * abs(plant.response(3 / log.rate) * abs(plant.mix).mean())
            rows.append([flight, name, " ".join(f"{w:+.2f}" for w in plant.mix), poles, gain])
    return Table(["Flight", "Target", "Mix", "Poles, 1/s", "°/s for 1,000 counts, at 3 Hz"], rows)


def run():
    yield simulated()
    yield resonant()
    yield flights()
