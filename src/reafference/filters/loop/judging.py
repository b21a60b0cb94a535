"""Judging a loop filter when it is fitted, and on a new log."""

import warnings
from contextlib import suppress
from dataclasses import replace

from reafference.core.corpus import Corpus, Rows
from reafference.errors import InputError
from reafference.filters.judging import FilterReport
from reafference.filters.loop.comparison import AxisComparison
from reafference.filters.loop.estimator import FEWEST_BINS, LoopFilter
from reafference.filters.loop.learn import LoopStatistics
from reafference.filters.loop.model import LoopModel
from reafference.filters.loop.page import loop_sections
from reafference.filters.loop.summary import kept_filters, overview, plant_changes, scores, verdict

_EXCERPT_SECONDS, _EXCERPT_VALUES = 300, 2**21
_TRAINING_SHARE = 0.7


def loop_report(saved: LoopModel, corpus: Corpus) -> FilterReport:
    """Fit again to the first part of the `corpus` that gave `saved`, and judge on the rest."""
    rate = saved.rate or 1.0
    length = max(_EXCERPT_SECONDS * rate, 100 * saved.stage.n_samples)
    rows = corpus.excerpt(int(min(length, _EXCERPT_VALUES // corpus.n_channels)), n_parts=4)
    split = int(_TRAINING_SHARE * rows.n_rows)
    shown = judged = _comparisons(saved, rows)
    where = "On the training rows (none could be spared)"
    with suppress(InputError):
        again = _fit_again(saved, rows[:split])
        if [axis.kept for axis in again.axes] == [axis.kept for axis in saved.axes]:
            judged, where = _comparisons(again, rows[split:]), "On held-out rows"
    return FilterReport(
        comparisons=judged,
        verdict=" ".join([verdict(judged, where), *kept_filters(shown)]),
        table=overview(judged) if len(judged) > 1 else scores(judged[0]),
        sections=loop_sections(saved, shown, judged, where, rows),
    )


def score_loop(model: LoopModel, rows: Rows) -> FilterReport:
    """Judge `model` on the `rows` of a new log, beside classic filters that are tuned on those."""
    if rows.y is not None:
        raise InputError("A loop filter is judged without a reference. Leave that out.")
    found = _comparisons(model, rows)
    return FilterReport(
        found, f"{verdict(found, 'On this log')} {plant_changes(found)}", overview(found)
    )


def _fit_again(saved: LoopModel, rows: Rows) -> LoopModel:
    low, high = saved.axes[0].observer.limits
    again = LoopFilter(
        saved.rate or 1.0,
        saved.targets,
        saved.commands,
        smoothness=saved.smoothness,
        limits=(low, high),
        same_row=saved.same_row,
    )
    with warnings.catch_warnings(action="ignore"):
        return again.fit_corpus(_as_corpus(saved, rows), saved.inputs).model_


def _comparisons(model: LoopModel, rows: Rows) -> list[AxisComparison]:
    sent = _as_corpus(model, replace(rows, values=model.as_sent(rows.values)))
    limits = model.axes[0].observer.limits
    survey = LoopStatistics.of(
        model.inputs.known_kinds.prepare(sent), model.targets, model.commands, limits, n_others=0
    )
    if survey.spectra.counts.sum() < FEWEST_BINS:
        raise InputError(f"The log's {rows.n_rows} rows are too few to judge a loop filter.")
    found = []
    for k, axis in enumerate(model.axes):
        name, spectra = model.inputs.names[axis.observer.target], survey.of_axis(k)
        if not spectra.sizes[0]:
            raise InputError(f"{name} never changes in this log, so there is nothing to judge.")
        found.append(
            AxisComparison(name, model.rate or 1.0, axis, spectra.with_mix(axis.plant.mix))
        )
    return found


def _as_corpus(model: LoopModel, rows: Rows) -> Corpus:
    return Corpus([replace(rows, y=None)], len(model.inputs.names), model.channels)
