"""Whittle's likelihood of a plant in a closed loop, and its maximum.

Let the noise have any spectrum. With A monic and B causal, the mean of ``log |A y − B u|²`` over
all frequencies is then the log of the error in predicting the next reading. A command that is a
mere function of past readings cannot lower it (this is Bode's integral), so the controller is never
mistaken for the plant, as it is by a fit within a band or with a fixed shape of noise.

That leaves the plant free wherever the setpoint is still. So each band's noise also has a weak
prior (inverse gamma, worth `priors` bins) around a smooth shape: a wandering load and white noise.
A wrong plant would leave the loop's own resonance in the residual.

The parameters `theta` are A's coefficients in δ = z − 1 from the constant up, then B's, the delay
in ticks, and the logs of the shape's four numbers.
"""

from typing import NamedTuple

import numpy as np

from reafference.filters.loop.spectra import NODES, Complexes, Spectra
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.jit import kernel

N_SHAPE = 4

_BINS_IN_GROUP = 12
_PRIOR_BINS = 16.0
_FLOOR = 1e-13


class Bands(NamedTuple):
    """A target and one command, as a few rows for each band that have the band's products.

    Attributes
    ----------
    z : (bands, 2)
        The nodes, on the unit circle.
    tilt : (bands, 2)
        Levels |δ| within a band. Otherwise A's slope would count against each pole, in every bin.
    rows : (bands, 4, nodes, channels)
    group, share : (bands,)
        The noise is level within a group, and the band has this share of its bins.
    counts, priors, powers : (groups,)
        The bins, the prior's worth in bins, and the target's power.
    """

    z: Complexes
    tilt: Floats
    rows: Complexes
    group: Ints
    share: Floats
    counts: Floats
    priors: Floats
    powers: Floats

    @classmethod
    def of(cls, spectra: Spectra) -> "Bands":
        used = np.flatnonzero(spectra.counts)
        sizes, shapes = np.linalg.eigh(spectra.products[used].reshape(-1, 4, 4))
        rows = shapes * np.sqrt(np.maximum(sizes, _FLOOR * sizes[:, -1:] + 1e-100))[:, None]
        starts = spectra.groups(_BINS_IN_GROUP)
        group = np.searchsorted(starts, used, "right") - 1
        counts = np.add.reduceat(spectra.counts, starts)
        powers = np.add.reduceat(spectra.sums()[:, 0, 0].real, starts) + 1e-100
        reading, steps = spectra.spectrum(starts), np.sin(np.pi * NODES[used])
        return cls(
            z=np.exp(2j * np.pi * NODES[used]),
            tilt=np.sqrt(steps[:, ::-1] / steps),
            rows=rows.swapaxes(1, 2).reshape(-1, 4, 2, 2).copy(),
            group=group,
            share=spectra.counts[used] / counts[group],
            counts=counts,
            priors=_PRIOR_BINS * ~(reading.is_peak | reading.is_rolled_off),
            powers=powers,
        )

    def mean(self, at_nodes: Floats) -> Floats:
        """For each group."""
        return np.bincount(self.group, self.share * at_nodes.mean(axis=1)).astype(float)


@kernel(fastmath=True)
def residuals(bands: Bands, theta: Floats, order: int, n_zeros: int) -> Floats:
    """(groups, 1 + parameters, 1 + parameters): products of the residual and its derivatives."""
    at = order + n_zeros + 1
    whole, size = int(theta[at]), len(theta) + 1
    products, terms = np.zeros((len(bands.counts), size, size)), np.zeros((at + 2, 8))
    for band in range(len(bands.z)):
        terms[:] = 0
        for node in range(2):
            z, level = bands.z[band, node], bands.tilt[band, node] ** order
            a, b = 1 + 0j, 0j
            for k in range(order - 1, -1, -1):
                a = a * (z - 1) + theta[k]
            for k in range(n_zeros, -1, -1):
                b = b * (z - 1) + theta[order + k]
            early = z
            for _ in range(whole):
                early *= z.conjugate()
            for _ in range(order - n_zeros - 1):
                early *= (z + 1) * 0.5
            later = early * (z.conjugate() - 1)
            late = early + (theta[at] - whole) * later
            for row in range(4):
                y = bands.rows[band, row, node, 0] * level
                u = bands.rows[band, row, node, 1] * level
                _add(terms, 0, row, a * y - b * late * u)
                _add(terms, 1 + at, row, -b * later * u)
                for k in range(order):
                    _add(terms, 1 + k, row, y)
                    y *= z - 1
                u *= -late
                for k in range(n_zeros + 1):
                    _add(terms, 1 + order + k, row, u)
                    u *= z - 1
        group = bands.group[band]
        for i in range(at + 2):
            for j in range(i + 1):
                total = products[group, i, j]
                for row in range(8):
                    total += terms[i, row] * terms[j, row]
                products[group, i, j] = products[group, j, i] = total
    return products


@kernel(inline="always")
def _add(terms: Floats, term: int, row: int, value: complex) -> None:
    terms[term, 2 * row] += value.real
    terms[term, 2 * row + 1] += value.imag


@kernel(fastmath=True)
def smooth_shape(bands: Bands, theta: Floats, order: int, n_zeros: int) -> Floats:
    """(groups, 1 + parameters): the prior's power in a bin, and its derivatives.

    With x = |δ|², it is ``x (load / (x + corner) + jolts + floor |A|²)``.
    """
    at = order + n_zeros + 2
    load, corner = np.exp(theta[at]), np.exp(theta[at + 1])
    jolts, floor = np.exp(theta[at + 2]), np.exp(theta[at + 3])
    shape = np.zeros((len(bands.counts), 1 + len(theta)))
    for band in range(len(bands.z)):
        group = bands.group[band]
        for node in range(2):
            step, a = bands.z[band, node] - 1, 1 + 0j
            for k in range(order - 1, -1, -1):
                a = a * step + theta[k]
            x = step.real**2 + step.imag**2
            weight = x * bands.share[band] / 2 * bands.tilt[band, node] ** (2 * order)
            wander, white = weight * load / (x + corner), weight * floor * (a.real**2 + a.imag**2)
            shape[group, 0] += wander + weight * jolts + white
            shape[group, at + 1] += wander
            shape[group, at + 2] -= wander * corner / (x + corner)
            shape[group, at + 3] += weight * jolts
            shape[group, at + 4] += white
            a = a.conjugate()
            for k in range(order):
                shape[group, 1 + k] += 2 * weight * floor * a.real
                a *= step
    return shape


@kernel(fastmath=True)
def expansion(
    bands: Bands, theta: Floats, order: int, n_zeros: int
) -> tuple[float, Floats, Floats, Floats]:
    """The cost in nats, its gradient and Hessian, and the Hessian if the noise were known."""
    products = residuals(bands, theta, order, n_zeros)
    shape = smooth_shape(bands, theta, order, n_zeros)
    size = len(theta)
    cost, gradient, slope = 0.0, np.zeros(size), np.zeros(size)
    hessian, bound = np.zeros((size, size)), np.zeros((size, size))
    for group in range(len(bands.counts)):
        prior, expected = bands.priors[group], shape[group, 0]
        bins, power = bands.counts[group] + prior, products[group, 0, 0] + prior * expected
        cost += bins * np.log(power) - prior * np.log(expected)
        for i in range(size):
            slope[i] = (2 * products[group, 0, i + 1] + prior * shape[group, i + 1]) / power
            of_prior = prior * shape[group, i + 1] / expected
            gradient[i] += bins * slope[i] - of_prior
            for j in range(i + 1):
                known = 2 * products[group, i + 1, j + 1] + of_prior * shape[group, j + 1]
                known *= bins / power
                bound[i, j] += known
                hessian[i, j] += known - bins * slope[i] * slope[j]
    for i in range(size):
        for j in range(i):
            hessian[j, i], bound[j, i] = hessian[i, j], bound[i, j]
    return cost, gradient, hessian, bound
