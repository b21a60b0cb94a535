import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reafference as rf
from benchmarks.in_c import AS_ON_A_CHIP, C99, run_header
from reafference.core.boxes.stage import Boxes
from reafference.core.inputs import Inputs
from reafference.core.model import StageFilter
from reafference.core.stage import Chain, Fork, Select
from reafference.core.stream import Stream
from reafference.core.volterra.stage import Volterra
from reafference.numerics.boxes import widening_edges
from reafference.sfa.polynomial import Expansion
from reafference.sfa.taps import DelayLine


def as_filter(stage):
    inputs = Inputs(None, None, np.zeros(stage.n_inputs), np.ones(stage.n_inputs))
    return StageFilter(inputs, tuple(f"y{k}" for k in range(stage.n_outputs)), stage)


def random_boxes(rng, n):
    n_boxes = int(rng.integers(1, 6))
    edges = widening_edges(n_boxes, n_boxes + int(rng.integers(30)) * (n_boxes > 1))
    boxes = Boxes(edges, rng.normal(size=n), rng.normal(size=n), rng.choice([0, 0, 3.0], n))
    stand_in = rng.normal(size=(1 + boxes.n_outputs, n)) / boxes.n_outputs
    return replace(boxes, stand_in=stand_in, max_gap=2) if rng.integers(2) else boxes


def random_volterra(rng, n):
    boxes, n_hidden, n_outputs = random_boxes(rng, n), int(rng.integers(6)), int(rng.integers(1, 4))
    half = rng.normal(size=(n_outputs, n_hidden, n_hidden)) / 4
    return Volterra(
        **vars(boxes),
        projection=rng.normal(size=(boxes.n_outputs, n_hidden)) / 4,
        bias=rng.normal(size=n_hidden),
        offset=rng.normal(size=n_outputs),
        linear=rng.normal(size=(boxes.n_outputs, n_outputs)) / 4,
        hidden_linear=rng.normal(size=(n_hidden, n_outputs)),
        quadratic=half + half.mT,
        clip=2.0,
        output_clip=5.0,
    )


def random_stage(rng, n):
    delayed = DelayLine(rng.normal(size=n), int(rng.integers(1, 4)), int(rng.integers(1, 4)))
    cubic = Expansion(1, 3, rng.normal(size=(4, 2)) / 9)
    branches = [
        delayed,
        random_boxes(rng, n),
        Chain((Select(n, (n - 1,)), random_volterra(rng, 1))),
    ]
    branches.append(Chain((Select(n, (0,)), DelayLine(np.zeros(1), 1, 1), cubic)))
    fork = Fork(tuple(branches[k] for k in rng.permutation(4)[: rng.integers(1, 4)]))
    return Chain((fork, random_volterra(rng, fork.n_outputs)))


@pytest.mark.parametrize("seed", range(6))
def test_a_random_chain_is_the_same_in_batch_stream_file_and_c(seed, tmp_path):
    rng = np.random.default_rng(seed)
    first = random_stage(rng, int(rng.integers(1, 5)))
    model = as_filter(Chain((first, random_stage(rng, first.n_outputs))))
    X = rng.normal(size=(1500, first.n_inputs))
    X[rng.random(X.shape) < 0.02] = X[0, 0] = X[700:705] = np.nan
    expected, stream = model.transform(X), model.stream()
    assert expected.std(axis=0).all()
    rf.save(model, tmp_path / "chain.npz")
    np.testing.assert_array_equal(rf.load(tmp_path / "chain.npz").transform(X), expected)
    np.testing.assert_array_equal([stream.step(x) for x in X], expected)
    outputs, _, levels = run_header(model, X, True, AS_ON_A_CHIP if seed % 2 else C99)
    np.testing.assert_allclose(outputs, expected, atol=1e-9)
    np.testing.assert_array_equal(levels == -1, np.isnan(X).any(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_stages_on_the_same_channels_share_one_history_in_c(seed, tmp_path):
    rng, n = np.random.default_rng(seed), (3, 9, 4, 2)[seed]
    writer = random_boxes(rng, n)
    writer = Boxes(widening_edges(4, 200), writer.center, writer.initial, writer.periods)
    writer = replace(writer, stand_in=rng.normal(size=(1 + 4 * n, n)) / (4 * n), max_gap=2)
    columns = tuple(rng.permutation(n)[: n - seed % 2].tolist())
    edges = widening_edges(6, (200, 100, 260, 150)[seed])
    reader = replace(random_boxes(rng, len(columns)), edges=edges, stand_in=None, max_gap=0)
    branches = writer, Chain((Select(n, columns), reader))
    model = as_filter(Fork(branches))
    X = rng.normal(size=(1500, n))
    X[rng.random(X.shape) < 0.05] = X[:3, 0] = X[700:705] = X[900:1200, 1] = np.nan
    outputs = run_header(model, X, True, AS_ON_A_CHIP if seed % 2 else C99)[0]
    np.testing.assert_allclose(outputs, model.transform(X), atol=1e-9)
    together, *apart = (
        rf.export_c(as_filter(stage), tmp_path / "m.h").state_bytes
        for stage in (model.stage, *branches)
    )
    assert together < sum(apart) - 300


def test_a_pipeline_is_the_same_fitted_reloaded_streamed_and_as_c(tmp_path):
    rng = np.random.default_rng(0)
    X = np.sin(np.arange(4000)[:, None] / [15, 23, 9]) + rng.normal(0, 0.2, (4000, 3))
    steps = rf.DelayEmbedding(4), rf.SFA(6), rf.SFA(4, degree=2), rf.DelayEmbedding(3)
    pipeline = make_pipeline(*steps, "passthrough", rf.SFA(2, degree=2)).fit(X[:3000])
    expected = pipeline.transform(X)
    rf.save(pipeline, tmp_path / "pipeline.npz")
    model = rf.load(tmp_path / "pipeline.npz")
    stream = model.stream()
    np.testing.assert_allclose(model.transform(X), expected, atol=1e-9)
    np.testing.assert_allclose([stream.step(x) for x in X], expected, atol=1e-9)
    np.testing.assert_allclose(run_header(pipeline, X, double=True)[0], expected, atol=1e-9)
    np.testing.assert_allclose(run_header(pipeline, X)[0], expected, atol=1e-3)
    with pytest.raises(rf.InputError, match="StandardScaler"):
        rf.save(make_pipeline(StandardScaler(), rf.SFA()).fit(X), tmp_path / "other.npz")


def test_stages_that_do_not_fit_together_are_refused():
    with pytest.raises(rf.InputError, match="1 outputs cannot feed one with 2"):
        Chain((Select(2, (0,)), Select(2, (0,))))
    with pytest.raises(rf.InputError, match="same number"):
        Fork((Select(2, (0,)), Select(3, (0,))))
    with pytest.raises(rf.InputError, match="not columns"):
        Select(2, (2,))


@given(st.integers(0, 99), st.sampled_from([2 * np.pi, 360.0, 65536.0]))
def test_lags_are_taken_across_the_seam(seed, period):
    turning = np.random.default_rng(seed).uniform(-0.2, 0.45, (400, 2)).cumsum(axis=0) * period
    wrapped = np.c_[turning[:, 0] % period, turning[:, 1]]
    plain = Boxes(widening_edges(6, 50), np.zeros(2), np.zeros(2))
    features = replace(plain, periods=np.array([period, 0])).transform(wrapped)
    np.testing.assert_array_equal(features[:, :2], wrapped)
    np.testing.assert_allclose(features[:, 2:], plain.transform(turning)[:, 2:], 0, 1e-11 * period)


def test_in_float_neither_turns_nor_a_glitch_leave_an_error_behind():
    boxes = Boxes(widening_edges(6, 200), np.zeros(2), np.zeros(2), np.array([65536.0, 0]))
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(20_000, 30_000, 200_000).cumsum() % 65536, rng.normal(size=200_000)]
    X[1000, 1] = 1e14
    found = run_header(as_filter(boxes), X)[0][-1000:]
    fresh = boxes.transform(X[-1200:])[-1000:]
    np.testing.assert_allclose(found[:, ::2], fresh[:, ::2], rtol=1e-5)
    np.testing.assert_allclose(found[:, 1::2], fresh[:, 1::2], atol=1e-5)


def test_a_short_gap_is_bridged_by_the_expected_value_and_a_long_one_restarts():
    ramp, edges = np.arange(40.0)[:, None], np.array([0, 1, 2, 6])
    plain = Boxes(edges, np.zeros(1), np.zeros(1))
    bridging = replace(plain, stand_in=np.array([[1.0], [0], [0], [0]]), max_gap=2)
    X = ramp.copy()
    X[10:12] = X[20:23] = np.nan
    features = bridging.transform(X)
    np.testing.assert_allclose(features[12:20], plain.transform(ramp)[12:20])
    np.testing.assert_allclose(features[23:], plain.transform(ramp[23:]))


def test_a_pickle_holds_nothing_that_is_laid_out_for_this_processor():
    stage = random_volterra(np.random.default_rng(0), 3)
    fresh, stream = pickle.dumps(replace(stage)), Stream(stage)
    stream.step(np.ones(3))
    assert pickle.dumps(stage) == fresh


def test_a_chain_of_format_2_gives_its_results():
    folder = Path(__file__).with_name("format_2")
    with np.load(folder / "results.npz") as kept:
        found = rf.load(folder / "chain.npz").transform(kept["X"])
        np.testing.assert_allclose(found, kept["chain"], atol=1e-9)
