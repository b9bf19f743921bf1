import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from sparsecli.kernels.neighbourhoods import of_covariance


def share(variance):
    return 1 / (1 + variance)


@pytest.mark.parametrize("components", [1, 2])
@pytest.mark.parametrize("shape", [(1, 4, 3), (2, 2, 11, 37)])
def test_the_function_acts_on_the_local_covariances_eigenvalues(components, shape, build, reference):
    bands = np.random.default_rng(0).standard_normal((components, *shape), "f")
    bands[..., :2, :] = 0
    local = uniform_filter(bands[:, None] * bands.astype(float), 3, mode="wrap", axes=(-2, -1)) / 0.5**2
    pooled = np.moveaxis(0.8 * local + 0.2 * local.mean(axis=2, keepdims=True), (0, 1), (-2, -1))
    values, vectors = np.linalg.eigh(pooled + 0.01 * np.eye(components))
    matrices = vectors * share(values)[..., None, :] @ vectors.mT
    expected = [matrices[..., i, j] for i, j in [(0, 0), (1, 1), (0, 1)][: 2 * components - 1]]
    compiled, plain = np.empty((2, len(expected), *shape), "f")
    of_covariance(share, bands, compiled, unit=0.5, pooling=0.2, floor=0.01)
    reference(of_covariance, share, bands, plain, unit=0.5, pooling=0.2, floor=0.01)
    np.testing.assert_allclose(plain, expected, atol=1e-4)
    np.testing.assert_allclose(compiled, expected, atol=1e-3)
