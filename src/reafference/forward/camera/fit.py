"""Choosing and fitting a camera's forward model, and judging it on held-out samples."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal

import numpy as np

from reafference.errors import InputError
from reafference.forward.camera.evidence import (
    CROSSING_FRAMES,
    N_CROSSINGS,
    NO_CHANGE,
    CameraFit,
    caught_shares,
)
from reafference.forward.flow import blend
from reafference.forward.flow.fit import FLOW, JudgedFlow, fit_flow
from reafference.forward.frames import DEFAULT_PIXELS, is_picture, target_shape
from reafference.forward.motion.fit import fit_pixels
from reafference.forward.page.filmstrip import SensorMap
from reafference.forward.pairing.delay import MAX_DELAY
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.runs import played
from reafference.forward.sparse.rest import OF_CONTRAST

# The sparse model is saved for pictures only if it gains this many times what the flow model does.
CLEARLY_BETTER = 1.25
CONVINCING_GAIN, TINY_PIXELS, PRECISE_MOTORS = 2.0, 32 * 32, 0.05


@dataclass(frozen=True)
class CameraRecipe:
    """What to learn. Any `low_rank` parameter selects that model."""

    model: Literal["auto", "flow", "sparse"] = "auto"
    shape: tuple[int, ...] | None = None
    delay: int | Literal["auto"] = "auto"
    max_delay: int = MAX_DELAY
    false_alarm_rate: float = 1e-3
    ignore_brightness: bool = True
    low_rank: Mapping[str, Any] = field(default_factory=dict)


def fit_camera(footages: Sequence[Footage], recipe: CameraRecipe) -> CameraFit:
    """The flow model for pictures, and the sparse one for other sensors or where it does better."""
    source = footages[0].source_shape
    shape = target_shape(source, recipe.shape) if recipe.shape else source
    wants_pixels = bool(recipe.low_rank) or not recipe.ignore_brightness
    if recipe.model == "flow" and wants_pixels:
        raise InputError("The flow model has no fields to count, and always ignores the level.")

    def pixels() -> CameraFit:
        small = _alike(footages, target_shape(source, recipe.shape), grey=True)
        options = recipe.delay, recipe.max_delay, recipe.false_alarm_rate, recipe.ignore_brightness
        return fit_pixels(small, recipe.low_rank, *options)

    if recipe.model == "sparse" or (
        recipe.model == "auto" and (wants_pixels or not is_picture(shape))
    ):
        return pixels()
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always")
        best, said = _fit_flow(_alike(footages, shape, grey=False), recipe), len(doubts)
        kept = doubts[:said]
        if recipe.model == "auto" and _sparse_may_win(best):
            # Its limits, such as four commands, are no fault of the input here.
            with suppress(InputError):
                if (other := pixels()).gain > CLEARLY_BETTER * best.gain:
                    note = f"The flow model gained {best.gain:.1f}× on no change."
                    best, kept = replace(other, notes=[note]), doubts[said:]
    for doubt in kept:
        warnings.warn(doubt.message, stacklevel=2)
    return best


def _sparse_may_win(flow: CameraFit) -> bool:
    """Moves may be too large for a flow; and much of a tiny picture is border, which it learns."""
    n_pixels = prod(flow.camera.frame_shape)
    before, after, _ = flow.shown
    # Where most of the view stays as it is, it would win by learning the scene by heart.
    change = np.square(np.subtract(after, before, dtype=float)).mean(axis=0)
    if np.median(change) <= OF_CONTRAST * before[0].var():
        return False
    precise = flow.curve is not None and flow.curve.errors.min() < PRECISE_MOTORS
    return (precise and n_pixels <= TINY_PIXELS) or (
        flow.gain < CONVINCING_GAIN and n_pixels <= DEFAULT_PIXELS
    )


def _alike(footages: Sequence[Footage], shape: tuple[int, ...], grey: bool) -> list[Footage]:
    first, *others = reduced = [footage.reduced(shape, grey) for footage in footages]
    for other in others:
        if other.description != first.description:
            raise InputError(
                f"{other.name} holds {other.description}, "
                f"but {first.name} holds {first.description}."
            )
    return reduced


def _fit_flow(footages: Sequence[Footage], recipe: CameraRecipe) -> CameraFit:
    judged = fit_flow(footages, recipe.delay, recipe.max_delay, recipe.false_alarm_rate)
    method = (
        "A fifth of the frames were held out in stretches of time. The model in the table learned "
        f"its flow without them, and was run on {judged.n_judged:,} of them as on the robot. The "
        "delay and the alarm were set on all frames, and the saved model's weights too."
    )
    return CameraFit(
        camera=judged.model,
        footages=footages,
        name=FLOW if judged.beats_no_change else NO_CHANGE,
        errors=judged.errors,
        n_transitions=judged.n_transitions,
        curve=judged.curve,
        shown=judged.shown,
        predicted=judged.predicted,
        error_map=judged.error_map,
        caught=_caught(judged),
        sensor_map=SensorMap.of(judged.shown.before),
        method=method,
        false_alarm_rate=recipe.false_alarm_rate,
    )


def _caught(judged: JudgedFlow) -> dict[int, float]:
    """At the working size and with no prediction, which leaves the alarm as it is."""
    model = judged.model
    length = min(CROSSING_FRAMES, max(map(len, judged.held_out)))
    parts = [
        run.part(start, start + length)
        for run in judged.held_out
        for start in range(0, len(run) - length + 1, length)
    ]
    chosen = np.unique(np.linspace(0, len(parts) - 1, N_CROSSINGS).astype(int))
    clips = [
        (np.array([model.working(frame) for frame in frames]), run.commands)
        for run, frames in played([parts[place] for place in chosen])
    ]
    watcher = replace(model, frame_shape=model.fields.shape, levels=(0, 255), blend=blend.NO_CHANGE)
    return caught_shares(watcher.stream, clips)
