"""The frozen low-rank model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.forward.sparse.model import FrozenForward
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel


@dataclass(frozen=True, eq=False)
class FrozenLowRank(FrozenForward, kind="low_rank_forward"):
    """after = Sᵀ (Σⱼ M[j, action] P[j]) S before.

    Parameters
    ----------
    sensory_fields : ndarray of shape (n_sensory, pixels)
        S.
    motor_fields : ndarray of shape (n_motor, n_actions)
        M.
    predictors : ndarray of shape (n_motor, n_sensory, n_sensory)
        P. ``predictors[j, a, b]`` is what field b passes on to field a.
    """

    sensory_fields: Floats
    motor_fields: Floats
    predictors: Floats

    @cached_property
    def action_predictors(self) -> Floats:
        """Σⱼ M[j, action] P[j] for each action, shape (n_actions, n_sensory, n_sensory)."""
        return np.tensordot(self.motor_fields.T, self.predictors, 1)

    def _apply(self, frames: Floats, index: Ints, weight: Floats, after: Floats) -> None:
        sensory = self.sensory_fields if frames.dtype == np.float32 else self._sensory_doubles
        fields = frames @ sensory.T
        moved = np.zeros(fields.shape, fields.dtype)
        _apply_dense(self.action_predictors, fields, index, weight, moved)
        np.matmul(moved, sensory, out=after)

    @cached_property
    def _sensory_doubles(self) -> Floats:
        return self.sensory_fields.astype(np.float64)

    def _parts_fit(self) -> bool:
        n_motor, n_sensory = self.predictors.shape[:2]
        return (
            self.predictors.shape == (n_motor, n_sensory, n_sensory)
            and self.sensory_fields.shape == (n_sensory, self.n_pixels)
            and self.motor_fields.shape == (n_motor, len(self.commands.values))
        )


@kernel(fastmath=True)
def _apply_dense(
    matrices: Floats, fields: Floats, index: Ints, weight: Floats, moved: Floats
) -> None:
    n_fields = fields.shape[1]
    for sample in range(len(fields)):
        for corner in range(index.shape[1]):
            share = weight[sample, corner]
            if share > 0 and index[sample, corner] < len(matrices):
                matrix = matrices[index[sample, corner]]
                for row in range(n_fields):
                    value = fields.dtype.type(0)
                    for column in range(n_fields):
                        value += matrix[row, column] * fields[sample, column]
                    moved[sample, row] += share * value
