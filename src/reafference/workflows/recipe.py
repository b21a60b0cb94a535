"""What `fit` is asked to learn, and the choice of a filter where it is not told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from math import ceil
from typing import Literal

import numpy as np

from reafference.alarms.estimator import marked_down
from reafference.core.channels.kinds import Kind
from reafference.core.corpus import Corpus, Rows
from reafference.core.inputs import Inputs
from reafference.core.model import Filter, StageFilter, output_names
from reafference.errors import InputError
from reafference.filters.guided.estimator import GuidedFilter
from reafference.filters.loop.estimator import LoopFilter
from reafference.filters.loop.feedback import find_feedback
from reafference.filters.slow_filter import SlowFilter
from reafference.wording import listed

Method = Literal["guided", "loop", "slowest"]

_SETTINGS: dict[Method, set[str]] = {
    "guided": {"cutoff", "references", "derivative", "ahead"},
    "loop": {"smoothness", "limits", "same_row", "derivative", "ahead"},
    "slowest": {"cutoff"},
}


@dataclass(frozen=True)
class Recipe:
    """The options of `fit`, with channels in the logs' own spelling.

    `references`, `falls`, `subjects` and `contacts` name the columns of the corpus's `y`, which
    `beside` lists in order.
    """

    rate: float
    targets: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    method: Method | None = None
    cutoff: float | None = None
    smoothness: float | None = None
    limits: tuple[float, float] | None = None
    same_row: bool | None = None
    derivative: bool = False
    ahead: float = 0.0
    references: tuple[str, ...] = ()
    falls: str | None = None
    subjects: str | None = None
    contacts: str | None = None
    kinds: Mapping[str | int, str] = field(default_factory=dict)
    false_alarms_per_hour: float = 1.0
    specificity: float | None = None

    @property
    def beside(self) -> list[str]:
        return [*self.references, *filter(None, (self.falls, self.subjects, self.contacts))]

    def check(self, corpus: Corpus) -> None:
        """Refuse, before any long work, what cannot end in a model and a held-out comparison."""
        if both := set(self.targets) & set(self.commands):
            raise InputError(f"{listed(sorted(both))} cannot be both a target and a command.")
        if (self.subjects or self.specificity) and not self.falls:
            raise InputError("Each of --subjects and --specificity needs --falls.")
        if self.references and len(self.targets) not in (0, len(self.references)):
            raise InputError("Give one --reference for each --target, in the same order.")
        needed = max(100, 3 * self.rate)
        if self.method == "slowest":
            needed = max(needed, 240, 12 * (corpus.n_channels + 1))
            if len(self.targets) > 1:
                raise InputError(f"--method slowest takes one target, not {len(self.targets)}.")
        if corpus.n_rows >= needed and self.method != "loop":
            self._guided().check(corpus)
            needed = max(needed, 4 * self.rate / (self.cutoff or self.rate))
        if corpus.n_rows < needed:
            raise InputError(
                f"The log has {corpus.n_rows} rows ({corpus.n_rows / self.rate:.2g} s), and fit "
                f"needs at least {ceil(needed)}. Half a minute of movement gives a good model."
            )

    def settled(self, corpus: Corpus, inputs: Inputs) -> "Recipe":
        """With a method: the loop filter, with its targets and commands, for a loop's logs."""
        recipe, names = self, inputs.names
        for_alarm = (self.contacts or self.falls) and not self.targets
        if self.method == "loop" or not (self.method or self.references or for_alarm):
            recipe = self._as_loop(corpus, inputs)
        if recipe.method is None:
            moves = inputs.known_kinds.are(Kind.SENSOR, Kind.ANGLE, Kind.DRIFTING, Kind.QUATERNION)
            sensors = tuple(name for name in compress(names, moves) if name not in self.commands)
            targets = self.targets or (sensors if self.commands and not self.references else ())
            recipe = replace(self, method="guided", targets=targets)
        assert recipe.method
        for setting in sorted(set().union(*_SETTINGS.values()) - _SETTINGS[recipe.method]):
            if getattr(self, setting) != getattr(Recipe, setting):
                why = "" if self.method else ", which these logs call for"
                option = "reference" if setting == "references" else setting.replace("_", "-")
                raise InputError(f"--{option} does not apply to --method {recipe.method}{why}.")
        return recipe

    def _as_loop(self, corpus: Corpus, inputs: Inputs) -> "Recipe":
        names, kinds = inputs.names, inputs.known_kinds
        if self.method == "loop" and self.targets and self.commands:
            return self
        moves = kinds.are(Kind.SENSOR, Kind.ANGLE, Kind.DRIFTING)
        sensors = [name for name in compress(names, moves) if name not in self.commands]
        columns = [names.index(name) for name in self.targets or sensors]
        # Commands alone are no sign of a loop: an arm's positions are named for its alarm's sake.
        hinted = self.commands if self.targets or self.method == "loop" else ()
        found = find_feedback(kinds.prepare(corpus), columns, list(map(names.index, hinted)))
        fed_back = [c for c in columns if found.commands_of[c] and c not in found.computed]
        if self.commands and not self.targets:
            named = set(map(names.index, self.commands))
            fed_back = [column for column in fed_back if named & set(found.commands_of[column])]
        if not self.targets and len(fed_back) > len(found.commands):
            moved = ", ".join(names[column] for column in fed_back)
            raise InputError(
                f"The logs show a loop, whose commands move {moved}. "
                "Name the readings that the controller uses with --target."
            )
        if fed_back:
            # A pattern such as gyro* may also match the old filter's output.
            raw = [column for column in columns if column not in found.computed]
            targets = tuple(names[column] for column in (raw if self.targets else fed_back))
            commands = self.commands or tuple(names[column] for column in found.commands)
            return replace(self, method="loop", targets=targets, commands=commands)
        if self.method == "loop":
            raise InputError(
                "No column seems to be computed from a reading, as a loop's command is. Name the "
                "readings with --target, and the commands with --commands."
            )
        return self

    def filter(self, corpus: Corpus, inputs: Inputs) -> Filter:
        """`corpus` is `for_filter`'s."""
        if self.method == "loop":
            loop = LoopFilter(
                self.rate,
                self.targets,
                self.commands,
                smoothness=self.smoothness or 1.0,
                limits=self.limits,
                same_row=self.same_row,
                derivative=self.derivative,
                ahead=self.ahead,
            )
            return loop.fit_corpus(corpus, inputs).model_
        if self.method == "slowest":
            model = SlowFilter().fit_corpus(corpus, inputs).model_
            return StageFilter(model.inputs, self.targets or model.outputs, model.stage)
        model = self._guided().fit_corpus(corpus, inputs).model_
        if not self.references:
            return model
        names = self.targets or self.references
        return replace(model, outputs=output_names(names, self.derivative))

    def for_filter(self, corpus: Corpus) -> Corpus:
        """Without the rows where the robot is down, and with what the filter follows as `y`."""
        column = None
        if self.method == "slowest" and self.targets and corpus.channels:
            column = corpus.channels.index(self.targets[0])
        falls = self.beside.index(self.falls) if self.falls else None
        change = partial(_upright, len(self.references), column, falls)
        return corpus.derive(change, has_y=bool(self.references) or column is not None)

    def with_marks(self, corpus: Corpus, *names: str | None, merged: bool = False) -> Corpus:
        """With those of these columns that were given as `y`; if `merged`, their largest."""
        columns = [self.beside.index(name) for name in names if name]
        if not corpus.has_y:
            return corpus
        return corpus.derive(partial(_marked, columns, merged), has_y=bool(columns))

    def _guided(self) -> GuidedFilter:
        targets = None if self.references else self.targets or None
        return GuidedFilter(self.rate, self.cutoff, targets, self.derivative, self.ahead)


def _upright(n_references: int, column: int | None, falls: int | None, rows: Rows) -> Rows:
    beside = None if rows.y is None else rows.y.reshape(rows.n_rows, -1)
    y = None if column is None else rows.values[:, [column]]
    if beside is not None and n_references:
        y = beside[:, :n_references]
    if beside is not None and falls is not None:  # A NaN in y leaves the row out.
        y = np.where(marked_down(beside[:, falls])[:, None], np.nan, 0.0 if y is None else y)
    return replace(rows, y=y)


def _marked(columns: Sequence[int], merged: bool, rows: Rows) -> Rows:
    if not columns:
        return replace(rows, y=None)
    marks = rows.y.reshape(rows.n_rows, -1)[:, columns]
    return replace(rows, y=marks.max(axis=1, keepdims=True) if merged else marks)
