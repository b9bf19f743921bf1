"""A matrix of features, weighted and centred without being copied: folds and reweightings all share it."""

from functools import cached_property

import numpy as np

from sparsecli.core.arrays import Array

# With less than this share of a sum of squares left, once the mean or other features are taken out, a
# feature adds nothing.
DEPENDENT = 1e-10


class DesignMatrix:
    """Stands for √weights·(x − centre), on the rows whose weight is not 0.

    `rows` counts the observations, where x has fewer rows with the same sums of products.
    """

    def __init__(self, x: Array, weights: Array, has_intercept: bool, rows: int | None = None) -> None:
        self._x, self._weights, self._rows = x, weights, np.flatnonzero(weights)
        self._roots, self._gram_rows = np.sqrt(weights[self._rows]), dict[int, Array]()
        self.rows, self.features, self.dtype = rows or len(self._rows), x.shape[1], x.dtype
        self.total = float(weights.sum())
        self.centre = self._sums / self.total * has_intercept

    def columns(self, features: Array | slice) -> Array:
        """Some features, as an array."""
        columns = self._x[:, features][self._rows]
        columns -= self.centre[features]
        columns *= self._roots[:, None]
        return columns

    def apply(self, coefficients: Array) -> Array:
        """xβ."""
        kept = np.flatnonzero(coefficients)
        few = 8 * len(kept) < self.features
        values = self._x[:, kept] @ coefficients[kept] if few else self._x @ coefficients
        return np.asarray((values[self._rows] - self.centre @ coefficients) * self._roots)

    def correlate(self, vector: Array) -> Array:
        """xᴴ·vector."""
        padded = np.zeros(len(self._x), vector.dtype)
        padded[self._rows] = (vector * self._roots).conj()
        return np.asarray((padded @ self._x - padded.sum() * self.centre).conj())

    def gram(self, features: Array) -> Array:
        """The rows of xᴴx for some features."""
        return np.asarray(
            self._products(features) - self.total * np.outer(self.centre[features].conj(), self.centre)
        )

    @cached_property
    def norms(self) -> Array:
        """Each feature's sum of squares. A constant one gets infinity, and so no effect."""
        norms = self._squares - self.total * np.abs(self.centre) ** 2
        return np.where(norms > DEPENDENT * self._squares.max(initial=0), norms, np.inf)

    @cached_property
    def _sums(self) -> Array:
        return np.asarray(self._weights @ self._x)

    @cached_property
    def _squares(self) -> Array:
        weighted = self._x if (self._weights == 1).all() else self._x * self._weights[:, None]
        return np.asarray(np.einsum("ij,ij->j", self._x.conj(), weighted).real)

    def _products(self, features: Array) -> Array:
        """Each row costs a pass over all of x, so it is kept."""
        if new := [feature for feature in features.tolist() if feature not in self._gram_rows]:
            self._gram_rows.update(zip(new, self._new_products(np.array(new)), strict=True))
        rows = [self._gram_rows[feature] for feature in features.tolist()]
        return np.array(rows, self.dtype).reshape(len(rows), self.features)

    def _new_products(self, features: Array) -> Array:
        return np.asarray((self._x[:, features].T.conj() * self._weights) @ self._x)


class FoldDesignMatrix(DesignMatrix):
    """An unweighted design without a few rows. Its sums are the whole one's, less those of the few."""

    def __init__(self, whole: DesignMatrix, included: Array, left_out: Array, has_intercept: bool) -> None:
        self._whole, self._left_out = whole, DesignMatrix(left_out, np.ones(len(left_out)), has_intercept)
        super().__init__(whole._x, included.astype(float), has_intercept)

    def _products(self, features: Array) -> Array:
        if not self._gram_rows and self._whole._gram_rows:
            # What the other folds asked for, this one will too, and one product is faster than many.
            super()._products(np.array(list(self._whole._gram_rows)))
        return super()._products(features)

    @cached_property
    def _sums(self) -> Array:
        return np.asarray(self._whole._sums - self._left_out._sums)

    @cached_property
    def _squares(self) -> Array:
        return np.asarray(self._whole._squares - self._left_out._squares)

    def _new_products(self, features: Array) -> Array:
        return np.asarray(self._whole._products(features) - self._left_out._new_products(features))
