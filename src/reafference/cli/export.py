"""`reafference export`."""

from pathlib import Path

from reafference.cli.console import say
from reafference.files import refuse_overwrite


def export(
    model: Path,
    /,
    *,
    out: Path,
    double: bool = False,
    self_test: bool = False,
    no_alarm: bool = False,
    arduino: bool = False,
    force: bool = False,
) -> None:
    """Write a fitted filter and its alarms as one C99 header.

    Parameters
    ----------
    model
        A model that `fit` saved.
    out
        The header to write. Its name, such as sway in sway.h, starts every C name in it.
    double
        Compute in double, not float.
    self_test
        Also write NAME_self_test.c, which checks the header's results on the target.
    no_alarm
        Leave the alarms out, and export the filter alone.
    arduino
        Make --out a folder that Arduino and PlatformIO take as a library, with an example.
    force
        Replace a file that reafference did not write.
    """
    from reafference.export.arduino import export_library
    from reafference.export.header import export_c, self_test_path
    from reafference.workflows.saved import load_monitor

    monitor = load_monitor(model)
    chosen = monitor.filter if no_alarm else monitor
    if arduino:
        written = export_library(chosen, out, double, self_test, force)
    else:
        refuse_overwrite([out, self_test_path(out)] if self_test else [out], [model])
        written = export_c(chosen, out, double, self_test, force)
    cost = f", and about {written.instructions:,} instructions a step on a Cortex-M4F"
    say(
        f"Wrote {out}: {written.constant_bytes:,} bytes of constant arrays (flash), "
        f"{written.state_bytes:,} bytes of state (RAM){'' if double else cost}. "
        f"Call {written.name}_step once a sample; the header's opening comment has the rest."
    )
    for remark in monitor.filter.remarks:
        say(remark)
    if self_test:
        check = out / "examples/SelfTest" if arduino else self_test_path(out)
        say(f"Wrote {check}. Compile and run it on the target.")
