"""LMS, NLMS and RLS on the terms of a running `Volterra`, for a log and a single sample alike.

The terms of a sample are its hidden values z, their products zᵢzⱼ for i ≤ j, the features u if
the filter has a linear part, and 1, padded with zeros to a whole number of vectors.
"""

import numpy as np

from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel
from reafference.numerics.simd import LANES, fma, load, load_one, splat, store, total
from reafference.runtime import volterra_kernel as vk

RULES = ("lms", "nlms", "rls")
LMS, NLMS, RLS = range(3)

# Slots of `settings`. PEAK is the largest target so far, against which errors are judged.
RULE, STEP_SIZE, FORGETTING, REGULARIZATION, PEAK = range(5)
# Rows of `work`. The terms of up to `vk.CHUNK` samples follow the last.
MOBILITY, GAIN, TERMS = range(3)

# An LMS error this many times the largest target is divergence.
RUNAWAY = 1e3
# How far past its start a weight's variance may grow while nothing excites its term.
WINDUP = 1e3


@kernel(_nrt=False)
def _expand(layout: Ints, memory: Floats, n_rows: int, work: Floats) -> None:
    """Write the terms. Each store may run over its end, since the next one overwrites that."""
    n_hidden, width = layout[vk.N_HIDDEN], work.shape[1]
    depth = layout[vk.N_BOXES] * layout[vk.N_CHANNELS]
    n_linear = depth if layout[vk.HAS_LINEAR] else 0
    for row in range(n_rows):
        z, to = layout[vk.HIDDEN] + row * layout[vk.HIDDEN_WIDTH], (TERMS + row) * width
        for k in range(0, n_hidden, LANES):
            store(work, to + k, load(memory, z + k))
        to += n_hidden
        for i in range(n_hidden):
            factor = load_one(memory, z + i)
            store(work, to, factor * load(memory, z + i))
            for k in range(LANES, n_hidden - i, LANES):
                store(work, to + k, factor * load(memory, z + i + k))
            to += n_hidden - i
        for k in range(0, n_linear, LANES):
            store(work, to + k, load(memory, layout[vk.FEATURES] + row * (depth + LANES) + k))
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


@kernel(_nrt=False)
def adapt(
    layout: Ints, memory: Floats, weights: Floats, covariance: Floats, work: Floats,
    settings: Floats, samples: Floats, targets: Floats, outputs: Floats,
) -> int:  # fmt: skip
    """Filter each row, then learn from it unless it or its target is not finite.

    `samples`, `targets` and `outputs` are flat. Returns the row at which the filter diverged,
    or -1.
    """
    n, (n_outputs, width) = layout[vk.N_CHANNELS], weights.shape
    n_rows, rule, gain = len(samples) // n, settings[RULE], GAIN * width
    for start in range(0, n_rows, vk.CHUNK):
        count = min(vk.CHUNK, n_rows - start)
        vk.advance(layout, memory, samples, start * n, count, outputs, 0)
        _expand(layout, memory, count, work)
        for row in range(start, start + count):
            terms, first, usable = (TERMS + row - start) * width, row * n_outputs, True
            for at in range(first, first + n_outputs):
                outputs[np.uintp(at)] = _dot(weights, (at - first) * width, work, terms, width)
                usable &= abs(targets[np.uintp(at)]) < vk.LARGEST
            if not layout[vk.USABLE]:
                for at in range(row * n, (row + 1) * n):
                    usable &= abs(samples[at]) < vk.LARGEST
            if not usable:
                continue
            if rule == RLS:
                factor = _rls_gain(covariance, work, terms, settings)
            else:
                for k in range(0, width, LANES):
                    store(work, gain + k, load(work, MOBILITY * width + k) * load(work, terms + k))
                factor = settings[STEP_SIZE]
                if rule == NLMS:
                    factor /= settings[REGULARIZATION] + _dot(work, gain, work, terms, width)
            for at in range(first, first + n_outputs):
                target, to = targets[np.uintp(at)], (at - first) * width
                error = target - outputs[np.uintp(at)]
                settings[PEAK] = max(settings[PEAK], abs(target))
                limit = RUNAWAY * settings[PEAK] if rule == LMS else np.inf
                if not (abs(error) <= limit and factor > 0):
                    return row
                change = splat(factor * error)
                for k in range(0, width, LANES):
                    store(weights, to + k, fma(change, load(work, gain + k), load(weights, to + k)))
    return -1
