"""Folds for cross-validation. Rows resemble their neighbours, so a fold is made of stretches."""

from itertools import pairwise

import numpy as np

from reafference.numerics.arrays import Ints

N_FOLDS = 5
NEVER_HELD_OUT = -1


def consecutive_folds(n_rows: int, n_folds: int = N_FOLDS) -> list[slice]:
    """Equal parts of the rows.

    >>> consecutive_folds(5, 2)
    [slice(0, 2, None), slice(2, 5, None)]
    """
    return [slice(*ends) for ends in pairwise(k * n_rows // n_folds for k in range(n_folds + 1))]


def dealt_folds(strata: Ints, n_folds: int = N_FOLDS, n_stretches: int = N_FOLDS) -> Ints:
    """Each row's fold: the rows of each stratum, in `n_stretches` stretches, are dealt out in turn.

    `strata` numbers each row's class from 0. The only row of a class is never held out.

    >>> dealt_folds(np.array([0, 0, 0, 0, 1, 2, 2]), n_folds=2, n_stretches=2)
    array([ 0,  0,  1,  1, -1,  0,  1])
    """
    rank, count = rank_within(strata)
    stretch = rank * np.minimum(count, n_stretches) // count
    return np.where(count > 1, stretch % n_folds, NEVER_HELD_OUT)


def rank_within(groups: Ints) -> tuple[Ints, Ints]:
    """For each row, how many earlier rows are of its group, and how many in all."""
    counts = np.bincount(groups)
    rank = np.empty(len(groups), np.intp)
    firsts = (counts.cumsum() - counts).repeat(counts)
    rank[groups.argsort(kind="stable")] = np.arange(len(groups)) - firsts
    return rank, counts[groups]
