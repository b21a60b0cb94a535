"""The disturbance alarm on a real walk with further columns, and on sensors that die. Not timed.

Made-up columns, without names, are added to the six of nao_walk_in_place.csv. The alarm learns from
the first 60%. The rest gets 26 jolts of 20 m/s² on baccY for 0.1 s, which count as caught within
0.15 s. False alarms are counted on the same rows without the jolts. "All as sensors" overrides
every column's kind, which leaves only the rule that no channel sets the threshold for the others.
Sensors are frozen or zeroed at 20 places in the held-out part of each real walk.
"""

import numpy as np

import reafference as rf
from benchmarks.harness import Table, shared_data
from benchmarks.in_c import run_header

RATE, N_JOLTS, JOLT = 100, 26, 20.0
RECORDINGS = {
    "nao_stand_walk_stand.csv": 100,
    "nao_walk_in_place.csv": 100,
    "nao_bouts.csv": 100,
    "nao_standing_pushed.csv": 100,
    "human_xsens_lower_leg.txt": None,
    "human_daphnet_S06R02E0.csv": None,
}


def further_columns(n_rows):
    rng, share = np.random.default_rng(1), np.linspace(0, 1, n_rows)

    def held(values):
        return np.repeat(values, 10 * RATE)[:n_rows]

    heading = 16 * np.pi * share + 0.02 * np.sin(np.arange(n_rows) / 16)
    heading += rng.normal(0, 0.002, n_rows)
    quaternion = np.c_[np.cos(heading / 2), np.zeros((n_rows, 2)), np.sin(heading / 2)]
    return {
        "Battery, in steps of 0.1 V": np.round(12.6 - 1.2 * share, 1),
        "Battery, in steps of 1%": np.round(95 - 20 * share),
        "Battery, with noise": 12.6 - 0.3 * share + rng.normal(0, 0.03, n_rows),
        "Temperature, in steps of 0.25°": np.round(4 * (35 - 5 * np.exp(-2 * share))) / 4,
        "Speed command, every 10 s": held(rng.choice([0, 0.1, 0.2, 0.3], n_rows // RATE)),
        "Speed command, smooth": 0.2 + 0.1 * np.sin(np.arange(n_rows) / RATE),
        "Position fix, held for 10 s": held(np.cumsum(rng.normal(1, 1, n_rows // RATE))),
        "Heading that wraps eight times": (heading + np.pi) % (2 * np.pi) - np.pi,
        "Its quaternion, with w ≥ 0": quaternion * np.sign(quaternion[:, :1]),
        "Encoder of 16 bits": np.cumsum(rng.poisson(30, n_rows)) % 2.0**16,
    }


def with_glitches(X, column):
    X = X.copy()
    X[np.linspace(0.03, 0.97, 10).dot(len(X)).astype(int)[:, None] + [0, 1], column] = -9999
    return X


def jolted(X, rows, size):
    X = X.copy()
    X[np.add.outer(rows, range(RATE // 10)), 1] += size
    return X


def column_table():
    walk = rf.read_log(shared_data() / "walking/nao_walk_in_place.csv", rate=RATE).values
    columns, split = further_columns(len(walk)), int(0.6 * len(walk))
    logs = {"None": walk} | {name: np.c_[walk, added] for name, added in columns.items()}
    logs["Ten glitches of −9999 in bgY"] = with_glitches(walk, 4)
    logs["All of these"] = np.column_stack([with_glitches(walk, 4), *columns.values()])
    starts, rows = np.linspace(split + 200, len(walk) - 600, N_JOLTS).astype(int), []

    def caught(surprise):
        return int((surprise[starts[:, None] + np.arange(15)] > 1).any(axis=1).sum())

    for name, X in logs.items():
        detector, tested = rf.DisturbanceDetector(RATE).fit(X[:split]), jolted(X, starts, JOLT)
        in_c = run_header(rf.Monitor(rf.DelayEmbedding(1).fit(X), detector), tested)[1]
        blind = rf.DisturbanceDetector(RATE, kinds=dict.fromkeys(range(X.shape[1]), "sensor"))
        blind.fit(X[:split])
        false = [sum(e.level > 0 for e in own.events(X[split:])) for own in (detector, blind)]
        jolt = detector.model_.smallest_jolts[1]
        figures = caught(detector.surprise(tested)), caught(in_c), false[0], jolt
        rows.append([name, *figures, f"{caught(blind.surprise(tested))}, {false[1]}"])
    header = ["Added", "Caught", "As C", "False alarms", "Smallest jolt, m/s²"]
    return Table([*header, "All as sensors: caught, false"], rows, f"{N_JOLTS} jolts")


def health_table():
    rows = []
    for name, rate in RECORDINGS.items():
        log = rf.read_log(shared_data() / "walking" / name, rate=rate)
        X, second = log.values, round(log.rate)
        split = int(0.6 * len(X))
        detector = rf.DisturbanceDetector(log.rate).fit(X[:split])
        sensors = np.flatnonzero(detector.model_.inputs.kinds.are("sensor"))
        row = [name, sum(event.level < 0 for event in detector.events(X))]
        for columns, factor in ((slice(None), 1), (slice(None), 0), (sensors[-1:], 1)):
            n_flagged = 0
            for start in np.linspace(split, len(X) - 2 * second, 20).astype(int):
                dead = X[start - 2 * second : start + second].copy()
                dead[-second:, columns] = factor * dead[-second, columns]
                n_flagged += np.isnan(detector.surprise(dead)[-1])
            row.append(int(n_flagged))
        rows.append(row)
    header = ["Recording", "Unusable events as recorded", "All frozen", "All zero", "One stopped"]
    return Table(header, rows, "Flagged within a second, of 20")


def run():
    yield column_table()
    yield health_table()
