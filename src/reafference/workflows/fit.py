"""From logs to a saved monitor and its page."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from reafference.alarms.disturbance.estimator import DisturbanceDetector
from reafference.alarms.fall.estimator import FallPredictor
from reafference.alarms.monitor import Monitor
from reafference.alarms.page.sections import alarm_report
from reafference.core.channels.names import Overrides
from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs
from reafference.core.model_file import save
from reafference.errors import InputError
from reafference.filters.judging import filter_report
from reafference.filters.loop.estimator import UnidentifiedError
from reafference.filters.loop.judging import loop_report
from reafference.filters.loop.model import LoopModel
from reafference.logs.fleet import Fleet
from reafference.report.page import Code, Section, Verdict, write_page
from reafference.report.table import Table
from reafference.wording import listed
from reafference.workflows.recipe import Recipe

Progress = Callable[[str], AbstractContextManager[Callable[[float], None] | None]]


@dataclass(frozen=True)
class FitResult:
    """The model, what to say of it in a terminal, and the sections of its page."""

    monitor: Monitor
    summary: Sequence[str | Table]
    sections: Sequence[Section]


def fit_logs(
    fleet: Fleet,
    asked: Recipe,
    progress: Progress = lambda _: nullcontext(),
    keep_channels: bool = False,
) -> FitResult:
    """Learn from all the rows, and compare on held-out ones.

    A loop's model takes only the targets that were named and its commands, unless `keep_channels`.
    """
    corpus = fleet.corpus

    @contextmanager
    def watched(description: str) -> Iterator[Corpus]:
        with progress(description) as tick:
            yield replace(corpus, on_progress=tick)

    asked.check(corpus)
    with watched("Measuring the channels") as logs:
        inputs = _measured(logs, asked)
        recipe = asked.settled(asked.for_filter(logs), inputs)
    is_for_filter = asked.targets and not (keep_channels or asked.contacts or asked.falls)
    with watched("Learning the filter") as logs:
        try:
            model = recipe.filter(recipe.for_filter(logs), inputs)
        except UnidentifiedError as error:
            raise InputError(f"{error} {_loop_choice(recipe)}") from error
        if isinstance(model, LoopModel):
            if is_for_filter:
                used = {*recipe.targets, *recipe.commands}
                corpus = corpus.narrowed([c for c, name in enumerate(inputs.names) if name in used])
                inputs = _measured(corpus, recipe)
                model = model.narrowed(inputs)
            report = loop_report(model, recipe.for_filter(corpus))
            corpus = corpus.derive(partial(_as_sent, model), corpus.has_y)
        else:
            report = filter_report(model, recipe.for_filter(logs), recipe.cutoff)
    with watched("Learning the alarms") as logs:
        disturbed = recipe.with_marks(logs, recipe.falls, recipe.contacts, merged=True)
        falling = recipe.with_marks(logs, recipe.falls, recipe.subjects)
        detector = DisturbanceDetector(
            recipe.rate, recipe.false_alarms_per_hour, commands=recipe.commands or None
        ).fit_corpus(disturbed, inputs)
        fall = None
        if recipe.falls:
            fall = FallPredictor(recipe.rate, specificity=recipe.specificity)
            fall.fit_corpus(falling, inputs)
        monitor = Monitor(model, detector, fall)
        names = [path.name for path in fleet.paths]
        alarms = alarm_report(monitor, falling if fall else disturbed, fall, report.column, names)
    choices = _choices(asked, recipe, monitor)
    facts = " ".join([fleet.description, *fleet.notes, *choices])
    summary: list[str | Table] = [report.table, report.verdict, *alarms.summary]
    verdict, sections = report.verdict, [*report.sections, *alarms.sections]
    if (
        recipe.falls
        or recipe.contacts
        or (recipe.commands and not asked.targets and recipe.method != "loop")
    ):
        # These logs were brought for their alarm.
        summary = [*alarms.summary, report.table, report.verdict]
        verdict, sections = alarms.summary[-1], [*alarms.sections, *report.sections]
    opening = Section("", [Verdict(verdict), facts])
    return FitResult(monitor, [*choices, *summary], [opening, *sections])


def write_result(result: FitResult, out: Path, page: Path, force: bool = False) -> None:
    usage = Code(
        f"import reafference as rf\n\nstream = rf.load({out.name!r}).stream()\n"
        "smooth = stream.step(sample)\n"
        "stream.level  # 0 calm, 1 disturbed, 2 falling, -1 input not usable"
    )
    export = Code(f"reafference export {shlex.quote(out.name)} --out filter.h")
    order = f"A sample holds {', '.join(result.monitor.inputs.names)}, in that order."
    text = " ".join([order, *result.monitor.filter.remarks, "In Python:"])
    last = Section("Using it", [text, usage, "Or as plain C:", export])
    write_page(page, f"Filter and alarms in {out.name}", [*result.sections, last])
    save(result.monitor, out, force)


def _measured(corpus: Corpus, recipe: Recipe) -> Inputs:
    kinds: Overrides = {
        name: kind for name, kind in recipe.kinds.items() if name in (corpus.channels or ())
    }
    inputs = Inputs.classified(recipe.with_marks(corpus), recipe.rate, kinds)
    if not inputs.std.any():
        raise InputError("Every channel is constant, so there is nothing to learn.")
    return inputs


def _as_sent(model: LoopModel, rows: Rows) -> Rows:
    """The alarms must learn from the commands as the running model is given them."""
    return replace(rows, values=model.as_sent(rows.values))


def _loop_choice(recipe: Recipe) -> str:
    return (
        f"The logs were taken as those of a loop from {listed(recipe.targets)} to "
        f"{listed(recipe.commands)}; for a signal that is not fed back, use --method guided."
    )


def _choices(asked: Recipe, recipe: Recipe, monitor: Monitor) -> list[str]:
    if recipe.method == "loop":
        takes = f"The model and its alarm take {listed(monitor.inputs.names)}; see --channels."
        return [takes] if asked == recipe else [_loop_choice(recipe), takes]
    if asked.cutoff is None and (cutoff := getattr(monitor.filter, "cutoff", None)):
        return [f"Chose a cutoff of {cutoff:g} Hz from the movement; --cutoff sets another."]
    return []
