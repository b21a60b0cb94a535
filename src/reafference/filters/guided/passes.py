"""The passes over the logs: which channels help, their slow components, and the Gram matrices.

Neighbouring rows say nearly the same, so long logs and high rates are read at a stride. The cost
of a fit then hardly depends on the rate.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reafference.core.corpus import Block, Corpus, add_each
from reafference.filters.guided.targets import Signals
from reafference.filters.guided.terms import Terms, write_terms
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.boxes import widening_edges
from reafference.numerics.eigen import slowest
from reafference.numerics.folds import N_FOLDS
from reafference.numerics.products import add_gram, mirrored, signal_buffer

# The rows that are enough for the weights, and for the rougher questions before them.
# However long the logs, ROWS_A_PERIOD are read in each period of the cutoff.
ROWS, ROUGH_ROWS, ROWS_A_PERIOD = 8192, 2048, 4
ROUGH_BOXES, ROUGH_RIDGE = 7, 0.01
HIDDEN_PERIODS = 1.0
# Keeps the slow components from being tiny differences of large terms.
HIDDEN_RIDGE = 33.0
# λ of the slowness penalty, for errors at the cutoff frequency.
SLOWNESS = 0.005
_PIECE = 256  # Buffers of so many rows stay in the cache.


@dataclass(frozen=True, eq=False)
class RoughFit:
    """A rough linear fit of every signal to every channel that it may use.

    Attributes
    ----------
    units : (channels,)
        How far a channel moves within the memory. Unlike its spread, this is blind to drift.
    power : (signals,)
        The mean square of what the terms have to add to each signal.
    contributions : (signals, channels)
        The variance that each channel adds.
    """

    units: Floats
    power: Floats
    contributions: Floats


@dataclass(frozen=True, eq=False)
class Passes:
    """Sums over `corpus`, for a filter of these `signals`."""

    corpus: Corpus
    signals: Signals

    def survey(self, std: Floats, allowed: Bools) -> RoughFit:
        """`allowed` (signals, channels) says which channels each signal may use."""
        n = self.corpus.n_channels
        edges = widening_edges(ROUGH_BOXES, self.signals.goal.memory)
        terms = Terms.lags(edges, np.arange(n), np.where(std > 0, std, 1.0))
        gather = partial(_rough_gram, terms, self.signals, self._stride(ROUGH_ROWS))
        sums = mirrored(self.corpus.reduce(gather, self._context, self._context))
        gram, lags = sums[:-1, :-1] / max(sums[-1, -1], 1), slice(terms.n_lags)
        moves = np.sqrt(np.diag(gram)[lags].reshape(n, -1).max(axis=1))
        moves = np.where(moves > 0, np.minimum(moves, 1), 1)
        scale = np.repeat(allowed.any(axis=0) / moves, terms.n_boxes)
        among = gram[lags, lags] * scale * scale[:, None]
        cross = gram[lags, terms.n_lags :] * scale[:, None]
        weights = np.linalg.solve(among + ROUGH_RIDGE * np.eye(len(among)), cross)
        by_channel = weights.reshape(n, terms.n_boxes, -1)
        own_grams = np.einsum("cicj->cij", among.reshape(n, terms.n_boxes, n, -1))
        contributions = (by_channel * (own_grams @ by_channel)).sum(axis=1).T
        return RoughFit(terms.units * moves, np.diag(gram)[terms.n_lags :], contributions * allowed)

    def with_components(self, terms: Terms, shared: Bools, ramped: Bools, n: int) -> Terms:
        """`terms` with the `n` slowest components of the recent lags of its `shared` channels.

        The components are zero while the `ramped` channels keep a constant speed.
        """
        if not shared.any():
            return terms
        period, edges = self.signals.goal.period, terms.edges
        edges = edges[: max(np.searchsorted(edges, HIDDEN_PERIODS * period + 1, "right"), 3)]
        recent = Terms.lags(edges, terms.channels[shared], terms.units[shared])
        gather = partial(_recent_products, recent, self._stride(ROUGH_ROWS))
        products, count = self.corpus.reduce(gather, past=int(edges[-1]), merge=add_each)
        B, A = (mirrored(upper) / max(count, 1) for upper in products)
        A += HIDDEN_RIDGE / period**2 * np.eye(len(A))
        ramps = np.kron(np.eye(shared.sum())[ramped[shared]], recent.ages)
        ramps /= np.linalg.norm(recent.ages)

        def without_ramps(columns: Floats) -> Floats:
            return columns - ramps.T @ (ramps @ columns)

        changes, values = (without_ramps(without_ramps(matrix).T) for matrix in (A, B))
        weights = without_ramps(slowest(changes, values, n).weights)
        n_hidden = weights.shape[1]
        projection = np.zeros((len(terms.channels), terms.n_boxes, n_hidden))
        projection[shared, : recent.n_boxes] = np.split(weights, shared.sum())
        return replace(terms, projection=projection.reshape(terms.n_lags, n_hidden))

    def grams(self, terms: Terms) -> list[Floats]:
        """B + λA of what is missing from each signal and of the terms, as upper triangles.

        There is one for each fold, which is a consecutive part of the corpus. They sum to the mean.
        """
        stride, n_rows = self._stride(ROWS), self.corpus.n_rows
        gather = partial(_fold_grams, terms, self.signals, stride, n_rows)
        found = self.corpus.reduce(gather, self._context, self._context, merge=_add_by_fold)
        return list(found.values())

    @property
    def _context(self) -> int:
        return self.signals.goal.reach + self.signals.goal.memory

    def _stride(self, n_rows: int) -> int:
        longest = int(self.signals.goal.period / ROWS_A_PERIOD)
        return max(min(self.corpus.n_rows // n_rows, longest), 1)


def _picked(block: Block, rows: slice, stride: int) -> list[Ints]:
    """One in `stride` of the block's `rows`, in pieces.

    A row's place within its stride varies, or a channel that is updated on every fourth row could
    be seen in one phase only. It depends on the row's place in the corpus, and not on the blocks.
    """
    shift = block.shift
    strides = np.arange((rows.start + shift) // stride, (rows.stop + shift) // stride + 1)
    golden_ratio = (np.sqrt(5) - 1) / 2
    picked = strides * stride + (strides * golden_ratio % 1 * stride).astype(np.int64) - shift
    picked = picked[(picked >= rows.start) & (picked < rows.stop)]
    return [picked[start : start + _PIECE] for start in range(0, len(picked), _PIECE)]


def _rough_gram(terms: Terms, signals: Signals, stride: int, block: Block) -> Floats:
    """Products of the terms, of what is missing from the signals, and of a last term of 1."""
    missing, sums = signals.missing(block), terms.running_sums(block.values)
    buffer = signal_buffer(len(terms) + missing.shape[1] + 1, _PIECE)
    buffer[-1], gram = 1, np.zeros((len(buffer), len(buffer)))
    known = signals.goal.known_among(slice(block.start, block.stop), len(block.values))
    for rows in _picked(block, known, stride):
        terms.write_factors(sums, rows, buffer)
        buffer[len(terms) : -1, : len(rows)] = missing[rows].T
        add_gram(buffer, len(rows), gram)
    return gram


def _recent_products(terms: Terms, stride: int, block: Block) -> tuple[Floats, int]:
    sums, products = terms.running_sums(block.values), np.zeros((2, len(terms), len(terms)))
    now, before = signal_buffer(len(terms), _PIECE), signal_buffer(len(terms), _PIECE)
    pieces = _picked(block, slice(block.start, block.stop), stride)
    for rows in pieces:
        terms.write_factors(sums, rows, now)
        terms.write_factors(sums, rows - 1, before)
        add_gram(now, len(rows), products[0])
        add_gram(np.subtract(now, before, out=before), len(rows), products[1])
    return products, sum(map(len, pieces))


def _fold_grams(
    terms: Terms, signals: Signals, stride: int, n_rows: int, block: Block
) -> dict[int, Floats]:
    missing, sums = signals.missing(block), terms.running_sums(block.values)
    n_signals = missing.shape[1]
    now, before = (signal_buffer(n_signals + terms.n_factors, _PIECE) for _ in range(2))
    sharpened = signal_buffer(n_signals + len(terms), _PIECE)
    # B + λA is the Gram matrix of u + κ u̇ where κ (κ + 1) = λ, so one product serves for both.
    kappa = np.sqrt(0.25 + SLOWNESS * (signals.goal.period / (2 * np.pi)) ** 2) - 0.5
    grams: dict[int, Floats] = {}
    for fold, own_rows in block.folds(N_FOLDS, n_rows):
        grams[fold] = np.zeros((len(sharpened), len(sharpened)))
        for rows in _picked(block, signals.goal.known_among(own_rows, len(block.values)), stride):
            for buffer, at in ((now, rows), (before, rows - 1)):
                buffer[:n_signals, : len(rows)] = missing[np.maximum(at, 0)].T
                terms.write_factors(sums, at, buffer[n_signals:])
            write_terms(now, before, terms.n_hidden, kappa, np.sqrt(stride / n_rows), sharpened)
            add_gram(sharpened, len(rows), grams[fold])
    return grams


def _add_by_fold(a: dict[int, Floats], b: dict[int, Floats]) -> dict[int, Floats]:
    return a | {fold: a[fold] + gram if fold in a else gram for fold, gram in b.items()}
