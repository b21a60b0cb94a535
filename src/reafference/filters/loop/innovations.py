"""What is new in each column on each row, by a vector autoregression of their changes."""

from dataclasses import dataclass

import numpy as np

from reafference.filters.loop.spectra import tukey
from reafference.numerics.arrays import Floats, Ints

N_LAGS = 12
_INDEPENDENT = 0.85  # Of tapered rows.
_RIDGE = 1e-9


@dataclass(frozen=True)
class Lagged:
    """``products[k]`` sums ``x[t] x[t − k]ᵀ``. Those of several recordings add up."""

    products: Floats
    n_rows: int

    @classmethod
    def of(cls, changes: Floats) -> "Lagged":
        # Untapered, the ends would be news in a column that has none.
        mean = changes.sum(axis=0) / max(len(changes), 1)
        changes = np.asfortranarray((changes - mean) * tukey(len(changes))[:, None])
        ends = [max(len(changes) - lag, 0) for lag in range(N_LAGS + 1)]
        products = [changes[lag:].T @ changes[:end] for lag, end in enumerate(ends)]
        return cls(np.array(products), int(_INDEPENDENT * len(changes)))

    def __add__(self, other: "Lagged") -> "Lagged":
        return Lagged(self.products + other.products, self.n_rows + other.n_rows)

    def mixed(self, weights: Floats) -> "Lagged":
        """Of the columns ``x @ weights``."""
        return Lagged(weights.T @ self.products @ weights, self.n_rows)

    def of_columns(self, columns: list[int]) -> "Lagged":
        return Lagged(self.products[:, columns][:, :, columns], self.n_rows)

    def gains_from_first(self) -> tuple[Floats, Floats]:
        """For each other column, the log of how much better it is foretold: with the first column,
        on the same row too, and with all the columns than from its own past alone."""
        n = self.products.shape[1]
        with_it, without = self.innovations(), self.of_columns(list(range(1, n))).innovations()
        apart = _apart(with_it, self.n_rows)
        gains, driven = np.zeros((2, n - 1))
        for column in range(1, n):
            given = apart[apart != column]
            left = _left(with_it, column, np.append(0, given))
            gains[column - 1] = np.log(_left(without, column - 1, given - 1) / left)
            alone = self.of_columns([column]).innovations()[0, 0]
            driven[column - 1] = np.log(alone / _left(with_it, column, np.zeros(1, int)))
        return gains, driven

    def is_exogenous(self, margin: float) -> bool:
        """Whether the other columns' past does next to nothing to foretell the first."""
        alone = self.of_columns([0]).innovations()[0, 0]
        return bool(np.log(alone / self.innovations()[0, 0]) < margin)

    def innovations(self) -> Floats:
        """The covariance of what the past leaves unexplained, over the columns' variances."""
        n, joint = self.products.shape[1], self.correlations()
        return joint[:n, :n] - joint[:n, n:] @ np.linalg.solve(joint[n:, n:], joint[n:, :n])

    def correlations(self) -> Floats:
        """Among the columns on one row, on the row before, and so on."""
        scale, lags = np.sqrt(np.diag(self.products[0])) + 1e-150, np.arange(N_LAGS + 1)
        both_ways = np.concatenate([self.products[:0:-1].swapaxes(1, 2), self.products])
        blocks = (both_ways / scale / scale[:, None])[N_LAGS + lags - lags[:, None]]
        joint = blocks.swapaxes(1, 2).reshape(len(lags) * len(scale), -1)
        return joint + _RIDGE * np.eye(len(joint))


def first_gains(lagged: Lagged) -> Floats:
    """The second column's gains from the first, on the same row and on the next, and their error.

    Further columns that have no share in the first one's news, such as a setpoint, are taken out.
    """
    apart = _apart(lagged.innovations(), lagged.n_rows)
    kept = [0, 1, *apart[apart > 1]]
    precision = np.linalg.inv(lagged.of_columns(kept).correlations())
    at_once, later = -precision[1, [0, len(kept)]] / precision[1, 1]
    error = np.sqrt(precision[0, 0] / precision[1, 1] / lagged.n_rows)
    first, second = np.diag(lagged.products[0])[:2]
    return np.array([at_once, later, error]) * np.sqrt(second / first)


def _apart(covariance: Floats, n_rows: int) -> Ints:
    """The columns whose news has nothing to do with the first one's."""
    squares = covariance[0] ** 2 / (covariance[0, 0] * np.diag(covariance))
    return np.flatnonzero(squares < 16 / n_rows)


def _left(covariance: Floats, column: int, given: Ints) -> float:
    cross = covariance[given, column]
    return covariance[column, column] - cross @ np.linalg.solve(covariance[given][:, given], cross)
