import numpy as np
import pytest

from sparsecli.kernels.masks import mask_words, masked_sums


@pytest.mark.parametrize("length", [1, 6, 32, 75])
@pytest.mark.parametrize("width", [3, 150])
def test_masked_sums_agree_with_einsum(length, width, build, reference):
    random = np.random.default_rng(0)
    mask = random.random((4, 5, length)) < 0.6
    mask[1], mask[2] = False, True
    across, along = (random.standard_normal((count, width), "f") for count in mask.shape[1:])
    expected = np.einsum("ijk,jp,kp->ip", mask.astype(float), across, along)
    arguments = mask_words(mask), across, along
    for sums in masked_sums(*arguments), reference(masked_sums, *arguments):
        np.testing.assert_allclose(sums, expected, atol=1e-4)
