"""Which channels the disturbance alarm judges, and by what."""

from dataclasses import dataclass

import numpy as np

from reafference.core.channels import names
from reafference.core.channels.kinds import Kind, is_plant
from reafference.core.channels.sizes import MOTION_LAGS, SMOOTH
from reafference.core.inputs import Inputs
from reafference.numerics.arrays import Bools, Floats, Ints

# No smaller error counts as typical, however exact the training data: in standard deviations,
# and for a heading or an orientation in turns, since a robot may turn at any time.
ERROR_FLOOR, TURN_FLOOR = 0.01, 1 / 360
_LIVELY = 0.3  # The change over a few rows, in standard deviations.
_SLOW = 3.0  # Standard deviations a second, which a sine of 0.5 Hz has.
_ENOUGH = 3  # So many lively sensors see a push without the slow channels.
_FLOAT_ERROR = 2.0**-23  # What C's float makes of a large value must raise no alarm.


@dataclass(frozen=True, eq=False)
class Judged:
    """The channels that move. The other fields run over these.

    Attributes
    ----------
    columns : (n,) int
    has_level : (n,) bool
        False where the value itself, and a steady change in it, are no evidence.
    is_loose : (n,) bool
        True where it has a level in training, but may yet prove to be a heading or a position.
    floors : (n,)
        The smallest typical error of the channels without a level, in their own units.
    quaternions : (n_quaternions, 4) int
    center, periods : (n,)
    """

    columns: Ints
    has_level: Bools
    is_loose: Bools
    floors: Floats
    quaternions: Ints
    center: Floats
    periods: Floats

    @classmethod
    def of(cls, inputs: Inputs) -> "Judged":
        kinds = inputs.known_kinds
        moves, drifts, periods = _telling(inputs), kinds.are(Kind.DRIFTING), kinds.periods
        # Coarse or held sensors are still better than none.
        chosen = moves if moves.any() else np.ones_like(moves)
        size = np.where(periods > 0, periods, abs(inputs.mean) + inputs.std)
        floors = np.maximum(kinds.resolution / 2, _FLOAT_ERROR * size)
        floors = np.maximum(floors, ERROR_FLOOR * inputs.std * drifts)
        floors = np.maximum(floors, TURN_FLOOR * periods * np.isin(periods, [2 * np.pi, 360]))
        quaternions = kinds.quaternions[moves[kinds.quaternions].all(axis=1)]
        for four in quaternions:
            length = np.linalg.norm([inputs.mean[four], inputs.std[four]])
            floors[four] = TURN_FLOOR * np.pi * length
        has_level = (kinds.are(Kind.SENSOR) | ~moves) & (periods == 0)
        columns = np.flatnonzero(chosen)
        return cls(
            columns=columns,
            has_level=has_level[columns],
            is_loose=(has_level & ~kinds.anchored)[columns],
            floors=np.where(has_level, 0, floors)[columns],
            quaternions=columns.searchsorted(quaternions),
            center=np.where(has_level, inputs.mean, 0)[columns],
            periods=periods[columns],
        )

    def __len__(self) -> int:
        return len(self.columns)


def _telling(inputs: Inputs) -> Bools:
    """A push shows in the sensors. A step in a command, a battery or a position fix is none."""
    assert inputs.rate is not None and inputs.motion is not None
    kinds, (step, stride, leap) = inputs.known_kinds, inputs.motion
    found = kinds.are(Kind.SENSOR, Kind.ANGLE, Kind.QUATERNION, Kind.DRIFTING)
    is_set = names.which(names.is_command, inputs.names) & ~kinds.anchored
    if (found & ~is_set).any():
        found &= ~is_set
    if is_plant(inputs.rate) or not (found & kinds.are(Kind.SENSOR)).any():
        return found
    only_drifts = (leap < _LIVELY * inputs.std) | names.which(names.wanders, inputs.names)
    found &= ~(kinds.are(Kind.DRIFTING) & only_drifts)
    # What is both smooth and slow may be a command by any name.
    glides = found & kinds.are(Kind.SENSOR, Kind.DRIFTING) & ~kinds.anchored
    glides &= (step < SMOOTH * stride) | (stride < SMOOTH * leap)
    glides &= stride < min(_SLOW * MOTION_LAGS[1] / inputs.rate, _LIVELY) * inputs.std
    n_lively = np.sum(found & kinds.are(Kind.SENSOR) & ~glides)
    return found & ~glides if n_lively >= min(glides.sum(), _ENOUGH) else found
