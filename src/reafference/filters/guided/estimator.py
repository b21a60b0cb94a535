"""The default filter: as close as a causal filter can come to smoothing with hindsight."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.channels.find import find_kinds
from reafference.core.channels.kinds import Kinds
from reafference.core.channels.names import Overrides, columns_of
from reafference.core.corpus import Block, Corpus, Rows
from reafference.core.estimator import FilterEstimator
from reafference.core.inputs import Inputs
from reafference.core.model import output_names
from reafference.errors import InputError, require_positive
from reafference.filters.guided.cutoff import chosen_cutoff, matching_cutoff
from reafference.filters.guided.fitting import N_BOXES, N_HIDDEN, solve
from reafference.filters.guided.goal import Goal
from reafference.filters.guided.model import Guided
from reafference.filters.guided.targets import Signals
from reafference.numerics.polynomial import count_terms
from reafference.sfa.statistics import require_room

Target = str | int

MAX_PERIOD = 20_000
MAX_CLASSES = 100
# The fade is tried on so many lengths of the memory, and may raise the error by this factor.
_TRIED_MEMORIES, _HARMLESS = 200, 1.25


class GuidedFilter(FilterEstimator):
    """Smooth a signal with almost no lag, by learning how the robot's movement goes on.

    The reference is the signal smoothed with hindsight: a second-order Butterworth low-pass at
    `cutoff`, run forwards and backwards. The filter is the causal Volterra filter of all channels
    that comes closest to it, ``w = (B + λA + ridge)⁻¹ cov(terms, reference)``, with B and A as in
    `SFA` and the ridge chosen by blocked cross-validation.

    Whatever the log, a constant input passes unchanged from the first sample on, and a step of one
    standard deviation in a target is followed to 90% within 0.6 / cutoff seconds, with at most 15%
    overshoot. When the other channels mislead it, it fades to an exponential average of the target.

    It is on time for movement like that of its log, and late on other movement. Inside a feedback
    loop, use `LoopFilter`.

    Parameters
    ----------
    rate : float
        Samples a second.
    cutoff : float, optional
        In Hz. By default, 2.5 times the frequency of the targets' movement.
    targets : str, int or a sequence of them, optional
        The channels to smooth, by name or column number. By default, all of them or, if `fit` is
        given `y`, that signal; `transform` still needs only the channels.
    derivative : bool
        Give the targets' change per second, such as speed from an encoder.
    ahead : float
        Give the value of this many seconds later, to cancel a delay.
    kinds : dict, optional
        The kinds of some channels, such as ``{"yaw": "angle:360"}``. The others' are found.
    n_jobs : int, optional
        Threads for long fits. By default, every core.

    Attributes
    ----------
    cutoff_ : float
    penalties_ : (n_outputs, 3)
        The ridge on the target's own lags, the other channels' lags, and the non-linear terms.
    model_ : Guided

    Examples
    --------
    >>> sway = np.sin(2 * np.pi * np.arange(6000) / 100)
    >>> X = sway[:, None] + np.random.default_rng(0).normal(0, 0.3, (6000, 3))
    >>> smooth = GuidedFilter(rate=100, targets=0).fit(X[:4000]).transform(X[4000:])
    >>> bool(np.std(smooth[100:, 0] - sway[4100:]) < 0.1)
    True
    """

    model_: Guided

    def __init__(
        self,
        rate: float,
        cutoff: float | None = None,
        targets: Target | Sequence[Target] | None = None,
        derivative: bool = False,
        ahead: float = 0.0,
        *,
        kinds: Overrides | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.rate = rate
        self.cutoff = cutoff
        self.targets = targets
        self.derivative = derivative
        self.ahead = ahead
        self.kinds = kinds
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Learn from `X` (rows, channels), and to give `y`, which is not needed afterwards.

        As a pipeline needs, `y` is ignored if there are `targets`, or if it holds class labels.
        """
        is_wanted = y is not None and self.targets is None and not _are_labels(y)
        return super().fit(X, y if is_wanted else None, groups)

    def check(self, corpus: Corpus) -> None:
        """Refuse settings and sizes that cannot work, without reading a row."""
        require_positive(rate=self.rate)
        if not isinstance(self.derivative, bool | np.bool_):
            raise InputError(f"derivative must be True or False, not {self.derivative!r}.")
        if not (isinstance(self.ahead, Real) and 0 <= self.ahead * self.rate <= MAX_PERIOD):
            raise InputError(
                f"ahead must lie between 0 and {MAX_PERIOD / self.rate:g} seconds, "
                f"not {self.ahead!r}."
            )
        needed = max(ceil(self.rate), 8, ceil(4 * self.ahead * self.rate))
        if self.cutoff is not None:
            check_cutoff(self.cutoff, self.rate)
            needed = max(needed, ceil(2 * self.rate / self.cutoff))
        if corpus.n_rows < needed:
            raise InputError(
                f"The log has {corpus.n_rows} sample rows, and this filter at {self.rate:g} Hz "
                f"needs at least {needed}. Half a minute of movement gives a good one."
            )
        n_terms = N_BOXES * corpus.n_channels + count_terms(N_HIDDEN, 2)
        require_room(n_terms, "Use fewer channels.")

    def _learn(self, corpus: Corpus, inputs: Inputs | None) -> Guided:
        self.check(corpus)
        if inputs is None or inputs.kinds is None:
            inputs = Inputs.classified(corpus, float(self.rate), self.kinds)
        kinds = inputs.known_kinds
        corpus = kinds.prepare(corpus)
        if corpus.has_y and self.targets is None:
            signals = self._signals_of_y(corpus, kinds)
            n_signals = len(signals.faithful)
            names = ["y"] if n_signals == 1 else [f"y{k}" for k in range(n_signals)]
        else:
            columns = self._columns(inputs)
            goal = self._goal(corpus, columns, kinds)
            signals = Signals.of_columns(goal, columns, corpus.n_channels)
            names = [inputs.names[column] for column in columns]
        solution = solve(corpus, inputs, signals)
        self.cutoff_, self.penalties_ = signals.goal.cutoff, solution.penalties
        model = Guided(
            inputs=inputs,
            outputs=output_names(names, self.derivative),
            volterra=solution.volterra,
            cutoff=self.cutoff_,
            mixing=signals.mixing,
            has_reference=signals.columns is None,
            derivative=signals.goal.derivative,
            ahead=signals.goal.ahead,
            differenced=signals.differenced,
            plain_gains=solution.plain_gains,
            commands=tuple(inputs.names[column] for column in solution.commands),
        )
        for remark in model.remarks:
            warnings.warn(remark, stacklevel=5)
        return model if signals.faithful.all() else _faded_if_harmless(model, corpus)

    def _columns(self, inputs: Inputs) -> list[int]:
        if self.targets is None:
            return list(range(len(inputs.names)))
        if not (columns := columns_of(self.targets, inputs.names, "target")):
            raise InputError("targets is empty. Leave it out to smooth every channel.")
        return columns

    def _signals_of_y(self, corpus: Corpus, kinds: Kinds) -> Signals:
        n_signals = corpus.reduce(_count_signals, merge=max)
        of_y = replace(corpus.derive(_y_alone, has_y=False), n_channels=n_signals, channels=None)
        kinds_of_y = find_kinds(of_y, self.rate)
        if kinds_of_y.periods.any():
            raise InputError(
                f"The reference is an {kinds_of_y.describe()[kinds_of_y.periods.argmax()]}. "
                "Unwrap it and the channel that it belongs to, or make that channel the target."
            )
        goal = self._goal(corpus, None, kinds_of_y)
        signals = Signals.of_y(goal, corpus, has_level=kinds.periods == 0)
        if self.cutoff is not None or self.derivative:
            return signals
        return replace(signals, goal=replace(goal, cutoff=matching_cutoff(corpus, signals)))

    def _goal(self, corpus: Corpus, columns: list[int] | None, kinds: Kinds) -> Goal:
        cutoff = self.cutoff or chosen_cutoff(corpus, columns, kinds, self.rate, self.derivative)
        return Goal(float(self.rate), float(cutoff), bool(self.derivative), float(self.ahead))


def check_cutoff(cutoff: float, rate: float) -> None:
    require_positive(cutoff=cutoff)
    if not rate / MAX_PERIOD <= cutoff < rate / 2:
        raise InputError(
            f"The cutoff of {cutoff:g} Hz must lie between {rate / MAX_PERIOD:g} Hz "
            f"and half the rate, {rate / 2:g} Hz."
        )


def _faded_if_harmless(model: Guided, corpus: Corpus) -> Guided:
    """The fade holds the output to a mix of channels, which may be far from a `y`."""
    rows, bare = (
        corpus.excerpt(_TRIED_MEMORIES * model.goal.memory),
        replace(model, plain_gains=None),
    )
    errors = np.zeros((2, len(model.outputs)))
    for part in [rows[stretch] for stretch in rows.stretches]:
        reference, known = model.goal.reference(part.y), model.goal.known(part.n_rows)
        for error, one in zip(errors, (model, bare), strict=True):
            error += np.square(one.transform(part.values) - reference)[known].sum(axis=0)
    return model if (errors[0] <= _HARMLESS**2 * errors[1]).all() else bare


def _count_signals(block: Block) -> int:
    return int(block.y.shape[1])


def _y_alone(rows: Rows) -> Rows:
    return Rows(rows.y, groups=rows.groups)


def _are_labels(y: Any) -> bool:
    """Whether `y` holds text, or a few whole numbers that do not move as a coarse signal does."""
    labels = np.asarray(y)
    try:
        numbers = labels.real.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        return any(isinstance(label, str | bytes) for label in labels.flat)
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers) or (numbers % 1).any() or (n := len(np.unique(numbers))) > MAX_CLASSES:
        return False
    steps = abs(np.diff(labels.real.astype(np.float64), axis=0))
    steps = steps[steps > 0]
    # A signal passes through its values again and again, in steps that are small beside its range.
    return not (len(steps) > 3 * n and np.median(steps) < np.ptp(numbers) / 8)
