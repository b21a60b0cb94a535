"""Columns as a file holds them, before anything is made of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from reafference.errors import InputError
from reafference.files import PathLike
from reafference.logs.limits import check_size
from reafference.logs.names import unique_names
from reafference.numerics.arrays import Floats, Ints

SAMPLE_ROWS = 20_000  # What a column is shows within so many rows.
RECEIVED = "receive_time_ns"  # The field that says when a recorder got a topic's message.


@dataclass(eq=False)
class RawTable:
    """One table of a file. The columns of a topic or a source are named ``topic/field``."""

    columns: dict[str, pl.Series]
    topic: str = ""
    units: dict[str, str] = field(default_factory=dict)
    unnamed: set[str] = field(default_factory=set)
    metadata: set[str] = field(default_factory=set)
    stated_rate: float | None = None
    restarts: list[int] = field(default_factory=list)  # Rows at which the file begins anew.
    faults: dict[str, str] = field(default_factory=dict)  # Why a column cannot be used.
    notes: list[str] = field(default_factory=list)
    on_change: bool = False  # Values are written only when they change.
    # For one source of a table: that table's topic, and these rows' numbers in it.
    origin: str | None = None
    lines: Ints | None = None
    block: Floats | None = None  # An array that the columns may be views of.
    packet_share: Floats | None = None  # The share of its packet that follows each row.

    @classmethod
    def of(cls, names: Iterable[str], columns: Iterable[pl.Series]) -> "RawTable":
        """Columns whose names may be empty or repeat."""
        distinct, unnamed = unique_names(names)
        return cls(dict(zip(distinct, columns, strict=False)), unnamed=unnamed)

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def field_of(self, name: str) -> str:
        return name.removeprefix(f"{self.topic}/") if self.topic else name

    def name_of(self, field: str) -> str:
        return f"{self.topic}/{field}" if self.topic not in ("", field) else field

    def under(self, topic: str) -> "RawTable":
        """The same fields as those of another topic."""
        return self.renamed({n: f"{topic}/{self.field_of(n)}" for n in self.columns}, topic)

    def renamed(self, names: Mapping[str, str], topic: str) -> "RawTable":
        return replace(
            self,
            topic=topic,
            columns={new: self.columns[old] for old, new in names.items()},
            units={new: self.units[old] for old, new in names.items() if old in self.units},
            faults={new: self.faults[old] for old, new in names.items() if old in self.faults},
            unnamed={new for old, new in names.items() if old in self.unnamed},
            metadata={new for old, new in names.items() if old in self.metadata},
        )


Wanted = Sequence[str] | None  # The names of channels or topics, for files that hold many.


def frame_of(records: Iterable[Mapping[str, object]]) -> pl.DataFrame:
    """A row for each record, matched by name."""
    records, frames, n_rows = iter(records), [], 0
    names: set[str] = set()
    while batch := list(islice(records, 10_000)):
        names, n_rows = names.union(*batch), n_rows + len(batch)
        check_size(n_rows, len(names))
        frames.append(pl.from_dicts(batch, infer_schema_length=None, strict=False))
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def flat_columns(columns: Iterable[pl.Series]) -> dict[str, pl.Series]:
    """With structs and lists spread out."""
    found: dict[str, pl.Series] = {}
    for column in columns:
        if column.dtype == pl.Struct:
            found |= flat_columns(
                x.alias(f"{column.name}.{x.name}") for x in column.struct.unnest()
            )
        elif column.dtype in (pl.List, pl.Array):
            lists = column.arr.to_list() if column.dtype == pl.Array else column
            width = int(lists.list.len().fill_null(0).to_numpy().max(initial=0))
            check_size(len(column), width)
            items = (lists.list.get(index, null_on_oob=True) for index in range(width))
            found |= flat_columns(x.alias(f"{column.name}[{n}]") for n, x in enumerate(items))
        else:
            is_label = column.dtype in (pl.Categorical, pl.Enum)
            found[column.name] = column.cast(pl.String) if is_label else column
    return found


def as_floats(column: pl.Series) -> Floats:
    """NaN where there is no number."""
    if column.dtype == pl.Float64:
        return column.to_numpy()
    if column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean):
        return column.cast(pl.Float64, strict=False).to_numpy()
    return np.full(len(column), np.nan)


def typed(column: pl.Series) -> pl.Series:
    """Text as numbers, if that is all it holds but for a few damaged cells."""
    if column.dtype != pl.String:
        return column
    text = column.str.strip_chars()
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers if numbers.count() >= 0.99 * text.replace("", None).count() else column


def is_whole(values: Floats) -> bool:
    return not (values > np.floor(values)).any()


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of what is found wrong with it."""
    try:
        with np.errstate(all="ignore"):  # Infinities in a file count as missing values.
            yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__
    except MemoryError as error:
        raise InputError(f"{path}: It is too large for this machine's memory.") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report what a library raises on a damaged file, which can be any exception at all."""
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"It is cut off, damaged or no {kind} ({cause}).") from error
