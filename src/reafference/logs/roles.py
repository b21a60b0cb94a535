"""What each column of a table is."""

import re
from collections.abc import Collection
from enum import StrEnum

import numpy as np
import polars as pl

from reafference.logs.clocks import SAMPLE_ROWS, as_numbers, is_about_time, is_whole
from reafference.logs.names import words
from reafference.logs.table import Table
from reafference.numerics.arrays import Floats


class Role(StrEnum):
    """Only sensors become channels unasked."""

    SENSOR = "sensor"
    CLOCK = "clock"
    TIMING = "timing"  # Called a time, but no clock: a date, a step's length.
    COUNTER = "counter"
    MARKER = "marker"
    METADATA = "metadata"
    PATCHY = "patchy"
    TEXT = "text"
    EMPTY = "empty"


_TRUTHS = {"true": 1.0, "yes": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "off": 0.0}
_COUNTER = re.compile(
    r"count(er)?|cnt|seq(uence)?|index|idx|i|n|nr|no|num(ber)?|frames?|samples?|packet|row|line"
    r"|step|iter(ation)?|loop|ticks?|id|unnamed|level"
)
_MOTION = re.compile(r"enc(oder)?|odom\w*|wheel|motor|joint|pos(ition)?|angle|left|right")
RECORDING = re.compile(r"subject|user|participant|trial|session|run|episode|recording|group")
_MARKER = re.compile(
    r"labels?|class|activity|annotation|anomaly|markers?|events?|trigger|tag|flags?|status|state"
    r"|mode|valid|fall(s|en|ing)?|fell|down|pushed|alarm|id|accuracy|checksum|crc|clipping"
    rf"|{RECORDING.pattern}"
)


def find_roles(table: Table, clock_columns: Collection[str]) -> dict[str, Role]:
    roles = {
        name: Role.CLOCK if name in clock_columns else _role(table, name) for name in table.columns
    }
    sensors = [name for name, role in roles.items() if role is Role.SENSOR]
    patchy = [
        name for name in sensors if name not in table.faults and _is_patchy(table.columns[name])
    ]
    return roles | dict.fromkeys(patchy if patchy != sensors else [], Role.PATCHY)


def as_channel(column: pl.Series) -> pl.Series | None:
    """The column as float64, with true and false as 1 and 0. None if it is other text."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    if column.dtype != pl.String:
        return None
    text = column.str.strip_chars().str.to_lowercase().replace("", None)
    values = text.replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
    return values if values.null_count() == text.null_count() else None


def _role(table: Table, name: str) -> Role:
    column = table.columns[name]
    if name in table.faults and not column.count():
        return Role.SENSOR  # So that its fault is reported.
    if column.null_count() == len(column) or (column.dtype == pl.String and (column == "").all()):
        return Role.EMPTY
    if not column.dtype.is_numeric():
        return Role.TEXT if as_channel(column[:SAMPLE_ROWS]) is None else Role.MARKER
    sample = as_numbers(column[:SAMPLE_ROWS])
    sample = sample[np.isfinite(sample)]
    if not len(sample) and not column.is_finite().any():
        return Role.EMPTY
    field = table.field_of(name)
    parts = [word for word in words(re.split(r"[/.](?=\w+$)", field)[-1]) if not word.isdigit()]
    whole = is_whole(sample)
    if _is_counter(table, name, parts, sample, whole):
        return Role.COUNTER
    if is_about_time(table, name):
        return Role.TIMING
    if "covariance" in field.casefold():
        return Role.METADATA
    flagged = parts[:1] in (["is"], ["has"]) or any(map(_MARKER.fullmatch, parts[-1:] + parts[:1]))
    if whole and (flagged or name in table.unnamed):
        # Labels are whole numbers that mostly stay as they are. Without a name, that must be plain.
        values = as_numbers(column.drop_nulls())
        changes = np.sum(values[1:] != values[:-1]) / len(values)
        few = changes < 0.2 or column.n_unique() <= 16 if flagged else 0 < changes < 0.002
        if few and is_whole(values):
            return Role.MARKER
    return Role.SENSOR


def _is_counter(table: Table, name: str, parts: list[str], sample: Floats, whole: bool) -> bool:
    """An encoder rises as well, so a named column must step evenly, or be called a counter."""
    steps = np.diff(sample)
    if len(steps) < 2 or any(map(_MOTION.fullmatch, parts)):
        return False
    rising, step = bool(np.mean(steps > 0) > 0.9), np.median(steps)
    first = next(iter(table.columns.values()))
    is_first = table.columns[name][:100].equals(first[:100])  # Or a copy of it.
    if not whole:
        return rising and is_first and bool(np.mean(np.abs(steps - step) <= 0.2 * step) > 0.9)
    if any(map(_COUNTER.fullmatch, parts)) and np.sum(steps > 0) > 2 * np.sum(steps < 0):
        return True
    if name in table.unnamed and steps.min() >= 0 and np.mean(steps > 0) > 0.2:
        return True  # Stamps, which rows of several sources may share.
    return rising and (is_first or name in table.unnamed or bool(np.mean(steps == step) > 0.9))


def _is_patchy(column: pl.Series) -> bool:
    """Whether using it would cost over a tenth of the rows, or it has hardly any values."""
    if not column.null_count() and column[:: len(column) // 256 + 1].is_finite().all():
        return False
    rows = np.flatnonzero(np.isfinite(as_numbers(column)))
    n_rows = len(column)
    if len(rows) < max(2, 0.02 * n_rows) or rows[0] > max(10, 0.1 * n_rows):
        return True
    holes = np.diff(rows, append=n_rows) - 1
    return bool(np.mean(holes > 0) < 0.1 and holes[holes > 25].sum() > 0.1 * n_rows)
