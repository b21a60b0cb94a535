"""Fitting the flow model, in two passes over the frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.ndimage import maximum_filter1d

from reafference.errors import InputError
from reafference.forward.delay import DelayCurve
from reafference.forward.flow.blend import fit_blend, flow_parts
from reafference.forward.flow.dense import dense_flow
from reafference.forward.flow.dynamics_fit import (
    MotionRecord,
    expected_strengths,
    find_code,
    fit_dynamics,
)
from reafference.forward.flow.fields import FlowFields
from reafference.forward.flow.images import (
    main_shift,
    scaled_flow,
    working_picture,
    working_shape,
)
from reafference.forward.flow.limits import COASTING, CueLimits, cell_peaks
from reafference.forward.flow.model import FrozenFlow
from reafference.forward.flow.sight import Sight
from reafference.forward.flow.stream import SETTLING
from reafference.forward.footage import Footage
from reafference.forward.health import CameraHealth, vitals
from reafference.forward.runs import Run, excerpt, played, runs_of
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.folds import N_FOLDS, dealt_folds

FEWEST_TRANSITIONS, MOST_TRANSITIONS = 30, 5000
FIELD_PAIRS, BLEND_EXAMPLES = 200, 150
GRID = (12, 16)
HELD_OUT, N_STRETCHES = N_FOLDS // 2, 3 * N_FOLDS


@dataclass(frozen=True, eq=False)
class FlowFit:
    """The `model`, and a `trial` one whose predictions learned nothing from the `held_out` runs."""

    model: FrozenFlow
    trial: FrozenFlow
    held_out: list[Run]
    curve: DelayCurve | None
    n_transitions: int


def learn_flow(
    footages: Sequence[Footage],
    delay: int | Literal["auto"],
    max_delay: int,
    false_alarm_rate: float,
) -> FlowFit:
    first, runs = footages[0], excerpt(runs_of(footages), MOST_TRANSITIONS)
    pairs = [run.part(start, start + 2) for run in runs for start in range(len(run) - 1)]
    if len(pairs) < FEWEST_TRANSITIONS:
        raise InputError(
            f"Learning takes {FEWEST_TRANSITIONS} pairs of successive frames with a command, and "
            f"there are {len(pairs)}. Record for longer, and check that frames and commands share "
            "a clock."
        )
    folds = dealt_folds(np.zeros(len(pairs), int), N_FOLDS, N_STRETCHES)
    training = folds != HELD_OUT
    # A random choice, since a fixed stride could fall in step with a camera that repeats frames.
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(training))
    fields, levels = _learn_fields([pairs[row] for row in np.sort(shuffled[:FIELD_PAIRS])])
    strengths, cells, measured, kept = _watch(runs, fields, levels, shuffled[:BLEND_EXAMPLES])

    record = MotionRecord([run.commands for run in runs], strengths, folds, fields.sizes)
    code, curve = find_code(record, delay, max_delay)
    found = curve.best() if curve else int(delay) if record.in_order else 0
    acting = record.drives(code, np.array([found]))[:, 0]
    health = CameraHealth.of(code, acting, measured, record.in_order)
    driven = health.driven(acting)
    if record.in_order:
        driven = maximum_filter1d(driven, SETTLING, origin=(SETTLING - 1) // 2)
        driven |= (record.age < SETTLING) & code.targets.any()

    dynamics = fit_dynamics(record, code, found, training)

    def blend(expected: Floats, remembers: bool) -> Floats:
        examples = (
            (before, after, flow_parts(fields.flow(expected[row]), *flows.astype(np.float32)))
            for row, (before, after, flows) in kept.items()
            if record.age[row] or not remembers
        )
        return fit_blend(examples, remembers)

    lone = blend(dynamics.after(np.where(code.targets, 0, acting)), False)
    trial = FrozenFlow(
        frame_shape=first.frames.shape[1:3],
        source_shape=first.source_shape,
        levels=levels,
        usual_contrast=float(np.median(measured[:, 1])) * (levels[1] - levels[0]) / 255,
        fields=fields,
        dynamics=dynamics,
        blend=blend(expected_strengths(record, dynamics), True) if record.in_order else lone,
        lone_blend=lone,
        limits=CueLimits.of(
            cells, ~driven & (fields.speed(strengths) < COASTING), folds, false_alarm_rate
        ),
        health=health,
        command_names=first.command_names,
        delay=found if record.in_order else None,
        period=first.seconds_apart,
        camera_name=first.camera_name,
    )
    model = replace(trial, dynamics=fit_dynamics(record, code, found, np.ones(len(pairs), bool)))
    return FlowFit(model, trial, _held_out(runs, training), curve, len(pairs))


def _learn_fields(pairs: Sequence[Run]) -> tuple[FlowFields, tuple[float, float]]:
    shape = working_shape(pairs[0].footage.frames.shape[1:])
    pictures = np.empty((len(pairs), 2, *shape), np.float32)
    for pair, (_, frames) in zip(pictures, played(pairs), strict=True):
        pair[:] = [working_picture(frame, shape, (0, 255)) for frame in frames]
    black, white = map(float, np.quantile(pictures[:, 0, ::3, ::3], [0.001, 0.999]))
    levels = black, white if white > black else black + max(abs(black), 1)
    pictures -= levels[0]
    pictures *= 255 / (levels[1] - levels[0])
    jumps = (np.tile(main_shift(*pair), (*shape, 1)) for pair in pictures)
    first = [
        scaled_flow(dense_flow(pair[0], pair[1], jump), GRID)
        for pair, jump in zip(pictures, jumps, strict=True)
    ]
    fields = FlowFields.of(shape, np.array(first))
    # Dense flow errs less once the frames are roughly aligned.
    sights = (Sight.first(fields, before).next(after) for before, after in pictures)
    flows = np.array([scaled_flow(sight.flow, GRID) for sight in sights])
    return FlowFields.of(shape, flows), levels


def _watch(
    runs: Sequence[Run], fields: FlowFields, levels: tuple[float, float], examples: Ints
) -> tuple[Floats, Floats, Floats, dict[int, tuple[Floats, Floats, Floats]]]:
    """Each transition's strengths, cues and vitals; and what `examples` need to be predicted."""
    wanted, kept = set(examples.tolist()), {}
    strengths: list[Floats] = []
    cells, measured = [], []
    for _, frames in played(runs):
        greys = (working_picture(frame, fields.shape, levels) for frame in frames)
        earlier = last = Sight.first(fields, next(greys))
        for grey in greys:
            sight = last.next(grey)
            if len(strengths) in wanted:
                flows = np.array([last.own, last.flow, earlier.flow], np.float16)
                kept[len(strengths)] = last.grey, grey, flows
            strengths.append(sight.strengths)
            cells.append(cell_peaks(sight.cues))
            measured.append(vitals(last.grey, grey))
            earlier, last = last, sight
    return np.array(strengths), np.array(cells), np.array(measured), kept


def _held_out(runs: Sequence[Run], training: Bools) -> list[Run]:
    parts, done = [], 0
    for run in runs:
        own = training[done : (done := done + len(run) - 1)]
        edges = np.flatnonzero(np.diff(np.r_[True, own, True]))
        parts += [run.part(start, stop + 1) for start, stop in edges.reshape(-1, 2)]
    return parts
