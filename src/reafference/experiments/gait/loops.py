"""The gait paper's closed-loop experiments on an undisturbed robot."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import periodogram

from reafference.experiments.gait.models import (
    HELD_OUT_SEED,
    LOOP_NAMES,
    STEADY,
    TRAINING_SEED,
    Effort,
    Finding,
    Parts,
    loop_filter,
    steady_walk,
    train_cascade,
    train_sfa,
)
from reafference.experiments.gait.signals import held_out, settled_eta
from reafference.report.page import Section, plot_style
from reafference.report.table import Table
from reafference.sim.drawing import draw
from reafference.sim.network import replay
from reafference.sim.posture import PostureGate
from reafference.sim.recording import Push, Walk
from reafference.sim.sensors import ALL_CHANNELS, CHANNELS, CORONAL_CHANNELS, RATE, SensorFault
from reafference.sim.walking import walk

HIGH_FRICTIONS = (1.0, 2.0)


def walking(effort: Effort) -> Finding:
    """Section 3.3: each filter in the loop, and the sway without sensors."""
    walked, gaits, rows = {}, {}, []
    for name, label in LOOP_NAMES.items():
        runs = _walks(name, effort.seeds, effort.seconds)
        cut = walk(loop_filter(name, 0), 14, stepping=False, faults=[SensorFault(10.0, gain=0.0)])
        roll = np.degrees(np.arcsin(cut.up[:, 1]))
        walked[name] = _upright(runs) / len(runs)
        gaits[name] = gait_figures(runs) | {
            "roll": float(roll[8 * RATE : 10 * RATE].std()),
            "roll_without_sensors": float(roll[12 * RATE :].std()),
        }
        rows.append([label, f"{_upright(runs)} of {len(runs)}", *gaits[name].values()])
    header = ["Loop", f"Walked {effort.seconds:g} s", "Hz", "cm/s", "Power (W)", "Jitter"]
    parts: Parts = [
        "After one sway to each side, only the accelerometers drive the legs.",
        _draw_cycle(walk(loop_filter("sfa", 0), STEADY + 1).after(STEADY)),
        Table(
            [*header, "Roll (°)", "Roll, sensors cut (°)"],
            rows,
            "Each seed has its own noise and its own trained filter",
            "Jitter is the spread of the motor signal's change per tick. Roll is the spread while "
            "swaying on the spot, before the sensors are cut and 2 to 4 s after.",
        ),
    ]
    section = Section("Walking with each filter (section 3.3)", parts)
    return Finding(section, {"walked": walked, "gait": gaits})


def high_grip(effort: Effort) -> Finding:
    """The paper's motive: robots tend to fall on carpet."""
    results: dict[str, dict[str, float]] = {name: {} for name in LOOP_NAMES}
    rows = []
    for name, label in LOOP_NAMES.items():
        row: list[object] = [label]
        for friction in HIGH_FRICTIONS:
            runs = _walks(name, effort.seeds, effort.seconds / 2, friction=friction)
            results[name][f"{friction:g}"] = _upright(runs) / len(runs)
            row += [f"{_upright(runs)} of {len(runs)}", gait_figures(runs)["speed"]]
        rows.append(row)
    columns = [(f"Friction {f:g}: walked {effort.seconds / 2:g} s", "cm/s") for f in HIGH_FRICTIONS]
    table = Table(["Loop", *np.ravel(columns)], rows, note="The usual floor has a friction of 0.5.")
    return Finding(Section("A floor with high grip (section 1)", [table]), {"high_grip": results})


def module_design(effort: Effort) -> Finding:
    """Section 2.5: which sensors, and taps against a cascade."""
    designs = {
        "coronal": ("8 taps, 4 coronal sensors", CORONAL_CHANNELS),
        "eight": ("8 taps, 8 sensors", CHANNELS),
        "sixteen": ("8 taps, 16 sensors", ALL_CHANNELS),
        "cascade": ("Cascade, 8 sensors", CHANNELS),
    }
    length, results, rows = len(held_out()), {}, []
    for name, (label, channels) in designs.items():
        etas, runs = [], []
        for seed in range(effort.seeds):
            own = TRAINING_SEED + seed
            model = train_cascade(own) if name == "cascade" else train_sfa(own, channels=channels)
            tests = [
                steady_walk("unfiltered", own),
                steady_walk("unfiltered", HELD_OUT_SEED, length / RATE),
                steady_walk("iir", HELD_OUT_SEED, length / RATE),
            ]
            etas.append([settled_eta(replay(model, t[:length].select(channels))) for t in tests])
            runs.append(walk(model, effort.seconds / 2, seed, channels=channels))
        keys = ("eta_training", "eta_held_out", "eta_other_gait")
        figures = dict(zip(keys, np.mean(etas, axis=0).tolist(), strict=True))
        figures |= {key: gait_figures(runs)[key] for key in ("speed", "jitter")}
        rows.append([label, *figures.values(), f"{_upright(runs)} of {len(runs)}"])
        results[name] = figures | {"walked": _upright(runs) / len(runs)}
    header = ["SFA module", "η: training", "held out", "on the IIR gait", "In the loop: cm/s"]
    table = Table(
        [*header, "Jitter", f"Walked {effort.seconds / 2:g} s"],
        rows,
        note="All learned from the unfiltered gait. The cascade has 5 stages of 12 features.",
    )
    section = Section("Sensors, and taps or a cascade (section 2.5)", [table])
    return Finding(section, {"module": results})


def posture_gate(effort: Effort) -> Finding:
    """Section 3.3: the SFA loop on the floor, with and without the gate."""
    module = loop_filter("sfa", 0)

    def knocked_over(seed: int, direction: float, **options: Any) -> Walk:
        push = Push(5 + seed % 8 / 10, 25.0, direction)
        return walk(module, 10, seed, pushes=[push], stop_at_fall=False, **options)

    gate = PostureGate([knocked_over(TRAINING_SEED + k, 45 * k) for k in range(8)])
    walk(module, effort.seconds, reflexes=[gate])
    closed_upright = float(np.mean(gate.closed))
    free, gated, delays = [], [], []
    for seed in range(2 * effort.seeds):
        free.append(knocked_over(seed, 20 + 108 * seed))
        gated.append(knocked_over(seed, 20 + 108 * seed, reflexes=[gate]))
        pushed = gated[-1].pushed.argmax()
        delays.append([np.argmax(gate.closed) - pushed, gated[-1].fallen.argmax() - pushed])
    stopped, fallen = (np.median(delays, axis=0) * 1000 / RATE).tolist()
    on_floor = {
        name: {
            "motor": float(np.mean([abs(run.after(8).sway).mean() for run in runs])),
            "jitter": float(np.mean([run.after(8).jitter for run in runs])),
            "power": float(np.mean([run.after(8).power.mean() for run in runs])),
        }
        for name, runs in (("free", free), ("gated", gated))
    }
    parts: Parts = [
        f"A second SFA module learned from eight runs that end on the floor. In {len(gated)} new "
        f"falls from a blow of 25 N it stopped the gait a median {stopped:.0f} ms after the blow; "
        f"the tilt reached 45° after {fallen:.0f} ms. "
        f"In {effort.seconds:g} s of walking it was closed on {closed_upright:.1%} of the ticks.",
        Table(
            ["SFA loop, lying down", "Size of the motor signal", "Jitter", "Power (W)"],
            [["No gate", *on_floor["free"].values()], ["Gate", *on_floor["gated"].values()]],
        ),
    ]
    timing = {"stopped_ms": stopped, "fallen_ms": fallen, "closed_upright": closed_upright}
    section = Section("The posture gate (section 3.3)", parts)
    return Finding(section, {"posture_gate": on_floor | timing})


def _walks(name: str, seeds: int, seconds: float, **options: Any) -> list[Walk]:
    return [walk(loop_filter(name, seed), seconds, seed, **options) for seed in range(seeds)]


def _upright(runs: list[Walk]) -> int:
    return sum(not run.fell for run in runs)


def gait_figures(runs: list[Walk]) -> dict[str, Any]:
    """Means over the runs that did not fall, or None if all did."""
    figures = []
    for run in (run.after(STEADY) for run in runs if not run.fell):
        hz, power = periodogram(run.sway, RATE)
        figures.append([hz[power.argmax()], 100 * run.speed, run.power.mean(), run.jitter])
    means = np.mean(figures, axis=0).tolist() if figures else [None] * 4
    return dict(zip(("hz", "speed", "power", "jitter"), means, strict=True))


@plot_style()
def _draw_cycle(run: Walk) -> Figure:
    figure = Figure((10, 2.4), layout="constrained")
    for row, axes in zip(range(0, 70, 10), figure.subplots(1, 7), strict=True):
        axes.imshow(draw(run, row, (190, 300), azimuth=0))
        axes.set_title(f"{row * 1000 // RATE} ms", loc="center")
        axes.set_axis_off()
    return figure
