"""Several sources in one file: taken apart, unpacked and brought onto one set of rows."""

import gzip
import json

import h5py
import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from reafference.errors import InputError
from reafference.logs.columns import open_columns
from reafference.logs.read import read_log

N = 600
ROWS = np.arange(N)
TIME = ROWS / 100
WAVE = np.sin(5 * TIME).round(6)
NOISE = np.random.default_rng(0).normal(size=(4, N)).round(6)


@pytest.fixture
def read(tmp_path):
    def read(*frames, channels=None, by="time", **options):
        frame = pl.concat([pl.DataFrame(frame) for frame in frames], how="diagonal_relaxed")
        frame = frame.sort(by, maintain_order=True) if by and len(frames) > 1 else frame
        frame.write_csv(tmp_path / "log.csv")
        return read_log(tmp_path / "log.csv", channels, **options)

    return read


def write_named(frame, path, rng):
    """One line a row, with its names in any order."""
    lines = []
    for row in frame.iter_rows(named=True):
        names = [name for name in row if row[name] is not None]
        names[1:] = rng.permutation(names[1:]).tolist()
        labelled = ", ".join(f"{name}={row[name]}" for name in names)
        lines.append(json.dumps({n: row[n] for n in names}) if "json" in path.name else labelled)
    path.write_text("\n".join(lines) + "\n")


def write_hdf5(frame, path, _):
    with h5py.File(path, "w") as file:
        for name, array in arrays_of(frame).items():
            file[name] = array.astype("S") if array.dtype.kind == "U" else array


def arrays_of(frame):
    return {c.name: c.to_numpy().astype(str if c.dtype == pl.String else float) for c in frame}


WRITERS = {
    "log.csv": lambda frame, path, _: frame.write_csv(path),
    "log.txt": lambda frame, path, _: frame.write_csv(path, separator=";", decimal_comma=True),
    "log.csv.gz": lambda frame, path, _: path.write_bytes(
        gzip.compress(frame.write_csv().encode())
    ),
    "log.parquet": lambda frame, path, _: frame.write_parquet(path),
    "log.xlsx": lambda frame, path, _: frame.write_excel(path),
    "log.json": lambda frame, path, _: frame.write_json(path),
    "log.jsonl": write_named,
    "labels.log": write_named,
    "log.npz": lambda frame, path, _: np.savez(path, **arrays_of(frame)),
    "log.mat": lambda frame, path, _: savemat(path, arrays_of(frame)),
    "log.h5": write_hdf5,
}


def random_log(rng):
    """A table of several sources, its rate, and the samples of each channel by its name's parts."""
    rate, n_rows = rng.choice([20, 50, 100, 250, 1000]), rng.integers(150, 300)
    layout = rng.choice(["long", "keys", "sparse"])
    labels = rng.permutation([["fl", "fr", "hl", "hr"], ["a", "b", "c", "d"]][rng.integers(2)])
    labels = (rng.permutation(9) if layout == "long" and rng.random() < 0.5 else labels).tolist()
    labels, fields = labels[: rng.integers(2, 5)], ["u", "v", "w"][: rng.integers(1, 4)]
    key = rng.choice(["leg", "C", "who", "unit", "sensor", "n"])
    clock, tick = [("time", 1), ("TimeUS", 1e6), ("t_ms", 1e3), ("stamp", 1)][rng.integers(4)]
    start = 1.7e9 if clock == "stamp" else 12
    apart, jitter = rng.choice([0, 0.01, 1 / len(labels)]), rng.choice([0, 0.03])
    cycles = np.arange(n_rows) + jitter * rng.uniform(-1, 1, n_rows)
    frames, truth = [], {}
    for index, label in enumerate(labels):
        stamps = {clock: ((start + (cycles + index * apart) / rate) * tick).round(6)}
        waves = {
            field: (
                3 * index + np.sin(rng.uniform(0.02, 0.2) * cycles + rng.normal(0, 0.1, n_rows))
            )
            for field in fields
        }
        waves = {field: wave.round(5) for field, wave in waves.items()}
        truth |= {(str(label), field): wave for field, wave in waves.items()}
        if layout == "long":
            frames.append(stamps | {key: [label] * n_rows} | waves)
        elif layout == "keys":
            frames += [stamps | {key: [f"{label}_{f}"] * n_rows, "value": waves[f]} for f in fields]
        else:
            frames.append(stamps | {f"{label}_{field}": waves[field] for field in fields})
    frame = pl.concat(map(pl.DataFrame, frames), how="diagonal").sort(clock, maintain_order=True)
    return frame, rate, truth


@pytest.mark.parametrize("seed", range(4 * len(WRITERS)))
def test_random_sources_in_random_layouts_come_back_as_they_were(tmp_path, seed):
    rng, name = np.random.default_rng(seed), list(WRITERS)[seed % len(WRITERS)]
    frame, rate, truth = random_log(rng)
    WRITERS[name](frame, tmp_path / name, rng)
    log = read_log(tmp_path / name)
    found = {
        tuple(n.replace("_", "/").split("/")): x
        for n, x in zip(log.channels, log.values.T, strict=True)
    }
    assert (found.keys(), log.groups.max()) == (truth.keys(), 0)
    assert log.rate == pytest.approx(rate, rel=1e-3)
    for channel, wave in truth.items():
        np.testing.assert_array_equal(found[channel], wave)


def test_sensors_that_measure_the_same_are_told_apart_by_their_shared_stamps(read):
    log = read(*({"time": TIME, "c": k, "x": WAVE + 0.001 * NOISE[k]} for k in range(3)))
    assert (log.channels, log.rate) == (("0/x", "1/x", "2/x"), 100)


def test_a_name_or_words_in_turn_decide_where_stamps_and_values_do_not(read):
    def frames(key, labels):
        return ({"time": TIME + k / 200, key: labels[k], "x": NOISE[k]} for k in range(2))

    assert read(*frames("device", [0, 1])).rate == read(*frames("note", "ab")).rate == 100
    assert read(*frames("note", [0, 1])).rate == 200


def test_two_keys_make_a_source_of_each_pair(read):
    pairs = [(leg, joint) for leg in ("left", "right") for joint in range(3)]
    log = read(*({"time": TIME, "leg": a, "j": b, "q": WAVE + k} for k, (a, b) in enumerate(pairs)))
    assert (len(log.channels), log.rate) == (6, 100)
    np.testing.assert_allclose(np.sort(log.values), WAVE[:, None] + np.arange(6))


def test_sources_at_other_rates_are_held_and_a_lost_row_shifts_nothing(read):
    first = {"time": np.delete(TIME, 50), "s": "a", "x": np.delete(WAVE, 50)}
    slow = {"time": TIME[::4] + 0.002, "s": "c", "x": 20 + WAVE[::4]}
    log = read(first, {"time": TIME, "s": "b", "x": 10 + WAVE}, slow)
    assert (log.channels, log.rate) == (("a/x", "b/x", "c/x"), 100)
    np.testing.assert_array_equal(np.delete(log.values[:, 0], 50), np.delete(WAVE, 50))
    np.testing.assert_allclose(log.values[1:, 2], 20 + WAVE[ROWS[:-1] // 4 * 4])


def test_one_quantity_after_another_is_side_by_side_but_trials_are_not(read):
    def frames(key):
        return ({"time": TIME, key: "ab"[k], "value": NOISE[k]} for k in range(2))

    np.testing.assert_array_equal(read(*frames("variable"), by=None).values, NOISE[:2].T)
    assert read(*frames("name"), by=None).groups.tolist() == [0] * N + [1] * N


PRBS = np.sign(NOISE[1])
NO_SOURCES = {
    "a counter that turns over": {"k": ROWS % 8, "x": WAVE},
    "a counter called an id": {"id": ROWS % 8, "x": WAVE},
    "a counter in step with a hum": {"seq": ROWS % 2, "x": (-1) ** ROWS + NOISE[0] / 9},
    "the phase of a gait": {"k": ROWS % 40, "x": np.sin(ROWS * np.pi / 20) + NOISE[0] / 99},
    "a random command": {"u": PRBS, "x": 5 * PRBS + NOISE[0]},
    "a square wave": {"u": ROWS // 3 % 2, "x": ROWS // 3 % 2 + NOISE[0] / 99},
    "a pulse": {"u": ROWS % 10 == 0, "v": 1 * (ROWS % 10 == 0), "x": 9 * (ROWS % 10 == 0) + WAVE},
    "stance and swing": {
        "type": np.where(ROWS % 60 < 30, "up", "down"),
        "x": ROWS % 60 // 30 + WAVE,
    },
    "a picture for several rows": {"name": [f"{k // 10}.jpg" for k in ROWS], "x": WAVE},
    "a place in a packet": {"time": ROWS // 6 * 0.06, "k": ROWS % 6, "x": WAVE},
    "a flag of errors": {
        "e": np.where(NOISE[2] > 1.5, "bad", "ok"),
        "x": 9 * (NOISE[2] > 1.5) + WAVE,
    },
    "a sparse command": {
        "u": [k // 2 % 2 if k % 2 else None for k in range(N)],
        "x": (-1) ** ROWS + WAVE,
    },
    "a sensor that is swapped": {"sensor": np.where(ROWS < 300, "a", "b"), "x": WAVE},
    "phases under a coarse clock": {
        "time": ROWS // 10 / 10,
        "p": np.where(ROWS % 60 < 30, "up", "down"),
        "x": ROWS % 60 // 30 + NOISE[0] / 9999,
        "f": np.where(ROWS % 60 < 30, None, NOISE[1]).astype(float),
    },
    "a random command under a coarse clock": {
        "time": ROWS // 10 / 10,
        "u": PRBS,
        "x": 5 * PRBS + NOISE[0],
    },
    "a toggle under a coarse clock": {"time": ROWS // 10 / 10, "u": ROWS % 2, "x": NOISE[0]},
    "milliseconds within the second": {"time": 1.7e9 + ROWS // 50, "ms": ROWS % 50 * 20, "x": WAVE},
    "a counter in bursts": {"time": ROWS // 6 * 0.06, "k": ROWS % 60, "x": NOISE[0]},
}


@pytest.mark.parametrize("name", NO_SOURCES)
def test_other_columns_of_few_values_split_nothing(read, name):
    log = read({"time": TIME} | NO_SOURCES[name], channels=["x"])
    assert log.rate == pytest.approx(50 if "ms" in NO_SOURCES[name] else 100)
    np.testing.assert_allclose(log.values[:, 0], NO_SOURCES[name]["x"])


def in_runs(longest):
    return np.repeat(ROWS % 2, np.random.default_rng(0).integers(1, longest, N))[:N]


BURSTS = np.repeat(np.cumsum(abs(NOISE[1])), np.random.default_rng(0).integers(2, 9, N))[:N] / 20
WORDS = np.array(["p", "q"])
# The key's name, its values and the stamps.
SOURCES = {
    "numbers in turn, in bursts": ("c", ROWS % 2, BURSTS),
    "numbers in runs at each stamp": ("c", ROWS // 3 % 2, ROWS // 6 / 50),
    "words in short runs": ("c", WORDS[in_runs(4)], None),
    "a device in short runs": ("device", in_runs(4), None),
    "words in bursts": ("c", WORDS[in_runs(9)], BURSTS),
    "a device in long bursts": ("device", in_runs(50), BURSTS),
    "a sensor in long runs": ("sensor", in_runs(50), None),
    "a word now and then": ("c", WORDS[1 * (ROWS % 12 == 0)], None),
    "one device after another": ("device", ROWS // 300, 1.7e9 + ROWS % 300 / 100),
}


@pytest.mark.parametrize("name", SOURCES)
def test_sources_that_keep_no_even_time(tmp_path, name):
    key, labels, time = SOURCES[name]
    frame = {key: labels, "x": NOISE[0] / 999 + 9 * (labels == labels[0])}
    pl.DataFrame(frame if time is None else {"time": time} | frame).write_csv(tmp_path / "a.csv")
    assert len(open_columns(tmp_path / "a.csv", None).tables) == 2


def test_consecutive_samples_in_a_row_are_unpacked_and_joints_are_not(read):
    log = read({"time": TIME[7::8], **{f"x[{k}]": WAVE[k::8] for k in range(8)}})
    assert (log.channels, log.rate) == (("x",), 100)
    np.testing.assert_array_equal(log.values[:, 0], WAVE)
    np.testing.assert_allclose(log.time, TIME, atol=1e-9)
    noisy = np.sin(np.arange(8 * N) / 40) + np.random.default_rng(0).normal(0, 0.15, 8 * N)
    assert read({"time": TIME, **{f"s[{k}].x": noisy[k::8] for k in range(8)}}).rate == 800
    assert read({"time": TIME, "samples": 2, "x0": NOISE[0], "x1": NOISE[1]}).rate == 200
    assert read({"time": TIME, **{f"x{k}": WAVE + NOISE[k] for k in range(4)}}).rate == 100
    for lag in (0.0, 0.05, 0.5):
        snake = {f"q{k}": np.sin(5 * TIME + lag * k) + NOISE[k] / 999 for k in range(4)}
        assert read({"time": TIME, **snake}).values.shape == (N, 4)


@pytest.mark.parametrize("spelling", [str.lower, str.upper])
@pytest.mark.parametrize("order", [1, -1])
def test_a_fifo_says_how_many_samples_it_holds_and_their_scale(read, spelling, order):
    counts = np.resize([3, 4, 5], 150)
    packets = np.zeros((150, 8))
    packets[np.arange(8) < counts[:, None]] = NOISE[0]
    fifo = {"time_us": 10_000 * counts.cumsum(), "dt": 10_000, "scale": 0.5, "samples": counts}
    fifo |= {f"x[{k}]": packets[:, k] for k in range(8)[::order]}
    log = read({spelling(name): column for name, column in fifo.items()})
    assert (log.channels, log.rate) == ((spelling("x"),), 100)
    np.testing.assert_array_equal(log.values[:, 0], NOISE[0] / 2)


def test_cells_that_are_no_numbers_are_reported_also_within_packets(read):
    cells = [f"{-x:.3f}-" if x < 0 else f"{x:.3f}" for x in WAVE]
    with pytest.raises(InputError, match="no plain number"):
        read({"time": TIME, "dt": 1, "samples": 2, "x[0]": cells, "x[1]": cells})


@pytest.mark.parametrize(
    ("flag", "mark", "field"),
    [
        ("baro_timestamp_relative", 0x7FFFFFFF, "baro_alt"),
        ("field.orientation_covariance0", -1, "field.orientation.x"),
        ("v_xy_valid", 0, "vx"),
        ("xy_valid", 0, "y"),
        ("v_z_valid", 0, "vz"),
        ("dist_valid", 0, "dist"),
    ],
)
def test_values_that_a_flag_marks_as_not_valid_are_missing(read, flag, mark, field):
    log = read({"time": TIME, "a": WAVE, flag: np.where(ROWS == 9, mark, 1), field: NOISE[0]})
    assert np.flatnonzero(~log.file_usable).tolist() == [9]
    assert read({"time": TIME, "a": WAVE, flag: mark, field: 0.0}).channels == ("a",)


def changes(values):
    return pl.Series(values).set(pl.Series(np.diff(values, prepend=np.inf) == 0), None)


RESTING = np.sin(np.cumsum(ROWS % 200 < 100) / 20).round(6)


@pytest.mark.parametrize("held", [RESTING, (9 * RESTING).round()], ids=["smooth", "coarse"])
def test_values_logged_on_change_are_held(read, held):
    log = read({"time": TIME, "a": NOISE[0], "b": changes(held)})
    np.testing.assert_array_equal(log.values.T, [NOISE[0], held])
    keys = [{"time": TIME, "key": "a", "value": NOISE[0]}]
    keys.append(pl.DataFrame({"time": TIME, "key": "b", "value": changes(held)}).drop_nulls())
    np.testing.assert_array_equal(read(*keys).values.T, [NOISE[0], held])


def test_each_key_has_a_type_of_its_own(read):
    texts = {"x": WAVE.astype(str), "ok": np.where(ROWS > 9, "true", "false"), "say": ["hi"] * N}
    frames = [{"time": TIME, "Name": name, "Value": cells} for name, cells in texts.items()]
    assert read(*frames).channels == ("x",)
    np.testing.assert_array_equal(read(*frames, channels=["ok", "x"]).values.T, [ROWS > 9, WAVE])


@pytest.mark.parametrize("stride", [1, 3], ids=["the fastest", "a slower one"])
def test_a_sensor_that_stops_is_missing_and_a_command_stays(read, stride):
    gyro = {"time": TIME[:400:stride], "s": "gyro", "x": 5 + WAVE[:400:stride]}
    acc = {"time": TIME[::2], "s": "acc", "x": WAVE[::2]}
    command = {"time": TIME[:300:5], "s": "speed", "x": 9.0}
    log = read(gyro, acc, command, channels=["gyro", "acc", "speed"])
    assert log.file_time[-1] > 5.95
    assert 3.95 < log.file_time[log.file_usable][-1] < 4.3
    assert read(gyro, acc, command).channels == ("acc/x", "speed/x")


def test_a_slip_in_a_label_makes_no_other_source(read):
    left = {"time": TIME, "leg": np.where(ROWS == 9, "LEFT.", "left"), "x": WAVE}
    log = read(left, {"time": TIME, "leg": "right", "x": 9 + WAVE})
    np.testing.assert_array_equal(log.values[:, log.channels.index("left/x")], WAVE)


@pytest.mark.parametrize(
    "marker",
    [WAVE, NOISE[1] / 999 + np.where(ROWS > 400, WAVE, 0), (30 * NOISE[2]).round()],
    ids=["moving", "at rest", "coarse"],
)
def test_a_marker_that_is_hidden_is_not_held(read, marker):
    log = read(
        {
            "time": TIME,
            "a": NOISE[0],
            "b": np.where(np.isin(ROWS // 30, [3, 6, 9]), np.nan, marker),
        },
        channels=["a", "b"],
    )
    assert (len(log.values), log.groups.max()) == (N - 90, 3)


def test_rows_that_share_their_stamps_need_no_column_to_tell_them_apart(read):
    log = read({"time": TIME, "f": WAVE}, {"time": TIME, "f": 9 - WAVE})
    assert (log.channels, log.rate) == (("1/f", "2/f"), 100)
    assert read({"time": ROWS // 2 / 50, "f": WAVE}).channels == ("f",)


def test_a_hundred_numbered_sources(read):
    log = read(*({"time": TIME[:20], "c": k, "f": WAVE[:20] + k % 7} for k in range(100)))
    assert (log.values.shape, log.rate) == ((20, 100), 100)


def test_tables_side_by_side_keep_their_own_clocks(read):
    blank = [None] * (N // 2)
    slow = {"b_time": [*TIME[::2], *blank], "b": [*WAVE[::2], *blank]}
    log = read({"a_time": TIME, "a": NOISE[0]} | slow)
    np.testing.assert_array_equal(log.values.T, [NOISE[0], WAVE[ROWS // 2 * 2]])
    stopped = {"b_time": [*TIME[: N // 2], *blank], "b": WAVE}
    np.testing.assert_array_equal(read({"a_time": TIME} | stopped).values[:, 0], WAVE)


def test_numbered_sources_at_unrelated_rates(read):
    slow = {"time": TIME[:400] * 1.43 + 0.001, "c": 1, "x": 9 + WAVE[:400]}
    assert read({"time": TIME, "c": 0, "x": WAVE}, slow).channels == ("0/x", "1/x")


def test_sources_that_share_their_stamps_share_a_row_whichever_the_log_begins_with(read):
    first = {"time": TIME[1:], "s": "b", "x": 9 + WAVE[1:]}
    log = read(first, {"time": TIME, "s": "a", "x": WAVE})
    np.testing.assert_allclose(log.values[1:, 1] - 9, log.values[1:, 0], atol=1e-9)


def test_a_slower_source_out_of_order_is_held_by_its_stamps(read):
    rows = ROWS[::4].reshape(-1, 2)[:, ::-1].ravel()
    slow = {"time": TIME[rows], "k": ROWS[::4], "s": "b", "x": 9 + WAVE[rows]}
    log = read({"time": TIME, "k": ROWS, "s": "a", "x": WAVE}, slow, by="k", channels=["*x"])
    np.testing.assert_allclose(log.values[:, 1], 9 + WAVE[ROWS // 4 * 4])


def test_one_source_after_another_are_not_patchy(read):
    values = {"u": ROWS // 99, "x": WAVE}
    frames = ({"time": TIME, "variable": key, "value": x} for key, x in values.items())
    assert read(*frames, by=None).channels == ("u", "x")


def test_a_loop_that_logs_changes_gives_one_row_a_cycle(read):
    keys = {
        "a": (0, changes((9 * RESTING).round())),
        "b": (0.0001, NOISE[0]),
    }
    keys["c"] = 0.0002, changes(ROWS // 200 * 1.5)
    frames = [
        pl.DataFrame({"time": TIME + late, "key": key, "value": values}).drop_nulls()
        for key, (late, values) in keys.items()
    ]
    log = read(*frames, channels=["a", "c"])
    assert (log.rate, len(log.values), set(log.values[:, 1])) == (100, N, {0, 1.5, 3})
    assert len(read(*frames).channels) == 3


def test_joints_that_follow_each_other_closely_are_no_packet(read):
    snake = {f"q{k}": np.sin(5 * TIME + 0.012 * k) + k / 9 * (k == 1) for k in range(4)}
    assert read({"time": TIME, **snake}).values.shape == (N, 4)
    assert read({"time": TIME, "samples": 1, "x0": NOISE[0], "x1": NOISE[1]}).rate == 100


def test_padded_values_of_keys_and_a_column_of_remarks_change_nothing(tmp_path):
    keys = {"a": WAVE, "ready": np.where(ROWS % 2, "true", "false"), "b": NOISE[0]}
    lines = [f"{TIME[k]}, {key}, {cells[k]}, fine" for k in ROWS for key, cells in keys.items()]
    (tmp_path / "keys.csv").write_text("\n".join(["time, key, value, remark", *lines, ""]))
    log = read_log(tmp_path / "keys.csv", ["a", "ready", "b"])
    np.testing.assert_array_equal(log.values, np.c_[WAVE, ROWS % 2, NOISE[0]])
