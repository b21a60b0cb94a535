"""The `reafference` command."""

import warnings
from collections.abc import Sequence

from cyclopts import App, Parameter

from reafference import __version__
from reafference.cli.console import say
from reafference.errors import InputError

app = App(
    name="reafference",
    help="Learn low-lag filters, alarms and forward models from a robot's own logs.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
forward = App(name="forward", help="Predict a camera's next frame from the motor command.")
reproduce = App(name="reproduce", help="Run the experiments of either paper.")
app.command(forward)
app.command(reproduce)

for parent, name, target in (
    (app, "demo", "demo:demo"),
    (app, "inspect", "inspect:inspect"),
    (app, "fit", "fit:fit"),
    (app, "apply", "apply:apply"),
    (app, "export", "export:export"),
    (forward, "fit", "forward:fit"),
    (forward, "apply", "forward:apply"),
    (reproduce, "gait", "reproduce_gait:gait"),
    (reproduce, "forward", "reproduce_forward:forward"),
):
    parent.command(f"reafference.cli.{target}", name=name)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: say(f"Warning: {message}", stderr=True)
        try:
            app(arguments)
        except InputError as error:
            say(f"Error: {error}", stderr=True)
            return 1
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            say(f"Error: {cause}", stderr=True)
            return 1
    return 0
