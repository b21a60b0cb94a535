"""Frames from image files and videos."""

import io
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageOps

from reafference.errors import InputError, import_extra
from reafference.forward.frames import Frame, LazyFrames, size_text
from reafference.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from av import VideoFrame


IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")

# A container starts its clock where it likes. Only a Unix time says anything about a log's.
EARLIEST_UNIX_TIME = 1e8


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
    times = [frame.time for frame in _decoded(path)]
    if not times:
        raise InputError(f"{path} holds no frames.")
    frames = video_frames(path, len(times))
    if None in times:
        return frames, None
    # An AVI stamps its frames in the order of decoding, which B-frames shuffle.
    stamps = np.sort(np.array(times, float))
    return frames, stamps if stamps[0] > EARLIEST_UNIX_TIME else stamps - stamps[0]


def video_frames(path: Path, length: int) -> LazyFrames:
    """The first `length` frames: upright, grey or RGB, and in 16 bits if they have more than 8."""
    first = next(_decoded(path), None)
    if first is None:
        raise InputError(f"{path} holds no frames.")
    deep, grey = first.format.components[0].bits > 8, first.format.name.startswith("gray")
    form = ("gray16le" if deep else "gray") if grey else "rgb48le" if deep else "rgb24"
    width, height, turns = first.width, first.height, round(first.rotation / 90)

    def read(rows: Ints) -> Iterator[Frame]:
        scaler = import_extra("av", "video").video.reformatter.VideoReformatter()
        numbered = zip(count(), _decoded(path))
        for row in rows:
            frame = next((frame for number, frame in numbered if number == row), None)
            if frame is None:
                raise InputError(f"{path} ends before frame {row:,}, of {length:,} that it needs.")
            pixels = scaler.reformat(frame, width, height, form).to_ndarray()
            yield np.array(np.rot90(pixels, turns), order="C")

    size = (width, height) if turns % 2 else (height, width)
    return LazyFrames((length, *size) if grey else (length, *size, 3), read)


def _decoded(path: Path) -> Iterator["VideoFrame"]:
    av = import_extra("av", "video")
    try:
        # A playlist that poses as a video must not make the decoder open a connection.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError(f"{path} holds no video.")
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            yield from container.decode(stream)
    except av.FFmpegError as error:
        raise InputError(f"Cannot read {path} as a video: {error.strerror}.") from error
