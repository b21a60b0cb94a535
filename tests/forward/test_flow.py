import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import reafference as rf
from reafference.forward.camera.evidence import with_square
from reafference.forward.flow.images import followed_by, warp
from reafference.forward.flow.sight import BETTER, NEW, UNEXPLAINED
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.runs import excerpt, played, runs_of
from reafference.sim.intruder import with_intruder
from reafference.sim.retina import Retina, load_scene, random_actions

SCENE, RETINA, HOME = load_scene(), Retina.grid(48, 36, 2), np.array([220.0, 230.0])
ELSEWHERE = np.array([-30, 60])


def seen(places, seed=0):
    """With a camera's noise."""
    frames = 255 * RETINA.view(SCENE, HOME + places)
    return (
        (frames + np.random.default_rng(seed).normal(0, 1, frames.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


def drive(count, seed, start=0):
    """Pan and tilt speeds that act two frames late, on a body with inertia that also slips."""
    rng = np.random.default_rng(seed)
    commands, places, speed = np.zeros((count, 2)), np.zeros((count + 1, 2)), np.zeros(2)
    for now in range(count):
        commands[now] = rng.uniform(-4, 4, 2) - 0.05 * places[now]
        speed = 0.3 * speed + 0.7 * commands[now - 2] + rng.normal(0, 0.2, 2)
        places[now + 1] = places[now] + speed
    return seen(places[:-1] + start, seed), commands


def streamed(model, frames, commands):
    """How far the error is below no change, and which frames raise an alarm."""
    stream, predicted, alarms = model.stream(), [], []
    for frame, command in zip(frames, commands, strict=True):
        predicted.append(stream.step(frame, command))
        alarms.append(stream.alarm)
        assert stream.alarm == (stream.surprise.max() > 1)
    after = frames[5:].astype(float)
    error = np.square(predicted[4:-1] - after).mean()
    return np.square(frames[4:-1] - after).mean() / (error or 1e-9), np.array(alarms)


@pytest.fixture(scope="module")
def model():
    return rf.FlowForwardModel().fit(*drive(300, 0)).model_


@pytest.fixture(scope="module")
def new():
    return drive(60, 1, ELSEWHERE)


def test_it_predicts_a_new_place_in_grey_or_colour_and_stays_calm(model, new):
    frames, commands = new
    assert model.delay == 2 and not model.dynamics.code.targets.any()
    gain, alarms = streamed(model, frames, commands)
    assert gain > 6 and not alarms.any()
    colour = np.stack([frames, frames, frames // 2], axis=3)
    assert streamed(model, colour, commands)[0] == pytest.approx(gain, rel=0.1)
    before, after, acting = rf.transitions(frames, commands, 2)
    assert 2.5 < np.square(before - 1.0 * after).mean() / model.error(before, after, acting) < gain
    np.testing.assert_array_equal(
        model.predict(before[3], acting[3]), model.predict(before, acting)[3]
    )


def test_a_square_that_crosses_is_caught_and_placed(model, new):
    frames, commands = new
    for start in range(0, 48, 12):
        clip = slice(start, start + 10)
        crossed = with_square(frames[clip], 255 - frames[0], 8, np.random.default_rng(start))
        stream = model.stream()
        for frame, calm, command in zip(crossed, frames[clip], commands[clip], strict=True):
            stream.step(frame, command)
            y, x = np.nonzero(frame != calm)
            if stream.alarm:
                break
        peak = np.unravel_index(stream.surprise.argmax(), frame.shape)
        assert stream.alarm and np.abs(peak - np.array([y.mean(), x.mean()])).max() < 7


def test_a_track_adds_up_what_one_frame_cannot_show(model):
    frames, commands = seen(np.zeros((12, 2))), np.zeros((12, 2))
    crossed = with_square(frames, np.fliplr(frames[0]), 10, np.random.default_rng(0))
    tracks_only = np.array([99, 99, 99, 2], np.float32) * model.limits.resting
    alarms = streamed(
        replace(model, limits=replace(model.limits, resting=tracks_only)), crossed, commands
    )[1]
    assert not alarms[:2].any() and alarms[-3:].all()


@pytest.mark.parametrize("steering", [0, 0.4])
def test_a_car_that_never_stood_in_training_is_calm_when_parked_and_sees_intruders(steering):
    rng = np.random.default_rng(0)
    commands = np.column_stack([rng.uniform(-1, 1, 100), rng.uniform(0.9, 1.1, 100)])
    car = rf.FlowForwardModel(delay=0).fit(
        seen(np.cumsum(np.roll(commands, 1, 0), 0) * [3, 1]), commands
    )
    frames, parked = seen(np.tile(-ELSEWHERE, (20, 1))), np.tile([steering, 0], (20, 1))
    np.testing.assert_allclose(car.predict(frames, parked), frames, atol=1e-3)
    for still in (frames, frames[:1].repeat(20, axis=0)):
        stream = car.stream()
        for frame in still:
            assert np.abs(stream.step(frame, parked[0]) - frame).mean() < 0.5 and not stream.alarm
    frames[15, 10:18, 10:18] ^= 64
    assert np.flatnonzero(streamed(car, frames, parked)[1]).tolist() == [15, 16]


def test_a_frozen_or_black_camera_is_an_alarm_but_a_dropped_frame_or_dimming_is_not(model, new):
    frames, commands = (part[:30] for part in new)
    rows = np.arange(30)
    late = (rows >= 15)[:, None, None]
    assert streamed(model, frames[rows.clip(max=14)], commands)[1][19:].all()
    assert streamed(model, np.where(late, 3, frames), commands)[1][15:].all()
    assert not streamed(model, frames[rows - (rows == 15)], commands)[1].any()
    assert not streamed(model, np.where(late, 0.6 * frames + 40, frames), commands)[1].any()
    assert model.alarm(frames[0], frames[0], [3, 3]) and model.alarm(
        frames[0], 0 * frames[0], [0, 0]
    )


@pytest.mark.parametrize("cue", [UNEXPLAINED, NEW, BETTER])
def test_each_cue_of_a_lone_pair_can_raise_the_alarm_by_itself(model, cue):
    before, after = calm = seen(np.zeros((2, 2)))
    only = np.where(np.arange(4) == cue, 1, 99) * model.limits.resting
    alone = replace(model, limits=replace(model.limits, resting=only))
    assert not alone.alarm(*calm, [0, 0])
    after[10:22, 10:22] = before[10:22, 12:24] if cue == BETTER else before[10:22, 10:22] ^ 64
    assert alone.alarm(before, after, [0, 0])


def test_a_moving_stream_asks_more_of_one_frame_than_a_lone_pair_does(model, new):
    (before, after), commands = new[0][20:22].copy(), new[1][18:20]
    after[10:22, 10:22] ^= 64
    stream = model.stream()
    for frame in (before, after):
        stream.step(frame, [3, 3])
    assert 1 < stream.surprise.max() < 0.9 * model.surprise(before, after, commands[0]).max()


def test_a_robot_that_coasts_is_not_held_to_the_limits_of_rest(model, new):
    strict = replace(model, limits=replace(model.limits, resting=model.limits.resting / 1000))
    moving, idle = seen(np.outer(range(15), [3, 1])), np.zeros((15, 2))
    assert not streamed(strict, moving, idle)[1].any()
    assert not strict.alarm(moving[:-1], moving[1:], idle[1:]).any()
    assert streamed(strict, seen(idle), idle)[1][1:].all()


def test_a_robot_that_is_stuck_under_one_command_predicts_no_change(model, new):
    stream, frame = model.stream(), new[0][0]
    predicted = [stream.step(frame, [3, 3]) for _ in range(3)]
    np.testing.assert_array_equal(predicted[-1], frame)


def test_a_stream_warns_of_frames_in_other_units(model, new):
    with pytest.warns(UserWarning, match="between 0 and 1"):
        model.stream().step(new[0][0] / 255, new[1][0])


def arm(count, seed, offset=0):
    """A fixed camera, at half the rate, sees a gripper follow two of 20 position targets."""
    rng = np.random.default_rng(seed)
    steps = np.arange(count)[:, None]
    targets = sum(np.sin(steps / pace + rng.uniform(0, 7, 20)) for pace in (2.3, 5.1))
    frames = seen(np.zeros((count, 2)), seed)
    for frame, (x, y) in zip(frames, targets[(steps[:, 0] // 2 * 2 - 1).clip(0), :2], strict=True):
        left, top = round(10 + 3 * x), round(14 + 2 * y)
        frame[top : top + 12, left : left + 12] = 255 * SCENE[300:324:2, 100:124:2]
    return frames, targets + offset


def test_its_own_arm_is_predicted_and_no_alarm_but_an_intruder_is():
    robot = rf.FlowForwardModel().fit(*arm(400, 0))
    frames, targets = arm(60, 1, offset=5)
    gain, alarms = streamed(robot, frames, targets)
    assert robot.targets_.all() and gain > 1.15 and not alarms.any()
    assert not any(
        streamed(robot, frames[at : at + 6], targets[at:][:6])[1].any() for at in range(0, 50, 5)
    )
    frames[30, 20:30, 36:46] ^= 64
    assert streamed(robot, frames, targets)[1][30]
    # Once the arm rests, its own place is watched as closely as any other.
    frames, targets = frames[:1].repeat(20, axis=0), targets[:1].repeat(20, axis=0)
    assert (robot.model_.limits.resting < 0.8 * robot.model_.limits.driven.max(axis=(1, 2))).all()
    frames[16:, 14:24, 10:20] ^= 32
    assert np.flatnonzero(streamed(robot, frames, targets)[1])[0] == 16


@pytest.fixture(scope="module")
def eye():
    """A retina whose motors are imprecise, learned from lone pairs."""
    commands = random_actions(300, [[-3, -3, -5, 0.95], [3, 3, 5, 1.05]])
    moves = commands + np.random.default_rng(0).normal(size=(300, 4)) * [0.7, 0.7, 3, 0.02]
    before, after, _ = Retina.grid(32).sample(SCENE[200:, :400], moves, 1)
    return rf.FlowForwardModel().fit_triplets(before, after, commands), commands, moves


def test_imprecise_motors_do_not_hide_an_intruder(eye):
    fitted, commands, moves = eye
    seen = with_intruder(Retina.grid(32), SCENE[200:, :400], moves[:60])
    maps = fitted.surprise(seen.before, seen.after, commands[:60])
    assert roc_auc_score(seen.covered[~seen.vacated], maps[~seen.vacated]) > 0.95


def test_the_first_field_is_the_turn_of_a_retina_that_only_turns():
    retina, turns = Retina.grid(32), random_actions(60, [[0, 0, -12, 1], [0, 0, 12, 1]])
    fitted = rf.FlowForwardModel().fit_triplets(*retina.sample(SCENE[200:, :400], turns, 1))
    turn, field = retina.moved([0, 0, 1, 1]) - retina.positions, np.eye(8)[0]
    assert np.corrcoef(fitted.model_.fields.flow(field).ravel(), turn.ravel())[0, 1] ** 2 > 0.98


def test_an_intruder_seldom_sways_the_measured_motion_of_a_small_picture(eye):
    (fitted, commands, moves), retina, errors = eye, Retina.grid(32), []
    model, seen = fitted.model_, with_intruder(retina, SCENE[200:, :400], moves, size=10)
    for *pair, command, move in zip(seen.before, seen.after, commands, moves, strict=True):
        pyramids = (model.fields.pyramid(model.working(frame)) for frame in pair)
        found, _ = model.fields.strengths(*pyramids, [model.dynamics.after(command)])
        errors.append(
            model.fields.flow(found).reshape(-1, 2) - retina.moved(move) + retina.positions
        )
    assert np.abs(errors).mean() < 0.54


def test_the_chosen_command_is_the_one_that_made_the_goal(eye):
    for action in eye[1][:8]:
        here, goal = (
            Retina.grid(32).view(SCENE, [[200, 300]], one)[0] for one in ([0, 0, 0, 1], action)
        )
        assert (np.abs(eye[0].choose(here, goal) - action) < [0.5, 0.5, 2, 0.02]).all()


@pytest.mark.parametrize("positions", [False, True])
def test_choosing_in_a_loop_allows_for_commands_that_are_yet_to_show(positions):
    moves = np.random.default_rng(0).uniform(-4, 4, (150, 2))
    places = np.cumsum(moves, axis=0)
    fitted = rf.FlowForwardModel().fit(
        seen(np.roll(places, 3, axis=0))[3:], (places if positions else moves)[3:]
    )
    assert fitted.targets_.tolist() == [positions] * 2
    stream, goal, aims = fitted.stream(), seen(np.array([[7.0, -5]]))[0], [np.zeros(2)] * 3
    for now in range(9):
        frame = seen(aims[-3][None], now)[0]
        command = stream.choose(frame, goal) if now > 1 else np.zeros(2)
        stream.step(frame, command)
        aims.append(command if positions else aims[-1] + command)
    assert np.abs(np.array(aims[-4:]) - [7, -5]).max() < 0.7


def test_a_rollout_beats_no_change_for_several_steps_and_leaves_the_stream_alone(model, new):
    frames, commands = new
    stream, twin = model.stream(), model.stream()
    for one in (stream, twin):
        for frame, command in zip(frames[:20], commands, strict=False):
            one.step(frame, command)
    ahead, truth = stream.rollout(frames[20], commands[20:25]), frames[21:26].astype(float)
    assert np.square(ahead - truth).mean() < 0.35 * np.square(frames[20] - truth).mean()
    np.testing.assert_array_equal(*(one.step(frames[20], commands[20]) for one in (stream, twin)))


def test_words_as_commands_and_jumps_over_a_fine_texture():
    rng = np.random.default_rng(0)
    choice, world = rng.integers(3, size=120), rng.random((24, 2000)) * 1e-3 + 5
    lefts = 1000 + np.cumsum(np.roll(np.array([-5, 0, 6])[choice], 1))
    frames, words = (
        np.array([world[:, x : x + 48] for x in lefts]),
        np.array(["left", "stop", "right"]),
    )
    fitted = rf.FlowForwardModel().fit(frames, words[choice])
    assert fitted.errors_["Flow model"] < 0.2 * fitted.errors_["No change"]
    assert fitted.choose(world[:, 10:58], world[:, 16:64]) == "right"
    with pytest.raises(rf.InputError, match=r"Unknown action up.*left"):
        fitted.predict(frames[0], "up")


def test_a_model_that_loses_to_no_change_predicts_none():
    frames = np.zeros((40, 16, 16))
    with pytest.warns(UserWarning, match="No delay"):
        fitted = rf.FlowForwardModel().fit(frames, np.random.default_rng(0).random(40))
    np.testing.assert_array_equal(fitted.predict(SCENE[:16, :16], 0.5), SCENE[:16, :16])
    assert not streamed(fitted, frames, np.ones(40))[1].any()


@given(st.lists(st.integers(-3, 3), min_size=4, max_size=4))
def test_two_flows_in_turn_equal_their_composition(shifts):
    first, second = (np.full((30, 30, 2), shift, np.float32) for shift in (shifts[:2], shifts[2:]))
    first[:, :15] = 0
    both, each = (
        warp(SCENE[200:230, :30], followed_by(first, second)),
        warp(warp(SCENE[200:230, :30], first), second),
    )
    np.testing.assert_allclose(both[3:-3, 3:-3], each[3:-3, 3:-3], atol=1e-6)


@given(st.lists(st.integers(2, 30), min_size=1, max_size=4), st.integers(1, 60), st.integers(1, 9))
def test_an_excerpt_plays_each_frame_with_its_own_command(lengths, most, piece):
    groups = np.repeat(np.arange(len(lengths)), lengths)
    rows = np.arange(len(groups))
    for run, frames in played(
        excerpt(runs_of([Footage(rows[:, None], rows, groups=groups)]), most, piece)
    ):
        assert [frame[0] for frame in frames] == run.commands.tolist()
        assert len(run) > 1 and len(set(groups[run.commands])) == 1


def test_a_saved_model_streams_without_scikit_learn(model, new, tmp_path):
    rf.save(model, tmp_path / "m.npz")
    stream, frames, commands = model.stream(), new[0][:4], new[1][:4]
    np.savez(tmp_path / "given", frames, commands, list(map(stream.step, frames, commands)))
    script = """
import sys, numpy as np, reafference as rf
*given, expected = np.load("given.npz").values()
assert np.allclose(list(map(rf.load("m.npz").stream().step, *given)), expected)
assert not {"sklearn", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_bad_input_is_named(model, new):
    frames, commands = new
    for call, message in [
        (lambda: rf.FlowForwardModel().fit(frames[:, :9], commands), "at least 16 pixels"),
        (lambda: rf.FlowForwardModel().fit(frames[:9], commands[:9]), "takes 30 pairs"),
        (lambda: rf.FlowForwardModel().fit(frames, frames, commands), "fit_triplets"),
        (lambda: rf.FlowForwardModel(delay=0.5).fit(*new), "whole number"),
        (lambda: model.stream().step(frames[0].T, commands[0]), "48×36"),
        (lambda: model.stream().step(frames[0], [1, 2, 3]), "of 2 values"),
        (lambda: model.stream().step(frames[0], [1, np.nan]), "NaN"),
        (lambda: model.surprise(frames, frames[1:], commands), "after has shape"),
        (
            lambda: replace(model, fields=replace(model.fields, fields=model.fields.fields[:2])),
            "do not fit",
        ),
        (lambda: model.predict(frames, commands[1:]), "60 frames but 59"),
    ]:
        with pytest.raises(rf.InputError, match=message):
            call()
