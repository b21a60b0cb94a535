"""Falls of people, and of the simulated humanoid. Nothing here is timed.

The people's are ten subjects of SisFall (Sucerquia, López and Vargas-Bonilla), with a sensor at the
waist, at 100 Hz. The impact is the largest acceleration within the fall's interval in SisFall
Enhanced (Musci and others), and so model-labelled. Each two people are scored by a model that
learned from the other eight. The method was developed on these recordings. A fall is caught by an
alarm in the 1.5 s before the impact, and the specificity is the share of daily activities with no
alarm. Thresholds "for" a specificity, and all the rules' tunings, are chosen on the test rows.

The humanoid's pushes are 1 to 9 N for 0.1 s, in any direction and phase. Each row of ours is a
separate training set, at the threshold that `fit` set.
"""

import numpy as np

import reafference as rf
from benchmarks.alarms import SHOULDERS, pushed
from benchmarks.harness import Table, shared_data
from benchmarks.in_c import note_on_header
from reafference.alarms.fall.rules import TiltRules
from reafference.core.inputs import Inputs
from reafference.sim.sensors import CHANNELS, RATE


def real_falls():
    """The values, the marks, and each row's recording and person."""
    log = np.load(shared_data() / "falls/sisfall_ten_subjects.npz")
    people = np.array([int(name.split("_")[1][2:]) for name in log["trial_names"]])
    return log["values"].astype(float), log["down"], log["trial"], people[log["trial"]]


def outcomes(score, down, trials):
    """Each daily activity's peak, and the highest score so far on the way to each impact."""
    starts = np.flatnonzero(np.diff(trials, prepend=-1))
    peaks = np.maximum.reduceat(score, starts)[~np.maximum.reduceat(down, starts)]
    impacts = np.flatnonzero(np.diff(down, prepend=False) & down)
    return peaks, np.maximum.accumulate(score[impacts[:, None] + np.arange(-150, 0)], axis=1)


def real_figures(peaks, approaches, specificity=None):
    threshold = np.quantile(peaks, specificity, method="higher") if specificity else 1
    leads = 10 * (approaches > threshold).sum(axis=1)
    return (
        np.mean(leads > 0),
        leads.sum() / max(np.count_nonzero(leads), 1),
        np.mean(peaks <= threshold),
    )


def real_table():
    X, down, trials, people = real_falls()
    found, rows = {}, []
    for name, method in (("Ours, which chose the network", "auto"), ("The quadratic", "quadratic")):
        surprise = np.zeros(len(X))
        for fold in range(5):
            new = people % 5 == fold
            predictor = rf.FallPredictor(100, method=method)
            predictor.fit(X[~new], down[~new], trials[~new], people[~new])
            surprise[new] = predictor.surprise(X[new], trials[new])
            if method == "auto":
                assert predictor.method_ == "network"
                monitor = rf.Monitor(rf.DelayEmbedding(1).fit(X[:99]), fall=predictor)
        found[name] = [outcomes(surprise, down, trials)]
        rows.append([name, "As `fit` set it", *real_figures(*found[name][0])])
    names = ("acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z")
    rules = TiltRules(Inputs(names, 100, X.mean(axis=0), X.std(axis=0)))
    parts = np.split(X, np.flatnonzero(np.diff(trials)) + 1)
    tunings = np.hstack([rules.scores(part).astype(np.float32) for part in parts])
    found["Tuned tilt and gyro rule"] = [outcomes(score, down, trials) for score in tunings]
    for specificity in (0.95, 0.99):
        for name, choices in found.items():
            best = max(real_figures(*choice, specificity) for choice in choices)
            rows.append([name, f"For {specificity:.0%}", *best])
    note = note_on_header(monitor, X)
    peaks, approaches = found["The quadratic"][0]
    return Table(
        ["Alarm", "Threshold", "Caught before impact", "Mean lead, ms", "Specificity"],
        [[*words, f"{a:.1%}", f"{lead:.0f}", f"{b:.1%}"] for *words, a, lead, b in rows],
        f"{len(approaches)} staged falls and {len(peaks)} daily activities",
        note,
    )


def fall_figures(scores, threshold, fell):
    """The median lead in ms, the share of falls caught, and the share of survivals that fire."""
    rows = np.array([(np.maximum.accumulate(score) > threshold).sum() for score in scores])
    return (
        np.median(rows[fell] - 1).clip(0) * 1000 / RATE,
        np.mean(rows[fell] > 0),
        np.mean(rows[~fell] > 0),
    )


def fall_table(tests):
    runs = [run for _, run in tests]
    fell, rows = np.array([run.fell for run in runs]), []
    for n, seed in (
        (200, 19_200),
        (200, 19_300),
        (200, 19_400),
        (200, 19_500),
        (200, 19_600),
        (40, 19_700),
    ):
        seen = [run for _, run in pushed(n, seed)]
        predictor = rf.FallPredictor(RATE).fit(
            np.vstack([run.sensors for run in seen]),
            np.concatenate([run.fallen for run in seen]),
            groups=np.repeat(range(n), list(map(len, seen))),
        )
        scores = [predictor.surprise(run.sensors) for run in runs]
        rows.append([f"Learned from {n} runs: {predictor.method_}", *fall_figures(scores, 1, fell)])
    share = np.mean([row[3] for row in rows[:-1]])

    calm = runs[np.argmin(fell)].sensors[:, SHOULDERS]
    rules = TiltRules(Inputs(CHANNELS[SHOULDERS], RATE, calm.mean(axis=0), calm.std(axis=0)))

    def with_ideal_imu(run):
        """The tilt that the torso would have after each of several times at its present spin."""
        ahead = np.arange(0, 0.32, 0.02)[:, None, None] * np.cross(run.up, run.gyro)
        return np.linalg.norm((run.up + ahead)[..., :2], axis=2)

    for name, tunings in (
        (
            "Tilt and its change, from the shoulders",
            lambda run: rules.scores(run.sensors[:, SHOULDERS]),
        ),
        ("True tilt and gyro, from the simulator", with_ideal_imu),
    ):
        figures = []
        for scores in zip(*(tunings(run.after(2)) for run in runs), strict=True):
            peaks = np.array([score.max() for score in scores])
            figures.append(fall_figures(scores, np.quantile(peaks[~fell], 1 - share), fell))
        rows.append([name, *max(figures)])
    return Table(
        ["Alarm", "Falls caught", "Median lead, ms", "Fires on survived pushes"],
        [
            [name, f"{caught:.1%}", f"{lead:.0f}", f"{fires:.1%}"]
            for name, lead, caught, fires in rows
        ],
        f"{fell.sum()} falls and {(~fell).sum()} survived pushes",
        "Lead is the time to 45° of tilt; a missed fall counts as 0. The last rule reads the "
        "simulator's own state, free of noise, which the learned alarm never sees.",
    )


def run():
    yield real_table()
    yield fall_table(pushed(1000, 18_000))
