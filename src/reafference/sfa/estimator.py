"""Slow Feature Analysis, linear and polynomial."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.estimator import channel_names
from reafference.errors import InputError, require_counts
from reafference.numerics.arrays import Floats
from reafference.sfa.features import PolynomialTransformer, SlowFeatures
from reafference.sfa.outliers import gather_without_outliers
from reafference.sfa.series import Objective, Pace, Series, checked_weights, joined_rows, read_times
from reafference.sfa.statistics import SlownessStatistics, rough_median, sorted_sample

_FAR_FROM_CENTER = 10  # Standard deviations.


@dataclass(slots=True, eq=False)
class _Past:
    """What `partial_fit` keeps of the rows so far. `label` is that of the last recording."""

    objective: Objective | None = None
    statistics: SlownessStatistics | None = None
    tail: Series | None = None
    label: object = None
    clock: Pace | None = None
    n_left_out: int = 0


class SFA(PolynomialTransformer):
    """Find the polynomials of the input that change most slowly.

    Minimises Δ(y) = ⟨(y(t) − y(t − lag))²⟩ over features of zero mean and unit variance that are
    uncorrelated, by solving A W = B W Λ (Höfer and Hild, section 2.1). Constant and duplicate
    channels lower the rank and change nothing else.

    Parameters
    ----------
    n_components : int, optional
        How many features to keep. By default, as many as the rank.
    degree : int
        1 is linear SFA, 2 quadratic, and so on.
    lag : int
        Samples over which the difference is taken.
    n_jobs : int, optional
        Threads for long fits. By default, every core.
    ridge : float
        A penalty on the weights, for few rows or many terms: as if each term also had noise of
        its own, which adds this share to its Δ. Try 0.01 to 1. `delta_` includes the penalty.
    forgetting : float
        What is left of a row's weight with each later row, in (0, 1]. The features then follow
        about the last 1 / (1 − forgetting) rows.

    Attributes
    ----------
    delta_ : (n_components,)
        Δ of each feature, slowest first.
    components_ : (n_components, n_terms)
        Weights on the channels or, above degree 1, on the monomials of ``x − model_.center`` in
        the order of `sklearn.preprocessing.PolynomialFeatures`.
    rank_ : int
        The number of independent terms.
    mean_ : (n_channels,)
    model_ : Polynomial

    Examples
    --------
    >>> t = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    >>> X = np.column_stack([np.sin(t) + np.cos(11 * t) ** 2, np.cos(11 * t)])
    >>> y = SFA(n_components=1, degree=2).fit_transform(X)
    >>> bool(np.corrcoef(y[:, 0], np.sin(t))[0, 1] > 0.999)
    True
    """

    _past: _Past

    def __init__(
        self,
        n_components: int | None = None,
        degree: int = 1,
        lag: int = 1,
        n_jobs: int | None = None,
        ridge: float = 0.0,
        forgetting: float = 1.0,
    ) -> None:
        self.n_components = n_components
        self.degree = degree
        self.lag = lag
        self.n_jobs = n_jobs
        self.ridge = ridge
        self.forgetting = forgetting

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Learn from `X` (rows, channels). `y` is ignored.

        Parameters
        ----------
        groups : (rows,), optional
            Each row's recording. No difference is taken across two.
        sample_weight : (rows,), optional
            A difference has the geometric mean of its two rows' weights. A row of weight 0 is left
            out, and may hold NaN.
        times : (rows,), optional
            When each row was taken, for uneven steps. Means are then integrals over time, and Δ is
            the mean squared derivative. A long pause begins a new recording.
        """
        self._solve_now(self._see(X, groups, sample_weight, times, first=True))
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: object = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Add rows, with the same result as one `fit` on all of them.

        They continue the last recording, unless their first label in `groups` is another. The
        eigenproblem is solved when a result is next asked for.
        """
        first = not self.__sklearn_is_fitted__()
        self._features = self._see(X, groups, sample_weight, times, first)
        return self

    def fit_transform(
        self,
        X: ArrayLike,
        y: object = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Floats:
        """`fit`, then `transform`."""
        return self.fit(X, y, groups, sample_weight, times).transform(X)

    def _see(
        self,
        X: ArrayLike,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None,
        times: ArrayLike | None,
        first: bool,
    ) -> SlowFeatures:
        values, past = self._checked_rows(X, first), _Past() if first else self._past
        self._check_options(past, has_times=times is not None)
        joined, clock, steps = joined_rows(len(values), groups), None, None
        labels = None if groups is None else np.asarray(groups)
        joined[0] = not first and (labels is None or labels[0] == past.label)
        if times is not None:
            steps, joined, clock = read_times(times, joined, past.clock)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(values))
        sample = sorted_sample(values, weights)
        center, earlier = self._centered(past, values, weights, sample)
        objective = Objective(center, int(self.degree), int(self.lag), float(self.forgetting))

        def gather(weights: Floats | None) -> SlownessStatistics:
            series = Series(values, joined, weights, steps)
            new = objective.statistics(series, past.tail, self.n_jobs)
            return earlier.faded(objective.forgetting ** len(values)) + new if earlier else new

        statistics, weights, n_left_out = gather_without_outliers(
            gather, values, weights, center, objective.degree, sample, earlier, past.n_left_out
        )
        series = Series(values, joined, weights, steps)
        self._past = _Past(
            objective=objective,
            statistics=statistics,
            tail=series.last(objective.n_past(series), past.tail),
            label=past.label if labels is None else labels[-1],
            clock=clock,
            n_left_out=n_left_out,
        )
        return SlowFeatures(
            statistics=statistics,
            center=center,
            degree=objective.degree,
            channels=channel_names(self),
            n_components=self.n_components,
            ridge=float(self.ridge),
            unbiased=times is None,
        )

    def _centered(
        self, past: _Past, values: Floats, weights: Floats | None, sample: Floats
    ) -> tuple[Floats, SlownessStatistics | None]:
        """The centre of the monomials, and the earlier rows' statistics about it.

        With forgetting it follows the data, since far from it x² could not be told from x.
        """
        recent = None
        if self.forgetting < 1 and len(values) > (memory := int(1 / (1 - self.forgetting)) + 31):
            their_weights = None if weights is None else weights[-memory:]
            if their_weights is None or their_weights.any():
                recent = rough_median(sorted_sample(values[-memory:], their_weights))
        if not (past.objective and past.statistics and past.statistics.n_rows):
            return rough_median(sample) if recent is None else recent, None
        old, terms = past.objective.center, past.statistics.terms
        if self.forgetting < 1:
            new = old + terms.mean[: len(old)] if recent is None else recent
            if (abs(new - old) > _FAR_FROM_CENTER * terms.std[: len(old)]).any():
                return new, past.statistics.shifted(old - new, int(self.degree))
        return old, past.statistics

    def _check_options(self, past: _Past, has_times: bool) -> None:
        require_counts(lag=self.lag)
        if not isinstance(self.forgetting, (float, Real)) or not 0 < self.forgetting <= 1:
            raise InputError(f"forgetting must be above 0 and at most 1, not {self.forgetting!r}.")
        if has_times and self.lag != 1:
            raise InputError(f"With times, lag must be 1, not {self.lag}.")
        if past.objective is None:
            return
        if (past.objective.degree, past.objective.lag) != (self.degree, self.lag):
            raise InputError("degree and lag cannot change between calls of partial_fit.")
        if has_times != (past.clock is not None):
            raise InputError("Give times in every call of partial_fit, or in none.")
