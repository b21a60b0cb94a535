import av
import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from PIL import Image

from reafference.cli.main import main
from reafference.core.model_file import load, save
from reafference.forward.frames import resized
from reafference.forward.motion.estimator import MotionDetector
from reafference.forward.pairing.transitions import transitions
from reafference.forward.sparse.estimator import SparseForwardModel
from reafference.sim.retina import SMALL_ACTIONS, Retina, load_scene

NAMES = ["<b>pan $x$", "tilt"]


def run(*arguments):
    return main(["forward", *map(str, arguments)])


def drive(count, seed):
    """A camera of 32×24 pixels that pans by the command given two frames earlier."""
    commands = np.random.default_rng(seed).uniform([-3, -0.3], [3, 0.3], (count, 2))
    places = np.cumsum(np.roll(commands, 3, axis=0), axis=0) + np.array([200, 250])
    frames = (255 * Retina.grid(32, 24).view(load_scene(), places)).astype(np.uint8)
    return {"frames": frames, "commands": commands, "command_names": NAMES}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    np.savez(folder / "drive", **drive(500, 0))
    assert run("fit", folder / "drive.npz", "--out", folder / "car.model", "--size", "16x12") == 0
    return folder / "car.model"


def test_fit_stores_delay_and_size_and_predicts_at_either_size(model):
    camera, new = load(model), drive(100, 1)
    assert (camera.delay, camera.frame_shape, camera.source_shape) == (2, (12, 16), (24, 32))
    test = transitions(new["frames"], new["commands"], camera.delay)
    for before, after, share in (
        (test.before, test.after.astype(float), 0.8),
        (
            *(np.array([resized(one, (12, 16)) for one in x]) for x in (test.before, test.after)),
            0.5,
        ),
    ):
        predicted = camera.predict(before, test.commands)
        assert np.square(predicted - after).mean() < share * np.square(before - after).mean()
        np.testing.assert_allclose(camera.predict(before[3], test.commands[3]), predicted[3])
    colour = test.before[..., None].repeat(3, axis=3)
    grey = camera.predict(test.before, test.commands)
    np.testing.assert_allclose(camera.predict(colour, test.commands), grey, rtol=1e-4)


def test_the_page_has_the_baselines_and_escapes_names(model):
    page = model.with_suffix(".html").read_text(encoding="utf-8")
    for text in ("No change", "Frame mean", "Ridge", "ignoring the command", "<h2>Delay", "&lt;b"):
        assert text in page
    assert "<b>" not in page
    assert page.count("<img") >= 5


def test_apply_places_an_intruder_and_marks_a_wild_command(model, tmp_path, capsys):
    new = drive(60, 1)
    new["frames"][30, 8:16, 16:24] ^= 128
    new["commands"][50] = 40
    np.savez(tmp_path / "new", **new, times=np.arange(60) / 20)
    assert run("apply", model, tmp_path / "new.npz", "--out", tmp_path / "seen") == 0
    assert "far outside the training range: 1" in capsys.readouterr().out
    alarms = pl.read_csv(tmp_path / "seen/alarms.csv")
    assert alarms["frame"].to_list() == list(range(3, 60))
    assert alarms.filter(outside_range=1)["frame"].to_list() == [53]
    first = alarms.filter(alarm=1, outside_range=0)
    assert first["frame"].to_list() in ([30], [30, 31])
    assert first["time"][0] == 1.5
    assert 8 <= first["x"][0] < 12 and 4 <= first["y"][0] < 8
    assert np.load(tmp_path / "seen/surprise.npy").shape == (57, 12, 16)
    with Image.open(tmp_path / "seen/animation.gif") as animation:
        assert animation.n_frames == 57


def test_flat_labelled_triplets_with_field_counts_save_a_low_rank_model(tmp_path):
    before, after, commands = Retina.grid(9).shuffled().sample(load_scene(), SMALL_ACTIONS[::9], 60)
    labels = np.array([str(command) for command in commands])
    np.savez(data := tmp_path / "data.npz", before=before, after=after, commands=labels)
    assert run("fit", data, "--out", tmp_path / "m", "--sensory", 16, "--motor", 6) == 0
    camera = load(tmp_path / "m")
    assert camera.forward.predictors.shape == (6, 16, 16)
    assert camera.forward.error(before, after, labels) < 0.6 * np.square(before - after).mean()
    assert run("apply", tmp_path / "m", data, "--out", tmp_path / "seen") == 0
    assert pl.read_csv(tmp_path / "seen/alarms.csv")["frame"].to_list() == list(range(540))


def test_a_fit_on_dask_equals_the_local_one(tmp_path):
    before, after, commands = Retina.grid(6).sample(load_scene(), SMALL_ACTIONS[::20], 40)
    np.savez(data := tmp_path / "data.npz", before=before, after=after, commands=commands)
    with LocalCluster(
        1, 1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = cluster.scheduler_address
        assert run("fit", data, "--out", tmp_path / "m", "--scheduler", address) == 0
        assert cluster.scheduler.n_tasks > 0
    local = SparseForwardModel().fit(before, after, commands).predict(before, commands)
    np.testing.assert_allclose(load(tmp_path / "m").predict(before, commands), local, atol=1e-9)


def test_a_detector_saved_from_python_applies_but_a_bare_model_does_not(tmp_path, capsys):
    before, after, commands = Retina.grid(6).sample(load_scene(), SMALL_ACTIONS[::20], 20)
    np.savez(data := tmp_path / "data.npz", before=before, after=after, commands=commands)
    detector = MotionDetector().fit(before, after, commands)
    for fitted, status in ((detector, 0), (detector.estimator_, 1)):
        save(fitted, tmp_path / "m")
        assert run("apply", tmp_path / "m", data, "--out", tmp_path / "seen") == status
    assert "no motion detector" in capsys.readouterr().err


def test_mistakes_are_one_message(model, tmp_path, capsys):
    data = model.with_name("drive.npz")
    np.savez(tmp_path / "wide", frames=np.zeros((9, 24, 64)), commands=np.zeros((9, 2)))
    np.savez(tmp_path / "unit", **(new := drive(9, 0)) | {"frames": new["frames"] / 255})
    for arguments, message in (
        (("fit", data, "--out", data), "would overwrite"),
        (("fit", data, "--out", tmp_path / "m.html"), "names the model file"),
        (("fit", data, "--out", tmp_path / "m", "--size", "big"), "32x24"),
        (("fit", data, "--out", tmp_path / "m", "--channels", "roll"), "no command 'roll'"),
        (("fit", tmp_path / "none.mp4", "--out", tmp_path / "m"), "No such file"),
        (("apply", model, tmp_path / "wide.npz", "--out", tmp_path), "other proportions"),
        (("apply", model, tmp_path / "unit.npz", "--out", tmp_path), "same units"),
    ):
        assert run(*arguments) == 1
        assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"wide.npz", "unit.npz"}


def pan(count, seed):
    """In colour, 48×36, with motors that slip."""
    rng = np.random.default_rng(seed)
    commands = rng.uniform(-2, 2, (count, 2))
    places = np.cumsum(np.roll(commands, 2, axis=0) + rng.normal(0, 0.2, (count, 2)), axis=0)
    grey = Retina.grid(48, 36, 2).view(load_scene(), places + np.array([220, 230]))
    return (grey[..., None] * [255, 200, 120]).astype(np.uint8), commands


def test_a_video_gives_a_flow_model_that_streams_and_applies(tmp_path, capsys):
    frames, commands = pan(200, 0)
    with av.open(str(video := tmp_path / "car.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=20, width=48, height=36, pix_fmt="bgr0")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    pl.DataFrame(commands, NAMES).write_csv(tmp_path / "car.csv")
    model = tmp_path / "m.npz"
    assert run("fit", video, "--out", model) == 0
    page = model.with_suffix(".html").read_text(encoding="utf-8")
    for text in (
        "Flow model (saved)",
        "last dense flow",
        "Delay: 1 frame",
        "% at 6 pixels",
        "&lt;b",
    ):
        assert text in page

    frames, commands = pan(50, 1)
    stream = load(model).stream()
    predicted = np.array([stream.step(*given) for given in zip(frames, commands, strict=True)])
    assert (
        np.square(predicted[3:-1] - frames[4:]).mean() < 0.35 * np.diff(frames * 1.0, axis=0).var()
    )

    frames[20, 4:16, 30:42] ^= 128
    frames[23, 4:16, 30:42] ^= 128
    frames[40:] = frames[39]
    np.savez(tmp_path / "new", frames=frames, commands=commands, command_names=NAMES)
    assert run("apply", model, tmp_path / "new.npz", "--out", tmp_path / "seen") == 0
    assert "in 2 events. The camera was frozen" in capsys.readouterr().out
    alarms = pl.read_csv(tmp_path / "seen/alarms.csv").filter(alarm=1)
    assert alarms.filter(fault="none")["frame"].to_list() in ([20, 23], [20, 21, 23, 24])
    assert 30 <= alarms["x"][0] < 42 and 4 <= alarms["y"][0] < 16
    assert set(range(45, 50)) <= set(alarms.filter(fault="frozen")["frame"])
    assert np.load(tmp_path / "seen/surprise.npy").shape == (49, 36, 48)


def test_only_our_own_outputs_are_replaced(model, tmp_path, capsys):
    np.savez(new := tmp_path / "new.npz", **drive(8, 1))
    for name in ("alarms.csv", "surprise.npy", "animation.gif", "report.html"):
        (folder := tmp_path / name[0:2]).mkdir()
        (folder / name).write_bytes(b"GIF89a of my own")
        assert run("apply", model, new, "--out", folder) == 1
        assert [path.read_bytes() for path in folder.iterdir()] == [b"GIF89a of my own"]
    assert run("apply", model, new, "--out", folder, "--force") == 0
    assert run("apply", model, new, "--out", folder) == 0
    (folder / "alarms.csv").write_text("time,mine\n")
    assert run("apply", model, new, "--out", folder) == 1
    (tmp_path / "m.html").write_text("<p>mine")
    for out in ("m.npz", "new.npz"):
        assert run("fit", model.with_name("drive.npz"), "--out", tmp_path / out) == 1
    assert capsys.readouterr().err.count("--force") == 7


def test_a_skins_columns_in_a_log(tmp_path):
    rng = np.random.default_rng(0)
    turns, world = rng.choice([-1, 1], 400), rng.normal(size=97)
    skin = world[(np.cumsum(np.roll(turns, 1))[:, None] + np.arange(12)) % 97]
    table = pl.DataFrame(skin + rng.normal(0, 0.02, skin.shape), [f"taxel{k}" for k in range(12)])
    table = table.with_columns(time=np.arange(400) / 50, motor=turns)
    table.write_csv(tmp_path / "calm.csv")
    assert run("fit", tmp_path / "calm.csv", "--out", tmp_path / "m", "--watch-level") == 0
    table[30, "taxel5"] += 2
    table[:60].select(reversed(table.columns)).write_csv(tmp_path / "new.csv")
    assert run("apply", tmp_path / "m", tmp_path / "new.csv", "--out", tmp_path / "seen") == 0
    alarms = pl.read_csv(tmp_path / "seen/alarms.csv").filter(alarm=1)
    assert alarms.select("frame", "sensor").row(0) == (30, 5)
