"""Nodes that ROS's own Python runs: one that plays a bag and records the answers, and two peers."""

import json
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Int8

PATIENCE = 90  # s
DEEP = QoSProfile(depth=10_000)
SENSOR = QoSProfile(depth=10_000, reliability=ReliabilityPolicy.BEST_EFFORT)
PLAYED = {"sensor_msgs/msg/Imu": Imu, "sensor_msgs/msg/JointState": JointState}
ANSWERS = {
    "/reafference/filtered/imu": (Imu, DEEP),
    "/reafference/outputs": (JointState, DEEP),
    "/reafference/alarm": (Int8, QoSProfile(depth=99, durability=DurabilityPolicy.TRANSIENT_LOCAL)),
    "/reafference/filtered/arm": (JointState, DEEP),
    "/diagnostics": (DiagnosticArray, DEEP),
}


def play(node, executor, bag, pid, prefix, *answers):
    """Publish the bag's topics under `prefix`, and print when, and what was answered when."""
    with AnyReader([Path(bag)]) as reader:
        messages = [(link.topic, at / 1e9, bytes(raw)) for link, at, raw in reader.messages()]
        publishers = {
            link.topic: node.create_publisher(PLAYED[link.msgtype], prefix + link.topic, SENSOR)
            for link in reader.connections
        }
    heard, sent = {name: [] for name in answers}, []
    cpu_clock = ~int(pid) << 3 | 2  # What Linux's clock_getcpuclockid gives.

    def take(name, raw, info):
        heard[name].append((info["source_timestamp"] / 1e9, raw.hex()))

    def is_matched():
        subscribed = all(each.get_subscription_count() for each in publishers.values())
        return subscribed and node.count_publishers(answers[0])

    def spin(seconds, until=bool):
        end = time.monotonic() + seconds
        while not until() and (left := end - time.monotonic()) > 0:
            executor.spin_once(min(left, 0.05))

    for name in answers:
        kind, qos = ANSWERS[name]
        node.create_subscription(kind, name, partial(take, name), qos, raw=True)
    spin(PATIENCE, is_matched)
    spin(1)  # The other node's side of each match may come later.
    start, cpu = time.monotonic() - messages[0][1], time.clock_gettime(cpu_clock)
    for topic, at, raw in messages:
        spin(start + at - time.monotonic())
        sent.append(time.time())
        publishers[topic].publish(raw)
    n_due = sum(topic == "/imu" for topic, _, _ in messages)
    spin(10, lambda: len(heard[answers[0]]) == n_due)
    cpu = time.clock_gettime(cpu_clock) - cpu
    spin(2.2 if "/diagnostics" in answers else 0.1)  # For two more reports.
    print(json.dumps({"sent": sent, "cpu": cpu, **heard}))


def by_hand(node, executor, model):
    """What one would write around the model's stream, for an `Imu` alone."""
    import reafference as rf

    monitor = rf.load(model)
    stream, names, levels = monitor.stream(), [*monitor.outputs, "surprise", "alarm"], [None]
    filtered, outputs, alarm = (
        node.create_publisher(ANSWERS[name][0], name, ANSWERS[name][1]) for name in [*ANSWERS][:3]
    )

    def take(message):
        a, w = message.linear_acceleration, message.angular_velocity
        smooth = stream.step([a.x, a.y, a.z, w.x, w.y, w.z]).tolist()
        a.x, a.y, a.z, w.x, w.y, w.z = smooth
        filtered.publish(message)
        if stream.level != levels[0]:
            alarm.publish(Int8(data=stream.level))
            levels[0] = stream.level
        position = [*smooth, stream.surprise, float(stream.level)]
        outputs.publish(JointState(header=message.header, name=names, position=position))

    node.create_subscription(Imu, "/imu", take, SENSOR)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()


def relay(node, executor):
    """It runs no model."""
    publisher = node.create_publisher(Imu, "/reafference/filtered/imu", DEEP)
    node.create_subscription(Imu, "/imu", publisher.publish, SENSOR)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()


if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    rclpy.init()
    executor = SingleThreadedExecutor()
    executor.add_node(node := rclpy.create_node(role))
    {"play": play, "by_hand": by_hand, "relay": relay}[role](node, executor, *arguments)
