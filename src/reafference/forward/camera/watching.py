"""Running a camera's model over a whole recording."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from reafference.forward.flow.model import FrozenFlow
from reafference.forward.frames import Frame
from reafference.forward.motion.camera import MotionCamera
from reafference.forward.pairing.runs import Run, played
from reafference.forward.sparse.actions import ignoring_range
from reafference.numerics.arrays import Floats, Ints
from reafference.report.table import Table
from reafference.wording import counted

MOST_EVENTS_LISTED = 20
# Alarms with no more calm frames than this between them are one event.
EVENT_GAP = 2
# Frames that a stream sees before those whose predictions are shown.
WARM_UP = 20


class Watched:
    """What a model made of each judged frame in the `runs` of one footage.

    `keep_map` gets each map of surprise in turn. `rows` are the frames' places in the footage,
    `scores` their highest surprise, and `places` where that was: x and y in the model's pixels,
    or a sensor. `faults` are empty or name what was wrong with the camera, and `outside` marks
    commands far from any in training.
    """

    def __init__(
        self,
        camera: MotionCamera | FrozenFlow,
        runs: list[Run],
        keep_map: Callable[[Floats], object],
    ) -> None:
        self.camera, self.runs, self.footage, judged = camera, runs, runs[0].footage, []
        for run, frames in played(runs):
            stream, outside = camera.stream(), camera.outside(run.commands)
            with ignoring_range():
                for age, _ in enumerate(map(stream.step, frames, run.commands)):
                    if stream.judged:
                        keep_map(found := stream.coarse_surprise)
                        cell = np.add(np.unravel_index(found.argmax(), found.shape), 0.5)
                        place = (cell * camera.frame_shape / found.shape).astype(int)[::-1]
                        far = outside[np.clip(age - 1 - (camera.delay or 0), 0, age)]
                        judged.append(
                            (run.start + age, found.max(), place, stream.fault or "", far)
                        )
        columns = map(np.array, zip(*judged, strict=True))
        self.rows, self.scores, self.places, self.faults, self.outside = columns
        #: The number of each judged frame, or of each triplet, from 0.
        self.frames = self.rows // 2 if self.footage.is_triplets else self.rows
        self.times = None if self.footage.times is None else self.footage.times[self.rows]

    @cached_property
    def events(self) -> list[Ints]:
        """The alarmed entries of each event."""
        alarmed = np.flatnonzero(self.scores > 1)
        breaks = np.flatnonzero(np.diff(self.frames[alarmed]) > EVENT_GAP + 1) + 1
        return np.split(alarmed, breaks) if len(alarmed) else []

    @property
    def verdict(self) -> str:
        n_alarms, n_judged = int((self.scores > 1).sum()), len(self.scores)
        text = f"{n_alarms:,} of {n_judged:,} frames raised an alarm"
        text += f", in {counted(len(self.events), 'event')}." if self.events else "."
        for fault in sorted(set(self.faults) - {""}):
            text += f" The camera was {fault} in {(self.faults == fault).sum():,}."
        if not self.footage.is_triplets:
            text += f" Not judged, at a start or a gap: {len(self.footage.frames) - n_judged:,}."
        if self.outside.any():
            text += f" With a command far outside the training range: {self.outside.sum():,}."
        if n_alarms - np.count_nonzero(self.faults) > n_judged / 3 > 10:
            text += (
                " So many suggest that the commands do not match the frames: check that the log "
                "is this recording's, starts with it, and has the units of training."
            )
        return text

    @property
    def table(self) -> Table:
        strongest, rows = sorted(self.events, key=lambda event: -self.scores[event].max()), []
        for event in sorted(strongest[:MOST_EVENTS_LISTED], key=min):
            time = None if self.times is None else f"{self.times[event[0]]:.2f}"
            if self.footage.episodes is not None:
                time = f"{time} in episode {self.footage.episodes[self.rows[event[0]]]}"
            cause = f"{fault} camera" if (fault := max(self.faults[event])) else "outside motion"
            peak = float(self.scores[event].max())
            rows.append([*self.frames[event[[0, -1]]].tolist(), time, peak, cause])
        note = f"The {len(rows)} strongest of {len(strongest)}." if strongest[len(rows) :] else ""
        header = ["First frame", "Last frame", "Time", "Peak surprise", "Cause"]
        return Table(header, rows, note=note)

    def replayed(self, entries: Ints) -> Iterator[tuple[Frame, Floats]]:
        """The frame of each of the rising `entries`, and what was predicted for it."""
        wanted, parts = self.rows[entries], []
        for run in self.runs:
            own = wanted[(wanted > run.start) & (wanted < run.start + len(run))] - run.start
            for near in np.split(own, np.flatnonzero(np.diff(own) > WARM_UP) + 1):
                if len(near):
                    parts.append(run.part(max(near[0] - WARM_UP, 0), near[-1] + 1))
        for run, frames in played(parts):
            stream = self.camera.stream()
            for age, (before, after) in enumerate(pairwise(frames)):
                with ignoring_range():
                    predicted = stream.step(before, run.commands[age])
                if run.start + age + 1 in wanted:
                    yield after, predicted
