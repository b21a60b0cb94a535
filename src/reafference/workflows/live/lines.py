"""A log that arrives one line at a time, as from a serial port."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from math import isnan, nan

from reafference.errors import InputError
from reafference.logs.clock.units import DAY, is_called_time, named_unit
from reafference.logs.names import unique_names
from reafference.logs.text.header import Header, find_table
from reafference.logs.text.layout import COMMENT, DRESS, MISSING, Layout
from reafference.logs.text.named import Record, as_value, decimal_mark, named_share, parse_named


class LineParser:
    """Reads each line by itself, as `logs.text` reads the whole of them.

    Attributes
    ----------
    clock : str or None
        The name of the time column.
    clock_unit : float or None
        Its tick in seconds, if that is named.
    fraction : str
        The column, such as ``nanosec``, that has been added to the clock's whole seconds.
    rate : float or None
        What the lines above the table state.
    has_sources : bool
        Whether a word in the last row said whose it is.
    n_headers : int
        How often the table's header has come again, as after a reset.

    Examples
    --------
    >>> parser = LineParser()
    >>> [parser.feed(line) for line in ("Ready", "ms;ax", "10;0,5", "20", "30;")]
    [None, None, {'ms': 10.0, 'ax': 0.5}, {}, {'ms': 30.0, 'ax': nan}]
    >>> parser.clock, parser.clock_unit
    ('ms', 0.001)
    """

    def __init__(self) -> None:
        self.clock: str | None = None
        self.clock_unit: float | None = None
        self.rate: float | None = None
        self.n_headers, self.has_sources = 0, False
        self.fraction = ""
        self._keeps_labels = False
        self._above: list[str] = []
        self._layout: Layout | None = None
        self._units: dict[str, str] = {}
        self._names: list[str] = []
        self._plain = ""  # The separator, once the layout is settled.
        self._n_alike, self._day, self._time = 0, 0.0, 0.0

    def feed(self, line: str) -> dict[str, float] | None:
        """The line's values by name: none of a damaged row, and None for a line that is no row.

        Where a word says whose row it is, the values also stand as ``word/name``.
        """
        if self._plain:  # Most lines are plain numbers, and cost little.
            with suppress(ValueError):
                cells = line.split(self._plain.strip(" ") or None)
                return dict(zip(self._names, map(float, cells), strict=True))
        line = line.strip("\ufeff\0\r\n").replace("−", "-").replace("\r", "")
        # The first lines may be cut, or a boot banner with labels.
        share = named_share([line])
        is_settled = self._n_alike >= 3 and (self._layout or share)
        if not (is_settled or self._keeps_labels or self._lay_out(line)):
            return None
        if self._layout and share > 0.5:
            return None
        record = self._by_position(line, self._layout) if self._layout else _by_name(line, share)
        if record is None:
            self._read_as_header(line)
            return None
        row = {name: self._number(value) for name, value in record.items()}
        words = {name: x for name, x in record.items() if isinstance(x, str)}
        if row and self.clock not in row:
            self._find_clock(row, words)
        if self.clock in row and self.fraction in row:
            row[self.clock] += row[self.fraction] * self._unit(self.fraction)
        elif self._layout and self._n_alike >= 3 and row:
            self._plain = self._layout.dialect.separator
        sources = [x for name, x in words.items() if isnan(row[name]) and not MISSING.match(x)]
        self.has_sources = bool(sources)
        return row | {f"{source}/{name}": row[name] for source in sources for name in row}

    def confirm(self) -> None:
        """The last row was a sample. If it had labels, no later fragment may start a table."""
        self._keeps_labels = not self._layout

    def _find_clock(self, row: dict[str, float], words: dict[str, str]) -> None:
        called = (x for n, x in enumerate(row) if x in words or is_called_time(x, n == 0))
        self.clock = next((x for x in called if row[x] >= 0 and ":" in words.get(x, ":")), None)
        self.clock_unit = 1.0 if self.clock in words else self._unit(self.clock or "") or None
        after = dict(pairwise(row)).get(self.clock or "", "")
        is_whole = self.clock_unit == 1 and row[self.clock or ""].is_integer()
        if is_whole and 0 < self._unit(after) < 1 and row[after] * self._unit(after) < 1:
            self.fraction = after

    def _unit(self, name: str) -> float:
        return named_unit(self._units.get(name) or name)

    def _read_as_header(self, line: str) -> None:
        """Lay the table out anew if the line names its columns, which may have changed."""
        cells = self._layout.dialect.split(line) if self._layout else []
        if len(set(cells) & set(self._names)) >= min(2, len(self._names) or 2):
            self._above, self._n_alike, self._plain = [line], 0, ""
            self.n_headers += 1

    def _lay_out(self, line: str) -> bool:
        """Take the layout that this line has, if it can be a row."""
        with suppress(InputError):
            if _may_be_row(line):
                table = find_table([*self._above, *[line] * 90])
                layout, header = table or (None, Header([], [], None, 0))
                if not layout or 2 * sum(layout.numeric) >= layout.width:
                    names, _ = unique_names(header.names)
                    n_alike = self._n_alike + 1 if names == self._names else 1
                    self._n_alike = 3 if any(header.names) else n_alike
                    self._layout, self._names = layout, names
                    self._units = dict(zip(names, header.units, strict=False))
                    self.rate = header.rate or self.rate
                    return True
        self._above = [*self._above[-30:], line]
        return False

    def _by_position(self, line: str, layout: Layout) -> Record | None:
        cells = layout.dialect.split(line)
        numbers = list(map(layout.dialect.holds_number, cells))
        if COMMENT.match(line) or not 0 < sum(map(bool, cells)) <= 3 * sum(numbers):
            return None
        values = (as_value(DRESS.sub("", x)) if numbers[n] else x for n, x in enumerate(cells))
        whole = layout.n_used <= len(cells) <= layout.width
        return dict(zip(self._names, values, strict=False)) if whole else {}

    def _number(self, value: float | str | None) -> float:
        if not isinstance(value, str):
            return nan if value is None else float(value)
        if not (match := re.search(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)", value)):
            return {"true": 1.0, "false": 0.0}.get(value.lower(), nan)
        if date := re.search(r"(\d{4})[-/.](\d\d)[-/.](\d\d)[ T_](\d\d:.*[\dZ])", value):
            with suppress(ValueError):
                moment = datetime.fromisoformat("{}-{}-{}T{}".format(*date.groups()))
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        time = 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3].replace(",", "."))
        self._day, self._time = self._day + DAY * (time < self._time - DAY / 2), time
        return self._day + time


def _by_name(line: str, share: float) -> Record | None:
    return parse_named(line, decimal_mark(line)) if share and _may_be_row(line) else None


def _may_be_row(line: str) -> bool:
    return bool(re.search(r"\d", line) and (not COMMENT.match(line) or re.match(r"#[\w-]+=", line)))
