"""The loop filter's part of the page that `fit` writes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reafference.core.corpus import Rows
from reafference.filters.loop.comparison import LEARNED, AxisComparison
from reafference.filters.loop.model import LoopModel
from reafference.filters.loop.spectra import CENTERS, NODES, Complexes
from reafference.filters.loop.summary import (
    OTHER_GAINS,
    kept_filters,
    other_gains,
    overview,
    plants,
    scores,
)
from reafference.numerics.arrays import Floats
from reafference.report.page import INK, OTHERS, OURS, RAW, Section, plot_style

_SHOWN_PERIODS = 4


def loop_sections(
    model: LoopModel,
    shown: Sequence[AxisComparison],
    judged: Sequence[AxisComparison],
    where: str,
    rows: Rows,
) -> list[Section]:
    """`shown` has the saved model on all of `rows`, and `judged` one that is held to new ones."""
    c, timing = shown[0], "computed from its own reading" if model.same_row else "sent before it"
    method = (
        f"{where}, with the classic filters tuned on those very rows. No log holds the truth, so "
        "the error is an estimate of the RMS distance from it, in the channel's unit, from the "
        "noise's spectrum. Noise passed: the share of its RMS that reaches the output, and of its "
        "rate of change, which a derivative term amplifies. Lag: of slow commanded movement."
    )
    learned = (
        f"Each row of the logs holds the command {timing}. Doubt: how far the loop's gain may be "
        "off, for all that the logs show; a log that leaves much more is refused. Check the poles "
        "against what you know of the machine."
    )
    notches = " and ".join(f"{hz:.3g}" for hz in c.axis.vibrations)
    spectrum = (
        f"Up to {c.axis.bandwidth:.3g} Hz, what the commands do not explain of {c.name} is taken "
        "for outside movement, and above that for noise."
        + (f" Vibration is notched out at {notches} Hz." if notches else "")
    )
    responses = (
        "A classic filter treats all movement alike. The loop filter passes commanded movement as "
        "it is, so the loop keeps the phase margin that it would have with no filter. Only outside "
        "movement, such as a gust or a load, is low-passed. A larger --smoothness passes less "
        "noise, and takes that movement in later."
    )
    changes = (
        "With a flat battery or a payload, the response to commanded movement changes thus. Set a "
        "negative phase against your loop's phase margin. At high frequencies the controller goes "
        "on seeing the plant that was learned."
    )
    tables = [replace(scores(judged[0]), note=method)]
    if len(judged) > 1:
        tables.append(overview(judged))
    return [
        Section(f"Filtering {c.name} in its loop", [_signal_figure(model, c, rows), *tables]),
        Section(
            "The plant and the noise",
            [replace(plants(model), note=learned), spectrum, _spectrum_figure(c)],
        ),
        Section(
            "Gain and phase", [responses, *kept_filters(shown), _response_figure(c, judged[0])]
        ),
        Section("If the plant's gain changes", [changes, _gain_figure(c), other_gains(c)]),
    ]


@plot_style()
def _signal_figure(model: LoopModel, c: AxisComparison, rows: Rows) -> Figure:
    part = max(rows.stretches, key=lambda stretch: stretch.stop - stretch.start)
    values = model.as_sent(rows.values[part])
    observer = replace(c.axis.observer, level=1.0, slope=0.0)
    reading, ours = values[:, observer.target], observer.transform(values)[:, 0]
    length = min(max(int(_SHOWN_PERIODS * c.rate / c.axis.bandwidth), 100), len(ours))
    spread = ours[: len(ours) // length * length].reshape(-1, length).std(axis=1)
    shown = length * int(np.argsort(spread)[len(spread) // 2]) + np.arange(length)
    figure = Figure(figsize=(10, 3))
    axes = figure.add_axes((0.07, 0.15, 0.92, 0.75), xlabel="Seconds", ylabel=c.name[-30:])
    axes.plot(shown / c.rate, reading[shown], color=RAW, label="Raw")
    axes.plot(shown / c.rate, ours[shown], color=OURS, linewidth=2, label=LEARNED)
    classic = c.equally_quiet(reading)[shown]
    axes.plot(shown / c.rate, classic, color=OTHERS[2], label="A Butterworth that is as quiet")
    axes.margins(x=0)
    figure.legend(ncols=3, loc="upper left", bbox_to_anchor=(0.06, 1.01))
    return figure


@plot_style()
def _spectrum_figure(c: AxisComparison) -> Figure:
    used = c.spectra.counts > 3
    hz = CENTERS[used] * c.rate
    widths = c.rate / 2 * c.spectra.counts[used] / c.spectra.counts.sum()
    passed = c.noise * (abs(c.outside(NODES * c.rate)) ** 2).mean(axis=1)
    figure = Figure(figsize=(10, 3.2))
    axes = figure.add_axes((0.09, 0.15, 0.9, 0.75), xlabel="Hz", ylabel="RMS per √Hz")
    for label, power, color in (
        ("Reading", c.power(1.0), RAW),
        ("Not explained by the commands", c.unexplained, INK),
        ("Noise", c.noise, OTHERS[0]),
        ("Noise reaching the output", passed, OURS),
    ):
        axes.loglog(hz, np.sqrt(power[used] / widths), color=color, label=label)
    _label_hz(axes, hz)
    figure.legend(ncols=4, loc="upper left", bbox_to_anchor=(0.06, 1.01))
    return figure


@plot_style()
def _response_figure(c: AxisComparison, judged: AxisComparison) -> Figure:
    hz, figure = _frequencies(c), Figure(figsize=(10, 4.8))
    classics = {
        one.label: (one, color) for one, color in zip(judged.classics, OTHERS, strict=False)
    }
    classics[f"As quiet: {judged.equally_quiet.label}"] = judged.equally_quiet, OTHERS[2]
    for left, title, ours in (
        (0.07, "Commanded movement", c.commanded(hz)),
        (0.58, "Outside movement, and noise", c.outside(hz)),
    ):
        gain = figure.add_axes((left, 0.5, 0.41, 0.33), ylim=(-40, 10), ylabel="Gain, dB")
        phase = figure.add_axes(
            (left, 0.1, 0.41, 0.33), ylim=(-200, 90), ylabel="Phase, °", xlabel="Hz"
        )
        gain.set_title(title, y=1)
        _bode(gain, phase, hz, ours, LEARNED, OURS)
        for label, (classic, color) in classics.items():
            _bode(gain, phase, hz, classic.response(hz), label, color)
    figure.legend(handles=gain.lines, ncols=2, loc="upper left", bbox_to_anchor=(0.06, 1.01))
    return figure


@plot_style()
def _gain_figure(c: AxisComparison) -> Figure:
    hz, figure = _frequencies(c), Figure(figsize=(10, 2.8))
    gain = figure.add_axes((0.07, 0.17, 0.41, 0.7), ylabel="Gain, dB", xlabel="Hz")
    phase = figure.add_axes((0.58, 0.17, 0.41, 0.7), ylabel="Phase, °", xlabel="Hz")
    for factor, color in zip((1, *OTHER_GAINS), (OURS, *OTHERS), strict=True):
        _bode(gain, phase, hz, c.commanded(hz, factor) / c.commanded(hz), f"{factor:g}×", color)
    figure.legend(handles=gain.lines, ncols=5, loc="upper left", bbox_to_anchor=(0.06, 1.01))
    return figure


def _frequencies(c: AxisComparison) -> Floats:
    return np.geomspace(c.axis.bandwidth / 30, 0.49 * c.rate, 300)


def _bode(gain: Axes, phase: Axes, hz: Floats, response: Complexes, label: str, color: str) -> None:
    width = 2 if color == OURS else 1
    for axes, values in (
        (gain, 20 * np.log10(abs(response) + 1e-12)),
        (phase, np.degrees(np.unwrap(np.angle(response)))),
    ):
        axes.semilogx(hz, values, color=color, label=label, linewidth=width, zorder=1 + width)
        _label_hz(axes, hz)


def _label_hz(axes: Axes, hz: Floats) -> None:
    """In plain numbers, since the page's text is not parsed as mathematics."""
    axes.set_xlim(hz[0], hz[-1])
    for axis in [axes.xaxis, *([axes.yaxis] if axes.get_yscale() == "log" else [])]:
        axis.set_major_formatter("{x:g}")
        axis.set_ticks([], minor=True)
