"""What a comparison shows, in words and tables."""

from collections.abc import Sequence

import numpy as np

from reafference.report.comparison import LEARNED, Comparison
from reafference.report.table import Table

# Errors closer than this ratio are a draw.
_DRAW = 1.05


def verdict(comparisons: Sequence[Comparison]) -> str:
    """Who wins on held-out rows. A classic filter that does is named, with its settings."""
    wins = [c for c in comparisons if c.gain > _DRAW]
    sentences = []
    if len(wins) == 1:
        sentences.append(
            f"On held-out rows of {wins[0].name}, the learned filter's error is "
            f"{wins[0].gain:.1f}× below that of the best tuned classic filter."
        )
    elif wins:
        gains = [c.gain for c in wins]
        sentences.append(
            f"On held-out rows of {len(wins)} channels, the learned filter's error is "
            f"{min(gains):.1f}× to {max(gains):.1f}× below that of the best tuned classic filter."
        )
    for c in comparisons:
        best = next(classic for classic in c.classics if classic.name == c.best_classic)
        if c.gain < 1:
            sentences.append(
                f"A classic filter wins on {c.name}: {best.name} ({best.settings}) has "
                f"{1 - c.gain:.1%} less error."
            )
        elif c.gain <= _DRAW:
            sentences.append(f"On {c.name}, {best.name} ({best.settings}) does as well.")
    return " ".join(sentences)


def overview(comparisons: Sequence[Comparison]) -> Table:
    """One row for each target."""
    header = ["Target", "Error", "Best classic", "Its error", "Ratio", "Lag, ms", "Its lag, ms"]
    rows = [
        [
            c.name,
            c.errors[LEARNED],
            c.best_classic,
            c.errors[c.best_classic],
            f"{c.gain:.2f}×",
            _whole(c.lag(c.signals[LEARNED])),
            _whole(c.lag(c.signals[c.best_classic])),
        ]
        for c in comparisons
    ]
    return Table(header, rows)


def scores(c: Comparison) -> Table:
    """One row for each filter, on one target."""
    header = ["Filter", "Error", "Lag, ms", "η", "Lag at equal η, ms", "Rise, ms", "Overshoot"]
    labels = {classic.name: f"{classic.name} ({classic.settings})" for classic in c.classics}
    steps = c.response()
    rows = [
        [
            labels.get(name, name),
            c.errors[name],
            _whole(c.lag(signal)),
            c.eta(signal),
            _whole(c.lags_at_equal_smoothness[name]),
            _whole(1000 * rise_samples(steps[name]) / c.rate),
            f"{max(steps[name].max() - 1, 0):.0%}",
        ]
        for name, signal in c.signals.items()
    ]
    return Table(header, rows)


def rise_samples(response: np.ndarray) -> float:
    """How many samples of a step it takes to reach 90%."""
    return float((response >= 0.9).argmax() or np.nan)


def _whole(milliseconds: float) -> int | None:
    return None if np.isnan(milliseconds) else round(milliseconds)
