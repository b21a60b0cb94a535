"""Loops in which the controller and the old filter decide what is safe."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import reafference as rf
from benchmarks.more_loops import MORE_LOOPS, NEED_THEIR_FILTER, first_order, second_order
from benchmarks.random_loops import random_loop
from reafference.core.corpus import Corpus, Rows
from reafference.filters.loop.controller import fit_controller
from reafference.filters.loop.judging import loop_report
from reafference.filters.loop.learn import LoopStatistics
from reafference.filters.loop.noise import fit_noise
from reafference.sim.loops import (
    DRONE,
    FLEXIBLE_JOINT,
    JOINT,
    Loop,
    best_classic,
    distance,
    holds,
    under_load,
)

BELT, COUPLING, NOTCHED, HEAVY_D = NEED_THEIR_FILTER
QUIET_WHEEL = Loop(
    "quiet wheel",
    250,
    ((-1.36,),),
    ((161,),),
    ((161,),),
    pid=(0.08, 0.215, 0),
    delay=1,
    load=(0.00026, 0.15),
    setpoint=(0.33, 0.3),
    noise=0.0011,
    limit=1,
    cutoff=10,
)


def fit(loop, log, **options):
    return rf.LoopFilter(loop.rate, 0, 1, **options).fit(log)


def stepper(fitted):
    step = fitted.stream().step
    return lambda row: step(row[: fitted.n_features_in_])


def swept(loop, noise=None):
    added = rf.excitation(loop.rate, 20 * (noise or loop.noise))
    return replace(loop, setpoint=(0, 1)).record(30, added=added).log


def identified(log):
    limits = np.array([-np.inf, np.inf])
    return LoopStatistics.of(Corpus([Rows(log)], log.shape[1]), [0], [1], limits).identify()[0]


@pytest.mark.parametrize("loop", [DRONE, JOINT], ids=lambda loop: loop.name)
def test_the_log_shows_its_controller_and_its_old_filter(loop):
    found, cycles = identified(loop.record().log[:, :2]), np.array([10, 30]) / loop.rate
    controller, back = fit_controller(found.evidence, found.plant, []), np.exp(-2j * np.pi * cycles)
    kp, ki, kd = loop.pid
    pid = (kp + ki / loop.rate / (1 - back) + kd * loop.rate * (1 - back)) * back
    np.testing.assert_allclose(controller.response(cycles), pid, rtol=0.25)
    low_pass = signal.sosfreqz(loop.low_pass(loop.cutoff), cycles, fs=1)[1]
    np.testing.assert_allclose(controller.old_filter(cycles), low_pass, rtol=0.15)


@pytest.mark.parametrize("loop", NEED_THEIR_FILTER, ids=lambda loop: loop.name)
@pytest.mark.parametrize("record", [lambda loop: loop.record().log, swept], ids=["lively", "swept"])
@pytest.mark.parametrize("n_columns", [2, 3])
def test_a_loop_that_needs_its_old_filter_holds(loop, record, n_columns):
    assert not holds(loop, None)
    fitted = fit(loop, record(loop)[:, :n_columns], same_row=False)
    for changed in ({}, {"gain": 0.6}, {"gain": 1.5}, {"delay": loop.delay + 1}):
        assert holds(replace(loop, **changed), stepper(fitted))


def swept_without_setpoint(loop):
    return swept(loop, np.hypot(loop.noise, loop.vibration[0] / np.sqrt(2)))[:, :2]


@pytest.mark.parametrize(
    ("seed", "needs_filter"), [(141, True), (1036, False)], ids=["resonant", "little to spare"]
)
def test_a_loop_at_the_edge_holds_at_a_lower_gain(seed, needs_filter):
    loop = random_loop(seed, needs_filter)
    fitted = fit(loop, swept_without_setpoint(loop))
    assert under_load(replace(loop, gain=0.6), stepper(fitted)).max() < 3.05


def test_a_resonance_near_the_crossover_leaves_room_for_a_higher_gain():
    loop = random_loop(5475, needs_filter=True)
    assert holds(replace(loop, gain=1.5), stepper(fit(loop, loop.record().log)))


@pytest.mark.parametrize(
    ("seed", "needs_filter", "record"),
    [
        (39, True, swept_without_setpoint),
        (198, False, swept_without_setpoint),
        (2018, False, lambda loop: loop.record().log[:, :2]),
    ],
    ids=["a notch is too little", "the command would be loud", "the old filter seems too slow"],
)
def test_a_controller_that_shows_poorly_asks_for_the_setpoint(seed, needs_filter, record):
    loop = random_loop(seed, needs_filter)
    with pytest.raises(rf.InputError, match="log the setpoint too"):
        fit(loop, record(loop))


def test_without_the_setpoint_a_slow_low_pass_may_hide_a_derivative_term():
    loop = replace(
        QUIET_WHEEL,
        rate=200,
        dynamics=((-1.47,),),
        drive=((18.05,),),
        disturbance=((18.05,),),
        pid=(0.615, 1.87, 0.0956),
        load=(1.27, 0.361),
        setpoint=(3.68, 0.22),
        noise=0.251,
        limit=8.7,
        cutoff=1.73,
    )
    assert not holds(loop, None)
    log = loop.record(seed=2).log
    with pytest.raises(rf.InputError, match="log the setpoint too"):
        fit(loop, log[:, :2], same_row=False)
    assert holds(loop, stepper(fit(loop, log)))


def test_a_notch_is_kept_only_where_it_is_needed_and_the_page_says_so():
    log = BELT.record().log
    model = fit(BELT, log).model_
    assert "ends in a notch" in loop_report(model, Corpus([Rows(log)], 3)).verdict
    assert not fit(FLEXIBLE_JOINT, FLEXIBLE_JOINT.record().log).model_.axes[0].kept


def test_the_setpoint_shows_a_controller_that_the_noise_does_not():
    loop = replace(HEAVY_D, noise=0.01, load=(0.1, 0.5))
    fitted = fit(loop, loop.record().log)
    assert fitted.model_.axes[0].kept == "old filter" and holds(loop, stepper(fitted))


def test_the_loops_own_peak_is_not_notched_as_a_vibration():
    dynamics = ((0, 1, 0, 0), (-4000, -4.5, 4000, 1.5), (0, 0, 0, 1), (4000, 1.5, -4000, -1.5))
    loop = replace(FLEXIBLE_JOINT, dynamics=dynamics, setpoint=(0.004, 0.8))
    with pytest.raises(rf.InputError, match="stable only by its present filter"):
        fit(loop, loop.record(seed=1).log)


def test_a_real_flights_yaw_peak_is_passed(shared):
    log = np.loadtxt(shared / "data/loops/crazyflie_lively.csv", delimiter=",", skiprows=1)
    [axis] = rf.LoopFilter(507, 3, [7, 8, 9, 10]).fit(log).model_.axes
    assert abs(axis.observer.responses(28 / 507)[0]) > 0.8


def test_neither_distance_is_given_up_for_the_other():
    settings = {"load": (0.51, 1.1), "setpoint": (0.24, 3.2), "noise": 0.01, "cutoff": 182}
    loop = first_order("", 2000, 4.5, 26, 70, pid=(6.1, 68, 0.072), delay=0, limit=1.85, **settings)
    gains = distance(loop, best_classic(loop)) / distance(
        loop, stepper(fit(loop, loop.record(10).log))
    )
    assert gains.min() > 1.2


def test_a_faint_load_is_not_given_up_for_a_quiet_command():
    settings = {"load": (64, 4.4), "setpoint": (1.8, 5), "noise": 0.038, "cutoff": 108}
    pid = (2280, 21_400, 33.6)
    loop = second_order("", 2000, 1070, 16, 3.6, 506, pid=pid, delay=2, limit=7800, **settings)
    assert under_load(loop, stepper(fit(loop, loop.record(20).log[:, :2])))[1] < 1.25


def test_the_tapers_leak_is_not_taken_for_load():
    def load(size):
        found = identified(replace(JOINT, setpoint=(size, 0.8), limit=1e3).record().log)
        return fit_noise(found.spectra, found.as_logged).movement(found.plant, 0.008)

    assert load(1.5) == pytest.approx(load(0.1), rel=0.6)


def test_a_log_that_cannot_show_its_timing_is_refused_unless_told():
    last = QUIET_WHEEL.record().log
    same = np.c_[last[:-1, 0], last[1:, 1], last[:-1, 2]]
    for log, same_row in ((last, False), (same, True)):
        with pytest.raises(rf.InputError, match="log the setpoint too"):
            fit(QUIET_WHEEL, log[:, :2])
        for fitted in (fit(QUIET_WHEEL, log), fit(QUIET_WHEEL, log[:, :2], same_row=same_row)):
            assert fitted.model_.axes[0].plant.delay == pytest.approx(1, abs=0.1)


def test_an_open_timing_is_no_refusal_if_either_way_beats_a_low_pass():
    loop = random_loop(22)
    log = loop.record().log[:, :2]
    assert identified(log).unseen_gain > 0
    assert holds(loop, stepper(fit(loop, log)))


def test_the_logged_loop_is_taken_to_have_been_stable():
    dynamics = ((-11.3, 5, 102_000, 5.3), (9.2, -9.2, -188_000, 0), (-1, 1, 0, 0), (0, 0, 0, -612))
    plant = {"dynamics": dynamics, "drive": ((0, 0, 0, 612),), "disturbance": ((0, 5.3, 0, 0),)}
    signals = {"load": (0.0375, 2.3), "setpoint": (0.185, 0.75), "noise": 0.00087}
    loop = replace(COUPLING, pid=(18.4, 136, 0.0435), cutoff=25.5, **plant, **signals)
    assert holds(loop, stepper(fit(loop, loop.record(seed=2).log[:, :2], same_row=False)))


def test_spikes_do_not_pass_for_a_command_on_the_same_row():
    loop, rng = MORE_LOOPS[4], np.random.default_rng(0)
    spikes = iter((rng.random(40_000) < 0.002) * 30 * loop.noise * rng.normal(size=40_000))
    (b0, b1, b2, _, a1, a2), state = loop.low_pass(loop.cutoff)[0], np.zeros(2)

    def step(row):
        row[0] += next(spikes)
        out = b0 * row[0] + state[0]
        state[:] = b1 * row[0] - a1 * out + state[1], b2 * row[0] - a2 * out
        return out

    assert not fit(loop, loop.run(step, 40, 0).log).model_.same_row


def test_an_open_loops_log_gives_a_filter_for_a_typical_controller():
    command, plant = rf.excitation(DRONE.rate, 0.6), DRONE.discrete()
    noise, load = np.random.default_rng(0).normal(size=(2, len(command)))
    inputs = np.c_[np.r_[0, 0, command[:-2]], signal.lfilter([0.005], [1, -0.994], load)]
    system = plant[:, :2], plant[:, 2:], np.eye(1, 2), np.zeros((1, 2))
    numerators = [signal.ss2tf(*system, k) for k in (0, 1)]
    reading = sum(
        signal.lfilter(b[0], a, x) for (b, a), x in zip(numerators, inputs.T, strict=True)
    )
    log = np.c_[reading + 0.03 * noise, np.r_[0, command[:-1]]]
    loop = replace(DRONE, vibration=(0, 0))
    nearer = distance(loop, best_classic(loop)) / distance(
        loop, stepper(fit(loop, log, same_row=False))
    )
    assert nearer.min() > 2
