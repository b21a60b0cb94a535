"""Stages as C functions.

A stage's template is the body of ``void f(STATE *state, const real *in, real *out)``, where the
state starts as zeros and `in` and `out` do not overlap. It sees these names:

``stage``, ``real``, ``name``
    The stage, the type of a number, and the prefix of the header's own names.
``largest``
    The size from which an input is not usable.
``constant("w", array)``
    Declares a constant array, of reals or of ``int32_t``. Read a large one of reals, declared
    with ``in_flash=True``, through ``NAME_READ(w[k])``, which keeps it out of an AVR's RAM.
``state("rows", 8, 3)``, ``counter("age")``
    Add a field of reals, or of ``int32_t``, of any shape to the state. They print nothing.
``ring(length, can_read)``
    Where to keep that many past inputs: see `export.history`. A shared one is ``history->rows``.
``run(part, "in", "result")``
    Runs another stage, whose state this one holds.
``multiply("y", "x", matrix, bias)``
    ``y = bias + x @ matrix``, without the zeros at the ends of columns or in sparse ones. With
    ``instead=True`` it runs in place of dearer work, and adds nothing to the estimate.
``all_usable("in", n)``, ``clip("y", limit)``
    Expressions. ``NAME_is_usable(p)``, ``NAME_is_nan(p)`` and ``NAME_set_nan(p)`` go by a number's
    bits, and so survive ``-ffast-math``.
``NAME_UNROLLED``
    Put before a short loop, so that a microcontroller keeps its arrays in registers.
``x | real``, ``array | array``, ``rounded(array)``
    A number and an array as C, and an array as C will hold it.
``cost(n)``
    Adds to the estimate of instructions a step, which knows of `multiply` and of a little work on
    each input and output. It prints nothing.
"""

import re
import sys
import textwrap
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.stage import LARGEST, Select, Stage
from reafference.export.c_text import Real, initializer, literal, render
from reafference.export.history import Ring, SharedHistory, Signals
from reafference.export.products import (
    Tile,
    loop,
    padded_for_vectors,
    tiles,
    vector_loop,
    written_out,
)
from reafference.numerics.arrays import Floats


def largest_input(real: Real) -> float:
    """Inputs from this size on are not usable: products of them could overflow."""
    return LARGEST if real is np.float64 else 1e15


@dataclass
class Function:
    """A stage in C, with the declarations and the sizes of its state's fields.

    `signals` says what its arrays hold, where that is known.
    """

    name: str
    signals: dict[str, Signals]
    has_history: bool = False
    body: str = ""
    fields: dict[str, tuple[str, int, int]] = field(default_factory=dict)

    @property
    def declarations(self) -> list[str]:
        """The widest first, which leaves no padding between them."""
        return [text for text, _, _ in sorted(self.fields.values(), key=lambda row: -row[2])]

    @property
    def alignment(self) -> int:
        return max((alignment for _, _, alignment in self.fields.values()), default=4)

    @property
    def state_bytes(self) -> int:
        size = sum(size for _, size, _ in self.fields.values())
        return size + -size % self.alignment


@dataclass
class Program:
    """The functions of a header, each after those that it calls, and what they need.

    The writer of a shared `history` must know its readers, so it is `planned` by an earlier run.
    """

    name: str
    real: Real
    planned: SharedHistory | None = None
    history: SharedHistory | None = None
    functions: list[Function] = field(default_factory=list)
    constant_bytes: int = 0
    instructions: float = 0

    def run(self, caller: Function, stage: Stage, samples: str, outputs: str) -> str:
        """Write the stage's function, and return the statement with which `caller` calls it."""
        unknown = tuple(object() for _ in range(stage.n_inputs))
        taken = caller.signals.get(samples, unknown)
        function = Function("", {"in": taken})
        body = render(
            str(sys.modules[type(stage).__module__].__package__),
            stage.template,
            self.real,
            stage=stage,
            name=self.name,
            real=self._type,
            largest=largest_input(self.real),
            constant=self._constant,
            state=partial(self._field, function, self._type, self.real().itemsize),
            counter=partial(self._field, function, "int32_t", 4),
            ring=partial(self._ring, function),
            run=partial(self.run, function),
            multiply=self._multiply,
            all_usable=self._all_usable,
            clip=self._clip,
            rounded=lambda values: values.astype(self.real).astype(float),
            cost=self._cost,
        )
        words = re.sub("(?<=.)(?=[A-Z])", "_", type(stage).__name__).lower()
        member = f"{words}{len(self.functions)}"
        function.name = f"{self.name}_{member}"
        function.body = textwrap.indent(body, "    ").rstrip()
        self.functions.append(function)
        self._cost(10 + 4 * min(stage.n_inputs, stage.n_outputs))
        if isinstance(stage, Select):
            caller.signals[outputs] = tuple(taken[column] for column in stage.columns)
        else:
            caller.signals[outputs] = tuple((body, taken, k) for k in range(stage.n_outputs))
        arguments = ["history"] if function.has_history else []
        caller.has_history |= function.has_history
        if function.fields:
            declaration = f"{function.name}_state {member};"
            caller.fields[member] = declaration, function.state_bytes, function.alignment
            arguments.append(f"&state->{member}")
        return f"{function.name}({', '.join([*arguments, samples, outputs])});"

    def shared_state(self) -> Function | None:
        """The fields of the shared history, if there is one."""
        if not (history := self.planned):
            return None
        shared = Function(f"{self.name}_history", {})
        shape = history.length, len(history.signals)
        self._field(shared, self._type, self.real().itemsize, "rows", *shape)
        self._field(shared, "int32_t", 4, "newest")
        self._field(shared, history.mask_type, history.mask_bytes, "unusable", history.length)
        return shared

    def _ring(self, function: Function, length: int, can_read: bool) -> Ring:
        signals, columns = function.signals["in"], None
        if not self.history:
            self.history = SharedHistory(signals, length)
        elif not (can_read and (columns := self.history.admit(signals, length))):
            return Ring(length)
        if not self.planned:
            return Ring(length)
        function.has_history = True
        return Ring(self.planned.length, self.planned, columns)

    @property
    def _type(self) -> str:
        return f"{self.name}_real"

    def _field(self, function: Function, kind: str, size: int, name: str, *shape: int) -> str:
        function.fields[name] = (
            f"{kind} {name}{_brackets(shape)};",
            size * prod(map(int, shape)),
            size,
        )
        return ""

    def _constant(self, name: str, given: ArrayLike, in_flash: bool = False) -> str:
        values = np.asarray(given)
        self.constant_bytes += values.size * (
            self.real().itemsize if values.dtype.kind == "f" else 4
        )
        return self._declaration(name, values, f" {self.name}_IN_FLASH" if in_flash else "")

    def _declaration(self, name: str, values: Floats, place: str = "") -> str:
        is_real = values.dtype.kind == "f"
        kind = self._type if is_real else "int32_t"
        content = initializer(values, self.real, 0)
        return f"static const {kind} {name}{_brackets(values.shape)}{place} = {content};"

    def _multiply(
        self, out: str, x: str, matrix: Floats, bias: Floats | None = None, instead: bool = False
    ) -> str:
        bias = np.zeros(matrix.shape[1]) if bias is None else bias
        out, x = (array if array.isidentifier() else f"({array})" for array in (out, x))
        padded = self._declaration("weights", padded_for_vectors(matrix, bias))
        vectorised = _block([padded, *vector_loop(self._type, out, x, *matrix.shape)])
        found = tiles(matrix)
        self._cost(0 if instead else sum(tile.instructions for tile in found))
        tiled = [self._tile(out, x, matrix, bias, tile) for tile in found]
        return "\n".join([f"#if {self.name}_VECTORS", vectorised, "#else", *tiled, "#endif"])

    def _tile(self, out: str, x: str, matrix: Floats, bias: Floats, tile: Tile) -> str:
        if tile.n_written_out is None:
            weights = np.vstack([bias[tile.columns], matrix[np.ix_(tile.rows, tile.columns)]])
            return _block(
                [self._constant("weights", weights, True), *loop(self.name, out, x, tile)]
            )
        self.constant_bytes += tile.n_written_out * self.real().itemsize
        (column,), write = tile.columns, partial(literal, real=self.real)
        return f"{out}[{column}] = {written_out(x, matrix[:, column], bias[column], write)};"

    def _all_usable(self, values: str, count: int) -> str:
        self._cost(8 * count)
        return f"{self.name}_are_usable({values}, {count})"

    def _clip(self, value: str, limit: float) -> str:
        bound = literal(min(limit, largest_input(self.real)), self.real)
        return f"{value} < -{bound} ? -{bound} : {value} > {bound} ? {bound} : {value}"

    def _cost(self, instructions: float) -> str:
        self.instructions += instructions
        return ""


def _block(lines: list[str]) -> str:
    return "{\n" + textwrap.indent("\n".join(lines), "    ") + "\n}"


def _brackets(shape: tuple[int, ...]) -> str:
    return "".join(f"[{length}]" for length in shape)
