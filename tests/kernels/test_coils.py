import numpy as np
import pytest

from sparsecli.kernels.coils import add_combined, seen_by
from sparsecli.linear.least_squares import Misfit
from sparsecli.mri.encoding import SampledFourier, Sense
from sparsecli.mri.strips import StripMisfit


def noise(*shape):
    return np.random.default_rng(shape).standard_normal((*shape, 2), "f").view(np.complex64)[..., 0]


@pytest.mark.parametrize("sets", [1, 2])
@pytest.mark.parametrize(("first", "width"), [(0, 41), (6, 32), (38, 3)])
def test_coil_products_agree_with_einsum(sets, first, width, build, reference):
    maps, images, coil_images = noise(3, sets, 5, width), noise(sets, 5, 41), noise(3, 5, width)
    seen = np.einsum("csij,sij->cij", maps, images[..., first : first + width])
    combined = images.copy()
    combined[..., first : first + width] += np.einsum("csij,cij->sij", maps.conj(), coil_images)
    for call in reference, lambda function, *arguments: function(*arguments):
        np.testing.assert_allclose(call(seen_by, maps, images, first), seen, atol=1e-5)
        call(add_combined, maps, coil_images, total := images.copy(), first)
        np.testing.assert_allclose(total, combined, atol=1e-5)


@pytest.mark.parametrize("rows", [16, 13, 2 * 23, 6 * 31])
def test_strips_advance_as_the_whole_image_does(rows, build, reference):
    mask = np.repeat(np.random.default_rng(0).random((rows, 1)) < 0.4, 45, axis=1)
    fourier, maps, images = SampledFourier(mask), noise(3, 2, rows, 45), noise(2, 2, rows, 45)
    data = fourier.samples(noise(3, rows, 45))

    def two_steps(kind, *arguments):
        term = kind(*arguments, data)
        return [term.advance(image, 0.3, reweight=False) for image in images]

    expected = two_steps(Misfit, Sense(fourier, maps))
    strips = StripMisfit, fourier.measured, maps
    np.testing.assert_allclose(two_steps(*strips), expected, atol=1e-4)
    np.testing.assert_allclose(reference(two_steps, *strips), expected, atol=1e-4)
