"""The flow model's parts against known answers, each where one of its rules matters."""

import cv2
import numpy as np
import pytest

from reafference.forward.flow.blend import UNMOVED, fit_blend, flow_parts
from reafference.forward.flow.dense import dense_flow
from reafference.forward.flow.dynamics import (
    MotionRecord,
    expected_strengths,
    find_code,
    fit_dynamics,
)
from reafference.forward.flow.fields import FlowFields
from reafference.forward.flow.images import warp
from reafference.forward.flow.sight import NEW, TRACKED, UNEXPLAINED, CueLimits, Sight
from reafference.sim.retina import load_scene

SCENE = 255 * load_scene()
SHIFTS = FlowFields((48, 64), np.float32([np.full((12, 16, 2), one) for one in ([1, 0], [0, 1])]))


def view(x=0, y=0, shape=(48, 64)):
    return cv2.getRectSubPix(SCENE, shape[::-1], (150 + x, 280 + y))


def even(x, y=0):
    return np.full((48, 64, 2), (x, y), np.float32)


@pytest.mark.parametrize("shape", [(17, 23), (48, 64), (101, 135)])
def test_dense_flow_finds_a_shift_as_well_as_opencv(shape):
    shift, inner = np.array([1.3, -0.6]) * max(shape[0] / 40, 1), np.s_[5:-5, 5:-5]
    before, after = view(shape=shape), view(*shift, shape)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    theirs = search.calc(after.astype(np.uint8), before.astype(np.uint8), None)
    ours, theirs = (
        np.abs(flow[inner] - shift).mean()
        for flow in (dense_flow(before, after, np.zeros((*shape, 2), np.float32)), theirs)
    )
    assert ours < max(theirs, 0.15)


def test_dense_flow_stays_put_where_there_is_only_noise():
    before, after = np.random.default_rng(0).normal(100, 1, (2, 48, 64)).astype(np.float32)
    assert np.abs(dense_flow(before, after, even(0))).mean() < 0.5


def test_a_guess_that_is_not_a_number_reads_nothing_outside_the_picture():
    assert dense_flow(view(), view(1), even(np.nan, 1e30)).shape == (48, 64, 2)


def sights(lefts, side=12):
    """A square at each of these places in turn, before a camera that stands."""
    sight = None
    for left in lefts:
        grey = view().copy()
        grey[18 : 18 + side, left : left + side] = SCENE[200 : 200 + side, 60 : 60 + side]
        sight = sight.next(grey) if sight else Sight.first(SHIFTS, grey)
    return sight


def test_a_track_needs_a_steady_velocity():
    steady, shaken = (
        sights(lefts).cues[TRACKED].max() for lefts in (range(10, 34, 3), [20, 23] * 4)
    )
    assert steady > 2 * shaken


def test_what_speeds_up_is_followed_beyond_the_reach_of_a_search():
    flow = sights([2, 4, 8, 14, 22, 32, 43]).flow
    assert np.median(flow[20:28, 45:53, 0]) == pytest.approx(-11, abs=0.5)


def test_the_rest_of_a_flow_moves_on_with_its_thing():
    flow = even(0)
    flow[20:30, 20:40, 0] = -2
    rest = flow_parts(even(-5), even(0), flow, even(0))[1]
    assert rest[25, 42, 0] == -2 and rest[25, 23, 0] == 0


def test_a_blur_along_the_edges_is_excused():
    sharp = np.kron(np.random.default_rng(0).uniform(0, 255, (6, 8)), np.ones((8, 8)))
    sharp = (sharp + view() / 4).astype(np.float32)
    blurred = Sight.first(SHIFTS, sharp).next(cv2.GaussianBlur(sharp, (0, 0), 1))
    assert blurred.cues[UNEXPLAINED].max() < 1


def test_what_appears_is_not_excused_by_its_own_edges():
    rng = np.random.default_rng(0)
    before, after = rng.normal(100, 1, (2, 48, 64)).astype(np.float32)
    after[14:34, 20:40] += 80 * (-1) ** np.indices((20, 20)).sum(axis=0)
    assert Sight.first(SHIFTS, before).next(after).cues[NEW].max() > 5


def test_an_intruder_counts_as_much_beside_a_border_that_was_just_revealed():
    def cue(left):
        after = view(4).copy()
        after[16:32, left : left + 5] += 60 * (-1) ** np.indices((16, 5)).sum(axis=0)
        return Sight.first(SHIFTS, view()).next(after).cues[UNEXPLAINED].max()

    assert cue(55) > 1.2 * cue(30)


def test_a_busy_place_raises_the_limits_beside_it_but_not_far_away():
    cells = np.random.default_rng(0).random((100, 4, 9, 9)).astype(np.float32)
    cells[:, :, 2, 2] *= 30
    limits = CueLimits.of(cells, np.zeros(100, bool), np.arange(100) % 5, 0.01).driven[0]
    assert limits[2, 3] > 5 * limits[7, 7]


def test_a_blend_takes_no_warp_that_it_does_not_need():
    parts, noise = flow_parts(even(2), even(2.1), even(2.1), even(1.9)), np.random.default_rng(0)
    before = view() + noise.normal(0, 9, (48, 64)).astype(np.float32)
    after = warp(view(), even(2)) + noise.normal(0, 60, (48, 64)).astype(np.float32)
    assert fit_blend([(before, after, parts)], True)[:, 1:].any(axis=1).sum() == 1
    np.testing.assert_array_equal(fit_blend([(before, before, parts)], True), UNMOVED)


def record(commands, strengths):
    folds = np.arange(len(strengths)) * 15 // len(strengths) % 5
    return MotionRecord([commands], strengths, folds, np.ones(strengths.shape[1]))


def dynamics_of(motion, rows=None):
    rows = np.ones(len(motion.strengths), bool) if rows is None else rows
    return fit_dynamics(motion, find_code(motion, 0, 3)[0], 0, rows)


def test_with_few_frames_the_motion_is_taken_to_carry_on():
    rng = np.random.default_rng(0)
    strengths = np.cumsum(rng.normal(size=(200, 8)), axis=0)
    motion = record(rng.normal(size=(201, 1)), strengths)
    missed = expected_strengths(motion, dynamics_of(motion, np.arange(200) < 35)) - strengths
    assert np.square(missed[35:]).mean() < 8


def test_a_dead_band_is_learned_and_zero_means_no_motion():
    rng = np.random.default_rng(0)
    commands = rng.uniform(-1, 1, (301, 1))
    speeds = commands - commands.clip(-0.5, 0.5)
    dynamics = dynamics_of(record(commands, speeds[:-1] + rng.normal(0, 0.02, (300, 1))))
    assert np.abs(dynamics.after(commands) - speeds).max() < 0.07
    assert dynamics.after(np.zeros((1, 1))) == 0


def test_a_camera_that_drifts_at_zero_is_not_held_still():
    commands = np.random.default_rng(0).uniform(-1, 1, (201, 1))
    dynamics = dynamics_of(record(commands, commands[:-1] + 1))
    assert dynamics.after(np.zeros((1, 1))) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_positions_are_found_where_both_readings_are_exact(seed):
    places = np.random.default_rng(seed).normal(size=(201, 1))
    moves = np.diff(places, axis=0, prepend=places[:1])[:-1]
    assert find_code(record(places, moves), 0, 3)[0].targets.all()


def test_a_command_far_outside_is_held_at_the_edge():
    commands = np.random.default_rng(0).uniform(-1, 1, (201, 1))
    far = dynamics_of(record(commands, commands[:-1])).after(np.array([[1000.0]]))
    assert far == pytest.approx(1.5, abs=0.05)


def test_a_guess_that_leaves_only_a_sliver_in_view_is_not_trusted():
    before, after = np.random.default_rng(0).normal(100, 5, (2, 48, 64)).astype(np.float32)
    after[:, :8] = before[:, 56:] = 100
    sliver, true = (SHIFTS._mismatch(before, after, np.array([x, 0])) for x in (14.0, 0.0))
    assert true < sliver


def test_a_spotless_training_does_not_make_every_speck_an_alarm():
    cells = np.random.default_rng(0).uniform(0, 0.01, (100, 4, 9, 9)).astype(np.float32)
    assert CueLimits.of(cells, np.zeros(100, bool), np.arange(100) % 5, 0.01).resting.min() >= 2
