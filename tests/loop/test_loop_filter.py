"""The filter in its loop. The plants are known, so the answers are too."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import reafference as rf
from reafference.core.corpus import Corpus, Rows
from reafference.sim.loops import (
    BALANCER,
    DRONE,
    FLEXIBLE_JOINT,
    JOINT,
    LOOPS,
    QUADCOPTER,
    Loop,
    best_classic,
    distance,
    holds,
    under_load,
)

WHEEL = Loop(
    "wheel", 100, ((-3,),), ((60,),), ((60,),), (0.3, 2, 0), 0, (0.05, 0.3), (5, 0.5), 0.1, 20, 12
)


def fit(loop, log=None, **options):
    log = loop.record().log if log is None else log
    return rf.LoopFilter(loop.rate, loop.targets, loop.commands, **options).fit(log)


@cache
def usual(name):
    return fit(LOOPS[name])


def true_response(loop, hz):
    """From the last command sent to the first axis."""
    plant, z = loop.discrete(), np.exp(2j * np.pi * np.asarray(hz) / loop.rate)
    n = len(plant)
    each = [np.linalg.solve(at * np.eye(n) - plant[:, :n], plant[:, n])[0] for at in z]
    return each * z ** (1.0 - loop.delay)


def plant_error(loop, fitted, hz):
    found = fitted.model_.axes[0].plant.response(np.divide(hz, loop.rate))
    return abs(found / true_response(loop, hz) - 1).max()


def gains(loop, fitted):
    return distance(loop, best_classic(loop)) / distance(loop, fitted.stream().step)


@pytest.mark.parametrize("name", LOOPS)
def test_beats_the_best_classic_filter_and_keeps_its_margins(name):
    loop, fitted = LOOPS[name], usual(name)
    assert (gains(loop, fitted) > [1.8, 4]).all()
    assert under_load(loop, fitted.stream().step)[1] < 1.3
    for changed in ({"gain": 0.6}, {"gain": 1.5}, {"delay": loop.delay + 1}):
        assert holds(replace(loop, **changed), fitted.stream().step)


@pytest.mark.parametrize(
    ("loop", "hz"),
    [
        (DRONE, [2, 10, 30]),
        (JOINT, [2, 8, 25]),
        (FLEXIBLE_JOINT, [3, 10, 14, 25]),
        (WHEEL, [1, 20]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_finds_the_true_plant(loop, hz):
    assert plant_error(loop, fit(loop), hz) < 0.05


def test_a_long_delay_is_found():
    loop = replace(WHEEL, delay=30, pid=(0.03, 0.08, 0), noise=0.02, load=(0.005, 0.3))
    assert fit(loop).model_.axes[0].plant.delay == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize("loop", [JOINT, WHEEL], ids=lambda loop: loop.name)
def test_either_way_of_logging_the_command_gives_the_same_filter(loop):
    log = loop.record().log
    same_row = np.c_[log[:-1, 0], log[1:, 1], log[:-1, 2]]
    last, same = fit(loop, log), fit(loop, same_row)
    assert (last.model_.same_row, same.model_.same_row) == (False, True)
    assert np.std(last.transform(log) - same.transform(log)) < 0.1 * np.std(
        last.transform(log) - log[:, :1]
    )
    np.testing.assert_array_equal(same.model_.as_sent(same_row)[1:], log[1:-1])


def test_each_axis_gets_its_own_mix_even_if_the_throttle_never_moved():
    for fitted in (usual("quadcopter"), fit(replace(QUADCOPTER, throttle=(0, 1), limit=99))):
        for axis, signs in zip(fitted.model_.axes, np.transpose(QUADCOPTER.mixer), strict=True):
            np.testing.assert_allclose(
                axis.plant.mix * np.sign(axis.plant.mix @ signs), signs, atol=0.17
            )


def shaken(loop, size, hz):
    """A log with a vibration whose frequency does not wander."""
    low_pass, state = loop.low_pass(loop.cutoff), np.zeros((1, 2))
    tone = size * np.sin(2 * np.pi * hz / loop.rate * np.arange(int(40 * loop.rate)))
    (b0, b1, b2, _, a1, a2), ticks = low_pass[0], iter(tone)

    def step(row):
        row[0] += next(ticks)
        out = b0 * row[0] + state[0, 0]
        state[0] = b1 * row[0] - a1 * out + state[0, 1], b2 * row[0] - a2 * out
        return out

    return loop.run(step, 40, 0).log


def test_a_steady_vibration_is_notched_and_not_taken_for_a_resonance():
    axis = fit(JOINT, shaken(JOINT, 0.01, 61)).model_.axes[0]
    assert axis.plant.order == 3
    assert min(abs(np.subtract(axis.vibrations, 61))) < 2
    assert abs(axis.observer.responses(61 / JOINT.rate)[0]) < 0.01
    assert axis.bandwidth < 1.5 * usual("joint").model_.axes[0].bandwidth


def test_a_sensors_own_low_pass_does_not_hide_its_noise():
    run = DRONE.record()
    run.log[:, 0] = run.movement[:, 0] + signal.lfilter(
        *signal.butter(4, 0.2), (run.reading - run.movement)[:, 0]
    )
    bandwidth = fit(DRONE, run.log).model_.axes[0].bandwidth
    assert bandwidth == pytest.approx(usual("drone").model_.axes[0].bandwidth, rel=0.2)


def test_a_log_at_half_the_loops_rate_still_shows_the_plant():
    """The commands then know of noise that the log does not show."""
    log = replace(DRONE, setpoint=(0.3, 1.5), vibration=(0, 0), cutoff=200).record(80).log
    log[:, 0] = signal.lfilter(*signal.butter(2, 0.3), log[:, 0])
    plant = rf.LoopFilter(500, 0, 1).fit(log[::2]).model_.axes[0].plant
    assert abs(plant.response(8 / 500)) == pytest.approx(
        abs(true_response(DRONE, [8])[0]), rel=0.15
    )


@pytest.mark.parametrize("loop", [DRONE, BALANCER], ids=lambda loop: loop.name)
def test_a_log_without_load_does_not_leave_the_filter_deaf_to_one(loop):
    fitted = fit(loop, replace(loop, load=(0, 1)).record(20).log)
    assert under_load(loop, fitted.stream().step)[1] < 1.3
    assert under_load(replace(loop, gain=0.6), fitted.stream().step).max() < 2.7


def test_dry_friction_and_saturation():
    loop = replace(JOINT, friction=0.15, limit=3)
    fitted = fit(loop)
    assert (gains(loop, fitted) > 2).all() and holds(loop, fitted.stream().step)


def test_commands_that_are_logged_before_they_saturate_are_clipped():
    loop = replace(JOINT, limit=3)
    log = loop.record().log
    wanted = log.copy()
    wanted[abs(log[:, 1]) == 3, 1] *= 2
    np.testing.assert_allclose(
        fit(loop, wanted, limits=(-3, 3)).transform(wanted),
        fit(loop, log).transform(log),
        atol=1e-6,
    )


def test_smoothness_trades_noise_against_load():
    noise = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 0, 0]
    fits = [fit(DRONE, smoothness=0.5), usual("drone"), fit(DRONE, smoothness=2)]
    assert (np.diff([one.transform(noise).std() for one in fits]) < 0).all()
    assert (np.diff([under_load(DRONE, one.stream().step)[1] for one in fits[1:]]) > 0).all()


def test_derivative_and_ahead_follow_the_true_movement():
    run, n = JOINT.record(10, seed=3), 3
    speed = np.gradient(run.movement[:, 0]) * JOINT.rate
    derivative = fit(JOINT, derivative=True)
    assert derivative.get_feature_names_out().tolist() == ["x0_dot"]
    assert np.std(derivative.transform(run.log)[:, 0] - speed) < 0.3 * np.std(
        np.diff(run.log[:, 0]) * JOINT.rate - speed[1:]
    )
    ahead = fit(JOINT, ahead=n / JOINT.rate).transform(run.log)
    assert np.std(ahead[:-n] - run.movement[n:]) < 0.25 * np.std(
        run.movement[:-n] - run.movement[n:]
    )


@pytest.mark.parametrize("seed", range(3))
def test_units_signs_and_offsets_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    scale, offset = rng.choice([-1, 1], 3) * 10 ** rng.uniform(-6, 6, 3), rng.normal(0, 50, 3)
    log = BALANCER.record().log
    found = fit(BALANCER, (log + offset) * scale).transform((log + offset) * scale)
    np.testing.assert_allclose(
        found / scale[0] - offset[0], usual("balancer").transform(log), atol=1e-4
    )


def test_an_angle_that_wraps():
    log = JOINT.record().log
    wrapped = np.c_[(log[:, 0] + 2 * np.pi - 0.1) % (2 * np.pi) - np.pi, log[:, 1:]]
    found = fit(JOINT, wrapped, kinds={0: "angle:-pi:pi"}).transform(wrapped)
    assert abs(found).max() <= np.pi
    assert (
        abs(np.angle(np.exp(1j * (found - np.pi + 0.1 - usual("joint").transform(log))))).max()
        < 1e-4
    )


def test_many_short_logs_do_what_none_does_alone():
    logs = [BALANCER.record(4, seed).log + np.array([seed, 0, 0]) for seed in range(20)]
    with pytest.raises(rf.InputError):
        fit(BALANCER, logs[0])
    together = rf.LoopFilter(200, 0, 1).fit_corpus(Corpus([Rows(log) for log in logs], 3))
    assert plant_error(BALANCER, together, [2, 4]) < 0.15
    grouped = rf.LoopFilter(200, 0, 1).fit(np.vstack(logs), groups=np.repeat(range(20), 800))
    np.testing.assert_allclose(grouped.transform(logs[0]), together.transform(logs[0]), atol=1e-6)


def test_names_clones_and_pipelines():
    frame = pd.DataFrame(BALANCER.record().log, columns=["tilt", "motor", "wanted"]).assign(
        volts=12.0
    )
    estimator = clone(rf.LoopFilter(200, "tilt", ["motor"]))
    found = make_pipeline(estimator).fit_transform(frame, np.zeros(len(frame)))
    np.testing.assert_allclose(found, usual("balancer").transform(frame.to_numpy()[:, :3]))
    assert estimator.get_feature_names_out().tolist() == ["tilt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"commands": 0}, "both a target and a command"),
        ({"commands": []}, "at least one command"),
        ({"targets": None}, "at least one target"),
        ({"commands": "motor"}, "'motor' is neither"),
        ({"commands": 3}, "ever changes"),
        ({"targets": 3}, "never changes"),
        ({"limits": (1, -1)}, "limits must be a pair"),
        ({"limits": "high"}, "limits must be a pair"),
        ({"smoothness": 0}, "smoothness must be"),
        ({"ahead": -1}, "ahead must be"),
        ({"ahead": 0.1, "derivative": True}, "not both"),
    ],
)
def test_what_cannot_work_is_named(options, message):
    log = np.c_[BALANCER.record(5).log, np.ones(1000)]
    with pytest.raises(rf.InputError, match=message):
        rf.LoopFilter(**{"rate": 200, "targets": 0, "commands": 1} | options).fit(log)


@pytest.mark.parametrize("n_rows", [1, 2, 70, 300, 5000])
def test_unrelated_columns_are_refused_at_any_length(n_rows):
    with pytest.raises(rf.InputError):
        rf.LoopFilter(100, 0, [1, 2]).fit(
            np.random.default_rng(0).normal(size=(n_rows, 3)).cumsum(0)
        )


def test_follows_those_of_scikit_learns_conventions_that_need_no_fit_to_noise():
    for check in (
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_transformers_unfitted,
    ):
        check("LoopFilter", rf.LoopFilter(200, 0, 1))
    log = BALANCER.record(1).log
    copy = pickle.loads(pickle.dumps(usual("balancer")))
    np.testing.assert_array_equal(copy.transform(log), usual("balancer").transform(log))


def test_commands_whose_timing_is_smeared_in_the_log_still_show_the_plant():
    log = replace(DRONE, setpoint=(0.1, 1.5), vibration=(0, 0), cutoff=250, noise=0.1).record().log
    log[:, 1] = 0.9 * log[:, 1] + 0.1 * np.roll(log[:, 1], -3)
    plant = fit(DRONE, log).model_.axes[0].plant
    assert abs(plant.response(0.008)) == pytest.approx(abs(true_response(DRONE, [8])[0]), rel=0.25)


def test_the_observer_outruns_an_unstable_pole():
    axis = fit(BALANCER, replace(BALANCER, load=(0, 1)).record().log).model_.axes[0]
    assert 2 * np.pi * axis.bandwidth > 4 * np.sqrt(30)


def test_without_a_derivative_term_the_movement_is_not_given_up_for_a_quiet_command():
    assert gains(WHEEL, fit(WHEEL))[1] > 1.0
