"""Least squares within limits."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from reafference.numerics.arrays import Floats


def nearest_within(
    start: Floats, metric: Floats, rows: Floats, low: Floats, high: Floats
) -> Floats:
    """The w with ``low <= rows @ w <= high`` that minimises (w − start)ᵀ metric (w − start).

    This is least-distance programming, whose dual is non-negative least squares (Lawson and
    Hanson). The limits must be attainable.
    """
    reached = rows @ start
    shortfall = np.concatenate([low - reached, reached - high])
    if (shortfall <= 0).all():
        return start
    factor = cholesky(metric, lower=True, check_finite=False)
    whitened = solve_triangular(factor, rows.T, lower=True, check_finite=False)
    unit = np.linalg.norm(whitened, axis=0).max()
    dual = np.vstack([np.hstack([whitened, -whitened]) / unit, shortfall])
    goal = np.eye(1, len(dual), len(dual) - 1)[0]
    residual = dual @ nnls(dual, goal, maxiter=100 * len(rows))[0] - goal
    move = -residual[:-1] / (residual[-1] * unit)
    return start + solve_triangular(factor, move, lower=True, trans="T", check_finite=False)
