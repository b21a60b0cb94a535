"""What one pass over a corpus shows of how each channel changes. NumPy alone, for `inspect`."""

from dataclasses import dataclass, field, fields

import numpy as np

from reafference.core.channels.kinds import calm_rows, rest_rows
from reafference.core.corpus import Block
from reafference.numerics.arrays import Floats

N_PARTS = 32
# Unevenly spaced, so that they do not keep step with a gait or a recurring glitch.
_SAMPLE_PLACES = (np.arange(256) + np.arange(256) ** 2 * 0.618 % 1) / 256
_PACE_AGES = np.arange(8)


def _two_lowest(a: Floats, b: Floats) -> Floats:
    both = np.vstack([a, b])
    lowest = both.min(axis=0)
    return np.array([lowest, np.where(both > lowest, both, np.inf).min(axis=0)])


def _joined(a: Floats, b: Floats) -> Floats:
    """The first row of `b` is there only in case the corpus has no other."""
    return np.vstack([a, b[1:]])


_LEAST, _MOST = {"merge": np.minimum}, {"merge": np.maximum}


@dataclass(frozen=True, eq=False)
class Survey:
    """Figures for each channel, which merge with ``+``. A rest is a long run of equal values.

    Attributes
    ----------
    lowest, highest : (2, n_channels)
        The extreme value and, if that is a whole number, the next different one.
    dead_band : (n_channels,)
        The smallest magnitude but 0, if there are zeros; else inf.
    narrowest : (n_channels,)
        The smallest range within `calm_rows`.
    stopping_pace : (2, n_channels)
        The highest pace at which a rest began: at any value but 0, and at 0. The pace is the last
        step, or half the pace before.
    rests : (3, n_channels)
        The number of rests that ended, and the sums of their lengths and of the squares of these.
    parts, part_rows : (N_PARTS, n_channels), (N_PARTS,)
        Sums over equal, consecutive parts of the corpus.
    sample, sample_steps : (rows, n_channels)
        Some rows from all over the corpus, and the size of the step to each.
    """

    lowest: Floats = field(metadata={"merge": _two_lowest})
    highest: Floats = field(metadata={"merge": lambda a, b: -_two_lowest(-a, -b)})
    dead_band: Floats = field(metadata=_LEAST)
    narrowest: Floats = field(metadata=_LEAST)
    smallest_step: Floats = field(metadata=_LEAST)
    largest_step: Floats = field(metadata=_MOST)
    longest_still: Floats = field(metadata=_MOST)
    stopping_pace: Floats = field(metadata=_MOST)
    sample: Floats = field(metadata={"merge": _joined})
    sample_steps: Floats = field(metadata={"merge": _joined})
    n_changes: Floats
    resting_rows: Floats
    rests: Floats
    parts: Floats
    part_rows: Floats

    @classmethod
    def of(cls, rate: float | None, n_rows: int, block: Block) -> "Survey":
        """The survey of a block with one row of past, in a corpus of `n_rows`."""
        signals, shift = block.values.T.copy(), block.shift
        edges = (np.arange(N_PARTS + 1) * n_rows // N_PARTS - shift).clip(block.start, block.stop)
        part_rows, parts = np.diff(edges), np.zeros((N_PARTS, len(signals)))
        parts[part_rows > 0] = np.add.reduceat(signals, edges[:-1][part_rows > 0], axis=1).T
        rows = (_SAMPLE_PLACES * n_rows).astype(int) - shift
        rows = np.append(block.start, rows[(rows > block.start) & (rows < block.stop)])
        # The step to each row. The first, and one past the last, end any run.
        steps = np.full((len(signals), signals.shape[1] + 1), np.nan)
        inner = steps[:, 1:-1]
        np.abs(np.subtract(signals[:, 1:], signals[:, :-1], out=inner), out=inner)
        return cls(
            **_extremes(signals, calm_rows(rate)),
            **_runs(signals, steps, rest_rows(rate), block.start),
            largest_step=inner.max(axis=1, initial=0),
            sample=block.values[rows],
            sample_steps=np.nan_to_num(steps[:, rows].T),
            smallest_step=_least_positive(steps),
            parts=parts,
            part_rows=part_rows,
        )

    def __add__(self, other: "Survey") -> "Survey":
        merges = {each.name: each.metadata.get("merge", np.add) for each in fields(self)}
        return Survey(*(merge(getattr(self, n), getattr(other, n)) for n, merge in merges.items()))

    @property
    def n_rows(self) -> int:
        return int(self.part_rows.sum())

    @property
    def span(self) -> Floats:
        return self.highest[0] - self.lowest[0]


def _extremes(signals: Floats, window: int) -> dict[str, Floats]:
    n_channels, n_rows = signals.shape
    starts = np.arange(0, n_rows, window)
    lows, highs = (
        extreme.reduceat(signals, starts, axis=1) for extreme in (np.minimum, np.maximum)
    )
    low, high = lows.min(axis=1), highs.max(axis=1)
    zero = np.where((signals == 0).any(axis=1), 0, np.nan)
    gaps = np.full((3, n_channels), np.inf)
    for gap, value in zip(gaps, (low, high, zero), strict=True):
        for channel in np.flatnonzero(value == np.rint(value)):
            gap[channel] = _least_positive(abs(signals[channel] - value[channel]))
    return {
        "lowest": np.array([low, low + gaps[0]]),
        "highest": np.array([high, high - gaps[1]]),
        "dead_band": gaps[2],
        "narrowest": (highs - lows)[:, : n_rows // window].min(axis=1, initial=np.inf),
    }


def _runs(signals: Floats, steps: Floats, shortest_rest: int, start: int) -> dict[str, Floats]:
    """The figures on runs of equal values. Of the rows, the first `start` are context."""
    n_channels, width = steps.shape
    repeats = (steps == 0).ravel()
    firsts, lasts = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2).T
    channels, rows = np.divmod(firsts, width)
    n_changes = width - 2 - np.bincount(channels, lasts - firsts, n_channels)
    lengths, longest = lasts - firsts + (rows >= start), np.ones(n_channels, np.int64)
    np.maximum.at(longest, channels, lengths)

    are_rests = lengths >= shortest_rest
    channels, rows, lengths, lasts = (each[are_rests] for each in (channels, rows, lengths, lasts))
    before = np.nan_to_num(steps[channels[:, None], (rows[:, None] - _PACE_AGES).clip(0)])
    paces, at_zero = np.zeros((2, n_channels)), (signals[channels, rows] == 0).astype(int)
    np.maximum.at(paces, (at_zero, channels), (before / 2**_PACE_AGES).max(axis=1))
    ended = lasts % width < width - 2
    return {
        "n_changes": n_changes,
        "longest_still": longest,
        "stopping_pace": paces,
        "resting_rows": np.bincount(channels, lengths, n_channels),
        "rests": np.array(
            [np.bincount(channels, ended * lengths**k, n_channels) for k in range(3)]
        ),
    }


def _least_positive(magnitudes: Floats) -> Floats:
    """Along the last axis, or inf; `magnitudes` are overwritten. Ten times as fast as a mask.

    As unsigned integers they keep their order, and less 1 a zero becomes the largest.
    """
    bits = magnitudes.view(np.uint64)
    bits -= 1
    least = bits.min(axis=-1, initial=int(np.array(np.inf).view(np.uint64)) - 1)
    return (least + np.uint64(1)).view(np.float64)
