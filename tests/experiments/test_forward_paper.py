import json

import numpy as np
import pytest

from reafference.experiments.forward.paper import Plan, default_scene, reproduce
from reafference.experiments.forward.runs import arrow_cosine
from reafference.forward.low_rank.model import FrozenLowRank
from reafference.forward.sparse.estimator import SparseForwardModel
from reafference.sim.retina import Retina


def test_a_tiny_plan_makes_every_figure_and_says_what_it_shortened(tmp_path):
    plan = Plan(2, 1, 20, 5, width=12, samples=8, fields=(9,), solvers=("fields",))
    reproduce(default_scene(), tmp_path, plan)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in ("Figures 2 and 3", *(f"Figure {n}" for n in range(4, 10)), "1 of the 2 small"):
        assert text in page
    results = json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail)
    (run,) = results["small"]
    assert run["default_error"] < run["factorisation_error"] < run["Frame mean"]
    assert run["warm_error"] < run["random_error"]
    assert run["warm_speed_up"] is None and "no speed-up is timed" in page
    assert not Plan().shortened


def test_the_arrows_of_an_exact_model_agree_with_the_true_motion():
    retina, scene = Retina.grid(5), np.random.default_rng(0).random((200, 200))
    sparse = SparseForwardModel().fit(*retina.sample(scene, [[0, 0, 90, 1], [2, 0, 0, 1]], 200))
    predictors = np.array([predictor.toarray() for predictor in sparse.predictors_])
    model = FrozenLowRank((5, 5), sparse.model_.commands, None, np.eye(25), np.eye(2), predictors)
    assert arrow_cosine(model, retina) == pytest.approx(1)
