import numpy as np
import pytest

import reafference as rf
from benchmarks.in_c import run_header
from reafference.alarms.fall import sample
from reafference.alarms.fall.candidates import SmallNetwork
from reafference.alarms.fall.estimator import network_wins
from reafference.alarms.fall.marks import Census
from reafference.alarms.fall.network import Network
from reafference.alarms.fall.signals import views
from reafference.alarms.fall.training import train
from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs
from reafference.numerics.moments import Moments
from reafference.sim.walking import pushed_walks, random_pushes


def tipping(n_runs, rate=100, seed=0):
    """Runs of 4 s, of which every second tips over in channel 1. Channel 2 is constant."""
    groups, rows = np.divmod(np.arange(4 * rate * n_runs), 4 * rate)
    lean = np.exp(4 * (rows / rate - 3.5)) * (groups % 2)
    X = np.c_[np.sin(12 * rows / rate + groups + seed), lean.clip(0, 2)]
    X += np.random.default_rng(seed).normal(0, 0.03, X.shape)
    return np.c_[X, np.full(len(X), 7.0)], lean > 1, groups


def stumbles(n_runs, seed=0):
    """Runs of 3 s at 50 Hz that all lean alike, in any direction. Half of them go on to fall.

    What tells them apart is a shudder 0.6 s before the lean, too early for a short memory.
    """
    rng = np.random.default_rng(seed)
    groups, rows = np.divmod(np.arange(150 * n_runs), 150)
    falls, time = groups % 2 == 1, rows / 50
    lean = np.clip(time - 2.2, 0, np.where(falls, 1, 0.45)) * (falls | (time < 2.65))
    direction = np.exp(1j * rng.uniform(0, 7, n_runs))[groups]
    shudder = falls * (abs(time - 1.4) < 0.2) * 0.2 + rng.normal(0, 0.3, n_runs)[groups] * (
        time < 1
    )
    X = np.c_[lean * direction.real, lean * direction.imag, 1 + shudder]
    return X + rng.normal(0, 0.03, X.shape), falls & (time > 2.8), groups


def leads(predictor, X, down, groups):
    """For each run, how many rows before it is down or ends the first alarm comes."""
    raised = np.maximum.accumulate((predictor.surprise(X, groups) > 1).reshape(-1, 150), axis=1)
    return (raised & ~down.reshape(-1, 150)).sum(axis=1)


@pytest.fixture(scope="module")
def network():
    return rf.FallPredictor(50).fit(*stumbles(80))


def test_simulated_falls_are_told_from_survived_pushes_after_forty_runs():
    seen, new = (
        list(pushed_walks(random_pushes(n, s), seed=s)) for n, s in ((40, 19_700), (80, 700))
    )
    predictor = rf.FallPredictor(rate=100).fit(
        np.vstack([run.sensors for run in seen]),
        np.concatenate([run.fallen for run in seen]),
        groups=np.repeat(range(40), list(map(len, seen))),
    )
    raised = np.array([(predictor.surprise(run.sensors) > 1).any() for run in new])
    fell = np.array([run.fell for run in new])
    assert predictor.method_ == "quadratic"
    assert raised[fell].mean() >= 0.9
    assert raised[~fell].mean() <= 0.15


def test_the_network_is_kept_where_it_warns_earlier(network):
    new = stumbles(60, seed=1)
    ours, other = (
        leads(predictor, *new)
        for predictor in (network, rf.FallPredictor(50, method="quadratic").fit(*stumbles(80)))
    )
    assert network.method_ == "network"
    assert ours[1::2].min() > 10
    assert np.median(ours[1::2]) > np.median(other[1::2]) + 10
    assert (ours[::2] > 0).mean() < 0.3


def test_the_violent_end_of_a_fall_does_not_take_up_the_model():
    X, down, groups = stumbles(80)
    corpus = Corpus([Rows(X, down[:, None], groups)], 3, has_y=True)
    census = Census.of(corpus, 50)
    both = views(Inputs.classified(corpus, 50), census.falling)
    drawn = sample.Sample.of(corpus, census, both, 50)
    pull = drawn.weights * drawn.urgency**2
    assert pull[drawn.until < 0.15].sum() < 0.25 * pull.sum()


def test_the_quadratic_is_kept_where_the_network_does_no_better():
    X, down, groups = tipping(64, rate=25)
    X[:, 1] = np.random.default_rng(0).normal(0, 0.03, len(X)) + down
    assert rf.FallPredictor(25).fit(X, down, groups).method_ == "quadratic"


def test_a_near_tie_goes_to_the_network_only_with_many_falls():
    assert not network_wins(0.3 * 30, 0.31 * 30, 30)
    assert network_wins(0.3 * 300, 0.29 * 300, 300)


def test_a_look_alike_of_one_row_is_no_fall(network):
    view = network.held_out_[0].view
    newest = np.eye(1 + view.n_features)[:, [1]]
    stage = SmallNetwork(None, view, [], 50, 1)._stage((newest, np.array([[0.0], [1]])), 1.0)
    X = np.tile(network.model_.inputs.mean, (200, 1))
    X[[50, *range(150, 160)], 0] += 0.5
    urgency = stage.transform(X)
    assert urgency[:100].max() < 0.4 * urgency.max()


def test_one_wild_sample_is_soon_forgotten():
    X, down, groups = tipping(24)
    predictor, calm = rf.FallPredictor(100).fit(X, down, groups), np.tile(X[:262], (8, 1))
    wild = calm.copy()
    wild[50, 0] = 1e30
    np.testing.assert_allclose(
        predictor.surprise(wild)[700:], predictor.surprise(calm)[700:], 0, 0.01
    )


def test_the_network_gives_the_same_saved_streamed_and_in_c(network, tmp_path):
    X = stumbles(4, seed=2)[0]
    X[[200, 300, 301, 302]] = np.nan
    rf.save(rf.Monitor(rf.DelayEmbedding(1).fit(X[:99]), fall=network), tmp_path / "model.npz")
    monitor = rf.load(tmp_path / "model.npz")
    surprise, levels = monitor.assess(X)
    stream = network.stream()
    assert set(levels) == {-1, 0, 2}
    np.testing.assert_allclose(network.surprise(X), surprise)
    np.testing.assert_allclose([stream.step(x) for x in X], surprise, atol=1e-10)
    np.testing.assert_allclose(surprise[303:], network.surprise(X[303:]), atol=0.02)
    _, in_c, levels_in_c = run_header(monitor, X)
    np.testing.assert_array_equal(levels_in_c, levels)
    np.testing.assert_allclose(in_c[levels >= 0], surprise[levels >= 0], atol=1e-4)


def test_the_threshold_is_set_on_what_the_stage_gives(network):
    X = stumbles(2, seed=3)[0][150:]
    scorer = network.held_out_[0]
    stage = SmallNetwork(None, scorer.view, [], 50, 1)._stage(scorer.layers, 1.0)
    assert stage.transform(X).max() > 0.3
    np.testing.assert_allclose(scorer.transform(X)[::2], stage.transform(X)[::2], atol=0.05)


def test_training_finds_a_known_function_and_ignores_rows_of_no_weight():
    X = np.random.default_rng(0).standard_normal((4000, 3), np.float32)
    wanted, weights = abs(X[:, 0]) - X[:, 1] * X[:, 2] / 4, np.arange(4000) % 2.0
    layers = train(X, np.where(weights, wanted, np.float32(50)), weights, n_steps=400)
    found = Network(tuple(layer.astype(float) for layer in layers)).transform(X.astype(float))
    assert np.std(found[:, 0] - wanted) < 0.08


def swaying(seed, every=2):
    """Of 1,000 runs of 3 s, one in `every` leans for good, and the others only so far."""
    rng = np.random.default_rng(seed)
    groups, rows = np.divmod(np.arange(30_000), 30)
    most = np.where(np.arange(1000) % every == 1, 9, rng.uniform(0.1, 0.9, 1000))[groups]
    lean = np.maximum(rows - 15, 0) / 10
    lean *= lean < most
    return (lean + rng.normal(0, 0.05, len(lean)))[:, None], lean > 1, groups


def test_rare_falls_are_not_buried_in_needless_alarms():
    predictor = rf.FallPredictor(10).fit(*swaying(0, every=25))
    X, _, groups = swaying(1, every=25)
    raised = predictor.surprise(X, groups).reshape(1000, -1).max(axis=1) > 1
    assert raised[1::25].all()
    assert raised.sum() - 40 <= 40 / 2


@pytest.mark.parametrize("specificity", [None, 0.8])
def test_the_threshold_keeps_the_specificity_that_it_promises(specificity):
    predictor = rf.FallPredictor(10, specificity=specificity, method="quadratic").fit(*swaying(0))
    X, _, groups = swaying(1)
    silent = predictor.surprise(X, groups).reshape(1000, -1).max(axis=1) <= 1
    assert not silent[1::2].any()
    assert silent[::2].mean() == pytest.approx(specificity or 0.95, abs=0.03)


def test_a_subject_stays_on_one_side_of_every_split():
    X, down, groups = tipping(24, rate=25)
    people = np.array(list("abcd"))[groups // 2 % 4]

    def folds(**labels):
        census = rf.FallPredictor(25).fit(X, down, **labels).census_
        return census.folds[census.stretch_at(np.arange(len(X)))]

    for found, units in [
        (folds(groups=groups, subjects=people), people),
        (folds(groups=people), people),
        (folds(groups=groups), groups),
        (folds(groups=groups, subjects=np.zeros(len(X))), groups),
    ]:
        assert len(set(zip(units, found, strict=True))) == len(set(units))
        assert len(set(found[down])) >= 4
    assert len(set(folds())) == 6


def test_falls_that_were_all_recorded_last_are_spread_over_the_folds():
    X, down, groups = tipping(24, rate=25)
    order = np.argsort(groups % 2, kind="stable")
    census = rf.FallPredictor(25).fit(X[order], down[order], groups[order]).census_
    assert len(set(census.folds[census.stretch_at(np.flatnonzero(down[order]))])) == 6


def test_many_logs_and_workers_give_what_one_array_gives(network):
    X, down, groups = stumbles(80)
    logs = [Rows(X[groups == k], down[groups == k, None]) for k in range(80)]
    found = rf.FallPredictor(50).fit_corpus(Corpus(logs, 3, n_jobs=2, has_y=True))
    np.testing.assert_allclose(found.surprise(X[:600]), network.surprise(X[:600]), atol=1e-6)


def test_long_logs_are_thinned_to_a_bounded_sample(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 1500)
    X, down, groups = tipping(24)
    corpus = Corpus([Rows(X, down[:, None], groups)], 3, has_y=True)
    census = Census.of(corpus, 100)
    both = views(Inputs.classified(corpus, 100), census.falling)
    drawn = sample.Sample.of(corpus, census, both, 100)
    assert len(drawn.until) <= 1550
    assert drawn.spans.sum() == pytest.approx((census.n_near + census.n_normal) / 100, rel=0.03)


def test_a_heading_is_used_by_its_change_alone():
    X, down, groups = tipping(24)
    X[:, 2] = (40 * np.arange(len(X)) / 100 + X[:, 0]) % 360
    predictor = rf.FallPredictor(100).fit(X, down, groups)
    turned = np.c_[X[:, :2], (X[:, 2] + 123) % 360]
    np.testing.assert_allclose(predictor.surprise(turned), predictor.surprise(X), atol=1e-6)


def test_a_heading_that_stayed_put_in_training_may_point_anywhere():
    X, down, groups = tipping(24)
    X[:, 2] = np.random.default_rng(1).normal(0, 0.003, len(X))
    predictor = rf.FallPredictor(100).fit(X, down, groups)
    for turn in (-0.5, 0.02, 0.5):
        events = predictor.events(X + np.array([0, 0, turn]), groups)
        assert [groups[event.start] for event in events] == list(range(1, 24, 2))


@pytest.mark.parametrize(
    ("names", "n_vectors"),
    [
        (None, 2),
        (("temp", "accX", "accY", "accZ", "gyro.x [rad/s]", "gyro.y [rad/s]"), 2),
        (("a_x", "a_y", "a_z", "flex", "load", "pitch"), 1),
    ],
)
def test_the_network_gets_the_length_of_each_vector(names, n_vectors):
    long = views(Inputs(names, 100, np.zeros(6), np.ones(6)), Moments.empty(6))[1]
    lengths = long.signals.transform(np.array([[0, 3, 0, 0, 0, 3.0]]))[0, 6:]
    np.testing.assert_allclose(lengths, [1.5] * n_vectors)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"specificity": 95}, "a share"),
        ({"specificity": 0.9}, "needs 20 recordings without a fall"),
        ({"method": "forest"}, "one of auto"),
        ({"needless_per_fall": 0}, "needless_per_fall"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rf.InputError, match=message):
        rf.FallPredictor(10, **options).fit(*tipping(24, 10))


@pytest.mark.parametrize("rate", [10, 100, 1000])
def test_each_fall_is_announced_with_its_channel(rate):
    predictor = rf.FallPredictor(rate).fit(*tipping(24, rate))
    X, _, groups = tipping(6, rate, seed=1)
    events = predictor.events(X, groups)
    assert [groups[event.start] for event in events] == [1, 3, 5]
    assert all(2 < event.start / rate % 4 < 3.3 for event in events)
    assert {event.channels[0] for event in events} == {"x1"}


def test_a_fall_with_little_warning_is_still_caught():
    X, down, groups = tipping(24)
    X[:, 1] = np.random.default_rng(0).normal(0, 0.03, len(X)) + (np.roll(down, -8) | down)
    events = rf.FallPredictor(100).fit(X, down, groups).events(X, groups)
    assert [groups[event.start] for event in events] == list(range(1, 24, 2))


def test_flickering_marks_are_one_fall():
    X, down, groups = tipping(24)
    down[::5] = False
    assert rf.FallPredictor(100).fit(X, down, groups).model_.n_falls == 12


def test_a_single_fall_works_with_a_warning():
    X, down, groups = tipping(3)
    with pytest.warns(UserWarning, match="only 1 to learn from"):
        predictor = rf.FallPredictor(100).fit(X, down, groups)
    assert [groups[event.start] for event in predictor.events(X, groups)] == [1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        (np.zeros(800), "no fall to learn from"),
        (np.ones(800), "no fall to learn from"),
        (np.arange(800) >= 100, "no normal movement"),
        (np.zeros((800, 2)), "one column"),
        (np.zeros(5), "y has 5 rows"),
    ],
)
def test_bad_marks_are_named(y, message):
    with pytest.raises(rf.InputError, match=message):
        rf.FallPredictor(100).fit(tipping(2)[0], y)
