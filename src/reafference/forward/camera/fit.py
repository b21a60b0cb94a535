"""Which forward model a recording gets."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from reafference.errors import InputError
from reafference.forward.camera.evidence import CameraFit, CameraRecipe
from reafference.forward.flow.fit import fit_flow
from reafference.forward.frames import DEFAULT_PIXELS, is_picture, target_shape
from reafference.forward.motion.fit import fit_motion
from reafference.forward.pairing.footage import Footage
from reafference.forward.sparse.rest import OF_CONTRAST

# The sparse model is saved for pictures only if it gains this many times what the flow model does.
CLEARLY_BETTER = 1.25
CONVINCING_GAIN, TINY_PIXELS, PRECISE_MOTORS = 2.0, 32 * 32, 0.05


def fit_camera(footages: Sequence[Footage], recipe: CameraRecipe) -> CameraFit:
    """The flow model for pictures, and the sparse one for other sensors or where it does better."""
    small = target_shape(source := footages[0].source_shape, recipe.shape)
    shape = small if recipe.shape else source
    needs_motion = bool(recipe.low_rank) or not recipe.ignore_brightness
    if recipe.model == "flow" and needs_motion:
        raise InputError("The flow model has no fields to count, and always ignores the level.")
    if (
        recipe.model == "sparse"
        or needs_motion
        or (recipe.model == "auto" and not is_picture(shape))
    ):
        return fit_motion(_alike(footages, small, grey=True), recipe)
    with warnings.catch_warnings(record=True, action="always") as doubts:
        best = fit_flow(_alike(footages, shape, grey=False), recipe)
        kept = doubts.copy()
        if recipe.model == "auto" and _sparse_may_win(best):
            # Its limits, such as four commands, are no fault of the input here.
            with suppress(InputError):
                other = fit_motion(_alike(footages, small, grey=True), recipe)
                if other.gain > CLEARLY_BETTER * best.gain:
                    note = f"The flow model gained {best.gain:.1f}× on no change."
                    best, kept = replace(other, notes=[note]), doubts[len(kept) :]
    for doubt in kept:
        warnings.warn(doubt.message, stacklevel=2)
    return best


def _sparse_may_win(flow: CameraFit) -> bool:
    """Moves may be too large for a flow; and much of a tiny picture is border, which it learns."""
    n_pixels, (before, after, _) = prod(flow.camera.frame_shape), flow.tryout.shown
    # Where most of the view stays as it is, it would win by learning the scene by heart.
    change = np.square(np.subtract(after, before, dtype=float)).mean(axis=0)
    if np.median(change) <= OF_CONTRAST * before[0].var():
        return False
    precise = flow.curve is not None and flow.curve.errors.min() < PRECISE_MOTORS
    return (precise and n_pixels <= TINY_PIXELS) or (
        flow.gain < CONVINCING_GAIN and n_pixels <= DEFAULT_PIXELS
    )


def _alike(footages: Sequence[Footage], shape: tuple[int, ...], grey: bool) -> list[Footage]:
    first, *others = reduced = [footage.reduced(shape, grey) for footage in footages]
    for other in others:
        if other.description != first.description:
            raise InputError(
                f"{other.name} holds {other.description}, "
                f"but {first.name} holds {first.description}."
            )
    return reduced
