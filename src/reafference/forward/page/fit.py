"""The page of `reafference forward fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure

from reafference.forward.camera.evidence import FRAME_MEAN, NO_CHANGE, SPARSE, CameraFit, Tryout
from reafference.forward.flow.fields import N_FIELDS
from reafference.forward.flow.model import FrozenFlow
from reafference.forward.frames import Frame
from reafference.forward.geometry import centres, motion_arrows
from reafference.forward.low_rank.estimator import LowRankForwardModel
from reafference.forward.page.fields import (
    MAX_DIMENSIONS,
    arrows_figure,
    command_text,
    fields_figure,
    history_figure,
)
from reafference.forward.page.filmstrip import SensorMap, as_colours, filmstrip, shades
from reafference.forward.pairing.delay import DelayCurve
from reafference.forward.pairing.runs import spread
from reafference.forward.sparse.model import FrozenForward
from reafference.numerics.arrays import Bools, Floats
from reafference.report.page import ALARM, INK, Section, Verdict, plot_style, write_page
from reafference.wording import listed

N_ARROW_PANELS = 8

N_DRAWN = 4


def write_fit_page(fitted: CameraFit, path: Path, more: Sequence[Section] = ()) -> None:
    """`more` sections follow the summary."""
    alarm = (
        f"The alarm is set to fire on 1 in {1 / fitted.recipe.false_alarm_rate:,.0f} calm frames."
    )
    errors = (
        "The error is bright where a prediction is off. Its root mean square over all held-out "
        "frames shows where in the picture the model is least sure."
    )
    sensor_map = SensorMap.of(fitted.typical, fitted.footages[0].positions)
    samples = _samples(fitted, sensor_map), errors, _error_figure(fitted.tryout, sensor_map)
    sections = [
        Section("", [Verdict(fitted.verdict), " ".join([*fitted.summary, alarm])]),
        *more,
        Section("Held-out error", [fitted.table, fitted.method]),
        Section("Sample predictions", [*filter(None, [sensor_map.note]), *samples]),
    ]
    if fitted.curve:
        text = (
            "How well the command given so many frames earlier explains each change. Below 1, the "
            "command helps."
        )
        figure = _delay_figure(fitted.curve, fitted.camera.delay or 0)
        sections.append(Section("Delay", [text, figure]))
    if isinstance(fitted.camera, FrozenFlow):
        text = (
            f"The robot's own motion is a mix of {N_FIELDS} fields of flow, each with either sign. "
            "These are the strongest, with how far they usually move the picture."
        )
        figure = _flow_figure(fitted.camera, fitted.typical[0])
        sections.append(Section("Flow fields", [text, figure]))
    elif fitted.low_rank:
        sections += _field_sections(
            fitted, fitted.low_rank, fitted.camera.forward, sensor_map.positions
        )
    names = listed((Path(footage.name).resolve().name for footage in fitted.footages), 3)
    write_page(path, f"Forward model of {names}", sections)


def _samples(fitted: CameraFit, sensor_map: SensorMap) -> Figure:
    (before, after, commands), tryout = fitted.tryout.shown, fitted.tryout

    def missed(predicted: Floats) -> Floats:
        error = np.abs(np.subtract(predicted, after, dtype=float))
        return error.mean(axis=3) if error.ndim == 4 else error

    frames = {"Before": before, "Predicted": tryout.predicted, "After": after}
    errors = {"Error": missed(tryout.predicted), "Error of\nno change": missed(before)}
    few = 0 < fitted.varying.sum() <= MAX_DIMENSIONS
    titles = [command_text(np.ravel(one)[fitted.varying]) if few else "" for one in commands]
    return filmstrip(sensor_map, frames, titles, errors=errors)


@plot_style()
def _error_figure(tryout: Tryout, sensor_map: SensorMap) -> Figure:
    figure = Figure(figsize=(10, 2.8))
    axes = figure.add_axes((0.12, 0.03, 0.45, 0.94))
    squares = tryout.error_map.mean(axis=2) if tryout.error_map.ndim == 3 else tryout.error_map
    (picture,) = sensor_map.pictures(np.sqrt(squares)[None])
    aspect: Literal["auto", "equal"] = "equal" if len(picture) > 1 else "auto"
    shown = axes.imshow(picture, cmap="inferno", vmin=0, aspect=aspect)
    figure.colorbar(shown, label="root mean square error")
    axes.set_axis_off()
    return figure


@plot_style()
def _delay_figure(curve: DelayCurve, delay: int) -> Figure:
    figure = Figure(figsize=(10, 2.8))
    axes = figure.add_axes((0.09, 0.17, 0.62, 0.78))
    axes.plot(curve.delays, curve.errors, marker="o", markersize=4)
    axes.axhline(1, color=INK, linestyle="--", linewidth=0.8, label="Ignoring the command")
    axes.axvline(delay, color=ALARM, label=f"Chosen: {delay}")
    axes.set(xlabel="delay in frames", ylabel="relative held-out error")
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _field_sections(
    fitted: CameraFit, estimator: LowRankForwardModel, saved: FrozenForward, positions: Floats
) -> list[Section]:
    names = fitted.camera.command_names
    model, history = estimator.model_, estimator.history_
    whose = "the saved model"
    if saved is not model:
        whose = "the low-rank model in the table, which is not saved"
    fields = (
        f"The fields of {whose}. Each dot is a field's centre of mass, and each cell holds the "
        "points nearest to it."
    )
    levels = {name: fitted.errors[name] for name in (NO_CHANGE, FRAME_MEAN, SPARSE)}
    curve = {f"Solver {estimator.solver!r}": (history.iterations, history.errors)}
    learning: list[str | Figure] = [
        "The solver's own measure: on samples that it holds out, or for 'gradient' and 'nmf' on "
        "its training samples. The levels are those of the table.",
        history_figure(curve, levels),
    ]
    if estimator.n_iter_:
        earlier = [item for item in estimator.snapshots_.items() if item[0] < estimator.n_iter_]
        forming = {f"step {step:,}": kept for step, kept in earlier} | {"final": model}
        learning.append(fields_figure(forming, positions, names))
    return [
        Section("Fields", [fields, fields_figure({"": model}, positions, names)]),
        _motion_section(estimator, saved, positions, fitted.varying),
        Section("The fields as they form", learning),
    ]


def _motion_section(
    low_rank: LowRankForwardModel, saved: FrozenForward, positions: Floats, varying: Bools
) -> Section:
    actions = low_rank.actions_
    shown = spread(range(len(actions)), N_ARROW_PANELS)
    arrows = [motion_arrows(low_rank.model_, action, positions) for action in shown]
    text = "For some of the commands, each sensory field points to the field that it feeds most."
    if np.mean([vectors.any(axis=1) for _, vectors in arrows]) < 0.5:
        text = (
            "The picture moves less than a field's width, so the arrows show in which direction "
            "the saved model moves it at each field, for some of the commands."
        )
        fields, origins = low_rank.sensory_fields_, arrows[0][0]
        flows = (_flow(saved, actions[action], positions) for action in shown)
        arrows = [(origins, centres(fields, flow)) for flow in flows]
    titles = (command_text(np.ravel(actions[action])[varying]) for action in shown)
    panels = list(zip(titles, arrows, strict=True))
    n_columns = 4 if len(panels) > 5 else len(panels)
    return Section("Motion", [text, arrows_figure(panels, positions, n_columns)])


def _flow(model: FrozenForward, command: Any, positions: Floats) -> Floats:
    """The way to each pixel from the mean position of those that predict it, (pixels, 2)."""
    probes = np.vstack([np.zeros(len(positions)), np.ones(len(positions)), positions.T])
    images = model.predict(probes, np.array([command] * len(probes)))
    mass, *moments = images[1:] - images[0]
    return np.where(mass > 0.1, positions.T - moments / np.maximum(mass, 0.1), 0).T


@plot_style()
def _flow_figure(model: FrozenFlow, frame: Frame) -> Figure:
    height, width = model.frame_shape
    figure = Figure(figsize=(10, min(2.4 * height / width, 4) + 0.4), layout="constrained")
    background = as_colours(frame, *shades(frame)) // 2
    sizes = model.fields.sizes * width / model.fields.shape[1]
    for axes, field, size in zip(
        figure.subplots(1, N_DRAWN), model.fields.fields, sizes, strict=False
    ):
        rows, columns = field.shape[:2]
        y, x = np.indices((rows, columns)) + 0.5
        arrows = -field.transpose(2, 0, 1) / (np.abs(field).max() or 1)
        axes.imshow(
            background, extent=(0, columns, rows, 0), aspect=height / width * columns / rows
        )
        axes.quiver(x, y, *arrows, color="white", angles="xy", scale_units="xy", scale=0.7)
        axes.set_title(f"{size:.2g} pixels a frame")
        axes.set_axis_off()
    return figure
