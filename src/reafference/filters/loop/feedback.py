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
from reafference.filters.loop.evidence import Evidence
from reafference.filters.loop.innovations import N_LAGS, Lagged
from reafference.filters.loop.learn import Identified, LoopStatistics
from reafference.filters.loop.noise import fit_noise
from reafference.filters.loop.spectra import Spectra
from reafference.numerics.arrays import Floats

_EXCERPT_ROWS, _EXCERPT_VALUES = 60_000, 2**21
_FEWEST_ROWS, _SHORTEST_STRETCH = 1000, 400
_MOST_CANDIDATES = 20
# An answer's gain: if the column is computed, if it is surely fed back, and if it is named so.
_COMPUTED, _FED_BACK, _NAMED = 1.5, 0.1, 0.03
_NOTHING = 0.012
_MOST_KURTOSIS = 7.0
_MISFIT, _MISFIT_IF_FED_BACK = 0.33, 0.42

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


@dataclass(frozen=True)
class _Answer:
    """Granger causality, as the log of how much better a column is foretold: with the target than
    with the other columns only, and with all columns than from its own past."""

    gain: float
    driven: float

    def is_computed(self, lenient: bool) -> bool:
        return self.gain > _COMPUTED or (lenient and self.gain > _FED_BACK and self.driven > 2)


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
        margin = _NOTHING + 2 * N_LAGS * len(commands) / self.lagged.n_rows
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
        answers, is_steady = self._answers(target, others), self._has_steady_noise(target)
        computed = {
            column
            for column, answer in answers.items()
            if (by.is_white[target] or not by.is_white[column])
            and (
                column in tied
                or answer.is_computed(lenient=is_steady and not may_be_source[column])
            )
        }
        commands = (
            self._named(others, answers)
            or {c for c in computed if not (by.is_static(target, c) or by.is_smoother(target, c))}
            or self._drivers(target, answers if is_steady else {})
            or self._named_drivers(target, [column for column in others if column in self.named])
        )
        if not commands & set(self.named):
            commands |= {c for c in others if any(by.is_alike(c, command) for command in commands)}
        copies |= {c for c in computed if commands or c in tied or answers[c].gain > 2 * _COMPUTED}
        return commands, copies - commands

    def _answers(self, target: int, others: list[int]) -> dict[int, _Answer]:
        """The columns that the target helps to foretell."""
        most = min(_MOST_CANDIDATES, self.lagged.n_rows // (8 * N_LAGS))
        closeness = self.coherence.squared[:, target].mean(axis=0)
        others = sorted(others, key=lambda c: (c not in self.named, -closeness[c]))[:most]
        if not others:
            return {}
        gains, driven = self.lagged.of_columns([target, *others]).gains_from_first()
        chance = 2 * N_LAGS / self.lagged.n_rows
        return {
            column: _Answer(gain, by_all)
            for column, gain, by_all in zip(others, gains, driven, strict=True)
            if column not in self.inertial
            and gain > chance
            and by_all > _NOTHING + chance * len(others)
        }

    def _has_steady_noise(self, target: int) -> bool:
        """Unlike a walker's sensors, whose high frequencies are impacts that they all share."""
        noise = np.concatenate([np.diff(changes[:, target], 3) for changes in self.stretches])
        return bool(np.mean(noise**4) < _MOST_KURTOSIS * np.mean(noise**2) ** 2)

    def _named(self, others: list[int], answers: dict[int, _Answer]) -> set[int]:
        families = {self.named[c] for c in answers if c in self.named and answers[c].gain > _NAMED}
        return {column for column in others if self.named.get(column) in families}

    def _drivers(self, target: int, answers: dict[int, _Answer]) -> set[int]:
        """A lively setpoint that is not logged, or saturation, hides the noise in a command.

        It then shows by driving the target through a plant. That takes a fit, so first there must
        be a sign of it, and the column must have no white noise of its own.
        """
        by = self.coherence
        columns = [c for c in answers if not by.is_white[c] or by.squared[-1, target, c] > 0.3]
        if not columns:
            return set()
        # One command, or the like motors of one machine: with any set, some sensors would pass.
        groups = [[c for c in columns if by.is_alike(c, first)] for first in columns]
        columns = max(groups, key=lambda group: by.squared[:, target, group].mean(axis=0).sum())
        share, octaves = (0.6, 0.5) if by.is_white[target] else (0.97, 2.5)
        if by.octaves(target, columns, share) <= octaves:
            return set()
        found = self._plant(target, columns)
        if found is None:
            return set()
        # Sensors drive each other too, but leave more than load and white noise.
        misfit = fit_noise(found.spectra, found.as_logged).misfit
        if max(answers[column].gain for column in columns) > _FED_BACK:
            return set(columns) if misfit < _MISFIT_IF_FED_BACK else set()
        return set(columns) if misfit < _MISFIT and not _is_kinematic(found) else set()

    def _named_drivers(self, target: int, columns: list[int]) -> set[int]:
        return set(columns) if columns and self._plant(target, columns) else set()

    def _plant(self, target: int, columns: list[int]) -> Identified | None:
        used = [target, *columns]
        each = [Spectra.of(changes[:, used]) for changes in self.stretches]
        [found] = LoopStatistics(sum(each[1:], each[0]), self.lagged.of_columns(used), 1).identify()
        return (
            found if Evidence.of(found.spectra, found.as_logged).shows_plant(found.nats) else None
        )


def _is_kinematic(found: Identified) -> bool:
    """A tracker's true position, speed or acceleration explains a reading as well as a command."""
    excitation = Evidence.of(found.spectra, found.as_logged)
    cycles = excitation.cycles[excitation.independent > 1]
    gains = abs(found.as_logged.response(cycles)) * np.sin(np.pi * cycles) ** np.arange(3)[:, None]
    return bool(np.log(gains).std(axis=1).min() < 0.03)


def _is_command(name: str) -> bool:
    words = re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z0-9])", " ", name).lower()
    return bool(_COMMAND.search(words)) and not _MEASURED.search(words)
