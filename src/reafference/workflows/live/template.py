"""A pattern for the lines that differ from a known one only in their numbers."""

import math
import re
from collections.abc import Sequence

_NUMBER = rb"[-+]?+\d++\.?+\d*+(?:[eE][-+]?+\d++)?+"
_NUMBERS = re.compile(rb"(?<![\w.])(?<!\w\[)(%b)" % _NUMBER)


def line_template(
    line: bytes, row: dict[str, float], keys: Sequence[str]
) -> tuple[re.Pattern[bytes], list[int]] | None:
    r"""The pattern, and its groups that hold `keys`, if the line's numbers are just its `row`.

    >>> pattern, groups = line_template(b"x1:5, y:-2\n", {"x1": 5, "y": -2}, ["y", "x1"])
    >>> pattern.fullmatch(b"x1:0.5, y: 1e3\r\n").group(*groups)
    (b'1e3', b'0.5')
    """
    parts = _NUMBERS.split(line.rstrip(b"\r\n"))
    own = [key for key in row if not math.isnan(row[key])][: len(parts) // 2]
    if [row[key] for key in own] != list(map(float, parts[1::2])) or not set(keys) <= set(own):
        return None
    pattern = b""
    for key, gap in zip(own, parts[::2], strict=False):
        blanks = b" ++" if pattern and not gap.strip(b" ") else b" *+"
        pattern += re.escape(gap.rstrip(b" ")) + blanks
        pattern += b"(%b)" % _NUMBER if key in keys else _NUMBER
    pattern += re.escape(parts[-1].rstrip(b" ")) + rb" *+[\r\n]++"
    captured = [key for key in own if key in keys]
    return re.compile(pattern), [1 + captured.index(key) for key in keys]
