import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reafference as rf
from reafference.cli.main import main
from reafference.errors import InputError
from reafference.sim.loops import BALANCER
from reafference.workflows.live.runner import Runner
from reafference.workflows.live.text import TextRunner, answer_lines

FAULTS = [
    "",
    "{other}",
    "{line}\n{line}",
    "9{line}",
    "{line},1",
    "{line}e999",
    "1e999{line}",
    "Battery low",
]


def live(monitor, lines, **options):
    """The rows that answer the lines, and the notes."""
    data = lines if isinstance(lines, bytes) else "\n".join([*lines, ""]).encode()
    sink, notes = io.BytesIO(), []
    answer_lines(TextRunner(monitor, notes.append, **options), io.BytesIO(data), sink)
    return pl.read_csv(sink.getvalue(), infer_schema_length=None).to_numpy(), " ".join(notes)


@pytest.fixture
def apply(model, tmp_path):
    def run(lines, *options):
        log, out = tmp_path / "log.csv", tmp_path / "out.csv"
        log.write_text("\n".join([*lines, ""]))
        assert main(["apply", str(model), str(log), "--out", str(out), *options]) == 0
        return pl.read_csv(out, infer_schema_length=None).to_numpy()

    return run


@pytest.fixture(scope="module")
def expected(monitor, signals):
    time = np.arange(len(signals)) / 100
    return np.column_stack([time, monitor.transform(signals), *monitor.assess(signals)])


def as_lines(signals, form="{s},{x},{y},{z}", head=("time,ax,ay,az",), period=10):
    return [
        *head,
        *(
            form.format(
                s=k * period / 1000, ms=k * period, us=1000 * k * period, k=k, x=x, y=y, z=z
            )
            for k, (x, y, z) in enumerate(signals.tolist())
        ),
    ]


def same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


def test_the_command_answers_each_line_before_the_next_is_sent(model, signals, apply, tmp_path):
    lines, answers = as_lines(signals), []
    command = [sys.executable, "-X", "importtime", "-m", "reafference", "live", str(model)]
    with (tmp_path / "imports").open("w") as imports:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": imports}
        with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
            for line in lines:
                process.stdin.write(line + "\n")
                answers.append(process.stdout.readline())
    assert process.returncode == 0
    same(pl.read_csv("".join(answers).encode()).to_numpy(), rows := apply(lines))
    assert set(rows[:, -1]) == {0, 1}
    assert answers[0] == (tmp_path / "out.csv").read_text().partition("\n")[0] + "\n"
    imported = {line.split()[-1] for line in (tmp_path / "imports").read_text().splitlines()}
    assert "numba" in imported and not imported & {"polars", "sklearn", "matplotlib"}


@pytest.mark.parametrize(
    ("form", "head"),
    [
        ("{z};{y};{x};7;{ms}", ["MPU6050 ready", "", "az;ay;ax;temp;millis"]),
        ("{us}\t{x}\t{y}\t{z}\r", ["# v2", "t\tAX\tAY\tAZ\r"]),
        ("ax:{x},ay:{y},az:{z}", []),
        ("t={ms} ax={x} ay={y} az={z}", ["Calibrating..."]),
        ('{{"time": {s}, "ax": {x}, "ay": {y}, "az": {z}}}', []),
        ("ax: {x}  ay: {y}\naz: {z}\n", []),
        (">ax:{x}\n>ay:{y}\n>az:{z}", []),
        ("{x}, {y}, {z}", []),
        ("{ms:8} {x:9.4f} {y:9.4f} {z:9.4f}", []),
        ("{k},{x},{y},{z}", []),
        ("\0{x},\0{y},{z}", []),
        ("IMU,{us},{x},{y},{z}", []),
    ],
)
def test_the_layouts_of_serial_loggers(monitor, signals, expected, form, head):
    same(live(monitor, as_lines(signals[:200], form, head))[0], expected[:200])


BOOT = [
    "ets Jun  8 2016 00:22:57",
    "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)",
    "mode:DIO, clock div:1",
    "load:0x3fff0030,len:1184",
    "entry 0x400805e4",
    "Offsets: 12 -40 7",
    "Sample rate = 104.00 Hz",
]


@pytest.mark.parametrize(
    ("form", "head"),
    [
        ("{ms},{x},{y},{z}", ["ms,ax,ay,az"]),
        ("{ms} {x} {y} {z}", []),
        ("t:{ms} ax:{x} ay:{y} az:{z}", []),
    ],
)
def test_a_board_that_boots_and_boots_again(monitor, signals, expected, form, head):
    rows, _ = live(monitor, 2 * as_lines(signals[:100], form, [*BOOT, *head]))
    same(rows[rows[:, -1] >= 0], np.tile(expected[:100], (2, 1)))


def test_decimal_commas_and_a_serial_monitors_stamps(monitor, signals, expected):
    lines = [line.replace(".", ",") for line in as_lines(signals[:99], "{x};{y};{z}", ["ax;ay;az"])]
    same(live(monitor, lines)[0], expected[:99])
    lines = as_lines(signals[:99], "00:00:{s:06.3f} -> {x},{y},{z}", [])
    same(live(monitor, lines)[0], expected[:99])


@pytest.mark.parametrize("form", ["{x},{y},{z}", "{ms},{x},{y},{z}", "ax:{x} ay:{y} az:{z}"])
def test_a_first_line_that_is_cut_anywhere(monitor, signals, form):
    first, *rest = as_lines(signals, form, [])[123:180]
    outputs = monitor.transform(signals[124:180])
    for cut in range(1, len(first)):
        rows, _ = live(monitor, [first[cut:], *rest])
        assert len(rows) - len(rest) in (0, 1)
        np.testing.assert_allclose(rows[-len(rest) :, 1:3][20:], outputs[20:], atol=0.1)
        assert not np.any(abs(rows[:, 1]) > 10)


@pytest.mark.parametrize("head", ["time,ax,ay,az", "ax,ay,az"])
def test_after_broken_lines_the_values_are_applys(monitor, signals, apply, head):
    lines = as_lines(signals, "{s}," * ("time" in head) + "{x},{y},{z}", [head])
    lines[1] = lines[1].rpartition(",")[0] + ",nan"
    lines[100] = lines[100].rpartition(",")[0]
    lines[200] += ",0.5,0.1"
    lines[300:303] = [line.rpartition(",")[0] + ",nan" for line in lines[300:303]]
    lines[400:440] = [line.rpartition(",")[0] + ",nan" for line in lines[400:440]]
    (ours, _), theirs = live(monitor, lines), apply(lines, "--rate", "100")
    usable = theirs[:, -1] >= 0
    assert (~usable).sum() == 46
    same(ours[usable], theirs[usable])
    same(ours[:, [0, 3, 4]], theirs[:, [0, 3, 4]])
    assert np.isfinite(ours[1:, :3]).all()


def test_messages_that_look_like_a_table_do_not_end_labelled_lines(monitor, signals, expected):
    lines = as_lines(signals[:100], "ax:{x} ay:{y} az:{z}", [])
    rows, _ = live(monitor, [*lines[:50], "motor fault", *["3 17"] * 4, "ay", "0.9", *lines[50:]])
    same(rows[rows[:, -1] >= 0], expected[:100])


def test_rows_of_other_sensors_under_one_header_are_passed_over(monitor, signals, expected):
    lines = as_lines(signals[:100], "acc,{x},{y},{z}\nmag,1,2,3", ["sensor,x,y,z"])
    channels = ["acc/x", "acc/y", "acc/z"]
    rows, _ = live(monitor, [*lines[:50], "Battery low", *lines[50:]], channels=channels)
    same(rows[rows[:, -1] >= 0], expected[:100])


def test_a_message_is_answered_but_takes_no_samples_place(monitor, signals, expected):
    lines = as_lines(signals[:100], "{x},{y},{z}", ["ax,ay,az"])
    rows, _ = live(monitor, [*lines[:51], "Battery low", "", "# 3 axes", *lines[51:]])
    same(np.delete(rows, 50, axis=0), expected[:100])
    same(rows[50], [*expected[49, :3], np.nan, -1])


def test_a_garbled_label_is_a_lost_value(monitor, signals):
    lines = as_lines(signals[:100], "ax:{x},ay:{y},az:{z}", [])
    lines[50] = lines[50].replace("ay", "a_q")
    assert np.flatnonzero(live(monitor, lines)[0][:, -1]).tolist() == [50]


def test_a_sample_that_is_split_over_two_lines_counts_once(monitor, signals, apply):
    lines = as_lines(signals[:200])
    rows, _ = live(monitor, [*lines[:100], lines[100][:8], lines[100][8:], *lines[101:]])
    same(rows[101:], apply([*lines[:100], *lines[101:]])[99:])


@given(st.lists(st.binary(max_size=40) | st.text("0123456789,.:; -ae").map(str.encode), max_size=6))
def test_no_noise_on_the_line_stops_it(monitor, signals, expected, noise):
    lines = [line.encode() for line in as_lines(signals[:600])]
    rows, _ = live(monitor, b"\n".join([*lines[:20], *noise, *lines[20:]]))
    np.testing.assert_allclose(rows[-1, :3], expected[599, :3], atol=1e-3)


def test_a_line_without_end_takes_no_memory(monitor, signals, expected):
    lines = [line.encode() for line in as_lines(signals[:50])]
    rows, _ = live(monitor, b"\n".join([*lines[:20], b"x" * 3_000_000, *lines[20:]]))
    same(rows[-1], expected[49])


def test_dropouts_are_filled_and_a_reset_starts_afresh(monitor, signals, apply):
    lines = as_lines(signals)
    lines = [*lines[:100], *lines[103:300], *lines[360:600], *lines[1:200]]
    same(live(monitor, lines)[0], apply(lines))


def test_stamps_that_are_late_are_no_dropouts(monitor, signals, expected):
    late = np.random.default_rng(1).exponential(0.006, 600)
    stamps = np.maximum.accumulate(np.arange(600) / 100 + late).round(3)
    lines = [f"{t},{x},{y},{z}" for t, (x, y, z) in zip(stamps, signals.tolist(), strict=False)]
    same(live(monitor, ["time,ax,ay,az", *lines])[0][:, 1:], expected[:600, 1:])


def stamped(stamps, values, head="time,ax,ay,az"):
    return [
        head,
        *(f"{t},{x},{y},{z}" for t, (x, y, z) in zip(stamps, values.tolist(), strict=False)),
    ]


def differing(ours, theirs):
    return np.flatnonzero(~np.isclose(ours, theirs, 1e-7, 1e-9, True).all(axis=1)).tolist()


def test_dropouts_among_the_first_samples_and_rows_written_twice(monitor, signals, apply):
    head, *lines = as_lines(signals)
    lines = [head, *(lines[k] for k in [0, 3, 3, 4, 5, *range(8, 300), 299, *range(301, 400)])]
    same(live(monitor, lines)[0], apply(lines))


def test_dropouts_on_a_clock_that_jitters_and_is_a_little_slow(monitor, signals, apply):
    stamps = np.arange(1000) * 0.01008 + np.random.default_rng(0).uniform(0, 0.003, 1000)
    kept = np.delete(np.arange(1000), [200, 300, 301, *range(600, 623)])
    lines = stamped(stamps[kept].round(5), signals[kept])
    same(live(monitor, lines)[0], apply(lines))


def test_a_long_step_is_judged_again_by_the_samples_after_it(monitor, signals, apply):
    """The first stall passes for a dropout. After that, a dropout passes for a stall."""
    stamps = np.arange(1000) / 100
    for row in (200, 300):
        stamps[row : row + 4] = stamps[row + 4] - np.array([4, 3, 2, 1]) / 1e4
    stamps[703::2] += 0.004
    kept = np.delete(np.arange(1000), [500, 501, 700])
    lines = stamped(stamps[kept].round(4), signals[kept])
    assert differing(live(monitor, lines)[0], apply(lines)) == [200, 500, 501, *range(698, 706)]


def test_in_bursts_a_row_like_the_last_and_a_broken_line_are_samples(monitor, signals, apply):
    values = signals[:600].copy()
    values[202] = values[201]
    lines = stamped(np.arange(600) // 5 / 20, values)
    lines[303] = lines[303].rpartition(",")[0]
    assert differing(live(monitor, lines)[0][:, 1:], apply(lines)[:, 1:]) == [302]


def test_one_short_step_is_no_burst(monitor, signals, apply):
    stamps = np.arange(400) / 100 - 0.0052 * (np.arange(400) == 100)
    lines = stamped(np.delete(stamps, [200, 201]), np.delete(signals, [200, 201], axis=0))
    same(live(monitor, lines)[0], apply(lines))


def test_a_long_dropout_is_counted_at_the_clocks_own_rate(monitor, signals):
    runner = Runner(monitor, print, 1000, ())
    for k in [*range(200), *range(400, 1000)]:
        runner.step(k * 0.001008, signals[k].tolist())
    assert runner.n_lost == 200


def test_two_rows_that_have_changed_places_are_put_back(monitor, signals, expected):
    lines = as_lines(signals[:200])
    lines[100], lines[101] = lines[101], lines[100]
    same(live(monitor, lines)[0][101:], expected[101:200])


def test_samples_that_keep_no_rate_are_taken_by_their_stamps(monitor, signals, apply):
    steps = np.repeat([0.008, 0.012] * 3, [200, 100, 120, 100, 70, 190])
    stamps = np.append(0, np.cumsum(steps) + 1e-4)  # None falls on an even time.
    lines = stamped([*stamps, *(stamps + 20)], np.vstack([signals[:781]] * 2))
    same(live(monitor, lines)[0][512:], apply(lines)[512:])


def test_a_change_of_rate_in_mid_stream_is_followed(monitor, signals):
    stamps = np.append(np.arange(512), 512 + np.arange(1100) / 2) / 100
    assert "200 Hz" in live(monitor, stamped(stamps, np.vstack([signals] * 2)))[1]


def test_a_pace_that_wanders_is_no_other_rate(monitor, signals):
    steps = np.random.default_rng(0).uniform(0.009, 0.011, 200) - 0.0003 * (np.arange(200) < 32)
    assert not live(monitor, stamped(np.cumsum(steps), signals))[1]


@pytest.mark.parametrize(
    ("head", "stamp"),
    [
        ("time", lambda k: f"{600 + k / 100:.2f}"),
        ("time", lambda k: 600 + 10 * k),
        ("time", lambda k: f"{600 + k // 10 / 10:.1f}"),
        ("time", lambda k: 1_700_000_000 + (k + 96) // 100),
        ("SampleTimeFine", lambda k: 1_234_567 + 100 * k),
        ("date", lambda k: f"2025-03-01T10:00:{k / 100:06.3f}+01:00"),
        ("sec,nanosec", lambda k: f"{1_700_000_000 + k // 100},{k % 100 * 10**7}"),
        ("// Sample rate: 100 Hz\nPacketCounter", lambda k: (k + 200) % 256),
        ("// Sample rate: 100 Hz\ncnt", lambda k: k % 16),
    ],
)
def test_each_kind_of_clock_gives_applys_time_from_the_first_row(
    monitor, signals, apply, head, stamp
):
    is_fine = stamp(150) != stamp(151)
    kept = np.delete(np.arange(300), [150] * is_fine)
    lines = stamped(map(stamp, kept), signals[kept], f"{head},ax,ay,az")
    (ours, notes), theirs = live(monitor, lines), apply(lines)
    np.testing.assert_allclose(ours[:, 0], theirs[:, 0], 0, 1e-6)
    same(ours[:, 1:], theirs[:, 1:])
    assert not notes


@pytest.mark.parametrize(
    ("form", "head", "channels"),
    [
        ("{s},/a/x,{x}\n{s},/a/y,{y}\n{s},/a/z,{z}", "time,Key,Value", ["/a/x", "/a/y", "/a/z"]),
        ("{s},0,1,0,0\n{s},1,{x},{y},{z}", "time,imu,x,y,z", ["1/x", "1/y", "1/z"]),
        ("{s},{x},{y},{z},\n{s},,,,7", "time,ax,ay,az,volts", None),
        ("\x1b[0;32mI imu: ax={x} ay={y} az={z}\x1b[0m", "", None),
    ],
)
def test_rows_of_keys_of_numbered_sensors_and_of_topics(
    monitor, signals, expected, form, head, channels
):
    same(live(monitor, as_lines(signals[:99], form, [head]), channels=channels)[0], expected[:99])


def test_lines_that_come_before_a_slower_channels_first_are_answered_with_it(
    monitor, signals, apply
):
    lines = ["time,sensor,x,y"]
    for k, (x, y, z) in enumerate(signals[:300]):
        lines += [f"{k / 100},slow,{z},0"] * (k % 5 == 3) + [f"{k / 100},fast,{x},{y}"]
    channels = ["fast/x", "fast/y", "slow/x"]
    same(live(monitor, lines, channels=channels)[0], apply(lines, "--channels", *channels))


def test_where_no_source_is_as_fast_as_the_model_each_line_is_a_sample(monitor, signals):
    lines = ["time,ax,ay,az"]
    for k, (x, y, z) in enumerate(signals[:100]):
        lines.append(
            f"{k / 100},,,{z}" if k > 20 and k % 2 else f"{k / 100},{x},{y}," * (k % 2 == 0)
        )
    lines[1] += "9.8"
    assert len(live(monitor, lines)[0]) == len(list(filter(None, lines))) - 1


def test_a_header_that_comes_again_starts_afresh_with_its_own_order(monitor, signals, expected):
    lines = as_lines(signals[:50], "{x},{y},{z}", ["ax,ay,az"])
    lines += as_lines(signals[:50], "{z},{y},{x}", ["az,ay,ax"])
    same(live(monitor, lines)[0], np.tile(expected[:50], (2, 1)))


@given(st.lists(st.tuples(st.integers(1, 599), st.sampled_from(FAULTS)), max_size=8), st.booleans())
@settings(max_examples=25)
def test_lines_that_wait_get_the_answers_that_they_get_one_by_one(monitor, signals, faults, clock):
    lines = as_lines(signals[:600], "{ms}," * clock + "{x},{y},{z}", ["ms," * clock + "ax,ay,az"])
    for row, fault in faults:
        lines[row] = fault.format(line=lines[row], other=lines[row // 2 + 1])
    lines = [line.encode() for line in "\n".join([*lines, ""]).splitlines(True)]
    one, many = (TextRunner(monitor, print) for _ in range(2))
    answers = b"".join(map(one.answer, lines)), many.answer_many(lines)
    same(*(np.loadtxt(text.splitlines(), delimiter=",") for text in answers))


def test_a_counter_that_does_not_count_is_ignored(monitor, signals, expected):
    lines = as_lines(signals[:50], "{ms},{x},{y},{z}", ["step,ax,ay,az"])
    same(live(monitor, lines)[0], expected[:50])


def test_at_1_khz_ticks_that_rise_by_one_are_milliseconds(monitor, signals):
    lines = as_lines(signals[:20], "{ms},{x},{y},{z}", [], period=1)
    assert live(monitor, lines[5:], rate=1000)[0][-1, 0] == 0.019


def test_a_date_that_rises_by_one_second_is_no_count(monitor, signals):
    lines = stamped(range(1_700_000_000, 1_700_000_005), signals)
    assert live(monitor, lines, rate=1)[0][-1, 0] == 1_700_000_004


def test_a_model_of_nameless_columns_finds_them_beside_one_more(monitor, signals):
    frame = pl.DataFrame(signals, ["column_1", "column_2", "column_3"], orient="row")
    nameless = rf.Monitor(rf.SlowFilter().fit(frame))
    rows, _ = live(nameless, as_lines(signals[:50], "{x},{y},{z},1", []))
    same(rows[:, 1:-2], nameless.transform(signals[:50]))


def test_keys_that_come_late_are_waited_for_and_messages_are_no_columns(monitor):
    lines = ["boot=1", *["key:a, value:1"] * 400]
    runner = TextRunner(monitor, print, channels=["a", "b", "c"])
    runner.answer_many([line.encode() for line in lines])
    with pytest.raises(InputError, match=r"no column 'b'.* It has: value"):
        runner.finish()


def test_a_wrong_baud_rate_and_a_channel_that_stays_away_are_pointed_out(monitor):
    notes = []
    runner = TextRunner(monitor, notes.append)
    runner.answer_many([b"\xfe\x80x\n"] * 30 + [b"ax:1\n", b"ay:2\n"] * 300)
    assert len(notes) == 2 and "baud" in notes[0] and "Waiting. It has no column 'az'" in notes[1]


@pytest.mark.parametrize("stamp", ["44.99", ".99"])
def test_a_garbled_stamp_costs_one_sample(monitor, signals, apply, stamp):
    lines = as_lines(signals)
    lines[500] = lines[500].replace("4.99", stamp, 1)
    same(live(monitor, lines)[0][500:], apply(lines)[500:])


def test_garbled_numbers_among_the_first_lines_stop_nothing(monitor, signals, expected):
    lines = as_lines(signals[:600], "{ms},{x},{y},{z}", [])
    lines[3], lines[30] = "-" + lines[3], lines[30] + "e99"
    same(live(monitor, lines)[0][40:, 0], expected[40:600, 0])
    lines = stamped([0, 0.01, 0.02, 0.093, 0.04, 0.12, 0.06, *np.arange(7, 40) / 100], signals)
    assert len(live(monitor, lines)[0]) == 40


def test_a_clock_that_turns_over_goes_on(monitor, signals, expected):
    start = 2**32 - 500_000
    lines = [f"{(start + 10_000 * k) % 2**32},{x},{y},{z}" for k, (x, y, z) in enumerate(signals)]
    rows, _ = live(monitor, lines[:200])
    same(rows - [start / 1e6, 0, 0, 0, 0], expected[:200])


@pytest.mark.parametrize("period", [4, 8, 20])
def test_another_rate_is_resampled_as_apply_does(monitor, apply, period):
    phase = np.arange(700)[:, None] * period / 100 + [0, 1, 2]
    values = np.sin(phase) + np.random.default_rng(0).normal(0, 0.05, phase.shape) + [0, 0, 9.8]
    lines = as_lines(values, period=period)
    (rows, notes), theirs = live(monitor, lines), apply(lines)
    same(rows[64:], theirs[64:])
    assert f"{1000 / period:g} Hz" in notes
    same(live(monitor, lines, rate=1000 / period)[0], theirs)


def test_a_pause_does_not_hide_another_rate(monitor, signals):
    lines = as_lines(signals, period=9)
    assert "111.1 Hz" in live(monitor, [*lines[:30], *lines[400:]])[1].rpartition("come at")[2]


def test_a_first_stamp_since_1970_shows_its_unit(monitor):
    assert live(monitor, ["stamp,ax,ay,az", "1700000000123,0,1,9.8"])[0][0, 0] == 1700000000.123


def test_a_slower_channel_is_held(monitor, signals):
    lines, held = [], signals[:200].copy()
    for k, (x, y, z) in enumerate(held):
        held[k, 2] = held[k - k % 5, 2]
        lines += [f"az:{z}"] * (k % 5 == 0) + [f"ax:{x} ay:{y}"]
    same(live(monitor, lines)[0][:, 1:3], monitor.transform(held))


def test_no_value_is_made_up_across_an_angles_seam():
    turning = np.arange(3000)[:, None] / 7 + np.random.default_rng(0).normal(0, 0.01, (3000, 1))
    angle = (turning + np.pi) % (2 * np.pi) - np.pi
    monitor = rf.Monitor(rf.GuidedFilter(100, cutoff=5).fit(pl.DataFrame(angle, ["yaw"])))
    seam = 200 + np.argmin(np.diff(angle[200:300, 0]))
    lines = [f"ms:{10 * k} yaw:{'nan' if k == seam else x}" for k, x in enumerate(angle[:400, 0])]
    error = live(monitor, lines)[0][:, 1] - monitor.transform(angle[:400])[:, 0]
    assert abs(np.sin(np.delete(error, seam) / 2)).max() < 0.03


def test_nor_is_one_made_up_there_at_another_rate():
    angle = (np.arange(6000)[:, None] / 14 + np.pi) % (2 * np.pi) - np.pi
    monitor = rf.Monitor(rf.GuidedFilter(100, cutoff=5).fit(pl.DataFrame(angle[::2], ["yaw"])))
    rows, _ = live(monitor, [f"yaw:{x}" for x in angle[:800, 0]], rate=200)
    assert abs(np.sin((rows[:, 1] - angle[:800, 0]) / 2)).max() < 0.1


def test_a_loops_command_that_answers_its_own_row_is_taken_a_row_later():
    reading, sent = BALANCER.record().log[:, :2].T
    log = pl.DataFrame({"tilt": reading[:-1], "motor": sent[1:]})
    model = rf.LoopFilter(BALANCER.rate, "tilt", "motor").fit(log).model_
    rows, _ = live(rf.Monitor(model), log[:300].write_csv().splitlines())
    assert model.same_row
    same(rows[:, 1], model.transform(model.as_sent(log[:300].to_numpy()))[:, 0])


@pytest.mark.parametrize(("uneven", "right_from"), [(0, 64), (0.002, 0)])
def test_bursts_are_not_taken_for_another_rate(monitor, signals, expected, uneven, right_from):
    stamps = [k // 10 / 10 + k % 10 / 250 + k % 2 * uneven for k in range(600)]
    lines = [f"{t:.3f},{x},{y},{z}" for t, (x, y, z) in zip(stamps, signals.tolist(), strict=False)]
    rows, _ = live(monitor, ["time,ax,ay,az", *lines])
    same(rows[right_from:, 1:], expected[right_from:600, 1:])


def test_the_first_bursts_are_not_taken_for_a_clock_that_keeps_no_rate(monitor, signals, expected):
    stamps = (
        np.append(0, np.cumsum([1, 1, 2.5, 57.8, 0.5, 1, 0.5, 49, *[1, 1, 1, 1, 46] * 20])) / 1000
    )
    same(live(monitor, stamped(stamps, signals))[0][:, 1:], expected[: len(stamps), 1:])


def test_other_units_and_a_missing_clock_are_pointed_out(monitor, signals):
    assert not live(monitor, as_lines(signals))[1]
    assert "g and m/s²" in live(monitor, as_lines(signals / 9.81))[1]
    assert "--rate" in live(monitor, as_lines(signals[:9], "{x},{y},{z}", ["ax,ay,az"]))[1]


def test_options_name_the_columns_and_the_clock(monitor, signals, expected):
    lines = as_lines(signals[:99], "5,{z},{y},{x},{ms}", [])
    channels = ["column_4", "column_3", "column_2"]
    same(live(monitor, lines, channels=channels, time="column_5")[0], expected[:99])
    same(live(monitor, lines, channels=channels)[0][1:], expected[1:99])
    same(live(monitor, as_lines(signals[:99], period=3), time="none")[0], expected[:99])


@pytest.mark.parametrize(
    ("form", "head", "options", "cause"),
    [
        ("{x},{y},{z}", ["ax,ay,gz"], {}, "no column 'az'"),
        ("{x},{y}", [], {}, "2 columns and no names"),
        ("{x},{y},{z},1", [], {}, "first is no clock"),
        ("{x},{y},nan", ["ax,ay,az"], {}, "number for az"),
        ("{x},{y},{z}", ["ax,ay,az"], {"time": "tick"}, "no column tick"),
        ("{x},{y},{z}", [], {"channels": ["column_1"]}, "takes ax, ay"),
        ("{x},{y},{z}", [], {"rate": -1}, "rate"),
        ("no numbers", [], {}, "No line is a row"),
        ("ATT, {x}, {y}, {z}", ["FMT, 128, 89, FMT"], {}, "ArduPilot"),
    ],
)
def test_bad_input_is_named(monitor, signals, form, head, options, cause):
    with pytest.raises(InputError, match=cause):
        live(monitor, as_lines(signals[:50], form, head), **options)


def test_a_message_does_not_make_it_forget_a_header_with_other_names(monitor, signals):
    lines = as_lines(signals[:50], "{x},{y},{z}", ["gx,gy,gz"])
    with pytest.raises(InputError, match="no column 'ax'"):
        live(monitor, [*lines[:9], "Battery low", *lines[9:]])


def test_a_missing_channel_is_reported_while_the_lines_still_come(monitor):
    runner = TextRunner(monitor, print)
    with pytest.raises(InputError, match="no column 'az'"):
        for _ in range(400):
            runner.answer(json.dumps({"ax": 1.0, "ay": 2.0}).encode())


@pytest.mark.parametrize("regularity", [1, 5])
def test_a_loop_that_runs_free_is_resampled_by_its_stamps(regularity):
    rng = np.random.default_rng(0)

    def sensed(t):
        return np.sin(7 * t[:, None] + [0, 1, 2]) + rng.normal(0, 0.03, (len(t), 3))

    X = sensed(np.arange(3000) / 100)
    monitor = rf.Monitor(rf.GuidedFilter(100, 3).fit(X), rf.DisturbanceDetector(100).fit(X))
    t = rng.gamma(regularity, 0.01 / regularity, 3000).cumsum()
    rows, _ = live(monitor, [",".join(f"{v:.6f}" for v in row) for row in np.c_[t, sensed(t)]])
    assert np.mean(rows[512:, -1] > 0) < 0.01
