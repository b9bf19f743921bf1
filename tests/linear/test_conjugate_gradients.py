import numpy as np

from sparsecli.linear.conjugate_gradients import conjugate_gradients


def test_it_solves_and_says_whether_it_finished():
    root = np.random.default_rng(0).normal(size=(20, 12))
    matrix, target = root.T @ root, np.ones(12)
    cut_short, finished = (conjugate_gradients(matrix.dot, target, steps=steps) for steps in (2, 50))
    assert (cut_short.converged, finished.converged) == (False, True)
    np.testing.assert_allclose(finished.estimate, np.linalg.solve(matrix, target), atol=1e-5)
