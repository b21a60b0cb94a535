"""Non-negative least squares for many targets that share one Gram matrix.

Lawson and Hanson's active-set method on the normal equations, with the Cholesky factor of the
active set updated as columns enter and leave. Pricing every column is the costly part, so each
full pricing leaves a short list of candidates, and columns enter from that list until it runs dry.
"""

from typing import Any

import numpy as np
from scipy import sparse

from reafference.numerics.arrays import Floats, Ints, for_kernel
from reafference.numerics.jit import kernel

# Both are relative, so the units of the data do not matter.
_FLAT_SLOPE = 1e-12
_DEPENDENT_COLUMN = 1e-13

_CANDIDATES = 48
_COLUMN_BITS = 2**20 - 1


def nnls(gram: Floats, cross: Floats, most: int | None = None) -> sparse.csr_array:
    """For each row c of `cross`, the w ≥ 0 that minimises ½ wᵀ gram w − cᵀw.

    With gram = XᵀX and cross = YᵀX, the result W minimises ‖X Wᵀ − Y‖². A row that comes to use
    the `most` columns allowed stops there.

    Examples
    --------
    >>> nnls(np.eye(2), np.array([[2.0, -3.0]])).toarray()
    array([[2., 0.]])
    """
    values, columns, counts = _solve(gram, cross, min(most or len(gram), len(gram)))
    starts = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=starts[1:])
    return sparse.csr_array((values, columns, starts), shape=cross.shape)


def nnls_dense(gram: Floats, cross: Floats) -> Floats:
    """`nnls` as a dense array, which is quicker for small problems."""
    values, columns, counts = _solve(gram, cross, len(gram))
    solution = np.zeros(cross.shape)
    solution[np.arange(len(cross)).repeat(counts), columns] = values
    return solution


def _solve(gram: Floats, cross: Floats, most: int) -> tuple[Floats, Ints, Ints]:
    size, squares = len(gram), gram.diagonal()
    inverse_norms = np.where(squares > 0, squares, np.inf) ** -0.5
    values, columns = np.empty(cross.size), np.empty(cross.size, np.int32)
    counts = np.empty(len(cross), np.int32)
    numbers = np.zeros((4, size + 2 * _CANDIDATES))
    scratch = np.empty((size, size)), numbers, np.empty((2, size + _CANDIDATES), np.uint32)
    total = _solve_rows(
        for_kernel(gram), for_kernel(cross), inverse_norms, most, *scratch, values, columns, counts
    )
    return values[:total].copy(), columns[:total].copy(), counts


@kernel(fastmath=True)
def _solve_rows(
    gram: Floats,
    cross: Floats,
    inverse_norms: Floats,
    most: int,
    factor: Floats,
    numbers: Floats,
    lists: Ints,
    values: Floats,
    columns: Ints,
    counts: Ints,
) -> int:
    weights, trial, reduced, slopes = numbers[0], numbers[1], numbers[2], numbers[3]
    active, candidates = lists[0], lists[1]
    total: Any = 0
    for row in range(len(cross)):
        target, n_active, floor = cross[row], np.intp(0), 0.0
        for _ in range(3 * len(gram)):
            n_candidates, steepest = _price(
                gram, target, inverse_norms, active, weights, n_active, slopes, candidates
            )
            floor = max(floor, _FLAT_SLOPE * steepest)
            if row and not n_active:
                # Neighbouring targets tend to need the same columns.
                for j in range(total - counts[row - 1], total):
                    candidates[n_candidates] = columns[j]
                    n_candidates += 1
            entered = False
            while n_candidates and n_active < most:
                best = _steepest(
                    gram,
                    target,
                    inverse_norms,
                    active,
                    weights,
                    n_active,
                    trial,
                    candidates[:n_candidates],
                    floor,
                )
                if best < 0:
                    break
                column = candidates[best]
                n_candidates -= 1
                candidates[best] = candidates[n_candidates]
                if _enter(gram[column], target, column, active, n_active, factor, reduced):
                    weights[n_active], entered = 0.0, True
                    n_active = _settle(active, weights, n_active + 1, factor, reduced, trial)
            if not entered or n_active == most:
                break
        for j in range(n_active):
            values[total + j], columns[total + j] = weights[j], active[j]
        counts[row] = n_active
        total += n_active
    return total


@kernel(fastmath=True)
def _price(
    gram: Floats,
    target: Floats,
    inverse_norms: Floats,
    active: Ints,
    weights: Floats,
    n_active: int,
    slopes: Floats,
    candidates: Ints,
) -> tuple[int, float]:
    """List the steepest column of each of a few interleaved classes. Also give the top slope."""
    size = len(target)
    for i in range(size):
        slopes[i] = target[i]
    for j in range(0, n_active - 3, 4):
        a, b, c, d = gram[active[j]], gram[active[j + 1]], gram[active[j + 2]], gram[active[j + 3]]
        wa, wb, wc, wd = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(size):
            slopes[i] -= wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for j in range(n_active - n_active % 4, n_active):
        a, wa = gram[active[j]], weights[j]
        for i in range(size):
            slopes[i] -= wa * a[i]
    for j in range(n_active):
        slopes[active[j]] = 0.0
    for i in range(size):
        slopes[i] *= inverse_norms[i]
    # Positive doubles order as their bits do, so with the column in the lowest bits a vectorised
    # integer maximum finds it. The padding behind the slopes takes the maxima.
    bits = slopes.view(np.int64)
    top = bits[len(bits) - _CANDIDATES :]
    for lane in range(_CANDIDATES):
        top[lane] = 0
    for first in range(0, size, _CANDIDATES):
        run = bits[first:]
        for lane in range(_CANDIDATES):
            top[lane] = max(top[lane], run[lane] & ~_COLUMN_BITS | first + lane)
    n_candidates, steepest = 0, 0.0
    for lane in range(_CANDIDATES):
        if top[lane] > _COLUMN_BITS:
            candidates[n_candidates] = column = top[lane] & _COLUMN_BITS
            n_candidates += 1
            steepest = max(steepest, slopes[column])
    return n_candidates, steepest


@kernel(fastmath=True)
def _steepest(
    gram: Floats,
    target: Floats,
    inverse_norms: Floats,
    active: Ints,
    weights: Floats,
    n_active: int,
    slopes: Floats,
    candidates: Ints,
    floor: float,
) -> int:
    """The place of the steepest candidate, or −1 if none is above `floor`."""
    for place in range(len(candidates)):
        slopes[place] = target[candidates[place]]
    for j in range(n_active):
        row, weight = active[j], weights[j]
        for place in range(len(candidates)):
            slopes[place] -= weight * gram[row, candidates[place]]
    best = -1
    for place in range(len(candidates)):
        slope = slopes[place] * inverse_norms[candidates[place]]
        best = place if slope > floor else best
        floor = max(slope, floor)
    return best


@kernel(fastmath=True)
def _enter(
    products: Floats,
    target: Floats,
    column: int,
    active: Ints,
    last: int,
    factor: Floats,
    reduced: Floats,
) -> bool:
    """Add a row to the factor L and to `reduced` = L⁻¹ target, unless the column adds nothing."""
    new, square, slope = factor[last], products[column], target[column]
    for j in range(last):
        value = products[active[j]]
        for i in range(j):
            value -= factor[j, i] * new[i]
        new[j] = value = value / factor[j, j]
        square -= value * value
        slope -= value * reduced[j]
    if square <= _DEPENDENT_COLUMN * products[column] or slope <= 0:
        return False
    new[last] = square**0.5
    reduced[last], active[last] = slope / new[last], column
    return True


@kernel(fastmath=True)
def _settle(
    active: Ints, weights: Floats, n_active: int, factor: Floats, reduced: Floats, trial: Floats
) -> int:
    """Move the weights to the active set's optimum, dropping each that reaches zero on the way."""
    while True:
        for j in range(n_active):
            trial[j] = reduced[j]
        step, leaving = 1.0, -1
        for j in range(n_active - 1, -1, -1):
            trial[j] = value = trial[j] / factor[j, j]
            for i in range(j):
                trial[i] -= value * factor[j, i]
            if value <= 0 and weights[j] <= step * (weights[j] - value):
                step, leaving = (weights[j] / (weights[j] - value) if weights[j] > 0 else 0.0), j
        for j in range(n_active):
            weights[j] += step * (trial[j] - weights[j])
        if leaving < 0:
            return n_active
        n_active -= 1
        for j in range(leaving, n_active):
            active[j], weights[j] = active[j + 1], weights[j + 1]
            for i in range(j + 2):
                factor[j, i] = factor[j + 1, i]
        # Givens rotations make the factor triangular again.
        for j in range(leaving, n_active):
            length = (factor[j, j] ** 2 + factor[j, j + 1] ** 2) ** 0.5
            cos, sin = factor[j, j] / length, factor[j, j + 1] / length
            for i in range(j, n_active):
                a, b = factor[i, j], factor[i, j + 1]
                factor[i, j], factor[i, j + 1] = cos * a + sin * b, cos * b - sin * a
            a, b = reduced[j], reduced[j + 1]
            reduced[j], reduced[j + 1] = cos * a + sin * b, cos * b - sin * a
