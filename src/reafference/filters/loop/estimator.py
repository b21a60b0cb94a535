"""The filter for the inside of a control loop."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.channels.names import Columns, Overrides, columns_of
from reafference.core.corpus import Corpus
from reafference.core.estimator import FilterEstimator
from reafference.core.inputs import Inputs
from reafference.core.model import output_names
from reafference.errors import InputError, require_positive
from reafference.filters.loop.design import design
from reafference.filters.loop.learn import Identified, LoopStatistics
from reafference.filters.loop.model import Axis, LoopModel
from reafference.filters.loop.noise import fit_noise
from reafference.filters.loop.observer import Observer
from reafference.filters.loop.tuning import Tuning
from reafference.numerics.arrays import Floats

FEWEST_BINS = 100
_MOST_DOUBT = 0.18
_MISFIT = 0.6  # What is left is then unlike load and noise: a limit cycle's harmonics, perhaps.
_LEAST_IF_LATE = 1.2  # The gain over the best classic filter, if the timing is guessed wrongly.
_CURE = (
    "Record half a minute at the loop's own rate with a test signal added to the setpoint, at "
    "twenty times the sensor's noise. rf.excitation gives one, and `reafference excitation` its C"
)


class UnidentifiedError(InputError):
    """The logs do not determine the plant, so a filter from them might not hold in its loop."""


class LoopFilter(FilterEstimator):
    """Remove a sensor's noise inside a control loop, and let commanded movement pass with no lag.

    From a closed-loop log it learns how the commands move each target (a plant of up to five poles,
    with a delay and a mix of the commands), and how the rest divides into outside movement, white
    noise and vibration. The result is an observer, much like a steady-state Kalman filter, and
    tuned for the controller that the log shows.
    A log that does not determine the plant is refused: see `excitation` for the cure.

    Parameters
    ----------
    rate : float
        Samples a second: the loop's own rate.
    targets, commands : str, int or a sequence of them
        The readings to filter and the commands to the motors, by name or column number. The
        filter reads no other column. In `transform` and `step` a command is the last one sent.
    smoothness : float
        At 2, outside movement is taken in about half as fast. That passes less noise, and leaves
        less margin for a load or for a change in the plant.
    limits : (low, high), optional
        Where the motors saturate, if the commands are logged before that.
    same_row : bool, optional
        Whether each row that `fit` is given holds the command computed from that row's reading,
        rather than the last one sent. By default, `fit` finds out.
    derivative : bool
        Give each target's rate of change, per second.
    ahead : float
        Seconds by which to extrapolate each target along its rate of change.
    kinds : dict, optional
        Kinds of channel that the logs may not show, such as ``{"pan": "angle:360"}``.
    n_jobs : int, optional
        Threads for long fits. By default, every core.

    Attributes
    ----------
    model_ : LoopModel

    Examples
    --------
    >>> from reafference.sim.loops import BALANCER
    >>> smooth = LoopFilter(BALANCER.rate, targets=0, commands=1).fit(BALANCER.record().log)
    >>> run = BALANCER.run(smooth.stream().step)
    >>> bool(np.std(run.filtered - run.movement) < 0.6 * np.std(run.reading - run.movement))
    True
    """

    model_: LoopModel

    def __init__(
        self,
        rate: float,
        targets: Columns,
        commands: Columns,
        *,
        smoothness: float = 1.0,
        limits: tuple[float, float] | None = None,
        same_row: bool | None = None,
        derivative: bool = False,
        ahead: float = 0.0,
        kinds: Overrides | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.rate = rate
        self.targets = targets
        self.commands = commands
        self.smoothness = smoothness
        self.limits = limits
        self.same_row = same_row
        self.derivative = derivative
        self.ahead = ahead
        self.kinds = kinds
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Learn from `X` (rows, channels). `y` is ignored, as a pipeline needs."""
        return super().fit(X, None, groups)

    def _learn(self, corpus: Corpus, inputs: Inputs | None) -> LoopModel:
        self._check()
        if inputs is None or inputs.kinds is None:
            inputs = Inputs.classified(corpus, float(self.rate), self.kinds)
        kinds = inputs.known_kinds
        targets, commands = self._columns(inputs.names)
        prepared = kinds.prepare(corpus)
        survey = LoopStatistics.of(prepared, targets, commands, self._limits)
        if survey.spectra.counts.sum() < FEWEST_BINS:
            raise InputError(
                f"The log's {corpus.n_rows} sample rows are too few, or too broken up, to show a "
                "plant. Record half a minute of the loop at work."
            )
        self._require_change(survey, [inputs.names[column] for column in (*targets, *commands)])
        identified, axes = survey.identify(self.same_row), []
        if len(targets) == 1:
            identified = [survey.with_setpoint(identified[0], prepared, self._limits)]
        for target, found in zip(targets, identified, strict=True):
            blank = Observer(
                n_channels=corpus.n_channels,
                target=target,
                commands=tuple(commands),
                mix=found.plant.mix,
                delay=int(found.plant.delay),
                coefficients=np.ones((3, 1)),
                limits=self._limits,
                level=float(not self.derivative),
                slope=float(self.rate * (1 if self.derivative else self.ahead)),
                period=float(kinds.periods[target]),
                low=None if np.isnan(kinds.lows[target]) else float(kinds.lows[target]),
                initial=float(inputs.mean[target]),
            )
            axes.append(self._axis(found, blank, inputs.names[target]))
        names = output_names((inputs.names[column] for column in targets), self.derivative)
        return LoopModel(
            inputs=inputs,
            outputs=names,
            axes=tuple(axes),
            same_row=identified[0].same_row,
            smoothness=float(self.smoothness),
            derivative=bool(self.derivative),
            ahead=float(self.ahead),
        )

    def _axis(self, found: Identified, blank: Observer, name: str) -> Axis:
        plant, evidence = found.plant, found.evidence
        if not found.shows_plant:
            raise UnidentifiedError(
                f"This log cannot show how the commands move {name}: they do little but answer "
                f"its noise and load, as when the setpoint is at rest or faint. {_CURE}."
            )
        noise = fit_noise(found.spectra, found.as_logged)
        with_setpoint = "" if evidence.has_setpoint else " It helps to log the setpoint too."
        tuning = Tuning(plant, noise, evidence)
        if (best := design(tuning, self.smoothness)) is None:
            raise UnidentifiedError(
                f"The loop of {name} may be stable only by its present filter, and this log does "
                f"not show that filter well enough to keep it. {_CURE}.{with_setpoint}"
            )
        observer = replace(blank, coefficients=best.coefficients)
        from_mix = observer.responses(evidence.cycles)[1]
        reliance = abs(from_mix / plant.response(evidence.cycles))
        doubts = evidence.doubts(reliance) * (1 + (noise.misfit / _MISFIT) ** 4)
        if not doubts.max() <= _MOST_DOUBT:
            hz = self.rate * evidence.cycles[np.argmax(doubts)]
            raise UnidentifiedError(
                f"This log does not show well enough how the commands move {name} near {hz:.3g} "
                f"Hz, where the loop depends on it: the setpoint is too slow, too faint or too "
                f"much like a single sine. {_CURE}."
            )
        if tuning.controller.direct_gain < found.unseen_gain and best.gain_if_late < _LEAST_IF_LATE:
            raise InputError(
                f"This log cannot show whether each row holds the command computed from its own "
                f"{name}, or the one sent before. Say which: --same-row or --no-same-row, and "
                f"in Python same_row=True or False.{with_setpoint}"
            )
        return Axis(
            plant=plant,
            observer=observer,
            bandwidth=self.rate * min(best.bandwidth, 0.5),
            vibrations=tuple(sorted(float(self.rate * f) for f in tuning.noise.vibrations)),
            doubt=float(doubts.max()),
            kept=best.kept,
        )

    @property
    def _limits(self) -> Floats:
        return np.array((-np.inf, np.inf) if self.limits is None else self.limits, float)

    def _check(self) -> None:
        require_positive(rate=self.rate, smoothness=self.smoothness)
        if not (isinstance(self.ahead, Real) and 0 <= float(self.ahead) < np.inf):
            raise InputError(f"ahead must be a number of seconds from 0 up, not {self.ahead!r}.")
        if self.derivative and self.ahead:
            raise InputError("A loop filter gives the derivative or looks ahead, but not both.")
        limits = np.array((0, 1) if self.limits is None else self.limits, object)
        is_pair = limits.shape == (2,) and all(isinstance(limit, Real) for limit in limits)
        if not (is_pair and limits[0] < limits[1]):
            raise InputError(f"limits must be a pair (low, high), not {self.limits!r}.")

    def _columns(self, names: Sequence[str]) -> tuple[list[int], list[int]]:
        found = []
        for role, given in (("target", self.targets), ("command", self.commands)):
            if given is None or not (columns := list(columns_of(given, names, role))):
                raise InputError(f"A loop filter needs at least one {role}.")
            found.append(list(dict.fromkeys(columns)))
        if both := set(found[0]) & set(found[1]):
            raise InputError(f"{names[both.pop()]} cannot be both a target and a command.")
        return found[0], found[1]

    def _require_change(self, survey: LoopStatistics, names: list[str]) -> None:
        moves, n = survey.spectra.sizes > 0, survey.n_targets
        if not moves[:n].all():
            raise InputError(f"The target {names[np.argmin(moves)]} never changes in these logs.")
        if not moves[n:].any():
            within = " within the limits" if self.limits is not None else ""
            raise InputError(f"No command ({', '.join(names[n:])}) ever changes{within}.")
