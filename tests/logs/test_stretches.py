"""A long log in stretches gives what it gives whole."""

import numpy as np
import polars as pl
import pytest

import reafference as rf
from reafference.cli.main import main
from reafference.logs import stretches
from reafference.logs.fleet import open_fleet
from reafference.logs.summary import summarize_log

N = 12_000
ROWS = np.arange(N)


def walk(rate=100):
    time = ROWS / rate
    noise = np.random.default_rng(0).normal(0, 0.05, (2, N))
    a, b = (np.sin([7 * time, 7 * time + 1]) + noise).round(4)
    return pl.DataFrame({"time": time.round(6), "a": a, "b": b})


def eventful(rate=100):
    """Alarms of two seconds, dropouts, holes and gaps all along, so that some meet a seam."""
    rows = pl.int_range(pl.len())
    jolt = (rows % 450 < 200) & (rows % 40 < 3)
    return (
        walk(rate)
        .with_columns(
            time=pl.col("time") + 9 * (rows // 3700),
            a=pl.col("a") + 2 * jolt,
            b=pl.when((rows % 97 != 5) & (rows % 1300 < 1230)).then("b"),
        )
        .filter(rows % 211 != 7)
    )


def by_source():
    frame = walk()
    late = frame.select(pl.col("time") + 0.005, s=pl.lit("b"), value="b").filter(ROWS != 99)
    return pl.concat([frame.select("time", s=pl.lit("a"), value="a"), late]).sort("time")


LOGS = {
    "eventful.csv": eventful,
    "eventful.parquet": eventful,
    "faster.csv": lambda: eventful(250),
    "slower.csv": lambda: eventful(70),
    "turning.csv": lambda: walk().select("a", "b", ms=ROWS * 10 % 2**16),
    "clockless.csv": lambda: walk().select("a", "b", trial=ROWS // 5000),
    "sources.csv": by_source,
    "lines.txt": walk,
    "whole: backwards.csv": lambda: walk().reverse(),
    "whole: by source.csv": lambda: by_source().rename({"s": "sensor"}).sort("sensor", "time"),
    "whole: uneven.csv": lambda: walk().with_columns(time=(ROWS + 150 * np.sin(ROWS / 300)) / 100),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path, calm = tmp_path_factory.mktemp("model") / "model.npz", walk().drop("time")
    parts = rf.SlowFilter().fit(calm), rf.DisturbanceDetector(rate=100).fit(calm)
    rf.save(rf.Monitor(*parts), path)
    return str(path)


@pytest.mark.parametrize("name", LOGS)
def test_apply_and_inspect_give_the_same_in_stretches(tmp_path, monkeypatch, capsys, model, name):
    path, frame = tmp_path / name.removeprefix("whole: "), LOGS[name]()
    if path.suffix == ".txt":
        path.write_text("".join(f"t={t} a={a}\nb={b}\n" for t, a, b in frame.rows()))
    else:
        getattr(frame, f"write_{path.suffix[1:]}")(path)
    rate = 100 if "clockless" in name else None

    def run():
        options = [
            "--out",
            str(tmp_path / "out.csv"),
            "--any-scale",
            *["--rate", "100"] * bool(rate),
        ]
        assert main(["apply", model, str(path), *options]) == 0
        shown = capsys.readouterr().out.splitlines()
        events = [
            x for x in shown if "disturbed" in x or "unusable" in x or "follow" in x or "-1:" in x
        ]
        return pl.read_csv(tmp_path / "out.csv").to_numpy(), events, summarize_log(path)

    outputs, events, summary = run()
    monkeypatch.setattr("reafference.logs.formats.pieces.PIECE_BYTES", 41_000)
    if not name.startswith("whole"):
        monkeypatch.delattr(stretches, "open_columns")
    found, found_events, found_summary = run()
    np.testing.assert_allclose(found, outputs, atol=1e-8)
    assert found_events == events
    assert vars(found_summary) | {"notes": None} == vars(summary) | {"notes": None}


def test_a_fit_keeps_a_channel_that_is_patchy_in_one_piece_only(tmp_path, monkeypatch):
    walk().with_columns(b=pl.when(pl.col("time") > 6).then("b")).write_csv(
        path := tmp_path / "log.csv"
    )
    monkeypatch.setattr("reafference.logs.formats.pieces.PIECE_BYTES", 41_000)
    fleet = open_fleet([path])
    assert (fleet.channels, fleet.corpus.n_rows) == (("a", "b"), N - 601)
    assert len(fleet.corpus.sources[0].pieces) > 5


def test_other_units_leave_no_output_and_a_lacking_rate_is_asked_for_at_once(
    tmp_path, monkeypatch, capsys, model
):
    monkeypatch.setattr("reafference.logs.formats.pieces.PIECE_BYTES", 41_000)
    monkeypatch.delattr(stretches, "open_columns")
    (1000 * walk().drop("time")).write_csv(path := tmp_path / "log.csv")
    for options, message in (([], "--rate"), (["--rate", "100"], "1000 times larger")):
        assert main(["apply", model, str(path), "--out", str(tmp_path / "out.csv"), *options])
        assert message in " ".join(capsys.readouterr().err.split())
    assert list(tmp_path.iterdir()) == [path]
