"""The paper's baseline: projected gradient descent on Eq. 1, one factor at a time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from reafference.forward.low_rank.history import Recorder
from reafference.forward.low_rank.objective import (
    Batch,
    Factors,
    Projection,
    chunk_rows,
    transposed,
)
from reafference.forward.sparse.problem import Problem
from reafference.numerics.arrays import Floats, Ints

_FIRST_STEP, _GROWTH, _HALVINGS = 4e-6, 1.5, 40
_SUFFICIENT_DECREASE = 1e-4
_CHECKPOINTS_PER_DECADE = 20


def random_start(
    problem: Problem, n_sensory: int, n_motor: int, rng: np.random.Generator
) -> Factors:
    """Uniform random factors, scaled so that an even frame keeps its brightness on average."""
    sensory = rng.random((n_sensory, problem.before.shape[1]))
    sensory /= np.linalg.norm(sensory, axis=1, keepdims=True)
    motor = rng.random((n_motor, problem.n_actions))
    predictors = rng.random((n_motor, n_sensory, n_sensory))
    typical = np.tensordot(motor.mean(axis=1), predictors, 1)
    root_gain = np.sqrt((typical @ sensory.sum(axis=1) @ sensory).mean())
    return Factors(sensory * problem.live, motor / root_gain, predictors / root_gain)


def descend(problem: Problem, start: Factors, n_iterations: int, recorder: Recorder) -> Factors:
    """Each iteration takes a step on P, on M and on S, with Armijo's backtracking."""
    batch = Batch.of(problem, _whole_cells(problem), np.float32)
    energy = np.vecdot(batch.after, batch.after).sum(dtype=float)
    # The frames' rounding averages out, but late steps gain less than a float32 sum resolves.
    factors = transposed(start, np.float64)
    factors = factors._replace(sensory=_rounded(factors.sensory))
    mixed = batch.mix(factors.motor, factors.predictors)
    point = _Quadratic(batch, factors.sensory).at(factors, mixed)
    steps = dict.fromkeys(Factors._fields, _FIRST_STEP)
    exponents = np.arange(np.log10(n_iterations + 1) * _CHECKPOINTS_PER_DECADE)
    spaced = np.round(10 ** (exponents / _CHECKPOINTS_PER_DECADE)).tolist()
    checkpoints = {0, n_iterations, *spaced, *recorder.requested}

    for iteration in range(n_iterations + 1):
        for name in reversed(Factors._fields) if iteration else ():
            point, steps[name] = _line_search(point, name, steps[name] * _GROWTH)
        if iteration in checkpoints:
            error = max(point.loss + energy, 0) / problem.after.size
            recorder.note(iteration, error, partial(transposed, point.factors, np.float32))
    return transposed(point.factors, np.float32)


class _Quadratic:
    """For a fixed S, the error is quadratic in the mixed predictors."""

    def __init__(self, batch: Batch, sensory: Floats) -> None:
        self.projection = Projection(batch, sensory, sensory)
        inputs = self.projection.inputs
        self._cross = inputs.mT @ self.projection.targets
        # With many corners to a cell, the Gram matrices would outgrow the samples.
        self._gram = inputs.mT @ inputs if inputs.shape[2] <= inputs.shape[1] else None

    def at(self, factors: Factors, mixed: Floats) -> "_Point":
        inputs, overlap = self.projection.inputs, self.projection.overlap
        spread = inputs.mT @ (inputs @ mixed) if self._gram is None else self._gram @ mixed
        gradient = spread @ overlap - self._cross
        return _Point(factors, self, mixed, gradient, float(np.vdot(mixed, gradient - self._cross)))


class _Point(NamedTuple):
    """`loss` is the squared error less the constant ‖after‖²."""

    factors: Factors
    quadratic: _Quadratic
    mixed: Floats
    mixed_gradient: Floats
    loss: float


def _gradient(point: _Point, name: str) -> Floats:
    projection = point.quadratic.projection
    if name == "motor":
        return projection.batch.motor_gradient(point.factors, point.mixed_gradient)
    if name == "predictors":
        return projection.batch.predictor_gradient(point.factors, point.mixed_gradient)
    predicted, residual = projection.residual(point.mixed)
    reading = projection.encoder_gradient(point.mixed, residual)
    return reading + projection.decoder_gradient(predicted)


def _moved(point: _Point, name: str, value: Floats) -> _Point:
    factors, batch = point.factors._replace(**{name: value}), point.quadratic.projection.batch
    if name == "sensory":
        return _Quadratic(batch, value).at(factors, point.mixed)
    return point.quadratic.at(factors, batch.mix(factors.motor, factors.predictors))


def _line_search(point: _Point, name: str, step: float) -> tuple[_Point, float]:
    value, gradient = getattr(point.factors, name), _gradient(point, name)
    for halving in range(_HALVINGS):
        moved = _rounded(np.maximum(value - step / 2**halving * gradient, 0))
        if not (slope := 2 * np.vdot(gradient, moved - value)):
            break
        trial = _moved(point, name, moved)
        if trial.loss <= point.loss + _SUFFICIENT_DECREASE * slope:
            return trial, step / 2**halving
    return point, step / _GROWTH


def _rounded(factor: Floats) -> Floats:
    """Values that float32 holds exactly, so that the frames and the overlap meet the same S."""
    return factor.astype(np.float32).astype(np.float64)


def _whole_cells(problem: Problem) -> Ints:
    """Chunks as long as they can be without much padding."""
    counts = np.bincount(problem.corners[0][:, 0])
    sizes = -(-counts.max() // np.arange(1, 65))
    costs = (-(-counts // sizes[:, None])).sum(axis=1) * (sizes + 8)
    return chunk_rows(problem, np.arange(len(problem.before)), sizes[costs.argmin()])
