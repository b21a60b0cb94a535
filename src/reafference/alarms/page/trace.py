"""A monitor's alarms over recordings of any length, at the resolution of a picture."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from reafference.alarms.estimator import marked_down
from reafference.alarms.events import Event, find_events
from reafference.alarms.monitor import Monitor
from reafference.alarms.page.events import SHOWN_EVENTS
from reafference.core.corpus import Block
from reafference.core.levels import DISTURBED, FALLING, UNUSABLE
from reafference.numerics.arrays import Floats
from reafference.report.page import ALARM, INK, OTHERS, OURS, RAW, plot_style

_N_BINS = 1000


@dataclass(frozen=True, eq=False)
class Trace:
    """The first events, and the extremes in each stretch of time. Merges with ``+``.

    The rows of `highest` are a channel, its negative, the surprise, the level, whether a row is
    unusable, and the marks of falls. Its columns are equal stretches of the corpus, NaN where
    they hold no row.
    """

    highest: Floats
    events: list[Event]
    n_events: int

    @classmethod
    def of(cls, monitor: Monitor, column: int, n_rows: int, block: Block) -> "Trace":
        own, shift = slice(block.start, block.stop), block.shift
        surprise, levels = monitor.assess(block.values)
        found = find_events(block.values, None, surprise, levels, monitor.inputs, monitor.alarms)
        found = [event for event in found if own.start <= event.start < own.stop]
        shown = [replace(e, start=e.start + shift, stop=e.stop + shift) for e in found]
        signal = monitor.alarms[0].prepared(block.values)[:, column]
        down = np.zeros(len(signal), bool)
        if block.y is not None:
            down = marked_down(np.atleast_2d(block.y.T)[0])
        series = np.array([signal, -signal, surprise, levels, levels == UNUSABLE, down])[:, own]
        highest = np.full((len(series), min(_N_BINS, n_rows)), np.nan)
        bins = (np.arange(own.start, own.stop) + shift) * highest.shape[1] // n_rows
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        highest[:, bins[firsts]] = np.fmax.reduceat(series, firsts, axis=1)
        return cls(highest, shown[:SHOWN_EVENTS], len(found))

    def __add__(self, other: "Trace") -> "Trace":
        events = (self.events + other.events)[:SHOWN_EVENTS]
        return Trace(np.fmax(self.highest, other.highest), events, self.n_events + other.n_events)

    @plot_style()
    def figure(self, name: str, seconds: float) -> Figure:
        """The channel called `name` above the surprise, over the corpus's `seconds`."""
        high, negative_low, surprise, levels, unusable, down = self.highest
        time = (np.arange(len(high)) + 0.5) * seconds / len(high)
        figure = Figure(figsize=(10, 3.4))
        upper = figure.add_axes((0.07, 0.62, 0.91, 0.29), xticks=[], xlim=(0, seconds))
        upper.fill_between(time, -negative_low, high, color=RAW, linewidth=0.6)
        upper.set_title(name, y=1)
        upper.locator_params("y", nbins=3)
        lower = figure.add_axes((0.07, 0.14, 0.91, 0.44), xlabel="Seconds", xlim=(0, seconds))
        # Plotting the logarithm spares the slow layout of a logarithmic axis.
        height = np.log10(np.maximum(surprise, 0.01))
        lower.plot(time, height, color=OURS, linewidth=0.8)
        lower.axhline(0, color=INK, linestyle="--", linewidth=0.8, label="Threshold")
        floor = np.full(len(time), -2)
        for shown, y, marker, color, label in (
            (levels == DISTURBED, height, ".", OTHERS[0], "Disturbed"),
            (levels == FALLING, height, ".", ALARM, "Falling"),
            (unusable > 0, floor, "x", INK, "Not usable"),
            (down > 0, floor, "^", INK, "Down"),
        ):
            if shown.any():
                lower.plot(time[shown], y[shown], marker, color=color, ms=5, label=label)
        top = max(int(np.ceil(np.nanmax(height, initial=0))), 1)
        powers = range(-2, top + 1, 1 + top // 4)
        lower.set_yticks(powers, [f"{10.0**power:g}" for power in powers])
        lower.set(ylabel="Surprise", ylim=(-2.15, top + 0.1))
        lower.legend(ncols=5, loc="lower right", bbox_to_anchor=(1, 1.72))
        return figure
