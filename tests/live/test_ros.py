import sys
from itertools import groupby

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.interfaces import Nodetype

import reafference as rf
from benchmarks import in_ros
from benchmarks.harness import Skipped
from benchmarks.in_ros import FILTERED, FIRST_STAMP, IMU, OUTPUTS, TYPES, header, imu, message
from reafference.cli.main import main
from reafference.workflows.live.topics import Topic, find_topic

JOINTS = "sensor_msgs/msg/JointState"


def field_types(kind):
    """A message's fields, written as rclpy writes them."""

    def written(node, detail):
        if node == Nodetype.BASE:
            names = {"float64": "double", "float32": "float", "bool": "boolean", "byte": "octet"}
            return names.get(detail[0], detail[0])
        if node == Nodetype.NAME:
            return detail
        item = written(*detail[0])
        return f"{item}[{detail[1]}]" if node == Nodetype.ARRAY else f"sequence<{item}>"

    return {name: written(*form) for name, form in TYPES.fielddefs[kind][1]}


def topic_for(name, channels, record):
    return Topic(name, dict(enumerate(channels)), record.__msgtype__, field_types)


def encoded(record, little_endian=True):
    return bytes(TYPES.serialize_cdr(record, record.__msgtype__, little_endian=little_endian))


def read(topic, record):
    reading = topic.reading(raw := encoded(record))
    return dict(zip(reading.columns, reading.read(raw)[1], strict=True))


def stamp_of(record):
    return record.header.stamp.sec * 10**9 + record.header.stamp.nanosec


def swaying(n_rows, seed, n_channels=6):
    phase = np.arange(n_rows)[:, None] / 20 + np.arange(n_channels)
    return np.sin(phase) + np.random.default_rng(seed).normal(0, 0.05, phase.shape)


def write_robot(path, values):
    """An IMU at 500 Hz, and from its third message on an arm at a fifth of that."""
    stamps = (FIRST_STAMP + np.arange(len(values)) * 2 * 10**6).tolist()
    records = [("/imu", imu(stamp, row[:6])) for stamp, row in zip(stamps, values, strict=True)]
    arm = [
        ("/arm", joints(stamps[k] - 10**6, values[k, 6:], "ab")) for k in range(2, len(values), 5)
    ]
    in_ros.write_bag(path, sorted(records + arm, key=lambda record: stamp_of(record[1])))
    return stamps


def test_the_node_drops_nothing_at_500_hz_and_gives_applys_values(tmp_path):
    try:
        in_ros.ros_python()
    except Skipped as reason:
        pytest.skip(str(reason))
    calm, jolted, model, out = (tmp_path / name for name in ("calm", "jolted", "m.npz", "o.csv"))
    values = swaying(1500, 1, 8)
    values[1100:1130, 1] += 2
    write_robot(calm, swaying(4000, 0, 8))
    stamps = write_robot(jolted, values)
    log = rf.read_log(calm, ["/imu/linear_acceleration", "/arm"])
    frame, target = pl.DataFrame(log.values, log.channels), "/imu/linear_acceleration.x"
    filter = rf.GuidedFilter(500, targets=[target, "/arm/b.position"]).fit(frame)
    rf.save(rf.Monitor(filter, rf.DisturbanceDetector(500).fit(frame)), model)
    assert main(["apply", str(model), str(jolted), "--out", str(out)]) == 0
    applied = pl.read_csv(out)

    kinds = {
        FILTERED: IMU,
        "/reafference/filtered/arm": JOINTS,
        OUTPUTS: JOINTS,
        "/reafference/alarm": "std_msgs/msg/Int8",
        "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
    }
    remapping = ["--ros-args", "-r", "/imu:=/robot/imu", "-r", "/arm:=/robot/arm"]
    *_, heard = in_ros.play_to(
        ["-m", "reafference", "ros", model, *remapping], jolted, kinds, "/robot"
    )
    filtered, arm, outputs, alarms, reports = (
        [TYPES.deserialize_cdr(raw, kind) for raw in heard[name][1]] for name, kind in kinds.items()
    )

    assert list(map(stamp_of, outputs)) == list(map(stamp_of, filtered)) == stamps
    assert [m.position[0] for m in arm] == values[2::5, 6].tolist()
    assert {m.position[1] for m in arm} <= {m.position[1] for m in outputs}
    assert outputs[0].name == applied.columns[1:]
    np.testing.assert_allclose([m.position for m in outputs], applied[:, 1:], 1e-7, 1e-9)
    np.testing.assert_allclose(
        [m.linear_acceleration.x for m in filtered], applied[target], 0, 1e-9
    )
    assert [m.linear_acceleration.y for m in filtered] == values[:, 1].tolist()
    assert {m.header.frame_id for m in filtered} == {"base"}
    assert [m.data for m in alarms] == [level for level, _ in groupby(applied["alarm"])]
    statuses = [report.status[0] for report in reports]
    assert (1, "Disturbed") in [(status.level, status.message) for status in statuses]
    assert (statuses[-1].level, statuses[-1].message) == (3, "No sample for a second")
    figures = {pair.key: pair.value for pair in statuses[-1].values}
    counts = {"Samples": 1500, "Lost samples": 0, "Messages on /imu": 1500, "Messages on /arm": 300}
    assert figures == {key: str(count) for key, count in counts.items()}


def joints(stamp, values, names=("arm/elbow", "wrist.1")):
    position, none = np.array(values[:2]), np.zeros(0)
    fields = {"name": list(names), "position": position, "velocity": none, "effort": none}
    return message("sensor_msgs/msg/JointState", header=header(stamp), **fields)


def joystick(stamp, values):
    axes, buttons = np.array(values[:2], np.float32), np.zeros(0, np.int32)
    return message("sensor_msgs/msg/Joy", header=header(stamp), axes=axes, buttons=buttons)


@pytest.mark.parametrize("make", [imu, joints, joystick])
def test_a_message_gives_and_takes_the_channels_that_its_bag_has(tmp_path, make):
    rows = swaying(50, 0)
    messages = [make(FIRST_STAMP + k * 10**7, row) for k, row in enumerate(rows)]
    in_ros.write_bag(tmp_path / "bag", [("/robot/data", record) for record in messages])
    log = rf.read_log(tmp_path / "bag", ["/robot/data"])
    published = {"/robot", "/robot/data"}
    assert {find_topic(name, published, str) for name in log.channels} == {"/robot/data"}
    topic, columns = topic_for("/robot/data", log.channels, messages[0]), range(len(log.channels))
    assert [list(read(topic, record).values()) for record in messages] == log.values.tolist()
    for raw in (encoded(messages[0]), encoded(messages[0], little_endian=False)):
        reading, outputs = topic.reading(raw), [column + 2.0 for column in columns]
        written = reading.written(raw, dict(enumerate(columns)), outputs)
        assert reading.read(written) == (FIRST_STAMP, outputs)
        decoded = TYPES.deserialize_cdr(written, messages[0].__msgtype__)
        assert list(read(topic, decoded).values()) == outputs


@given(st.lists(st.tuples(st.text("ab", max_size=9), st.permutations("abc"), st.booleans())))
def test_joints_are_found_by_name_in_messages_of_any_shape(shapes):
    names = ["/joints/a.position", "/joints/b.velocity", "/joints/c.effort"]
    topic = topic_for("/joints", names, joints(1, [0, 0]))
    for frame, order, has_effort in shapes:
        record = joints(1, [0, 0], order)
        record.header.frame_id, record.position = frame, np.array(list(map(ord, order)), float)
        setattr(record, "effort" if has_effort else "velocity", -record.position)
        assert read(topic, record) == {0: ord("a")} | ({2: -99} if has_effort else {1: -98})


def test_an_orientation_is_missing_while_it_is_marked_as_not_valid():
    record = imu(1, np.arange(6.0))
    topic = topic_for("/imu", ["/imu/orientation.w", "/imu/linear_acceleration/y"], record)
    for covariance in (0.1, -1, 0.2):
        record.orientation_covariance = np.full(9, covariance, float)
        assert read(topic, record) == ({1: 1} if covariance < 0 else {0: 1, 1: 1})


def test_a_transform_is_found_by_its_frame():
    def transform(frame, x):
        pose = imu(1, [x, 0, 0, 0, 0, 0])
        moved = TYPES.types["geometry_msgs/msg/Transform"](
            pose.linear_acceleration, pose.orientation
        )
        return TYPES.types["geometry_msgs/msg/TransformStamped"](header(1), frame, moved)

    record = message(
        "tf2_msgs/msg/TFMessage", transforms=[transform("a", 1), transform("arm/b", 2)]
    )
    topic = topic_for("/tf", ["/tf/transforms[arm/b].transform.translation.x"], record)
    assert read(topic, record) == {0: 2}


@pytest.mark.parametrize(("output", "written"), [(2.6, 3), (np.nan, 7), (1e9, 7)])
def test_a_whole_number_stays_whole_or_as_it_was(output, written):
    record = message("std_msgs/msg/Int16", data=7)
    reading = topic_for("/count", ["/count/data"], record).reading(raw := encoded(record))
    assert reading.read(reading.written(raw, {0: 0}, [output])) == (0, [written])


def test_a_topic_is_found_under_its_remapped_name():
    remap = lambda name: {"/imu": "/raw"}.get(name, name)  # noqa: E731
    assert find_topic("/imu/x", ["/raw"], remap) == "/imu"
    assert find_topic("/imu/x", ["/imu"], remap) is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "name no topic: ax"),
        (["--channels", "/imu/x"], "one field for each"),
        (["--chanels", "/imu/x"], "--chanels"),
        (["--channels", "/a/x", "/a/y", "/a/z", "--ros-args", "-r", "a:=b"], "setup.bash"),
    ],
)
def test_what_is_missing_is_named(model, capsys, monkeypatch, options, cause):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert main(["ros", str(model), *options]) == 1
    assert cause in capsys.readouterr().err
