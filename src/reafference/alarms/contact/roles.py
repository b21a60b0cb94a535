"""What the columns are to each other: which command is another's speed, and in what unit."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from reafference.alarms.contact.feedback import without_feedback
from reafference.alarms.estimator import varies
from reafference.core.channels.kinds import Kind
from reafference.core.channels.names import is_command, which
from reafference.core.corpus import Rows
from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.folds import consecutive_folds

# One turn, in the units that angles are logged in.
TURNS = {"radians": 2 * np.pi, "degrees": 360.0, "counts of 4096 a turn": 4096.0}
MOST_TURNS = 1.5
SPEED_CORRELATION, COPY_DISTANCE, EXPLAINED_SHARE = 0.9, 0.15, 0.5
FOLLOWER_CORRELATION, COPY_SPEED = 0.7, 0.3
_STEP_SECONDS, _N_ROWS = 0.1, 2000


@dataclass(frozen=True)
class CommandColumn:
    """A command, with the column of its speed if the log has one.

    `turn` is one turn in its unit, or 0 if it cannot be an angle. It `wraps` round at that.
    `pace` is the RMS of its speed: per second, or in the unit of the speed's column.
    `top_speed` is that of a sensor which follows it, in its own unit per second, or 0.
    """

    column: int
    speed: int | None
    turn: float
    wraps: bool
    pace: float
    top_speed: float = 0.0


@dataclass(frozen=True)
class Sensor:
    """A channel to judge. One that wraps, or adds up a command, is judged `by_change`.

    Unless it `is_steady`, or the commands prove to explain it, it may drift or be a heading, and
    only a sudden change means anything.
    """

    column: int
    by_change: bool
    is_steady: bool
    period: float
    resolution: float


@dataclass(frozen=True)
class Roles:
    commands: list[CommandColumn]
    sensors: list[Sensor]

    @classmethod
    def of(cls, excerpt: Rows, inputs: Inputs, commands: Ints, second: float) -> "Roles":
        """From some calm rows, of which `second` make a second."""
        kinds = inputs.known_kinds
        levels, speeds = _levels_and_speeds(excerpt, second)
        moving = varies(inputs.mean, inputs.std)
        others = np.setdiff1d(np.flatnonzero(moving), commands)
        kept = _without_copies(levels, speeds, commands[moving[commands]])
        kept = without_feedback(excerpt, kept, others)
        speed_of = _speed_columns(levels, speeds, kept)
        leading = [int(c) for c in kept if c not in speed_of.values()]
        linear = np.hstack([levels[:, kept], speeds[:, kept], np.sign(speeds[:, kept])])
        sensors = _sensors(levels, speeds, linear, inputs, others)
        judged = [sensor.column for sensor in sensors if not sensor.by_change]
        turns = _turns(levels[:, leading])
        found = []
        for column, turn in zip(leading, turns, strict=True):
            speed, period = speed_of.get(column), kinds.periods[column]
            pace = _rms(speeds[:, column] if speed is None else levels[:, speed])
            top_speed = _top_speed(levels, speeds, column, judged)
            pace = pace or inputs.std[column]
            found.append(CommandColumn(column, speed, period or turn, period > 0, pace, top_speed))
        idle = [CommandColumn(int(c), None, 0, False, 0) for c in commands[~moving[commands]]]
        return cls(found + idle, sensors)

    def describe(self, names: tuple[str, ...], commands: Ints) -> tuple[str, ...]:
        """What each of `commands` was taken to be."""
        units = {turn: f"a level, or an angle in {unit}" for unit, turn in TURNS.items()}
        words = dict.fromkeys(commands, "not used: it follows another command or a sensor")
        for command in self.commands:
            plain = "an angle" if command.wraps else "a level" if command.pace else "constant"
            words[command.column] = plain if command.wraps else units.get(command.turn, plain)
            if command.speed is not None:
                words[command.speed] = f"the speed of {names[command.column]}"
        return tuple(words[column] for column in commands)


def _levels_and_speeds(excerpt: Rows, second: float) -> tuple[Floats, Floats]:
    """Each channel's mean and change per second over short steps, spread over the excerpt."""
    step, groups = round(_STEP_SECONDS * second), excerpt.groups
    rows = np.flatnonzero(groups[step:] == groups[:-step])
    if len(rows) < 20:
        raise InputError(f"Learning from commands takes more than {len(groups)} calm rows.")
    rows = rows[:: max(len(rows) // _N_ROWS, 1)]
    values = excerpt.values
    levels = values[rows[:, None] + np.arange(step + 1)].mean(axis=1)
    return levels, (values[rows + step] - values[rows]) * second / step


def _without_copies(levels: Floats, speeds: Floats, commands: Ints) -> Ints:
    """Of a target and the measured movement that follows it, only the target is a cause.

    Their difference is the servo's error, which would explain the torque against any contact.
    """
    copies = set()
    for a, b in combinations(commands, 2):
        error = levels[:, a] - levels[:, b]
        moves_alike = _rms(speeds[:, a] - speeds[:, b]) < COPY_SPEED * _rms(speeds[:, a])
        if moves_alike and _rms(error) < COPY_DISTANCE * levels[:, a].std():
            b_follows = error @ (speeds[:, a] + speeds[:, b]) >= 0
            copies.add(b if b_follows else a)
    return commands[~np.isin(commands, list(copies))]


def _speed_columns(levels: Floats, speeds: Floats, commands: Ints) -> dict[int, int]:
    """For each command whose rate of change is logged too, in any unit, that column."""
    match = _standard(speeds[:, commands]).T @ _standard(levels[:, commands]) / len(levels)
    match *= (match > SPEED_CORRELATION) & ~np.eye(len(commands), dtype=bool)
    pairs = zip(*linear_sum_assignment(match, maximize=True), strict=True)
    return {int(commands[a]): int(commands[b]) for a, b in pairs if match[a, b]}


def _top_speed(levels: Floats, speeds: Floats, command: int, sensors: list[int]) -> float:
    match = abs(_standard(levels[:, command]) @ _standard(levels[:, sensors])) / len(levels)
    if match.max(initial=0) < FOLLOWER_CORRELATION:
        return 0.0
    follower = sensors[np.argmax(match)]
    (low, high), (its_low, its_high) = np.percentile(levels[:, [command, follower]], [1, 99], 0).T
    speed = abs(speeds[:, follower]) * (high - low) / (its_high - its_low or np.inf)
    return float(np.median(speed[speed >= 0.8 * speed.max()]))


def _sensors(
    levels: Floats, speeds: Floats, causes: Floats, inputs: Inputs, columns: Ints
) -> list[Sensor]:
    """An arm's channels rest and wander with its commands, which overrules their kind."""
    is_explained = _held_out_errors(causes, np.hstack([levels, speeds])) < 1 - EXPLAINED_SHARE
    follows, integrates = np.split(is_explained, 2)
    kinds = inputs.known_kinds
    drifts, is_set = kinds.are(Kind.DRIFTING), which(is_command, inputs.names) & ~kinds.anchored
    by_change = kinds.are(Kind.QUATERNION) | (kinds.periods > 0) | (drifts & integrates & ~follows)
    moves = kinds.are(Kind.SENSOR, Kind.DRIFTING, Kind.ANGLE, Kind.QUATERNION)
    is_judged = follows | (moves & ~is_set)
    sensors = [
        Sensor(
            column=int(c),
            by_change=bool(by_change[c]),
            is_steady=bool(kinds.anchored[c] or by_change[c]),
            period=kinds.periods[c],
            resolution=0.0 if by_change[c] else kinds.resolution[c],
        )
        for c in columns[is_judged[columns]]
    ]
    if not sensors:
        raise InputError(
            "Commands are never judged, and no other channel moves: nothing is left to watch."
        )
    return sensors


def _turns(angles: Floats) -> Floats:
    """One turn for each of `angles`, in the smallest unit that most of them fit; else 0.

    Sines serve other units too, such as percent, as smooth functions whose products fit gravity.
    """
    if not angles.size:
        return np.zeros(0)
    usual = np.median(abs(angles).max(axis=0))
    turn = next((turn for turn in TURNS.values() if usual < MOST_TURNS * turn), 4 * usual)
    return np.where(np.ptp(angles, axis=0) < 2 * MOST_TURNS * turn, turn, 0)


def _held_out_errors(terms: Floats, targets: Floats) -> Floats:
    """The share of each target's variance that a ridge regression leaves on held-out rows."""
    terms, targets = np.c_[_standard(terms), np.ones(len(terms))], _standard(targets)
    gram = terms.T @ terms + 1e-3 * len(terms) * np.eye(terms.shape[1])
    cross, errors = terms.T @ targets, np.zeros(targets.shape[1])
    for rows in consecutive_folds(len(terms)):
        x, y = terms[rows], targets[rows]
        errors += ((y - x @ np.linalg.solve(gram - x.T @ x, cross - x.T @ y)) ** 2).sum(axis=0)
    return np.where(targets.any(axis=0), errors / len(terms), 1)


def _standard(values: Floats) -> Floats:
    mean, std = values.mean(axis=0), values.std(axis=0)
    return (values - mean) / np.where(varies(mean, std), std, np.inf)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
