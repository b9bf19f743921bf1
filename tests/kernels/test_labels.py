import numpy as np
import pytest

from sparsecli.kernels.labels import local_labels


@pytest.mark.parametrize(("shape", "radius"), [((30, 41), 4), ((30, 41), 0), ((5, 3), 10)])
def test_labels_agree_with_the_reference(shape, radius, build, reference):
    random = np.random.default_rng(0)
    scores = 3 * random.standard_normal((7, *shape), "f")
    scores[1:][random.random((6, *shape)) < 0.2] = -np.inf
    arguments = random.normal(size=7), random.integers(1, 100, 7), radius
    expected = reference(local_labels, scores.copy(), *arguments)
    assert np.mean(local_labels(scores, *arguments) == expected) > 0.998  # Rounding may break a near tie.


def test_neighbours_overrule_weak_evidence_only(build):
    scores = np.zeros((2, 9, 20), np.float32)
    scores[0] = 8
    scores[1, 4, 4], scores[1, 4, 15] = 9, 20
    labels = local_labels(scores, np.zeros(2), np.ones(2), 2)
    assert np.argwhere(labels).tolist() == [[4, 15]]
