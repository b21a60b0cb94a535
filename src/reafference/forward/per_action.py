"""Eq. 2: one non-negative least-squares problem per action."""

from functools import partial

import numpy as np
from scipy import sparse

from reafference.forward.samples import Share
from reafference.numerics.arrays import Floats
from reafference.numerics.nnls import nnls
from reafference.numerics.parallel import ordered_map

_ROWS_PER_BLOCK = 1024


def solve_actions(
    shares: list[Share], resting: Floats | None, n_jobs: int | None
) -> list[sparse.csr_array]:
    """Each action's predictor, of shape (pixels, pixels): after ≈ predictor @ before."""
    return list(ordered_map(partial(_solve_action, resting), shares, n_jobs))


def _solve_action(resting: Floats | None, share: Share) -> sparse.csr_array:
    gram, cross = _products(share, resting, slice(_ROWS_PER_BLOCK))
    for start in range(_ROWS_PER_BLOCK, len(share.rows), _ROWS_PER_BLOCK):
        more_gram, more_cross = _products(share, resting, slice(start, start + _ROWS_PER_BLOCK))
        gram += more_gram
        cross += more_cross
    return nnls(gram, cross)


def _products(share: Share, resting: Floats | None, block: slice) -> tuple[Floats, Floats]:
    rows, roots = share.rows[block], np.sqrt(share.weights[block, None])
    offset = np.float64(0) if resting is None else resting
    before, after = (share.before[rows] - offset) * roots, (share.after[rows] - offset) * roots
    # NumPy computes half of XᵀX and mirrors it, which costs more than it saves on few rows.
    same = before if len(rows) > 256 else before.copy()
    return before.T @ same, after.T @ before
