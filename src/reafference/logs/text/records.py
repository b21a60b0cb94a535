"""Lines that name their values, as a table. polars takes the common forms, and Python the rest."""

import io
from collections import Counter
from contextlib import suppress

import numpy as np
import polars as pl

from reafference.logs.limits import check_size
from reafference.logs.table import flat_columns, frame_of, typed
from reafference.logs.text.named import decimal_mark, form_of, parse_named
from reafference.numerics.arrays import Ints

_NUMBER = "#"  # The column of line numbers. No label is called so.


def read_records(lines: pl.Series) -> tuple[pl.DataFrame, int]:
    """The rows, and the number of lines that were skipped as messages."""
    lines = _under_headings(lines)
    frame = parse_lines(lines)
    # Names that hardly recur belong to messages, or are slips of the usual ones.
    counts = {column.name: column.count() for column in frame}
    least = min(3, max(counts.values(), default=0) / 10)
    usual = {name.casefold(): name for name, count in counts.items() if count >= least}
    rare = [name for name, count in counts.items() if count < least]
    for name in rare:
        if meant := usual.get(name.casefold()):
            frame = frame.with_columns(pl.coalesce(meant, name))
    if not usual:
        return frame, len(lines)
    frame = frame.drop(rare).filter(pl.any_horizontal(pl.all().is_not_null()))
    n_skipped = len(lines) - len(frame)
    if all(column.null_count() for column in frame):
        frame = frame.group_by(pl.Series(_NUMBER, _row_numbers(frame)), maintain_order=True).max()
    return frame.drop(_NUMBER, strict=False), n_skipped


def parse_lines(lines: pl.Series) -> pl.DataFrame:
    """A row for each line."""
    sample = lines.drop_nulls().gather_every(len(lines) // 300 * 2 + 1).to_list()
    text = "\n".join(sample)
    if all(line.startswith('{"') for line in sample) and "[{" not in text:
        with suppress(pl.exceptions.PolarsError):
            source = io.StringIO(lines.fill_null("{}").str.join("\n").item())
            columns = flat_columns(pl.read_ndjson(source, infer_schema_length=None))
            return pl.DataFrame({name: typed(column) for name, column in columns.items()})
    decimal, frames = decimal_mark(text), []
    rest = lines.fill_null("").to_frame("line").with_row_index(_NUMBER)
    for form, count in Counter(form_of(line, decimal) for line in sample).most_common(50):
        if form and count > 2:
            groups = rest["line"].str.extract_groups(form.pattern)
            cells = groups.struct.rename_fields(form.names).struct.unnest()
            fits = cells.to_series().is_not_null()
            words = {name: pl.lit(word) for name, word in form.words}
            found = pl.DataFrame([*map(typed, cells.filter(fits)), rest[_NUMBER].filter(fits)])
            frames.append(found.with_columns(**words))
            rest = rest.filter(~fits)
    frames.append(frame_of(parse_named(x, decimal) | {_NUMBER: n} for n, x in rest.iter_rows()))
    check_size(len(lines), len({name for frame in frames for name in frame.columns}))
    frames = sorted(filter(len, frames[:-1]), key=lambda x: x[0, _NUMBER]) + frames[-1:]
    frame = pl.concat(frames, how="diagonal_relaxed").sort(_NUMBER).drop(_NUMBER)
    return pl.DataFrame([typed(column) for column in frame])


def _under_headings(lines: pl.Series) -> pl.Series:
    """The lines that are not empty. A recurring heading, such as ``Gyro:``, opens those below."""
    is_heading, is_empty = lines.str.contains(r"^\W*\pL[\w ]*:\s*$"), ~lines.str.contains(r"\w")
    if is_heading.sum() * 100 < len(lines):
        return lines.filter(~is_empty)
    heading = lines.set(~is_heading, None).set(is_empty, "").forward_fill().fill_null("")
    return (heading + " " + lines).filter(~is_heading & ~is_empty)


def _row_numbers(frame: pl.DataFrame) -> Ints:
    """Lines make one row until a name repeats, or the file's first name comes again."""
    present = np.packbits(frame.select(pl.all().is_not_null()).to_numpy(), 1, "little")
    lines = list(map(int.from_bytes, map(bytes, present[:, ::-1])))
    opening, seen, starts = lines[0] & -lines[0], 0, []
    for names in lines:
        starts.append(bool(names & (seen | opening)))
        seen = names if starts[-1] else seen | names
    return np.cumsum(starts)
