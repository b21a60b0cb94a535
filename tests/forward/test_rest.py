"""What is right by default for the paper's models."""

import numpy as np
import pytest

import reafference as rf
from reafference.forward.camera.evidence import CameraRecipe
from reafference.forward.camera.fit import fit_camera
from reafference.forward.pairing.footage import Footage
from reafference.sim.retina import Retina, load_scene

SCENE, RETINA = load_scene(), Retina.grid(10, 8, 3)


def noisy(frames, seed=0):
    return frames + np.random.default_rng(seed).normal(0, 0.005, frames.shape)


def parked(count, place):
    return noisy(RETINA.view(SCENE, np.tile(place, (count, 1))), place[0])


def panning(commands):
    x = 200 + np.cumsum(np.roll(commands, 1))
    return noisy(RETINA.view(SCENE, np.column_stack([x, np.full(len(x), 250)])))


@pytest.mark.parametrize(
    "model", [rf.SparseForwardModel(), rf.LowRankForwardModel(9, 3, random_state=0)]
)
@pytest.mark.parametrize(
    "moves", [[0], [-3, 0, 3], np.r_[np.linspace(-3, -1, 99), np.linspace(1, 3, 99)]]
)
def test_a_robot_parked_elsewhere_is_calm_and_sees_an_intruder(model, moves):
    commands = np.random.default_rng(0).choice(moves, 300).astype(float)
    detector = rf.MotionDetector(model).fit(*rf.transitions(panning(commands), commands, 0))
    before, after, zeros = rf.transitions(parked(30, [160, 300]), np.zeros(30), 0)
    np.testing.assert_allclose(detector.predict(before, zeros), before, atol=1e-6)
    assert not detector.alarm(before, after, zeros).any()
    after[:, 2:5, 2:5] += 0.7
    assert detector.alarm(before, after, zeros).all()


def test_a_signal_that_moves_on_by_itself_is_not_held_still():
    frames = panning(np.full(300, 0.75))
    before, after, zeros = rf.transitions(frames, np.zeros(300), 0)
    model = rf.SparseForwardModel().fit(before, after, zeros)
    assert -model.score(before, after, zeros) < 0.5 * np.square(before - after).mean()


def test_noise_gathers_no_more_than_a_few_dozen_sources():
    frames = noisy(Retina.grid(16).view(SCENE, np.tile([200, 250], (900, 1))))
    (predictor,) = rf.SparseForwardModel().fit(frames[:-1], frames[1:], np.ones(899)).predictors_
    assert np.diff(predictor.indptr).max() == 32


def test_a_model_that_loses_to_no_change_is_not_saved():
    rng = np.random.default_rng(0)
    commands = rng.choice([-1.0, 1.0], 200)
    coarse = CameraRecipe(delay=0, low_rank={"n_sensory": 2})
    assert fit_camera([Footage(panning(commands), commands)], coarse).name == "Sparse model"
    before = rng.random((200, 30))
    after = before + rng.normal(0, 0.05, before.shape)
    fitted = fit_camera([Footage.of_triplets(before, after, commands)], CameraRecipe())
    assert fitted.name == "No change"
    np.testing.assert_allclose(fitted.camera.predict(before, commands), before)


@pytest.mark.parametrize("delay", [-1, 0, 3])
def test_the_stream_pairs_commands_as_training_did_and_notices_a_dead_camera(delay):
    commands = np.random.default_rng(0).choice([-3.0, 3.0], 250)
    frames = panning(np.roll(commands, delay))
    camera = fit_camera([Footage(frames[5:], commands[5:])], CameraRecipe(delay=delay)).camera
    before, after, acting = pairs = rf.transitions(frames[5:40], commands[5:40], delay)
    stream, predicted, maps = camera.stream(), [], []
    for frame, command in zip(frames[5:40], commands[5:40], strict=True):
        predicted.append(stream.step(frame, command))
        maps.append(stream.surprise)
    np.testing.assert_allclose(np.array(maps)[pairs.rows + 1], camera.surprise(*pairs), atol=1e-5)
    if delay >= 0:
        np.testing.assert_allclose(np.array(predicted)[pairs.rows], camera.predict(before, acting))
    for _ in range(3):
        stream.step(frame, command)
    assert stream.fault == "frozen" and stream.alarm
    stream.step(0 * frame, command)
    assert stream.fault == "blank" and camera.surprise(before, 0 * after, acting).min() > 1


def test_a_fixed_camera_gets_the_flow_model_and_large_turns_the_sparse_one():
    scene = Retina.grid(16, 16, 6).view(SCENE, np.tile([300, 200], (120, 1)))
    commands = np.random.default_rng(0).uniform(-1, 1, 120)
    assert (
        fit_camera([Footage(noisy(scene), commands)], CameraRecipe(delay=0)).camera.kind == "flow"
    )
    turns = Retina.grid(16).sample(SCENE, [[0, 0, -90, 1], [0, 0, 90, 1]], 50)
    assert fit_camera([Footage.of_triplets(*turns)], CameraRecipe()).name == "Sparse model"
