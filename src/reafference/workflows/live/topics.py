"""From a channel's name to its topic, and to its place in a ROS 2 message. It needs no rclpy."""

import re
import struct
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

from reafference.errors import InputError
from reafference.logs.formats.messages import channel_values, flattened
from reafference.logs.names import find_column
from reafference.wording import listed
from reafference.workflows.live.cdr import FieldTypes, Places
from reafference.workflows.live.sources import Columns


class Reading:
    """Reads and writes some channels in messages of one shape, at these `offsets` by column."""

    def __init__(self, places: Places, offsets: dict[int, int]) -> None:
        self.columns: Columns = tuple(offsets)
        self.fits = places.fits
        stamp = getattr(getattr(places.message, "header", None), "stamp", None)
        wanted = sorted({*offsets.values(), *([stamp.sec, stamp.nanosec] if stamp else [])})
        self._read = places.reader({offset: places.codes[offset] for offset in wanted})
        self._order = [wanted.index(offset) for offset in offsets.values()]
        self._seconds = wanted.index(stamp.sec) if stamp else None
        self._fields = {c: (places.order + places.codes[at], at) for c, at in offsets.items()}

    def read(self, raw: bytes) -> tuple[int, list[float]]:
        """The header's stamp in nanoseconds, or 0 without one, and the value of each column."""
        numbers, at = self._read(raw), self._seconds
        stamp = 0 if at is None else int(numbers[at] * 10**9 + numbers[at + 1])
        return stamp, [numbers[k] for k in self._order]

    def written(self, raw: bytes, smooth: Mapping[int, int], outputs: list[float]) -> bytes:
        """The message with `outputs` in place of the columns that `smooth` maps to them."""
        message = bytearray(raw)
        for column, output in smooth.items():
            if column in self._fields:
                (form, offset), value = self._fields[column], outputs[output]
                if form[1] == "d":
                    struct.pack_into(form, message, offset, value)
                    continue
                with suppress(struct.error, ValueError, OverflowError):  # No such number fits.
                    number = struct.pack(form, value if form[1] == "f" else round(value))
                    message[offset : offset + len(number)] = number
        return bytes(message)


class Topic:
    """The model's `channels`, by column, in the messages of a topic of this `kind`.

    Attributes
    ----------
    found : dict
        For each channel that a message has held, by its column, the name that a bag would give it.
    fields : list of str
        Those of the newest shape of message.
    """

    def __init__(self, name: str, channels: dict[int, str], kind: str, types: FieldTypes) -> None:
        self.name, self.channels, self._kind, self._types = name, channels, kind, types
        self.found: dict[int, str] = {}
        self.fields: list[str] = []
        self.n_messages = 0
        self._readings: deque[Reading] = deque(maxlen=64)

    def reading(self, raw: bytes) -> Reading:
        """How to read this message."""
        self.n_messages += 1
        for reading in self._readings:
            if reading.fits(raw):
                return reading
        places = Places(raw, self._kind, self._types)
        values = channel_values(self.name, places.message)
        offsets = {name: value for name, value in values.items() if isinstance(value, int)}
        self.fields = list(flattened(places.message, vars))
        for column in self.channels.keys() - self.found.keys():
            if name := find_column(self.channels[column], {name: name for name in offsets}):
                self.found[column] = name
        present = [c for c in self.channels if offsets.get(self.found.get(c, ""), -1) >= 0]
        self._readings.appendleft(Reading(places, {c: offsets[self.found[c]] for c in present}))
        return self._readings[0]


def topic_channels(own: Sequence[str], given: Sequence[str] | None) -> Sequence[str]:
    """The names that are `given` for the model's `own` channels, or those, if each has a topic."""
    names = given or own
    if len(names) != len(own):
        raise InputError(f"--channels must name one field for each of {listed(own, 40)}.")
    if bare := [name for name in names if "/" not in name.strip("/")]:
        raise InputError(
            f"These channels name no topic: {listed(bare)}. Give --channels a topic and "
            "field for each, in the model's order, such as /imu/linear_acceleration.x."
        )
    return names


def find_topic(name: str, published: Collection[str], resolve: Callable[[str], str]) -> str | None:
    """The longest start of `name` that is a published topic, once `resolve` has remapped it.

    >>> find_topic("/imu/data/orientation.x", ["/imu", "/imu/data"], str)
    '/imu/data'
    """
    valid = re.match(r"/?([A-Za-z_]\w*/)*", name, re.ASCII)
    topic = valid[0].rstrip("/") if valid else ""
    while topic and resolve(topic) not in published:
        topic = topic.rpartition("/")[0]
    return topic or None
