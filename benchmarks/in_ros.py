"""Running nodes on a real ROS 2, on this machine alone."""

import json
import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from benchmarks.harness import ROOT, Skipped

TYPES = get_typestore(Stores.LATEST)
IMU = "sensor_msgs/msg/Imu"
FILTERED = "/reafference/filtered/imu"
OUTPUTS = "/reafference/outputs"
FIRST_STAMP = 1_700_000_000_123_456_789


def ros_python():
    """A Python that has rclpy: that of .ros-env, or this one if ROS was sourced."""
    if (python := ROOT / ".ros-env/bin/python").exists():
        return str(python)
    if find_spec("rclpy"):
        return sys.executable
    raise Skipped("needs ROS 2's rclpy, sourced or in .ros-env as .ci/run makes it")


def message(kind, **fields):
    return TYPES.types[kind](**fields)


def header(stamp, frame="base"):
    time = message("builtin_interfaces/msg/Time", sec=stamp // 10**9, nanosec=stamp % 10**9)
    return message("std_msgs/msg/Header", stamp=time, frame_id=frame)


def imu(stamp, values):
    """A message with these three accelerations and three angular velocities."""
    acceleration, turning = (
        TYPES.types["geometry_msgs/msg/Vector3"](*v) for v in np.reshape(values, (2, 3))
    )
    upright, unknown = message("geometry_msgs/msg/Quaternion", x=0, y=0, z=0, w=1), np.zeros(9)
    return TYPES.types[IMU](
        header(stamp), upright, unknown, turning, unknown, acceleration, unknown
    )


def write_bag(path, records):
    """`records` are (topic, message), each received at its stamp."""
    with Writer(path, version=9) as bag:
        kinds = {topic: record.__msgtype__ for topic, record in records}
        links = {t: bag.add_connection(t, kind, typestore=TYPES) for t, kind in kinds.items()}
        for topic, record in records:
            stamp = record.header.stamp.sec * 10**9 + record.header.stamp.nanosec
            bag.write(links[topic], stamp, TYPES.serialize_cdr(record, kinds[topic]))


def write_imu_bag(path, values, rate):
    stamps = FIRST_STAMP + np.arange(len(values)) * (10**9 // rate)
    write_bag(path, [("/imu", imu(int(at), row)) for at, row in zip(stamps, values, strict=True)])


def play_to(node, bag, answers, prefix=""):
    """Start ``python *node``, play it the bag, and interrupt it.

    Returns the times of sending, the node's CPU time meanwhile, and for each of `answers` its
    times of publishing and its messages.
    """
    environment = {name: value for name, value in os.environ.items() if name[:4] != "ROS_"} | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOCALHOST_ONLY": "1",  # The same, before ROS 2 Iron.
        "ROS_DOMAIN_ID": str(1 + os.getpid() % 100),
        "ROS_LOG_DIR": str(bag.parent),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    python, options = ros_python(), {"env": environment, "cwd": ROOT}
    with subprocess.Popen([python, *map(str, node)], **options) as running:
        try:
            player = [python, "-m", "benchmarks.ros_peers", "play", bag, str(running.pid)]
            heard = json.loads(subprocess.check_output([*player, prefix, *answers], **options))
            running.send_signal(signal.SIGINT)
            if running.wait(20):
                raise subprocess.CalledProcessError(running.returncode, running.args)
        finally:
            running.kill()
    answered = {
        name: ([at for at, _ in heard[name]], [bytes.fromhex(raw) for _, raw in heard[name]])
        for name in answers
    }
    return heard["sent"], heard["cpu"], answered
