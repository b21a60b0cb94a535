"""Contacts on a real arm, and pushes on a simulated one. Nothing here is timed.

The real log is 15 minutes of a six-joint arm in random movement at 100 Hz, with its source's own
marks of contact. Each of five consecutive fifths is scored by a model that learned from the rest,
without their marked rows, at the threshold that `fit` set. The method was developed on this log.
A contact is caught by an alarm while it lasts or within 0.1 s. The rule is a threshold on each
current's short mean less its long one; its windows and threshold are the best that give no false
alarm on these same rows, which favours it.
"""

from itertools import product

import numpy as np

import reafference as rf
from benchmarks.harness import Table, shared_data
from benchmarks.in_c import note_on_header
from reafference.alarms.estimator import rows_to
from reafference.alarms.fall.rules import low_pass
from reafference.alarms.score import score_marks
from reafference.sim.arm import move_arm

HEADER = ["Alarm", "Caught", "Median delay, ms", "False alarms"]


def real_arm():
    """Currents, then commanded positions and speeds; the marks; the recordings."""
    log = np.load(shared_data() / "arms/six_joint_contacts.npz")
    values = np.hstack([log[name] for name in ("current", "position", "speed")]).astype(float)
    return values, log["contact"], log["recording"]


def figures(score):
    return [f"{score.share_caught:.1%}", 1000 * score.median_delay, score.false_alarms]


def held_out(X, marks, groups, commands, rate=100, seconds=np.inf):
    folds, surprise = np.arange(len(X)) * 5 // len(X), np.zeros(len(X))
    groups = 5 * groups + folds
    for fold in range(5):
        seen = np.flatnonzero(folds != fold)
        seen = np.roll(seen, -fold * len(X) // 5)[: int(min(seconds * rate, len(seen)))]
        detector = rf.DisturbanceDetector(rate, commands=commands)
        detector.fit(X[seen], marks[seen], groups[seen])
        surprise[folds == fold] = detector.surprise(X[folds == fold], groups[folds == fold])
    return score_marks(surprise, marks, rate, groups)


def tuned_rule(currents, marks, groups):
    since, until = rows_to(marks)
    is_calm = (since > 100) & (until > 30) & (rows_to(np.diff(groups, prepend=-1) != 0)[0] >= 100)
    scores = []
    for short, long in product((2, 4, 8, 16), (8, 20, 50, 100)):
        change = abs(low_pass(currents.T, short) - low_pass(currents.T, short + long))
        surprise = (change / change[:, is_calm].max(axis=1, keepdims=True)).max(axis=0)
        scores.append(score_marks(surprise, marks, 100, groups))
    return max(scores, key=lambda score: score.share_caught)


def real_table():
    X, marks, groups = real_arm()
    movement = list(range(6, 18))
    scores = {
        "Currents, from positions and speeds": held_out(X, marks, groups, movement),
        "From positions alone, in radians": held_out(
            np.c_[X[:, :6], np.radians(X[:, 6:12])], marks, groups, movement[:6]
        ),
        "At 25 Hz": held_out(X[::4], marks[::4], groups[::4], movement, rate=25),
        "Learned from 3 minutes": held_out(X, marks, groups, movement, seconds=180),
        "Learned from 1 minute": held_out(X, marks, groups, movement, seconds=60),
        "The same columns, without `commands`": held_out(X, marks, groups, None),
        "Tuned rule on the currents": tuned_rule(X[:, :6], marks, groups),
    }
    first = next(iter(scores.values()))
    detector = rf.DisturbanceDetector(100, commands=movement).fit(X, marks, groups)
    monitor = rf.Monitor(rf.DelayEmbedding(1).fit(X[:99]), detector)
    note = note_on_header(monitor, X)
    title = f"{len(first.delays)} real contacts, and {first.calm_seconds:.0f} s without"
    return Table(HEADER, [[name, *figures(score)] for name, score in scores.items()], title, note)


def simulated_table():
    def row(name, sensor, *commands, later=None, **arm):
        seen = move_arm(180, seed=15_001, **arm)
        new = move_arm(600, 60, seed=15_002, **arm | (later or {}))
        X, Z = (np.hstack([getattr(run, s) for s in (sensor, *commands)]) for run in (seen, new))
        columns = list(range(seen.target.shape[1], X.shape[1]))
        detector = rf.DisturbanceDetector(seen.rate, commands=columns).fit(X)
        return [name, *figures(score_marks(detector.surprise(Z), new.contact, seen.rate))]

    full = "torque", "target", "target_speed"
    rows = [
        row("Six torques at 100 Hz", *full),
        row("Seven at 500 Hz, from positions alone", "torque", "target", n_joints=7, rate=500),
        row("Hobby servos at 30 Hz: targets and positions", "position", "target", rate=30),
        row("Moves 1.5 times as fast as those learned", *full, later={"pace": 1.5}),
        row("Moves 2.5 times as fast, learned so", *full, pace=2.5),
    ]
    return Table(HEADER, rows, "60 simulated pushes of 20 N in 10 minutes, after learning from 3")


def run():
    yield simulated_table()
    yield real_table()
