"""Frames from image files and videos."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from reafference.errors import InputError, import_extra
from reafference.forward.frames import Frame, LazyFrames, size_text
from reafference.numerics.arrays import Floats, Ints

IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")

# A container starts its clock where it likes. Only a Unix time says anything about a log's.
EARLIEST_UNIX_TIME = 1e8
# In seconds ahead. A seek decodes again from the last key frame.
WORTH_SEEKING = 3.0


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_ENDINGS and not path.name.startswith(".")


def open_folder(folder: Path) -> tuple[LazyFrames, Floats | None]:
    """A folder's images in the order of their names, and the numbers in those, if they have any."""
    paths = sorted(filter(is_image, folder.iterdir()), key=_natural_order)
    if not paths:
        raise InputError(f"{folder} holds no images ({', '.join(sorted(IMAGE_ENDINGS))}).")
    numbers = numbers_in_names(paths)
    if numbers is not None and len({tuple(_natural_order(path)) for path in paths}) < len(paths):
        raise InputError(f"{folder} holds several images with the same number.")
    return open_images(paths), numbers


def open_images(paths: Sequence[Path]) -> LazyFrames:
    shape = read_image(paths[0], paths[0]).shape
    return LazyFrames(
        (len(paths), *shape),
        lambda rows: (read_image(paths[row], paths[row], shape) for row in rows),
    )


def read_image(source: Path | bytes, name: object, shape: tuple[int, ...] | None = None) -> Frame:
    """Upright, at its own depth, and grey or RGB: as it is, or as the `shape` that it must have."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
            ImageOps.exif_transpose(image, in_place=True)
            deep = image.mode == "F" or image.mode.startswith("I")
            grey = image.mode in ("1", "L", "LA") if shape is None else len(shape) == 2
            frame = np.asarray(image if deep else image.convert("L" if grey else "RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {name} as an image: {error}") from error
    if shape and frame.shape != shape:
        raise InputError(
            f"{name} has {size_text(frame.shape[:2])}, but the first has {size_text(shape[:2])}."
        )
    return frame


def _natural_order(path: Path) -> list[Any]:
    """Text and numbers in turn, so that frame_9 comes before frame_10."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", path.stem.casefold())
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)]


def numbers_in_names(paths: list[Path]) -> Floats | None:
    """The one number that changes from name to name, if the names differ in nothing else."""
    keys = [_natural_order(path) for path in paths]
    if len(set(map(len, keys))) > 1:
        return None
    changing = [column for column in zip(*keys, strict=True) if len(set(column)) > 1]
    if len(changing) != 1 or isinstance(changing[0][0], str):
        return None
    return np.array(changing[0], float)


def open_video(path: Path) -> tuple[LazyFrames, Floats | None]:
    """The frames, and their times in seconds if they have any."""
    with _opened(path) as video:
        # An AVI stamps its frames in the order of decoding, which B-frames shuffle.
        stamps = np.sort(np.array([frame.time for frame in video.container.decode(video)], float))
    frames = video_frames(path, stamps)
    if np.isnan(stamps).any():
        return frames, None
    return frames, stamps if stamps[0] > EARLIEST_UNIX_TIME else stamps - stamps[0]


def video_frames(path: Path, seconds: Floats, period: float | None = None) -> LazyFrames:
    """A frame for each of `seconds`: in turn, or, given their `period`, by its time in the video.

    They are upright, grey or RGB, and in 16 bits if they have more than 8.
    """
    with _opened(path) as video:
        first = next(video.container.decode(video), None)
    if first is None:
        raise InputError(f"{path} holds no frames.")
    deep, grey = first.format.components[0].bits > 8, first.format.name.startswith("gray")
    form = ("gray16le" if deep else "gray") if grey else "rgb48le" if deep else "rgb24"
    width, height, turns = first.width, first.height, round(first.rotation / 90)

    def read(rows: Ints) -> Iterator[Frame]:
        scaler, now = import_extra("av", "video").video.reformatter.VideoReformatter(), 0.0
        with _opened(path) as video:
            numbered = enumerate(video.container.decode(video))
            for row in rows:
                if period and seconds[row] > now + WORTH_SEEKING:
                    start = (now := seconds[row]) + first.time - period
                    video.container.seek(int(start / video.time_base), stream=video)
                    numbered = enumerate(video.container.decode(video))
                for number, frame in numbered:
                    now = frame.time - first.time if period else now
                    if now > seconds[row] - period / 2 if period else number == row:
                        break
                else:
                    raise InputError(f"{path} ends before its frame at {seconds[row]:.2f} s.")
                pixels = scaler.reformat(frame, width, height, form).to_ndarray()
                yield np.array(np.rot90(pixels, turns), order="C")

    size = (len(seconds), width, height) if turns % 2 else (len(seconds), height, width)
    return LazyFrames(size if grey else (*size, 3), read)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    av = import_extra("av", "video")
    try:
        # A playlist that poses as a video must not make the decoder open a connection.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError(f"{path} holds no video.")
            container.streams.video[0].codec_context.thread_type = "AUTO"
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(f"Cannot read {path} as a video: {error.strerror}.") from error
