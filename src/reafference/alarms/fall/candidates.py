"""The two predictors of the urgency, each learned without each fold and then from all."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from math import ceil
from operator import iadd

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from reafference.alarms.alarm import rows_in
from reafference.alarms.circuit.wiring import Wiring
from reafference.alarms.fall.network import Network
from reafference.alarms.fall.sample import STRIDE_SECONDS, URGENCY_SECONDS, Sample
from reafference.alarms.fall.signals import View
from reafference.alarms.fall.training import BATCH, Layers, predict, train
from reafference.core.boxes.stage import Boxes
from reafference.core.stage import Chain, Stage
from reafference.core.volterra.stage import Volterra, weights_on_features
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.eigen import slowest
from reafference.numerics.folds import NEVER_HELD_OUT
from reafference.numerics.moments import Moments
from reafference.numerics.parallel import ordered_map
from reafference.numerics.polynomial import as_quadratic_forms, monomials, term_products

N_COMPONENTS, CLIP, SLOW_RIDGE, RIDGE = 40, 10.0, 1e-3, 300.0
# However long the calm stretches, falls make up this share of what the components describe.
FALLING_SHARE = 0.15
CALM_THINNING, QUADRATIC_ROWS = 4, 20_000
N_NETWORKS, FOLD_STEPS, FINAL_STEPS, MOST_EPOCHS = 3, 1300, 3000, 20
SMOOTHING_SECONDS = 0.05


@dataclass(frozen=True)
class Quadratic:
    """Ridge regression on the quadratic terms of the slowest components. Few falls suffice."""

    sample: Sample
    view: View
    folds: list[int]

    def held_out(self, fold: int) -> Stage:
        return self._stage(self._weights[fold])

    def final(self, threshold: float) -> Stage:
        return self._stage(self._weights[None] / threshold)

    def predictions(self, fold: int, rows: Ints) -> Floats:
        weights, z = self._weights[fold], self._components(rows)
        k = z.shape[1]
        form = as_quadratic_forms(weights[k + 1 :], k)[0]
        return weights[0] + np.einsum("ij,ij->i", z @ form + weights[1 : k + 1, 0], z)

    @cached_property
    def _projection(self) -> tuple[Floats, Floats]:
        """The weights (features, components) and bias that give slow signals of unit variance."""
        sample, stride = self.sample, ceil(len(self.sample.until) / (2 * QUADRATIC_ROWS))
        falling = np.flatnonzero(sample.until <= URGENCY_SECONDS)
        normal = np.flatnonzero(np.isinf(sample.until))[::stride]

        def mixed(values: Floats) -> Moments:
            a, b = (Moments.of(values[rows]) for rows in (falling, normal))
            a = a.weighted(FALLING_SHARE / max(a.count, 1))
            return a + b.weighted((1 - FALLING_SHARE) / b.count)

        means, changes = mixed(sample.short), mixed(sample.changes)
        speeds = changes.scatter + SLOW_RIDGE * np.diag(means.scatter.diagonal())
        projection = slowest(speeds, means.scatter, N_COMPONENTS).weights
        return projection, -means.mean @ projection

    def _components(self, rows: Ints) -> Floats:
        projection, bias = self._projection
        return (self.sample.short[rows] @ projection + bias).clip(-CLIP, CLIP)

    @cached_property
    def _products(self) -> dict[int | None, tuple[Floats, Floats]]:
        """For each fold, the weighted products of the components' terms, and with the urgency."""
        sample, found = self.sample, {}
        stride, urgency = ceil(len(sample.until) / (3 * QUADRATIC_ROWS)), sample.urgency
        weights = sample.weights * stride / STRIDE_SECONDS
        for fold in np.unique(sample.folds):
            rows = np.flatnonzero(sample.folds == fold)[::stride]
            z = self._components(rows)
            # Calm rows are most of a long log and much alike, so a few stand for the rest.
            is_calm = ((z**2).mean(axis=1) < 1) & np.isinf(sample.until[rows])
            kept = ~is_calm | (np.cumsum(is_calm) % CALM_THINNING == 1)
            shares = (weights[rows] * np.where(is_calm, CALM_THINNING, 1))[kept]
            z, first, second = z[kept], *monomials(z.shape[1], 2).factors.T
            with_one = np.c_[np.ones(len(z)), z]
            cross = (with_one.T * (shares * urgency[rows[kept]])) @ with_one
            found[fold] = term_products(z, np.zeros(z.shape[1]), 2, shares), cross[first, second]
        return found

    @cached_property
    def _weights(self) -> dict[int | None, Floats]:
        """Without each fold, and under None with all."""
        grams, crosses = zip(*self._products.values(), strict=True)
        gram, cross, k = np.zeros_like(grams[0]), sum(crosses), len(self._projection[1])
        np.fill_diagonal(gram, np.r_[1e-6, [RIDGE / 4] * k, [RIDGE] * (len(gram) - k - 1)])
        gram, rest, found = reduce(iadd, grams, gram), np.empty_like(gram), {}
        for fold in (*self.folds, None):
            its_gram, its_cross = self._products.get(fold, (0, 0))
            np.subtract(gram, its_gram, out=rest)
            factor = cho_factor(rest.T, lower=True, overwrite_a=True, check_finite=False)
            found[fold] = cho_solve(factor, cross - its_cross, check_finite=False)[:, None]
        return found

    def _stage(self, weights: Floats) -> Stage:
        (projection, bias), zeros = self._projection, np.zeros(self.view.signals.n_outputs)
        volterra = Volterra(
            edges=self.view.edges,
            center=zeros,
            initial=zeros,
            projection=weights_on_features(projection, len(zeros)),
            bias=bias,
            offset=weights[0],
            linear=None,
            hidden_linear=weights[1 : len(bias) + 1],
            quadratic=as_quadratic_forms(weights[len(bias) + 1 :], len(bias)),
            clip=CLIP,
        )
        return Chain((self.view.signals, volterra))


@dataclass(frozen=True, eq=False)
class _QuickNetwork:
    """Nearly what a network's stage gives, at a fraction of the cost: only every 40 ms."""

    view: View
    layers: Layers
    rate: float

    @property
    def n_samples(self) -> int:
        return int(self.view.edges[-1])

    def transform(self, values: Floats) -> Floats:
        stride = rows_in(2 * STRIDE_SECONDS, self.rate)
        rows = np.arange(0, len(values), stride)
        outputs = predict(self.layers, self.view.features(values, rows))
        smooth = _smoothing(self.rate / stride).transform(outputs[:, None])
        return smooth.repeat(stride, axis=0)[: len(values)]


Scorer = Stage | _QuickNetwork


@dataclass(frozen=True)
class SmallNetwork:
    """Two hidden layers on a longer past. It needs many falls, and then warns earlier.

    The folds are held out two at a time, which halves the work.
    """

    sample: Sample
    view: View
    folds: list[int]
    rate: float
    n_jobs: int | None

    def held_out(self, fold: int) -> Scorer:
        return _QuickNetwork(self.view, self._layers[fold % N_NETWORKS], self.rate)

    def final(self, threshold: float) -> Stage:
        start = next(iter(self._layers.values()), None)
        return self._stage(self._train(FINAL_STEPS, start=start)(self._weights), threshold)

    def predictions(self, fold: int, rows: Ints) -> Floats:
        return predict(self._layers[fold % N_NETWORKS], self.sample.long[rows])

    @cached_property
    def _weights(self) -> Floats:
        """Rows after the impact would teach it to fear any bump."""
        return self.sample.weights * (self.sample.until > 0)

    @cached_property
    def _layers(self) -> dict[int, Layers]:
        folds, pairs = self.sample.folds, sorted({fold % N_NETWORKS for fold in self.folds})
        weights = (
            self._weights * ((folds % N_NETWORKS != k) | (folds == NEVER_HELD_OUT)) for k in pairs
        )
        found = ordered_map(self._train(FOLD_STEPS), weights, self.n_jobs)
        return dict(zip(pairs, found, strict=True))

    def _train(self, most_steps: int, start: Layers | None = None) -> "partial[Layers]":
        features, targets = self.sample.long, self.sample.urgency.astype(np.float32)
        share = min(MOST_EPOCHS * len(features) / (BATCH * FOLD_STEPS), 1)
        return partial(
            train, features, targets, n_steps=ceil(share * most_steps) + 200, start=start
        )

    def _stage(self, layers: Layers, threshold: float) -> Stage:
        signals, zeros = self.view.signals, np.zeros(self.view.signals.n_outputs)
        first, *hidden, last = (layer.astype(np.float64) for layer in layers)
        first[1:] = weights_on_features(first[1:], len(zeros))
        boxes = Boxes(self.view.edges, zeros, zeros)
        # Its memory is longer than the warm-up, so after a long gap it has to start afresh.
        held = np.zeros((1 + boxes.n_outputs, len(zeros)))
        boxes = replace(boxes, stand_in=held, max_gap=signals.max_gap)
        network = Network((first, *hidden, last / threshold))
        return Chain((signals, boxes, network, _smoothing(self.rate)))


@cache
def _smoothing(rate: float) -> Stage:
    """A stumble or a jump looks like a fall for a few rows, and a fall goes on doing so."""
    wiring = Wiring(1)
    return wiring.circuit([wiring.lag(0, SMOOTHING_SECONDS * rate)])
