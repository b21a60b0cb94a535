"""Large text and Parquet files as pieces, each of which is a table by itself."""

import re
from collections import Counter
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reafference.logs.formats import ardupilot, parquet
from reafference.logs.formats.registry import PARQUET, TEXT, format_of
from reafference.logs.table import RawTable
from reafference.logs.text.header import find_table
from reafference.logs.text.read import first_lines, read_text

PIECE_BYTES = 2**25


class Piece(NamedTuple):
    """Some rows of a Parquet file, or some bytes of a text under the bytes of its `header`."""

    span: range
    header: bytes | None = None

    @property
    def is_first(self) -> bool:
        return self.span.start == len(self.header or b"")

    def read(self, path: Path) -> RawTable:
        if self.header is None:
            return parquet.read_parquet(path, self.span)
        with path.open("rb") as file:
            file.seek(self.span.start)
            return read_text(self.header + file.read(len(self.span)))


def pieces_of(path: Path) -> list[Piece]:
    """Pieces of about one size, or none if the file is small or can only be read whole."""
    known, size = format_of(path), path.stat().st_size
    if known is PARQUET:
        n_rows, n_columns = parquet.shape_of(path)
        cuts = _cuts(0, n_rows, max(8 * n_rows * n_columns, size))
        return [Piece(range(*pair)) for pair in pairwise(cuts)]
    if known is not TEXT or size <= PIECE_BYTES or ardupilot.is_text(path):
        return []
    with path.open("rb") as file:
        head, encoding = first_lines(file)
        file.seek(0)
        if encoding == "utf_16" or re.search(rb"\r[^\n]", file.read(2**16)):
            return []
        file.seek(0)
        # A row of named values may take several lines. It opens with the first that recurs.
        labels = [] if (table := find_table(head)) else list(map(_letters, islice(file, len(head))))
        opening = next((x for x, count in Counter(labels).items() if x and count > 9), None)
        file.seek(0)
        n_above = table[1].start if table else labels.index(opening) if opening else 0
        header = b"".join(islice(file, n_above))
        cuts = _cuts(len(header), size, size)
        for index in range(1, len(cuts) - 1):
            cuts[index] = file.seek(cuts[index]) + len(file.readline())
            while opening and (line := file.readline()) and _letters(line) != opening:
                cuts[index] += len(line)
    return [Piece(range(*pair), header) for pair in pairwise(cuts)]


def _letters(line: bytes) -> bytes:
    return re.sub(rb"[^A-Za-z]", b"", line)


def _cuts(start: int, stop: int, n_bytes: int) -> list[int]:
    n_pieces = -(-n_bytes // PIECE_BYTES)
    return np.linspace(start, stop, n_pieces + 1).astype(int).tolist() if n_pieces > 1 else []
