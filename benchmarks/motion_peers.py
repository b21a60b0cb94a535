"""Ways to find outside motion without a forward model, each with the settings to tune over."""

from contextlib import suppress
from functools import partial
from itertools import product

import cv2
import numpy as np

cv2.setNumThreads(1)


def difference(before, after, command):
    return np.abs(after - before)


def _residual(before, after, sources, mask_revealed):
    """The error of `before` sampled at `sources`, (height, width, 2)."""
    warped = cv2.remap(before, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    error = np.abs(after - warped)
    if mask_revealed:
        outside = ((sources < 0) | (sources > np.array(before.shape[::-1]) - 1)).any(axis=2)
        error[outside] = np.median(error[~outside]) if not outside.all() else 0
    return error


def _grid(frame):
    return np.dstack(np.indices(frame.shape, np.float32)[::-1])


def _command_warp(frame, command):
    x, y, turn, zoom = command
    cos, sin = zoom * np.cos(np.deg2rad(turn)), zoom * np.sin(np.deg2rad(turn))
    linear, centre = np.array([[cos, -sin], [sin, cos]]), (np.array(frame.shape[::-1]) - 1) / 2
    return np.column_stack([linear, centre + np.array([x, y]) - linear @ centre]).astype(np.float32)


def known_warp(before, after, command, mask_revealed):
    sources = cv2.transform(_grid(before), _command_warp(before, command))
    return _residual(before, after, sources, mask_revealed)


def ecc(before, after, command, motion, blur, mask_revealed, from_command=False):
    warp = _command_warp(before, command) if from_command else np.eye(2, 3, dtype=np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-4)
    with suppress(cv2.error):  # If it does not converge, its start stands.
        warp = cv2.findTransformECC(after, before, warp.copy(), motion, stop, None, blur)[1]
    return _residual(before, after, cv2.transform(_grid(before), warp), mask_revealed)


def dis_solver(preset, patch=None):
    solver = cv2.DISOpticalFlow_create(preset)
    if patch:
        solver.setFinestScale(0)
        solver.setPatchSize(patch)
        solver.setPatchStride(patch // 3)
    return solver


def as_bytes(frame):
    return cv2.convertScaleAbs(frame, alpha=255)


def dis(before, after, command, solver, score):
    """The error left by the flow, or by the affine motion that fits it; or the flow's departure."""
    grid = _grid(before)
    sources = grid + solver.calc(as_bytes(after), as_bytes(before), None)
    if score == "flow":
        return _residual(before, after, sources, False)
    points = grid[::2, ::2].reshape(-1, 2), sources[::2, ::2].reshape(-1, 2)
    warp = cv2.estimateAffine2D(*points, ransacReprojThreshold=0.5)[0]
    rigid = grid if warp is None else cv2.transform(grid, warp)
    if score == "affine":
        return _residual(before, after, rigid, True)
    return np.linalg.norm(sources - rigid, axis=2)


def candidates():
    """Each method's variants, as functions of (before, after, command)."""
    motions = cv2.MOTION_TRANSLATION, cv2.MOTION_EUCLIDEAN, cv2.MOTION_AFFINE
    presets = cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST, cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
    solvers = [*map(dis_solver, presets), *(dis_solver(presets[1], size) for size in (6, 8, 12))]
    return {
        "Frame difference": [difference],
        "ECC": [
            partial(ecc, motion=motion, blur=blur, mask_revealed=mask)
            for motion, blur, mask in product(motions, (1, 5), (False, True))
        ],
        "DIS flow": [
            partial(dis, solver=solver, score=score)
            for solver, score in product(solvers, ("flow", "affine", "departure"))
        ],
        "Warp by the command": [partial(known_warp, mask_revealed=mask) for mask in (False, True)],
        "ECC from the command": [
            partial(ecc, motion=motion, blur=blur, mask_revealed=True, from_command=True)
            for motion, blur in product(motions, (1, 5))
        ],
    }
