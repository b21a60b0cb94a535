import numpy as np
from scipy import sparse

from reafference.numerics.nmf import sparse_nmf


def planted():
    rng = np.random.default_rng(0)
    atoms = np.kron(np.eye(5), np.ones(8)) * rng.uniform(0.5, 1, (5, 40))
    atoms += 0.3 * np.roll(atoms, 3, axis=1)
    codes = rng.random((3000, 5)) * (rng.random((3000, 5)) < 0.25)
    return codes @ atoms, atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


def test_planted_atoms_are_recovered():
    matrix, truth = planted()
    codes, atoms = sparse_nmf(sparse.csr_array(matrix), 5, 0.01, np.random.default_rng(0))
    assert (truth @ atoms.T).max(axis=1).min() > 0.995
    assert np.linalg.norm(codes @ atoms - matrix) < 0.05 * np.linalg.norm(matrix)
    assert atoms.min() >= 0


def test_the_penalty_thins_the_codes_whatever_the_unit():
    matrix = sparse.csr_array(planted()[0])
    plain, thin, rescaled = (
        sparse_nmf(unit * matrix, 5, sparsity, np.random.default_rng(0))[0].nnz
        for sparsity, unit in ((0, 1), (0.3, 1), (0.3, 1024))
    )
    assert rescaled == thin < 0.8 * plain
