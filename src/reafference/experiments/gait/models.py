"""What the gait experiments share: their recordings, and the models learned from them."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from reafference.alarms.alarm import Alarm
from reafference.alarms.disturbance.estimator import DisturbanceDetector
from reafference.core.model import Filter, freeze_filter
from reafference.filters.guided.estimator import GuidedFilter
from reafference.filters.loop.estimator import LoopFilter
from reafference.filters.loop.excitation import excitation
from reafference.filters.slow_filter import SlowFilter
from reafference.numerics.arrays import Floats
from reafference.report.page import Image, Section
from reafference.report.table import Table
from reafference.sim.network import (
    INPUT_WEIGHT,
    Command,
    LeakyIntegrators,
    Runnable,
    Unfiltered,
    mix,
)
from reafference.sim.recording import Walk
from reafference.sim.sensors import CHANNELS, RATE
from reafference.sim.walking import walk

STEADY = 3.0  # s after the start
GAITS: dict[str, type[Unfiltered | LeakyIntegrators]] = {
    "unfiltered": Unfiltered,
    "iir": LeakyIntegrators,
}
MIXED = ("l_shoulder_y", "r_shoulder_y")
CUTOFF = 3.0  # Hz
# Closed-loop runs use the seeds from 0 on, so no filter meets the noise that it learned from.
TRAINING_SEED, HELD_OUT_SEED = 1000, 2000

LOOP_NAMES = {
    "unfiltered": "Unfiltered",
    "iir": "IIR",
    "sfa": "SFA, from the unfiltered gait",
    "sfa_iir_gait": "SFA, from the IIR gait",
    "guided": "Guided",
}

Parts = list[str | Table | Figure | Image]


@dataclass(frozen=True)
class Effort:
    """How many seeds, seconds a walk and pushes the experiments take."""

    seeds: int = 5
    seconds: float = 60.0
    pushes: int = 300


@dataclass(frozen=True)
class Finding:
    """One experiment's part of the page and of ``results.json``."""

    section: Section
    results: dict[str, Any]


@cache
def steady_walk(gait: str, seed: int, seconds: float = 30.0) -> Walk:
    """A recording without the start, since standing still would become the slowest feature."""
    return walk(GAITS[gait](), STEADY + seconds, seed).after(STEADY)


@cache
def train_sfa(
    seed: int, gait: str = "unfiltered", channels: tuple[str, ...] = CHANNELS, n_taps: int = 8
) -> Filter:
    """The paper's module, with the sign and size of the sensor mix."""
    run = steady_walk(gait, seed)
    return SlowFilter(n_taps=n_taps).fit(run.select(channels), mix(run.sensors)).model_


@cache
def train_guided(seed: int, cutoff: float = CUTOFF) -> Filter:
    """The guided filter of the sensor mix, from the same recording as `train_sfa`."""
    sensors = steady_walk("unfiltered", seed).sensors
    return GuidedFilter(RATE, cutoff).fit(sensors, mix(sensors)).model_


class _TestSignal:
    """Sways the standing robot gently, so that a log shows how the motors move the sensors."""

    def reset(self) -> None:
        self._values = cycle(excitation(RATE, size=0.1, top=15).ravel().tolist())

    def step(self, sensors: Floats, command: Command) -> None:
        command.sway, command.stride = next(self._values), 0.0


class ObservedMix:
    """The sensor mix, from a loop filter of the shoulders and the motor signal."""

    def __init__(self, model: Filter) -> None:
        self._stream = model.stream()

    def reset(self) -> None:
        self._stream.reset()

    def step(self, x: Floats) -> float:
        return math.tanh(INPUT_WEIGHT * self._stream.step((x[0] + x[1], x[2]))[0])


@cache
def _swayed(seed: int) -> Floats:
    run = walk(None, STEADY + 30, seed, reflexes=[_TestSignal()]).after(STEADY)
    return np.column_stack([run.select(MIXED).sum(axis=1), run.sway])


@cache
def train_observer(seed: int, smoothness: float) -> Filter:
    """A loop filter from the standing robot, since one that rocks is no linear plant."""
    estimator = LoopFilter(RATE, targets=0, commands=1, smoothness=smoothness, same_row=False)
    return estimator.fit(_swayed(seed)).model_


@cache
def train_alarm(seed: int) -> Alarm:
    """The default disturbance alarm, from two calm minutes of the loop with leaky integrators."""
    return DisturbanceDetector(RATE).fit(steady_walk("iir", seed, 120.0).sensors).model_


def train_cascade(seed: int, n_stages: int = 5, width: int = 12) -> Filter:
    """Section 2.5's alternative: quadratic SFA again and again, without taps."""
    sensors = steady_walk("unfiltered", seed).sensors
    stages = [SlowFilter(n, n_taps=1) for n in [width] * (n_stages - 1) + [1]]
    return freeze_filter(make_pipeline(*stages).fit(sensors, mix(sensors)))


def loop_filter(name: str, seed: int) -> Runnable:
    """The filter of one of `LOOP_NAMES`. Each seed learns its own."""
    return GAITS[name]() if name in GAITS else learned_filter(name, seed)


def learned_filter(name: str, seed: int) -> Filter:
    if name == "guided":
        return train_guided(TRAINING_SEED + seed)
    return train_sfa(TRAINING_SEED + seed, "iir" if name == "sfa_iir_gait" else "unfiltered")
