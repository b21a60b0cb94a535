"""Recordings in memory or in files, worked through block by block."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, Protocol, TypeVar

import numpy as np

from reafference.errors import InputError
from reafference.numerics.arrays import Floats, all_finite, for_kernel
from reafference.numerics.folds import consecutive_folds
from reafference.numerics.parallel import ordered_map
from reafference.numerics.recordings import pieces, recordings

BLOCK_VALUES = 2**18
Result = TypeVar("Result")


class Source(Protocol):
    """One or more recordings that can be read again, here or on a worker."""

    @property
    def n_rows(self) -> int: ...

    def read(self) -> "Rows": ...


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in memory: `values` (rows, channels), with an optional `y` and `groups` for each."""

    values: Floats
    y: Any = None
    groups: Any = None

    @property
    def n_rows(self) -> int:
        return len(self.values)

    def read(self) -> "Rows":
        return self

    def __getitem__(self, rows: slice) -> "Rows":
        y, groups = (None if a is None else a[rows] for a in (self.y, self.groups))
        return Rows(self.values[rows], y, groups)

    @cached_property
    def stretches(self) -> list[slice]:
        """Unbroken runs of rows: a recording is cut wherever a value is not finite."""
        if all_finite(self.values) and (self.y is None or all_finite(self.y)):
            return recordings(self.n_rows, self.groups)
        finite = np.ones(self.n_rows, bool)
        for rows in pieces(slice(0, self.n_rows)):
            piece = self[rows]
            for array in (piece.values, piece.y):
                if array is not None and not (good := np.isfinite(array)).all():
                    finite[rows] &= good.reshape(len(good), -1).all(axis=1)
        found = []
        for rows in recordings(self.n_rows, self.groups):
            mask = np.concatenate([[False], finite[rows], [False]])
            bounds = rows.start + np.flatnonzero(mask[1:] != mask[:-1]).reshape(-1, 2)
            found += [slice(*pair) for pair in bounds.tolist()]
        return found


@dataclass(frozen=True)
class Pieces:
    """A source that is too large to hold. Each piece is worked through as a recording by itself."""

    pieces: Sequence[Source]

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.pieces)

    def read(self) -> Rows:
        parts = [piece.read() for piece in self.pieces]
        sizes = [
            len(part.values[rows])
            for part in parts
            for rows in recordings(part.n_rows, part.groups)
        ]
        y = None if parts[0].y is None else np.concatenate([part.y for part in parts])
        return Rows(
            np.vstack([part.values for part in parts]), y, np.repeat(range(len(sizes)), sizes)
        )


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive finite rows of one recording.

    The block answers for ``values[start:stop]``. The rows around them are context: as many as were
    asked for, or fewer at the recording's ends, so ``start == 0`` where a recording begins.
    `position` is the place of row `start` in the whole corpus.
    """

    values: Floats
    y: Any
    start: int
    stop: int
    position: int

    @property
    def shift(self) -> int:
        """A row's place in the whole corpus, less its place in `values`."""
        return self.position - self.start

    def folds(self, n_folds: int, n_rows: int) -> Iterator[tuple[int, slice]]:
        """The block's own rows in each of `n_folds` equal, consecutive parts of `n_rows`."""
        for fold, rows in enumerate(consecutive_folds(n_rows, n_folds)):
            start = max(self.start, rows.start - self.shift)
            stop = min(self.stop, rows.stop - self.shift)
            if start < stop:
                yield fold, slice(start, stop)


@dataclass(frozen=True, eq=False)
class Corpus:
    """What a time-series model is fitted to.

    A fit is a few passes of `reduce`. Only one source or piece per worker is in memory at a time,
    and results merge in a fixed order, so they do not depend on the number of workers.
    `on_progress` hears the share of the current pass that is done.

    Examples
    --------
    >>> corpus = Corpus([Rows(np.ones((5, 1)), groups=[0, 0, 0, 1, 1])], n_channels=1)
    >>> corpus.reduce(lambda block: [block.stop - block.start])
    [3, 2]
    """

    sources: Sequence[Source]
    n_channels: int
    channels: tuple[str, ...] | None = None
    n_jobs: int | None = None
    on_progress: Callable[[float], None] | None = field(default=None, repr=False)
    has_y: bool = False

    @property
    def n_rows(self) -> int:
        return sum(source.n_rows for source in self.sources)

    def reduce(
        self,
        function: Callable[[Block], Result],
        past: int = 0,
        future: int = 0,
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """`function` of every block, with `past` and `future` rows of context, merged in order."""
        size = max(BLOCK_VALUES // self.n_channels, 8192, 4 * (past + future))
        work = partial(_reduce_task, function, merge)
        merged: list[Result] = []
        done, n_rows = 0, self.n_rows
        for results, covered in ordered_map(work, self._tasks(size, past, future), self.n_jobs):
            merged = [reduce(merge, merged + results)] if results else merged
            done += covered
            if self.on_progress:
                self.on_progress(done / n_rows)
        if not merged:
            raise InputError(f"None of the {n_rows} rows has a finite value in every channel.")
        return merged[0]

    def derive(self, change: Callable[[Rows], Rows], has_y: bool) -> "Corpus":
        """This corpus with `change` applied to each source as it is read."""
        return replace(self, sources=[_derived(s, change) for s in self.sources], has_y=has_y)

    def narrowed(self, columns: list[int]) -> "Corpus":
        """This corpus with only these columns."""
        channels = self.channels and tuple(self.channels[column] for column in columns)
        narrow = self.derive(partial(_with_columns, columns), self.has_y)
        return replace(narrow, n_channels=len(columns), channels=channels)

    def excerpt(self, n_rows: int, n_parts: int = 10) -> Rows:
        """All the rows or, of more than `n_rows`, that many in parts spread over the corpus."""
        parts = [(0, self.n_rows)]
        if self.n_rows > n_rows:
            length = n_rows // n_parts
            starts = np.linspace(0, self.n_rows - length, n_parts).astype(int)
            parts = [(start, start + length) for start in starts]
        found = self.reduce(partial(_excerpts, parts), past=1)
        return Rows(
            np.vstack([piece.values for piece in found]),
            np.concatenate([piece.y for piece in found]) if self.has_y else None,
            np.concatenate([piece.groups for piece in found]).cumsum(),
        )

    def _tasks(self, size: int, past: int, future: int) -> Iterator[Callable[[], Iterable[Block]]]:
        sources = [x for s in self.sources for x in (s.pieces if isinstance(s, Pieces) else [s])]
        positions = accumulate((source.n_rows for source in sources), initial=0)
        for source, position in zip(sources, positions, strict=False):
            blocks = partial(_blocks, source, position, size, past, future)
            if len(sources) > 1 and not isinstance(source, Rows):
                yield blocks
            else:
                yield from (partial(list, batch) for batch in _batches(blocks(), size))


@dataclass(frozen=True)
class _Derived:
    source: Source
    change: Callable[[Rows], Rows]

    @property
    def n_rows(self) -> int:
        return self.source.n_rows

    def read(self) -> Rows:
        return self.change(self.source.read())


def _derived(source: Source, change: Callable[[Rows], Rows]) -> Source:
    if isinstance(source, Pieces):
        return Pieces([_Derived(piece, change) for piece in source.pieces])
    return _Derived(source, change)


def _with_columns(columns: list[int], rows: Rows) -> Rows:
    return replace(rows, values=rows.values[:, columns])


def _excerpts(parts: list[tuple[int, int]], block: Block) -> list[Rows]:
    """Copies of the block's rows within `parts`, whose `groups` are true where a stretch begins."""
    shift, found = block.shift, []
    for first, last in parts:
        rows = np.arange(max(first - shift, block.start), min(last - shift, block.stop))
        if len(rows):
            y = None if block.y is None else block.y[rows]
            found.append(Rows(block.values[rows], y, (rows == 0) | (rows == first - shift)))
    return found


def _blocks(source: Source, position: int, size: int, past: int, future: int) -> Iterator[Block]:
    rows = source.read()
    for stretch in rows.stretches:
        for start in range(stretch.start, stretch.stop, size):
            stop = min(start + size, stretch.stop)
            first = max(start - past, stretch.start)
            piece = rows[first : min(stop + future, stretch.stop)]
            yield Block(piece.values, piece.y, start - first, stop - first, position + start)


def _batches(blocks: Iterable[Block], size: int) -> Iterator[list[Block]]:
    """Short recordings, gathered until they are worth a task."""
    batch, n_rows = [], 0
    for block in blocks:
        batch.append(block)
        n_rows += block.stop - block.start
        if n_rows >= size:
            yield batch
            batch, n_rows = [], 0
    if batch:
        yield batch


def _reduce_task(
    function: Callable[[Block], Result],
    merge: Callable[[Result, Result], Result],
    task: Callable[[], Iterable[Block]],
) -> tuple[list[Result], int]:
    merged: list[Result] = []
    n_rows = 0
    for block in task():
        values = for_kernel(block.values)
        result = function(Block(values, block.y, block.start, block.stop, block.position))
        merged = [merge(merged[0], result) if merged else result]
        n_rows += block.stop - block.start
    return merged, n_rows


def add_each(a: Sequence[Any], b: Sequence[Any]) -> list[Any]:
    """A `merge` for passes that gather several things at once."""
    return [x + y for x, y in zip(a, b, strict=True)]
