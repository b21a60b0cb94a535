"""`reafference reproduce forward`: figures 2 to 9 of the forward paper, and its claims measured."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reafference.experiments.forward.figures import full_size_sections, small_sections
from reafference.experiments.forward.runs import N_TEST_SAMPLES, NEAR, describe, run_small
from reafference.files import atomic_write
from reafference.forward.camera.evidence import FRAME_MEAN
from reafference.forward.low_rank.estimator import LowRankForwardModel
from reafference.forward.motion.fit import trivial_errors
from reafference.forward.pairing.transitions import Transitions
from reafference.numerics.arrays import Floats
from reafference.report.page import Section, Verdict, write_page
from reafference.report.table import Table
from reafference.sim.retina import FULL_ACTIONS, Retina, load_scene

OUTPUTS = PAGE, RESULTS = "report.html", "results.json"


@dataclass(frozen=True)
class Plan:
    """How much to run. The defaults are the paper's.

    The first `long_runs` of the small experiment get `iterations`, the others `short_iterations`.
    """

    runs: int = 10
    long_runs: int = 10
    iterations: int = 10_000
    short_iterations: int = 10_000
    width: int = 32
    samples: int = 100
    fields: tuple[int, ...] = (64, 256)
    solvers: tuple[str, ...] = ("nmf", "fields")

    @property
    def shortened(self) -> list[str]:
        notes = []
        if self.long_runs < self.runs:
            notes.append(
                f"Shortened: {self.runs - self.long_runs} of the {self.runs} small runs stop at "
                f"{self.short_iterations:,} iterations, not {self.iterations:,}, and count only "
                "towards figure 5."
            )
        if "nmf" not in self.solvers:
            notes.append(
                "Shortened: the full size uses the default solver, not the paper's factorisation."
            )
        return [*notes, "--full runs everything."] if notes else []


QUICK = Plan(long_runs=1, short_iterations=316, solvers=("fields",))


def default_scene() -> Floats:
    """The trees and roofs of the default photograph. With its sky, the gradient method stalls."""
    return load_scene()[-200:]


def reproduce(
    scene: Floats, folder: Path, plan: Plan, advance: Callable[[float], None] = lambda share: None
) -> Table:
    """Run the experiments, write `OUTPUTS` into `folder`, and return the table of claims."""
    retina = Retina.grid(plan.width)
    train = retina.sample(scene, FULL_ACTIONS, plan.samples)
    test = Transitions(*retina.sample(scene, FULL_ACTIONS, N_TEST_SAMPLES, seed=1))
    fits = [(solver, count) for solver in plan.solvers for count in plan.fields]
    models, runs = {}, []
    for solver, count in fits:
        models[solver, count] = (
            LowRankForwardModel(count, count, solver, 0, still_at_rest=False).fit(*train).model_
        )
        advance(len(models) / len(fits) / 3)
    del train
    for seed in range(plan.runs):
        iterations = plan.iterations if seed < plan.long_runs else plan.short_iterations
        runs.append(run_small(scene, seed, iterations))
        advance(1 / 3 + len(runs) / plan.runs * 2 / 3)

    results: dict[str, Any] = {
        "plan": asdict(plan),
        "shortened": plan.shortened,
        "small": [run.trivial | run.measures() for run in runs[: plan.long_runs]],
        "full_size_baselines": trivial_errors(test),
        "full_size": [
            {"solver": solver, "fields": count, **describe(model, retina, test)}
            for (solver, count), model in models.items()
        ],
    }
    claims = _claims(results["small"], plan.iterations)
    notice = [Verdict(" ".join(plan.shortened))] if plan.shortened else []
    sections = [
        Section("", [*notice, claims, _organisation(results)]),
        *full_size_sections(models, retina),
        *small_sections(runs, plan.long_runs),
    ]
    write_page(folder / PAGE, "Low-rank forward models: the paper's experiments", sections)
    with atomic_write(folder / RESULTS) as handle:
        # A goal that was never reached has no time: JSON has null for that, and no NaN.
        valid = json.loads(json.dumps(results), parse_constant=lambda _: None)
        handle.write(json.dumps(valid, indent=2).encode())
    return claims


def _claims(runs: list[dict[str, float]], iterations: int) -> Table:
    def measured(name: str, form: str, factor: float = 1) -> str | None:
        values = factor * np.array([run[name] for run in runs])
        if not len(values := values[np.isfinite(values)]):
            return None
        text = format(np.median(values), form)
        spread = f" ({values.min():{form}} to {values.max():{form}})" * (len(values) > 1)
        return text + spread + f" in {len(values)} runs" * (len(values) < len(runs))

    near = f"within {NEAR:.0%} of the random start's final error"
    rows: list[list[str | None]] = [
        [
            f"Times sooner {near}: from the factorisation",
            "over 10",
            measured("warm_speed_up", ",.1f"),
        ],
        ["The same: default solver", None, measured("default_speed_up", ",.0f")],
        ["Iterations to get there: from random", None, measured("random_iterations", ",.0f")],
        ["The same: from the factorisation", "a few", measured("warm_iterations", ",.0f")],
        [
            "Cost of the factorisation, in gradient iterations",
            "very few",
            measured("factorisation_iterations", ",.0f"),
        ],
        ["Error × 1000: frame mean", None, measured(FRAME_MEAN, ".2f", 1000)],
        ["Error × 1000: factorisation alone", None, measured("factorisation_error", ".2f", 1000)],
        [
            f"Error × 1000: {iterations:,} iterations from random",
            "higher",
            measured("random_error", ".2f", 1000),
        ],
        [
            f"Error × 1000: {iterations:,} from the factorisation",
            "lower",
            measured("warm_error", ".2f", 1000),
        ],
        ["Error × 1000: default solver", None, measured("default_error", ".2f", 1000)],
        [
            "Cosine to the final sensory fields: factorisation",
            "almost identical",
            measured("warm_likeness", ".2f"),
        ],
        [
            "The same: random start after a tenth of the way",
            "far",
            measured("random_likeness", ".2f"),
        ],
    ]
    note = (
        f"Held out; the median and range of {len(runs)} runs." if runs[1:] else "Held out; one run."
    )
    if stalled := sum(run["random_stalled"] for run in runs):
        note += (
            f" In {stalled:g} of them the random start ended worse than the factorisation alone, "
            "so no speed-up is timed there."
        )
    return Table(["Small experiment", "Paper", "Measured"], rows, note=note)


def _organisation(results: dict[str, Any]) -> Table:
    header = [
        "Full size",
        "Fields",
        "Error / frame mean",
        "Turn",
        "Zoom",
        "Border / centre",
        "Arrows",
    ]
    rows = [
        [
            fit["solver"],
            fit["fields"],
            fit["error"] / results["full_size_baselines"][FRAME_MEAN],
            *(f"{fit['motor_shares'][name]:.2f}" for name in ("turn", "zoom")),
            fit["border_to_centre"],
            fit["arrow_cosine"],
        ]
        for fit in results["full_size"]
    ]
    note = (
        "Turn and zoom: the share of that command's variance that lies between motor fields; the "
        "paper finds turn split first, and zoom only at 256. Border / centre: the area of outer "
        "sensory fields' Voronoi cells over the inner ones'; the paper finds it above 1. Arrows: "
        "their mean cosine with the true motion."
    )
    return Table(header, rows, note=note)
