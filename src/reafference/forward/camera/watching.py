"""Running a camera's model over a whole recording."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reafference.forward.flow.model import FrozenFlow
from reafference.forward.frames import Frame
from reafference.forward.motion.camera import Camera
from reafference.forward.motion.model import ignoring_range
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.runs import Run, played
from reafference.numerics.arrays import Bools, Floats, Ints
from reafference.report.table import Table
from reafference.wording import counted

MOST_EVENTS_LISTED = 20
# Alarms with no more calm frames than this between them are one event.
EVENT_GAP = 2
# Frames that a stream sees before those whose predictions are shown.
WARM_UP = 20


@dataclass(frozen=True, eq=False)
class Watched:
    """What the model made of each judged frame.

    `rows` are the frames' places in the footage, `scores` their highest surprise, and `places`
    where that was: an x and a y in the model's pixels, or a sensor. `faults` are empty or name
    what was wrong with the camera, and `outside` marks commands far from any in training.
    """

    camera: Camera | FrozenFlow
    footage: Footage
    runs: list[Run]
    rows: Ints
    scores: Floats
    places: Ints
    faults: list[str]
    outside: Bools

    @classmethod
    def of(
        cls, camera: Camera | FrozenFlow, runs: list[Run], keep_map: Callable[[Floats], object]
    ) -> "Watched":
        """Judge all `runs` of one footage. `keep_map` gets each map of surprise in turn."""
        judged = []
        with ignoring_range():
            for run, frames in played(runs):
                stream, outside = camera.stream(), camera.outside(run.commands)
                for age, (frame, command) in enumerate(zip(frames, run.commands, strict=True)):
                    stream.step(frame, command)
                    if stream.judged:
                        keep_map(found := stream.coarse_surprise)
                        cell = np.add(np.unravel_index(found.argmax(), found.shape), 0.5)
                        place = (cell * camera.frame_shape / found.shape).astype(int)[::-1]
                        acting = np.clip(age - 1 - (camera.delay or 0), 0, age)
                        judged.append(
                            (
                                run.start + age,
                                found.max(),
                                place,
                                stream.fault or "",
                                outside[acting],
                            )
                        )
        rows, scores, places, faults, far = zip(*judged, strict=True)
        return cls(
            camera,
            runs[0].footage,
            runs,
            np.array(rows),
            np.array(scores),
            np.array(places),
            list(faults),
            np.array(far),
        )

    @cached_property
    def frames(self) -> Ints:
        """The number of each judged frame, or of each triplet, from 0."""
        return self.rows // 2 if self.footage.is_triplets else self.rows

    @cached_property
    def times(self) -> Floats | None:
        return None if self.footage.times is None else self.footage.times[self.rows]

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
            text += f" The camera was {fault} in {self.faults.count(fault):,}."
        if not self.footage.is_triplets:
            text += f" Not judged, at a start or a gap: {len(self.footage.frames) - n_judged:,}."
        if self.outside.any():
            text += f" With a command far outside the training range: {self.outside.sum():,}."
        if n_alarms - sum(map(bool, self.faults)) > n_judged / 3 > 10:
            text += (
                " So many suggest that the commands do not match the frames: check that the log "
                "is this recording's, starts with it, and has the units of training."
            )
        return text

    @property
    def table(self) -> Table:
        strongest = sorted(self.events, key=lambda rows: -self.scores[rows].max())
        rows = [
            [
                int(self.frames[event[0]]),
                int(self.frames[event[-1]]),
                None if self.times is None else f"{self.times[event[0]]:.2f}",
                float(self.scores[event].max()),
                f"{fault} camera"
                if (fault := max(self.faults[at] for at in event))
                else "outside motion",
            ]
            for event in sorted(strongest[:MOST_EVENTS_LISTED], key=lambda rows: rows[0])
        ]
        note = (
            f"The {len(rows)} strongest of {len(strongest)}." if len(rows) < len(strongest) else ""
        )
        return Table(
            ["First frame", "Last frame", "Time", "Peak surprise", "Cause"], rows, note=note
        )

    def replayed(self, entries: Ints) -> Iterator[tuple[Frame, Floats]]:
        """The frame of each of the rising `entries`, and what was predicted for it."""
        wanted, parts = self.rows[entries], []
        for run in self.runs:
            own = wanted[(wanted > run.start) & (wanted < run.start + len(run))] - run.start
            for near in np.split(own, np.flatnonzero(np.diff(own) > WARM_UP) + 1):
                if len(near):
                    parts.append(run.part(max(near[0] - WARM_UP, 0), near[-1] + 1))
        shown = set(wanted.tolist())
        for run, frames in played(parts):
            stream, predicted = self.camera.stream(), None
            for row, (frame, command) in enumerate(
                zip(frames, run.commands, strict=True), run.start
            ):
                if row in shown and predicted is not None:
                    yield frame, predicted
                with ignoring_range():
                    predicted = stream.step(frame, command)
