"""Where one recording ends and the next begins."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from reafference.errors import InputError

_PIECE_ROWS = 2**15


def recordings(n_rows: int, groups: ArrayLike | None) -> list[slice]:
    """The rows of each recording: a recording is a run of equal labels in `groups`.

    >>> recordings(3, ["a", "a", "b"])
    [slice(0, 2, None), slice(2, 3, None)]
    """
    if groups is None or not n_rows:
        return [slice(0, n_rows)]
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise InputError(
            f"groups needs one label for each of the {n_rows} rows, but has shape {labels.shape}."
        )
    try:
        joins = (np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()
    except TypeError as error:
        raise InputError(f"groups has a missing label: {error}") from error
    if labels.dtype.kind in "fO" and (missing := labels != labels).any():
        raise InputError(f"groups has no label for row {missing.argmax()}: it is NaN.")
    return [slice(*bounds) for bounds in pairwise([0, *joins, n_rows])]


def pieces(rows: slice) -> Iterator[slice]:
    """`rows` in pieces, so that converting them for a kernel takes little memory."""
    for start in range(rows.start, rows.stop, _PIECE_ROWS):
        yield slice(start, min(start + _PIECE_ROWS, rows.stop))
