"""The page and the score, against the truth that a simulation has and a log lacks."""

from dataclasses import replace

import numpy as np
import pytest

import reafference as rf
from reafference.core.corpus import Corpus, Rows
from reafference.filters.loop.judging import loop_report, score_loop
from reafference.report.page import write_page
from reafference.sim.loops import BALANCER, DRONE, distance, holds


@pytest.fixture(scope="module")
def model():
    return rf.LoopFilter(1000, 0, 1).fit(DRONE.record().log).model_


def test_the_estimated_errors_and_noise_are_the_true_ones(model):
    run = DRONE.record(seed=1)
    [c] = score_loop(model, Rows(run.log)).comparisons
    assert c.own_error == pytest.approx(np.std(model.transform(run.log) - run.movement), rel=0.1)
    for classic in (*c.classics, c.equally_quiet):
        true = np.std(classic(run.reading[:, 0]) - run.movement[:, 0])
        assert c.error_of(classic) == pytest.approx(true, rel=0.1)
    assert c.classics[-1].notch == pytest.approx(140, rel=0.1)
    assert np.sqrt(c.noise.sum()) == pytest.approx(np.std(run.reading - run.movement), rel=0.05)


def test_score_tells_when_the_plant_has_changed(model):
    def verdict(**changes):
        return score_loop(model, Rows(replace(DRONE, **changes).record(10, seed=1).log)).verdict

    assert "1.00 times" in verdict() and "Fit again" not in verdict()
    assert "0.70 times for x0. Fit again" in verdict(gain=0.7)
    assert "moves too little" in verdict(setpoint=(0, 1))
    with pytest.raises(rf.InputError, match="too few"):
        score_loop(model, Rows(DRONE.record(0.1).log))


def test_the_page_answers_a_control_engineer(model, tmp_path):
    report = loop_report(model, Corpus([Rows(DRONE.record().log)], 3))
    write_page(tmp_path / "page.html", "Drone", report.sections)
    page = (tmp_path / "page.html").read_text()
    assert report.verdict.startswith("On held-out rows") and page.count("<img") == 4
    assert all(words in page for words in ("notch", "Noise passed", "0.6×", "-40."))


def test_the_judge_of_loops_can_fail():
    assert holds(BALANCER, BALANCER.low_pass(20)) and not holds(BALANCER, BALANCER.low_pass(2))
    run = BALANCER.run(None)
    truth = iter(run.movement)
    assert not distance(BALANCER, lambda _: next(truth)).any()
