"""The stage, which is the unit that runs, and the ways to put stages together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numba import typeof
from numpy.typing import ArrayLike

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.numerics.arrays import Floats, for_kernel
from reafference.numerics.calls import MATRIX, VECTOR, Call, Compiled, compiled_for
from reafference.numerics.jit import kernel
from reafference.numerics.recordings import recordings
from reafference.numerics.simd import aligned_zeros, offsets

# A value is usable if it is smaller than this, which NaN is not. Larger ones' squares overflow.
LARGEST = 1e100
_PIECE_ROWS = 1024  # What passes between two stages then stays in the cache.

Calls = list[Callable[[], None]]


class Stage(Frozen):
    """Takes one sample of `n_inputs` values at a time, and gives `n_outputs` values.

    A kind of stage is a frozen dataclass with these, of which the first four are required:

    `n_inputs`, `n_outputs`
    `kernel`
        ``staticmethod(f)``, where ``f(*constants, state, samples, *results, outputs)`` is a
        ``@kernel(_nrt=False)``. `samples` and `outputs` are (rows, n), for any number of rows.
    `template`
        The file, beside the class's module, with the body of its C function: see `export.stages`.
    `constants`
        The arrays and numbers that the kernel reads.
    `state_size`
        The length of `state`, which is all that the kernel changes, and zeros at the start.
    `parts`
        Stages that take the same samples first. The kernel gets their outputs as `results`.
    `n_samples`
        How many samples an output depends on, the newest included, or how long it takes to settle.

    Kernels check no bounds, so a stage checks its own shapes when it is made. An input that is not
    usable must not stay in its state.
    """

    kernel: ClassVar[Any]
    template: ClassVar[str]

    @property
    def n_inputs(self) -> int:
        raise NotImplementedError

    @property
    def n_outputs(self) -> int:
        raise NotImplementedError

    @property
    def constants(self) -> tuple[Any, ...]:
        return ()

    @property
    def state_size(self) -> int:
        return 0

    @property
    def parts(self) -> tuple["Stage", ...]:
        return ()

    @property
    def n_samples(self) -> int:
        return max((part.n_samples for part in self.parts), default=1)

    def transform(
        self, values: Floats, groups: ArrayLike | None = None, state: Floats | None = None
    ) -> Floats:
        """The outputs for `values` (rows, n_inputs), starting afresh with each recording.

        The first goes on from a `state`, if one is given, and the last leaves its own there.
        """
        if values.shape[1:] != (self.n_inputs,):
            raise InputError(f"Expected shape (rows, {self.n_inputs}), not {values.shape}.")
        state = self.start() if state is None else state
        outputs = np.empty((len(values), self.n_outputs))
        size = _PIECE_ROWS if self.parts else 32 * _PIECE_ROWS
        for rows in recordings(len(values), groups):
            if rows.start:
                state[:] = 0
            for start in range(rows.start, rows.stop, size):
                piece = slice(start, min(start + size, rows.stop))
                for call in self.bind(state, for_kernel(values[piece]), outputs[piece]):
                    call()
        return outputs

    def start(self) -> Floats:
        """A fresh state for this stage and its parts."""
        return aligned_zeros(1, self._bounds[-1])[0]

    def bind(self, state: Floats, samples: Floats, outputs: Floats) -> Calls:
        """Calls that, made in order, take what `samples` then holds and fill `outputs`."""
        own, *states = self._split(state)
        results = [np.empty((len(samples), part.n_outputs)) for part in self.parts]
        calls: Calls = []
        for part, its_state, result in zip(self.parts, states, results, strict=True):
            calls += part.bind(its_state, samples, result)
        compiled, constants = self._compiled
        return [*calls, Call(compiled, (*constants, own, samples, *results, outputs))]

    def _split(self, state: Floats) -> list[Floats]:
        """The stage's own state, then each part's."""
        return [state[start:stop] for start, stop in pairwise(self._bounds)]

    @cached_property
    def _bounds(self) -> list[int]:
        return offsets([self.state_size, *(part._bounds[-1] for part in self.parts)])

    @cached_property
    def _compiled(self) -> tuple[Compiled, tuple[Any, ...]]:
        """The kernel and its constants, ready before the first call so that no tick is late."""
        if any(part.n_inputs != self.n_inputs for part in self.parts):
            raise InputError(f"Each part of a {type(self).__name__} takes {self.n_inputs} inputs.")
        constants, rows = self.constants, [MATRIX] * (len(self.parts) + 2)
        return compiled_for(self.kernel, *map(typeof, constants), VECTOR, *rows), constants


@dataclass(frozen=True, eq=False)
class _Group(Stage):
    stages: tuple[Stage, ...]

    @property
    def parts(self) -> tuple[Stage, ...]:
        return self.stages

    @property
    def n_inputs(self) -> int:
        return self.stages[0].n_inputs


@dataclass(frozen=True, eq=False)
class Chain(_Group, kind="chain"):
    """Stages in series: each takes the outputs of the one before."""

    template = "chain.c.jinja"

    def __post_init__(self) -> None:
        for first, then in pairwise(self.stages):
            if first.n_outputs != then.n_inputs:
                raise InputError(
                    f"A stage with {first.n_outputs} outputs cannot feed one with "
                    f"{then.n_inputs} inputs."
                )

    @property
    def n_outputs(self) -> int:
        return self.stages[-1].n_outputs

    @property
    def n_samples(self) -> int:
        return 1 + sum(stage.n_samples - 1 for stage in self.stages)

    def bind(self, state: Floats, samples: Floats, outputs: Floats) -> Calls:
        between = [np.empty((len(samples), stage.n_inputs)) for stage in self.stages[1:]]
        links = pairwise([samples, *between, outputs])
        calls = []
        for stage, own, (taken, given) in zip(
            self.stages, self._split(state)[1:], links, strict=True
        ):
            calls += stage.bind(own, taken, given)
        return calls


@dataclass(frozen=True, eq=False)
class Fork(_Group, kind="fork"):
    """Stages side by side: all take the same samples, and their outputs are joined."""

    template = "fork.c.jinja"

    def __post_init__(self) -> None:
        if len({stage.n_inputs for stage in self.stages}) != 1:
            raise InputError("Stages side by side must take the same number of inputs.")

    @property
    def n_outputs(self) -> int:
        return sum(stage.n_outputs for stage in self.stages)

    def bind(self, state: Floats, samples: Floats, outputs: Floats) -> Calls:
        calls, start = [], 0
        for stage, own in zip(self.stages, self._split(state)[1:], strict=True):
            columns = outputs[:, start : start + stage.n_outputs]
            start += stage.n_outputs
            if columns.flags.c_contiguous:
                calls += stage.bind(own, samples, columns)
            else:
                result = np.empty(columns.shape)
                calls += [*stage.bind(own, samples, result), partial(np.copyto, columns, result)]
        return calls


@kernel(_nrt=False)
def _select(columns: Sequence[int], state: Floats, samples: Floats, outputs: Floats) -> None:
    for row in range(len(samples)):
        for k, column in enumerate(columns):
            outputs[row, k] = samples[row, column]


@dataclass(frozen=True, eq=False)
class Select(Stage, kind="select"):
    """Some of the `n_channels` inputs as they are, usable or not."""

    n_channels: int
    columns: tuple[int, ...]

    kernel = staticmethod(_select)
    template = "select.c.jinja"

    def __post_init__(self) -> None:
        if not all(0 <= column < self.n_channels for column in self.columns):
            raise InputError(f"{self.columns} are not columns of {self.n_channels} channels.")

    @property
    def n_inputs(self) -> int:
        return self.n_channels

    @property
    def n_outputs(self) -> int:
        return len(self.columns)

    @property
    def constants(self) -> tuple[Any, ...]:
        return (np.array(self.columns, np.int64),)


@kernel(inline="always")
def is_usable(samples: Floats, row: int) -> bool:
    usable = True
    for column in range(samples.shape[1]):
        usable &= abs(samples[row, column]) < LARGEST
    return usable
