"""What the user may say about a recording, and how that chooses among its parts."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from reafference.errors import InputError
from reafference.wording import listed


class ReadOptions(NamedTuple):
    """The command columns, the frames a second, the log's time at the first frame, and which
    camera, columns or episodes make the frames.
    """

    channels: Sequence[str] | None = None
    fps: float | None = None
    start: float | None = None
    camera: str | None = None
    sensors: Sequence[str] | None = None
    episodes: Sequence[int] | None = None


def choose_camera(cameras: Sequence[str], wanted: str | None) -> tuple[str, list[str]]:
    """The camera whose name is or holds the `wanted` one, or else the first; and a note on it."""
    cameras = sorted(cameras, key=lambda camera: "depth" in camera.lower())
    if not cameras:
        raise InputError("It holds no camera.")
    if wanted is None:
        others = f"Read the camera {cameras[0]}. --camera chooses another: {listed(cameras[1:])}."
        return cameras[0], [others] if cameras[1:] else []
    found = [one for one in cameras if one == wanted] or [one for one in cameras if wanted in one]
    if len(found) != 1:
        raise InputError(
            f"It has no single camera {wanted!r}. Choose with --camera: {listed(cameras, 20)}."
        )
    return found[0], []


def choose_names(names: Sequence[str], wanted: Sequence[str], name: object) -> list[str]:
    """The `names` that `wanted` gives in full, or by patterns with a star."""
    chosen = []
    for one in wanted:
        found = [one] if one in names else [other for other in names if fnmatchcase(other, one)]
        if not found:
            raise InputError(f"{name} has no command {one!r}. It has {listed(names, 60)}.")
        chosen += found
    return list(dict.fromkeys(chosen))
