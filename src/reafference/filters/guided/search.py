"""Ridge regression of one signal, with three penalties chosen by blocked cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import blas, lapack

from reafference.numerics.arrays import Bools, Floats

# Powers of ten on the target's own lags, the other channels' lags, and the non-linear terms.
# The highest leaves the non-linear terms out.
Exponents = tuple[int, ...]
_FIRST_GUESSES, _LOWEST, _HIGHEST = ((-3, -2, 0), (-2, 3, 3)), -8, 3


class Folds:
    """Each fold's Gram matrix of the signals, the lags and the non-linear terms: upper triangles.

    Fit k learns from all the folds but k, and the last fit from them all. The non-linear terms are
    eliminated once for each of their penalties. That leaves small systems in the lags alone, and
    serves every signal. LAPACK sees each matrix transposed, and so reads its lower triangle.
    """

    def __init__(self, grams: list[Floats], n_signals: int, n_lags: int) -> None:
        self.grams, self.n_signals, self.n_lags = grams, n_signals, n_lags
        self.total: Floats = reduce(np.add, grams)
        self._scratch = np.empty_like(self.total)
        self._eliminated: dict[tuple[int, int], tuple[Floats, Floats, Floats]] = {}

    def solve(self, fit: int, signal: int, penalty: Floats, pull: Floats, exponent: int) -> Floats:
        """Weights on the terms. `penalty` and `pull` add to the lags' normal equations."""
        factor, coupling, reduced = self._eliminate(fit, exponent)
        lags, weights = slice(self.n_signals, None), np.zeros(len(self.total) - self.n_signals)
        system, cross = reduced[lags, lags] + penalty, reduced[signal, lags] + pull
        weights[: self.n_lags] = on_lags = lapack.dposv(system.T, cross, True, True)[1]
        if len(factor):
            remainder = coupling[signal] - on_lags @ coupling[lags]
            weights[self.n_lags :] = blas.dtrsv(factor, remainder, lower=True, trans=True)
        return weights

    def error(self, fold: int, signal: int, weights: Floats) -> float:
        residual = np.concatenate([np.zeros(self.n_signals), weights])
        residual[signal] = -1
        return float(residual @ blas.dsymv(1.0, self.grams[fold].T, residual, lower=True))

    def _eliminate(self, fit: int, exponent: int) -> tuple[Floats, Floats, Floats]:
        """The products' Cholesky factor, the rest's coupling to it, and the Schur complement."""
        if (fit, exponent) not in self._eliminated:
            size = self.n_signals + self.n_lags
            kept, products = slice(size), slice(size, None if exponent < _HIGHEST else size)
            learned = np.subtract(self.total, self.grams[fit] if fit >= 0 else 0, out=self._scratch)
            factor, coupling = learned[products, products].copy(), learned[kept, products].copy()
            reduced = learned[kept, kept].copy()
            if len(factor):
                factor.flat[:: len(factor) + 1] += 10.0**exponent
                factor = lapack.dpotrf(factor.T, lower=True, clean=False, overwrite_a=True)[0]
                coupling = blas.dtrsm(1.0, factor, coupling.T, lower=True, overwrite_b=True).T
                blas.dsyrk(-1.0, coupling.T, 1.0, reduced.T, trans=1, lower=1, overwrite_c=True)
            self._eliminated[fit, exponent] = factor, coupling, reduced
        return self._eliminated[fit, exponent]


@dataclass(frozen=True, eq=False)
class Search:
    """The search for one of the `folds`' signals.

    Attributes
    ----------
    prior : (lags,)
        The weights that the penalties pull toward.
    lag_penalty : (boxes, boxes)
        What straying from them costs in one channel, before the strength.
    own, relevance : (channels,)
        Which channels the signal is made of, and how much each of the others helps.
    """

    folds: Folds
    signal: int
    prior: Floats
    lag_penalty: Floats
    own: Bools
    relevance: Floats

    def run(self) -> tuple[Floats, Exponents]:
        """Walk downhill one penalty at a time."""
        errors: dict[Exponents, float] = {guess: self._error(guess) for guess in _FIRST_GUESSES}
        best = min(errors, key=errors.__getitem__)
        for axis in (2, 1, 0, 2):
            for direction in (1, -1):
                while _LOWEST <= best[axis] + direction <= _HIGHEST:
                    trial = tuple(e + direction * (k == axis) for k, e in enumerate(best))
                    if trial not in errors:
                        errors[trial] = self._error(trial)
                    if not errors[trial] < 0.999 * errors[best]:
                        break
                    best = trial
        return self._solve([-1], best)[0], best

    def metric(self, exponents: Exponents) -> Floats:
        """The curvature of the penalised error in the weights, as a lower triangle."""
        first, n_lags = self.folds.n_signals, self.folds.n_lags
        metric = self.folds.total[first:, first:].copy()
        metric[:n_lags, :n_lags] += self._penalty(exponents)
        metric.flat[n_lags * (len(metric) + 1) :: len(metric) + 1] += 10.0 ** exponents[2]
        return metric.T

    def _penalty(self, exponents: Exponents) -> Floats:
        strengths = np.where(self.own, 10.0 ** exponents[0], 10.0 ** exponents[1] / self.relevance)
        n, size = len(strengths), len(self.lag_penalty)
        penalty = np.zeros((n, size, n, size))
        penalty[range(n), :, range(n)] = strengths[:, None, None] * self.lag_penalty
        return penalty.reshape(n * size, -1)

    def _solve(self, fits: Iterable[int], exponents: Exponents) -> list[Floats]:
        penalty = self._penalty(exponents)
        pull = penalty @ self.prior
        return [self.folds.solve(fit, self.signal, penalty, pull, exponents[2]) for fit in fits]

    def _error(self, exponents: Exponents) -> float:
        fits = self._solve(range(len(self.folds.grams)), exponents)
        return sum(self.folds.error(fold, self.signal, fit) for fold, fit in enumerate(fits))
