"""Logs that cannot show the plant, and the test signal that cures them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import reafference as rf
from benchmarks.in_c import build_and_run
from reafference.experiments.gait.models import MIXED, steady_walk
from reafference.filters.loop.excitation import excitation_header
from reafference.sim.loops import BALANCER, DRONE, FLEXIBLE_JOINT, JOINT, LOOPS, distance, holds

each_loop = pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)


def fit(loop, log):
    return rf.LoopFilter(loop.rate, loop.targets, loop.commands).fit(log)


def at_rest(loop):
    return replace(loop, setpoint=(0, 1))


@each_loop
def test_a_setpoint_at_rest_is_refused_and_half_a_minute_of_the_test_signal_cures_it(loop):
    with pytest.raises(rf.InputError, match=r"setpoint is at rest.*rf\.excitation"):
        fit(loop, at_rest(loop).record().log)
    noise = np.sqrt(loop.noise**2 + loop.quantum**2 / 12 + loop.vibration[0] ** 2 / 2)
    added = rf.excitation(loop.rate, 20 * noise, axes=len(loop.targets))
    fitted = fit(loop, at_rest(loop).record(30, added=added).log)
    assert holds(loop, fitted.stream().step)
    assert (
        distance(loop, fitted.stream().step) < distance(loop, loop.low_pass(loop.cutoff)) / 1.5
    ).all()


@pytest.mark.parametrize(
    "loop", [DRONE, BALANCER, JOINT, FLEXIBLE_JOINT], ids=lambda loop: loop.name
)
@pytest.mark.parametrize("kind", ["faint", "sine", "steps", "smooth"])
def test_a_poor_setpoint_is_refused_or_gives_a_filter_that_holds(loop, kind):
    (size, hz), seconds = loop.setpoint, np.arange(40 * loop.rate) / loop.rate
    noise = np.random.default_rng(0).normal(size=len(seconds))
    smooth = signal.sosfilt(signal.butter(4, hz, fs=loop.rate, output="sos"), noise)
    added = {
        "faint": smooth / smooth.std() / 30,
        "sine": np.sin(2 * np.pi * hz * seconds),
        "steps": noise[(seconds / 2).astype(int)],
        "smooth": smooth / smooth.std(),
    }
    try:
        fitted = fit(loop, at_rest(loop).record(added=size * added[kind]).log)
    except rf.InputError:
        assert kind != "steps"
    else:
        assert holds(loop, fitted.stream().step)
        assert (
            distance(loop, fitted.stream().step)[1] < distance(loop, loop.low_pass(loop.cutoff))[1]
        )


def test_a_single_sine_is_refused_with_the_frequency_that_it_leaves_open():
    log = at_rest(DRONE).record(added=2 * np.sin(np.arange(40_000) / 100)).log
    with pytest.raises(rf.InputError, match=r"near [\d.]+ Hz"):
        fit(DRONE, log)


def test_a_gait_with_no_test_signal_is_refused():
    walk = steady_walk("unfiltered", 1000)
    with pytest.raises(rf.InputError, match="well enough"):
        rf.LoopFilter(100, 0, 1).fit(np.c_[walk.select(MIXED).sum(axis=1), walk.sway])


def test_the_sweep_covers_its_band_and_its_axes_are_apart():
    sweeps = rf.excitation(1000, 0.5, top=50, axes=3)
    hz, power = signal.welch(sweeps[:, 0], 1000, nperseg=8192)
    assert abs(sweeps).max() == pytest.approx(0.5, rel=1e-3)
    assert np.ptp(np.log([power[(hz > f) & (hz < 2 * f)].sum() for f in (1.5, 3, 6, 12, 24)])) < 0.7
    assert power[hz > 55].sum() < 0.01 * power.sum()
    assert abs(np.corrcoef(sweeps.T) - np.eye(3)).max() < 0.1


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_sweep_in_c_is_the_same_and_then_stops(tmp_path):
    (tmp_path / "sweep.h").write_text(excitation_header(200, 0.5, seconds=10, axes=2))
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "sweep.h"\n'
        "int main(void) { static excitation_state s; float x[3]; int t;\n"
        "for (t = 0; t < 2100; t++) { x[2] = (float)excitation_step(&s, x);\n"
        "fwrite(x, 4, 3, stdout); }\n"
        "return 0; }\n"
    )
    found = np.frombuffer(build_and_run(tmp_path, "main.c").stdout, np.float32).reshape(-1, 3)
    np.testing.assert_allclose(found[:2000, :2], rf.excitation(200, 0.5, 10, axes=2), atol=1e-6)
    assert found[:2000, 2].all() and not found[2000:].any()


@pytest.mark.parametrize("options", [{"top": 100}, {"seconds": 0.1}, {"size": -1}, {"axes": 0}])
def test_a_sweep_that_cannot_be_is_refused(options):
    with pytest.raises(rf.InputError):
        rf.excitation(200, **options)
