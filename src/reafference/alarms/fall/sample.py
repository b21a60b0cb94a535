"""The rows that both predictors learn from: however long the logs, a bounded number."""

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from reafference.alarms.alarm import rows_in
from reafference.alarms.fall.marks import JUST_DOWN_SECONDS, Census, Marks, over_marks
from reafference.alarms.fall.signals import View
from reafference.core.corpus import Block, Corpus
from reafference.numerics.arrays import Floats, Ints

STRIDE_SECONDS, URGENCY_SECONDS = 0.02, 0.5
MOST_ROWS, MOST_VALUES, NEAR_SHARE = 160_000, 2**25, 0.35
# The last moments of a fall are obvious and violent. At full weight they would take up the
# model, which is needed where falls and near-falls part.
LATE_WEIGHT = 0.05


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows on the way to a fall, and normal ones.

    Attributes
    ----------
    until : (rows,)
        Seconds until the robot is down; infinite for a normal row.
    spans : (rows,)
        How many seconds of the logs each row stands for.
    folds : (rows,) int
    short, changes, long : (rows, features)
        The box means of the quadratic predictor's view, their latest change, and the network's.
    """

    until: Floats
    spans: Floats
    folds: Ints
    short: Floats
    changes: Floats
    long: Floats

    @classmethod
    def of(cls, corpus: Corpus, census: Census, views: tuple[View, View], rate: float) -> "Sample":
        size = min(MOST_ROWS, MOST_VALUES // (2 * views[0].n_features + views[1].n_features))
        least = rows_in(STRIDE_SECONDS, rate)
        near = max(least, ceil(census.n_near / (NEAR_SHARE * size)))
        normal = max(least, ceil(census.n_normal / (size - census.n_near / near)))
        pieces = over_marks(corpus, partial(_draw, views, rate, near, normal), rate)
        positions, until, *features = map(np.concatenate, zip(*pieces, strict=True))
        spans = np.where(np.isfinite(until), near, normal) / rate
        return cls(until, spans, census.folds[census.stretch_at(positions)], *features)

    @property
    def urgency(self) -> Floats:
        return np.exp(-self.until / URGENCY_SECONDS)

    @property
    def weights(self) -> Floats:
        return self.spans * np.where(self.until < JUST_DOWN_SECONDS, LATE_WEIGHT, 1)


def _draw(
    views: tuple[View, View], rate: float, near: int, normal: int, block: Block
) -> list[tuple[Ints | Floats, ...]]:
    """One in `near` of the rows near a fall, and one in `normal` of the normal ones."""
    marks, shift = Marks.of(block, rate), block.shift
    is_drawn = np.zeros(len(marks.until), bool)
    for flags, stride in ((marks.near, near), (marks.normal, normal)):
        is_drawn[-shift % stride :: stride] |= flags[-shift % stride :: stride]
    rows, (short, long) = np.flatnonzero(is_drawn), views
    earlier = rows - rows_in(STRIDE_SECONDS / 2, rate)
    both = short.features(block.values, np.append(rows, earlier))
    now, changes = both[: len(rows)], both[len(rows) :]
    np.subtract(now, changes, out=changes)
    return [(rows + shift, marks.until[rows], now, changes, long.features(block.values, rows))]
