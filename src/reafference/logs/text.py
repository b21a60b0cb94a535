"""Text tables. polars parses; lines are looked at one by one only where it balks."""

import re
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from reafference.errors import InputError
from reafference.logs.header import Header, read_header
from reafference.logs.layout import (
    CLOSING,
    COMMENT,
    GROUPING,
    LABEL,
    MISSING,
    Layout,
    find_layout,
    is_missing,
)
from reafference.logs.table import Table, check_size, parsing, unique_names
from reafference.logs.wording import counted, listed

_HEAD_BYTES = 2**18
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_MOST_DAMAGED = 0.1  # The share of lines, or of a column's cells, beyond which nothing is repaired.


def read_text(path: Path) -> Table:
    lines, encoding = _first_lines(path)
    layout = find_layout(lines)
    header = read_header(lines, layout)
    line_bytes = 1 + sum(map(len, lines[header.start :])) / max(1, len(lines) - header.start)
    check_size(int(path.stat().st_size / line_bytes), layout.width)

    names, unnamed = unique_names(header.names + [""] * (layout.width - len(header.names)))
    units = {name: unit for name, unit in zip(names, header.units, strict=False) if unit}
    table = Table({}, units=units, unnamed=unnamed, stated_rate=header.rate)
    with parsing("text table"):
        plain = encoding != "utf_16" and not _rewrites_needed(lines[header.start :], layout)
        series = _parse_clean(path, layout, header) if plain else None
        if series is None:
            text = path.read_text(encoding, errors="replace")
            series = _parse_by_line(text, lines, layout, header, names, table)
        if _last_line_is_cut(path, encoding, layout) and len(series[0]) > 1:
            series = [column[:-1] for column in series]
            table.notes.append("Dropped the last line, which is cut off.")
    table.columns = {
        name: column
        for name, column in zip(names, series, strict=False)
        if name not in unnamed or column.null_count() < len(column)
    }
    return table


def _first_lines(path: Path) -> tuple[list[str], str]:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        head += file.readline(_HEAD_BYTES)
    if len(head) > _HEAD_BYTES and len(head) % 2 and head.startswith(b"\xff\xfe"):
        head += b"\0"  # The other half of a UTF-16 line end.
    match = from_bytes(head, cp_isolation=_ENCODINGS, threshold=10).best()
    text = str(match or "").rstrip("\0\x1a")
    if not match or len(re.findall(r"[\0-\x08\x0e-\x1a]", text[:8192])) > 4 + len(text[:8192]) / 20:
        raise InputError("It is not a text table, and its name does not end like a known format.")
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines[:-1] if len(head) > _HEAD_BYTES and len(lines) > 1 else lines, match.encoding


def _read_csv(source: Path | bytes, layout: Layout, types: list[Any], **options: Any) -> list[Any]:
    return pl.read_csv(
        source,
        has_header=False,
        separator=layout.dialect.separator,
        decimal_comma=layout.dialect.decimal == ",",
        schema={str(index): kind for index, kind in enumerate(types)},
        encoding="utf8-lossy",
        glob=False,
        **options,
    ).get_columns()


def _parse_clean(path: Path, layout: Layout, header: Header) -> list[pl.Series] | None:
    """The columns, if every line is whole and every number plain."""
    types = [pl.Float64 if numeric else pl.String for numeric in layout.numeric]
    last = max(index for row in layout.sample for index, cell in enumerate(row) if cell)
    numbers = (cell for row in layout.sample for cell in compress(row, layout.numeric))
    if layout.dialect.decimal == "," and any("." in cell for cell in numbers):
        return None  # polars would take either mark, and a point may group thousands.
    with suppress(pl.exceptions.PolarsError):
        series = _read_csv(path.absolute(), layout, types, skip_lines=header.start)
        # An empty or short line leaves the last column empty, and a second blank leaves any.
        checked = series if layout.dialect.separator == " " else [series[last]]
        total = _first_cells_have_digits(layout) and not re.search(r"\d|nan", str(series[0].last()))
        if len(series[0]) >= len(layout.sample) and not (
            total or any(s.null_count() for s in checked)
        ):
            return series
    return None


def _parse_by_line(
    text: str, head: list[str], layout: Layout, header: Header, names: list[str], table: Table
) -> list[pl.Series]:
    """The columns, with what had to be skipped or blanked noted on `table`."""
    separator, width = layout.dialect.separator, max(layout.width, len(header.names))
    text = text.removeprefix("\ufeff").replace("\0", "")
    lines = pl.read_csv(
        b"line\n" + text.encode(), separator="\0", quote_char=None, schema={"line": pl.String}
    )["line"]
    frame = lines.fill_null("").to_frame().with_row_index("number", 1)[header.start :]
    line = pl.col("line")
    if separator == " ":
        line = line.str.strip_chars().str.replace_all(r"\s{2,}|\t", " ")
    for pattern, replacement in _rewrites_needed(head[header.start :], layout):
        line = line.str.replace_all(pattern, re.sub(r"\\(\d)", r"${\1}", replacement))
    frame = frame.with_columns(raw="line", line=line)
    line = pl.col("line")
    bare = line.str.replace_all('"[^"]*"', "q") if '"' in text else line
    first_cell = line.str.extract(f'^\\s*"?([^"{separator}]*)')
    opens_with_a_word = pl.lit(False)
    if _first_cells_have_digits(layout):
        opens_with_a_word = ~first_cell.str.contains(r"\d") & ~first_cell.str.contains(MISSING)
    titles = [title for title in head[max(0, header.start - 4) : header.start] if title.strip()]
    frame = frame.with_columns(
        title=pl.col("raw").is_in(titles) & ~line.str.contains(COMMENT),
        empty=~line.str.contains(r'[^\s,;|"`\x1a]'),
        wordy=line.str.contains(COMMENT) | ~line.str.contains(r"(?i)\d|nan") | opens_with_a_word,
        whole=(bare.str.count_matches(separator, literal=True) + 1 >= layout.fewest)
        & (
            bare.str.strip_chars_end(f"{separator} ").str.count_matches(separator, literal=True)
            < width
        )
        & ~bare.str.contains('"', literal=True),
    )
    is_row = ~(frame["empty"] | frame["wordy"] | frame["title"])
    table.restarts = is_row.cum_sum().filter(frame["title"]).unique().sort().to_list()
    inside = frame[: int(is_row.arg_true()[-1])]
    skipped = {
        "empty line": inside["empty"].sum(),
        "text line": (frame["wordy"] & ~frame["empty"] & ~frame["title"]).sum(),
    }
    table.notes += [
        f"Skipped {counted(int(count), kind)} among the rows."
        for kind, count in skipped.items()
        if count
    ]
    frame = frame.filter(is_row)
    frame = _without_damage(frame, layout, table)
    # The first line has every column, so that polars expects as many.
    body = pl.concat([pl.Series([separator * width]), frame["line"]]).str.join("\n").item()
    cells = _read_csv(
        f"{body}\n".encode(), layout, [pl.String] * (width + 1), truncate_ragged_lines=True
    )
    numeric = layout.numeric + [True] * (width - layout.width)
    return [
        _numbers(column[1:], name, frame["number"], layout, table)
        if is_numeric
        else column[1:].str.strip_chars()
        for column, name, is_numeric in zip(cells, names, numeric, strict=False)
    ]


def _first_cells_have_digits(layout: Layout) -> bool:
    """If so, a line that opens with a word is a message or a total, and no row."""
    return all(re.search(r"\d", row[0]) for row in layout.sample[:-1])


def _rewrites_needed(lines: list[str], layout: Layout) -> list[tuple[str, str]]:
    text = "\n".join(lines[:200] + lines[-200:])
    return [rewrite for rewrite in layout.dialect.rewrites if re.search(rewrite[0], text)]


def _without_damage(frame: pl.DataFrame, layout: Layout, table: Table) -> Any:
    """Blank the lines with too few or too many cells: which cell is which cannot be told."""
    n_rows = int(frame["whole"].arg_true()[-1]) + 1
    if n_after := len(frame) - n_rows:
        last = "the last line, which is" if n_after == 1 else f"the last {n_after} lines, which are"
        table.notes.append(f"Dropped {last} cut off or no part of the table.")
    damaged = frame[:n_rows].filter(~pl.col("whole"))
    if len(damaged) + n_after > max(3, _MOST_DAMAGED * len(frame)):
        number, line = frame.filter(~pl.col("whole")).select("number", "line").row(0)
        raise InputError(
            f"{counted(len(damaged) + n_after, 'line')} lack the table's {layout.width} cells, "
            f"first line {number}: {line[:60]!r}. Keep one kind of row in a file."
        )
    if len(damaged):
        numbers = listed(map(str, damaged["number"]), 3)
        table.notes.append(f"Read lines with the wrong number of cells as missing: {numbers}.")
    return frame[:n_rows].with_columns(line=pl.when("whole").then("line").otherwise(pl.lit("")))


def _numbers(
    cells: pl.Series, name: str, line_numbers: pl.Series, layout: Layout, table: Table
) -> pl.Series:
    text = cells.str.strip_chars()
    decimal, other = (",", ".") if layout.dialect.decimal == "," else (".", ",")
    grouped = text.str.contains(rf"^\D?\d{{1,3}}({GROUPING[decimal]}\d{{3}})+[{decimal}]\d+$")
    if grouped.any():
        text = text.str.replace_all(GROUPING[decimal], "").zip_with(grouped, text)
    # The other mark is a decimal one too, unless it could be grouping thousands throughout.
    grouping = not text.str.contains(rf"^-?0[{other}]|[{other}](\d\d?|\d{{4,}})$").any()
    text = text.str.replace_many([decimal, other], [".", "?" if grouping else "."])
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        bare = text.str.replace(LABEL, "").str.replace(CLOSING, "").str.replace("−", "-")
        bracketed = text.str.contains(r"^\(.*\)$")  # An accountant's minus sign.
        values = bare.set(bracketed.fill_null(False), None).cast(pl.Float64, strict=False)
    unread = values.is_null() & ~text.str.contains(MISSING).fill_null(True)
    if count := int(unread.sum()):
        if values.null_count() == len(values) and not text.str.contains(r"\d").any():
            return cells.str.strip_chars()  # Text that began below the lines that were sampled.
        row = int(unread.arg_true()[0])
        fault = f"{name} has {counted(count, 'cell')} with no plain number, first on line "
        fault += f"{line_numbers[row]}: {cells[row][:40]!r}."
        if count > max(1, _MOST_DAMAGED**2 * len(cells)):
            table.faults[name] = f"{fault} Write numbers as -1234.5, or leave the column out."
        else:
            table.notes.append(f"{fault} Read as missing.")
    return values


def _last_line_is_cut(path: Path, encoding: str, layout: Layout) -> bool:
    """Whether the file stops inside its last number, which then has fewer digits than any above."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _HEAD_BYTES))
        tail = file.read().replace(b"\0", b"")
    cells = layout.dialect.split(tail.rpartition(b"\n")[2].rpartition(b"\r")[2].decode("latin_1"))
    others = [row[-1] for row in layout.sample if len(row) == layout.width and row != cells]
    lengths = [len(cell.lstrip("-")) for cell in others if not is_missing(cell)]
    if (
        len(cells) != layout.width
        or not layout.numeric[-1]
        or len(lengths) < 10
        or not tail.strip()
    ):
        return False
    return any(cells) and len(cells[-1].lstrip("-")) < min(lengths) - (len(set(lengths)) > 1)
