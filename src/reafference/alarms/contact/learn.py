"""Fitting the contact alarm: a look at an excerpt, then three passes in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from reafference.alarms.alarm import bridged_rows, jolt_rows, rows_in
from reafference.alarms.calibration import Peaks
from reafference.alarms.circuit.means import box_means_at
from reafference.alarms.contact.assembly import Assembly
from reafference.alarms.contact.model import ContactAlarm, squared_distances
from reafference.alarms.contact.movement import Movement
from reafference.alarms.contact.roles import Roles
from reafference.alarms.contact.spread import N_SCORES, SUDDEN, Spread, box_edges
from reafference.alarms.contact.terms import neighbouring_products, regress
from reafference.alarms.estimator import every, marked_down, rows_to
from reafference.core.corpus import Block, Corpus, Rows, add_each
from reafference.core.inputs import Inputs
from reafference.core.stage import Chain, Stage
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.numerics.folds import consecutive_folds

# Slower logs are treated as if they had this rate, which stretches every time.
SLOWEST_HZ = 20.0
MAX_COMMANDS, MAX_SENSORS = 100, 100
# Marks are seldom exact, so rows this near to one are left out too.
MARK_SECONDS = 0.3
MEAN_SECONDS, EARLIER_SECONDS, CONTEXT_SECONDS = 0.05, 0.2, 6.0
SAMPLE_ROWS, EXCERPT_SECONDS, EXCERPT_VALUES, MIN_ROWS = 8000, 900, 2**22, 40
# Held-out rows come from the same hour as the rest, and the spread was fitted to them. Another
# day's friction and load differ, which tells on the steady score most.
MARGINS = (1.2, 2.0)
# A contact takes the slowest two scores to so many times their median peaks. In free movement the
# first reaches 2.5. If more than a share of the seconds hold one, they are part of the work.
BUMP, MOST_BUMPED, MOST_REFITS = np.array([3.0, 1.5]), 0.1, 2
MIN_THRESHOLD = 3.0  # Standard deviations. Exact logs stay far inside the floors of their spread.


def learn_contacts(
    corpus: Corpus, inputs: Inputs, commands: Ints, false_alarms_per_hour: float
) -> ContactAlarm:
    """The alarm for what `commands` do not explain. Rows that `corpus` marks are left out."""
    if len(commands) > MAX_COMMANDS or corpus.n_channels - len(commands) > MAX_SENSORS:
        raise InputError(
            f"With commands, an alarm takes at most {MAX_COMMANDS} of them and {MAX_SENSORS} other "
            f"channels, not {len(commands)} and {corpus.n_channels - len(commands)}."
        )
    rate = inputs.rate or 0.0
    second = max(rate, SLOWEST_HZ)
    roles = Roles.of(_calm_excerpt(corpus, second), inputs, np.asarray(commands), second)
    movement = Movement(roles, inputs, second, bridged_rows(rate))
    passes = _FoldWork(second, corpus.n_rows)

    columns = [sensor.column for sensor in roles.sensors]
    # A sensor may have moved only in rows that are left out.
    least_sizes = 1e-4 * inputs.std[columns]
    for refits_left in reversed(range(MOST_REFITS + 1)):
        assembly, passes = _learn_expectation(corpus, passes, movement, least_sizes)
        spread, stages, peaks = _learn_spread(corpus, passes, assembly, roles)
        bumps = _find_bumps(corpus, passes, stages, peaks) if refits_left else []
        if not len(bumps):
            break
        passes = replace(passes, bumps=(*passes.bumps, *bumps))
    per_row = false_alarms_per_hour / (3600 * rate * N_SCORES)
    thresholds = np.array([max(each.threshold(per_row), MIN_THRESHOLD) for each in peaks])
    thresholds *= np.repeat(MARGINS, [len(SUDDEN), 1])
    jolts = np.full(corpus.n_channels, np.inf)
    jolts[columns] = spread.smallest_jolts(thresholds, box_edges(second), jolt_rows(rate))
    jolts[columns] *= [jolt_rows(rate) if sensor.by_change else 1 for sensor in roles.sensors]
    return ContactAlarm(
        inputs=inputs,
        commands=tuple(map(int, commands)),
        sensors=tuple(columns),
        by_change=tuple(sensor.by_change for sensor in roles.sensors),
        expectation=assembly.expectation(
            [rate if s.by_change else 1 for s in roles.sensors],
            [0 if s.by_change else inputs.mean[s.column] for s in roles.sensors],
        ),
        errors=assembly.errors(spread),
        whitening=spread.whitening / thresholds[:, None, None],
        jolts=jolts,
        n_warm_up=passes.memory,
        findings=roles.describe(inputs.names, commands),
        false_alarms_per_hour=float(false_alarms_per_hour),
        seconds=peaks[0].n_rows / rate,
    )


def _learn_expectation(
    corpus: Corpus, passes: "_FoldWork", movement: Movement, least_sizes: Floats
) -> tuple[Assembly, "_FoldWork"]:
    """The regression, and `passes` with the folds that it was learned in."""
    wiring, ranged = movement.wiring, movement.levels + movement.rates
    stage = wiring.circuit(movement.terms + movement.measured + ranged)
    positions, pairs, extremes = passes.over(corpus, partial(passes.pairs, stage, len(ranged)))
    positions = np.concatenate(positions)
    _require_rows(len(positions), passes)
    signals, sensors = np.split(np.concatenate(pairs, axis=2), [len(movement.terms)])
    waves = [list(map(movement.terms.index, wave)) for wave in movement.waves]
    terms = [(k,) for k in range(len(signals))] + neighbouring_products(waves)
    linear = list(map(movement.terms.index, movement.linear))
    regression = regress(signals, sensors, terms, list(movement.factors.values()), linear)
    ranges = np.min(extremes, axis=(0, 1)), np.max(extremes, axis=(0, 1))
    cuts = [int(positions[rows.start]) for rows in consecutive_folds(len(positions))[1:]]
    sizes = np.maximum(sensors[:, 0].std(axis=1), least_sizes)
    assembly = Assembly(movement, regression, sizes, ranges)
    return assembly, replace(passes, cuts=(0, *cuts, corpus.n_rows))


def _learn_spread(
    corpus: Corpus, passes: "_FoldWork", assembly: Assembly, roles: Roles
) -> tuple[Spread, list[Stage], list[Peaks]]:
    """The spread of held-out residuals, what gives each fold's scores, and the peaks of those."""
    folds = range(len(assembly.regression.weights))
    stages = [assembly.residuals_and_activities(fold) for fold in folds]
    samples = passes.over(corpus, partial(passes.boxes, stages, len(roles.sensors)))
    boxes, activities = map(np.concatenate, samples)
    _require_rows(len(boxes), passes)
    spread = Spread.of(boxes, activities, passes.second, roles.sensors, assembly.sizes)
    distances = squared_distances(spread.whitening)
    stages = [Chain((assembly.errors(spread, fold), distances)) for fold in folds]
    return spread, stages, passes.over(corpus, partial(passes.peaks, stages, len(boxes)))


def _find_bumps(
    corpus: Corpus, passes: "_FoldWork", stages: list[Stage], peaks: list[Peaks]
) -> list[int]:
    """The seconds that hold a contact which nobody marked, unless such contacts are common."""
    limits = np.maximum(BUMP * [each.median for each in peaks[-2:]], MIN_THRESHOLD)
    if (limits >= [each.highest for each in peaks[-2:]]).any():
        return []
    (found,) = passes.over(corpus, partial(passes.seconds_beyond, stages, limits))
    share = (len(found) + len(passes.bumps)) * passes.second / peaks[0].n_rows
    return found if share <= MOST_BUMPED else []


@dataclass(frozen=True)
class _FoldWork:
    """What a worker does with a block. Folds run from one of `cuts` to the next.

    `bumps` number the seconds of the corpus that count as marked.
    """

    second: float
    n_rows: int
    cuts: tuple[int, ...] = ()
    bumps: tuple[int, ...] = ()

    @property
    def memory(self) -> int:
        return int(box_edges(self.second)[-1])

    def over(self, corpus: Corpus, work: Callable[[Block], list[Any]]) -> list[Any]:
        return corpus.reduce(work, self._rows(CONTEXT_SECONDS), self._rows(MARK_SECONDS), add_each)

    def pairs(self, stage: Stage, n_ranged: int, block: Block) -> list[Any]:
        """For some calm rows, their places and short means of `stage` there and earlier.

        Of its last `n_ranged` outputs, the extremes instead.
        """
        width, earlier = self._rows(MEAN_SECONDS), self._rows(EARLIER_SECONDS)
        is_calm = self._calm(block, width + earlier)
        rows = np.flatnonzero(is_calm & every(block, self._stride))
        if not len(rows):
            return [[rows], [], []]
        signals = stage.transform(block.values)
        ranged = signals[is_calm, signals.shape[1] - n_ranged :]
        edges = np.array([0, width, earlier, earlier + width])
        means = box_means_at(signals, rows, edges)[:, ::2, : signals.shape[1] - n_ranged]
        extremes = np.array([ranged.min(axis=0), ranged.max(axis=0)])
        return [[rows + block.shift], [means.T], [extremes]]

    def boxes(self, stages: Sequence[Stage], n_sensors: int, block: Block) -> list[Any]:
        """For some calm rows, the box means of the held-out residual, and the activities."""
        edges, boxes, activities = box_edges(self.second), [], []
        wanted = self._calm(block, self.memory) & every(block, self._stride)
        for outputs, rows in self._held_out(stages, block, wanted):
            boxes.append(box_means_at(outputs[:, :n_sensors].copy(), rows, edges))
            activities.append(outputs[rows, n_sensors:])
        return [boxes, activities]

    def peaks(self, stages: Sequence[Stage], n_sampled: int, block: Block) -> list[Peaks]:
        parts = self._held_out(stages, block, self._calm(block, self.memory))
        scores = np.vstack([np.empty((0, N_SCORES)), *(outputs[rows] for outputs, rows in parts)])
        window = min(self._rows(1), n_sampled * self._stride // 20)
        return [Peaks.of(np.sqrt(score), window) for score in scores.T]

    def seconds_beyond(self, stages: Sequence[Stage], limits: Floats, block: Block) -> list[Any]:
        """The seconds in which the slowest two scores are both beyond their `limits`."""
        wanted = self._calm(block, self.memory)
        scores = [outputs[rows, -2:] for outputs, rows in self._held_out(stages, block, wanted)]
        is_beyond = (np.vstack([np.empty((0, 2)), *scores]) > limits**2).all(axis=1)
        return [np.unique(self._seconds(block)[wanted][is_beyond]).tolist()]

    def _seconds(self, block: Block) -> Ints:
        return (np.arange(len(block.values)) + block.shift) // self._rows(1)

    def _held_out(
        self, stages: Sequence[Stage], block: Block, wanted: Bools
    ) -> Iterator[tuple[Floats, Ints]]:
        """For each fold, the outputs of the stage that never saw it, and their `wanted` rows."""
        rows = np.flatnonzero(wanted)
        bounds = np.searchsorted(rows + block.shift, self.cuts)
        for stage, (start, stop) in zip(stages, pairwise(bounds), strict=True):
            if start < stop:
                first = max(rows[start] - self._rows(CONTEXT_SECONDS), 0)
                values = block.values[first : rows[stop - 1] + 1]
                yield stage.transform(values), rows[start:stop] - first

    def _calm(self, block: Block, n_past: int) -> Bools:
        """The block's own rows that end `n_past` rows with no mark near."""
        is_calm = np.zeros(len(block.values), bool)
        is_calm[max(block.start, n_past) : block.stop] = True
        marks = np.zeros_like(is_calm) if block.y is None else marked_down(block.y)
        if self.bumps:
            marks |= np.isin(self._seconds(block), np.add.outer(self.bumps, [-1, 0, 1]))
        if marks.any():
            since, until = rows_to(marks)
            is_calm &= np.minimum(since - n_past, until) > self._rows(MARK_SECONDS)
        return is_calm

    @property
    def _stride(self) -> int:
        return max(self._rows(MEAN_SECONDS / 2), self.n_rows // SAMPLE_ROWS)

    def _rows(self, seconds: float) -> int:
        return rows_in(seconds, self.second)


def _calm_excerpt(corpus: Corpus, second: float) -> Rows:
    n_rows = min(round(EXCERPT_SECONDS * second), EXCERPT_VALUES // corpus.n_channels)
    excerpt = corpus.excerpt(n_rows, n_parts=100)
    if excerpt.y is None:
        return excerpt
    marks = marked_down(excerpt.y)
    return Rows(excerpt.values[~marks], None, (excerpt.groups + marks.cumsum())[~marks])


def _require_rows(n_rows: int, passes: _FoldWork) -> None:
    if n_rows < MIN_ROWS:
        raise InputError(
            "There is too little calm movement to learn what the commands do. A row counts once "
            f"{passes.memory} rows of its recording have passed, with no marked contact near."
        )
