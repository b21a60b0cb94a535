import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reafference.forward.low_rank import gradient, refinement
from reafference.forward.low_rank.objective import Batch, Factors, chunk_rows
from reafference.forward.sparse.actions import Actions
from reafference.forward.sparse.problem import Problem
from reafference.forward.sparse.resolution import place_knots


def problem(continuous, seed=0):
    rng = np.random.default_rng(seed)
    before, after = rng.random((2, 40, 7))
    commands = rng.random((40, 2)) if continuous else rng.integers(0, 6, (40, 1)).astype(float)
    space = place_knots(commands, (3, 2)) if continuous else Actions(np.arange(6.0)[:, None])
    factors = Factors(rng.random((3, 7)), rng.random((2, 6)), rng.random((2, 3, 3)))
    return Problem(before, after, commands, space, None), factors


def squared_error(samples, sensory, motor, predictors):
    """Eq. 1, sample by sample, with each P[j] transposed as the solvers hold it."""
    total = 0
    for x, y, index, weight in zip(samples.before, samples.after, *samples.corners, strict=True):
        mixed = np.tensordot(motor[:, index] @ weight, predictors, 1).T
        total += np.square(sensory.T @ mixed @ sensory @ x - y).sum()
    return total / samples.scale**2


def finite_differences(function, factors, name):
    value = getattr(factors, name)
    nudges = 1e-6 * np.eye(value.size).reshape(-1, *value.shape)
    up, down = (
        np.array([function(*factors._replace(**{name: value + sign * nudge})) for nudge in nudges])
        for sign in (1, -1)
    )
    return ((up - down) / 2e-6).reshape(value.shape)


@pytest.mark.parametrize("name", Factors._fields)
@pytest.mark.parametrize("continuous", [False, True])
def test_gradients_agree_with_finite_differences(continuous, name):
    samples, factors = problem(continuous)
    batch = Batch.of(samples, chunk_rows(samples, np.arange(40), 4), np.float64)

    point = gradient._Quadratic(batch, factors.sensory).at(factors, batch.mix(*factors[1:]))
    energy = np.square(batch.after).sum()
    assert point.loss + energy == pytest.approx(squared_error(samples, *factors))
    expected = finite_differences(lambda *parts: squared_error(samples, *parts), factors, name)
    np.testing.assert_allclose(2 * gradient._gradient(point, name), expected, rtol=1e-5)

    def on_averages(sensory, motor, predictors):
        return squared_error(samples, sensory, motor, predictors / sensory.sum(axis=1)[:, None])

    ours = getattr(refinement._gradients(batch, factors), name)
    np.testing.assert_allclose(2 * ours, finite_differences(on_averages, factors, name), atol=1e-5)


@given(st.booleans(), st.integers(1, 50), st.integers(0, 1000))
def test_chunks_hold_each_row_once_beside_rows_of_its_cell(continuous, size, seed):
    samples, _ = problem(continuous, seed)
    rows = np.random.default_rng(seed).permutation(40)[:30]
    chunks = chunk_rows(samples, rows, size)
    assert sorted(chunks[chunks >= 0]) == sorted(rows)
    for chunk in chunks:
        assert len(np.unique(samples.corners[0][chunk[chunk >= 0]], axis=0)) == 1


def test_a_batch_takes_its_actions_from_all_over_the_grid():
    commands = np.arange(100.0).repeat(4)[:, None]
    flat = Problem(commands, commands, commands, Actions(commands[::4]), None)
    first = chunk_rows(flat, np.arange(400), 4)[:10, 0] // 4
    assert np.diff(np.sort(first)).max() < 25 and np.ptp(first) > 70
