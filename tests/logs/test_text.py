"""Text tables in the forms that loggers write them."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reafference.errors import InputError
from reafference.logs.columns import open_columns
from reafference.logs.read import read_log
from reafference.logs.readings import gather
from reafference.logs.text.header import stated_rate

N = 120
VALUES = np.random.default_rng(0).normal([0, 1, 9.8], 1, (N, 3)).round(4)
NAMES = ("ax", "ay", "az")
START = datetime(2024, 1, 31, 23, 59, 59, 500_000)


def table(header, row, footer=""):
    """`row` is a format of i (row), t (seconds), ms, d (date-time, across midnight) and x, y, z."""
    lines = [
        row.format(i=i, t=i / 100, ms=10 * i, wrapped=(10 * i - 555) % 2**16, d=d, x=x, y=y, z=z)
        for i, (x, y, z) in enumerate(VALUES)
        for d in [START + timedelta(seconds=i / 100)]
    ]
    return "\n".join(filter(None, [header, *lines, footer])) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments, encoding="utf-8", **options):
        path = tmp_path / "log [1].csv"
        path.write_bytes(text.encode(encoding))
        return read_log(path, *arguments, **options)

    return read


PLAIN = table("time,ax,ay,az", "{t},{x},{y},{z}")
FORMS = {
    "bars": table("time|ax|ay|az", "{t}|{x}|{y}|{z}"),
    "blanks round commas": table("time , ax , ay , az", "{t} , {x} , {y} , {z} "),
    "comma and tab": table("time,\tax,\tay,\taz", "{t},\t{x},\t{y},\t{z}"),
    "quoted decimal commas": table("time,ax,ay,az", '"{t}","{x}","{y}","{z}"').replace(".", ","),
    "aligned with a two-word name": table("Time (s)  ax  ay  az", "{t:8.2f} {x:9} {y:9} {z:9}"),
    "spaces under a comma header": table("# time, ax, ay, az", "{t} {x} {y} {z}"),
    "spaces and a date": table("time ax ay az", "{d:%Y-%m-%d %H:%M:%S.%f} {x} {y} {z}"),
    "rule under the header": table("time ax ay az\n---- -- -- --", "{t} {x} {y} {z}"),
    "comment under the header": table("time,ax,ay,az\n# started, ok, 1, 2", "{t},{x},{y},{z}"),
    "long settings": table(
        "\n".join(f"setting {i},{i}" for i in range(300)) + "\ntime,ax,ay,az", "{t},{x},{y},{z}"
    ),
    "settings with numbers": table(
        "Devices\n100\nrange,scale,bits,gain\n2,4,16,1\ntime,ax,ay,az\ns,g,g,g", "{t},{x},{y},{z}"
    ),
    "padded settings": table("Device,Foo 3,,\nRange,16,,\n,,,\ntime,ax,ay,az", "{t},{x},{y},{z}"),
    "boot messages": table(
        "ets Jun  8 2016 00:22:57\n\x01rst:0x1 (POWERON)\nIMU ok\ntime,ax,ay,az", "{t},{x},{y},{z}"
    ),
    "semicolon comments": table(";Title, a, 1\n;Time, ax, ay, az", "{t},{x},{y},{z}"),
    "a clock that overflows": table("ms,ax,ay,az", "{wrapped},{x},{y},{z}"),
    "totals": table("stamp,ax,ay,az", "{d},{x},{y},{z}", "Total,1.5,2.5,3.5"),
    "footer": table("time,ax,ay,az", "{t},{x},{y},{z}", "Done: 120 samples\nbye"),
    "text over two lines": table("time,ax,ay,az,note", '{t},{x},{y},{z},"a\nb"'),
    "unnamed index": table(",time,ax,ay,az", "{i},{t},{x},{y},{z}"),
    "row names": table('"time" "ax" "ay" "az"', '"{i}" {t} {x} {y} {z}'),
    "unnamed clock": table(",ax,ay,az", "{t},{x},{y},{z}"),
    "a spare name": table("X_Time\tax\tay\taz\tComment", "{t}\t{x}\t{y}\t{z}"),
    "quoted text": table("time,note,ax,ay,az", '{t},"47 C, 43 m; 56 s, no 43",{x},{y},{z}'),
    "serial monitor": table("23:59:59.400 -> ax,ay,az", "{d:%H:%M:%S.%f} -> {x},{y},{z}"),
    "serial plotter": table("", "millis:{ms},ax:{x},ay:{y},az:{z}"),
    "labels and blanks": table("", "t={t} ax={x} ay={y} az={z}"),
    "labels, blanks and tabs": table("", "time: {t}\tax: {x}\tay: {y}\taz: {z}"),
    "labels and blanks only": table("", "time: {t} ax: {x} ay: {y} az: {z}"),
    "printed lists": table("time,ax,ay,az", "[{t}, {x}, {y}, {z}]"),
    "JSON lines": table("", '{{"time": {t}, "ax": {x}, "ay": {y}, "az": {z}}}'),
    "closing semicolon": table("time,ax,ay,az", "{t},{x},{y},{z};"),
    "units in the cells": table("Time,ax,ay,az", "{t} sec,{x} g,{y} g,{z} m/s^2"),
    "a tag before the labels": table("", "imu: t={t} ax={x} ay={y} az={z}"),
    "a format string": table(
        '# Data format: "%int(TimeUS),%float(ax),%float(ay),%float(az)"', "{ms}000,{x},{y},{z}"
    ),
    "settings over two header rows": table(
        "Rate\tRows\tUnits\tFirst\n100\t120\tg\t1\ntime\tax\tay\taz\ns\tg\tg\tg\n",
        "{t}\t{x}\t{y}\t{z}",
    ),
    "labels in changing order": "".join(
        f"t:{i / 100},ax:{x},ay:{y},az:{z}\n"
        if i % 9 < 8 else f"az:{z},t:{i / 100},ay:{y},ax:{x}\n"
        for i, (x, y, z) in enumerate(VALUES)
    ),
    "a line for each value": table("", "time: {t}\nax: {x}\nay: {y}\naz: {z}"),
    "JSON": "[\n" + table("", '{{\n"t": {t}, "ax": {x},\n"ay": {y}, "az": {z}}},')[:-2] + "]",
    "labels among messages": table("Found 2 sensors, id: 104", "t={t}s ax={x}g ay={y}g az={z}g"),
    "labels and decimal commas": table("", "t={t};ax={x};ay={y};az={z}").replace(".", ","),
    "a logger's prefix": table("", "{d:%Y-%m-%d %H:%M:%S,%f} INFO ax={x} ay={y} az={z}"),
    "JSON of text": table("", '{{"t": "{t}", "ax": "{x}", "ay": {y}, "az": {z}, "by": "me"}}'),
    "an address": table("time,mac,ax,ay,az", "{t},AB:12:CD:34:EF:56,{x},{y},{z}"),
    "a checksum": table("type,time,ax,ay,az", "$IMU,{t},{x},{y},{z}*6A"),
    "settings at the end": table("time,ax,ay,az", "{t},{x},{y},{z}", "n: 1\nlost: 0\nend=1\nok: 1"),
    "names in a JSON comment": table(
        '# Made by some logger\n# {"sampling rate": 100, "column": ["nSeq", "ax", "ay", "az"]}',
        "{i}\t{x}\t{y}\t{z}",
    ),
    "Vicon": table("Devices,,\n100,,\nFrame,Sub Frame,ax,ay,az\n,,N,N,N", "{i},0,{x},{y},{z}"),
    "typographic minus in exponents": table("time,ax,ay,az", "{t},{x:e},{y},{z}").replace("-", "−"),
    "typographic minus": PLAIN.replace("-", "−"),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "doubled line ends": PLAIN.replace("\n", "\r\r\n"),
    "padded with zero bytes": PLAIN + "\0" * 4000,
    "empty lines at the end": PLAIN + "\n,,,\n\n",
    "no last line end": PLAIN.rstrip(),
    "newest first": "\n".join(["time,ax,ay,az", *PLAIN.splitlines()[:0:-1]]) + "\n",
    "clock last": table("ax,ay,az,Zeit", "{x},{y},{z},{t}"),
    "unit for a name": table("ms,ax,ay,az", "{ms},{x},{y},{z}"),
    "camel-case unit": table("loopIteration,TimeUS,ax,ay,az", "{i},{ms}000,{x},{y},{z}"),
    "milliseconds with no unit": table("timestamp,ax,ay,az", "{ms},{x},{y},{z}"),
    "microseconds that look like 1970": table("time,ax,ay,az", "150{ms:04}000,{x},{y},{z}"),
    "epoch under any name": table("when,ax,ay,az", "170000000{ms:04},{x},{y},{z}"),
    "seconds and nanoseconds": table(
        "stamp.sec,stamp.nanosec,ax,ay,az", "{d:%s},{d.microsecond}000,{x},{y},{z}"
    ),
    "hours, minutes, seconds": table(
        "Hour,Minute,Second,Millisecond,ax,ay,az", "{d:%H,%M,%S},{d:%f}e-3,{x},{y},{z}"
    ),
    "zone": table("stamp,ax,ay,az", "{d:%Y-%m-%dT%H:%M:%S.%f}+01:00,{x},{y},{z}"),
    "UTC": table("stamp,ax,ay,az", "{d:%Y-%m-%dT%H:%M:%S.%f}Z,{x},{y},{z}"),
    "whole seconds shortened": table("stamp,ax,ay,az", "{d},{x},{y},{z}"),
    "day first": table("stamp;ax;ay;az", "{d:%d.%m.%Y %H:%M:%S,%f};{x};{y};{z}"),
    "month first": table("stamp,ax,ay,az", "{d:%m/%d/%Y %I:%M:%S.%f %p},{x},{y},{z}"),
    "date and time apart": table("Date,Time,ax,ay,az", "{d:%m/%d/%Y,%H:%M:%S.%f},{x},{y},{z}"),
    "colon before milliseconds": table("t,ax,ay,az", "0:0:{t:.2f}0,{x},{y},{z}").replace(
        ":0.", ":0:"
    ).replace(":1.", ":1:"),
    "minutes and seconds": table("time,ax,ay,az", "{d:%M:%S.%f},{x},{y},{z}"),
    "a terminal's stamp": table("", "[{d:%a %b %d %H:%M:%S.%f %Y}] ax={x},ay={y},az={z}"),
    "a stamp in brackets": table("time,ax,ay,az", "[{d:%Y-%m-%d %H:%M:%S.%f}] {x},{y},{z}"),
    "a stamp and an angle": table("time,ax,ay,az", "{d:%H:%M:%S.%f} > {x},{y},{z}"),
    "a stamp and a tab": table("time,ax,ay,az", "{d:%H:%M:%S.%f}\t{x},{y},{z}"),
    "colours": table("", "\x1b[0;32mI ({ms}) imu: ax={x}, ay={y}, az={z}\x1b[0m"),
    "a process number": table("", "{d:%H:%M:%S.%f}  1234  77 D Imu: ax={x} ay={y} az={z}"),
    "printed objects": table("", "Imu(t={t}, ax={x}, ay={y}, az={z})"),
    "printed numbers": table("time,ax,ay,az", "{t},np.float64({x}),tensor({y}),{z}V"),
    "printed bytes": table("time,ax,ay,az", "b'{t},{x},{y},{z}\\r\\n'"),
    "frames": table("time,ax,ay,az", "<{t},{x},{y},{z}>"),
    "a slip in the first labels": table("", "t:{t},ax:{x},ay:{y},az:{z}").replace("ax", "AX", 1),
    "a comma after JSON's last value": table(
        "", '{{"time": {t}, "ax": {x}, "ay": {y}, "az": {z},}}'
    ),
    "a wide digit": PLAIN.replace(f"{VALUES[9, 0]}", f"{VALUES[9, 0]}".replace("0", "\uff10")),
    "words for labels, in changing order": "".join(
        f"t {i / 100} ax {x} ay {y} az {z}\n"
        if i % 9 < 8 else f"t {i / 100} az {z} ay {y} ax {x}\n"
        for i, (x, y, z) in enumerate(VALUES)
    ),
    "m for minutes": table(
        "Time(h),Time(m),Time(s),Time(ms),ax,ay,az", "{d:%H,%M,%S},{d:%f}e-3,{x},{y},{z}"
    ),
    "milliseconds without leading zeros": re.sub(
        r"\.0*(\d+)000;", r".\1;", table("time;ax;ay;az", "{d:%H:%M:%S.%f};{x};{y};{z}")
    ),
    "ticks of .NET": table("stamp,ax,ay,az", "6384523319{ms:04}0000,{x},{y},{z}"),
    "seconds that are called milliseconds": table("t (ms),ax,ay,az", "170000000{t},{x},{y},{z}"),
    "milliseconds that are called seconds": table("t (s),ax,ay,az", "170000000{ms:04},{x},{y},{z}"),
    "microseconds that are called so": table("t_us,ax,ay,az", "170000{ms:04}000,{x},{y},{z}"),
    "a countdown": table("time_left,ax,ay,az,time", "-{ms}0,{x},{y},{z},{t}"),
    "ticks beside a clock": table("time,ax,ay,az,time_s", "{ms}0,{x},{y},{z},{t}"),
    "stated rate": table("# Sampling frequency (Hz): 100\nax,ay,az", "{x},{y},{z}"),
    "Vicon's rate, in quotes": table('"Devices","",""\n"100","",""\nax,ay,az', "{x},{y},{z}"),
    "stated rate and counter": table("fs = 100\nsample,ax,ay,az", "{i},{x},{y},{z}"),
    "tenths of a millisecond": table(
        "// Update Rate: 100.0Hz\nSampleTimeFine,ax,ay,az", "{ms}0,{x},{y},{z}"
    ),
    "no sensors": table(
        "time,dt,seq,label,is_fall,ok,ax,ay,az", "{t},0.01,{i},3,0,true,{x},{y},{z}"
    ),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, form):
    log = read(FORMS[form])
    assert log.channels == NAMES
    assert log.rate == 100
    np.testing.assert_array_equal(log.values, VALUES)
    assert not log.groups.any()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("n_copies", [1, 100])
def test_encodings(read, encoding, n_copies):
    rows = "".join(f"{i}0000;{x};{y}\r\n" for i, (x, y, _) in enumerate(list(VALUES) * n_copies))
    log = read("Zeit (µs);Höhe (m/s²);ω (°/s)\r\n".replace("ω", "w") + rows, encoding=encoding)
    assert log.channels == ("Höhe (m/s²)", "w (°/s)")
    assert (log.rate, len(log.values)) == (100, N * n_copies)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("time,acc,,gyro\n,x,y,x", ("acc x", "acc y", "gyro x")),
        ("clock,acc,acc,acc\ntime,x,y,z", ("x", "y", "z")),
        ("time,a,b,c\nfloat,float,float,float", ("a", "b", "c")),
        ("time,a,a,a", ("a", "a_3", "a_4")),
        ("time,1,2,3", ("1", "2", "3")),
        ("0,1,2,3", ("column_2", "column_3", "column_4")),
        ("", ("column_2", "column_3", "column_4")),
        ('time,<b>x</b>,"=1,*/",^$', ("<b>x</b>", "=1,*/", "^$")),
    ],
)
def test_names(read, header, names):
    log = read(table(header, "{t},{x},{y},{z}"))
    assert log.channels == names
    np.testing.assert_array_equal(log.values, VALUES)


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("// Sample rate: 50.0Hz", 50),
        ("# Config: data_rate = 2000.0 Hz, filter = 488 Hz", 2000),
        ("Sampling Rate;51,2", 51.2),
        ("# recorded at 1.5 kHz", 1500),
        ("Sample interval: 5 ms", 200),
        ("Frequency: 30", 30),
        ("Delta_X\t0.000977\t0.000977", 1024),
        ("--- Made by a logger at 80 Hz  Filter Normal ---", 80),
        ("# after a 5 Hz low-pass", None),
        ("# low-pass filter frequency: 5 Hz", None),
        ("Baud rate: 115200", None),
        ("gyro 200 Hz, magnetometer 20 Hz", None),
    ],
)
def test_stated_rate(line, rate):
    assert stated_rate([line]) == rate


@pytest.mark.parametrize("n_cut", range(1, 26))
def test_a_last_line_cut_anywhere_is_never_misread(read, n_cut):
    log = read(table("time,ax,ay,az", "{t},{x:.4f},{y:.4f},{z:07.4f}")[:-n_cut])
    np.testing.assert_array_equal(log.values, VALUES[: N - (n_cut > 1)])


@pytest.mark.parametrize(
    "line", ["0.5,1.2,9.1", "0.5,1,2,30.51,1,2,3", "0.5,1,oops,3", "0.5,nan,,inf"]
)
def test_a_damaged_line_is_filled_and_reported(read, line):
    lines = PLAIN.splitlines()
    lines[51] = line
    log = read("\n".join(lines) + "\n")
    np.testing.assert_array_equal(np.delete(log.values, 50, 0), np.delete(VALUES, 50, 0))
    assert log.values[50, 1] == pytest.approx(VALUES[[49, 51], 1].mean())
    assert any("missing" in note for note in log.notes)
    assert np.flatnonzero(~log.file_usable).tolist() == [50]


@pytest.mark.parametrize("zero_clock", [False, True])
@pytest.mark.parametrize("row", [0, 60])
def test_an_all_zero_row_followed_by_a_nan_row(read, row, zero_clock):
    lines = PLAIN.splitlines()
    lines[row + 1 : row + 3] = [f"{0 if zero_clock else row / 100},0,0,0", "nan,nan,nan,nan"]
    log = read("\n".join(lines) + "\n")
    assert (log.rate, log.channels, log.groups.max()) == (100, NAMES, 0)
    np.testing.assert_allclose(log.time, np.arange(N) / 100, atol=1e-12)
    np.testing.assert_array_equal(log.values[row + 2 :], VALUES[row + 2 :])
    assert np.isfinite(log.values).all()


def test_a_column_that_starts_with_whole_numbers_keeps_its_fractions(read):
    log = read("a;b\n" + "0;1\n" * 70_000 + "0,5;1\n", rate=10)
    assert log.values[-1].tolist() == [0.5, 1]


@pytest.mark.parametrize("cell", ['"1,234.5"', "1.234,5", "1\xa0234,5"])
def test_grouped_thousands(read, cell):
    assert read("a;b\n" + f"{cell};{cell}\n" * 9, rate=10).values[0].tolist() == [1234.5] * 2


def test_numbers_above_the_table_are_not_skipped_silently(read):
    assert read("1.5,9.8\n" + PLAIN).notes == ("Skipped 1 line of numbers above the table.",)


def test_a_repeated_header_starts_a_recording_where_no_clock_says_otherwise(read):
    assert read(table("a,b", "{x},{y}") * 2, rate=10).groups.tolist() == [0] * N + [1] * N
    lines = PLAIN.splitlines(keepends=True)
    assert not read("".join([*lines[:60], lines[0], *lines[60:]])).groups.any()


def test_rows_of_several_sensors_are_taken_apart(read):
    log = read(table("time,sensor,x", "{t},acc,{x}\n{t},gyro,{z}"))
    assert (log.channels, log.rate) == (("acc/x", "gyro/x"), 100)
    np.testing.assert_array_equal(log.values, VALUES[:, [0, 2]])


def test_unnamed_text_tells_sources_apart_only_if_their_values_differ(read):
    assert read(table("", "{t},A,{x}\n{t},G,{z}")).channels == ("A/column_3", "G/column_3")
    labelled = "".join(f"{i / 100},{'ab'[i % 2]},{np.sin(i / 9)}\n" for i in range(N))
    assert read(labelled).values.shape == (N, 1)


def test_without_a_clock_each_trial_is_a_recording(read):
    log = read(table("Trial ID,a", "1,{x}") + table("", "2,{y}"), rate=10)
    assert (log.channels, log.groups.tolist()) == (("a",), [0] * N + [1] * N)


def test_a_slower_column_on_rows_of_its_own_is_held(read):
    lines = [
        f"{i / 100},{x}," + f"\n{i / 100 + 0.004},,{i * i}" * (i % 10 == 0)
        for i, x in enumerate(VALUES[:, 0])
    ]
    log = read("\n".join(["time,imu,gps", *lines]) + "\n")
    assert log.rate == 100
    np.testing.assert_array_equal(log.values[:, 0], VALUES[:, 0])
    assert log.values[[10, 11, 20, 21], 1].tolist() == [0, 100, 100, 400]


def test_a_sensor_that_stops_costs_no_rows_unless_it_is_asked_for(read):
    lines = PLAIN.splitlines()
    text = "\n".join(lines[:61] + [line.rpartition(",")[0] + "," for line in lines[61:]]) + "\n"
    assert read(text).values.shape == (N, 2)
    assert "az (patchy)" in read(text).notes[0]
    log = read(text, NAMES)
    np.testing.assert_array_equal(log.values, VALUES[:60])
    assert log.file_rows.tolist() == [*range(60), *[59] * 60]
    assert log.file_usable.tolist() == [True] * 60 + [False] * 60


def test_an_encoder_is_a_sensor_and_true_or_false_can_be_asked_for(read):
    text = table("time,left_ticks,fallen", "{t},{i},{i}<").replace("9<", "9<!")
    text = "\n".join(
        line.rpartition(",")[0] + f",{line.endswith('!')}" for line in text.splitlines()[1:]
    )
    text = f"time,left_ticks,fallen\n{text}\n"
    assert read(text).channels == ("left_ticks",)
    assert read(text, ["Fallen"]).values[:, 0].tolist() == [i % 10 == 9 for i in range(N)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("time,ax\n", "no table of numbers"),
        ("time,ax\n0,1\n", "--rate|only 1 row"),
        (table("time,ax,ay,az", "{t:.2f},{x},{y},{z}").replace(".", ","), "decimal mark"),
        (table("time;ax;ay", "{t};1,{i:03};{x}"), r"line 2: '1,000'"),
        (table("time,ax", "{t},({z})"), "no plain number"),
        (table("time,name", "{t},a{i}"), "no sensor column"),
        (PLAIN + table("time,ay,ax,az", "{t},{y},{x},{z}")[:99], "Line 122 starts a table"),
        (table("time,ax", "{i},{x}"), "--rate"),
        (table("t_ms,t_s,ax", "{t},{t},{x}"), "clocks disagree.*--time"),
        (",".join(["1.5"] * 6000) + "\n", "limit"),
    ],
    ids=range(11),
)
def test_refusals_name_the_file_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"log \[1\].csv: .*({message})"):
        read(text)


def test_too_many_rows_are_refused_unread(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.write(b"0.5,1\n" * 100_000)
        file.truncate(2 * 10**9)
    with pytest.raises(InputError, match="limit for one log is 200,000,000"):
        read_log(path)


def test_raw_rows_need_no_rate_and_keep_their_holes(tmp_path):
    (path := tmp_path / "commands.csv").write_text("frame,steer\n0,1\n1,\n2,1\n3,1\n")
    columns = open_columns(path, None)
    rows = gather(columns, columns.choose(None), None, None)
    assert (rows.channels, rows.time) == (("steer",), None)
    np.testing.assert_array_equal(rows.values[:, 0], [1, np.nan, 1, 1])


CELLS = [
    "",
    " ",
    "0",
    "1",
    "-2.5",
    "3,5",
    "1e400",
    "nan",
    "t",
    "time",
    '"',
    "#",
    "12:00:01",
    "x:1",
    "true",
]


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=12),
    st.sampled_from(",; \t"),
    st.sampled_from([None, 10]),
)
@pytest.mark.filterwarnings("error")
def test_any_table_is_read_or_refused(tmp_path_factory, rows, separator, rate):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(separator.join(row) for row in rows))
    try:
        log = read_log(path, rate=rate)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert np.isfinite(log.values).all() and len(log.time) == len(log.values)


@pytest.mark.parametrize(
    ("header", "line", "names"),
    [
        ("", "acc: {x} {y}\ngyr: {z} {z}", ("acc[0]", "acc[1]", "gyr[0]")),
        ("", ">ax:{x}\n>ay:{y}\n>az:{z}", NAMES),
        ("", "A,{ms},{x},{y}\nG,{ms},{z},0", ("A/column_3", "A/column_4", "G/column_3")),
        ("time,I,a,b", "{t},0,{x},{y}\n{t},1,{z},0", ("0/a", "0/b", "1/a")),
    ],
)
def test_sources_that_take_turns_get_their_own_channels(read, header, line, names):
    log = read(table(header, line), rate=100)
    assert log.channels[:3] == names
    np.testing.assert_array_equal(log.values[:, :3], VALUES)


def test_unnamed_seconds_and_nanoseconds_are_one_clock(read):
    log = read(table("", "{d:%s},{d.microsecond}000,imu,{x},{y},{z}"))
    assert log.rate == 100
    np.testing.assert_array_equal(log.values, VALUES)


@pytest.mark.parametrize("mark", ".,")
def test_grouped_whole_numbers_are_not_read_as_fractions(read, mark):
    counts = np.random.default_rng(0).integers(-3000, 3000, 200)
    rows = [f"{10 * k};{count:,}".replace(",", mark) for k, count in enumerate(counts)]
    with pytest.raises(InputError, match="thousands separator"):
        read("\n".join(["ms;ax", *rows]))


@pytest.mark.parametrize("turn", [5, 16, 20])
def test_a_short_counter_that_turns_over_splits_nothing(read, turn):
    rows = [f"{k % turn},{x},{y},{z}" for k, (x, y, z) in enumerate(VALUES)]
    log = read("\n".join(["seq,ax,ay,az", *rows]), rate=100)
    assert not log.groups.any()
    np.testing.assert_array_equal(log.values, VALUES)


def test_unnamed_whole_stamps_are_a_clock_and_an_encoder_is_not(read):
    assert read(table("", "{ms},{x},{y}")).rate == 100
    rows = np.arange(N)
    for counts in (50 * rows, 37.5 * rows // 1, 10.3 * rows // 1, rows / 20 + np.sin(rows / 30)):
        with pytest.raises(InputError, match="no clock"):
            read("".join(f"{count},{x}\n" for count, x in zip(counts, VALUES[:, 0], strict=True)))


@pytest.mark.parametrize(
    ("cell", "last"),
    [
        ('"[{x}, {y}, {z}]"', "a[2]"),
        ("[{x} {y} {z}]", "a[2]"),
        ('"{{""x"": {x}, ""y"": {y}, ""z"": {z}}}"', "a.z"),
    ],
)
def test_a_list_or_a_record_in_a_cell_is_spread_out(read, cell, last):
    log = read(table("time,a", "{t}," + cell))
    assert log.channels[2] == last
    np.testing.assert_array_equal(log.values, VALUES)


@pytest.mark.parametrize("start", ["1551453301.000000", "2019-03-01 15:15:01"])
def test_two_rows_of_settings_above_headerless_numbers(read, start):
    log = read(table(f"{start}, {start}\n32.000000, 32.000000", "{x},{y}"))
    assert log.rate == 32
    np.testing.assert_array_equal(log.values, VALUES[:, :2])


def test_hexadecimal_cells(read):
    assert read(table("t,a", "{t},0x{wrapped:04X}"), ["a"]).values[:2, 0].tolist() == [
        64_981,
        64_991,
    ]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("#YPR={x},{y},{z}", ("YPR[0]", "YPR[1]", "YPR[2]")),
        ('{{"a": {{"x": {x}, "y": {y}}}, "b": [{z}]}}', ("a.x", "a.y", "b[0]")),
        ("acc: x={x} y={y} gyro: x={z}", ("acc/x", "acc/y", "gyro/x")),
        ("Acc X: {x}, Y: {y} m/s^2\nGyro Y: {z} rad/s", ("Acc X", "Acc Y", "Gyro Y")),
        ("imu=a x={x}\nimu=b x={y}\nimu=c x={z}", ("a/x", "b/x", "c/x")),
        ("motor 1: x={x}\nmotor 2: x={y}\nmotor 3: x={z}", ("motor 1/x", "motor 2/x", "motor 3/x")),
        ("\nAcc:\n x = {x}\n y = {y}\nGyro:\n x = {z}", ("Acc/x", "Acc/y", "Gyro/x")),
        (
            '{{"j": [{{"name": "a", "q": {x}, "v": {y}}}, {{"q": {z}}}]}}',
            ("j[a].q", "j[a].v", "j[1].q"),
        ),
        ("Sensor 1: {x}, m2[0]: {y}, Speed (m/s): {z}", ("Sensor 1", "m2[0]", "Speed (m/s)")),
    ],
)
def test_lines_that_name_their_values(read, line, names):
    log = read(table("", line), rate=100)
    assert log.channels == names
    np.testing.assert_array_equal(log.values, VALUES)


def test_a_title_of_as_many_words_as_columns_is_no_header(read):
    assert read(table("Walk 3 of Bob", "{t} {x} {y} {z}")).values.shape == (N, 3)


@pytest.mark.parametrize("channels", [None, ["az", "ax"]])
@pytest.mark.parametrize("hole", ["", "1"])
def test_a_long_table_is_parsed_in_batches_into_one_array(read, monkeypatch, channels, hole):
    # The first rows are the longest, so that there are more than they suggest.
    rows = (f"{k / 100},{k % 9 or hole},2,{k % 7:.{99 * (k < 3000)}f}\n" for k in range(1, 9000))
    text = "time,ax,ay,az\n" + "".join(rows)
    whole = read(text, channels)
    monkeypatch.setattr("reafference.logs.blocks.LONG_ROWS", 10)
    log = read(text, channels)
    np.testing.assert_array_equal(log.values, whole.values)
    assert log.notes == whole.notes
    assert log.values.flags.owndata == bool(channels or not hole)


@pytest.mark.parametrize("above", ["Walk 3,,\n,,\n", "Clock,Sensor,Sensor\n"])
@pytest.mark.parametrize("names", ["ax (m/s^2),ay (m/s^2)", "ax [m/s],ay [°/s]"])
def test_names_that_hold_their_units_are_no_row_of_units(tmp_path, above, names):
    rows = "".join(f"{k / 100},{k % 7 / 3:.2f},{k % 5 / 3:.2f}\n" for k in range(50))
    (path := tmp_path / "a.csv").write_text(f"{above}Time (s),{names}\n{rows}", "utf-8")
    log = read_log(path)
    assert (log.channels, log.rate) == (tuple(names.split(",")), 100)


@pytest.mark.parametrize("above", ["Walk 3,,\n", "Clock,Values,\n"])
@pytest.mark.parametrize("comment", ["", "#"])
def test_topics_under_a_padded_title_are_names(tmp_path, above, comment):
    rows = "".join(f"{k / 100},{k % 7 / 3:.2f},{k % 5 / 3:.2f}\n" for k in range(50))
    (path := tmp_path / "a.csv").write_text(f"{above}{comment}time,/imu/x,/imu/y\n{rows}")
    assert read_log(path).channels == ("/imu/x", "/imu/y")


@pytest.mark.parametrize("name", ["time_us", "SampleTimeFine"])
def test_stamps_with_grouped_thousands_are_named_as_the_cause(tmp_path, name):
    rows = "".join(f'"{10**9 + 5000 * k:,}",{k % 7 / 3:.2f}\n' for k in range(50))
    (path := tmp_path / "a.csv").write_text(f"{name},a\n{rows}")
    with pytest.raises(InputError, match=rf"{name} is no clock.*1,000,000,000"):
        read_log(path)
