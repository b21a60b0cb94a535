"""How hot loops are compiled."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from reafference.numerics import simd


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba on first call, release the GIL, and cache the machine code.

    Use as ``@kernel`` or, with numba's options, as ``@kernel(inline="always")``.
    """
    if function is None:
        return partial(kernel, **options)
    compiled: Any = numba.jit(
        function, **{"nopython": True, "nogil": True, "error_model": "numpy", **options}
    )
    with suppress(RuntimeError):  # Raised where no cache folder can be written.
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """numba's own notices only changes to a kernel's file, not to what is compiled into it."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        own = super()._index_key(signature, codegen)
        return own, _digest(simd), _digest(sys.modules[self._py_func.__module__])

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's would first import all that compiling needs, a quarter of a command's time.
        rtsys.initialize(context)
        found = self._load_overload(signature, context)
        # Two processes that compile for different types at once may write to the same file.
        return found if found and found.signature.args == tuple(signature) else None


@cache
def _digest(module: ModuleType) -> str:
    """Of a module's source, its constants, and those of our modules whose kernels it may call."""
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for name, value in list(vars(module).items()):
        if isinstance(value, Dispatcher):
            value = sys.modules[value.py_func.__module__]
        if isinstance(value, int | float):
            digest.update(f"{name}={value}".encode())
        elif isinstance(value, ModuleType) and value.__name__.startswith("reafference."):
            digest.update(b"" if value is module else _digest(value).encode())
    return digest.hexdigest()
