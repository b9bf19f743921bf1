"""What a regression says about itself."""

import math

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import counted, listing
from sparsecli.core.result import Report, Scalar
from sparsecli.core.scores import NORMAL_95, log_loss, rmse
from sparsecli.jobs.regress.read import RegressionSample
from sparsecli.jobs.tables import scaling_notes
from sparsecli.options.regress import RegressOptions
from sparsecli.regression.regression import CalibratedRegression
from sparsecli.regression.standardise import Scaling

SHOWN_FEATURES = 10
# A feature that correlates with the target beyond this may be the target in disguise.
SUSPECT = 0.9999


def summarise(
    sample: RegressionSample,
    options: RegressOptions,
    fitted: CalibratedRegression,
    scaling: Scaling,
    gaps: Array,
    arrays: dict[str, Array],
) -> Report:
    """The lines of the summary, the warnings and the metrics."""
    features, new, y = sample.features, sample.new, arrays["held_out/target"]
    names, kept = features.names, int(np.count_nonzero(arrays["coefficient"]))
    read = [f"{counted(len(sample.y), 'row')}, {counted(len(names), 'feature')}; target {sample.target}"]
    assumed = sample.notes + features.notes + scaling_notes(names, gaps, scaling, "the column's mean")
    if blank := len(sample.y) - len(y):
        assumed.append(f"Skipped {counted(blank, 'row')} where '{sample.target}' is blank.")
    if sample.classes:
        assumed.append(
            f"There are two classes (--task). Coefficients are in log odds of {sample.classes[1]}."
        )
    metrics: dict[str, Scalar] = {
        "method": fitted.method,
        "task": "classify" if sample.classes else "regress",
        "target": sample.target,
        "kept_features": kept,
        "converged": fitted.model.fit.converged,
        "new_rows": new is not None,
        "row_name": label.name if (label := (new or features).label) else "row",
    }
    how = fitted.method + (f" under {options.prior or 'horseshoe'}" if fitted.method == "variational" else "")
    if not math.isnan(fitted.penalty):
        metrics["penalty"] = fitted.penalty
        how += f" with penalty {fitted.penalty:.3g}"
    if len(options.methods) > 1:
        how += f", chosen from {listing(options.methods)} by cross-validation (--method)"
    if not sample.classes:
        metrics["noise"] = math.sqrt(fitted.noise)
    learned = [f"{kept:,} of {counted(len(names), 'feature')} kept, by {how}"]
    learned.append("held out: " + _scores("holdout", y, fitted.held_out, sample.classes, metrics))

    warnings = sample.warnings + features.warnings + (new.warnings if new else [])
    if new is not None:
        read.append(f"{counted(len(new.x), 'row')} to predict")
        if new.absent:
            warnings.append(f"{new.name} lacks columns that the model does not use: {listing(new.absent)}.")
        if blanks := int(np.isnan(new.x[:, arrays["coefficient"] != 0]).any(axis=1).sum()):
            assumed.append(
                f"Filled {counted(blanks, 'row')} to predict with means, so their intervals are too narrow."
            )
        if new.y is not None and (given := ~np.isnan(new.y)).any():
            line = _scores("test", new.y[given], arrays["prediction"][given], sample.classes, metrics)
            learned.append(f"on {new.name}: {line}")
    if not fitted.model.fit.converged:
        warnings.append(f"{fitted.method} had not converged, so the coefficients are approximate.")
    problem = fitted.model.centred.problem
    likeness = np.abs(problem.correlations) / np.sqrt(problem.x.norms * problem.energy)
    if kept == 1 and len(names) > 1 and likeness.max() > SUSPECT:
        twin = names[scaling.used[likeness.argmax()]]
        warnings.append(f"{twin} is nearly the target itself. If it is not known in advance, add --ignore.")
    return Report(read, assumed, learned, warnings, _effects(arrays), metrics)


def _scores(
    prefix: str, truth: Array, predicted: Array, classes: tuple[str, ...], metrics: dict[str, Scalar]
) -> str:
    if classes:
        accuracy, commoner = float(np.mean((predicted > 0.5) == truth)), max(truth.mean(), 1 - truth.mean())
        loss = log_loss(predicted, truth > 0)
        metrics |= {f"{prefix}_accuracy": accuracy, f"{prefix}_log_loss": loss}
        return f"accuracy {accuracy:.1%}, against {commoner:.1%} for the commoner class; log loss {loss:.3f}"
    error = metrics[f"{prefix}_rmse"] = rmse(predicted - truth)
    return f"RMSE {error:.4g}, against {truth.std():.4g} for the mean"


def _effects(arrays: dict[str, Array]) -> list[list[str]]:
    """The kept features, by what one standard deviation of each does."""
    coefficients, effects = arrays["coefficient"], arrays["coefficient"] * arrays["feature_std"]
    order = np.argsort(-np.abs(effects), kind="stable")[: np.count_nonzero(coefficients)]
    rows = []
    for n in order[:SHOWN_FEATURES]:
        value, reach = coefficients[n], NORMAL_95 * arrays["coefficient_std"][n]
        interval = (
            f"± {reach:.2g}" if np.iscomplexobj(value) else f"{value - reach:.4g} to {value + reach:.4g}"
        )
        rows.append([f"{arrays['feature'][n]:.40}", f"{value:.4g}", interval, f"{effects[n]:+.3g}"])
    if len(order) > SHOWN_FEATURES:
        rows.append([f"{len(order) - SHOWN_FEATURES:,} more", "", "", ""])
    return [["feature", "coefficient", "95% interval", "effect of 1 SD"], *rows] if rows else []
