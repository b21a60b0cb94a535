from functools import cache

import numpy as np
import pytest

import reafference as rf
from reafference.forward.geometry import centres, explained_share, motion_arrows
from reafference.forward.low_rank import refinement
from reafference.sim.retina import SMALL_ACTIONS, Retina, load_scene

RETINA = Retina.grid(9).shuffled()
TRAIN, TEST = (RETINA.sample(load_scene(), SMALL_ACTIONS, 60, seed) for seed in (0, 1))
FRAME_MEAN = np.mean(np.square(TEST[0].mean(axis=1, keepdims=True) - TEST[1]))


def low_rank(solver="fields", **options):
    return rf.LowRankForwardModel(16, 16, solver, 0, **options)


@cache
def fitted(solver):
    return low_rank(solver, max_iter=20 if solver == "gradient" else None).fit(*TRAIN)


@pytest.mark.parametrize("solver", ["fields", "nmf", "gradient"])
def test_every_solver_gives_the_factors_of_equation_1(solver):
    model = fitted(solver)
    S, M, P = model.sensory_fields_, model.motor_fields_, model.predictors_
    assert (S.shape, M.shape, P.shape) == ((16, 81), (16, 81), (16, 16, 16))
    assert min(S.min(), M.min(), P.min()) >= 0
    expected = S.T @ np.tensordot(M[:, 5], P, 1) @ S @ TEST[0][0]
    np.testing.assert_allclose(model.predict(TEST[0][0], model.actions_[5]), expected, atol=1e-5)


@pytest.mark.parametrize("solver", ["fields", "nmf"])
def test_brightness_is_kept_and_the_frame_mean_beaten(solver):
    model = fitted(solver)
    np.testing.assert_allclose(model.predict(np.ones((81, 81)), SMALL_ACTIONS), 1, atol=1e-4)
    assert -model.score(*TEST) < 0.85 * FRAME_MEAN


def test_refinement_improves_on_its_start_and_stops_by_itself():
    start, model = low_rank(max_iter=0).fit(*TRAIN), fitted("fields")
    assert -model.score(*TEST) < 0.95 * -start.score(*TEST)
    assert 0 < model.n_iter_ < 500
    assert model.history_.errors.min() == pytest.approx(-model.score(*TEST), rel=0.2)


def test_an_action_that_dims_the_frame_is_learned():
    before = TRAIN[0][:600]
    after = before * np.repeat([1, 0.3], 300)[:, None]
    labels = np.repeat(["on", "dim"], 300)
    predicted = low_rank().fit(before, after, labels).predict(before, labels)
    assert predicted[300:].mean() == pytest.approx(after[300:].mean(), rel=0.01)


@pytest.mark.parametrize("solver", ["fields", "nmf"])
def test_motor_fields_split_by_rotation_before_zoom(solver):
    model = fitted(solver)
    *_, turn, zoom = explained_share(model.motor_fields_, model.actions_)
    assert turn > 0.5 and zoom < 0.1


def test_sensory_fields_are_compact_though_the_pixels_are_shuffled():
    fields = fitted("fields").sensory_fields_
    distances = np.linalg.norm(
        RETINA.positions - centres(fields, RETINA.positions)[:, None], axis=2
    )
    assert np.average(distances, weights=fields) < 1.6


def test_motion_arrows_follow_the_true_motion():
    model, cosines = fitted("fields"), []
    for index, (x, y, turn, zoom) in enumerate(model.actions_):
        origins, arrows = (
            part @ [1, 1j] for part in motion_arrows(model.model_, index, RETINA.positions)
        )
        goals = (origins - complex(x, y)) / (zoom * np.exp(1j * np.deg2rad(turn)))
        clear = (np.maximum(abs(goals.real), abs(goals.imag)) < 4) & (abs(goals - origins) > 2)
        cosines += list((np.sign(arrows) * np.sign(goals - origins).conj()).real[clear])
    assert np.mean(cosines) > 0.8 and np.median(cosines) > 0.95


@pytest.mark.parametrize("solver", ["fields", "nmf", "gradient"])
def test_any_solver_warm_starts_the_gradient_method(solver):
    model = low_rank(solver, max_iter=10, still_at_rest=False).fit(*TRAIN)
    reached, seconds = -model.score(*TRAIN), model.history_.seconds[-1]
    history = model.set_params(solver="gradient", warm_start=True).fit(*TRAIN).history_
    assert history.errors[0] == pytest.approx(reached, rel=1e-4)
    assert history.errors[-1] == pytest.approx(-model.score(*TRAIN), rel=1e-4)
    assert (np.diff(history.errors) < 0).all() and history.seconds[0] > seconds


@pytest.mark.parametrize("solver", ["fields", "gradient"])
def test_snapshots_and_validation_watch_without_changing_the_fit(solver):
    model = low_rank(solver, max_iter=20, snapshots=(0, 3, 17)).fit(*TRAIN, validation=TEST)
    errors = dict(zip(model.history_.iterations, model.history_.errors, strict=True))
    assert list(model.snapshots_) == [0, 3, 17] and model.n_iter_ == 20
    for iteration, snapshot in model.snapshots_.items():
        assert snapshot.error(*TEST) == errors[iteration]
    plain = low_rank(solver, max_iter=20).fit(*TRAIN)
    np.testing.assert_array_equal(model.predictors_, plain.predictors_)


def test_there_are_no_more_motor_fields_than_actions():
    assert low_rank().fit(*(part[:180] for part in TRAIN)).motor_fields_.shape == (3, 3)


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"n_sensory": 82}, "more sensory fields than the 81 pixels"),
        ({"n_motor": 0}, "n_motor"),
        ({"max_iter": -1}, "max_iter"),
        ({"snapshots": 5}, "snapshots"),
        ({"solver": "adam"}, "fields, nmf, gradient"),
        ({"command_type": "analogue"}, "'discrete'"),
        ({"warm_start": True, "n_sensory": 9}, "warm start needs"),
        ({"warm_start": True, "solver": "nmf"}, "cannot go on"),
    ],
)
def test_a_bad_parameter_is_named(change, cause):
    model = low_rank(max_iter=0).fit(*TRAIN)
    with pytest.raises(rf.InputError, match=cause):
        model.set_params(**change).fit(*TRAIN)


def test_refinement_slows_down_at_each_plateau(monkeypatch):
    rates, step = [], refinement._adam_step
    monkeypatch.setattr(refinement, "_adam_step", lambda *a: (rates.append(a[4]), step(*a)))
    low_rank().fit(*TRAIN)
    assert rates[-3] < 0.5 * rates[30]
