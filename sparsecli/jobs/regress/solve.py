"""From a sample to the datasets of a regression."""

import fnmatch
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing, suggestion
from sparsecli.core.progress import Progress
from sparsecli.core.result import Datasets, Report
from sparsecli.formats.arrays.matrices import MIN_ROWS
from sparsecli.formats.tables.features import Features
from sparsecli.jobs.context import JobContext
from sparsecli.jobs.regress.read import NewRows, RegressionSample, read_sample
from sparsecli.jobs.regress.report import summarise
from sparsecli.likelihoods import BernoulliLikelihood, GaussianLikelihood
from sparsecli.options.regress import RegressOptions
from sparsecli.regression.methods import method_named
from sparsecli.regression.model import RegressionData
from sparsecli.regression.regression import CalibratedRegression, regress
from sparsecli.regression.standardise import Scaling, standardised

MIN_ROWS_OF_A_CLASS = 3


def run(source: Path, options: RegressOptions, context: JobContext) -> Report:
    """Regress the target in a file on its features."""
    datasets, report = regress_sample(read_sample(source, options), options, context.progress)
    context.writer.put_all(datasets)
    return report


def regress_sample(
    sample: RegressionSample, options: RegressOptions, progress: Progress
) -> tuple[Datasets, Report]:
    """Options that name files are not read."""
    features, known = sample.features, ~np.isnan(sample.y)
    kind = np.result_type(features.values, sample.y)
    x = (features.values if known.all() else features.values[known]).astype(kind, copy=False)
    y = sample.y[known].astype(kind)
    _check_target(sample, y, options)
    columns, scaling = standardised(x, centre=not options.no_intercept)
    if not len(scaling.used):
        raise InputError(f"{sample.name} has no feature that varies.")
    groups = np.unique(_groups(features, options.group)[scaling.used], return_inverse=True)[1]
    likelihood = BernoulliLikelihood() if sample.classes else GaussianLikelihood()
    rows = RegressionData(columns, y, groups, likelihood, not options.no_intercept)
    methods = [method_named(name, options.prior or "horseshoe", options.penalty) for name in options.methods]
    fitted = regress(rows, methods, options.seed, progress)

    def in_own_units(values: Array) -> tuple[Array, tuple[str, ...]]:
        everywhere = np.zeros(x.shape[1], values.dtype)
        everywhere[scaling.used] = values / scaling.scales
        return everywhere, ("feature",)

    origin = -(scaling.centres / scaling.scales)[None]
    datasets: Datasets = {
        "feature": (np.array(features.names), ("feature",)),
        "coefficient": in_own_units(fitted.model.fit.coefficients),
        "coefficient_std": in_own_units(fitted.coefficient_std()),
        "feature_std": in_own_units(scaling.scales**2),
        "intercept": (fitted.model.scores(origin).reshape(()), ()),
        "held_out/prediction": (fitted.held_out, ("example",)),
        "held_out/target": (y, ("example",)),
    }
    new = sample.new or NewRows(sample.name, features.values, label=features.label)
    used = set(features.owners[np.flatnonzero(datasets["coefficient"][0])].tolist())
    if needed := [s.column for n, s in enumerate(features.sources) if n in used and s.column in new.absent]:
        raise InputError(
            f"{new.name} lacks {counted(len(needed), 'column')} that the model uses: {listing(needed)}."
        )
    datasets |= _predictions(fitted, scaling, new, options.level)
    return datasets, summarise(
        sample, options, fitted, scaling, np.isnan(x), {k: v[0] for k, v in datasets.items()}
    )


def _check_target(sample: RegressionSample, y: Array, options: RegressOptions) -> None:
    if len(y) < MIN_ROWS:
        raise InputError(
            f"{sample.name} has {counted(len(y), 'row')} with a {sample.target}, and needs {MIN_ROWS}."
        )
    if (y == y[0]).all():
        raise InputError(f"The target {sample.target} in {sample.name} is the same in every row.")
    if sample.classes and (y.dtype.kind == "c" or "basis-pursuit" in options.methods):
        raise InputError("Complex features and basis-pursuit need a target of numbers. Add --task regress.")
    if sample.classes and (fewest := int(min(y.sum(), len(y) - y.sum()))) < MIN_ROWS_OF_A_CLASS:
        raise InputError(
            f"The rarer class of {sample.target} in {sample.name} has {counted(fewest, 'row')}, "
            f"and needs {MIN_ROWS_OF_A_CLASS}."
        )


def _groups(features: Features, wanted: tuple[str, ...]) -> Array:
    """The categories of one column are a group anyway."""
    names, groups = [source.column for source in features.sources], np.arange(len(features.sources))
    for number, patterns in enumerate(wanted, len(groups)):
        for pattern in [patterns] if patterns in names else map(str.strip, patterns.split(",")):
            members = [
                n for n, name in enumerate(names) if name == pattern or fnmatch.fnmatchcase(name, pattern)
            ]
            if not members:
                raise InputError(f"--group: no feature is '{pattern}'. {suggestion(pattern, names)}")
            if twice := [names[n] for n in members if len(groups) <= groups[n] < number]:
                raise InputError(f"--group: {listing(twice)} would be in two groups.")
            groups[members] = number
    return np.asarray(groups[features.owners])


def _predictions(
    fitted: CalibratedRegression, scaling: Scaling, new: NewRows, levels: tuple[float, ...]
) -> Datasets:
    """For classes, the bounds are those of the probability."""
    prediction = fitted.predict(scaling.apply(new.x))
    mean, std = prediction.mean, prediction.std
    datasets: Datasets = {}
    if mean.dtype.kind != "c":
        for name, bound in zip(("lower", "upper"), prediction.interval(levels), strict=True):
            datasets[name] = bound, ("row", "level")
        datasets["level"] = np.array(levels), ("level",)
    labels = np.arange(1, len(mean) + 1) if new.label is None else np.array(new.label.cells)
    return datasets | {
        "row": (labels, ("row",)),
        "prediction": (mean, ("row",)),
        "prediction_std": (std, ("row",)),
    }
