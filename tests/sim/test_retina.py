import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from reafference.errors import InputError
from reafference.sim.retina import FULL_ACTIONS, SMALL_ACTIONS, Retina, load_scene

SCENE = np.random.default_rng(0).random((60, 80))


def test_the_presets_and_the_default_scene():
    assert SMALL_ACTIONS.shape == (81, 4) and FULL_ACTIONS.shape == (625, 4)
    scene = load_scene()
    assert scene.ndim == 2 and 0 <= scene.min() < 0.1 and 0.9 < scene.max() <= 1


def test_views_agree_with_scipy():
    retina, (x, y, turn, zoom) = Retina.grid(7, 5).distorted(), (2.5, -1, 30, 1.2)
    spots = zoom * np.exp(1j * np.deg2rad(turn)) * (retina.positions @ [1, 1j])
    spots += complex(40.3 + x, 28.1 + y)
    expected = map_coordinates(SCENE, [spots.imag, spots.real], order=1).reshape(1, 5, 7)
    seen = retina.view(SCENE, [[40.3, 28.1]], (x, y, turn, zoom))
    np.testing.assert_allclose(seen, expected, atol=1e-6)


def test_a_step_to_the_right_moves_the_picture_left():
    retina = Retina.grid(5)
    before, after, commands = retina.sample(SCENE, [[2, 0, 0, 1]], n=6)
    np.testing.assert_allclose(after[:, :, :3], before[:, :, 2:], atol=1e-6)
    assert retina.in_view(commands[0]).reshape(5, 5).tolist() == [[True] * 3 + [False] * 2] * 5


def test_shuffling_only_reorders_the_pixels():
    plain, shuffled = (
        retina.sample(SCENE, SMALL_ACTIONS[:2], n=3)[1].reshape(6, -1)
        for retina in (Retina.grid(4), Retina.grid(4).shuffled())
    )
    assert not np.array_equal(plain, shuffled)
    np.testing.assert_array_equal(np.sort(plain), np.sort(shuffled))


def test_a_coarse_retina_does_not_alias():
    stripes = np.tile([0.0, 1.0], (60, 40))
    assert Retina.grid(4, spacing=4).view(stripes, [[40, 30]]) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    "scene, actions, cause",
    [
        (SCENE[:12], SMALL_ACTIONS, "80×12"),
        (np.zeros((60, 80, 3)), SMALL_ACTIONS, "grey"),
        (SCENE, [[1, 2]], "turn and zoom"),
    ],
)
def test_bad_input_is_named(scene, actions, cause):
    with pytest.raises(InputError, match=cause):
        Retina.grid(9).sample(scene, actions)
