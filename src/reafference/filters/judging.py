"""Judging a guided or a slowest filter when it is fitted, and any filter on a new log."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs
from reafference.core.model import Filter, StageFilter
from reafference.errors import InputError
from reafference.filters.comparison import Comparison, Trial
from reafference.filters.guided.cutoff import chosen_cutoff
from reafference.filters.guided.estimator import GuidedFilter
from reafference.filters.guided.goal import Goal
from reafference.filters.guided.model import Guided
from reafference.filters.page import filter_sections
from reafference.filters.responses import Responses
from reafference.filters.slow_filter import SlowFilter
from reafference.filters.summary import caution, overview, scores, verdict
from reafference.report.page import Section
from reafference.report.table import Table

# The comparison is made on an excerpt, so its cost does not grow with the logs.
EXCERPT_SECONDS, EXCERPT_VALUES = 300, 2**20
TRAINING_SHARE = 0.7
MAX_COMPARED = 12


class Compared(Protocol):
    """One output beside the classic filters."""

    @property
    def column(self) -> int: ...

    @property
    def gain(self) -> float: ...


@dataclass(frozen=True)
class FilterReport:
    """The result in words, as a table and as a part of a page. The first comparison is drawn."""

    comparisons: Sequence[Compared]
    verdict: str
    table: Table
    sections: Sequence[Section] = ()

    @property
    def column(self) -> int:
        return self.comparisons[0].column


def filter_report(saved: Filter, corpus: Corpus, cutoff: float | None = None) -> FilterReport:
    """Fit again, to the first part of the `corpus` that gave `saved`, and judge that on the rest.

    A slowest filter has no cutoff, so the reference's is `cutoff`, or else follows the movement.
    """
    rate = saved.rate or 1.0
    length = max(EXCERPT_SECONDS * rate, 100 * saved.stage.n_samples)
    length = min(length, max(EXCERPT_VALUES // corpus.n_channels, 30 * rate))
    rows = corpus.excerpt(int(length))
    if not (isinstance(saved, Guided) and saved.has_reference):
        rows = replace(rows, y=None)
    split = int(TRAINING_SHARE * rows.n_rows)
    with warnings.catch_warnings(action="ignore"):
        model = _fit_again(saved, rows[:split])
    found = _comparisons(model, rows, split, rate, cutoff)
    typical = sorted(found, key=lambda comparison: comparison.gain)[len(found) // 2]
    found.sort(key=lambda comparison: comparison is not typical)
    responses = [Responses(comparison) for comparison in found]
    return FilterReport(
        comparisons=found,
        verdict=" ".join([*saved.remarks, verdict(found), caution(responses)]),
        table=overview(found, responses) if len(found) > 1 else scores(responses[0]),
        sections=filter_sections(responses, excerpted=length < corpus.n_rows),
    )


def score_filter(
    model: Filter, rows: Rows, rate: float, cutoff: float | None = None
) -> FilterReport:
    """Judge `model` on the `rows` of a new log, beside classic filters that are tuned on those.

    `rows.y`, if any, is the truth: what a model was fitted to, or else what its outputs should be.
    The reference's cutoff is `cutoff`, or else the model's own.
    """
    if rows.y is None and isinstance(model, Guided) and model.has_reference:
        raise InputError(
            f"The model follows {model.outputs[0]}. Name that column as the reference."
        )
    if rows.y is not None and rows.y.shape[1] != len(model.outputs):
        raise InputError(
            f"The model has {len(model.outputs)} outputs, and there must be a reference for each."
        )
    if rows.n_rows < (needed := max(100, round(rate))):
        raise InputError(f"The log has {rows.n_rows} rows, and judging needs at least {needed}.")
    found = _comparisons(model, rows, 0, rate, cutoff)
    return FilterReport(found, verdict(found), overview(found))


def _fit_again(saved: Filter, rows: Rows) -> Filter:
    """A filter like `saved` that has seen only `rows`, with at most `MAX_COMPARED` outputs."""
    names, kinds = saved.inputs.names, saved.inputs.known_kinds
    if not isinstance(saved, Guided) and saved.outputs[0] in names:
        rows = replace(rows, y=rows.values[:, [names.index(saved.outputs[0])]])
    corpus = Corpus([rows], len(names), saved.channels, has_y=rows.y is not None)
    inputs = replace(Inputs.of(kinds.prepare(corpus), saved.rate), kinds=kinds)
    if not isinstance(saved, Guided):
        slowest = SlowFilter().fit_corpus(corpus, inputs).model_
        return StageFilter(slowest.inputs, saved.outputs, slowest.stage)
    goal, targets = saved.goal, None
    if not saved.has_reference:
        columns = saved.mixing[1:].argmax(axis=0).tolist()
        targets = ([column for column in columns if inputs.std[column]] or columns)[:MAX_COMPARED]
    guided = GuidedFilter(goal.rate, goal.cutoff, targets, goal.derivative, goal.ahead)
    model = guided.fit_corpus(corpus, inputs).model_
    return replace(model, outputs=saved.outputs) if saved.has_reference else model


def _comparisons(
    model: Filter, rows: Rows, split: int, rate: float, cutoff: float | None
) -> list[Comparison]:
    if isinstance(model, Guided):
        # A truth that the model was not fitted to is that of its output, whatever that is.
        derivative = model.derivative and (model.has_reference or rows.y is None)
        goal = Goal(rate, cutoff or model.cutoff, derivative, model.ahead)
        trial = Trial(model, rows, split, goal)
        return [
            Comparison(trial, output, mix, model.is_differenced[output])
            for output, mix in enumerate(model.mixing.T)
        ]
    seen, names = rows[: split or rows.n_rows], model.inputs.names
    columns = {k: names.index(name) for k, name in enumerate(model.outputs) if name in names}
    columns = columns or {0: _followed_column(model, seen)}
    kinds = model.inputs.known_kinds
    corpus = kinds.prepare(Corpus([seen], len(names)))
    cutoff = cutoff or chosen_cutoff(corpus, list(columns.values()), kinds, rate)
    trial = Trial(model, rows, split, Goal(rate, cutoff))
    return [Comparison.of_column(trial, output, column) for output, column in columns.items()]


def _followed_column(model: Filter, rows: Rows) -> int:
    """The channel with which the first output correlates best."""
    centred = rows.values - rows.values.mean(axis=0)
    following = model.transform(rows.values, rows.groups)[:, 0] @ centred
    spread = centred.std(axis=0)
    return int(np.argmax(abs(following) / np.where(spread > 0, spread, np.inf)))
