"""The loops after the same tuning, on pushes that none was tuned on."""

from dataclasses import replace

import numpy as np
from scipy.stats import binomtest

from reafference.experiments.gait.loops import gait_figures
from reafference.experiments.gait.models import Effort, Finding, Parts
from reafference.experiments.gait.pushes import FOLLOW, PUSH_SEED
from reafference.experiments.gait.tuning import (
    BUDGET,
    CONTENDERS,
    JITTER,
    SPEED,
    Contender,
    Settings,
    shipped,
    with_forward_model,
)
from reafference.report.page import Section
from reafference.report.table import Table
from reafference.sim.sensors import RATE
from reafference.sim.walking import random_pushes


def comparison(effort: Effort) -> Finding:
    """Each tuned loop against the tuned integrators, push by push."""
    pushes, fell, results, rows = random_pushes(2 * effort.pushes, PUSH_SEED), {}, {}, []
    for name, (contender, settings) in _loops().items():
        calm = contender.walk(settings, effort.seconds / 2)
        outcomes, swaying = [], []
        for run in contender.pushed_walks(settings, pushes, PUSH_SEED, FOLLOW):
            outcomes.append(run.fell)
            swaying.append(run.sway[-RATE:].std() > calm.sway.std() / 2)
        fell[name] = np.array(outcomes)
        saved, lost = np.sum(fell["iir"] > fell[name]), np.sum(fell["iir"] < fell[name])
        results[name] = {
            "falls": sum(outcomes),
            "saved": int(saved),
            "lost": int(lost),
            "p": float(binomtest(saved, saved + lost).pvalue) if saved + lost else None,
            "stopped": int(np.sum(~fell[name] & ~np.array(swaying))),
        } | gait_figures([calm])
        rows.append([contender.label, *results[name].values()])
    parts: Parts = [
        f"The network's weights and each filter's settings were tuned on {BUDGET:,} pushed runs a "
        f"loop, for the fewest falls at {100 * SPEED:g} cm/s or more and a jitter of {JITTER:g} or "
        f"less. These {len(pushes)} pushes are others.",
        Table(
            ["Loop", "Falls", "Saved", "Lost", "p", "Stopped", "Hz", "cm/s", "Power (W)", "Jitter"],
            rows,
            note="Saved and lost are the pushes that end otherwise than for IIR, and p is the "
            f"chance of so uneven a split (McNemar's test). Stopped: upright after {FOLLOW:g} s, "
            "but with less than half the usual sway.",
        ),
    ]
    section = Section("Every loop after the same tuning", parts)
    return Finding(section, {"tuned": results, "tuned_pushes": len(pushes)})


def _loops() -> dict[str, tuple[Contender, Settings]]:
    """The tuned loops, and the last of them with a part taken out."""
    loops = {name: (CONTENDERS[name], settings) for name, settings in shipped().items()}
    contender, settings = loops["exafference"]
    blind = replace(
        contender,
        label="The same, blind to the motor signal",
        make=lambda settings: with_forward_model(settings, motor=False),
    )
    passive = replace(CONTENDERS["iir"], label="The same, with no reaction")
    return loops | {"no_motor_signal": (blind, settings), "no_reaction": (passive, settings)}
