"""Eq. 1 and its gradients, Σ ‖Sᵀ A S x − y‖² with A = Σⱼ M[j, action] P[j].

Samples are laid out in chunks that share their actions, so that every product is a matrix product.
A continuous command blends the actions at the corners of its cell; a discrete one has one corner.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reafference.forward.frames import blocks
from reafference.forward.sparse.problem import Problem
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.folds import rank_within


class Factors(NamedTuple):
    """S (n_sensory, pixels), M (n_motor, n_actions) and P (n_motor, n_sensory, n_sensory)."""

    sensory: Floats
    motor: Floats
    predictors: Floats


def chunk_rows(problem: Problem, rows: Ints, size: int) -> Ints:
    """`rows` in chunks that share their actions, shape (chunks, size), padded with −1.

    Any run of chunks covers the actions about evenly.
    """
    cells = problem.corners[0][rows, 0]
    rank, n_chunks = rank_within(cells)[0], -(-np.bincount(cells) // size)
    first_chunk = n_chunks.cumsum() - n_chunks
    chunks = np.full((n_chunks.sum(), size), -1)
    chunks[first_chunk[cells] + rank // size, rank % size] = rows
    # The golden ratio scatters neighbouring actions.
    jitter = (np.arange(len(n_chunks)) * 0.6180339887 % 1).repeat(n_chunks)
    within = np.arange(len(chunks)) - first_chunk.repeat(n_chunks)
    return chunks[((within + jitter) / n_chunks.repeat(n_chunks)).argsort()]


@dataclass(frozen=True, eq=False)
class Batch:
    """Frames of shape (chunks × size, pixels), and what acts on them.

    `actions` has shape (chunks, corners) and `weights` (chunks, size, corners). Padding is frames
    of zeros, which add nothing to the error or any gradient.
    """

    before: Floats
    after: Floats
    actions: Ints
    weights: Floats

    @classmethod
    def of(cls, problem: Problem, chunks: Ints, dtype: type) -> "Batch":
        """The frames of `chunks`, in units of `problem.scale`."""
        index, weight = problem.corners
        rows = chunks.ravel()
        frames: Floats = np.empty((2, len(rows), problem.before.shape[1]), dtype)
        before, after = frames
        for block in blocks(*before.shape):
            before[block] = problem.scaled(problem.before[rows[block]], dtype)
            after[block] = problem.scaled(problem.after[rows[block]], dtype)
        frames[:, rows < 0] = 0
        return cls(before, after, index[chunks[:, 0]], weight[chunks].astype(dtype))

    def encode(self, encoder: Floats) -> Floats:
        """Each sample's fields, times each corner's weight: (chunks, size, corners × fields)."""
        shape = (*self.weights.shape[:2], -1)
        fields = _project(self.before, encoder).reshape(shape)
        if self.weights.shape[2] == 1:
            return fields
        return (self.weights[..., None] * fields[:, :, None]).reshape(shape)

    def mix(self, motor: Floats, predictors: Floats) -> Floats:
        """Each chunk's Aᵀ for its corners, stacked: (chunks, corners × n_sensory, n_sensory).

        Here and in the gradients each P[j] is transposed, so that it acts on rows.
        """
        mixed = motor[:, self.actions.ravel()].T @ predictors.reshape(len(predictors), -1)
        return mixed.reshape(len(self.actions), -1, predictors.shape[-1])

    def motor_gradient(self, factors: Factors, mixed_gradient: Floats) -> Floats:
        n_motor, n_actions = factors.motor.shape
        flat = mixed_gradient.reshape(self.actions.size, -1)
        per_corner = factors.predictors.reshape(n_motor, -1) @ flat.T
        places = self.actions.ravel() + n_actions * np.arange(n_motor)[:, None]
        summed = np.bincount(places.ravel(), per_corner.ravel(), factors.motor.size)
        return summed.reshape(n_motor, n_actions).astype(flat.dtype)

    def predictor_gradient(self, factors: Factors, mixed_gradient: Floats) -> Floats:
        flat = mixed_gradient.reshape(self.actions.size, -1)
        return (factors.motor[:, self.actions.ravel()] @ flat).reshape(factors.predictors.shape)


class Projection:
    """A batch as the sensory fields see it. Gradients are those of half the squared error.

    S appears twice in Eq. 1. `encoder` is the one that reads a frame, `decoder` the one that
    paints the prediction.
    """

    def __init__(self, batch: Batch, encoder: Floats, decoder: Floats) -> None:
        self.batch, self.decoder = batch, decoder
        self.inputs = batch.encode(encoder)
        self.targets = _project(batch.after, decoder).reshape(*self.inputs.shape[:2], -1)
        self.overlap = decoder @ decoder.T.copy()

    def residual(self, mixed: Floats) -> tuple[Floats, Floats]:
        """The predicted fields, and S times the error in pixels; both (chunks, size, fields)."""
        predicted = self.inputs @ mixed
        painted = predicted.reshape(-1, len(self.overlap)) @ self.overlap
        return predicted, painted.reshape(predicted.shape) - self.targets

    def encoder_gradient(self, mixed: Floats, residual: Floats) -> Floats:
        weights, n_sensory = self.batch.weights, len(self.decoder)
        back = residual @ mixed.mT
        if weights.shape[2] > 1:
            back = weights[:, :, None] @ back.reshape(*weights.shape, n_sensory)
        return _correlate(back.reshape(-1, n_sensory), self.batch.before)

    def decoder_gradient(self, predicted: Floats) -> Floats:
        flat = predicted.reshape(-1, len(self.decoder))
        return flat.T @ flat @ self.decoder - _correlate(flat, self.batch.after)


def _project(frames: Floats, fields: Floats) -> Floats:
    """frames @ fieldsᵀ, computed in the frames' precision and returned in the fields'."""
    # BLAS is markedly quicker on small matrices when the second one is not transposed.
    columns = np.ascontiguousarray(fields.T, frames.dtype)
    return (frames @ columns).astype(fields.dtype, copy=False)


def _correlate(activity: Floats, frames: Floats) -> Floats:
    return activity.astype(frames.dtype, copy=False).T @ frames


def transposed(factors: Factors, dtype: type) -> Factors:
    """A copy with each P[j] transposed: into the form that `Batch` works on, or back."""
    sensory, motor, predictors = factors
    return Factors(*(np.array(part, dtype, order="C") for part in (sensory, motor, predictors.mT)))
