"""The arithmetic of `Volterra`, for a whole log and for a single sample alike.

Its `weights` and `state` begin with those of its boxes, and its `layout` ends with theirs.
"""

import numpy as np

from reafference.core.boxes import kernel as bk
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel
from reafference.numerics.simd import LANES, clamp, fma, load, load_one, splat, store, total

# Slots of `layout`.
(
    N_HIDDEN, HAS_LINEAR, HIDDEN_WIDTH, WIDTH,
    LIMITS, OFFSET, FIRST_LAYER, SECOND_LAYER,
    LAYER, HIDDEN, FORMS,
    BOXES,
) = range(12)  # fmt: skip

TILE = 2 * LANES


@kernel(_nrt=False)
def multiply(
    state: Floats, rows: int, n_rows: int, stride: int, depth: int, weights: Floats, matrix: int,
    width: int, out: int,
) -> None:  # fmt: skip
    """out = bias + rows @ matrix, two rows by `TILE` columns at a time.

    The matrix holds, for each tile of columns, the bias and then its `depth` rows. Even and odd
    terms are summed apart, which halves the wait of a single row.
    """
    for column in range(0, width, TILE):
        tile = matrix + column * (depth + 1)
        for row in range(0, n_rows, 2):
            a0 = b0 = load(weights, tile)
            a1 = b1 = load(weights, tile + LANES)
            c0 = c1 = d0 = d1 = splat(0.0)
            at = rows + row * stride
            if depth % 2:
                a, b = load_one(state, at), load_one(state, at + stride)
                w0, w1 = load(weights, tile + TILE), load(weights, tile + TILE + LANES)
                c0, c1, d0, d1 = a * w0, a * w1, b * w0, b * w1
            for k in range(depth % 2, depth, 2):
                w = tile + (k + 1) * TILE
                a, b = load_one(state, at + k), load_one(state, at + stride + k)
                w0, w1 = load(weights, w), load(weights, w + LANES)
                a0, a1, b0, b1 = fma(a, w0, a0), fma(a, w1, a1), fma(b, w0, b0), fma(b, w1, b1)
                a, b = load_one(state, at + k + 1), load_one(state, at + stride + k + 1)
                w0, w1 = load(weights, w + TILE), load(weights, w + TILE + LANES)
                c0, c1, d0, d1 = fma(a, w0, c0), fma(a, w1, c1), fma(b, w0, d0), fma(b, w1, d1)
            to = out + row * width + column
            store(state, to, a0 + c0)
            store(state, to + LANES, a1 + c1)
            store(state, to + width, b0 + d0)
            store(state, to + width + LANES, b1 + d1)


@kernel(_nrt=False, inline="always")
def advance(layout: Ints, weights: Floats, state: Floats, samples: Floats, start: int) -> int:
    """Find the features and hidden values of some samples from `start` on; return of how many."""
    boxes = layout[BOXES:]
    count = bk.advance(boxes, weights, state, samples, start)
    features, depth = boxes[bk.FEATURES], boxes[bk.N_BOXES] * boxes[bk.N_CHANNELS]
    width, layer, matrix = layout[WIDTH], layout[LAYER], layout[FIRST_LAYER]
    multiply(state, features, count, boxes[bk.STRIDE], depth, weights, matrix, width, layer)
    hidden, hidden_width, clip = layout[HIDDEN], layout[HIDDEN_WIDTH], weights[layout[LIMITS]]
    for row in range(count):
        for k in range(0, hidden_width, LANES):
            value = clamp(load(state, layer + row * width + k), clip)
            store(state, hidden + row * hidden_width + k, value)
    return count


@kernel(_nrt=False)
def run(layout: Ints, weights: Floats, state: Floats, samples: Floats, outputs: Floats) -> None:
    n_hidden, hidden, forms = layout[N_HIDDEN], layout[HIDDEN], layout[FORMS]
    n_outputs, hidden_width, matrix = outputs.shape[1], layout[HIDDEN_WIDTH], layout[SECOND_LAYER]
    forms_width, clip = n_outputs * hidden_width, weights[layout[LIMITS] + 1]
    start = np.intp(0)
    while start < len(samples):
        count = advance(layout, weights, state, samples, start)
        multiply(state, hidden, count, hidden_width, n_hidden, weights, matrix, forms_width, forms)
        for output in range(n_outputs):
            offset, linear = weights[layout[OFFSET] + output], layout[LAYER] + n_hidden + output
            for row in range(count):
                sums, form = splat(0.0), forms + row * forms_width + output * hidden_width
                for k in range(0, hidden_width, LANES):
                    z = load(state, hidden + row * hidden_width + k)
                    sums = fma(z, load(state, form + k), sums)
                y = offset + total(sums)
                if layout[HAS_LINEAR]:
                    y += state[np.uintp(linear + row * layout[WIDTH])]
                outputs[np.uintp(start + row), np.uintp(output)] = min(max(y, -clip), clip)
        if state[bk.GAP]:
            outputs[start] = 0
        start += count
