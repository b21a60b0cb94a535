"""The forward models' rivals: plain baselines, Adam, and stock SciPy and scikit-learn."""

import time
import warnings

import numpy as np
from scipy.optimize import nnls
from sklearn.decomposition import NMF

from benchmarks.harness import shared_data
from reafference.forward.low_rank.factorisation import keep_brightness
from reafference.forward.low_rank.gradient import random_start
from reafference.forward.low_rank.model import FrozenLowRank
from reafference.forward.low_rank.objective import (
    Batch,
    Factors,
    Projection,
    chunk_rows,
    transposed,
)
from reafference.forward.sparse.actions import Actions
from reafference.forward.sparse.problem import Problem
from reafference.numerics.jit import kernel
from reafference.sim.retina import load_scene


def forest():
    return load_scene(shared_data() / "vision/forest.jpg")


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def mean_square(values):
    return float(np.mean(np.square(values), dtype=float))


def frame_mean_error(before, after, _):
    return mean_square(before.mean(axis=(1, 2), keepdims=True) - after)


def as_problem(before, after, commands):
    flat = before.reshape(len(before), -1), after.reshape(len(after), -1)
    return Problem(*flat, commands, Actions(np.unique(commands, axis=0)), None)


def as_model(problem, factors):
    parts = (np.ascontiguousarray(part, np.float32) for part in factors)
    return FrozenLowRank(problem.before.shape[1:], problem.space, None, *parts)


def scipy_predictor(before, after):
    inputs = before.astype(float)
    return np.array([nnls(inputs, target)[0] for target in after.T.astype(float)])


def stock_parts(problem, rank):
    """The paper's steps with SciPy's NNLS and scikit-learn's NMF, and our brightness correction."""
    n_pixels = problem.before.shape[1]
    rows = [share.rows for share in problem.shares()]
    full = np.array([scipy_predictor(problem.before[own], problem.after[own]) for own in rows])
    first, second = NMF(rank, random_state=0), NMF(rank, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        prototypes = first.fit_transform(full.reshape(len(full), -1).T)
        blocks = second.fit_transform(prototypes.T.reshape(-1, n_pixels))
    sensory = second.components_
    predictors = [scipy_predictor(sensory.T, block).T for block in np.split(blocks, rank)]
    factors = Factors(sensory, first.components_, np.array(predictors))
    return as_model(problem, keep_brightness(factors, problem.live))


def adam(problem, rank, n_steps, rate, batch_rows, centring, skew):
    """Projected mini-batch Adam on Eq. 1 from a random start, with cosine decay.

    `centring` is the share of the earlier frame's mean that is taken off both frames. Raising the
    uniform start to the power `skew` breaks its symmetry sooner.
    """
    rng = np.random.default_rng(0)
    start = [part**skew for part in random_start(problem, rank, rank, rng)]
    sensory, motor, predictors = keep_brightness(
        Factors(*(part / part.max() for part in start)), problem.live
    )
    # Adam's steps are absolute, so the three factors get similar sizes.
    sizes = np.array([part.mean() for part in (sensory, motor, predictors)])
    common = np.prod(sizes ** np.array([2, 1, 1])) ** 0.25
    parts = (part * common / part.mean() for part in (sensory, motor, predictors))
    factors = transposed(Factors(*parts), np.float32)
    chunks = chunk_rows(problem, rng.permutation(len(problem.before)), 10)
    parts = np.array_split(chunks, chunks.size // batch_rows)
    batches = [Batch.of(problem, part, np.float32) for part in parts]
    for batch in batches:
        brightness = centring * batch.before.mean(axis=1, keepdims=True)
        batch.before[:] -= brightness
        batch.after[:] -= brightness
    moments = [np.zeros((2, part.size), np.float32) for part in factors]
    for step in range(1, n_steps + 1):
        batch = batches[step % len(batches)]
        projection = Projection(batch, factors.sensory, factors.sensory)
        mixed = batch.mix(factors.motor, factors.predictors)
        predicted, residual = projection.residual(mixed)
        mixed_gradient = projection.inputs.mT @ residual
        gradients = (
            projection.encoder_gradient(mixed, residual) + projection.decoder_gradient(predicted),
            batch.motor_gradient(factors, mixed_gradient),
            batch.predictor_gradient(factors, mixed_gradient),
        )
        pace = rate * (1 + np.cos(np.pi * (step - 1) / n_steps)) / 2
        pace *= (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for part, gradient, moment in zip(factors, gradients, moments, strict=True):
            _adam_step(part.ravel(), gradient.ravel(), *moment, np.float32(pace))
    return as_model(problem, transposed(factors, np.float32))


@kernel(fastmath=True)
def _adam_step(values, gradient, mean, square, pace):
    for i in range(len(values)):
        mean[i] += np.float32(0.1) * (gradient[i] - mean[i]) + np.float32(1e-20)
        square[i] += np.float32(0.01) * (gradient[i] * gradient[i] - square[i]) + np.float32(1e-20)
        values[i] = max(values[i] - pace * mean[i] / np.sqrt(square[i]), np.float32(0))
