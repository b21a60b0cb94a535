"""The ROS 2 node."""

import math
import signal
import struct
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from heapq import merge
from importlib import import_module
from typing import Any, NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Int8

from reafference.alarms.monitor import Monitor
from reafference.core.levels import CALM, DISTURBED, FALLING, UNUSABLE
from reafference.errors import InputError
from reafference.wording import listed
from reafference.workflows.live.cdr import Places
from reafference.workflows.live.runner import Runner, loop_commands
from reafference.workflows.live.sources import MOST_WAITING, Sources
from reafference.workflows.live.topics import Reading, Topic, find_topic

_CHORES_SECONDS = 0.1
# The usual depth of 5 for sensors is 10 ms at 500 Hz, and a filter must not lose samples.
_DEPTH = 2000
_SENSOR = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
_RELIABLE = QoSProfile(depth=_DEPTH)  # It serves subscribers of either kind.
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_STATUS = {  # The worst first.
    FALLING: (DiagnosticStatus.ERROR, "Falling"),
    DISTURBED: (DiagnosticStatus.WARN, "Disturbed"),
    UNUSABLE: (DiagnosticStatus.WARN, "Input not usable"),
    CALM: (DiagnosticStatus.OK, "Calm"),
}


class _Message(NamedTuple):
    """Its `stamp` in nanoseconds is the node's clock if it has no `time` in seconds of its own."""

    stamp: int
    time: float
    values: list[float]
    reading: Reading
    raw: bytes
    filtered: Publisher | None


class ModelNode(Node):
    """Runs a model on the topics that `channels` name, as soon as they are published."""

    def __init__(self, monitor: Monitor, channels: Sequence[str], title: str) -> None:
        super().__init__("reafference")
        self._channels, self._title, self._commands = channels, title, loop_commands(monitor)
        topics = [name.rpartition("/")[0] for name in channels]
        read = {topic for column, topic in enumerate(topics) if column not in self._commands}
        beside = [column for column, topic in enumerate(topics) if topic in read]
        self._runner = Runner(monitor, self.get_logger().warning, None, beside)
        self._sources = Sources(monitor.inputs, self._commands)
        # The output that is the smooth form of a channel, by that channel's column.
        self._smooth = {
            column: monitor.outputs.index(name)
            for column, name in enumerate(monitor.inputs.names)
            if name in monitor.outputs
        }
        self._topics: list[Topic] = []
        self._taken: list[_Message] = []
        self._unsent: deque[tuple[Publisher, Reading, bytes]] = deque(maxlen=MOST_WAITING)
        self._outputs = _Outputs(self, [*monitor.outputs, "surprise", "alarm"])
        self._alarm = self.create_publisher(Int8, "~/alarm", _LATCHED)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._level: int | None = None
        self._levels: Counter[int] = Counter()  # Since the last report.
        self._n_samples, self._said = 0, ""

    def spin(self) -> None:
        """Take messages for ever. rclpy's executor would cost more than all the rest of a step."""
        executor, next_report = SingleThreadedExecutor(), time.monotonic() + 1
        executor.add_node(self)
        while True:
            if self._missing():
                self._subscribe()
            executor.spin_once(timeout_sec=0)  # It serves the node's parameters.
            self._take_until(time.monotonic() + _CHORES_SECONDS)
            if time.monotonic() > next_report:
                self._report()
                next_report = time.monotonic() + 1 - _CHORES_SECONDS / 2

    def _take_until(self, end: float) -> None:
        if not (subscriptions := list(self.subscriptions)):
            time.sleep(_CHORES_SECONDS)
            return
        ready = rclpy_implementation.WaitSet(len(subscriptions), 0, 0, 0, 0, 0, self.context.handle)
        while True:
            # Several topics are all emptied first, so that their messages can be put in order.
            has_more = True
            while has_more:
                has_more = False
                for each in subscriptions:
                    if taken := each.handle.take_message(each.msg_type, each.raw):
                        each.callback(taken[0])
                        has_more = len(subscriptions) > 1
            self._answer_all()
            if (left := end - time.monotonic()) <= 0:
                return
            ready.clear_entities()
            for each in subscriptions:
                ready.add_subscription(each.handle)
            ready.wait(int(1e9 * left))

    def _subscribe(self) -> None:
        """A model does not say what type its topics have, so that is asked of their publishers."""
        types = dict(self.get_topic_names_and_types())
        new: dict[str, dict[int, str]] = defaultdict(dict)
        for column, channel in self._missing().items():
            name = find_topic(channel, types, self.resolve_topic_name)
            known = (t.name == name and column in t.channels for t in self._topics)
            if name and not any(known):
                new[name][column] = channel
        for name, channels in new.items():
            resolved = self.resolve_topic_name(name)
            kind, filtered = types[resolved][0], None
            topic, message = Topic(name, channels, kind, _field_types), _message_class(kind)
            if channels.keys() & self._smooth.keys():
                filtered = self.create_publisher(
                    message, f"~/filtered/{name.lstrip('/')}", _RELIABLE
                )
            take = partial(self._take, topic, filtered)
            self.create_subscription(message, name, take, _SENSOR, raw=True)
            self._topics.append(topic)
            self.get_logger().info(f"Subscribed to {resolved} ({kind}).")

    def _missing(self) -> dict[int, str]:
        found = {column for topic in self._topics for column in topic.found}
        return {column: name for column, name in enumerate(self._channels) if column not in found}

    def _take(self, topic: Topic, filtered: Publisher | None, raw: bytes) -> None:
        reading = topic.reading(raw)
        if reading.columns:
            stamp, values = reading.read(raw)
            own_time, stamp = stamp / 1e9 or math.nan, stamp or self.get_clock().now().nanoseconds
            self._taken.append(_Message(stamp, own_time, values, reading, raw, filtered))
            if self._sources.unheard:
                self._sources.hear(reading.columns, own_time, values)

    def _answer_all(self) -> None:
        if self._sources.unheard:
            del self._taken[:-MOST_WAITING]
            return
        taken, self._taken = self._taken, []
        for message in taken if len(taken) == 1 else self._in_order(taken):
            if message.filtered:
                self._unsent.append((message.filtered, message.reading, message.raw))
            if sample := self._sources.join(message.reading.columns, message.time, message.values):
                self._runner.step(message.stamp / 1e9, sample)
                self._publish(message.stamp, self._runner.output.tolist())

    def _in_order(self, taken: list[_Message]) -> Iterable[_Message]:
        """By their stamps, and the one that sets the pace last. Each source keeps its own order."""
        sources, pace = defaultdict(list), self._sources.pace
        for message in taken:
            sources[message.reading.columns].append(message)
        return merge(*sources.values(), key=lambda m: (m.stamp, pace in m.reading.columns))

    def _publish(self, stamp: int, results: list[float]) -> None:
        while self._unsent:
            publisher, reading, raw = self._unsent.popleft()
            publisher.publish(reading.written(raw, self._smooth, results))
        level = int(results[-1])
        if level != self._level:
            self._alarm.publish(Int8(data=level))
        self._outputs.publish(stamp, results)
        self._level = level
        self._levels[level] += 1

    def _report(self) -> None:
        level, text = self._status()
        self._n_samples += self._levels.total()
        self._levels.clear()
        if text != self._said:
            self.get_logger().info(text)
            self._said = text
        figures = {"Samples": self._n_samples, "Lost samples": self._runner.n_lost}
        figures |= {f"Messages on {topic.name}": topic.n_messages for topic in self._topics}
        status = DiagnosticStatus(
            level=level,
            name=f"{self.get_name()}: {self._title}",
            message=text,
            hardware_id=self._title,
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _status(self) -> tuple[bytes, str]:
        if missing := [self._channels[column] for column in sorted(self._sources.unheard)]:
            lacking = [t for t in self._topics if t.fields and len(t.found) < len(t.channels)]
            hints = "".join(f". {t.name} has {listed(t.fields, 40)}" for t in lacking)
            return DiagnosticStatus.STALE, f"Waiting for {listed(missing)}{hints}"
        if not self._levels:
            return DiagnosticStatus.STALE, "No sample for a second"
        level, text = next(status for key, status in _STATUS.items() if key in self._levels)
        silent = [name for column, name in self._missing().items() if column in self._commands]
        if problem := f"No command yet in {listed(silent)}." if silent else self._runner.problem:
            return max(level, DiagnosticStatus.WARN), f"{text}. {problem}"
        return level, text


class _Outputs:
    """Publishes ``~/outputs`` by changing the numbers in one encoded message."""

    def __init__(self, node: Node, names: list[str]) -> None:
        raw = serialize_message(JointState(name=names, position=[0.0] * len(names)))
        places = Places(raw, "sensor_msgs/JointState", _field_types)
        self._raw = bytearray(raw[: places.size])
        self._order, self._places = places.order, places.message
        self._publisher = node.create_publisher(JointState, "~/outputs", _RELIABLE)

    def publish(self, stamp: int, values: list[float]) -> None:
        raw, order, places = self._raw, self._order, self._places
        struct.pack_into(f"{order}iI", raw, places.header.stamp.sec, *divmod(stamp, 10**9))
        struct.pack_into(f"{order}{len(values)}d", raw, places.position[0], *values)
        self._publisher.publish(bytes(raw))


def spin(monitor: Monitor, channels: Sequence[str], title: str, arguments: Sequence[str]) -> None:
    """Run the node until it is interrupted. `arguments` are ROS's own, from ``--ros-args`` on."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        rclpy.init(args=["reafference", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS does not take {' '.join(arguments)}: {error}") from error
    try:
        with suppress(KeyboardInterrupt):
            ModelNode(monitor, channels, title).spin()
    finally:
        rclpy.try_shutdown()


def _field_types(kind: str) -> Mapping[str, str]:
    return dict(_message_class(kind).get_fields_and_field_types())


def _message_class(kind: str) -> Any:
    package, *_, name = kind.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"{kind} is not installed. Source the workspace that defines it."
        ) from error
