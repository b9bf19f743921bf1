"""From a sample to its models: a linear one of the plain features, and the one that predicts."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing
from sparsecli.core.progress import Progress
from sparsecli.core.result import Datasets, Report
from sparsecli.formats.tables.derived import CYCLE_DAYS
from sparsecli.jobs.context import JobContext
from sparsecli.jobs.regress.read import RegressionSample, feature_groups, read_sample
from sparsecli.jobs.regress.report import RegressionOutcome, datasets_of, summarise
from sparsecli.likelihoods import (
    BernoulliLikelihood,
    CountLikelihood,
    GaussianLikelihood,
    LinearLikelihood,
    MultinomialLikelihood,
)
from sparsecli.options.regress import RegressOptions
from sparsecli.regression.additive.bases import InputKind
from sparsecli.regression.folds import time_folds
from sparsecli.regression.linear_predictor import (
    LinearPredictor,
    RegressionColumns,
    RegressionTask,
    linear_predictor,
)
from sparsecli.regression.methods import method_named
from sparsecli.regression.selection import (
    Term,
    is_clearly_better,
    kernels_for,
    misses_a_pattern,
    prefers_counts,
)


def run(source: Path, options: RegressOptions, context: JobContext) -> Report:
    """Regress the target in a file on its features."""
    datasets, report = regress_sample(read_sample(source, options), options, context.progress)
    context.writer.put_all(datasets)
    return report


def regress_sample(
    sample: RegressionSample, options: RegressOptions, progress: Progress
) -> tuple[Datasets, Report]:
    """Options that name files are not read."""
    sample.check(options)
    features, known = sample.features, sample.known
    kind = np.result_type(features.values, sample.y)
    names = options.methods(has_classes=bool(sample.classes))
    methods = [method_named(name, options.prior or "horseshoe", options.penalty) for name in names]
    task = RegressionTask(
        sample.y[known].astype(kind), methods, not options.no_intercept, options.seed, progress
    )
    columns = RegressionColumns(
        features.values[known].astype(kind, copy=False), feature_groups(features, options.group)
    )
    plain = linear_predictor(columns, _plain_likelihood(sample), task)
    if plain is not None:
        _check_new_rows(sample, plain)
    task = replace(task, time_folds=_time_folds(sample))
    linear = _best_linear(sample, options, plain, columns, task)
    outcome = RegressionOutcome(sample, plain, linear)
    may_curve = options.may_use_kernels and kind.kind != "c"
    if options.method == "gp" or (may_curve and misses_a_pattern(linear)):
        kernels = kernels_for(linear, _terms(outcome), task)
        is_taken = options.method == "gp" or is_clearly_better(kernels, linear)
        outcome = replace(outcome, kernels=kernels if is_taken else None, tried_kernels=True)
    if plain and not (outcome.kernels or sample.derived.columns or outcome.likelihood == "counts"):
        outcome = replace(outcome, linear=plain)  # It does not use the columns that the new rows lack.
    datasets = datasets_of(outcome, options.level)
    return datasets, summarise(outcome, options, {name: values for name, (values, _) in datasets.items()})


def _plain_likelihood(sample: RegressionSample) -> LinearLikelihood:
    if len(sample.classes) > 2:
        return MultinomialLikelihood(len(sample.classes))
    return BernoulliLikelihood() if sample.classes else GaussianLikelihood()


def _time_folds(sample: RegressionSample) -> Array | None:
    """The first derived feature is the trend of the dates."""
    if not sample.derived.dates:
        return None
    times, new_rows = sample.derived.rows.values[sample.known, 0], sample.derived.new_rows
    return time_folds(times, new_rows.values[:, 0] if new_rows else None)


def _check_new_rows(sample: RegressionSample, plain: LinearPredictor) -> None:
    if sample.new is None:
        return
    features, absent = sample.features, sample.new.absent
    used = set(features.owners[plain.scaling.used[plain.fitted.model.kept]].tolist())
    if needed := [s.column for n, s in enumerate(features.sources) if n in used and s.column in absent]:
        raise InputError(
            f"{sample.new.name} lacks {counted(len(needed), 'column')} "
            f"that the model uses: {listing(needed)}."
        )


def _best_linear(
    sample: RegressionSample,
    options: RegressOptions,
    plain: LinearPredictor | None,
    columns: RegressionColumns,
    task: RegressionTask,
) -> LinearPredictor:
    """With the derived features, without the columns that the new rows lack, and perhaps for counts."""
    linear = plain
    if sample.derived.columns or (sample.new and sample.new.absent):
        columns = _extended(sample, columns)
        linear = linear_predictor(columns, _plain_likelihood(sample), task)
    if linear is None:
        raise InputError(f"{sample.name} has no feature that varies.")
    if options.likelihood == "counts" or (options.may_be_counts and sample.looks_like_counts):
        counts = linear_predictor(columns, CountLikelihood(), task)
        if counts and (options.likelihood == "counts" or prefers_counts(linear, counts)):
            return counts
    return linear


def _extended(sample: RegressionSample, plain: RegressionColumns) -> RegressionColumns:
    features, derived, known = sample.features, sample.derived, sample.known
    is_absent = np.isin([s.column for s in features.sources], sample.new.absent if sample.new else [])
    values = np.hstack([np.where(is_absent[features.owners], 0, plain.values), derived.rows.values[known]])
    sizes = np.array([len(date.names) for date in derived.dates], int)
    groups = np.append(
        plain.groups, plain.groups.max(initial=0) + 1 + np.repeat(np.arange(len(sizes)), sizes)
    )
    pairs = zip(derived.rows.codes, derived.categories, strict=True)
    return RegressionColumns(values, groups, [(codes[known], len(s.categories)) for codes, s in pairs])


def _terms(outcome: RegressionOutcome) -> list[Term]:
    sample = outcome.sample
    parts: list[tuple[str, InputKind, int]] = [
        (source.label, "category", len(source.names))
        if len(source.names) > 1
        else (source.names[0], "number", 1)
        for source in sample.features.sources
    ]
    for date in sample.derived.dates:
        kind: InputKind = (
            "category" if date.part == "weekday" else "cycle" if date.part in CYCLE_DAYS else "number"
        )
        parts.append((date.name, kind, len(date.names)))
    parts += [(name, "effect", 1) for name in outcome.effect_names]
    ends = np.cumsum([size for *_, size in parts]).tolist()
    return [
        Term(name, kind, range(end - size, end)) for (name, kind, size), end in zip(parts, ends, strict=True)
    ]
