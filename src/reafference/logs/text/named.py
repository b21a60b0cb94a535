"""Lines that name their values: JSON, ``ax:0.1, ay:0.2`` and ``#YPR=1,2,3``."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import nan
from typing import NamedTuple

from reafference.logs.names import unique_names
from reafference.logs.text.layout import CELL_UNIT, HEX

Record = dict[str, float | str | None]
_ADDRESS = r"(?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}"
_STAMP = r"(?:\d+[-/.]\d+[-/.]\d+[ T])?\d+:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?"
# A value stands by itself, unlike the digits in m1, x[0], m/s^2 and "Sensor 1:".
_VALUE = {
    mark: re.compile(
        rf"(?<![\w^./+-])(?<!\w\[)(?!(?<=[A-Za-z] )\d+ ?[:=])"
        rf"((?=\w+[-/:.]\w+[-/:.])(?:{_ADDRESS}|{_STAMP})|{HEX}|[-+]?(?:"
        rf"(?:\d+(?:[{mark}]\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?![\d_]|\.\w)"
        r"|(?i:nan|inf|ovf|null|none)\b(?!\s*[:=])))"
    )
    for mark in ".,"
}
_LABEL = re.compile(r"""([^\W\d][^,;|\t:="'{]*?)["']?\s*[:=][\s"'\[({]*$""")
_WORD_VALUE = re.compile(
    r"""(\w+)["']?\s*[:=]\s*["']?([^\W\d][^\s,;|:="']*)(?=["',;|]|\s+\w|\s*$)"""
)

_JSON = re.compile(r'{\s*"')


class Form(NamedTuple):
    """Lines that differ only in their values: a `pattern` with a group for each of the `names`."""

    pattern: str
    names: tuple[str, ...]
    words: tuple[tuple[str, str], ...]


def named_share(lines: list[str]) -> float:
    """The share of values that follow a label, in the median line."""
    shares = [0.0] * (not lines)
    for line in lines:
        gaps = _VALUE["."].split(line[:5000])[:-1:2] if ":" in line or "=" in line else []
        labelled = sum(bool(_LABEL.search(gap[-80:])) for gap in gaps) / max(1, len(gaps))
        shares.append(1 if _JSON.match(line.lstrip("[ \t")) else labelled)
    return sorted(shares)[len(shares) // 2]


def decimal_mark(text: str) -> str:
    """A comma only where it cannot be parting the numbers of a list."""
    commas = re.search(r"[:=] ?-?\d+,\d+[;\s]+\w+ ?[:=]", text.replace("\n", "|"))
    return "," if commas and not re.search(r"\d,\d+,\d|[:=] ?-?\d+\.\d+[;\s]", text) else "."


def parse_named(line: str, decimal: str = ".") -> Record:
    """The line's values by name. Values that share a label are numbered.

    Examples
    --------
    >>> parse_named("imu: t=5 acc=1,2")
    {'t': 5.0, 'acc[0]': 1.0, 'acc[1]': 2.0, 'source': 'imu'}
    >>> parse_named('{"acc": {"x": 1}, "ok": true}')
    {'acc.x': 1, 'ok': True}
    """
    if match := _JSON.search(line):
        before, rest = line[: match.start()], re.sub(r",\s*}$", "}", line[match.start() :])
        with suppress(ValueError, RecursionError):
            record = dict(flattened(json.loads(rest.rstrip(", \t]"))))
            return parse_named(before) | record if before else record
        return {}
    parts = _VALUE[decimal].split(line)
    names, words = _names(tuple(parts[::2]))
    return dict(zip(names, map(as_value, parts[1::2]), strict=True), **words)


def form_of(line: str, decimal: str) -> Form | None:
    """None for JSON, and for a line with no value."""
    parts = _VALUE[decimal].split(line)
    if len(parts) < 3 or _JSON.search(line):
        return None
    return _form(tuple(parts[::2]), tuple(":" in cell for cell in parts[1::2]), decimal)


def flattened(value: object, name: str = "") -> Iterator[tuple[str, float | str | None]]:
    """The plain values within JSON, by their path. A list's items go by any name that they have."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flattened(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            label = item.get("name") if isinstance(item, dict) else None
            yield from flattened(item, f"{name}[{label if isinstance(label, str) else index}]")
    elif isinstance(value, float | int | str):
        yield name, value


def as_value(cell: str) -> float | str:
    """A number, a time as text, or NaN."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return cell if ":" in cell else int(cell, 16) if re.fullmatch(HEX, cell) else nan


@lru_cache(maxsize=2**10)
def _form(gaps: tuple[str, ...], are_text: tuple[bool, ...], decimal: str) -> Form:
    number = rf"([-+]?[0-9]+(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?)"
    cells = [f"({_ADDRESS}|{_STAMP})" if is_text else number for is_text in are_text]
    # Blanks that pad a number come and go.
    fixed = [re.escape(gap.rstrip(" ")) + (" +" if gap.isspace() else " *") for gap in gaps]
    pattern = "".join(map(str.__add__, fixed, [*cells, "$"]))
    names, words = _names(gaps)
    return Form(f"^{pattern}", tuple(names), tuple(words.items()))


@lru_cache(maxsize=2**10)
def _names(gaps: tuple[str, ...]) -> tuple[list[str], dict[str, str]]:
    """The names of the values that stand between `gaps`, and the labelled words within them."""
    words = {}
    tags, labels, group = [], [], ""
    by_blanks = len(gaps) > 2 and re.fullmatch(r" \w+ ?[:=] ?", gaps[-2])
    for index, gap in enumerate(gaps):
        gap = re.sub(rf"^ ?{CELL_UNIT}(?=[\s,;|])(?!\s*[:=])", "", gap[-200:])
        # In "imu: t=" the word after the colon is a label, not a value.
        for match in list(_WORD_VALUE.finditer(gap))[::-1]:
            if index == len(gaps) - 1 or _LABEL.search(gap[match.end() :]):
                words[match[1]], gap = match[2], gap[: match.start()] + gap[match.end() :]
        label = _LABEL.search(gap)
        name = re.sub(r".*\((?!.*\))", "", label[1].strip()) if label else ""  # As in Imu(t=1).
        if len(name) > 1:  # In "Gyro X: 1, Y: 2" both are the gyro's.
            group = name[:-1] if name[-2] == " " else ""
            name = name.split()[-1] if by_blanks else name
        if label:
            before = gap[: gap.rfind(name if len(name) > 1 else label[1])]
            tags += re.findall(r"[^\W\d]\w*(?: \d+\b)?", before)[-1:]
        labels.append((len(tags), group + name if len(name) == 1 else name))
    names: list[str] = []
    for run in re.finditer("n-*|-", "".join("n" if name else "-" for _, name in labels[:-1])):
        n_tags, name = labels[run.start()]
        name = f"{tags[n_tags - 1]}/{name}" if len(tags) > 1 and n_tags else name
        names += [name] if len(run[0]) == 1 else [f"{name}[{i}]" for i in range(len(run[0]))]
    return unique_names(names)[0], words | ({"source": tags[0]} if len(tags) == 1 else {})
