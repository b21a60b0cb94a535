"""Text tables with more in them than rows of plain numbers: messages, damage, labels, padding."""

import re

import polars as pl

from reafference.errors import InputError
from reafference.logs.table import RawTable
from reafference.logs.text.layout import COMMENT, DRESS, GROUPING, HEX, MISSING, Layout
from reafference.wording import counted, listed

# Beyond these shares the fault is no accident, and repairing it would hide it.
_MOST_DAMAGED_LINES = 0.1
_MOST_UNREAD_CELLS = 0.01
_WIDE_DIGITS = list("０１２３４５６７８９．－"), list("0123456789.-")


def parse_untidy(text: str, layout: Layout, start: int, table: RawTable) -> list[pl.Series]:
    """The columns below line `start`. What had to be skipped or blanked is noted on `table`."""
    names, separator = list(table.columns), layout.dialect.separator
    line = raw = pl.Series("line", [text]).str.split("\n").explode()
    if separator == " ":
        line = line.str.strip_chars().str.replace_all(r"\s{2,}|\t", " ")
    for pattern, replacement in layout.dialect.rewrites:
        if line[start : start + 5000].str.contains(pattern).any():
            line = line.str.replace_all(pattern, re.sub(r"\\(\d)", r"${\1}", replacement))
    is_title = raw.is_in(raw[max(0, start - 4) : start].to_list())[start:]
    rows = _rows(line.to_frame().with_row_index("number", 1)[start:], is_title, layout, table)
    rows = _without_damage(rows, layout, table)

    # An empty first line with every column, so that polars expects as many.
    body = pl.concat([pl.Series([separator * len(names)]), rows["line"], pl.Series([""])])
    cells = pl.read_csv(
        body.str.join("\n").item().encode(),
        has_header=False,
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    )[1:].select(pl.all().str.strip_chars())
    are_numeric = layout.numeric + [True] * len(names)
    return [
        _numbers(column, name, rows["number"], layout.dialect.decimal, table) if numeric else column
        for column, name, numeric in zip(cells, names, are_numeric, strict=False)
    ]


def _rows(lines: pl.DataFrame, title: pl.Series, layout: Layout, table: RawTable) -> pl.DataFrame:
    """The lines that are meant as rows: not empty, no comment, no message and no header."""
    line, names = lines["line"], list(table.columns)
    empty = ~line.str.contains(r'[^\s,;|"`\x1a]')
    comment = line.str.contains(COMMENT.pattern)
    wordy = ~line.str.contains(r"(?i)\d|nan")
    if layout.opens_with_digits:
        first_cell = line.str.extract(f'^\\s*"?([^"{layout.dialect.separator}]*)')
        wordy |= ~first_cell.str.contains(r"\d") & ~first_cell.str.contains(MISSING.pattern)
    is_row = ~(wordy | comment | title)
    message = ~(is_row | empty | title)
    if not is_row.any():
        raise InputError("It holds no rows.")

    for number, text in lines.filter(message).unique("line", maintain_order=True)[:100].rows():
        cells = [cell for cell in layout.dialect.split(text) if cell]
        if len(set(cells) & set(names)) >= 2 and cells != names[: len(cells)]:
            raise InputError(f"Line {number} starts a table with other columns. Split the file.")
    table.restarts = is_row.cum_sum().filter(title & ~comment & ~empty).unique().sort().to_list()
    for kind, skipped in (("empty line", empty[: is_row.arg_true()[-1]]), ("text line", message)):
        if skipped.any():
            table.notes.append(f"Skipped {counted(int(skipped.sum()), kind)} among the rows.")
    return lines.filter(is_row)


def _without_damage(rows: pl.DataFrame, layout: Layout, table: RawTable) -> pl.DataFrame:
    """Blank the lines with too few or too many cells: which cell is which cannot be told."""
    separator, width = layout.dialect.separator, len(table.columns)
    bare = rows["line"].str.replace_all(f'"(?:[^"]|"")*"([{separator}]|$)', "q${1}")
    n_cells = bare.str.count_matches(separator, literal=True) + 1
    n_filled = bare.str.strip_chars_end(f"{separator} ").str.count_matches(separator, literal=True)
    whole = (n_cells >= layout.fewest) & (n_filled < width) & ~bare.str.contains('"', literal=True)
    damaged = rows.filter(~whole)
    if not whole.any() or len(damaged) > max(3, _MOST_DAMAGED_LINES * len(rows)):
        number, line = damaged.row(0)
        raise InputError(
            f"Rows have {layout.width} cells, but not in {counted(len(damaged), 'line')}, "
            f"such as line {number}: {line[:60]!r}. Keep one kind of row in a file."
        )
    n_rows = whole.arg_true()[-1] + 1
    if n_rows < len(rows):
        table.notes.append(f"Dropped {counted(len(rows) - n_rows, 'damaged line')} at the end.")
    if numbers := listed(map(str, rows["number"].filter(~whole & (whole.cum_sum() < whole.sum())))):
        table.notes.append(f"Read lines with the wrong number of cells as missing: {numbers}.")
    return rows.with_columns(rows["line"].set(~whole, ""))[:n_rows]


def _numbers(
    text: pl.Series, name: str, lines: pl.Series, decimal: str, table: RawTable
) -> pl.Series:
    plain = text if decimal == "." else text.str.replace_many([",", "."], [".", "?"])
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() == text.null_count():
        return values
    values = _undressed(text, decimal).cast(pl.Float64, strict=False)
    unread = values.is_null() & ~text.str.contains(MISSING.pattern).fill_null(True)
    if count := int(unread.sum()):
        if not text.str.contains(r"\d").any():
            return text  # Words that began below the lines that were sampled.
        row = unread.arg_true()[0]
        first = f"first on line {lines[row]}: {text[row][:40]!r}"
        fault = f"{name} has {counted(count, 'cell')} with no plain number, {first}."
        if count > max(1, _MOST_UNREAD_CELLS * len(text)):
            table.faults[name] = f"{fault} Write numbers as -1234.5, or leave the column out."
            return text  # Each of several sources may yet have a type of its own.
        table.notes.append(f"{fault} Read as missing.")
    return values


def _undressed(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers without their labels, brackets and grouping, and with a decimal point."""
    in_brackets = text.str.contains(r"^\(.*\)$").fill_null(False)  # May be an accountant's minus.
    text = (
        text.str.replace_all(DRESS.pattern, "")
        .str.replace_many(*_WIDE_DIGITS)
        .set(in_brackets, None)
    )
    hexadecimal = text.str.extract(f"^({HEX})$").str.slice(2).str.to_integer(base=16, strict=False)
    text = hexadecimal.cast(pl.String).fill_null(text)
    grouped = text.str.contains(rf"^\D?\d{{1,3}}({GROUPING[decimal]}\d{{3}})+[{decimal}]\d+$")
    text = text.str.replace_all(GROUPING[decimal], "").zip_with(grouped, text)
    # The other mark is a decimal one too, unless it could be grouping thousands throughout.
    other = "." if decimal == "," else ","
    is_decimal = text.str.contains(rf"^-?0[{other}]|[{other}](\d\d?|\d{{4,}})$").any()
    return text.str.replace_many([decimal, other], [".", "." if is_decimal else "?"])
