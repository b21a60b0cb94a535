"""What the marks say of each row, and how the recordings are dealt into folds."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from reafference.alarms.estimator import margin_rows, marked_down, rows_to
from reafference.core.corpus import Block, Corpus, Result, add_each
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.folds import NEVER_HELD_OUT, dealt_folds
from reafference.numerics.moments import Moments

N_FOLDS = 6
WARM_UP_SECONDS, EPISODE_SECONDS, JUST_DOWN_SECONDS = 0.4, 3.0, 0.15


def over_marks(
    corpus: Corpus,
    work: Callable[[Block], Result],
    rate: float,
    merge: Callable[[Result, Result], Result] = operator.add,
) -> Result:
    """`Corpus.reduce`, with the context that the marks and the predictors need."""
    margin = margin_rows(rate)
    return corpus.reduce(work, 2 * margin + 3, margin + 1, merge)


def warm_up_rows(rate: float) -> int:
    return max(round(WARM_UP_SECONDS * rate), 3)


def episode_rows(rate: float, n_rows: int) -> int:
    """How long a stumble lasts: alarms within it count as one."""
    return max(min(round(EPISODE_SECONDS * rate), n_rows // 50), 1)


@dataclass(frozen=True, eq=False)
class Marks:
    """For each row of a block. The flags are true only for its own rows after the warm-up.

    Attributes
    ----------
    onsets : ndarray of bool
        The first row of each fall. Marks that flicker within the margin belong to one fall.
    near, normal : ndarray of bool
        The rows on the way to a fall or just down, and those well away from any.
    until : ndarray
        Seconds until the next fall: 0 where the robot is just down, and infinite unless `near`.
    """

    onsets: Bools
    near: Bools
    normal: Bools
    until: Floats

    @classmethod
    def of(cls, block: Block, rate: float) -> "Marks":
        if block.y is None:
            raise InputError("FallPredictor requires y to be passed: true where the robot is down.")
        down, margin = marked_down(_columns(block)[0]), margin_rows(rate)
        is_own = np.zeros(len(down), bool)
        is_own[max(block.start, warm_up_rows(rate) - 1) : block.stop] = True
        if not down.any():
            return cls(down, down, is_own, np.full(len(down), np.inf))
        since_down, until_down = rows_to(down)
        onsets = down & (np.append(np.inf, since_down[:-1]) >= margin)
        onsets[: warm_up_rows(rate)] = False
        since, until = rows_to(onsets)
        until[since <= JUST_DOWN_SECONDS * rate] = 0
        until[until > margin] = np.inf
        normal = np.minimum(since_down, until_down) > margin
        return cls(is_own & onsets, is_own & (until <= margin), is_own & normal, until / rate)


@dataclass(frozen=True, eq=False)
class Census:
    """The corpus in stretches, none of which spans two recordings, subjects or folds.

    Attributes
    ----------
    starts, recordings, folds : (stretches,) int
        Each one's first row in the corpus, the number of its recording, and its fold.
    calm : (recordings,) bool
        Those with no mark, and some rows to judge.
    n_falls, n_near, n_normal : int
        Sums of the `Marks`.
    falling : Moments
        Of the channels, in the last moments before each fall.
    """

    starts: Ints
    recordings: Ints
    folds: Ints
    calm: Bools
    n_falls: int
    n_near: int
    n_normal: int
    falling: Moments

    @classmethod
    def of(cls, corpus: Corpus, rate: float) -> "Census":
        """A second column of the corpus's `y` numbers the subjects, people or robots."""
        found, falling = over_marks(corpus, partial(_count, rate, corpus.n_rows), rate, add_each)
        starts, begins, sixths, subjects, n_marked, falls, near, normal = np.hstack(found)
        recordings = np.cumsum(begins).astype(np.int64) - 1
        calm = (np.bincount(recordings, n_marked) == 0) & (np.bincount(recordings, normal) > 0)
        for units in (subjects, recordings, sixths):
            folds = _folds(units, falls)
            if normal[folds != NEVER_HELD_OUT].sum() > normal.sum() / 2:
                break
        n_falls, n_near, n_normal = (int(counts.sum()) for counts in (falls, near, normal))
        starts = starts.astype(np.int64)
        return cls(starts, recordings, folds, calm, n_falls, n_near, n_normal, falling)

    def stretch_at(self, positions: Ints) -> Ints:
        return np.searchsorted(self.starts, positions, "right") - 1

    def parts(self, block: Block) -> Iterator[tuple[int, slice]]:
        """The block's own rows, with the number of each one's stretch."""
        first, stop = np.searchsorted(self.starts, [block.position, block.stop + block.shift])
        bounds = [*(self.starts[first:stop] - block.shift), block.stop]
        return enumerate(map(slice, bounds, bounds[1:]), first)


def _columns(block: Block) -> Floats:
    return np.atleast_2d(block.y.T)


def _count(rate: float, n_rows: int, block: Block) -> tuple[list[Floats], Moments]:
    """Figures (8, stretches), in the order in which `Census.of` reads them, and `falling`."""
    marks, own = Marks.of(block, rate), slice(block.start, block.stop)
    down, *others = _columns(block)
    positions = block.position + np.arange(block.stop - block.start)
    sixths = positions * N_FOLDS // n_rows
    subjects = others[0][own] if others else np.zeros(len(positions))
    is_new = np.append(block.start == 0, subjects[1:] != subjects[:-1])
    firsts = np.flatnonzero(np.append(True, sixths[1:] != sixths[:-1]) | is_new)
    flags = down >= 0.5, marks.onsets, marks.near, marks.normal
    counts = [np.add.reduceat(each[own], firsts, dtype=np.int64) for each in flags]
    labels = [each[firsts] for each in (positions, is_new, sixths, subjects)]
    falling = Moments.of(block.values[marks.near & (marks.until <= JUST_DOWN_SECONDS)])
    return [np.array([*labels, *counts], float)], falling


def _folds(units: Floats | Ints, falls: Floats) -> Ints:
    """Neighbouring units stay together; those with falls, and those without, are spread evenly."""
    _, firsts, numbers = np.unique(units, return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(firsts))[numbers]
    return dealt_folds((np.bincount(numbers, falls) > 0).astype(np.intp), N_FOLDS, N_FOLDS)[numbers]
