"""What a loop filter's comparison shows, in words and tables."""

from collections.abc import Sequence

import numpy as np

from reafference.filters.loop.comparison import LEARNED, RAW, AxisComparison
from reafference.filters.loop.model import LoopModel
from reafference.filters.loop.spectra import NODES, Complexes
from reafference.numerics.arrays import Floats
from reafference.report.table import Table

OTHER_GAINS = (0.6, 0.8, 1.25, 1.5)
_DRAW = 1.05
_FAR_OFF = 1.3
_KEPT = {"notch": "a notch at its resonance", "old filter": "a copy of the old filter"}


def verdict(comparisons: Sequence[AxisComparison], where: str) -> str:
    """Who wins. A classic filter that does is named, with its settings."""
    sentences = []
    if wins := sorted((c for c in comparisons if c.gain > _DRAW), key=lambda c: c.gain):
        gains = " to ".join(dict.fromkeys(f"{c.gain:.1f}×" for c in (wins[0], wins[-1])))
        names = ", ".join(c.name for c in comparisons if c.gain > _DRAW)
        sentences.append(
            f"{where} of {names}, the loop filter's error is about {gains} below that of the best "
            "tuned classic filter."
        )
    for c in comparisons:
        if c.gain <= _DRAW:
            outcome = f"has {1 - c.gain:.0%} less error" if c.gain < 1 / _DRAW else "does as well"
            sentences.append(
                f"{where} of {c.name}, a classic filter {outcome}: {c.best_classic.label}."
            )
    c = min(comparisons, key=lambda c: c.gain)
    hz = NODES * c.rate
    if c.gain < 1 / _DRAW and c.passed(c.outside(hz)) < c.passed(c.best_classic.response(hz)):
        sentences.append("A --smoothness below 1 follows the reading more closely.")
    sentences.append(
        f"A Butterworth that passes as little noise to a derivative term on {c.name} lags "
        f"{_lag(c, c.equally_quiet.response(_slow(c))):.1f} ms, and has "
        f"{c.error_of(c.equally_quiet) / c.own_error:.1f} times the error."
    )
    return " ".join(sentences)


def kept_filters(comparisons: Sequence[AxisComparison]) -> list[str]:
    return [
        f"The loop of {c.name} would ring or be unstable with no filter at all, so the loop filter "
        f"ends in {_KEPT[c.axis.kept]}, which lags {_lag(c, c.commanded(_slow(c))):.1f} ms."
        for c in comparisons
        if c.axis.kept
    ]


def plant_changes(comparisons: Sequence[AxisComparison]) -> str:
    """Whether a new log still shows the plant that was learned."""
    gains = {c.name: gain for c in comparisons if (gain := c.plant_gain)}
    if not gains:
        return "The setpoint moves too little here to show whether the plant has changed."
    listed = ", ".join(f"{gain:.2f} times for {name}" for name, gain in gains.items())
    far_off = any(max(gain, 1 / gain) > _FAR_OFF for gain in gains.values())
    sentence = f"The plant's gain over the learned one is {listed}."
    return f"{sentence} Fit again." if far_off else sentence


def overview(comparisons: Sequence[AxisComparison]) -> Table:
    """One row for each target."""
    header = ["Target", "Error", "Best classic", "Its error", "Ratio", "Noise passed"]
    rows = [
        [
            c.name,
            c.own_error,
            c.best_classic.label,
            c.error_of(c.best_classic),
            f"{c.gain:.2f}×",
            f"{c.passed(c.outside(NODES * c.rate)):.0%}",
        ]
        for c in comparisons
    ]
    return Table(header, rows)


def scores(c: AxisComparison) -> Table:
    """One row for each filter, on one target."""
    hz = NODES * c.rate
    found = [(LEARNED, c.own_error, c.outside(hz), _lag(c, c.commanded(_slow(c))))]
    labels = [*(classic.label for classic in c.classics), f"As quiet: {c.equally_quiet.label}"]
    for label, classic in zip(labels, [*c.classics, c.equally_quiet], strict=True):
        found.append(
            (label, c.error_of(classic), classic.response(hz), _lag(c, classic.response(_slow(c))))
        )
    found.append((RAW, c.error(1.0), np.ones(hz.shape, complex), 0.0))
    rows = [
        [
            label,
            error,
            f"{c.passed(response):.0%}",
            f"{c.passed(response, True):.1%}",
            f"{lag:z.1f}",
        ]
        for label, error, response, lag in found
    ]
    return Table(["Filter", "Error", "Noise passed", "To a D term", "Lag, ms"], rows)


def plants(model: LoopModel) -> Table:
    """What was learned, for each target."""
    rate, names, rows = model.rate or 1.0, model.inputs.names, []
    for axis in model.axes:
        plant, hz = axis.plant, float(f"{min(axis.bandwidth, rate / 4):.1g}")
        response = complex(plant.response(hz / rate))
        mix = (
            f"{w:+.2f} {names[c]}"
            for w, c in zip(plant.mix, model.commands, strict=True)
            if abs(w) > 0.005
        )
        rows.append(
            [
                names[axis.observer.target],
                " ".join(mix),
                f"{abs(response):.3g} at {hz:g} Hz, {np.angle(response, deg=True):.0f}°",
                _roots(plant.poles(rate)),
                _roots(plant.zeros(rate)),
                f"{1000 * plant.delay / rate:.2g}",
                f"{axis.doubt:.0%}",
            ]
        )
    return Table(
        ["Target", "Moved by", "Gain", "Poles, 1/s", "Zeros, 1/s", "Delay, ms", "Doubt"], rows
    )


def other_gains(c: AxisComparison) -> Table:
    """What the controller sees of commanded movement if the plant's gain changes."""
    hz, rows = np.geomspace(c.axis.bandwidth / 30, c.rate * 0.45, 300), []
    for gain in OTHER_GAINS:
        response = c.commanded(hz, gain) / c.commanded(hz)
        degrees, worst = np.angle(response, deg=True), np.argmax(abs(np.angle(response)))
        sizes = f"{abs(response).min():.2f} to {abs(response).max():.2f}"
        rows.append([f"{gain:g}×", sizes, f"{degrees[worst]:+.0f}°", f"{hz[worst]:.2g}"])
    return Table(["The plant's gain", "The filter's gain", "Its largest phase", "At, Hz"], rows)


def _slow(c: AxisComparison) -> Floats:
    return np.array(c.rate * 1e-4)


def _lag(c: AxisComparison, response: Complexes) -> float:
    """Of slow movement, in ms."""
    return float(-1000 * np.angle(response) / (2 * np.pi * _slow(c)))


def _roots(roots: Complexes) -> str:
    """
    >>> _roots(np.array([-2, -1 + 30j, -1 - 30j]))
    '-2, -1 ± 30j'
    """
    upper = (root for root in roots if root.imag >= 0)
    return (
        ", ".join(f"{r.real:.3g}" + (f" ± {r.imag:.3g}j" if r.imag else "") for r in upper) or "–"
    )
