from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.linear_model import Ridge

from reafference.forward.motion.fit import PENALTIES, ridge_error
from reafference.forward.page.filmstrip import SensorMap
from reafference.forward.pairing.transitions import Transitions
from reafference.forward.sparse.actions import Actions
from reafference.sim.retina import STILL, Retina, load_scene


@pytest.mark.parametrize("count", [15, 80])
def test_ridge_equals_scikit_learns_at_its_best_penalty(count):
    retina, scene, action = Retina.grid(6).shuffled(), load_scene(), np.array([[1, 0, 30, 1.0]])
    train, test = (Transitions(*retina.sample(scene, action, count, seed)) for seed in (0, 1))
    inputs = train.before.astype(float)
    unit = np.square(inputs - inputs.mean(axis=0)).sum() / min(inputs.shape)
    errors = []
    for share, kept in product(PENALTIES, (0, 1)):
        ridge = Ridge(share * unit).fit(inputs, train.after - kept * inputs)
        errors.append(
            np.square(ridge.predict(test.before) + kept * test.before - test.after).mean()
        )
    assert ridge_error(train, test, Actions(action)) == pytest.approx(min(errors), rel=1e-4)


def test_the_layout_learned_from_shuffled_pixels_is_the_true_one():
    retina = Retina.grid(10).shuffled()
    layout = SensorMap.of(retina.sample(load_scene(), [STILL], 800)[0])
    assert np.corrcoef(pdist(layout.positions), pdist(retina.positions))[0, 1] > 0.9


def test_sensors_in_a_row_are_drawn_in_their_order():
    frames = Retina.grid(40, 1).sample(load_scene(), [STILL], 800)[0][:, 0]
    assert SensorMap.of(frames).raster.tolist() == [list(range(40))]


def test_given_positions_put_each_sensor_in_its_place():
    positions = np.array([[0.0, 0], [9, 0], [0, 9], [9, 9]])
    (picture,) = SensorMap.of(np.zeros((1, 4)), positions).pictures(np.array([[1, 2, 3, 4]]))
    assert picture[[5, 5, -5, -5], [5, -5, 5, -5]].tolist() == [1, 2, 3, 4]
    assert np.isnan(picture[32, 32])
