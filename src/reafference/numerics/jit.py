"""How hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba on first call, release the GIL, and cache the machine code.

    Use as ``@kernel`` or, with numba's options, as ``@kernel(inline="always")``.
    """
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(function, **{"nogil": True, "error_model": "numpy", **options})
    with suppress(RuntimeError):  # Raised where no cache folder can be written.
        compiled.enable_caching()
    return compiled
