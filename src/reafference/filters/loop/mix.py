"""Which mix of several commands moves a target. Channel 0 is the target, and the rest are they."""

from dataclasses import replace

import numpy as np

from reafference.filters.loop.plant import Plant
from reafference.filters.loop.spectra import MOST_BINS, NODES, Spectra
from reafference.numerics.arrays import Floats

_BINS_IN_GROUP = 12
_FAINT = 1e-3  # A mix with this share of the commands' power hardly counts at first.
_PRIOR_SPREAD = 0.2  # Of a weight, over the length of the mix.


def coherent_mix(spectra: Spectra) -> Floats:
    """The mix that is most coherent with the target, through the plant or the controller."""
    starts = spectra.groups(_BINS_IN_GROUP)
    sums = np.add.reduceat(spectra.sums(), starts)
    among, cross = sums[:, 1:, 1:].real, sums[:, 1:, 0]
    # Each octave has one vote.
    weights = np.gradient(np.log(spectra.spectrum(starts).cycles))
    weights = weights / (np.trace(among, axis1=1, axis2=2) + 1e-300)
    explained = ((cross.T * weights / (sums[:, 0, 0].real + 1e-300)) @ cross.conj()).real
    total = np.tensordot(weights, among, 1)
    total += _FAINT * np.trace(total) / len(total) * np.eye(len(total))
    ratios, mixes = np.linalg.eig(np.linalg.solve(total, explained))
    return mixes[:, np.argmax(ratios.real)].real


def refined_mix(spectra: Spectra, plant: Plant) -> Floats:
    """By least squares, in the bands where the commands move the target.

    Higher up, one vibration shakes every axis, and so another axis's commands would foretell this
    one's noise. The mix keeps its scale, which feedback would bias, and commands that never varied
    apart keep like weights.
    """
    starts, mix = spectra.groups(_BINS_IN_GROUP), plant.mix
    each = replace(plant, mix=np.ones(len(mix))).residual(NODES)
    sums = np.add.reduceat(spectra.sums(each[..., None] * np.eye(len(mix) + 1)), starts).real
    counts = np.minimum(np.add.reduceat(spectra.counts, starts), MOST_BINS)
    for _ in range(4):
        whole = np.append(1, mix)
        left, moved = sums @ whole @ whole, sums[:, 1:, 1:] @ mix @ mix
        weights = 2 * counts * (moved > left / 4) / (left + 1e-12 * moved + 1e-300)
        normal = np.tensordot(weights, sums, 1)
        scale = normal[1:, 1:] @ mix
        if not scale.any():
            break
        prior = np.eye(len(mix)) / (_PRIOR_SPREAD**2 * mix @ mix)
        inverse = np.linalg.inv(normal[1:, 1:] + prior)
        free, along = -inverse @ normal[1:, 0], inverse @ scale
        mix = free + along * (scale @ (mix - free)) / (scale @ along)
    return mix
