"""Which commands mean no movement.

A sensor that stays in one place teaches a model its scene. Under these commands a model predicts
no change instead, so that it is right wherever the robot is parked.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reafference.forward.frames import typical_rows
from reafference.forward.sparse.actions import Actions, rest_reach
from reafference.forward.sparse.problem import Problem, live_pixels
from reafference.forward.sparse.resolution import Probe
from reafference.numerics.arrays import Floats, Ints

# A change is small below these shares of the mean change, or of the variance within a frame.
OF_CHANGE, OF_CONTRAST, NOISY_SCENE = 0.05, 0.02, 0.5
# Knowing the scene halves the error that noise alone causes. Any more is movement.
NOISE_GAIN = 2.2
# Up to this share of the mean change, it is enough that the model does no better than no change.
SLIGHT = 0.25
FEWEST_PROBED, MOST_PROBED = 20, 500


def resting_commands(problem: Problem) -> NDArray[Any] | None:
    """The actions under which nothing but noise changes; or zero, unless the samples show more."""
    step = problem.before.shape[1] // 64 | 1
    moved = np.subtract(problem.after[:, ::step], problem.before[:, ::step], dtype=float)
    changes = np.vecdot(moved, moved) / moved.shape[1]
    contrast = typical_rows(problem.before, 64).var(axis=1).mean()
    small = max(OF_CHANGE * changes.mean(), OF_CONTRAST * contrast)

    def is_still(rows: Ints) -> bool:
        change = changes[rows].mean()
        if len(rows) < FEWEST_PROBED or not change:
            return bool(change <= OF_CHANGE * changes.mean())
        before, after, _ = problem.take(rows).thinned(MOST_PROBED)
        # One scene in a noisy sensor differs no more over an hour than from frame to frame.
        is_one_scene = before.var(axis=0, dtype=float).mean() <= change <= NOISY_SCENE * contrast
        is_noise = change <= small or is_one_scene
        if not is_noise and change > SLIGHT * changes.mean():
            return False
        probe = Probe(before, after, np.zeros((len(before), 1)), 1, problem.resting)
        learned = probe.error(Actions(np.zeros((1, 1))))
        return probe.change <= (NOISE_GAIN if is_noise else 1) * learned

    if isinstance(problem.space, Actions):
        actions = problem.corners[0][:, 0]
        means = np.bincount(actions, changes) / np.bincount(actions)
        stillest = np.flatnonzero(
            means <= min(2 * means.min(), max(SLIGHT * changes.mean(), NOISY_SCENE * contrast))
        )
        still = [action for action in stillest if is_still(np.flatnonzero(actions == action))]
        return problem.space.values[still] if still else None
    zero = np.zeros((1, problem.commands.shape[1]))
    near = (np.abs(problem.commands) < rest_reach(problem.space, zero)).all(axis=1)
    distances = np.abs(problem.commands / (np.ptp(problem.commands, axis=0) + 1e-30)).max(axis=1)
    nearest = np.sort(distances.argsort()[: max(near.sum(), FEWEST_PROBED)])
    return zero if not near.any() or is_still(nearest) else None


def resting_options(
    before: NDArray[Any], after: NDArray[Any], pattern_share: float
) -> list[Floats | None]:
    """What may be taken off each pixel before fitting, the safest first. None stands for nothing.

    A dead pixel rests at its one value, and an image needs no more. Non-negative predictors
    generalise from few samples because, on values a few standard deviations above zero, their
    weights must sum to about one. So other data are first offered at that level, and then around
    zero, which suits a signal that fades. A fixed pattern across the pixels is taken off if its
    spread is above `pattern_share` of the spread over time.
    """
    live = live_pixels(before, after)
    frames = typical_rows(before, 512)[:, live]
    levels: list[Any] = [0.0]
    if live.any() and (spread := np.sqrt(frames.var(axis=0).mean())):
        means = frames.mean(axis=0)
        if means.var() > spread**2 * (pattern_share**2 + 4 / len(frames)):
            is_image = frames.min() >= 0 and means.std() < spread
            levels = [means - 2 * spread] if is_image else [means - 2 * spread, means]
        elif abs(means.mean()) > 8 * spread:
            levels = [means.mean() - 2 * spread, means.mean()]
        elif frames.min() < 0:
            levels = [means.mean() - 2 * spread, 0.0]
    options = np.tile(before[0].astype(np.float64), (len(levels), 1))
    for resting, level in zip(options, levels, strict=True):
        resting[live] = level
    return [resting if resting.any() else None for resting in options]
