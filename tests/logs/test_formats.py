"""One log in every form, and binary files that are damaged."""

import gzip
import json
import lzma
import shutil
import struct
from datetime import datetime, timedelta
from unittest.mock import Mock

import h5py
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.io import savemat

from reafference.errors import InputError
from reafference.logs.read import read_log

N = 400
TIME = np.arange(N) / 100
NAMES = ("ax", "ay", "az")
SWAY = np.sin(2 * np.pi * 1.3 * TIME[:, None] + [0, 1, 2])
VALUES = (SWAY + np.random.default_rng(0).normal([0, 0, 9.8], 0.2, (N, 3))).round(5)
COLUMNS = {"time": TIME, **dict(zip(NAMES, VALUES.T, strict=True))}
IMU_FIELDS = [f"linear_acceleration.{axis}" for axis in "xyz"]
EPOCH = 1_700_000_000 * 10**9
CLOCKS = {
    "time": lambda i: f"{i / 100:.2f}",
    "time_ms": lambda i: f"{10 * i}",
    "t[µs]": lambda i: f"{10_000 * i}",
    "timestamp": lambda i: f"{EPOCH + 10**7 * i}",
    "date": lambda i: (datetime(2024, 5, 6) + timedelta(seconds=i / 100)).isoformat(
        " ", "milliseconds"
    ),
}


def assert_is_the_log(log):
    assert (log.rate, log.groups.max()) == (100, 0)
    np.testing.assert_array_equal(log.values, VALUES)


@settings(max_examples=40)
@given(
    separator=st.sampled_from([",", ";", "\t", "   "]),
    clock=st.sampled_from([*CLOCKS, None]),
    preamble=st.sampled_from([[], ["Walk 3 of robot 2", ""], ["# firmware 1.2.3", "// ok"]]),
    header=st.sampled_from(["none", "names", "units", "groups"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quirks=st.sets(
        st.sampled_from(["comma", "trailing", "empty line", "empty column", "text", "index", "cut"])
    ),
)
def test_every_text_form_gives_the_same_log(
    tmp_path_factory, separator, clock, preamble, header, line_end, encoding, quirks
):
    if header == "none" and clock in ("time_ms", "t[µs]"):
        clock = None  # Unnamed whole numbers could count anything.
    # Name, unit, cells.
    columns = [(name, "g", [f"{x:.5f}" for x in COLUMNS[name]]) for name in NAMES]
    if "empty column" in quirks and separator != "   ":
        columns.insert(1, ("spare", "V", [""] * N))
    if "text" in quirks:
        columns.insert(2, ("gait", "-", ["walk"] * N))
    if clock:
        unit = {"time": "s", "time_ms": "ms", "t[µs]": "µs"}.get(clock, "-")
        columns.insert(0, (clock, unit, [CLOCKS[clock](i) for i in range(N)]))
    else:
        preamble = ["# Sample rate: 100 Hz", *preamble]
    if "index" in quirks:
        columns.insert(0, ("index", "-", [str(i) for i in range(N)]))
    names, units, cells = zip(*columns, strict=True)
    rows = [separator.join(row) for row in zip(*cells, strict=True)]
    if "comma" in quirks and separator != ",":
        rows = [row.replace(".", ",") for row in rows]
    head = {
        "none": [],
        "names": [names],
        "units": [names, units],
        "groups": [["imu"] * len(names), names],
    }
    lines = [
        line + separator * ("trailing" in quirks)
        for line in [*map(separator.join, head[header]), *rows]
    ]
    if "empty line" in quirks:
        lines.insert(N // 2, "")
    text = line_end.join([*preamble, *lines, rows[-1][:12] * ("cut" in quirks)])
    path = tmp_path_factory.getbasetemp() / "form.txt"
    path.write_bytes(text.encode(encoding))

    log = read_log(path)
    assert header == "none" or log.channels == NAMES
    assert_is_the_log(log)


def write_bag(path, storage=None, imu_topics=("/imu",), stamped=True):
    """IMUs at 100 Hz, received at half that, with joint states and commands at 50 and 10 Hz."""
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def messages(i):
        stamp = make("builtin_interfaces/Time", *divmod((EPOCH + i * 10**7) * stamped, 10**9))
        header = make("std_msgs/Header", *[i] * ros1, stamp, "base")
        zero, nine = make("geometry_msgs/Vector3", 0, 0, 0), np.zeros(9)
        turn, push = (
            make("geometry_msgs/Quaternion", 0, 0, 0, 1),
            make("geometry_msgs/Vector3", *VALUES[i]),
        )
        for topic in imu_topics:
            yield topic, make("sensor_msgs/Imu", header, turn, nine, zero, nine, push, nine)
        if i % 2 == 0:
            order = slice(None, None, 1 if i % 4 else -1)
            joints, angles, none = ["hip", "knee"][order], VALUES[i, :2][order].copy(), np.zeros(0)
            yield "/joints", make("sensor_msgs/JointState", header, joints, angles, none, none)
        if i % 10 == 0:
            yield "/cmd_vel", make("geometry_msgs/Twist", push, zero)

    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    writer = (
        rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=storage)
    )
    with writer:
        links = {
            topic: writer.add_connection(topic, m.__msgtype__, typestore=store)
            for topic, m in messages(0)
        }
        for i in range(N):
            for topic, message in messages(i):
                writer.write(
                    links[topic], EPOCH + 2 * i * 10**7, serialize(message, message.__msgtype__)
                )


def write_ulog(path):
    def message(kind, payload):
        return struct.pack("<HB", len(payload), ord(kind)) + payload

    parts = [
        b"ULog\x01\x12\x35\x01" + bytes(8),
        message("F", b"sensor_combined:uint64_t timestamp;double[3] accelerometer_m_s2;"),
        message("A", bytes(3) + b"sensor_combined"),
        *(message("D", struct.pack("<HQ3d", 0, 10**4 * i, *row)) for i, row in enumerate(VALUES)),
    ]
    path.write_bytes(b"".join(parts))


def write_hdf5(path, **options):
    with h5py.File(path, "w", **options) as file:
        file["imu/acc"], file["camera"] = VALUES, np.zeros((N, 2, 2))
        file["imu"].attrs["sampling_rate"] = 100


def write_mat_73(path):
    """HDF5 behind MATLAB's header, with each matrix transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in {"acc": VALUES.T, "Fs": [[100.0]]}.items():
            file[name] = value
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM")


def write_workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write_row(0, 0, ["Robot", 7])
        sheet, form = book.add_worksheet("Data"), book.add_format({"num_format": "hh:mm:ss.000"})
        sheet.write_row(0, 0, ["Walk 3"])
        sheet.write_row(2, 0, ["time", *NAMES])
        for row, (time, values) in enumerate(zip(TIME, VALUES, strict=True), 3):
            sheet.write_datetime(row, 0, datetime(2024, 5, 6) + timedelta(seconds=time), form)
            sheet.write_row(row, 1, values)


def write_dataflash(path):
    def message(kind, form, *values):
        return b"\xa3\x95" + struct.pack(f"<B{form}", kind, *values)

    formats = [
        message(128, "BB4s16s64s", 128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns"),
        message(128, "BB4s16s64s", 9, 35, b"IMU", b"Qddd", b"TimeUS,AccX,AccY,AccZ"),
    ]
    rows = (message(9, "Qddd", 10**4 * (i + 1), *row) for i, row in enumerate(VALUES))
    path.write_bytes(b"".join([*formats, *rows]))


def write_dataflash_text(path):
    """As old firmware wrote it: only the GPS has stamps, and its own count from the week."""
    lines = ["ArduCopter", "FMT, 1, 9, ATT, ccc, Roll,Pitch,Yaw", "FMT, 2, 9, GPS, II, TimeMS,T"]
    for i, row in enumerate(VALUES):
        lines += [f"GPS, {10**8 + 11 * i}, {10 * i}"] if i % 20 == 0 else []
        lines.append("ATT, {}, {}, {}".format(*row))
    path.write_text("\n".join([*lines, ""]))


def write_wpilog(path):
    def record(entry, stamp, payload):
        return struct.pack("<BBHI", 0b0011_0100, entry, len(payload), stamp) + payload

    def start(entry, *texts):
        sized = (struct.pack("<I", len(text)) + text for text in (*texts, b""))
        return record(0, 0, struct.pack("<BI", 0, entry) + b"".join(sized))

    parts = [
        b"WPILOG\0\1\0\0\0\0",
        start(1, b"/ax", b"double"),
        start(2, b"/tilt", b"struct:Tilt"),
        start(3, b"/az", b"double[]"),
        start(4, b"/.schema/struct:Tilt", b"structschema"),
        start(5, b"/say", b"string"),
        record(4, 0, b"double y"),
        record(5, 0, b"hello"),
    ]
    for i, row in enumerate(VALUES):
        parts += [record(k + 1, 10**4 * i, struct.pack("<d", x)) for k, x in enumerate(row)]
    path.write_bytes(b"".join(parts))


def simulink(path):
    signals = [{"values": VALUES[:, :2], "label": "acc"}, {"values": VALUES[:, 2], "label": "z"}]
    savemat(path, {"out": {"time": TIME, "signals": np.array(signals, object)}})


CSV = pl.DataFrame(COLUMNS).write_csv().encode()
STAMPS = (EPOCH + 10**7 * np.arange(N)).astype("datetime64[ns]")
WRITERS = {
    "matrix.npy": lambda path: np.save(path, np.column_stack([TIME, VALUES])),
    "lying.npy": lambda path: np.save(path, np.vstack([TIME, VALUES.T])),
    "records.npy": lambda path: np.save(
        path, np.rec.fromarrays(list(COLUMNS.values()), names=list(COLUMNS))
    ),
    "columns.npz": lambda path: np.savez(path, **COLUMNS, calibration=np.eye(3)),
    "labelled.npz": lambda path: np.savez_compressed(path, data=VALUES, names=NAMES, rate=100),
    "columns.mat": lambda path: savemat(path, COLUMNS),
    "struct.mat": lambda path: savemat(
        path, {"imu": {"acc": VALUES, "Fs": 100, "by": "me"}}, do_compression=True
    ),
    "columns.parquet": lambda path: pl.DataFrame(COLUMNS).write_parquet(path),
    "nested.parquet": lambda path: pl.DataFrame({"at": STAMPS, "acc": VALUES}).write_parquet(path),
    "indexed.parquet": lambda path: pl.DataFrame(
        COLUMNS | {"__index_level_0__": np.arange(N) * 7 % N}
    ).write_parquet(path),
    "mixed.npz": lambda path: np.savez(
        path, X=VALUES, units=[*"mmg"], rate=100, freq=2.0, code=np.array([print], object)
    ),
    "simulink.mat": simulink,
    "large.mat": write_mat_73,
    "imu.h5": write_hdf5,
    "book.xlsx": write_workbook,
    "log.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV)),
    "log.csv.xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "flight.ulg": write_ulog,
    "ros1.bag": write_bag,
    "sqlite": lambda path: write_bag(path, rosbag2.StoragePlugin.SQLITE3),
    "mcap": lambda path: write_bag(path, rosbag2.StoragePlugin.MCAP),
}
FILES = [*(name for name in WRITERS if "." in name), "sqlite/sqlite.db3", "mcap/mcap.mcap"]
# These are streams of records, which can be read up to a cut.
STREAMS = {
    "00000001.BIN": write_dataflash,
    "old.log": write_dataflash_text,
    "match.wpilog": write_wpilog,
    "arrays.json": lambda path: path.write_text(json.dumps({"fs": 100, "acc": VALUES.tolist()})),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, write in (WRITERS | STREAMS).items():
        write(folder / name)
    return folder


@pytest.mark.parametrize("name", [*FILES, *STREAMS, "sqlite", "mcap"])
def test_every_binary_form_gives_the_same_log(folder, name):
    is_bag = name.startswith(("ros1", "sqlite", "mcap"))
    assert_is_the_log(read_log(folder / name, IMU_FIELDS if is_bag else None))


@pytest.mark.parametrize("name", ["ros1.bag", "mcap"])
def test_topics_and_joints_align_on_the_fastest_clock(folder, name):
    wanted = ["/joints/knee.position", "/cmd_vel/linear/z", "/IMU/linear_acceleration.x"]
    log, rows = read_log(folder / name, wanted), np.arange(N)
    assert log.rate == 100
    expected = [VALUES[rows // 2 * 2, 1], VALUES[rows // 10 * 10, 2], VALUES[:, 0]]
    np.testing.assert_array_equal(log.values.T, expected)
    assert set(read_log(folder / name, ["/joints"]).channels) == {
        "/joints/hip.position",
        "/joints/knee.position",
    }


@pytest.mark.parametrize("imu_topics", [(), ("/left", "/right")])
def test_without_exactly_one_imu_the_error_lists_the_topics(tmp_path, imu_topics):
    write_bag(tmp_path / "a.bag", imu_topics=imu_topics)
    with pytest.raises(
        InputError, match=r"--channels.*/cmd_vel \(geometry_msgs/msg/Twist\), /joints"
    ):
        read_log(tmp_path / "a.bag")


def test_without_header_stamps_the_receive_time_counts(tmp_path):
    write_bag(tmp_path / "a.bag", stamped=False)
    assert read_log(tmp_path / "a.bag").rate == 50


@pytest.mark.parametrize("name", [name for name in FILES if name != "flight.ulg"])
@pytest.mark.parametrize("share", [0.0005, 0.01, 0.5, 0.97])
def test_a_truncated_file_is_refused(folder, tmp_path, name, share):
    whole = (folder / name).read_bytes()
    (path := tmp_path / (folder / name).name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=path.name):
        read_log(path)


def test_a_ulog_that_lost_power_is_read_up_to_the_cut(folder, tmp_path):
    whole = (folder / "flight.ulg").read_bytes()
    (path := tmp_path / "cut.ulg").write_bytes(whole[:-50])
    log = read_log(path)
    np.testing.assert_array_equal(log.values, VALUES[:-2])
    assert "cut off" in log.notes[0]
    path.write_bytes(whole[:60])
    with pytest.raises(InputError, match="cut off"):
        read_log(path)


@pytest.mark.parametrize("name", [*FILES, "text.csv"])
@settings(max_examples=4)
@given(seed=st.integers(0, 999), size=st.integers(50, 20_000), n_kept=st.sampled_from([0, 16]))
@example(seed=0, size=300_000, n_kept=0)
def test_random_bytes_are_refused(folder, name, seed, size, n_kept):
    start = b"" if name == "text.csv" else (folder / name).read_bytes()[:n_kept]
    path = folder / f"random{(folder / name).suffix}"
    path.write_bytes(start + np.random.default_rng(seed).bytes(size))
    with pytest.raises(InputError, match=path.name):
        read_log(path, rate=100)


def test_pickles_and_frames_are_not_read(tmp_path):
    np.savez(tmp_path / "a.npz", code=np.array([print], dtype=object))
    np.save(tmp_path / "b.npy", np.zeros((5, 4, 3)))
    for name, message in {
        "a.npz": "pickle",
        "b.npy": r"\(5, 4, 3\)",
        "c.csv": "no such file",
    }.items():
        with pytest.raises(InputError, match=message):
            read_log(tmp_path / name, rate=1)


@pytest.mark.parametrize(
    ("name", "other"), [("ros1.bag", "UP.BAG"), ("sqlite", "two.bag"), ("imu.h5", "imu.dat")]
)
def test_what_a_file_holds_counts_for_more_than_its_name(folder, tmp_path, name, other):
    (shutil.copy if "." in name else shutil.copytree)(folder / name, tmp_path / other)
    assert read_log(tmp_path / other).rate == 100


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [("LOG1.TXT", b"H Product:Blackbox", "blackbox_decode"), ("a.tlog", b"\0", "mavlogdump")],
)
def test_a_format_that_is_not_read_is_named_with_the_way_to_export_it(
    tmp_path, name, start, message
):
    (tmp_path / name).write_bytes(start + bytes(range(256)))
    with pytest.raises(InputError, match=message) as error:
        read_log(tmp_path / name)
    assert "damaged" not in str(error.value)


def test_a_file_too_large_for_memory_is_not_called_damaged(folder, monkeypatch):
    monkeypatch.setattr(pl, "scan_parquet", Mock(side_effect=MemoryError))
    with pytest.raises(InputError, match="too large for this machine's memory"):
        read_log(folder / "columns.parquet")


def test_names_are_not_taken_from_units_and_trials_are_recordings(tmp_path):
    np.savez(tmp_path / "a.npz", X=VALUES, t=TIME, names=NAMES, kinds=[*"abc"], units=[*"mmg"])
    assert read_log(tmp_path / "a.npz").channels == NAMES
    trials = np.array([{"X": VALUES[:n]} for n in (50, 60, 70)], object)
    savemat(tmp_path / "a.mat", {"data": trials, "fs": 100})
    log = read_log(tmp_path / "a.mat")
    assert (np.bincount(log.groups).tolist(), log.values.shape[1]) == ([50, 60, 70], 3)
    savemat(tmp_path / "b.mat", {"imu1": {"X": VALUES}, "imu2": {"X": VALUES}, "fs": 100})
    assert read_log(tmp_path / "b.mat").values.shape == (N, 6)


def test_a_null_among_lists_and_a_workbook_s_digits(tmp_path):
    lists = [None if i == 5 else row for i, row in enumerate(VALUES.tolist())]
    pl.DataFrame({"time": TIME, "a": lists}).write_parquet(tmp_path / "a.parquet")
    assert np.flatnonzero(~read_log(tmp_path / "a.parquet").file_usable).tolist() == [5]
    pl.DataFrame({"time": TIME, "a": 1e-9 * VALUES[:, 0]}).write_excel(tmp_path / "a.xlsx")
    np.testing.assert_allclose(read_log(tmp_path / "a.xlsx").values[:, 0], 1e-9 * VALUES[:, 0])


def test_a_damaged_cell_in_a_flight_log_is_missing(folder, tmp_path):
    text = (folder / "old.log").read_text().replace(f"ATT, {VALUES[9, 0]},", "ATT, 1.?,")
    (tmp_path / "old.log").write_text(text)
    assert np.flatnonzero(~read_log(tmp_path / "old.log").file_usable).tolist() == [9]


def test_plain_arrays_as_trials_and_names_beside_units(tmp_path):
    parts, cells = [VALUES[:n] for n in (50, 60, 70)], np.empty(3, object)
    cells[:] = parts
    savemat(tmp_path / "a.mat", {"x": cells, "fs": 100})
    np.savez(tmp_path / "a.npz", fs=100, **{f"trial{k}": x for k, x in enumerate(parts)})
    for name in ("a.mat", "a.npz"):
        assert np.bincount(read_log(tmp_path / name).groups).tolist() == [50, 60, 70]
    np.savez(tmp_path / "a.npz", VALUES, VALUES[:50, 0], fs=100, a=NAMES, b=["m", "g", "rad"])
    assert read_log(tmp_path / "a.npz").channels == NAMES


def test_a_step_that_may_be_in_milliseconds_states_no_rate(tmp_path):
    np.savez(tmp_path / "a.npz", X=VALUES, dt=10)
    with pytest.raises(InputError, match="--rate"):
        read_log(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["old.log", "flight.ulg", "ros1.bag", "book.xlsx", "imu.h5"])
def test_any_format_may_be_compressed(folder, tmp_path, name):
    (packed := tmp_path / f"{name}.gz").write_bytes(gzip.compress((folder / name).read_bytes()))
    np.testing.assert_array_equal(read_log(packed).values, read_log(folder / name).values)


def test_a_file_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "log.gz").write_bytes(gzip.compress(gzip.compress(CSV)))
    with pytest.raises(InputError, match="compressed twice"):
        read_log(path)
    monkeypatch.setattr("reafference.logs.formats.packed._MOST_UNPACKED_BYTES", 99)
    with pytest.raises(InputError, match="over 2 GB"):
        read_log(path)
