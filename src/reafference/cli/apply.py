"""`reafference apply`."""

from functools import partial
from pathlib import Path

from reafference.cli.console import Names, progress, say, show_table
from reafference.files import refuse_overwrite, require_replaceable
from reafference.wording import gathered


def apply(
    model: Path,
    log: Path,
    /,
    *,
    out: Path,
    residuals: bool = False,
    rate: float | None = None,
    channels: Names = None,
    time: str | None = None,
    any_scale: bool = False,
    force: bool = False,
) -> None:
    """Run a saved model over a log: write the smooth signals and list the alarms.

    Parameters
    ----------
    model
        A file that fit wrote.
    log
        The log to filter.
    out
        The CSV to write: time, each target, surprise (above 1 is an alarm) and alarm (0 calm,
        1 disturbed, 2 falling, -1 input not usable).
    residuals
        Also write what the commands do not explain of each sensor: an outside force's signature.
    rate
        The log's samples a second, if it has no clock.
    channels
        The log's columns in the model's order, if their names differ from the model's.
    time
        The column to use as the clock, or 'none' to go by --rate alone.
    any_scale
        Go on even if a channel seems to be in other units than in training.
    force
        Replace a file that reafference did not write.
    """
    from reafference.alarms.page.events import event_table
    from reafference.logs.conform import in_its_units, model_reader
    from reafference.workflows.apply import write_outputs
    from reafference.workflows.saved import load_monitor

    refuse_overwrite([out], [model, log])
    require_replaceable(out, "results", force)
    monitor = load_monitor(model)
    with progress("Filtering"):
        reader = model_reader(log, monitor.inputs, rate, channels, time)
        checked = partial(in_its_units, log, monitor.inputs, any_scale)
        applied = reader.in_stretches(lambda x: write_outputs(monitor, checked(x), out, residuals))
    for note in gathered(applied.notes):
        say(note)
    if applied.events:
        show_table(event_table(applied.events, applied.times.__getitem__))
    else:
        say("No alarm." if monitor.alarms else "This model is a filter alone: it has no alarm.")
    if applied.n_unusable:
        say(f"Rows that lack a value, and so have alarm -1: {applied.n_unusable:,}.")
    say(f"Wrote {out}")
