from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import reafference as rf
from benchmarks.in_c import run_header
from reafference.alarms.contact import learn
from reafference.alarms.contact.page import contact_section
from reafference.alarms.contact.terms import regress
from reafference.alarms.score import score_marks
from reafference.core.corpus import Corpus, Rows
from reafference.report.page import write_page
from reafference.sim.arm import LENGTHS, MASSES, move_arm

RATE = 50
FULL = "torque", "target", "target_speed"


def arm(seconds=120, n_pushes=0, **options):
    return move_arm(seconds, n_pushes, **{"n_joints": 3, "rate": RATE, "force": 40, **options})


def table(run, *signals):
    return pd.DataFrame(run.columns(*(signals or FULL)))


def fit(X, commands, *marks, rate=RATE):
    return rf.DisturbanceDetector(rate, commands=list(commands)).fit(X, *marks)


def assert_catches(detector, X, marks, share=0.9, seconds=0.25):
    surprise = detector.surprise(X)
    score = score_marks(surprise, marks, detector.rate)
    assert score.share_caught >= share
    assert score.median_delay <= seconds
    assert score.false_alarms == 0
    assert surprise[: np.argmax(marks)].max() < 1


def steps(n_rows, rng, size=1.0, holds=(40, 150)):
    return np.repeat(rng.uniform(-size, size, n_rows), rng.integers(*holds, n_rows))[:n_rows]


def servo(seed, size=1.0, top_speed=np.inf, push=0.0, holds=(40, 150)):
    """The position and target of a springy servo with a delay, and when it is pushed."""
    rng, n = np.random.default_rng(seed), 6000
    target, pushed = steps(n, rng, size, holds), np.arange(n) % 500 // 25 == 14
    position, speed = np.full(n, target[0]), 0.0
    for t in range(2, n):
        pull = 200 * (target[t - 2] - position[t - 1] + push * pushed[t]) - 17 * speed
        speed = min(max(speed + pull / RATE, -top_speed), top_speed)
        position[t] = position[t - 1] + speed / RATE
    return np.c_[position + rng.normal(0, 0.005, n), target], pushed


@pytest.fixture(scope="module")
def detector():
    X = table(arm())
    return fit(X, X.columns[3:])


@pytest.fixture(scope="module")
def pushed():
    return arm(n_pushes=12, seed=1)


def test_the_simulated_arm_holds_its_weight_and_feels_a_push():
    run = move_arm(600, 40, n_joints=2, rate=20)
    reach = LENGTHS[1] * np.sin(run.target[:, 1]) + 0.03 * np.cos(run.target[:, 1])
    rests = np.convolve(run.target_speed.any(axis=1) | run.contact, np.ones(9), "same") == 0
    error = run.torque[rests, 1] + 9.81 * MASSES[1] * reach[rests]
    assert abs(error).max() < 0.5
    assert (run.outside_torque.any(axis=1) == run.contact).all()
    assert 0.8 < abs(run.outside_torque[:, 1]).max() / (20 * LENGTHS[1]) <= 1.01


def test_pushes_are_caught_and_the_residual_is_their_torque(detector, pushed):
    assert_catches(detector, table(pushed), pushed.contact)
    residual = detector.model_.residual(table(pushed))[RATE:]
    assert np.std(residual + pushed.outside_torque[RATE:]) < 0.3 * np.std(pushed.outside_torque)


def test_an_event_names_the_joint_and_lasts_as_long_as_a_slow_squeeze(detector):
    X = table(arm(seconds=40, seed=2))
    X["torque_2"] += np.clip(np.arange(len(X)) / 25 - 20, 0, 30)
    (event,) = detector.events(X)
    assert (event.channels[0], event.stop) == ("torque_2", len(X))


def test_a_nameless_sensor_that_the_commands_explain_feels_a_lasting_load():
    X = servo(1)[0]
    X[:, 0] += np.linspace(0, 0.3, len(X))
    assert fit(servo(0)[0], [1]).events(X)[-1].stop == len(X)


def test_a_jolt_of_the_stated_size_is_about_the_least_that_is_caught(detector):
    X, jolts = table(arm(seconds=60, seed=3)), detector.model_.smallest_jolts
    shape = np.arange(len(X)) % 150 // 5 == 25
    assert np.isinf(jolts[3:]).all()
    for factor, counts in ((0.3, range(3)), (3, range(17, 21))):
        assert (
            len(detector.events(X.assign(torque_1=X.torque_1 + factor * jolts[0] * shape)))
            in counts
        )


@pytest.mark.parametrize(("unit", "name"), [(180 / np.pi, "degrees"), (2048 / np.pi, "4096")])
def test_units_are_found_and_positions_alone_suffice(unit, name, pushed):
    X, new = (np.c_[run.torque / 7, unit * run.target] for run in (arm(), pushed))
    found = fit(X, [3, 4, 5])
    assert all(name in finding for finding in found.model_.findings)
    assert_catches(found, new, pushed.contact)


def test_speeds_are_paired_in_any_order_and_unit():
    run = arm(seconds=40)
    X = np.c_[run.torque, 9.55 * run.target_speed[:, ::-1], run.target]
    assert fit(X, range(3, 9)).model_.findings[:3] == tuple(f"the speed of x{k}" for k in (8, 7, 6))


def test_a_cheap_arm_needs_only_targets_and_positions(pushed):
    found = fit(table(arm(), "position", "target"), [3, 4, 5])
    assert_catches(found, table(pushed, "position", "target"), pushed.contact)


def test_the_servos_error_is_not_taken_to_explain_the_torque(pushed):
    X, new = (np.c_[r.torque, r.target - r.torque / 500, r.target] for r in (arm(), pushed))
    assert_catches(fit(X, range(3, 9)), new, pushed.contact)


def test_commands_that_share_a_large_slow_move_are_no_copies():
    time = np.arange(6000) / RATE
    wiggles = 0.05 * np.sin(time[:, None] * [9, 13])
    noise = np.random.default_rng(0).normal(0, 0.003, 6000)
    X = np.c_[wiggles @ [1, -1] + noise, wiggles + np.sin(time / 5)[:, None]]
    assert fit(X, [1, 2]).model_.residual(X).std() < 0.01


def test_one_wild_command_is_soon_forgotten(detector, pushed):
    X = table(pushed).copy()
    X.iloc[5, 3] = 1e30
    assert detector.surprise(X)[20 * RATE :] == pytest.approx(
        detector.surprise(table(pushed))[20 * RATE :], abs=0.2, rel=0.05
    )


def test_marked_contacts_are_left_out_of_training(pushed):
    seen = arm(n_pushes=20)
    assert_catches(fit(table(seen), range(3, 9), seen.contact), table(pushed), pushed.contact)
    deaf = fit(table(seen), range(3, 9)).surprise(table(pushed))
    assert score_marks(deaf, pushed.contact, RATE).share_caught < 0.5


def test_a_few_contacts_that_nobody_marked_are_left_out_too(pushed):
    assert_catches(fit(table(arm(n_pushes=4)), range(3, 9)), table(pushed), pushed.contact)


def test_a_load_that_comes_all_the_time_is_part_of_the_work():
    X = servo(0)[0]
    X[np.arange(len(X)) % 300 // 20 == 9, 0] += 0.1
    assert fit(X, [1]).events(X) == []


@pytest.mark.parametrize("pace", [0.3, 1.7, 4])
def test_another_pace_is_no_alarm(detector, pace):
    assert detector.events(table(arm(pace=pace, seed=4))) == []


def test_a_short_log_gives_a_duller_alarm_but_no_false_one():
    found = fit(table(arm(seconds=25, n_joints=6)), range(6, 18))
    assert found.events(table(arm(seconds=200, n_joints=6, seed=5))) == []


@pytest.mark.parametrize("top_speed", [np.inf, 3])
def test_a_commanded_step_of_any_size_is_no_alarm(top_speed):
    found = fit(servo(0, top_speed=top_speed)[0], [1])
    assert_catches(found, *servo(1, top_speed=top_speed, push=0.15))
    for size, holds in ((0.05, (40, 150)), (3, (40, 150)), (30, (1100, 1300))):
        assert found.events(servo(2, size, top_speed, holds=holds)[0]) == []


def test_a_servo_that_a_load_slows_may_take_longer():
    found = fit(servo(0, top_speed=3)[0], [1])
    assert found.events(servo(2, 30, top_speed=2.4, holds=(1400, 1500))[0]) == []


def test_a_linear_servo_is_foreseen_far_beyond_training():
    found, X = fit(servo(0)[0], [1]), servo(1, size=10)[0]
    assert found.model_.residual(X).std() < 0.01 * X.std()


def test_exact_logs_do_not_make_a_hair_trigger():
    def exact(seed):
        target = np.sin(np.arange(6000) / 47 + seed)
        return np.c_[2 * target, target]

    X = exact(1)
    X[3000:, 0] += 0.002
    assert fit(exact(0), [1]).events(X) == []


def test_a_motor_that_was_silent_at_rest_may_hum_a_little():
    def motor(seed, hum):
        rng = np.random.default_rng(seed)
        speed = (steps(9000, rng, holds=(150, 300)) > -0.4) * 1.0
        return np.c_[speed + rng.normal(0, 0.1 * speed + hum), speed]

    assert fit(motor(0, 0), [1]).events(motor(1, 0.04)) == []


def test_a_day_with_a_little_more_noise_and_load_is_no_alarm():
    def day(seed, noise, load):
        rng = np.random.default_rng(seed)
        target = np.sin(np.arange(30_000) / 50)
        return np.c_[target + load + rng.normal(0, noise, len(target)), target]

    assert fit(day(0, 0.1, 0), [1]).events(day(1, 0.12, 0.07)) == []


def test_a_slow_drift_does_not_pass_for_the_commands_effect():
    rng = np.random.default_rng(0)
    walks = rng.normal(0, 0.1, (21, 2001)).cumsum(axis=1)
    pairs = np.stack([walks[:, 1:], walks[:, :-1]], axis=1)
    noise = rng.normal(size=2001)
    pairs[0] += 0.3 * np.array([noise[1:], noise[:-1]])
    found = regress(pairs[:20], pairs[:1] + 10 * pairs[20], [(k,) for k in range(20)], [], [0])
    assert found.weights.mean(axis=0)[0, 0] == pytest.approx(1, abs=0.3)


def test_a_command_that_never_moved_in_training_raises_nothing_when_it_does():
    found = fit(servo(0, size=0)[0], [1])
    assert_catches(found, *servo(1, size=0, push=0.1))
    assert found.events(servo(1)[0]) == []


def test_a_loops_motor_command_does_not_explain_the_load_away():
    def loop(seed, load):
        rng, n = np.random.default_rng(seed), 6000
        setpoint, loaded = steps(n, rng), np.arange(n) % 500 // 30 == 12
        X, x, speed, slow = np.zeros((n, 3)), setpoint[0], 0.0, setpoint[0]
        for t, noise in enumerate(rng.normal(0, 0.003, n)):
            motor = 40 * (setpoint[t] - x - noise) - 200 * (x + noise - slow)
            X[t], slow = (x + noise, setpoint[t], motor), slow + 0.5 * (x + noise - slow)
            speed += (motor - speed + load * loaded[t]) / RATE
            x += speed / RATE
        return X, loaded

    found = fit(loop(0, 0)[0], [1, 2])
    assert found.model_.findings[1].startswith("not used")
    assert_catches(found, *loop(1, 3), seconds=0.4)


def test_a_rovers_odometer_and_heading_are_judged_by_their_change():
    def rover(seed, drag):
        rng, n = np.random.default_rng(seed), 8000
        drive, dragged = np.c_[steps(n, rng), steps(n, rng)] + 0.4, np.arange(n) % 500 // 30 == 12
        push = drive - drag * dragged[:, None] + rng.normal(0, 0.02, (n, 2))
        way, turn = lfilter([0.2], [1, -0.8], push, axis=0).cumsum(axis=0).T / RATE
        return np.c_[
            way, np.degrees(turn) % 360, np.round(12 - np.arange(n) / 9e3, 1), drive
        ], dragged

    found = fit(rover(0, 0)[0], [3, 4])
    assert found.model_.sensor_names == ("x0 per second", "x1 per second")
    assert_catches(found, *rover(1, 0.3))


def test_a_walker_may_start_stop_and_change_its_pace():
    def walker(seed, push):
        rng, n = np.random.default_rng(seed), 9000
        command = (1.5 * abs(steps(n, rng, holds=(250, 600)))).round(0) * 0.7
        vigour, pushed = lfilter([0.06], [1, -0.94], command), np.arange(n) % 500 // 8 == 50
        phase = np.cumsum(0.12 + 0.08 * vigour)
        sway = vigour[:, None] * np.c_[np.sin(phase), np.cos(2 * phase), np.cos(phase)]
        return np.c_[sway + rng.normal(0, 0.05, (n, 3)) + push * pushed[:, None], command], pushed

    assert_catches(fit(walker(0, 0)[0], [3]), *walker(1, 0.5), seconds=0.06)


def test_a_channel_that_drifts_by_itself_raises_no_lasting_alarm():
    def warming(X):
        return np.c_[X, np.cumsum(np.random.default_rng(0).normal(0.001, 0.01, len(X)))]

    assert fit(warming(servo(0)[0]), [1]).events(warming(servo(1)[0]) + np.array([0, 0, 500])) == []


def test_a_nameless_heading_and_a_command_that_was_not_given_are_no_lasting_alarm():
    def log(seed, turn):
        heading = np.random.default_rng(2).normal(0, 0.01, 6000) + turn * (np.arange(6000) > 1000)
        other = np.sin(np.arange(6000) / 9) + turn * (np.arange(6000) > 3000)
        return pd.DataFrame(np.c_[servo(seed)[0], heading, other], columns=[*"xuh", "fan_cmd"])

    (event,) = fit(log(0, 0), ["u"]).events(log(1, 0.5))
    assert event.stop < 1050


def test_a_slow_plant_with_few_rows_works():
    def plant(seed, leak):
        rng = np.random.default_rng(seed)
        valve = steps(1500, rng, holds=(20, 60))
        flow = lfilter([0, 0.2], [1, -0.8], valve) - leak * (np.arange(1500) >= 1000)
        return np.c_[flow + rng.normal(0, 0.02, 1500), valve]

    found = rf.DisturbanceDetector(1 / 60, 0.01, commands=1).fit(plant(0, 0))
    assert 1000 <= found.events(plant(1, 0.3))[0].start <= 1005


def test_saved_streamed_and_in_c_it_gives_the_same(detector, pushed, tmp_path):
    X = table(pushed).iloc[:1500].copy()
    X.iloc[[200, 700, 701, 702], 4] = np.nan
    rf.save(rf.Monitor(rf.DelayEmbedding(1).fit(X[:99]), detector), tmp_path / "arm.npz")
    monitor, stream = rf.load(tmp_path / "arm.npz"), detector.stream()
    surprise, levels = monitor.assess(X)
    assert set(levels) == {-1, 0, 1}
    assert (levels[201:400] == 0).all()
    np.testing.assert_allclose(detector.surprise(X), surprise)
    np.testing.assert_allclose([stream.step(x) for x in X.to_numpy()], surprise, atol=1e-8)
    np.testing.assert_array_equal(run_header(monitor, X.to_numpy())[2], levels)


def test_many_logs_workers_and_a_thin_sample_give_the_same_alarm(pushed, monkeypatch):
    monkeypatch.setattr(learn, "SAMPLE_ROWS", 2000)
    logs = [table(arm(seconds=20, seed=10 + k)).to_numpy() for k in range(10)]
    many = rf.DisturbanceDetector(RATE, commands=list(range(3, 9)))
    many.fit_corpus(Corpus([Rows(log) for log in logs], 9, n_jobs=2))
    one = fit(np.vstack(logs), range(3, 9), None, np.arange(10).repeat(1000))
    X = table(pushed).to_numpy()
    np.testing.assert_allclose(many.surprise(X), one.surprise(X), 1e-3, 1e-3)
    assert_catches(many, X, pushed.contact)


def test_a_product_of_three_signals_is_found_among_many():
    signals = np.random.default_rng(0).normal(0.5, 1, (10, 2, 600))
    sensor = 3 * signals[1] * signals[4] * signals[7] - signals[2] + 5
    found = regress(signals, sensor[None], [(k,) for k in range(10)], [0] * 10, [0])
    weights = dict(zip(found.terms, found.weights.mean(axis=0)[0].round(2), strict=True))
    assert {term: w for term, w in weights.items() if w} == {(1, 4, 7): 3, (2,): -1}
    np.testing.assert_allclose(found.offsets, 5, atol=0.01)


def test_the_page_shows_each_joint_and_what_was_caught(detector, pushed, tmp_path):
    X = table(pushed)
    corpus = Corpus([Rows(X.to_numpy(), pushed.contact)], 9, tuple(X), has_y=True)
    section = contact_section(detector.model_, corpus)
    verdict, figure, _, sensors, commands = section.parts
    assert str(score_marks(detector.surprise(X), pushed.contact, RATE)) in verdict
    assert [axes.get_title("left") for axes in figure.axes] == [row[0] for row in sensors.rows]
    assert ("target_speed_2", "the speed of target_2") in commands.rows
    write_page(tmp_path / "page.html", "Arm", [section])


def test_scores_keep_recordings_apart_and_forgive_the_aftermath():
    surprise, marks = np.zeros((2, 2000))
    marks[[*range(900, 1000), *range(1020, 1080), *range(1300, 1350), 1360, 1800]] = 1
    surprise[[1005, 1310, 1440, 1600, 1650]] = 2
    score = score_marks(surprise, marks, 100, np.arange(2000) >= 1000)
    np.testing.assert_equal(score.delays, (np.nan, 0.1))
    assert score.false_alarms == 1


@pytest.mark.parametrize(
    ("rows", "commands", "marks", "message"),
    [
        (6000, [0, 1], None, "nothing is left to watch"),
        (50, [1], None, "too little calm movement"),
        (10, [1], None, "calm rows"),
        (6000, [1], np.ones(6000), "calm rows"),
    ],
)
def test_logs_that_cannot_serve_are_named(rows, commands, marks, message):
    with pytest.raises(rf.InputError, match=message):
        fit(servo(0, holds=(3, 6))[0][:rows], commands, marks)


def test_a_saved_alarm_for_contacts_and_falls_gives_its_results():
    folder = Path(__file__).parent / "format_2"
    monitor, kept = (
        rf.load(folder / "contact_fall.npz"),
        np.load(folder / "contact_fall_results.npz"),
    )
    for alarm, name in zip(monitor.alarms, ("contact", "fall"), strict=True):
        np.testing.assert_allclose(alarm.surprise(kept["X"]), kept[name], 1e-7, 1e-9)
    np.testing.assert_allclose(monitor.disturbance.residual(kept["X"]), kept["residual"], 0, 1e-9)
