"""Recordings that hold their own commands. Frame k is even at level 8k."""

import io
import json
from functools import partial

import av
import numpy as np
import polars as pl
import pytest
from PIL import Image
from rosbags import rosbag2
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore

from reafference.errors import InputError
from reafference.forward.pairing.transitions import pair_footages
from reafference.logs.video.options import ReadOptions
from reafference.logs.video.read import match_logs, read_footages

COUNT = 24
NUMBERS = list(range(COUNT))


def steer(number):
    return number * 7 % COUNT / 8


def frame(number):
    return np.full((16, 24, 3), 8 * number, np.uint8)


def save(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(frame(number)).save(path)


def encoded(number):
    Image.fromarray(frame(number)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def opened(*data, **options):
    return read_footages(match_logs(data), ReadOptions(**options))


def first_frames(*data, offset=0, **options):
    """The number of each transition's first frame, once its successor and command are checked."""
    before, after, commands = pair_footages(opened(*data, **options), 0)
    numbers = before.reshape(len(before), -1)[:, 0] // 8
    np.testing.assert_array_equal(after, before + 8)
    np.testing.assert_allclose(commands[:, 0], steer(numbers.astype(int) - offset))
    return (numbers - offset).tolist()


def shuffled_name(number):
    """Names whose order is not that of the frames."""
    return f"{'qwertyuiopasdfghjklzxcvb'[number]}.png"


@pytest.mark.parametrize(
    "written", ["IMG/{}", "{}", "../run/IMG/{}", "/home/pi/data/IMG/{}", " C:\\Users\\me\\IMG\\{}"]
)
@pytest.mark.parametrize("header", ["", "image,steer\n"])
def test_a_table_names_its_images_by_any_path(tmp_path, written, header):
    for number in NUMBERS:
        save(tmp_path / "run/IMG" / shuffled_name(number), number)
    save(tmp_path / "run/IMG/a0.png", 31)
    lines = [f"{written.format(shuffled_name(k))},{steer(k)}\n" for k in NUMBERS]
    (log := tmp_path / "run/log.csv").write_text(header + "".join(lines))
    for data in ([tmp_path], [log], [tmp_path / "run/IMG"], [tmp_path / "run/IMG", log]):
        assert first_frames(*data) == NUMBERS[:-1]


def test_a_missing_image_or_row_is_a_gap_and_an_empty_command_holds(tmp_path):
    for number in set(NUMBERS) - {5}:
        save(tmp_path / f"{number}.png", number)
    rows = [{"speed": k % 7, "steer": steer(k), "file": f"{k}.png"} for k in NUMBERS if k != 12]
    (tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert first_frames(tmp_path) == [k for k in NUMBERS[:-1] if k not in (4, 5, 11, 12)]
    assert opened(tmp_path)[0].command_names == ("steer",)
    rows[2]["steer"] = None
    (tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert opened(tmp_path)[0].commands[:4, 0].tolist() == list(map(steer, [0, 1, 1, 3]))
    for number in range(6, COUNT):
        (tmp_path / f"{number}.png").unlink()
    with pytest.raises(InputError, match=r"18 of the 23 images.*5\.png"):
        opened(tmp_path)


@pytest.mark.parametrize("in_turn", [False, True])
def test_one_of_several_cameras_is_chosen(tmp_path, in_turn):
    lines = ["image,steer\n" if in_turn else "left,right,steer\n"]
    for k in NUMBERS:
        save(tmp_path / f"left/{k}.png", k)
        save(tmp_path / f"right/{k}.png", k + 3)
        left, right = f"/old/left/{k}.png", f"/old/right/{k}.png"
        lines.append(
            f"{left},{steer(k)}\n{right},{steer(k)}\n"
            if in_turn
            else f"{left},{right},{steer(k)}\n"
        )
    (tmp_path / "log.csv").write_text("".join(lines))
    assert (
        first_frames(tmp_path) == first_frames(tmp_path, camera="right", offset=3) == NUMBERS[:-1]
    )
    with pytest.raises(InputError, match=r"no single camera 'top'.*left"):
        opened(tmp_path, camera="top")


@pytest.mark.parametrize("old", [False, True])
def test_a_tub_without_its_deleted_records(tmp_path, old):
    records = [
        {"_index": k, "_timestamp_ms": 50 * k + 9000 * (k > 17), "user/throttle": 0.5}
        | {"cam/image_array": shuffled_name(k), "user/mode": "local_angle" if k > 9 else "user"}
        | ({"user/angle": 0, "pilot/angle": steer(k)} if k > 9 else {"user/angle": steer(k)})
        for k in NUMBERS
    ]
    tub = tmp_path / "data/tub_1"
    for k, record in enumerate(records):
        save(tub / ("" if old else "images") / shuffled_name(k), k)
        if old and k != 7:
            (tub / f"record_{k}.json").write_text(json.dumps(record))
    if not old:
        for name, part in ("2", records[:10]), ("10", records[10:]):
            (tub / f"catalog_{name}.catalog").write_text(
                "\n".join(map(json.dumps, part)) + '\n{"_i'
            )
        (tub / "manifest.json").write_text('[]\n[]\n{}\n{}\n{"deleted_indexes": [7]}\n')
    assert first_frames(tmp_path) == [k for k in NUMBERS[:-1] if k not in (6, 7, 17)]
    assert opened(tub)[0].seconds_apart == pytest.approx(0.05)


def test_a_converted_tub_has_no_clock_and_its_sessions_stay_apart(tmp_path):
    for k in NUMBERS:
        save(tmp_path / shuffled_name(k), k)
        record = {"_timestamp_ms": 3 * k + 9 * (k > 4), "_session_id": k > 9}
        record |= {"cam": shuffled_name(k), "user/angle": steer(k), "user/throttle": 0}
        (tmp_path / f"record_{k}.json").write_text(json.dumps(record))
    assert first_frames(tmp_path) == [k for k in NUMBERS[:-1] if k != 9]


def write_video(path, numbers, ticks=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=24, height=16, pix_fmt="bgr0")
        for number, tick in zip(numbers, ticks or range(len(numbers)), strict=True):
            picture = av.VideoFrame.from_ndarray(frame(number), "rgb24")
            picture.pts = tick
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


@pytest.mark.parametrize("version", ["v2.1", "v3.0", "images"])
def test_a_lerobot_dataset_keeps_its_episodes_apart(tmp_path, version):
    camera, episodes = "observation.images.top", {0: range(8), 1: range(8, 14), 4: range(16, 24)}
    table = pl.DataFrame(
        {
            "episode_index": episode,
            "frame_index": at,
            "timestamp": at / 10,
            "action": [steer(k), 1.0],
        }
        | ({camera: {"bytes": encoded(k), "path": None}} if version == "images" else {})
        for episode, numbers in episodes.items()
        for at, k in enumerate(numbers)
    )
    for folder in ("data/chunk-000", "meta/episodes/chunk-000"):
        (tmp_path / folder).mkdir(parents=True)
    if version == "v2.1":
        pattern = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mkv"
        for episode, numbers in episodes.items():
            name = f"episode_{episode:06d}"
            table.filter(episode_index=episode).write_parquet(
                tmp_path / f"data/chunk-000/{name}.parquet"
            )
            write_video(tmp_path / f"videos/chunk-000/{camera}/{name}.mkv", numbers)
    else:
        pattern = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mkv"
        table.write_parquet(tmp_path / "data/chunk-000/file-000.parquet")
        write_video(tmp_path / f"videos/{camera}/chunk-000/file-000.mkv", range(8))
        # Joined videos need not follow each other without a gap.
        ticks = [*range(8), *range(50, 58)]
        write_video(tmp_path / f"videos/{camera}/chunk-000/file-001.mkv", range(8, 24), ticks)
        places = {
            "chunk_index": [0, 0, 0],
            "file_index": [0, 1, 1],
            "from_timestamp": [0.0, 0.0, 5.0],
        }
        listed = {"episode_index": list(episodes)} | {
            f"videos/{camera}/{k}": v for k, v in places.items()
        }
        pl.DataFrame(listed).write_parquet(tmp_path / "meta/episodes/chunk-000/file-000.parquet")
    features = {
        camera: {"dtype": "image" if version == "images" else "video", "shape": [16, 24, 3]},
        "action": {"dtype": "float32", "shape": [2], "names": {"motors": ["pan", "grip"]}},
    }
    info = {"fps": 10, "chunks_size": 1000, "video_path": pattern, "features": features}
    (tmp_path / "meta/info.json").write_text(json.dumps(info))
    assert first_frames(tmp_path) == [k for numbers in episodes.values() for k in numbers[:-1]]
    assert first_frames(tmp_path, episodes=[4]) == list(range(16, 23))
    with pytest.raises(InputError, match="no episode 2"):
        opened(tmp_path, episodes=[1, 2])
    assert opened(tmp_path, channels=["grip", "action"])[0].command_names == (
        "action.grip",
        "action.pan",
    )


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    store, path = get_typestore(Stores.ROS1_NOETIC), tmp_path_factory.mktemp("bag") / "drive.bag"

    def new(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    with Writer(path) as writer:
        links = {}
        for k in NUMBERS:
            # Stamped by a simulator that runs ten times as fast.
            header = new("std_msgs/Header", k, new("builtin_interfaces/Time", k, 0), "")
            padded = np.pad(
                (frame(k) + np.uint8([2, 1, 0])).reshape(16, -1), ((0, 0), (0, 8))
            ).ravel()
            depth = np.full(16 * 24, 2000 + k, ">u2").view(np.uint8)
            ranges = np.float32([1, np.nan, 3, np.inf, 2])
            messages = {
                "/cmd_vel": new(
                    "geometry_msgs/Twist",
                    new("geometry_msgs/Vector3", steer(k), 0, 0),
                    new("geometry_msgs/Vector3", 0, 0, 0.0),
                ),
                "/colour": new("sensor_msgs/Image", header, 16, 24, "bgr8", 0, 80, padded),
                "/depth": new("sensor_msgs/Image", header, 16, 24, "16UC1", 1, 48, depth),
                "/packed": new(
                    "sensor_msgs/CompressedImage",
                    header,
                    "png",
                    np.frombuffer(encoded(k), np.uint8),
                ),
                "/scan": new(
                    "sensor_msgs/LaserScan", header, 0, 1, 0.2, 0, 0.1, 0, 9, ranges, ranges[:0]
                ),
            }
            for topic, message in messages.items():
                if topic not in links:
                    links[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=store
                    )
                raw = store.serialize_ros1(message, message.__msgtype__)
                writer.write(links[topic], 1_700_000_000 * 10**9 + k * 10**8, raw)
    return path


def test_a_bag_gives_its_images_with_the_command_topic(bag):
    assert first_frames(bag) == first_frames(bag, camera="packed") == NUMBERS[:-1]
    colour, depth, scan = (
        list(opened(bag, camera=one)[0].frames)[1] for one in ("colour", "depth", "scan")
    )
    assert colour[15, 23].tolist() == [8, 9, 10]
    assert depth.shape == (16, 24) and (depth == 2001).all()
    assert scan.tolist() == [1, 2, 3, 9, 2]


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("wheels", [True, False])
def test_a_ros_2_bag_needs_no_option(tmp_path, storage, wheels):
    """With a depth camera, frames that arrive in bursts, and Nav2's or ros2_control's topics."""
    store, plugin = get_typestore(Stores.ROS2_JAZZY), rosbag2.StoragePlugin[storage]

    def new(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    def twist(speed):
        parts = (new("geometry_msgs/Vector3", x, 0, 0) for x in (speed, 0))
        return new("geometry_msgs/Twist", *parts)

    with rosbag2.Writer(tmp_path / "run", version=9, storage_plugin=plugin) as writer:
        links = {}
        for k in NUMBERS:
            header = new("std_msgs/Header", new("builtin_interfaces/Time", 9 + k, 0), "")
            image = partial(new, "sensor_msgs/Image", header, 16, 24)
            joints = new("sensor_msgs/JointState", header, ["pan"], *np.full((3, 1), steer(k)))
            messages = {
                "/camera/aligned_depth": image("16UC1", 0, 48, np.zeros(16 * 48, np.uint8)),
                "/camera/color": image("rgb8", 0, 72, frame(k).ravel()),
            } | (
                {"/cmd_vel": twist(steer(k)), "/cmd_vel_nav": twist(9)}
                if wheels
                else {"/joint_commands": joints, "/joint_states": joints}
            )
            for topic, message in messages.items():
                kind, late = message.__msgtype__, 0.9 * (k == 9 and "camera" in topic)
                links[topic] = links.get(topic) or writer.add_connection(
                    topic, kind, typestore=store
                )
                writer.write(
                    links[topic], int((100 + k + late) * 1e9), store.serialize_cdr(message, kind)
                )
    assert first_frames(tmp_path) == NUMBERS[:-1]


def test_a_range_finders_columns_with_missing_readings(tmp_path):
    lines = [
        f"{k / 10},{steer(k)},{1 + steer(k)},7.{k},{3 + steer(k)},8.{k},2.{k}\n" for k in NUMBERS
    ]
    lines[1] = lines[1].replace("7.1", "").replace("8.1", "inf")
    (log := tmp_path / "log.csv").write_text("time,steer,r0,r1,r2,r3,r4\n" + "".join(lines))
    (footage,) = opened(log)
    assert footage.command_names == ("steer",)
    assert list(footage.frames)[1].tolist() == [1.875, 2.875, 3.875, 3.875, 2.1]
    assert opened(log, sensors=["r0", "r4"], channels=["steer"])[0].frames.shape == (COUNT, 2)
    log.write_text("a,b\n1.5,2\n3,4.5\n2,1\n")
    with pytest.raises(InputError, match="--sensors"):
        opened(log)
