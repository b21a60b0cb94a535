"""A saved model's error and alarms on a new log."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reafference.alarms.monitor import Monitor
from reafference.alarms.score import AlarmScore, score_alarms
from reafference.core.corpus import Corpus, Rows
from reafference.core.model import DERIVATIVE_SUFFIX
from reafference.filters.guided.model import Guided
from reafference.filters.judging import EXCERPT_VALUES, FilterReport, score_filter
from reafference.filters.loop.judging import score_loop
from reafference.filters.loop.model import LoopModel
from reafference.logs.read import Log
from reafference.report.table import Table


@dataclass(frozen=True)
class Truths:
    """The log's columns that say what should have come out."""

    references: Sequence[str]
    contacts: str | None
    falls: str | None

    @classmethod
    def of(
        cls, monitor: Monitor, references: Sequence[str], contacts: str | None, falls: str | None
    ) -> "Truths":
        """A model that was fitted to a reference, and is named after it, is judged by it."""
        model = monitor.filter
        if not references and isinstance(model, Guided) and model.has_reference:
            suffix = DERIVATIVE_SUFFIX if model.derivative else ""
            names = [name.removesuffix(suffix) for name in model.outputs]
            references = [name for name in names if name not in (*model.inputs.names, "y")]
        return cls(references, contacts, falls)

    @property
    def columns(self) -> list[str]:
        return [*self.references, *filter(None, (self.contacts, self.falls))]


@dataclass(frozen=True)
class Score:
    filter: FilterReport
    alarms: AlarmScore | None


def score_model(monitor: Monitor, log: Log, truths: Truths, cutoff: float | None) -> Score:
    beside = {} if log.y is None else dict(zip(truths.columns, log.y.T, strict=True))
    y = np.column_stack([beside[name] for name in truths.references]) if truths.references else None
    corpus = Corpus([Rows(log.values, y, log.groups)], len(log.channels), has_y=y is not None)
    rows = corpus.excerpt(EXCERPT_VALUES // corpus.n_channels)
    if isinstance(monitor.filter, LoopModel):
        report = score_loop(monitor.filter, rows)
    else:
        report = score_filter(monitor.filter, rows, log.rate, cutoff)
    if not monitor.alarms:
        return Score(report, None)
    marks = (beside.get(name or "") for name in (truths.falls, truths.contacts))
    return Score(report, score_alarms(monitor, monitor.as_sent(log.values), log.groups, *marks))


def overview(names: Sequence[str], scores: Sequence[Score]) -> Table:
    rows = []
    for name, score in zip(names, scores, strict=True):
        gain = np.exp(np.mean(np.log([found.gain for found in score.filter.comparisons])))
        rows.append([name, f"{gain:.2f}×", score.alarms.n_alarms if score.alarms else None])
    note = "Gain is the best tuned classic filter's error over the model's, as a geometric mean."
    return Table(["Model", "Gain", "Alarms"], rows, "All the models", note)
