"""A log brought to a model's channels, rate and units."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.logs.conform import read_for_model
from reafference.logs.read import read_log
from reafference.logs.results import write_csv
from reafference.logs.scale import Scale, unit_factors
from reafference.sim.recording import Push
from reafference.sim.walking import walk

NAMES = ("acc_x", "acc_y", "acc_z", "gyr_x", "gyr_y", "gyr_z")
GRAVITY = np.array([0, 0, 9.81, 0, 0, 0])
G, DEGREES = 9.80665, 180 / np.pi


def gait(rate=100, seconds=30, vigour=1.0, noise=0.01, seed=0):
    time = np.arange(int(rate * seconds)) / rate
    sway = np.sin(2 * np.pi * 1.3 * time[:, None] + np.arange(6)) * [2, 2, 2, 0.5, 0.5, 0.5]
    return time, GRAVITY + vigour * sway + np.random.default_rng(seed).normal(0, noise, sway.shape)


def inputs_of(values, names=NAMES):
    return Inputs.of(Corpus([Rows(values)], values.shape[1], names), 100.0)


INPUTS = inputs_of(gait()[1])


@pytest.fixture
def conform(tmp_path):
    def conform(time, values, names=NAMES, inputs=INPUTS, **options):
        write_csv(tmp_path / "log.csv", [("time", time), *zip(names, values.T, strict=True)])
        return read_for_model(tmp_path / "log.csv", inputs, **options)

    return conform


def test_channels_match_in_any_order_and_case(conform):
    time, values = gait()
    log = conform(time, values[:, ::-1], [name.upper() for name in NAMES[::-1]])
    np.testing.assert_array_equal(log.values, values)
    assert log.notes == ()


def test_a_missing_channel_is_named_with_near_matches_and_can_be_given(conform):
    time, values = gait()
    names = (*NAMES[:5], "gyro_z")
    with pytest.raises(InputError, match=r"'gyr_z' \(nearest: gyro_z"):
        conform(time, values, names)
    np.testing.assert_array_equal(conform(time, values, names, channels=names).values, values)


def test_a_model_without_names_takes_the_sensors_in_order(conform):
    time, values = gait()
    nameless = inputs_of(values, None)
    assert "by position" in conform(time, values, inputs=nameless).notes[-1]
    with pytest.raises(InputError, match=r"takes 6 channels.*gives 5"):
        conform(time, values[:, :5], NAMES[:5], nameless)


@pytest.mark.parametrize(("rate", "lag"), [(83, 0), (50, 0), (120, 0), (400, 1.5 / 400)])
def test_another_rate_is_resampled_and_the_rows_keep_their_times(conform, rate, lag):
    time, values = gait(rate, noise=0)
    log = conform(time + 1000, values)
    assert log.notes == (f"Resampled from {rate} Hz to 100 Hz.",)
    np.testing.assert_array_equal(log.file_time, time + 1000)
    age = log.file_time - log.time[log.file_rows]
    assert age.min() > -1e-9 and age.max() < 0.01 + 1e-9
    expected = 2 * np.sin(2 * np.pi * 1.3 * (np.arange(len(log.values)) / 100 - lag))
    np.testing.assert_allclose(log.values[1:, 0], expected[1:], atol=0.007)


@given(st.sampled_from([37, 83, 120, 250, 1000]), st.integers(1, 300))
def test_resampling_never_looks_ahead(tmp_path_factory, rate, row):
    path = tmp_path_factory.getbasetemp() / "causal.csv"
    time, values = gait(rate, seconds=400 / rate)
    outputs = []
    for change in (0, 1):
        values[row:] += change
        write_csv(path, [("time", time), *zip(NAMES, values.T, strict=True)])
        log = read_for_model(path, INPUTS, any_scale=True)
        outputs.append(log.values[log.file_rows])
    np.testing.assert_array_equal(outputs[0][:row], outputs[1][:row])
    assert np.all(outputs[0][-1] != outputs[1][-1])


def test_vibration_does_not_alias_and_recordings_stay_apart(conform):
    time, values = gait(400, noise=0)
    values += np.sin(2 * np.pi * 100 * time + 1)[:, None]
    log = conform(time + 60 * (time >= 15), values)
    assert np.bincount(log.groups).tolist() == [1500, 1500]
    assert abs(log.values[:, 3].mean()) < 0.01


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([1 / G] * 3 + [1] * 3, "acc_x, acc_y, acc_z: about 9.81 times smaller"),
        ([1] * 3 + [DEGREES] * 3, "gyr_x, gyr_y, gyr_z: about 57.3 times larger"),
        ([1] * 3 + [1 / DEGREES] * 3, "gyr_x, gyr_y, gyr_z: about 57.3 times smaller"),
        ([1, G, 1, 1, 1, 1], r"training\. acc_y: about 9.81 times larger, as between g and m/s²\."),
        ([1000] * 6, "about 1000 times larger"),
    ],
)
def test_other_units_stop_unless_overridden(conform, factors, message):
    time, values = gait(vigour=1.2, seed=1)
    with pytest.raises(InputError, match=f"{message}.*--any-scale"):
        conform(time, values * factors)
    assert "scale differs" in conform(time, values * factors, any_scale=True).notes[-1]


def test_gravity_shows_the_units_of_a_robot_at_rest(conform):
    time, values = gait(vigour=0)
    assert conform(time, values).notes == ()
    with pytest.raises(InputError, match=r"acc_z: about 9\.81 times smaller"):
        conform(time, values / G)


def flagged(training, values):
    return np.flatnonzero(
        unit_factors(inputs_of(training, None), Scale.of(values, None)) != 1
    ).tolist()


@pytest.mark.parametrize("direction", [0, 90, 180])
def test_a_fall_is_no_change_of_units(direction):
    calm = walk(seconds=20).sensors
    run = walk(seconds=15, seed=1, pushes=[Push(2, 25, direction)], stop_at_fall=False)
    assert run.fell
    for rows in (np.s_[:], np.s_[:350], np.s_[-500:]):
        assert flagged(calm, run.sensors[rows]) == []


def test_real_walks_against_standing_and_pushes(shared):
    def read(name):
        return read_log(shared / f"data/walking/nao_{name}.csv", rate=100).values

    walking, other, pushed, both = map(
        read, ["bouts", "walk_in_place", "standing_pushed", "stand_walk_stand"]
    )
    for training, values in [
        (walking, other),
        (walking, pushed),
        (pushed, walking),
        (walking, pushed[:1400]),
        (both, both[:1000]),
        (both[:1000], both),
    ]:
        assert flagged(training, values) == []
    assert flagged(walking, other / [G, G, G, 1, 1, 1]) == [0, 1, 2]
    assert flagged(walking, other * [1, 1, 1, DEGREES, DEGREES, DEGREES]) == [3, 4, 5]


def test_a_channel_that_was_constant_in_training_may_be_absent(conform):
    time, values = gait()
    values[:, 5] = 2
    log = conform(time, values[:, :5], NAMES[:5], inputs_of(values))
    np.testing.assert_array_equal(log.values, values)
    assert (log.channels, log.notes) == (NAMES, ("Did without gyr_z: constant in training.",))


def test_marks_and_a_reference_with_holes_come_beside_the_channels(conform):
    time, values = gait(83)
    truth = np.where(abs(time - 5) < 1, np.nan, np.sin(time))
    table = np.column_stack([values, truth, time > 20])
    log = conform(time, table, (*NAMES, "truth", "down"), y=["down", "truth"])
    assert log.file_usable.all() and log.values.shape[1] == 6
    assert set(log.y[:, 0]) == {0, 1} and np.isnan(log.y[500, 1])
    np.testing.assert_allclose(log.y[700:, 1], np.sin(log.time[700:]), atol=1e-4)


@pytest.mark.parametrize(("rate", "n_lost"), [(100, 3), (83, 0), (400, 0)])
def test_nothing_is_interpolated_across_a_seam_a_flip_or_a_mark(conform, rate, n_lost):
    def body(time):
        half = 2 * time
        turn = np.column_stack([np.cos(half), np.sin(half)[:, None] * [0.1, 0.3, 0.9**0.5]])
        return np.column_stack([(229 * time) % 360, turn * np.sign(turn[:, :1]), np.sin(time)])

    time = np.arange(20 * rate) / rate
    values, names = body(time), ("yaw", "qw", "qx", "qy", "qz", "x")
    inputs = inputs_of(values, names)
    seams = np.flatnonzero((np.diff(values[:, 0]) < 0) | (np.abs(np.diff(values[:, 4])) > 1))
    values[[50, 51], 5] = -9999
    values[seams[::2, None] + np.arange(n_lost)] = np.nan
    kept = np.delete(np.arange(len(time)), (seams[1::2, None] + np.arange(n_lost)).ravel())
    log = conform(time[kept], values[kept], names, inputs, any_scale=True)
    true = body(log.time)
    assert np.abs((log.values[:, 0] - true[:, 0] + 180) % 360 - 180).max() < 8
    assert np.abs(np.sum(log.values[:, 1:5] * true[:, 1:5], axis=1)).min() > 0.99
    assert np.all((log.values[:, 5] == -9999) | (np.abs(log.values[:, 5]) <= 1))


def test_a_battery_or_a_heading_may_have_another_level_but_an_angle_no_other_unit(conform):
    time, values = gait()
    names, noise = (
        (*NAMES, "battery", "heading"),
        np.random.default_rng(0).normal(0, 0.01, len(time)),
    )

    def robot(charge, heading):
        return np.column_stack([values, np.round(charge - time / 30, 1), heading + noise])

    def trained(table):
        return Inputs.classified(Corpus([Rows(table)], 8, names), 100.0)

    assert conform(time, robot(94, 90), names, trained(robot(10, 9.2))).notes == ()
    turning = 60 * time % 360
    with pytest.raises(InputError, match=r"heading: about 57\.3 times smaller"):
        table = robot(10, turning)
        conform(time, table / [*[1] * 7, DEGREES], names, trained(table))


def test_a_clock_with_no_unit_gets_the_one_that_gives_the_model_s_rate(conform):
    values = gait()[1]
    inputs = Inputs.of(Corpus([Rows(values)], 6, NAMES), 10_000.0)
    assert conform(100 * np.arange(len(values)), values, inputs=inputs).notes == ()
