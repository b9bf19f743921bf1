"""A sparse sum of kernels: score = Σ fₖ, where each fₖ is a Gaussian process with a weight of its own.

The dictionary starts with more kernels than the rows need, and the evidence switches most weights off (Cheng,
Yin, Theodoridis, Chatzis and Chang, IEEE Signal Processing Magazine 39, 2022). Single inputs come first, and
then the products of those that matter.
"""

import collections
import itertools
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.core.scores import rmse
from sparsecli.regression.additive.bases import Basis, Kernel, KernelInput, bases_of, expanded
from sparsecli.regression.additive.evidence import kernel_weights, tuned_weights
from sparsecli.regression.additive.screening import Screen, screened
from sparsecli.regression.calibration import CalibratedRegression, ScoreModel, calibrated
from sparsecli.regression.data import RegressionData
from sparsecli.regression.folds import folds_of
from sparsecli.regression.methods import Method
from sparsecli.regression.model import LinearScore, RegressionModel, fit_model
from sparsecli.regression.problem import MAX_ROUNDS, RegressionFit
from sparsecli.regression.regression import rough_model

# The kernels are chosen on at most so many rows, and then fitted to all.
MAX_SEARCH_ROWS = 8000
# So many inputs join those that a linear model keeps. Of them all, so many get curves, and so many products.
MAX_NEW_INPUTS, MAX_CURVED_INPUTS, MAX_PAIRED_INPUTS = 30, 60, 8
# Under a likelihood that is not Gaussian, the kernels are chosen again at this many reweightings.
SEARCH_ROUNDS = 3
# A product's score test alone makes its inputs matter from this chance.
MAX_PRODUCT_CHANCE = 0.05
# In root mean squares. Less resists outliers better, and cuts more off a true peak or a skewed noise.
MAX_RESIDUAL = 3.0

_SEARCH, _TUNING = Method("gp", kernel_weights), Method("gp", tuned_weights)


@dataclass(frozen=True, eq=False)
class KernelSum:
    """A `ScoreModel`: a linear model on the kernels' basis functions."""

    kernels: list[Kernel]
    linear: RegressionModel
    groups: Array
    """The number of each function's kernel."""

    @property
    def noise(self) -> float:
        """The likelihood's dispersion."""
        return self.linear.noise

    @property
    def converged(self) -> bool:
        """Whether the last fit did."""
        return self.linear.converged

    @property
    def kept(self) -> Array:
        """The numbers of the kernels whose weight is not 0."""
        return np.unique(self.groups[self.linear.kept])

    def scores(self, x: Array) -> Array:
        """At each row of standardised features."""
        return self.linear.scores(expanded(self.kernels, x)[0])

    def score_variances(self, x: Array) -> Array:
        """In units of the noise, and without it."""
        return self.linear.score_variances(expanded(self.kernels, x)[0])


def kernel_regression(
    rows: RegressionData, inputs: list[KernelInput], seed: int, progress: Progress = no_progress
) -> CalibratedRegression[KernelSum]:
    """Each fold chooses its own kernels, so its held-out rows judge the search too."""
    model = fit_kernels(rows, inputs, seed)
    adapted = rows.likelihood.adapted(model.scores(rows.x), rows.y)
    if adapted != rows.likelihood:
        rows = replace(rows, likelihood=adapted)
        model = fit_kernels(rows, inputs, seed)
    folds, fold_models = folds_of(rows, seed), []
    for number, fold in enumerate(folds, 1):
        progress(number, len(folds) + 1)
        fold_models.append(fit_kernels(_subset(rows, fold.training.included), inputs, seed))
    return calibrated(model, fold_models, rows, folds, method="gp")


def fit_kernels(rows: RegressionData, inputs: list[KernelInput], seed: int) -> KernelSum:
    """The sum of kernels on some of the inputs, and on pairs of them, that has the highest evidence."""
    some = rows
    if len(rows.y) > MAX_SEARCH_ROWS:
        some = _subset(rows, np.random.default_rng(seed).permutation(len(rows.y))[:MAX_SEARCH_ROWS])
    pilot = rough_model(rows)
    screen = screened(rows, pilot)
    bases = _dictionary(inputs, some.x, pilot, screen)
    singles = [Kernel((source,), (basis,)) for source, own in bases.items() for basis in own]
    model = _fitted(_winsorised(some, pilot), singles, _SEARCH, None, SEARCH_ROUNDS)
    products = _products(_paired(model, [s for s in bases if s.kind != "effect"], screen), bases)
    model = _fitted(_winsorised(some, model), singles + products, _SEARCH, model, SEARCH_ROUNDS)
    return _fitted(
        _winsorised(rows, model),
        [model.kernels[number] for number in model.kept] or singles[:1],
        _TUNING,
        model,
    )


def _subset(rows: RegressionData, some: Array) -> RegressionData:
    return replace(rows, x=rows.x[some], y=rows.y[some], time_folds=None)


def _winsorised(rows: RegressionData, model: ScoreModel) -> RegressionData:
    """Huber's pseudo-observations. Under Gaussian noise, kernels would bend to reach each outlier."""
    if not rows.likelihood.is_quadratic:
        return rows
    scores = model.scores(rows.x)
    reach = MAX_RESIDUAL * rmse(rows.y - scores)
    return replace(rows, y=np.clip(rows.y, scores - reach, scores + reach))


def _dictionary(
    inputs: list[KernelInput], x: Array, pilot: RegressionModel, screen: Screen
) -> dict[KernelInput, list[Basis]]:
    """The inputs that the linear model keeps, and the others whose residuals show most."""
    chances = np.minimum(screen.curves, screen.products)
    ranked = sorted(inputs, key=lambda source: chances[source.columns].min())
    is_kept = np.isin(np.arange(len(chances)), pilot.kept)
    new = [source for source in ranked if not is_kept[source.columns].any()][:MAX_NEW_INPUTS]
    chosen = [source for source in ranked if source in new or is_kept[source.columns].any()]
    curved = set(chosen[:MAX_CURVED_INPUTS])
    return {source: bases_of(source, x, may_curve=source in curved) for source in inputs if source in chosen}


def _paired(model: KernelSum, inputs: list[KernelInput], screen: Screen) -> list[KernelInput]:
    """The inputs with the largest effects. Two that only act together are known by their score test."""
    sizes: dict[KernelInput, float] = collections.defaultdict(float)
    for part in model.linear.parts:
        energies = np.nan_to_num(part.centred.problem.x.norms, posinf=0) * part.fit.coefficients**2
        for kernel, energy in zip(model.kernels, np.bincount(model.groups, energies), strict=True):
            sizes[kernel.inputs[0]] += energy
    chances = {source: screen.products[source.columns].min() for source in inputs}
    ranked = sorted(inputs, key=lambda source: (-sizes[source], chances[source]))
    others = sorted(ranked[MAX_PAIRED_INPUTS:], key=chances.__getitem__)[: MAX_PAIRED_INPUTS // 2]
    return ranked[:MAX_PAIRED_INPUTS] + [source for source in others if chances[source] < MAX_PRODUCT_CHANCE]


def _products(inputs: list[KernelInput], bases: dict[KernelInput, list[Basis]]) -> list[Kernel]:
    """For each pair, the product of their simplest kernels, and that of their smooth ones."""
    kernels = []
    for pair in itertools.combinations(inputs, 2):
        simplest, smooth = (tuple(bases[source][:end][-1] for source in pair) for end in (1, 2))
        kernels += [Kernel(pair, own) for own in dict.fromkeys([simplest, smooth])]
    return kernels


def _fitted(
    rows: RegressionData,
    kernels: list[Kernel],
    method: Method,
    start: KernelSum | None,
    max_rounds: int = MAX_ROUNDS,
) -> KernelSum:
    x, groups = expanded(kernels, rows.x)
    carried = None if start is None else _carried(start, kernels, groups)
    linear = fit_model(replace(rows, x=x, groups=groups), method, start=carried, max_rounds=max_rounds)
    return KernelSum(kernels, linear, groups)


def _carried(model: KernelSum, kernels: list[Kernel], groups: Array) -> RegressionModel:
    """The same scores from another list of kernels, which has all that the model keeps."""
    places = {kernel: number for number, kernel in enumerate(kernels)}
    shared = [number for number, kernel in enumerate(model.kernels) if kernel in places]
    old = np.isin(model.groups, shared)
    new = np.isin(groups, [places[model.kernels[number]] for number in shared])

    def moved(values: Array) -> Array:
        everywhere = np.zeros(len(groups))
        everywhere[new] = values[old]
        return everywhere

    return RegressionModel(
        [
            LinearScore(
                RegressionFit(moved(part.fit.coefficients), moved(part.fit.variances)),
                replace(part.centred, centre=moved(part.centred.centre)),
            )
            for part in model.linear.parts
        ]
    )
