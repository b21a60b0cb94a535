"""Fitting one of the paper's models with its detector, and the baselines on the same samples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reafference.errors import InputError
from reafference.forward.camera.evidence import (
    BLIND,
    FRAME_MEAN,
    N_CROSSINGS,
    NO_CHANGE,
    RIDGE,
    SPARSE,
    CameraFit,
    CameraRecipe,
    Tryout,
    caught_shares,
)
from reafference.forward.camera.model import CameraHealth, vitals
from reafference.forward.commands import CommandCode, as_commands
from reafference.forward.frames import mean_square, size_text
from reafference.forward.low_rank.estimator import LowRankForwardModel
from reafference.forward.motion.camera import MotionCamera
from reafference.forward.motion.estimator import MotionDetector
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.transitions import Transitions, pair_footages
from reafference.forward.sparse.actions import Actions, Knots, ignoring_range
from reafference.forward.sparse.estimator import (
    MAX_PIXELS,
    NoChange,
    PerActionEstimator,
    SparseForwardModel,
)
from reafference.forward.sparse.problem import Problem, Share
from reafference.numerics.arrays import Floats

# These models learn from frames in memory: three hours at 30 frames a second and 64×48.
MAX_VALUES = 10**9
MOST_TEST_SAMPLES, MOST_VITALS = 2000, 5000
SNAPSHOTS = (0, 10, 100)
# The low-rank model that is fitted for its pictures when another is saved.
SHOWN_SENSORY, SHOWN_MOTOR, PIXELS_PER_FIELD = 64, 32, 5

MOST_BLIND_SAMPLES, MOST_RIDGE_SAMPLES = 8000, 1000
# Times the mean eigenvalue of an action's Gram matrix.
PENALTIES = (1e-3, 1e-2, 0.1, 1.0, 10.0)


def fit_motion(footages: Sequence[Footage], recipe: CameraRecipe) -> CameraFit:
    """The first that beats no change of: the low-rank model if it is asked for, and the sparse."""
    _require_room(footages)
    first, paired = footages[0], pair_footages(footages, recipe.delay, recipe.max_delay)
    low_rank = LowRankForwardModel(random_state=0, snapshots=SNAPSHOTS, **recipe.low_rank)
    options = [SparseForwardModel(), NoChange()]
    errors, same = dict[str, float](), dict[str, Any]()
    for model in [low_rank, *options] if recipe.low_rank else options:
        detector = MotionDetector(
            model.set_params(**same),
            false_alarm_rate=recipe.false_alarm_rate,
            ignore_brightness=recipe.ignore_brightness,
        ).fit(*paired)
        fitted, (rows, predicted) = detector.estimator_, detector.validation_
        same, name, step = fitted.same_commands(), _name(fitted), -(-len(rows) // MOST_TEST_SAMPLES)
        test = paired.take(rows[::step])
        each = ({name: one} for one in predicted[::step].reshape(test.after.shape))
        tryout = Tryout(name, len(test.after), zip(*test, each, strict=True))
        errors |= trivial_errors(test) | {name: tryout.errors[name]}
        low_rank = fitted if isinstance(fitted, LowRankForwardModel) else low_rank
        if errors[name] < errors[NO_CHANGE]:
            break

    train = paired.take(np.delete(np.arange(len(paired.rows)), rows))
    delay, health = None if first.is_triplets else paired.delay, _health(paired, first.is_triplets)
    camera = MotionCamera(detector.model_, health, delay=delay, **first.origin)
    with ignoring_range():
        errors[BLIND] = _blind_error(train, test)
        errors[RIDGE] = ridge_error(train, test, camera.forward.commands)
        if not recipe.low_rank:
            n_sensory = int(np.clip(paired.before[0].size // PIXELS_PER_FIELD, 1, SHOWN_SENSORY))
            low_rank.set_params(n_sensory=n_sensory, n_motor=SHOWN_MOTOR, **same).fit(*train)
            errors[_name(low_rank)] = -low_rank.score(*test)
        elif SPARSE not in errors:
            errors[SPARSE] = -SparseForwardModel(**same).fit(*train).score(*test)
    lost = recipe.low_rank and fitted is not low_rank
    return CameraFit(
        camera=camera,
        footages=footages,
        recipe=recipe,
        name=name,
        errors=errors,
        tryout=tryout,
        method="A quarter of the samples were held out in stretches of time, and every row of the "
        f"table was fitted without them and judged on {len(test.after):,} of them. The delay and "
        "the knots were chosen on all samples, and the saved model is fitted on all. Ridge gets "
        f"its best penalty in hindsight and up to {MOST_RIDGE_SAMPLES:,} samples per action; the "
        f"model that ignores the command gets up to {MOST_BLIND_SAMPLES:,}.",
        n_transitions=len(paired.rows),
        curve=paired.curve,
        crossings=partial(_caught, camera, test.thinned(5 * N_CROSSINGS)),
        typical=paired.before,
        low_rank=low_rank,
        notes=[f"{_name(low_rank)}: not saved, since it loses to no change."] if lost else [],
    )


def _require_room(footages: Sequence[Footage]) -> None:
    shape, count = footages[0].frames.shape[1:], sum(len(one.frames) for one in footages)
    if prod(shape) > MAX_PIXELS:
        raise InputError(
            f"Frames of {size_text(shape)} are above this model's limit of {MAX_PIXELS:,}."
        )
    if count * prod(shape) > MAX_VALUES:
        raise InputError(
            f"There are {count:,} frames of {size_text(shape)}, above this model's limit of "
            f"{MAX_VALUES:,} values. Use a smaller --size or a shorter recording."
        )


def _name(model: PerActionEstimator) -> str:
    if isinstance(model, LowRankForwardModel):
        return f"Low rank, {model.n_sensory} sensory and {len(model.motor_fields_)} motor fields"
    return NO_CHANGE if isinstance(model, NoChange) else SPARSE


def _health(paired: Transitions, lone: bool) -> CameraHealth:
    code = CommandCode.of([paired.commands])
    *pairs, commands = paired.thinned(MOST_VITALS) if lone else paired.take(slice(MOST_VITALS))
    return CameraHealth.of(
        code, code.lone_drives(commands), np.array([*map(vitals, *pairs)]), not lone
    )


@ignoring_range()
def _caught(camera: MotionCamera, test: Transitions) -> dict[int, float]:
    runs = [(np.array(pair), np.array([command] * 2)) for *pair, command in zip(*test, strict=True)]
    return caught_shares(replace(camera, delay=0), runs, camera.frame_shape[-1])


def trivial_errors(test: Transitions) -> dict[str, float]:
    means = test.before.mean(axis=tuple(range(1, test.before.ndim)), keepdims=True, dtype=float)
    return {
        NO_CHANGE: mean_square(test.before, test.after),
        FRAME_MEAN: mean_square(means, test.after),
    }


def _blind_error(train: Transitions, test: Transitions) -> float:
    """The sparse model with one predictor for all commands."""
    train = train.thinned(MOST_BLIND_SAMPLES)
    model = SparseForwardModel().fit(train.before, train.after, np.zeros(len(train.before)))
    return model.model_.error(test.before, test.after, np.zeros(len(test.before)))


def ridge_error(train: Transitions, test: Transitions, space: Actions | Knots) -> float:
    """Ridge regression for each action or knot, at the penalty that suits `test` best.

    It may shrink towards the mean frame or towards no change, whichever does better.
    """
    (before, after), (inputs, targets) = train.flat(), test.flat()
    shares = Problem(before, after, as_commands(train.commands), space, None).shares()
    index, weight = space.locate(test.commands)
    predicted = np.zeros((2 * len(PENALTIES), *targets.shape), np.float32)
    for action, share in enumerate(shares):
        rows, corner = np.nonzero((index == action) & (weight > 0))
        if len(rows):
            predicted[:, rows] += weight[rows, corner, None] * _ridge(share, inputs[rows])
    return min(mean_square(one, targets) for one in predicted)


def _ridge(share: Share, inputs: NDArray[Any]) -> Floats:
    """Predictions for `inputs` of each variant, shape (variants, inputs, pixels)."""
    heaviest = np.argsort(-share.weights, kind="stable")[:MOST_RIDGE_SAMPLES]
    rows, weights = share.rows[heaviest], share.weights[heaviest]
    x, y = share.before[rows].astype(float), share.after[rows].astype(float)
    x_mean, y_mean = np.average(x, 0, weights), np.average(y, 0, weights)
    x, y = np.sqrt(weights)[:, None] * (x - x_mean), np.sqrt(weights)[:, None] * (y - y_mean)
    inputs, targets = inputs - x_mean, np.stack([y, y - x])
    if len(x) < x.shape[1]:
        values, vectors = np.linalg.eigh(x @ x.T)
        left, right = inputs @ x.T @ vectors, vectors.T @ targets
    else:
        values, vectors = np.linalg.eigh(x.T @ x)
        left, right = inputs @ vectors, vectors.T @ (x.T @ targets)
    shrunk = left / (values + np.array(PENALTIES)[:, None, None] * (values.mean() or 1))
    return np.concatenate([shrunk @ right[0], shrunk @ right[1] + inputs]) + y_mean
