"""The gait paper's future work: staying up when pushed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from reafference.alarms.alarm import AlarmStream
from reafference.alarms.calibration import Peaks
from reafference.alarms.disturbance.estimator import DisturbanceDetector
from reafference.core.model import Filter
from reafference.core.stage import Chain
from reafference.experiments.gait.models import (
    LOOP_NAMES,
    STEADY,
    TRAINING_SEED,
    Effort,
    Finding,
    Parts,
    loop_filter,
    steady_walk,
    train_alarm,
    train_sfa,
)
from reafference.numerics.arrays import Bools, Floats
from reafference.report.page import OTHERS, OURS, Image, Section, plot_style
from reafference.report.table import Table
from reafference.sim.drawing import animate
from reafference.sim.network import Runnable
from reafference.sim.recording import Push
from reafference.sim.reflex import AlarmReflex, MotorCut, PushReflex
from reafference.sim.sensors import RATE
from reafference.sim.walking import PUSHES_PER_SEED, pushed_walks, random_pushes, walk

PUSH_SEED = 7000
FOLLOW = 4.0  # s; long enough to include going back to the gait
_RESPONSES = {
    "cut_on_sfa_range": "IIR, motor cut when SFA leaves its range",
    "cut_on_sfa_prediction": "IIR, motor cut on SFA's prediction error",
    "cut_on_alarm": "IIR, motor cut on the alarm",
    "reflex": "IIR, reflex on the alarm",
}


def pushes(effort: Effort) -> Finding:
    """Every loop and every response, on the same pushes."""
    trials, reflexes = random_pushes(effort.pushes, PUSH_SEED), responses()
    fell, speeds, noticed, rows = {}, {}, {}, []
    for name, label in (LOOP_NAMES | _RESPONSES).items():
        filter = loop_filter(name if name in LOOP_NAMES else "iir", 0)
        own = [reflexes[name]] if name in reflexes else []
        fell[name], delays = outcomes(trials, filter, own)
        speeds[name] = 100 * walk(filter, effort.seconds, reflexes=own).after(STEADY).speed
        if own:
            noticed[name] = float(np.mean(delays < 0.05))
        share = f"{noticed[name]:.0%}" if own else None
        rows.append([label, int(fell[name].sum()), share, speeds[name]])
    falls = {name: int(outcome.sum()) for name, outcome in fell.items()}
    saved, caused = fell["iir"] & ~fell["reflex"], fell["reflex"] & ~fell["iir"]
    beyond = _beyond_training(max(effort.pushes // 3, 1), reflexes["reflex"])
    parts: Parts = [
        f"{len(trials)} pushes of 1 to 9 N for 0.1 s, in any direction and phase, none used "
        f"in tuning. A fall is 45° of tilt within {FOLLOW:g} s. The reflex saved {saved.sum()} "
        f"of the IIR loop's {falls['iir']} falls, and fell on {caused.sum()} that it had survived.",
        *_animation(trials, saved, reflexes["reflex"]),
        Table(
            ["Loop", "Falls", "Noticed within 50 ms", "Unpushed: cm/s"],
            rows,
            note="All three triggers are set for one false alarm an hour, on two calm minutes.",
        ),
        _draw_outcomes(trials, {"IIR": fell["iir"], "IIR with the reflex": fell["reflex"]}),
        Table(
            ["Condition", "Pushes", "Falls: IIR", "with the reflex"],
            [[name, *row.values()] for name, row in beyond.items()],
            "Outside what the reflex learned from",
        ),
    ]
    results = {
        "falls": falls,
        "pushes": len(trials),
        "noticed_within_50ms": noticed,
        "unpushed_speed": speeds,
        "falls_beyond_training": beyond,
    }
    return Finding(Section("Pushes and the reflex (section 4)", parts), results)


def responses() -> dict[str, AlarmReflex]:
    """The paper's two triggers and the disturbance alarm, all from the same calm walk."""
    sfa, alarm = train_sfa(TRAINING_SEED), train_alarm(TRAINING_SEED)
    signal = sfa.transform(steady_walk("iir", TRAINING_SEED, 120.0).sensors)[RATE:]
    predictor = DisturbanceDetector(RATE).fit(signal).model_
    return {
        "cut_on_sfa_range": MotorCut(_Range(sfa, signal[:, 0])),
        "cut_on_sfa_prediction": MotorCut(AlarmStream(Chain((sfa.stage, predictor.stage)))),
        "cut_on_alarm": MotorCut(alarm),
        "reflex": PushReflex(alarm),
    }


def outcomes(
    trials: Sequence[Push],
    filter: Runnable | None = None,
    reflexes: Sequence[AlarmReflex] = (),
    seed: int = PUSH_SEED,
    **options: Any,
) -> tuple[Bools, Floats]:
    """Whether each push ends in a fall, and the seconds until a reflex answers it."""
    fell, delays = [], []
    runs = pushed_walks(trials, filter, seed, follow=FOLLOW, reflexes=reflexes, **options)
    for push, run in zip(trials, runs, strict=True):
        ticks = [tick - push.rows.start for reflex in reflexes for tick in reflex.triggered]
        fell.append(run.fell)
        delays.append(min((tick / RATE for tick in ticks if tick >= 0), default=np.inf))
    return np.array(fell), np.array(delays)


class _Range:
    """A surprise that passes 1 when a filter leaves the range that it has in calm walking."""

    def __init__(self, filter: Filter, calm: Floats) -> None:
        self._stream = filter.stream()
        self._middle = (calm.max() + calm.min()) / 2
        self._reach = Peaks.of(abs(calm - self._middle), RATE).threshold(1 / (3600 * RATE))

    def step(self, x: Floats) -> float:
        return float(abs(self._stream.step(x)[0] - self._middle) / self._reach)

    def reset(self) -> None:
        self._stream.reset()


def _beyond_training(n: int, reflex: AlarmReflex) -> dict[str, dict[str, int]]:
    usual = random_pushes(n, PUSH_SEED + 1)
    longer = [replace(push, force=push.force / 2, duration=0.3) for push in usual]
    conditions: dict[str, tuple[list[Push], dict[str, Any]]] = {
        "9 to 12 N": (random_pushes(n, PUSH_SEED + 1, (9, 12)), {}),
        "0.5 to 4.5 N for 0.3 s": (longer, {}),
        "Friction 1": (usual, {"friction": 1.0}),
    }
    return {
        name: {
            "pushes": n,
            "iir": int(outcomes(trials, **options)[0].sum()),
            "reflex": int(outcomes(trials, reflexes=[reflex], **options)[0].sum()),
        }
        for name, (trials, options) in conditions.items()
    }


def _animation(trials: Sequence[Push], saved: Bools, reflex: AlarmReflex) -> Parts:
    index = int(saved.argmax())
    push, runs = trials[index], {}
    for name, reflexes in (("IIR", []), ("IIR with the reflex", [reflex])):
        seed = PUSH_SEED + index // PUSHES_PER_SEED
        run = walk(None, push.time + 3, seed, pushes=[push], reflexes=reflexes, stop_at_fall=False)
        runs[name] = run.after(push.time - 2)
    which = "The first fall that the reflex saved" if saved.any() else "The first push"
    return [f"{which}, at {push.force:.1f} N:", Image(animate(runs), "image/gif")]


@plot_style()
def _draw_outcomes(trials: Sequence[Push], outcomes: dict[str, Bools]) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    angles, forces = np.array([(np.radians(push.direction), push.force) for push in trials]).T
    panels: Any = figure.subplots(1, len(outcomes), subplot_kw={"projection": "polar"})
    for axes, (name, fell) in zip(panels, outcomes.items(), strict=True):
        axes.plot(angles[~fell], forces[~fell], ".", color=OURS, label="Stayed up")
        axes.plot(angles[fell], forces[fell], "x", color=OTHERS[0], label="Fell")
        axes.set_theta_zero_location("N")
        axes.set_thetagrids([0, 90, 180, 270], ["forward", "left", "backward", "right"])
        axes.set_rgrids([3, 6, 9], ["3 N", "6 N", "9 N"])
        axes.set_ylim(0, 9.5)
        axes.set_title(f"{name}: {fell.sum()} falls", loc="center")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
