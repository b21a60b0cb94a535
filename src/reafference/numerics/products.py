"""Sums of products of signals: the inner loop of every fit."""

import numpy as np

from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel
from reafference.numerics.simd import LANES, aligned_zeros, fma, load, padded, splat, total

PIECE = 512  # Time steps that are expanded at once: few enough to stay in the cache.
_PANEL = 96


def signal_buffer(n_signals: int, length: int = PIECE + 1) -> Floats:
    """Zeros for one signal a row. Rows start on cache lines, and spread over the cache's sets."""
    return aligned_zeros(n_signals, (padded(length) // LANES | 1) * LANES)


@kernel(_nrt=False)
def add_products(
    signals: Floats, left: Ints, right: Ints, first: Ints, length: int, out: Floats
) -> None:
    """``out[i, j] += signal(left[i]) · signal(right[j])`` for every j from ``first[i]`` on.

    A signal is `length` values of the flat array `signals` from the given offset, so signals may
    overlap, as lags do. `first` never falls; a few entries of `out` before it are written too.
    """
    n_left, n_right, whole = len(left), len(right), length - length % LANES
    for panel in range(0, n_right, _PANEL):
        for i in range(0, n_left, 3):
            a, b, c = left[i], left[min(i + 1, n_left - 1)], left[min(i + 2, n_left - 1)]
            for j in range(max(first[i] - first[i] % 4, panel), min(panel + _PANEL, n_right), 4):
                p, q = right[j], right[min(j + 1, n_right - 1)]
                r, s = right[min(j + 2, n_right - 1)], right[min(j + 3, n_right - 1)]
                ap = aq = ar = as_ = bp = bq = br = bs = cp = cq = cr = cs = splat(0.0)
                for t in range(0, whole, LANES):
                    x, y, z = load(signals, a + t), load(signals, b + t), load(signals, c + t)
                    w = load(signals, p + t)
                    ap, bp, cp = fma(x, w, ap), fma(y, w, bp), fma(z, w, cp)
                    w = load(signals, q + t)
                    aq, bq, cq = fma(x, w, aq), fma(y, w, bq), fma(z, w, cq)
                    w = load(signals, r + t)
                    ar, br, cr = fma(x, w, ar), fma(y, w, br), fma(z, w, cr)
                    w = load(signals, s + t)
                    as_, bs, cs = fma(x, w, as_), fma(y, w, bs), fma(z, w, cs)
                sums = (
                    total(ap), total(aq), total(ar), total(as_),
                    total(bp), total(bq), total(br), total(bs),
                    total(cp), total(cq), total(cr), total(cs),
                )  # fmt: skip
                for row in range(min(3, n_left - i)):
                    for column in range(min(4, n_right - j)):
                        product = sums[4 * row + column]
                        for t in range(whole, length):
                            product += signals[left[i + row] + t] * signals[right[j + column] + t]
                        out[i + row, j + column] += product


def add_gram(signals: Floats, length: int, out: Floats) -> None:
    """Add the products of a `signal_buffer`'s rows to the upper triangle of `out`."""
    order = np.arange(len(out))
    offsets = order * signals.shape[1]
    add_products(signals.ravel(), offsets, offsets, order, length, out)


@kernel(_nrt=False)
def _mirror(upper: Floats) -> None:
    for i in range(len(upper)):
        for j in range(i):
            upper[i, j] = upper[j, i]


def mirrored(upper: Floats) -> Floats:
    """The symmetric matrix with this upper triangle."""
    whole = upper.copy()
    _mirror(whole)
    return whole
