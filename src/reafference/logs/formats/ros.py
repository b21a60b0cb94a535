"""ROS 1 and ROS 2 bags, and MCAP files."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reafference.errors import InputError, import_extra
from reafference.logs.formats.messages import Message, flattened
from reafference.logs.formats.topics import read_topics
from reafference.logs.limits import check_size
from reafference.logs.table import RECEIVED, RawTable, Wanted, frame_of, parsing
from reafference.logs.text import named

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

ROS1_MAGIC, MCAP_MAGIC = b"#ROSBAG", b"\x89MCAP"
_RELEASES = ("LATEST", "ROS2_HUMBLE", "ROS2_FOXY")  # For bags that hold no definitions.


class MessageType(NamedTuple):
    name: str
    encoding: str  # "cdr", "ros1", "json", or one that is not read.
    definition: str


@dataclass(frozen=True)
class Bag:
    """`packets` gives a topic's messages as they are stored: receive time, publisher and bytes."""

    kinds: dict[str, MessageType]
    counts: dict[str, int]
    packets: Callable[[str], Iterator[tuple[int, str, bytes]]]

    @property
    def types(self) -> dict[str, str]:
        return {
            topic: re.sub(r"/(msg/)?", "/msg/", x.name, count=1) for topic, x in self.kinds.items()
        }

    def messages(self, topic: str) -> Iterator[tuple[int, Message]]:
        """Each message with its receive time in nanoseconds."""
        decode, _ = self._decoder(topic)
        return ((received, decode(raw)) for received, _, raw in self.packets(topic))

    def table(self, topic: str) -> RawTable:
        check_size(self.counts[topic], 1)
        decode, flatten = self._decoder(topic)
        frame = frame_of(
            flatten(decode(raw)) | {"publisher": publisher, RECEIVED: received}
            for received, publisher, raw in self.packets(topic)
        )
        table = RawTable(frame.to_dict())
        if table.columns["publisher"].n_unique() == 1:
            del table.columns["publisher"]
        # A stamp that the first messages lack must still come first.
        table.columns = dict(sorted(table.columns.items(), key=lambda x: x[0] != "header.stamp"))
        if self.kinds[topic].encoding != "json":
            stamps = (name for name in table.columns if re.search(r"(^|\.)stamp$", name))
            table.units = dict.fromkeys(stamps, "ns")
        return table

    def _decoder(self, topic: str) -> tuple[Callable[[bytes], Message], Callable[[Message], dict]]:
        name, (_, encoding, definition) = self.types[topic], self.kinds[topic]
        if encoding == "json":
            return json.loads, lambda message: dict(named.flattened(message))
        if encoding not in ("cdr", "ros1"):
            raise InputError(f"{topic} is in {encoding}, which is not read. Export it as CSV.")
        first = next(self.packets(topic))[2]
        stores = [_defined(name, definition)] if definition else map(_standard, _RELEASES)
        for store in stores:
            decode = partial(getattr(store, f"deserialize_{encoding}"), typename=name)
            with suppress(*() if definition else (Exception,)):  # The next release may fit.
                decode(first)
                return decode, partial(flattened, fields_of=partial(_fields, store))
        raise InputError(
            f"The bag does not define {name}, the type of {topic}. Record it again "
            "as MCAP, which stores definitions, or export the topic as CSV."
        )


def read_bag(path: Path, wanted: Wanted) -> list[RawTable]:
    with open_bag(path) as bag:
        types = bag.types
        described = {topic: f"{topic} ({kind})" for topic, kind in types.items()}
        imus = [topic for topic, kind in types.items() if kind == "sensor_msgs/msg/Imu"]
        return read_topics(bag.table, described, imus, wanted)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """The topics that hold messages. Damage is reported, whenever it shows."""
    start, parts = b"", list(path.glob("*.mcap"))
    if len(parts) == 1 and "zstd" not in (path / "metadata.yaml").read_text(errors="replace"):
        [path] = parts
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(8)
    if start.startswith(MCAP_MAGIC):
        with parsing("MCAP file"), _open_mcap(path) as bag:
            yield bag
        return
    is_ros1 = start.startswith(ROS1_MAGIC)
    library = import_extra("rosbags.rosbag1" if is_ros1 else "rosbags.rosbag2", "ros")
    with parsing("ROS bag"), library.Reader(path) as reader:
        topics = {name: topic for name, topic in sorted(reader.topics.items()) if topic.msgcount}

        def packets(topic: str) -> Iterator[tuple[int, str, bytes]]:
            for link, received, raw in reader.messages(topics[topic].connections):
                yield received, getattr(link.ext, "callerid", None) or "", raw

        kinds = {
            name: MessageType(link.msgtype, encoding, link.msgdef.data)
            for name, topic in topics.items()
            for link in topic.connections[:1]
            for encoding in [getattr(link.ext, "serialization_format", "ros1")]
        }
        yield Bag(kinds, {name: topic.msgcount for name, topic in topics.items()}, packets)


@contextmanager
def _open_mcap(path: Path) -> Iterator[Bag]:
    """Through MCAP's own library, since a file may mix ROS 1, ROS 2 and other messages."""
    with path.open("rb") as file:
        reader = import_extra("mcap.reader", "ros").make_reader(file)
        summary = reader.get_summary()
        if summary and summary.statistics and summary.channels:
            links = [(summary.schemas.get(c.schema_id), c) for c in summary.channels.values()]
            counted = Counter(summary.statistics.channel_message_counts)
        else:
            every = [(schema, channel) for schema, channel, _ in reader.iter_messages()]
            links = list({pair[1].id: pair for pair in every}.values())
            counted = Counter(channel.id for _, channel in every)
        kinds, counts = {}, Counter[str]()
        for schema, channel in sorted(links, key=lambda link: link[1].topic):
            if counted[channel.id]:
                counts[channel.topic] += counted[channel.id]
                name, text = (schema.name, schema.data) if schema else ("no type", b"")
                encoding = channel.message_encoding
                kinds[channel.topic] = MessageType(name, encoding, text.decode(errors="replace"))

        def packets(topic: str) -> Iterator[tuple[int, str, bytes]]:
            for _, channel, message in reader.iter_messages([topic]):
                yield message.log_time, channel.metadata.get("callerid", ""), message.data

        yield Bag(kinds, counts, packets)


def _fields(store: "Typestore", message: Message) -> list[str]:
    return [field for field, _ in store.fielddefs[message.__msgtype__][1]]


def _defined(name: str, definition: str) -> "Typestore":
    typesys = import_extra("rosbags.typesys", "ros")
    if re.search(r"^\s*module \w+\s*{", definition, re.M):
        texts = filter(None, re.split(r"={80}\nIDL: .*\n", definition))
        parts = [typesys.get_types_from_idl(text) for text in texts]
    else:
        parts = [typesys.get_types_from_msg(definition, name)]
    store = typesys.get_typestore(typesys.Stores.EMPTY)
    store.register(dict(chain.from_iterable(part.items() for part in parts)))
    return store


@cache
def _standard(release: str) -> "Typestore":
    typesys = import_extra("rosbags.typesys", "ros")
    return typesys.get_typestore(typesys.Stores[release])
