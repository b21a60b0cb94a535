"""The predicted frame: a weighted mean of this one under a few plausible flows.

The next flow is uncertain, and the mean over what it may be has the least squared error.
"""

from collections.abc import Iterable
from itertools import chain, combinations

import cv2
import numpy as np

from reafference.forward.flow.images import warp
from reafference.forward.flow.sight import carried
from reafference.forward.frames import Frame
from reafference.numerics.arrays import Floats

# Each row is a flow, in shares of: the robot's expected flow, the last flow's rest, the last
# flow's own part, and the whole flow before that. The last suits a camera that repeats frames.
FLOWS = np.array(
    [
        [0, 0, 0, 0],
        [1, 0, 0, 0],
        [1, 0.5, 0, 0],
        [1, 0.9, 0, 0],
        [1, 1.25, 0, 0],
        [0.6, 0.3, 0, 0],
        [0, 1, 1, 0],
        [0, 0, 0, 1],
        [0.5, 0, 0, 0.5],
    ]
)
LONE_FLOWS = np.outer([0, 0.4, 0.7, 1, 1.3], [1, 0, 0, 0])
# A warp is most of a large frame's cost, so each must lower the error by this share.
MOST_WARPS, WORTH_A_WARP = 3, 0.004
UNMOVED = np.array([[1.0, 0, 0, 0, 0]])
_WARPED_TYPES = (np.uint8, np.float32, np.float64)


def flow_parts(expected: Floats, own: Floats, flow: Floats, earlier: Floats) -> Floats:
    """The four flows that `FLOWS` mixes, after a frame with the robot's `own` and this `flow`."""
    return np.array([expected, carried(flow - own, expected), own, earlier])


def blended(frame: Frame, blend: Floats, parts: Floats) -> Floats:
    """The frame that `blend` predicts: each of its rows is a weight, and then a row of `FLOWS`."""
    frame = frame if frame.dtype in _WARPED_TYPES else frame.astype(np.float32)
    flows = blend[:, 1:].astype(np.float32) @ parts.reshape(len(parts), -1)
    result, total = frame, 0.0
    for weight, flow in zip(blend[:, 0], flows.reshape(-1, *parts.shape[1:]), strict=True):
        moved = warp(frame, flow) if flow.any() else frame
        share = weight / (total := total + weight)
        result = moved if share == 1 else cv2.addWeighted(result, 1 - share, moved, share, 0)
    return result.astype(np.result_type(frame, np.float32)).reshape(frame.shape)


def fit_blend(examples: Iterable[tuple[Floats, Floats, Floats]], remembers: bool) -> Floats:
    """The best blend for working pictures before and after, with their `flow_parts`.

    Unless it `remembers`, it uses the expected flow alone.
    """
    from scipy.optimize import nnls

    options = FLOWS if remembers else LONE_FLOWS
    gram = np.zeros((len(options), len(options)))
    for before, after, parts in examples:
        flows = np.tensordot(options.astype(np.float32), parts, 1)
        errors = np.array([(warp(before, flow) - after).ravel() for flow in flows])
        gram += errors @ errors.T
    gram = gram / (gram[0, 0] or 1) + 1e-9 * np.eye(len(gram))
    best, least = UNMOVED, gram[0, 0]
    choices = (combinations(range(1, len(options)), count + 1) for count in range(MOST_WARPS))
    for warps in chain(*choices):
        rows = [0, *warps]
        own = gram[np.ix_(rows, rows)]
        # The weights that sum to one are those of min wᵀ G w − 2 Σw over w ≥ 0, rescaled.
        root = np.linalg.cholesky(own + 1e-6 * np.diag(own.diagonal()))
        weights = nnls(root.T, np.linalg.solve(root, np.ones(len(rows))))[0]
        weights /= weights.sum()
        if (error := weights @ own @ weights * (1 + WORTH_A_WARP) ** len(warps)) < least:
            best, least = np.column_stack([weights, options[rows]])[weights > 0], error
    return best
