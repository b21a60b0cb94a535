"""From stamps to evenly spaced samples: the rate, the dropouts and the recordings.

A stamp says when a sample arrived, which is often later than it was taken. So samples keep their
order and their values, and a long step counts as a dropout only if no later samples make up for it.
"""

from typing import NamedTuple

import numpy as np

from reafference.core.channels.kinds import Kind
from reafference.core.inputs import Inputs
from reafference.errors import InputError
from reafference.logs.limits import check_size
from reafference.numerics.arrays import Floats, Ints
from reafference.wording import counted

LONGEST_FILL_SECONDS = 0.25
_LONGEST_BURST_SECONDS = 1.25
_PROBE_ROWS = 2**16
SAME_RATE = 0.01


class Grid(NamedTuple):
    """Evenly spaced rows.

    `position` is the place of each among the stamps: fractional where it lies between two, and
    None if the rows are the stamps' own. `starts` holds the first row of each later recording.
    `uneven` stamps fit no grid, and were resampled to their mean rate.
    """

    rate: float
    position: Floats | None
    starts: Ints
    notes: list[str]
    uneven: bool = False


def middle(values: Floats | Ints) -> float:
    """The upper median, which is quicker to find than the median."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else np.nan


def longest_fill(rate: float) -> int:
    """The most samples in a row that are filled in. A longer gap starts a new recording."""
    return max(5, int(LONGEST_FILL_SECONDS * rate))


def jump_limits(inputs: Inputs) -> Floats:
    """For each channel, the step that is no movement, so that nothing is interpolated across it."""
    if not (kinds := inputs.kinds):
        return np.full(len(inputs.mean), np.nan)
    limits = np.where(kinds.periods > 0, kinds.periods / 2, np.inf)
    limits[kinds.quaternions] = 0.5
    limits[kinds.are(Kind.STEPPING, Kind.HELD)] = 0
    return np.fmin(limits, np.abs(kinds.marks - inputs.mean) / 2)


def needs_resampling(rate: float, wanted: float) -> bool:
    return abs(rate / wanted - 1) > SAME_RATE


def find_grid(stamps: Floats) -> Grid:
    """`stamps` are finite and in seconds.

    Examples
    --------
    >>> grid = find_grid(np.delete(np.arange(100) / 50, [3, 4]))
    >>> grid.rate, grid.position[:7].round(2).tolist()
    (50.0, [0.0, 1.0, 2.0, 2.33, 2.67, 3.0, 4.0])
    """
    step = (stamps[-1] - stamps[0]) / max(1, len(stamps) - 1)
    if step > 1e-12 and not len(_odd_steps(stamps, step * (1 - 1e-6), step * (1 + 1e-6), 1)):
        return Grid(_simplest(1 / step, 1e-7), None, np.arange(0), [])
    # Sixteen unbroken stretches are enough for the statistics of a long log.
    parts = np.array_split(stamps, 16) if len(stamps) > _PROBE_ROWS else [stamps]
    probe = np.concatenate([np.diff(part[: _PROBE_ROWS // len(parts)]) for part in parts])
    probe = probe if np.sum(probe > 0) > 99 else np.diff(stamps)
    if not len(forward := np.sort(probe[probe > 1e-12])):
        raise InputError("Its clock does not advance. Give --time none and the --rate.")
    jump = max(2 * _LONGEST_BURST_SECONDS, 10 * forward[(len(forward) - 1) // 2])
    period = _first_period(probe[(-5.5 * forward[len(forward) * 3 // 4] < probe) & (probe < jump)])
    period = max(period, 1e-12)
    odd = _odd_steps(stamps, 0, 1.5 * period, len(stamps))
    odd_steps = stamps[odd + 1] - stamps[odd]
    is_jump = (odd_steps > jump) | (odd_steps < -5.5 * period)
    jumps, late = odd[is_jump], odd[~is_jump & (odd_steps > 0)]

    def slots(rows: Ints) -> Ints:
        return rows + np.append(0, np.cumsum(missing))[np.searchsorted(late, rows)]

    # Of a burst, only the first stamp says anything new.
    some = np.arange(1, len(stamps), len(stamps) // _PROBE_ROWS | 1)
    some = np.union1d(some, late + 1) if len(late) else some
    some = some[stamps[some] - stamps[some - 1] > 0.5 * period]
    for _ in range(2 if len(late) else 1):  # A better period counts dropouts better, and so on.
        missing = count_missing(stamps, jumps, late, period)
        too_long, bursts = missing > longest_fill(1 / period), late[missing == 0]
        starts, missing[too_long] = np.sort(np.append(jumps, late[too_long])) + 1, 0
        recording = starts.searchsorted(some, "right")
        period, error = _slope(slots(some), stamps[some], recording, period)

    notes = []
    if n_back := len(odd) - len(jumps) - len(late):
        notes.append(f"Kept the file's order where {counted(n_back, 'stamp')} step slightly back.")
    if len(starts):
        n_gaps = int(np.sum(stamps[starts] > stamps[starts - 1]))
        kinds = {"gap": n_gaps, "backward jump": len(starts) - n_gaps}
        causes = " and ".join(counted(n, kind) for kind, n in kinds.items() if n)
        notes.append(f"Split into {len(starts) + 1:,} recordings at {causes} in the clock.")
    # The least delay in each window stays level, unless the rate itself changes.
    pause = middle(stamps[bursts + 1] - stamps[bursts]) / period if len(bursts) else 0
    window = int(max(50, min(10 * pause, max(len(stamps) / 10, 2 * pause))))
    stride = max(window, len(stamps) * window // _PROBE_ROWS)
    firsts = np.arange(0, len(stamps) - window + 1, stride)
    rows = firsts[:, None] + np.arange(window)
    delay = (stamps[rows] / period - slots(rows)).min(axis=1)
    within = starts.searchsorted(firsts[:-1], "right") == starts.searchsorted(rows[1:, -1], "right")
    drift = np.abs(np.diff(delay) / np.diff(slots(firsts)))[within]
    n_filled, steps = int(missing.sum()), probe / period
    on_a_grid = np.mean(abs(steps - steps.round()) < 0.2) > 0.7
    drifts = np.sum(drift > 0.15) > max(1, 0.05 * len(drift))
    if drifts or (not on_a_grid and (n_filled > len(stamps) / 4 or _runs_free(steps))):
        return _resampled(stamps, starts, notes)
    rate = _simplest(1 / period, min(4 * error / period + 1e-7, 2e-3))
    if not n_filled:
        return Grid(rate, None, starts, notes)
    check_size(len(stamps) + n_filled, 1)
    notes.append(f"Filled {counted(n_filled, 'sample')} in {counted(sum(missing > 0), 'dropout')}.")
    rows = np.arange(len(stamps))
    position = np.interp(np.arange(len(stamps) + n_filled), slots(rows), rows)
    return Grid(rate, position, slots(starts), notes)


def _runs_free(steps: Floats) -> bool:
    """Whether each turn of a loop takes as long as it takes, so that the steps are independent."""
    if len(steps := steps[(steps >= 0) & (steps < 10)]) < 100 or middle(steps) < steps.mean() / 2:
        return False
    # Late stamps are made up for, so their delay does not wander like a random walk.
    wanders = np.convolve(steps, np.ones(16), "valid").var() > 6 * steps.var()
    # Dropouts make it wander too, but jitter between them still has a correlation of −0.5.
    slips = np.minimum(steps, 1.5) - np.minimum(steps, 1.5).mean()
    return bool(wanders and slips[1:] @ slips[:-1] > -0.15 * (slips @ slips))


def _slope(slots: Ints, stamps: Floats, recording: Ints, period: float) -> tuple[float, float]:
    """Of stamp against slot within recordings, or else `period`, and its standard error."""
    first = np.flatnonzero(np.diff(recording, prepend=-1))
    sizes = np.diff(first, append=len(slots))
    both = np.array([slots, stamps])
    both -= both[:, first].repeat(sizes, axis=1)
    slot, stamp = both - (np.add.reduceat(both, first, axis=1) / sizes).repeat(sizes, axis=1)
    if (product := slot @ stamp) <= 0:
        return period, 0.0
    period = float(product / (slot @ slot))
    return period, np.sqrt(np.mean((stamp - period * slot) ** 2) / (slot @ slot))


def _odd_steps(stamps: Floats, shortest: float, longest: float, enough: int) -> Ints:
    """The rows after which time steps by less or by more. Piecewise, to stay in cache."""
    found = []
    for start in range(0, len(stamps) - 1, _PROBE_ROWS):
        steps = np.diff(stamps[start : start + _PROBE_ROWS + 1])
        found.append(start + np.flatnonzero((steps < shortest) | (steps > longest)))
        if len(found[-1]) >= enough:
            break
    return np.concatenate(found)


def _first_period(steps: Floats) -> float:
    """The usual step, or the mean one where stamps are coarse or come in bursts."""
    median = middle(steps)
    usual = np.abs(steps - median) <= 0.55 * median
    mean = float(steps.mean() if steps.sum() > 0 else steps.max())
    if median <= 0 or usual.mean() < 0.55:
        return mean
    pauses = steps[steps > 1.55 * median]
    if len(pauses) >= 3 and (share := steps[usual].sum() / np.abs(steps).sum()) < 0.72:
        pause = middle(pauses)
        # Chance dropouts make the time for many rows wander; bursts keep it within one pause.
        stamps, n_rows = np.cumsum(steps), min(256, len(steps) // 3)
        low, high = np.quantile(stamps[n_rows:] - stamps[:-n_rows], [0.1, 0.9])
        steady = high - low <= 1.5 * pause and pause <= LONGEST_FILL_SECONDS
        if steady or (share < 0.25 and pause <= _LONGEST_BURST_SECONDS):
            return mean
    return float(steps[usual].mean())


def count_missing(stamps: Floats, jumps: Ints, late: Ints, period: float) -> Ints:
    """Samples lost in each `late` step: by how much all stamps after it lag all those before."""
    if not len(late):
        return late
    excess = np.diff(stamps) / period - 1
    excess[jumps] = 0
    lag = np.concatenate([[0], np.cumsum(excess), [0]])
    reach = (2 * excess[late]).astype(int) + 8
    first, after = np.maximum(late + 1 - reach, 0), late + 1
    last = np.minimum(after + reach, len(stamps))
    highest_before = np.maximum.reduceat(lag, np.column_stack([first, after]).ravel())[::2]
    lowest_after = np.minimum.reduceat(lag, np.column_stack([after, last]).ravel())[::2]
    lasting = lowest_after - highest_before
    # Within bursts `lasting` is short by one burst and `excess` is long by one.
    return np.where(lasting > 0.5, np.rint((lasting + excess[late]) / 2), 0).astype(int)


def _resampled(stamps: Floats, starts: Ints, notes: list[str]) -> Grid:
    recordings = [np.maximum.accumulate(part - part[0]) for part in np.split(stamps, starts)]
    rate = _simplest((len(stamps) - len(recordings)) / sum(part[-1] for part in recordings), 1e-3)
    positions = []
    for first, part in zip([0, *starts], recordings, strict=True):
        times = np.arange(1, int(part[-1] * rate) + 1) / rate
        positions.append(first + np.append(0, np.interp(times, part, np.arange(len(part)))))
    notes.append(f"The samples are unevenly spaced, and were resampled to their mean {rate:g} Hz.")
    starts = np.cumsum(list(map(len, positions)))[:-1]
    return Grid(rate, np.concatenate(positions), starts, notes, uneven=True)


def _simplest(value: float, tolerance: float) -> float:
    """The number with the fewest digits within a relative `tolerance` of `value`."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(number for number in rounded if abs(number - value) <= tolerance * value)
