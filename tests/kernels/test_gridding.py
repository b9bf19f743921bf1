import numpy as np

from sparsecli.kernels.gridding import WIDTH, Interpolation


def test_interpolation_is_the_references_also_across_the_edges(build, reference):
    random = np.random.default_rng(0)
    corners = np.mgrid[-4:13, -4:19].reshape(2, -1).T.copy()
    interpolation = Interpolation(corners, random.standard_normal((len(corners), 2, WIDTH), "f"), (12, 18))
    grid = random.standard_normal((12, 36), "f").view(np.complex64)
    samples = interpolation.forward(grid)
    np.testing.assert_allclose(samples, reference(interpolation.forward, grid), atol=1e-4)
    expected = reference(interpolation.adjoint, samples)
    np.testing.assert_allclose(interpolation.adjoint(samples), expected, atol=1e-3)
