import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from reafference.errors import InputError
from reafference.forward.pairing.delay import DelayCurve
from reafference.forward.pairing.transitions import transitions


def ring(steps, delay, seed=0):
    """32 sensors that slide along a signed world by the step given `delay` frames earlier."""
    world = gaussian_filter1d(np.random.default_rng(seed).normal(size=3000), 2, mode="wrap")
    places = np.cumsum(np.roll(steps, 1 + delay))[:, None] + np.arange(32)
    return np.interp(places, np.arange(3000), world, period=3000)


def numbered(count):
    return np.arange(count)[:, None] * np.ones(3)


@settings(max_examples=15)
@given(st.integers(-1, 10), st.sampled_from([0.01, 1, 2]), st.integers(0, 99))
def test_finds_the_delay_of_rough_and_smooth_commands(delay, smoothness, seed):
    steps = gaussian_filter1d(np.random.default_rng(seed).normal(size=1000), smoothness)
    steps /= steps.std()
    assert transitions(ring(steps, delay, seed), steps).delay == delay


def test_finds_the_delay_of_labelled_jumps_on_shuffled_sensors():
    rng = np.random.default_rng(0)
    choice = rng.integers(3, size=900)
    frames = ring(np.array([-9, 4, 11])[choice], 5)[:, rng.permutation(32)]
    found = transitions(frames, np.array(["left", "ahead", "right"])[choice])
    assert found.delay == found.curve.delays[found.curve.errors.argmin()] == 5


@pytest.mark.parametrize("commands", [np.random.default_rng(5).normal(size=600), np.ones(600)])
def test_commands_that_explain_nothing_are_reported(commands):
    frames = ring(np.random.default_rng(1).normal(size=600), 3)
    with pytest.warns(UserWarning, match="No delay"):
        assert not transitions(frames, commands).curve.is_clear


def test_without_any_dip_the_delay_is_zero():
    frames = ring(np.random.default_rng(1).normal(size=600), 3)
    with pytest.warns(UserWarning, match="No delay"):
        assert transitions(frames, np.ones(600)).delay == 0


def test_a_faint_dip_is_still_the_best_guess():
    errors = 1.01 + 0.01 * abs(np.arange(-2, 16) - 4)
    with pytest.warns(UserWarning, match="4 is a guess"):
        assert DelayCurve(np.arange(-2, 16), errors).best() == 4


def test_a_stop_that_is_logged_once_holds():
    stamps, commands = np.r_[0:20, 80:90], np.r_[np.ones(19), 0, np.ones(10)]
    *_, held = transitions(numbered(90), commands, 0, times=np.arange(90), command_times=stamps)
    assert held.tolist() == [1] * 19 + [0] * 61 + [1] * 9


def test_a_delay_at_the_end_of_the_search_is_reported():
    steps = np.random.default_rng(0).normal(size=600)
    with pytest.warns(UserWarning, match="end of those tried"):
        assert transitions(ring(steps, 6), steps, max_delay=6).delay == 6


@given(st.lists(st.integers(6, 12), min_size=1, max_size=4), st.integers(-2, 4))
def test_nothing_is_paired_across_recordings(lengths, delay):
    groups = np.repeat(np.arange(len(lengths)) % 2, lengths)
    which = np.repeat(np.arange(len(lengths)), lengths)
    rows = np.arange(len(groups))
    found = transitions(numbered(len(rows)), rows, delay, groups)
    expected = [
        row
        for row in rows[:-1]
        if 0 <= row - delay < len(rows) and which[row] == which[row + 1] == which[row - delay]
    ]
    assert found.rows.tolist() == found.before[:, 0].tolist() == expected
    assert (found.after == found.before + 1).all()
    assert (found.commands == found.rows - delay).all()


@pytest.mark.parametrize("unit", [1, 10**9, np.timedelta64(1, "ms")])
def test_nothing_is_paired_across_a_lost_frame_or_a_jump_back(unit):
    times = np.array([0, 1, 2, 3, 5, 6, 7, 2, 3, 4]) * unit
    if times.dtype.kind == "m":
        times = times + np.datetime64("2024-01-01")
    assert transitions(numbered(10), np.arange(10), 1, times=times).rows.tolist() == [1, 2, 5, 8]


def test_commands_on_their_own_clock_are_held_until_the_log_falls_silent():
    stamps = np.r_[2:22:2, 60:80:2]
    found = transitions(numbered(90), stamps, 1, times=np.arange(90), command_times=stamps)
    assert found.rows.tolist() == [*range(3, 23), *range(61, 81)]
    assert (found.commands == (found.rows - 1) // 2 * 2).all()


def test_fast_commands_are_averaged_unless_they_are_discrete():
    stamps, rng = np.arange(400) / 100, np.random.default_rng(0)
    clocks = {"times": np.arange(41) / 10, "command_times": stamps}
    smooth, actions = rng.normal(size=(400, 2)), rng.choice([0, 7], 400)
    found = transitions(numbered(41), smooth, 0, **clocks)
    np.testing.assert_allclose(found.commands, smooth.reshape(40, 10, 2).mean(axis=1), atol=1e-12)
    assert set(transitions(numbered(41), actions, 0, **clocks).commands) == {0, 7}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"commands": np.zeros(19)}, "20 frames but 19 commands"),
        ({"groups": np.zeros(5)}, "groups"),
        ({"times": np.arange(5)}, "20 frames, but times"),
        ({"times": np.zeros(20)}, "no later"),
        ({"command_times": np.arange(20)}, "needs times"),
        ({"times": np.arange(20), "command_times": -np.arange(20)}, "never go back"),
        ({"times": np.arange(20), "command_times": np.arange(100, 120)}, "share a clock"),
        ({"frames": np.where(numbered(20) == 7, np.nan, 0)}, "frames holds NaN.*row 7"),
        ({"frames": np.zeros(20)}, "shape"),
        ({"delay": 1.5}, "whole number"),
        ({"delay": 30}, "no two successive"),
        ({"delay": -30}, "no two successive"),
        ({"delay": "auto"}, "takes 40 transitions"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        transitions(**{"frames": numbered(20), "commands": np.zeros(20), "delay": 0} | changes)


def test_a_dip_is_clear_even_where_the_command_does_not_yet_help():
    errors = 1.2 - 0.15 * (np.arange(18) == 6) + 0.001 * np.sin(np.arange(18))
    assert DelayCurve(np.arange(-2, 16), errors).is_clear


def test_a_clock_that_is_always_uneven_has_no_gaps():
    times = np.cumsum(np.tile([30, 30, 60], 10))
    assert len(transitions(numbered(30), np.zeros(30), 0, times=times).rows) == 29


def test_finds_the_delay_of_jumps_far_beyond_a_sensors_neighbours():
    rng = np.random.default_rng(0)
    world, steps = gaussian_filter1d(rng.normal(size=9000), 4), rng.choice([-20, 20], 500)
    found = transitions(world[np.cumsum(np.roll(steps, 4))[:, None] + np.arange(64)], steps)
    assert found.delay == 3 and found.curve.errors.min() < 0.5


def test_a_log_that_falls_silent_among_zeros_has_stopped():
    stamps, commands = np.r_[0:20, 80:90], np.r_[np.ones(10), np.zeros(10), np.ones(10)]
    found = transitions(numbered(90), commands, 0, times=np.arange(90), command_times=stamps)
    assert 50 not in found.rows
