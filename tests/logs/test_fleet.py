"""Many logs as one corpus."""

import copy
import pickle

import numpy as np
import polars as pl
import pytest

import reafference as rf
from reafference.errors import InputError
from reafference.logs import fleet as fleet_module
from reafference.logs.fleet import find_logs, open_fleet
from reafference.logs.read import read_log
from reafference.logs.results import write_csv


@pytest.fixture
def write(tmp_path):
    def write(name, rate=100, n_rows=500, names=("a", "b"), gain=1, **more):
        time = np.arange(n_rows) / rate
        waves = [(n, gain * np.sin(8 * time + ord(n.lower()))) for n in names]
        write_csv(tmp_path / name, [("time", time), *waves, *more.items()])
        return tmp_path / name

    return write


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(fleet_module, "_KEPT_BYTES", 0)


def test_a_folder_is_searched_and_each_log_counts_once(write, tmp_path):
    first, second = write("1.csv"), write("day/2.CSV")
    (tmp_path / "README.txt").write_text("Two walks.")
    (tmp_path / "summary.xlsx").write_bytes(b"x")
    (tmp_path / "firmware.bin").write_bytes(b"x")
    (tmp_path / "photo.jpg").write_bytes(b"x")
    fleet = open_fleet([tmp_path, first])
    assert fleet.paths == (first, second)
    assert (fleet.corpus.n_rows, fleet.rate, fleet.notes) == (1000, 100, ())
    assert fleet.description == "Read 1,000 rows (10 s) of 2 channels at 100 Hz from 2 logs."


def test_an_unreadable_file_is_named(write, tmp_path):
    write("1.csv")
    (tmp_path / "2.npz").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"2\.npz"):
        open_fleet([tmp_path])


@pytest.mark.usefixtures("on_disk")
def test_channels_and_rate_are_settled(write):
    paths = [write("1.csv", n_rows=900, names="abc"), write("2.csv", 50, names="BA")]
    fleet = open_fleet(paths)
    assert (fleet.channels, fleet.rate, fleet.select(["A"])) == (("a", "b"), 100, ("a",))
    first, second = (source.read().values for source in fleet.corpus.sources)
    np.testing.assert_allclose(second[:900], first, atol=0.004)
    assert fleet.notes == (
        "Left out what not every log has: c.",
        "2.csv: Resampled from 50 Hz to 100 Hz.",
    )


def test_logs_of_another_kind_are_refused_and_so_are_other_units(write):
    with pytest.raises(InputError, match=r"2\.csv has the channels x, y"):
        open_fleet([write("1.csv"), write("2.csv", names="xy")])
    paths = [write("1.csv"), write("2.csv", gain=57.3)]
    with pytest.raises(InputError, match=r"2\.csv seems to be in other units.*57\.3"):
        open_fleet(paths)
    assert "other units" in open_fleet(paths, any_scale=True).notes[0]


@pytest.mark.parametrize("name", ["fallen", "contact"])
def test_the_marker_becomes_y_and_no_channel(write, name):
    down = np.arange(500) >= 400
    fleet = open_fleet(
        [write("1.csv", **{name: down if name == "fallen" else down * 1})], y=name.upper()
    )
    assert (fleet.channels, fleet.corpus.has_y, fleet.notes) == (("a", "b"), True, ())
    np.testing.assert_array_equal(fleet.corpus.sources[0].read().y, down)


@pytest.mark.parametrize("y", [None, "a", "fallen"])
@pytest.mark.parametrize("repaired", [False, True])
def test_large_logs_stay_on_disk_and_give_the_same_rows(write, monkeypatch, y, repaired):
    extra = {"fallen": np.arange(500) // 400, "c": np.cos(np.arange(500))}
    extra["c"][7] = np.nan if repaired else 0
    paths = [write("1.csv", **extra), write("2.csv", gain=2, **extra)]
    kept = open_fleet(paths, ["C", "a"], y=y).corpus
    monkeypatch.setattr(fleet_module, "_KEPT_BYTES", 0)
    pickled = pickle.dumps(open_fleet(paths, ["C", "a"], y=y).corpus)
    assert len(pickled) < 3000
    for rows, source in zip(kept.sources, pickle.loads(pickled).sources, strict=True):
        np.testing.assert_array_equal(source.read().values, rows.values)
        np.testing.assert_array_equal(source.read().y, rows.y)


@pytest.mark.usefixtures("on_disk")
@pytest.mark.parametrize("n_rows", [400, 600])
def test_logs_are_read_once_and_a_worker_notices_a_changed_one(write, n_rows):
    one = open_fleet([write("1.csv")])
    many = open_fleet([write("1.csv"), write("2.csv", 50, 250)])
    write("1.csv", n_rows=n_rows), write("2.csv", 50, n_rows)
    assert one.corpus.sources[0].read().n_rows == 500
    assert [source.read().n_rows for source in many.corpus.sources] == [500, 499]
    for source in pickle.loads(pickle.dumps(many.corpus)).sources:  # As on a cluster.
        with pytest.raises(InputError, match="changed"):
            source.read()


def test_a_folder_does_not_take_in_our_own_models_and_results(write, tmp_path):
    log = write("walk.csv")
    rf.save(rf.SlowFilter().fit(read_log(log).values), tmp_path / "model.npz")
    write_csv(tmp_path / "out.csv", [(name, [1.0]) for name in ("time", "a", "surprise", "alarm")])
    assert find_logs([tmp_path]) == [log]


def test_references_marks_and_subjects_become_y_and_more_channels_can_be_added(write):
    down, truth = 1 * (np.arange(500) > 250), np.cos(np.arange(500))
    paths = [
        write(f"{who}.csv", rate, who=[who] * 500, down=down, truth=truth, mode_1=down, mode_2=down)
        for who, rate in (("Ann", 100), ("Bo", 120))
    ]
    fleet = open_fleet(paths, y=["truth", "down", "who"], also=["mode_1", "MODE_2"])
    assert (fleet.channels, fleet.select(["mode*", "A"])) == (
        ("a", "b", "mode_1", "mode_2"),
        ("mode_1", "mode_2", "a"),
    )
    first, second = (source.read().y for source in fleet.corpus.sources)
    np.testing.assert_array_equal(first[:, :2].T, [truth, down])
    assert set(second[:, 1]) == {0, 1}
    assert len({*first[:, 2], *second[:, 2]}) == 2


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl"])
def test_a_large_log_is_read_in_pieces(tmp_path, monkeypatch, name):
    time = np.delete(np.arange(3000), [700, 2500]) / 100
    frame = pl.DataFrame({"time": time, "a": np.sin(9 * time), "b": np.cos(7 * time)})
    getattr(frame, f"write_{name[4:].replace('jsonl', 'ndjson')}")(path := tmp_path / name)
    monkeypatch.setattr("reafference.logs.formats.pieces.PIECE_BYTES", 30_000)
    monkeypatch.setattr(fleet_module, "_KEPT_BYTES", 0)
    corpus = open_fleet([path]).corpus
    for one in (corpus, pickle.loads(pickle.dumps(corpus)), corpus.derive(copy.copy, False)):
        blocks = one.reduce(lambda block: [block.values])
        assert len(one.sources) == 1 and max(map(len, blocks)) < 1500
        np.testing.assert_array_equal(np.vstack(blocks), read_log(path).values)
    assert np.unique(corpus.sources[0].read().groups).size == len(blocks)


def test_a_log_whose_pieces_disagree_is_read_whole(tmp_path, monkeypatch):
    lines = [
        f"{k / 100},{name},{np.sin(k + len(name))}" for name in ("a", "bb") for k in range(900)
    ]
    (path := tmp_path / "log.csv").write_text("\n".join(["time,sensor,x", *lines, ""]))
    monkeypatch.setattr("reafference.logs.formats.pieces.PIECE_BYTES", 20_000)
    fleet = open_fleet([path])
    assert (fleet.channels, fleet.corpus.n_rows) == (("a/x", "bb/x"), 900)


def test_a_worker_parses_a_log_once_for_each_fit(write, monkeypatch):
    monkeypatch.setattr("reafference.logs.fleet._KEPT_BYTES", 0)
    paths = [write("1.csv"), write("2.csv")]
    first, second = (pickle.dumps(open_fleet(paths).corpus.sources[0]) for _ in range(2))
    expected = pickle.loads(first).read().values
    write("1.csv", n_rows=400)
    np.testing.assert_array_equal(pickle.loads(first).read().values, expected)
    with pytest.raises(InputError, match="changed"):
        pickle.loads(second).read()
