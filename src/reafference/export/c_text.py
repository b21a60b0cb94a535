"""Names, text and numbers as C source."""

import re
from functools import cache, partial
from typing import Any

import jinja2
import numpy as np

from reafference.errors import InputError

Real = type[np.float32] | type[np.float64]
_PER_LINE = 6


def render(package: str, template: str, real: Real, /, **context: Any) -> str:
    """A template in the package's folder, with its numbers written as `real`."""
    return _environment(package, np.dtype(real)).get_template(template).render(context)


@cache
def _environment(package: str, dtype: np.dtype) -> jinja2.Environment:
    real = dtype.type
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, ""),
        undefined=jinja2.StrictUndefined,
        optimized=False,  # That would take longer than the one or two renderings that it serves.
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "quoted": quoted,
        "real": partial(literal, real=real),
        "array": partial(initializer, real=real),
    }
    return environment


def identifier(text: str) -> str:
    """`text` as the start of C names.

    >>> identifier("Sway"), identifier("2nd try")
    ('Sway', 'model_2nd_try')
    """
    name = re.sub("[^A-Za-z0-9_]", "_", text)
    return name if name[:1].isalpha() else f"model_{name.lstrip('_')}".rstrip("_")


def quoted(text: str) -> str:
    r"""`text` in quotes, unable to end a comment, start one or form a trigraph.

    >>> print(quoted("m/s */\n"))
    'm/s *\x2f\n'
    """
    return re.sub(r"(?<=\*)/|/(?=\*)|(?<=\?)\?", lambda m: f"\\x{ord(m[0]):x}", repr(str(text)))


def literal(value: float, real: Real) -> str:
    """The shortest constant that reads back as the same `real`.

    >>> literal(1 / 3, np.float32), literal(1 / 3, np.float64)
    ('0.33333334f', '0.3333333333333333')
    """
    return initializer(np.array([value], float), real)[1:-1]


def initializer(values: np.ndarray, real: Real, indent: int = 4) -> str:
    """An array of any shape, in braces."""
    if values.dtype.kind != "f":
        return _braces(values.astype(int), "", indent)
    if (size := abs(values).max(initial=0)) > np.finfo(real).max:
        raise InputError(f"The model holds {size:g}, too large for float. Export it as double.")
    return _braces(values.astype(real), "f" if real is np.float32 else "", indent)


def _braces(values: np.ndarray, suffix: str, indent: int) -> str:
    inner = " " * (indent + 4)
    if values.ndim > 1:
        rows = "".join(f"{inner}{_braces(row, suffix, indent + 4)},\n" for row in values)
        return f"{{\n{rows}{' ' * indent}}}"
    words = [str(value) + suffix for value in values]
    lines = (", ".join(words[k : k + _PER_LINE]) for k in range(0, len(words), _PER_LINE))
    return "{" + f",\n{inner}".join(lines) + "}"
