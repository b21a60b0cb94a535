import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import reafference as rf
from reafference.core.channels.find import find_kinds
from reafference.core.channels.survey import Survey
from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs

N = 6000
TIME = np.arange(N) / 100
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(8, N))
SWAY = np.sin(8 * TIME) + 0.05 * NOISE[7]
TURNING = 0.8 * TIME + 0.02 * SWAY
COUNTS = np.cumsum(RNG.poisson(30, N))


def wrapped(values, period=2 * np.pi, low=-np.pi):
    return (values - low) % period + low


def held(values, rows):
    return np.repeat(values[::rows], rows)[:N]


def with_values(values, rows, value):
    values = values.copy()
    values[rows] = value
    return values


def orientation(heading, tilt=0.1):
    angles = np.c_[heading, tilt * np.sin(6 * TIME), tilt * np.sin(7 * TIME)]
    return Rotation.from_euler("ZYX", angles).as_quat()


def corpus_of(X, names=None):
    X = np.reshape(X, (len(X), -1)).astype(float)
    return Corpus([Rows(X)], X.shape[1], names)


def described(X, names=None, rate=100, overrides=None):
    return find_kinds(corpus_of(X, names), rate, overrides).describe()


TOPS = np.tile([500, 380, 440, 360], 5)
GLITCHES = np.add.outer(np.arange(300, N, 600), [0, 1])
CASES = {
    "sway": (SWAY, "sensor"),
    "white noise": (NOISE[0], "sensor"),
    "noise that happens to span 2 pi": (np.pi * NOISE[0] / abs(NOISE[0]).max(), "sensor"),
    "a knock from end to end": (with_values(0.3 * SWAY, [50, 51], [3.1, -3.1]), "sensor"),
    "pulses": (0.1 * NOISE[0] + 5 * (NOISE[1] > 3), "sensor"),
    "a spike of nearly 2 ** 20": (with_values(SWAY, [50], 1e6 + 0.5), "sensor, glitches"),
    "pulses of one height": (0.01 * NOISE[0] + 50 * (NOISE[1] > 2.8), "sensor, glitches"),
    "resets from any height": (np.concatenate([np.arange(top) for top in TOPS])[:N], "sensor"),
    "one shock": (with_values(SWAY, [50], 7.5), "sensor"),
    "a square wave": (np.sign(np.sin(3 * TIME)) + 0.01 * NOISE[0], "sensor"),
    "sampled at a fifth of the rate": (held(SWAY, 5), "sensor"),
    "a small shift of level": (0.2 * SWAY + NOISE[0] + 0.5 * (TIME > 30), "sensor"),
    "constant": (np.full(N, 0.1), "constant"),
    "radians": (wrapped(TURNING), "angle, wraps from -pi to pi"),
    "radians from 0": (wrapped(-TURNING, low=0), "angle, wraps from 0 to 2 pi"),
    "degrees": (wrapped(np.degrees(TURNING), 360, -180), "angle, wraps from -180 to 180"),
    "noise after the wrap": (50 * TIME % 360 + NOISE[0], "angle, wraps from 0 to 360"),
    "at the seam": (wrapped(np.pi + 0.02 * SWAY), "angle, wraps from -pi to pi"),
    "seldom across the seam": (wrapped(3.139 + 1e-3 * NOISE[0]), "angle, wraps from -pi to pi"),
    "a fast wheel": (np.cumsum(60 + SWAY) % 360, "angle, wraps from 0 to 360"),
    "16 bits": (wrapped(COUNTS, 2**16, -(2**15)), "angle, wraps from -32768 to 32768"),
    "32 bits, once": ((COUNTS - 9000) % 2**32, "angle, wraps from 0 to 4294967296"),
    "2000 counts a turn": (COUNTS % 2000, "angle, wraps from 0 to 2000"),
    "a gait's phase": (1.3 * TIME % 1, "angle, wraps from 0 to 1"),
    "a ramp that is reset once": (TIME % 41, "drifting"),
    "a battery": (np.round(12.6 - TIME / 70, 1), "stepping"),
    "one step": (1.0 * (TIME > 50), "stepping"),
    "a motor on or off": (255.0 * (np.sin(TIME) > 0), "stepping"),
    "commands at any time": (NOISE[0][np.cumsum(NOISE[1] > 2.8)], "stepping"),
    "a mode that is mostly 10 or 11": (np.repeat([10, -99, 11], [3000, 400, 2600]), "stepping"),
    "a position fix": (held(np.cumsum(NOISE[0]), 100), "held"),
    "a fast position fix": (held(np.cumsum(NOISE[0]), 10), "held"),
    "a held heading": (held(wrapped(TURNING + 0.2 * NOISE[0]), 50), "held, wraps from -pi to pi"),
    "a random walk": (np.cumsum(NOISE[0]), "drifting"),
    "a noisy voltage": (12.6 - TIME / 400 + 0.03 * NOISE[0], "drifting"),
    "a flickering thermometer": (np.round(30.4 + 0.1 * NOISE[0]), "drifting"),
    "ramps between rests": (np.convolve(held(NOISE[0], 300), np.ones(32))[:N].round(9), "drifting"),
    "marks": (with_values(SWAY, GLITCHES, -9999), "sensor, -9999 for missing"),
    "marks in milli-g": (with_values(500 * SWAY, GLITCHES, -9999), "sensor, -9999 for missing"),
    "garbage": (with_values(SWAY, GLITCHES, 1e4 * NOISE[0, :2]), "sensor, glitches"),
    "a large, slow movement": (0.01 * SWAY + 5 * np.exp(-((5 * (TIME - 30)) ** 2)), "sensor"),
    "a motor that starts late": ((TIME > 9) * (500 + SWAY), "drifting"),
    "a short stop": ((abs(TIME - 30) > 2) * (100 + SWAY), "sensor"),
    "marks in a heading": (
        with_values(wrapped(TURNING), GLITCHES, -9999),
        "angle, wraps from -pi to pi, -9999 for missing",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_values_tell_the_kind(case):
    values, expected = CASES[case]
    assert described(values) == [expected]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("yaw", 0.3 + 0.01 * SWAY, "angle, period 2 pi"),
        ("Heading (deg)", 0.3 + 0.01 * SWAY, "angle, period 360"),
        ("ATT/Yaw", 100 + SWAY, "angle, period 360"),
        ("yaw", 3 * NOISE[0].clip(-2, 2), "sensor"),
        ("AngZ", 100 + SWAY, "angle, period 360"),
        ("pos_x", 0.01 * SWAY, "drifting"),
        ("yawRate", 0.01 * SWAY, "sensor"),
        ("left_hip_yaw", 0.01 * SWAY, "sensor"),
        ("battery_voltage", 12 + 0.03 * NOISE[0], "drifting"),
        ("mag_x", SWAY, "drifting"),
        ("magnitude", SWAY, "sensor"),
        ("accX", 0.1 * SWAY + (TIME > 30), "sensor"),
        ("speed_cmd", held(NOISE[0], 500), "stepping"),
    ],
)
def test_a_name_tells_what_one_log_cannot(name, values, expected):
    assert described(values, (name,)) == [expected]


def test_in_a_plant_only_a_trend_is_drift():
    X = np.c_[NOISE[0], np.sin(TIME / 5), TIME] + 0.1 * NOISE[1:4].T
    names = "temperature", "level", "wear"
    assert described(X, names, rate=1) == ["sensor", "sensor", "drifting"]
    assert described(X, names, rate=100) == ["drifting"] * 3


FLIPS = np.where(TIME % 10 < 5, 1, -1)[:, None]


@pytest.mark.parametrize(
    "quaternion",
    [
        orientation(TURNING),
        orientation(0.3 + 0 * TIME).round(4),
        orientation(2 + 0.1 * SWAY, tilt=0),
        orientation(TURNING, tilt=0) + 0.005 * NOISE[:4].T,
        orientation(0.3 + 0.1 * SWAY) * FLIPS + 0.001 * NOISE[:4].T,
        (2**14 * orientation(TURNING)).round(),
        with_values(orientation(TURNING), slice(100), 0),
    ],
)
def test_a_quaternion_is_found_without_names(quaternion):
    kinds = find_kinds(corpus_of(np.c_[0.01 * SWAY, quaternion, 0.01 * NOISE[5]]), 100)
    assert kinds.quaternions.tolist() == [[1, 2, 3, 4]]
    assert kinds.describe() == ["sensor", *["quaternion"] * 4, "sensor"]


@pytest.mark.parametrize(
    "columns",
    [
        np.c_[[0, 0, 1] + 0.003 * NOISE[:3].T, 0.003 * NOISE[3]],
        np.c_[[0, 0, 1] + 0.003 * NOISE[3:6].T, 0.003 * NOISE[6]],
        np.c_[[0, 0, 1] + 0.003 * NOISE[1:4].T, 0.003 * NOISE[4]],
        np.c_[np.ones(N), 0.05 * SWAY, 0.001 * NOISE[:2].T],
        np.c_[Rotation.from_quat(orientation(TURNING, 0.5)).apply([1, 0, 0]), np.zeros(N)],
    ],
)
def test_gravity_or_a_compass_is_no_quaternion(columns):
    names = tuple(f"column_{number}" for number in (1, 2, 3, 4))
    assert not len(find_kinds(corpus_of(columns, names), 100).quaternions)


def test_a_rare_flip_is_no_glitch_and_a_held_quaternion_is_held():
    signs = with_values(np.ones(N), GLITCHES, -1)[:, None]
    assert described(orientation(1 + 0.001 * SWAY, tilt=0.01) * signs) == ["quaternion"] * 4
    updates = np.repeat(orientation(TURNING)[::50], 50, axis=0)
    assert described(updates) == ["held"] * 4


def test_names_find_quaternions_whose_columns_lie_apart():
    X = np.stack([orientation(TURNING), orientation(-TURNING)], axis=2).reshape(N, 8)
    names = tuple(f"{side}/orientation.{part}" for part in "xyzw" for side in ("left", "right"))
    found = find_kinds(corpus_of(X, names), 100).quaternions
    assert sorted(found.tolist()) == [[0, 2, 4, 6], [1, 3, 5, 7]]


@dataclass
class OnDisk:
    rows: Rows
    n_rows: int = N

    def read(self):
        return self.rows


@pytest.mark.parametrize("source", [lambda rows: rows, OnDisk])
def test_a_prepared_corpus_is_as_if_nothing_wrapped_flipped_or_glitched(source):
    clean = np.c_[TURNING, orientation(TURNING), SWAY]
    raw = np.c_[wrapped(TURNING), clean[:, 1:5] * FLIPS, with_values(SWAY, GLITCHES, -9999)]
    raw[4000:4050, 5] = -9999
    corpus = Corpus([source(Rows(raw))], 6)
    inputs = Inputs.classified(corpus, 100)
    prepared = inputs.kinds.prepare(corpus).sources[0].read().values
    clean[GLITCHES, 5], clean[4000:4050, 5] = clean[GLITCHES[:, :1] - 1, 5], np.nan
    clean[:, 1:5] *= np.sign(clean[0, 4] * prepared[0, 4])
    np.testing.assert_allclose(prepared, clean, atol=1e-12)
    np.testing.assert_allclose(inputs.std, np.nanstd(clean, axis=0), rtol=0.01)
    assert raw[300, 5] == -9999


def test_a_plain_log_takes_one_pass_and_is_not_copied():
    passes = []
    X = np.c_[NOISE.T + SWAY[:, None], RNG.uniform(-np.pi, np.pi, N)]
    corpus = Corpus([Rows(X)], 9, on_progress=passes.append)
    assert Inputs.classified(corpus, 100).kinds.prepare(corpus) is corpus
    assert passes == [1]


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=40), st.integers(1, 5))
def test_the_survey_agrees_with_numpy_however_the_rows_are_cut(levels, repeats):
    values = np.repeat(levels, repeats).astype(float)
    groups = np.arange(len(values)) >= len(values) // 2
    survey = Corpus([Rows(values[:, None], None, groups)], 1).reduce(
        lambda block: Survey.of(10, len(values), block), past=1
    )
    distinct, steps = np.unique(values), abs(np.diff(values))[np.diff(groups) == 0]
    assert list(survey.lowest[:, 0]) == [*distinct, np.inf][:2]
    assert list(survey.highest[:, 0]) == [*distinct[::-1], -np.inf][:2]
    assert survey.n_changes == np.count_nonzero(steps)
    assert survey.largest_step == steps.max(initial=0)
    assert survey.parts.sum() == values.sum()


def test_finding_the_kinds_loads_no_compiler():
    code = "import sys, reafference.core.channels.find; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_overrides_win():
    X = np.c_[wrapped(TURNING), SWAY, 100 * SWAY, SWAY, 0.5 + 0.01 * NOISE[:4].T]
    overrides = {"a": "sensor", 1: "angle:-pi:pi", "c": "Angle", "d": "counter:4096"}
    found = described(X, tuple("abcdefgh"), 100, overrides | dict.fromkeys("efgh", "quaternion"))
    assert found == [
        "sensor",
        "angle, wraps from -pi to pi",
        "angle, period 360",
        "angle, period 4096",
        *["quaternion"] * 4,
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({0: "wobbly"}, "The kinds are sensor, angle"),
        ({0: "held:3"}, "Only an angle"),
        ({0: "angle:5:1"}, "rising range"),
        ({"nope": "angle"}, "'nope' is neither"),
        ({0: "quaternion"}, "four channels"),
        ({1: "angle"}, "period is not known"),
        (["angle"], "must be a dict"),
    ],
)
def test_a_bad_override_is_named(overrides, message):
    with pytest.raises(rf.InputError, match=message):
        described(np.c_[SWAY, COUNTS], overrides=overrides)
