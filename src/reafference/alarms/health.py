"""Sensor health: a channel that is frozen, zeroed or no longer updated is not usable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.core.channels import names
from reafference.core.channels.kinds import Kind, calm_rows, is_plant, rest_rows
from reafference.core.channels.sizes import SMOOTH
from reafference.core.frozen import Frozen
from reafference.core.inputs import Inputs
from reafference.core.stage import LARGEST, Stage
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints, for_kernel, require_shapes
from reafference.numerics.jit import kernel

# A channel may repeat a value for this long, and for so many times as long as it did in training.
PATIENCE_SECONDS, PATIENCE_ROWS, PATIENCE_FACTOR = 0.8, 5, 2.5
NEVER = 2**31 - 1
# With fewer repeats in a row, training never showed a sensor at rest, where it may be far stiller.
_REST_ROWS, _UNSEEN_REST_FACTOR = 5, 10
# Of the narrowest range in training: a channel that stays this near to a value is calmer than ever.
_CALM_SHARE = 0.4
_FLOAT_STEP = 2.0**-21

# The kernel's table, its state, whose last slot counts down the silent rows, and its settings.
_ABRUPT, _SETTLED, _SETTLING, _SETTLING_AT_ZERO, _CALM_BAND, _MAY_IDLE = range(6)
_LAST, _REPEATS, _PACE, _ANCHOR, _CALM, _WAS_DEAD, _N_SLOTS = range(7)
_ALL_ABRUPT, _ALL_SETTLED, _N_REST, _N_CALM, _KEEPS_ALARMS, _SILENCE = range(6)


@dataclass(frozen=True, eq=False)
class Patience(Frozen, kind="patience"):
    """For how many rows each channel may repeat its value. `NEVER` is no limit.

    Attributes
    ----------
    abrupt, settled : (n_channels,) int
        After it stopped in mid-movement, and after it came to rest in steps of at most `settling`.
    settling : (2, n_channels)
        At any value, and at 0, to which a gyro with a dead band drops from further away.
    together : (int, int)
        For all the watched channels at once: if two of them stopped in mid-movement, and if not.
    n_rest : int
        A step after so many repeats is a lone one, and no movement.
    calm_bands, n_calm : (n_channels,), int
        The robot is parked while a channel varies, but has kept within its band for so many rows.
    may_idle : (n_channels,) bool
        Which channels may then read 0 for any time, as may any that has settled.
    too_fine : (n_channels,) bool
        Which channels change by too little for C's float to show it.
    keeps_alarms : bool
        Whether an alarm outranks a stuck channel, as in a plant, where a fault drives valves to
        their stops.
    """

    abrupt: Ints
    settled: Ints
    settling: Floats
    together: tuple[int, int]
    n_rest: int
    calm_bands: Floats
    n_calm: int
    may_idle: Bools
    too_fine: Bools
    keeps_alarms: bool

    def __post_init__(self) -> None:
        each = self.abrupt.shape
        require_shapes(self, settled=each, calm_bands=each, may_idle=each, too_fine=each)
        require_shapes(self, settling=(2, *each))

    @classmethod
    def of(cls, inputs: Inputs, rate: float, commands: Bools) -> "Patience":
        """What the training data allows. `commands` are never watched."""
        assert inputs.motion is not None
        kinds = inputs.known_kinds
        (step, longer_step), still = inputs.motion[:2], kinds.longest_still
        shortest = max(round(PATIENCE_SECONDS * rate), PATIENCE_ROWS)

        is_watched = ~(kinds.are(Kind.CONSTANT, Kind.STEPPING) | commands) & (step > 0)
        is_watched &= ~names.which(names.is_command, inputs.names)
        # An encoder stands still with its joint, while noise keeps an accelerometer going.
        is_smooth = ~kinds.are(Kind.SENSOR, Kind.HELD) | (step < SMOOTH * longer_step)
        is_inertial = names.which(names.is_inertial, inputs.names)
        is_smooth &= ~is_inertial
        may_rest = is_smooth | (kinds.dead_band > 0)
        may_rest |= still >= max(shortest / 2, rest_rows(rate))
        must_vary = is_watched & (kinds.are(Kind.HELD) | ~may_rest)
        limits = np.ceil(PATIENCE_FACTOR * still).clip(shortest, NEVER).astype(np.int64)
        # A gyro's long runs are those in its dead band, which it enters gently.
        is_gyro = kinds.are(Kind.SENSOR) & (is_inertial | (kinds.dead_band > 0))
        abrupt = limits.clip(max=max(shortest, int(PATIENCE_FACTOR * rest_rows(rate))))
        settled = limits * np.where(still < _REST_ROWS, _UNSEEN_REST_FACTOR, 1)
        gentle = np.maximum(2.5 * kinds.resolution, SMOOTH * step * is_smooth)
        settling = np.maximum(gentle, 4 * kinds.stopping_pace)
        settling[1] = np.max([*settling, 2 * kinds.dead_band], axis=0)
        return cls(
            abrupt=np.where(is_watched, np.where(is_gyro, abrupt, limits), NEVER),
            settled=np.where(must_vary, settled, NEVER),
            settling=settling,
            calm_bands=_CALM_SHARE * kinds.narrowest * kinds.are(Kind.SENSOR),
            n_rest=rest_rows(rate),
            n_calm=calm_rows(rate),
            may_idle=abs(inputs.mean) < inputs.std,
            together=(shortest, int(limits.min(where=must_vary, initial=NEVER))),
            too_fine=step < _FLOAT_STEP * (abs(inputs.mean) + inputs.std),
            keeps_alarms=is_plant(rate),
        )

    @property
    def longest(self) -> int:
        limits = np.concatenate([self.abrupt, self.settled, self.together])
        return int(limits.max(where=limits < NEVER, initial=0))


@kernel(_nrt=False, inline="always")
def _count_repeats(table: Floats, n_rest: int, state: Floats, samples: Floats, row: int) -> float:
    """Return the longest run. A missing sample neither ends a run nor adds to it."""
    most = 0.0
    for channel in range(len(table)):
        at, value = np.uintp(channel * _N_SLOTS), samples[row, channel]
        if table[channel, _ABRUPT] < NEVER and abs(value) < LARGEST:
            repeats, step = state[at + _REPEATS], abs(value - state[at + _LAST])
            if step:
                is_moving = 0 < repeats < n_rest
                state[at + _PACE] = max(step, state[at + _PACE] / 2) if is_moving else 0.0
                state[at + _LAST], repeats = value, 0.0
            state[at + _REPEATS] = repeats + 1
        most = max(most, state[at + _REPEATS])
    return most


@kernel(_nrt=False, inline="always")
def _is_parked(table: Floats, n_calm: int, state: Floats) -> bool:
    is_parked = False
    for channel in range(len(table)):
        at = np.uintp(channel * _N_SLOTS)
        if abs(state[at + _LAST] - state[at + _ANCHOR]) < table[channel, _CALM_BAND]:
            state[at + _CALM] += 1
        else:
            state[at + _ANCHOR], state[at + _CALM] = state[at + _LAST], 0
        is_parked |= state[at + _REPEATS] < n_calm <= state[at + _CALM]
    return is_parked


@kernel(_nrt=False, inline="always")
def _find_dead(table: Floats, settings: Ints, is_parked: bool, state: Floats) -> bool:
    is_dead, n_abrupt, fewest = False, 0, np.inf
    for channel in range(len(table)):
        at, limits = np.uintp(channel * _N_SLOTS), table[channel]
        if limits[_ABRUPT] == NEVER:
            continue
        is_zero = state[at + _LAST] == 0
        is_abrupt = state[at + _PACE] > limits[_SETTLING_AT_ZERO if is_zero else _SETTLING]
        if is_parked and (not is_abrupt or (is_zero and limits[_MAY_IDLE])):
            state[at + _REPEATS] = min(state[at + _REPEATS], settings[_N_CALM])
        n_abrupt, fewest = n_abrupt + is_abrupt, min(fewest, state[at + _REPEATS])
        if state[at + _REPEATS] > limits[_ABRUPT if is_abrupt else _SETTLED]:
            is_dead, state[at + _WAS_DEAD] = True, 1
    if fewest <= settings[_ALL_ABRUPT if n_abrupt > 1 else _ALL_SETTLED]:
        return is_dead
    for channel in range(len(table)):
        state[channel * _N_SLOTS + _WAS_DEAD] = table[channel, _ABRUPT] < NEVER
    return True


@kernel(_nrt=False)
def _check(
    table: Floats,
    settings: Ints,
    state: Floats,
    samples: Floats,
    surprises: Floats,
    outputs: Floats,
) -> None:
    n_calm, keeps_alarms, silence = settings[_N_CALM], settings[_KEEPS_ALARMS], settings[_SILENCE]
    for row in range(len(samples)):
        most = _count_repeats(table, settings[_N_REST], state, samples, row)
        is_parked = most > 1 and _is_parked(table, n_calm, state)
        is_dead = most > n_calm and _find_dead(table, settings, is_parked, state)
        surprise = surprises[row, 0]
        if is_dead and not (keeps_alarms and surprise > 1):
            surprise, state[-1] = np.nan, silence
        elif state[-1]:
            surprise, state[-1] = 0 * surprise, state[-1] - 1
        outputs[row, 0] = surprise


@dataclass(frozen=True, eq=False)
class Health(Stage):
    """The surprise that `alarm` gives, or NaN while a channel is dead.

    After that it is 0 until the alarm has forgotten the jump with which the channel came back.
    """

    alarm: Stage
    patience: Patience

    kernel = staticmethod(_check)
    template = "health.c.jinja"
    n_outputs = 1

    def __post_init__(self) -> None:
        if self.patience.abrupt.shape != (self.n_inputs,) or self.alarm.n_outputs != 1:
            raise InputError("Sensor health needs one surprise, and a limit for each channel.")

    @property
    def n_inputs(self) -> int:
        return self.alarm.n_inputs

    @property
    def parts(self) -> tuple[Stage, ...]:
        return (self.alarm,)

    @property
    def state_size(self) -> int:
        return _N_SLOTS * self.n_inputs + 1

    @property
    def silence(self) -> int:
        return 0 if self.patience.keeps_alarms else self.alarm.n_samples

    @cached_property
    def constants(self) -> tuple[Floats, Ints]:
        own = self.patience
        table = np.c_[own.abrupt, own.settled, own.settling.T, own.calm_bands, own.may_idle]
        settings = *own.together, own.n_rest, own.n_calm, own.keeps_alarms, self.silence
        return np.ascontiguousarray(table), np.array(settings, np.int64)

    def watched(self, in_float: bool) -> Ints:
        is_watched = (self.patience.abrupt < NEVER) & ~(self.patience.too_fine & in_float)
        return np.flatnonzero(is_watched)

    def dead_channels(self, values: Floats, start: int) -> Bools:
        """Which channels are dead at some row of `values` from `start` on."""
        state = np.zeros(self.state_size)
        was_dead = state[_WAS_DEAD::_N_SLOTS]
        for rows in values[:start], values[start:]:
            was_dead[:], surprises = 0, np.zeros((len(rows), 1))
            _check(*self.constants, state, for_kernel(rows), surprises, surprises)
        return was_dead > 0
