import numpy as np
import pytest

import reafference as rf
from reafference.forward.commands import is_discrete
from reafference.forward.sparse.problem import Problem
from reafference.forward.sparse.resolution import Probe, place_knots
from reafference.sim.retina import SMALL_ACTIONS, Retina, load_scene, random_actions

SCENE, RETINA = load_scene(), Retina.grid(9)


def at_random(count, seed, within=SMALL_ACTIONS):
    return RETINA.sample(SCENE, random_actions(count, within, seed), 1, seed)


def range_finder(count, seed, step=None):
    """A ring of 48 signed readings that turns by the first command. The second does nothing."""
    rng = np.random.default_rng(seed)
    commands = rng.uniform(-1, 1, (count, 2))
    if step:
        commands = np.round(commands[:, :1] / step) * step
    waves = rng.normal(size=(count, 8)) + 1j * rng.normal(size=(count, 8))
    angles, harmonics = np.arange(48) * 2 * np.pi / 48, np.arange(1, 9)
    turned = waves * np.exp(0.4j * commands[:, :1] * harmonics)
    before, after = (
        (part @ np.exp(1j * np.outer(harmonics, angles))).real + 0.1 * rng.normal(size=(count, 48))
        for part in (waves, turned)
    )
    return before, after, commands


def test_the_rule_for_discrete_commands():
    noise, repeated = np.random.default_rng(0).random(1000), np.repeat([0.1, 0.2, 0.7], 40)
    assert is_discrete(["a", "b"]) and is_discrete(repeated) and is_discrete([*repeated, 0.9])
    assert not is_discrete(noise) and not is_discrete(noise.repeat(2))
    assert not is_discrete(np.where(noise < 0.97, 0, noise))


def test_off_grid_commands_beat_the_nearest_action():
    before, after, commands = at_random(1500, 1)
    gaps = (commands[:, None] - SMALL_ACTIONS) / np.ptp(SMALL_ACTIONS, axis=0)
    nearest = SMALL_ACTIONS[np.square(gaps).sum(axis=2).argmin(axis=1)]
    discrete = rf.SparseForwardModel().fit(*RETINA.sample(SCENE, SMALL_ACTIONS))
    continuous = rf.SparseForwardModel().fit(*at_random(4000, 0))
    snapped = discrete.score(before, after, nearest)
    assert discrete.n_knots_ is None and min(continuous.n_knots_[:3]) >= 3
    assert discrete.score(before, after, commands) / snapped < 0.77
    assert continuous.score(before, after, commands) / snapped < 0.7


@pytest.mark.parametrize(
    "model", [rf.SparseForwardModel(), rf.LowRankForwardModel(48, random_state=0)]
)
def test_knots_go_to_the_command_that_moves_a_signed_sensor(model):
    before, after, commands = range_finder(500, 1)
    model.fit(*range_finder(1500, 0))
    assert model.n_knots_[0] >= 5 and model.n_knots_[1] == 1
    assert -model.score(before, after, commands) < 0.02 * np.mean(np.square(before - after))
    with pytest.warns(UserWarning, match="far outside the training range"):
        model.predict(before[0], [3, 0])


@pytest.mark.parametrize("solver, share", [("nmf", 0.6), ("gradient", 0.9)])
def test_the_papers_solvers_take_continuous_commands(solver, share):
    model = rf.LowRankForwardModel(12, 5, solver, 0, n_knots=(5, 1), max_iter=600)
    before, after, commands = range_finder(300, 1)
    model.fit(*range_finder(600, 0))
    assert -model.score(before, after, commands) < share * np.mean(np.square(before - after))


def test_finely_rounded_commands_share_samples_but_labels_do_not():
    train, test = (range_finder(1200, seed, step=0.02) for seed in (0, 1))
    pooled = rf.SparseForwardModel().fit(*train)
    apart = rf.SparseForwardModel(command_type="discrete").fit(*train)
    assert is_discrete(train[2]) and pooled.score(*test) / apart.score(*test) < 0.8
    labels = np.arange(27.0).repeat(100)
    labelled = rf.SparseForwardModel().fit(*RETINA.sample(SCENE, SMALL_ACTIONS[1::3])[:2], labels)
    assert labelled.n_knots_ is None


def test_a_corner_that_was_never_visited_still_predicts_a_frame():
    before, after, commands = range_finder(600, 0)
    model = rf.SparseForwardModel(n_knots=5).fit(before + 50, after + 50, commands[:, [0, 0]])
    assert model.predict(np.full(48, 60.0), [-1, 1]) == pytest.approx(60, rel=0.05)


def test_knots_get_past_a_bad_count_and_stop_where_they_gain_next_to_nothing():
    class Known(Probe):
        def error(self, space):
            return {1: 1, 3: 1.2, 5: 0.5, 7: 0.499}.get(space.shape[0], 0.498)

    before, after, commands = range_finder(600, 0)
    assert Known(before, after, commands[:, :1], 1, None).best_knots().shape == (5,)


def test_knots_are_dense_where_the_commands_are_and_leave_no_wide_gap():
    (knots,) = place_knots(np.linspace(-1, 1, 999)[:, None] ** 5, [5]).axes
    assert 0.2 < knots[3] < 0.3


def test_a_knot_is_spared_the_samples_that_hardly_count():
    commands = random_actions(3000)
    problem = Problem(commands, commands, commands, place_knots(commands, [3] * 4), None)
    shares = problem.shares()
    assert sum(len(share.rows) for share in shares) < 0.6 * problem.corners[0].size
    assert sum(share.weights.sum() for share in shares) > 0.9 * len(commands)
