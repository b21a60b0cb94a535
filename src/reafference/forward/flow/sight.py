"""What one more frame shows: the robot's own motion, the rest of the flow, and cues to intruders.

There are four cues, each a map of log likelihood ratios:

- *unexplained*: the error that the robot's own flow leaves, against the frame's noise and edges;
- *new*: the same for the error that any flow leaves, as where something appears;
- *better*: how much better any flow explains a place than the robot's own does;
- *tracked*: the same, summed along the flow for as long as the place keeps its velocity.

Reflections and near things raise the others as well, but seldom keep a velocity.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import cv2
import numpy as np

from reafference.core.frozen import Frozen
from reafference.forward.flow.dense import dense_flow
from reafference.forward.flow.fields import FlowFields, middle_value
from reafference.forward.flow.images import Shape, followed_by, in_view, scaled, warp
from reafference.numerics.arrays import Bools, Floats, Ints

UNEXPLAINED, NEW, BETTER, TRACKED = CUES = range(4)
# In squared levels of 255: what rounding and compression leave in any frame.
NOISE = 2.0
# A track fades by this factor a frame, and by e when its velocity changes by so many pixels.
TRACK_MEMORY, STEADINESS = 0.9, 0.5

CELL, CUES_WATCHED = 4, 3
# In nats, added to what a place showed in training: a spotless place is not trusted without end.
FLOOR = 2.0
USUAL_QUANTILE = 0.98
# In working pixels a frame.
COASTING = 0.5


@dataclass(frozen=True, eq=False)
class Sight:
    """A working picture, and how it came from the one before.

    `own` is the robot's flow, of these `strengths`, and `flow` the dense one. Those two,
    the picture's `edges` and the `cues` have the size of the maps.
    """

    fields: FlowFields
    grey: Floats
    pyramid: list[Floats]
    edges: Floats
    strengths: Floats
    own: Floats
    flow: Floats
    cues: Floats

    @classmethod
    def first(cls, fields: FlowFields, grey: Floats) -> "Sight":
        pyramid, strengths = fields.pyramid(grey), np.zeros(len(fields.fields))
        none, cues = fields.flow(strengths), np.zeros((len(CUES), *fields.map_shape), np.float32)
        return cls(fields, grey, pyramid, _edges(pyramid[-1]), strengths, none, none, cues)

    def next(self, grey: Floats, guesses: Sequence[Floats] = ()) -> "Sight":
        """The sight of `grey` after this one. `guesses` are strengths that the commands suggest."""
        fields, pyramid = self.fields, self.fields.pyramid(grey)
        guesses = [self.strengths, 0 * self.strengths, *guesses]
        strengths, gain = fields.strengths(self.pyramid, pyramid, guesses)
        before = self.grey * gain
        moved = warp(before, own := fields.flow(strengths))
        offset = middle_value(grey - moved)
        flow = followed_by(own, dense_flow(moved, grey, carried(self.flow - self.own, own)))
        ours, best = (
            scaled(np.square(grey - offset - one), fields.map_shape)
            for one in (moved, warp(before, flow))
        )
        cues = self._cues(edges := _edges(pyramid[-1]), ours, best, own, flow)
        return Sight(fields, grey, pyramid, edges, strengths, own, flow, cues)

    def _cues(self, edges: Floats, ours: Floats, best: Floats, own: Floats, flow: Floats) -> Floats:
        """Those of the next frame. `ours` and `best` are the squared errors of its two flows."""
        side = max(round(sqrt(edges.size) / 10) | 1, 5)
        seen, window = in_view(own), (side, side)
        share_seen = np.maximum(cv2.blur(seen, window), 0.3)

        def pooled(ratios: Floats) -> Floats:
            # A mean of logarithms counts pixels, so that one bright edge is not enough.
            return cv2.blur(cv2.log(ratios) * seen, window) / share_seen

        def unusual(errors: Floats, edges: Floats) -> Floats:
            usual = NOISE + 3 * middle_value(errors) + middle_value(errors / edges) * edges
            return pooled(1 + errors / usual)

        unexplained = cv2.blur(unusual(ours, edges), (3, 3))
        # What appears is not excused by its own edges.
        old_edges = np.minimum(edges, warp(self.edges, own))
        new = cv2.blur(unusual(np.minimum(ours, best), old_edges), window)
        better = np.maximum(pooled((ours + NOISE) / (best + NOISE)), 0)
        # Where the robot's own flow is off, a wide area gains.
        better = np.maximum(better - 0.5 * cv2.blur(better, (4 * side + 3,) * 2), 0)
        change = np.square(warp(self.flow, flow) - flow)
        unit = STEADINESS * edges.shape[1] / self.grey.shape[1]
        steady = np.exp(-np.minimum((change[..., 0] + change[..., 1]) / unit**2, 30))
        tracked = better + TRACK_MEMORY * steady * warp(self.cues[TRACKED], flow)
        return np.array([unexplained, new, better, tracked])


def _edges(grey: Floats) -> Floats:
    return np.square(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, None)) + NOISE


def carried(rest: Floats, own: Floats) -> Floats:
    """What a dense flow adds to the robot's `own`, moved on by a frame with its things."""
    return warp(rest, own + rest)


@dataclass(frozen=True, eq=False)
class CueLimits(Frozen, kind="cue_limits"):
    """The cues that are a surprise of 1.

    Parameters
    ----------
    driven : ndarray of shape (n_cues, rows, columns)
        On a coarse grid. They are high where the robot sees its own arm, or the near floor.
    resting : ndarray of shape (n_cues,)
        For every place, while the robot rests.
    """

    driven: Floats
    resting: Floats

    @classmethod
    def of(cls, cells: Floats, resting: Bools, folds: Ints, false_alarm_rate: float) -> "CueLimits":
        """Learn from each transition's `cell_peaks`. Each is judged by the other folds' limits."""
        from reafference.alarms.calibration import Peaks

        peaks = np.zeros(cells.shape[:2])
        for fold in np.unique(folds):
            own, usual = folds == fold, cls._usual(cells[folds != fold])
            limits = np.where(
                resting[own, None, None, None], usual.resting[:, None, None], usual.driven
            )
            peaks[own] = (cells[own] / limits).max(axis=(2, 3))
        margins = [
            max(Peaks.of(cue).threshold(false_alarm_rate / CUES_WATCHED), 1) for cue in peaks.T
        ]
        usual, factors = cls._usual(cells), np.array(margins, np.float32)
        return cls(usual.driven * factors[:, None, None], usual.resting * factors)

    @classmethod
    def _usual(cls, cells: Floats) -> "CueLimits":
        highs = np.quantile(cells, USUAL_QUANTILE, axis=0).astype(np.float32)
        # What training showed at one place may show beside it next time.
        maps = np.array([cv2.blur(cv2.dilate(one, None), (3, 3)) for one in highs]) + FLOOR
        return cls(maps, np.quantile(maps, 0.1, axis=(1, 2)).astype(np.float32))

    def at(self, shape: Shape) -> Floats:
        """`driven` for each pixel of a cue map."""
        return self.driven.repeat(CELL, axis=1).repeat(CELL, axis=2)[:, : shape[0], : shape[1]]


def cell_peaks(cues: Floats) -> Floats:
    """The highest value of each cue in each cell."""
    cell = np.ones((CELL, CELL), np.uint8)
    return np.array([cv2.dilate(cue, cell, anchor=(0, 0))[::CELL, ::CELL] for cue in cues])
