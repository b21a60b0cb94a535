"""Mini-batch Adam on Eq. 1, among the models that keep an even frame as it is.

Brightness carries most of a frame's energy, so on the plain objective any step large enough to
shape the fields spoils the brightness. Here each pixel's fields, each action's motor fields and
each field's sources are weights that sum to one, and fields read averages. Brightness then passes
through exactly, can be taken off both frames, and steps can be far larger.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

import numpy as np

from reafference.forward.low_rank.history import Recorder
from reafference.forward.low_rank.objective import (
    Batch,
    Factors,
    Projection,
    chunk_rows,
    transposed,
)
from reafference.forward.sparse.problem import Problem
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.folds import rank_within
from reafference.numerics.jit import kernel

_HELD_OUT_SHARE, _HELD_OUT_MOST = 0.1, 2500
_CACHED_VALUES, _MIXED_VALUES = 2**24, 2**25

# For S, M and P. A weight w among n steps by about rate × (w + floor / n), so that large weights
# move quickly, and the many zeros of a row do not swamp it with noise.
_RATES, _FLOORS = (0.2, 0.15, 0.2), (4.0, 4.0, 0.5)
_MOMENTUM, _SQUARE_MEMORY = 0.8, 0.99

# A check that gains less than this slows the steps, and the last one allowed ends the fit.
_STEPS_PER_CHECK, _WORTHWHILE_GAIN, _SLOWDOWN, _PLATEAUS = 10, 0.0015, 0.4, 3


def split_rows(problem: Problem) -> tuple[Ints, Ints]:
    """Training and held-out rows: each action's last, since frames resemble their neighbours."""
    cells = problem.corners[0][:, 0]
    rank, count = rank_within(cells)
    share = min(_HELD_OUT_SHARE, _HELD_OUT_MOST / len(cells))
    # Rounding the running total gives small actions their turn.
    n_held = np.diff(np.floor(share * np.bincount(cells).cumsum()), prepend=0)
    held = rank >= count - np.minimum(n_held[cells], count // 4)
    return np.flatnonzero(~held), np.flatnonzero(held)


def refine(
    problem: Problem,
    split: tuple[Ints, Ints],
    start: Factors,
    max_steps: int,
    rng: np.random.Generator,
    recorder: Recorder,
) -> Factors:
    """The best of `start` and its refinements, judged on the held-out rows of `split`."""
    training, held = split
    held_out_error = _error_on(problem, held if len(held) else training, len(start.sensory))
    plain = transposed(start, np.float32)
    best_error, best = held_out_error(plain, plain.sensory), partial(Factors, *start)
    recorder.note(0, best_error, best)

    batches = _batches(problem, rng.permutation(training), len(start.sensory))
    weights = _normalised(plain)
    moments = [np.zeros((2, *_grouped(part).shape), np.float32) for part in weights]
    plateaus, lowest = 0, np.inf
    for step, batch in zip(range(1, max_steps + 1), batches, strict=False):
        pace = _SLOWDOWN**plateaus * (1 - _SQUARE_MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        each = weights, _gradients(batch, weights), moments, _RATES, _FLOORS
        for part, gradient, (mean, square), rate, floor in zip(*each, strict=True):
            _adam_step(_grouped(part), _grouped(gradient), mean, square, pace * rate, floor)
        is_check = step % _STEPS_PER_CHECK == 0 or step == max_steps
        if not (is_check or step in recorder.requested):
            continue
        error = held_out_error(weights, _encoder(weights.sensory))
        current = partial(_as_equation, Factors(*(part.copy() for part in weights)))
        recorder.note(step, error, current)
        if is_check:
            if error < best_error:
                best_error, best = error, current
            plateaus += error >= (1 - _WORTHWHILE_GAIN) * lowest
            lowest = min(error, lowest)
            if plateaus == _PLATEAUS:
                break
    return best()


def _batches(problem: Problem, rows: Ints, n_sensory: int) -> Iterator[Batch]:
    """Batches of `rows`, for ever. More fields make a step dearer, so it sees more samples."""
    per_cell = len(rows) // len(np.unique(problem.corners[0][:, 0]))
    chunks = chunk_rows(problem, rows, int(np.clip(n_sensory // 4, 8, 48).clip(max=per_cell or 1)))
    batch_rows = np.clip(32 * n_sensory, 640, 4096)
    parts = _split(problem, chunks, n_sensory, chunks.size // batch_rows)
    small = problem.before.size <= _CACHED_VALUES
    batches = (
        _without_brightness(Batch.of(problem, part, np.float32))
        for part in (parts if small else cycle(parts))
    )
    return cycle(batches) if small else batches


def _split(problem: Problem, chunks: Ints, n_sensory: int, n_parts: int) -> list[Ints]:
    """`n_parts` runs of chunks, or more if their mixed predictors would take too much memory."""
    n_mixed = len(chunks) * problem.corners[0].shape[1] * n_sensory**2
    return np.array_split(chunks, min(max(n_parts, n_mixed // _MIXED_VALUES + 1), len(chunks)))


def _error_on(problem: Problem, rows: Ints, n_sensory: int) -> Callable[[Factors, Floats], float]:
    """The mean squared error on `rows`, as a function of the factors and their encoder."""
    per_cell = len(rows) // len(np.unique(problem.corners[0][rows, 0]))
    parts = _split(problem, chunk_rows(problem, rows, min(per_cell, 64)), n_sensory, 1)
    batches = [Batch.of(problem, part, np.float32) for part in parts]

    def error(factors: Factors, encoder: Floats) -> float:
        total = 0.0
        for batch in batches:
            predicted = batch.encode(encoder) @ batch.mix(factors.motor, factors.predictors)
            missed = predicted.reshape(len(batch.after), -1) @ factors.sensory - batch.after
            total += np.vecdot(missed, missed).sum(dtype=float)
        return total / (len(rows) * problem.before.shape[1])

    return error


def _without_brightness(batch: Batch) -> Batch:
    brightness = batch.before.mean(axis=1, keepdims=True)
    batch.before[:] -= brightness
    batch.after[:] -= brightness
    return batch


def _sizes(sensory: Floats) -> Floats:
    return np.maximum(sensory.sum(axis=1, keepdims=True), 1e-6)


def _encoder(sensory: Floats) -> Floats:
    return sensory / _sizes(sensory)


def _grouped(part: Floats) -> Floats:
    """A view in which the weights that sum to one lie along the middle axis."""
    return part.reshape(-1, *part.shape[-2:])


def _normalised(factors: Factors) -> Factors:
    sensory, motor, predictors = factors
    parts = sensory, motor, predictors * _sizes(sensory) + 1e-9
    return Factors(*(part / np.maximum(part.sum(axis=-2, keepdims=True), 1e-30) for part in parts))


def _as_equation(weights: Factors) -> Factors:
    """The factors of Eq. 1, in which P absorbs the size of the fields."""
    scaled = weights._replace(predictors=weights.predictors / _sizes(weights.sensory))
    return transposed(scaled, np.float32)


def _gradients(batch: Batch, weights: Factors) -> Factors:
    encoder, mixed = _encoder(weights.sensory), batch.mix(weights.motor, weights.predictors)
    projection = Projection(batch, encoder, weights.sensory)
    predicted, residual = projection.residual(mixed)
    reading = projection.encoder_gradient(mixed, residual)
    reading -= np.vecdot(reading, encoder)[:, None]
    mixed_gradient = projection.inputs.mT @ residual
    return Factors(
        projection.decoder_gradient(predicted) + reading / _sizes(weights.sensory),
        batch.motor_gradient(weights, mixed_gradient),
        batch.predictor_gradient(weights, mixed_gradient),
    )


@kernel(fastmath=True)
def _adam_step(
    weights: Floats, gradient: Floats, mean: Floats, square: Floats, rate: float, floor: float
) -> None:
    """One step for weights that sum to one along the middle axis. All-zero groups stay zero.

    `tiny` keeps out subnormal numbers, which are slow.
    """
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-20)
    n_outer, n_members, n_inner = weights.shape
    sums = np.empty((3, n_inner), np.float32)
    common, before, after = sums[0], sums[1], sums[2]
    b1, b2 = np.float32(_MOMENTUM), np.float32(_SQUARE_MEMORY)
    pace, offset = np.float32(rate), np.float32(floor / n_members)
    for o in range(n_outer):
        for i in range(n_inner):
            common[i] = before[i] = after[i] = zero
        for m in range(n_members):
            for i in range(n_inner):
                common[i] += gradient[o, m, i] * weights[o, m, i]
                before[i] += weights[o, m, i]
        for m in range(n_members):
            for i in range(n_inner):
                slope, weight = gradient[o, m, i] - common[i], weights[o, m, i]
                mean[o, m, i] = first = b1 * mean[o, m, i] + (one - b1) * slope + tiny
                square[o, m, i] = second = b2 * square[o, m, i] + (one - b2) * slope * slope + tiny
                weight = max(weight - pace * (offset + weight) * first / np.sqrt(second), zero)
                weights[o, m, i] = weight
                after[i] += weight
        for i in range(n_inner):
            after[i] = one / max(after[i], tiny) if before[i] > zero else zero
        for m in range(n_members):
            for i in range(n_inner):
                weights[o, m, i] *= after[i]
