"""The paper's method: factorise the full-resolution predictors, one factor at a time."""

from functools import partial

import numpy as np
from scipy import sparse

from reafference.forward.low_rank.objective import Factors
from reafference.forward.sparse.problem import Problem, solve_actions
from reafference.numerics.arrays import Bools, Floats
from reafference.numerics.nmf import sparse_nmf
from reafference.numerics.nnls import nnls_dense
from reafference.numerics.parallel import ordered_map

_SPARSITY = 0.02


def factorise(
    problem: Problem, n_sensory: int, n_motor: int, rng: np.random.Generator, n_jobs: int | None
) -> Factors:
    """Steps A to D of the paper's section III. No predictor is ever dense in pixel space."""
    n_pixels = problem.before.shape[1]
    # A: a predictor per action, each flattened to a column.
    per_action = solve_actions(problem.shares(), problem.resting, n_jobs)
    columns = sparse.vstack([one.reshape((1, -1)).tocsr() for one in per_action]).T.tocsr()
    # B: a prototype predictor per motor field, and M.
    prototypes, motor = sparse_nmf(columns, n_motor, _SPARSITY, rng, n_jobs)
    # C: the prototypes, stacked, are the blocks Sᵀ P[j] times S.
    stacked = prototypes.T.reshape((n_motor * n_pixels, n_pixels)).tocsr()
    blocks, sensory = sparse_nmf(stacked, n_sensory, _SPARSITY, rng, n_jobs)
    # D: P[j] from its block.
    each = (blocks[row : row + n_pixels] for row in range(0, blocks.shape[0], n_pixels))
    solve = partial(_predictor, sensory @ sensory.T, sensory.T.copy())
    return Factors(sensory, motor, np.array(list(ordered_map(solve, each, n_jobs))))


def keep_brightness(factors: Factors, live: Bools) -> Factors:
    """Rescale the factors so that every action leaves an even frame of `live` pixels as it is.

    Least squares on sparse predictors spreads their weights thin and drops what is left over, so
    the plain factorisation predicts frames that are far too dark.
    """
    sensory, motor, predictors = factors
    # Each field takes the level at which together they best paint an even frame.
    sensory = sensory * sensory.sum(axis=1, keepdims=True)
    # A pixel, field or action that the factorisation left with nothing gets the average.
    sensory = (sensory + 1e-9 * (sensory.max() or 1)) * live
    sensory /= np.maximum(sensory.sum(axis=0), 1e-30)
    sizes = sensory.sum(axis=1)
    predictors = predictors + 1e-9 * (predictors.max() or 1)
    passed_on = predictors @ sizes
    motor = motor * passed_on.mean(axis=1, keepdims=True)
    motor += 1e-9 * (motor.max() or 1)
    predictors /= np.maximum(passed_on, 1e-30)[..., None]
    return Factors(sensory, motor / motor.sum(axis=0), predictors)


def _predictor(overlap: Floats, fields: Floats, block: sparse.csr_array) -> Floats:
    return nnls_dense(overlap, block.T @ fields).T
