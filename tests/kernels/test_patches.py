import numpy as np
import pytest

from sparsecli.kernels.patches import add_patches, cut_patches, patch_energies

# The sides lie on both sides of each length at which rows are copied in another way.
SIDES = [3, 4, 7, 8, 11, 13]


def picture_and_corners(side, stride=1):
    picture = np.random.default_rng(side).normal(size=(2, 23, 51)).astype("f")
    return picture, np.arange(0, 24 - side, stride)[:, None] * 51 + np.arange(0, 52 - side, stride)


@pytest.mark.parametrize("side", SIDES)
def test_cut_patches_are_slices_without_their_means(side, build, reference):
    picture, corners = picture_and_corners(side)
    patches = cut_patches(picture, corners.ravel(), side)
    np.testing.assert_allclose(patches, reference(cut_patches, picture, corners.ravel(), side), atol=1e-6)
    last = picture[:, -side:, -side:].reshape(2, -1)
    np.testing.assert_allclose(patches[-1], (last - last.mean(axis=1, keepdims=True)).ravel(), atol=1e-6)


@pytest.mark.parametrize("side", SIDES)
def test_added_patches_agree_with_the_reference(side, build, reference):
    (picture, corners), random = picture_and_corners(side), np.random.default_rng(0)
    patches, weights = random.random((corners.size, 2 * side**2), "f"), random.random(corners.size, "f")
    reference(add_patches, expected := picture.copy(), corners.ravel(), side, patches, weights)
    add_patches(picture, corners.ravel(), side, patches, weights)
    np.testing.assert_allclose(picture, expected, atol=1e-4)


@pytest.mark.parametrize("stride", [1, 2])
def test_energies_agree_with_the_reference_in_the_wanted_tiles(stride, build, reference):
    (picture, corners), random = picture_and_corners(5, stride), np.random.default_rng(0)
    bases = [random.standard_normal((rank, 50), "f") for rank in (1, 0, 6, 15)]
    wanted = random.random((4, -(-len(corners) // 4), -(-corners.shape[1] // 16))) < 0.7
    wanted[3, 0, :2] = True, False
    energies = patch_energies(picture, corners, 5, bases, wanted)
    expected = reference(patch_energies, picture, corners, 5, bases, wanted)
    np.testing.assert_allclose(energies, expected, rtol=1e-4, atol=1e-4)
    assert energies[3, 0, 0] == pytest.approx(np.sum((bases[3] @ picture[:, :5, :5].ravel()) ** 2), rel=1e-4)
    assert energies[3, 0, 16] == -np.inf


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_patch_outside_the_picture_is_refused(shift, build):
    picture, corners = picture_and_corners(5)
    with pytest.raises(IndexError):
        cut_patches(picture, corners.ravel() + shift, 5)
