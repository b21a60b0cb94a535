"""How far the residual usually strays, and how that depends on the movement."""

from dataclasses import dataclass

import numpy as np

from reafference.alarms.alarm import rows_in
from reafference.alarms.contact.roles import EXPLAINED_SHARE, Sensor
from reafference.numerics.arrays import Floats, Ints

# Boxes of the residual's past, in seconds.
EDGES = (0.04, 0.05, 0.06, 0.08, 0.1, 0.13, 0.2, 0.3, 0.45, 0.65)
# The mean over the first time is predicted from what is older than the second. The gap between
# them lets a force that builds up show in full.
SUDDEN = ((0.04, 0.04), (0.08, 0.13), (0.2, 0.3))
STEADY_SECONDS = 0.3
N_SCORES = len(SUDDEN) + 1
RIDGE = 1e-4
# A quiet moment is believed only so far: this share of the median variance is always added.
QUIET_FLOOR = 0.5
# In each sensor's standard deviations, however exact the logs: for the sudden scores, the steady.
FLOORS = (0.001, 0.005)
_N_UPDATES, _OUTLIER, _NEGLIGIBLE = 30, 25.0, 0.002


@dataclass(frozen=True, eq=False)
class Spread:
    """Errors run over sensors within scores: the innovations, then the residual's steady mean.

    Attributes
    ----------
    on_boxes : (boxes * sensors, errors)
        Weights that give the errors from the residual's box means.
    variances : (1 + activities, errors)
        Weights that give their variances from 1 and the activities.
    whitening : (scores, sensors, sensors)
        For errors that have been divided by their standard deviations.
    usual : (errors,)
        Their median standard deviations.
    """

    on_boxes: Floats
    variances: Floats
    whitening: Floats
    usual: Floats

    @classmethod
    def of(
        cls, boxes: Floats, activities: Floats, second: float, sensors: list[Sensor], sizes: Floats
    ) -> "Spread":
        """From held-out `boxes` (rows, boxes, sensors) and the sensors' standard deviations."""
        n_rows, _, n = boxes.shape
        flat = boxes.reshape(n_rows, -1).astype(np.float64)
        on_boxes = _error_weights(flat.T @ flat, box_edges(second), second, n_rows)
        is_explained = boxes[:, 0].var(axis=0) < (1 - EXPLAINED_SHARE) * sizes**2
        on_boxes[:, -n:] *= is_explained | [sensor.is_steady for sensor in sensors]
        errors, activities = flat @ on_boxes, np.c_[np.ones(n_rows), activities]
        floors = np.outer(np.repeat(FLOORS, [len(SUDDEN), 1]), sizes)
        floors = np.maximum(floors, [sensor.resolution / 4 for sensor in sensors]).ravel() ** 2
        variances = _variance_weights(activities, errors**2 + floors)
        median = np.median(activities @ variances, axis=0)
        variances[0] += QUIET_FLOOR * median
        standard = (errors / np.sqrt(activities @ variances)).clip(-5, 5).reshape(n_rows, -1, n)
        whitening = [_whitening(standard[:, score]) for score in range(N_SCORES)]
        return cls(on_boxes, variances, np.array(whitening), np.sqrt((1 + QUIET_FLOOR) * median))

    def smallest_jolts(self, thresholds: Floats, edges: Ints, n_rows: int) -> Floats:
        """How far each residual alone must jump for `n_rows` to reach one of the `thresholds`."""
        n = self.whitening.shape[1]
        shares = ((np.arange(1, n_rows + 1)[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1)
        errors = np.tensordot(shares, self.on_boxes.reshape(len(edges) - 1, n, -1), 1) / self.usual
        white = errors.reshape(-1, n, N_SCORES, 1, n) @ self.whitening
        return 1 / (np.linalg.norm(white[..., 0, :], axis=-1) / thresholds).max(axis=(0, 2))


def box_edges(second: float) -> Ints:
    return np.unique([0, 1, *(rows_in(seconds, second) for seconds in EDGES)])


def _error_weights(products: Floats, edges: Ints, second: float, n_rows: int) -> Floats:
    """An innovation is blind to a constant residual, so that a new payload raises it only once."""
    n_boxes = len(edges) - 1
    sensors = np.eye(len(products) // n_boxes)

    def mean_of_newest(seconds: float) -> Floats:
        widths = np.diff(edges) * (edges[1:] <= rows_in(seconds, second))
        return widths[:, None] / widths.sum()

    weights = []
    for horizon, age in SUDDEN:
        older = np.eye(n_boxes)[:, np.searchsorted(edges, rows_in(age, second)) :]
        change = np.kron(mean_of_newest(horizon) - older[:, :1], sensors)
        past = np.kron(np.diff(older, axis=1), sensors)
        gram = past.T @ products @ past
        ridge = (RIDGE + (4 * len(gram) / n_rows) ** 2) * gram.diagonal()
        gram += np.diag(np.where(ridge > 0, ridge, 1))
        weights.append(change - past @ np.linalg.solve(gram, past.T @ products @ change))
    return np.hstack([*weights, np.kron(mean_of_newest(STEADY_SECONDS), sensors)])


def _variance_weights(activities: Floats, squares: Floats) -> Floats:
    """The likeliest weights, none negative, for Gaussian errors, by multiplicative updates."""
    usual = np.maximum(activities.mean(axis=0), 1e-12)[:, None]
    units = squares.mean(axis=0)
    x, z = (activities / usual.T).astype(np.float32), (squares / units).astype(np.float32)
    weights = np.full((x.shape[1], z.shape[1]), 1 / x.shape[1], np.float32)
    for _ in range(_N_UPDATES):
        precision = 1 / (x @ weights)
        ratio = np.minimum(z * precision, _OUTLIER)
        weights *= x.T @ (ratio * precision) / (x.T @ precision + 1e-12)
    matters = weights * (x.T @ precision) > _NEGLIGIBLE * len(x)
    matters[0] = True
    return weights * matters * units / usual


def _whitening(standard: Floats) -> Floats:
    """A variance stays as it was modelled; only the correlations are taken out."""
    n_rows, n = standard.shape
    products = standard.T @ standard + 1e-6 * n_rows * np.eye(n)
    size = np.sqrt(products.diagonal())
    shrinkage = n / (n + n_rows / 4)
    correlation = (1 - shrinkage) * products / np.outer(size, size) + shrinkage * np.eye(n)
    return np.linalg.inv(np.linalg.cholesky(correlation)).T
