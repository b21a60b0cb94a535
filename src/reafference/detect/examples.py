"""An even sample of a corpus's rows, of bounded size."""

from dataclasses import dataclass

import numpy as np

from reafference.numerics.arrays import Floats, Ints

MAX_ROWS, MAX_VALUES = 20_000, 2**21
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Examples:
    """Some of `count` rows of box `means`, with each one's fold and place in the corpus.

    Which rows survive ``+`` depends on their places alone, so not on the order of merging.
    """

    count: int
    means: Floats
    places: Ints
    folds: Ints

    @classmethod
    def empty(cls, n_features: int) -> "Examples":
        return cls.of(np.empty((0, n_features)), np.empty(0, int), 0)

    @classmethod
    def of(cls, means: Floats, places: Ints, fold: int) -> "Examples":
        return cls(len(means), means, places, np.full(len(means), fold))

    def __add__(self, other: "Examples") -> "Examples":
        if not other.count:
            return self
        means = np.concatenate([self.means, other.means])
        places = np.concatenate([self.places, other.places])
        folds = np.concatenate([self.folds, other.folds])
        if len(means) > (size := min(MAX_ROWS, MAX_VALUES // means.shape[1])):
            # Multiples of the golden ratio spread evenly, and fall in step with no gait.
            kept = np.sort(np.argpartition(places * _GOLDEN % 1, size)[:size])
            means, places, folds = means[kept], places[kept], folds[kept]
        return Examples(self.count + other.count, means, places, folds)

    @property
    def weight(self) -> float:
        """How many rows each example stands for."""
        return self.count / len(self.means)
