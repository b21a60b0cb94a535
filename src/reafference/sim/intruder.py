"""A square patch that moves through the scene while the retina does."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reafference.numerics.arrays import Bools, Floats
from reafference.sim.retina import Retina


class Intrusion(NamedTuple):
    """Frames with the patch in them; which pixels of `after` show it, and which it has left."""

    before: Floats
    after: Floats
    covered: Bools
    vacated: Bools


def with_intruder(
    retina: Retina,
    scene: Floats,
    actions: ArrayLike,
    size: float = 8,
    speed: float = 6,
    seed: int = 0,
) -> Intrusion:
    """One pair of frames for each action, while a patch moves `speed` picture pixels.

    The patch is `size` picture pixels wide and cut from another part of the scene. It ends up
    anywhere in the later frame, newly revealed borders included.
    """
    rng, actions = np.random.default_rng(seed), np.asarray(actions, dtype=float)
    margin = max(np.abs(retina.moved(action)).max() for action in actions) + size + speed
    far_corner = np.array(scene.shape[::-1]) - margin
    reach = np.maximum(np.abs(retina.positions).max(axis=0) - size / 2, 0)
    inner = np.flatnonzero((np.abs(retina.positions) <= reach + 0.5).all(axis=1))

    def inside(points: Floats, centre: Floats) -> Bools:
        return np.abs(points - centre).max(axis=1).reshape(retina.frame_shape) < size / 2

    pairs = []
    for action in actions:
        place, texture = rng.uniform(margin, far_corner, (2, 2))
        moved, heading = retina.moved(action), rng.uniform(0, 2 * np.pi)
        end = moved[rng.choice(inner)] + rng.uniform(-0.5, 0.5, 2)
        start = end - speed * np.array([np.cos(heading), np.sin(heading)])
        ground, patch = retina.view(scene, [place, texture - start])
        before = np.where(inside(retina.positions, start), patch, ground)
        ground, patch = retina.view(scene, [place, texture - end], action)
        covered = inside(moved, end)
        after = np.where(covered, patch, ground)
        pairs.append((before, after, covered, inside(moved, start) & ~covered))
    return Intrusion(*map(np.array, zip(*pairs, strict=True)))
