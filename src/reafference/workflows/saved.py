"""Opening the model that a command runs."""

from pathlib import Path

from reafference.alarms.monitor import Monitor
from reafference.core.model import Filter
from reafference.core.model_file import load
from reafference.errors import InputError


def load_monitor(path: Path) -> Monitor:
    """The model in `path` as a monitor, which has no alarms if a filter was saved alone."""
    model = load(path)
    if not isinstance(model, Filter):
        raise InputError(
            f"{path} holds a {model.kind} model, and this takes a filter or a Monitor. "
            "For a camera's model, use `reafference forward apply`."
        )
    return model if isinstance(model, Monitor) else Monitor(model)
