"""A method fitted to rows, with an intercept, under a likelihood.

Where that is not Gaussian, the method is applied to the working response again and again: iteratively
reweighted least squares (Nelder and Wedderburn, JRSS A 135, 1972). Several classes take turns, each with a
score of its own (Friedman, Hastie and Tibshirani, Journal of Statistical Software 33, 2010).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.data import CentredProblem, RegressionData, by_score
from sparsecli.regression.methods import Method
from sparsecli.regression.posterior import CoefficientPosterior
from sparsecli.regression.problem import MAX_ROUNDS, ROUNDING, RegressionFit

# The scores have settled when a round moves them by less than this, in squared standard errors.
TOLERANCE = 0.02
MAX_HALVINGS = 30


@dataclass(frozen=True, eq=False)
class LinearScore:
    """One weighted sum of the features. Variances are in units of the noise's."""

    fit: RegressionFit
    centred: CentredProblem

    @cached_property
    def posterior(self) -> CoefficientPosterior:
        """Of the coefficients."""
        return CoefficientPosterior(self.centred.problem, self.fit.variances)

    @property
    def intercept(self) -> complex:
        """The score where all standardised features are 0."""
        shift: complex = np.dot(self.centred.centre, self.fit.coefficients).item()
        return self.centred.level - shift

    @property
    def noise(self) -> float:
        """The variance of highest evidence, unless the likelihood fixes it."""
        problem = self.centred.problem
        misfit = np.vdot(problem.y, problem.residual(self.fit.coefficients)).real
        return problem.likelihood.dispersion(
            max(float(misfit), ROUNDING * problem.energy) / problem.degrees_of_freedom
        )

    def values(self, x: Array) -> Array:
        """At each row."""
        values: Array = x @ self.fit.coefficients
        values += self.intercept
        return values

    def variances(self, x: Array) -> Array:
        """Of the values, without the noise."""
        return np.asarray(self.centred.level_variance + self.posterior.leverages(x, self.centred.centre))


@dataclass(frozen=True, eq=False)
class RegressionModel:
    """A single score or, from three classes, one for each. Its arrays then end with an axis of classes."""

    parts: Sequence[LinearScore]
    settled: bool = True

    @property
    def converged(self) -> bool:
        """Whether the reweighting and the method itself both did."""
        return self.settled and all(part.fit.converged for part in self.parts)

    @property
    def kept(self) -> Array:
        """The features that have an effect."""
        return np.flatnonzero(np.any([part.fit.variances for part in self.parts], axis=0))

    @property
    def coefficients(self) -> Array:
        """Of the standardised features."""
        return joined([part.fit.coefficients for part in self.parts])

    @property
    def noise(self) -> float:
        """The likelihood's dispersion."""
        return self.parts[0].noise

    def coefficient_variances(self) -> Array:
        """In units of the noise."""
        return joined([part.posterior.variances() for part in self.parts])

    def scores(self, x: Array) -> Array:
        """The predicted values, log rates or log odds."""
        return joined([part.values(x) for part in self.parts])

    def score_variances(self, x: Array) -> Array:
        """In units of the noise, and without it."""
        return joined([part.variances(x) for part in self.parts])


def joined(parts: Sequence[Array]) -> Array:
    """The array of a single score, or those of the classes along a last axis."""
    return parts[0] if len(parts) == 1 else np.stack(parts, axis=-1)


def fit_model(
    rows: RegressionData,
    method: Method,
    penalty: float = np.nan,
    start: RegressionModel | None = None,
    *,
    max_rounds: int = MAX_ROUNDS,
) -> RegressionModel:
    """`start` is a fit to the same features, at a nearby penalty or on other rows."""
    if not (rows.sums or rows.likelihood.is_quadratic):
        return _reweighted(rows, method, penalty, start, max_rounds)
    return RegressionModel(
        [
            LinearScore(method.solve(step.problem, penalty, start.parts[number].fit if start else None), step)
            for number, step in enumerate(rows.first_steps)
        ]
    )


def _reweighted(
    rows: RegressionData, method: Method, penalty: float, start: RegressionModel | None, max_rounds: int
) -> RegressionModel:
    scores = rows.starting_scores.copy() if start is None else start.scores(rows.x)
    parts = dict(enumerate(start.parts if start else ()))
    supports: list[bytes] = []
    longest_step = 1.0
    for _ in range(max_rounds):
        if len(parts) > 1:
            scores -= (rows.x @ _common_coefficients(list(parts.values())))[:, None]
        movement = 0.0
        for number, own in enumerate(by_score(scores)):
            response, weights = (
                by_score(values)[number] for values in rows.likelihood.working_response(scores, rows.y)
            )
            step = rows.weighted(response, weights)
            fit = method.solve(step.problem, penalty, parts[number].fit if number in parts else None)
            parts[number] = LinearScore(fit, step)
            change = longest_step * (parts[number].values(rows.x) - own)
            movement += _move(rows, scores, own, change, response, weights * rows.included)
        model = RegressionModel(list(parts.values()))
        if movement < TOLERANCE * model.noise:
            return model
        # Shorter steps end the cycles that a changing set of features can start.
        supports.append(b"".join((part.fit.variances > 0).tobytes() for part in model.parts))
        if supports[-1] in supports[:-2] and supports[-1] != supports[-2]:
            longest_step /= 2
    return RegressionModel(model.parts, settled=False)


def _move(
    rows: RegressionData, scores: Array, own: Array, change: Array, response: Array, weights: Array
) -> float:
    """Add to `own`, a view of `scores`, as much of `change` as the Gaussian step foretells well enough.

    That lowers the deviance plus any convex penalty. Returns the whole change's weighted sum of squares.
    """
    curvature, slope = float(weights @ change**2), float(weights @ (change * (own - response)))
    if curvature < 1:
        own += change
        return curvature
    origin, before = own.copy(), rows.likelihood.deviance(scores, rows.y) @ rows.included
    for length in 0.5 ** np.arange(MAX_HALVINGS):
        own[:] = origin + length * change
        rise = rows.likelihood.deviance(scores, rows.y) @ rows.included - before
        if rise <= length * (slope + 0.9 * curvature):
            break
    return curvature


def _common_coefficients(parts: list[LinearScore]) -> Array:
    """What all classes share changes no probability. The prior alone would wear it down only slowly."""
    variances = np.array([part.fit.variances for part in parts])
    shared, common = variances.all(axis=0), np.zeros(variances.shape[1])
    coefficients = np.array([part.fit.coefficients[shared] for part in parts])
    precisions = 1 / variances[:, shared]
    common[shared] = np.sum(coefficients * precisions, axis=0) / precisions.sum(axis=0)
    return common
