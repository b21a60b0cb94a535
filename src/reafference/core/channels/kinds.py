"""The kinds of channel, as a model keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from reafference.core.frozen import Frozen
from reafference.errors import InputError
from reafference.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from reafference.core.corpus import Corpus
    from reafference.core.stage import Stage


def is_plant(rate: float | None) -> bool:
    """So slow a log is of a process, whose temperatures and voltages are what is watched."""
    return rate is not None and rate <= 5


def rest_rows(rate: float | None) -> int:
    """A value that is repeated for this long is at rest, not just sampled a little more slowly."""
    return max(round(0.15 * (rate or 0)), 8)


def calm_rows(rate: float | None) -> int:
    """A robot whose sensors keep to a narrow range for this long stands still."""
    return max(round(0.4 * (rate or 0)), 3)


class Kind(StrEnum):
    """Only a sensor has a usual level. Of the next three, only the changes mean something."""

    SENSOR = "sensor"
    ANGLE = "angle"  # Or a counter: anything that wraps.
    QUATERNION = "quaternion"
    DRIFTING = "drifting"
    STEPPING = "stepping"
    HELD = "held"  # Updated at even intervals, far less often than the rows come.
    CONSTANT = "constant"


@dataclass(frozen=True, eq=False)
class Kinds(Frozen, kind="kinds"):
    """What training showed each channel to be.

    Attributes
    ----------
    each : tuple of Kind
    periods, lows : (n_channels,)
        A channel that wraps lies in ``[low, low + period)``. The period is 0 for the others, and
        `low` is NaN unless the channel was seen to wrap. A held channel may wrap too.
    quaternions : (n_quaternions, 4) int
        The columns of each.
    orientations : (n_quaternions, 4)
        Of q and −q, a recording begins with the one that is nearer to this.
    marks : (n_channels,)
        The value, such as −9999, that stands for a missing sample; NaN for none.
    limits : (2, n_channels)
        A few samples in a row beyond these were a glitch in training.
    resolution : (n_channels,)
        The smallest change.
    longest_still : (n_channels,) int
        The most rows for which a value was repeated.
    stopping_pace : (2, n_channels)
        About the largest step that was followed by `rest_rows` of one value: any but 0, and 0.
    dead_band : (n_channels,)
        Smaller magnitudes than this read as 0.
    narrowest : (n_channels,)
        The smallest range within `calm_rows`.
    anchored : (n_channels,) bool
        The sensors that surely have a usual level. Any other may be a heading or a position that
        stayed put in training.
    has_accelerometer : bool
    """

    each: tuple[Kind, ...]
    periods: Floats
    lows: Floats
    quaternions: Ints
    orientations: Floats
    marks: Floats
    limits: Floats
    resolution: Floats
    longest_still: Ints
    stopping_pace: Floats
    dead_band: Floats
    narrowest: Floats
    anchored: Bools
    has_accelerometer: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "each", tuple(map(Kind, self.each)))
        figures = (self.periods, self.lows, self.marks, self.resolution, self.longest_still)
        if any(values.shape != (len(self.each),) for values in figures):
            raise InputError(f"The kinds must describe {len(self.each)} channels throughout.")

    @classmethod
    def sensors(cls, n_channels: int) -> "Kinds":
        """Plain sensors, of which nothing more is known."""
        return cls(
            each=(Kind.SENSOR,) * n_channels,
            periods=np.zeros(n_channels),
            lows=np.full(n_channels, np.nan),
            quaternions=np.zeros((0, 4), np.int64),
            orientations=np.zeros((0, 4)),
            marks=np.full(n_channels, np.nan),
            limits=np.full((2, n_channels), [[-np.inf], [np.inf]]),
            resolution=np.zeros(n_channels),
            longest_still=np.zeros(n_channels, np.int64),
            stopping_pace=np.zeros((2, n_channels)),
            dead_band=np.zeros(n_channels),
            narrowest=np.zeros(n_channels),
            anchored=np.ones(n_channels, bool),
        )

    def are(self, *kinds: Kind) -> Bools:
        """Which channels are of one of these `kinds`."""
        return np.array([kind in kinds for kind in self.each])

    @property
    def has_glitches(self) -> Bools:
        return np.isfinite(self.limits).any(axis=0) | ~np.isnan(self.marks)

    def prepare(self, corpus: "Corpus") -> "Corpus":
        """`corpus` as a fit needs it: glitches filled in, signs continuous and angles unwrapped."""
        from reafference.core.channels.prepare import prepare  # Running a model needs no corpus.

        return prepare(self, corpus)

    def before(self) -> list["Stage"]:
        """The stages that do for a running model what `prepare` does, but for the unwrapping."""
        from reafference.core.channels import stages as fixes  # Finding kinds needs no numba.

        n, marked = len(self.each), np.flatnonzero(~np.isnan(self.marks))
        stages: list[Stage] = []
        if len(marked):
            stages.append(fixes.MissingMarks(n, marked, self.marks[marked]))
        if len(self.quaternions):
            stages.append(fixes.QuaternionSigns(n, self.quaternions, self.orientations))
        return stages

    def after(self, columns: Sequence[int | None]) -> list["Stage"]:
        """The stages that wrap outputs into the ranges of their channels, where they have one."""
        from reafference.core.channels.stages import Wrap

        ranges = {
            output: (self.lows[column], self.lows[column] + self.periods[column])
            for output, column in enumerate(columns)
            if column is not None and not np.isnan(self.lows[column])
        }
        if not ranges:
            return []
        return [Wrap(len(columns), np.array(list(ranges)), np.array(list(ranges.values())))]

    def describe(self) -> list[str]:
        """Each channel's kind, in words.

        >>> from dataclasses import replace
        >>> replace(Kinds.sensors(2), marks=np.array([np.nan, -9999])).describe()
        ['sensor', 'sensor, -9999 for missing']
        """
        texts = []
        for kind, period, low, mark, has_glitches in zip(
            self.each, self.periods, self.lows, self.marks, self.has_glitches, strict=True
        ):
            words = [str(kind)]
            if period and np.isnan(low):
                words.append(f"period {_number(period)}")
            elif period:
                words.append(f"wraps from {_number(low)} to {_number(low + period)}")
            if has_glitches:
                words.append("glitches" if np.isnan(mark) else f"{_number(mark)} for missing")
            texts.append(", ".join(words))
        return texts


def _number(value: float) -> str:
    of_pi = {-np.pi: "-pi", np.pi: "pi", 2 * np.pi: "2 pi"}
    return of_pi.get(value, f"{value:.0f}" if 1000 < abs(value) < 1e12 else f"{value:.4g}")
