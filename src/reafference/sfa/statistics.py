"""The two matrices that Slow Feature Analysis needs, and their solution."""

from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real
from typing import Self

import numpy as np

from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, for_kernel
from reafference.numerics.eigen import Slowest, slowest
from reafference.numerics.moments import Moments
from reafference.numerics.polynomial import polynomial_products, shift_matrix

MAX_TERMS = 8192


def require_room(n_terms: int, remedy: str) -> None:
    """Refuse an expansion whose matrices would exhaust the memory."""
    if n_terms > MAX_TERMS:
        raise InputError(
            f"The expansion has {n_terms} terms, too many for memory: "
            f"the limit is {MAX_TERMS}. {remedy}"
        )


def require_ridge(ridge: object) -> None:
    if not isinstance(ridge, (float, Real)) or not 0 <= float(ridge) < np.inf:
        raise InputError(f"ridge must be a finite number of at least 0, not {ridge!r}.")


def block_rows(n_channels: int) -> int:
    """How many rows are worth a task of their own."""
    return max(2**18 // n_channels, 8192)


def sorted_sample(values: Floats, weights: Floats | None = None) -> Floats:
    """About thirty of the rows that have any weight, with each channel sorted."""
    if weights is not None:
        rows = np.flatnonzero(weights)
        values = values[rows[:: len(rows) // 31 + 1]] if len(rows) else np.zeros_like(values[:1])
    return for_kernel(np.sort(values[:: len(values) // 31 + 1], axis=0))


def rough_median(sample: Floats) -> Floats:
    """Each channel's typical value in a `sorted_sample`: exactly the value of a constant one."""
    return sample[len(sample) // 2]


@dataclass(slots=True, eq=False)
class SlownessStatistics:
    """The terms' moments, and the sum of products of their differences. Mergeable with ``+``.

    Rows and differences may be weighted. Their weights add up to ``terms.count`` and
    `change_weight`, and `n_rows` and `n_changes` say how many there are.
    """

    terms: Moments
    changes: Floats
    change_weight: float
    n_rows: float
    n_changes: float

    @classmethod
    def unweighted(cls, terms: Moments, changes: Floats, n_changes: float) -> Self:
        return cls(terms, changes, n_changes, terms.count, n_changes)

    @classmethod
    def of_polynomial(
        cls,
        values: Floats,
        start: int,
        center: Floats,
        degree: int,
        lag: int,
        paired: Bools | None = None,
    ) -> Self:
        """Of ``values[start:]``. Only rows that are `paired` differ from the one `lag` before."""
        first = max(start, lag)
        n_changes, weights = max(len(values) - first, 0), None
        if paired is not None and not paired[first:].all():
            n_changes, weights = int(paired[first:].sum()), paired.astype(float)
        products, changes = polynomial_products(values, start, center, degree, lag, None, weights)
        return cls.unweighted(Moments.from_products(products), changes, n_changes)

    def __add__(self, other: "SlownessStatistics") -> "SlownessStatistics":
        return SlownessStatistics(
            terms=self.terms + other.terms,
            changes=self.changes + other.changes,
            change_weight=self.change_weight + other.change_weight,
            n_rows=self.n_rows + other.n_rows,
            n_changes=self.n_changes + other.n_changes,
        )

    def faded(self, share: float) -> "SlownessStatistics":
        """With only this share of each row left."""
        if share == 1:
            return self
        return SlownessStatistics(
            terms=self.terms.weighted(share),
            changes=self.changes * share,
            change_weight=self.change_weight * share,
            n_rows=self.n_rows * share,
            n_changes=self.n_changes * share,
        )

    def shifted(self, shift: Floats, degree: int) -> "SlownessStatistics":
        """Of the monomials of ``x + shift``, where these are of those of x."""
        matrix = shift_matrix(shift, degree)
        offset, M, terms = matrix[1:, 0], matrix[1:, 1:], self.terms
        terms = Moments(terms.count, offset + M @ terms.mean, M @ terms.scatter @ M.T)
        return replace(self, terms=terms, changes=M @ self.changes @ M.T)

    @property
    def is_finite(self) -> bool:
        diagonals = self.terms.scatter.diagonal().tolist() + self.changes.diagonal().tolist()
        return isfinite(sum(diagonals))

    def covariance(self, unbiased: bool = True) -> Floats:
        return self.terms.scatter / _divisor(self.terms.count, self.n_rows, unbiased)

    def solve(
        self,
        n_components: int | None,
        n_linear: int,
        at_most: bool = False,
        ridge: float = 0.0,
        unbiased: bool = True,
    ) -> Slowest:
        """The `n_components` slowest features or, if `at_most`, as many of them as there are.

        The first `n_linear` terms are the channels. As in MDP, the differences are not centred,
        and if `unbiased` the sums are divided by their count less one.
        """
        self._require_rows(1 if ridge else len(self.changes))
        if not self.is_finite:
            raise InputError("The terms overflow. Scale the data down, or use a lower degree.")
        A = self.changes / _divisor(self.change_weight, self.n_changes, unbiased)
        B = self.covariance(unbiased)
        solution = slowest(A, B, n_components, self.terms.mean, n_linear, ridge)
        if not solution.rank:
            raise InputError("Every channel is constant: the rank is 0, and SFA needs at least 1.")
        if n_components and n_components > solution.rank and not at_most:
            raise InputError(
                f"n_components={n_components} is more than the rank of the data, {solution.rank}. "
                "Constant and duplicate channels add nothing to the rank."
            )
        return solution

    def _require_rows(self, n_needed: int) -> None:
        n_terms = len(self.changes)
        if not self.n_rows:
            raise InputError(
                "SFA has 0 sample rows: none has a whole window and a weight above zero."
            )
        if self.n_rows <= n_needed:
            raise InputError(
                f"SFA needs more rows than terms, but has {self.n_rows:.0f} sample rows for "
                f"{n_terms} terms. Record longer, or use fewer channels, fewer taps, a lower "
                "degree or less forgetting. SFA and GraphSFA also take a ridge, such as ridge=0.1."
            )
        if self.n_changes < n_needed or not self.change_weight:
            raise InputError(
                f"Only {self.n_changes:.0f} rows have an earlier row of their recording or class "
                f"to differ from, for {n_terms} terms. Check lag, and that groups or y gives many "
                "rows the same label."
            )


def _divisor(weight: float, count: float, unbiased: bool) -> float:
    return weight - weight / count if unbiased and count > 1 else weight
