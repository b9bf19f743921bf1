"""The rows of a regression, and the least-squares problems that they give."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods import GaussianLikelihood, LinearLikelihood
from sparsecli.regression.design import DesignMatrix, FoldDesignMatrix
from sparsecli.regression.problem import RegressionProblem
from sparsecli.regression.sums import ProductSums

# A table is tall from this many rows, in all and for each feature. Sums of products then save time, and one
# Gaussian step is close to any likelihood.
MIN_TALL_ROWS, MIN_TALL_RATIO = 2000, 20


@dataclass(frozen=True, eq=False)
class CentredProblem:
    """A problem, and the means that were taken out of its features and its target."""

    problem: RegressionProblem
    centre: Array
    level: complex
    level_variance: float


@dataclass(frozen=True, eq=False)
class RegressionData:
    """Standardised features, and a target that follows from them by the likelihood."""

    x: Array
    y: Array
    groups: Array
    likelihood: LinearLikelihood = field(default_factory=GaussianLikelihood)
    has_intercept: bool = True
    time_folds: Array | None = None
    """Each row's fold, where they follow time."""
    part_of: "tuple[RegressionData, Array, Array] | None" = None
    """For a fold: all rows, which of them are included, and the features of the others."""
    sums: tuple[ProductSums, ...] = ()
    """For each score, a Gaussian step that stands for the rows and their likelihood."""

    @cached_property
    def included(self) -> Array:
        """Which rows count."""
        return np.ones(len(self.y), bool) if self.part_of is None else self.part_of[1]

    @property
    def is_tall(self) -> bool:
        """Whether the rows are better held as sums of products."""
        return self.x.dtype.kind != "c" and len(self.x) >= max(
            MIN_TALL_ROWS, MIN_TALL_RATIO * self.x.shape[1]
        )

    @cached_property
    def starting_scores(self) -> Array:
        """[row] or [row, class], of a model without features."""
        score = self.has_intercept * self.likelihood.starting_score(self.y[self.included])
        return np.full((len(self.y), *np.shape(score)), score)

    @cached_property
    def first_steps(self) -> list[CentredProblem]:
        """A problem for each score: the whole fit if `sums` or the likelihood make it one step."""
        if self.sums:
            return list(map(self._summed, self.sums))
        if not self.likelihood.is_quadratic:
            responses, weights = map(by_score, self.likelihood.working_response(self.starting_scores, self.y))
            return list(map(self.weighted, responses, weights))
        if self.part_of is None:
            return [self.weighted(self.y, np.ones(len(self.y)))]
        whole, included, left_out = self.part_of
        design = FoldDesignMatrix(whole.first_steps[0].problem.x, included, left_out, self.has_intercept)
        return [self._centred(design, self.y, included.astype(float))]

    def weighted(self, target: Array, precisions: Array) -> CentredProblem:
        """The problem of another target, with a weight for each row."""
        weights = precisions * self.included
        if self.is_tall:
            origin = self.has_intercept * float(np.average(target, weights=weights))
            return self._summed(ProductSums.of(self.x, target, weights, origin))
        return self._centred(DesignMatrix(self.x, weights, self.has_intercept), target, weights)

    def _centred(self, design: DesignMatrix, target: Array, weights: Array) -> CentredProblem:
        level_variance = self.has_intercept / design.total
        level = level_variance * np.dot(weights, target).item()
        y = (np.sqrt(weights) * (target - level))[self.included]
        return CentredProblem(self._problem(design, y), design.centre, level, level_variance)

    def _summed(self, sums: ProductSums) -> CentredProblem:
        level_variance = self.has_intercept / sums.total
        means = level_variance * sums.matrix[-1, :-1]
        root = sums.root(means)
        design = DesignMatrix(root[:, :-1].copy(), np.ones(len(root)), has_intercept=False, rows=sums.rows)
        level = sums.origin + means[-1]
        return CentredProblem(self._problem(design, root[:, -1]), means[:-1], level, level_variance)

    def _problem(self, design: DesignMatrix, y: Array) -> RegressionProblem:
        return RegressionProblem(design, y, self.groups, design.rows - self.has_intercept, self.likelihood)


def by_score(values: Array) -> Array:
    """[row] or [row, class] as a view [score, row]."""
    return values.reshape(len(values), -1).T
