"""Errors that the user can mend."""

from importlib import import_module
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """A file, array or option that cannot be used. The message names the cause."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the {error.name} package. "
            f'In the reafference folder, run: pip install ".[{extra}]"'
        ) from error


def require_counts(**counts: object) -> None:
    """Refuse a parameter that is not a whole number of at least one."""
    for name, value in counts.items():
        # int comes first, since the test for the abstract class is slow.
        if not isinstance(value, (int, Integral)) or value < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")


def require_positive(**numbers: object) -> None:
    """Refuse a parameter that is not a finite number above zero."""
    for name, value in numbers.items():
        if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
            raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
