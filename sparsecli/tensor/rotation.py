"""What Tucker and the tensor train share: the freedom to turn a rank index, and moments in pairs."""

import math

import numpy as np

from sparsecli.core.arrays import Array


def decorrelation(gram: Array, moment: Array) -> tuple[Array, Array]:
    """The T for which A·T has uncorrelated columns and T⁻¹·B is white, and the energies of those columns.

    `gram` is E[AᵀA] and `moment` the mean of E[bbᵀ] over B's columns. No other T gives a higher ELBO.
    """
    root = np.linalg.cholesky(moment)
    energy, vectors = np.linalg.eigh(root.T @ gram @ root)
    return root @ vectors, np.maximum(energy, energy[-1] * np.finfo(float).eps)


def paired(moments: Array, ranks: tuple[int, ...]) -> Array:
    """[slice, (a, b, …), (a′, b′, …)] as [slice, (a, a′), (b, b′), …]."""
    order = [1 + axis + half for axis in range(len(ranks)) for half in (0, len(ranks))]
    split = moments.reshape(len(moments), *ranks, *ranks).transpose(0, *order)
    return split.reshape(len(moments), *(rank**2 for rank in ranks))


def unpaired(pairs: Array, ranks: tuple[int, ...]) -> Array:
    """The inverse of `paired`."""
    axes, size = range(1, 1 + 2 * len(ranks)), math.prod(ranks)
    split = pairs.reshape(len(pairs), *np.repeat(ranks, 2)).transpose(0, *axes[::2], *axes[1::2])
    return split.reshape(len(pairs), size, size)
