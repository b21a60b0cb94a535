"""The contact alarm's part of a page. One pass gathers it, in bounded memory."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from reafference.alarms.contact.model import ContactAlarm
from reafference.alarms.estimator import marked_down
from reafference.alarms.score import SETTLING_SECONDS, score_marks
from reafference.core.corpus import Block, Corpus, add_each
from reafference.numerics.arrays import Bools, Floats
from reafference.numerics.moments import Moments
from reafference.report.page import ALARM, INK, OTHERS, OURS, RAW, Section, Verdict, plot_style
from reafference.report.table import Table

# The picture spans this many of the alarm's warm-ups, which is 20 s on a robot.
_SHOWN_WARM_UPS, _SHOWN_SENSORS = 30, 12


@dataclass(frozen=True, eq=False)
class _Scene:
    """The rows around the highest surprise. ``+`` keeps the higher of two."""

    peak: float
    first: int
    measured: Floats
    expected: Floats
    surprise: Floats
    marks: Bools

    def __add__(self, other: "_Scene") -> "_Scene":
        return other if other.peak > self.peak else self


def contact_section(alarm: ContactAlarm, corpus: Corpus) -> Section:
    """Measured against expected for each sensor. Its first part is the verdict, one paragraph.

    The `corpus` is as it was read, and its `y`, if any, marks contacts.
    """
    gather = partial(_gather, alarm)
    scene, measured, residual, score = corpus.reduce(gather, 3 * alarm.memory, merge=add_each)
    explained = 1 - (residual.std / np.maximum(measured.std, 1e-100)) ** 2
    verdict = "The alarm takes little from the commands, and judges the sensors as they are."
    if (share := np.median(explained)) >= 0.01:
        verdict = (
            f"The commands explain a median {share:.1%} of each sensor's variance, and the alarm "
            "judges what is left."
        )
    if score.delays:
        verdict += f" On these logs: {score}"
    sensors = Table(
        ["Sensor", "Standard deviation", "Of the residual", "Explained"],
        [
            [name, whole, left, f"{max(share, 0):.1%}"]
            for name, whole, left, share in zip(
                alarm.sensor_names, measured.std, residual.std, explained, strict=True
            )
        ],
        note="Over the rows with no mark and no alarm.",
    )
    names = [alarm.inputs.names[column] for column in alarm.commands]
    commands = Table(["Command", "Taken as"], list(zip(names, alarm.findings, strict=True)))
    caption = (
        "The stretch with the highest surprise. The expected values come from the commands alone, "
        "so an outside force shows as a gap between the two lines for as long as it lasts."
    )
    parts = [Verdict(verdict), _figure(scene, alarm), caption, sensors, commands]
    return Section("What the commands explain", parts)


def _gather(alarm: ContactAlarm, block: Block) -> list[Any]:
    measured, expected = alarm.measured_and_expected(block.values)
    surprise = alarm.surprise(block.values)
    marks = np.zeros(len(surprise), bool) if block.y is None else marked_down(block.y)
    is_calm = (surprise <= 1) & ~marks & (np.arange(len(marks)) >= max(block.start, alarm.warm_up))
    heights = np.nan_to_num(surprise[block.start :])
    length = _SHOWN_WARM_UPS * alarm.warm_up
    first = max(min(block.start + int(heights.argmax()) - length // 2, block.stop - length), 0)
    shown = np.arange(first, min(first + length, len(marks)))
    judged = slice(max(block.start - round(SETTLING_SECONDS * alarm.rate), 0), None)
    return [
        _Scene(
            heights.max(),
            first + block.shift,
            measured[shown],
            expected[shown],
            surprise[shown],
            marks[shown],
        ),
        Moments.of(measured[is_calm]),
        Moments.of((measured - expected)[is_calm]),
        score_marks(surprise[judged], marks[judged], alarm.rate),
    ]


@plot_style()
def _figure(scene: _Scene, alarm: ContactAlarm) -> Figure:
    gaps = np.nan_to_num(scene.measured - scene.expected).std(axis=0)
    widest = np.argsort(-gaps / np.maximum(alarm.inputs.std[list(alarm.sensors)], 1e-100))
    shown = np.sort(widest[:_SHOWN_SENSORS])
    time = (scene.first + np.arange(len(scene.marks))) / alarm.rate
    height = 0.95 * len(shown) + 0.9
    figure = Figure(figsize=(10, height))
    margins = {"left": 0.07, "right": 0.98, "top": 1 - 0.4 / height, "bottom": 0.5 / height}
    panels = figure.subplots(len(shown), squeeze=False, gridspec_kw=margins | {"hspace": 0.4})
    panels = panels[:, 0]
    for axes, k in zip(panels, shown, strict=True):
        band = partial(axes.fill_between, time, linewidth=0, transform=axes.get_xaxis_transform())
        if scene.marks.any():
            band(0, 1, where=scene.marks, color=OTHERS[0], alpha=0.2, label="Marked")
        band(0, 0.06, where=scene.surprise > 1, color=ALARM, label="Alarm")
        axes.plot(time, scene.measured[:, k], color=RAW, label="Measured")
        axes.plot(time, scene.expected[:, k], color=OURS, label="Expected")
        axes.set_title(alarm.sensor_names[k], y=1, pad=2, color=INK)
        axes.locator_params("y", nbins=3)
        axes.margins(x=0, y=0.1)
        if axes is not panels[-1]:
            axes.set_xticks([])
    panels[-1].set_xlabel("Seconds")
    panels[0].legend(ncols=4, loc="lower right", bbox_to_anchor=(1, 1))
    return figure
