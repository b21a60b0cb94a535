"""A graph that is given by its edge weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints, unmasked
from reafference.numerics.moments import Moments
from reafference.numerics.parallel import ordered_map
from reafference.numerics.polynomial import count_terms, expand, term_products
from reafference.sfa.statistics import SlownessStatistics

_BLOCK_VALUES = 2**20

Edges: TypeAlias = Floats | csr_array


@dataclass(frozen=True, eq=False)
class EdgeGraph:
    """``edges[i, j]`` is the weight γᵢⱼ of the edge from row i to row j."""

    edges: Edges
    kind = "given"

    @classmethod
    def of(cls, edge_weights: ArrayLike, n_rows: int) -> "EdgeGraph":
        is_sparse = issparse(edge_weights)
        edges = csr_array(edge_weights) if is_sparse else np.asarray(unmasked(edge_weights))
        if edges.shape != (n_rows, n_rows):
            raise InputError(
                f"edge_weights must be an array or a sparse matrix of shape ({n_rows}, {n_rows}), "
                f"with an entry for each pair of rows, not {edges.shape}."
            )
        return cls(edges)

    def n_determined(self, weights: Floats | None) -> None:
        """Edges may determine any number of features."""

    def statistics(
        self,
        values: Floats,
        center: Floats,
        degree: int,
        n_jobs: int | None,
        weights: Floats | None,
    ) -> SlownessStatistics:
        """Σ γᵢⱼ (hᵢ − hⱼ)(hᵢ − hⱼ)ᵀ = Σ dᵢ hᵢhᵢᵀ − C − Cᵀ, where C = Σ γᵢⱼ hᵢhⱼᵀ.

        dᵢ is the weight of all edges from and to row i. An edge costs one addition for each term.
        """
        edges = self.edges
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            values, edges, weights = values[kept], edges[kept][:, kept], weights[kept]
        blocks = _blocks(values, edges, count_terms(len(center), degree))
        crossed, degrees = np.zeros(1), np.zeros(len(values))
        for share in ordered_map(partial(_share, center, degree), blocks, n_jobs):
            crossed = crossed + share.crossed
            degrees[share.rows] += share.leaving
            degrees[share.neighbours] += share.arriving
        if not degrees.any():
            raise InputError("The weights of all edges or all rows are zero, so nothing is joined.")
        changes = term_products(values, center, degree, degrees) - crossed - crossed.T
        return SlownessStatistics(
            terms=Moments.from_products(term_products(values, center, degree, weights)),
            changes=changes[1:, 1:],
            change_weight=crossed[0, 0],
            n_rows=len(values),
            n_changes=int(np.count_nonzero(degrees)) - 1,
        )


class _Share(NamedTuple):
    """A block's part of C, and the weight that leaves each row and reaches each neighbour."""

    crossed: Floats
    rows: slice
    leaving: Floats
    neighbours: Ints | slice
    arriving: Floats


class _EdgeBlock(NamedTuple):
    """The `edges` from some `rows` to their `neighbours`, and the values at both ends."""

    rows: slice
    neighbours: Ints | slice
    edges: Edges
    heads: Floats
    tails: Floats


def _blocks(values: Floats, edges: Edges, n_terms: int) -> Iterator[_EdgeBlock]:
    if isinstance(edges, np.ndarray):
        size = max(_BLOCK_VALUES // len(values), 512)
    else:
        size = max(_BLOCK_VALUES * len(values) // (n_terms * max(edges.nnz, len(values))), 512)
    for start in range(0, len(values), size):
        rows = slice(start, start + size)
        some = edges[rows]
        if isinstance(some, np.ndarray):
            yield _EdgeBlock(rows, slice(None), some, values[rows], values)
        else:
            neighbours, columns = np.unique(some.indices, return_inverse=True)
            some = csr_array((some.data, columns, some.indptr), (some.shape[0], len(neighbours)))
            yield _EdgeBlock(rows, neighbours, some, values[rows], values[neighbours])


@np.errstate(invalid="ignore", over="ignore")
def _share(center: Floats, degree: int, block: _EdgeBlock) -> _Share:
    edges = block.edges.astype(float, copy=False)
    arriving = np.ones(len(block.heads)) @ edges
    if (edges.size and edges.min() < 0) or not np.isfinite(arriving).all():
        raise InputError("edge_weights must be finite and at least 0.")
    gathered = edges @ expand(block.tails, center, degree)
    crossed = expand(block.heads, center, degree).T @ gathered
    return _Share(crossed, block.rows, gathered[:, 0], block.neighbours, arriving)
