"""What was understood of a log."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from reafference.core.channels.find import find_kinds
from reafference.core.corpus import Corpus, Rows, Source
from reafference.errors import InputError
from reafference.files import PathLike
from reafference.logs.clock.columns import as_seconds
from reafference.logs.columns import Columns
from reafference.logs.read import Log, evenly_spaced
from reafference.logs.readings import Readings, gather
from reafference.logs.roles import Role, as_channel
from reafference.logs.stretches import Reader, Stretch
from reafference.logs.table import RawTable
from reafference.numerics.recordings import recordings
from reafference.wording import gathered

_STAND_IN_RATE = 100.0  # Where none is known, it only says which holes are short.


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    role: str
    used: bool
    unit: str | None
    missing: int
    min: float | None
    max: float | None
    constant: bool
    saturates: bool
    kind: str | None  # Of a channel in use, as a fit would find it.
    kind_in_words: str | None


@dataclass(frozen=True)
class Span:
    """A recording. `start` and `end` are in seconds on the log's clock."""

    rows: int
    start: float | None
    end: float | None


@dataclass(frozen=True)
class Summary:
    """`rate` (Hz) and `seconds` are None if the log has no clock and no rate.

    `rows` counts the evenly spaced rows and `file_rows` those in the file. `gaps` holds the seconds
    between one recording and the next, negative where the clock jumps back.
    """

    path: str
    rate: float | None
    clock: str | None
    rows: int
    file_rows: int
    seconds: float | None
    recordings: list[Span]
    gaps: list[float]
    channels: list[str]
    columns: list[ColumnSummary]
    notes: list[str]


def summarize_log(
    path: PathLike,
    channels: Sequence[str] | None = None,
    rate: float | None = None,
    *,
    time: str | None = None,
) -> Summary:
    """Describe a log. The arguments are those of `read_log`, but a rate is not needed."""

    def read(columns: Columns) -> tuple[Readings, Log]:
        readings = gather(columns, chosen := columns.choose(channels), time, rate)
        if readings.time is None:
            return readings, evenly_spaced(gather(columns, chosen, "none", _STAND_IN_RATE), None)
        return readings, evenly_spaced(readings, rate)

    with TemporaryDirectory() as folder:
        reader = Reader(Path(path), channels, read)
        return reader.in_stretches(partial(_summarize, str(path), Path(folder)))


def _summarize(path: str, folder: Path, stretches: Iterator[Stretch]) -> Summary:
    """Finding the kinds takes several passes, for which a long log's rows wait in `folder`."""
    columns: dict[str, _Column] = {}
    spans: dict[int, Span] = {}
    notes, file_rows, kept = {}, 0, list[Source]()
    for log, readings, n_shared, number, total in stretches:
        own = Rows(log.values, groups=log.groups)
        kept.append(own if number == total else _Saved(own, folder / f"{number}.npy"))
        rate = None if readings.time is None else log.rate
        for name in readings.columns.roles:
            columns.setdefault(name, _Column(name)).add(readings.columns, n_shared)
        for rows in recordings(len(log.values), log.groups):
            start, end = log.time[rows][[0, -1]].tolist() if rate else (None, None)
            span = spans.get(group := log.groups[rows.start], Span(0, start, end))
            spans[group] = Span(span.rows + rows.stop - rows.start, span.start, end)
        file_rows += readings.lead.n_rows - _n_above(readings.lead, n_shared)
        notes[f"Part {number}"] = log.notes if rate else (*log.notes, readings.stamps.question)
    with suppress(InputError):  # Values that no fit takes have no kind.
        kinds = find_kinds(Corpus(kept, len(log.channels), log.channels, n_jobs=1), rate)
        for name, kind, text in zip(log.channels, kinds.each, kinds.describe(), strict=True):
            columns[name].kind = kind.value, text
    n_rows, clock = sum(span.rows for span in spans.values()), readings.stamps.clock
    times = [x for span in spans.values() for x in (span.start, span.end) if x is not None]
    return Summary(
        path=path,
        rate=rate,
        clock=readings.lead.name_of(clock.field) if clock else None,
        rows=n_rows,
        file_rows=file_rows,
        seconds=n_rows / rate if rate else None,
        recordings=list(spans.values()),
        gaps=np.diff(times)[1::2].tolist(),
        channels=list(log.channels),
        columns=[column.summary(name in log.channels) for name, column in columns.items()],
        notes=gathered(notes),
    )


class _Saved:
    def __init__(self, rows: Rows, path: Path) -> None:
        np.save(path, rows.values)
        self.n_rows, self._path = rows.n_rows, path
        self._sizes = [part.stop - part.start for part in recordings(rows.n_rows, rows.groups)]

    def read(self) -> Rows:
        groups = np.repeat(np.arange(len(self._sizes)), self._sizes)
        return Rows(np.load(self._path), groups=groups)


class _Column:
    """A column so far: what it lacks, and how often it has its lowest and its highest values."""

    def __init__(self, name: str) -> None:
        self.name, self.role, self.missing = name, Role.EMPTY, 0
        self.counts = Counter[float]()
        self.kind: tuple[str | None, str | None] = None, None

    def add(self, columns: Columns, n_shared: int) -> None:
        table = columns.table_of[self.name]
        column = table.columns[self.name][_n_above(table, n_shared) :]
        self.unit = table.units.get(self.name)
        self.role = columns.roles[self.name] if self.role is Role.EMPTY else self.role
        numbers = column if self.role is Role.CLOCK else as_channel(column)
        if numbers is None:
            self.missing += column.null_count()
            return
        values = as_seconds(numbers)
        levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        self.missing += len(column) - int(counts.sum())
        ends = np.r_[:8, -8:0] if len(levels) > 16 else slice(None)
        self.counts.update(dict(zip(levels[ends].tolist(), counts[ends].tolist(), strict=True)))

    def summary(self, used: bool) -> ColumnSummary:
        levels = sorted(self.counts)
        low, high = min(levels, default=None), max(levels, default=None)
        may_clip = self.role is Role.SENSOR and len(levels) >= 16
        clips = may_clip and (self._piles_up(levels) or self._piles_up(levels[::-1]))
        facts = self.missing, low, high, len(levels) == 1, clips
        return ColumnSummary(self.name, self.role.value, used, self.unit, *facts, *self.kind)

    def _piles_up(self, levels: list[float]) -> bool:
        """Whether values crowd at the first of the `levels`, as where a sensor clips."""
        # A wave lingers at its peaks too, but then the next levels are crowded as well. A pile-up
        # near zero is a force or a speed at rest.
        crowd, *others = (self.counts[level] for level in levels[:6])
        return crowd >= max(3, 4 * sum(others) / 5) and 2 * abs(levels[0]) >= abs(levels[-1])


def _n_above(table: RawTable, line: int) -> int:
    """How many of the table's rows lie above that `line` of the table that it is a source of."""
    return line if table.lines is None else int(np.searchsorted(table.lines, line))
