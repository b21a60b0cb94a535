"""Rates, dropouts and recordings, on clocks whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reafference.errors import InputError
from reafference.logs.clock.grid import find_grid
from reafference.logs.read import read_log

N = 3000
EVEN = np.arange(N) / 100
YEAR = 365 * 86_400


def in_bursts(sizes, spacing):
    """Each burst arrives when its last sample has been taken."""
    ends = np.cumsum(sizes)
    return np.concatenate(
        [end / 100 + spacing * np.arange(n) for end, n in zip(ends, sizes, strict=True)]
    )


def stalled(rng):
    stamps = EVEN.copy()
    for row in rng.choice(N - 100, 10):
        stamps[row : row + 40] = np.maximum(stamps[row : row + 40], stamps[row + 39])
    return np.maximum.accumulate(stamps)


UNTOUCHED = {
    "even": lambda rng: EVEN + 1.7e9,
    "single precision": lambda rng: (EVEN + 3000).astype(np.float32).astype(float),
    "jitter": lambda rng: EVEN + rng.uniform(-0.0045, 0.0045, N),
    "jitter that steps back": lambda rng: EVEN + rng.normal(0, 0.005, N),
    "latency": lambda rng: np.maximum.accumulate(EVEN + rng.exponential(0.01, N)),
    "stalls": stalled,
    "a radio that stalls": lambda rng: in_bursts(rng.choice([3, 4, 4, 8, 24], 400), 1e-3),
    "whole minutes": lambda rng: np.floor(np.arange(30_000) / 6000 + 0.8) * 60,
    "pairs": lambda rng: in_bursts([2] * 1500, 1e-3),
    "bursts": lambda rng: in_bursts(rng.integers(3, 8, 600), 2e-3),
    "slow serial line": lambda rng: in_bursts([20] * 150, 4e-3),
    "full buffers": lambda rng: in_bursts([100] * 30, 1e-5),
    "one stamp a packet": lambda rng: in_bursts([12] * 250, 0),
    "whole seconds": lambda rng: np.floor(EVEN[:1000] + 0.7),
    "a 64 Hz system tick": lambda rng: np.floor(EVEN * 64) / 64,
    "a 7 ms tick": lambda rng: np.floor(EVEN / 0.007) * 0.007,
}


@pytest.mark.parametrize("kind", UNTOUCHED)
@pytest.mark.parametrize("seed", range(3))
def test_late_stamps_give_the_rate_and_move_no_sample(kind, seed):
    grid = find_grid(UNTOUCHED[kind](np.random.default_rng(seed)))
    assert grid.rate == pytest.approx(100, rel=1e-3)
    assert grid.position is None
    assert not len(grid.starts)


@given(st.floats(0.001, 0.35), st.floats(0, 0.15), st.integers(0, 100))
def test_lost_samples_get_their_slots_back(share, jitter, seed):
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero((rng.random(N) > share) | (EVEN == 0))
    grid = find_grid(EVEN[kept] + rng.uniform(-jitter, jitter, len(kept)) / 100)
    assert grid.rate == pytest.approx(100, rel=1e-4)
    position = np.arange(N) if grid.position is None else grid.position
    np.testing.assert_array_equal(position[kept], np.arange(len(kept)))


def test_a_lost_burst_is_filled():
    grid = find_grid(np.delete(in_bursts([5] * 600, 1e-3), np.s_[1000:1005]))
    assert (grid.rate, len(grid.position)) == (100, N)


@pytest.mark.parametrize("jump", [0.3, 1, 60, 54 * YEAR, -0.2, -15, -54 * YEAR])
@pytest.mark.parametrize("kind", ["even", "jitter", "bursts"])
def test_a_gap_or_a_jump_starts_a_recording(kind, jump):
    stamps = UNTOUCHED[kind](np.random.default_rng(0))
    stamps[1500:] += jump
    grid = find_grid(stamps)
    assert grid.rate == pytest.approx(100, rel=1e-3)
    assert (grid.starts.tolist(), grid.position) == ([1500], None)


def test_regular_pauses_are_not_bursts():
    grid = find_grid(EVEN + np.arange(N) // 200)
    assert (grid.rate, len(grid.starts)) == (100, 14)


@pytest.fixture
def read(tmp_path):
    def read(stamps, values, name="time", **options):
        path = tmp_path / "log.csv"
        np.savetxt(path, np.column_stack([stamps, values]), "%.17g", ",", header=f"{name},x")
        return read_log(path, **options)

    return read


@pytest.mark.parametrize("n_fast", [500, 2500])
def test_a_rate_that_changes_is_made_even(read, n_fast):
    stamps = np.cumsum(np.where(np.arange(N) < n_fast, 0.01, 0.02))
    log = read(stamps, np.sin(stamps))
    np.testing.assert_allclose(np.diff(log.time), 1 / log.rate, rtol=1e-6)
    np.testing.assert_allclose(log.values[:, 0], np.sin(log.time), atol=1e-4)
    assert log.notes


def test_a_clock_that_is_set_midway_jumps_by_years(read):
    stamps = np.where(EVEN < 10, EVEN, EVEN + 54 * YEAR)
    log = read(stamps, np.sin(EVEN))
    assert (log.rate, np.bincount(log.groups).tolist()) == (100, [1000, 2000])
    np.testing.assert_array_equal(log.time, stamps)
    assert "2 recordings" in log.notes[0]


def test_rows_written_twice_do_not_double_the_rate(read):
    log = read(EVEN.repeat(2), np.sin(EVEN).repeat(2))
    assert log.rate == 100
    np.testing.assert_array_equal(log.values[:, 0], np.sin(EVEN))
    np.testing.assert_array_equal(log.file_rows, np.arange(N).repeat(2))


def test_a_row_with_a_hole_that_is_written_twice_is_one(read):
    assert len(read(EVEN.repeat(2), np.where(ROWS % 99, EVEN**2, np.nan).repeat(2)).values) == N


def test_a_sensor_at_rest_under_a_coarse_clock_loses_no_rows(read):
    assert read(np.floor(EVEN * 10) / 10, EVEN > 15.05).values.shape == (N, 1)


def test_a_packet_counter_shows_lost_samples_and_may_wrap(read):
    count = np.delete(np.arange(N), [700, 701])
    log = read((count + 65_000) % 65_536, np.sin(count / 100), "PacketCounter", rate=100)
    np.testing.assert_allclose(log.values[:, 0], np.sin(EVEN), atol=1e-4)
    assert not log.groups.any()


@pytest.mark.parametrize("rate", [10, 50, 110, 1000])
def test_a_rate_that_contradicts_the_clock_is_refused_unless_the_clock_is_set_aside(read, rate):
    with pytest.raises(InputError, match="contradicts the clock time, which gives 100 Hz"):
        read(EVEN, np.sin(EVEN), rate=rate)
    log = read(EVEN, np.sin(EVEN), rate=rate, time="none")
    assert (log.rate, log.channels, log.time[1]) == (rate, ("x",), 1 / rate)


def test_ticks_without_a_unit_are_reported_and_follow_the_rate(read):
    ticks = 100 * np.arange(N)
    assert "read as 10 Hz in ms" in read(ticks, np.sin(EVEN)).notes[0]
    assert read(ticks, np.sin(EVEN), rate=100).time[100] == pytest.approx(1)
    with pytest.raises(InputError, match="contradicts"):
        read(ticks, np.sin(EVEN), rate=64)


@pytest.mark.parametrize("rate", [0, -1, np.nan, np.inf])
def test_an_impossible_rate_is_refused(read, rate):
    with pytest.raises(InputError, match="rate must be"):
        read(EVEN, np.sin(EVEN), rate=rate)


@pytest.mark.parametrize(("step", "slow"), [(500, 2), (0.625, 1.6)])
def test_where_two_units_are_plausible_it_asks_and_takes_either(read, step, slow):
    ticks = step * np.arange(N)
    with pytest.raises(InputError, match=f"{slow} Hz in .* or {1000 * slow:g} Hz in .*--rate"):
        read(ticks, np.sin(EVEN))
    for rate in (slow, 1000 * slow):
        assert read(ticks, np.sin(EVEN), rate=rate).time[1] == pytest.approx(1 / rate)
    assert read(ticks[:300], np.sin(EVEN[:300])).rate == slow  # The other would last a moment.


@pytest.mark.parametrize("frequency", [1024, 32_768, 25_600, 168e6])
def test_ticks_of_any_oscillator_follow_the_rate(read, frequency):
    log = read(np.delete(EVEN * frequency, 99).round(), np.delete(EVEN, 99), rate=100)
    np.testing.assert_allclose(log.values[:, 0], EVEN, atol=1e-9)


@pytest.mark.parametrize(("step", "rate"), [(50, 200), (16_667, 60)])
@pytest.mark.parametrize("name", ["SampleTimeFine", "SAMPLETIMEFINE"])
def test_xsens_fine_time(read, step, rate, name):
    log = read(step * np.arange(N), np.sin(EVEN), name)
    assert log.rate == pytest.approx(rate, rel=1e-4)


def test_a_count_that_is_named_as_the_clock_still_needs_the_rate(read):
    frames = np.arange(N) // 20
    for count in (frames, np.arange(N)):
        with pytest.raises(InputError, match="--rate"):
            read(count, np.sin(EVEN), "Frame", time="Frame")
        assert read(count, np.sin(EVEN), "Frame", time="Frame", rate=2000).values.shape == (N, 1)


@pytest.mark.parametrize("form", ["2025-03-01 10:{}", "3/1/2025 10:{} AM"])
def test_a_date_with_minutes_only(tmp_path, form):
    lines = (f"{form.format(10 + (k + 100) // 600)},{k % 7.5}\n" for k in range(N))
    (tmp_path / "log.csv").write_text("time,x\n" + "".join(lines))
    assert read_log(tmp_path / "log.csv").rate == 10


ROWS = np.arange(N)
ORDERS = {
    "swapped": np.where(ROWS % 50 < 2, ROWS ^ 1, ROWS),
    "interleaved": np.r_[:1000, np.c_[1000:1200, 1200:1400].ravel(), 1400:N],
    "in two strands": ROWS.reshape(-1, 10, 2).transpose(0, 2, 1).ravel(),
    "a ring buffer": np.roll(ROWS, 700),
    "shuffled": np.random.default_rng(0).permutation(N),
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_out_of_order_are_sorted(read, order):
    log = read(EVEN[ORDERS[order]], np.sin(EVEN)[ORDERS[order]])
    assert (log.rate, log.groups.max()) == (100, 0)
    np.testing.assert_array_equal(log.values[:, 0], np.sin(EVEN))


def test_jitter_and_a_clock_that_starts_again_are_not_sorted_away(read):
    jittered = EVEN + np.random.default_rng(0).normal(0, 0.005, N)
    np.testing.assert_array_equal(read(jittered, np.sin(EVEN)).values[:, 0], np.sin(EVEN))
    swapped = ORDERS["swapped"]
    log = read(np.r_[EVEN[swapped], EVEN + 0.005], np.sin(np.r_[EVEN[swapped], EVEN]))
    np.testing.assert_array_equal(log.values[:, 0], np.tile(np.sin(EVEN), 2))
    assert np.bincount(log.groups).tolist() == [N, N]


@pytest.mark.parametrize("lost", ["rows", "cells"])
def test_a_sway_that_goes_on_through_a_long_dropout_is_no_jump(read, lost):
    sway, hole = np.sin(2 * np.pi * EVEN), np.s_[990:1011]
    holed = np.where(np.isin(ROWS, ROWS[hole]), np.nan, sway)
    log = read(EVEN, holed) if lost == "cells" else read(*np.delete([EVEN, sway], hole, axis=1))
    np.testing.assert_allclose(log.values[:, 0], sway, atol=0.03)


@pytest.mark.parametrize("step", [50, 100])
def test_ticks_that_may_mean_10_khz_ask_unless_that_lasts_only_a_moment(read, step):
    rows = np.arange(20_000)
    with pytest.raises(InputError, match=f"{1000 // step} Hz in ms or .*--rate"):
        read(step * rows, np.sin(rows))
    assert read(step * rows, np.sin(rows), rate=1e6 / step).rate == 1e6 / step
    assert read(step * rows[:6000], np.sin(rows[:6000])).rate == 1000 / step
    with pytest.raises(InputError, match="--rate"):
        read(500 * rows[:1200], np.sin(rows[:1200]))
    assert read(10 * rows, np.sin(rows)).rate == 100


def test_another_clock_gives_the_unit(tmp_path):
    lines = (f"{500 * k},{1_700_000_000 + k // 2000},{k % 7.5}\n" for k in range(9000))
    (tmp_path / "log.csv").write_text("time,date,x\n" + "".join(lines))
    log = read_log(tmp_path / "log.csv")
    assert (log.rate, log.time[2000], log.notes) == (2000, 1, ())


def test_stamps_that_are_rounded_away_are_no_clock(read):
    with pytest.raises(InputError, match="no clock"):
        read((1_732_344_990 + EVEN).round(-4), np.sin(EVEN))


def test_fractions_that_lack_their_leading_zeros_are_refused(read):
    stamps = [float(f"{k // 100}.{k % 100 * 10}") for k in ROWS]
    with pytest.raises(InputError, match=r"leading zeros.*--time none"):
        read(stamps, np.sin(EVEN))
    assert read(stamps, np.sin(EVEN), time="none", rate=100).values.shape == (N, 1)
    assert read(EVEN % 0.5 + ROWS // 50 / 1000, np.sin(EVEN)).groups[-1] == 59


@pytest.mark.parametrize("jitter", [0.15, 0.3])
def test_jitter_with_dropouts_is_no_loop_that_runs_free(jitter):
    rng = np.random.default_rng(0)
    ticks = np.cumsum(np.where(rng.random(3000) < 0.01, 5, 1))
    assert not find_grid((ticks + rng.uniform(-1.5, 1.5, 3000) * jitter) / 100).uneven
    assert find_grid(rng.gamma(8, 1 / 800, 3000).cumsum()).uneven


def test_a_time_of_day_in_digits_runs_on_across_minutes_and_hours(tmp_path):
    seconds = 12 * 3600 + 58 * 60 + 30 + np.arange(2000) / 10
    lines = [
        f"{t // 3600:02.0f}{t // 60 % 60:02.0f}{t % 60:04.1f},{np.sin(t):.3f}" for t in seconds
    ]
    (path := tmp_path / "gps.csv").write_text("\n".join(["time,a", *lines, ""]))
    log = read_log(path)
    assert (log.rate, log.groups.max()) == (10, 0)
    np.testing.assert_allclose(log.time, seconds)
