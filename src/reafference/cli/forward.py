"""`reafference forward fit` and `reafference forward apply`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from reafference.cli.cluster import cluster
from reafference.cli.console import Names, progress, say, show_table
from reafference.errors import InputError

Numbers = Annotated[list[int] | None, Parameter(consume_multiple=True)]


def fit(
    *data: Path,
    out: Path,
    commands: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    channels: Names = None,
    camera: str | None = None,
    sensors: Names = None,
    episodes: Numbers = None,
    model: Literal["auto", "flow", "sparse"] = "auto",
    size: str | None = None,
    delay: int | None = None,
    max_delay: int = 15,
    fps: float | None = None,
    start: float | None = None,
    sensory: int | None = None,
    motor: int | None = None,
    solver: Literal["fields", "nmf", "gradient"] | None = None,
    false_alarm_rate: float = 0.001,
    watch_level: bool = False,
    scheduler: str | None = None,
    force: bool = False,
) -> None:
    """Learn to predict the next frame, and to notice what else moves. Writes a model and a page.

    Parameters
    ----------
    data
        Videos, image folders, tables that name images, DonkeyCar tubs, LeRobot datasets, ROS
        bags, .npz files, or logs with the columns of a skin or range finder.
    out
        The model file. The page gets its name, with .html.
    commands
        The command log of each video or folder. By default the table that has its name.
    channels
        The command columns, or a bag's command topic. By default those that the format marks as
        commands, or else all.
    camera
        Which camera, if there are several: any part of its name. By default the first.
    sensors
        The columns of a log that make a frame. By default its largest numbered family.
    episodes
        The episodes of a LeRobot dataset to learn from, by number. By default all.
    model
        By default flow for pictures, and sparse for other sensors or where it does better.
    size
        WIDTHxHEIGHT to reduce the frames to. The sparse model takes 64x48 at most by default.
    delay
        Frames from a command to its effect. By default estimated.
    max_delay
        The longest delay to try, in frames.
    fps
        Frames a second, where the frames carry no time or a wrong one.
    start
        The log's time at the first frame, in seconds, if the two did not start together.
    sensory
        Save a low-rank model with this many sensory fields.
    motor
        Save a low-rank model with this many motor fields. Either count defaults to 64.
    solver
        The solver of a low-rank model. By default fields.
    false_alarm_rate
        The share of ordinary frames that may raise an alarm.
    watch_level
        Count an even change of all pixels as a surprise, as a skin should and a camera should not.
    scheduler
        The address of a Dask scheduler, whose workers solve a sparse model.
    force
        Replace files that are not an earlier model and its page.
    """
    from reafference.forward.camera.evidence import CameraRecipe
    from reafference.logs.video.options import ReadOptions
    from reafference.logs.video.read import match_logs
    from reafference.workflows.forward_fit import fit_files

    sources = match_logs(data, commands or ())
    low_rank = {"n_sensory": sensory, "n_motor": motor, "solver": solver}
    given = {name: value for name, value in low_rank.items() if value is not None}
    recipe = CameraRecipe(
        model=model,
        shape=_shape(size),
        delay="auto" if delay is None else delay,
        max_delay=max_delay,
        false_alarm_rate=false_alarm_rate,
        ignore_brightness=not watch_level,
        low_rank=given,
    )
    with cluster(scheduler), progress("Fitting"):
        fitted, page = fit_files(
            sources,
            out,
            ReadOptions(channels, fps, start, camera, sensors, episodes),
            recipe,
            force,
        )
    say("\n".join(fitted.summary))
    show_table(fitted.table)
    say(f"{fitted.verdict}\nWrote {out} and {page}.")


def apply(
    model: Path,
    data: Path,
    commands: Path | None = None,
    *,
    out: Path,
    channels: Names = None,
    camera: str | None = None,
    sensors: Names = None,
    episodes: Numbers = None,
    delay: int | None = None,
    fps: float | None = None,
    start: float | None = None,
    force: bool = False,
) -> None:
    """Find what moves besides the robot. Writes alarms as CSV, an animation and a page.

    Parameters
    ----------
    model
        What forward fit saved.
    data
        One recording, as for forward fit.
    commands
        The command log of a video or folder. By default the table that has its name.
    out
        The folder to write to.
    channels
        The command columns, in the model's order, if their names differ from those in training.
    camera
        Which camera, if its name differs from that in training.
    sensors
        The columns that make a frame, if their names differ from those in training.
    episodes
        The episodes of a LeRobot dataset to watch, by number. By default all.
    delay
        Frames from a command to its effect. By default the model's.
    fps
        Frames a second, where the frames carry no time or a wrong one.
    start
        The log's time at the first frame, in seconds, if the two did not start together.
    force
        Replace files in the folder that an earlier forward apply did not write.
    """
    from reafference.forward.page.apply import OUTPUTS
    from reafference.logs.video.options import ReadOptions
    from reafference.logs.video.read import match_logs
    from reafference.workflows.forward_apply import watch_file

    source, *others = match_logs([data], [commands] if commands else [])
    if others:
        raise InputError(
            f"{data} holds {1 + len(others)} recordings. Name one, such as {source[0]}."
        )
    with progress("Watching"):
        watched = watch_file(
            model,
            source,
            out,
            ReadOptions(channels, fps, start, camera, sensors, episodes),
            delay,
            force,
        )
    say("\n".join([*watched.footage.notes, watched.verdict]))
    if watched.events:
        show_table(watched.table)
    say(f"Wrote {', '.join(OUTPUTS)} in {out}.")


def _shape(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{0,5})[x×]([1-9]\d{0,5})", size.lower())):
        raise InputError(f"--size must be a width and a height, such as 32x24, not {size!r}.")
    return int(match[2]), int(match[1])
