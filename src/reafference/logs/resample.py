"""A log at another rate, with no look ahead."""

from dataclasses import replace
from math import ceil

import numpy as np

from reafference.logs.clock.grid import SAME_RATE, needs_resampling
from reafference.logs.limits import check_size
from reafference.logs.read import Log
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.holes import between, jumps, longest_steps
from reafference.numerics.recordings import recordings


def at_rate(log: Log, rate: float, n_before: int = 0) -> Log:
    """`log` at `rate` Hz. The new row of each file row depends on no later row of `log`.

    New rows lie on straight lines between the old. Where the rate falls by half or more, the old
    rows are first averaged over one new period, so that vibration does not alias. The first
    recording began `n_before` rows earlier.
    """
    if not needs_resampling(log.rate, rate):
        return log
    step = log.rate / rate
    check_size(int(len(log.values) / step), len(log.channels))
    positions, firsts = [], []
    for rows in recordings(len(log.values), log.groups):
        origin = rows.start or -n_before
        first, last = (
            ceil((rows.start - origin) / step),
            int((rows.stop - 1 - origin) / step + 1e-6),
        )
        positions.append(origin + step * np.arange(first, last + 1))
        firsts.append(np.full(len(positions[-1]), rows.start))
    position = np.concatenate(positions)
    whole = np.rint(position)
    position = np.where(np.abs(position - whole) < 1e-6 * max(1, step), whole, position)
    values, width = between(log.values, position, log.limits), int(step * (1 + SAME_RATE))
    if width > 1:
        means = _trailing_mean(log, position, np.concatenate(firsts), width)
        values = np.where(log.limits == 0, values, means)
    return replace(
        log,
        values=values,
        rate=rate,
        time=between(log.time, position),
        groups=log.groups[position.astype(np.intp)],
        notes=(*log.notes, f"Resampled from {log.rate:.4g} Hz to {rate:.4g} Hz."),
        file_rows=np.searchsorted(position, log.file_rows, "right") - 1,
    )


def _trailing_mean(log: Log, position: Floats, first: Ints, width: int) -> Floats:
    """The mean of the `width` rows up to each `position`, or the middle one where they jump."""
    total, jumped = np.zeros((len(position), len(log.channels))), np.zeros((1, 1), bool)
    limits, later = longest_steps(log.values, log.limits), None
    for back in range(width):
        now = between(log.values, np.maximum(position - back, first), limits)
        if later is not None:
            jumped = jumped | jumps(now, later, limits)
        total, later = total + now, now
    middle = log.values[np.maximum(position - (width - 1) / 2, first).astype(np.intp)]
    return np.where(jumped, middle, total / width)
