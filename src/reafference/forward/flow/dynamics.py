"""From the robot's recent motion and commands to the strengths of its next flow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.core.frozen import Frozen
from reafference.forward.commands import CommandCode
from reafference.numerics.arrays import Floats

N_PAST = 3


@dataclass(frozen=True, eq=False)
class Dynamics(Frozen, kind="flow_dynamics"):
    """Two linear models on the same terms of a drive: one with a memory, and one without.

    Parameters
    ----------
    code : CommandCode
    bends : ndarray of shape (n_bends, dims)
        Drives at which the response may change its slope. With any, products are terms too.
    lone : ndarray of shape (1 + n_terms, n_fields)
        The weights of a constant and of the terms of the one drive that acts.
    rests_at_zero : bool
        Whether a drive of zero means no motion, whatever `lone` says.
    remembering : ndarray of shape (1 + 3 n_fields + n_lags × n_terms, n_fields), or None
        The weights of a constant, the last three strengths and the last drives' terms, oldest
        first. None after a fit on lone pairs of frames.
    """

    code: CommandCode
    bends: Floats
    lone: Floats
    rests_at_zero: bool
    remembering: Floats | None

    @cached_property
    def n_lags(self) -> int:
        if self.remembering is None:
            return 1
        return (len(self.remembering) - 1 - N_PAST * self.lone.shape[1]) // (len(self.lone) - 1)

    def after(self, drives: Floats) -> Floats:
        """The strengths that each of the `drives` gives on its own."""
        strengths = self.lone[0] + terms(self.code, self.bends, drives) @ self.lone[1:]
        # A throttle that never came near zero in training stops the robot there, however it steers.
        moves = ~((drives == 0) & ((self.code.limits[0] > 0) | (self.code.limits[1] < 0))).any(
            axis=-1
        )
        if self.rests_at_zero:
            moves &= drives.any(axis=-1)
        return strengths * moves[..., None]

    def next(self, past: Floats, drives: Floats) -> Floats:
        """The strengths that follow the last `N_PAST` strengths and the last `n_lags` drives."""
        if self.remembering is None:
            return self.after(drives[-1])
        recent = terms(self.code, self.bends, drives[-self.n_lags :])
        return np.concatenate([[1], past.ravel(), recent.ravel()]) @ self.remembering


def terms(code: CommandCode, bends: Floats, drives: Floats) -> Floats:
    """The terms of each drive, along the last axis. A drive far outside is held at the edge."""
    middle, half = (code.low + code.high) / 2, code.span / 2
    scaled = (np.clip(drives, *code.limits) - middle) / half
    if not len(bends):
        return scaled
    first, second = np.triu_indices(len(half), 1)
    kinks = [np.abs(scaled - (bend - middle) / half) / 2 for bend in bends]
    return np.concatenate([scaled, scaled[..., first] * scaled[..., second], *kinks], axis=-1)
