"""Keeping a running filter true after a sensor's gain or offset has changed."""

from collections import deque
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from reafference.core.model import Filter
from reafference.core.stage import Calls, Stage
from reafference.core.stream import Stream
from reafference.errors import InputError
from reafference.filters.adaptive.fitted import adaptable, around, spread, unit_mobility
from reafference.filters.adaptive.stream import AdaptiveStream, Rule
from reafference.filters.guided.model import Guided
from reafference.numerics.arrays import Floats

NLMS_STEP_SIZE = 0.01
# For a guided filter, in periods of its cutoff: how long the reference waits, how long the data
# is remembered, and how much data the fitted weights count as.
HINDSIGHT_PERIODS, MEMORY_PERIODS, PRIOR_PERIODS = 1.5, 100.0, 5.0
# Quadratic weights move slowly. Else they overfit irregular movement, and unsettle a gait.
PRODUCT_MOBILITY = 0.02


class RecalibratingStream(Stream):
    """A fitted filter's stream that adapts to its sensors while it runs, with no labels.

    A guided filter follows its own hindsight reference by RLS. That reference is known 1.5 periods
    of the cutoff later; the output is not delayed. The filter stays exact at rest, and rehearses
    its fitted response to a step, which learning from steady movement alone would make sluggish.
    It fades as the fixed filter does.

    An SFA module follows `teacher` by normalised LMS, as the gait paper proposes. It takes on the
    teacher's size, lag and smoothness in doing so.

    A fault in the channels that the reference is made from cannot be noticed.

    Parameters
    ----------
    filter : fitted SlowFilter or GuidedFilter, or a loaded model
    teacher : stream or fitted filter, optional
        Its ``step(x)`` gives the signal to follow, and it has ``reset()``. An SFA module needs
        one, such as `LeakyIntegrators`. For a guided filter that was fitted to a `y`, it gives
        that signal before smoothing; the default is the mix of channels that came closest to it.

    Examples
    --------
    >>> import reafference as rf
    >>> sway = np.sin(np.arange(8000) / 10)
    >>> X = sway[:, None] + np.random.default_rng(0).normal(0, (0.3, 0.01), (8000, 2))
    >>> fitted = rf.GuidedFilter(rate=100, targets=0).fit(X[:4000])
    >>> stream = RecalibratingStream(fitted)
    >>> X[:, 1] *= 2
    >>> adapted = np.array([stream.step(x) for x in X])
    >>> errors = [np.std(y[-1000:, 0] - sway[-1000:]) for y in (adapted, fitted.transform(X))]
    >>> bool(errors[0] < 0.7 * errors[1])
    True
    """

    __slots__ = ("_learner",)

    def __init__(self, filter: object, teacher: Any = None) -> None:
        self._learner = learner = _Recalibrating(filter, teacher)
        super().__init__(around(learner.model, learner), learner.model.channels)

    def reset(self) -> None:
        """Go back to the fitted filter, with no past. To keep what it learned, take `model_`."""
        super().reset()
        self._learner.reset()

    @property
    def model_(self) -> Filter:
        """The filter as it now stands, to save or export."""
        return self._learner.frozen()

    def __getstate__(self) -> tuple[Any, ...]:
        return self._learner, super().__getstate__()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self._learner = saved[0]
        super().__setstate__(saved[1])


class _Recalibrating(Stage):
    """Stands in for the filter's Volterra part. Unlike other stages, it keeps its own state."""

    def __init__(self, fitted: object, teacher: Any) -> None:
        self.model, self._volterra = model, volterra = adaptable(fitted)
        is_guided = isinstance(model, Guided)
        self._mobility = unit_mobility(volterra, model.inputs, PRODUCT_MOBILITY, is_guided)
        self._teacher = teacher.stream() if hasattr(teacher, "stream") else teacher
        if isinstance(model, Guided):
            period = model.goal.period
            forgetting, prior = 1 - 1 / (MEMORY_PERIODS * period), PRIOR_PERIODS * period
            self._rule = Rule("rls", forgetting=forgetting, regularization=prior)
            self._kernels, self._lessons = _hindsight_kernels(model), _step_responses(model)
            self._teacher, self._periods = self._teacher or Stream(model.signals), model.periods
        elif teacher is None:
            raise InputError(
                "Only a guided filter has a reference of its own. Give this one a teacher: "
                "a stream whose output it should follow."
            )
        else:
            self._rule, self._periods = Rule("nlms", NLMS_STEP_SIZE), np.zeros(self.n_outputs)
            self._kernels, self._lessons = np.ones((1, self.n_outputs)), []
        self._wrapping = np.flatnonzero(self._periods).tolist()
        self.reset()

    @property
    def n_inputs(self) -> int:
        return self._volterra.n_inputs

    @property
    def n_outputs(self) -> int:
        return self._volterra.n_outputs

    def bind(self, state: Floats, samples: Floats, outputs: Floats) -> Calls:
        return [partial(self._step, *pair) for pair in zip(samples, outputs, strict=True)]

    def reset(self) -> None:
        self._delayed = AdaptiveStream(self._volterra, self._rule, self._mobility)
        self._runner, self._rehearser = self._delayed.sibling(), self._delayed.sibling()
        self._samples: deque[Floats] = deque(maxlen=len(self._kernels) // 2 + 1)
        self._signals, self._age = np.full(self._kernels.shape, np.nan), 0
        self._teacher.reset()

    def frozen(self) -> Filter:
        if isinstance(self.model, Guided):
            return replace(self.model, volterra=self._delayed.frozen())
        return replace(self.model, stage=around(self.model, self._delayed.frozen()))

    def _step(self, sample: Floats, output: Floats) -> None:
        output[:] = self._runner.step(sample)
        self._samples.append(sample := sample.copy())
        self._signals[:-1] = self._signals[1:]
        # A sample that is not finite would stay in a teacher with feedback for good.
        self._signals[-1] = self._teacher.step(sample) if np.isfinite(sample).all() else np.nan
        if len(self._samples) == self._samples.maxlen:
            is_warm = self._age >= self._volterra.n_samples
            self._delayed.step(self._samples[0], self._reference() if is_warm else None)
            if self._lessons:
                self._rehearser.step(*self._lessons[self._age % len(self._lessons)])
            self._age += 1

    def _reference(self) -> Floats:
        """For the middle of the remembered signals, and on that row's side of any seam."""
        signals, middle = self._signals.copy(), len(self._signals) // 2
        for k in self._wrapping:
            turning = np.unwrap(signals[:, k], period=self._periods[k])
            signals[:, k] = turning + (signals[middle, k] - turning[middle])
        return np.einsum("tk,tk->k", self._kernels, signals)


def _hindsight_kernels(model: Guided) -> Floats:
    """Weights (rows, outputs) on the signals around a row. A difference is half a sample late."""
    goal, kernels = model.goal, []
    reach = ceil(HINDSIGHT_PERIODS * goal.period + goal.lead)
    impulse = np.eye(8 * reach + 1, 1, -4 * reach)
    for is_differenced in model.is_differenced:
        smoothing = replace(
            goal, derivative=False, ahead=goal.ahead + is_differenced / 2 / goal.rate
        )
        kernel = smoothing.reference(impulse)[5 * reach : 3 * reach - 1 : -1, 0]
        kernels.append(kernel / kernel.sum())
    return np.transpose(kernels)


def _step_responses(model: Guided) -> list[tuple[Floats, Floats]]:
    """Samples and the filter's outputs, as each signal in turn steps up and down from rest."""
    mean, size, length = model.inputs.mean, spread(model.inputs), model.volterra.n_samples
    steps, movements = np.repeat([0, 1, 0, -1], length), []
    for mix, is_differenced in zip(model.mixing[1:].T * size, model.is_differenced, strict=True):
        shape = steps.cumsum() / length if is_differenced else steps
        movements.append(np.outer(shape, size * mix / (np.linalg.norm(mix) or 1)))
    samples = mean + np.vstack([*movements, np.zeros((length, len(mean)))])
    return list(zip(samples, model.volterra.transform(samples), strict=True))
