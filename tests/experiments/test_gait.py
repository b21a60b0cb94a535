import json

import numpy as np
import pytest

from reafference.cli.main import main
from reafference.experiments.gait import paper
from reafference.experiments.gait.evolution import evolve
from reafference.experiments.gait.models import Effort, train_alarm
from reafference.experiments.gait.tuning import CONTENDERS, JITTER, NETWORK, SPEED, improve, shipped
from reafference.experiments.gait_learning import (
    EXPLORATION,
    FIRST_SEED,
    Exploring,
    fit_estimator,
    improved,
    play,
)
from reafference.sim.reflex import RESPONSE_SHAPE, Policy
from reafference.sim.walking import random_pushes


def test_the_command_writes_the_page_and_the_results(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(paper, "QUICK", Effort(seeds=1, seconds=12.0, pushes=3))
    assert main(["reproduce", "gait", "--quick", "--out", str(tmp_path / "new")]) == 0
    results = json.loads((tmp_path / "new/results.json").read_text(encoding="utf-8"))
    assert all(results["walked"][name] == 1 for name in ("unfiltered", "iir", "sfa", "guided"))
    assert all(gait["speed"] > 8 for gait in results["gait"].values())
    assert 3 * results["eta"]["sfa"] < results["eta"]["mix"]
    assert results["eta"]["sfa"] < results["eta"]["lms"] < results["eta"]["mix"]
    assert results["falls"]["reflex"] < results["falls"]["iir"]
    guided = results["recalibration"]["guided"]["gain_in_loop"]
    assert guided["recalibrating_after"] < guided["fixed_after"] / 2
    for name in ("iir", "exafference"):
        assert results["tuned"][name]["jitter"] < JITTER
        assert results["tuned"][name]["speed"] > 95 * SPEED
    assert results["tuned"]["exafference"]["jitter"] < results["tuned"]["iir"]["jitter"]
    assert "data:image/gif" in (tmp_path / "new/report.html").read_text(encoding="utf-8")
    assert "simulated" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["report.html", "results.json"])
@pytest.mark.parametrize("command", ["gait", "forward"])
def test_the_commands_spare_a_file_that_is_not_theirs(tmp_path, capsys, command, name):
    (tmp_path / name).write_text("mine")
    assert main(["reproduce", command, "--out", str(tmp_path)]) == 1
    assert "--force" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


def test_the_search_finds_the_least_cost_within_a_limit():
    def measure(point, seed):
        noise = np.random.default_rng([seed, int(point[0] * 1e6) % 1000]).normal(0, 0.01)
        return np.array([0.02 * np.sum((point - [4, -2]) ** 2) + noise, 0.2 * (point[0] - 2)])

    np.testing.assert_allclose(evolve(measure, 2, 100, seed=0), [2, -2], atol=0.35)


def test_tuning_lengthens_a_stride_that_is_too_slow():
    design = CONTENDERS["iir"]
    slow = design.untuned | {"swing": 0.15}
    tuned = improve(design, slow, {"swing": NETWORK["swing"]}, rounds=1, seed=FIRST_SEED)
    assert tuned["swing"] > 0.155
    assert tuned | {"swing": 0.15} == slow


def test_the_forward_model_saves_the_tuned_gait_from_a_push_backward():
    pushes = [push for push in random_pushes(160, 8000, (5.5, 7.5)) if 135 < push.direction < 225]
    settings = shipped()["exafference"]
    without, with_model = (
        sum(run.fell for run in CONTENDERS[name].pushed_walks(settings, pushes, 8000, 1.2))
        for name in ("iir", "exafference")
    )
    assert with_model < 0.7 * without


def test_learning_the_reflex_moves_toward_the_response_that_saves_the_robot():
    shipped, alarm = Policy.shipped(), train_alarm(1000)
    blank = Policy(shipped.estimator, np.zeros_like(shipped.response))
    cues, _ = play(Exploring(alarm, policy=blank), np.zeros((10, *RESPONSE_SHAPE)), FIRST_SEED)
    # The changes to try are the shipped response to each push, or by turns its opposite.
    signs = np.resize([1, -1], len(cues))
    changes = np.einsum("p,kmc,pc->pkm", signs, shipped.response, cues) / EXPLORATION
    step = improved(alarm, blank, changes, FIRST_SEED, pace=1).response
    assert np.corrcoef((step @ cues.T).ravel(), (shipped.response @ cues.T).ravel())[0, 1] > 0.5


def test_learning_the_estimator_again_heads_for_the_shipped_one():
    learned = fit_estimator(train_alarm(1000), examples=200)
    assert np.corrcoef(learned.ravel(), Policy.shipped().estimator.ravel())[0, 1] > 0.4
