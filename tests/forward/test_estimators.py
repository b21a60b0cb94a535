"""What holds for both forward models and every solver."""

import pickle
from dataclasses import replace

import distributed
import numpy as np
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import reafference as rf
from reafference.sim.retina import SMALL_ACTIONS, Retina, load_scene, random_actions

SCENE, RETINA = load_scene(), Retina.grid(7)
TRAIN, TEST = (RETINA.sample(SCENE, SMALL_ACTIONS[1::9], 80, seed) for seed in (0, 1))
MODELS = {
    "sparse": rf.SparseForwardModel(),
    "fields": rf.LowRankForwardModel(12, 6, random_state=0),
    "nmf": rf.LowRankForwardModel(12, 6, "nmf", 0),
    "gradient": rf.LowRankForwardModel(12, 6, "gradient", 0, max_iter=30),
}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def error(model, change=lambda frames: frames):
    train, test = ((change(b), change(a), commands) for b, a, commands in (TRAIN, TEST))
    return -model.fit(*train).score(*test)


def test_shuffled_pixels_leave_the_error_as_it_was(model):
    order = np.random.default_rng(0).permutation(49)
    shuffled = error(model, lambda frames: frames.reshape(-1, 49)[:, order])
    draws_pixels = getattr(model, "solver", None) == "nmf"
    assert shuffled == pytest.approx(error(model), rel=0.04 if draws_pixels else 0.01)


@pytest.mark.parametrize("unit", [1e-25, 255, 1e25])
def test_rescaled_intensity_leaves_the_error_as_it_was(model, unit):
    rescaled = error(model, lambda frames: frames * np.float32(unit))
    assert rescaled / unit**2 == pytest.approx(error(model), rel=0.01)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16])
def test_narrow_types_never_wrap(model, dtype):
    exact = error(model, lambda frames: np.round(255.0 * frames).astype(float))
    narrow = error(model, lambda frames: np.round(255.0 * frames).astype(dtype))
    assert narrow == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("name", ["sparse", "fields", "nmf"])
@pytest.mark.parametrize(
    "offset", [-0.55, -300.0, 1e6, np.random.default_rng(0).normal(0, 5, (7, 7))]
)
def test_signed_and_offset_values_work_as_well_as_images(name, offset):
    model = clone(MODELS[name])
    assert error(model, lambda frames: frames.astype(float) + offset) < 1.1 * error(model)


@pytest.mark.parametrize("stuck_at", [0, 1])
def test_a_dead_pixel_stays_at_its_value(model, stuck_at):
    before, after, commands = (part.copy() for part in TRAIN)
    before[:, 3, 3] = after[:, 3, 3] = stuck_at
    predicted = model.fit(before, after, commands).predict(before, commands)
    assert np.isfinite(predicted).all()
    np.testing.assert_allclose(predicted[:, 3, 3], stuck_at, atol=1e-3)


@pytest.mark.parametrize("rows", [slice(0, 641), slice(0, 1), slice(78, 83)])
def test_few_samples_give_finite_predictions(model, rows):
    before, after, commands = (part[rows] for part in TRAIN)
    assert np.isfinite(model.fit(before, after, commands).predict(before, commands)).all()


@pytest.mark.parametrize("level", [0, 7])
def test_frames_that_never_change_are_predicted(model, level):
    frames = np.full_like(TRAIN[0], level)
    predicted = model.fit(frames, frames, TRAIN[2]).predict(frames, TRAIN[2])
    np.testing.assert_allclose(predicted, level, atol=1e-5)


def test_text_labels_equal_their_vectors(model):
    expected = model.fit(*TRAIN).predict(TEST[0], TEST[2])
    labels = np.repeat(list("abcdefghi"), 80)
    predicted = model.fit(*TRAIN[:2], labels).predict(TEST[0], labels)
    np.testing.assert_allclose(predicted, expected, atol=1e-6)
    np.testing.assert_allclose(model.predict(TEST[0][0], "a"), expected[0], atol=1e-5)


@pytest.mark.parametrize("continuous", [False, True])
def test_a_saved_model_predicts_batches_and_single_frames_alike(model, continuous, tmp_path):
    model.set_params(command_type="continuous" if continuous else "auto", n_knots=2).fit(*TRAIN)
    before, commands = TEST[0][::50], random_actions(15, TRAIN[2])
    expected = model.predict(before, commands)
    rf.save(model, tmp_path / "model")
    loaded = rf.load(tmp_path / "model")
    assert expected.shape == before.shape and expected.dtype == np.float32
    np.testing.assert_array_equal(loaded.predict(before, commands), expected)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(before, commands), expected
    )
    singly = [loaded.predict(*pair) for pair in zip(before.astype(float), commands, strict=True)]
    np.testing.assert_allclose(singly, expected, atol=1e-5)


def test_parts_that_do_not_fit_are_refused(model):
    with pytest.raises(rf.InputError, match="do not fit"):
        replace(model.fit(*TRAIN).model_, frame_shape=(6, 6))


def test_bad_input_is_named(model):
    before, after, commands = TRAIN
    holed = np.where(np.arange(720)[:, None, None] == 5, np.nan, after)
    with pytest.raises(NotFittedError):
        model.predict(before, commands)
    for arguments, cause in [
        ((before, after[:, :6], commands), r"\(720, 7, 7\) but after has shape \(720, 6, 7\)"),
        ((before, after, commands[:9]), "720 frames but 9 commands"),
        ((before, holed, commands), "after holds NaN or infinity, first in row 5"),
        ((before[:0], after[:0], commands[:0]), "at least one"),
        ((before.astype(str), after, commands), "real numbers"),
        ((np.zeros((2, 480, 640)),) * 2 + ([0, 1],), "307200 pixels"),
        ((before, after, np.random.default_rng(0).random((720, 5))), "up to 4 dimensions"),
    ]:
        with pytest.raises(rf.InputError, match=cause):
            model.fit(*arguments)
    model.fit(*TRAIN)
    for arguments, cause in [
        ((before[:, :6], commands), r"shape \(7, 7\)"),
        ((before, commands + 50), "Unknown action"),
        ((holed, commands), "NaN"),
        ((before, commands[:9]), "720 frames but 9 commands"),
    ]:
        with pytest.raises(rf.InputError, match=cause):
            model.predict(*arguments)


def test_threads_and_dask_give_the_serial_result():
    models = [
        rf.SparseForwardModel(),
        rf.SparseForwardModel(command_type="continuous", n_knots=2),
        rf.LowRankForwardModel(48, 4, random_state=0, max_iter=10),
        MODELS["nmf"],
    ]

    def predictions(n_jobs):
        fitted = (clone(model).set_params(n_jobs=n_jobs).fit(*TRAIN) for model in models)
        return [model.predict(TEST[0].astype(float), TEST[2]) for model in fitted]

    serial = predictions(1)
    np.testing.assert_allclose(predictions(2), serial, atol=1e-9, rtol=0)
    cluster = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **cluster) as running,
        distributed.Client(running) as client,
        parallel_config(backend="dask"),
        distributed.get_task_stream(client) as tasks,
    ):
        np.testing.assert_allclose(predictions(None), serial, atol=1e-9, rtol=0)
    assert len(tasks.data) >= 4 * 4
