"""From a saved camera model and a recording to alarms, an animation and a page."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reafference.core.model_file import load
from reafference.errors import InputError
from reafference.files import atomic_write, output_kind, refuse_overwrite, require_replaceable
from reafference.forward.camera.watching import Watched
from reafference.forward.flow.model import FrozenFlow
from reafference.forward.frames import size_text, stacked, target_shape, wrong_units
from reafference.forward.motion.camera import MotionCamera
from reafference.forward.motion.model import FrozenMotion
from reafference.forward.page import apply as page
from reafference.forward.page.filmstrip import SensorMap
from reafference.forward.pairing.delay import MAX_DELAY, delay_curve
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.runs import Run, runs_of
from reafference.logs.results import write_csv
from reafference.logs.video.options import ReadOptions
from reafference.logs.video.read import Source, read_footage, require_same_rate
from reafference.numerics.arrays import Floats

# How each output that is no page begins.
_BEGINNINGS = {
    page.ALARMS: (b"frame,time,surprise,alarm,", b"frame,surprise,alarm,"),
    page.MAPS: (b"\x93NUMPY",),
    page.ANIMATION: (b"GIF8",),
}
_MOST_TYPICAL_VALUES = 2**21


def watch_file(
    model: Path,
    source: Source,
    folder: Path,
    options: ReadOptions,
    delay: int | None = None,
    force: bool = False,
) -> Watched:
    """Judge each frame at `delay`, or else at the model's, or else at an estimate."""
    camera = _load_camera(model)
    inputs = [path for path in (model, *source) if path and path.is_file()]
    refuse_overwrite([folder / name for name in page.OUTPUTS], inputs)
    _require_own_outputs(folder, force)
    options = options._replace(
        channels=options.channels or camera.command_names or None,
        camera=options.camera or camera.camera_name,
        sensors=options.sensors or camera.sensor_names,
    )
    footage = read_footage(source, options)
    require_same_rate(footage, camera.period, "the model")
    _require_same_view(camera.source_shape, footage)
    footage = footage.reduced(camera.frame_shape, grey=isinstance(camera, MotionCamera))
    count = int(np.clip(_MOST_TYPICAL_VALUES // np.prod(footage.frames.shape[1:]), 1, 400))
    typical = stacked(footage.frames, np.arange(min(count, len(footage.frames))))
    if problem := wrong_units(camera.usual_contrast, typical):
        raise InputError(f"{footage.name}: {problem}")

    camera, runs = _aligned(camera, footage, delay)
    watched = _watch(camera, runs, folder / page.MAPS)
    _write_alarms(watched, folder / page.ALARMS)
    maps = np.load(folder / page.MAPS, mmap_mode="r")
    animation, sections = page.draw_watched(watched, maps, SensorMap.of(typical, footage.positions))
    with atomic_write(folder / page.ANIMATION) as handle:
        handle.write(animation)
    page.write_watched_page(watched, sections, folder / page.PAGE)
    return watched


def _load_camera(path: Path) -> MotionCamera | FrozenFlow:
    """What `forward fit` saved, or a detector that was saved from Python."""
    model = load(path)
    if isinstance(model, FrozenMotion):
        return MotionCamera(model, source_shape=model.forward.frame_shape)
    if not isinstance(model, MotionCamera | FrozenFlow):
        raise InputError(
            f"{path} holds a {model.kind!r} model, with no motion detector. Make one with "
            "`reafference forward fit`, or save a fitted FlowForwardModel or MotionDetector."
        )
    return model


def _require_own_outputs(folder: Path, force: bool) -> None:
    """An array or an animation bears no mark of ours, so the page beside it must vouch for it."""
    report = folder / page.PAGE
    vouched = output_kind(report) == "page" and page.TITLE.encode() in _start_of(report)
    require_replaceable(report, "page" if vouched else None, force)
    for name, beginnings in _BEGINNINGS.items():
        ours = vouched and _start_of(folder / name).startswith(beginnings)
        require_replaceable(folder / name, None, force or ours)


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as handle:
        return handle.read(1000)


def _require_same_view(trained: tuple[int, ...], footage: Footage) -> None:
    """Frames of other proportions could be squeezed to fit, but they would show something else."""
    given = footage.source_shape
    pictures = len(trained) == len(given) == 2
    alike = (
        0.95 < (given[1] / given[0]) / (trained[1] / trained[0]) < 1 / 0.95
        if pictures
        else given == trained
    )
    if not alike:
        raise InputError(
            f"{footage.name} has frames of {size_text(given)}, but the model was fitted on "
            f"{size_text(trained)}{', which has other proportions' if pictures else ''}."
        )


def _aligned(
    camera: MotionCamera | FrozenFlow, footage: Footage, delay: int | None
) -> tuple[MotionCamera | FrozenFlow, list[Run]]:
    """The model, and runs whose commands come as long before their effect as it expects."""
    if footage.is_triplets:
        camera, delay = replace(camera, delay=0), 0
    elif delay is None and camera.delay is None:
        small = footage.reduced(target_shape(camera.frame_shape, None), grey=True)
        delay = delay_curve([small], MAX_DELAY).best()
    own = camera.delay or 0
    runs = runs_of([footage], 0 if delay is None else delay - own)
    if not any(len(run) > 1 + max(own, 0) for run in runs):
        raise InputError(
            f"No frame of {footage.name} has both a predecessor and the command that acted on it. "
            "Check the recording's length, and that frames and commands share a clock."
        )
    return camera, runs


def _watch(camera: MotionCamera | FrozenFlow, runs: list[Run], path: Path) -> Watched:
    """The maps go to their file as they come, so that memory does not follow their number."""
    shape = camera.stream().coarse_surprise.shape
    with atomic_write(path) as handle:

        def write_header(count: int) -> None:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, *shape)}
            handle.seek(0)
            np.lib.format.write_array_header_1_0(handle, header)  # Padded to let the count grow.

        def keep(surprise: Floats) -> None:
            handle.write(surprise.astype("<f4").tobytes())

        write_header(0)
        watched = Watched(camera, runs, keep)
        write_header(len(watched.rows))
    return watched


def _write_alarms(watched: Watched, path: Path) -> None:
    columns: dict[str, ArrayLike] = {"frame": watched.frames}
    if watched.times is not None:
        columns["time"] = watched.times
    columns |= {"surprise": watched.scores, "alarm": (watched.scores > 1).astype(int)}
    names = ("x", "y") if watched.places.shape[1] == 2 else ("sensor",)
    columns |= dict(zip(names, watched.places.T, strict=True))
    columns["outside_range"] = watched.outside.astype(int)
    columns["fault"] = [fault or "none" for fault in watched.faults]
    if watched.footage.episodes is not None:
        columns["episode"] = watched.footage.episodes[watched.rows]
    write_csv(path, columns.items())
