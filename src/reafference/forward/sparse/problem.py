"""Eq. 2: transitions shared out among the actions, and non-negative least squares for each."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from reafference.forward.frames import typical_rows
from reafference.forward.pairing.transitions import Transitions
from reafference.forward.sparse.actions import Actions, Knots
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.nnls import nnls
from reafference.numerics.parallel import ordered_map

# A knot in a corner that the robot seldom visits borrows the nearest samples at a low weight.
_FEWEST_SAMPLES = 48
_BORROWED_WEIGHT = 0.05

# In four dimensions, smaller weights make up much of the work and change next to nothing.
_SLIGHT_WEIGHT = 0.025

_ROWS_PER_BLOCK = 1024
# A pixel that moves has a few sources. One that shows only noise would gather hundreds, slowly.
_MOST_SOURCES = 32


def live_pixels(before: NDArray[Any], after: NDArray[Any]) -> Bools:
    """Which pixels ever change."""
    live = (before[:: len(before) // 16 + 1] != before[0]).any(axis=0)
    for frames in (before, after):
        unsure = np.flatnonzero(~live)
        live[unsure] = (np.take(frames, unsure, axis=1) != before[0, unsure]).any(axis=0)
    return live


@dataclass(frozen=True, eq=False)
class Share:
    """The weighted samples of one action. It refers to all frames, but pickles only its own."""

    before: NDArray[Any]
    after: NDArray[Any]
    rows: Ints
    weights: Floats

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.before[self.rows], self.after[self.rows]
        return Share, (*own, np.arange(len(self.rows)), self.weights)


@dataclass(frozen=True, eq=False)
class Problem(Transitions):
    """Flat transitions with checked commands, shared out among the actions of a `space`."""

    space: Actions | Knots
    resting: Floats | None
    #: What a `Probe` scored for these, if one has.
    probe_error: float | None = None

    @cached_property
    def live(self) -> Bools:
        return live_pixels(self.before, self.after)

    @property
    def n_actions(self) -> int:
        return len(self.space.values)

    @cached_property
    def corners(self) -> tuple[Ints, Floats]:
        """The actions that answer for each sample and their weights, both (samples, corners)."""
        return self.space.locate(self.commands)

    @cached_property
    def scale(self) -> float:
        """The root mean square of the frames, less their resting values."""
        frames = typical_rows(self.before, 256) - (0 if self.resting is None else self.resting)
        return float(np.sqrt(np.square(frames).mean())) or 1.0

    def scaled(self, frames: NDArray[Any], dtype: type) -> Floats:
        """Rows of `before` or `after`, less the resting values, in units of `scale`."""
        frames = frames if self.resting is None else frames - self.resting
        scaled = np.multiply(frames, 1 / self.scale, dtype=np.result_type(frames, dtype))
        return scaled.astype(dtype, copy=False)

    def members(self, rows: Ints) -> list[tuple[Ints, Floats]]:
        """For each action, those of `rows` that it answers for, and its weight in them."""
        index, weight = self.corners[0][rows], self.corners[1][rows]
        place, corner = np.nonzero(weight)
        actions = index[place, corner]
        order = actions.argsort(kind="stable")
        rows, weight = rows[place[order]], weight[place, corner][order]
        edges = [0, *np.bincount(actions, minlength=self.n_actions).cumsum().tolist()]
        return [(rows[start:end], weight[start:end]) for start, end in pairwise(edges)]

    def shares(self, rows: Ints | None = None) -> list[Share]:
        """What each action learns from, among the rising `rows` or all samples."""
        rows = np.arange(len(self.before)) if rows is None else rows
        members = self.members(rows)
        if isinstance(self.space, Knots):
            step = (self.space.high - self.space.low) / self.space.shape
            step[step == 0] = 1
            commands = self.commands[rows] / step
            for knot, (own, weights) in enumerate(members):
                if np.count_nonzero(weights >= _BORROWED_WEIGHT) < _FEWEST_SAMPLES:
                    gaps = commands - self.space.values[knot] / step
                    count = min(_FEWEST_SAMPLES, len(rows))
                    nearest = np.vecdot(gaps, gaps).argpartition(count - 1)[:count]
                    merged = np.zeros(len(rows))
                    merged[rows.searchsorted(own)] = weights
                    merged[nearest] = np.maximum(merged[nearest], _BORROWED_WEIGHT)
                    own, weights = rows, merged
                members[knot] = own[weights > _SLIGHT_WEIGHT], weights[weights > _SLIGHT_WEIGHT]
        return [Share(self.before, self.after, *own) for own in members]


def solve_actions(
    shares: list[Share], resting: Floats | None, n_jobs: int | None
) -> list[sparse.csr_array]:
    """Each action's predictor, of shape (pixels, pixels): after ≈ predictor @ before."""
    level = np.float64(0) if resting is None else resting
    return list(ordered_map(partial(_solve_action, level, level), shares, n_jobs))


def solve_with_offsets(
    shares: list[Share], n_jobs: int | None
) -> tuple[list[sparse.csr_array], Floats]:
    """The same with an offset of either sign: after ≈ predictor @ before + offset."""
    predictors, offsets = zip(*ordered_map(_solve_around_means, shares, n_jobs), strict=True)
    return list(predictors), np.array(offsets)


def _solve_around_means(share: Share) -> tuple[sparse.csr_array, Floats]:
    weights = share.weights / share.weights.sum()
    before, after = (
        sum(weights[block] @ frames[share.rows[block]] for block in _blocks(share))
        for frames in (share.before, share.after)
    )
    predictor = _solve_action(before, after, share)
    return predictor, after - predictor @ before


def _solve_action(level_before: Any, level_after: Any, share: Share) -> sparse.csr_array:
    parts = (_products(share, level_before, level_after, block) for block in _blocks(share))
    gram, cross = next(parts)
    for more_gram, more_cross in parts:
        gram += more_gram
        cross += more_cross
    return nnls(gram, cross, _MOST_SOURCES)


def _blocks(share: Share) -> list[slice]:
    starts = range(0, max(len(share.rows), 1), _ROWS_PER_BLOCK)
    return [slice(start, start + _ROWS_PER_BLOCK) for start in starts]


def _products(
    share: Share, level_before: Any, level_after: Any, block: slice
) -> tuple[Floats, Floats]:
    rows, roots = share.rows[block], np.sqrt(share.weights[block, None])
    before = (share.before[rows] - level_before) * roots
    after = (share.after[rows] - level_after) * roots
    # NumPy computes half of XᵀX and mirrors it, which costs more than it saves on few rows.
    same = before if len(rows) > 256 else before.copy()
    return before.T @ same, after.T @ before
