"""A camera's or range finder's topic in a ROS bag, with a topic of commands."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from reafference.errors import InputError
from reafference.forward.frames import Frame, LazyFrames
from reafference.forward.pairing.footage import Footage
from reafference.logs.columns import open_columns
from reafference.logs.formats.ros import open_bag
from reafference.logs.table import RECEIVED
from reafference.logs.video.commands import read_commands
from reafference.logs.video.media import read_image
from reafference.logs.video.options import ReadOptions, choose_camera
from reafference.numerics.arrays import Floats, Ints
from reafference.wording import listed

FRAME_TYPES = ("Image", "CompressedImage", "LaserScan")
COMMAND_TYPES = ("Twist", "TwistStamped", "AckermannDrive", "AckermannDriveStamped")
JOINT_TYPES = ("Float64MultiArray", "Float32MultiArray", "JointState")
# In seconds. Stamps whose lag varies by more belong to another clock, such as a simulator's.
LONGEST_LAG = 1.0
# The order in which red, green and blue are found, for encodings that have them.
_COLOURS = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2], "bgra": [2, 1, 0]}
# compressed_depth_image_transport puts its own header before the PNG.
_PNG = b"\x89PNG"


def read_bag(path: Path, options: ReadOptions) -> Footage:
    with open_bag(path) as bag:
        kinds = {topic: kind.rpartition("/")[2] for topic, kind in bag.types.items()}
        cameras = [topic for kind in FRAME_TYPES for topic in kinds if kinds[topic] == kind]
        camera, notes = choose_camera(cameras, options.camera)
        clocks = [(received, _stamp(message)) for received, message in bag.messages(camera)]
        shape = _as_frame(next(iter(bag.messages(camera)))[1], camera).shape
    channels = options.channels or [_command_topic(kinds)]
    readings, commands = read_commands(open_columns(path, channels), channels, RECEIVED)

    def read(rows: Ints) -> Iterator[Frame]:
        with open_bag(path) as bag:
            numbered = enumerate(bag.messages(camera))
            for row in rows:
                message = next(message for number, (_, message) in numbered if number == row)
                if (frame := _as_frame(message, camera)).shape != shape:
                    raise InputError(f"The frames of {camera} change their size at number {row}.")
                yield frame

    return Footage(
        LazyFrames((len(clocks), *shape), read),
        commands,
        _frame_times(*np.transpose(clocks) / 1e9),
        readings.time,
        camera_name=camera,
        command_names=readings.channels,
        in_seconds=True,
        notes=notes,
    )


def _stamp(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def _frame_times(received: Floats, stamps: Floats) -> Floats:
    """On the recorder's clock, as commands are; but with the camera's own pace, if it has one."""
    lags = received - stamps
    steady = np.ptp(lags) < LONGEST_LAG and (np.diff(stamps) > 0).all()
    return stamps + np.median(lags) if steady else received


def _command_topic(kinds: dict[str, str]) -> str:
    """The drive's own topic: Nav2 and twist_mux also publish what leads up to `cmd_vel`."""
    named = [topic for topic in kinds if re.search("cmd|command", topic)]
    moves = [topic for topic, kind in kinds.items() if kind in COMMAND_TYPES]
    topics = (
        [topic for topic in moves if topic.endswith("cmd_vel")]
        or [topic for topic in moves if topic in named]
        or [topic for topic in named if kinds[topic] in JOINT_TYPES]
        or moves
    )
    if len(topics) != 1:
        described = (f"{topic} ({kind})" for topic, kind in kinds.items())
        raise InputError(
            f"Name its command topic with --channels. It holds {listed(described, 50)}."
        )
    return topics[0]


def _as_frame(message: Any, topic: str) -> Frame:
    if hasattr(message, "ranges"):
        return np.where(message.ranges > message.range_max, message.range_max, message.ranges)
    if not hasattr(message, "encoding"):
        data = message.data.tobytes()
        return read_image(data[max(data.find(_PNG, 0, 16), 0) :], topic)
    name, dtype, depth = _encoding(message.encoding, topic)
    rows = message.data.reshape(message.height, message.step)
    stored = dtype.newbyteorder(">" if message.is_bigendian else "<")
    pixels = rows[:, : message.width * depth * dtype.itemsize].copy().view(stored).astype(dtype)
    pixels = pixels.reshape(message.height, message.width, depth)
    if name.startswith("bayer"):
        # The mean of each cell of four is grey.
        cells = pixels[: message.height // 2 * 2, : message.width // 2 * 2]
        return cells.reshape(message.height // 2, 2, -1, 2).mean(axis=(1, 3), dtype=np.float32)
    if depth >= 3:
        return np.ascontiguousarray(pixels[..., _COLOURS.get(name, _COLOURS["bgr"])])
    return np.ascontiguousarray(pixels[..., int(name in ("yuv422", "uyvy"))])


def _encoding(text: str, topic: str) -> tuple[str, np.dtype[Any], int]:
    """The name, the type and the values per pixel of one of sensor_msgs' image encodings."""
    if text in ("yuv422", "uyvy", "yuv422_yuy2", "yuyv"):
        return text, np.dtype(np.uint8), 2
    if match := re.fullmatch(r"(mono|rgba?|bgra?|bayer_[rgb]{4})(8|16)", text):
        return match[1], np.dtype(f"uint{match[2]}"), len(match[1]) if match[1] in _COLOURS else 1
    if match := re.fullmatch(r"(8|16|32|64)([USF])C([134]?)", text):
        kind = {"U": "uint", "S": "int", "F": "float"}[match[2]]
        return text, np.dtype(f"{kind}{match[1]}"), int(match[3] or 1)
    raise InputError(f"The images of {topic} have the encoding {text!r}, which is not read.")
