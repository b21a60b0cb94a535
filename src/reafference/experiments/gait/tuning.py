"""Tune each loop against pushes, all with the same budget.

``python -m reafference.experiments.gait.tuning src/reafference/experiments/gait/tuned.json`` does
so afresh. Every seed of a push here is 100,000 or more; the experiments stay below that.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.resources import files

import numpy as np

from reafference.experiments.gait.evolution import PAIRS, evolve
from reafference.experiments.gait.models import (
    CUTOFF,
    MIXED,
    TRAINING_SEED,
    ObservedMix,
    train_guided,
    train_observer,
    train_sfa,
)
from reafference.files import atomic_write
from reafference.numerics.arrays import Floats
from reafference.sim.exafference import CHANNELS_AND_MOTOR, ExafferenceFilter, Reaction
from reafference.sim.network import USUAL_WEIGHTS, LeakyIntegrators, Runnable, Weights
from reafference.sim.recording import Push, Walk
from reafference.sim.sensors import CHANNELS, MOTOR
from reafference.sim.walking import PUSHES_PER_SEED, pushed_walks, random_pushes, walk

FIRST_SEED = 100_000
ROUNDS = (70, 30)
BUDGET = sum(ROUNDS) * 2 * PAIRS * PUSHES_PER_SEED  # pushed runs
FORCES, FOLLOW = (3.5, 8.5), 1.3  # N, s. Weaker pushes topple hardly any loop, and stronger most.
SPEED, JITTER = 0.106, 0.08  # m/s, per tick: those of the integrators before tuning

Settings = dict[str, float]


@dataclass(frozen=True)
class Knob:
    """A setting's first value, and a trial's usual change: a log ratio, unless it starts at 0."""

    start: float
    step: float

    def turned(self, value: float, steps: float) -> float:
        return value * np.exp(steps * self.step) if self.start else value + steps * self.step


def _knobs(defaults: object, **steps: float) -> dict[str, Knob]:
    return {name: Knob(getattr(defaults, name), step) for name, step in steps.items()}


NETWORK = _knobs(USUAL_WEIGHTS, gain=0.2, lead=0.25, size=0.1, ankle=0.4, lift=0.4, swing=0.2)
NETWORK |= _knobs(USUAL_WEIGHTS, swing_rate=0.35, lean=0.025)


@dataclass(frozen=True)
class Contender:
    """A kind of loop: how to make its filter from the settings, and that filter's own knobs.

    The first rounds turn those and the network's. The last go on at half the step, or turn the
    knobs of the `reaction` instead.
    """

    label: str
    make: Callable[[Settings], Runnable]
    knobs: dict[str, Knob]
    reaction: dict[str, Knob] = field(default_factory=dict)
    channels: tuple[str, ...] = CHANNELS

    @property
    def untuned(self) -> Settings:
        return {name: knob.start for name, knob in (NETWORK | self.knobs | self.reaction).items()}

    def walk(self, settings: Settings, seconds: float, seed: int = 0) -> Walk:
        weights = _weights(settings)
        return walk(self.make(settings), seconds, seed, channels=self.channels, weights=weights)

    def pushed_walks(
        self, settings: Settings, pushes: Sequence[Push], seed: int, follow: float
    ) -> Iterator[Walk]:
        filter, weights = self.make(settings), _weights(settings)
        return pushed_walks(
            pushes, filter, seed, follow=follow, channels=self.channels, weights=weights
        )


def _weights(settings: Settings) -> Weights:
    return Weights(**{name: settings[name] for name in NETWORK})


def _integrators(settings: Settings) -> Runnable:
    return LeakyIntegrators(settings["fast"], settings["slow"])


@lru_cache(maxsize=1)
def _calm_walk(fast: float, slow: float, weights: Weights) -> Walk:
    return walk(LeakyIntegrators(fast, slow), 33, TRAINING_SEED, weights=weights)


def with_forward_model(settings: Settings, motor: bool = True) -> Runnable:
    """Without the `motor` signal to learn from, the model expects the mean of each sensor."""
    calm = _calm_walk(settings["fast"], settings["slow"], _weights(settings))
    calm = calm if motor else replace(calm, sway=np.zeros(len(calm)))
    reaction = Reaction(**{name: settings[name] for name in _REACTION})
    return ExafferenceFilter(_integrators(settings), calm, reaction)


_LEAKS = {"fast": Knob(0.3, 0.2), "slow": Knob(0.15, 0.25)}
_REACTION = _knobs(Reaction(), dead_zone=0.1, fade=0.4, forward=0.5, backward=0.5, sideways=0.5)
CONTENDERS = {
    "iir": Contender("IIR", _integrators, _LEAKS),
    "sfa": Contender(
        "SFA",
        lambda settings: train_sfa(TRAINING_SEED, n_taps=round(settings["taps"])),
        {"taps": Knob(8, 0.25)},
    ),
    "guided": Contender(
        "Guided",
        lambda settings: train_guided(TRAINING_SEED, round(settings["cutoff"], 1)),
        {"cutoff": Knob(CUTOFF, 0.2)},
    ),
    "loop": Contender(
        "LoopFilter",
        lambda settings: ObservedMix(
            train_observer(TRAINING_SEED, min(round(settings["smoothness"], 1), 2))
        ),
        {"smoothness": Knob(1.0, 0.3)},
        channels=(*MIXED, MOTOR),
    ),
    "exafference": Contender(
        "IIR with a forward model", with_forward_model, _LEAKS, _REACTION, CHANNELS_AND_MOTOR
    ),
}


def shipped() -> dict[str, Settings]:
    """The settings that `tune` found for each contender."""
    return dict(json.loads(files(__package__).joinpath("tuned.json").read_text("utf-8")))


def tune(contender: Contender, rounds: tuple[int, int] = ROUNDS) -> Settings:
    """The settings with the fewest falls, at no more than `JITTER` and no less than `SPEED`."""
    # The forward model is learned from the gait, so it joins once that is found.
    plain = CONTENDERS["iir"] if contender.reaction else contender
    knobs = NETWORK | contender.knobs
    settings = improve(plain, contender.untuned, knobs, rounds[0], FIRST_SEED)
    finer = {name: replace(knob, step=knob.step / 2) for name, knob in knobs.items()}
    return improve(contender, settings, contender.reaction or finer, rounds[1], 2 * FIRST_SEED)


def improve(
    contender: Contender, settings: Settings, knobs: dict[str, Knob], rounds: int, seed: int
) -> Settings:
    def at(point: Floats) -> Settings:
        turns = zip(knobs.items(), point, strict=True)
        return settings | {name: knob.turned(settings[name], x) for (name, knob), x in turns}

    best = evolve(lambda point, seed: _trial(contender, at(point), seed), len(knobs), rounds, seed)
    return {name: round(float(value), 4) for name, value in at(best).items()}


def matched(contender: Contender, settings: Settings, rival: Walk) -> Settings:
    """With less lead and a longer stride, until it is as smooth and as fast as the `rival`.

    This sees only calm walks. A slower leak would also lower the jitter, but pushes then stall it.
    """
    for _ in range(30):
        calm = contender.walk(settings, 30, FIRST_SEED).after(3)
        if calm.jitter > 0.99 * rival.jitter:
            settings = settings | {"lead": round(0.95 * settings["lead"], 4)}
        elif calm.speed < rival.speed:
            settings = settings | {"swing": round(1.01 * settings["swing"], 4)}
        else:
            break
    return settings


def _trial(contender: Contender, settings: Settings, seed: int) -> Floats:
    """The share of ten new pushes that topple, then of excess jitter and of lacking speed."""
    pushes = sorted(random_pushes(PUSHES_PER_SEED, seed, FORCES), key=lambda push: push.time)
    runs = list(contender.pushed_walks(settings, pushes, seed, FOLLOW))
    calm = runs[-1][: pushes[-1].rows.start]
    if calm.fell:
        return np.array([1.0, 0.0, 1.0])
    calm, falls = calm.after(2.5), np.mean([run.fell for run in runs])
    return np.array([falls, calm.jitter / JITTER - 1, 1 - calm.speed / SPEED])


if __name__ == "__main__":
    tuned = {name: tune(contender) for name, contender in CONTENDERS.items()}
    integrators = CONTENDERS["iir"].walk(tuned["iir"], 30, FIRST_SEED).after(3)
    tuned["exafference"] = matched(CONTENDERS["exafference"], tuned["exafference"], integrators)
    with atomic_write(sys.argv[1]) as file:
        file.write(json.dumps(tuned, indent=1).encode() + b"\n")
