"""What the alarm makes of each channel, so that a deaf one cannot look like a good one."""

import numpy as np

from reafference.alarms.alarm import Alarm, jolt_rows
from reafference.alarms.health import NEVER
from reafference.core.channels.kinds import Kind
from reafference.report.table import Table, as_text
from reafference.wording import listed

_NAMED_IN_SUMMARY = 8
_DEAF_DEVIATIONS = 30


def channel_table(alarm: Alarm) -> Table:
    """Each channel's kind, the smallest jolt that is caught on it, and when it counts as dead."""
    inputs, jolts = alarm.inputs, alarm.smallest_jolts
    kinds, n = inputs.known_kinds, len(inputs.mean)
    limits = alarm.patience.abrupt if alarm.patience else np.full(n, NEVER)
    rows = []
    for column, (name, kind) in enumerate(zip(inputs.names, kinds.describe(), strict=True)):
        jolt = np.inf if jolts is None else jolts[column]
        is_judged, has_spread = np.isfinite(jolt), kinds.each[column] is Kind.SENSOR
        rows.append(
            [
                name,
                kind,
                jolt if is_judged else "not judged",
                jolt / inputs.std[column] if is_judged and has_spread else None,
                limits[column] / alarm.rate if limits[column] < NEVER else "not watched",
            ]
        )
    return Table(
        ["Channel", "Kind", "Smallest jolt", "In standard deviations", "Dead after, s"],
        rows,
        note=f"A jolt here is a jump in one channel alone that lasts {_duration(alarm)}, in that "
        "channel's units. One of this size is caught about half of the time, and one of twice "
        "the size nearly always. A channel is dead once "
        "it has stopped in mid-movement for the time given.",
    )


def channel_summary(alarm: Alarm) -> str:
    """The table in a sentence or two."""
    names, jolts = np.array(alarm.inputs.names, object), alarm.smallest_jolts
    if jolts is None:
        return ""
    is_judged = np.isfinite(jolts)
    if not is_judged.any():
        return "No channel moves enough to be judged, so it will catch nothing."
    sizes = [f"{as_text(jolts[column])} on {names[column]}" for column in np.flatnonzero(is_judged)]
    text = f"It catches a jolt of {_duration(alarm)} from {listed(sizes, _NAMED_IN_SUMMARY)}."
    is_deaf = is_judged & alarm.inputs.known_kinds.are(Kind.SENSOR)
    is_deaf &= jolts > _DEAF_DEVIATIONS * alarm.inputs.std
    if is_deaf.any():
        text += f" It is all but deaf on {listed(names[is_deaf])}: the logs hold shocks as large."
    is_left = ~is_judged & ~np.isin(range(len(names)), getattr(alarm, "commands", ()))
    if is_left.any():
        text += f" Not judged: {listed(names[is_left], _NAMED_IN_SUMMARY)}."
    if (is_left & alarm.inputs.known_kinds.are(Kind.SENSOR)).any():
        text += " Name commands and joint angles with --commands, for a far keener alarm."
    return text


def _duration(alarm: Alarm) -> str:
    return f"{jolt_rows(alarm.rate) / alarm.rate:.3g} s"
