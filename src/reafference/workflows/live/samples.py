"""A model on evenly spaced samples, which are resampled and mended as a log's are.

These classes wrap one another. What `mark` returns, if called, goes back to that moment.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from reafference.alarms.monitor import Monitor
from reafference.core.stage import Fork
from reafference.logs.clock.grid import SAME_RATE
from reafference.numerics.arrays import Floats
from reafference.numerics.calls import joined
from reafference.numerics.holes import fill_cells, jumps

Sample = Sequence[float] | Floats
Undo = Callable[[], None]


class Stepper:
    """Runs the model, with its `delayed` columns taken from the sample before.

    Attributes
    ----------
    output : ndarray
        For the last sample: the filter's outputs, the surprise and the alarm's level.
    """

    def __init__(self, monitor: Monitor, delayed: list[int]) -> None:
        self._stage = stage = Fork((monitor.stage, monitor.judge))
        samples, outputs = np.zeros((1, stage.n_inputs)), np.zeros((1, stage.n_outputs))
        self._state, self._sample, self.output = stage.start(), samples[0], outputs[0]
        self._advance = joined(stage.bind(self._state, samples, outputs))
        self._delayed, self._before = delayed, np.empty(0)

    def step(self, sample: Sample) -> None:
        self._sample[:] = sample
        if self._delayed:
            before, self._before = self._before, self._sample[self._delayed]
            if len(before):
                self._sample[self._delayed] = before
        self._advance()

    def run(self, samples: Floats) -> Floats:
        """The outputs for more samples, after a first `step`."""
        if self._delayed:
            sent = np.vstack([self._before, samples[:, self._delayed]])
            samples = samples.copy()
            samples[:, self._delayed], self._before = sent[:-1], sent[-1]
        outputs = self._stage.transform(samples, state=self._state)
        self.output[:] = outputs[-1]
        return outputs

    def mark(self) -> Undo:
        saved = self._state.copy(), self.output.copy(), self._before

        def undo() -> None:
            self._state[:], self.output[:], self._before = saved

        return undo


class Resampled:
    """For samples that come `ratio` times as often as `inner` takes them: see `logs.resample`."""

    def __init__(self, inner: "Stepper | Mended", ratio: float, limits: Floats) -> None:
        self._inner, self._ratio, self._limits = inner, ratio, limits
        self.output: Floats = inner.output
        self._width = max(int(ratio * (1 + SAME_RATE)), 1)
        self._window: Floats = np.empty(0)
        self._due = 0.0  # From the newest sample to the next that `inner` takes.

    def step(self, sample: Sample, periods: float = 1.0) -> None:
        """Take a sample that comes so many `periods` after the last."""
        if len(self._window):
            self._window, self._due = np.vstack([self._window[1:], sample]), self._due - periods
        else:
            self._window = np.tile(sample, (self._width + 1, 1))
        while self._due < 1e-6:
            self._inner.step(self._at(1.0 if self._due > -1e-6 else 1 + self._due / periods))
            self._due += self._ratio

    def run(self, samples: Floats) -> Floats:
        outputs = np.empty((len(samples), len(self.output)))
        for row, sample in enumerate(samples):
            self.step(sample)
            outputs[row] = self.output
        return outputs

    def _at(self, share: float) -> Floats:
        """The trailing mean at this `share` of the last step, or its middle across a jump."""
        before, after = self._window[:-1], self._window[1:]
        line = after if share == 1 else before + share * (after - before)
        middle = self._window[int((self._width - 1) / 2 + share)]
        return np.where(jumps(before, after, self._limits).any(axis=0), middle, line.mean(axis=0))

    def mark(self) -> Undo:
        undo_inner, saved = self._inner.mark(), (self._window, self._due)

        def undo() -> None:
            undo_inner()
            self._window, self._due = saved

        return undo


class Mended:
    """Answers a sample that lacks values as the model does on a robot, from held ones.

    When a hole of up to `longest` samples ends, the model goes back and takes it again, filled in.
    """

    def __init__(self, inner: Stepper | Resampled, longest: int, limits: Floats) -> None:
        self._inner, self._longest, self._limits = inner, longest, limits
        self.output = inner.output
        self._whole: Sample = [math.nan] * len(limits)
        self._hole: tuple[Sample, ...] = ()
        self._undo_hole = inner.mark()

    def step(self, sample: Sample) -> None:
        if math.isfinite(sum(sample)):
            if self._hole:
                self._fill(sample)
            self._whole = sample
        elif len(self._hole) <= self._longest:
            if not self._hole:
                self._undo_hole = self._inner.mark()
            self._hole += (sample,)
        self._inner.step(sample)

    def run(self, samples: Floats) -> Floats:
        """The outputs for whole samples that follow a whole one."""
        self._whole = samples[-1]
        return self._inner.run(samples)

    def drop_blank(self) -> bool:
        """Take back the last sample, if it had no value at all and its hole will be filled."""
        is_blank = 0 < len(self._hole) <= self._longest and np.isnan(self._hole[-1]).all()
        if is_blank:
            self._retake(self._hole[:-1])
            self._hole = self._hole[:-1]
        return bool(is_blank)

    def _fill(self, sample: Sample) -> None:
        if len(self._hole) <= self._longest:
            rows = np.array([self._whole, *self._hole, sample])
            fill_cells(rows, np.zeros(len(rows), np.intp), len(rows), self._limits)
            self._retake(rows[1:-1])
        self._hole = ()

    def _retake(self, samples: Sequence[Sample] | Floats) -> None:
        self._undo_hole()
        for sample in samples:
            self._inner.step(sample)

    def mark(self) -> Undo:
        undo_inner, saved = self._inner.mark(), (self._whole, self._hole, self._undo_hole)

        def undo() -> None:
            undo_inner()
            self._whole, self._hole, self._undo_hole = saved

        return undo
