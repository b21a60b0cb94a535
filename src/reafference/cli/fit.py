"""`reafference fit`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from reafference.cli.cluster import cluster
from reafference.cli.console import Names, progress, say, show_table
from reafference.errors import InputError
from reafference.files import page_beside

if TYPE_CHECKING:
    from reafference.logs.fleet import Fleet
    from reafference.workflows.fit import FitResult


def fit(
    *logs: Path,
    out: Path,
    target: Names = None,
    commands: Names = None,
    channels: Names = None,
    rate: float | None = None,
    method: Literal["guided", "loop", "slowest"] | None = None,
    cutoff: float | None = None,
    smoothness: float | None = None,
    limits: tuple[float, float] | None = None,
    same_row: Annotated[bool | None, Parameter(negative="--no-same-row")] = None,
    derivative: bool = False,
    ahead: float = 0.0,
    reference: Names = None,
    contacts: str | None = None,
    falls: str | None = None,
    subjects: str | None = None,
    specificity: float | None = None,
    false_alarms_per_hour: float = 1.0,
    kinds: Names = None,
    time: str | None = None,
    any_scale: bool = False,
    scheduler: str | None = None,
    force: bool = False,
) -> None:
    """Learn a smooth, low-lag filter and an alarm from logs, and write a page that judges them.

    Parameters
    ----------
    logs
        Log files, or folders of them.
    out
        The model file. Its page gets the same name with .html.
    target
        The channels to smooth. By default, all but the commands.
    commands
        The channels that move the robot, such as 'pwm*'. What they explain raises no alarm, and in
        a control loop it passes the filter with no lag.
    channels
        Columns, patterns such as 'Acc_*', or a bag's topics. By default, every sensor; for a loop
        with a --target, only its targets and commands.
    rate
        Samples a second, for logs without a clock.
    method
        'loop' is for the inside of a control loop, and the default if a command is computed from
        a target. Else it is 'guided', which learns how the movement goes on. 'slowest' is the
        gait paper's SFA module.
    cutoff
        For 'guided', in Hz: what is faster is smoothed away. By default, chosen from the movement.
    smoothness
        For 'loop': above 1 passes less noise, and leaves less margin.
    limits
        For 'loop': the lowest and highest command, if the logs hold it before it saturates.
    same_row
        For 'loop': each row holds the command that was computed from its own reading, and not the
        one sent before it. By default, fit finds out.
    derivative
        Give each target's change per second, such as speed from an encoder.
    ahead
        Give the value of this many seconds later, to cancel a delay.
    reference
        A truth to follow, such as motion capture, which the model does not need afterwards.
    contacts
        A column that is 1 during a contact. Those rows are not learned as normal.
    falls
        A column that is 1 where the robot is down. With it, falls are foreseen too.
    subjects
        A column that says which person or robot fell, so that the alarm is judged on others.
    specificity
        The share of recordings without a fall that must raise no fall alarm, such as 0.99.
    false_alarms_per_hour
        How many false alarms an hour are acceptable.
    kinds
        Kinds of channel that inspect gets wrong, such as yaw=angle:360 or battery=stepping.
    time
        The column to use as the clock, or 'none' to go by --rate alone.
    any_scale
        Go on even if the logs seem to be in different units.
    scheduler
        The address of a Dask scheduler whose workers can read the logs.
    force
        Replace a file that reafference did not write.
    """
    from reafference.logs.fleet import find_logs, open_fleet
    from reafference.workflows.fit import fit_logs, write_result
    from reafference.workflows.recipe import Recipe

    if not logs and (target or channels or commands or reference or kinds):
        raise InputError(
            "Name the logs first: --target, --channels and the like take every word after them."
        )
    page = page_beside(out, find_logs(logs), force)
    recipe = Recipe(
        rate=0.0,
        method=method,
        cutoff=cutoff,
        smoothness=smoothness,
        limits=limits,
        same_row=same_row,
        derivative=derivative,
        ahead=ahead,
        references=tuple(reference or ()),
        falls=falls,
        subjects=subjects,
        specificity=specificity,
        contacts=contacts,
        false_alarms_per_hour=false_alarms_per_hour,
    )
    with cluster(scheduler):
        with progress("Checking the logs"):
            named, y = [*(target or ()), *(commands or ())], recipe.beside or None
            fleet = open_fleet(
                logs, channels, rate, time=time, y=y, also=named, any_scale=any_scale
            )
        for line in (fleet.description, *fleet.notes):
            say(line)
        recipe = replace(
            recipe,
            rate=fleet.rate,
            targets=tuple(fleet.select(target)) if target else (),
            commands=tuple(fleet.select(commands)) if commands else (),
            kinds=_kinds(fleet, kinds or []),
        )
        result = fit_logs(fleet, recipe, progress, keep_channels=bool(channels))
    write_result(result, out, page, force)
    show_result(result)
    say(f"Wrote {out} and {page}")


def show_result(result: "FitResult") -> None:
    for part in result.summary:
        if isinstance(part, str):
            say(part)
        else:
            say("")
            show_table(part)
            say("")


def _kinds(fleet: "Fleet", pairs: list[str]) -> dict[str | int, str]:
    kinds: dict[str | int, str] = {}
    for pair in pairs:
        pattern, _, kind = pair.rpartition("=")
        if not pattern:
            raise InputError(f"--kinds takes NAME=KIND, such as yaw=angle:360, and not {pair!r}.")
        kinds |= dict.fromkeys(fleet.select([pattern]), kind)
    return kinds
