"""What a sum of kernels has learned: the size of each kernel, and each input's own curve."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.additive.bases import Kernel, KernelInput, expanded
from sparsecli.regression.additive.model import KernelSum

POINTS = 50


@dataclass(frozen=True, eq=False)
class Curve:
    """What one input's own kernels add to one score, relative to the average row."""

    source: KernelInput
    score: int
    places: Array
    """A number's values, a cycle's phases from 0 to 1, or the features that indicate the categories."""
    mean: Array
    std: Array


def kernel_sizes(model: KernelSum) -> dict[Kernel, float]:
    """The standard deviation of what each kept kernel adds to the scores, from the largest."""
    variances = np.zeros(len(model.kernels))
    for part in model.linear.parts:
        x = part.centred.problem.x
        for number in model.kept:
            values = x.apply(part.fit.coefficients * (model.groups == number))
            variances[number] += values @ values * part.centred.level_variance
    order = sorted(model.kept, key=lambda number: -variances[number])
    return {model.kernels[number]: float(np.sqrt(variances[number])) for number in order}


def curves_of(model: KernelSum, x: Array, noise: float) -> list[Curve]:
    """Over the range of the rows x, from the strongest input."""
    singles = [kernel.inputs[0] for kernel in kernel_sizes(model) if len(kernel.inputs) == 1]
    curves = []
    for source in dict.fromkeys(singles):
        places, standardised = _grid(source, x)
        rows = np.zeros((len(places), x.shape[1]))
        rows[:, source.columns] = standardised
        is_own = np.array([kernel.inputs == (source,) for kernel in model.kernels])[model.groups]
        functions = expanded(model.kernels, rows)[0] * is_own
        for number, part in enumerate(model.linear.parts):
            if part.fit.variances[is_own].any():
                variances = noise * part.posterior.leverages(functions, np.zeros(len(is_own)))
                curves.append(
                    Curve(source, number, places, functions @ part.fit.coefficients, variances**0.5)
                )
    return curves


def _grid(source: KernelInput, x: Array) -> tuple[Array, Array]:
    if source.kind == "category":
        commonest = np.sort(np.argsort(-source.values(x).sum(axis=0), kind="stable")[:POINTS])
        places, values = source.columns[commonest], np.eye(len(source.columns))[commonest]
    elif source.kind == "cycle":
        places = np.linspace(0, 1, POINTS)
        values = np.column_stack([np.cos(2 * np.pi * places), np.sin(2 * np.pi * places)])
    else:
        places = np.unique(source.values(x))
        places = places if len(places) <= POINTS else np.linspace(places[0], places[-1], POINTS)
        values = places[:, None]
    return places, (values - source.centres) / source.scales
