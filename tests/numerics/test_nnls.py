import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from reafference.numerics.nnls import nnls, nnls_dense


def reference(inputs, targets):
    return np.array([optimize.nnls(inputs, target)[0] for target in targets.T])


@pytest.mark.parametrize("n_rows, n_columns", [(200, 30), (40, 300), (300, 150)])
def test_weights_agree_with_scipy(n_rows, n_columns):
    rng = np.random.default_rng(0)
    inputs, targets = rng.random((n_rows, n_columns)), rng.random((n_rows, 12))
    ours = nnls(inputs.T @ inputs, targets.T @ inputs)
    np.testing.assert_allclose(ours.toarray(), reference(inputs, targets), atol=1e-9)
    assert ours.data.min() > 0


@given(st.integers(1, 60), st.integers(3, 70), st.integers(-12, 12), st.integers(0, 1000))
def test_residual_is_minimal_with_signed_dead_and_repeated_columns(n_rows, n_columns, power, seed):
    rng = np.random.default_rng(seed)
    inputs, targets = rng.normal(size=(n_rows, n_columns)), rng.normal(size=(n_rows, 5))
    inputs[:, 0], inputs[:, 1] = 0, inputs[:, 2]
    scale = 100.0**power
    ours = nnls_dense(scale * inputs.T @ inputs, scale * targets.T @ inputs)
    residuals = [
        np.linalg.norm(inputs @ weights.T - targets, axis=0)
        for weights in (ours, reference(inputs, targets))
    ]
    assert ours.min() >= 0
    np.testing.assert_allclose(*residuals, atol=1e-5)


def test_nothing_to_explain_gives_no_weights():
    assert nnls(np.zeros((3, 3)), np.zeros((2, 3))).nnz == 0
    assert nnls(np.eye(3), -np.ones((2, 3))).nnz == 0
