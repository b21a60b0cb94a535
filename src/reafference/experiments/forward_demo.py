"""The camera's part of the demo: the forward paper's small experiment, with its page."""

from pathlib import Path

import numpy as np

from reafference.forward.low_rank import LowRankForwardModel
from reafference.forward.transitions import Transitions
from reafference.logs.frames import Clip
from reafference.report.forward_fit import SNAPSHOTS, Fitted, fit_camera
from reafference.report.forward_page import write_fit_page
from reafference.runtime.model_file import save
from reafference.sim.retina import ACTION_NAMES, SMALL_ACTIONS, Retina, load_scene

MODEL, PAGE = "camera.npz", "camera.html"


def write_demo(folder: Path) -> Fitted:
    """Fit a small low-rank model on the default scene; write `MODEL` and `PAGE` into `folder`."""
    retina = Retina.grid(9)
    before, after, commands = retina.sample(load_scene(), SMALL_ACTIONS)
    triplets = Transitions(before, after, commands, 0, np.arange(len(before)))
    clip = Clip(Path("a simulated retina"), retina.frame_shape, ACTION_NAMES, triplets)
    fitted = fit_camera([clip], LowRankForwardModel(16, 16, random_state=0, snapshots=SNAPSHOTS))
    save(fitted.camera, folder / MODEL)
    write_fit_page(fitted, folder / PAGE)
    return fitted
