"""The published spectral kernels, fitted by maximum evidence to the values themselves.

    k(τ) = Σ αᵢ·exp(−2π²τ²σᵢ²)·cos(2πτμᵢ)

- `gsm`, the grid spectral mixture, fixes μ and σ and learns α, most of which end at zero (Yin et al., IEEE
  Trans. Signal Processing 68, 2020).
- `sm`, the spectral mixture, learns all three for a few terms (Wilson and Adams, ICML 2013).
- `ss`, the sparse spectrum, has σ = 0 and one weight (Lázaro-Gredilla et al., JMLR 11, 2010).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.atoms import CYCLES, NOISE, NUGGET, spectral_atoms
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.distribution import WarpedStudent
from sparsecli.gp.effects import Effect
from sparsecli.gp.evidence import KernelEvidence, Observations
from sparsecli.gp.posterior import SeriesPosterior
from sparsecli.gp.prediction import Member, combined_forecast
from sparsecli.gp.series import Explanation, ForecastSettings, Series
from sparsecli.gp.weights import TOLERANCE_PER_POINT

# The published frequencies and bandwidth. Each frequency also comes at half and twice that bandwidth, so that
# the evidence decides how long a cycle keeps its phase.
GRID = np.linspace(0, 0.5, 500)
GRID_BANDWIDTH = 0.001
BANDWIDTHS = GRID_BANDWIDTH * np.array([0.5, 1, 2])
# Multiplicative steps from equal weights. They find the spectrum's shape soon, and its zeros never.
ROUGH_STEPS = 15
# The noise is at least this quantile of the spectrum's level in so many equal bands. More bands, or a lower
# quantile, leave more atoms. The eight published series chose them.
NOISE_BANDS, NOISE_QUANTILE = 8, 0.25
# Quasi-Newton steps before the weights are scaled anew, and in all.
ROUND_STEPS, MAX_STEPS = 60, 1000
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

    def active(self) -> "SpectralMixture":
        """Without the atoms whose weight is zero."""
        kept = self.weights[:-1] > 0
        weights = self.weights[np.append(kept, True)]
        return SpectralMixture(self.frequencies[kept], self.bandwidths[kept], weights, self.converged)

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
    mixture = mixture.active()
    table = mixture.table(design.length)
    components = np.array([CYCLES] * len(mixture.frequencies) + [NOISE])
    posterior = SeriesPosterior(design.observations, table, mixture.weights, components)
    # These kernels predict a Gaussian, which is a Student's t of very many degrees of freedom.
    distribution, explanation = combined_forecast([Member(design, posterior)], (), degrees_of_freedom=1e8)
    if not mixture.converged:
        explanation.status = "not_converged"
    return distribution, explanation


def fit_grid_mixture(observations: Observations) -> SpectralMixture:
    """The weights of the fixed grid, bandwidth by bandwidth, and of the noise.

    The atoms can add up to white noise. Left free, they take its place and follow each chance peak of the
    periodogram, which the forecast then continues. So the noise keeps the level of the quiet bands.
    """
    frequencies, bandwidths = np.tile(GRID, len(BANDWIDTHS)), np.repeat(BANDWIDTHS, len(GRID))
    weights = np.full(len(frequencies) + 1, 1 / (len(frequencies) + 1))
    table = SpectralMixture(frequencies, bandwidths, weights).table(observations.sampling.size)
    for _ in range(ROUGH_STEPS):
        _, fitted, expected = _evidence_terms(observations, table, weights)
        weights = weights * np.maximum(fitted, 0) / expected
    levels = [len(GRID) * band.mean() for band in np.array_split(_by_frequency(weights), NOISE_BANDS)]
    weights[-1] = max(weights[-1] + np.quantile(levels, NOISE_QUANTILE), NUGGET)
    lowest = np.append(np.zeros(len(frequencies)), weights[-1])
    return SpectralMixture(frequencies, bandwidths, *_bounded_fit(observations, table, weights, lowest))


def _evidence_terms(
    observations: Observations, table: Floats, weights: Floats
) -> tuple[float, Floats, Floats]:
    """The objective, and each atom's q and s."""
    evidence = KernelEvidence(weights @ table, observations)
    return evidence.objective, table @ evidence.data_lags, table @ evidence.trace_lags


def _bounded_fit(
    observations: Observations, table: Floats, weights: Floats, lowest: Floats
) -> tuple[Floats, bool]:
    """L-BFGS-B, whose bounds give exact zeros, and whether it converged. It needs the weights scaled by s."""
    from scipy.optimize import Bounds, minimize

    def objective(scaled: Floats, scales: Floats) -> tuple[float, Floats]:
        value, fitted, expected = _evidence_terms(observations, table, scaled / scales)
        return value, 0.5 * (expected - fitted) / scales

    for _ in range(MAX_STEPS // ROUND_STEPS):
        before, _, scales = _evidence_terms(observations, table, weights)
        found = minimize(
            objective,
            weights * scales,
            args=(scales,),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lowest * scales, np.inf),
            options={"maxiter": ROUND_STEPS},
        )
        weights = found.x / scales
        if not before - found.fun > TOLERANCE_PER_POINT * observations.sampling.size:
            return weights, True
    return weights, False


def _by_frequency(weights: Floats) -> Floats:
    """The grid's weights, summed over its bandwidths."""
    summed: Floats = weights[:-1].reshape(-1, len(GRID)).sum(axis=0)
    return summed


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
    weights = _by_frequency(grid.weights)
    if not weights.any():
        return GRID[:1], np.array([NUGGET]), float(grid.weights[-1])
    padded = np.pad(weights, 1)
    peaks = np.flatnonzero((weights > padded[:-2]) & (weights >= padded[2:]))
    nearest = np.abs(np.arange(len(GRID))[:, None] - peaks).argmin(axis=1)
    gathered = np.bincount(nearest, weights)
    order = np.argsort(-gathered)
    noise = grid.weights[-1] + gathered[order[most:]].sum()
    return GRID[peaks[order[:most]]], gathered[order[:most]].astype(float), float(noise)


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
