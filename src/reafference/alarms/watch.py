"""The stage that turns scores into a surprise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reafference.core.stage import Stage, is_usable
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel

# Slots of the state: usable samples since the start or the last long gap, and unusable in a row.
_AGE, _GAP = range(2)


@kernel(_nrt=False)
def _watch(
    warm_ups: Ints, max_gap: int, state: Floats, samples: Floats, scores: Floats, outputs: Floats
) -> None:
    age, gap = state[_AGE], state[_GAP]
    for row in range(len(samples)):
        usable, surprise = is_usable(samples, row), 0.0
        for k in range(len(warm_ups)):
            usable &= not np.isnan(scores[row, k])
            if age + 1 >= warm_ups[k]:
                surprise = max(surprise, scores[row, k])
        age, gap = (age + 1, 0) if usable else (age, gap + 1)
        if gap > max_gap:
            age = 0
        outputs[row, 0] = surprise if usable else np.nan
    state[_AGE], state[_GAP] = age, gap


@dataclass(frozen=True, eq=False)
class Watch(Stage):
    """The surprise: the largest output of `scores`, or 0; NaN if an input or a score is unusable.

    Score k counts once ``warm_ups[k]`` usable samples have come, from the start or from a run of
    more than `max_gap` unusable ones.
    """

    scores: Stage
    warm_ups: tuple[int, ...]
    max_gap: int

    kernel = staticmethod(_watch)
    template = "watch.c.jinja"
    n_outputs = 1
    state_size = 2

    def __post_init__(self) -> None:
        if len(self.warm_ups) != self.scores.n_outputs:
            raise InputError("An alarm needs one output of its scores for each warm-up.")

    @property
    def n_inputs(self) -> int:
        return self.scores.n_inputs

    @property
    def parts(self) -> tuple[Stage, ...]:
        return (self.scores,)

    @property
    def constants(self) -> tuple[Any, ...]:
        return np.array(self.warm_ups, np.int64), int(self.max_gap)
