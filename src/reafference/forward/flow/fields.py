"""The few flow fields that the robot's own motion is made of, and their strengths in two frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import cv2
import numpy as np

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.forward.flow.alignment import GAIN_UNIT, mismatch, refine
from reafference.forward.flow.images import Shape, main_shift, scaled
from reafference.numerics.arrays import Floats

N_FIELDS = 8
FINEST_PIXELS, COARSEST_SIDE = 80 * 60 + 200, 8
# The precision of the starting strengths, whose unit is their spread in training. It grows with
# the pixels, since their errors are far from independent.
PRIOR_PER_PIXEL = 0.003
# One intruder can sway a level with fewer pixels, so the search is also made without it.
TRUSTED_PIXELS = 150
# In working pixels, and as a ratio of two mismatches.
JUMP, CLEARLY_BETTER = 1.0, 0.7


@dataclass(frozen=True, eq=False)
class FlowFields(Frozen, kind="flow_fields"):
    """The robot's own flow is Σₖ strengthₖ · fieldₖ.

    Parameters
    ----------
    shape : tuple of int
        The height and width at which motion is measured.
    fields : ndarray of shape (n_fields, rows, columns, 2)
        Flows on a coarse grid, in its own cells, each at the size that is usual for it.
    """

    shape: Shape
    fields: Floats

    def __post_init__(self) -> None:
        if self.fields.ndim != 4 or self.fields.shape[3] != 2 or self.fields.dtype != np.float32:
            raise InputError("The flow fields have the wrong shape or type.")

    @classmethod
    def of(cls, shape: Shape, flows: Floats) -> "FlowFields":
        """The principal components of coarse `flows`, about zero."""
        rows = flows.reshape(len(flows), -1).astype(float)
        squares, directions = np.linalg.eigh(rows.T @ rows / len(rows))
        fields = (directions * np.sqrt(squares.clip(0))).T[::-1][:N_FIELDS]
        return cls(shape, fields.reshape(-1, *flows.shape[1:]).astype(np.float32))

    @cached_property
    def map_shape(self) -> Shape:
        """The size of flows and of the maps of surprise: the working one, or half of it."""
        return self._levels[0]

    @cached_property
    def sizes(self) -> Floats:
        """The root mean square of each field, in working pixels."""
        squares = np.square(self._at[self.map_shape]).mean(axis=(1, 2), dtype=float)
        return np.sqrt(2 * squares) * self.shape[1] / self.map_shape[1]

    def speed(self, strengths: Floats) -> Floats:
        """How far `strengths` move the picture, in working pixels."""
        return np.sqrt(np.square(strengths) @ np.square(self.sizes))

    def flow(self, strengths: Floats) -> Floats:
        return (strengths.astype(np.float32) @ self._flows).reshape(*self.map_shape, 2)

    def pyramid(self, grey: Floats) -> list[Floats]:
        """A working picture at each size that `strengths` uses, the coarsest first."""
        pictures = []
        for shape in self._levels:
            pictures.append(grey := scaled(grey, shape))
        return pictures[::-1]

    def strengths(
        self, before: Sequence[Floats], after: Sequence[Floats], guesses: Sequence[Floats]
    ) -> tuple[Floats, float]:
        """The strengths that best explain two pyramids, and the later one's gain in contrast."""
        rough = len(after) // 2
        start = min(guesses, key=lambda guess: self._mismatch(before[rough], after[rough], guess))
        found = self._refined(before, after, start)
        if after[0].size < TRUSTED_PIXELS and len(after) > 1:
            finer = self._refined(before[1:], after[1:], guesses[-1])
            found = min(found, finer, key=lambda one: self._mismatch(before[-1], after[-1], one[0]))
        # The search misses a jump, and on a fine texture its aliased coarse levels lead it astray.
        jump = self._shifts @ main_shift(before[-1], after[-1])
        if self.speed(jump - found[0]) > JUMP:
            old, new = (self._mismatch(before[-1], after[-1], one) for one in (found[0], jump))
            if new < CLEARLY_BETTER * old:
                return self._refined(before[-1:], after[-1:], jump)
        return found

    def _refined(
        self, before: Sequence[Floats], after: Sequence[Floats], start: Floats
    ) -> tuple[Floats, float]:
        """Gauss-Newton from coarse to fine, with a free gain and offset."""
        found, precision = np.concatenate([start, (0, 0)]), PRIOR_PER_PIXEL * after[-1].size
        for earlier, later in zip(before, after, strict=True):
            refine(self._at[later.shape], earlier, later, start, precision, self.sizes, found)
        return found[:-2], 1 + float(found[-2]) / GAIN_UNIT

    def _mismatch(self, earlier: Floats, later: Floats, strengths: Floats) -> float:
        return mismatch(self._at[later.shape], earlier, later, strengths)

    @cached_property
    def _shifts(self) -> Floats:
        """The strengths nearest to a shift of one pixel in x and in y, at the finest level."""
        fields = self._at[self.map_shape].mT.astype(float)
        gram = np.einsum("kpd,lpd->kl", fields, fields) / fields.shape[1]
        return np.linalg.solve(gram + 0.01 * np.eye(len(gram)), fields.mean(axis=1))

    @cached_property
    def _levels(self) -> list[Shape]:
        first = int(prod(self.shape) > FINEST_PIXELS)
        shapes = [tuple(-(-side // 2**k) for side in self.shape) for k in range(first, first + 3)]
        return [shape for shape in shapes if min(shape) >= COARSEST_SIDE]

    @cached_property
    def _at(self) -> dict[Shape, Floats]:
        """The fields at each level, shape (n_fields, 2, pixels)."""
        return {
            shape: np.array([_enlarged(field, shape).reshape(-1, 2).T for field in self.fields])
            for shape in self._levels
        }

    @cached_property
    def _flows(self) -> Floats:
        return self._at[self.map_shape].mT.reshape(len(self.fields), -1)


def middle_value(values: Floats) -> float:
    """The median of a sample of a picture's values."""
    sample = values.ravel()[:: values.size // 500 | 1].copy()
    sample.partition(len(sample) // 2)
    return float(sample[len(sample) // 2])


def _enlarged(field: Floats, shape: Shape) -> Floats:
    """`field` at `shape`. It goes on in a straight line past its outermost cells' centres."""
    rows, columns = field.shape[:2]
    padded = np.pad(field, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
    y, x = np.indices(shape, np.float32)
    places = (x + 0.5) * columns / shape[1] + 0.5, (y + 0.5) * rows / shape[0] + 0.5
    cell = np.array([shape[1] / columns, shape[0] / rows], np.float32)
    return cv2.remap(padded, *places, cv2.INTER_LINEAR) * cell
