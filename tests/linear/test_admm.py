"""ADMM against optima that are known in closed form, or by their optimality conditions."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

from sparsecli import priors
from sparsecli.linear.admm import RELAXATION, Schedule, admm
from sparsecli.linear.least_squares import ExactStep, LinearisedStep, Misfit
from sparsecli.linear.penalties import Penalty, ProximalShrinkage
from sparsecli.linear.reweighting import VARIANCE_FLOOR, NeighbourhoodShrinkage

SCHEDULE = Schedule(penalty=0.2, max_iterations=20_000, tolerance=1e-10)
SIZE = 24


@dataclasses.dataclass
class Dense:
    matrix: np.ndarray
    shape: tuple = (-1,)

    def forward(self, values):
        return (self.matrix @ values).reshape(self.shape)

    def adjoint(self, values):
        return self.matrix.T @ values.ravel()


class Problem:
    """Half of the rows of an orthogonal matrix measure a sparse vector."""

    def __init__(self):
        generator = np.random.default_rng(0)
        self.basis = np.linalg.qr(generator.normal(size=(SIZE, SIZE))).Q
        self.measured = np.arange(SIZE) % 2 == 0
        self.design = self.basis[self.measured]
        truth = generator.normal(size=SIZE) * (generator.random(SIZE) < 0.2)
        self.data = self.design @ truth + 0.02 * generator.normal(size=SIZE // 2)

    def solve(self, step, prior, *, frame_spectrum=1.0, schedule=SCHEDULE, **keywords):
        frame = (
            np.eye(SIZE) if np.ndim(frame_spectrum) == 0 else np.sqrt(frame_spectrum)[:, None] * self.basis
        )
        terms = [
            Penalty(Dense(frame, (1, 1, -1)), [ProximalShrinkage(slice(None), prior, weight=0.05, unit=1.0)])
        ]
        start = self.design.T @ self.data
        if step == "exact":
            least_squares = ExactStep(
                Dense(self.basis),
                data_spectrum=1.0 * self.measured,
                frame_spectrum=frame_spectrum,
                back_projection=start,
                start=start,
            )
        else:
            least_squares = LinearisedStep()
            terms += [
                Misfit(Dense(self.design[rows]), self.data[rows]) for rows in (slice(5), slice(5, None))
            ]
        return admm(terms, least_squares, start=start, schedule=schedule, **keywords)


@pytest.mark.parametrize("step", ["exact", "linearised"])
def test_laplace_prior_meets_the_optimality_conditions_of_the_lasso(step):
    problem = Problem()
    solution = problem.solve(step, priors.Laplace())
    correlation = problem.design.T @ (problem.data - problem.design @ solution.estimate)
    active = np.abs(solution.estimate) > 1e-7
    assert solution.converged
    assert 0 < active.sum() < SIZE // 2
    np.testing.assert_allclose(correlation[active], 0.05 * np.sign(solution.estimate[active]), atol=1e-8)
    assert np.abs(correlation[~active]).max() < 0.05


@pytest.mark.parametrize("step", ["exact", "linearised"])
def test_gaussian_prior_gives_the_ridge_solution(step):
    problem, spectrum = Problem(), np.linspace(0.2, 1, SIZE)
    precision = problem.design.T @ problem.design + 0.05 / 0.5 * problem.basis.T * spectrum @ problem.basis
    solution = problem.solve(step, priors.Gaussian(0.5), frame_spectrum=spectrum)
    np.testing.assert_allclose(
        solution.estimate, np.linalg.solve(precision, problem.design.T @ problem.data), atol=1e-8
    )


def test_stopping_short_is_reported_with_a_residual_per_iteration():
    solution = Problem().solve(
        "exact", priors.Laplace(), schedule=dataclasses.replace(SCHEDULE, max_iterations=7)
    )
    assert not solution.converged
    assert len(solution.primal_residuals) == len(solution.dual_residuals) == 7


def test_threads_change_no_bit():
    with ThreadPoolExecutor(3) as pool:
        threaded = Problem().solve("linearised", priors.Laplace(), map_terms=pool.map)
    np.testing.assert_array_equal(threaded.estimate, Problem().solve("linearised", priors.Laplace()).estimate)


@pytest.mark.parametrize("bands", [1, 2])
@pytest.mark.parametrize("prior", [priors.StudentT(1.0, 0.3), priors.ExponentialPower(0.5)], ids=str)
def test_neighbourhood_shrinkage_matches_a_dense_eigendecomposition(prior, bands):
    penalty, weight, unit, pooling = 0.3, 0.2, 0.7, 0.25
    coefficients, values = np.random.default_rng(1).normal(size=(2, bands, 2, 6, 7))
    outer = np.einsum("apyx,bpyx->pyxab", coefficients, coefficients) / unit**2
    local = ndimage.uniform_filter(outer, (1, 3, 3, 1, 1), mode="wrap")
    variances, directions = np.linalg.eigh((1 - pooling) * local + pooling * local.mean(axis=0))
    weights = weight * prior.precision(variances + VARIANCE_FLOOR)
    precision = directions * weights[..., None, :] @ directions.swapaxes(-1, -2)
    vectors = np.moveaxis(values, 0, -1)[..., None]
    kept = np.linalg.solve(precision + penalty * np.eye(bands), penalty * vectors)

    shrinkage = NeighbourhoodShrinkage(slice(None), prior, weight=weight, unit=unit, pooling=pooling)
    for _ in range(2):  # The second time blends the moments with their earlier selves.
        shrinkage.reweight(penalty * coefficients, penalty)
    expected = RELAXATION * np.moveaxis((vectors - kept)[..., 0], -1, 0)
    shrinkage.remove(values, penalty)
    np.testing.assert_allclose(values, expected, atol=1e-9)
