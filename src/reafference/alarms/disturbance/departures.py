"""The two scores, from their whitened errors, without the channels that have shown no usual level.

A heading or a position that stayed put in training looks like a tilt. Only a later turn tells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.alarms.alarm import jolt_rows
from reafference.core.inputs import Inputs
from reafference.core.stage import Stage
from reafference.numerics.arrays import Floats
from reafference.numerics.jit import kernel

# A channel is let go once it is FAR standard deviations from its usual level. That falls to NEAR
# if an accelerometer tells the posture, and after an alarm of LONG_SECONDS.
FAR, NEAR, LONG_SECONDS = 5.0, 1.0, 60.0
MOST_LET_GO = 8

# Slots of the state. Then, for each channel let go, its number and its two directions.
_N_LET_GO, _N_GONE, _AGE, _N_AWAY, _LET_GO = range(5)


@kernel(_nrt=False)
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel(_nrt=False)
def _left(vector: Floats, directions: Floats, n_directions: int, rest: Floats) -> float:
    """Put `vector`, less its parts along orthogonal `directions`, in `rest`; give its square."""
    n = len(vector)
    for k in range(n):
        rest[k] = vector[k]
    for first in range(0, n_directions * (2 * n + 1), 2 * n + 1):
        direction = directions[first : first + n]
        share = _dot(rest, direction) / (_dot(direction, direction) + 1e-30)
        for k in range(n):
            rest[k] -= share * direction[k]
    return _dot(rest, rest)


@kernel(_nrt=False)
def _furthest(table: Floats, posture: Floats, kept: Floats, count: int, limit: float) -> int:
    """The channel not yet let go that is furthest beyond the `limit`, or −1."""
    chosen, n = -1, len(posture)
    for channel in range(len(table)):
        distance = abs(_dot(posture, table[channel][2 * n :]))
        for earlier in range(count):
            if kept[earlier * (2 * n + 1)] == channel:
                distance = 0.0
        if distance > limit:
            chosen, limit = channel, distance
    return chosen


@kernel(_nrt=False)
def _score(
    table: Floats, most: int, n_long: int, n_jolt: int, state: Floats, errors: Floats, out: Floats
) -> None:
    n = errors.shape[1] // 2
    for row in range(len(errors)):
        sudden, posture = errors[row, :n], errors[row, n:]
        out[row, 0], out[row, 1] = _dot(sudden, sudden), _dot(posture, posture)
        if out[row, 1] <= 1 or not most:
            if out[row, 1] > 0:  # A sample that was not usable has no errors.
                state[_N_LET_GO] = state[_N_GONE] = state[_N_AWAY] = 0
            continue
        count, kept, rest = int(state[_N_LET_GO]), state[_LET_GO:], state[-n:]
        state[_AGE] += 1
        if state[_AGE] >= n_jolt:
            state[_N_GONE] = count
        out[row, 0] = _left(sudden, kept[1:], int(state[_N_GONE]), rest)
        out[row, 1] = _left(posture, kept[1 + n :], count, rest)
        state[_N_AWAY] += out[row, 1] > 1
        if out[row, 1] <= 1 or count == most:
            continue
        chosen = _furthest(table, posture, kept, count, FAR if state[_N_AWAY] < n_long else NEAR)
        if chosen >= 0:  # One a row, which bounds the cost. The next row tells whether it sufficed.
            new = kept[count * (2 * n + 1) :]
            new[0], state[_N_LET_GO], state[_AGE], out[row, 1] = chosen, count + 1, 0, 0
            _left(table[chosen][:n], kept[1:], count, new[1 : 1 + n])
            _left(table[chosen][n : 2 * n], kept[1 + n :], count, new[1 + n : 1 + 2 * n])


@dataclass(frozen=True, eq=False)
class Departures(Stage):
    """The squared lengths of the sudden errors and of the posture's: Mahalanobis distances.

    While the posture is unusual, up to `most` channels are let go: the direction in which a
    channel's level moves the errors is projected out of them.

    Attributes
    ----------
    directions : (loose channels, 2, judged channels)
        What one standard deviation in a channel's level adds to either kind of error.
    distances : (loose channels, judged channels)
        Weights that give that level, in standard deviations, from the posture's errors.
    n_long : int
        After so many rows of alarm, the nearer limit holds.
    n_jolt : int
        For so many rows a channel that was let go still counts in the sudden score.
    """

    directions: Floats
    distances: Floats
    most: int
    n_long: int
    n_jolt: int

    kernel = staticmethod(_score)
    template = "departures.c.jinja"
    n_outputs = 2
    limits = FAR, NEAR

    @classmethod
    def of(cls, linear: Floats, inputs: Inputs, columns: list[int]) -> "Departures":
        """From the weights (features, errors) of the `Volterra` that takes these `columns`."""
        n, kinds = len(columns), inputs.known_kinds
        directions = (linear[:n] * inputs.std[columns, None]).reshape(n, 2, n)
        loose = np.flatnonzero(~kinds.anchored[columns] & directions[:, 1].any(axis=1))
        distances = np.linalg.pinv(directions[:, 1]).T[loose] if len(loose) else np.zeros((0, n))
        # Without an accelerometer, a change in most channels is one of posture.
        most = min(len(loose), MOST_LET_GO, n if kinds.has_accelerometer else n // 2)
        n_long = 0 if kinds.has_accelerometer else round(LONG_SECONDS * (inputs.rate or 0))
        return cls(directions[loose], distances, most, n_long, jolt_rows(inputs.rate or 0))

    @property
    def n_inputs(self) -> int:
        return 2 * self.distances.shape[1]

    @property
    def state_size(self) -> int:
        return _LET_GO + (self.most + 1) * (self.n_inputs + 1)

    @cached_property
    def constants(self) -> tuple[Floats, int, int, int]:
        table = np.c_[self.directions.reshape(-1, self.n_inputs), self.distances]
        return np.ascontiguousarray(table), self.most, self.n_long, self.n_jolt

    def causes(self, errors: Floats) -> Floats:
        """The last of some rows of `errors`, as (2, channels), less what had been let go."""
        before, now = errors[[max(len(errors) - 1 - self.n_jolt, 0), -1]].reshape(2, 2, -1)
        gone = self.directions[abs(self.distances @ before[1]) > NEAR]
        if not len(gone) or before[1] @ before[1] <= 1:
            return now
        spans = gone.transpose(1, 2, 0)
        left = now - (spans @ np.linalg.pinv(spans) @ now[..., None])[..., 0]
        return left if (left**2).sum(axis=1).max() > 1 else now
