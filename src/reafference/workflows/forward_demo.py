"""The demo's camera: it pans over a photograph, and then a flower drifts through its view."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from reafference.core.model_file import save
from reafference.files import page_beside
from reafference.forward.camera.evidence import CameraRecipe
from reafference.forward.camera.fit import fit_camera
from reafference.forward.camera.watching import Watched
from reafference.forward.page.apply import draw_watched
from reafference.forward.page.filmstrip import SensorMap
from reafference.forward.page.fit import write_fit_page
from reafference.forward.pairing.footage import Footage
from reafference.forward.pairing.runs import runs_of
from reafference.numerics.arrays import Floats
from reafference.report import page

SIZE, FPS, DELAY = (128, 96), 15, 2
# The part of the photograph that the camera sees in the middle of its range.
CENTRE, VIEW = np.array([250.0, 210.0]), np.array([360.0, 270.0])
N_TRAINING, N_TEST, CROSSING, FLOWER = 240, 60, range(20, 50), 26


def camera_demo(folder: Path, force: bool = False) -> str:
    """Write the model as camera.npz and its page as camera.html, and return what was found."""
    path = page_beside(folder / "camera.npz", [], force)
    fitted = fit_camera([_footage(N_TRAINING, 0, range(0))], CameraRecipe())
    maps: list[Floats] = []
    watched = Watched(fitted.camera, runs_of([_footage(N_TEST, 1, CROSSING)]), maps.append)
    alarms, crossing = watched.scores > 1, np.isin(watched.frames, [*CROSSING, CROSSING.stop])
    outcome = (
        f"Then a flower crossed its view, and raised the alarm in {alarms[crossing].sum()} of "
        f"{crossing.sum()} frames; of the other {(~crossing).sum()}, {alarms[~crossing].sum()} did."
    )
    animation, _ = draw_watched(watched, np.array(maps), SensorMap.of(fitted.typical))
    save(fitted.camera, folder / "camera.npz", force)
    section = page.Section("Something crosses", [outcome, page.Image(animation, "image/gif")])
    write_fit_page(fitted, path, [section])
    return f"{fitted.verdict} {outcome}"


def _footage(count: int, seed: int, crossing: range) -> Footage:
    """The motors follow each command two frames late, and not exactly."""
    rng, scene, place = np.random.default_rng(seed), _photograph("china"), np.zeros(2)
    flower = _photograph("flower").resize((FLOWER, FLOWER), box=(185, 95, 465, 375))
    outline = Image.new("L", flower.size)
    ImageDraw.Draw(outline).ellipse((0, 0, FLOWER - 1, FLOWER - 1), 255)
    commands = [np.zeros(2)] * DELAY
    frames: list[NDArray[np.uint8]] = []
    for number in range(count):
        corner = (CENTRE + place - VIEW / 2).clip(0, scene.size - VIEW)
        frame = scene.resize(SIZE, Image.Resampling.BILINEAR, (*corner, *corner + VIEW))
        if number in crossing:
            frame.paste(flower, (4 * (number - crossing.start) - 8, 20 + number // 2), outline)
        frames.append(np.asarray(frame))
        commands.append(0.7 * commands[-1] - 0.04 * place + rng.normal(0, [2.5, 1.5]))
        place = place + commands[-1 - DELAY] + rng.normal(0, 0.3, 2)
    return Footage(
        np.array(frames),
        np.array(commands[DELAY:]),
        np.arange(count) / FPS,
        name="a simulated camera",
        command_names=("pan", "tilt"),
        in_seconds=True,
    )


def _photograph(name: str) -> Image.Image:
    with Image.open(str(files("sklearn.datasets.images") / f"{name}.jpg")) as picture:
        return picture.convert("RGB")
