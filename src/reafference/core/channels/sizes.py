"""How large each channel is, and how fast it moves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from reafference.errors import InputError
from reafference.numerics.arrays import Floats
from reafference.numerics.moments import Moments

if TYPE_CHECKING:
    from reafference.core.corpus import Block

MOTION_LAGS = (1, 4, 16)
# Smooth movement changes four times as much over one lag as over the one before, and noise no more.
SMOOTH = 0.3
_LARGEST = 1e60  # Fits sum fourth powers.


@dataclass(frozen=True, eq=False)
class Sizes:
    """The rows' moments, and their squared changes over each of `MOTION_LAGS`."""

    moments: Moments
    squares: Floats

    @classmethod
    def of(cls, block: "Block") -> "Sizes":
        rows = block.values[block.start : block.stop]
        if max(rows.max(), -rows.min()) > _LARGEST:
            row, column = np.argwhere(abs(rows) > _LARGEST)[0]
            raise InputError(
                f"Channel {column + 1} holds {rows[row, column]:g} in row "
                f"{block.position + row + 1}, too large to learn from. "
                "If that marks a missing value, replace it with NaN."
            )
        stride = len(rows) // 2048 | 1
        changes = [rows[lag::stride] - rows[:-lag:stride] for lag in MOTION_LAGS]
        squares = [np.einsum("ij,ij->j", d, d) * len(rows) / max(len(d), 1) for d in changes]
        return cls(Moments.of(rows), np.array(squares))

    def __add__(self, other: "Sizes") -> "Sizes":
        return Sizes(self.moments + other.moments, self.squares + other.squares)

    @property
    def motion(self) -> Floats:
        return np.sqrt(self.squares / self.moments.count)
