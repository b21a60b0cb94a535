"""Text logs. polars parses a table whole; only if it balks are the lines sorted out first."""

import io
import re
from contextlib import suppress
from itertools import compress, repeat
from pathlib import Path
from typing import BinaryIO

import polars as pl
from charset_normalizer import from_bytes

from reafference.errors import InputError
from reafference.logs.blocks import collected
from reafference.logs.limits import check_size
from reafference.logs.names import is_made_up
from reafference.logs.table import RawTable, parsing
from reafference.logs.text.header import find_table, stated_rate
from reafference.logs.text.layout import COMMENT, Layout
from reafference.logs.text.named import parse_named
from reafference.logs.text.records import parse_lines, read_records
from reafference.logs.text.untidy import parse_untidy
from reafference.wording import counted

_HEAD_BYTES = 2**18
_LIST = re.compile(r"[\[(](?=[^:]*$).*\d[, ].*[\])]|\{.*\}")
# Left to choose among all, the library takes a lone ° or µ among numbers for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def read_text(source: Path | bytes) -> RawTable:
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        head, encoding = first_lines(file)
        size = file.seek(0, io.SEEK_END)
        file.seek(max(0, size - 2**14))
        tail = file.read().replace(b"\0", b"").replace(b"\r", b"\n").decode("latin_1")
    found = find_table(head)
    cut = _is_cut(tail, found[0].dialect.separator if found else ":")
    last = head[-100:]
    n_rows = size * len(last) // (len("\n".join(last)) + 1)
    check_size(n_rows, found[0].width if found else 1)

    def text() -> str:
        whole = source.read_bytes() if isinstance(source, Path) else source
        decoded = _plain(whole.decode(encoding, errors="replace")).replace("\0", "")
        return decoded.rpartition("\n")[0] if cut else decoded

    with parsing("text table"):
        if not found:
            table = _read_named(text(), head)
        elif found[0].has_labels:
            table = _read_named(re.sub(r"([^\W\d]\w*)[ ,;|\t]+(?=[-+.\d])", r"\1=", text()), head)
        else:
            layout, (names, units, rate, start) = found
            table = RawTable.of(names, repeat(pl.Series()))
            table.units, table.stated_rate = dict(zip(table.columns, units, strict=False)), rate
            if n := sum(map(layout.dialect.is_row_of_numbers, head[: layout.start])):
                table.notes.append(f"Skipped {counted(n, 'line')} of numbers above the table.")
            series, scan = None, _scan(source, head[start:], layout, start)
            with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
                if scan is not None and encoding != "utf_16":
                    frame, table.block = collected(scan, n_rows)
                    series = _if_tidy(frame[:-1] if cut else frame, layout)
            series = series or parse_untidy(text(), layout, start, table)
            named, table.columns = zip(table.columns, series, strict=False), {}
            for name, column in named:
                if name not in table.unnamed or column.count():
                    table.columns |= _spread(name, column)
    if cut:
        table.notes.append("Dropped the last line, which is cut off.")
    return table


def first_lines(file: BinaryIO) -> tuple[list[str], str]:
    """The whole lines at the start of the file, and its encoding."""
    head = file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)
    goes_on = len(head) > _HEAD_BYTES
    if goes_on and len(head) % 2 and head.startswith(b"\xff\xfe"):
        head += b"\0"  # The other half of a UTF-16 line end.
    # The library takes a minus sign or a µ among numbers for several letters of a code page.
    is_utf_8 = "\ufffd" not in head.decode(errors="replace") and b"\0" not in head[:64]
    match = None if is_utf_8 else from_bytes(head, cp_isolation=_ENCODINGS, threshold=10).best()
    encoding = match.encoding if match else "utf_8"
    text = _plain(head.decode(encoding, "replace")).rstrip("\0\x1a")
    if len(re.findall(r"[\0-\x08\x0e-\x1a]", text[:4096])) > 4 + len(text[:4096]) / 20:
        raise InputError("It is not a text table, nor in another format that is known.")
    lines = text.split("\n")
    return lines[:-1] if goes_on and len(lines) > 1 else lines, encoding


def _plain(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    text = re.sub(r"\x1b\[[\d;]*m", "", text) if "\x1b" in text else text  # A terminal's colours.
    return text.replace("\ufeff", "").replace("−", "-")


def _read_named(text: str, head: list[str]) -> RawTable:
    frame, n_skipped = read_records(pl.Series([text]).str.split("\n").explode())
    table = RawTable(frame.to_dict())
    table.unnamed = {name for name in table.columns if is_made_up(name) or name.endswith("[0]")}
    # What a logger puts before the first label is a stamp, or else its own affair.
    table.metadata = set(filter(is_made_up, table.columns))
    messages = [x for x in head[:50] if table.columns.keys().isdisjoint(parse_named(x))]
    table.stated_rate = stated_rate(messages)
    if n_skipped:
        table.notes.append(f"Skipped {counted(n_skipped, 'text line')} among the rows.")
    return table


def _spread(name: str, column: pl.Series) -> dict[str, pl.Series]:
    """Cells that each hold a list or a record become a column for each of their values."""
    some = column.head(99).drop_nulls() if column.dtype == pl.String else ()
    if not (len(some) and all(map(_LIST.fullmatch, some))):
        return {name: column}
    parts = enumerate(part for part in parse_lines(column) if part.dtype.is_numeric())
    found = {f"{name}[{n}]" if is_made_up(x.name) else f"{name}.{x.name}": x for n, x in parts}
    return found or {name: column}


def _scan(source: Path | bytes, rows: list[str], layout: Layout, start: int) -> pl.LazyFrame | None:
    """The table, unless the first `rows` show that polars would misread it."""
    dialect, body = layout.dialect, "\n".join(rows[:200] + rows[-200:])
    numbers = (cell for row in layout.sample for cell in compress(row, layout.numeric))
    if dialect.decimal == "," and "." in "".join(numbers):
        return None  # It would take either mark, and a point may group thousands.
    if " " in body and any(re.search(pattern, body) for pattern, _ in dialect.rewrites):
        return None
    return pl.scan_csv(
        source.absolute() if isinstance(source, Path) else source,
        has_header=False,
        skip_lines=start,
        separator=dialect.separator,
        decimal_comma=dialect.decimal == ",",
        quote_char='"' if "".join(rows).count('"') > 1 else None,  # It panics on a stray one.
        schema={str(i): pl.Float64 if n else pl.String for i, n in enumerate(layout.numeric)},
        encoding="utf8-lossy",
        glob=False,
    )


def _if_tidy(frame: pl.DataFrame, layout: Layout) -> list[pl.Series] | None:
    """The columns, if every line was whole."""
    while len(frame) and frame.row(-1).count(None) == layout.width:
        frame = frame[:-1]
    if len(frame) < max(1, len(layout.sample) - 1):
        return None
    columns = frame.get_columns()
    # An empty or short line leaves the last column empty, and a second blank leaves any.
    telling = columns if layout.dialect.separator == " " else [columns[layout.n_used - 1]]
    ends_with_words = layout.opens_with_digits and not re.search(r"\d", str(columns[0][-1]))
    return None if ends_with_words or any(column.null_count() for column in telling) else columns


def _is_cut(tail: str, separator: str) -> bool:
    """Whether the text stops within a row: short of cells, or of the digits that others have."""
    *above, line = tail.split("\n")[-200:]
    if not re.search(r"\d", line) or COMMENT.match(line) or line.endswith("}"):
        return False
    splitter = {" ": r"\s+", ":": r"[:=,;\s]+"}.get(separator, re.escape(separator))
    *rows, cells = (re.split(splitter, x.strip(" ")) for x in [*filter(None, above[1:]), line])
    if rows and len(cells) < min(map(len, rows[-20:])):
        return True
    ends = [row[-1].strip(" -") for row in rows if len(row) == len(cells)]
    lengths = {len(end) if end[-1:].isdigit() else 0 for end in ends}
    return len(ends) >= 10 and len(cells[-1].strip(" -")) < min(lengths) - (len(lengths) > 1)
