"""The published spectral kernels, fitted by maximum evidence to the values themselves.

    k(τ) = Σ αᵢ·exp(−2π²τ²σᵢ²)·cos(2πτμᵢ)

- `gsm`, the grid spectral mixture, fixes μ and σ and learns α by majorisation-minimisation (Yin et al., IEEE
  Trans. Signal Processing 68, 2020).
- `sm`, the spectral mixture, learns all three for a few terms (Wilson and Adams, ICML 2013).
- `ss`, the sparse spectrum, has σ = 0 and one weight (Lázaro-Gredilla et al., JMLR 11, 2010).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.atoms import CYCLES, NOISE, spectral_atoms
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.distribution import WarpedStudent
from sparsecli.gp.effects import Effect
from sparsecli.gp.evidence import KernelEvidence, Observations
from sparsecli.gp.posterior import SeriesPosterior
from sparsecli.gp.prediction import Member, combined_forecast
from sparsecli.gp.series import Explanation, ForecastSettings, Series
from sparsecli.gp.weights import TOLERANCE_PER_POINT

# The published grid.
GRID = np.linspace(0, 0.5, 500)
GRID_BANDWIDTH = 0.001
MAX_STEPS = 1000
# More components fit more of the history, and extrapolate less surely.
MIXTURE_COMPONENTS = 10
SPARSE_FREQUENCIES = 50


@dataclass(frozen=True, eq=False)
class SpectralMixture:
    """Spectral atoms and white noise, whose weight comes last."""

    frequencies: Floats
    bandwidths: Floats
    weights: Floats
    converged: bool = True

    def table(self, lag_count: int) -> Floats:
        """The atoms over lags."""
        return np.vstack([spectral_atoms(self.frequencies, self.bandwidths, lag_count), np.eye(1, lag_count)])


def spectral_forecast(
    series: Series, effects: Sequence[Effect], settings: ForecastSettings
) -> tuple[WarpedStudent, Explanation]:
    """Forecast with the kernel that `settings` names."""
    design = SeriesDesign(
        series, settings.horizon, effects=tuple(e for e in effects if not e.is_optional), differenced=False
    )
    mixture = fit_grid_mixture(design.observations)
    if settings.kernel == "sm":
        mixture = fit_spectral_mixture(design.observations, mixture)
    elif settings.kernel == "ss":
        mixture = fit_sparse_spectrum(design.observations, mixture)
    table = mixture.table(design.length)
    components = np.array([CYCLES] * len(mixture.frequencies) + [NOISE])
    posterior = SeriesPosterior(design.observations, table, mixture.weights, components)
    # These kernels predict a Gaussian, which is a Student's t of very many degrees of freedom.
    distribution, explanation = combined_forecast([Member(design, posterior)], (), degrees_of_freedom=1e8)
    if not mixture.converged:
        explanation.status = "not_converged"
    return distribution, explanation


def majorisation_step(observations: Observations, table: Floats, weights: Floats) -> tuple[float, Floats]:
    """The objective at these weights, and the next weights αᵢ√(qᵢ/sᵢ), at which it is no higher."""
    evidence = KernelEvidence(weights @ table, observations)
    fitted, expected = table @ evidence.data_lags, table @ evidence.trace_lags
    tiny = np.finfo(float).tiny
    # The floor keeps switched-off weights out of the slow range of denormal numbers.
    updated = weights * np.sqrt(np.maximum(fitted, 0) / np.maximum(expected, tiny))
    return evidence.objective, np.maximum(updated, 1e-30)


def fit_grid_mixture(observations: Observations) -> SpectralMixture:
    """The weights of the fixed grid, by majorisation-minimisation from equal weights."""
    size = observations.sampling.size
    bandwidths = np.full(len(GRID), GRID_BANDWIDTH)
    weights = np.full(len(GRID) + 1, 1 / (len(GRID) + 1))
    table = SpectralMixture(GRID, bandwidths, weights).table(size)
    previous = np.inf
    for _ in range(MAX_STEPS):
        objective, updated = majorisation_step(observations, table, weights)
        if not previous - objective > TOLERANCE_PER_POINT * size:
            return SpectralMixture(GRID, bandwidths, weights)
        previous, weights = objective, updated
    return SpectralMixture(GRID, bandwidths, weights, converged=False)


def fit_spectral_mixture(observations: Observations, grid: SpectralMixture) -> SpectralMixture:
    """A few atoms with free weights, frequencies and bandwidths, started at the grid's peaks."""
    size = observations.sampling.size
    frequencies, weights, noise = _peaks(grid, min(MIXTURE_COMPONENTS, max(1, size // 6)))
    count = len(frequencies)

    def unpack(x: Floats) -> SpectralMixture:
        return SpectralMixture(x[:count] / size, np.exp(x[count : 2 * count]), np.exp(x[2 * count :]))

    start = np.concatenate((frequencies * size, np.log([GRID_BANDWIDTH] * count), np.log([*weights, noise])))
    bounds = [(0, size / 2)] * count + [(-16, -1)] * count + [(-30, 5)] * (count + 1)
    return _refine(observations, unpack, lambda f, b, w: np.concatenate((f / size, b, w)), start, bounds)


def fit_sparse_spectrum(observations: Observations, grid: SpectralMixture) -> SpectralMixture:
    """Pure cosines with free frequencies and one shared weight, started at the grid's peaks."""
    size = observations.sampling.size
    frequencies, weights, noise = _peaks(grid, min(SPARSE_FREQUENCIES, max(1, size // 6)))
    count = len(frequencies)

    def unpack(x: Floats) -> SpectralMixture:
        return SpectralMixture(x[:count] / size, np.zeros(count), np.exp(np.repeat(x[count:], [count, 1])))

    start = np.concatenate((frequencies * size, np.log([weights.mean(), noise])))
    bounds = [(0, size / 2)] * count + [(-30, 5)] * 2
    return _refine(
        observations, unpack, lambda f, b, w: np.array([*f / size, w[:-1].sum(), w[-1]]), start, bounds
    )


def mixture_gradient(
    observations: Observations, mixture: SpectralMixture
) -> tuple[float, Floats, Floats, Floats]:
    """The objective, and its derivatives in the frequencies, the log bandwidths and the log weights."""
    angles = 2 * np.pi * np.arange(observations.sampling.size)
    terms = mixture.weights[:, None] * mixture.table(len(angles))
    evidence = KernelEvidence(terms.sum(axis=0), observations)
    slope = 0.5 * (evidence.trace_lags - evidence.data_lags)
    exponents = np.outer(mixture.bandwidths, angles) ** 2
    sines = np.exp(-0.5 * exponents) * np.sin(np.outer(mixture.frequencies, angles))
    by_frequency = -mixture.weights[:-1] * (sines @ (angles * slope))
    return evidence.objective, by_frequency, -(terms[:-1] * exponents) @ slope, terms @ slope


def _peaks(grid: SpectralMixture, most: int) -> tuple[Floats, Floats, float]:
    """The frequencies and weights of the heaviest local maxima, and the weight that is left as noise."""
    weights = np.pad(grid.weights[:-1], 1)
    peaks = np.flatnonzero((weights[1:-1] > weights[:-2]) & (weights[1:-1] >= weights[2:]))
    nearest = np.abs(np.arange(len(GRID))[:, None] - peaks).argmin(axis=1)
    gathered = np.bincount(nearest, grid.weights[:-1])
    order = np.argsort(-gathered)
    noise = grid.weights[-1] + gathered[order[most:]].sum()
    return GRID[peaks[order[:most]]], gathered[order[:most]].astype(float), max(float(noise), 1e-8)


def _refine(
    observations: Observations,
    unpack: Callable[[Floats], SpectralMixture],
    pack_gradient: Callable[[Floats, Floats, Floats], Floats],
    start: Floats,
    bounds: Sequence[tuple[float, float]],
) -> SpectralMixture:
    from scipy.optimize import minimize

    def objective(parameters: Floats) -> tuple[float, Floats]:
        value, *gradients = mixture_gradient(observations, unpack(parameters))
        return value, pack_gradient(*gradients)

    options = {"maxiter": MAX_STEPS, "ftol": 1e-7}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    best = unpack(found.x)
    return SpectralMixture(best.frequencies, best.bandwidths, best.weights, converged=found.nit < MAX_STEPS)
