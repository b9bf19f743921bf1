"""Inpainting with the patch mixture: each patch's gaps get their mean given its measured pixels m.

For a group of covariance C that is C[:, m]·(C[m, m] + σ²I)⁻¹·y[m] (Yu, Sapiro and Mallat, IEEE Trans. Image
Processing 21, 2012).
"""

import numpy as np
from scipy import ndimage

from sparsecli.core.arrays import Array
from sparsecli.imaging.mixture import clusters, members_of
from sparsecli.imaging.patch_prior import AVERAGED_ROUNDS, ROUNDS
from sparsecli.imaging.patches import Grid
from sparsecli.kernels.patches import BLOCK

# Every round groups the patches anew. The last ones are averaged, as their errors differ.
STRIDE = 3
# Patches are grouped after division by this power of their variance plus FLAT. At 0.5 only shape would count.
SHAPE_ONLY = 0.3
# The variance of a flat patch. Every patch's pixels, and its mean, are allowed that much more.
FLAT = 1e-4
# In pixels: the depths in a hole between which its rim stops telling, and the reach of its surroundings.
HOLE_DEPTHS, SURROUNDINGS = (2.5, 12), 10


def inpaint(picture: Array, start: Array, noise: float, side: int, random: np.random.Generator) -> Array:
    """Fill the NaN of a picture, from the guess `start`."""
    measured = ~np.isnan(picture)
    fill, fills = np.where(measured, picture, start), []
    for turn in range(ROUNDS):
        grid = Grid(picture.shape, side, STRIDE, turn)
        patches, means = grid.patches(fill), grid.means(fill)
        seen, energies = grid.windows(measured) > 0, np.mean(patches**2, axis=1, keepdims=True)
        offsets = FLAT * np.kron(np.eye(len(picture)), np.ones((side**2, side**2)))
        weights = np.empty(len(patches), np.float32)
        for _, members in members_of(clusters(patches / (energies + FLAT) ** SHAPE_ONLY, random)):
            variance = float(energies[members].mean())
            covariance = patches[members].T @ patches[members] / len(members)
            covariance = covariance + offsets
            white = FLAT + noise**2
            weights[members] = (variance + FLAT) ** -0.5
            gappy = members[~seen[members].all(axis=1)]
            for block in np.split(gappy, range(BLOCK, len(gappy), BLOCK)):
                patches[block] = _conditional_means(patches[block], seen[block], covariance, white)
        fill = np.where(measured, picture, grid.average(patches, means, weights))
        fills.append(fill)
    return np.asarray(np.mean(fills[-AVERAGED_ROUNDS:], axis=0))


def variance_in_holes(fill: Array, measured: Array) -> Array:
    """A fill is smooth deep inside a hole, where the truth varies as much as the surroundings do."""
    depths = np.array([ndimage.distance_transform_edt(~plane) for plane in measured])
    widths = (0, SURROUNDINGS, SURROUNDINGS)
    around = ndimage.gaussian_filter(fill**2, widths) - ndimage.gaussian_filter(fill, widths) ** 2
    return np.asarray(np.abs(around) * np.interp(depths, HOLE_DEPTHS, (0, 1)))


def _conditional_means(patches: Array, seen: Array, covariance: Array, white: float) -> Array:
    """Each patch's measured values come first, so that the systems are as small as the fullest patch."""
    order = np.argsort(~seen, axis=1, kind="stable")[:, : seen.sum(axis=1).max(initial=0)]
    used = np.take_along_axis(seen, order, axis=1)
    # Unused places point to further rows and columns, which are those of the identity.
    size = len(covariance)
    extended = np.eye(size + order.shape[1])
    extended[:size, :size] = covariance + white * np.eye(size)
    places = np.where(used, order, size + np.arange(order.shape[1]))
    systems = extended.take(places[:, :, None] * len(extended) + places[:, None])
    values = np.take_along_axis(patches, order, axis=1) * used
    weights = np.zeros(patches.shape)
    np.put_along_axis(weights, order, np.linalg.solve(systems, values[..., None])[..., 0], axis=1)
    return np.asarray(weights @ covariance)
