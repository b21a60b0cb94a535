"""Runs of successive frames, and reading many of them in one pass over each file."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from reafference.forward.frames import Frame, frames_at
from reafference.forward.pairing.footage import Footage
from reafference.numerics.arrays import Bools

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Run:
    """Frames from row `start` on, with no gap between them, and the command logged with each."""

    footage: Footage
    start: int
    commands: NDArray[Any]

    def __len__(self) -> int:
        return len(self.commands)

    def part(self, start: int, stop: int) -> "Run":
        return Run(self.footage, self.start + start, self.commands[start:stop])


def runs_of(footages: Sequence[Footage], shift: int = 0) -> list[Run]:
    """All runs of two frames or more. With a `shift`, each frame gets an earlier one's command."""
    runs = []
    for footage in footages:
        rows, commands = footage.pair(shift)
        next_rows, next_commands = footage.pair(shift - 1)
        for own in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) > 1) + 1):
            if len(own):
                # A run's last frame has no successor, but may well have a command.
                place = next_rows.searchsorted(rows[own[-1]])
                known = place < len(next_rows) and next_rows[place] == rows[own[-1]]
                last = next_commands[[place]] if known else commands[own[-1:]]
                runs.append(Run(footage, int(rows[own[0]]), np.concatenate([commands[own], last])))
    return runs


def excerpt(runs: Sequence[Run], most: int, piece: int = 250) -> list[Run]:
    """`runs`, or evenly spread pieces of them that hold about the `most` transitions allowed."""
    total = sum(len(run) - 1 for run in runs)
    if total <= most:
        return list(runs)
    pieces = [
        run.part(start, start + piece + 1)
        for run in runs
        for start in range(0, len(run) - 1, piece)
    ]
    return spread(pieces, max(len(pieces) * most // total, 1))


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` of the items, evenly from first to last."""
    return [items[place] for place in np.unique(np.linspace(0, len(items) - 1, count).astype(int))]


def parts_of(runs: Sequence[Run], chosen: Bools) -> list[Run]:
    """The stretches of `runs` whose transitions are `chosen`."""
    parts, ends = [], np.cumsum([len(run) - 1 for run in runs])
    for run, own in zip(runs, np.split(chosen, ends), strict=False):
        edges = np.flatnonzero(np.diff(np.r_[False, own, False]))
        parts += [run.part(start, stop + 1) for start, stop in edges.reshape(-1, 2)]
    return parts


def played(runs: Sequence[Run]) -> Iterator[tuple[Run, Iterator[Frame]]]:
    """Each run with its frames. The runs are in order, and may share one frame with the next."""
    for footage, group in groupby(runs, lambda run: run.footage):
        own = list(group)
        rows = np.unique(np.concatenate([run.start + np.arange(len(run)) for run in own]))
        latest: deque[Frame] = deque(maxlen=1)
        source, end = _remembering(frames_at(footage.frames, rows), latest), 0
        for run in own:
            frames = islice(chain(list(latest) if run.start < end else [], source), len(run))
            yield run, frames
            deque(frames, maxlen=0)
            end = run.start + len(run)


def _remembering(frames: Iterator[Frame], latest: deque[Frame]) -> Iterator[Frame]:
    for frame in frames:
        latest.append(frame)
        yield frame
