import numpy as np
import pytest

from sparsecli.kernels.symmetric import packed_moments, shifted_inverses, unpack


def grams(count, size):
    factors = np.random.default_rng(size).normal(size=(count, size, size + 2))
    return factors @ factors.mT


@pytest.mark.parametrize("count", [4, 19])
@pytest.mark.parametrize("size", [1, 4, 7, 30])
def test_inverses_agree_with_lapack(count, size, build, reference):
    arguments = matrices, factor, diagonal = grams(count, size), 2.5, np.linspace(0.1, 1, size)
    expected = np.linalg.inv(factor * matrices + np.diag(diagonal))
    for inverses, log_determinant in shifted_inverses(*arguments), reference(shifted_inverses, *arguments):
        np.testing.assert_allclose(inverses, expected, atol=1e-11)
        assert log_determinant == pytest.approx(np.linalg.slogdet(expected)[1].sum())


def test_one_indefinite_matrix_is_an_error(build):
    matrices = grams(9, 5)
    matrices[8, 4, 4] = -2
    with pytest.raises(np.linalg.LinAlgError):
        shifted_inverses(matrices, 1, np.ones(5))


@pytest.mark.parametrize("size", [1, 21])
def test_packed_moments_unpack_to_the_second_moments(size, build, reference):
    arguments = means, covariances = np.random.default_rng(0).normal(size=(3, size)), grams(3, size)
    expected = np.einsum("ir,is->irs", means, means) + covariances
    for packed in packed_moments(*arguments), reference(packed_moments, *arguments):
        np.testing.assert_allclose(unpack(packed, size), expected, rtol=1e-6)
