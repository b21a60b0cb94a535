from dataclasses import replace
from math import isnan, nan

import numpy as np
import pytest

from reafference.core.channels.kinds import Kinds
from reafference.core.inputs import Inputs
from reafference.workflows.live.sources import Sources


def samples(messages, kinds=("sensor", "sensor"), commands=(), still=0):
    """What comes of (column, time, value) in turn, each answered once all have been heard."""
    known = replace(Kinds.sensors(len(kinds)), each=kinds, longest_still=np.full(len(kinds), still))
    std = np.array([kind != "constant" for kind in kinds], float)
    sources = Sources(Inputs(None, 100, np.full(len(kinds), 7.0), std, kinds=known), commands)
    for column, time, value in messages:
        if sources.unheard:
            sources.hear((column,), time, [value])
    return list(filter(None, [sources.join((c,), time, [value]) for c, time, value in messages]))


def test_a_message_that_is_delivered_early_waits_for_its_time():
    slow, fast = [(1, k / 100, 10 + k) for k in (0, 2)], [(0, k / 100, k) for k in range(4)]
    expected = [[0, 10], [1, 10], [2, 12], [3, 12]]
    assert samples([slow[0], fast[0], slow[1], *fast[1:]]) == expected


def test_a_message_on_a_clock_of_its_own_does_not_wait():
    assert samples([(0, 0, 0), (1, 0.25, 1), (1, 0.26, 2), (0, 0.01, 1)])[-1] == [1, 2]


def test_the_busiest_leads_and_a_constant_channel_is_not_waited_for():
    messages = [(0, nan, 0), (1, nan, 2), *((0, nan, k) for k in range(1, 5))]
    assert samples(messages, ("sensor", "sensor", "constant"))[-2:] == [[3, 2, 7], [4, 2, 7]]


def test_a_line_that_is_lost_in_the_first_turn_does_not_change_who_leads():
    messages = [(0, nan, 0), *((c, nan, k) for k in range(1, 4) for c in (0, 1))]
    assert samples(messages) == [[1, 1], [2, 2], [3, 3]]


def test_of_two_at_one_rate_the_last_leads_unless_each_has_its_own_stamps():
    def in_turns(delay):
        return [(c, k + c * delay, k) for k in range(3) for c in (0, 1)]

    assert samples(in_turns(0)) == [[0, 0], [1, 1], [2, 2]]
    assert samples(in_turns(0.1)) == [[0, 0], [1, 0], [2, 1]]


@pytest.mark.parametrize("kind", ["stepping", "held"])
def test_a_channel_that_stepped_or_was_held_in_training_never_sets_the_pace(kind):
    messages = [(0, nan, 1), *((1, nan, k) for k in range(9)), (0, nan, 2)]
    assert samples(messages, ("sensor", kind)) == [[1, 0], [2, 8]]


def test_a_controller_gets_an_output_before_its_first_command():
    messages = [(0, 0, 1), *((1, 0.1, k) for k in range(9)), (0, 1, 2)]
    assert samples(messages, commands=(1,)) == [[1, 7], [2, 8]]


def test_a_slower_sensor_that_falls_silent_is_missing_unless_it_rested_as_long_in_training():
    messages = [(c, nan, k) for k in range(200) for c in ((1, 0) if k < 100 and k % 2 else (0,))]
    assert [isnan(slow) for _, slow in samples(messages)].index(True) in range(120, 130)
    assert not np.isnan(samples(messages, still=100)).any()
    assert not np.isnan(samples(messages, ("sensor", "stepping"))).any()
