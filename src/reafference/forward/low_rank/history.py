"""The error of a low-rank model over the course of its fit."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from reafference.forward.low_rank.model import FrozenLowRank
from reafference.forward.low_rank.objective import Factors
from reafference.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class History:
    """One entry per checkpoint. Iteration 0 is the solver's start.

    Attributes
    ----------
    iterations : ndarray of int
    seconds : ndarray
        Since `fit` was called, without the time spent on validation data and snapshots.
    errors : ndarray
        The mean squared error per pixel, in the frames' units.
    """

    iterations: Ints
    seconds: Floats
    errors: Floats


class Recorder:
    """Takes a solver's checkpoints, with the clock stopped."""

    def __init__(
        self,
        freeze: Callable[[Factors], FrozenLowRank],
        scale: float,
        validation: tuple[Any, Any, Any] | None,
        snapshots: bool | Collection[int],
        started: float,
    ) -> None:
        self._freeze, self._scale, self._validation = freeze, scale, validation
        self._keeps_all = snapshots is True
        self._started = started
        self._entries: list[tuple[int, float, float]] = []
        self.requested = frozenset(() if isinstance(snapshots, bool) else snapshots)
        self.snapshots: dict[int, FrozenLowRank] = {}

    def note(self, iteration: int, error: float, factors: Callable[[], Factors]) -> None:
        """`error` is the solver's own, on scaled frames. `factors` is called only if needed."""
        now = perf_counter()
        error *= self._scale**2
        keep = self._keeps_all or iteration in self.requested
        if keep or self._validation is not None:
            model = self._freeze(factors())
            if keep:
                self.snapshots[iteration] = model
            if self._validation is not None:
                error = model.error(*self._validation)
        self._entries.append((iteration, now - self._started, error))
        self._started += perf_counter() - now

    @property
    def history(self) -> History:
        return History(*map(np.array, zip(*self._entries, strict=True)))
