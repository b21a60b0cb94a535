import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import reafference as rf
from reafference.core import corpus
from tests.filters.signals import gait, reference, rms

LOGS = {
    "gait": lambda rng, n, rate: gait(n, rate, rate / 80, rng.integers(99)),
    "noise-free": lambda rng, n, rate: gait(n, rate, rate / 80, noise=0),
    "white": lambda rng, n, rate: rng.normal(size=(n, 2)),
    "drift": lambda rng, n, rate: rng.normal(size=(n, 1)).cumsum(axis=0),
    "spikes": lambda rng, n, rate: rng.standard_cauchy(size=(n, 3)),
    "switch": lambda rng, n, rate: np.sign(gait(n, rate, rate / 200, noise=0)[:, :2]),
}


@pytest.mark.parametrize("kind", LOGS)
@given(st.sampled_from([10, 64, 100, 400]), st.floats(2.1, 300), st.integers(0, 99))
def test_keeps_its_promises_on_every_log(kind, rate, period, seed):
    rng = np.random.default_rng(seed)
    X = LOGS[kind](rng, 1500, rate)
    fitted = rf.GuidedFilter(rate, rate / period, targets=0).fit(X)
    rest = np.tile(rng.normal(size=X.shape[1]) * 100, (int(4 * period) + 9, 1))
    np.testing.assert_array_equal(fitted.transform(rest)[:, 0], rest[:, 0])
    for size in fitted.model_.inputs.std[0] * np.array([1, -1]):
        stepped = rest.copy()
        stepped[1:, 0] += size
        response = (fitted.transform(stepped)[1:, 0] - rest[0, 0]) / size
        assert response[max(int(0.6 * period), 1) - 1 :].min() >= 0.9
        assert response.max() <= 1.15
        assert response[-1] == pytest.approx(1)


def test_is_causal():
    X = gait()
    fitted = rf.GuidedFilter(100).fit(X)
    np.testing.assert_array_equal(fitted.transform(X[:777]), fitted.transform(X)[:777])


def test_beats_every_exponential_average_on_held_out_rows():
    X = gait(6000)
    x, smooth = X[:, 0], reference(X[:, 0])
    y = rf.GuidedFilter(100, 3, targets=[0]).fit(X[:4000]).transform(X)[:, 0]
    averages = [lfilter([a], [1, a - 1], x) for a in np.linspace(0.05, 1, 40)]
    assert 2 * rms((y - smooth)[4000:]) < min(rms((z - smooth)[4000:]) for z in averages)


def test_smooths_a_mix_given_as_y():
    X = gait(6000)
    mix = 2 * X[:, 0] - X[:, 2] + 5
    fitted = rf.GuidedFilter(100, 3).fit(X[:4000], mix[:4000])
    error = fitted.transform(X)[4000:, 0] - reference(mix)[4000:]
    assert rms(error) < 0.3 * rms(mix - reference(mix))
    assert fitted.stream().step([3, 7, -1]) == pytest.approx([12], abs=1e-9)


def test_a_stride_sees_every_phase_of_a_vibration_that_keeps_step_with_it():
    X = gait(66_000, noise=0.02)[:, :1] + np.sin(np.pi * np.arange(66_000) / 4 + 1)[:, None]
    strided, whole = (rf.GuidedFilter(100, 3).fit(X[:n]).transform(X) for n in (66_000, 16_000))
    assert rms(strided - reference(X)) < 1.05 * rms(whole - reference(X))


def test_too_many_channels_are_refused_before_a_row_is_read():
    class Unread:
        n_rows = 10**6

    with pytest.raises(rf.InputError, match="fewer channels"):
        rf.GuidedFilter(100).fit_corpus(corpus.Corpus([Unread()], 448))


@pytest.mark.parametrize("options", [{}, {"derivative": True}, {"ahead": 0.1}])
def test_what_never_moves_gives_a_finite_filter_or_a_message(options):
    guided, X = rf.GuidedFilter(100, **options), gait(500)
    assert np.isfinite(guided.fit(0 * X).transform(X)).all()
    assert np.ptp(guided.fit(X, np.full(500, 0.5)).transform(X)) == 0
    with pytest.raises(rf.InputError, match="No channel is a sensor that moves"):
        guided.fit(0 * X, X[:, 0])


def test_awkward_channels_change_nothing():
    X = gait() + 1e6 - 1e6
    expected = rf.GuidedFilter(100, 3, 0).fit_transform(X)
    awkward = np.column_stack([X[:, 0] + 1e6, X[:, 1] * 1e-9, X[:, 2] * 1e9])
    y = rf.GuidedFilter(100, 3, 0).fit_transform(awkward)
    np.testing.assert_allclose(y - 1e6, expected, atol=1e-6)
    padded = np.column_stack([X, X[:, 0], np.full(len(X), 0.1)])
    y = rf.GuidedFilter(100, 3).fit_transform(padded)
    assert rms(y[:, 0] - reference(X[:, 0])) < 1.05 * rms(expected[:, 0] - reference(X[:, 0]))
    np.testing.assert_array_equal(y[:, -1], 0.1)


def test_a_log_that_never_moves_gives_a_plain_smoother():
    fitted = rf.GuidedFilter(100, 3).fit(np.ones((500, 2)))
    noise = np.random.default_rng(0).normal(size=(2000, 2))
    assert fitted.transform(noise).std() < 0.6


def test_at_rest_it_is_quieter_than_the_sensor():
    moving = np.arange(9000) < 2000
    noise = np.random.default_rng(1).normal(size=(9000, 3)) * [0.001, 0.02, 0.02]
    X = gait(9000, noise=0.1) * moving[:, None] + noise
    y = rf.GuidedFilter(100, 3, 0).fit(X[:6000]).transform(X)
    assert y[6000:].std() < X[6000:, 0].std()


def test_no_window_crosses_a_join():
    X, groups = gait(), np.repeat([0, 1], 2000)
    shift = 50 * groups[:, None] * np.array([1, -1, 2])
    together = rf.GuidedFilter(100, 3, 0).fit(X + shift, groups=groups)
    y = together.transform(X + shift, groups)[:, 0] - shift[:, 0]
    assert rms(y - reference(X[:, 0])) < 0.2
    np.testing.assert_array_equal(
        together.transform(X, groups)[2000:], together.transform(X[2000:])
    )


def test_blocks_and_threads_change_nothing(monkeypatch):
    X = gait(30_000)
    expected = rf.GuidedFilter(100, 3, 0).fit_transform(X)
    monkeypatch.setattr(corpus, "BLOCK_VALUES", 1000)
    np.testing.assert_allclose(
        rf.GuidedFilter(100, 3, 0, n_jobs=2).fit_transform(X), expected, atol=1e-9
    )


@pytest.mark.parametrize(("rate", "hz"), [(100, 0.6), (100, 2), (1000, 12), (20, 1)])
def test_the_cutoff_follows_the_movement(rate, hz):
    fitted = rf.GuidedFilter(rate, targets=0).fit(gait(40 * rate, rate, hz))
    assert fitted.cutoff_ == pytest.approx(2.5 * hz, rel=0.15)


def test_targets_go_by_name_and_the_file_keeps_names_and_rate(tmp_path):
    frame = pd.DataFrame(gait(), columns=["sway", "pitch", "lift"])
    fitted = rf.GuidedFilter(100, targets=["lift", "sway"]).fit(frame)
    rf.save(fitted, tmp_path / "filter.npz")
    model = rf.load(tmp_path / "filter.npz")
    assert (model.channels, model.rate) == (("sway", "pitch", "lift"), 100)
    assert model.outputs == ("lift", "sway")
    np.testing.assert_array_equal(model.transform(frame), fitted.transform(frame))


@pytest.mark.parametrize(
    ("options", "n_rows", "message"),
    [
        ({"rate": 100}, 40, "40 sample rows.*at least 100"),
        ({"rate": 100, "cutoff": 0.1}, 500, "500 sample rows.*at least 2000"),
        ({"rate": 100, "cutoff": 50}, 500, "half the rate, 50 Hz"),
        ({"rate": 100, "ahead": -0.1}, 500, "ahead must lie between 0 and"),
        ({"rate": 100, "ahead": 2}, 500, "at least 800"),
        ({"rate": 100, "derivative": 2}, 500, "True or False"),
        ({"rate": 100, "targets": []}, 500, "targets is empty"),
        ({"rate": 0}, 500, "rate must be"),
        ({"rate": 100, "targets": "sway"}, 500, "'sway'.*x0, x1, x2"),
        ({"rate": 100, "targets": 3}, 500, "below 3"),
    ],
)
def test_errors_name_the_cause(options, n_rows, message):
    with pytest.raises(rf.InputError, match=message):
        rf.GuidedFilter(**options).fit(gait(n_rows))


def test_interleaved_recordings_are_refused():
    with pytest.raises(rf.InputError, match="4000 rows into 4000 recordings"):
        rf.GuidedFilter(100).fit(gait(), groups=np.arange(4000) % 2)


def test_a_value_that_would_overflow_is_named():
    X = gait()
    X[700, 1] = np.finfo(float).max
    with pytest.raises(rf.InputError, match=r"Channel 2 holds 1.79769e\+308 in row 701"):
        rf.GuidedFilter(100).fit(X)


def test_vibration_does_not_set_the_cutoff():
    shaken = gait(noise=0.05) + 2 * np.sin(2 * np.pi * 0.19 * np.arange(4000))[:, None]
    assert rf.GuidedFilter(100).fit(shaken).cutoff_ == pytest.approx(3, rel=0.15)


def test_at_a_high_rate_little_noise_passes_from_row_to_row():
    X = gait(20_000, 1000)
    assert rf.eta(rf.GuidedFilter(1000, 3, 0).fit_transform(X)[:, 0]) < 38


def test_the_five_walks_keep_their_gain(shared):
    from benchmarks.filter_quality import WALKS, compare

    walks = [compare(*walk) for walk in WALKS]
    gains = [min(c.errors[low.name] for low in c.classics[:3]) / c.errors["Learned"] for c in walks]
    assert np.exp(np.mean(np.log(gains))) > 2.25


def test_channels_of_noise_do_not_drown_the_one_that_helps():
    X = np.c_[gait(3000)[:, 0], gait(3000, noise=0.05)[:, 1]]
    crowded = np.c_[X, np.random.default_rng(9).normal(size=(3000, 10))]
    outputs = (rf.GuidedFilter(100, 3, 0).fit(x[:1000]).transform(x) for x in (X, crowded))
    alone, among = (rms((y[:, 0] - reference(X[:, 0]))[1000:-100]) for y in outputs)
    assert among < 1.15 * alone
