"""The alarm on logs with all the columns that a robot writes, and on sensors that die."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import reafference as rf
from benchmarks.channels import further_columns, jolted, with_glitches
from benchmarks.in_c import run_header
from reafference.alarms.score import score_alarms
from reafference.cli.main import main

N, SPLIT = 9000, 6000
TIME = np.arange(N) / 100
NOISE = np.random.default_rng(0).normal(size=(N, 4))
GAIT = np.sin(8 * TIME[:, None] + [0, 1, 2]) + 0.05 * NOISE[:, :3]
COLUMNS = further_columns(N)
JOLTS = np.arange(SPLIT + 200, N - 100, 200)
SAVED = Path(__file__).parent / "format_2"


def fitted(X, rate=100, **options):
    return rf.DisturbanceDetector(rate, **options).fit(X[:SPLIT])


def summary(events):
    return [(event.kind, event.channels) for event in events]


def from_row(X, row, columns, value=None):
    """`X` with `columns` stuck from `row` on, at `value` or where they were."""
    X = X.copy()
    X[row:, columns] = X[row, columns] if value is None else value
    return X


@pytest.fixture(scope="module")
def plain():
    return fitted(GAIT)


@pytest.mark.parametrize("name", [*COLUMNS, "all"])
def test_a_further_column_neither_deafens_nor_raises_it(plain, name):
    X = np.column_stack([GAIT, *COLUMNS.values()] if name == "all" else [GAIT, COLUMNS[name]])
    detector = fitted(X)
    assert not detector.events(X)
    events = detector.events(jolted(X, JOLTS, 1.7 * plain.model_.smallest_jolts[1]))
    assert summary(events) == [("disturbed", ("x1",))] * len(JOLTS)


def test_marks_for_missing_are_unusable_and_do_not_deafen_their_channel(plain):
    X = with_glitches(GAIT, 1)
    detector = fitted(X)
    assert summary(detector.events(X)) == [("unusable", ("x1",))] * 10
    np.testing.assert_allclose(
        detector.model_.smallest_jolts, plain.model_.smallest_jolts, rtol=0.2
    )


def quaternion(heading):
    tilt = 0.1 * np.sin(8 * TIME)
    halves = np.c_[np.cos(heading / 2), np.sin(heading / 2)]
    q = np.c_[halves * np.cos(tilt)[:, None], halves * np.sin(tilt)[:, None]]
    return q * np.sign(q[:, :1])


@pytest.mark.parametrize(("turn", "seconds"), [(0.5, 1), (3, 3), (40, 20)])
@pytest.mark.parametrize("names", [["yaw"], ["qw", "qz", "qx", "qy"], ["mag_x", "mag_y"]])
def test_a_turn_that_training_lacked_is_no_evidence(names, turn, seconds):
    heading = (
        0.01 * GAIT[:, 0] + turn * np.sin(np.pi / 2 * np.clip((TIME - 65) / seconds, 0, 1)) ** 2
    )
    columns = {
        1: (heading + np.pi) % (2 * np.pi) - np.pi,
        2: np.c_[np.cos(heading), np.sin(heading)] + 0.01 * NOISE[:, 2:],
        4: quaternion(heading),
    }
    X = pd.DataFrame(np.c_[GAIT, columns[len(names)]], columns=[*"abc", *names])
    assert not fitted(X).events(X)


def test_a_jump_in_a_heading_is_evidence():
    X = np.c_[GAIT, (30 * TIME + 40 * (TIME > 70)) % 360]
    assert summary(fitted(X).events(X)) == [("disturbed", ("x3",))]


def eased(start, seconds):
    return np.sin(np.pi / 2 * np.clip((TIME - start) / seconds, 0, 1)) ** 2


def nameless(what, turn):
    heading = 0.02 * np.sin(6 * TIME) + turn
    columns = {
        "heading": heading[:, None],
        "pose": np.c_[heading, 2 * turn, -turn],
        "quaternion": np.c_[np.cos(heading / 2), 0 * TIME, 0 * TIME, np.sin(heading / 2)],
    }[what]
    return columns + np.random.default_rng(1).normal(0, 0.003, columns.shape)


@pytest.mark.parametrize("what", ["heading", "pose", "quaternion"])
def test_a_nameless_heading_or_place_keeps_no_alarm_up_and_hides_no_push(what):
    X = np.c_[GAIT, nameless(what, 0.5 * eased(62, 1))]
    detector = fitted(X)
    assert not (detector.surprise(X)[6450:] > 1).any()
    X[7100, 0] = np.nan
    events = detector.events(jolted(X, JOLTS[3:], 0.6)[6500:])
    assert [e.channels[0] for e in events if e.level > 0] == ["x1"] * len(JOLTS[3:])


def test_a_nameless_position_may_travel_on_and_on():
    X = np.c_[GAIT, nameless("pose", np.clip(TIME - 62, 0, None))]
    assert not (fitted(X).surprise(X)[6400:] > 1).any()


def test_a_small_change_of_level_is_let_go_after_a_minute():
    X = np.c_[GAIT, nameless("heading", 0.05 * eased(20, 5))]
    (event,) = rf.DisturbanceDetector(100).fit(X[:2000]).events(X)
    assert 8000 < event.stop < 8600


def test_a_level_stays_evidence_if_it_is_surely_one_or_most_channels_move():
    X = np.c_[GAIT, nameless("heading", 0.5 * eased(62, 1))]
    for detector, log in [
        (fitted(X, kinds={3: "sensor"}), X),
        (fitted(frame := pd.DataFrame(X, columns=[*"abc", "pitch"])), frame),
        (fitted(GAIT), GAIT + 10 * eased(62, 1)[:, None]),
    ]:
        assert (detector.surprise(log)[6400:] > 1).all()


def test_a_nameless_accelerometer_tells_the_posture_alone():
    upright = np.c_[0.1 * GAIT + [0, 0, 9.81], nameless("heading", 0.05 * eased(62, 5))]
    detector = fitted(upright)
    assert not (detector.surprise(upright)[6600:] > 1).any()
    upright[:, 0] += 2 * eased(62, 1)
    assert (detector.surprise(upright)[6400:] > 1).all()


def test_a_jolt_large_enough_to_shift_its_channels_level_is_still_caught():
    assert fitted(NOISE).events(jolted(NOISE, [7000], 5000))[0].start == 7000


@pytest.mark.parametrize(("name", "pace"), [("speed_cmd", 8), ("u", 1)])
def test_a_smooth_command_may_do_what_it_never_did(name, pace):
    command = np.sin(pace * TIME) + 3 * (TIME > 70)
    X = pd.DataFrame(np.c_[GAIT, command], columns=[*"abc", name])
    assert not fitted(X).events(X)
    assert fitted(X, kinds={name: "sensor"}).events(X)


def test_slow_joints_are_judged_unless_enough_sensors_are_livelier():
    joints = np.sin(TIME[:, None] * [1, 1.3, 1.7])
    assert fitted(np.c_[joints, NOISE[:, 0]]).events(np.c_[jolted(joints, [7000], 1), NOISE[:, 0]])


def test_a_quaternions_sign_changes_nothing():
    X = np.c_[GAIT, quaternion(1 + 0.1 * GAIT[:, 0])]
    flipped = X * np.c_[np.ones((N, 3)), np.sign(NOISE[:, 3:]).repeat(4, axis=1)]
    detector = fitted(X)
    assert np.array_equal(detector.surprise(flipped), detector.surprise(X))


@pytest.mark.parametrize("n_columns", [1, 4])
def test_holes_are_bridged_across_a_seam_or_a_change_of_sign(n_columns):
    flipped = quaternion(1 + 0.01 * GAIT[:, 0]) * np.sign(NOISE[:, 3:])
    X = np.c_[GAIT, flipped if n_columns == 4 else 20 * NOISE[:, 3] % 360]
    holed = X.copy()
    holed[10::20, 3] = holed[11::40, 3] = np.nan
    with pytest.warns(UserWarning, match="short holes"):
        jolts = fitted(holed).model_.smallest_jolts
    np.testing.assert_allclose(jolts, fitted(X).model_.smallest_jolts, rtol=0.3)


def test_channels_that_only_drift_or_are_held_are_judged_if_there_are_no_others():
    for X in np.cumsum(NOISE, axis=0), np.repeat(NOISE[::20], 20, axis=0):
        assert fitted(X).events(jolted(X, JOLTS[:1], 50))[0].channels[0] == "x1"


def test_a_coarse_channels_next_step_is_no_jolt():
    coarse = np.round(30.42 + 0.02 * NOISE[:, 3] + np.clip(TIME - 60, 0, None) / 5)
    coarse[100:SPLIT:1900] = 31
    X = np.c_[GAIT, coarse]
    assert not fitted(X, kinds={3: "drifting"}).events(X)


def test_a_battery_may_be_changed_but_a_plants_trend_may_not_jump():
    X = np.c_[NOISE[:, :3], 12 - TIME / 50 + 0.01 * NOISE[:, 3] + (TIME > 70)]
    assert not fitted(X).events(X)
    assert ("disturbed", ("x3",)) in summary(fitted(X, rate=1).events(X))


def test_a_position_that_is_all_there_is_may_change_its_speed():
    X = np.c_[np.minimum(TIME, 35 + TIME / 2) + 1e-4 * NOISE[:, 0]]
    assert not fitted(X).events(X)


def test_a_32_bit_counter_raises_no_alarm_in_float():
    X = np.c_[GAIT, (np.cumsum(30 + np.round(NOISE[:, 3])) - 50_000) % 2**32]
    assert not fitted(X).events(X[:SPLIT].astype(np.float32))


def test_a_quiet_further_column_leaves_the_sensors_as_they_were():
    tails = np.random.default_rng(0).standard_t([4, 3.5, 3], (N, 3))
    alone, beside = fitted(tails), fitted(np.c_[tails, COLUMNS["Its quaternion, with w ≥ 0"]])
    ratios = beside.model_.smallest_jolts[:3] / alone.model_.smallest_jolts
    np.testing.assert_allclose(ratios, 1, atol=0.1)


@pytest.mark.parametrize("rate", [10, 100, 1000])
@pytest.mark.parametrize(("columns", "value"), [([0, 1, 2], None), ([0, 1, 2], 0), ([1], None)])
def test_a_dead_sensor_is_unusable_within_a_second_and_is_named(rate, columns, value):
    detector, X = fitted(GAIT, rate), from_row(GAIT, 7000, columns, value)
    assert np.isnan(detector.surprise(X)[7000 + rate :]).all()
    assert summary(detector.events(X))[-1] == ("unusable", tuple(f"x{c}" for c in columns))


def test_a_sensor_that_comes_back_raises_no_alarm_and_is_not_named_again(plain):
    X = GAIT.copy()
    X[7000:7400, 0], X[7600, 2] = X[7000, 0], np.nan
    later = [event for event in plain.events(jolted(X, [7800], 2)) if event.stop > 7300]
    assert summary(later)[-3:] == [
        ("unusable", ("x0",)),
        ("unusable", ("x2",)),
        ("disturbed", ("x1",)),
    ]


def test_a_fix_that_is_held_past_its_usual_gap_is_dead():
    fix = np.repeat(NOISE[::100, 3], 100)
    detector = fitted(np.c_[GAIT, fix])
    (event,) = detector.events(from_row(np.c_[GAIT, fix], 7000, [3]))
    assert (event.start, event.kind, event.channels) == (7250, "unusable", ("x3",))


def test_a_joint_may_come_to_rest_but_not_stop_dead():
    angle = np.round(300 * np.sin(2 * TIME))
    X = np.c_[GAIT, angle]
    detector, peak = fitted(X), 7000 + angle[7000:7400].argmax()
    assert not np.isnan(detector.surprise(from_row(X, peak, [3]))).any()
    assert np.isnan(detector.surprise(from_row(X, peak + 80, [3]))[peak + 180 :]).all()


def test_a_fine_encoder_may_come_to_rest_too():
    X = np.c_[GAIT, np.round(30_000 * np.sin(2 * TIME))]
    peak = 7000 + X[7000:7400, 3].argmax()
    assert not np.isnan(fitted(X).surprise(from_row(X, peak, [3]))).any()


def test_a_gyro_never_comes_to_rest():
    X = pd.DataFrame(np.c_[GAIT, np.round(300 * np.sin(2 * TIME))], columns=[*"abc", "gyro"])
    detector = fitted(X)
    X.loc[7000 + X["gyro"][7000:7400].argmax() :, "gyro"] = 300
    assert np.isnan(detector.surprise(X)[-1])


def test_a_channel_may_stop_as_it_did_in_training():
    force = np.where(TIME % 10 < 9, 1 + NOISE[:, 3], 0.5)
    X = from_row(np.c_[GAIT, force], 7500, [3], 0.5)
    assert not np.isnan(fitted(X).surprise(X)).any()


def test_a_coarse_sensor_may_be_stiller_at_rest_than_it_was_in_movement():
    calming = np.clip(71 - TIME, 0.0015, 1)[:, None]
    X = np.round(100 * calming * (GAIT + 2 * NOISE[:, :3] * (TIME[:, None] > 71)) + 0.1)
    X[:, 0] = np.round(100 * calming[:, 0] * GAIT[:, 0] + 2 * NOISE[:, 0])
    X[7300:7500, 1] = 0
    detector = fitted(X)
    assert not np.isnan(detector.surprise(X)).any()
    assert np.isnan(detector.surprise(from_row(X, 7600, [0, 1, 2]))[7700:]).all()


def test_a_coarse_sensor_that_training_never_showed_at_rest_may_pause_for_longer():
    coarse = np.round(20 * (NOISE[:, 3] + GAIT[:, 0]) * (1 - eased(68, 2)))
    is_dead = np.isnan(fitted(np.c_[GAIT, coarse]).surprise(np.c_[GAIT, coarse]))
    assert 7500 < is_dead.argmax() < 7900


def dead_band(gyro):
    return np.where(abs(gyro) < 0.05, 0, gyro)


def test_a_gyro_with_a_dead_band_may_stand_for_ever_but_not_stop_in_mid_turn():
    for rests in (0, 1):
        vigour = (1 - eased(70, 1)) * (1 - rests * eased(20, 1) * (1 - eased(30, 1)))
        X = np.c_[NOISE[:, :3], dead_band(vigour * np.sin(3 * TIME) + 0.01 * NOISE[:, 3])]
        detector = fitted(X)
        assert not np.isnan(detector.surprise(X)).any()
        for value in (None, 0):
            assert np.isnan(detector.surprise(from_row(X, 6330, [3], value))[6430:]).all()


def parking():
    """The gyro, of which training shows no dead band, reads 0 while the robot stands."""
    moves = (TIME < 70) | (TIME > 80)
    sway = (GAIT - 0.05 * NOISE[:, :3]) * moves[:, None] + 0.05 * NOISE[:, :3]
    return np.c_[sway + np.array([0, 0, 5]), (np.cos(8 * TIME) + 0.05 * NOISE[:, 3]) * moves]


def test_a_gyro_may_read_zero_while_the_robot_is_parked_and_no_longer():
    X = parking()
    detector = fitted(X)
    assert not np.isnan(detector.surprise(X)).any()
    is_dead = np.isnan(detector.surprise(from_row(X, 7500, [3])))
    assert 8000 < is_dead.argmax() < 8100
    for column, value in (1, None), (2, 0):
        assert np.isnan(detector.surprise(from_row(X, 7500, [column], value))[7600:]).all()


def test_a_joint_at_rest_may_take_a_lone_step():
    current = np.round(100 * GAIT[:, 0] * eased(0, 5) * (1 - eased(20, 5) + eased(26, 5)))
    X = np.c_[GAIT, current * (1 - eased(65, 5)) + 30 * (TIME > 70.2)]
    assert not np.isnan(fitted(X).surprise(X)).any()


def test_a_machine_that_rests_in_training_is_still_seen_to_freeze():
    X = np.round(100 * GAIT * np.clip(abs(TIME % 20 - 10) - 3, 0, 1)[:, None] ** 3)
    detector = fitted(X)
    assert not np.isnan(detector.surprise(from_row(X, 7000, [0, 1, 2]))).any()
    assert np.isnan(detector.surprise(from_row(X, 8000, [0, 1, 2]))[8100:]).all()


def test_a_command_may_stay_as_it_is():
    X = pd.DataFrame(from_row(np.c_[GAIT, NOISE[:, 3]], 7000, [3]), columns=[*"abc", "u_cmd"])
    assert not np.isnan(fitted(X).surprise(X)).any()


def test_in_a_plant_a_valve_at_its_stop_is_an_alarm():
    detector = fitted(NOISE, rate=0.1)
    assert (detector.surprise(from_row(NOISE, 7000, [0], 20))[7020:] > 1).all()
    assert np.isnan(detector.surprise(from_row(NOISE, 7000, [0], 0.1))[7020:]).mean() > 0.99


def eventful_log():
    fine = 47 + 1e-3 * np.exp(-TIME / 15)  # In float it soon stands still.
    X = np.column_stack([with_glitches(GAIT, 2), *COLUMNS.values(), fine])
    X = jolted(X, [6500, 8500], 2)
    X[7000:7300, :3], X[7700:7900, 1] = X[7000, :3], 0
    return X


def turning_log():
    X = np.c_[parking(), nameless("pose", eased(62, 1) - eased(85, 1))]
    X[6600, 0], X[7800:8200, 3] = np.nan, 0
    return X


@pytest.mark.parametrize("log", [eventful_log, turning_log])
def test_batch_stream_file_and_c_agree(tmp_path, log):
    X = log()
    rf.save(rf.Monitor(rf.DelayEmbedding(1).fit(X[:99]), fitted(X)), tmp_path / "model.npz")
    monitor, X = rf.load(tmp_path / "model.npz"), X[SPLIT:]
    surprise, levels = monitor.assess(X)
    assert set(levels) == {-1, 0, 1}
    stream = monitor.stream()
    assert [(stream.step(x), stream.level)[1] for x in X] == list(levels)
    _, in_c, levels_in_c = run_header(monitor, X)
    assert np.array_equal(levels_in_c, levels)
    np.testing.assert_allclose(in_c[levels >= 0], surprise[levels >= 0], rtol=0.01, atol=0.01)


def test_the_commands_follow_a_heading_and_name_a_dead_sensor(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    heading = (40 * TIME + 5 * GAIT[:, 0]) % 360
    log = pd.DataFrame(np.c_[TIME, GAIT, heading], columns=["time", "ax", "ay", "az", "theta"])
    log["battery"] = COLUMNS["Battery, in steps of 0.1 V"]
    log[:SPLIT].to_csv("seen.csv", index=False)
    log.loc[8000:, "az"] = 0
    log[SPLIT:].to_csv("later.csv", index=False)
    assert not main(["fit", "seen.csv", "--target", "theta", "--out", "model.npz"])
    assert "Not judged: battery." in " ".join(capsys.readouterr().out.split())
    assert not main(["apply", "model.npz", "later.csv", "--out", "result.csv"])
    assert re.search(r"80\.8\d +89\.99 +unusable +– +az", capsys.readouterr().out)
    result = pd.read_csv("result.csv")
    assert not result["alarm"][:2000].any()
    assert abs((result["theta"] - heading[SPLIT:] + 180) % 360 - 180)[:2000].max() < 3


@pytest.mark.parametrize("name", ["channels", "pipeline"])
def test_a_saved_alarm_gives_its_stored_results(name):
    stored, monitor = np.load(SAVED / f"{name}_results.npz"), rf.load(SAVED / f"{name}.npz")
    np.testing.assert_allclose(monitor.surprise(stored["X"]), stored["surprise"], atol=1e-9)
    np.testing.assert_allclose(monitor.transform(stored["X"]), stored["outputs"], atol=1e-9)


def test_the_score_counts_marked_spans_false_alarms_and_dead_rows(plain):
    monitor = rf.Monitor(rf.DelayEmbedding(1).fit(GAIT), plain)
    X, marks = jolted(GAIT, [1000, 2000, 3000], 3), np.zeros(N)
    marks[1020:1100] = marks[2020:2100] = marks[5000:5100] = 1
    X[8100:, 2] = np.nan
    assert str(score_alarms(monitor, GAIT)) == "0 alarms in 90 s."
    score = score_alarms(monitor, X, falls=marks)
    np.testing.assert_allclose(score.marked[0].delays, [-0.2, -0.2, np.nan], atol=0.011)
    assert "Caught 2 of 3 marked falls, a median 200 ms ahead, with 1 false alarm" in str(score)
    assert "10.0% of the rows are not usable, for x2." in str(score)


def test_a_pipeline_that_ends_in_an_alarm_saves_streams_and_exports(tmp_path):
    steps = rf.DelayEmbedding(2), rf.SFA(3), rf.DisturbanceDetector(100)
    pipeline, X = make_pipeline(*steps).fit(GAIT[:SPLIT]), jolted(GAIT, [7000], 3)[6800:7300]
    rf.save(pipeline, tmp_path / "model.npz")
    monitor, signals = rf.load(tmp_path / "model.npz"), pipeline[:-1].transform(X)
    np.testing.assert_allclose(monitor.transform(X), signals)
    np.testing.assert_allclose(monitor.surprise(X), pipeline[-1].surprise(signals))
    (event,) = monitor.events(X)
    assert event.channels[0] in monitor.outputs
    stream, levels = monitor.stream(), monitor.levels(X)
    assert [(stream.step(x), stream.level)[1] for x in X] == list(levels)
    assert np.array_equal(run_header(pipeline, X)[2], levels)
