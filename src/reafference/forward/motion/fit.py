"""Fitting one of the paper's models with its detector, and the baselines on the same samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, Literal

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
    caught_shares,
)
from reafference.forward.camera.model import CameraHealth, vitals
from reafference.forward.commands import CommandCode, as_commands
from reafference.forward.frames import size_text
from reafference.forward.low_rank.estimator import LowRankForwardModel
from reafference.forward.motion.camera import Camera
from reafference.forward.motion.estimator import MotionDetector
from reafference.forward.motion.model import ignoring_range
from reafference.forward.page.filmstrip import SensorMap
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.transitions import Transitions, pair_footages
from reafference.forward.sparse.actions import Actions, Knots
from reafference.forward.sparse.estimator import (
    MAX_PIXELS,
    ForwardEstimator,
    NoChange,
    SparseForwardModel,
)
from reafference.forward.sparse.problem import Regression, Share
from reafference.numerics.arrays import Floats

# These models learn from frames in memory: three hours at 30 frames a second and 64×48.
MAX_VALUES = 10**9
MOST_TEST_SAMPLES, MOST_VITALS, N_SHOWN = 2000, 5000, 7
SNAPSHOTS = (0, 10, 100)
# The low-rank model that is fitted for its pictures when another is saved.
SHOWN_SENSORY, SHOWN_MOTOR, PIXELS_PER_FIELD = 64, 32, 5

MOST_BLIND_SAMPLES, MOST_RIDGE_SAMPLES = 8000, 1000
# Times the mean eigenvalue of an action's Gram matrix.
PENALTIES = (1e-3, 1e-2, 0.1, 1.0, 10.0)


def fit_pixels(
    footages: Sequence[Footage],
    low_rank_options: Mapping[str, Any],
    delay: int | Literal["auto"],
    max_delay: int,
    false_alarm_rate: float,
    ignore_brightness: bool,
) -> CameraFit:
    """The first that beats no change of: the low-rank model if it has options, and the sparse."""
    _require_room(footages)
    first, paired = footages[0], pair_footages(footages, delay, max_delay)
    low_rank = LowRankForwardModel(random_state=0, snapshots=SNAPSHOTS, **low_rank_options)
    options: list[ForwardEstimator] = [SparseForwardModel(), NoChange()]
    errors: dict[str, float] = {}
    same_commands: dict[str, Any] = {}
    for model in [low_rank, *options] if low_rank_options else options:
        detector = MotionDetector(
            model.set_params(**same_commands),
            false_alarm_rate=false_alarm_rate,
            ignore_brightness=ignore_brightness,
        ).fit(*paired)
        fitted, (rows, predicted) = detector.estimator_, detector.validation_
        command_type = "continuous" if fitted.n_knots_ else "discrete"
        same_commands = {"command_type": command_type, "n_knots": fitted.n_knots_}
        step = -(-len(rows) // MOST_TEST_SAMPLES)
        test = paired.take(rows[::step])
        predicted = predicted[::step].reshape(test.after.shape)
        errors = trivial_errors(test) | errors
        errors[name := _name(fitted)] = mean_square(predicted, test.after)
        low_rank = fitted if isinstance(fitted, LowRankForwardModel) else low_rank
        if errors[name] < errors[NO_CHANGE]:
            break

    train = paired.take(np.delete(np.arange(len(paired.rows)), rows))
    camera = Camera(
        motion=detector.model_,
        source_shape=first.source_shape,
        command_names=first.command_names,
        delay=None if first.is_triplets else paired.delay,
        period=first.seconds_apart,
        health=_health(paired, not first.is_triplets),
        camera_name=first.camera_name,
        sensor_names=first.sensor_names,
    )
    with ignoring_range():
        errors[BLIND] = blind_error(train, test)
        errors[RIDGE] = ridge_error(train, test, camera.forward.commands)
        if not low_rank_options:
            n_sensory = int(np.clip(paired.before[0].size // PIXELS_PER_FIELD, 1, SHOWN_SENSORY))
            low_rank.set_params(n_sensory=n_sensory, n_motor=SHOWN_MOTOR, **same_commands).fit(
                *train
            )
            errors[_name(low_rank)] = -low_rank.score(*test)
        elif SPARSE not in errors:
            errors[SPARSE] = -SparseForwardModel(**same_commands).fit(*train).score(*test)
        caught = _caught(camera, test) if len(camera.frame_shape) == 2 else {}
    change = np.subtract(test.after, test.before, dtype=np.float32).reshape(len(test.after), -1)
    parts = np.array_split(np.arange(len(change)), min(N_SHOWN, len(change)))
    shown = np.array([part[change[part].std(axis=1).argmax()] for part in parts])
    method = (
        "A quarter of the samples were held out in stretches of time, and every row of the table "
        f"was fitted without them and judged on {len(predicted):,} of them. The delay and "
        "the knots were chosen on all samples, and the saved model is fitted on all. Ridge gets "
        f"its best penalty in hindsight and up to {MOST_RIDGE_SAMPLES:,} samples per "
        f"action; the model that ignores the command gets up to {MOST_BLIND_SAMPLES:,}."
    )
    return CameraFit(
        camera=camera,
        footages=footages,
        name=name,
        errors=errors,
        n_transitions=len(paired.rows),
        curve=paired.curve,
        shown=test.take(shown),
        predicted=predicted[shown],
        error_map=np.square(predicted - test.after).mean(axis=0),
        caught=caught,
        sensor_map=SensorMap.of(paired.before, first.positions),
        method=method,
        false_alarm_rate=false_alarm_rate,
        low_rank=low_rank,
        notes=[f"{_name(low_rank)}: not saved, since it loses to no change."]
        if low_rank_options and fitted is not low_rank
        else [],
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


def _name(model: ForwardEstimator) -> str:
    if isinstance(model, LowRankForwardModel):
        return f"Low rank, {model.n_sensory} sensory and {len(model.motor_fields_)} motor fields"
    return NO_CHANGE if isinstance(model, NoChange) else SPARSE


def _health(paired: Transitions, in_order: bool) -> CameraHealth:
    code = CommandCode.of([paired.commands])
    before, after, commands = (
        paired.take(slice(MOST_VITALS)) if in_order else paired.thinned(MOST_VITALS)
    )
    measured = np.array(list(map(vitals, before, after)))
    return CameraHealth.of(code, code.lone_drives(commands), measured, in_order)


def _caught(camera: Camera, test: Transitions) -> dict[int, float]:
    clips = [
        (np.array([before, after]), np.array([command] * 2))
        for before, after, command in zip(*test.thinned(5 * N_CROSSINGS), strict=True)
    ]
    return caught_shares(replace(camera, delay=0).stream, clips)


def mean_square(predicted: NDArray[Any], after: NDArray[Any]) -> float:
    return float(np.mean(np.square(np.subtract(predicted, after, dtype=float))))


def trivial_errors(test: Transitions) -> dict[str, float]:
    means = test.before.mean(axis=tuple(range(1, test.before.ndim)), keepdims=True, dtype=float)
    return {
        NO_CHANGE: mean_square(test.before, test.after),
        FRAME_MEAN: mean_square(means, test.after),
    }


def blind_error(train: Transitions, test: Transitions) -> float:
    """The sparse model with one predictor for all commands."""
    train = train.thinned(MOST_BLIND_SAMPLES)
    model = SparseForwardModel().fit(train.before, train.after, np.zeros(len(train.before)))
    return model.model_.error(test.before, test.after, np.zeros(len(test.before)))


def ridge_error(train: Transitions, test: Transitions, space: Actions | Knots) -> float:
    """Ridge regression for each action or knot, at the penalty that suits `test` best.

    It may shrink towards the mean frame or towards no change, whichever does better.
    """
    before, after, inputs, targets = (
        frames.reshape(len(frames), -1)
        for frames in (train.before, train.after, test.before, test.after)
    )
    shares = Regression(before, after, as_commands(train.commands), space, None).shares()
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
