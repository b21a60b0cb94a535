from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import reafference as rf
from tests.filters.signals import gait, reference, rms


def encoder(rate=200, seconds=40, count=0.02):
    """A coarse encoder's readings (rows, 1), and the true speed."""
    turns = 2 * np.pi * np.array([0.3, 0.71, 1.7]) * np.arange(seconds * rate)[:, None] / rate
    position, speed = (
        np.sin(turns) @ [1, 0.4, 0.15],
        np.cos(turns) @ [0.3, 0.284, 0.255] * 2 * np.pi,
    )
    return count * np.round(position / count)[:, None], speed


def best_differenced_butterworth(X, speed, rate=200):
    steps = np.diff(X[:, 0], prepend=X[0, 0]) * rate
    filters = [butter(order, hz, fs=rate) for order in (1, 2) for hz in np.geomspace(2, 90, 20)]
    return min(rms((lfilter(*ba, steps) - speed)[-2000:]) for ba in filters)


@pytest.mark.parametrize("count", [0.005, 0.02, 0.06])
@pytest.mark.parametrize("has_truth", [False, True])
def test_speed_from_an_encoder_beats_every_differenced_butterworth(count, has_truth):
    X, speed = encoder(count=count)
    guided = rf.GuidedFilter(200, derivative=not has_truth)
    y = guided.fit(X[:-2000], speed[:-2000] if has_truth else None).transform(X)[:, 0]
    assert 1.6 * rms((y - speed)[-2000:]) < best_differenced_butterworth(X, speed)


def test_the_stairs_of_a_slow_encoder_are_not_taken_for_movement():
    X, speed = encoder(rate=2000, seconds=10, count=0.1)
    assert (
        rms(rf.GuidedFilter(2000, derivative=True).fit_transform(X)[2000:, 0] - speed[2000:]) < 0.5
    )


def test_a_wheel_that_stops_and_starts_is_followed_as_well_as_by_a_butterworth():
    rng = np.random.default_rng(0)
    speed = reference(np.repeat([5.0, 3, 1, 0, 0, 5, 3, 5, 0, 1, 5, 3], 600), 200, 1)
    X = ((speed.cumsum() - speed / 2) / 200 + rng.normal(0, 0.01, len(speed)))[:, None]
    y = rf.GuidedFilter(200, derivative=True).fit(X[:-2000]).transform(X)[:, 0]
    assert rms((y - speed)[-2000:]) < best_differenced_butterworth(X, speed)


@given(st.floats(-1e3, 1e3))
def test_a_constant_speed_comes_out_exactly(speed):
    model = speed_filter()
    X = np.tile([0.0, 3, -2], (200, 1))
    X[:, 0] = 7 + speed * np.arange(200) / 100
    np.testing.assert_allclose(model.volterra.transform(X)[110:], speed, atol=1e-8)
    np.testing.assert_allclose(model.transform(X)[-1], speed, rtol=1e-4, atol=1e-8)
    assert model.outputs == ("x0_dot",)


@cache
def speed_filter():
    return rf.GuidedFilter(100, 3, 0, derivative=True).fit(gait(noise=0.02)).model_


@pytest.mark.parametrize("ahead", [0.05, 0.125])
def test_looking_ahead_cancels_a_delay(ahead):
    X, rows = gait(6000, noise=0.1), np.arange(6000)
    later = np.interp(rows + 100 * ahead, rows, reference(X[:, 0]))
    now, early = (
        rf.GuidedFilter(100, 3, 0, ahead=seconds).fit(X[:4000]).transform(X)[:, 0]
        for seconds in (0, ahead)
    )
    assert 3 * rms((early - later)[4000:-50]) < rms((now - later)[4000:-50])


def test_a_truth_takes_its_value_at_rest_from_the_one_channel_that_measures_it():
    truth, rng = gait(noise=0)[:, 0], np.random.default_rng(0)
    X = np.column_stack([50 * truth + rng.normal(20, 5, 4000), rng.normal(size=4000).cumsum()])
    fitted = rf.GuidedFilter(100).fit(X, truth)
    assert fitted.stream().step([120, 1e6]) == pytest.approx([2], rel=0.02)
    assert rms(fitted.transform(X)[:, 0] - truth) < 0.07


def test_a_truth_that_no_mix_stands_for_is_learned_without_limits_or_fade():
    X = gait(noise=0.01)[:, :1]
    blend = X[:, 0] + 10 * np.gradient(gait(noise=0)[:, 0])
    fitted = rf.GuidedFilter(100, 3).fit(X, blend)
    assert rms((fitted.transform(X)[:, 0] - reference(blend))[100:]) < 0.08


def test_a_truth_behind_a_noisy_sensor_is_still_guarded_by_the_fade():
    truth, X = gait(noise=0)[:, 0], gait(noise=0.02)[:, :2]
    X[:, 0] += np.random.default_rng(1).normal(0, 0.6, 4000)
    X[:, 1] += np.random.default_rng(2).normal(0, 0.6, 4000)
    fitted = rf.GuidedFilter(100).fit(X, truth)
    X[2000:, 1] *= 1000
    assert rms(fitted.transform(X)[2000:, 0] - truth[2000:]) < 0.5


def test_a_noisy_y_keeps_the_cutoff_of_its_movement():
    X = gait()
    assert rf.GuidedFilter(100).fit(X, X[:, 0] - X[:, 1]).cutoff_ == pytest.approx(3, rel=0.15)


def test_a_reference_that_wraps_is_refused():
    X = gait()
    with pytest.raises(rf.InputError, match="wraps from 0 to 360"):
        rf.GuidedFilter(100).fit(X, (np.arange(4000) + X[:, 0]) % 360)


@pytest.mark.parametrize("classes", [[0, 1], [0.0, 2.0], [False, True], ["down", "up"]])
def test_class_labels_in_a_pipeline_are_no_target(classes):
    X = gait()
    labels = np.take(classes, (reference(X[:, 0]) > 0).astype(int))
    pipeline = make_pipeline(rf.GuidedFilter(100), RidgeClassifier()).fit(X, labels)
    np.testing.assert_array_equal(pipeline[0].transform(X), rf.GuidedFilter(100).fit_transform(X))


def test_a_coarse_signal_of_whole_numbers_is_a_target_and_many_classes_are_not():
    X = gait()
    counts = np.round(10 * reference(X[:, 0]))
    assert rf.GuidedFilter(100).fit(X, counts).model_.outputs == ("y",)
    for classes in np.arange(len(X)) * 20 // len(X), np.arange(len(X)) // 10 * 7 % 20:
        assert not rf.GuidedFilter(100).fit(X, classes).model_.has_reference


@pytest.mark.parametrize("name", ["guided_ahead", "guided_speed"])
def test_a_file_of_format_2_gives_its_stored_results(name):
    folder = Path(__file__).parent / "format_2"
    stored = np.load(folder / "guided_results.npz")
    found = rf.load(folder / f"{name}.npz").transform(stored["X"])
    np.testing.assert_allclose(found, stored[name], atol=1e-7)
