"""`reafference excitation`."""

from pathlib import Path

from reafference.cli.console import say
from reafference.errors import InputError


def excitation(
    *,
    rate: float,
    size: float,
    out: Path,
    seconds: float = 30.0,
    top: float | None = None,
    axes: int = 1,
    force: bool = False,
) -> None:
    """Write a test signal to add to a loop's setpoint, so that its log shows the plant.

    Parameters
    ----------
    rate
        The loop's ticks a second.
    size
        The signal's peak, in the setpoint's unit: about twenty times the sensor's noise.
    out
        A C header, ending in .h, or a table of the numbers, ending in .csv.
    seconds
        How long it lasts.
    top
        Its highest frequency in Hz: a few times the loop's bandwidth. By default, rate / 10.
    axes
        How many setpoints there are. Each gets a sweep of its own.
    force
        Replace a file that reafference did not write.
    """
    import numpy as np

    from reafference.export.header import write_sources
    from reafference.files import require_replaceable
    from reafference.filters.loop import excitation as sweep
    from reafference.logs.results import write_csv

    if out.suffix.lower() == ".h":
        write_sources({out: sweep.excitation_header(rate, size, seconds, top, axes)}, force)
    elif out.suffix.lower() == ".csv":
        require_replaceable(out, "excitation", force)
        signals = sweep.excitation(rate, size, seconds, top, axes).reshape(-1, axes)
        columns = [(f"reafference_sweep_{axis}", signal) for axis, signal in enumerate(signals.T)]
        write_csv(out, [("time", np.arange(len(signals)) / rate), *columns])
    else:
        raise InputError(f"--out must end in .h or .csv, and is {out}.")
    say(f"Wrote {out}. Add it to the setpoint while you record the readings and the commands.")
