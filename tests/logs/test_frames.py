import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from reafference.errors import InputError
from reafference.forward.camera.evidence import CameraRecipe
from reafference.forward.camera.fit import fit_camera
from reafference.forward.pairing.transitions import pair_footages
from reafference.logs.video.options import ReadOptions
from reafference.logs.video.read import match_logs, read_footages

COUNT, FPS = 30, 10
LEVELS = 8 * np.arange(COUNT)
FRAMES = np.broadcast_to(LEVELS[:, None, None, None], (COUNT, 96, 128, 3)).astype(np.uint8)
STEERING = np.random.default_rng(0).uniform(-1, 1, 400).round(3)
TIMES = np.arange(COUNT) / FPS


def write_video(path, frames, numbers=None, fps=FPS, codec="ffv1"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=fps)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for number, pixels in zip(numbers or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "gray")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_log(path, **columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, "%.15g", ",", header=",".join(columns), comments="")
    return path


def write_images(folder, names):
    folder.mkdir()
    for name, frame in zip(names, FRAMES, strict=False):
        Image.fromarray(frame).save(folder / f"{name}.png")
    return folder


def read(*data, shape=None, delay=0, **options):
    footages = read_footages(match_logs(data), ReadOptions(**options))
    return pair_footages([one.reduced(shape, True) if shape else one for one in footages], delay)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "drive.mkv", FRAMES)


@pytest.mark.parametrize(
    "clock",
    [{}, {"frame": np.arange(COUNT)}, {"time": TIMES}, {"time": 1.7e9 + TIMES}, {"t": TIMES / 3}],
)
def test_a_video_with_a_row_for_each_frame(video, tmp_path, clock):
    found = read(video, write_log(tmp_path / "log.csv", **clock, steering=STEERING[:COUNT]))
    assert found.before.shape == (COUNT - 1, 96, 128, 3)
    np.testing.assert_allclose(found.before.mean(axis=(1, 2, 3)), LEVELS[:-1], atol=2)
    np.testing.assert_array_equal(found.commands[:, 0], STEERING[: COUNT - 1])


@pytest.mark.parametrize(
    ("first", "rows", "start", "skipped"),
    [(0, 120, None, 0), (1.7e9, 120, None, 0), (-1, 200, None, 40), (50, 200, 50.5, 20)],
)
def test_a_faster_log_is_matched_by_time(video, tmp_path, first, rows, start, skipped):
    log = write_log(tmp_path / "log.csv", time=first + np.arange(rows) / 40, u=STEERING[:rows])
    expected = STEERING[skipped : skipped + 4 * (COUNT - 1)].reshape(-1, 4).mean(axis=1)
    np.testing.assert_allclose(read(video, log, start=start).commands[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("rows", [20, 40])
@pytest.mark.parametrize("timed", [False, True])
def test_counts_that_differ_are_both_named(video, tmp_path, rows, timed):
    clock = {"time": np.arange(rows) / FPS} if timed else {}
    with pytest.raises(InputError, match=f"30 frames and .* {rows} rows"):
        read(video, write_log(tmp_path / "log.csv", **clock, steering=STEERING[:rows]))


def test_frames_that_a_video_lost_are_not_bridged(tmp_path):
    kept = [*range(10), *range(13, COUNT)]
    video = write_video(tmp_path / "drive.mkv", FRAMES[kept], kept)
    write_log(tmp_path / "drive.csv", time=TIMES, steering=STEERING[:COUNT])
    np.testing.assert_array_equal(read(video).commands[:, 0], STEERING[np.r_[:9, 13 : COUNT - 1]])


@pytest.mark.parametrize("name", ["{}", "frame_{}", "cam2_{}_left", "{}.5"])
def test_images_sort_as_numbers_and_a_missing_one_is_a_gap(tmp_path, name):
    numbers = [*range(5, 15), *range(16, 36)]
    folder = write_images(tmp_path / "run", map(name.format, numbers))
    write_log(folder / "log.csv", steering=STEERING[:COUNT])
    found = read(folder, shape=(6, 8))
    assert found.before[:, 0, 0].round().tolist() == [*LEVELS[:9], *LEVELS[10:-1]]


def test_images_named_by_their_time_are_matched_by_it(tmp_path):
    folder = write_images(tmp_path / "run", 1_700_000_000_500_000_000 + 10**8 * np.arange(COUNT))
    log = write_log(tmp_path / "run.csv", time=1.7e9 + np.arange(40) / FPS, u=STEERING[:40])
    np.testing.assert_array_equal(read(folder, log).commands[:, 0], STEERING[5 : 4 + COUNT])


def test_depth_images_keep_their_range_and_empty_cells_hold(tmp_path):
    for number in range(4):
        Image.fromarray(np.full((6, 8), 20_000 * number, np.uint16)).save(
            tmp_path / f"{number}.png"
        )
    (tmp_path / "log.csv").write_text("left,right\n0.5,0.3\n0.2,\n0.7,0.1\n0.4,0.9\n")
    found = read(tmp_path)
    assert found.after[:, 0, 0].tolist() == [20_000, 40_000, 60_000]
    assert found.commands.tolist() == [[0.5, 0.3], [0.2, 0.3], [0.7, 0.1]]


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_npz_is_reduced_by_block_means_of_its_luma(tmp_path, order):
    frames = np.random.default_rng(0).integers(256, size=(5, 4, 6, 3), dtype=np.uint8)
    np.savez_compressed(tmp_path / "a", frames=frames.copy(order), commands=np.arange(5))
    expected = (frames @ [0.299, 0.587, 0.114]).reshape(5, 2, 2, 3, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(read(tmp_path / "a.npz", shape=(2, 3)).after, expected[1:], 1e-5)


def test_frames_are_read_one_at_a_time(tmp_path):
    frames = np.zeros((300, 240, 320), np.uint8)
    np.savez_compressed(tmp_path / "a", frames=frames, commands=np.zeros(300))
    write_video(tmp_path / "a.mp4", frames, codec="mpeg4")
    log = write_log(tmp_path / "a.csv", steering=STEERING[:300])
    for source in ((tmp_path / "a.npz", None), (tmp_path / "a.mp4", log)):
        tracemalloc.start()
        assert sum(1 for _ in read_footages([source], ReadOptions())[0].frames) == 300
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < frames.nbytes / 8


def test_several_files_match_commands_by_name_and_are_never_bridged(tmp_path):
    frames, commands = np.arange(8.0).reshape(4, 2), STEERING[:8].reshape(4, 2)
    np.savez(tmp_path / "a", frames=frames, commands=commands, command_names=["x", "y"])
    np.savez(tmp_path / "b", frames=frames, commands=commands[:, ::-1], command_names=["y", "x"])
    found = read(tmp_path / "a.npz", tmp_path / "b.npz")
    assert found.rows.tolist() == [0, 1, 2, 4, 5, 6]
    np.testing.assert_array_equal(found.commands[:3], found.commands[3:])
    np.savez(tmp_path / "c", before=frames, after=frames, commands=commands)
    with pytest.raises(InputError, match=r"c\.npz holds triplets.*a\.npz holds a sequence"):
        sources = match_logs([tmp_path / "a.npz", tmp_path / "c.npz"])
        fit_camera(read_footages(sources, ReadOptions()), CameraRecipe())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.zeros((4, 2))}, "It holds commands, images"),
        ({"frames": np.zeros((5, 2))}, "5 frames but 4 commands"),
        ({"frames": np.zeros(4)}, "must be numbers of shape"),
        ({"frames": np.array([[{}]] * 4)}, "must be numbers of shape"),
        ({"frames": np.zeros((4, 2)), "positions": np.zeros(2)}, "x and y for each of the 2"),
        ({"frames": np.zeros((4, 2)), "command_names": ["a", "b"]}, "2 command_names"),
        ({"before": np.zeros((4, 2)), "after": np.zeros((4, 3))}, "2 values but after has 3"),
    ],
)
def test_a_bad_npz_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "a", commands=np.zeros(4), **arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.npz")


def test_limits_and_missing_parts_are_named(video, tmp_path):
    log = write_log(tmp_path / "log.csv", steering=STEERING[:COUNT])
    with pytest.raises(InputError, match="--commands"):
        read(video)
    with pytest.raises(InputError, match="2 command logs for 1"):
        read(video, log, log)
    with pytest.raises(InputError, match="holds no images"):
        read(tmp_path)


@given(st.binary(max_size=300), st.integers(0, 400), st.sampled_from(["a.npz", "a.mp4", "a/1.png"]))
def test_damaged_files_give_a_clear_error(tmp_path_factory, junk, length, name):
    folder = tmp_path_factory.mktemp("damaged")
    np.savez(folder / "whole", frames=np.zeros((9, 9)), commands=np.zeros(9))
    (folder / "a").mkdir()
    (folder / name).write_bytes((folder / "whole.npz").read_bytes()[:length] + junk)
    write_log(folder / "a.csv", steering=STEERING[:9])
    with pytest.raises(InputError):
        read(folder / name.removesuffix("/1.png"))


@pytest.mark.parametrize(("extra", "channels"), [("frame", None), ("battery", ["Move"])])
def test_commands_may_be_words(video, tmp_path, extra, channels):
    typed = np.array(["left", " Left", "stop", "", "right"])[np.arange(COUNT) % 5]
    cells = [k if extra == "frame" else 12 - k % 7 / 10 for k in range(COUNT)]
    lines = [f"{cell},{word}\n" for cell, word in zip(cells, typed, strict=True)]
    (log := tmp_path / "log.csv").write_text("".join([f"{extra},move\n", *lines]))
    found = read(video, log, channels=channels)
    assert found.commands.tolist() == (["left", "left", "stop", "stop", "right"] * 6)[:-1]


@pytest.mark.parametrize(("name", "first"), [("a.avi", 0), ("a.ts", 14)])
def test_a_containers_own_stamps_do_not_move_the_frames(tmp_path, name, first):
    numbers = range(first, first + COUNT)
    video = write_video(tmp_path / name, FRAMES, numbers, codec="libx264")
    found = read(video, write_log(tmp_path / "a.csv", time=TIMES, steering=STEERING[:COUNT]))
    np.testing.assert_allclose(found.before.mean(axis=(1, 2, 3)), LEVELS[:-1], atol=3)
    np.testing.assert_array_equal(found.commands[:, 0], STEERING[: COUNT - 1])


def test_a_deep_video_keeps_its_bits_and_a_turned_one_stands_upright(tmp_path):
    stored = (30_000 + np.arange(3 * 16 * 32).reshape(3, 16, 32)).astype(np.uint16)
    for name, codec, form, turn in (
        ("a.mkv", "ffv1", "gray16le", 0),
        ("a.mov", "png", "gray16be", -90),
    ):
        with av.open(str(tmp_path / name), "w") as container:
            stream = container.add_stream(codec, rate=FPS, width=32, height=16, pix_fmt=form)
            stream.set_display_rotation(turn)
            for pixels in stored:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray16le")))
            container.mux(stream.encode())
        found = read(tmp_path / name, write_log(tmp_path / "a.csv", steering=STEERING[:3]))
        # A phone that is held upright stores −90°, and its picture is shown turned clockwise.
        np.testing.assert_array_equal(found.after, np.rot90(stored[1:], turn // 90, (1, 2)))


def test_a_jpegs_orientation_is_applied(tmp_path):
    stored, tags = np.zeros((16, 32), np.uint8), Image.Exif()
    stored[:, :16], tags[0x0112] = 255, 6  # Its left side is the top.
    for number in range(2):
        Image.fromarray(stored).save(tmp_path / f"{number}.jpg", exif=tags)
    write_log(tmp_path / "log.csv", steering=STEERING[:2])
    np.testing.assert_allclose(read(tmp_path).after[0, [0, -1]], [[255] * 16, [0] * 16], atol=3)


def test_a_video_on_unix_time_is_matched_by_it_though_the_counts_agree(tmp_path):
    video = write_video(tmp_path / "a.nut", FRAMES, range(17 * 10**9, 17 * 10**9 + COUNT))
    log = write_log(tmp_path / "a.csv", time=1.7e9 - 0.5 + TIMES, steering=STEERING[:COUNT])
    np.testing.assert_array_equal(read(video, log).commands[:20, 0], STEERING[5:25])
