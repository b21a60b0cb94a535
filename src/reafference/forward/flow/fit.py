"""Fitting the flow model, in two passes over the frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d

from reafference.errors import InputError
from reafference.forward.camera.evidence import DENSE_FLOW, NO_CHANGE
from reafference.forward.camera.model import CameraHealth, vitals
from reafference.forward.flow import blend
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
    warp,
    working_picture,
    working_shape,
)
from reafference.forward.flow.model import FrozenFlow
from reafference.forward.flow.sight import COASTING, CueLimits, Sight, cell_peaks
from reafference.forward.flow.stream import SETTLING
from reafference.forward.frames import SMALLEST_SIDE, Frame, is_picture
from reafference.forward.motion.model import check_false_alarm_rate
from reafference.forward.pairing.delay import DelayCurve, check_delay
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.runs import Run, excerpt, played, runs_of
from reafference.forward.pairing.transitions import Transitions
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.folds import N_FOLDS, dealt_folds

FEWEST_TRANSITIONS, MOST_TRANSITIONS = 30, 5000
FIELD_PAIRS, BLEND_EXAMPLES = 200, 150
GRID = (12, 16)
HELD_OUT, N_STRETCHES = N_FOLDS // 2, 3 * N_FOLDS

FLOW = "Flow model"
MOST_JUDGED, N_SHOWN = 300, 7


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


@dataclass(frozen=True, eq=False)
class JudgedFlow:
    """A model, and its `errors` on `n_judged` transitions of the `held_out` runs.

    `shown` are a few of those, with what was `predicted`; `error_map` is the mean over all.
    `beats_no_change` is false if the model was made to predict no change.
    """

    model: FrozenFlow
    errors: dict[str, float]
    error_map: Floats
    shown: Transitions
    predicted: Floats
    held_out: list[Run]
    curve: DelayCurve | None
    n_transitions: int
    n_judged: int
    beats_no_change: bool


def fit_flow(
    footages: Sequence[Footage],
    delay: int | Literal["auto"],
    max_delay: int,
    false_alarm_rate: float,
) -> JudgedFlow:
    check_delay(delay, max_delay)
    check_false_alarm_rate(false_alarm_rate)
    if not is_picture(shape := footages[0].frames.shape[1:]):
        raise InputError(
            f"The flow model takes grey or colour pictures of at least {SMALLEST_SIDE} pixels each "
            f"way, with colours last, but a frame has the shape {shape}. SparseForwardModel takes "
            "any sensor array."
        )
    fit = learn_flow(footages, delay, max_delay, false_alarm_rate)
    runs = excerpt(fit.held_out, MOST_JUDGED, piece=50)
    # A stream needs its commands' history, where the runs are long enough to give it.
    warm_up = min(fit.trial.dynamics.n_lags, max(map(len, runs)) // 2 - 1)
    n_judged = sum(max(len(run) - 1 - warm_up, 0) for run in runs)
    totals: dict[str, float] = {}
    error_map = np.zeros(fit.model.frame_shape)
    shown: dict[int, tuple[float, Frame, Frame, Frame, Floats]] = {}
    for number, (before, after, command, predicted) in enumerate(_tried(fit.trial, runs, warm_up)):
        truth = after.astype(np.result_type(after, np.float32))
        squares = {name: np.square(one - truth) for name, one in predicted.items()}
        for name, one in squares.items():
            totals[name] = totals.get(name, 0) + float(one.mean()) / n_judged
        error_map += (
            cv2.reduce(squares[FLOW].reshape(error_map.size, -1), 1, cv2.REDUCE_AVG).reshape(
                error_map.shape
            )
            / n_judged
        )
        # Of each part of the frames, the one that changes most.
        part, change = number * N_SHOWN // n_judged, squares[NO_CHANGE].mean()
        if part not in shown or change > shown[part][0]:
            shown[part] = change, before, after, command, predicted[FLOW]
    _, *columns, predictions = map(np.array, zip(*shown.values(), strict=True))
    model, wins = fit.model, totals[FLOW] < totals[NO_CHANGE]
    if not wins:
        model = replace(model, blend=blend.NO_CHANGE, lone_blend=blend.NO_CHANGE)
    return JudgedFlow(
        model=model,
        errors=totals,
        error_map=error_map,
        shown=Transitions(*columns),
        predicted=predictions,
        held_out=fit.held_out,
        curve=fit.curve,
        n_transitions=fit.n_transitions,
        n_judged=n_judged,
        beats_no_change=wins,
    )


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
        stream, dense, before = model.stream(), LastDenseFlow(model.levels), next(frames)
        for age, (after, command) in enumerate(zip(frames, run.commands, strict=False)):
            predicted = {NO_CHANGE: before}
            if warm_up and age >= warm_up - 1:
                predicted[DENSE_FLOW] = dense.step(before)
            predicted[FLOW] = stream.step(before, command)
            if age >= warm_up:
                yield before, after, command, predicted
            before = after
