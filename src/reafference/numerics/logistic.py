"""Ridge-penalised logistic regression, for classes that are mostly far apart."""

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from reafference.numerics.arrays import Bools, Floats


def fit_logistic(
    terms: Floats, labels: Bools, weights: Floats, penalty: Floats, start: Floats
) -> Floats:
    """The w that minimises Σ weight · log(1 + exp(∓ terms @ w)) + ½ Σ penalty · w².

    Newton's method from `start`. Rows whose class is beyond doubt add no curvature, and
    leaving them out of the Hessian saves most of the work.
    """
    signs = np.where(labels, -1.0, 1.0)

    def loss(logits: Floats, w: Floats) -> float:
        return weights @ np.logaddexp(0, signs * logits) + penalty @ w**2 / 2

    w, logits = start, terms @ start
    for _ in range(100):
        chance = expit(logits)
        gradient = (weights * (chance - labels)) @ terms + penalty * w
        curvature = weights * chance * (1 - chance)
        doubtful = curvature > 1e-3 * curvature.mean()
        scaled = terms[doubtful]
        scaled *= np.sqrt(curvature[doubtful])[:, None]
        step = solve(scaled.T @ scaled + np.diag(penalty), gradient, assume_a="pos")
        change, before = terms @ step, loss(logits, w)
        if gradient @ step < 1e-4 * before:
            return w - step
        while loss(logits - change, w - step) > before:
            step, change = step / 2, change / 2
        w, logits = w - step, logits - change
    return w
