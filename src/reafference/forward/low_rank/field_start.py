"""A start for Eq. 1 that never forms a predictor in pixel space.

Pixels that vary together form a sensory field. Actions whose predictors between those fields are
alike form a motor field, and share the predictor that fits their pooled samples.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reafference.forward.frames import blocks
from reafference.forward.low_rank.objective import Factors
from reafference.forward.sparse.problem import Problem, Share
from reafference.numerics.arrays import Floats, Ints
from reafference.numerics.clusters import cluster
from reafference.numerics.nnls import nnls_dense
from reafference.numerics.parallel import ordered_map

_COVARIANCE_ROWS, _COVARIANCE_COLUMNS = 2048, 128
_COMPARED_DIRECTIONS = 16

# Smaller problems are solved sooner than they are handed to another thread.
_FIELDS_WORTH_A_TASK = 48


def field_start(
    problem: Problem,
    rows: Ints,
    n_sensory: int,
    n_motor: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Factors:
    """Factors with hard fields, from the samples in `rows`."""
    sensory = _sensory_fields(problem, rng.permutation(rows)[:_COVARIANCE_ROWS], n_sensory, rng)
    sizes = np.maximum(sensory.sum(axis=1), 1)
    averaging = np.ascontiguousarray((sensory / sizes[:, None]).T, dtype=np.float32)
    before, after = (
        _averages(problem, part, averaging) for part in (problem.before, problem.after)
    )
    shares = [Share(before, after, own.rows, own.weights) for own in problem.shares(rows)]
    n_jobs = n_jobs if n_sensory >= _FIELDS_WORTH_A_TASK else 1

    motor: Floats = np.eye(n_motor)
    if n_motor < len(shares):
        signature = partial(_signature, _main_directions(before, rows), np.sqrt(sizes))
        motor = cluster(np.array(list(ordered_map(signature, shares, n_jobs))), n_motor)
    pooled = (_pool([shares[action] for action in np.flatnonzero(field)]) for field in motor)
    predictors = np.array(list(ordered_map(_predictor, pooled, n_jobs)), np.float32)
    return Factors(sensory, motor, predictors / sizes.astype(np.float32))


def _sensory_fields(problem: Problem, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
    """Clusters of the rows of the pixels' covariance, with each frame's brightness removed."""
    fields = np.zeros((count, len(problem.live)))
    if problem.live.any():
        frames = problem.scaled(problem.before[rows], np.float32)[:, problem.live]
        frames -= frames.mean(axis=1, keepdims=True)
        frames -= frames.mean(axis=0)
        # The covariance's leading directions keep the distances between its rows.
        root = frames
        if frames.shape[1] > _COVARIANCE_COLUMNS:
            sketch = rng.standard_normal((len(frames), _COVARIANCE_COLUMNS), np.float32)
            root = frames @ np.linalg.qr(frames.T @ sketch).Q
        fields[:, problem.live] = cluster(frames.T @ root, count)
    return fields


def _averages(problem: Problem, frames: NDArray[Any], averaging: Floats) -> Floats:
    parts = (problem.scaled(frames[block], np.float32) for block in blocks(*frames.shape))
    return np.concatenate([part @ averaging for part in parts])


def _main_directions(fields: Floats, rows: Ints) -> Floats:
    """The leading columns of a square root of the fields' second moments."""
    fields = fields[rows[:: len(rows) // _COVARIANCE_ROWS + 1]].astype(np.float64)
    variances, directions = np.linalg.eigh(fields.T @ fields / len(fields))
    return (directions * np.sqrt(np.abs(variances)))[:, -_COMPARED_DIRECTIONS:]


def _signature(directions: Floats, root_sizes: Floats, share: Share) -> Floats:
    """Distances between signatures are those between the frames that the actions predict."""
    return (root_sizes[:, None] * (_predictor(share) @ directions)).ravel()


def _predictor(share: Share) -> Floats:
    before = share.before[share.rows].astype(np.float64)
    weighted = before * share.weights[:, None]
    return nnls_dense(before.T @ weighted, share.after[share.rows].T.astype(np.float64) @ weighted)


def _pool(shares: list[Share]) -> Share:
    rows = np.concatenate([share.rows for share in shares])
    weights = np.concatenate([share.weights for share in shares])
    return Share(shares[0].before, shares[0].after, rows, weights)
