"""From a sequence of frames and commands to the transitions that forward models learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reafference.errors import InputError
from reafference.forward.frames import stacked
from reafference.forward.pairing.delay import MAX_DELAY, DelayCurve, check_delay, delay_curve
from reafference.forward.pairing.footage import Footage
from reafference.numerics.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Transitions:
    """Pairs of successive frames, each with the command that caused the change.

    Attributes
    ----------
    before, after : ndarray of shape (n, ...)
        Frames, in the type and shape given.
    commands : ndarray of shape (n,) or (n, dims)
    delay : int
        How many frames before `before` its command was given.
    rows : ndarray of shape (n,)
        The row of each `before` among the frames given; `after` is the next row.
    curve : DelayCurve or None
        The ``errors`` at the ``delays`` tried, if the delay was estimated.
    """

    before: NDArray[Any]
    after: NDArray[Any]
    commands: NDArray[Any]
    _: KW_ONLY
    delay: int = 0
    rows: Ints = field(default_factory=lambda: np.empty(0, int))
    curve: DelayCurve | None = None

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """Before, after and commands, so that ``model.fit(*t)`` works."""
        return iter((self.before, self.after, self.commands))

    def flat(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Before and after, with a row for each frame."""
        return self.before.reshape(len(self.before), -1), self.after.reshape(len(self.after), -1)

    def take(self, rows: Ints | Bools | slice) -> "Transitions":
        return Transitions(*(part[rows] for part in self))

    def thinned(self, most: int) -> "Transitions":
        """At most this many, evenly spread."""
        return self.take(slice(None, None, -(-len(self.before) // most)))


def transitions(
    frames: ArrayLike,
    commands: ArrayLike,
    delay: int | Literal["auto"] = "auto",
    groups: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    command_times: ArrayLike | None = None,
    max_delay: int = MAX_DELAY,
) -> Transitions:
    """Pair frame t and frame t + 1 with the command given at t − delay.

    Parameters
    ----------
    frames : array of shape (samples, pixels) or (samples, height, width)
    commands : array of shape (samples,) or (samples, dims)
        One label or vector per frame, or per entry of `command_times`.
    delay : int or "auto"
        Frames from a command to the change that it causes. "auto" takes the delay at which the
        commands best predict held-out changes.
    groups : array of shape (samples,), optional
        Each frame's recording. Nothing is paired across a change of group.
    times : array of shape (samples,), optional
        When each frame was taken. Nothing is paired across a missing frame or a jump.
    command_times : array, optional
        When each command was given, on the clock of `times`. A command holds until the next;
        continuous commands at twice the frame rate or more are averaged over each transition.
    max_delay : int
        The longest delay that "auto" tries, in frames.

    Examples
    --------
    A ring of 32 sensors turns by the command given three frames earlier:

    >>> rng = np.random.default_rng(0)
    >>> commands = rng.integers(-1, 2, 500)
    >>> angle = np.cumsum(np.roll(commands, 1 + 3))
    >>> world = np.convolve(rng.normal(size=203), np.ones(4), "valid")
    >>> frames = world[(angle[:, None] + np.arange(32)) % 200]
    >>> t = transitions(frames, commands)
    >>> t.delay, t.before.shape
    (3, (496, 32))
    """
    check_delay(delay, max_delay)
    whole = Footage.of_arrays(np.asarray(frames), commands, groups, times, command_times)
    return pair_footages([whole], delay, max_delay)


def pair_footages(
    footages: Sequence[Footage], delay: int | Literal["auto"] = "auto", max_delay: int = MAX_DELAY
) -> Transitions:
    """The transitions of several inputs, in memory. Their rows are counted one after another."""
    curve = None
    if footages[0].is_triplets:
        delay = 0
    elif delay == "auto":
        curve = delay_curve(footages, max_delay)
        delay = curve.best()
    rows, given = zip(*(footage.pair(delay) for footage in footages), strict=True)
    starts = np.cumsum([0, *(len(footage.frames) for footage in footages)])
    all_rows = np.concatenate([own + start for own, start in zip(rows, starts, strict=False)])
    if not len(all_rows):
        raise InputError(
            f"At a delay of {delay}, no two successive frames of the {starts[-1]} have a command. "
            "Check the recording's length, and that frames and commands share a clock."
        )
    used = [(one.frames, own) for one, own in zip(footages, rows, strict=True) if len(own)]
    sides = ([stacked(frames, own + step) for frames, own in used] for step in (0, 1))
    before, after = (np.concatenate(parts) if parts[1:] else parts[0] for parts in sides)
    commands = np.concatenate(given)
    return Transitions(before, after, commands, delay=int(delay), rows=all_rows, curve=curve)
