"""The observer of one axis.

The output is ``W (G u + H (y − G u))``. If the plant G is right, the loop is as stable as with W
alone, whatever H is. W is 1 unless the loop needs a filter to be stable. All polynomials are in
δ = z − 1, highest power first.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import Complexes
from reafference.filters.loop.tuning import Tuning
from reafference.numerics.arrays import Floats

_Z = np.array([1.0, 1.0])


class Solution(NamedTuple):
    """An `Observer`'s coefficients, H's bandwidth in cycles a tick, W's name, and see `Tuning`."""

    coefficients: Floats
    bandwidth: float
    kept: str
    gain_if_late: float


def design(tuning: Tuning, smoothness: float) -> Solution | None:
    """With the first W under which most changed plants hold. None if no design is safe."""
    if not tuning.is_safe:
        return None
    best, most_held = None, 0
    filters = list(_filters_to_keep(tuning))
    for kept, zeros, poles in filters:
        above, below = (np.atleast_1d(np.poly(roots).real) for roots in (zeros, poles))
        above *= below[-1] / above[-1]
        loop = tuning.loop.behind(np.polyval(above, tuning.steps) / np.polyval(below, tuning.steps))
        bandwidth, balance, holds = tuning.best_in(loop)
        # A controller that the log does not show is no reason to refuse it.
        holds[0] |= tuning.controller.feedback == "absent" and kept == filters[-1][0]
        if holds[0] and holds.sum() > most_held:
            poles, [free], [outside] = tuning.wiener(
                loop, bandwidth / smoothness, np.array([balance])
            )
            coefficients = _coefficients(tuning.plant, np.poly(poles).real, free, above, below)
            if_late = tuning.gain_if_late(loop, outside)
            best = Solution(coefficients, bandwidth / smoothness, kept, if_late)
            most_held = holds.sum()
        if most_held == len(holds):
            break
    return best


def _filters_to_keep(tuning: Tuning) -> Iterator[tuple[str, Complexes, Complexes]]:
    """The names, zeros and poles of W, in the order of their lag."""
    yield "", np.zeros(0, complex), np.zeros(0, complex)
    if len(ringing := tuning.plant.ringing):
        damped = abs(ringing) * np.exp(0.75j * np.pi)
        zeros, poles = (np.expm1(np.append(roots, roots.conj())) for roots in (ringing, damped))
        yield "notch", zeros, poles
    if tuning.controller.feedback == "seen" and not tuning.is_ambiguous:
        yield "old filter", *tuning.controller.old_roots


def _coefficients(
    plant: Plant, settling: Floats, free: Floats, above: Floats, below: Floats
) -> Floats:
    """For ``1 − H = δ A free / settling`` and ``W = above / below``, with ``y = Δy z / δ``."""
    common = reduce(np.convolve, [_Z, free, above])
    lagging = np.convolve(np.convolve(_Z, above - below)[:-1], settling)
    from_reading = lagging - np.convolve(common, plant.denominator)
    return np.array([np.convolve(settling, below), from_reading, np.convolve(common, plant.held)])
