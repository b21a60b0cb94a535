"""The gait paper's proposal to adapt the filter after a sensor has changed."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from reafference.core.model import Filter
from reafference.experiments.gait.models import (
    CUTOFF,
    MIXED,
    STEADY,
    TRAINING_SEED,
    Effort,
    Finding,
    Parts,
    learned_filter,
)
from reafference.filters.adaptive.recalibration import RecalibratingStream
from reafference.numerics.arrays import Floats
from reafference.numerics.lowpass import hindsight
from reafference.report.page import ALARM, OTHERS, OURS, Section, plot_style
from reafference.report.table import Table
from reafference.sim.network import LeakyIntegrators, Unfiltered, mix, replay
from reafference.sim.sensors import CHANNELS, RATE, SensorFault
from reafference.sim.walking import walk

FAULT_TIME, WINDOW = 20, 10  # s
GAIN, OFFSET = 1.3, 0.2
_NAMES = {"guided": "Guided", "sfa": "SFA"}
_CASES = {
    "gain_watching": (f"Gain × {GAIN}, watching", False, GAIN, 0.0),
    "gain_in_loop": (f"Gain × {GAIN}, in the loop", True, GAIN, 0.0),
    "offset_in_loop": (f"Offset {OFFSET} g, in the loop", True, 1.0, OFFSET),
}


def recalibration(effort: Effort) -> Finding:
    """A fault in the walking robot, with the filter fixed and with it recalibrating."""
    results: dict[str, dict[str, Any]] = {name: {} for name in _NAMES}
    rows, curves, seconds = [], {}, round(effort.seconds)
    for name, (case, (label, in_loop, *fault)) in product(_NAMES, _CASES.items()):
        trials = [trial(name, seed, seconds, in_loop, *fault) for seed in range(effort.seeds)]
        errors = np.array([errors for errors in trials if errors is not None])
        figures = _figures(errors)
        results[name][case] = figures | {"walked": len(errors) / len(trials)}
        rows.append([_NAMES[name], label, f"{len(errors)} of {len(trials)}", *figures.values()])
        if case == "gain_in_loop" and len(errors):
            curves[f"{_NAMES[name]}: {label.lower()}"] = np.sqrt(errors.mean(axis=0))
    parts: Parts = [
        f"After {FAULT_TIME} s, a fault hits the sensor that the filter leans on most, other than "
        "the two in the mix. The guided filter adapts toward its own delayed hindsight reference, "
        "and the SFA module toward the IIR signal. Errors are against those references, as "
        f"multiples of the fixed filter's error in the {WINDOW} s before the fault.",
        "Watching, the filter runs as fitted beside the unfiltered gait. In the loop it makes a "
        "gait of its own, and its error on that new gait would hide the fault, so there it first "
        f"recalibrates for {seconds} s on sound sensors.",
        _draw(curves),
        Table(
            ["Filter", "Fault", "Walked", "Fixed: after", "Adapting: before", "after", "at worst"],
            rows,
            note=f"After is the last {WINDOW} s of the {seconds} s that follow the fault.",
        ),
    ]
    return Finding(Section("Recalibration (section 4)", parts), {"recalibration": results})


def trial(
    name: str, seed: int, seconds: int, in_loop: bool, gain: float, offset: float
) -> Floats | None:
    """Relative squared error in each second, fixed and recalibrating. None if the robot fell."""
    model = _settled(name, seed, seconds) if in_loop else learned_filter(name, seed)
    sound = walk(model if in_loop else Unfiltered(), WINDOW, seed).after(STEADY)
    faults, errors = [SensorFault(FAULT_TIME, _leaned_on(model, sound.sensors), gain, offset)], []
    for stream in (model, _recalibrating(name, model)):
        driver = stream if in_loop else Unfiltered()
        # The extra second gives the last reference its hindsight.
        run = walk(driver, FAULT_TIME + seconds + 1, seed, faults=faults)
        if run.fell:
            return None
        if name == "guided":
            reference = hindsight(mix(run.sensors)[:, None], RATE / CUTOFF)[:, 0]
        else:
            reference = replay(LeakyIntegrators(), run.sensors)
        error = (replay(stream, run.sensors) - reference)[:-RATE]
        errors.append((error**2).reshape(-1, RATE).mean(axis=1))
    return np.array(errors) / errors[0][FAULT_TIME - WINDOW : FAULT_TIME].mean()


def _recalibrating(name: str, model: Filter) -> RecalibratingStream:
    return RecalibratingStream(model, Unfiltered() if name == "guided" else LeakyIntegrators())


@cache
def _settled(name: str, seed: int, seconds: int) -> Filter:
    stream = _recalibrating(name, learned_filter(name, seed))
    walk(stream, seconds, TRAINING_SEED + seed)
    return stream.model_


def _leaned_on(model: Filter, sensors: Floats) -> str:
    """The channel outside the mix whose gain moves the output most."""
    usual = model.transform(sensors)

    def effect(channel: str) -> float:
        gains = np.where(np.array(CHANNELS) == channel, GAIN, 1.0)
        return float(np.std(model.transform(sensors * gains) - usual))

    return max((channel for channel in CHANNELS if channel not in MIXED), key=effect)


def _figures(errors: Floats) -> dict[str, Any]:
    keys = ("fixed_after", "recalibrating_before", "recalibrating_after", "worst_seed")
    if not len(errors):
        return dict.fromkeys(keys)
    before = errors[:, 1, FAULT_TIME - WINDOW : FAULT_TIME].mean()
    fixed, adapted = errors[:, :, -WINDOW:].mean(axis=2).T
    values = np.sqrt([fixed.mean(), before, adapted.mean(), adapted.max()])
    return dict(zip(keys, values.tolist(), strict=True))


@plot_style()
def _draw(curves: dict[str, Floats]) -> Figure:
    figure = Figure((10, 2.8), layout="constrained")
    for index, (name, errors) in enumerate(curves.items()):
        axes = figure.add_subplot(1, len(curves), index + 1)
        time, shown = np.arange(errors.shape[1]) + 0.5, slice(round(STEADY), None)
        axes.plot(time[shown], errors[0, shown], color=OTHERS[0], label="Fixed")
        axes.plot(time[shown], errors[1, shown], color=OURS, label="Recalibrating")
        axes.axvline(FAULT_TIME, color=ALARM, linewidth=0.8)
        axes.set(title=name, xlabel="Time (s)", ylabel="Error", ylim=(0, None))
        axes.legend()
    return figure
