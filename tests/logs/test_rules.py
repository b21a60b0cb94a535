"""Small logs, each of which one rule of the reader is there for."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from reafference.errors import InputError
from reafference.logs.clock.grid import find_grid
from reafference.logs.read import read_log
from reafference.logs.summary import summarize_log

N = 300
START = datetime(2024, 1, 31, 10, 20, 30)


def lines(header, row, n_rows=N):
    """`row` is the text of an f-string in i (row), t (seconds), d (date), x, y and r (random)."""
    code, r = compile(f"f{row!r}", "row", "eval"), np.random.default_rng(0)
    rows = []
    for i in range(n_rows):
        x, y = (np.sin([i / 9, i / 7]) + r.normal(0, 0.01, 2)).round(3)
        d = START + timedelta(seconds=i / 100)
        rows.append(eval(code, {"i": i, "t": i / 100, "d": d, "x": x, "y": y, "r": r, "n": "\n"}))
    return "\n".join([header, *rows] if header else rows) + "\n"


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "log.csv").write_text(text, "utf-8")
        return tmp_path / "log.csv"

    return write


# The header, a row, and the role of each column by its first letters.
ROLES = [
    ("T,x", "{t},{x}", "cl se"),
    ("x,T", "{x},{20 + t}", "se se"),
    ("s,x", "{t},{x}", "cl se"),
    ("x,s", "{x},{1 + t * t}", "se se"),
    ("x,sec_speed", "{x},{1 + t * t}", "se se"),
    ("x,X[s]", "{x},{t}", "se cl"),
    ("x,X\nV,s", "{x},{t}", "se cl"),
    ("x,X\nV,h", "{x},{1 + t * t}", "se se"),
    ("x,loop_time", "{x},{y}", "se ti"),
    ("x,y", "{x},{1.7e9 + 1e6 * y}", "se se"),
    ("x,y", "{x},{1e10 + i * i}", "se se"),
    ("", "{x},{t}", "se se"),
    ("", "{i},{t},{x}", "co cl se"),
    ("", "{t * t % 1},{x}", "se se"),
    ("", "{i // 3},{x}", "co se"),
    ("", "{x},{i * i - 9 * i * (i % 50 == 0)}", "se co"),
    ("x,count", "{x},{i * i}", "se co"),
    ("x,count", "{x},{i * i / 7}", "se se"),
    ("x,count", "{x},{int(99 * y)}", "se se"),
    ("x,motor_count", "{x},{i}", "se se"),
    ("x,k", "{x},{3 * i}", "se co"),
    ("x,k", "{x},{i * i}", "se se"),
    ("k,x", "{i * i},{x}", "co se"),
    ("k,x", "{i / 7},{x}", "co se"),
    ("k,x", "{i * i / 7},{x}", "se se"),
    ("x,is_wet", "{x},{i // 99}", "se ma"),
    ("x,__index_level_0__", "{x},{i * 7 % 300}", "se co"),
    ("x,count", "{x},{i % 7 * 3 % 7}", "se se"),
    ("x,speed (m/s)", "{x},{i * i / 7}", "se se"),
    ("x,peak min", "{x},{i * i / 7}", "se se"),
    ("x,y", "{x},{50_000 + 9 * y}", "se se"),
    ("x,y", "{x},{1.7e9 + 99 * r.normal()}", "se se"),
    ("x,state", "{x},{i // 99 + (i == 299) / 2}", "se se"),
    ("x,mode", "{x},{r.integers(3)}", "se ma"),
    ("x,mode", "{x},{i // 10 * 7 % 23}", "se ma"),
    ("x,state", "{x},{int(999 * y)}", "se se"),
    ("x,state", "{x},{i // 99 / 2}", "se se"),
    ("x,a,b", "{x},nan,{y if i % 99 == 0 else ''}", "se em pa"),
    ("x,a", "{x},{y if i > 99 else ''}", "se pa"),
    ("x,a", "{x},{'' if 99 < i < 199 else i // 150}", "se pa"),
    ("x,a", "{x},{'low' if i == 5 else ''}", "se te"),
]


@pytest.mark.parametrize(("header", "row", "roles"), ROLES)
def test_roles(write, header, row, roles):
    columns = summarize_log(write(lines(header, row))).columns
    assert " ".join(column.role[:2] for column in columns) == roles


# The header, a row, and the channels. Each has N rows at 100 Hz.
TABLES = [
    ("# t x y", "{t},{x},{y}", "x y"),
    ("# Robot: left, arm\n", "{t},{x}", "column_2"),
    (
        "Robot\tleft\tarm",
        "{t}\t{x}\t{y}\t{x}\t{y}\t{x}",
        "column_2 column_3 column_4 column_5 column_6",
    ),
    ("Robot,left", "{t},{x},{y}", "column_2 column_3"),
    ("Robot,left,2,arm", "{t},{x},{y},{x},{y}", "column_2 column_3 column_4 column_5"),
    ("A title of many words", "{t} {x}", "column_2"),
    ("p,q,r\nA title\ntime,x,x", "{t},{x},{y}", "x x_3"),
    ("t\tx\tplace", "{t}\t{x}\t47.1 8.2", "x"),
    ("t\tg\tx\ty", "{d:%H:%M:%S.%f}\t\t{x}\t{y}{n * (i == 9)}", "x y"),
    ("", "{t} -> {x},{y}", "column_2 column_3"),
    ("t\tx", "{d:%H:%M:%S.%f}\t{str(x).replace('.', ',')}", "x"),
    ("t,x,y,z", "{d:%H:%M:%S.%f}\t{i * i % 99},{i * i % 89},{i * i % 79}", "x y z"),
    ("x,y", "{d},{x},{y}", "x y"),
    ("x,g,g\n,y,time", "{x},{y},{t}", "x y"),
    ("t,x,note", '{t},{x},"at 1 2 3 4 5 6"', "x"),
    ("t,x", "{t},{x}{n + '# 1,2' if i == 0 else ''}", "x"),
    ("t,x,y", "{t},{x},{y}{n + 't,x' if i == 9 else ''}", "x y"),
    ("time,x,time_s", "{t},{x},{t}", "x"),
    ("gps_time,t,x", "{1.7e9 + t if i % 9 == 0 else ''},{t},{x}", "x"),
    ("", "{t if i else 0},{1 + i % 3}", "column_2"),
    ("t,x", "{t},{'oops' if i == 0 else x}", "x"),
    ("t,x", "{t},{x}{n + 't,x' if i == 1 else ''}", "x"),
    ("t,x", "{t},{x}{n + '#7,1' if i % 50 == 9 else ''}", "x"),
    ("t,x", "{t},{'n/a' if i % 20 == 9 else x}", "x"),
    ("t,x", "{t if i != 9 else 'n/a'},{x}", "x"),
    ("t,x", "{t if i != 9 else 1e6},{x}", "x"),
    ("t,x", "{t if i < 299 else 'inf'},{x}", "x"),
    ("t,x,y", "{t},{chr(34) * (i == 99)}{x},{y}", "x y"),
    ("t x y", "{t} {x}{' ' * (1 + (i == 9))}{y}", "x y"),
    ("t;x", "{t};{str(x).replace('.', ',') if i else x}", "x"),
    ("time (0.1 ms),x", "{100 * i},{x}", "x"),
    ("t,x\nms,V", "{10 * i},{x}", "x"),
    ("time,x", "{(10 * i - 555) % 2**16},{x}", "x"),
    ("time,x", "{45000 + t / 86400},{x}", "x"),
    ("time,x", "{133541099900000000 + 100000 * i},{x}", "x"),
    ("time,ms,x", "{d:%H:%M:%S},{i % 100 * 10},{x}", "x"),
    ("t_s,t_ms,x", "{t},{i % 50 * 10},{x}", "x"),
    ("t_s,t_ms,x", "{i // 100},{10 * i},{x}", "x"),
    ("", '{{"t": "{t}", "x": "{x}"}}', "x"),
    ("", '{d} {{"x": {x}}}', "x"),
    ("", "t={t} x=0x{i * i % 77:X}", "x"),
    ("", "t={t} a=1,2 b={x}", "a[0] a[1] b"),
    ("", "t={t} a={x} {y}", "a[0] a[1]"),
    ("", "imu: {10 * i},{x}", "imu[1]"),
    ("Results:", "t={t} x={x}{n}y={y}", "x y"),
]


@pytest.mark.parametrize(("header", "row", "channels"), TABLES)
def test_tables(write, header, row, channels):
    log = read_log(write(lines(header, row)))
    assert (" ".join(log.channels), log.rate, len(log.values)) == (channels, 100, N)
    assert not log.groups.any() and not any("disagree" in note for note in log.notes)


@pytest.mark.parametrize(
    ("header", "row", "options", "message"),
    [
        ("t,x,y", "{x},{y},{x},{y}", {}, "names 3 columns"),
        ("t,x", "{i // 100},{i % 100},1,5", {}, "decimal mark"),
        ("t,x", "{t},{x}{',1' * (i < 99)}", {}, "Rows have 2 cells"),
        ("t,x", "{t},{x}", {"channels": ["y"]}, "no column 'y'"),
        ("x,y,z", "{i * 7 % 9},{x},{y},{x}", {}, "names 3 columns"),
        ("t\tx\ty", "{t}\t{x}\t{y}\t{x}", {}, "names 3 columns"),
        (",x", "{10 * i},{x}", {}, "no clock"),
        ("time,x", "1,{x}", {"time": "time"}, "does not advance"),
        ("time,x", "{t},{x}", {"time": "when"}, "no column 'when'"),
        ("# rate: 50\nx", "{x}", {"rate": 100}, "contradicts the 50 Hz"),
        ("t,x", "{t},{x}", {"channels": []}, "is empty"),
        ("t,x,y", "{t},{x},", {"channels": "y"}, "y is empty"),
        ("t,s,x", "{t},a,{x}{n}{t},b,{'(1)' if i % 9 == 0 else 9 + y}", {}, "no plain number"),
        ("time,x", "10:{10 + i // 99},{x}", {}, "Hz in s or .* Hz in min"),
        ("", "\x01\x02{x}\x03", {}, "not a text table"),
    ],
)
def test_refusals(write, header, row, options, message):
    with pytest.raises(InputError, match=message):
        read_log(write(lines(header, row)), **options)


@pytest.mark.parametrize(
    ("header", "row", "rate", "first"),
    [
        ("time,x", "{d:%Y-%m-%dT%H:%M:%S.%f}Z,{x}", 100, 1_706_696_430),
        ("time,x", "10:20:{30 + i / 8},{x}", 8, 37_230),
        ("time,x", "10:20:{30 + i / 25:.3f},{x}", 25, 37_230),
        ("time,x", "10:20:{30 + i / 125:g},{x}", 125, 37_230),
        ("time,x", "{50_000 + t},{x}", 100, 50_000),
        ("time,x", "{1_700_000_000 + 5 * i},{x}", 0.2, 1.7e9),
        ("time_ms,x", "{1_700_000_000 + 2 * i},{x}", 500, 1.7e6),
        ("t,x\nms,V", "{500 * i},{x}", 2, 0),
        ("# Sample rate: 2000 Hz\ntime,x", "{500 * i},{x}", 2000, 0),
        ("# Filter on, sample rate 50\nx", "{x}", 50, 0),
        ("", "{1_700_000_000 + t},{1_700_000_000 + t},{x}", 100, 1.7e9),
    ],
)
def test_clocks(write, header, row, rate, first):
    log = read_log(write(lines(header, row, 200)))
    assert (log.rate, log.time[0], len(log.time)) == (rate, first, 200)


@pytest.mark.parametrize("end", ["# 3", '{"t": 3.0, "x": 1}'])
def test_a_short_last_line_is_not_always_cut(write, end):
    text = lines("", '{{"t": {t}, "x": {x:.3f}}}') + end
    assert not any("cut" in note for note in read_log(write(text)).notes)


def test_a_last_named_line_that_is_cut_is_dropped(write):
    assert len(read_log(write(lines("", "t={t} x={x:.3f}")[:-4])).values) == N - 1


def test_a_damaged_json_document_is_called_so(write):
    with pytest.raises(InputError, match="neither valid JSON"):
        read_log(write('[{"t": 0, "x": 1}, {"t": 1, "x": 2},]'))


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("# rate: 100\nx", "{x}", {"rate": 100}),
        ("# rate: 50\nx", "{x}", {"rate": 100, "time": "none"}),
        ("seq,x", "{i + i // 99},{x}", {"rate": 100, "time": "none"}),
        ("t_ms,t_s,x", "{t},{t},{x}", {"time": "t_s"}),
        ("sec,nanosec,x", "{i // 100},{i % 100 * 10**7},{x}", {"time": "sec"}),
        (",x", "{5 * i},{x}", {"rate": 100}),
        ("k,x", "{i // 3},{x}", {"rate": 100, "time": "k"}),
    ],
)
def test_options_settle_the_rate(write, header, row, options):
    log = read_log(write(lines(header, row)), ["x"], **options)
    assert (log.rate, len(log.values)) == (100, N)


def test_the_true_rate_overrules_an_unnamed_count(write):
    assert read_log(write(lines("", "{10 * i},{x}")), rate=250).rate == 250


def test_a_short_table_under_many_settings(write):
    text = "".join(f"gain {k};{k};1;2;3\n" for k in range(9)) + lines("t,x", "{t},{x}", 12)
    assert read_log(write(text)).values.shape == (12, 1)


def test_newest_first_under_a_coarse_clock(write):
    log = read_log(write(lines("t,x", "{(299 - i) // 10 / 10},{(299 - i) ** 2 / 7}")))
    np.testing.assert_array_equal(log.values[:, 0], np.arange(N) ** 2 / 7)


def test_one_row_between_two_gaps_is_no_stray(write):
    log = read_log(write(lines("t,x", "{t + 9 * (i >= 99) + 9 * (i > 99)},{x}")))
    assert np.bincount(log.groups).tolist() == [99, 1, 200]


def test_only_a_mark_is_zero_where_it_is_not_written(write):
    text = lines("t,x,event,mode", "{t},{x},{1 if i == 99 else ''},{'' if i % 50 else i // 50}")
    values = read_log(write(text), ["x", "event", "mode"]).values
    assert (values[:, 1].sum(), values[-1, 2]) == (1, 5)


def test_an_unnamed_label_that_hardly_changes_is_a_marker(write):
    assert read_log(write(lines("", "{t},{x},{i // 600}", 1200))).channels == ("column_2",)


def test_only_a_column_of_trials_starts_recordings(write):
    text = lines("run,k,x", "{i % 7},{i // 100},{x}")
    assert not read_log(write(text), ["x"], rate=100).groups.any()


def test_a_command_keeps_no_time_and_stays_in_force(write):
    row = "{t},{x if i % 9 == 0 else ''},{1 if 99 < i < 199 and i % 2 else ''}"
    log = read_log(write(lines("t,x,u", row)), ["x", "u"])
    assert log.time[-1] > 2.9 and log.values[-1, 1] == 1


def test_a_command_that_pauses_leaves_the_others_their_rows(write):
    row = "{t},{1 if i % 99 < 80 and i % 3 else ''},{'' if i % 99 < 80 and i % 3 else x}"
    assert len(read_log(write(lines("t,u,x", row)), ["u", "x"]).file_time) == N


def test_a_stream_that_ends_at_zero_stays_there(write):
    row = "{t},{x},{'' if i % 2 or i > 200 else y * (i < 200)}"
    assert read_log(write(lines("t,x,u", row)), ["x", "u"]).file_usable.all()


def test_changes_in_under_half_of_the_cycles_still_give_their_rate(write):
    steps = np.random.default_rng(0).choice([-1, *[0] * 6, 1], (3000, 2))
    cells = np.where(steps, steps.cumsum(axis=0).astype(str), "")
    rows = (f"{i / 100},{a},{b}\n" for i, (a, b) in enumerate(cells) if a or b)
    log = read_log(write("t,a,b\n" + "".join(rows)))
    assert log.rate == 100
    np.testing.assert_array_equal(
        log.values[-99:], steps.cumsum(axis=0)[: round(100 * log.time[-1]) + 1][-99:]
    )


@pytest.mark.parametrize(
    ("stamps", "rate", "n_recordings"),
    [
        (np.arange(900) / 100 + np.arange(900) // 30 * 2, 100, 30),
        (np.flatnonzero(np.random.default_rng(0).random(3000) < 0.6) / 100, 100, 1),
        (np.flatnonzero(np.repeat(np.random.default_rng(1).random(900) < 0.65, 4)) / 400, 400, 1),
        (np.arange(200_000) / 1000 + np.arange(200_000) // 70_000, 1000, 3),
    ],
    ids=["long pauses", "many lost", "lost packets", "long"],
)
def test_grids(stamps, rate, n_recordings):
    grid = find_grid(stamps)
    assert (grid.rate, len(grid.starts) + 1, grid.uneven) == (rate, n_recordings, False)
