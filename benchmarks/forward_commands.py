"""Continuous commands on the simulated retina over the forest picture, and the cost of one frame.

Errors are per pixel × 1000 on 2,000 fresh samples with random commands. Fits of continuous commands
include the search for their knots.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import reafference as rf
from benchmarks.forward_peers import forest, timed
from benchmarks.harness import Table, best_time, run_measured
from reafference.sim.retina import FULL_ACTIONS, SMALL_ACTIONS, Retina, random_actions

MODELS = {"Sparse": rf.SparseForwardModel, "Low rank": rf.LowRankForwardModel}


def off_grid(scene):
    retina = Retina.grid(9)
    before, after, commands = retina.sample(scene, random_actions(2000, seed=1), n=1, seed=1)
    gaps = (commands[:, None] - SMALL_ACTIONS) / np.ptp(SMALL_ACTIONS, axis=0)
    nearest = SMALL_ACTIONS[np.square(gaps).sum(axis=2).argmin(axis=1)]
    on_grid, at_random = (
        retina.sample(scene, SMALL_ACTIONS),
        retina.sample(scene, random_actions(8100), n=1),
    )
    rows = []
    for name, model in (
        ("Sparse", rf.SparseForwardModel()),
        ("Low rank, 64 and 64", rf.LowRankForwardModel(random_state=0)),
        ("Low rank, 16 and 16", rf.LowRankForwardModel(16, 16, random_state=0)),
    ):
        snapped = -model.fit(*on_grid).score(before, after, nearest)
        errors = {
            "81 actions, nearest": snapped,
            "81 actions, interpolated": -model.score(before, after, commands),
        }
        error = -model.fit(*at_random).score(before, after, commands)
        errors[f"Random commands, knots {model.n_knots_}"] = error
        rows += [[name, how, 1000 * e, f"{1 - e / snapped:.0%}"] for how, e in errors.items()]
    return Table(
        ["Model", "Trained on 8,100 samples of", "Error", "Below the nearest action"],
        rows,
        title="Off-grid commands: 9×9 pixels, four dimensions",
    )


def camera_fit(name, n_samples):
    """Seconds to fit noisy 64×48 frames under a continuous shift and turn."""
    actions = random_actions(n_samples, [[-4, 0, -8, 1], [4, 0, 8, 1]])
    before, after, commands = Retina.grid(64, 48).sample(forest(), actions, n=1)
    rng = np.random.default_rng(0)
    for frames in (before, after):
        frames += 0.01 * rng.standard_normal(frames.shape, np.float32)
    return timed(MODELS[name]().fit, before, after, commands[:, [0, 2]])[1]


def growth():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "seconds"
        for name in MODELS:
            seconds = []
            for n_samples in (1000, 10_000):
                _, megabytes = run_measured("-m", __name__, name, n_samples, result)
                seconds.append(float(result.read_text()))
            rows.append([name, *seconds, seconds[1] / seconds[0], megabytes])
    return Table(
        ["Model, with defaults", "1,000, s", "10,000, s", "Ratio", "Peak MB at 10,000"],
        rows,
        title="Ten times the transitions: 64×48 pixels with noise, two command dimensions",
    )


def one_frame(scene):
    before, after, commands = Retina.grid(32).sample(scene, FULL_ACTIONS[::8])
    frame, flat, command = before[0], before[0].ravel(), commands[0]
    sparse, low_rank = (model().fit(before, after, commands) for model in MODELS.values())
    matrix, dense = sparse.predictors_[0], sparse.predictors_[0].toarray()
    S, M, P = low_rank.sensory_fields_, low_rank.motor_fields_, low_rank.predictors_
    matrices = dict(zip(map(tuple, sparse.actions_.tolist()), sparse.predictors_, strict=True))

    def same_job():
        """A checked frame and its command in, and a frame out."""
        checked = np.asarray_chkfinite(frame)
        return (matrices[tuple(command.tolist())] @ checked.ravel()).reshape(checked.shape)

    calls = {
        "Sparse, frozen model": lambda: sparse.model_.predict(frame, command),
        "Sparse, estimator": lambda: sparse.predict(frame, command),
        "Its matrix in SciPy, looked up, on a checked frame": same_job,
        "Its matrix in SciPy, with no checks and no look-up": lambda: matrix @ flat,
        "Its matrix in NumPy, dense": lambda: dense @ flat,
        "Low rank at 64, frozen model": lambda: low_rank.model_.predict(frame, command),
        "Eq. 1 in NumPy": lambda: np.tensordot(M[:, 0], P, 1) @ (S @ flat) @ S,
    }
    rows = [[name, 1e6 * best_time(call, 5, 500)] for name, call in calls.items()]
    return Table(["Call", "µs"], rows, title="One 32×32 frame")


def run():
    scene = forest()
    yield off_grid(scene)
    yield growth()
    yield one_frame(scene)


if __name__ == "__main__":
    Path(sys.argv[3]).write_text(str(camera_fit(sys.argv[1], int(sys.argv[2]))))
