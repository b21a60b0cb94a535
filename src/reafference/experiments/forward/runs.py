"""The experiments of "Low-rank forward models" (Cardoso et al.), and what is measured on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from reafference.forward.geometry import centres, explained_share, motion_arrows
from reafference.forward.low_rank.estimator import LowRankForwardModel
from reafference.forward.low_rank.history import History
from reafference.forward.low_rank.model import FrozenLowRank
from reafference.forward.motion.fit import trivial_errors
from reafference.forward.pairing.transitions import Transitions
from reafference.numerics.arrays import Floats, Ints
from reafference.sim.retina import ACTION_NAMES, SMALL_ACTIONS, Retina

SMALL_RETINA = Retina.grid(9)
# The paper does not give the small experiment's ranks; its figures 8 and 9 show 16 predictors.
SMALL_FIELDS = 16
N_TEST_SAMPLES = 20
RANDOM, WARM, FIELDS = "Gradient from random", "Gradient from the factorisation", "Default solver"
# "Near optimal": within this share of the final error of the gradient method from random.
NEAR = 0.05


@dataclass(frozen=True, eq=False)
class SmallRun:
    """Each method's held-out error over time, its models along the way, and the trivial errors."""

    histories: dict[str, History]
    snapshots: dict[str, dict[int, FrozenLowRank]]
    trivial: dict[str, float]

    def measures(self) -> dict[str, float]:
        random, warm, fields = (self.histories[name] for name in (RANDOM, WARM, FIELDS))
        # A random start that has stalled sets no goal worth timing.
        stalled = random.errors[-1] > warm.errors[0]
        goal = np.nan if stalled else (1 + NEAR) * random.errors[-1]
        slow, last = _reached(random, goal, random.seconds), random.iterations[-1]
        tenth = min(self.snapshots[RANDOM], key=lambda iteration: abs(iteration - last / 10))
        measures = {
            "random_stalled": stalled,
            "random_error": random.errors[-1],
            "factorisation_error": warm.errors[0],
            "warm_error": warm.errors[-1],
            "default_error": fields.errors[-1],
            "random_iterations": _reached(random, goal, random.iterations),
            "warm_iterations": _reached(warm, goal, warm.iterations),
            "warm_speed_up": slow / _reached(warm, goal, warm.seconds),
            "default_speed_up": slow / _reached(fields, goal, fields.seconds),
            "factorisation_iterations": warm.seconds[0] / (random.seconds[-1] / last),
            "warm_likeness": likeness(self.snapshots[WARM][0], self.snapshots[WARM][last]),
            "random_likeness": likeness(
                self.snapshots[RANDOM][tenth], self.snapshots[RANDOM][last]
            ),
        }
        return {name: float(value) for name, value in measures.items()}


def run_small(scene: Floats, seed: int, iterations: int) -> SmallRun:
    train = SMALL_RETINA.sample(scene, SMALL_ACTIONS, seed=2 * seed)
    test = SMALL_RETINA.sample(scene, SMALL_ACTIONS, N_TEST_SAMPLES, seed=2 * seed + 1)

    def model(solver: str) -> LowRankForwardModel:
        return LowRankForwardModel(
            SMALL_FIELDS, SMALL_FIELDS, solver, seed, snapshots=True, still_at_rest=False
        )

    models = {
        RANDOM: model("gradient").set_params(max_iter=iterations),
        WARM: model("nmf").fit(*train),
        FIELDS: model("fields"),
    }
    models[WARM].set_params(solver="gradient", warm_start=True, max_iter=iterations)
    for estimator in models.values():
        estimator.fit(*train, validation=test)
    return SmallRun(
        {name: estimator.history_ for name, estimator in models.items()},
        {name: estimator.snapshots_ for name, estimator in models.items()},
        trivial_errors(Transitions(*test)),
    )


def describe(model: FrozenLowRank, retina: Retina, test: Transitions) -> dict[str, Any]:
    """A model's held-out error, and the organisation of its fields as numbers."""
    shares = explained_share(model.motor_fields, model.commands.values)
    return {
        "error": model.error(*test),
        "motor_shares": dict(zip(ACTION_NAMES, shares.tolist(), strict=True)),
        "border_to_centre": border_to_centre(model, retina),
        "arrow_cosine": arrow_cosine(model, retina),
    }


def likeness(early: FrozenLowRank, final: FrozenLowRank) -> float:
    """The mean cosine between each sensory field and what becomes of it."""
    first, second = early.sensory_fields, final.sensory_fields
    sizes = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return float(np.mean((first * second).sum(axis=1) / np.where(sizes > 0, sizes, 1)))


def border_to_centre(model: FrozenLowRank, retina: Retina) -> float:
    """The mean Voronoi cell of the outer half of the sensory fields over that of the inner half."""
    sites = centres(model.sensory_fields, retina.positions)
    areas = np.bincount(KDTree(sites).query(retina.positions)[1], minlength=len(sites))
    inner, outer = np.array_split(areas[np.abs(sites).max(axis=1).argsort()], 2)
    return float(outer.mean() / inner.mean())


def arrow_cosine(model: FrozenLowRank, retina: Retina) -> float:
    """The mean cosine between arrows and true motion, over fields that move and stay in view."""
    cosines, edge = [], np.abs(retina.positions).max()
    for action, (x, y, turn, zoom) in enumerate(model.commands.values):
        origins, arrows = (
            part @ [1, 1j] for part in motion_arrows(model, action, retina.positions)
        )
        ends = (origins - x - 1j * y) / (zoom * np.exp(1j * np.deg2rad(turn)))
        pitch = 2 * edge / np.sqrt(len(origins))
        seen = np.maximum(np.abs(ends.real), np.abs(ends.imag)) <= edge
        agreement = np.cos(np.angle(arrows) - np.angle(ends - origins)) * (arrows != 0)
        cosines.append(agreement[seen & (np.abs(ends - origins) > pitch)])
    return float(np.concatenate(cosines).mean())


def _reached(history: History, goal: float, clock: Floats | Ints) -> float:
    """The `clock` when the error was first at or below `goal`; NaN if it never was."""
    there = history.errors <= goal
    return float(clock[there.argmax()]) if there.any() else np.nan
