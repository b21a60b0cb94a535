"""What `LoopFilter` learns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reafference.core.frozen import Frozen
from reafference.core.inputs import Inputs
from reafference.core.model import Filter
from reafference.core.stage import Chain, Fork, Stage
from reafference.filters.loop.observer import Observer
from reafference.filters.loop.plant import Plant
from reafference.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Axis(Frozen, kind="axis"):
    """One target of a loop filter.

    Attributes
    ----------
    bandwidth : float
        In Hz. Up to here, what the commands do not explain is taken for outside movement.
    vibrations : tuple of float
        In Hz. Each has a notch.
    doubt : float
        How far the loop's gain may be off for all that the log shows, as a share of it.
    kept : str
        The filter that the loop needs to be stable, and that follows the observer: "notch", "old
        filter", or none.
    """

    plant: Plant
    observer: Observer
    bandwidth: float
    vibrations: tuple[float, ...]
    doubt: float
    kept: str = ""


@dataclass(frozen=True, eq=False)
class LoopModel(Filter, kind="loop"):
    """An observer for each target.

    Attributes
    ----------
    same_row : bool
        Whether each row of the training logs held the command computed from that row's reading.
        The model takes the last command sent, whichever they held.
    """

    inputs: Inputs
    outputs: tuple[str, ...]
    axes: tuple[Axis, ...]
    same_row: bool
    smoothness: float = 1.0
    derivative: bool = False
    ahead: float = 0.0

    @property
    def targets(self) -> tuple[int, ...]:
        return tuple(axis.observer.target for axis in self.axes)

    @property
    def commands(self) -> tuple[int, ...]:
        return self.axes[0].observer.commands

    @cached_property
    def stage(self) -> Stage:
        observers = tuple(axis.observer for axis in self.axes)
        stage = observers[0] if len(observers) == 1 else Fork(observers)
        before = self.inputs.known_kinds.before()
        return Chain((*before, stage)) if before else stage

    @property
    def remarks(self) -> list[str]:
        names = ", ".join(self.inputs.names[column] for column in self.commands)
        return [
            f"Call it before the controller, with the last command that was sent in {names}.",
            "While the motors are off, pass a constant command.",
        ]

    def narrowed(self, inputs: Inputs) -> "LoopModel":
        """The same filter for fewer `inputs`, among which are its targets and commands."""
        commands = [inputs.names.index(self.inputs.names[column]) for column in self.commands]
        axes = []
        for axis in self.axes:
            observer = replace(
                axis.observer,
                n_channels=len(inputs.names),
                target=inputs.names.index(self.inputs.names[axis.observer.target]),
                commands=tuple(commands),
            )
            axes.append(replace(axis, observer=observer))
        return replace(self, inputs=inputs, axes=tuple(axes))

    def as_sent(self, log: Floats) -> Floats:
        """The rows of a log like those of training, each with the last command sent before it."""
        if not self.same_row:
            return log
        shifted = np.array(log)
        shifted[1:, self.commands] = shifted[:-1, self.commands]
        return shifted
