import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import eigh
from sklearn.datasets import load_diabetes, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import PolynomialFeatures

import reafference as rf
from reafference.sfa.graph.labels import LabelGraph

pytestmark = pytest.mark.filterwarnings("error")


def labelled(n_rows, seed=0):
    """Rows whose mean moves along a curve with the label."""
    rng = np.random.default_rng(seed)
    label = rng.uniform(-1, 1, n_rows)
    return np.column_stack([label, label**2, 0 * label]) + rng.normal(0, 0.2, (n_rows, 3)), label


def edge_by_edge(X, degree, edges, nodes):
    """The definition in Escalante and Wiskott."""
    terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    gaps = (terms[:, None] - terms).reshape(-1, terms.shape[1])
    A = gaps.T * edges.ravel() @ gaps / edges.sum()
    delta, weights = eigh(A, np.cov(terms.T, aweights=nodes, ddof=0))
    return delta, (terms - np.average(terms, axis=0, weights=nodes)) @ weights


def assert_features(graph, X, delta, expected):
    y, n = graph.transform(X), len(graph.delta_)
    np.testing.assert_allclose(graph.delta_, delta[:n], rtol=1e-8)
    np.testing.assert_allclose(
        y * np.sign((y * expected[:, :n]).sum(0)), expected[:, :n], atol=1e-7
    )


def test_classes_give_fishers_discriminants():
    X, y = load_wine(return_X_y=True)
    ours = rf.GraphSFA().fit_transform(X, y)
    fisher = LinearDiscriminantAnalysis(solver="eigen").fit(X, y).transform(X)
    np.testing.assert_allclose(abs(np.corrcoef(ours.T, fisher.T)[:2, 2:]), np.eye(2), atol=1e-9)
    assert ours.shape == (178, 2)


@pytest.mark.parametrize("degree", [1, 2])
def test_a_chain_gives_plain_sfa(degree):
    X, n = np.random.default_rng(0).normal(size=(5000, 30 // degree)).cumsum(axis=0), 5000
    plain = rf.SFA(degree=degree).fit(X)
    chain = rf.GraphSFA(degree=degree).fit(X, edge_weights=sparse.eye_array(n, k=1))
    # SFA divides its sums by one less than their count.
    np.testing.assert_allclose(chain.delta_ * (n - 1) ** 2, plain.delta_ * n * (n - 2), rtol=1e-6)
    np.testing.assert_allclose(
        chain.transform(X) * (1 - 1 / n) ** 0.5, plain.transform(X), atol=1e-5
    )


@given(st.integers(1, 2), st.sampled_from([np.asarray, sparse.coo_matrix]), st.integers(0, 99))
def test_any_graph_agrees_with_the_sum_over_its_edges(degree, as_matrix, seed):
    (X, _), rng = labelled(60, seed), np.random.default_rng(seed)
    edges, nodes = rng.random((60, 60)) * (rng.random((60, 60)) < 0.2), rng.uniform(0.2, 2, 60)
    graph = rf.GraphSFA(degree=degree).fit(X, sample_weight=nodes, edge_weights=as_matrix(edges))
    assert graph.graph_ == "given"
    assert_features(graph, X, *edge_by_edge(X, degree, edges, nodes))


@given(st.integers(1, 2), st.integers(2, 6), st.booleans(), st.integers(0, 99))
def test_labels_agree_with_their_graph_written_out(degree, n_levels, ordered, seed):
    X, label = labelled(120, seed)
    level = np.unique(((label + 1) ** 2 / 4 * n_levels).astype(int), return_inverse=True)[1]
    size = np.bincount(level)[level]
    neighbours = ordered & (abs(level[:, None] - level) == 1)
    edges = neighbours / np.maximum.outer(size, size) / 3
    edges += (level[:, None] == level) * (1 - edges.sum(axis=1)) / size
    kind = "ordered" if ordered else "classes"
    graph = rf.GraphSFA(min(level.max(), 2), degree, kind).fit(X, level * 3 - 4)
    assert_features(graph, X, *edge_by_edge(X, degree, edges, None))


def test_large_graphs_in_blocks_equal_their_labels():
    X, label = labelled(1500)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(1500, 3))])
    classes = (label > 0).astype(int) + (label > 0.5)
    edges = (classes[:, None] == classes) / np.bincount(classes)[classes]
    expected = rf.GraphSFA(2).fit_transform(X, classes)
    for given_edges in edges, sparse.csr_array(edges):
        found = rf.GraphSFA(2).fit_transform(X, edge_weights=given_edges)
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_an_ordered_label_gives_the_half_cosines_of_its_rank():
    rank = np.random.default_rng(0).permutation(100_000) / 100_000
    graph = rf.GraphSFA(2, degree=7)
    y = graph.fit_transform(rank[:, None], np.exp(9 * rank))
    assert graph.graph_ == "ordered"
    for k in 1, 2:
        assert abs(np.corrcoef(y[:, k - 1], np.cos(k * np.pi * rank))[0, 1]) > 0.999


@pytest.mark.parametrize("n_values", [2, 3, 4])
def test_an_ordered_label_may_have_few_values(n_values):
    label = np.arange(600) % n_values / 10
    X = np.random.default_rng(0).normal(0, 0.01, (600, 20)) + label[:, None]
    assert abs(np.corrcoef(rf.GraphSFA(1).fit_transform(X, label)[:, 0], label)[0, 1]) > 0.99


@pytest.mark.parametrize("share_at_zero", [0.5, 0.99])
def test_equal_labels_share_a_level_so_the_order_of_rows_changes_nothing(share_at_zero):
    X, label = labelled(10_000)
    label = np.maximum(label, np.quantile(label, share_at_zero))
    y = rf.GraphSFA(1).fit_transform(X, label)
    np.testing.assert_allclose(rf.GraphSFA(1).fit(X[::-1], label[::-1]).transform(X), y, atol=1e-9)


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (np.arange(442) % 3, "classes"),
        (np.arange(442) % 3 * 1.0, "classes"),
        (np.arange(442) % 2 == 0, "classes"),
        (np.arange(442)[:, None] // 2, "classes"),
        (pd.Series(list("ab") * 221), "classes"),
        (pd.Categorical(list("ab") * 221), "classes"),
        (np.arange(442) % 3 / 2, "ordered"),
        (np.arange(442), "ordered"),
        (load_diabetes().target, "ordered"),
    ],
)
def test_the_kind_of_label_is_told_from_its_values(y, kind):
    assert rf.GraphSFA().fit(labelled(442)[0], y).graph_ == kind


def test_many_classes_are_told_apart():
    classes = np.arange(3000) % 300
    X = np.column_stack([np.sin(classes), np.random.default_rng(0).normal(size=3000)])
    assert rf.GraphSFA(1).fit(X, classes).delta_[0] < 1e-12


def test_an_outlier_is_left_out_with_its_edges():
    X, label = labelled(1000)
    wild, kept = X.copy(), np.arange(1000) != 5
    wild[5] = 1e9
    edges = abs(label[:, None] - label) < 0.1
    for graph, rest in (
        ({"y": label > 0}, {"y": label[kept] > 0}),
        ({"edge_weights": edges}, {"edge_weights": edges[kept][:, kept]}),
    ):
        with pytest.warns(UserWarning, match=r"rows \[5\]"):
            found = rf.GraphSFA(1, degree=2).fit(wild, **graph).transform(X)
        expected = rf.GraphSFA(1, degree=2).fit(X[kept], **rest).transform(X)
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {}, "requires y"),
        ({}, {"y": np.ones(50)}, "two classes"),
        ({}, {"y": np.ones((50, 2))}, "one label for each of the 50 rows"),
        ({}, {"y": np.r_[np.arange(49), np.nan]}, "row 49"),
        ({}, {"y": pd.Series(["a", "b"] * 24 + ["a", np.nan])}, "none missing"),
        ({}, {"y": np.ma.masked_equal(list("abcde") * 10, "e")}, "masked"),
        ({"graph": "ordered"}, {"y": list("ab") * 25}, "must be a number"),
        ({"graph": "classes"}, {"y": np.arange(50)}, "Only 0 rows"),
        ({"graph": "serial"}, {"y": np.arange(50)}, "graph must be one of"),
        ({}, {"edge_weights": np.eye(49)}, r"shape \(50, 50\)"),
        ({}, {"edge_weights": -np.eye(50)}, "at least 0"),
        ({}, {"edge_weights": sparse.eye_array(50) * np.nan}, "finite"),
        ({}, {"edge_weights": sparse.csr_array((50, 50))}, "nothing is joined"),
    ],
)
def test_errors_name_the_cause(options, arguments, message):
    with pytest.raises(rf.InputError, match=message):
        rf.GraphSFA(**options).fit(labelled(50)[0], **arguments)


def test_equal_labels_are_cut_where_the_levels_come_out_most_even():
    y = np.repeat([0.5, 1.5, 2.5], [49, 40, 11])
    assert np.bincount(LabelGraph.of(y, 100, "ordered", n_levels=2).levels).tolist() == [49, 51]
