"""The arithmetic of `Boxes`, for a whole log and for a single sample alike.

`layout` holds sizes, offsets into `weights` and `state`, and the box edges. The features of up to
`CHUNK` samples are left in the state, where `Volterra` goes on with them.
"""

import numpy as np

from reafference.core.stage import LARGEST, is_usable
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel
from reafference.numerics.simd import LANES, MAX_LANES, fma, load, splat, store

# Slots of `layout`. The box edges follow the last.
(
    N_CHANNELS, N_BOXES, STRIDE, CAPACITY, WRAPS, MAX_GAP,
    CENTER, INITIAL, PERIODS, STAND_IN,
    LAST, TURNS, COUNTS, SUMS, HISTORY, FEATURES,
    EDGES,
) = range(17)  # fmt: skip
# Slots at the start of `state`: the history's next row, and unusable samples in a row.
CURSOR, GAP = range(2)

CHUNK = 32


@kernel(_nrt=False)
def _begin(layout: Ints, weights: Floats, state: Floats, samples: Floats, row: int) -> None:
    """Fill the history with the first sample."""
    n, past = layout[N_CHANNELS], layout[EDGES + layout[N_BOXES]]
    state[layout[LAST] : layout[HISTORY]] = 0
    for channel in range(n):
        value = samples[row, channel]
        if not abs(value) < LARGEST:
            value = weights[layout[INITIAL] + channel]
        state[layout[LAST] + channel] = value
        for age in range(past):
            state[layout[HISTORY] + age * n + channel] = value
    state[CURSOR] = past


@kernel(_nrt=False, inline="always")
def remember(
    layout: Ints, weights: Floats, state: Floats, samples: Floats, row: int, count: int
) -> int:
    """Append `count` samples to the history, and return where the first of them now lies."""
    n, past, history = layout[N_CHANNELS], layout[EDGES + layout[N_BOXES]], layout[HISTORY]
    if not state[CURSOR]:
        _begin(layout, weights, state, samples, row)
    cursor = int(state[CURSOR])
    if cursor + count > layout[CAPACITY]:
        for i in range(0, past * n, LANES):
            store(state, history + i, load(state, history + (cursor - past) * n + i))
        cursor = past
    state[CURSOR] = cursor + count
    first, last, usable = history + cursor * n, layout[LAST], True
    flat = samples.flat
    for i in range(count * n):
        value = flat[np.uintp(row * n + i)]  # Unsigned, so that the loop vectorises.
        state[np.uintp(first + i)] = value
        usable &= bool(abs(value) < LARGEST)
    if not usable:
        for i in range(count * n):
            if not abs(state[first + i]) < LARGEST:
                state[first + i] = state[last + i if i < n else first + i - n]
    if not layout[WRAPS]:
        for channel in range(0, n, LANES):
            store(state, last + channel, load(state, first + (count - 1) * n + channel))
    return first


@kernel(_nrt=False)
def _unwrap(layout: Ints, weights: Floats, state: Floats, first: int, count: int) -> None:
    """Add whole periods to the history's new rows, so that they do not jump at the seam."""
    n = layout[N_CHANNELS]
    for channel in range(n):
        period = weights[layout[PERIODS] + channel]
        last, turns = state[layout[LAST] + channel], state[layout[TURNS] + channel]
        for here in range(first + channel, first + count * n, n):
            change, last = state[here] - last, state[here]
            turns += (change < -period / 2) - (change > period / 2)
            state[here] += turns * period
        state[layout[LAST] + channel], state[layout[TURNS] + channel] = last, turns


@kernel(_nrt=False, inline="always")
def _average(layout: Ints, state: Floats, first: int, count: int) -> None:
    """Each older box's mean less the newest sample.

    That is a running sum. Beside it a fresh sum of the samples that enter the box grows, and takes
    its place once the box holds no others, so rounding errors last two widths at most.
    """
    n, n_boxes, stride = layout[N_CHANNELS], layout[N_BOXES], layout[STRIDE]
    features, counts, sums = layout[FEATURES], layout[COUNTS], layout[SUMS]
    old = 1
    for box in range(1, n_boxes):
        young, old = old, layout[np.uintp(EDGES + box + 1)]
        # The last store of a row runs over into the next box, which is written later.
        features, width, channel = features + n, old - young, 0
        if width == 1:
            while channel < n:
                here, to, end = first + channel, features + channel, first + count * n
                while here < end:
                    store(state, to, load(state, here - young * n) - load(state, here))
                    here, to = here + n, to + stride
                channel += LANES
            continue
        share, entered = splat(1 / width), 0
        while channel < n:
            mean, fresh = load(state, sums + channel), load(state, sums + _wide(n) + channel)
            here, to, end = first + channel, features + channel, first + count * n
            before, entered = load(state, here - n), int(state[np.uintp(counts + box)])
            while here < end:
                newest, entering = load(state, here), load(state, here - young * n)
                back = before - newest
                mean = mean + fma(entering - load(state, here - old * n), share, back)
                fresh = fresh + fma(splat(entered), back, entering - newest)
                entered += 1
                if entered == width:
                    mean, fresh, entered = fresh * share, splat(0.0), 0
                store(state, to, mean)
                before, here, to = newest, here + n, to + stride
            store(state, sums + channel, mean)
            store(state, sums + _wide(n) + channel, fresh)
            channel += LANES
        state[np.uintp(counts + box)] = entered
        sums += 2 * _wide(n)


@kernel(inline="always")
def _wide(n: int) -> int:
    """`n`, rounded up to whole vectors."""
    return (n + MAX_LANES - 1) & -MAX_LANES


@kernel(_nrt=False)
def _stand_in(
    layout: Ints, weights: Floats, state: Floats, samples: Floats, row: int, newest: int
) -> None:
    """Move the unusable channels of the newest sample from their held to their expected value."""
    n, depth = layout[N_CHANNELS], layout[N_BOXES] * layout[N_CHANNELS]
    for channel in range(n):
        if abs(samples[row, channel]) < LARGEST or weights[layout[PERIODS] + channel]:
            continue
        column = layout[STAND_IN] + channel
        change = weights[column]
        for k in range(depth):
            change += state[layout[FEATURES] + k] * weights[column + (k + 1) * n]
        state[newest + channel] += change
        state[layout[LAST] + channel] += change
        sums = layout[SUMS] + channel
        for box in range(1, layout[N_BOXES]):
            if layout[EDGES + box + 1] - layout[EDGES + box] > 1:
                state[sums] -= change
                state[sums + _wide(n)] -= state[layout[COUNTS] + box] * change
                sums += 2 * _wide(n)


@kernel(_nrt=False)
def advance(layout: Ints, weights: Floats, state: Floats, samples: Floats, row: int) -> int:
    """Find the features of some samples from `row` on, and return of how many."""
    count, is_gap, is_first = min(CHUNK, len(samples) - row), False, not state[CURSOR]
    if layout[MAX_GAP]:
        n_usable = 0
        while n_usable < count and is_usable(samples, row + n_usable):
            n_usable += 1
        count, is_gap = max(n_usable, 1), n_usable == 0
        state[GAP] = state[GAP] + 1 if is_gap else 0
    n, first = layout[N_CHANNELS], remember(layout, weights, state, samples, row, count)
    for channel in range(0, n, LANES):
        center = load(weights, layout[CENTER] + channel)
        for k in range(count):
            to = layout[FEATURES] + k * layout[STRIDE] + channel
            store(state, to, load(state, first + k * n + channel) - center)
    if layout[WRAPS]:
        _unwrap(layout, weights, state, first, count)
    _average(layout, state, first, count)
    if is_gap and (is_first or state[GAP] > layout[MAX_GAP]):
        state[CURSOR] = 0
    elif is_gap:
        _stand_in(layout, weights, state, samples, row, first)
    return count


@kernel(_nrt=False)
def run(layout: Ints, weights: Floats, state: Floats, samples: Floats, outputs: Floats) -> None:
    start = 0
    while start < len(samples):
        count = advance(layout, weights, state, samples, start)
        for row in range(count):
            features = layout[FEATURES] + row * layout[STRIDE]
            for k in range(outputs.shape[1]):
                outputs[start + row, k] = state[np.uintp(features + k)]
        start += count
