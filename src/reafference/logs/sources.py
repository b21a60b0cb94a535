"""Tables whose rows come from several sources: sensors, legs, publishers, keys."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from reafference.logs.clock.columns import Clock, find_clocks
from reafference.logs.clock.grid import middle
from reafference.logs.clock.units import epoch_unit
from reafference.logs.limits import MAX_COLUMNS
from reafference.logs.names import words
from reafference.logs.packets import unpacked
from reafference.logs.roles import as_channel
from reafference.logs.streams import is_on_change
from reafference.logs.table import SAMPLE_ROWS, RawTable, as_floats, is_whole, typed
from reafference.numerics.arrays import Floats, Ints
from reafference.wording import listed

# Names only break ties, where the values and the stamps say nothing.
_QUANTITY = re.compile(r"sensor|variable|key|signal|channel|joint|axis|topic")
_SOURCE = re.compile(
    rf"{_QUANTITY.pattern}|imu|device\w*|type|kind|source|node|name|id|address|mac|inst(ance)?"
    r"|publisher"
)
_COUNT = re.compile(r"seq(uence)?|count(er)?|cnt|packet|samples?|(sub)?frame|index|idx")
_MOST_NUMBERED = 64


def split_sources(table: RawTable) -> dict[RawTable, list[Clock]]:
    """A table for each source, where a column says whose row it is, and its clocks."""
    clocks = find_clocks(table)
    timing = {table.name_of(field) for clock in clocks for field in clock.parts}
    keys = [x for x in table.columns if x not in timing and _says_whose(table, x, clocks)]
    if not keys and clocks and (places := _places_at_each_stamp(table, clocks[0])) is not None:
        keys = ["their place at each stamp"]
        table = replace(table, columns=table.columns | {keys[0]: places})
    if not keys:
        plain = unpacked(_stacked(table, clocks))
        return {plain: clocks if plain is table else find_clocks(plain)}
    key = max(keys, key=lambda name: (_is_called(_SOURCE, name), table.columns[name].n_unique()))
    rows_of = _rows_by_label(table.columns[key])
    fields = [name for name in table.columns if name != key]
    parts = [_part(table, label, rows, fields) for label, rows in rows_of.items()]
    if table.topic and table.origin is None and _share_no_field(parts):
        return {table: clocks}  # Joints that are published apart keep their names.
    on_change = table.on_change or any(_is_on_change(x, name) for x in parts for name in x.columns)
    for part in parts:
        part.on_change = on_change
    parts[0].notes = [*table.notes, f"Took the rows apart by {key}: {listed(rows_of)}."]
    return dict(pair for part in parts if part.n_rows for pair in split_sources(part).items())


def _places_at_each_stamp(table: RawTable, clock: Clock) -> pl.Series | None:
    """Each row's number among those of its stamp, if only that tells their sources apart."""
    stamps = clock.read(table, SAMPLE_ROWS)
    sizes = np.diff(np.flatnonzero(np.diff(stamps[:1000])))
    if not 2 <= middle(sizes) <= 8 or np.mean(sizes == middle(sizes)) < 0.95:
        return None
    runs = pl.Series("stamp", clock.read(table)).rle_id().to_frame()
    places = runs.select(pl.col("stamp").cum_count().over("stamp")).to_series()
    streams = _Streams(places[:SAMPLE_ROWS].to_numpy(), stamps)
    differ = [streams.differ_in(x) for x in _moving(table, "") if np.isfinite(x).all()]
    return places if 2 * sum(differ) >= max(1, len(differ)) else None


def _stacked(table: RawTable, clocks: list[Clock]) -> RawTable:
    """Tables that stand side by side, each under its own clock, as one in the order of time.

    Such tables have other numbers of rows, and yet end at one time.
    """
    names = list(table.columns)
    own = [table.name_of(clock.field) for clock in clocks]
    counts = [table.columns[name].count() for name in own]
    if len(set(counts)) < 2:
        return table
    ends = [clock.read(table, count)[-1] for clock, count in zip(clocks, counts, strict=True)]
    if not np.ptp(ends) < 0.1 * (ends[0] - clocks[0].read(table, 1)[0]):
        return table
    blocks = (names[a:b] for a, b in pairwise([*sorted(map(names.index, own)), None]))
    frames = [
        pl.DataFrame({own[0] if name in own else name: table.columns[name] for name in block})
        for block in blocks
    ]
    frame = pl.concat(frames, how="diagonal_relaxed").drop_nulls(own[0])
    return replace(table, columns=frame.sort(own[0], maintain_order=True).to_dict(), block=None)


def _moving(table: RawTable, but: str) -> list[Floats]:
    """The first values of each column that is no clock and no count."""
    columns = (as_floats(x.head(SAMPLE_ROWS)) for name, x in table.columns.items() if name != but)
    numbers = (x for x in columns if np.isfinite(x).any())
    return [x for x in numbers if not (np.isfinite(x).all() and np.mean(np.diff(x) >= 0) > 0.99)]


def _rows_by_label(column: pl.Series) -> dict[str, Ints]:
    """A rare other spelling, such as ``LEFT.`` among ``left``, is the same label."""
    groups = column.to_frame("label").with_row_index().drop_nulls()
    groups = groups.group_by("label", maintain_order=True).agg("index")
    labels = groups["label"].cast(pl.String).str.strip_suffix(".0").str.strip_chars()
    counts = dict(zip(labels, groups["index"].list.len(), strict=True))
    usual = {words(label): label for label in sorted(counts, key=counts.__getitem__)}
    found: dict[str, Ints] = {}
    for label, indices in zip(labels, groups["index"], strict=True):
        if column.dtype == pl.String and 20 * counts[label] < counts[usual[words(label)]]:
            label = usual[words(label)]
        rows = indices.to_numpy().astype(np.intp)
        found[label] = np.union1d(found[label], rows) if label in found else rows
    return found


def _part(table: RawTable, label: str, rows: Ints, fields: list[str]) -> RawTable:
    columns = {name: typed(table.columns[name].gather(rows)) for name in fields}
    texts = [name for name in table.faults if name in fields and columns[name].dtype == pl.String]
    part = replace(
        table,
        columns={name: column for name, column in columns.items() if column.count()},
        faults={
            name: table.faults[name]
            for name in texts
            if np.isfinite(as_floats(columns[name])).mean() > 0.5
        },
        notes=[],
        origin=table.topic if table.origin is None else table.origin,
        lines=rows if table.lines is None else table.lines[rows],
        restarts=np.searchsorted(rows, table.restarts).tolist(),
    ).under(topic := table.name_of(label))
    bare = [n for n in part.columns if re.fullmatch(r"(?i)val(ue)?|data", part.field_of(n))]
    return part.renamed({name: topic if name in bare[:1] else name for name in part.columns}, topic)


def _share_no_field(parts: list[RawTable]) -> bool:
    fields = [
        part.field_of(name)
        for part in parts
        for name, column in part.columns.items()
        if column.dtype.is_float()
    ]
    return len(set(fields)) == len(fields)


def _is_on_change(part: RawTable, name: str) -> bool:
    column = as_channel(part.columns[name])
    return column is not None and is_on_change(as_floats(column), np.asarray(part.lines))


def _is_called(pattern: re.Pattern[str], name: str) -> bool:
    return any(map(pattern.fullmatch, words(name)[-1:]))


def _says_whose(table: RawTable, name: str, clocks: list[Clock]) -> bool:
    """Whether the column's few values take turns, and part the rows into streams of their own."""
    called = _is_called(_SOURCE, name)
    column = table.columns[name].slice(0, SAMPLE_ROWS)
    if called and column.rle().len() < len(column) / 100:  # Others may follow further down.
        column = table.columns[name]
    is_text, n_rows = column.dtype == pl.String, len(column)
    if not (is_text or (column.dtype.is_numeric() and is_whole(as_floats(column.slice(0, 64))))):
        return False
    n_values = column.n_unique()
    if 20 * column.null_count() > n_rows or not 2 <= n_values <= min(MAX_COLUMNS, n_rows / 8):
        return False
    if n_values > _MOST_NUMBERED and not (is_text or column[n_values:].equals(column[:-n_values])):
        return False
    source = column.rank("dense").fill_null(0).to_numpy()
    turns = np.flatnonzero(np.diff(source))
    stamps = clocks[0].read(table, n_rows) if clocks else np.arange(n_rows, dtype=float)
    if len(turns) < max(4 * n_values, n_rows / 100):
        # One source after another, over the same time. Trials also start from zero each.
        same_time = _is_called(_QUANTITY, name) or (called and epoch_unit(stamps[0]))
        return bool(same_time and np.all(stamps[turns + 1] < stamps[turns]))

    streams = _Streams(source[:SAMPLE_ROWS], stamps[:SAMPLE_ROWS])
    # Words and names need not keep time, unless they last on an even clock, as a gait's phases do.
    unlike_phases = n_rows / len(turns) < 4 or streams.unevenness > 0.2
    labelled = ((is_text or called) and unlike_phases) or _is_called(_QUANTITY, name)
    interjects = as_channel(column.head(99)) is None and streams.rarer_come_steadily
    if not (streams.are_regular or labelled or interjects):
        return False
    moving = _moving(table, name)
    differ = any(map(streams.differ_in, moving))
    if not moving or (not differ and any(map(streams.are_one_in, moving))):
        return False
    share_stamps = streams.keep_the_beat or (is_text and streams.recur_at_each_stamp)
    n_signs = sum([differ, share_stamps, called, is_text and streams.rotate])
    return n_signs > _is_called(_COUNT, name)


class _Streams:
    """The streams that rows would make if each belonged to its `source`, a number."""

    def __init__(self, source: Ints, stamps: Floats) -> None:
        # Each row after the first of its source, and that source's row before it.
        order = np.argsort(source, kind="stable")
        follows = source[order[1:]] == source[order[:-1]]
        self.source, self.rows, self.earlier = source, order[1:][follows], order[:-1][follows]
        parts = np.flatnonzero(np.diff(source[self.rows])) + 1
        self.steps = np.nan_to_num(np.diff(stamps))
        self.unevenness = _unevenness(np.diff(stamps))
        # From the rarest source to the busiest.
        self.own_steps = sorted(np.split(stamps[self.rows] - stamps[self.earlier], parts), key=len)
        self.row_steps = sorted(np.split(self.rows - self.earlier, parts), key=len)

    @property
    def are_regular(self) -> bool:
        """By their stamps or, where those come in bursts, by their order."""
        as_even = max(map(_unevenness, self.own_steps)) < min(self.unevenness + 0.03, 0.3)
        return as_even or self.rotate or self.recur_at_each_stamp

    @property
    def rotate(self) -> bool:
        return all(middle(x) > 1 and _unevenness(x) < 0.1 for x in self.row_steps)

    @property
    def keep_the_beat(self) -> bool:
        """Whether the busiest has the table's own period, but more evenly. A count has not."""
        busiest, beat = self.own_steps[-1], np.quantile(self.steps, 1 - 0.5 / len(self.own_steps))
        more_evenly = _unevenness(busiest) < self.unevenness / 2 - 0.01
        return more_evenly and bool(middle(busiest) <= 1.3 * beat)

    @property
    def recur_at_each_stamp(self) -> bool:
        """As do the legs in a table with a row for each joint of each leg."""
        size = round(len(self.steps) / max(1, int(np.count_nonzero(self.steps))))
        return size > 1 and bool(np.mean(self.source[size:] == self.source[:-size]) > 0.95)

    @property
    def rarer_come_steadily(self) -> bool:
        return all(middle(x) > 1 and _unevenness(x) < 0.3 for x in self.row_steps[:-1])

    def differ_in(self, values: Floats) -> bool:
        """Whether values follow on from their own source's, and jump from the row above."""
        above, own = (values[self.rows] - values[x] for x in (self.rows - 1, self.earlier))
        if np.isnan(above).sum() > np.isnan(own).sum() + len(self.rows) / 10:
            return True  # Sources fill different columns.
        if (known := np.isfinite(above + own)).sum() < 8:
            return False
        present = values[self.rows][known]
        spread, jump = np.abs(present - present.mean()).mean(), np.abs(above[known]).mean()
        margin = max(1.2, 1 + 8 / np.sqrt(len(present)))
        return bool(0 < margin * np.abs(own[known]).mean() < jump and jump > 0.4 * spread)

    def are_one_in(self, values: Floats) -> bool:
        """Whether values go on as one stream, by small steps all through the column's cycle."""
        above, own = (
            np.nan_to_num(abs(values[self.rows] - values[x])) for x in (self.rows - 1, self.earlier)
        )
        counts = np.bincount(self.source[self.rows])
        steps = np.bincount(self.source[self.rows], above)[counts > 0] / counts[counts > 0]
        return bool(1.3 * steps.max() < own.mean())


def _unevenness(steps: Floats | Ints) -> float:
    """0 for even steps, and about 1 where they are nothing alike."""
    if len(steps := steps[np.isfinite(steps)]) < 8:
        return 0.0
    usual = middle(steps)
    return float(np.minimum(abs(steps / usual - 1), 1).mean()) if usual > 0 else 1
