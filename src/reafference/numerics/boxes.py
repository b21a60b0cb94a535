"""Box-averaged lags: a long memory in few terms."""

import numpy as np

from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel


def widening_edges(n_boxes: int, n_samples: int) -> Ints:
    """Edges of at most `n_boxes` boxes that cover `n_samples` and widen with age.

    >>> widening_edges(6, 30)
    array([ 0,  1,  2,  5, 11, 19, 30])
    """
    n_boxes = min(n_boxes, n_samples)
    share = np.linspace(0, 1, n_boxes) ** 2.4
    older = np.arange(1, n_boxes + 1) + np.floor((n_samples - n_boxes) * share)
    return np.concatenate([[0], older]).astype(np.int64)


@kernel
def box_features(
    values: Floats, start: int, stop: int, edges: Ints, center: Floats, out: Floats
) -> None:
    """`Volterra`'s features of ``values[start:stop]``, for fitting: one feature a row of `out`.

    Rows before the first count as copies of it. `out` has at least ``stop - start`` columns.
    """
    n_rows, n_channels, past = stop - start, values.shape[1], edges[-1] - 1
    signal, sums = np.empty(past + n_rows), np.zeros(past + n_rows + 1)
    for channel in range(n_channels):
        anchor = values[max(start, 0), channel]
        for t in range(past + n_rows):
            signal[t] = values[max(start - past + t, 0), channel] - anchor
            sums[t + 1] = sums[t] + signal[t]
        newest = signal[past:]
        for t in range(n_rows):
            out[channel, t] = newest[t] + (anchor - center[channel])
        for box in range(1, len(edges) - 1):
            young, old = sums[past + 1 - edges[box] :], sums[past + 1 - edges[box + 1] :]
            feature, share = out[box * n_channels + channel], 1 / (edges[box + 1] - edges[box])
            for t in range(n_rows):
                feature[t] = (young[t] - old[t]) * share - newest[t]
