"""Fitting the flow model, and holding it against its baselines on frames that it has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d

from reafference.errors import InputError
from reafference.forward.camera.evidence import (
    CROSSING_FRAMES,
    DENSE_FLOW,
    FLOW,
    N_CROSSINGS,
    NO_CHANGE,
    CameraFit,
    CameraRecipe,
    Tryout,
    caught_shares,
)
from reafference.forward.camera.model import CameraHealth, vitals
from reafference.forward.flow.blend import UNMOVED, fit_blend, flow_parts
from reafference.forward.flow.dense import dense_flow
from reafference.forward.flow.dynamics import (
    Dynamics,
    MotionRecord,
    expected_strengths,
    find_code,
    fit_dynamics,
)
from reafference.forward.flow.fields import FlowFields
from reafference.forward.flow.images import (
    main_shift,
    scaled_flow,
    warp,
    working_picture,
    working_shape,
)
from reafference.forward.flow.model import FrozenFlow
from reafference.forward.flow.sight import COASTING, CueLimits, Sight, cell_peaks
from reafference.forward.flow.stream import SETTLING
from reafference.forward.frames import SMALLEST_SIDE, Frame, is_picture
from reafference.forward.pairing.delay import DelayCurve
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.runs import Run, excerpt, parts_of, played, runs_of, spread
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.folds import dealt_folds

FEWEST_TRANSITIONS, MOST_TRANSITIONS, MOST_JUDGED = 30, 5000, 300
FIELD_PAIRS, BLEND_EXAMPLES = 200, 150
GRID = (12, 16)
N_FOLDS = 4
HELD_OUT, N_STRETCHES = N_FOLDS // 2, 3 * N_FOLDS


def fit_flow(footages: Sequence[Footage], recipe: CameraRecipe) -> CameraFit:
    first, runs = footages[0], excerpt(runs_of(footages), MOST_TRANSITIONS)
    if not is_picture(shape := first.frames.shape[1:]):
        raise InputError(
            f"The flow model takes grey or colour pictures of at least {SMALLEST_SIDE} pixels each "
            f"way, with colours last, but a frame has the shape {shape}. SparseForwardModel takes "
            "any sensor array."
        )
    if (count := sum(len(run) - 1 for run in runs)) < FEWEST_TRANSITIONS:
        raise InputError(
            f"Learning takes {FEWEST_TRANSITIONS} pairs of successive frames with a command, and "
            f"there are {count}. Record for longer, and check that frames and commands share a "
            "clock."
        )
    folds = dealt_folds(np.zeros(count, int), N_FOLDS, N_STRETCHES)
    unseen, dynamics, curve = _learn(runs, folds, recipe)
    held_out = parts_of(runs, folds == HELD_OUT)
    judged = excerpt(held_out, MOST_JUDGED, piece=50)
    # A stream needs its commands' history, where the runs are long enough to give it.
    warm_up = min(dynamics.n_lags, max(map(len, judged)) // 2 - 1)
    n_judged = sum(max(len(run) - 1 - warm_up, 0) for run in judged)
    tryout = Tryout(FLOW, n_judged, _tried(unseen, judged, warm_up))
    model, wins = replace(unseen, dynamics=dynamics), tryout.errors[FLOW] < tryout.errors[NO_CHANGE]
    return CameraFit(
        camera=model if wins else replace(model, blend=UNMOVED, lone_blend=UNMOVED),
        footages=footages,
        recipe=recipe,
        name=FLOW if wins else NO_CHANGE,
        errors=dict(tryout.errors),
        tryout=tryout,
        method="A quarter of the frames were held out in stretches of time. The model in the table "
        f"learned its flow without them, and was run on {n_judged:,} of them as on the robot. The "
        "delay and the alarm were set on all frames, and the saved model's weights too.",
        n_transitions=count,
        curve=curve,
        crossings=partial(_caught, model, held_out),
        typical=tryout.shown.before,
    )


def _learn(
    runs: Sequence[Run], folds: Ints, recipe: CameraRecipe
) -> tuple[FrozenFlow, Dynamics, DelayCurve | None]:
    """A model whose predictions owe nothing to the held-out fold, and dynamics from all folds."""
    first, training = runs[0].footage, folds != HELD_OUT
    pairs = [run.part(start, start + 2) for run in runs for start in range(len(run) - 1)]
    # A random choice, since a fixed stride could fall in step with a camera that repeats frames.
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(training))
    fields, levels = _learn_fields([pairs[row] for row in np.sort(shuffled[:FIELD_PAIRS])])
    strengths, cells, measured, kept = _watch(runs, fields, levels, shuffled[:BLEND_EXAMPLES])

    record = MotionRecord([run.commands for run in runs], strengths, folds, fields.sizes)
    code, curve = find_code(record, recipe.delay, recipe.max_delay)
    delay = curve.best() if curve else int(recipe.delay) if record.in_order else 0
    acting = record.drives(code, np.array([delay]))[:, 0]
    health = CameraHealth.of(code, acting, measured, record.in_order)
    driven = health.driven(acting)
    if record.in_order:
        driven = maximum_filter1d(driven, SETTLING, origin=(SETTLING - 1) // 2)
    resting = ~driven & (fields.speed(strengths) < COASTING)
    dynamics = fit_dynamics(record, code, delay, training)

    def blend(expected: Floats, remembers: bool) -> Floats:
        examples = (
            (before, after, flow_parts(fields.flow(expected[row]), *flows))
            for row, (before, after, *flows) in kept.items()
            if record.age[row] or not remembers
        )
        return fit_blend(examples, remembers)

    lone = blend(dynamics.after(np.where(code.targets, 0, acting)), False)
    unseen = FrozenFlow(
        frame_shape=first.frames.shape[1:3],
        levels=levels,
        usual_contrast=float(np.median(measured[:, 1])) * (levels[1] - levels[0]) / 255,
        fields=fields,
        dynamics=dynamics,
        blend=blend(expected_strengths(record, dynamics), True) if record.in_order else lone,
        lone_blend=lone,
        limits=CueLimits.of(cells, resting, folds, recipe.false_alarm_rate),
        health=health,
        delay=delay if record.in_order else None,
        **first.origin,
    )
    return unseen, fit_dynamics(record, code, delay, np.ones(len(pairs), bool)), curve


def _learn_fields(pairs: Sequence[Run]) -> tuple[FlowFields, tuple[float, float]]:
    shape = working_shape(pairs[0].footage.frames.shape[1:])
    pictures = np.empty((len(pairs), 2, *shape), np.float32)
    for pair, (_, frames) in zip(pictures, played(pairs), strict=True):
        pair[:] = [working_picture(frame, shape, (0, 255)) for frame in frames]
    black, white = map(float, np.quantile(pictures[:, 0, ::3, ::3], [0.001, 0.999]))
    levels = black, white if white > black else black + max(abs(black), 1)
    pictures -= levels[0]
    pictures *= 255 / (levels[1] - levels[0])
    flows = (
        dense_flow(one, two, np.tile(main_shift(one, two), (*shape, 1))) for one, two in pictures
    )
    fields = FlowFields.of(shape, np.array([scaled_flow(flow, GRID) for flow in flows]))
    # Dense flow errs less once the frames are roughly aligned.
    flows = (Sight.first(fields, before).next(after).flow for before, after in pictures)
    return FlowFields.of(shape, np.array([scaled_flow(flow, GRID) for flow in flows])), levels


def _watch(
    runs: Sequence[Run], fields: FlowFields, levels: tuple[float, float], examples: Ints
) -> tuple[Floats, Floats, Floats, dict[int, tuple[Floats, ...]]]:
    """Each transition's strengths, cues and vitals; and what `examples` need to be predicted."""
    wanted, seen = set(examples.tolist()), list[tuple[Any, ...]]()
    kept: dict[int, tuple[Floats, ...]] = {}
    for _, frames in played(runs):
        greys = (working_picture(frame, fields.shape, levels) for frame in frames)
        earlier = last = Sight.first(fields, next(greys))
        for grey in greys:
            if len(seen) in wanted:
                kept[len(seen)] = last.grey, grey, last.own, last.flow, earlier.flow
            earlier, last = last, last.next(grey)
            seen.append((last.strengths, cell_peaks(last.cues), vitals(earlier.grey, grey)))
    strengths, cells, measured = map(np.array, zip(*seen, strict=True))
    return strengths, cells, measured, kept


class LastDenseFlow:
    """The baseline: OpenCV's medium DIS flow between the last two frames, applied once more."""

    def __init__(self, levels: tuple[float, float] = (0, 255)) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        self._levels = levels
        self._last: Frame | None = None

    def step(self, frame: Frame) -> Floats:
        grey = cv2.convertScaleAbs(working_picture(frame, frame.shape[:2], self._levels).clip(0))
        last, self._last = self._last, grey
        predicted = frame.astype(np.float32)
        if last is None:
            return predicted
        return warp(predicted, self._search.calc(grey, last, None)).reshape(frame.shape)


def _tried(
    model: FrozenFlow, runs: Sequence[Run], warm_up: int
) -> Iterator[tuple[Frame, Frame, Frame, dict[str, Floats]]]:
    """Each transition past a run's first `warm_up`, with every method's prediction."""
    for run, frames in played(runs):
        stream, dense = model.stream(), LastDenseFlow(model.levels)
        for age, (before, after) in enumerate(pairwise(frames)):
            predicted = {DENSE_FLOW: dense.step(before)} if 0 < warm_up <= age + 1 else {}
            predicted[FLOW] = stream.step(before, run.commands[age])
            if age >= warm_up:
                yield before, after, run.commands[age], predicted


def _caught(model: FrozenFlow, held_out: Sequence[Run]) -> dict[int, float]:
    """At the working size and with no prediction, which leaves the alarm as it is."""
    length = min(CROSSING_FRAMES, max(map(len, held_out)))
    parts = [
        run.part(start, start + length)
        for run in held_out
        for start in range(0, len(run) - length + 1, length)
    ]
    runs = [
        (np.array(list(map(model.working, frames))), run.commands)
        for run, frames in played(spread(parts, N_CROSSINGS))
    ]
    watcher = replace(model, frame_shape=model.fields.shape, levels=(0, 255), blend=UNMOVED)
    return caught_shares(watcher, runs, model.frame_shape[1])
