import functools

import numpy as np
import pytest

from sparsecli.kernels.patches import add_patches, cut_patches, patch_distances, patch_energies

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


def test_a_patch_may_span_some_of_the_layers_and_keep_its_mean(build, reference):
    stack, corners = np.arange(4 * 6 * 7, dtype="f").reshape(4, 6, 7), np.array([2 * 42 + 7 + 2])
    for cut in cut_patches, functools.partial(reference, cut_patches):
        np.testing.assert_array_equal(cut(stack, corners, 5, 2, centred=False), [stack[2:, 1:, 2:].ravel()])
    with pytest.raises(IndexError):
        cut_patches(stack, corners, 5, 3)


def test_distances_are_those_between_slices(build, reference):
    picture, _ = picture_and_corners(5)
    arguments = picture, np.array([51 * 7 + 20]), np.array([51 * 2 + 3]), 51 * np.arange(3), 5, 2
    distances = patch_distances(*arguments)
    np.testing.assert_allclose(distances, reference(patch_distances, *arguments), rtol=1e-5)
    expected = np.sum((picture[:, 7:12, 20:25] - picture[:, 4:9, 34:39]) ** 2)
    assert distances[0, 2, 31] == pytest.approx(expected, rel=1e-5)
    with pytest.raises(IndexError):
        patch_distances(picture, arguments[1], np.array([51 * 16 + 16]), *arguments[3:])
