"""A table for a page, the terminal or the docs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Table:
    """Rows under a header. Floats show three significant digits, and None shows as a dash."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    note: str = ""

    @property
    def cells(self) -> list[list[str]]:
        return [[as_text(cell) for cell in row] for row in self.rows]


def as_text(cell: object) -> str:
    """
    >>> [as_text(cell) for cell in (1234.5, 0.012345, 2.0, 7, None)]
    ['1,234', '0.0123', '2.00', '7', '–']
    """
    if not isinstance(cell, float | np.floating):
        return "–" if cell is None else str(cell)
    if np.isnan(cell):
        return "–"
    return f"{cell:,.0f}" if 99.95 <= abs(float(cell)) < 1e9 or cell == 0 else f"{cell:#.3g}"
