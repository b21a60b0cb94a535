"""A stage, run one sample at a time."""

from operator import itemgetter
from typing import Any

import numpy as np
from numpy import ndarray

from reafference.core.inputs import as_sample
from reafference.core.stage import Stage
from reafference.numerics.arrays import Floats
from reafference.numerics.calls import joined


class Stream:
    """One sample in, the stage's outputs out, with the same results as its `transform`."""

    __slots__ = ("_advance", "_channels", "_n_inputs", "_output", "_sample", "_stage", "_state")

    def __init__(self, stage: Stage, channels: tuple[str, ...] | None = None) -> None:
        self._stage, self._channels, self._n_inputs = stage, channels, stage.n_inputs
        samples, outputs = np.zeros((1, stage.n_inputs)), np.zeros((1, stage.n_outputs))
        self._state, self._sample, self._output = stage.start(), samples[0], outputs[0]
        self._advance = joined(stage.bind(self._state, samples, outputs))

    def step(self, x: Any) -> Floats:
        """Take the newest sample (n_channels,), and return the output (n_outputs,)."""
        try:
            if (type(x) is ndarray or type(x) in (list, tuple)) and len(x) == self._n_inputs:
                self._sample[...] = x
            elif type(x) is dict and self._channels:
                self._sample[...] = itemgetter(*self._channels)(x)
            else:
                raise ValueError
        except (KeyError, TypeError, ValueError):
            self._sample[...] = as_sample(x, self._n_inputs, self._channels)
        advance = self._advance  # Called as a method, it would be looked up the slow way.
        advance()
        return self._output.copy()

    def reset(self) -> None:
        """Forget the past, as at the start of a recording."""
        self._state[:] = self._output[:] = 0

    # A copy's calls must be bound to arrays of its own.
    def __getstate__(self) -> tuple[Any, ...]:
        return self._stage, self._channels, self._state, self._output

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        Stream.__init__(self, *saved[:2])
        self._state[:], self._output[:] = saved[2:]
