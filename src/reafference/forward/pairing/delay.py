"""How many frames pass before a command shows.

For each candidate delay, a cheap linear model per cell of command space predicts the change of a
few probe pixels. It sees each probe's most correlated pixels, which catch small moves, and the
frame's leading principal components, which catch large ones. No layout is assumed.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reafference.errors import InputError, require_counts
from reafference.forward.commands import as_commands
from reafference.forward.frames import Frame, frames_at, unit_series
from reafference.forward.pairing.footage import Footage
from reafference.numerics.arrays import Floats, Ints

# Many loggers store a command with the frame that it led to, which is a delay of -1.
EARLIEST = -2
FEWEST_TRANSITIONS, MOST_TRANSITIONS = 40, 3000
MOST_PIXELS = 4096
N_PROBES, N_NEIGHBOURS, N_COMPONENTS = 128, 8, 8
MOST_CELLS, SAMPLES_PER_CELL = 32, 60
N_BLOCKS = 8
# In samples: what a cell must see before it departs from the model that ignores the command.
RIDGE = 40.0

MAX_DELAY = 15


@dataclass(frozen=True, eq=False)
class DelayCurve:
    """Held-out error at each delay in frames, as a share of the error that ignores the command."""

    delays: Ints
    errors: Floats

    @property
    def is_clear(self) -> bool:
        """Whether the command helps at some delay, or one dip stands out from the scatter."""
        usual, least = np.median(self.errors), self.errors.min()
        scatter = 1.48 * np.median(np.abs(self.errors - usual))
        return bool(least <= 0.98 or usual - least > max(5 * scatter, 0.02))

    def best(self) -> int:
        """The middle of the deepest dip, with a warning if that is in doubt."""
        lowest, least = self.errors.argmin(), self.errors.min()
        level = min((np.median(self.errors) + least) / 2, self.errors[0], self.errors[-1])
        if level > least:
            # Smooth commands give a dip with a flat floor, whose lowest point is a matter of noise.
            dips = np.cumsum(self.errors >= level)
            depths = (level - self.errors).clip(0) * (dips == dips[lowest])
            delay = round(np.average(self.delays, weights=depths))
        else:
            delay = int(self.delays[lowest]) if self.is_clear else 0
        if not self.is_clear:
            warnings.warn(
                f"No delay from {self.delays[0]} to {self.delays[-1]} frames stands out clearly, "
                f"so {delay} is a guess. Check that frames and commands belong together.",
                stacklevel=2,
            )
        elif level == least:
            warnings.warn(
                f"The best delay, {delay} frames, is at the end of those tried. "
                "Check that frames and commands start together, or allow a longer delay.",
                stacklevel=2,
            )
        return delay


def check_delay(delay: object, max_delay: int) -> None:
    if delay == "auto":
        require_counts(max_delay=max_delay)
    elif not isinstance(delay, Integral):
        raise InputError(f'delay must be "auto" or a whole number of frames, not {delay!r}.')


def candidate_delays(run_length: float, max_delay: int) -> Ints:
    """Those that leave most of a typical run to compare them on."""
    return np.arange(EARLIEST, min(max_delay, max(int(run_length) // 3, 1)) + 1)


def delay_curve(footages: Sequence[Footage], max_delay: int) -> DelayCurve:
    """Score every delay up to `max_delay` on the same transitions."""
    lengths = np.concatenate([np.bincount(one.run_numbers)[one.run_numbers] for one in footages])
    delays = candidate_delays(np.median(lengths), max_delay)
    pairings = [[footage.pair(delay) for delay in delays] for footage in footages]
    common = [reduce(np.intersect1d, (rows for rows, _ in pairs)) for pairs in pairings]
    if (total := sum(map(len, common))) < FEWEST_TRANSITIONS:
        raise InputError(
            f"Estimating the delay takes {FEWEST_TRANSITIONS} transitions away from any gap or "
            f"end, and there are {total}. Record for longer, or give the delay."
        )
    # A random share, since a fixed stride could fall in step with periodic commands.
    rng = np.random.default_rng(0)
    chosen = [rows[rng.random(len(rows)) < MOST_TRANSITIONS / total] for rows in common]
    pixels = np.sort(rng.permutation(prod(footages[0].frames.shape[1:]))[:MOST_PIXELS])
    before, after, commands = list[Frame](), list[Frame](), []
    for footage, pairs, own in zip(footages, pairings, chosen, strict=True):
        before += (frame.ravel()[pixels] for frame in frames_at(footage.frames, own))
        after += (frame.ravel()[pixels] for frame in frames_at(footage.frames, own + 1))
        commands.append([given[rows.searchsorted(own)] for rows, given in pairs])
    n_cells = int(np.clip(len(before) // SAMPLES_PER_CELL, 4, MOST_CELLS))
    cells = _cells(np.concatenate(np.hstack(commands)), n_cells).reshape(len(delays), -1)
    features, change = _probe(np.array(before, np.float32), np.array(after, np.float32))
    return DelayCurve(delays, np.array([_held_out_error(features, change, c) for c in cells]))


def _cells(commands: NDArray[Any], n_cells: int) -> Ints:
    """A cell for each command: its label, or what halving the widest cell again and again gives."""
    if commands.dtype.kind not in "biuf":
        return np.unique(as_commands(commands), return_inverse=True)[1]
    vectors = as_commands(commands)
    vectors = _unit(vectors - vectors.mean(axis=0), axis=0)
    members = [np.arange(len(vectors))]
    spreads = [len(vectors) * vectors.var(axis=0)]
    while len(members) < n_cells and np.max(spreads) > 1e-9:
        widest, dim = np.unravel_index(np.argmax(spreads), np.shape(spreads))
        rows, _ = members.pop(widest), spreads.pop(widest)
        above = vectors[rows, dim] > vectors[rows, dim].mean()
        for part in (rows[above], rows[~above]):
            members.append(part)
            spreads.append(len(part) * vectors[part].var(axis=0))
    cells = np.empty(len(vectors), int)
    for cell, rows in enumerate(members):
        cells[rows] = cell
    return cells


def _probe(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Features (probes, samples, features), and the change that needs the command to explain."""
    centred = before - before.mean(axis=0)
    series = unit_series(before)
    probes = np.random.default_rng(0).permutation(before.shape[1])[:N_PROBES]
    neighbours = np.argsort(-series[probes] @ series.T, axis=1)[:, :N_NEIGHBOURS]
    local = centred.T[neighbours].astype(float)
    local[:, 1:] -= local[:, :1]
    components = np.linalg.svd(centred[:, probes], full_matrices=False).U[:, :N_COMPONENTS]
    shared = np.vstack([components.T, np.ones(len(before))])
    stacked = np.hstack([local, np.broadcast_to(shared, (len(probes), *shared.shape))])
    features = np.ascontiguousarray(_unit(stacked, axis=2).mT)
    change = (after[:, probes] - before[:, probes]).T[..., None].astype(float)
    gram = features.mT @ features + np.eye(features.shape[2])
    return features, change - features @ np.linalg.solve(gram, features.mT @ change)


def _held_out_error(features: Floats, change: Floats, cells: Ints) -> float:
    half = np.arange(len(cells)) * N_BLOCKS // len(cells) % 2
    ridge, gain = RIDGE * np.eye(features.shape[2]), 0.0
    for cell in np.unique(cells):
        moments = []
        for side in (0, 1):
            rows = np.flatnonzero((cells == cell) & (half == side))
            inputs = features[:, rows]
            moments.append((inputs.mT @ inputs, inputs.mT @ change[:, rows]))
        for (gram, cross), (test_gram, test_cross) in (moments, moments[::-1]):
            weights = np.linalg.solve(gram + ridge, cross)
            gain += float(np.vdot(weights, 2 * test_cross - test_gram @ weights))
    return 1 - gain / (float(np.vdot(change, change)) or 1.0)


def _unit(values: Floats, axis: int) -> Floats:
    """`values` with a mean square of one along `axis`, or zero where they are."""
    size = np.sqrt(np.mean(np.square(values), axis=axis, keepdims=True))
    return values / np.where(size > 0, size, 1)
