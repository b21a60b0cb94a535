"""The graphs that labels give, whose statistics need only one sum for each level of the label."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.core.corpus import add_each
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.moments import Moments
from reafference.numerics.parallel import ordered_map
from reafference.numerics.polynomial import count_terms, term_products
from reafference.sfa.statistics import SlownessStatistics, block_rows

Labels = NDArray[np.generic]

# Whole numbers are classes if there are this many rows for each value. As floats they need more,
# since they may well be rounded measurements.
_CLASS_ROWS = {"i": 2, "u": 2, "f": 5}
_MOST_COMPARISONS = 255


@dataclass(frozen=True, eq=False)
class LabelGraph:
    """Each row's level: its class or, if `ordered`, its range of the label, counted upwards.

    Classes join all rows of one level (the clustered graph). An ordered label also joins each row
    to all rows of the next level (the mixed graph). Either way a row's edges add up to its weight.
    """

    levels: Ints
    ordered: bool

    @classmethod
    def of(cls, y: ArrayLike, n_rows: int, graph: str, n_levels: int) -> "LabelGraph":
        """`graph` is "classes", "ordered" or "auto"."""
        labels = _checked_labels(y, n_rows)
        kind = labels.dtype.kind
        if graph == "auto" and kind == "f" and (labels != np.floor(labels)).any():
            graph = "ordered"
        if graph != "ordered":
            classes = _distinct(labels)
            if graph == "classes" or n_rows >= _CLASS_ROWS.get(kind, 0) * len(classes):
                return cls(_levels(labels, classes[1:]), ordered=False)
        if kind not in "biufmM":
            raise InputError(f"An ordered label must be a number, and y holds {labels[0]!r}.")
        return cls(_levels(labels, _even_cuts(labels, n_levels)), ordered=True)

    @property
    def kind(self) -> str:
        return "ordered" if self.ordered else "classes"

    def n_determined(self, weights: Floats | None) -> int:
        """How many features the labels determine."""
        return len(np.flatnonzero(np.bincount(self.levels, weights))) - 1

    def statistics(
        self,
        values: Floats,
        center: Floats,
        degree: int,
        n_jobs: int | None,
        weights: Floats | None,
    ) -> SlownessStatistics:
        """Σ γᵢⱼ (hᵢ − hⱼ)(hᵢ − hⱼ)ᵀ is twice the scatter less what joined levels' means share."""
        n_levels = self.levels.max() + 1
        size = max(block_rows(len(center)), n_levels)
        blocks = (
            (values[rows], self.levels[rows], None if weights is None else weights[rows])
            for rows in (slice(start, start + size) for start in range(0, len(values), size))
        )
        gather = partial(_sums, center, degree, n_levels)
        products, sums = reduce(add_each, ordered_map(gather, blocks, n_jobs))
        held = np.flatnonzero(sums[:, 0])
        if len(held) < 2:
            raise InputError(
                f"GraphSFA needs two classes or values in y, but its {len(values)} sample rows "
                f"have {len(held)} class with a weight above zero."
            )
        terms, masses = Moments.from_products(products), sums[held, 0]
        means = sums[held, 1:] / masses[:, None] - terms.mean
        shared = means.T * masses @ means
        if self.ordered:
            # Of levels of one size, a third of each row's edges lead to either neighbour.
            links, steps = np.minimum(masses[1:], masses[:-1]) / 3, np.diff(means, axis=0)
            shared -= steps.T * links @ steps
        n_rows = len(values) if weights is None else int(np.count_nonzero(weights))
        return SlownessStatistics(
            terms=terms,
            changes=2 * (terms.scatter - shared),
            change_weight=terms.count,
            n_rows=n_rows,
            n_changes=n_rows - (1 if self.ordered else len(held)),
        )


@np.errstate(invalid="ignore", over="ignore")
def _sums(
    center: Floats, degree: int, n_levels: int, block: tuple[Floats, Ints, Floats | None]
) -> list[Floats]:
    """The products of the terms, and each level's sum of them."""
    values, levels, weights = block
    if weights is not None and not weights.all():
        values = np.where(weights[:, None] > 0, values, center)
    sums = np.zeros((n_levels, 1 + count_terms(len(center), degree)))
    return [term_products(values, center, degree, weights, levels, sums), sums]


def _checked_labels(y: ArrayLike, n_rows: int) -> Labels:
    if np.ma.is_masked(y):
        raise InputError("y has masked labels. Leave their rows out.")
    labels = np.asarray(y)
    labels = labels[:, 0] if labels.shape == (n_rows, 1) else labels
    if labels.shape != (n_rows,):
        raise InputError(f"y needs one label for each of the {n_rows} rows, not {labels.shape}.")
    if labels.dtype == object:
        labels = np.array(labels.tolist()) if _is_one_type(labels) else labels
    if labels.dtype == object or labels.dtype.kind == "c":
        raise InputError(
            "Unknown label type: y must be all numbers or all text, with none missing."
        )
    if labels.dtype.kind in "fmM" and not (finite := np.isfinite(labels)).all():
        raise InputError(f"y holds NaN or infinity, first in row {finite.argmin()}.")
    return labels


def _is_one_type(labels: Labels) -> bool:
    """NumPy would turn a NaN among texts into the class "nan"."""
    return len({isinstance(label, str) for label in labels}) == 1


def _distinct(labels: Labels) -> Labels:
    ordered = np.sort(labels)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def _even_cuts(labels: Labels, n_levels: int) -> Labels:
    """The lowest label of each level but the first. Levels are as even as equal labels allow."""
    ordered = np.sort(labels)
    rises = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(rises) >= n_levels:
        ideal = np.arange(1, n_levels) * len(labels) / n_levels
        after = np.searchsorted(rises, np.ceil(ideal).astype(int)).clip(1, len(rises) - 1)
        is_nearer = ideal - rises[after - 1] < rises[after] - ideal
        rises = np.unique(rises[after - is_nearer])
    return ordered[rises]


def _levels(labels: Labels, cuts: Labels) -> Ints:
    """How many of the rising `cuts` each label reaches."""
    if len(cuts) > _MOST_COMPARISONS or labels.dtype.kind in "SU":
        return np.searchsorted(cuts, labels, side="right")
    # Several times as fast as the search, whose branches cannot be predicted.
    levels = np.empty(len(labels), np.intp)
    for start in range(0, len(labels), 2**13):
        rows = slice(start, start + 2**13)
        reached = np.greater_equal(labels[rows], cuts[:, None])
        levels[rows] = reached.view(np.uint8).sum(axis=0, dtype=np.uint8)
    return levels
