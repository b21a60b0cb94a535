"""From held-out scores to the threshold that gives a chosen false-alarm rate."""

from dataclasses import dataclass

import numpy as np

from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints

MIN_PEAKS = 5
BINS_PER_OCTAVE = 64
OCTAVES = 32
EDGES = np.exp2(np.arange(-OCTAVES * BINS_PER_OCTAVE, OCTAVES * BINS_PER_OCTAVE) / BINS_PER_OCTAVE)


@dataclass(frozen=True, eq=False)
class Peaks:
    """A histogram of the largest score in each window. Histograms add exactly with ``+``.

    Attributes
    ----------
    counts : ndarray of int
        Number of peaks in each bin. Bins are 1% wide, and `EDGES` holds their upper ends.
    n_rows : int
        Number of scores that the windows covered.

    Examples
    --------
    >>> scores = np.abs(np.random.default_rng(0).standard_normal(20_000))
    >>> peaks = Peaks.of(scores[:5000]) + Peaks.of(scores[5000:])
    >>> round(peaks.threshold(0.01), 1)
    2.6
    """

    counts: Ints
    n_rows: int

    @classmethod
    def of(cls, scores: Floats, window: int = 1) -> "Peaks":
        """Summarise non-negative `scores`, skipping NaN. One alarm lasts about `window` rows."""
        scores = scores[~np.isnan(scores)]
        peaks = np.maximum.reduceat(scores, np.arange(0, len(scores), window))
        bins = np.searchsorted(EDGES[:-1], peaks)
        return cls(np.bincount(bins, minlength=len(EDGES)), len(scores))

    def __add__(self, other: "Peaks") -> "Peaks":
        return Peaks(self.counts + other.counts, self.n_rows + other.n_rows)

    @property
    def highest(self) -> float:
        return float(EDGES[self.counts > 0].max(initial=0))

    @property
    def median(self) -> float:
        return float(EDGES[np.searchsorted(self.counts.cumsum(), self.counts.sum() / 2)])

    def threshold(self, false_alarm_rate: float) -> float:
        """The score that new data exceeds `false_alarm_rate` times per row.

        Above the k-th highest peak the tail is taken to be exponential, which reaches rates too
        low to have been observed. Averaging over its unknown scale gives the chance
        ``(1 + e / S) ** -k`` of an excess above e, where S is the sum of those seen, so a short
        recording gets a wider margin than a long one.
        """
        n_peaks = int(self.counts.sum())
        if n_peaks < MIN_PEAKS:
            raise InputError(
                f"Setting an alarm takes at least {MIN_PEAKS} held-out scores; there are {n_peaks}."
            )
        expected = false_alarm_rate * self.n_rows
        # The nearer the data comes to the rate, the less of the tail needs a model.
        n_tail = int(max(min(40 / (1 + expected), n_peaks / 2), min(2 * expected, n_peaks - 1)))
        counts, heights = self.counts[::-1], EDGES[::-1]
        rank = np.cumsum(counts)
        base = heights[np.searchsorted(rank, n_tail + 1)]
        # A rare glitch must not deafen the alarm: the highest peaks count only as "at least
        # as high as the next one", which leaves the estimate unbiased.
        n_censored = (n_tail + 4) // 8
        cap = heights[np.searchsorted(rank, n_censored + 1)]
        total = counts @ (heights.clip(base, cap) - base)
        excess = total * (((n_tail + 1) / expected) ** (1 / (n_tail - n_censored)) - 1)
        return float(base + max(excess, 0.0))
