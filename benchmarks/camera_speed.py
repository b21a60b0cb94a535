"""A colour camera pans over a forest photograph (Aitzol Berasategi, CC-BY-4.0), on one thread. A
step is the stream's prediction of the next frame together with its alarm. The peer turns each frame
grey, takes OpenCV's medium DIS flow from the last, and fits a RANSAC homography to every eighth
pixel each way. To do the same job it then warps the frame by that flow as its prediction, and takes
the largest smoothed error that the homography leaves as its alarm. All take turns on the same 40
frames, and the best of nine rounds counts. The fit is `FlowForwardModel.fit`, with its held-out
comparison. The step was tuned at 160×120. On very small frames its fixed cost makes it slower.
"""

import time

import cv2
import numpy as np

import reafference as rf
from benchmarks.harness import Table, best_time, shared_data

N_FRAMES, N_TIMED, FPS = 1000, 40, 30


def pan(scene, width, count):
    rng, place, frames = np.random.default_rng(0), np.zeros(2), []
    commands = np.zeros((count, 2))
    scene = cv2.resize(scene, (3 * width, 2 * width), interpolation=cv2.INTER_AREA)
    for now in range(count):
        frames.append(
            cv2.getRectSubPix(scene, (width, width * 3 // 4), (place / 160 + [1.5, 1]) * width)
        )
        commands[now] = 0.8 * commands[now - 1] - 0.02 * place + rng.normal(size=2)
        place = place + commands[now - 1] + rng.normal(0, 0.2, 2)
    return np.array(frames), commands


def dis_and_homography(frames, whole_job=False):
    search, last = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), None
    grid = np.dstack(np.indices(frames.shape[1:3], np.float32)[::-1])
    points, size = grid[::8, ::8].reshape(-1, 2), frames.shape[2:0:-1]
    for frame in frames:
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        last = grey if last is None else last
        flow = search.calc(grey, last, None)
        own, _ = cv2.findHomography(points, points + flow[::8, ::8].reshape(-1, 2), cv2.RANSAC, 1.0)
        if whole_job:
            cv2.remap(frame, grid + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            moved = cv2.warpPerspective(
                last, own, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
            )
            cv2.blur(cv2.absdiff(grey, moved), (9, 9)).max()
        last = grey


def streamed(model, frames, commands):
    stream = model.stream()
    return [stream.alarm for _ in map(stream.step, frames, commands)]


def timed(scene, width, count):
    frames, commands = pan(scene, width, count)
    start = time.perf_counter()
    model = rf.FlowForwardModel().fit(frames, commands)
    fit, frames = time.perf_counter() - start, frames[:N_TIMED]
    calls = (
        lambda: streamed(model, frames, commands),
        lambda: dis_and_homography(frames, whole_job=True),
        lambda: dis_and_homography(frames),
    )
    ours, *peers = np.min([[best_time(call, 1) for call in calls] for _ in range(9)], 0) / N_TIMED
    against = [value for peer in peers for value in (1e3 * peer, peer / ours)]
    return [f"{width}×{width * 3 // 4}", 1e3 * ours, *against, fit, fit * FPS / count]


def run():
    cv2.setNumThreads(1)
    scene = cv2.imread(str(shared_data() / "vision/forest.jpg"))
    rows = [timed(scene, width, N_FRAMES) for width in (64, 128, 160, 224, 320, 640)]
    header = ["Size", "Our step, ms", "The peer's, ms", "Times faster"]
    header += ["Its flow and homography alone, ms", "Times faster"]
    yield Table([*header, f"Fit of {N_FRAMES:,} frames, s", "Of their playing time at 30 Hz"], rows)
