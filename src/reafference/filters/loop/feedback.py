"""Find the columns of a log that are computed from a target: commands, and filtered copies.

A filter that takes one for a sensor learns the logged controller backwards, and makes a second
feedback path. They give themselves away by holding the target's noise and none of their own.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from reafference.core.channels.names import is_inertial
from reafference.core.corpus import Corpus
from reafference.filters.loop.coherence import Coherence
from reafference.filters.loop.innovations import N_LAGS, Lagged
from reafference.filters.loop.learn import LoopStatistics
from reafference.filters.loop.noise import fit_noise
from reafference.filters.loop.spectra import Spectra
from reafference.numerics.arrays import Floats

_EXCERPT_ROWS, _EXCERPT_VALUES = 60_000, 2**21
_FEWEST_ROWS, _SHORTEST_STRETCH = 1000, 400
_MOST_CANDIDATES = 20
# Granger causality, as the log of how much better a column is foretold with the target. It shows a
# computed column beyond doubt, among sensors that share shocks, and amid steady noise.
_SURE, _AMID_SHOCKS, _AMID_NOISE = 5.0, 2.0, 1.3
# It shows the motors of one machine, a column that is named like a command, and one that drives.
_MOTORS, _NAMED, _FAINT = 0.5, 0.036, 0.012
_MISFIT, _MISFIT_IF_PLAIN = 0.45, 0.72
_MOST_KURTOSIS = 6.0
_FEWEST_MOTORS = 4  # Three like columns may be one sensor's axes.

_COMMAND = re.compile(
    r"pwm|motor|\bcmd\b|command|duty|throttle|thrust|actuator|servo|\bctrl\b|control|effort"
    r"|\bu\b|\bpid\b|\brcou\b"
)
_MEASURED = re.compile(r"rpm|speed|vel|pos|angle|current|temp|enc|meas|state|gyr|acc|err|setpoint")


@dataclass(frozen=True)
class Feedback:
    """For each target's column number, those of its commands and of its copies.

    A copy is any other column that is computed from it: an old filter's output, a derivative, a
    controller's inner term.
    """

    commands_of: Mapping[int, tuple[int, ...]]
    copies_of: Mapping[int, tuple[int, ...]]

    @property
    def commands(self) -> tuple[int, ...]:
        return tuple(sorted(set().union(*self.commands_of.values())))

    @property
    def copies(self) -> tuple[int, ...]:
        return tuple(sorted(set().union(*self.copies_of.values()) - set(self.commands)))

    @property
    def computed(self) -> tuple[int, ...]:
        return tuple(sorted(self.commands + self.copies))


def find_feedback(corpus: Corpus, targets: Sequence[int], commands: Sequence[int] = ()) -> Feedback:
    """From an excerpt of a corpus whose angles are unwrapped.

    Columns that are given as `commands`, or named like them, need less evidence.
    """
    rows = corpus.excerpt(min(_EXCERPT_ROWS, _EXCERPT_VALUES // corpus.n_channels), n_parts=3)
    parts = [part for part in rows.stretches if part.stop - part.start >= _SHORTEST_STRETCH]
    if sum(part.stop - part.start for part in parts) < _FEWEST_ROWS or corpus.n_channels == 1:
        return Feedback(dict.fromkeys(targets, ()), dict.fromkeys(targets, ()))
    log = _Log([np.diff(rows.values[part], axis=0) for part in parts], corpus.channels, commands)
    found = {target: log.computed_from(target) for target in targets}
    if any(commands & set(log.named) for commands, _ in found.values()):
        found = {t: (commands & set(log.named), copies) for t, (commands, copies) in found.items()}
    # A setpoint goes into the same commands, but has no noise and does not follow from them.
    sensors = [t for t in targets if found[t][0] and not log.is_setpoint(t, found[t][0])]
    of_sensors = set().union(*(found[target][0] for target in sensors))
    for target in set(targets) - set(sensors):
        if found[target][0] & of_sensors:
            found[target] = set(), set()
    return Feedback(
        commands_of={target: tuple(sorted(commands)) for target, (commands, _) in found.items()},
        copies_of={target: tuple(sorted(copies)) for target, (_, copies) in found.items()},
    )


class _Log:
    def __init__(
        self, stretches: list[Floats], names: Sequence[str] | None, given: Sequence[int]
    ) -> None:
        self.stretches, self.coherence = stretches, Coherence.of(stretches)
        self.lagged = sum(map(Lagged.of, stretches[1:]), Lagged.of(stretches[0]))
        self.moving = np.flatnonzero(np.diag(self.lagged.products[0]) > 0).tolist()
        # Motors that differ only in their numbers go together.
        self.named = {
            c: re.sub(r"\d", "", name) for c, name in enumerate(names or ()) if _is_command(name)
        }
        self.inertial = {c for c, name in enumerate(names or ()) if is_inertial(name)} - set(given)
        self.named |= dict.fromkeys(given, "")

    def is_setpoint(self, column: int, commands: set[int]) -> bool:
        margin = _FAINT + 2 * N_LAGS * len(commands) / self.lagged.n_rows
        lagged = self.lagged.of_columns([column, *commands])
        return not self.coherence.is_white[column] and lagged.is_exogenous(margin)

    def computed_from(self, target: int) -> tuple[set[int], set[int]]:
        """Its commands, and its copies."""
        if target not in self.moving:
            return set(), set()
        by = self.coherence
        others = [column for column in self.moving if column != target]
        tied = {column for column in others if by.is_determined(target, column)}
        copies = {column for column in tied if by.is_copy(target, column)}
        if target in self.named:
            return set(), copies
        # Of two columns that determine each other, the one with white noise is the sensor.
        may_be_source = by.is_white | ~by.is_white[target]
        sources = {c for c in tied - copies if may_be_source[c] and by.is_copy(c, target)}
        sources = {c for c in sources if by.is_white[c] or by.squared[:, target, c].min() > 0.9}
        others = [c for c in others if c not in copies | sources]
        gains, is_steady = self._gains(target, others), self._has_steady_noise(target)
        least = np.where(by.is_white, _SURE, _AMID_NOISE if is_steady else _AMID_SHOCKS)
        least[[column for column in tied if is_steady or not by.is_white[column]]] = -np.inf
        # White noise that the target lacks is the column's own.
        least[by.is_white & ~by.is_white[target]] = np.inf
        computed = {column for column, gain in gains.items() if gain > least[column]}
        commands = self._named(target, others, gains)
        if not commands and (is_steady or by.is_white[target]):
            commands = {c for c in computed if not by.is_static_or_sum(target, c)}
            alike = {c for c in gains if any(by.is_alike(c, command) for command in commands)}
            commands |= {column for column in alike if not by.is_tracked(column, target)}
        if not commands and is_steady:
            commands = self._motors(gains) or self._drivers(target, others, gains)
        copies |= {c for c in computed if commands or c in tied or gains[c] > _SURE}
        return commands, copies - commands

    def _gains(self, target: int, others: list[int]) -> dict[int, float]:
        """The Granger causality toward those columns that follow from any others at all."""
        most = min(_MOST_CANDIDATES, self.lagged.n_rows // (8 * N_LAGS))
        closeness = self.coherence.squared[:, target].mean(axis=0)
        others = sorted(others, key=lambda c: (c not in self.named, -closeness[c]))[:most]
        if not others:
            return {}
        gains, by_all = self.lagged.of_columns([target, *others]).gains_from_first()
        chance = 2 * N_LAGS / self.lagged.n_rows
        follows = by_all > _FAINT + chance * len(others)
        return {
            column: gain - chance
            for column, gain, does in zip(others, gains, follows, strict=True)
            if does and column not in self.inertial
        }

    def _has_steady_noise(self, target: int) -> bool:
        """Unlike a walker's sensors, whose high frequencies are impacts that they all share."""
        noise = np.concatenate([np.diff(changes[:, target], 3) for changes in self.stretches])
        return bool(np.mean(noise**4) < _MOST_KURTOSIS * np.mean(noise**2) ** 2)

    def _named(self, target: int, others: list[int], gains: dict[int, float]) -> set[int]:
        named = [column for column in others if column in self.named]
        if families := {self.named[c] for c in named if gains.get(c, 0) > _NAMED}:
            return {column for column in named if self.named[column] in families}
        return set(named) if named and self._misfit(target, named, 0) < _MISFIT_IF_PLAIN else set()

    def _motors(self, gains: dict[int, float]) -> set[int]:
        """Several like columns, even with noise of their own: the answers to the other axes."""
        by = self.coherence
        for first in sorted(gains, key=lambda column: -gains[column]):
            group = {column for column in gains if by.is_alike(column, first)}
            if gains[first] > _MOTORS and len(group) >= _FEWEST_MOTORS:
                return group
        return set()

    def _drivers(self, target: int, others: list[int], gains: dict[int, float]) -> set[int]:
        """A lively setpoint that is not logged, or saturation, hides the noise in a command.

        It then shows by driving the target through a plant. That takes a fit, so first there must
        be a sign of it, and the column must have no white noise of its own.
        """
        by = self.coherence
        smooth = [c for c in others if not by.is_white[c] or by.squared[-1, target, c] > 0.6]
        smooth = [column for column in smooth if column not in self.inertial]
        smooth = [c for c in smooth if gains.get(c, 0) > _FAINT or not by.is_tracked(c, target)]
        answering = [column for column in smooth if gains.get(column, 0) > _FAINT / 2]
        # One command, or the like motors of one machine: with any set, some sensors would pass.
        groups = [[c for c in smooth if by.is_alike(c, first)] for first in answering or smooth]
        if not groups:
            return set()
        columns = max(groups, key=lambda group: by.squared[:, target, group].mean(axis=0).sum())
        plain = by.octaves(target, columns, 0.97)
        has_sign = by.is_white[target] and answering and by.octaves(target, columns, 0.6) > 0.5
        if not (has_sign or plain > 2.5):
            return set()
        # A tracker's true position, speed or acceleration explains a reading as well as a command.
        n_integrals = 0 if max(gains.get(column, 0) for column in columns) > _NAMED else 2
        most = _MISFIT_IF_PLAIN if plain > 3.5 else _MISFIT
        return set(columns) if self._misfit(target, columns, n_integrals) < most else set()

    def _misfit(self, target: int, columns: list[int], n_integrals: int) -> float:
        """Sensors drive each other too, but leave more than load and white noise.

        Infinite unless the log shows a plant that is more than a gain and up to `n_integrals`.
        """
        used = [target, *columns]
        each = [Spectra.of(changes[:, used]) for changes in self.stretches]
        statistics = LoopStatistics(sum(each[1:], each[0]), self.lagged.of_columns(used), 1, used)
        [found] = statistics.identify()
        if not found.shows_plant:
            return np.inf
        cycles = found.evidence.cycles[found.evidence.independent > 1]
        slopes = np.sin(np.pi * cycles) ** np.arange(n_integrals + 1)[:, None]
        if np.log(abs(found.as_logged.response(cycles)) * slopes).std(axis=1).min() < 0.06:
            return np.inf
        return fit_noise(found.spectra, found.as_logged).misfit


def _is_command(name: str) -> bool:
    words = re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z0-9])", " ", name).lower()
    return bool(_COMMAND.search(words)) and not _MEASURED.search(words)
