"""A log at another rate, with no look ahead."""

from dataclasses import replace

import numpy as np

from reafference.logs.clock.grid import SAME_RATE, needs_resampling
from reafference.logs.limits import check_size
from reafference.logs.read import Log
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.holes import between, jumps, longest_steps
from reafference.numerics.recordings import recordings


def at_rate(log: Log, rate: float) -> Log:
    """`log` at `rate` Hz. The new row of each file row depends on no later row of `log`.

    New rows lie on straight lines between the old. Where the rate falls by half or more, the old
    rows are first averaged over one new period, so that vibration does not alias.
    """
    if not needs_resampling(log.rate, rate):
        return log
    step = log.rate / rate
    check_size(int(len(log.values) / step), len(log.channels))
    parts = list(recordings(len(log.values), log.groups))
    positions = [
        np.minimum(
            rows.start + step * np.arange(int((rows.stop - rows.start - 1) / step + 1e-6) + 1),
            rows.stop - 1,
        )
        for rows in parts
    ]
    position = np.concatenate(positions)
    whole = np.rint(position)
    position = np.where(np.abs(position - whole) < 1e-6, whole, position)
    values, width = between(log.values, position, log.held), int(step * (1 + SAME_RATE))
    if width > 1:
        first = np.repeat([rows.start for rows in parts], list(map(len, positions)))
        values = np.where(log.held, values, _trailing_mean(log.values, position, first, width))
    return replace(
        log,
        values=values,
        rate=rate,
        time=between(log.time, position),
        groups=log.groups[position.astype(np.intp)],
        notes=(*log.notes, f"Resampled from {log.rate:.4g} Hz to {rate:.4g} Hz."),
        file_rows=np.searchsorted(position, log.file_rows, "right") - 1,
    )


def _trailing_mean(values: Floats, position: Floats, first: Ints, width: int) -> Floats:
    """The mean of the `width` rows up to each `position`, or the middle one where they jump."""
    total, jumped = np.zeros((len(position), values.shape[1])), np.zeros((1, 1), bool)
    limits, later = longest_steps(values), None
    for back in range(width):
        now = between(values, np.maximum(position - back, first))
        if later is not None:
            jumped = jumped | jumps(now, later, limits)
        total, later = total + now, now
    middle = values[np.maximum(position - (width - 1) / 2, first).astype(np.intp)]
    return np.where(jumped, middle, total / width)
