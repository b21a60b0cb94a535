"""Fitting and running the alarms for contacts and falls, on the real recordings, on one core.

Our fits include all their held-out models and the threshold. The peer for falls is scikit-learn's
`MLPRegressor` with the same hidden layers, fitted once for three million rows on box means that
are ready, with no threshold.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import reafference as rf
from benchmarks.contacts import real_arm
from benchmarks.falls import real_falls
from benchmarks.harness import Table, best_time
from reafference.alarms.fall.sample import Sample
from reafference.alarms.fall.signals import views
from reafference.core.corpus import Corpus, Rows


def times(estimator, *data):
    X = data[0][:50_000]
    fitting = best_time(lambda: estimator.fit(*data), repeats=2)
    batch = best_time(lambda: estimator.surprise(X)) / len(X)
    step = best_time(partial(estimator.stream().step, X[0]), calls=2000)
    return [len(data[0]), fitting, 1e6 * batch, 1e6 * step]


def run():
    falls, predictor = real_falls(), rf.FallPredictor(100, n_jobs=1)
    detector = rf.DisturbanceDetector(100, commands=list(range(6, 18)), n_jobs=1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rows = [["Contacts", *times(detector, *real_arm())], ["Falls", *times(predictor, *falls)]]
        corpus = Corpus([Rows(*falls[:3])], 6, has_y=True)
        census = predictor.census_
        sample = Sample.of(corpus, census, views(predictor.model_.inputs, census.falling), 100)
        peer = MLPRegressor(
            hidden_layer_sizes=(64, 32), batch_size=512, max_iter=3_000_000 // len(sample.long)
        )
        peer.set_params(n_iter_no_change=np.inf)
        fit = partial(peer.fit, sample.long, sample.urgency.astype(np.float32))
        seconds = best_time(fit, repeats=1)
        step = best_time(partial(peer.predict, sample.long[:1]), calls=200)
    rows.append(["scikit-learn's network", len(sample.long), seconds, None, 1e6 * step])
    yield Table(["Alarm", "Rows", "Fit, s", "A row of a log, µs", "A stream's step, µs"], rows)
