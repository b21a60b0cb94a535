"""LMS, NLMS and RLS on the terms of a running `Volterra`, for a log and a single sample alike.

The terms of a sample are its hidden values z, their products zᵢzⱼ for i ≤ j, the features u if
the filter has a linear part, and 1, padded with zeros to a whole number of vectors.

Beside the `Volterra`'s `layout`, `weights` and `memory`, and the input's `meters`, the state is
`settings` and `work`, with the slots named below. The rows of `work` are as wide as the terms, and
go on with each output's weights, then for RLS the covariance P.
"""

import numpy as np

from reafference.core.boxes import kernel as bk
from reafference.core.stage import LARGEST
from reafference.core.volterra import kernel as vk
from reafference.filters.adaptive.loudness import listen
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel
from reafference.numerics.simd import LANES, fma, load, load_one, splat, store, total

RULES = ("lms", "nlms", "rls")
LMS, NLMS, RLS = range(3)

# Slots of `settings`. PEAK is the largest target so far, against which errors are judged.
# GUARDED limits the output, and makes LMS take NLMS's step where its own would raise the error.
RULE, STEP_SIZE, FORGETTING, REGULARIZATION, GUARDED = range(5)
PEAK, N_OUTPUTS, PLAIN_TAPS, CLIP, DIVERGED, N_SETTINGS = range(5, 11)
# Rows of `work`. The terms have two rows to spare, for stores that run over their end.
MOBILITY, GAIN, TERMS = range(3)
WEIGHTS = TERMS + bk.CHUNK + 2

# An LMS error this many times the largest target is divergence.
RUNAWAY = 1e3
# An output this many times the largest target is a square's extrapolation from a quiet past.
OUTLYING = 20.0
# How far past its start a weight's variance may grow while nothing excites its term.
WINDUP = 1e3


@kernel(_nrt=False)
def _expand(
    layout: Ints, memory: Floats, hidden: int, stride: int, n_rows: int, work: Floats
) -> None:
    """Write the terms. Each store may run over its end, since the next one overwrites that."""
    n_hidden, width = layout[vk.N_HIDDEN], work.shape[1]
    boxes = layout[vk.BOXES :]
    depth = boxes[bk.N_BOXES] * boxes[bk.N_CHANNELS]
    n_linear = depth if layout[vk.HAS_LINEAR] else 0
    features = boxes[bk.FEATURES]
    for row in range(n_rows):
        z, to = hidden + row * stride, (TERMS + row) * width
        for k in range(0, n_hidden, LANES):
            store(work, to + k, load(memory, z + k))
        to += n_hidden
        for i in range(n_hidden):
            factor, k = load_one(memory, z + i), i + LANES
            store(work, to, factor * load(memory, z + i))
            while k < n_hidden:
                store(work, to + k - i, factor * load(memory, z + k))
                k += LANES
            to += n_hidden - i
        for k in range(0, n_linear, LANES):
            store(work, to + k, load(memory, features + row * boxes[bk.STRIDE] + k))
        store(work, to + n_linear, splat(1.0))
        store(work, to + n_linear + 1, splat(0.0))


@kernel(_nrt=False, inline="always")
def _dot(a: Floats, at_a: int, b: Floats, at_b: int, width: int) -> float:
    sums = splat(0.0)
    for k in range(0, width, LANES):
        sums = fma(load(a, at_a + k), load(b, at_b + k), sums)
    return total(sums)


@kernel(_nrt=False)
def _shrink(covariance: Floats, work: Floats, variance: float, forgetting: float) -> None:
    """P = (P − g gᵀ / variance) / forgetting, in a form that keeps P exactly symmetric."""
    n_terms, width = covariance.shape
    root, inflation = splat(1 / np.sqrt(variance)), splat(1 / forgetting)
    for i in range(n_terms):
        factor = splat(0.0) - load_one(work, GAIN * width + i) * root
        for k in range(0, width, LANES):
            scaled, at = load(work, GAIN * width + k) * root, i * width + k
            store(covariance, at, fma(factor, scaled, load(covariance, at)) * inflation)


@kernel(_nrt=False)
def _rls_gain(covariance: Floats, work: Floats, terms: int, settings: Floats) -> float:
    """Leave P x in the row GAIN, update P, and return the factor that makes it the gain."""
    n_terms, width = covariance.shape
    # Forgetting inflates P without end where the input is silent. Observing such a weight at its
    # present value brings its variance back, moves no weight, and lets the others go on forgetting.
    for i in range(n_terms):
        start = work[MOBILITY, i] / settings[REGULARIZATION]
        if covariance[i, i] > WINDUP * start:
            for k in range(0, width, LANES):
                store(work, GAIN * width + k, load(covariance, i * width + k))
            _shrink(covariance, work, covariance[i, i] + start, 1.0)
    for i in range(n_terms):
        work[GAIN, i] = _dot(covariance, i * width, work, terms, width)
    variance = settings[FORGETTING] + _dot(work, GAIN * width, work, terms, width)
    _shrink(covariance, work, variance, settings[FORGETTING])
    return 1 / variance


@kernel(_nrt=False, inline="always")
def _is_finite(values: Floats, row: int, n: int) -> bool:
    finite = True
    for at in range(row * n, (row + 1) * n):
        finite &= abs(values[np.uintp(at)]) < LARGEST
    return finite


@kernel(_nrt=False)
def _descend(
    work: Floats, settings: Floats, output: int, teaches: int, targets: Floats, outputs: Floats
) -> bool:
    """LMS or NLMS for one output, on the rows whose bit is set in `teaches`. False if it diverges.

    One pass over the weights both updates them and finds the next row's output.
    """
    width, n_outputs = work.shape[1], int(settings[N_OUTPUTS])
    step_size, peak, is_normalised = settings[STEP_SIZE], settings[PEAK], settings[RULE] == NLMS
    weights, terms, at = (WEIGHTS + output) * width, TERMS * width, output
    y, is_guarded = _dot(work, weights, work, terms, width), settings[GUARDED] > 0
    while at < len(outputs):
        limit = OUTLYING * peak if is_guarded else np.inf
        target, change = targets[np.uintp(at)], 0.0
        outputs[np.uintp(at)] = min(max(y, -limit), limit)
        if teaches & 1:
            peak, factor = max(peak, abs(target)), step_size
            if is_normalised or is_guarded:
                size = splat(0.0)
                for k in range(0, width, LANES):
                    term = load(work, terms + k)
                    size = fma(load(work, MOBILITY * width + k) * term, term, size)
                if is_normalised:
                    factor /= settings[REGULARIZATION] + total(size)
                elif factor * total(size) > 2:
                    factor = 1 / total(size)
            elif not abs(target - y) <= RUNAWAY * peak:
                return False
            change = factor * (target - y)
        sums = splat(0.0)
        for vector in range(width // LANES):
            k = vector * LANES
            direction = load(work, MOBILITY * width + k) * load(work, terms + k)
            moved = fma(splat(change), direction, load(work, weights + k))
            store(work, weights + k, moved)
            sums = fma(moved, load(work, terms + width + k), sums)
        y, terms, at, teaches = total(sums), terms + width, at + n_outputs, teaches >> 1
    settings[PEAK] = peak
    return True


@kernel(_nrt=False)
def _recurse(
    work: Floats, settings: Floats, teaches: int, targets: Floats, outputs: Floats
) -> bool:
    """RLS for every output, on the rows whose bit is set in `teaches`. False if it diverges."""
    width, n_outputs = work.shape[1], int(settings[N_OUTPUTS])
    for row in range(len(outputs) // n_outputs):
        terms, learns = (TERMS + row) * width, teaches >> row & 1
        factor = _rls_gain(work[WEIGHTS + n_outputs :], work, terms, settings) if learns else 1.0
        if not factor > 0:
            return False
        for output in range(n_outputs):
            at, weights = row * n_outputs + output, (WEIGHTS + output) * width
            outputs[at] = _dot(work, weights, work, terms, width)
            change = splat(factor * (targets[at] - outputs[at]))
            for k in range(0, width * learns, LANES):
                gain = load(work, GAIN * width + k)
                store(work, weights + k, fma(change, gain, load(work, weights + k)))
    return True


@kernel(_nrt=False)
def adapt(
    layout: Ints, weights: Floats, memory: Floats, work: Floats, settings: Floats, meters: Floats,
    samples: Floats, targets: Floats, outputs: Floats,
) -> None:  # fmt: skip
    """Filter each row, then learn from it if it and its targets are finite, until it diverges.

    `targets` and `outputs` are flat.
    """
    n, n_outputs, start = samples.shape[1], int(settings[N_OUTPUTS]), np.intp(0)
    while start < len(samples) and not settings[DIVERGED]:
        count = min(bk.CHUNK, len(samples) - int(start))
        if len(meters):
            n_taps, learned = layout[vk.BOXES + bk.N_BOXES], work[WEIGHTS : WEIGHTS + n_outputs]
            count = listen(meters, samples, start, count, n_taps, work[MOBILITY], learned)
        if settings[PLAIN_TAPS]:  # The hidden values then lie in the history as they are.
            newest = bk.remember(layout[vk.BOXES :], weights, memory, samples, start, count)
            hidden, stride = newest + n - layout[vk.N_HIDDEN], n
        else:
            count = vk.advance(layout, weights, memory, samples[: start + count], start)
            hidden, stride = layout[vk.HIDDEN], layout[vk.HIDDEN_WIDTH]
        _expand(layout, memory, hidden, stride, count, work)
        first, last = start * n_outputs, (start + count) * n_outputs
        given, wanted, found = samples[start:].flat, targets[first:last], outputs[first:last]
        teaches = (1 << count) - 1
        if not (_is_finite(given, 0, count * n) and _is_finite(wanted, 0, len(wanted))):
            for row in range(count):
                if not (_is_finite(given, row, n) and _is_finite(wanted, row, n_outputs)):
                    teaches -= 1 << row
        if settings[RULE] == RLS:
            settings[DIVERGED] += not _recurse(work, settings, teaches, wanted, found)
        else:
            for output in range(n_outputs):
                settings[DIVERGED] += not _descend(work, settings, output, teaches, wanted, found)
        for at in range(len(found) if settings[CLIP] else 0):
            found[at] = min(max(found[at], -settings[CLIP]), settings[CLIP])
        start += count
