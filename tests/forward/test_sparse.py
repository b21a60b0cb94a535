import pickle

import numpy as np
import pytest
from scipy.optimize import nnls

import reafference as rf
from reafference.forward.sparse.problem import Share
from reafference.sim.retina import SMALL_ACTIONS, Retina, load_scene

SCENE = load_scene()


@pytest.mark.parametrize("retina", [Retina.grid(9), Retina.grid(12).shuffled()])
@pytest.mark.parametrize("offset", [0, -0.5])
def test_whole_steps_and_quarter_turns_recover_the_permutation(retina, offset):
    actions = SMALL_ACTIONS[SMALL_ACTIONS[:, 3] == 1]
    before, after, commands = retina.sample(SCENE, actions)
    model = rf.SparseForwardModel().fit(before + offset, after + offset, commands)
    for action, predictor in zip(model.actions_, model.predictors_, strict=True):
        same_spot = np.abs(retina.moved(action)[:, None] - retina.positions).max(axis=2) < 1e-9
        seen = retina.in_view(action)
        assert (same_spot.sum(axis=1) == seen).all()
        np.testing.assert_allclose(predictor.toarray()[seen], same_spot[seen], atol=1e-5)


@pytest.mark.parametrize("n_samples", [40, 2500])
def test_predictors_agree_with_scipy(n_samples):
    before, after, commands = (
        Retina.grid(8).shuffled().sample(SCENE, [[1.5, 0, 20, 1.1]], n_samples)
    )
    predictor = rf.SparseForwardModel().fit(before, after, commands).predictors_[0]
    expected = [nnls(before.astype(float), target)[0] for target in after.T.astype(float)]
    np.testing.assert_allclose(predictor.toarray(), expected, atol=1e-6)


def test_a_task_carries_only_its_own_frames():
    frames = np.random.default_rng(0).random((1000, 100))
    sent = pickle.dumps(Share(frames, frames, np.array([3, 7]), np.ones(2)))
    share = pickle.loads(sent)
    assert len(sent) < frames.nbytes / 100
    np.testing.assert_array_equal(share.before[share.rows], frames[[3, 7]])


@pytest.mark.parametrize("model", [rf.SparseForwardModel(), rf.LowRankForwardModel(10, 1)])
def test_a_signed_signal_that_fades_is_learned_exactly(model):
    before = np.random.default_rng(0).normal(size=(200, 10))
    after = 0.6 * np.roll(before, 1, axis=1)
    model.fit(before, after, np.zeros(200))
    np.testing.assert_allclose(model.predict(before, np.zeros(200)), after, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "error"), [(rf.SparseForwardModel(), 0.5), (rf.LowRankForwardModel(23, 3), 6)]
)
def test_a_command_may_add_a_pattern_of_its_own(model, error, tmp_path):
    rng = np.random.default_rng(0)
    level, patterns = rng.uniform(1500, 2500, 24), rng.normal(0, 60, (3, 24))
    before, commands = level + rng.normal(0, 50, (900, 24)), rng.integers(3, size=900)
    after = level + 0.9 * (before - level) + patterns[commands]
    before[:, 5] = after[:, 5] = 0.1
    noisy = after + rng.normal(0, 1, after.shape) * (np.arange(24) != 5)
    rf.save(model.fit(before[:600], noisy[:600], commands[:600]), tmp_path / "m")
    predicted = rf.load(tmp_path / "m").predict(before[600:], commands[600:])
    assert np.std(predicted - after[600:]) < error
    np.testing.assert_allclose(predicted[:, 5], 0.1, atol=1e-6)
