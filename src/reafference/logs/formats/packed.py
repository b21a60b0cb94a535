"""Tables in another wrapping: compressed files, workbooks and JSON documents."""

import bz2
import gzip
import json
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory

from reafference.errors import InputError, import_extra
from reafference.logs.formats.arrays import table_of
from reafference.logs.table import RawTable, frame_of, parsing, typed
from reafference.logs.text.named import flattened
from reafference.logs.text.read import read_text
from reafference.wording import listed

UNPACKERS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"BZh9": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_MOST_UNPACKED_BYTES = 2**31


@contextmanager
def unpacked_copy(path: Path) -> Iterator[Path]:
    """The file inside a compressed one, under its own name."""
    with path.open("rb") as file:
        start = file.read(8)
    unpack = next(
        (one for magic, one in UNPACKERS.items() if start[:2] == magic[:2]), gzip.GzipFile
    )
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with (inner := Path(folder, path.stem)).open("wb") as copy, unpack(path) as source:
            while copy.tell() <= _MOST_UNPACKED_BYTES:
                with parsing("compressed file"):
                    piece = source.read(2**24)
                if not copy.write(piece):
                    break
        if inner.stat().st_size > _MOST_UNPACKED_BYTES:
            raise InputError("It is over 2 GB when unpacked. Unpack it first.")
        yield inner


def read_workbook(path: Path) -> RawTable:
    """The sheet with the most cells, by the rules for text."""
    fastexcel = import_extra("fastexcel", "excel")
    with parsing("workbook"):
        book = fastexcel.read_excel(path.read_bytes())
        sheets = {name: book.load_sheet(name, header_row=None) for name in book.sheet_names}
        name = max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
        # Beside a word the library rounds numbers to nine places, so they are asked for apart.
        text, numbers = (
            book.load_sheet(name, header_row=None, dtypes=dtype).to_polars()
            for dtype in ("string", "float")
        )
        cells = text.with_columns(
            exact.cast(str).str.strip_suffix(".0").zip_with(is_number, cell).alias(cell.name)
            for cell, exact in zip(text, numbers, strict=True)
            for is_number in [cell.cast(float, strict=False).is_not_null() & exact.is_not_null()]
        )
    table = read_text(cells.write_csv(include_header=False, separator="\t").encode())
    if others := [other for other in sheets if other != name and sheets[other].height]:
        table.notes.append(f"Read the largest sheet, {name}, and not {listed(others)}.")
    return table


def read_json(path: Path) -> RawTable:
    """A list of records, arrays by name, or else one record a line."""
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        if (table := read_text(path)).n_rows > 1:
            return table
        raise InputError(f"It is neither valid JSON ({error}) nor JSON lines.") from error
    parts = document.values() if isinstance(document, dict) else [document]
    lists = [x for x in parts if isinstance(x, list) and len(x) > 1 and isinstance(x[0], dict)]
    with parsing("JSON log"):
        if not lists or len(max(lists, key=len)) < 10:
            return table_of(document if isinstance(document, dict) else {"": document})
        frame = frame_of(dict(flattened(record)) for record in max(lists, key=len))
    return RawTable({column.name: typed(column) for column in frame})
