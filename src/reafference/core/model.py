"""What a time-series estimator learns: a stage, and what its inputs and outputs mean."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from reafference.core.frozen import Frozen
from reafference.core.inputs import Inputs
from reafference.core.levels import Levels
from reafference.core.stage import Chain, Stage
from reafference.core.stream import Stream
from reafference.errors import InputError
from reafference.numerics.arrays import Floats

DERIVATIVE_SUFFIX = "_dot"


@dataclass(frozen=True, eq=False)
class Model(Frozen):
    """The base of filters, alarms and monitors, whose `stage` is a field or is made from theirs."""

    if TYPE_CHECKING:

        @property
        def inputs(self) -> Inputs: ...

        @property
        def stage(self) -> Stage: ...

    @property
    def channels(self) -> tuple[str, ...] | None:
        return self.inputs.channels

    @property
    def rate(self) -> float | None:
        return self.inputs.rate


class Filter(Model):
    """A model whose stage turns the channels into signals, with the names `outputs`."""

    if TYPE_CHECKING:

        @property
        def outputs(self) -> tuple[str, ...]: ...

    def transform(self, X: Any, groups: ArrayLike | None = None) -> Floats:
        """Filter `X` (rows, n_channels) to (rows, n_outputs), afresh for each recording."""
        return self.stage.transform(self.inputs.rows(X), groups)

    def stream(self) -> Stream:
        """`transform`, one sample at a time."""
        return Stream(self.stage, self.channels)

    def as_sent(self, log: Floats) -> Floats:
        """A log's rows as the model takes them: for a loop, each with the last command sent."""
        return log

    @cached_property
    def judge(self) -> Levels:
        """The stage that gives each sample's surprise and alarm level."""
        return Levels.without_alarms(self.stage.n_inputs)

    @property
    def remarks(self) -> list[str]:
        """What whoever calls its C must know."""
        return []


@dataclass(frozen=True, eq=False)
class StageFilter(Filter, kind="filter"):
    """A filter that is saved as its stage."""

    inputs: Inputs
    outputs: tuple[str, ...]
    stage: Stage

    def __post_init__(self) -> None:
        if (len(self.inputs.mean), len(self.outputs)) != (
            self.stage.n_inputs,
            self.stage.n_outputs,
        ):
            raise InputError("The filter's channels and outputs do not match its weights.")


def output_names(signals: Iterable[str], derivative: bool) -> tuple[str, ...]:
    """What a filter calls these signals, or their changes per second."""
    return tuple(name + DERIVATIVE_SUFFIX if derivative else name for name in signals)


def freeze(fitted: object) -> Frozen:
    """The model that an estimator or a pipeline holds, or `fitted` if it is one already."""
    if steps := getattr(fitted, "steps", None):
        return _in_series([step for _, step in steps if step not in (None, "passthrough")])
    model = getattr(fitted, "model_", fitted)
    if not isinstance(model, Frozen):
        ours = any(kind.__module__.startswith("reafference.") for kind in type(fitted).__mro__)
        cause = "it is not fitted" if ours else "it is not one of reafference's estimators"
        raise InputError(f"Cannot use this {type(fitted).__name__}: {cause}.")
    return model


def freeze_filter(fitted: object) -> Filter:
    model = freeze(fitted)
    if not isinstance(model, Filter):
        raise InputError(
            f"This takes a filter, alone or with its alarms in a Monitor, "
            f"and not a {type(fitted).__name__}."
        )
    return model


def _in_series(steps: list[object]) -> Frozen:
    if len(steps) == 1:
        return freeze(steps[0])
    if after := getattr(freeze(steps[-1]), "after", None):  # An alarm.
        return after(freeze_filter(_in_series(steps[:-1])))
    filters = [freeze_filter(step) for step in steps]
    rate = next((part.rate for part in filters if part.rate), None)
    chain = Chain(tuple(part.stage for part in filters))
    return StageFilter(replace(filters[0].inputs, rate=rate), filters[-1].outputs, chain)
