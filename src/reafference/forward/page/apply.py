"""What a camera's model saw in a recording, as an animation and a page."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from reafference.forward.camera.evidence import N_SHOWN
from reafference.forward.camera.watching import Watched
from reafference.forward.frames import Frame
from reafference.forward.page.filmstrip import (
    SensorMap,
    as_colours,
    filmstrip,
    shades,
    surprise_colours,
)
from reafference.numerics.arrays import Floats, Ints
from reafference.report.page import ALARM, INK, Section, Verdict, plot_style, write_page

ALARMS, MAPS, ANIMATION, PAGE = "alarms.csv", "surprise.npy", "animation.gif", "report.html"
OUTPUTS, TITLE = (ALARMS, MAPS, ANIMATION, PAGE), "Outside motion in "

MOST_FRAMES = 300
PANEL, MARGIN, HEADER = 240, 6, 24


def draw_watched(
    watched: Watched, maps: Floats, sensor_map: SensorMap
) -> tuple[bytes, list[Section]]:
    """The animation as a GIF, and the page's sections, given the map of each judged frame."""
    peaks = [event[watched.scores[event].argmax()] for event in watched.events]
    candidates = np.array(peaks) if peaks else np.arange(len(watched.scores))
    shown = np.sort(candidates[np.argsort(-watched.scores[candidates])[:N_SHOWN]])
    entries = np.union1d(_around_peaks(watched.scores, MOST_FRAMES), shown)
    stills = []

    def scenes() -> Iterator[tuple[int, Frame, Floats, Floats]]:
        for entry, (frame, predicted) in zip(entries, watched.replayed(entries), strict=True):
            if entry in shown:
                stills.append((frame, predicted))
            yield int(watched.frames[entry]), frame, predicted, maps[entry]

    period = watched.footage.seconds_apart or (0.4 if watched.footage.is_triplets else 0.07)
    moving = animation(sensor_map, scenes(), period)
    frames, predictions = map(np.array, zip(*stills, strict=True))
    titles = [f"frame {watched.frames[entry]}: {watched.scores[entry]:.2f}" for entry in shown]
    rows = {"Frame": frames, "Predicted": predictions}
    strip = filmstrip(sensor_map, rows, titles, surprise=maps[shown])
    events = [watched.table] if watched.events else []
    return moving, [
        Section("Surprise", [_scores_figure(watched), *events]),
        Section("The most surprising frames", [*filter(None, [sensor_map.note]), strip]),
    ]


def write_watched_page(watched: Watched, sections: list[Section], path: Path) -> None:
    files = (
        f"Beside this page, {ALARMS} has a row and {MAPS} a map for each judged frame, and "
        f"{ANIMATION} plays those around the highest surprise."
    )
    top = Section("", [Verdict(watched.verdict), " ".join([*watched.footage.notes, files])])
    write_page(path, f"{TITLE}{Path(watched.footage.name).name}", [top, *sections])


def _around_peaks(scores: Floats, count: int) -> Ints:
    """The `count` rows nearest to the highest scores, in order."""
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(scores, 10), 21).max(axis=1)
    return np.sort(np.argsort(-nearby, kind="stable")[:count])


@plot_style()
def _scores_figure(watched: Watched) -> Figure:
    figure = Figure(figsize=(10, 2.8))
    axes = figure.add_axes((0.07, 0.17, 0.91, 0.78))
    scores = np.full(watched.frames[-1] + 1, np.nan)
    scores[watched.frames] = watched.scores
    axes.plot(scores, linewidth=0.8)
    axes.plot(np.where(scores > 1, scores, np.nan), ".", color=ALARM, markersize=3)
    axes.axhline(1, color=ALARM, linestyle="--", linewidth=0.8)
    axes.set(xlabel="frame", ylabel="largest surprise", ylim=(0, None))
    return figure


def animation(
    sensor_map: SensorMap, scenes: Iterable[tuple[int, Frame, Floats, Floats]], period: float
) -> bytes:
    """A GIF of each frame's number, picture, prediction and surprise, `period` seconds apart."""
    font = ImageFont.load_default(13)

    def drawn() -> Iterator[Image.Image]:
        low, high = np.inf, -np.inf
        for number, *values in scenes:
            frame, predicted, surprise = (sensor_map.pictures(one[None])[0] for one in values)
            darkest, brightest = shades(frame)
            low, high = min(low, darkest), max(high, brightest)
            scale = PANEL / max(frame.shape[:2])
            size = max(round(frame.shape[1] * scale), 1), max(round(frame.shape[0] * scale), 24)
            method = Image.Resampling.NEAREST if scale > 2 else Image.Resampling.BILINEAR
            canvas = Image.new(
                "RGB", (3 * (PANEL + MARGIN) + MARGIN, HEADER + size[1] + MARGIN), "white"
            )
            peak, draw = values[2].max(), ImageDraw.Draw(canvas)
            panels = {
                f"Frame {number}": as_colours(frame, low, high),
                "Prediction": as_colours(predicted, low, high),
                f"Surprise {peak:.2f}{'  ALARM' if peak > 1 else ''}": surprise_colours(surprise),
            }
            draw.fontmode = "1"
            for place, (title, colours) in enumerate(panels.items()):
                left = MARGIN + place * (PANEL + MARGIN)
                canvas.paste(Image.fromarray(colours).resize(size, method), (left, HEADER))
                draw.text((left, 4), title, ALARM if "ALARM" in title else INK, font)
            yield canvas.quantize(method=Image.Quantize.FASTOCTREE)

    images, content = drawn(), io.BytesIO()
    timing = {"duration": float(np.clip(1000 * period, 20, 1000)), "loop": 0}
    next(images).save(content, "GIF", save_all=True, append_images=images, optimize=False, **timing)
    return content.getvalue()
