"""ROS messages as plain values by name, from a bag or from a running node."""

from array import array
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

# Classes that ROS generates share no base, so a message can be anything.
Message = Any
Fields = Callable[[Message], Iterable[str]]
Values = dict[str, float | str]
_LONGEST_ARRAY = 2048  # Longer ones are images or point clouds.
_LISTS = (list, np.ndarray, array)


def channel_values(topic: str, message: Message) -> Values:
    """A running node's `message` under every name that a bag's reader may give its channels."""
    values = flattened(message, _own_fields)
    topics = [topic, f"{topic}/{frame}"] if (frame := values.get("header.frame_id")) else [topic]
    return {f"{start}/{field}": value for start in topics for field, value in values.items()}


def flattened(message: Message, fields_of: Fields, prefix: str = "") -> Values:
    """The message's values under dotted names, without those that it marks as not valid."""
    found: Values = {}
    fields = {field: getattr(message, field) for field in fields_of(message)}
    joints = fields.get("name", fields.get("joint_names"))
    joints = joints if isinstance(joints, list) else []
    for field, value in fields.items():
        name = prefix + field
        if isinstance(value, float | int | str):
            found[name] = value
        elif type(value).__name__.endswith("Time") and hasattr(value, "nanosec"):
            if stamp := value.sec * 10**9 + value.nanosec:  # Zero where nobody set it.
                found[name] = stamp
        elif isinstance(value, bytes) or value is joints or field.endswith("covariance"):
            continue
        elif not isinstance(value, _LISTS):
            # By convention a covariance of -1 says that the sensor does not measure this.
            if next(iter(fields.get(f"{field}_covariance", ())), 0) != -1:
                found |= flattened(value, fields_of, f"{name}.")
        elif joints and len(value) == len(joints) and not isinstance(value, list):
            found.update(zip((f"{prefix}{j}.{field}" for j in joints), value.tolist(), strict=True))
        elif len(value) <= _LONGEST_ARRAY:
            for index, item in enumerate(value if isinstance(value, list) else value.tolist()):
                if isinstance(item, float | int | str):
                    found[f"{name}[{index}]"] = item
                elif not isinstance(item, bytes):
                    label = getattr(item, "child_frame_id", index)
                    found |= flattened(item, fields_of, f"{name}[{label}].")
    if found.get(f"{prefix}status.status") == -1 and "latitude" in fields:  # No satellite fix.
        for field in ("latitude", "longitude", "altitude"):
            found.pop(prefix + field, None)
    return found


def _own_fields(message: Message) -> Iterable[str]:
    return [field for field in vars(message) if field != "__msgtype__" and not field.isupper()]
