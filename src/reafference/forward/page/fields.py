"""The forward paper's pictures of a low-rank model."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from reafference.forward.geometry import centres
from reafference.forward.low_rank.model import FrozenLowRank
from reafference.numerics.arrays import Floats, Ints
from reafference.report.page import INK, OURS, plot_style

RASTER = 200
# Two planes show this many command dimensions.
MAX_DIMENSIONS = 4


@plot_style()
def fields_figure(
    models: Mapping[str, FrozenLowRank], positions: Floats, names: Sequence[str]
) -> Figure:
    """Sensory fields, then motor fields: along a row for one model, else a column for each."""
    planes = _command_planes(next(iter(models.values())))
    n_panels = 1 + max(len(planes), 1)
    shape = (1, n_panels) if len(models) == 1 else (n_panels, len(models))
    figure, grid = _panels(*shape, ticks=True)
    columns = grid if len(models) == 1 else grid.T
    for (title, model), (sensory, *motor) in zip(models.items(), columns, strict=True):
        _partition(sensory, _live_centres(model.sensory_fields, positions), positions)
        sensory.set(title=f"Sensory: {title}" if title else "Sensory fields", aspect="equal")
        sensory.invert_yaxis()
        if not planes:
            motor[0].imshow(model.motor_fields, cmap="Blues", aspect="auto", vmin=0)
            motor[0].set(xlabel="action", ylabel="motor field")
        for axes, plane in zip(motor, planes, strict=False):
            actions = model.commands.values[:, plane]
            span = np.ptp(actions, axis=0)
            _partition(axes, _live_centres(model.motor_fields, actions), actions, span)
            across, up = (names[dim] if names else f"command {dim}" for dim in plane)
            axes.set(xlabel=across[:30], ylabel=up[:30])
        for axes in motor:
            axes.set_title("Motor fields")
    return figure


@plot_style()
def arrows_figure(
    panels: Sequence[tuple[str, tuple[Floats, Floats]]], positions: Floats, n_columns: int
) -> Figure:
    """A panel for each title and (origins, vectors). The arrows show direction only."""
    figure, grid = _panels(-(-len(panels) // n_columns), n_columns, ticks=False)
    low, high = _bounds(positions)
    for axes in grid.flat[len(panels) :]:
        axes.set_axis_off()
    for axes, (title, (origins, vectors)) in zip(grid.flat, panels, strict=False):
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        pitch = np.sqrt(np.prod(high - low) / len(origins))
        moving = lengths[:, 0] > 0.05 * pitch
        axes.plot(*origins.T, ".", color=INK, markersize=2)
        if moving.any():
            arrows = 0.7 * pitch * vectors[moving] / lengths[moving]
            axes.quiver(
                *origins[moving].T, *arrows.T, color=OURS, angles="xy", scale_units="xy", scale=1
            )
        axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
        axes.set_title(title, fontsize=9)
    return figure


@plot_style()
def history_figure(
    curves: Mapping[str, tuple[Ints, Floats]], levels: Mapping[str, float]
) -> Figure:
    """Error against iterations. Errors of shape (runs, checkpoints) show their mean and spread."""
    figure = Figure(figsize=(10, 3.2))
    axes = figure.add_axes((0.09, 0.15, 0.58, 0.8))
    for name, (iterations, errors) in curves.items():
        mean, spread = np.atleast_2d(errors).mean(axis=0), np.atleast_2d(errors).std(axis=0)
        (line,) = axes.plot(iterations, mean, label=name, marker=".", markersize=3)
        axes.fill_between(
            iterations, mean - spread, mean + spread, color=line.get_color(), alpha=0.2
        )
    for (name, level), dashes in zip(levels.items(), ("--", ":", "-."), strict=False):
        axes.axhline(level, color=INK, linestyle=dashes, linewidth=0.8, label=name)
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="iteration", ylabel="mean squared error", xlim=(0, None))
    ends = [np.atleast_2d(errors)[:, -1].mean() for _, errors in curves.values()]
    bottom, top = axes.get_ylim()
    axes.set_ylim(max(bottom, 0), min(top, 1.15 * max(chain(ends, levels.values()))) or None)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def command_text(command: Any) -> str:
    """
    >>> command_text(np.array([3, 0, -90, 0.812])), command_text(np.str_("left"))
    ('(3, 0, -90, 0.81)', 'left')
    """
    if np.asarray(command).dtype.kind not in "biuf":
        return "".join(np.ravel(command).astype(str))[:20]
    numbers = [
        f"{float(f'{value:.2g}') + 0:g}" if value % 1 else f"{value + 0:g}"
        for value in np.ravel(command).astype(float)
    ]
    return f"({', '.join(numbers)})"[:30]


def _panels(n_rows: int, n_columns: int, ticks: bool) -> tuple[Figure, Any]:
    side = min(10 / n_columns, 3.3)
    figure = Figure(figsize=(side * n_columns, side * n_rows))
    left, bottom = (0.62 / side, 0.5 / side) if ticks else (0.05, 0.03)
    grid = np.empty((n_rows, n_columns), object)
    for row, column in np.ndindex(grid.shape):
        corner = (column + left) / n_columns, (n_rows - 1 - row + bottom) / n_rows
        size = (0.96 - left) / n_columns, (1 - bottom - 0.3 / side) / n_rows
        axes = grid[row, column] = figure.add_axes((*corner, *size))
        axes.spines[:].set(visible=True, color="#b9c0c9")
        axes.locator_params(nbins=4)
        if not ticks:
            axes.set(xticks=[], yticks=[])
    return figure, grid


def _command_planes(model: FrozenLowRank) -> list[list[int]]:
    """Pairs of the command dimensions that vary, or none if they do not make a plane."""
    values = model.commands.values
    varying = np.flatnonzero(np.ptp(values, axis=0)).tolist() if values.ndim == 2 else []
    if not 2 <= len(varying) <= MAX_DIMENSIONS:
        return []
    return [varying] if len(varying) == 2 else [varying[:2], varying[-2:]]


def _live_centres(fields: Floats, positions: Floats) -> Floats:
    return centres(fields[fields.sum(axis=1) > 0], positions)


def _bounds(points: Floats) -> tuple[Floats, Floats]:
    span = np.ptp(points, axis=0)
    margin = 0.06 * np.where(span > 0, span, 2 * span.max() or 1)
    return points.min(axis=0) - margin, points.max(axis=0) + margin


def _partition(axes: Axes, sites: Floats, domain: Floats, units: Floats | float = 1.0) -> None:
    """The Voronoi cells of `sites` over the box of `domain`, with distances taken in `units`."""
    low, high = _bounds(domain)
    if len(sites):
        points = np.stack(np.meshgrid(*np.linspace(low, high, RASTER).T), axis=-1)
        cells = KDTree(sites / units).query(points / units)[1]
        picture = colormaps["Pastel1"](cells % 8)
        picture[1:][np.diff(cells, axis=0) != 0] = picture[:, 1:][np.diff(cells, axis=1) != 0] = (
            0.45
        )
        extent = (low[0], high[0], low[1], high[1])
        axes.imshow(picture[..., :3], origin="lower", extent=extent, aspect="auto")
    axes.plot(*sites.T, ".", color=INK, markersize=3)
