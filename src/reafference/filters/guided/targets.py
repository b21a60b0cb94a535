"""What a guided filter tracks: which signals, and what they are made of."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reafference.core.corpus import Block, Corpus
from reafference.filters.guided.goal import Goal
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.moments import Moments

# A mix of channels stands for a `y` if it misses no more than this share of its variance.
_FAITHFUL = 0.01
# A channel stays in a mix if the error is this many times larger without it.
_WORTHWHILE = 1.1


@dataclass(frozen=True, eq=False)
class Signals:
    """The signals to smooth: these `columns` of the channels, or else the corpus's `y`.

    Attributes
    ----------
    mixing : (1 + channels, signals)
        A signal is nearest to ``mixing[0] + x @ mixing[1:]``, which is its output at rest.
    differenced : (signals,)
        Where x is the channels' change per second, and not their value.
    faithful : (signals,)
        Where that mix is the signal, or nearly. Only then can a filter be held to it.
    """

    goal: Goal
    columns: list[int] | None
    mixing: Floats
    differenced: Bools
    faithful: Bools

    @classmethod
    def of_columns(cls, goal: Goal, columns: list[int], n_channels: int) -> "Signals":
        mixing, every = np.eye(n_channels + 1)[:, np.add(columns, 1)], np.ones(len(columns), bool)
        return cls(goal, columns, mixing, every & goal.derivative, every)

    @classmethod
    def of_y(cls, goal: Goal, corpus: Corpus, has_level: Bools) -> "Signals":
        """Regress `y` on the values of the channels that have a level, or on all their speeds.

        All are smoothed first, since noise in the channels would shrink the slope.
        """
        now, n = replace(goal, ahead=0.0), corpus.n_channels
        moments = corpus.reduce(partial(_smoothed_moments, now), now.reach, now.reach)
        n_signals = len(moments.mean) - 2 * n
        mixing, (differenced, faithful) = (
            np.zeros((1 + n, n_signals)),
            np.zeros((2, n_signals), bool),
        )
        for signal in range(n_signals):
            y = 2 * n + signal
            fits = [
                _regress(moments, among, y)
                for among in (np.flatnonzero(has_level), n + np.arange(n))
            ]
            slopes, missed = min(fits, key=lambda fit: fit[1])
            mixing[0, signal] = moments.mean[y] - slopes @ moments.mean
            mixing[1:, signal] = slopes[:n] + slopes[n : 2 * n]
            differenced[signal], faithful[signal] = slopes[n:].any(), missed <= _FAITHFUL
        return cls(goal, None, mixing, differenced, faithful)

    @property
    def on_values(self) -> Floats:
        """The weights (channels, signals) on the newest sample."""
        return self.mixing[1:] * ~self.differenced

    @property
    def own(self) -> Bools:
        """Which channels (signals, channels) each signal is made of."""
        return self.mixing[1:].T != 0

    def missing(self, block: Block) -> Floats:
        """The reference, less what the newest sample gives."""
        reference = self.goal.reference(
            block.y if self.columns is None else block.values[:, self.columns]
        )
        return reference - (self.mixing[0] + block.values @ self.on_values)


def _smoothed_moments(goal: Goal, block: Block) -> Moments:
    """Of the channels, their speeds and the reference."""
    channels = [replace(goal, derivative=speed).reference(block.values) for speed in (False, True)]
    rows = goal.known_among(slice(block.start, block.stop), len(block.values))
    return Moments.of(np.hstack([*channels, goal.reference(block.y)])[rows])


def _regress(moments: Moments, candidates: Ints, y: int) -> tuple[Floats, float]:
    """Slopes on the few `candidates` that explain column `y`, and the share that they miss."""
    std, slopes = moments.std, np.zeros(len(moments.mean))
    kept = candidates[std[candidates] > 0]
    while len(kept) and std[y]:
        both = np.append(kept, y)
        correlation = moments.covariance[np.ix_(both, both)] / np.outer(std[both], std[both])
        among, cross = correlation[:-1, :-1], correlation[:-1, -1]
        inverse = np.linalg.inv(among + 1e-12 * np.eye(len(kept)))
        weights = np.linalg.lstsq(among, cross, rcond=1e-12)[0]
        missed = max(1 - cross @ weights, 1e-12)
        losses = (inverse @ cross) ** 2 / np.diag(inverse)
        if losses.min() > (_WORTHWHILE - 1) * missed:
            slopes[kept] = weights * std[y] / std[kept]
            return slopes, missed
        kept = np.delete(kept, losses.argmin())
    return slopes, 1.0
