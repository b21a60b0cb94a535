"""What each column of a table is."""

import re
from enum import StrEnum

import numpy as np
import polars as pl

from reafference.logs.clock.grid import middle
from reafference.logs.clock.units import is_about_time, is_called_counter, is_called_motion
from reafference.logs.names import words
from reafference.logs.table import SAMPLE_ROWS, RawTable, as_floats, is_whole
from reafference.numerics.arrays import Floats


class Role(StrEnum):
    """Only sensors become channels unasked."""

    SENSOR = "sensor"
    CLOCK = "clock"
    TIMING = "timing"  # Called a time, but no clock: a date, a step's length.
    COUNTER = "counter"
    MARKER = "marker"
    REFERENCE = "reference"  # Asked for as the truth that a model is to learn.
    METADATA = "metadata"
    PATCHY = "patchy"
    TEXT = "text"
    EMPTY = "empty"


_TRUTHS = {"true": 1.0, "yes": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "off": 0.0}
RECORDING = re.compile(r"subject|user|participant|trial|session|run|episode|recording|group")
_MARKER = re.compile(
    r"labels?|class|activity|annotation|anomaly|markers?|events?|trigger|tag|flags?|status|state"
    r"|mode|valid|fall(s|en|ing)?|fell|down|pushed|alarm|id|accuracy|checksum|crc|clipping"
    rf"|{RECORDING.pattern}"
)


def as_channel(column: pl.Series) -> pl.Series | None:
    """The column as float64, with true and false as 1 and 0. None if it is other text."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column if column.dtype == pl.Float64 else column.cast(pl.Float64)
    if column.dtype != pl.String:
        return None
    text = column.str.strip_chars().str.to_lowercase().replace("", None)
    values = text.replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
    return values if values.null_count() == text.null_count() else None


def role_of(table: RawTable, name: str) -> Role:
    column, field = table.columns[name], table.field_of(name)
    if name in table.faults:
        return Role.SENSOR  # So that its fault is reported.
    if column.null_count() == len(column) or (column.dtype == pl.String and (column == "").all()):
        return Role.EMPTY
    if not column.dtype.is_numeric():
        return Role.TEXT if as_channel(column.head(SAMPLE_ROWS)) is None else Role.MARKER
    sample = as_floats(column.slice(0, SAMPLE_ROWS))
    sample = sample[np.isfinite(sample)]
    parts = [word for word in words(re.split(r"[/.](?=\w+$)", field)[-1]) if not word.isdigit()]
    if field.startswith("__index") or _is_counter(table, name, parts, sample):
        return Role.COUNTER
    if is_about_time(field):
        return Role.TIMING
    if name in table.metadata or "covariance" in field.casefold():
        return Role.METADATA
    flagged = parts[:1] in (["is"], ["has"]) or any(map(_MARKER.fullmatch, parts[-1:] + parts[:1]))
    if (flagged or name in table.unnamed) and is_whole(sample):
        # Labels are whole numbers that mostly stay as they are. Without a name, that must be plain.
        values = as_floats(column.drop_nulls())
        changes = np.sum(values[1:] != values[:-1]) / len(values)
        few = changes < 0.2 or column.n_unique() <= 16 if flagged else 0 < changes < 0.002
        if few and is_whole(values):
            return Role.MARKER
    return Role.SENSOR


def _is_counter(table: RawTable, name: str, parts: list[str], sample: Floats) -> bool:
    """An encoder rises as well, so a named column must step evenly, or be called a counter."""
    steps = sample[1:] - sample[:-1]
    if len(steps) < 2 or is_called_motion(" ".join(parts)):
        return False
    up, down = np.count_nonzero(steps > 0) / len(steps), np.count_nonzero(steps < 0) / len(steps)
    called = up > 2 * down and is_called_counter(" ".join(parts))
    stamps = name in table.unnamed and (up > 0.9 or (up > 0.2 and not down))  # Rows may share one.
    if (called or stamps or parts[-1:] in (["seq"], ["frame"])) and is_whole(sample):
        return True
    if up <= 0.9:
        return False
    is_first = table.columns[name].head(99).equals(next(iter(table.columns.values())).head(99))
    off = np.abs(steps / middle(steps) - 1)
    if is_whole(sample):
        return is_first or bool(np.mean(off == 0) > 0.9)
    return is_first and bool(np.mean(off <= 0.2) > 0.9)
