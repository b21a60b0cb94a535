"""Non-negative factorisation V ≈ W H of a tall sparse matrix, with W sparse too.

This is the online dictionary learning of Mairal, Bach, Ponce and Sapiro (2009) with both factors
non-negative: min ½‖V − W H‖² + λ‖W‖₁, the rows of H within the unit ball.
"""

from functools import partial

import numpy as np
from scipy import sparse

from reafference.numerics.arrays import Floats
from reafference.numerics.clusters import cluster
from reafference.numerics.nnls import nnls
from reafference.numerics.parallel import ordered_map

_ROWS_PER_BLOCK = 4096
_ROWS_PER_ATOM = 32
_ROUNDS = 60
_MEMORY = 0.7


def sparse_nmf(
    matrix: sparse.csr_array,
    rank: int,
    sparsity: float,
    rng: np.random.Generator,
    n_jobs: int | None = None,
) -> tuple[sparse.csr_array, Floats]:
    """W of shape (rows, rank) and H of shape (rank, columns), with rows of unit length.

    λ is `sparsity` times the typical size of a non-zero entry of W, so it has no unit.

    Examples
    --------
    >>> matrix = sparse.csr_array([[1.0, 1, 0], [2, 2, 0], [0, 0, 3]])
    >>> codes, atoms = sparse_nmf(matrix, 2, 0.0, np.random.default_rng(0))
    >>> bool(np.allclose(codes @ atoms, matrix.toarray()))
    True
    """
    energy = matrix.power(2).sum(axis=1)
    if not energy.any():
        return sparse.csr_array((matrix.shape[0], rank)), np.zeros((rank, matrix.shape[1]))
    used = np.flatnonzero(energy)
    atoms = _first_atoms(matrix, rank)
    size = max(_ROWS_PER_ATOM * rank, 1024)
    overlap, correlation = np.zeros((rank, rank)), np.zeros(atoms.shape)
    penalty = sparsity * (matrix[rng.choice(used, size)] @ atoms.T).max(axis=1).mean()
    for _ in range(_ROUNDS):
        rows = matrix[rng.choice(used, size) if size < len(used) else used]
        codes = _encode(atoms @ atoms.T, atoms.T.copy(), penalty, rows)
        overlap = _MEMORY * overlap + (codes.T @ codes).toarray()
        correlation = _MEMORY * correlation + (codes.T @ rows).toarray()
        for atom in np.flatnonzero(overlap.diagonal()):
            moved = atoms[atom] + (correlation[atom] - overlap[atom] @ atoms) / overlap[atom, atom]
            if (moved := np.maximum(moved, 0)).any():
                atoms[atom] = moved / np.sqrt(moved @ moved)
    encode = partial(_encode, atoms @ atoms.T, atoms.T.copy(), penalty)
    blocks = (matrix[row : row + _ROWS_PER_BLOCK] for row in range(0, len(energy), _ROWS_PER_BLOCK))
    return sparse.vstack(list(ordered_map(encode, blocks, n_jobs)), format="csr"), atoms


def _encode(
    gram: Floats, columns: Floats, penalty: float, rows: sparse.csr_array
) -> sparse.csr_array:
    """The non-negative lasso, which is NNLS with the correlations lowered by λ."""
    return nnls(gram, rows @ columns - penalty)


def _first_atoms(matrix: sparse.csr_array, rank: int) -> Floats:
    """Groups of columns that tend to share their rows with the same other columns."""
    together = (matrix.T @ matrix).toarray()
    np.fill_diagonal(together, 0)
    return _unit_rows(cluster(_unit_rows(together @ together), rank))


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300)
