"""Finding the table, its separator and its decimal mark in the first lines of a text."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress, product

from reafference.errors import InputError
from reafference.logs.table import check_size

# These patterns also run in polars, so they keep to what both engines know.
COMMENT = r"^\s*(#|//|%|; ?[A-Za-z][^;]*$)"
MISSING = r"(?i)^([-+]?(nan(\(ind\))?|inf(inity)?|ovf)|n/?a|null|none|nat|-+|\?|#.*)?$"
LABEL = r"^[\[({]*\s*(?:[\x22']?([A-Za-z_][\w .]*)[\x22']?\s*[:=]\s*)?[\[(]*"
CLOSING = r"( (s|sec|g|m/s\^?[2²]|rad/s|deg/s|dps|deg ?C?|°C|[uµ]T))?[\])}]*;?$"

_SAMPLE_LINES = 100
# For each decimal mark: what may stand between thousands, and a number.
GROUPING = {".": "[,'\xa0\u202f]", ",": "[.'\xa0\u202f]"}
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?((\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?|\d{{1,3}}({group}\d{{3}})+[{mark}]\d+)"
    )
    for mark, group in GROUPING.items()
}
_TAG = r"^\s*>?([A-Za-z_][\w ]*?)\s*[:=]\s*"
_SECONDS_COMMA = re.compile(r":\d\d,\d+$")


@dataclass(frozen=True)
class Dialect:
    """How a line splits into cells. A space as the separator stands for any run of blanks.

    Lines are `tagged` if they open with labels that take turns, such as ``acc:`` and ``gyr:``.
    """

    separator: str
    decimal: str
    tagged: bool = False

    @property
    def rewrites(self) -> list[tuple[str, str]]:
        """Patterns and their replacements, which make a line ready to be split."""
        rewrites = [
            (r"\s->\s+", self.separator),  # A serial monitor's stamp is a cell of its own.
            (r'"([\w .]+)" *:', r"\1:"),  # A quoted label.
        ]
        rewrites += [(_TAG, rf"\1{self.separator}")] * self.tagged
        if self.separator != " ":
            return [*rewrites, (f'[{self.separator}] +"', f'{self.separator}"')]
        return [
            *rewrites,
            (r"(\d[-/.]\d+[-/.]\d+) (\d+:\d\d)", r"\1T\2"),  # A date stays with its time,
            # and a label with its number.
            (r"(\w) ?([:=]) +([^A-Za-z]|(?i:nan|inf|ovf))", r"\1\2\3"),
        ]

    def rewrites_for(self, lines: list[str]) -> list[tuple[str, str]]:
        text = "\n".join(lines[:200] + lines[-200:])
        return [rewrite for rewrite in self.rewrites if re.search(rewrite[0], text)]

    def split(self, line: str) -> list[str]:
        line = " ".join(line.split()) if self.separator == " " else line
        for pattern, replacement in self.rewrites if re.search('[">:=]', line) else ():
            line = re.sub(pattern, replacement, line)
        if '"' not in line or len(line) > csv.field_size_limit():
            return [cell.strip() for cell in line.split(self.separator)]
        reader = csv.reader([line], delimiter=self.separator, skipinitialspace=True)
        return [cell.strip() for cell in next(reader)]

    def is_number(self, cell: str) -> bool:
        return bool(_NUMBER[self.decimal].fullmatch(cell))

    def holds_number(self, cell: str) -> bool:
        """Whether it is a number, bare or dressed as in ``ax:0.12`` or ``[0.12``."""
        return self.is_number(cell) or self.is_number(undressed(cell))

    def is_row_of_numbers(self, line: str) -> bool:
        cells = [cell for cell in self.split(line) if cell]
        return not is_comment(line) and sum(map(self.is_number, cells)) > max(1, len(cells) / 2)

    def looks_numeric(self, cell: str) -> bool:
        """Whether it is meant as a number, even in a style that will be refused."""
        bare = cell.strip("()-").replace("," if self.decimal == "." else ".", self.decimal)
        return self.holds_number(cell) or self.holds_number(bare)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    start: int  # The number of lines above the first row.
    numeric: list[bool]  # For each column.
    fewest: int  # A line with fewer cells is damaged.
    sample: list[list[str]]

    @property
    def width(self) -> int:
        return len(self.numeric)

    @property
    def n_used(self) -> int:
        """The width without trailing separators."""
        return max(index for row in self.sample for index, cell in enumerate(row, 1) if cell)

    @property
    def opens_with_digits(self) -> bool:
        """If so, a line that opens with a word is a message or a total, and no row."""
        return all(re.search(r"\d", row[0]) for row in self.sample[:-1] or self.sample)


def undressed(cell: str) -> str:
    return re.sub(CLOSING, "", re.sub(LABEL, "", cell[:200], count=1), count=1)


def is_missing(cell: str) -> bool:
    return bool(re.match(MISSING, cell))


def is_comment(line: str) -> bool:
    return bool(re.match(COMMENT, line))


def find_layout(lines: list[str]) -> Layout:
    """The reading of `lines` that gives the most numbers."""
    # Lines from the end, so that a long preamble cannot outvote the table.
    spread = lines[-1 : -max(len(lines) // 4, 30) - 1 : -(len(lines) // (4 * _SAMPLE_LINES) | 1)]
    body = _with_digits(spread[::-1]) or _with_digits(lines)[-_SAMPLE_LINES:]
    body = body[len(body) // 2 :] if len(lines) < 60 else body
    tagged = _are_tagged(_with_digits(lines[-_SAMPLE_LINES:]))
    dialects = [Dialect(*marks, tagged) for marks in product(",;\t| ", ".,")]
    check_size(0, max((len(d.split(line)) for d in dialects for line in body[-1:]), default=0))
    few = body[:: max(1, len(body) // 8) | 1]
    dialect = max(dialects, key=lambda dialect: _score(dialect, few))
    if dialect.separator != ",":  # A few lines may all hold whole numbers.
        marks = (replace(dialect, decimal=mark) for mark in ".,")
        dialect = max(marks, key=lambda dialect: _score(dialect, body))

    sample = [row for row in map(dialect.split, body) if any(map(dialect.holds_number, row))]
    if not sample:
        raise InputError("It holds no table of numbers.")
    counts = Counter(map(len, sample))
    enough = max(min(2, max(counts.values())), len(sample) / 20)
    widths = [width for width, count in counts.items() if count >= enough] or list(counts)
    if len(sample) < 20:
        widths = [counts.most_common(1)[0][0]]
    sample = [row for row in sample if len(row) in widths]
    numeric = [
        _is_numeric(dialect, [row[column] for row in sample if column < len(row)])
        for column in range(max(widths))
    ]
    for cells in zip(*sample, strict=False):
        _refuse_grouped_integers(cells)
    start = _first_row(lines, dialect, numeric, min(widths))
    return Layout(dialect, start, numeric, min(widths), sample)


def _with_digits(lines: list[str]) -> list[str]:
    return [line for line in lines if re.search(r"\d", line) and not is_comment(line)]


def _are_tagged(lines: list[str]) -> bool:
    tags = Counter(match[1] for line in lines if (match := re.match(_TAG + r"[-+.\d]", line)))
    return sum(count >= 5 for count in tags.values()) > 1 and tags.total() > 0.9 * len(lines)


def _refuse_grouped_integers(cells: tuple[str, ...]) -> None:
    """Where 991 stands among 1.024 and 1.107, and nothing else does, the mark is no decimal one."""
    hundreds = [cell for cell in cells if re.fullmatch(r"-?[1-9]\d\d", cell)]
    marked = [cell for cell in cells if not re.fullmatch(r"-?\d{0,3}", cell)]
    grouped = (re.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+", cell) for cell in marked)
    if hundreds and len(marked) >= 10 and all(grouped):
        raise InputError(
            f"A column holds both {hundreds[0]} and {marked[0]}, whose mark seems to group "
            "thousands. Export the numbers without a thousands separator."
        )


def _score(dialect: Dialect, lines: list[str]) -> float:
    """Numbers count for a dialect, and digits that it leaves inside text count against it."""
    score = 0.0
    for line in lines:
        # Quoted words may hold anything.
        line = re.sub('"[^"]*"', lambda q: '"q"' if re.search("[a-df-z]", q[0]) else q[0], line)
        for cell in dialect.split(line)[:100]:
            if dialect.holds_number(cell) and not cell.endswith((",", ";")):
                score += 1
            elif re.search(r"\d", cell):
                separators = len(re.findall(r"[,;\t|]", _SECONDS_COMMA.sub("", cell)))
                score -= 1.5 if separators else 0.25
    return score


def _is_numeric(dialect: Dialect, cells: list[str]) -> bool:
    """Mostly numbers, or empty so far."""
    cells = [cell for cell in cells[:60] if not is_missing(cell)]
    numbers = sum(map(dialect.looks_numeric, cells))
    return 2 * numbers >= len(cells)


def _first_row(lines: list[str], dialect: Dialect, numeric: list[bool], fewest: int) -> int:
    """The first line of numbers. One that a new header follows closely holds settings instead."""
    first, n_rows, under_header = None, 0, False
    headers = set()
    for index, line in enumerate(lines):
        cells = dialect.split(line)
        if is_comment(line) or len(cells) < min(fewest, len(numeric) - 1):
            continue
        filled = list(filter(None, compress(cells, numeric)))
        numbers = sum(dialect.looks_numeric(cell) or cell.lower() == "nan" for cell in filled)
        words = sum(not (dialect.looks_numeric(cell) or is_missing(cell)) for cell in filled)
        if len(cells) >= fewest and (numbers > words or (under_header and numbers == words > 0)):
            first = index if first is None else first
            if (n_rows := n_rows + 1) == 5:
                break
        under_header = 2 * words > max(len(filled), sum(numeric) / 2)
        if under_header and line not in headers:
            headers.add(line)
            if any(map(dialect.is_row_of_numbers, lines[index + 1 : index + 4])):
                first, n_rows = None, 0
    if first is None:
        raise InputError("It holds no table of numbers.")
    return first
