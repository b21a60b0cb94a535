"""Finding the columns that are computed from a target."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from reafference.core.corpus import Corpus, Rows
from reafference.experiments.gait.models import steady_walk
from reafference.filters.loop.feedback import find_feedback
from reafference.sim.loops import BALANCER, DRONE, JOINT, QUADCOPTER


def find(columns, targets=(0,), names=None, **options):
    values = np.column_stack(columns)
    return find_feedback(Corpus([Rows(values)], values.shape[1], names), targets, **options)


def wander(hz, order, n_rows=8000, seed=0):
    noise = np.random.default_rng(seed).normal(size=n_rows)
    values = signal.sosfilt(signal.butter(order, hz, fs=200, output="sos"), noise)
    return values / values.std()


@pytest.mark.parametrize("loop", [DRONE, BALANCER, JOINT], ids=lambda loop: loop.name)
@pytest.mark.parametrize("size", [0, 0.1, 1])
@pytest.mark.parametrize("same_row", [False, True])
def test_an_unnamed_command_is_found_with_or_without_the_setpoint(loop, size, same_row):
    run = replace(loop, setpoint=(size * loop.setpoint[0], loop.setpoint[1])).record(20)
    command = np.roll(run.command, -same_row)
    assert find([run.reading, command]).commands == (1,)
    speed = np.diff(run.filtered, axis=0, prepend=0) * loop.rate
    found = find([run.reading, command, run.setpoint, run.filtered, speed])
    assert (found.commands, found.copies) == ((1,), (3, 4))


@pytest.mark.parametrize("size", [0, 1.5])
def test_all_four_motors_are_found_from_one_axis(size):
    log = replace(QUADCOPTER, setpoint=(size, 1.5)).record(20).log
    assert find([log]).computed == (3, 4, 5, 6)
    assert find([log[:, :7]]).commands == (3, 4, 5, 6)


def test_of_all_columns_only_the_reading_has_a_command():
    run = BALANCER.record()
    found = find([run.log, run.movement], targets=range(4))
    assert found.commands_of == {0: (1,), 1: (), 2: (), 3: ()}


def test_a_name_is_a_hint_and_no_proof():
    run, rng = DRONE.record(20), np.random.default_rng(9)
    coarse = run.command + rng.normal(0, 0.3, run.command.shape)
    assert find([run.reading, coarse]).commands == ()
    assert find([run.reading, coarse], names=("gyro", "motor_pwm")).commands == (1,)
    assert find([run.reading, coarse], commands=[1]).commands == (1,)
    assert find([run.reading, coarse], names=("gyro", "motor_rpm")).commands == ()
    assert find([run.reading, rng.normal(size=20_000)], names=("gyro", "motor_pwm")).commands == ()


@pytest.mark.parametrize(("hz", "order"), [(1, 2), (5, 1)])
@pytest.mark.parametrize("speed_noise", [0, 0.05])
def test_sensors_of_one_movement_are_not_computed_from_each_other(hz, order, speed_noise):
    speed, noise = wander(hz, order), np.random.default_rng(1).normal(size=(3, 8000))
    angle = np.cumsum(speed) / 200
    columns = [angle + 0.01 * noise[0], speed + speed_noise * noise[1], angle + 0.01 * noise[2]]
    assert find(columns, targets=[0, 2]).computed == ()


def test_sensors_that_share_a_walkers_impacts_are_not_computed_from_each_other():
    rng = np.random.default_rng(0)
    impacts = (rng.random(8000) < 0.01) * rng.normal(size=8000)
    force = signal.lfilter([1], [1, -0.8], impacts) + 0.3 * wander(2, 1)
    rate = signal.lfilter([0, 1], [1, -0.9], force) + 0.02 * rng.normal(size=8000)
    assert find([rate, force]).computed == ()


def test_what_a_sensor_hub_derives_is_a_copy_and_no_command():
    gyro = wander(2, 2) + 0.1 * np.random.default_rng(1).normal(size=8000)
    smoothed = signal.lfilter([0.02], [1, -0.98], gyro).round(3)
    found = find([gyro, np.cumsum(gyro) / 200, -57.3 * gyro, smoothed, np.gradient(gyro)])
    assert (found.commands, found.copies) == ((), (1, 2, 3, 4))


def test_short_and_constant_columns_have_no_feedback():
    log = BALANCER.record().log
    assert find([log[:50]]).computed == ()
    assert find([np.ones(len(log)), log]).computed == ()


def test_only_amid_steady_noise_is_a_fair_answer_enough():
    rng = np.random.default_rng(1)
    steady, rare = rng.normal(size=8000), rng.normal(size=8000) * (rng.random(8000) < 0.1) * 3.2
    for shocks, expected in ((steady, (1,)), (rare, ())):
        reading = signal.lfilter([1], [1, -0.3], shocks)
        answer = signal.lfilter([0, -1, -1], [1, -0.5], reading + 0.55 * rng.normal(size=8000))
        assert find([reading, answer]).commands == expected


def test_two_noisy_sensors_of_one_shaking_are_not_computed_from_each_other():
    shaking, *noise = np.random.default_rng(0).normal(size=(3, 8000))
    assert find([shaking + 0.25 * noise[0], np.roll(shaking, 1) + 0.25 * noise[1]]).computed == ()


def test_a_walkers_sensors_drive_each_other_but_are_no_commands():
    sensors = steady_walk("unfiltered", 1000).sensors[:2100]
    assert find([sensors], targets=range(sensors.shape[1])).commands == ()


def test_a_command_that_explains_nearly_all_may_leave_a_ragged_rest():
    plant = {"dynamics": ((0, 1, 0), (-3660, -27.6, 53), (0, 0, -775)), "drive": ((0, 0, 775),)}
    signals = {"load": (0.41, 3.5), "setpoint": (0.335, 4.2), "vibration": (0.0032, 210)}
    sensor = {"noise": 0.0011, "quantum": 0, "cutoff": 146}
    loop = replace(JOINT, pid=(60.7, 1760, 1.72), limit=78, **plant, **signals, **sensor)
    assert find([loop.record().log[:, :2]]).commands == (1,)


def test_a_setpoint_is_no_command():
    run = DRONE.record(20)
    assert find([run.reading, run.setpoint]).commands == ()


def test_a_quiet_loops_command_is_found_by_its_plant():
    loop = replace(JOINT, noise=1e-4, quantum=0, load=(0.005, 0.5), cutoff=20, limit=1e3)
    assert find([loop.record(20).log[:, :2]]).commands == (1,)


def test_named_positions_that_only_set_a_current_close_no_loop():
    position = wander(1, 2)
    current = 3 * position + 0.05 * np.random.default_rng(1).normal(size=8000)
    assert find([current, np.roll(position, -2)], commands=[1]).commands == ()


def test_a_real_quadcopters_motors_are_found_unnamed(shared):
    log = np.loadtxt(shared / "data/loops/crazyflie_lively.csv", delimiter=",", skiprows=1)
    assert find([log[:, 1:]], targets=[0, 1, 2]).commands == (6, 7, 8, 9)
