"""Counts with overdispersion: a Poisson count whose rate is Gamma distributed."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats

# At a dispersion of exactly 1, which is Poisson's, the Gamma's shape would be infinite.
_MIN_EXCESS = 1e-6
# Up to this count, adding up the probabilities is faster than a bisection.
_MAX_TABULATED = 300


@dataclass(frozen=True, eq=False)
class NegativeBinomial:
    """Counts with these means, whose variance is `dispersion` times the mean. It is a `Prediction`."""

    mean: Floats
    dispersion: Floats

    @property
    def std(self) -> Floats:
        """The standard deviation of each count."""
        return np.sqrt(self.mean * (1 + self._excess))

    def quantiles(self, probabilities: Floats) -> Floats:
        """The smallest count [row, probability] that is not exceeded with each probability.

        A column of probabilities gives each row its own.
        """
        shape, success = (self.mean / self._excess)[:, None] + 1e-300, 1 / (1 + self._excess[:, None])
        # Cantelli's inequality brackets any distribution's quantile.
        mean, std, odds = self.mean[:, None], self.std[:, None], np.sqrt(probabilities / (1 - probabilities))
        low, high = np.floor(np.maximum(mean - std / odds, 0)), np.floor(mean + std * odds)
        if (largest := high.max(initial=0)) <= _MAX_TABULATED:
            counts = np.arange(largest)
            ratios = (shape + (counts - 1)) * (1 - success) / np.maximum(counts, 1)
            ratios[:, :1] = success**shape
            cumulative = ratios.cumprod(axis=1).cumsum(axis=1)
            return np.asarray((cumulative[:, None] < probabilities[..., None]).sum(axis=2), dtype=float)

        from scipy.special import betainc

        for _ in range(int((high - low).max(initial=0)).bit_length()):
            middle = (low + high) // 2
            is_enough = betainc(shape, middle + 1, success) >= probabilities
            low, high = (
                np.where(is_enough, low, np.minimum(middle + 1, high)),
                np.where(is_enough, middle, high),
            )
        quantiles: Floats = high
        return quantiles

    def interval(self, levels: tuple[float, ...]) -> tuple[Floats, Floats]:
        """The bounds [row, level] of central intervals that cover at least `levels` percent."""
        halves = np.array(levels) / 200
        return self.quantiles(0.5 - halves), self.quantiles(0.5 + halves)

    def cumulative(self, counts: Floats) -> Floats:
        """The probability of at most this count, in each row."""
        from scipy.special import betainc

        shape, success = self.mean / self._excess + 1e-300, 1 / (1 + self._excess)
        return np.where(counts < 0, 0, betainc(shape, np.maximum(counts, 0) + 1, success))

    def log_density(self, counts: Floats) -> Floats:
        """The log probability of a count in each row."""
        from scipy.special import betaln

        excess = self._excess
        shape = self.mean / excess + 1e-300
        ways = -betaln(shape, counts + 1) - np.log(shape + counts)
        return np.asarray(ways - shape * np.log1p(excess) - counts * np.log1p(1 / excess))

    def draw(self, random: np.random.Generator) -> Floats:
        """One count for each mean."""
        return random.poisson(random.gamma(self.mean / self._excess, self._excess)).astype(float)

    @property
    def _excess(self) -> Floats:
        return np.maximum(self.dispersion - 1, _MIN_EXCESS)
