"""One test of linearity, adjoint and norm for every operator, and each transform against a plain one."""

import numpy as np
import pytest
import pywt
from scipy import ndimage

from sparsecli.core.errors import InputError
from sparsecli.kernels.shifts import neighbourhood_sum, with_shifted
from sparsecli.linear.frames import UndecimatedHaar
from sparsecli.linear.operators import OnParts, largest_eigenvalue
from sparsecli.linear.wavelets import WaveletAndDifferences
from sparsecli.mri.coils import orthonormalise, unit_phase
from sparsecli.mri.encoding import PhasedFourier, SampledFourier, Sense

SHAPES = [(16, 12), (11, 19)]
FRAMES = [UndecimatedHaar(1), UndecimatedHaar(3), WaveletAndDifferences("db4"), WaveletAndDifferences("haar")]


def draw(generator, shape, dtype):
    real, imaginary = generator.normal(size=(2, *shape))
    return real + 1j * imaginary if np.dtype(dtype).kind == "c" else real


def sense(generator, shape, mask_shape, sets):
    mask = np.broadcast_to(generator.random(mask_shape) < 0.5, shape)
    return Sense(SampledFourier(mask), orthonormalise(draw(generator, (3, sets, *shape), complex)))


# Each gives an operator, the leading axes of its argument, and that argument's type.
OPERATORS = {
    "haar": lambda generator, shape: (UndecimatedHaar(2), (2,), float),
    "wavelet": lambda generator, shape: (WaveletAndDifferences("sym4"), (2,), float),
    "parts": lambda generator, shape: (OnParts(UndecimatedHaar(2)), (2,), complex),
    "fourier": lambda generator, shape: (SampledFourier(generator.random(shape) < 0.5), (3,), complex),
    "sense, lines": lambda generator, shape: (sense(generator, shape, (shape[0], 1), 1), (1,), complex),
    "sense, two sets": lambda generator, shape: (sense(generator, shape, shape, 2), (2,), complex),
    "phased": lambda generator, shape: (
        PhasedFourier(unit_phase(draw(generator, shape, complex))),
        (1,),
        complex,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", OPERATORS)
def test_operator_is_linear_with_its_adjoint_and_a_norm_of_at_most_one(name, shape):
    generator = np.random.default_rng(0)
    operator, leading, dtype = OPERATORS[name](generator, shape)
    first, second = draw(generator, (2, *leading, *shape), dtype)
    untouched, image = first.copy(), operator.forward(first)
    np.testing.assert_array_equal(first, untouched)
    np.testing.assert_allclose(
        operator.forward(first - 2 * second), image - 2 * operator.forward(second), atol=1e-12
    )

    probe = draw(generator, image.shape, image.dtype)
    assert np.vdot(first, operator.adjoint(probe)).real == pytest.approx(np.vdot(image, probe).real)

    for _ in range(30):
        first = operator.adjoint(operator.forward(first / np.linalg.norm(first)))
    assert 0.8 < np.linalg.norm(first) < 1 + 1e-6


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("frame", FRAMES, ids=str)
def test_spectrum_diagonalises_the_frame(frame, shape):
    image = np.random.default_rng(1).normal(size=shape)
    expected = np.fft.ifft2(frame.spectrum(shape) * np.fft.fft2(image)).real
    np.testing.assert_allclose(frame.adjoint(frame.forward(image)), expected, atol=1e-6)


def test_haar_bands_are_those_of_the_stationary_wavelet_transform():
    image = np.random.default_rng(2).normal(size=(16, 24))
    coarse, second, first = pywt.swt2(image, "haar", 2, trim_approx=True, norm=True)
    expected = [*(level[band] for level in (first, second) for band in (1, 0, 2)), coarse]
    np.testing.assert_allclose(UndecimatedHaar(2).forward(image), expected, atol=1e-12)


def test_wavelet_band_is_the_discrete_wavelet_transform():
    image = np.random.default_rng(3).normal(size=(48, 64))
    expected, _ = pywt.coeffs_to_array(pywt.wavedec2(image, "db2", "periodization", level=4))
    np.testing.assert_allclose(WaveletAndDifferences("db2").forward(image)[2] * 2**0.5, expected, atol=1e-12)


@pytest.mark.parametrize("name", ["bior2.2", "morl", "db"])
def test_a_wavelet_that_is_not_orthonormal_is_refused(name):
    with pytest.raises(InputError, match="not an orthonormal wavelet"):
        WaveletAndDifferences(name)


@pytest.mark.parametrize("axis", [-1, -2])
@pytest.mark.parametrize("shift", [-7, -1, 0, 2, 5])
def test_with_shifted_matches_roll(shift, axis):
    first, second = np.random.default_rng(4).normal(size=(2, 3, 5, 6))
    difference = with_shifted(np.subtract, first, second, shift, axis, np.empty_like(first))
    np.testing.assert_array_equal(difference, first - np.roll(second, -shift, axis))


def test_neighbourhood_sum_is_a_periodic_box_filter():
    values = np.random.default_rng(5).normal(size=(2, 7, 9))
    expected = 9 * ndimage.uniform_filter(values, (1, 3, 3), mode="wrap")
    np.testing.assert_allclose(neighbourhood_sum(values), expected, atol=1e-12)


def test_the_largest_eigenvalue_is_bounded_closely_where_eigenvalues_crowd():
    spectrum = np.linspace(0, 1, 5000) ** 4
    assert 1 <= largest_eigenvalue(lambda vector: spectrum * vector, spectrum) <= 1.05
