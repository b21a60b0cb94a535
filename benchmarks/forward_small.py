"""The forward paper's small experiment on the forest picture: 9×9 pixels, 81 actions with 100
samples each, 16 sensory and 16 motor fields. Errors are per pixel × 1000 on as many fresh samples.

The target is the error of 10,000 gradient iterations from a random start. Times are for a whole
`fit`, with checks and compiled kernels cached; short ones are the best of five. "fields" is the
median of five seeds. Adam runs on the same gradient code. It gets a skewed random start and partly
centred frames, and the best of nine settings counts, each with the shortest schedule that reaches
the target.
"""

from itertools import product

import numpy as np

import reafference as rf
from benchmarks.forward_peers import (
    adam,
    as_problem,
    forest,
    frame_mean_error,
    mean_square,
    stock_parts,
    timed,
)
from benchmarks.harness import Table, best_time
from reafference.forward.low_rank.factorisation import factorise
from reafference.forward.low_rank.model import FrozenLowRank
from reafference.sim.retina import SMALL_ACTIONS, Retina

RANK, ITERATIONS = 16, 10_000
ADAM_SETTINGS = list(product([0.02, 0.03, 0.045], [(540, 0.6, 16), (810, 0.6, 16), (810, 0.5, 32)]))
ADAM_STEPS = [500, 600, 700, 850, 1000, 1200, 1400, 1700, 2000, 2500, 3000]


def low_rank(solver="fields", seed=0, **options):
    return rf.LowRankForwardModel(RANK, RANK, solver, seed, still_at_rest=False, **options)


def error_and_time(model, train, test):
    return 1000 * -model.fit(*train).score(*test), best_time(lambda: model.fit(*train), 5)


def stopped_at(target, seed, train, test):
    """The shortest "fields" fit that reaches the target."""
    for steps in range(5, 200, 5):
        if -(model := low_rank(seed=seed, max_iter=steps)).fit(*train).score(*test) <= target:
            break
    return error_and_time(model, train, test)


def refined_from_random(train, test):
    """What the refinement does without its clustered start."""

    def fit():
        start = low_rank("gradient", max_iter=0).fit(*train)
        return start.set_params(solver="fields", warm_start=True, max_iter=None).fit(*train)

    return 1000 * -fit().score(*test), best_time(fit, 5)


def tuned_adam(target, train, test):
    problem, results = as_problem(*train), []
    adam(problem, RANK, 1, 0.01, 810, 0.6, 1)
    for rate, setting in ADAM_SETTINGS:
        for steps in ADAM_STEPS:
            model, seconds = timed(adam, problem, RANK, steps, rate, *setting)
            if (error := model.error(*test)) <= target:
                results.append((seconds, error, (problem, RANK, steps, rate, *setting)))
                break
    _, error, arguments = min(results, key=lambda result: result[0])
    return 1000 * error, best_time(lambda: adam(*arguments), 5)


def as_written(train, test):
    problem = as_problem(*train)
    factors = factorise(problem, RANK, RANK, np.random.default_rng(0), 1)
    parts = (np.ascontiguousarray(part, np.float32) for part in factors)
    return 1000 * FrozenLowRank((9, 9), problem.space, None, *parts).error(*test)


def first_below(history, error):
    reached = np.flatnonzero(history.errors <= error)
    return history.seconds[reached[0]] if len(reached) else np.nan


def run():
    train, test = (Retina.grid(9).sample(forest(), SMALL_ACTIONS, seed=seed) for seed in (0, 1))
    flat_test = test[0].reshape(-1, 81), test[1].reshape(-1, 81), test[2]
    every_50 = range(0, ITERATIONS, 50)
    low_rank("nmf").fit(*train).score(*test)
    gradient = low_rank("gradient", max_iter=ITERATIONS, snapshots=every_50)
    cold = gradient.fit(*train, validation=test).history_
    target, total = cold.errors[-1], cold.seconds[-1]
    stock, stock_seconds = timed(stock_parts, as_problem(*train), RANK)

    seeds = range(5)
    rows = {
        "No change": (1000 * mean_square(test[0] - test[1]), np.nan),
        "Frame mean": (1000 * frame_mean_error(*test), np.nan),
        '"gradient", 10,000 iterations': (1000 * target, total),
        "Tuned Adam, to the target": tuned_adam(target, train, flat_test),
        '"fields", to the target': np.median(
            [stopped_at(target, s, train, test) for s in seeds], 0
        ),
        '"fields", default fit': np.median(
            [error_and_time(low_rank(seed=seed), train, test) for seed in seeds], axis=0
        ),
        '"fields", start only': error_and_time(low_rank(max_iter=0), train, test),
        '"fields" refinement from a random start': refined_from_random(train, test),
        '"nmf"': error_and_time(low_rank("nmf"), train, test),
        '"nmf" without the brightness correction': (as_written(train, test), np.nan),
        "SciPy NNLS and scikit-learn NMF, corrected": (
            1000 * stock.error(*flat_test),
            stock_seconds,
        ),
        "Sparse model": error_and_time(rf.SparseForwardModel(), train, test),
    }
    adam_seconds = rows["Tuned Adam, to the target"][1]
    yield Table(
        ["Method", "Error", "Seconds", "Gradient's time over it", "Adam's time over it"],
        [
            [name, error, seconds, total / seconds, adam_seconds / seconds]
            for name, (error, seconds) in rows.items()
        ],
        note="Only the rows at or below the gradient method's error have reached the target.",
    )

    warmed = low_rank("nmf").fit(*train)
    warmed.set_params(solver="gradient", warm_start=True, max_iter=ITERATIONS // 2)
    warm = warmed.set_params(snapshots=every_50).fit(*train, validation=test).history_
    rows = []
    for label, margin in (("Within 10%", 1.1), ("Within 5%", 1.05), ("Reached", 1.0)):
        slow, quick = (first_below(history, margin * target) for history in (cold, warm))
        rows.append([label, slow, quick, slow / quick])
    yield Table(
        ["The target is", "Random start, s", '"nmf" start, s', "Times sooner"],
        rows,
        title="The gradient method's warm start, for which the paper claims more than 10×",
        note="The factorisation's time is included. A dash: not within 5,000 iterations.",
    )
