import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from reafference.core.model_file import save
from reafference.errors import InputError
from reafference.forward.low_rank.estimator import LowRankForwardModel
from reafference.forward.motion.estimator import MotionDetector
from reafference.sim.intruder import with_intruder
from reafference.sim.retina import SMALL_ACTIONS, Retina, load_scene

GRID, ACTIONS = Retina.grid(16), SMALL_ACTIONS[::7]
COMMANDS = np.tile(ACTIONS, (20, 1))


@pytest.fixture(scope="module")
def scene():
    return load_scene()[200:, :400]


@pytest.fixture(scope="module")
def detector(scene):
    return MotionDetector(false_alarm_rate=0.02).fit(*GRID.sample(scene, ACTIONS, 200)).model_


@pytest.fixture(scope="module")
def calm(scene):
    return GRID.sample(scene, ACTIONS, 100, seed=1)


def auroc(maps, intrusion):
    return roc_auc_score(intrusion.covered[~intrusion.vacated], maps[~intrusion.vacated])


def skin(count, n_sensors, seed):
    """Signed readings that pass one sensor along, either way."""
    rng = np.random.default_rng(seed)
    before, turns = rng.normal(size=(count, n_sensors)), rng.choice([-1, 1], count)
    after = np.array([np.roll(*sample) for sample in zip(before, turns, strict=True)])
    return before, after + rng.normal(0, 0.05, after.shape), np.where(turns > 0, "cw", "ccw")


@pytest.mark.parametrize("retina", [GRID, GRID.distorted(), GRID.shuffled()])
def test_finds_a_moving_patch_in_any_layout(scene, retina):
    detector = MotionDetector().fit(*retina.sample(scene, ACTIONS))
    seen = with_intruder(retina, scene, COMMANDS, size=5, speed=4)
    maps = detector.surprise(seen.before, seen.after, COMMANDS)
    assert maps.shape == seen.after.shape
    assert auroc(maps, seen) > 0.94 > 0.8 > auroc(np.abs(seen.after - seen.before), seen)


def test_calm_frames_alarm_at_about_the_rate_asked(detector, calm):
    assert 0.005 < detector.alarm(*calm).mean() < 0.04


def test_revealed_borders_stay_quiet(detector, calm):
    before, after, commands = calm
    revealed = ~np.array([GRID.in_view(command) for command in commands]).reshape(after.shape)
    errors, maps = np.abs(detector.predict(before, commands) - after), detector.surprise(*calm)
    assert errors[revealed].mean() > 3 * errors[~revealed].mean()
    assert (maps[revealed] > 1).mean() < 0.005
    assert maps[revealed].mean() < 2 * maps[~revealed].mean()


@given(st.floats(0.4, 2.5), st.floats(-0.3, 0.3))
def test_a_change_of_brightness_is_no_surprise(detector, calm, gain, offset):
    before, after, commands = (part[::4] for part in calm)
    assert detector.alarm(before, gain * after + offset, commands).mean() < 0.05


def test_brightness_counts_when_asked(detector, calm):
    before, after, commands = calm
    strict = replace(detector, ignore_brightness=False)
    assert strict.alarm(before, after + 0.5, commands).mean() > 0.95


def test_a_covered_lens_is_not_taken_for_dimming(detector, calm):
    before, after, commands = calm
    textured = before.std(axis=(1, 2)) > 0.1
    assert detector.alarm(before, 0 * after, commands)[textured].mean() > 0.9


def test_the_frames_type_and_units_do_not_matter(scene):
    before, after, commands = GRID.sample(scene, ACTIONS[:4], 80)
    frames = (255 * np.array([before, after])).astype(np.uint8)
    maps = [
        MotionDetector().fit(*pair, commands).surprise(*pair[:, :40, ::-1], commands[:40])
        for pair in (frames, frames * 1e-6)
    ]
    np.testing.assert_allclose(*maps, rtol=0.02, atol=0.005)


@pytest.mark.parametrize("n_sensors", [4, 40])
def test_signed_sensors_with_labelled_actions(n_sensors):
    detector = MotionDetector().fit(*skin(600, n_sensors, 0))
    before, after, commands = skin(200, n_sensors, 1)
    assert detector.alarm(before, after, commands).mean() < 0.02
    after[:, 2] -= 1
    assert detector.alarm(before, after, commands).mean() > 0.98
    assert (detector.surprise(before, after, commands).argmax(axis=1) == 2).all()


def test_exact_and_dead_sensors_are_neither_noisy_nor_blind():
    frames, commands = np.random.default_rng(0).random((200, 20)), np.zeros(200)
    frames[:, 3] = 0
    detector = MotionDetector().fit(frames[:150], frames[:150], commands[:150])
    assert not detector.alarm(frames, frames, commands).any()
    assert detector.alarm(frames, frames + 0.1 * (np.arange(20) == 3), commands).all()


def test_a_low_rank_model_with_an_action_seen_once(scene):
    train = (part[:-59] for part in GRID.sample(scene, ACTIONS, 60))
    model = LowRankForwardModel(64, 12, random_state=0)
    detector = MotionDetector(model).fit(*train)
    seen = with_intruder(GRID, scene, COMMANDS, size=5, speed=4)
    assert auroc(detector.surprise(seen.before, seen.after, COMMANDS), seen) > 0.8
    assert not hasattr(model, "model_")


def test_one_frame_of_a_saved_model_equals_the_batch_without_scikit_learn(detector, calm, tmp_path):
    save(detector, tmp_path / "model")
    np.savez(tmp_path / "frame", *(part[7] for part in calm), detector.surprise(*calm)[7])
    script = """
import sys, numpy as np
from reafference.core.model_file import load
*sample, expected = np.load("frame.npz").values()
model = load("model")
assert np.array_equal(model.surprise(*sample), expected) and model.alarm(*sample).shape == ()
assert not {"sklearn", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_bad_input_is_named(detector, calm):
    before, after, commands = calm
    with pytest.raises(InputError, match="after has shape"):
        detector.surprise(before, after[1:], commands)
    with pytest.raises(InputError, match="after holds NaN"):
        detector.surprise(before, after * np.nan, commands)
    with pytest.raises(InputError, match="do not fit together"):
        replace(detector, neighbours=detector.neighbours + 1)
    with pytest.raises(InputError, match="false_alarm_rate"):
        MotionDetector(false_alarm_rate=0).fit(*calm)
    with pytest.raises(InputError, match="model must be"):
        MotionDetector(detector).fit(*calm)
    with pytest.raises(InputError, match="at least 10 samples"):
        MotionDetector().fit(*(part[:6] for part in calm))


def test_frames_on_a_far_smaller_scale_are_reported():
    before, after, commands = Retina.grid(9).sample(load_scene(), [[1, 0, 0, 1]], 200)
    detector = MotionDetector().fit(255 * before, 255 * after, commands)
    with pytest.warns(UserWarning, match="same units"):
        detector.alarm(before[0], after[0], commands[0])


def test_what_a_brighter_frame_loses_to_saturation_is_no_surprise(detector, calm):
    before, after, commands = calm
    saturated = np.minimum(1.8 * after, 1.8 * np.quantile(after, 0.85, (1, 2), keepdims=True))
    assert detector.alarm(before, saturated, commands).mean() < 0.05


def test_few_samples_of_each_action_keep_the_false_alarm_rate(scene):
    retina, actions = Retina.grid(12), SMALL_ACTIONS[::2]
    detector = MotionDetector(false_alarm_rate=0.02).fit(*retina.sample(scene, actions, 12))
    assert detector.alarm(*retina.sample(scene, actions, 20, seed=1)).mean() < 0.05


def test_a_pixel_that_never_errs_is_not_trusted_far_beyond_the_others():
    before, after, commands = skin(600, 40, 0)
    after[:, 0] = np.where(commands == "cw", before[:, -1], before[:, 1])
    after[:, 1:] += np.random.default_rng(1).normal(0, 0.3, (600, 39))
    spreads = MotionDetector(ignore_brightness=False).fit(before, after, commands).model_.spreads
    assert 0.05 < spreads[0, 0] / spreads[0, 1] < 0.2


def test_a_revealed_half_does_not_loosen_the_half_that_is_known(scene):
    spreads = MotionDetector().fit(*GRID.sample(scene, [[8, 0, 0, 1]], 300)).model_.spreads[0]
    known = GRID.in_view([8, 0, 0, 1])
    assert spreads[known].mean() < 0.1 * spreads[~known].mean()


def test_the_same_error_counts_for_less_at_an_edge():
    frames, idle = np.random.default_rng(0).random((60, 4)), np.zeros(60)
    pairs = np.uint32([[0, 1], [0, 1], [2, 3], [2, 3]])
    fitted = MotionDetector().fit(frames, frames, idle).model_
    paired = replace(fitted, neighbours=pairs, pooling=np.full((4, 2), 0.5, np.float32))
    before = np.array([0.5, 0.5, 0, 1])
    flat, _, edge, _ = paired.surprise(before, before + 0.1, 0)
    assert edge < 0.2 * flat
