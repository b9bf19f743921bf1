"""Ranks for skewed columns, and the probabilities of edges."""

import numpy as np
import pytest

import sparsecli


def chain(random, rows, size, entry):
    precision = np.eye(size) - entry * (np.eye(size, k=1) + np.eye(size, k=-1))
    return random.multivariate_normal(np.zeros(size), np.linalg.inv(precision), rows)


def test_skewed_columns_give_the_graph_of_their_logarithms_in_their_own_units():
    logs = chain(np.random.default_rng(0), 500, 10, 0.4)
    x = np.exp(1.5 * logs)
    ranked, plain = sparsecli.graph(x), sparsecli.graph(logs)
    assert sorted(ranked["edges"].tolist()) == [[n, n + 1] for n in range(9)]
    assert any("Ranked as skewed" in note for note in ranked.report.assumed)
    assert not any("Ranked" in note for note in plain.report.assumed)
    np.testing.assert_allclose(np.linalg.inv(ranked["precision"]).diagonal(), x.var(axis=0), rtol=1e-3)
    np.testing.assert_array_equal(plain["precision"], sparsecli.graph(logs, transform="none")["precision"])
    np.testing.assert_allclose(
        sparsecli.graph(logs, transform="rank")["partial_correlation"], ranked["partial_correlation"]
    )


def test_a_sum_or_a_power_of_skewed_columns_warns():
    x = np.exp(np.random.default_rng(0).normal(size=(200, 4)))
    x[0, 3] = np.nan
    for computed in x[:, 0] + x[:, 1], x[:, 0] ** 2:
        with pytest.warns(UserWarning, match="computed from the others"):
            sparsecli.graph(np.column_stack([x, computed]))


def test_edge_probabilities_match_the_share_of_real_edges():
    random, stated, real = np.random.default_rng(0), [], []
    for _ in range(10):
        # So low a penalty lets in many false edges.
        result = sparsecli.graph(chain(random, 200, 30, 0.25), penalty=0.13)
        stated.extend(result["edge_probability"])
        real.extend(np.diff(result["edges"]).ravel() == 1)
    stated, real = np.array(stated), np.array(real)
    for some in stated < 0.5, stated >= 0.5:
        assert some.sum() > 100
        assert stated[some].mean() == pytest.approx(real[some].mean(), abs=0.1)
