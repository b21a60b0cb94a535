"""What the lines above a table say: its columns' names and units, and perhaps its rate."""

import re
from dataclasses import dataclass
from itertools import accumulate

from reafference.errors import InputError
from reafference.logs.layout import LABEL, Dialect, Layout, is_comment

_UNIT = re.compile(
    r"(?i)[\[(].*[\])]|.*[/°%²^].*|-|no_units?|none|n/?a|a\.?u\.?|unitless|raw|counts?|lsb|ticks?"
    r"|[munµμk]?(s|sec|g|v|a|t|m|n|nm|pa|hz|w|rad|ohms?)|(milli|micro|nano)?seconds?"
    r"|deg(ree)?s?( ?c(elsius)?)?|radians?|[dr]ps|rpm|gauss|hpa|bar|cm|c|volts?"
)
_INTRODUCTION = r"(data )?(columns|fields|format|headers?)"
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_THEN = rf"(?:[ _]*[\[(]?k?hz[\])]?)?[\s:=,;\x22]*(?:is |of |at )?{_NUMBER}\s*(k(?=hz))?"
_NO_FILTER = r"(?! ?(?:filter|cut|low|high|[lh]pf|notch|band))"
_PERIOD = rf"(?:sampl\w*[ _]*(?:period|interval|time)|\bdt)\W{{1,4}}{_NUMBER}\s*([muµ]?)s\b"
# From the surest to the vaguest.
_PHRASES = (
    rf"(?:sampl\w*|update|data|output|frame|logging)[ _]*(?:rate|freq\w*){_THEN}",
    _PERIOD,
    rf"(?:^|[#/%,;:(])\W{{0,9}}(?:rate|freq\w*|fs|odr){_THEN}",
    rf"\bat {_NUMBER}\s*(k)?hz\b",
    rf"(?<![\w.,]){_NUMBER}\s*(k)?hz\b{_NO_FILTER}",
)
_OTHER_FREQUENCY = r"filter|cut-?off|pass|[lh]pf|bandwidth|notch|cpu|clock|baud|mains|spi|i2c|pwm"


@dataclass(frozen=True)
class Header:
    """`names` and `units` have one entry a column, empty where the file gives none."""

    names: list[str]
    units: list[str]
    rate: float | None
    start: int  # The number of lines above the first row.


def read_header(lines: list[str], layout: Layout) -> Header:
    if (numbered := _numbered_names(lines, layout)) is not None:
        return Header(numbered, [], None, layout.start + 1)
    found = _header_rows(lines, layout)
    rows = list(found.values())
    units = next((row for row in rows[1:] if _are_units(row)), [])
    names = _names([row for row in rows if row is not units]) if rows else _labels(layout)
    preamble = [line for index, line in enumerate(lines[: layout.start]) if index not in found]
    return Header(
        names, [unit.strip("[]()") for unit in units], stated_rate(preamble), layout.start
    )


def stated_rate(lines: list[str]) -> float | None:
    """The sample rate in Hz that a comment gives. A filter's frequency is not it."""
    lines = [line[:1000].lower() for line in lines]
    for phrase in _PHRASES:
        found = {
            (float(match[1].replace(",", ".")), match[2] or "")
            for line in lines
            for match in re.finditer(phrase, line)
            if phrase == _PHRASES[0] or not re.search(_OTHER_FREQUENCY, line[: match.start()][-30:])
        }
        if len(found) == 1:
            [(number, prefix)] = found
            number *= {"": 1, "k": 1e3, "m": 1e-3}.get(prefix, 1e-6)
            if 0 < number < 1e9:
                return 1 / number if phrase == _PERIOD else number
    return None


def _numbered_names(lines: list[str], layout: Layout) -> list[str] | None:
    """The names, if the first line counts the columns, as a data frame without names is written."""
    cells = layout.dialect.split(lines[layout.start])
    corner = [] if layout.dialect.holds_number(cells[0]) else cells[:1]
    numbers = cells[len(corner) :]
    counts = [[str(first + step) for step in range(len(numbers))] for first in (0, 1)]
    whole = all(row[-1].lstrip("-").isdigit() for row in layout.sample)
    if len(cells) < 2 or numbers not in counts or whole or any(lines[: layout.start]):
        return None
    return cells if any(corner) else [""] * len(cells)


def _header_rows(lines: list[str], layout: Layout) -> dict[int, list[str]]:
    """The rows of words directly above the table, by line. Comments count if nothing else does."""
    above = [
        (index, lines[index])
        for index in range(layout.start - 1, max(-1, layout.start - 30), -1)
        if re.search(r"\w", lines[index])
    ]
    plain = [(index, line) for index, line in above if not is_comment(line)]
    if plain and above[0] != plain[0] and not _fitted(plain[0][1], layout):
        plain = []
    for candidates in (plain, above):
        found: dict[int, list[str]] = {}
        for index, line in candidates:
            if (row := _fitted(line, layout)) and len(found) < 4:
                found = {index: row} | found
            elif found:
                break
        if found:
            return found
    if plain and layout.dialect.separator != " ":
        index, line = plain[0]
        cells = [cell for cell in layout.dialect.split(line) if cell]
        doubled = layout.dialect.separator == "," and layout.n_used == 2 * len(cells) > 2
        is_setting = layout.dialect.separator != "," and 2 * len(cells) <= layout.n_used
        named = len(cells) > 2 and not is_setting
        if (named or doubled) and all(re.search(r"[^\W\d]", cell) for cell in cells):
            cure = " If commas are both separator and decimal mark, export it with semicolons."
            raise InputError(
                f"Line {index + 1} names {len(cells)} columns, but the rows below it have "
                f"{layout.width}." + cure * (layout.dialect.separator == ",")
            )
    return {}


def _fitted(line: str, layout: Layout) -> list[str] | None:
    """The line as one name a column, if it can be split so."""
    commented = is_comment(line)
    if commented:
        line = re.sub(rf"(?i)^\s*[#/%;]+ *({_INTRODUCTION} *[:,] *)?", "", line)
        # A format string, such as "%int(time),%float(x)", names its fields.
        line = re.sub(r'^"(%[^"]*)"\s*$', lambda m: re.sub(r"%\w+\((\w+)\)", r"\1", m[1]), line)
    dialect = layout.dialect
    splits = [dialect.split(line), Dialect(",", ".").split(line)]
    if dialect.separator == " ":
        wide = re.split(r"\s{2,}|\t", line.strip())
        with_units = re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", line)
        splits = [splits[1], splits[0], wide, with_units]
    else:
        splits.append(line.split() if commented else [])
    n_used = layout.n_used
    for cells in splits:
        while len(cells) > layout.width and not cells[-1]:
            cells = cells[:-1]
        words = [cell for cell in cells if cell and not dialect.holds_number(cell)]
        if 2 * len(words) <= sum(map(bool, cells)) or (commented and re.search(": |=", line)):
            continue
        if len(cells) == n_used - 1 and not commented and _starts_with_row_names(layout):
            cells = ["", *cells]
        spare_names = cells is splits[0] and dialect.separator != " " and layout.width > 1
        spare_names &= not any(map(dialect.is_number, cells))
        if n_used <= len(cells) and (len(cells) <= layout.width or spare_names):
            if re.fullmatch(r"[\d:.]+", cells[0]) and ":" in cells[0]:
                cells[0] = ""  # A serial monitor stamps the header too.
            return cells + [""] * (layout.width - len(cells))
    return None


def _starts_with_row_names(layout: Layout) -> bool:
    """Whether the first column is an index or a stamp, which some writers give no name."""
    first = [row[0] for row in layout.sample]
    if not all(cell.isdigit() for cell in first):
        return not layout.numeric[0] and layout.width > 2
    return len(first) > 1 and all(map(int.__lt__, map(int, first), map(int, first[1:])))


def _are_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _names(rows: list[list[str]]) -> list[str]:
    """The lowest row that tells the columns apart, or else the rows joined."""
    rows = [row for row in rows[:-1] if any(row[1:])] + rows[-1:]  # Without padded titles.
    columns = list(zip(*rows, strict=False))
    for row in reversed(rows):
        named = [cell for cell in row if cell]
        complete = all(
            cell or not any(column) for cell, column in zip(row[1:], columns[1:], strict=False)
        )
        if len(set(named)) == len(named) and complete:
            return [row[0] or next(filter(None, reversed(columns[0])), ""), *row[1:]]
    # A group's name stands over its first column only.
    groups: list[list[str]] = [list(accumulate(row, _or_left)) for row in rows[:-1]]
    return [" ".join(filter(None, parts)) for parts in zip(*groups, rows[-1], strict=False)]


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _labels(layout: Layout) -> list[str]:
    """Names from cells such as ``ax:0.12``."""
    row = max(layout.sample, key=len)
    return [
        (match[1] or "").strip() if numeric and (match := re.match(LABEL, cell)) else ""
        for cell, numeric in zip(row, layout.numeric, strict=False)
    ]
