"""A guided filter's weights: a ridge toward a generic smoother, then limits on a step."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from reafference.filters.guided.goal import Goal
from reafference.filters.guided.search import Exponents, Folds, Search
from reafference.filters.guided.terms import Terms, write_terms
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.constrained import nearest_within
from reafference.numerics.products import mirrored, signal_buffer

RISE_PERIODS = 0.6
# A little inside the promised 90% and 15%, which then hold between the ages that are checked.
_RISEN, _OVERSHOOT, _UNDERSHOOT = 0.904, 0.135, 0.1
# A speed is so much noisier than a position that the same limit would cost a fifth of the gain.
_SPEED_OVERSHOOT = 0.48
# The limits cannot hold an equality, so a constant speed's last error is scaled away afterwards.
_SPEED_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class TargetMix:
    """One signal, as a `mix` of the terms' channels in their units, or of those channels' speeds.

    `goal` says which. A `step_size` of 0 sets no limits on the step response.
    """

    goal: Goal
    mix: Floats
    step_size: float

    @property
    def own(self) -> Bools:
        return self.mix != 0


@dataclass(frozen=True, eq=False)
class Solver:
    """`grams` are as `Passes.grams` gives them."""

    terms: Terms
    grams: list[Floats]
    goal: Goal

    def weights(self, index: int, signal: TargetMix, relevance: Floats) -> tuple[Floats, Exponents]:
        """One signal's weights on all the terms, and the penalties that won.

        Of the other channels, those of no `relevance` get no weight.
        """
        terms, own = self.terms, signal.own
        channels = np.flatnonzero(own | (relevance > 0))
        used = np.r_[self._lags_of(channels), terms.n_lags : len(terms)]
        penalty, smoother = _generic(tuple(terms.edges), signal.goal)
        search = Search(
            folds=self._folds(tuple(used.tolist())),
            signal=index,
            prior=np.kron(signal.mix[channels], smoother),
            lag_penalty=penalty,
            own=own[channels],
            relevance=np.where(own, 1, relevance)[channels],
        )
        weights = np.zeros(len(terms))
        weights[used], exponents = search.run()
        if signal.step_size:
            rows, low, high = self._step_limits(signal)
            metric = search.metric(exponents)
            weights[used] = nearest_within(weights[used], metric, rows[:, used], low, high)
            if signal.goal.derivative:
                weights /= rows[-1] @ weights
        return weights, exponents

    def plain_gain(self, index: int, signal: TargetMix) -> float:
        """The α of the signal's best exponential average, among those that are as quick."""
        slowest = (1 - _RISEN) ** (1 / (_deadline(self.goal.period) + 1))
        keeps = slowest ** np.geomspace(1, 8 * self.goal.period, 40)[:, None]
        on_boxes = -np.diff(keeps ** self.terms.edges[1:])
        if signal.goal.derivative:
            on_boxes /= -(on_boxes @ self.terms.ages)[:, None] / self.goal.rate
        lags = self._n_signals + self._lags_of(np.flatnonzero(signal.own))
        weights = np.kron(signal.mix[signal.own], on_boxes)
        among = mirrored(np.sum([gram[np.ix_(lags, lags)] for gram in self.grams], axis=0))
        cross = sum(gram[index, lags] for gram in self.grams)
        return float(1 - keeps[np.vecdot(weights @ among - 2 * cross, weights).argmin(), 0])

    def _lags_of(self, channels: Ints) -> Ints:
        return (channels[:, None] * self.terms.n_boxes + np.arange(self.terms.n_boxes)).ravel()

    @property
    def _n_signals(self) -> int:
        return len(self.grams[0]) - len(self.terms)

    @cached_property
    def _last_folds(self) -> dict[tuple[int, ...], Folds]:
        return {}

    def _folds(self, used: tuple[int, ...]) -> Folds:
        """Signals in a row that use the same terms share the work on them."""
        if used not in self._last_folds:
            grams, n_signals = self.grams, self._n_signals
            if len(used) < len(self.terms):
                kept = np.r_[:n_signals, np.add(used, n_signals)]
                grams = [gram[np.ix_(kept, kept)] for gram in grams]
            self._last_folds.clear()
            n_lags = len(used) - (len(self.terms) - self.terms.n_lags)
            self._last_folds[used] = Folds(grams, n_signals, n_lags)
        return self._last_folds[used]

    def _step_limits(self, signal: TargetMix) -> tuple[Floats, Floats, Floats]:
        """Rows and limits, ``low <= rows @ weights <= high``, for a step up and one down."""
        ages, terms = self._step_ages, self.terms
        low = np.where(ages < _deadline(self.goal.period), -_UNDERSHOOT, _RISEN)
        high = np.full(len(ages), 1 + _OVERSHOOT)
        if signal.goal.derivative:
            shape = np.arange(terms.edges[-1] + 1) / self.goal.rate
            high[:] = 1 + _SPEED_OVERSHOOT
            low[-1], high[-1] = 1 - _SPEED_TOLERANCE, 1 + _SPEED_TOLERANCE
        else:
            shape = np.minimum(np.arange(terms.edges[-1] + 1), 1)
            low, high = low - 1, high - 1  # The newest sample gives the whole step at once.
        step = np.zeros(terms.channels[-1] + 1)
        step[terms.channels] = (
            terms.units * signal.mix * signal.step_size / (signal.mix @ signal.mix)
        )
        sums = terms.running_sums(np.outer(shape, step))
        factors, rows = signal_buffer(terms.n_factors, len(ages)), []
        for sign in (1, -1):
            terms.write_factors(sign * sums, ages + 1, factors)
            found = np.empty((len(terms), len(ages)))
            write_terms(factors, factors, terms.n_hidden, 0.0, sign / signal.step_size, found)
            rows.append(found.T)
        return np.vstack(rows), np.tile(low, 2), np.tile(high, 2)

    @cached_property
    def _step_ages(self) -> Ints:
        edges = self.terms.edges
        evenly = np.linspace(0, edges[-1] - 1, 150).astype(int)
        return np.unique(np.concatenate([evenly, edges[1:] - 1, [_deadline(self.goal.period)]]))


@lru_cache(maxsize=2)
def _generic(box_edges: tuple[int, ...], goal: Goal) -> tuple[Floats, Floats]:
    """The penalty on one channel's lags, and the weights that it pulls toward.

    Those weights come closest to the goal on plain coloured noise, so a log that teaches nothing
    still gives a good filter. Straying from them costs more for older lags.
    """
    edges, period = np.array(box_edges), goal.period
    frequencies = np.geomspace(0.01 / period, np.pi, 1000)
    power = frequencies / (1 + (frequencies * period / 10) ** 2)
    power /= power.sum()
    delays = np.exp(-1j * np.outer(edges[1:], frequencies))
    lags = np.diff(delays, axis=0) / np.outer(np.diff(edges[1:]), delays[0] - 1) - 1
    gram = ((lags * power) @ lags.conj().T).real
    missing = goal.response(frequencies) - (not goal.derivative)
    cross = (lags.conj() @ (power * missing)).real
    ages = (edges[1:-1] + edges[2:]) / (2 * period)
    return 3 * gram + np.diag(0.2 + ages / 0.6), np.linalg.solve(gram, cross)


def _deadline(period: float) -> int:
    """The age by which a step has been followed. The sample of age 0 counts as one."""
    return max(int(RISE_PERIODS * period) - 1, 0)
