"""The stage: batch, stream, file and C."""

import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg

import reafference as rf
from benchmarks.in_c import HAS_CORTEX, NEEDS_CORTEX, instructions, run_header
from reafference.filters.loop.noise import Noise
from reafference.filters.loop.plant import Plant
from reafference.sim.loops import BALANCER, DRONE, QUADCOPTER

needs_c = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@cache
def drone():
    return rf.LoopFilter(1000, 0, 1).fit(DRONE.record().log)


def damaged(log):
    log = log.copy()
    log[0, 0] = log[100:130, 0] = log[200, 1] = np.nan
    log[300, :2], log[400, 0] = np.inf, -1e200
    return log


def test_its_poles_are_the_kalman_filters():
    plant = Plant(np.array([1, 0.05, -0.001]), np.array([0.002]), 0.0, np.ones(1))
    forward, sensed = np.eye(3) + np.array([[0, 1, 0], [0.001, -0.05, 1], [0, 0, 0]]), np.eye(1, 3)
    spread = linalg.solve_discrete_are(forward.T, sensed.T, np.diag([0, 0, 1e-7]), [[1.0]])
    corrected = np.eye(3) - spread[:, :1] / (spread[0, 0] + 1) @ sensed
    poles = Noise(np.array([0, 1e-7]), 1.0, ()).kalman_poles(plant)
    np.testing.assert_allclose(np.poly(1 + poles), np.poly(corrected @ forward), atol=1e-9)


def test_commanded_movement_passes_unchanged():
    axis, cycles = drone().model_.axes[0], np.geomspace(1e-3, 0.4, 30)
    from_reading, from_mix = axis.observer.responses(cycles)
    np.testing.assert_allclose(from_reading + from_mix / axis.plant.response(cycles), 1, atol=1e-9)
    for column, expected in enumerate((from_reading, from_mix)):
        kick = np.zeros((4000, 3))
        kick[1, column] = 1
        found = np.exp(-2j * np.pi * np.outer(cycles, np.arange(-1, 3999))) @ drone().transform(
            kick
        )
        np.testing.assert_allclose(found[:, 0], expected, atol=1e-8)


def test_batch_stream_and_file_agree_and_recover_from_unusable_values(tmp_path):
    log = DRONE.record(3, seed=2).log
    batch = drone().transform(damaged(log))
    rf.save(drone(), tmp_path / "m.npz")
    stream = rf.load(tmp_path / "m.npz").stream()
    np.testing.assert_array_equal([stream.step(row) for row in damaged(log)], batch)
    assert abs(batch).max() < 2 * abs(log[:, 0]).max()
    np.testing.assert_allclose(batch[1500:], drone().transform(log)[1500:], atol=1e-9)


@needs_c
def test_exact_at_rest_from_the_first_sample_and_again_after_moving():
    rest = np.tile(np.float32([123.456, -0.7, 0]), (50, 1))
    log = np.vstack([rest, DRONE.record(1).log, np.zeros((20_000, 3))])
    for found in (drone().transform(log), run_header(drone(), log)[0]):
        np.testing.assert_array_equal(found[:50], rest[:, :1])
        assert not found[-100:].any()


@needs_c
@pytest.mark.parametrize(
    "options",
    [{}, {"derivative": True}, {"ahead": 0.004, "limits": (-2, 2), "kinds": {0: "angle:-4:4"}}],
    ids=["plain", "derivative", "ahead"],
)
def test_c_follows_python_in_float(options):
    log = QUADCOPTER.record(10).log[:, :7]
    log[:, 0] = (log[:, 0] + 4) % 8 - 4 if "kinds" in options else log[:, 0]
    fitted = rf.LoopFilter(1000, [0, 2], [3, 4, 5, 6], **options).fit(log)
    with np.errstate(over="ignore"):
        found = run_header(fitted, damaged(log))[0]
    expected = fitted.transform(damaged(log))
    assert abs(found - expected).max() < 5e-5 * abs(expected).max()


@needs_c
def test_a_slow_filter_at_a_high_rate_keeps_its_precision_in_float():
    loop = replace(BALANCER, rate=8000, delay=3, noise=0.01, vibration=(0.01, 900), limit=50)
    log = loop.record(30).log
    fitted = rf.LoopFilter(loop.rate, 0, 1).fit(log)
    assert fitted.model_.axes[0].bandwidth < loop.rate / 1000
    assert abs(run_header(fitted, log)[0] - fitted.transform(log)).max() < 1e-3 * loop.noise


@pytest.mark.skipif(not HAS_CORTEX, reason=NEEDS_CORTEX)
def test_a_step_with_two_notches_takes_under_300_instructions():
    assert instructions(drone(), DRONE.record(1).log).max() <= 300


def test_a_saved_model_gives_its_stored_results():
    folder = Path(__file__).parent / "format_2"
    stored = np.load(folder / "results.npz")
    np.testing.assert_allclose(
        rf.load(folder / "loop.npz").transform(stored["X"]), stored["y"], rtol=1e-12
    )
