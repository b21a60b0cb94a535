"""Pictures of the humanoid that need neither a display nor OpenGL."""

import io
from collections.abc import Mapping
from itertools import product

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from reafference.numerics.arrays import Floats
from reafference.sim.humanoid import load_model
from reafference.sim.recording import Walk
from reafference.sim.sensors import RATE

_OVERSAMPLING = 2
_VIEW_HEIGHT = 0.52  # m
_ELEVATION = np.radians(14)
_LIGHT = np.array([0.45, -0.45, 0.77])
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
# The corners of a box's faces in drawing order: -x, +x, -y, +y, -z, +z.
_FACES = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
_NORMALS = np.kron(np.eye(3), [[-1], [1]])


def draw(
    run: Walk, row: int, size: tuple[int, int] = (480, 320), azimuth: float = -55.0
) -> Image.Image:
    """The robot on one row of a run, with an arrow for a push of the last 0.3 s.

    The camera follows it from `azimuth` degrees: 0 is in front and -90 on its right.
    """
    model = load_model()
    data = mujoco.MjData(model)
    data.qpos[:] = run.configuration[row]
    mujoco.mj_kinematics(model, data)
    turn = np.radians(azimuth)
    toward = np.append(
        np.cos(_ELEVATION) * np.array([np.cos(turn), np.sin(turn)]), np.sin(_ELEVATION)
    )
    right = np.array([-np.sin(turn), np.cos(turn), 0])
    focus = np.append(run.configuration[max(row - 60, 0) : row + 1, :2].mean(axis=0), 0.18)
    image = Image.new("RGB", (size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING), "white")
    axes = np.array([right, np.cross(right, toward)]).T * image.height / _VIEW_HEIGHT
    pen = ImageDraw.Draw(image)

    def on_screen(points: Floats) -> list[float]:
        return list(((points - focus) @ axes + np.divide(image.size, 2)).ravel())

    origin = np.append(focus[:2].round(1), 0)
    for offset, along in product(np.arange(-0.4, 0.41, 0.1), np.eye(3)[:2]):
        middle = origin + offset * along[[1, 0, 2]]
        pen.line(on_screen(middle + np.outer([-0.4, 0.4], along)), "#d5d9df", _OVERSAMPLING)
    boxes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_BOX)
    for box in boxes[np.argsort(data.geom_xpos[boxes] @ toward)]:
        rotation = data.geom_xmat[box].reshape(3, 3).T
        corners = data.geom_xpos[box] + (_CORNERS * model.geom_size[box]) @ rotation
        for face, normal in zip(_FACES, _NORMALS @ rotation, strict=True):
            if normal @ toward > 0:
                shade = 255 * model.geom_rgba[box, :3] * (0.95 + 0.3 * normal @ _LIGHT)
                pen.polygon(on_screen(corners[list(face)]), tuple(shade.astype(int)), "#1d2430")
    force = run.force[max(row - 30, 0) : row + 1].sum(axis=0)
    if force.any():
        along = force / np.linalg.norm(force)
        tip = data.body("torso").xipos - 0.06 * along
        barbs = tip - 0.03 * along + np.outer([-0.015, 0.015], [0, 0, 1])
        pen.line(on_screen(np.array([tip - 0.12 * along, tip])), "#d1342b", 3 * _OVERSAMPLING)
        pen.polygon(on_screen(np.vstack([tip + 0.01 * along, barbs])), "#d1342b")
    return image.reduce(_OVERSAMPLING)


def animate(runs: Mapping[str, Walk], every: int = 4) -> bytes:
    """A GIF of the runs side by side under their names, in real time, from every `every`th row."""
    frames = []
    for row in range(0, max(map(len, runs.values())), every):
        panels = [draw(run, min(row, len(run) - 1)) for run in runs.values()]
        for name, panel in zip(runs, panels, strict=True):
            ImageDraw.Draw(panel).text((10, 6), name, "#1d2430", font_size=15)
        frame = Image.fromarray(np.hstack([np.asarray(panel) for panel in panels]))
        frames.append(frame.quantize(32, Image.Quantize.FASTOCTREE))
    gif, delay = io.BytesIO(), 1000 * every // RATE
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=delay, loop=0)
    return gif.getvalue()
