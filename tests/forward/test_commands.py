from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from reafference.errors import InputError
from reafference.forward.sparse.actions import Actions, Knots

GRID = Actions(np.array(list(product([-2.0, 0.0, 2.0], [0.8, 1.2]))))
CROSS = Actions(np.array([[-1.0, 0], [0, -1], [0, 0], [0, 1], [1, 0]]))


@given(st.lists(st.integers(2, 5), min_size=1, max_size=4), st.integers(0, 1000))
def test_knots_interpolate_as_scipy_does(shape, seed):
    rng = np.random.default_rng(seed)
    axes = tuple(np.r_[0, np.sort(rng.random(size - 2)), 1] for size in shape)
    knots = Knots(axes, np.zeros(len(shape)), np.ones(len(shape)))
    table, commands = rng.random(shape), rng.random((20, len(shape)))
    index, weight = knots.locate(commands)
    expected = RegularGridInterpolator(axes, table)(commands)
    np.testing.assert_allclose((table.ravel()[index] * weight).sum(axis=1), expected)


def test_a_far_command_is_reported_and_held_at_the_edge():
    knots = Knots((np.array([0.0, 1.0]), np.array([5.0])), np.array([0, 4.0]), np.array([1, 6.0]))
    assert knots.outside([[1.1, 5], [3, 5], [0.5, 9]]).tolist() == [False, True, True]
    with pytest.warns(UserWarning, match=r"1 of 2 commands .* \(0, 4\) to \(1, 6\)"):
        _, weight = knots.locate([[1.1, 5], [3, 5]])
    assert weight.tolist() == [[0, 1], [0, 1]]


def test_a_grid_of_actions_is_interpolated_linearly():
    commands = np.array([[-0.0, 0.8], [0.5, 0.9], np.float32([2, 1.2])])
    index, weight = GRID.locate(commands)
    np.testing.assert_allclose(
        np.einsum("sc,scd->sd", weight, GRID.values[index]), commands, atol=1e-6
    )


def test_scattered_actions_blend_their_neighbours():
    index, weight = CROSS.locate([[0.5, 0], [0, 1]])
    np.testing.assert_allclose(weight.sum(axis=1), 1)
    blended = np.einsum("sc,scd->sd", weight, CROSS.values[index])
    np.testing.assert_allclose(blended, [[0.5, 0], [0, 1]], atol=0.05)


@pytest.mark.parametrize(
    "actions, commands, cause",
    [
        (GRID, [[0, 1], [9, 1]], r"Unknown action \(9, 1\) in sample 1"),
        (GRID, [[0, 1, 2]], "2 values each, but got 3"),
        (GRID, [[0, np.nan]], "NaN"),
        (GRID, ["left"], "text labels"),
        (Actions(np.array(["left", "right"])), ["up"], "'up'.*'left', 'right'"),
        (Actions(np.array([[0.0], [1.0], [3.0]]), numbered=True), [2], "Unknown action 2"),
        (Actions(np.arange(81.0)[:, None], numbered=True), [81], "Unknown action 81"),
    ],
)
def test_a_bad_command_is_named(actions, commands, cause):
    with pytest.raises(InputError, match=cause):
        actions.locate(commands)
