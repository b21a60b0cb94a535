"""Which of a line's values are the model's channels, and which is the clock."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from reafference.errors import InputError
from reafference.logs.clock.units import is_called_counter
from reafference.logs.names import find_column, is_made_up, no_such_column
from reafference.wording import counted, listed
from reafference.workflows.live.sources import Columns

Row = dict[str, float]

HINT = "--channels names the columns in the model's order."
NAMELESS_HINT = f"{HINT} They are column_1, column_2 and so on."
_MOST_KINDS = 1024  # of line; each garbled label makes another


class Match(NamedTuple):
    """The model's `columns` that a kind of line has, and their `keys` in it.

    If they were found `by_position`, that holds only if the `clock` proves to be one.
    """

    columns: Columns
    keys: list[str]
    clock: str | None
    by_position: bool


class Matcher:
    """Finds `names` by name or else, unless one `insist`s, in order where either side has none.

    Attributes
    ----------
    whose : str
        The column whose number says which sensor a row is from, as in the name ``2/AccX``.
    """

    def __init__(self, names: Sequence[str], insist: bool, time: str | None) -> None:
        self.names, self._insist, self._time, self.whose = names, insist, time, ""
        self._numbers = {int(x) for name in names if (x := name.split("/")[0]).isdecimal()}
        self._matches: dict[tuple[str, ...], Match] = {}

    def match(self, row: Row, clock: str | None) -> Match:
        """`clock` is the one that the parser found. The `row` gains the names of its source."""
        if self._numbers:
            self.whose = self.whose or self._find_whose(row, clock)
            row |= {f"{row.get(self.whose, math.nan):g}/{key}": row[key] for key in row}
        if (kind := tuple(row)) not in self._matches:
            if len(self._matches) >= _MOST_KINDS:
                self._matches.clear()
            self._matches[kind] = self._match(row, clock)
        return self._matches[kind]

    def not_found(self, columns: set[int], counts: Counter[str]) -> InputError:
        """Why no row has had these channels, given how often each name has come."""
        if not counts:
            return InputError("No line is a row of numbers.")
        most = max(counts.values())
        seen = [name for name, count in counts.items() if count > 2 or most <= 2]  # No messages.
        if all(map(is_made_up, seen)) and not self._insist:
            return InputError(
                f"The lines have {counted(len(seen), 'column')} and no names, and the model takes "
                f"{listed(self.names, 40)}. {NAMELESS_HINT}"
            )
        missing = [self.names[column] for column in sorted(columns)]
        if unknown := [name for name in missing if not _find_key(name, seen)]:
            return InputError(f"{no_such_column(unknown, seen)} {HINT}")
        return InputError(f"No line has a number for {listed(missing)}.")

    def _find_whose(self, row: Row, clock: str | None) -> str:
        """The last column that holds a sensor's number, before those that hold its values."""
        fields = {name.rpartition("/")[2] for name in self.names}
        before = takewhile(lambda key: key not in fields, row)
        return ["", *(key for key in before if key != clock and row[key] in self._numbers)][-1]

    def _match(self, row: Row, clock: str | None) -> Match:
        names, ignored = self.names, (self._time or "").casefold() == "none"
        if self._time and not ignored:
            clock = _find_key(self._time, row)
        found = {column: key for column, name in enumerate(names) if (key := _find_key(name, row))}
        own = [key for key in row if key != clock and "/" not in key]
        unnamed = all(map(is_made_up, own))
        numbers = [key for key in own if len(own) == len(names) or not math.isnan(row[key])]
        # Made-up names count columns, and so shift if only one of two logs has a clock.
        n_extra = len(numbers) - len(names)
        fits = n_extra == 0 or (n_extra == 1 and unnamed and len(found) < len(names))
        by_position = fits and not self._insist and (unnamed or all(map(is_made_up, names)))
        if by_position:
            found = dict(enumerate(numbers[n_extra:]))
        spare = [key for key in numbers if key not in found.values()]
        if ignored:
            clock = None
        elif unnamed and spare[:1] == numbers[:1] != [] and (by_position or not clock):
            clock = clock if self._time else spare[0]
        elif not (clock or self._time):
            clock = next(filter(is_called_counter, spare), None)
        return Match(tuple(found), list(found.values()), clock, by_position)


def _find_key(name: str, row: Iterable[str]) -> str | None:
    """In a table of keys and values, a channel has the name of its key alone."""
    keys = {key: key for key in row}
    with suppress(InputError):  # A garbled line can make a name ambiguous.
        readings = (name, f"{name}/value", f"{name}/val", f"{name}/data")
        return next(filter(None, (find_column(reading, keys) for reading in readings)), None)
    return None
