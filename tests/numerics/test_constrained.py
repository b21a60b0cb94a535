import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from reafference.numerics.constrained import nearest_within


@given(st.integers(1, 8), st.integers(0, 99))
def test_agrees_with_bounded_least_squares(size, seed):
    rng = np.random.default_rng(seed)
    root, start = rng.normal(size=(size + 2, size)), rng.normal(size=size)
    expected = lsq_linear(root, root @ start, (-0.2, 0.5), method="bvls").x
    low, high = np.full(size, -0.2), np.full(size, 0.5)
    found = nearest_within(start, root.T @ root, np.eye(size), low, high)
    np.testing.assert_allclose(found, expected, atol=1e-8)
