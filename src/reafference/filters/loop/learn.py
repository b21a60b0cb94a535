"""From logs to a plant for each target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reafference.core.corpus import Block, Corpus, add_each
from reafference.filters.loop.evidence import Evidence
from reafference.filters.loop.identify import identify
from reafference.filters.loop.innovations import Lagged, first_gains
from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import Spectra
from reafference.numerics.arrays import Floats

_CONTEXT = 2**14  # Rows. They are not used, but make blocks long enough to resolve slow loops.
_SURE = 2.8  # A z-score.
_LIKE_SETPOINT, _EXOGENOUS = 0.2, 0.05  # A correlation, and a Granger causality.
_ALIKE = 4.0  # Commands whose sizes are within this ratio share a unit.


@dataclass(frozen=True)
class Identified:
    """The `spectra` of a target and its `mix` of the commands, and the plant between these two.

    Attributes
    ----------
    nats : float
        The log of the plant's likelihood over none.
    same_row : bool
        Whether a row's commands are taken as computed from its readings.
    unseen_gain : float
        A controller that passes on less than this of a reading at once might have gone unseen, so
        that `same_row` is wrongly false.
    """

    spectra: Spectra
    as_logged: Plant
    mix: Floats
    nats: float
    evidence: Evidence
    same_row: bool = False
    unseen_gain: float = 0.0

    @property
    def shows_plant(self) -> bool:
        return self.evidence.shows_plant(self.nats)

    @property
    def plant(self) -> Plant:
        """From the last commands sent."""
        return replace(self.as_logged, delay=self.as_logged.delay - self.same_row, mix=self.mix)


@dataclass(frozen=True)
class LoopStatistics:
    """All that a fit needs of the logs: `spectra` of the targets and then the commands.

    `lagged` has further columns after those, and `columns` has their numbers in the logs.
    """

    spectra: Spectra
    lagged: Lagged
    n_targets: int
    columns: Sequence[int]

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        targets: Sequence[int],
        commands: Sequence[int],
        limits: Floats,
        n_others: int = 24,
    ) -> "LoopStatistics":
        others = [c for c in range(corpus.n_channels) if c not in (*targets, *commands)]
        columns = [*targets, *commands, *others[:n_others]]
        measure = partial(
            _measure, columns, slice(len(targets), len(targets) + len(commands)), limits
        )
        spectra, lagged = corpus.reduce(measure, past=_CONTEXT, merge=add_each)
        return cls(spectra, lagged, len(targets), columns)

    def of_axis(self, axis: int) -> Spectra:
        """Of one target and the commands."""
        channels = np.eye(len(self.spectra.sizes))
        return self.spectra.mixed(channels[:, [axis, *range(self.n_targets, len(channels))]])

    def identify(self, same_row: bool | None = None) -> list[Identified]:
        """A plant for each target, and how the commands are logged unless `same_row` says it."""
        found = [_identified(self.of_axis(axis), 1.0) for axis in range(self.n_targets)]
        # At once, a plant would move with its command, and a controller moves against its reading.
        gains = np.array([self._first_gains(*each) for each in enumerate(found)])
        at_once, later, _ = np.sum(gains / gains[:, 2:], axis=0) / np.sqrt(len(found))
        # Where the command is all but known, spikes and rounding leave a small gain at once.
        if -at_once > max(_SURE, abs(later) / 6) if same_row is None else same_row:
            return [replace(one, same_row=True) for one in found]
        for axis, one in enumerate(found):
            if one.as_logged.delay < 1.01:
                one = _identified(self.of_axis(axis), least_delay=0.0)
            unseen = (_SURE - at_once) * gains[axis, 2] / np.sqrt(len(found))
            if same_row is None and one.as_logged.delay > 0.5:
                one = replace(
                    one, unseen_gain=unseen if abs(later) > 1.5 * (_SURE - at_once) else np.inf
                )
            found[axis] = one
        return found

    def with_setpoint(self, found: Identified, corpus: Corpus, limits: Floats) -> Identified:
        """A single target's controller shows far better beside its setpoint, if that is logged.

        That is a further column which goes into the commands, and follows from no other.
        """
        used, products = slice(1, 1 + len(found.mix)), self.lagged.products
        sizes = np.diag(products[0]) * (found.mix @ products[0, used, used] @ found.mix) + 1e-300
        likeness = abs(found.mix @ products[:2, used]).max(axis=0) / np.sqrt(sizes)
        for other in used.stop + np.argsort(-likeness[used.stop :])[:3]:
            lagged = self.lagged.of_columns([other, *range(used.stop)])
            if likeness[other] > _LIKE_SETPOINT and lagged.is_exogenous(_EXOGENOUS):
                columns = [*self.columns[: used.stop], self.columns[other]]
                spectra = corpus.reduce(partial(_spectra, columns, used, limits), past=_CONTEXT)
                weights = np.eye(len(columns))[:, [0, 1, -1]]
                weights[used, 1] = found.mix
                evidence = found.evidence.given_setpoint(spectra.mixed(weights), found.as_logged)
                return replace(found, evidence=evidence)
        return found

    def _first_gains(self, axis: int, found: Identified) -> Floats:
        commands = slice(self.n_targets, self.n_targets + len(found.mix))
        weights = np.eye(self.lagged.products.shape[1])[:, commands.stop - 2 :]
        weights[:, :2] = 0
        weights[axis, 0] = 1
        weights[commands, 1] = found.mix * np.sign(np.polyval(found.as_logged.numerator, 0.02))
        return first_gains(self.lagged.mixed(weights))


def _identified(spectra: Spectra, least_delay: float) -> Identified:
    target, commands = spectra.sizes[0], spectra.sizes[1:]
    is_like = (commands * _ALIKE > commands.max()) | (commands == 0)
    units = np.where(is_like, commands.max(), commands)
    plant, nats = identify(spectra.mixed(np.diag(1 / np.append(target, units))), least_delay)
    plant = plant.in_units(target, units)
    spectra, of_mix = spectra.with_mix(plant.mix), replace(plant, mix=np.ones(1))
    return Identified(spectra, of_mix, plant.mix, nats, Evidence.of(spectra, of_mix))


def _measure(
    columns: list[int], commands: slice, limits: Floats, block: Block
) -> tuple[Spectra, Lagged]:
    changes = _changes(columns, commands, limits, block)
    return Spectra.of(changes[:, : commands.stop]), Lagged.of(changes)


def _spectra(columns: list[int], commands: slice, limits: Floats, block: Block) -> Spectra:
    return Spectra.of(_changes(columns, commands, limits, block))


def _changes(columns: list[int], commands: slice, limits: Floats, block: Block) -> Floats:
    values = block.values[max(block.start - 1, 0) : block.stop, columns]
    values[:, commands] = values[:, commands].clip(*limits)
    return np.diff(values, axis=0)
