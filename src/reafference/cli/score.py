"""`reafference score`."""

from pathlib import Path

from reafference.cli.console import Names, progress, say, show_table
from reafference.errors import InputError


def score(
    log: Path,
    /,
    *models: Path,
    reference: Names = None,
    contacts: str | None = None,
    falls: str | None = None,
    cutoff: float | None = None,
    rate: float | None = None,
    channels: Names = None,
    time: str | None = None,
    any_scale: bool = False,
) -> None:
    """Judge saved models on a new log: each one's error beside tuned filters, and its alarms.

    Parameters
    ----------
    log
        A log that the models have not seen.
    models
        Files that fit wrote.
    reference
        A truth for each output, such as motion capture. By default, the target smoothed with
        hindsight.
    contacts
        A column that is 1 during a contact: gives the share caught, the delay and the false alarms.
    falls
        A column that is 1 where the robot is down: gives the share foreseen and the lead.
    cutoff
        In Hz, for that smoothing. By default, that of the first model that has one.
    rate
        The log's samples a second, if it has no clock.
    channels
        The log's columns in the models' order, if their names differ from the models'.
    time
        The column to use as the clock, or 'none' to go by --rate alone.
    any_scale
        Go on even if a channel seems to be in other units than in training.
    """
    from reafference.logs.conform import read_for_model
    from reafference.workflows.saved import load_monitor
    from reafference.workflows.score import Truths, overview, score_model

    if not models:
        raise InputError("Name the log, and then at least one model.")
    monitors = [load_monitor(model) for model in models]
    cutoffs = (getattr(monitor.filter, "cutoff", None) for monitor in monitors)
    cutoff, scores = cutoff or next(filter(None, cutoffs), None), []
    for model, monitor in zip(models, monitors, strict=True):
        truths = Truths.of(monitor, reference or [], contacts, falls)
        with progress(f"Judging {model}"):
            read = read_for_model(
                log,
                monitor.inputs,
                rate,
                channels=channels,
                time=time,
                y=truths.columns,
                any_scale=any_scale,
            )
            scores.append(found := score_model(monitor, read, truths, cutoff))
        say("\n".join([f"{model} on {log}", *read.notes, ""]))
        say(f"{found.alarms or 'This model is a filter alone: it has no alarm.'}\n")
        show_table(found.filter.table)
        say(f"\n{found.filter.verdict}\n")
    if len(models) > 1:
        show_table(overview(list(map(str, models)), scores))
