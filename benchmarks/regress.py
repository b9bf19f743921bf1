"""Benchmarks of `sparsecli regress` and `sparsecli graph`: python benchmarks/regress.py [SECTION ...]."""

import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import data_folder, print_table, run_sections
from scipy.signal import lfilter
from sklearn.covariance import GraphicalLassoCV
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import sparsecli
from sparsecli.regression.methods import method_named
from sparsecli.regression.model import Rows
from sparsecli.regression.regression import tuned_model
from sparsecli.regression.standardise import standardised

SEEDS, TEST_ROWS = 5, 2000
METHODS = ("auto", "ard", "ard-l1", "omp", "adaptive-lasso", "lasso", "basis-pursuit", "variational", "ridge")


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def f1(found, true):
    return 2 * np.sum(found & true) / (found.sum() + true.sum())


def design(seed, rows=500, features=5000, effects=30):
    """AR(1) features of correlation 0.6, and a signal of three times the noise's amplitude."""
    random = np.random.default_rng(seed)
    x = np.ascontiguousarray(lfilter([0.8], [1, -0.6], random.standard_normal((rows, features + 20)))[:, 20:])
    truth = np.zeros(features)
    truth[random.choice(features, effects, replace=False)] = random.uniform(
        0.5, 1.5, effects
    ) * random.choice([-1, 1], effects)
    noise = np.std(x @ truth) / 3
    return x, x @ truth + random.normal(0, noise, rows), truth, noise


def ard_alone(x, y):
    """The fit, without the five further ones that calibrate its intervals."""
    return tuned_model(Rows(standardised(x)[0], y, np.arange(x.shape[1])), method_named("ard"), seed=0)


def synthetic(_: Path) -> None:
    sparsecli.regress(*design(0, 50, 100, 3)[:2])  # Imports are not part of it.
    scores, alone = {name: [] for name in ("LassoCV", *METHODS)}, []
    for seed in range(SEEDS):
        x, y, truth, noise = design(seed, 500 + TEST_ROWS)
        (x, x_test), (y, y_test) = np.split(x, [500]), np.split(y, [500])
        peer, seconds = timed(LassoCV().fit, x, y)
        error = np.sqrt(np.mean((peer.predict(x_test) - y_test) ** 2)) / noise
        scores["LassoCV"].append([f1(peer.coef_ != 0, truth != 0), error, np.nan, seconds])
        alone.append(timed(ard_alone, x, y)[1])
        for method in METHODS:
            seconds = timed(sparsecli.regress, x, y, method=method)[1] if method in METHODS[:2] else None
            result, with_predictions = timed(sparsecli.regress, x, y, method=method, predict=x_test)
            errors = np.abs(result["prediction"] - y_test)
            coverage = np.mean(errors < 1.96 * result["prediction_std"])
            found = f1(result["coefficient"] != 0, truth != 0)
            scores[method].append(
                [found, np.sqrt(np.mean(errors**2)) / noise, coverage, seconds or with_predictions]
            )
    rows = []
    for name, figures in scores.items():
        found, error, coverage, seconds = np.mean(figures, axis=0)
        rows.append(
            [name, f"{found:.3f}", f"{error:.3f}", f"{coverage:.1%}" * (name != "LassoCV"), f"{seconds:.2f}"]
        )
    print_table(
        "500 rows, 5000 features", ["Method", "support F1", "RMSE over σ", "95% cover", "CPU s"], rows
    )
    print(f"\nARD's fit alone takes {np.mean(alone):.3f} s.")


def real(_: Path) -> None:
    def row(name):
        y, x = np.hsplit(pd.read_csv(data_folder() / "tables" / f"{name}.csv").to_numpy(), [1])
        errors, inside = {"ours": [], "peer": []}, []
        for seed in range(SEEDS):
            for train, test in KFold(5, shuffle=True, random_state=seed).split(x):
                result = sparsecli.regress(x[train], y[train, 0], predict=x[test])
                peer = make_pipeline(StandardScaler(), LassoCV()).fit(x[train], y[train, 0])
                errors["ours"].extend(result["prediction"] - y[test, 0])
                errors["peer"].extend(peer.predict(x[test]) - y[test, 0])
                inside.extend((result["lower"][:, 0] <= y[test, 0]) & (y[test, 0] <= result["upper"][:, 0]))
        ours, theirs = (np.sqrt(np.mean(np.square(values))) for values in errors.values())
        return [name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.3f}", f"{np.mean(inside):.1%}"]

    headings = ["Data", "RMSE", "LassoCV's", "ratio", "95% cover"]
    print_table("Five times five folds", headings, map(row, ("gasoline", "riboflavin")))


def true_precision(kind, random, size=100):
    if kind == "chain":
        return np.eye(size) - 0.3 * (np.eye(size, k=1) + np.eye(size, k=-1))
    precision = np.eye(size)
    while np.count_nonzero(precision) < 3 * size:
        ends, trial = random.choice(size, 2, replace=False), precision.copy()
        trial[ends, ends[::-1]] = random.choice([-0.3, 0.3])
        if np.count_nonzero(trial, axis=0).max() <= 5 and np.linalg.eigvalsh(trial)[0] >= 0.1:
            precision = trial
    return precision


def graphs(_: Path) -> None:
    fits = {
        "GraphicalLassoCV": lambda x: GraphicalLassoCV().fit(x).precision_,
        "glasso": lambda x: sparsecli.graph(x, method="glasso")["precision"],
        "neighbourhood": lambda x: sparsecli.graph(x, method="neighbourhood")["precision"],
    }
    upper, rows = np.triu_indices(100, 1), {name: [name] for name in fits}
    for kind in ("chain", "random"):
        scores = []
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            truth = true_precision(kind, random)
            x = StandardScaler().fit_transform(
                random.multivariate_normal(np.zeros(100), np.linalg.inv(truth), 300)
            )
            runs = (timed(fit, x) for fit in fits.values())
            scores.append([[f1(found[upper] != 0, truth[upper] != 0), seconds] for found, seconds in runs])
        for row, figures in zip(rows.values(), np.mean(scores, axis=0), strict=True):
            row += [f"{figure:.3f}" for figure in figures]
    print_table("Graphs", ["Method", "chain: edge F1", "CPU s", "random: edge F1", "CPU s"], rows.values())


def scaling(_: Path) -> None:
    def row(shape):
        x, y, *_ = design(0, *shape)
        seconds = timed(sparsecli.regress, x, y)[1]
        tracemalloc.start()
        sparsecli.regress(x, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return [*shape, f"{seconds:.1f}", f"{peak / 1e9:.2f}"]

    shapes = ((500, 5000), (500, 50_000), (5000, 5000))
    print_table("Ten times the size", ["Rows", "features", "CPU s", "GB beside the data"], map(row, shapes))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        run_sections(synthetic, real, graphs, scaling)
