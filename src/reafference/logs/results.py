"""Writing results as CSV."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl
from numpy.typing import ArrayLike

from reafference.files import PathLike, as_cell, atomic_write
from reafference.logs.names import unique_names

Columns = Iterable[tuple[str, ArrayLike]]


def write_csv(path: PathLike, columns: Columns) -> None:
    """Write (name, 1-D array) pairs as columns, whole or not at all."""
    with atomic_write(path) as file:
        write_rows(file, columns)


def write_rows(file: BinaryIO, columns: Columns, with_header: bool = True) -> None:
    """A spreadsheet shows every name and text as it is. A name that repeats gets a number."""
    given, arrays = zip(*columns, strict=True)
    names = map(as_cell, unique_names(given)[0])
    frame = pl.DataFrame(dict(zip(names, arrays, strict=True)))
    frame = frame.with_columns(pl.selectors.string().map_elements(as_cell, pl.String))
    frame.write_csv(file, include_header=with_header)
