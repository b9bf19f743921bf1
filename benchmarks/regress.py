"""Benchmarks of `sparsecli regress` and `sparsecli graph`: python benchmarks/regress.py [SECTION ...]."""

import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import data_folder, print_table, run_sections
from scipy.signal import lfilter
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import LassoCV, OrthogonalMatchingPursuitCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import sparsecli
from sparsecli.regression.data import RegressionData
from sparsecli.regression.methods import method_named
from sparsecli.regression.regression import tuned_model
from sparsecli.regression.standardise import standardised

SEEDS, TEST_ROWS = 5, 2000
# The constants were chosen with the first five in view.
FRESH_SEEDS = range(100, 110)
PATH_PENALTIES = 20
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
    return tuned_model(
        RegressionData(standardised(x)[0], y, np.arange(x.shape[1])), method_named("ard"), seed=0
    )


def split_design(seed):
    """The training rows, the test rows, and a function that scores coefficients and predictions."""
    x, y, truth, noise = design(seed, 500 + TEST_ROWS)
    (x, x_test), (y, y_test) = np.split(x, [500]), np.split(y, [500])

    def scores(coefficients, predictions):
        return f1(coefficients != 0, truth != 0), np.sqrt(np.mean((predictions - y_test) ** 2)) / noise

    return x, y, x_test, y_test, scores


def support(_: Path) -> None:
    sparsecli.regress(*design(0, 50, 100, 3)[:2])  # Imports are not part of it.
    figures = {"sparsecli": [], "OrthogonalMatchingPursuitCV": []}
    for seed in FRESH_SEEDS:
        x, y, x_test, _, scores = split_design(seed)
        result, seconds = timed(sparsecli.regress, x, y, predict=x_test)
        figures["sparsecli"].append([*scores(result["coefficient"], result["prediction"]), seconds])
        peer, seconds = timed(OrthogonalMatchingPursuitCV(max_iter=100).fit, x, y)
        figures["OrthogonalMatchingPursuitCV"].append([*scores(peer.coef_, peer.predict(x_test)), seconds])
    rows = ([name, *(f"{mean:.3f}" for mean in np.mean(runs, axis=0))] for name, runs in figures.items())
    print_table("30 of 5000 features", ["Method", "support F1", "RMSE over σ", "CPU s"], rows)


def methods(_: Path) -> None:
    sparsecli.regress(*design(0, 50, 100, 3)[:2])  # Imports are not part of it.
    figures, alone = {name: [] for name in METHODS}, []
    for seed in range(SEEDS):
        x, y, x_test, y_test, scores = split_design(seed)
        alone.append(timed(ard_alone, x, y)[1])
        for method in METHODS:
            seconds = timed(sparsecli.regress, x, y, method=method)[1] if method in METHODS[:2] else None
            result, with_predictions = timed(sparsecli.regress, x, y, method=method, predict=x_test)
            coverage = np.mean(np.abs(result["prediction"] - y_test) < 1.96 * result["prediction_std"])
            figures[method].append(
                [*scores(result["coefficient"], result["prediction"]), coverage, seconds or with_predictions]
            )
    rows = []
    for name, runs in figures.items():
        found, error, coverage, seconds = np.mean(runs, axis=0)
        rows.append([name, f"{found:.3f}", f"{error:.3f}", f"{coverage:.1%}", f"{seconds:.2f}"])
    print_table("The methods", ["Method", "support F1", "RMSE over σ", "95% cover", "CPU s"], rows)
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


def graphical_lasso_path(x, reach=4, count=PATH_PENALTIES):
    """scikit-learn's precision matrices from no edge to many, and the one of least extended BIC (γ = ½)."""
    (rows, variables), correlations = x.shape, np.corrcoef(x.T)
    largest = np.abs(correlations - np.eye(variables)).max()
    penalties = np.geomspace(largest, largest / reach, count)
    # At the inner solver's default tolerance, the outer one often does not converge.
    path = [graphical_lasso(correlations, penalty, enet_tol=1e-7, max_iter=1000)[1] for penalty in penalties]

    def extended_bic(precision):
        deviance = rows * (np.vdot(correlations, precision) - np.linalg.slogdet(precision)[1])
        return deviance + np.count_nonzero(np.triu(precision, 1)) * np.log(rows * variables**2)

    return path, min(path, key=extended_bic)


def graph_scores(kind, seed):
    """Edge F1 and CPU seconds, by method."""
    random = np.random.default_rng(seed)
    truth = true_precision(kind, random)
    x = StandardScaler().fit_transform(random.multivariate_normal(np.zeros(100), np.linalg.inv(truth), 300))

    def edge_f1(precision):
        return f1(np.triu(precision, 1) != 0, np.triu(truth, 1) != 0)

    scores = {}
    for method in "glasso", "neighbourhood":
        result, seconds = timed(sparsecli.graph, x, method=method)
        scores[method] = edge_f1(result["precision"]), seconds
    (path, chosen), seconds = timed(graphical_lasso_path, x)
    scores["`graphical_lasso`, extended BIC"] = edge_f1(chosen), seconds
    scores["the same, at the best penalty"] = max(map(edge_f1, path)), seconds
    return scores


def graphs(_: Path) -> None:
    sparsecli.graph(design(0, 50, 10, 3)[0])  # Imports are not part of it.
    rows = {}
    for kind in "chain", "random":
        runs = [graph_scores(kind, seed) for seed in FRESH_SEEDS]
        for name in runs[0]:
            means = np.mean([run[name] for run in runs], axis=0)
            rows.setdefault(name, [name]).extend(f"{mean:.3f}" for mean in means)
    print_table("Graphs", ["Method", "chain: edge F1", "CPU s", "random: edge F1", "CPU s"], rows.values())


def sachs(_: Path) -> None:
    x = pd.read_csv(data_folder() / "tables" / "sachs.csv")
    truth = np.zeros((x.shape[1], x.shape[1]), bool)
    for cause, effect in pd.read_csv(data_folder() / "tables" / "sachs_edges.csv").to_numpy():
        truth[x.columns.get_loc(cause), x.columns.get_loc(effect)] = True
    logs = np.log(x.to_numpy())
    found = {
        f"--transform {name}": sparsecli.graph(x, transform=name)["precision"] for name in ("auto", "none")
    }
    found["--method neighbourhood"] = sparsecli.graph(x, method="neighbourhood")["precision"]
    for reach in 10, 100, 1000:
        found[f"`graphical_lasso` on logs, down to 1/{reach}"] = graphical_lasso_path(logs, reach, 50)[1]
    edges = {name: np.triu(precision, 1) != 0 for name, precision in found.items()}
    rows = ([name, own.sum(), f"{f1(own, np.triu(truth | truth.T, 1)):.3f}"] for name, own in edges.items())
    print_table("Sachs", ["Method", "edges", "edge F1"], rows)


def weak_graph(random, size):
    """As many edges as variables, whose entries run from 0.1 to 0.35 in size."""
    precision = np.eye(size)
    while np.count_nonzero(precision) < 3 * size:
        ends, trial = random.choice(size, 2, replace=False), precision.copy()
        trial[ends, ends[::-1]] = random.choice([-1, 1]) * random.uniform(0.1, 0.35)
        if np.linalg.eigvalsh(trial)[0] >= 0.1:
            precision = trial
    return precision


def edges(_: Path, seeds=range(100, 160)) -> None:
    probabilities, real = [], []
    for seed in seeds:
        random = np.random.default_rng(seed)
        for size, rows in (15, 60), (40, 100), (40, 400), (100, 150):
            truth = weak_graph(random, size)
            x = random.multivariate_normal(np.zeros(size), np.linalg.inv(truth), rows)
            result = sparsecli.graph(np.exp(x) if seed % 2 else x)
            probabilities.extend(result["edge_probability"])
            real.extend(truth[tuple(result["edges"].T)] != 0)
    frame = pd.DataFrame({"stated": probabilities, "real": real})
    bins = frame.groupby(pd.cut(frame["stated"], [0, 0.5, 0.7, 0.8, 0.9, 0.97, 1]), observed=True)
    rows = ([span, len(own), *(f"{mean:.3f}" for mean in own.mean())] for span, own in bins)
    print_table("Edge probabilities", ["Probability", "edges", "mean", "share that is real"], rows)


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
        run_sections(support, methods, real, graphs, sachs, edges, scaling, packages=["scikit-learn"])
