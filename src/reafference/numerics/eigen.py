"""The generalised eigenproblem of Slow Feature Analysis."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, lapack

from reafference.numerics.arrays import Floats

# A term adds nothing once the others explain all but this share of its mean square.
_RANK_TOLERANCE = 1e-12
_VERY_SLOW = 1e-4
_SPARE = 4


class Slowest(NamedTuple):
    delta: Floats
    weights: Floats
    rank: int


def slowest(
    A: Floats,
    B: Floats,
    n: int | None = None,
    mean: Floats | None = None,
    n_linear: int | None = None,
) -> Slowest:
    """Solve A w = Δ B w for the `n` smallest Δ, or as many as the rank of B allows.

    Parameters
    ----------
    A, B : (terms, terms)
        Mean products of the terms' differences, and the terms' covariance. B may be singular.
    mean : (terms,), optional
        What was taken off the terms' raw sums to get B. It sets the size of B's rounding errors.
    n_linear : int, optional
        How many of the terms are the channels themselves. By default, all.

    Returns
    -------
    delta : (n,), rising
    weights : (terms, n), with wᵀ B w = 1
        Each feature correlates positively with the first channel that it follows closely.
    rank : int
    """
    variance = np.maximum(np.diag(B), 0)
    size = np.sqrt(variance if mean is None else variance + mean**2)
    scale = 1 / np.where(size > 0, size, np.inf)
    factor, pivots, rank, _ = lapack.dpstrf(
        (B * scale * scale[:, None]).T, tol=_RANK_TOLERANCE, lower=True, overwrite_a=True
    )
    if not rank or factor[0, 0] ** 2 <= _RANK_TOLERANCE:
        return Slowest(np.zeros(0), np.zeros((len(B), 0)), 0)
    kept, factor = pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank])
    reduced = A.take(kept, 0).take(kept, 1)
    reduced *= scale[kept]
    reduced *= scale[kept, None]
    whitened = lapack.dsygst(reduced.T, factor, lower=True, overwrite_a=True)[0]
    n = min(n or rank, rank)
    if 4 * n + 64 < rank:
        delta, rotation = eigh(whitened, subset_by_index=(0, n + _SPARE - 1), check_finite=False)
    else:
        delta, rotation = np.linalg.eigh(whitened)
    weights = np.zeros((len(B), len(delta)))
    weights[kept] = scale[kept, None] * lapack.dtrtrs(factor, rotation, lower=True, trans=True)[0]
    if (slow := delta < _VERY_SLOW).any():
        # The fast terms' rounding errors blur the slowest features into each other, though not out
        # of their subspace. Solving again inside it separates them.
        delta[slow], rotation = eigh(weights[:, slow].T @ A @ weights[:, slow])
        weights[:, slow] = weights[:, slow] @ rotation
    weights = weights[:, :n]
    following = (B @ weights) / np.where(variance > 0, np.sqrt(variance), np.inf)[:, None]
    # Higher terms depend on where they were centred, so they decide only if no channel does.
    following[n_linear or len(B) :] *= 1e-6
    # Not the largest: symmetric filters tie for it.
    leading = (abs(following) > 0.61 * abs(following).max(axis=0)).argmax(axis=0)
    signs = np.sign(following[leading, np.arange(n)])
    return Slowest(np.maximum(delta[:n], 0), weights * signs, int(rank))
