import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import AgglomerativeClustering

from reafference.numerics.clusters import cluster


def test_clusters_are_those_of_scikit_learn():
    points = np.random.default_rng(0).normal(size=(80, 6))
    members, labels = cluster(points, 7), AgglomerativeClustering(7).fit_predict(points)
    np.testing.assert_array_equal(members.T @ members, labels == labels[:, None])


@given(st.lists(st.integers(0, 2), min_size=5, max_size=30), st.integers(1, 5))
def test_equal_points_leave_no_cluster_empty(values, n_clusters):
    members = cluster(np.array(values, float)[:, None], n_clusters)
    assert members.any(axis=1).all() and (members.sum(axis=0) == 1).all()
