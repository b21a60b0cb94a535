"""Finding the table, its separator and its decimal mark in the first lines of a text."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress

from reafference.errors import InputError

# These patterns also run in polars, so they keep to what both engines know.
COMMENT = re.compile(r"^\s*(#|//|%|; ?[A-Za-z][^;]*$)")
MISSING = re.compile(r"(?i)^([-+]?(nan(\(ind\))?|inf(inity)?|ovf)|n/?a|null|none|nat|-+|\?|#.*)?$")
CELL_UNIT = r"(s|sec|ms|g|m/s\^?[2²]|rad/s|deg/s|dps|deg ?C?|°C?|[uµ]T)"
# What may stand before a cell's number and after it: a label, brackets, a unit, a checksum.
DRESS = re.compile(
    r"^(b'|[\[({<$/*]*\s*([A-Za-z_][\w .]*[:=]|\D* \[|(np\.\w+|tensor)\()?[\s\[(]*)"
    rf"|( {CELL_UNIT}| ?[%°VAN])?( ?[\])}}>])*(;|\*\w\w|\*/|(\\[rn])*')?$"
)
HEX = r"0[xX][0-9a-fA-F]+"
# For each decimal mark: what may stand between thousands, and a number.
GROUPING = {".": "[,'\xa0\u202f]", ",": "[.'\xa0\u202f]"}
_NUMBER = {
    m: re.compile(
        rf"[-+]?((\d+([{m}]\d*)?|[{m}]\d+)([eE][-+]?\d+)?|\d{{1,3}}({group}\d{{3}})+[{m}]\d+)|{HEX}"
    )
    for m, group in GROUPING.items()
}
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Dialect:
    """How a line splits into cells. A space as the separator stands for any run of blanks."""

    separator: str
    decimal: str = "."

    @property
    def rewrites(self) -> list[tuple[str, str]]:
        """Patterns and their replacements, which make a line ready to be split."""
        # A serial monitor's stamp is a cell of its own.
        stamp = r"(\d:\d\d:[.\d]+(?: \d{4})?\]?)(?: >)?[ \t]+"
        stamp += r"([-+]?(?:\d*\.\d+|\d+[,;] ?[^,;\s]*)[,;])"  # But 0,5 may be one number.
        stamps = [(r"\s->\s+", self.separator)]
        if self.separator in ",;":
            stamps.append((stamp, rf"\1{self.separator}\2"))
        if self.separator != " ":
            return [*stamps, (f'[{self.separator}] +"', f'{self.separator}"')]
        # A date stays with its time, and a label with its number.
        date = (r"(\d[-/.]\d+[-/.]\d+) (\d+:\d\d)", r"\1T\2")
        return [*stamps, date, (r"(\w) ?([:=]) +([^A-Za-z]|(?i:nan|inf|ovf))", r"\1\2\3")]

    def split(self, line: str) -> list[str]:
        line = " ".join(line.split()) if self.separator == " " else line
        for pattern, replacement in self.rewrites if re.search('[">:=]', line) else ():
            line = re.sub(pattern, replacement, line)
        if '"' not in line or len(line) > csv.field_size_limit():
            return list(map(str.strip, line.split(self.separator)))
        reader = csv.reader([line], delimiter=self.separator, skipinitialspace=True)
        return list(map(str.strip, next(reader)))

    def is_number(self, cell: str) -> bool:
        return bool(_NUMBER[self.decimal].fullmatch(cell))

    def holds_number(self, cell: str) -> bool:
        """Whether it is a number, bare or dressed as in ``imu:0.12`` or ``[0.12``."""
        return self.is_number(cell) or self.is_number(DRESS.sub("", cell[:200]))

    def looks_numeric(self, cell: str) -> bool:
        """Whether it is meant as a number, even in a style that will be refused."""
        bare = cell.strip("()-").replace("," if self.decimal == "." else ".", self.decimal)
        return self.holds_number(cell) or self.holds_number(bare)

    def is_row_of_numbers(self, line: str) -> bool:
        cells = [cell for cell in self.split(line) if cell]
        return sum(map(self.is_number, cells)) > max(1, len(cells) / 2)

    def score(self, lines: list[str]) -> float:
        """Numbers count for a dialect, and digits that it leaves inside text count against it."""
        score = 0.0
        for line in lines:
            # Quoted words may hold anything.
            line = re.sub('"[^"]*"', lambda q: '"q"' if re.search("[a-df-z]", q[0]) else q[0], line)
            for cell in self.split(line)[:100]:
                if self.holds_number(cell):
                    score += 1
                elif _DIGIT.search(cell):
                    score -= 1.5 if re.search(r"[;\t|]|(?<!:\d\d),|,(?!\d+$)", cell) else 0.25
        return score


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
        used = (n for n in range(self.width, 0, -1) if any(any(r[n - 1 :]) for r in self.sample))
        return next(used)

    @property
    def has_labels(self) -> bool:
        """Whether the same words stand in each row, but not in one order: ``ax 1 az 9``."""
        words = {
            tuple(x for x, n in zip(row, self.numeric, strict=False) if not n)
            for row in self.sample
        }
        return len(words) > 1 and len(set(map(frozenset, words))) == 1

    @property
    def opens_with_digits(self) -> bool:
        """If so, a line that opens with a word is a message or a total, and no row."""
        return all(_DIGIT.search(row[0]) for row in self.sample[:-1] or self.sample)


def late_lines(lines: list[str]) -> list[str]:
    """Some sixty lines from the end, so that a long preamble cannot outvote the rows."""
    spread = lines[-1 : -max(len(lines) // 4, 30) - 1 : -(len(lines) // 256 | 1)][::-1]
    late = list(filter(_DIGIT.search, spread)) or list(filter(_DIGIT.search, lines))[-100:]
    return late[len(late) // 2 :] if len(lines) < 60 else late


def find_layout(lines: list[str]) -> Layout:
    """The reading of `lines` that gives the most numbers."""
    body = [line for line in late_lines(lines) if not COMMENT.match(line)]
    body = body or late_lines([line for line in lines if not COMMENT.match(line)])
    text, few = "".join(body), body[:: max(1, len(body) // 8) | 1]
    marks = ".," if "," in text else "."
    dialects = [Dialect(s, m) for s in ",;\t| " if s == "," or s in text for m in marks]
    if not re.search('[;\t| "]', text):  # Nothing but commas.
        dialect = dialects[0]
    else:
        separator = max(dialects, key=lambda dialect: dialect.score(few)).separator
        # Blanks within cells, as in a position, show in that only the tabs fit the header.
        shapes = {(line.count("\t"), len(line.split())) for line in (lines[0], *body[-2:])}
        if "\t" in lines[0] and len(dict(shapes)) == 1 < len(shapes):
            separator = "\t"
        # A few lines may all hold whole numbers.
        dialect = max((Dialect(separator, m) for m in marks), key=lambda d: d.score(body))

    sample = [row for row in map(dialect.split, body) if any(map(dialect.holds_number, row))]
    if not sample:
        raise InputError("It holds no table of numbers.")
    counts = Counter(map(len, sample))
    enough = max(min(2, max(counts.values())), len(sample) / 20)
    widths = [width for width, count in counts.items() if count >= enough] or list(counts)
    widths = widths if len(sample) >= 20 else [counts.most_common(1)[0][0]]
    sample = [row for row in sample if len(row) in widths]
    columns = [[row[i] for row in sample if i < len(row)] for i in range(max(widths))]
    numeric = [_is_numeric(dialect, cells) for cells in columns]
    start = _first_row(lines, dialect, numeric, min(widths))
    return Layout(dialect, start, numeric, min(widths), sample)


def _is_numeric(dialect: Dialect, cells: list[str]) -> bool:
    """Mostly numbers, or empty so far."""
    # Where 991 stands among 1.024 and 1.107, and nothing else does, the mark is no decimal one.
    if all(re.fullmatch(r"-?(\d{0,3}|[1-9]\d{0,2}([.,]\d{3})+)", cell) for cell in cells):
        hundreds = [cell for cell in cells if re.fullmatch(r"-?[1-9]\d\d", cell)]
        if hundreds and len(marked := [cell for cell in cells if len(cell) > 4]) >= 10:
            raise InputError(
                f"A column holds both {hundreds[0]} and {marked[0]}, whose mark seems to group "
                "thousands. Export the numbers without a thousands separator."
            )
    others = [cell for cell in cells if not _NUMBER[dialect.decimal].fullmatch(cell)]
    words = [cell for cell in others if not MISSING.match(cell)]
    return len(cells) - len(others) + 2 * sum(map(dialect.looks_numeric, words)) >= len(words)


def _first_row(lines: list[str], dialect: Dialect, numeric: list[bool], fewest: int) -> int:
    """The first line of numbers. One that a new header follows closely holds settings instead."""
    rows: list[int] = []
    headers = set()
    for index, line in enumerate(lines):
        cells = dialect.split(line)
        if COMMENT.match(line):
            continue
        filled = list(filter(None, compress(cells, numeric)))
        others = [cell for cell in filled if not dialect.looks_numeric(cell)]
        numbers, words = len(filled) - len(others), sum(not MISSING.match(cell) for cell in others)
        if len(cells) >= fewest and numbers >= max(words, 1):
            rows.append(index)
        if len(rows) == 5:
            break
        if 2 * words > max(len(filled), sum(numeric) / 2) and line not in headers:
            headers.add(line)
            if any(map(dialect.is_row_of_numbers, lines[index + 1 : index + 4])):
                rows = []
    if not rows:
        raise InputError("It holds no table of numbers.")
    return rows[0]
