"""Where a low-rank model's fields lie, and where its predictors send them."""

import numpy as np
from numpy.typing import ArrayLike

from reafference.forward.low_rank.model import FrozenLowRank
from reafference.numerics.arrays import Floats


def centres(fields: Floats, positions: ArrayLike) -> Floats:
    """The centre of mass of each row of S or M, given each pixel's position or each action.

    An empty field lies at the centre of all positions.

    Examples
    --------
    >>> centres(np.array([[3.0, 1.0]]), [[0, 0], [4, 8]])
    array([[1., 2.]])
    """
    masses = np.where(fields.any(axis=1, keepdims=True), fields, 1).astype(float)
    return masses @ np.asarray(positions, dtype=float) / masses.sum(axis=1, keepdims=True)


def explained_share(motor_fields: Floats, actions: ArrayLike) -> Floats:
    """For each command dimension, the share of its variance that lies between the motor fields.

    It is 1 where each field keeps to one value of that dimension, and 0 where they ignore it.
    """
    actions = np.asarray(actions, dtype=float)
    actions = actions - actions.mean(axis=0)
    belonging = motor_fields / np.maximum(motor_fields.sum(axis=0), 1e-30)
    between = belonging.sum(axis=1) @ np.square(centres(belonging, actions))
    return between / np.maximum(np.square(actions).sum(axis=0), 1e-300)


def motion_arrows(model: FrozenLowRank, action: int, positions: ArrayLike) -> tuple[Floats, Floats]:
    """`field_arrows` of the motor field that the action with this index activates most."""
    strength = model.predictors.sum(axis=(1, 2))
    return field_arrows(model, int((model.motor_fields[:, action] * strength).argmax()), positions)


def field_arrows(
    model: FrozenLowRank, motor_field: int, positions: ArrayLike
) -> tuple[Floats, Floats]:
    """Each sensory field's centre, and the way from there to the field that it feeds most.

    That is how the picture moves, which is opposite to the eye. A field that feeds none stays.
    """
    origins = centres(model.sensory_fields, positions)
    fed = model.predictors[motor_field] * model.sensory_fields.max(axis=1, keepdims=True)
    return origins, (origins[fed.argmax(axis=0)] - origins) * fed.any(axis=0)[:, None]
