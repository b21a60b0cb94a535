"""Figures 2 to 9 of the forward paper."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from reafference.experiments.forward.runs import FIELDS, RANDOM, SMALL_RETINA, WARM, SmallRun
from reafference.forward.geometry import field_arrows, motion_arrows
from reafference.forward.low_rank.model import FrozenLowRank
from reafference.forward.page.fields import (
    arrows_figure,
    command_text,
    fields_figure,
    history_figure,
)
from reafference.numerics.arrays import Floats, Ints
from reafference.report.page import Section
from reafference.sim.retina import ACTION_NAMES, Retina

SHOWN_ACTIONS = np.array([[12, 12, 0, 1], [0, 0, 90, 1]])


def full_size_sections(
    models: Mapping[tuple[str, int], FrozenLowRank], retina: Retina
) -> list[Section]:
    """Figures 2 to 4, from a model for each solver and number of fields."""
    named = {f'{count} by "{solver}"': model for (solver, count), model in models.items()}
    panels = [
        (f"{name} {command_text(action)}", motion_arrows(model, index, retina.positions))
        for name, model in named.items()
        for action in SHOWN_ACTIONS
        for index in model.commands.locate([action])[0][0]
    ]
    return [
        Section(
            "Figures 2 and 3: motor and sensory fields",
            [
                "Each dot is a field's centre of mass, in the cell of the points nearest to it.",
                fields_figure(named, retina.positions, ACTION_NAMES),
            ],
        ),
        Section(
            "Figure 4: motion fields",
            [
                "The predictor that a shift, and a quarter turn, activate most. Each arrow points "
                "to the field that its own feeds most, so against the eye's movement.",
                arrows_figure(panels, retina.positions, 4),
            ],
        ),
    ]


def small_sections(runs: Sequence[SmallRun], long_runs: int) -> list[Section]:
    """Figures 5 to 9. All but the first show the first run."""
    curves = {f"{name}, {len(runs)} runs": _stacked(runs, name) for name in (RANDOM, WARM, FIELDS)}
    if long_runs < len(runs):
        curves |= {f"{name}, longer": _stacked(runs[:long_runs], name) for name in (RANDOM, WARM)}
    levels = {name: float(np.mean([run.trivial[name] for run in runs])) for name in runs[0].trivial}
    last = max(runs[0].snapshots[RANDOM])
    positions = SMALL_RETINA.positions

    def stages(start: str, *iterations: float) -> dict[str, FrozenLowRank]:
        kept = runs[0].snapshots[start]
        nearest = [min(kept, key=lambda step: abs(step - wanted)) for wanted in iterations]
        return {f"iteration {step:,}": kept[step] for step in nearest}

    def fields(title: str, models: dict[str, FrozenLowRank]) -> Section:
        return Section(title, [fields_figure(models, positions, ACTION_NAMES)])

    def arrows(title: str, models: dict[str, FrozenLowRank]) -> Section:
        panels = [
            ("" if field else name, field_arrows(model, field, positions))
            for name, model in models.items()
            for field in range(len(model.motor_fields))
        ]
        return Section(title, ["One panel per motor field.", arrows_figure(panels, positions, 8)])

    figure_5 = ["Held-out error: mean and standard deviation.", history_figure(curves, levels)]
    return [
        Section("Figure 5: error against iterations", figure_5),
        fields(
            "Figure 6: fields from a random start",
            stages(RANDOM, last / 100, last / 10, last / 3, last),
        ),
        fields(
            "Figure 7: fields from the factorisation", stages(WARM, 0, last / 100, last / 10, last)
        ),
        arrows("Figure 8: motion fields from a random start", stages(RANDOM, last / 10, last)),
        arrows("Figure 9: motion fields from the factorisation", stages(WARM, 0, last)),
    ]


def _stacked(runs: Sequence[SmallRun], name: str) -> tuple[Ints, Floats]:
    """The checkpoints that all runs share, and the errors there, shape (runs, checkpoints)."""
    histories = [run.histories[name] for run in runs]
    shared = reduce(np.intersect1d, (history.iterations for history in histories))
    return shared, np.array([one.errors[np.isin(one.iterations, shared)] for one in histories])
