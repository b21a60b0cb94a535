"""Polynomial expansions and their moments, a cache-sized piece at a time."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations_with_replacement, product
from math import comb
from typing import NamedTuple

import numpy as np

from reafference.numerics.arrays import Floats, Ints, for_kernel
from reafference.numerics.jit import kernel
from reafference.numerics.products import PIECE, add_products, mirrored, signal_buffer
from reafference.numerics.simd import LANES, load, padded, store

_MOST_TABULATED = 1024  # terms, whose table of products takes 8 MB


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
def transpose_into(
    values: Floats, center: Floats, start: int, stop: int, terms: Floats, at: int
) -> float:
    """Put ``values[start:stop] − center`` in rows 1 … n of a `signal_buffer`, from column `at`."""
    # Touching each cache line first lets the memory fetch many at once, which halves the time.
    # The result is returned only so that the compiler keeps the loop.
    touched = 0.0
    for index in range(start * values.shape[1], stop * values.shape[1], 8):
        touched += float(values.flat[index])
    whole = (stop - start) // 8 * 8
    for first in range(0, whole, 8):
        for channel in range(values.shape[1]):
            middle = center[channel]
            for t in range(8):
                value = values[np.uintp(start + first + t), channel]
                terms[channel + 1, np.uintp(at + first + t)] = value - middle
    for t in range(whole, stop - start):
        for channel in range(values.shape[1]):
            terms[channel + 1, at + t] = values[start + t, channel] - center[channel]
    return touched


@kernel(_nrt=False)
def multiply_out(terms: Floats, length: int, factors: Ints, parent: Ints) -> None:
    """Fill a `signal_buffer`'s higher terms from the variables in its rows 1 … n."""
    stride = terms.shape[1]
    for k in range(factors[-1, -1] + 1, len(factors)):
        a, b = parent[k] * stride, factors[k, -1] * stride
        for t in range(0, length, LANES):
            store(terms, k * stride + t, load(terms, a + t) * load(terms, b + t))


@kernel(_nrt=False)
def take_differences(terms: Floats, now: int, before: int, length: int) -> None:
    """Overwrite rows 1 … from column 0 with their values from `now` less those from `before`."""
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


@kernel(_nrt=False)
def _weigh(terms: Floats, weights: Floats, roots: Floats) -> None:
    """Scale each column by its weight's root, so that products of rows carry the weight."""
    for t in range(len(weights)):
        roots[t] = np.sqrt(weights[t])
    for row in range(0, terms.size, terms.shape[1]):
        for t in range(0, len(weights), LANES):
            store(terms, row + t, load(terms, row + t) * load(roots, t))


@kernel(_nrt=False)
def _add_by_label(terms: Floats, labels: Ints, sums: Floats) -> None:
    for t in range(len(labels)):
        label, root = np.uintp(labels[t]), terms[0, t]
        for k in range(len(terms)):
            sums[label, k] += root * terms[k, t]


class _TermProducts:
    """Σ h hᵀ of the monomials h in a `signal_buffer`, from its column `at` on.

    Most products of monomials repeat, as x₁x₃ · x₂x₄ does x₁x₂ · x₃x₄; only the distinct ones are
    summed.
    """

    def __init__(self, n_variables: int, degree: int, terms: Floats, at: int) -> None:
        self.expansion = n_variables, degree
        by_last, first, _ = _distinct_pairs(n_variables, degree)
        right = np.arange(at, at + terms.size, terms.shape[1])
        self.signals = terms.ravel(), right[by_last], right, first
        self.distinct = np.zeros((len(terms), len(terms)))

    def add(self, length: int) -> None:
        add_products(*self.signals, length, self.distinct)

    def total(self) -> Floats:
        if len(self.distinct) > _MOST_TABULATED:
            return _all_products(self.distinct, *self.expansion)
        return self.distinct.take(_places(*self.expansion))


def _all_products(distinct: Floats, n_variables: int, degree: int) -> Floats:
    products, (factors, _, child) = np.empty(distinct.shape), monomials(n_variables, degree)
    _spread(distinct, _distinct_pairs(n_variables, degree)[2], factors, child, products)
    return products


@lru_cache(maxsize=4)
def _places(n_variables: int, degree: int) -> Ints:
    """Where each product of two terms lies among the distinct ones."""
    size = 1 + count_terms(n_variables, degree)
    numbered = np.arange(size**2, dtype=float).reshape(size, size)
    return _all_products(numbered, n_variables, degree).astype(np.intp)


def _term_buffer(values: Floats, degree: int, n_before: int = 0) -> Floats:
    n_terms = len(monomials(values.shape[1], degree).factors)
    return signal_buffer(n_terms, n_before + min(PIECE, len(values)))


def _expansions(values: Floats, center: Floats, degree: int, terms: Floats) -> Iterator[slice]:
    """Pieces of rows, each while its monomials are in the buffer `terms`."""
    factors, parent, _ = monomials(len(center), degree)
    for t in range(0, len(values), PIECE):
        piece = for_kernel(values[t : t + PIECE])
        terms[0] = 1
        transpose_into(piece, center, 0, len(piece), terms, 0)
        multiply_out(terms, len(piece), factors, parent)
        yield slice(t, t + len(piece))


def expand(values: Floats, center: Floats, degree: int) -> Floats:
    """The monomials of ``values − center``, shape (rows, 1 + terms), the constant first."""
    terms = _term_buffer(values, degree)
    out = np.empty((len(values), len(terms)))
    for rows in _expansions(values, center, degree, terms):
        out[rows] = terms[:, : rows.stop - rows.start].T
    return out


def term_products(
    values: Floats,
    center: Floats,
    degree: int,
    weights: Floats | None = None,
    labels: Ints | None = None,
    sums: Floats | None = None,
) -> Floats:
    """Σ w h hᵀ, with h the monomials of ``values − center``, the constant first.

    Given each row's label, ``sums[label]`` gains w h.
    """
    terms, roots = _term_buffer(values, degree), np.zeros(PIECE)
    products = _TermProducts(len(center), degree, terms, 0)
    for rows in _expansions(values, center, degree, terms):
        if weights is not None:
            _weigh(terms, for_kernel(weights[rows]), roots)
        if labels is not None:
            _add_by_label(terms, labels[rows], sums)
        products.add(rows.stop - rows.start)
    return products.total()


def polynomial_products(
    values: Floats,
    start: int,
    center: Floats,
    degree: int,
    lag: int,
    weights: Floats | None = None,
    change_weights: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Σ w h hᵀ and Σ w ḣ ḣᵀ over ``values[start:]``, with h the monomials of ``values − center``.

    ḣ is the difference over `lag` rows, for the rows that have one. h begins with the constant,
    and ḣ does not. Both kinds of weights have an entry for each row of `values`.
    """
    factors, parent, _ = monomials(len(center), degree)
    now, roots = padded(min(lag, PIECE)), np.zeros(PIECE)
    terms = _term_buffer(values, degree, now)
    terms[0] = 1
    products = _TermProducts(len(center), degree, terms, now)
    changes = np.zeros((len(terms) - 1,) * 2)
    offsets = np.arange(terms.shape[1], terms.size, terms.shape[1])
    differences = terms.ravel(), offsets, offsets, np.arange(len(offsets))
    for t in range(start, len(values), PIECE):
        length = min(PIECE, len(values) - t)
        n_before, n_unpaired = min(lag, length), max(lag - t, 0)
        if n_unpaired < n_before:
            earlier = t - lag + n_unpaired, t - lag + n_before
            transpose_into(values, center, *earlier, terms, now - n_before + n_unpaired)
        transpose_into(values, center, t, t + length, terms, now)
        if degree > 1:
            multiply_out(terms, now + length, factors, parent)
        if weights is None:
            products.add(length)
        take_differences(terms, now, now - n_before, length)
        if n_unpaired:
            terms[1:, :n_unpaired] = 0
        if change_weights is not None:
            _weigh(terms[1:], change_weights[t : t + length], roots)
        add_products(*differences, length, changes)
    if weights is None:
        return products.total(), mirrored(changes)
    return term_products(values[start:], center, degree, weights[start:]), mirrored(changes)


def evaluate_polynomial(values: Floats, center: Floats, degree: int, weights: Floats) -> Floats:
    """``monomials(values − center) @ weights``; the first row of `weights` is the constant's."""
    out = np.empty((len(values), weights.shape[1]))
    if degree == 1:
        n_rows = max(2**15 // len(center), 256)
        for t in range(0, len(values), n_rows):
            np.matmul(values[t : t + n_rows] - center, weights[1:], out=out[t : t + n_rows])
            out[t : t + n_rows] += weights[0]
        return out
    terms = _term_buffer(values, degree)
    for rows in _expansions(values, center, degree, terms):
        np.matmul(terms[:, : rows.stop - rows.start].T, weights, out=out[rows])
    return out


def shift_matrix(shift: Floats, degree: int) -> Floats:
    """M, such that the monomials of ``x + shift`` are M times those of x, the constant first."""
    factors, _, child = monomials(len(shift), degree)
    matrix, added = np.zeros((len(factors),) * 2), np.append(0, shift)
    # In multiplying out a term, each factor gives either its variable or that variable's shift.
    for shifted in product([False, True], repeat=degree):
        term = np.zeros(len(factors), int)
        for variable in np.sort(np.where(shifted, 0, factors), axis=1).T:
            term = child[term] + variable
        matrix[np.arange(len(factors)), term] += np.where(shifted, added[factors], 1).prod(axis=1)
    return matrix


def as_quadratic_forms(weights: Floats, n_variables: int) -> Floats:
    """Symmetric matrices (outputs, n, n) from weights (terms, outputs) on the products xᵢxⱼ."""
    upper = np.zeros((weights.shape[1], n_variables, n_variables))
    upper[:, *np.triu_indices(n_variables)] = weights.T
    return (upper + upper.transpose(0, 2, 1)) / 2
