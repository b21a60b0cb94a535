"""The flow model, as `forward fit` makes it, on three recordings in colour at their own size: a
real car (DonkeyCar, Will Roscoe and contributors, MIT), a simulated rover (Udacity, MIT) and a real
humanoid's fixed camera (YifanTian07/G1-policy-train, MIT). It learns from the car's first 700
frames, the rover's first 190 and nine of the humanoid's twelve episodes, and streams the rest. The
first ten frames of a stream are not scored. The design was chosen with these three in view.

The last dense flow is OpenCV's medium DIS flow between the last two frames, applied once more. For
crossings, a square an eighth of the width wide, cut from another frame, moves a 27th of the width
in each of ten frames; it is there from the first, so its appearance does not count. A pasted patch
is a quarter of the width wide and in one frame only, judged by the stateless `alarm`.

For planning, a 32×32 retina learns from 1,000 random moves over a forest photograph (Aitzol
Berasategi, CC-BY-4.0), of up to 3 pixels, 5° and 5% zoom. It starts at 200 new places, one such
move from its goal, and sends what `choose` gives. A distance is that of its farthest sensor from
where it should look. Noisy motors add 0.2 pixels, 0.5° and 0.3% to every move, also in training.
"""

from dataclasses import replace

import numpy as np

import reafference as rf
from benchmarks.harness import Table, shared_data
from reafference.forward.camera.evidence import CROSSING_FRAMES, CameraRecipe, with_square
from reafference.forward.flow.fit import LastDenseFlow, fit_flow
from reafference.forward.frames import LazyFrames, stacked
from reafference.logs.video.options import ReadOptions
from reafference.logs.video.read import match_logs, read_footages
from reafference.sim.retina import Retina, load_scene, random_actions

RECORDINGS = {"Car": ("donkeycar_tub", 700), "Rover": ("rover", 190), "Humanoid": ("lerobot_g1", 9)}
WARM_UP, N_CROSSINGS, N_PATCHES = 10, 50, 100
MOVES, NOISE = [[-3, -3, -5, 0.95], [3, 3, 5, 1.05]], np.array([0.2, 0.2, 0.5, 0.003])


def split(folder, count):
    """The model, and the frames and commands of each held-out stretch."""
    (footage,) = read_footages(match_logs([shared_data() / "cameras" / folder]), ReadOptions())
    starts = np.r_[0, count]
    if footage.episodes is not None:
        starts = np.flatnonzero(np.diff(footage.episodes, prepend=-1))[count - 1 :]
    end = starts[1]
    training = replace(
        footage,
        frames=LazyFrames((end, *footage.frames.shape[1:]), footage.frames.read),
        commands=footage.commands[:end],
        times=None if footage.times is None else footage.times[:end],
        groups=footage.groups[:end],
    )
    parts = np.split(np.arange(len(footage.frames)), starts[1:])[1:]
    held_out = [(stacked(footage.frames, rows), footage.commands[rows]) for rows in parts]
    return fit_flow([training], CameraRecipe()).camera, held_out


def errors_and_alarms(model, frames, commands):
    stream, dense, errors, alarms = model.stream(), LastDenseFlow(), [], []
    for before, after, command in zip(
        frames, frames[1:].astype(np.float32), commands, strict=False
    ):
        predicted = before, dense.step(before), stream.step(before, command)
        errors.append([np.square(one - after).mean() for one in predicted])
        alarms.append(stream.alarm)
    return np.column_stack([errors, alarms])[WARM_UP:]


def caught(model, frames, commands):
    rng, (height, width), crossings, patches = np.random.default_rng(0), frames.shape[1:3], [], []
    for start in rng.integers(len(frames) - CROSSING_FRAMES, size=N_CROSSINGS):
        clip, stream = slice(start, start + CROSSING_FRAMES), model.stream()
        crossed = with_square(frames[clip], frames[rng.integers(len(frames))], width // 8, rng)
        steps = map(stream.step, crossed, commands[clip])
        crossings.append(any(stream.alarm for _ in steps))
    for row in rng.integers(WARM_UP, len(frames) - 3, size=N_PATCHES):
        top, left = rng.integers([height - width // 4, width - width // 4])
        patch, after = (
            np.s_[top : top + width // 4, left : left + width // 4],
            frames[row + 1].copy(),
        )
        after[patch] = frames[(row + 100) % len(frames), :, ::-1][patch]
        later = after, 0.6 * after + 40
        patches.append(
            [model.alarm(frames[row], one, commands[row - model.delay]) for one in later]
        )
    return [f"{share:.0%}" for share in (np.mean(crossings), *np.mean(patches, axis=0))]


def distances(noise):
    """Each start's distance from its goal, at first and after each of three commands."""
    scene, retina = load_scene(shared_data() / "vision/forest.jpg"), Retina.grid(32)
    rng, commands = np.random.default_rng(0), random_actions(1000, MOVES)
    before, after, _ = retina.sample(scene, commands + noise * rng.normal(size=commands.shape), 1)
    model, found = rf.FlowForwardModel().fit_triplets(before, after, commands), []
    for move in random_actions(200, MOVES, seed=1):
        place = rng.uniform(50, np.array(scene.shape[::-1]) - 50)
        goal, pose, path = retina.view(scene, [place], move)[0], (0j, 1 + 0j), []
        for _ in range(4):
            action = pose[0].real, pose[0].imag, np.angle(pose[1], deg=True), abs(pose[1])
            path.append(np.linalg.norm(retina.moved(action) - retina.moved(move), axis=1).max())
            chosen = model.choose(retina.view(scene, [place], action)[0], goal)
            x, y, turn, zoom = chosen + noise * rng.normal(size=4)
            pose = pose[0] + pose[1] * complex(x, y), pose[1] * zoom * np.exp(1j * np.deg2rad(turn))
        found.append(path)
    return np.array(found)


def run():
    predictions, alarms = [], []
    for name, source in RECORDINGS.items():
        model, held_out = split(*source)
        scored = np.vstack([errors_and_alarms(model, *part) for part in held_out])
        unchanged, dense, ours, calm = scored.mean(axis=0)
        predictions.append([name, model.delay, unchanged, unchanged / dense, unchanged / ours])
        needless = f"{calm:.2%} of {len(scored):,}"
        alarms.append([name, needless, *caught(model, *held_out[0])])
    header = ["Recording", "Delay found, frames", "Error of no change, levels²"]
    header += ["Times below it: the last dense flow", "Ours"]
    yield Table(header, predictions, "Held-out error")
    header = ["Recording", "Calm frames that alarm (0.1% asked)", "Crossings caught"]
    yield Table([*header, "Pasted patches caught", "With that frame × 0.6 + 40"], alarms, "Alarms")
    rows = [
        [
            name,
            np.median(found[:, 0]),
            *(f"{share:.0%}" for share in (found[:, 1:] < 1).mean(axis=0)),
        ]
        for name, noise in (("Exact", 0 * NOISE), ("Noisy", NOISE))
        for found in [distances(noise)]
    ]
    header = ["Motors", "Median start, pixels", "Within a pixel after 1 command", "2", "3"]
    yield Table(header, rows, "Choosing commands")
