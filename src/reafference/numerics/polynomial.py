"""Polynomial expansions and their moments, a cache-sized piece at a time."""

from functools import lru_cache
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from reafference.numerics.arrays import Floats, Ints, for_kernel
from reafference.numerics.jit import kernel
from reafference.numerics.products import PIECE, add_products, mirrored, signal_buffer
from reafference.numerics.simd import LANES, load, padded, store


class Monomials(NamedTuple):
    """The terms 1, x₁ … xₙ, x₁², x₁x₂ … in the order of scikit-learn's `PolynomialFeatures`.

    Row k of `factors` lists term k's variables, rising, where 0 stands for the constant 1.
    Term k is term ``parent[k]`` times its last variable, and k times variable v is term
    ``child[k] + v``, for any v from that last variable on.
    """

    factors: Ints
    parent: Ints
    child: Ints


def count_terms(n_variables: int, degree: int) -> int:
    """How many terms there are, without the constant."""
    return comb(n_variables + degree, degree) - 1


@lru_cache(maxsize=8)
def monomials(n_variables: int, degree: int) -> Monomials:
    terms = list(combinations_with_replacement(range(n_variables + 1), degree))
    index = {term: k for k, term in enumerate(terms)}
    parent = [index[(0, *term[:-1])] for term in terms]
    child = [index.get((*term[1:], n_variables), 0) - n_variables for term in terms]
    return Monomials(np.array(terms), np.array(parent), np.array(child))


@lru_cache(maxsize=8)
def _distinct_pairs(n_variables: int, degree: int) -> tuple[Ints, Ints, Ints]:
    """The terms by last variable, each one's first distinct partner, and the inverse order."""
    factors = monomials(n_variables, degree).factors
    by_last = np.argsort(factors[:, -1], kind="stable")
    return by_last, np.searchsorted(factors[:, 0], factors[by_last, -1]), np.argsort(by_last)


@kernel(_nrt=False)
def _place(values: Floats, center: Floats, start: int, stop: int, terms: Floats, at: int) -> None:
    for channel in range(values.shape[1]):
        middle = center[channel]
        for t in range(stop - start):
            terms[channel + 1, np.uintp(at + t)] = values[np.uintp(start + t), channel] - middle


@kernel(_nrt=False)
def multiply_out(terms: Floats, length: int, factors: Ints, parent: Ints) -> None:
    """Fill a `signal_buffer`'s higher terms from the variables in its rows 1 … n."""
    stride = terms.shape[1]
    for k in range(factors[-1, -1] + 1, len(factors)):
        a, b = parent[k] * stride, factors[k, -1] * stride
        for t in range(0, length, LANES):
            store(terms, k * stride + t, load(terms, a + t) * load(terms, b + t))


@kernel(_nrt=False)
def _difference(terms: Floats, now: int, before: int, length: int) -> None:
    for row in range(terms.shape[1], terms.size, terms.shape[1]):
        for t in range(row, row + length, LANES):
            store(terms, t, load(terms, t + now) - load(terms, t + before))


@kernel(_nrt=False)
def _spread(distinct: Floats, row_of: Ints, factors: Ints, child: Ints, out: Floats) -> None:
    """Each product of two terms, from the one with the same variables in rising order."""
    degree = factors.shape[1]
    for a in range(len(factors)):
        for b in range(a, len(factors)):
            i = j = low = term = 0
            for taken in range(2 * degree):
                if taken == degree:
                    low, term = term, 0
                if j == degree or (i < degree and factors[a, i] <= factors[b, j]):
                    variable, i = factors[a, i], i + 1
                else:
                    variable, j = factors[b, j], j + 1
                term = child[term] + variable
            out[a, b] = out[b, a] = distinct[row_of[low], term]


def polynomial_products(
    values: Floats, start: int, center: Floats, degree: int, lag: int
) -> tuple[Floats, Floats]:
    """Σ h hᵀ and Σ ḣ ḣᵀ over ``values[start:]``, with h the monomials of ``values − center``.

    ḣ is the difference over `lag` rows, for the rows that have one. h begins with the constant,
    and ḣ does not. Most products of monomials repeat, as x₁x₃ · x₂x₄ does x₁x₂ · x₃x₄; only the
    distinct ones are summed.
    """
    factors, parent, child = monomials(values.shape[1], degree)
    size, now = len(factors), padded(min(lag, PIECE))
    terms = signal_buffer(size, now + min(PIECE, len(values)))
    terms[0] = 1
    flat, order = terms.ravel(), np.arange(size)
    by_last, first, row_of = _distinct_pairs(values.shape[1], degree)
    offsets = order * terms.shape[1]
    right = offsets + now
    left = right[by_last]
    distinct, changes = np.zeros((size, size)), np.zeros((size - 1, size - 1))
    paired = min(max(start, lag), len(values))
    for begin, end in ((start, paired), (paired, len(values))):
        for t in range(begin, end, PIECE):
            length = min(PIECE, end - t)
            n_before = min(lag, length) if t >= paired else 0
            _place(values, center, t - lag, t - lag + n_before, terms, now - n_before)
            _place(values, center, t, t + length, terms, now)
            multiply_out(terms, now + length, factors, parent)
            add_products(flat, left, right, first, length, distinct)
            if n_before:
                _difference(terms, now, now - n_before, length)
                add_products(flat, offsets[1:], offsets[1:], order, length, changes)
    products = np.empty((size, size))
    _spread(distinct, row_of, factors, child, products)
    return products, mirrored(changes)


def evaluate_polynomial(values: Floats, center: Floats, degree: int, weights: Floats) -> Floats:
    """``monomials(values − center) @ weights``; the first row of `weights` is the constant's."""
    out = np.empty((len(values), weights.shape[1]))
    if degree == 1:
        rows = max(2**15 // len(center), 256)
        for t in range(0, len(values), rows):
            np.matmul(values[t : t + rows] - center, weights[1:], out=out[t : t + rows])
            out[t : t + rows] += weights[0]
        return out
    factors, parent, _ = monomials(len(center), degree)
    terms = signal_buffer(len(factors), min(PIECE, len(values)))
    terms[0] = 1
    for t in range(0, len(values), PIECE):
        piece = for_kernel(values[t : t + PIECE])
        _place(piece, center, 0, len(piece), terms, 0)
        multiply_out(terms, len(piece), factors, parent)
        np.matmul(terms[:, : len(piece)].T, weights, out=out[t : t + PIECE])
    return out


def as_quadratic_forms(weights: Floats, n_variables: int) -> Floats:
    """Symmetric matrices (outputs, n, n) from weights (terms, outputs) on the products xᵢxⱼ."""
    upper = np.zeros((weights.shape[1], n_variables, n_variables))
    upper[:, *np.triu_indices(n_variables)] = weights.T
    return (upper + upper.transpose(0, 2, 1)) / 2
