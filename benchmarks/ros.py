"""`reafference ros`, with the default filter and alarm of an `Imu`'s six channels.

"By hand" is the rclpy node that one would write around the model's stream. It publishes the same
three topics, but no diagnostics, and checks no stamp. "Relay" runs no model, and only publishes
each message again. A second node plays 3 s of a bag over loopback with Fast DDS. The delay is from
its publishing a message to the node's publishing the filtered one. CPU is that of all the node's
threads.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Table
from benchmarks.in_ros import FILTERED, OUTPUTS, play_to, ros_python, write_imu_bag
from benchmarks.live import save_model
from benchmarks.sfa_work import sensors

NAMES = [f"/imu/{v}.{axis}" for v in ("linear_acceleration", "angular_velocity") for axis in "xyz"]


def rows(folder):
    for rate in (500, 2000):
        bag, model, values = folder / f"bag{rate}", folder / f"{rate}.npz", sensors(9 * rate, 6)
        write_imu_bag(bag, values[-3 * rate :], rate)
        save_model(model, pl.DataFrame(values[: 6 * rate], NAMES), rate)
        nodes = {
            "`ros`": ["-m", "reafference", "ros", model],
            "By hand": ["-m", "benchmarks.ros_peers", "by_hand", model],
            "Relay": ["-m", "benchmarks.ros_peers", "relay"],
        }
        for name, node in nodes.items():
            sent, cpu, answered = play_to(node, bag, [FILTERED, OUTPUTS])
            times = np.array(answered[FILTERED][0])
            delays = np.quantile(1e6 * (times - sent[: len(times)]), [0.5, 0.99])
            yield [rate, name, f"{len(times):,} of {len(sent):,}", *delays, 1e6 * cpu / len(sent)]


def run():
    ros_python()
    header = ["Hz", "Node", "Answered", "Delay (µs)", "99%", "CPU a message (µs)"]
    with tempfile.TemporaryDirectory() as folder:
        yield Table(header, list(rows(Path(folder))))
