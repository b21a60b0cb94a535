"""Calls of kernels on fixed arrays, many of which can be made for the price of one.

Python takes longer to hand a kernel its arrays than a single sample's arithmetic takes. So a call
is stored once, as the machine wants it, and a stream's step only replays what is stored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from reafference.numerics.arrays import Ints
from reafference.numerics.jit import kernel
from reafference.numerics.simd import intrinsic

VECTOR, MATRIX, INTEGERS = types.float64[::1], types.float64[:, ::1], types.int64[::1]

Compiled = Any  # numba's CompileResult, whose fields a type checker cannot see.

_WORD = ir.IntType(64)
_REPLAY = ir.FunctionType(ir.VoidType(), [_WORD])
_MOST_WORDS = 16  # An argument has at most this many; an array has 5, and 2 for each axis.


@dataclass(slots=True)
class Call:
    """A `kernel(_nrt=False)` that returns nothing, with arguments of the types it was built for."""

    compiled: Compiled
    arguments: tuple[Any, ...]

    def __call__(self) -> None:
        self.compiled.entry_point(*self.arguments)


def compiled_for(function: Any, *signature: types.Type) -> Compiled:
    if signature not in function.overloads:
        function.compile(signature)
    return function.overloads[signature]


def joined(calls: Sequence[Callable[[], None]]) -> Callable[[], None]:
    """Makes the calls in order. Kernels keep the GIL, which a busy thread would take for 5 ms."""
    kernels = [call for call in calls if isinstance(call, Call)]
    if len(kernels) < len(calls):
        return partial(_in_order, [joined([c]) if isinstance(c, Call) else c for c in calls])
    records, following = [], 0
    for call in reversed(kernels):
        compiled, arguments = call.compiled, call.arguments
        record = np.zeros(3 + _MOST_WORDS * len(arguments), np.int64)
        record[1] = following
        record[2] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        _recorder(compiled.signature)(record, arguments)
        records.append(record)
        following = record.ctypes.data
    replay = partial(compiled_for(_replay, types.int64).entry_point, following)
    vars(replay)["borrowed"] = records, calls  # The records hold only addresses.
    return replay


@cache
def _recorder(signature: Any) -> Callable[..., None]:
    arguments = types.BaseTuple.from_types(signature.args)
    return compiled_for(_record, INTEGERS, arguments).entry_point


def _in_order(calls: Sequence[Callable[[], None]]) -> None:
    for call in calls:
        call()


# A record is the address of code that replays it, of the next record and of the kernel, and then
# the arguments.
@intrinsic
def _store(typing: Any, record: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        layout = ir.LiteralStructType([_WORD, _WORD, _WORD, values[1].type]).as_pointer()
        replay = ir.Function(builder.module, _REPLAY, builder.module.get_unique_name("replay"))
        replay.linkage = "internal"
        inner = ir.IRBuilder(replay.append_basic_block())
        stored = inner.load(inner.inttoptr(replay.args[0], layout))
        *_, address, given = cgutils.unpack_tuple(inner, stored)
        kinds, convention = tuple(arguments), context.call_conv
        callee = inner.inttoptr(
            address, convention.get_function_type(types.none, kinds).as_pointer()
        )
        convention.call_function(
            inner, callee, types.none, kinds, cgutils.unpack_tuple(inner, given)
        )
        inner.ret_void()

        data = builder.bitcast(context.make_array(record)(context, builder, values[0]).data, layout)
        builder.store(builder.ptrtoint(replay, _WORD), cgutils.gep_inbounds(builder, data, 0, 0))
        builder.store(values[1], cgutils.gep_inbounds(builder, data, 0, 3))

    return types.none(record, arguments), generate


@intrinsic
def _replay_one(typing: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.inttoptr(values[0], _WORD.as_pointer())
        builder.call(builder.inttoptr(builder.load(words), _REPLAY.as_pointer()), values)
        return builder.load(cgutils.gep_inbounds(builder, words, 1))

    return types.int64(types.int64), generate


@kernel(_nrt=False)
def _record(record: Ints, arguments: tuple[Any, ...]) -> None:
    _store(record, arguments)


@kernel(_nrt=False, nogil=False)
def _replay(record: int) -> None:
    while record:
        record = _replay_one(record)
