"""The datasets of a regression."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.result import Datasets
from sparsecli.formats.tables.derived import CYCLE_DAYS
from sparsecli.jobs.regress.report.outcome import RegressionOutcome
from sparsecli.regression.additive.curves import POINTS, curves_of, kernel_sizes
from sparsecli.regression.linear_predictor import LinearPredictor
from sparsecli.regression.model import joined


def datasets_of(outcome: RegressionOutcome, levels: tuple[float, ...]) -> Datasets:
    """`feature`, `coefficient` and `intercept` are the plain linear model's, whichever model predicts."""
    sample = outcome.sample
    datasets: Datasets = {"feature": (np.array(sample.features.names, str), ("feature",))}
    if sample.classes:
        datasets["class"] = np.array(sample.classes), ("class",)
    if outcome.plain is None:
        datasets |= _intercept_alone(outcome)
    else:
        datasets |= _coefficients(outcome.plain, len(sample.features.names), "", "feature")
    if outcome.linear is not outcome.plain:
        datasets["extended/feature"] = np.array(outcome.names), ("term",)
        datasets |= _coefficients(outcome.linear, len(outcome.names), "extended/", "term")
    return (
        datasets
        | _category_effects(outcome)
        | _kernels(outcome)
        | _held_out(outcome)
        | _predictions(outcome, levels)
    )


def _coefficients(linear: LinearPredictor, count: int, group: str, axis: str) -> Datasets:
    scaling, model = linear.scaling, linear.fitted.model
    by_class = ("class",) if len(model.parts) > 1 else ()

    def in_own_units(values: Array) -> tuple[Array, tuple[str, ...]]:
        everywhere = np.zeros((count, *values.shape[1:]), values.dtype)
        everywhere[scaling.used] = (values.T / scaling.scales).T
        return everywhere, (axis, *by_class)[: values.ndim]

    origin = -(scaling.centres / scaling.scales)[None]
    return {
        f"{group}coefficient": in_own_units(model.coefficients),
        f"{group}coefficient_std": in_own_units(np.sqrt(linear.fitted.noise * model.coefficient_variances())),
        f"{group}feature_std": in_own_units(scaling.scales**2),
        f"{group}intercept": (np.asarray(model.scores(origin)[0]), by_class),
    }


def _intercept_alone(outcome: RegressionOutcome) -> Datasets:
    rows, count = outcome.linear.rows, len(outcome.sample.features.names)
    intercept = np.asarray(rows.starting_scores[0] if outcome.sample.classes else rows.y.mean())
    by_class = ("class",) if intercept.ndim else ()
    zeros = np.zeros((count, *intercept.shape)), ("feature", *by_class)
    return {
        "coefficient": zeros,
        "coefficient_std": zeros,
        "feature_std": (np.zeros(count), ("feature",)),
        "intercept": (intercept, by_class),
    }


def _category_effects(outcome: RegressionOutcome) -> Datasets:
    if not outcome.linear.effects:
        return {}
    names = [
        f"{source.label}={name}" for source in outcome.sample.derived.categories for name in source.categories
    ]
    values = joined(list(np.vstack([effect.values for effect in outcome.linear.effects]).T))
    return {
        "category": (np.array(names), ("category",)),
        "category_effect": (values, ("category", "class")[: values.ndim]),
    }


def _kernels(outcome: RegressionOutcome) -> Datasets:
    if outcome.kernels is None:
        return {}
    model, classes = outcome.kernels.model, outcome.sample.classes
    sizes, curves = kernel_sizes(model), curves_of(model, outcome.linear.rows.x, outcome.kernels.noise)
    kernel_names = [
        " × ".join(
            f"{basis.shape}({source.name})" for source, basis in zip(kernel.inputs, kernel.bases, strict=True)
        )
        for kernel in sizes
    ]
    names = [
        curve.source.name + (f", for {classes[curve.score]}" if len(classes) > 2 else "") for curve in curves
    ]
    values, labels = np.full((3, len(curves), POINTS), np.nan), np.full((len(curves), POINTS), "", object)
    for number, curve in enumerate(curves):
        places, count = curve.places, len(curve.places)
        if curve.source.kind == "category":
            features = [outcome.names[feature] for feature in outcome.linear.scaling.used[places]]
            labels[number, :count] = [name.removeprefix(f"{curve.source.name}=") for name in features]
            places = np.arange(count)
        elif curve.source.kind == "cycle":
            places = places * (
                24 if curve.source.name.endswith("time of day") else CYCLE_DAYS["time of year"]
            )
        values[:, number, :count] = places, curve.mean, curve.std
    by_point = ("curve", "point")
    return {
        "kernel": (np.array(kernel_names, str), ("kernel",)),
        "kernel_std": (np.array(list(sizes.values())), ("kernel",)),
        "curve": (np.array(names, str), ("curve",)),
        "curve_x": (values[0], by_point),
        "curve_label": (labels.astype(str), by_point),
        "curve_mean": (values[1], by_point),
        "curve_std": (values[2], by_point),
    }


def _held_out(outcome: RegressionOutcome) -> Datasets:
    mean, y, classes = outcome.fitted.held_out.mean, outcome.fitted.targets, np.array(outcome.sample.classes)
    if len(classes) <= 2:
        return {"held_out/prediction": (mean, ("example",)), "held_out/target": (y, ("example",))}
    return {
        "held_out/prediction": (classes[mean.argmax(axis=1)], ("example",)),
        "held_out/target": (classes[y.astype(int)], ("example",)),
        "held_out/probability": (mean, ("example", "class")),
    }


def _predictions(outcome: RegressionOutcome, levels: tuple[float, ...]) -> Datasets:
    """For classes, the bounds are those of a probability: the second's of two, and else the likeliest's."""
    sample, linear = outcome.sample, outcome.linear
    new, derived = sample.new or sample.own_rows, sample.derived.new_rows or sample.derived.rows
    if sample.new is None and len(new.x) == len(linear.rows.x) and not linear.effects:
        x = linear.rows.x
    else:
        x = linear.standardised(
            np.hstack([new.x, derived.values]) if derived.values.size else new.x, derived.codes
        )
    prediction = outcome.fitted.predict(x)
    mean, std = prediction.mean, prediction.std
    bounds = () if mean.dtype.kind == "c" else prediction.interval(levels)
    labels = np.arange(1, len(mean) + 1) if new.label is None else np.array(new.label.cells)
    datasets: Datasets = {"row": (labels, ("row",))}
    if sample.classes:
        datasets["probability"] = (
            np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean,
            ("row", "class"),
        )
    if mean.ndim == 2:
        likeliest = np.arange(len(mean)), mean.argmax(axis=1)
        mean, std = np.array(sample.classes)[likeliest[1]], std[likeliest]
        bounds = (bounds[0][likeliest], bounds[1][likeliest]) if bounds else ()
    if bounds:
        datasets["level"] = np.array(levels), ("level",)
        datasets |= {"lower": (bounds[0], ("row", "level")), "upper": (bounds[1], ("row", "level"))}
    return datasets | {"prediction": (mean, ("row",)), "prediction_std": (std, ("row",))}
