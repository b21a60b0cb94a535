"""Ward's clustering, which needs no seed and does not depend on the order of the points."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform

from reafference.numerics.arrays import Floats


def cluster(points: Floats, n_clusters: int) -> Floats:
    """One where a row of `points` is in a cluster, shape (n_clusters, n_points).

    No cluster is empty, given enough points.

    Examples
    --------
    >>> cluster(np.array([[0.0], [0.1], [5.0]]), 2)
    array([[1., 1., 0.],
           [0., 0., 1.]])
    """
    if n_clusters >= len(points):
        return np.eye(n_clusters, len(points))
    points = points - points.mean(axis=0)
    points = (points / (np.abs(points).max() or 1)).astype(np.float32)
    # One matrix product is many times quicker than SciPy's distances.
    squares = points @ points.T
    half_norms = squares.diagonal() / 2
    squares -= half_norms
    squares -= half_norms[:, None]
    merges = ward(np.sqrt(np.abs(squareform(squares, checks=False))))
    # Equal heights would leave the cut with too few clusters.
    merges[:, 2] = np.arange(len(merges))
    labels = fcluster(merges, n_clusters, "maxclust") - 1
    return (labels == np.arange(n_clusters)[:, None]).astype(float)
