"""`reafference ros`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from reafference.cli.console import Names
from reafference.errors import InputError


def ros(
    model: Path,
    /,
    *ros_args: Annotated[str, Parameter(allow_leading_hyphen=True)],
    channels: Names = None,
) -> None:
    """Run a saved model as a ROS 2 node, on the topics that its channels came from.

    It publishes ~/filtered/TOPIC, ~/outputs, ~/alarm and /diagnostics.

    Parameters
    ----------
    model
        A file that fit wrote.
    ros_args
        ROS's own arguments, last: --ros-args -r /imu:=/imu/data_raw
    channels
        A topic and field for each channel, in the model's order, if it was not fitted to a bag:
        /imu/linear_acceleration.x and so on.
    """
    from reafference.workflows.live.topics import topic_channels
    from reafference.workflows.saved import load_monitor

    if ros_args and ros_args[0] != "--ros-args":
        raise InputError(f"Unknown option {ros_args[0]}. ROS's own come after --ros-args.")
    monitor = load_monitor(model)
    names = topic_channels(monitor.inputs.names, channels)
    try:
        from reafference.workflows.live.node import spin
    except ImportError as error:
        raise InputError(
            f"This needs ROS 2's {error.name}. Source its setup.bash, and run reafference with "
            "the Python version that ROS was built for."
        ) from error
    spin(monitor, names, model.name, ros_args)
