"""What is right by default for the paper's models."""

import numpy as np
import pytest

import reafference as rf
from reafference.forward.camera.evidence import CameraRecipe
from reafference.forward.camera.fit import fit_camera
from reafference.forward.camera.model import CameraHealth
from reafference.forward.commands import CommandCode
from reafference.forward.flow.fit import fit_flow
from reafference.forward.pairing.footage import Footage
from reafference.forward.sparse.rest import resting_options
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


@pytest.mark.parametrize(("n_places", "n_each"), [(3, 60), (1, 10)])
def test_a_few_parking_places_or_a_short_stop_are_rest_too(n_places, n_each):
    stops = [parked(n_each + 1, [100 + 50 * place, 260]) for place in range(n_places)]
    runs = [*stops, panning(np.full(100, 3.0))]
    before, after = (np.concatenate([run[part] for run in runs]) for part in np.s_[:-1, 1:])
    commands = np.r_[np.zeros(n_places * n_each), np.full(99, 3.0)]
    assert rf.SparseForwardModel().fit(before, after, commands).model_.rest.tolist() == [[0]]


def test_a_stick_that_rests_beside_zero_predicts_next_to_no_change():
    commands = np.random.default_rng(0).choice([-1, 1], 300) * np.linspace(1, 3, 300)
    model = rf.SparseForwardModel().fit(*rf.transitions(panning(commands), commands, 0))
    frame = parked(1, [160, 300])[0]
    near, moving = (np.abs(model.predict(frame, one) - frame).mean() for one in (0.01, 0.4))
    assert near < 0.1 * moving


def test_an_image_with_a_fixed_pattern_needs_no_search_for_its_level():
    frames = np.random.default_rng(0).random((200, 20)) + np.linspace(0, 0.5, 20)
    assert [len(resting_options(one, one, 0.25)) for one in (frames, frames - 1)] == [1, 2]


@pytest.mark.parametrize(("noise", "kind"), [(0, "camera"), (0.12, "flow")])
def test_a_tiny_picture_gets_the_sparse_model_only_where_that_clearly_wins(noise, kind):
    rng = np.random.default_rng(0)
    commands = rng.choice([-2.0, 2.0], 250)
    places = np.column_stack([200 + np.cumsum(np.roll(commands, 1)), np.full(250, 250)])
    frames = Retina.grid(16).view(SCENE, places) + rng.normal(0, noise, (250, 16, 16))
    fitted = fit_camera([Footage(frames, commands)], CameraRecipe())
    assert fitted.camera.kind == kind


def test_the_flow_model_holds_out_the_share_that_its_page_names():
    pairs = Retina.grid(16).sample(SCENE, [[-1, 0, 0, 1], [1, 0, 0, 1]], 60)
    method = fit_flow([Footage.of_triplets(*pairs)], CameraRecipe()).method
    assert "A quarter" in method and "run on 30 of them" in method


def test_a_camera_that_is_slower_than_its_logger_is_frozen_only_after_more_repeats():
    code, drives = CommandCode.of([[0.0, 1.0]]), np.ones((90, 1))
    measured = np.column_stack([np.tile([9, 9, 0], 30), np.full(90, 50)]).astype(float)
    drives[2::3] = 0.9
    health, frame = CameraHealth.of(code, drives, measured, True), np.tile([0, 100], 9)
    assert health.driven(np.array([[0.9]]))
    assert [health.fault(50, repeats) for repeats in (4, 5)] == [None, "frozen"]
    assert not health.is_faulty(frame, frame, drives[0])
