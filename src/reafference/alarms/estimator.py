"""What the time-series alarms share: the estimator, and the marks of falls and contacts."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from reafference.alarms.alarm import Alarm
from reafference.alarms.events import Event
from reafference.alarms.health import Patience
from reafference.core.channels.names import Overrides
from reafference.core.corpus import Block, Corpus
from reafference.core.estimator import CorpusEstimator
from reafference.core.inputs import Inputs
from reafference.errors import InputError, require_positive
from reafference.numerics.arrays import Bools, Floats

MAX_CHANNELS = 500
MAX_RATE = 1e5
# Rows this near to lying down are neither normal movement nor yet a certain fall.
MARGIN_SECONDS = 1.5


class AlarmEstimator(CorpusEstimator):
    """An estimator whose result is an `Alarm`. Its `y` (rows,) is true where the robot is down."""

    rate: float
    kinds: Overrides | None = None
    model_: Alarm

    def fit_corpus(self, corpus: Corpus, inputs: Inputs | None = None) -> Self:
        """Learn from recordings that need not fit in memory. Known `inputs` save a pass."""
        require_positive(rate=self.rate)
        if corpus.n_channels > MAX_CHANNELS or self.rate > MAX_RATE:
            raise InputError(
                f"An alarm watches at most {MAX_CHANNELS} channels at {MAX_RATE:g} Hz, "
                f"not {corpus.n_channels} at {self.rate:g} Hz."
            )
        if not (inputs and inputs.kinds) or self.kinds:
            inputs = Inputs.classified(corpus, self.rate, self.kinds)
        inputs = replace(inputs, rate=float(self.rate))
        commands = np.isin(range(corpus.n_channels), self._command_columns(inputs))
        super().fit_corpus(inputs.known_kinds.prepare(corpus), inputs)
        self.model_ = replace(self.model_, patience=Patience.of(inputs, self.rate, commands))
        return self

    def surprise(self, X: Any, groups: ArrayLike | None = None) -> Floats:
        """A score (rows,) for `X` (rows, channels): above 1 is an alarm, NaN an unusable sample."""
        check_is_fitted(self)
        return self.model_.surprise(X, groups)

    def events(self, X: Any, groups: ArrayLike | None = None) -> list[Event]:
        """The alarms and the unusable stretches in `X`, with the channels behind each."""
        check_is_fitted(self)
        return self.model_.events(X, groups)

    def _command_columns(self, inputs: Inputs) -> list[int]:
        return []


def marked_down(y: Any) -> Bools:
    """Where the robot is down. Resampling may have left marks between 0 and 1."""
    marks = np.asarray(y, float).reshape(len(y), -1)
    if marks.shape[1] > 1:
        raise InputError(f"The marks (y) must be one column, not {marks.shape[1]}.")
    if len(odd := marks[abs(marks - 0.5) > 0.501]):
        raise InputError(
            "The marks (y) must be 1 where the robot is down or in contact, and 0 elsewhere, "
            f"not {odd[0]:g}."
        )
    return marks[:, 0] >= 0.5


def rows_to(marks: Bools) -> tuple[Floats, Floats]:
    """For each row, how many rows back the last mark is, and how many ahead the next."""
    rows = np.arange(len(marks), dtype=float)
    last = np.maximum.accumulate(np.where(marks, rows, -np.inf))
    following = np.minimum.accumulate(np.where(marks, rows, np.inf)[::-1])[::-1]
    return rows - last, following - rows


def margin_rows(rate: float) -> int:
    return int(np.ceil(MARGIN_SECONDS * rate))


def normal_rows(block: Block, rate: float) -> Bools:
    """Which of the block's rows are well away from any fall. Needs `margin_rows` of context."""
    if block.y is None:
        return np.ones(len(block.values), bool)
    return np.minimum(*rows_to(marked_down(block.y))) > margin_rows(rate)


def varies(mean: Floats, std: Floats) -> Bools:
    """Which channels change by more than rounding."""
    return std > 1e-13 * abs(mean)


def every(block: Block, stride: int) -> Bools:
    """One row in `stride`, counted from the start of the corpus."""
    return (np.arange(len(block.values)) + block.shift) % stride == 0
