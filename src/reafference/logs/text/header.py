"""What the lines above a table say: its columns' names and units, and perhaps its rate."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate, compress
from typing import NamedTuple

from reafference.errors import InputError
from reafference.logs.limits import check_size
from reafference.logs.text.layout import COMMENT, Dialect, Layout, find_layout, late_lines
from reafference.logs.text.named import named_share

UNIT = re.compile(
    r"(?i)[\[(].*[\])]|(?!/|.*(_|\w ?[\[(])).*[/°%²^].*"  # Not a topic, or a name with its unit.
    r"|-|no_units?|none|n/?a|a\.?u\.?|unitless|raw|counts?|lsb|ticks?"
    r"|[munµμk]?(s|sec|g|v|a|t|m|n|nm|pa|hz|w|rad|ohms?)|(milli|micro|nano)?seconds?"
    r"|deg(ree)?s?( ?c(elsius)?)?|radians?|[dr]ps|rpm|gauss|hpa|bar|cm|c|volts?"
)
_INTRODUCTION = re.compile(r"(?i)^\s*[#/%;]+ *((data )?(columns|fields|format|headers?) *[:,] *)?")
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_THEN = rf"(?:[ _]*[\[(]?k?hz[\])]?)?[ \t:=,;\x22]*(?:is |of |at )?{_NUMBER}\s*(k(?=hz))?"
_NO_FILTER = r"(?! ?(?:filter|cut|low|high|[lh]pf|notch|band))"
_STEP = r"(?:sampl\w*[ _]*(?:period|interval|time)|\bdt|\bdelta[ _]?[xt])"
_PERIOD = rf"(?:{_STEP}(?=\W+[\d.,e-]+\s*[muµ]?s\b)|^delta_x)\W{{1,4}}{_NUMBER}\s*([muµ](?=s))?"
# From the surest to the vaguest.
_PHRASES = (
    rf"(?:sampl\w*|update|data|output|frame|logging)[ _]*(?:rate|freq\w*){_THEN}",
    _PERIOD,
    rf"^\W?(?:devices|joints|model outputs|segments|trajectories)\W+{_NUMBER}()\W*$",  # Vicon
    rf"(?:^|[#/%,;:(])[^\w\n]{{0,9}}(?:rate|freq\w*|fs|odr){_THEN}",
    rf"\bat {_NUMBER}\s*(k)?hz\b",
    rf"(?<![\w.,]){_NUMBER}\s*(k)?hz\b{_NO_FILTER}",
)
_OTHER_FREQUENCY = r"filter|cut-?off|pass|[lh]pf|bandwidth|notch|cpu|clock|baud|mains|spi|i2c|pwm"


class Header(NamedTuple):
    """`names` and `units` have one entry a column, empty where the file gives none."""

    names: list[str]
    units: list[str]
    rate: float | None
    start: int  # The number of lines above the first row.


def find_table(lines: list[str]) -> tuple[Layout, Header] | None:
    """How the table is laid out, or None if the lines name their values themselves."""
    late = late_lines(lines)
    check_size(0, max((line.count(s) for line in late[-1:] for s in ",;\t|"), default=0))
    # Settings may outnumber the rows of a short table, and a table may hold a labelled cell.
    share = min(named_share(late[:: len(late) // 20 + 1]), named_share(late[-5:]))
    with suppress(*[InputError] if share else []):
        if share <= 0.5:
            header = _read_header(lines, layout := find_layout(lines))
            return (layout, header) if any(header.names) or not share else None
    return None


def _read_header(lines: list[str], layout: Layout) -> Header:
    start, dialect = layout.start, layout.dialect
    # A data frame without names is written with its columns' numbers.
    first = dialect.split(lines[start])
    corner = [] if dialect.holds_number(first[0]) else first[:1]
    counts = [[*corner, *map(str, range(n, n + len(first) - len(corner)))] for n in (0, 1)]
    whole = all(row[-1].lstrip("-").isdigit() for row in layout.sample)
    if len(first) > 1 and first in counts and not whole and not any(lines[:start]):
        return Header(first if any(corner) else [""] * layout.width, [], None, start + 1)
    # Empatica's two rows of settings: each column's start, and each one's rate.
    begins, rates = map(dialect.split, [*lines, ""][:2])
    stamp = re.compile(r"1\d{9}(\.\d*)?|\d{4}-.*:\d\d").fullmatch
    if all(map(stamp, begins)) and not stamp(layout.sample[-1][0]):
        return Header([""] * layout.width, [], stated_rate([f"rate {rates[0]}"]), 2)
    found = _header_rows(lines, layout)
    rows = list(found.values())
    are_units = ([bool(UNIT.fullmatch(cell)) for cell in row if cell] for row in rows[1:])
    units = next(compress(rows[1:], (2 * sum(row) > len(row) for row in are_units)), [])
    preamble = [line for index, line in enumerate(lines[:start]) if index not in found]
    # A list within a comment, as in JSON, may name the columns.
    lists = re.findall(r'(?i)"(?:col|field|name|chan)\w*": *\[([^]]*)\]', "".join(lines[:start]))
    listed = [names for x in lists if len(names := re.findall('"([^"]*)"', x)) == layout.n_used]
    names = _names(listed[:1] or [row for row in rows if row is not units] or [[""] * layout.width])
    return Header(names, [unit.strip("[]()") for unit in units], stated_rate(preamble), start)


def stated_rate(lines: list[str]) -> float | None:
    """The sample rate in Hz that a comment gives. A filter's frequency is not it."""
    text = "\n".join(line[:3000].lower() for line in lines)
    for phrase in _PHRASES:
        found = {
            (match[1].replace(",", "."), match[2] or "")
            for match in re.finditer(phrase, text, re.M)
            if phrase == _PHRASES[0]
            or not re.search(_OTHER_FREQUENCY, text[: match.start()][-30:].split("\n")[-1])
        }
        if len({(float(digits), prefix) for digits, prefix in found}) == 1:
            digits, prefix = max(found)
            unit = {"": 1, "k": 1e3, "m": 1e-3}.get(prefix, 1e-6)
            if 1e-9 < (number := float(digits) * unit) < 1e9:
                if phrase != _PERIOD:
                    return number
                whole = max(1, round(1 / number))  # A period of 0.000977 s is 1,024 Hz, rounded.
                return whole if f"{1 / whole / unit:.{len(digits[2:])}f}" == digits else 1 / number
    return None


def _header_rows(lines: list[str], layout: Layout) -> dict[int, list[str]]:
    """The rows of words directly above the table, by line. Comments count if nothing else does."""
    above = list(enumerate(lines[: layout.start]))[:-30:-1]
    above = [(index, line) for index, line in above if re.search(r"\w", line)]
    # A spreadsheet pads a title with separators.
    padded = re.compile(r"[^,;\t]*[,;\t]+").fullmatch
    above[1:] = [(index, line) for index, line in above[1:] if not padded(line)]
    plain = [(index, line) for index, line in above if not COMMENT.match(line)]
    if plain and above[0] != plain[0]:
        names = _fitted(plain[0][1], layout)
        plain = plain if names and all(names[1 : layout.n_used]) else []
    for candidates in (plain, above):
        found: dict[int, list[str]] = {}
        for index, line in candidates:
            if row := _fitted(line, layout):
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
            cure = cure if layout.dialect.separator == "," else ""
            counts = f"{len(cells)} columns, but the rows below it have {layout.width}"
            raise InputError(f"Line {index + 1} names {counts}.{cure}")
    return {}


def _fitted(line: str, layout: Layout) -> list[str] | None:
    """The line as one name a column, if it can be split so."""
    if commented := COMMENT.match(line):
        line = _INTRODUCTION.sub("", line)
        # A format string, such as "%int(time),%float(x)", names its fields.
        line = re.sub(r'^"(%[^"]*)"\s*$', lambda m: re.sub(r"%\w+\((\w+)\)", r"\1", m[1]), line)
    dialect = layout.dialect
    splits = [dialect.split(line), Dialect(",").split(line), line.split() if commented else []]
    if dialect.separator == " ":
        with_units = re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", line)
        splits = [splits[1], splits[0], re.split(r"\s{2,}|\t", line.strip()), with_units]
    for cells in splits:
        while len(cells) > layout.width and not cells[-1]:
            cells = cells[:-1]
        words = [cell for cell in cells if cell and not dialect.holds_number(cell)]
        if 2 * len(words) <= sum(map(bool, cells)) or (commented and re.search(": |=", line)):
            continue
        if dialect.separator == " " and any(map(dialect.is_number, cells)):
            continue  # A title, such as "Walk 3 of robot 2".
        if len(cells) == layout.n_used - 1 and not commented and _starts_with_row_names(layout):
            cells = ["", *cells]
        spare_names = dialect.separator != " " and layout.width > 1
        if layout.n_used <= len(cells) and (len(cells) <= layout.width or spare_names):
            return cells + [""] * (layout.width - len(cells))
    return None


def _starts_with_row_names(layout: Layout) -> bool:
    """Whether the first column is an index or a stamp, which some writers give no name."""
    first = [row[0] for row in layout.sample]
    counts = [int(cell) for cell in first if cell.isdigit()]
    return not layout.numeric[0] or (len(counts) == len(first) and counts == sorted(set(counts)))


def _names(rows: list[list[str]]) -> list[str]:
    """The lowest row that tells the columns apart, or else the rows joined."""
    used = [any(column) for column in zip(*rows, strict=False)]
    for row in reversed(rows):
        named = [cell for cell in row if cell]
        if len(set(named)) == len(named) and all(compress(row[1:], used[1:])):
            return [row[0] or rows[0][0], *row[1:]]
    # A group's name stands over its first column only.
    groups: list[Iterable[str]] = [accumulate(row, lambda a, b: b or a) for row in rows[:-1]]
    return [" ".join(filter(None, parts)) for parts in zip(*groups, rows[-1], strict=False)]
