import numpy as np
import pytest

from sparsecli.kernels import haar
from sparsecli.kernels.parts import from_parts

# Planes smaller than the largest shift, of odd sides, and wider than a vector.
SHAPES = [(2, 3, 5), (2, 9, 7), (2, 2, 20, 70)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("levels", [1, 3])
def test_the_transform_is_the_references_and_a_tight_frame(shape, levels, build, reference):
    image = np.random.default_rng(0).standard_normal(shape, "f")
    bands = haar.analysis(image, levels)
    np.testing.assert_allclose(bands, reference(haar.analysis, image, levels), atol=1e-6)
    np.testing.assert_allclose(haar.synthesis(bands), image, atol=1e-5)
    np.testing.assert_allclose(haar.synthesis(bands**2), reference(haar.synthesis, bands**2), atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("levels", [1, 3])
def test_shrinking_is_the_references(shape, levels, build, reference):
    random = np.random.default_rng(0)
    image, shares = (
        from_parts(random.standard_normal(shape, "f")),
        random.random((4 * levels + 1, *shape), "f"),
    )
    multiplier = random.standard_normal((3 * levels + 1, *shape), "f")
    expected_multiplier = multiplier.copy()
    expected = reference(haar.shrink, image, 0.3, -0.7, shares, expected_multiplier)
    np.testing.assert_allclose(haar.shrink(image, 0.3, -0.7, shares, multiplier), expected, atol=1e-5)
    np.testing.assert_allclose(multiplier, expected_multiplier, atol=1e-5)
