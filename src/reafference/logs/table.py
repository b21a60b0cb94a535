"""Columns as a file holds them, before anything is made of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from reafference.errors import InputError
from reafference.numerics.arrays import Floats

MAX_COLUMNS = 5_000
MAX_ROWS = 200_000_000
MAX_CELLS = 2_000_000_000


@dataclass(eq=False)
class Table:
    """One table of a file, or one topic of a bag, whose columns are then named ``topic/field``."""

    columns: dict[str, pl.Series]
    topic: str = ""
    units: dict[str, str] = field(default_factory=dict)
    unnamed: set[str] = field(default_factory=set)
    stated_rate: float | None = None
    restarts: list[int] = field(default_factory=list)  # Rows above which the header stands again.
    faults: dict[str, str] = field(default_factory=dict)  # Why a column cannot be used.
    notes: list[str] = field(default_factory=list)
    # Reads named numeric columns again, some rows at a time, if the file allows that.
    pieces: Callable[[Sequence[str]], Iterator[Floats]] | None = None

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def field_of(self, name: str) -> str:
        return name.removeprefix(f"{self.topic}/") if self.topic else name


def unique_names(names: Iterable[str]) -> tuple[list[str], set[str]]:
    """A name of its own for each column, and those that had to be made up."""
    taken: dict[str, None] = {}
    unnamed = set()
    for number, given in enumerate(names, 1):
        name = given or f"column_{number}"
        while name in taken:
            name = f"{name}_{number}"
        taken[name] = None
        if not given:
            unnamed.add(name)
    return list(taken), unnamed


def is_made_up(name: str) -> bool:
    return bool(re.fullmatch(r"column_\d+", name))


def check_size(n_rows: int, n_columns: int) -> None:
    for count, limit, what in (
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows, MAX_ROWS, "rows"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"It holds about {count:,} {what}, and the limit for one log is {limit:,}. "
                "Split it into several files."
            )


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report what a library raises on a damaged file, which can be any exception at all."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"It is cut off, damaged or no {kind} ({cause}).") from error
