"""Counts, classes, curves and tall tables: python benchmarks/regress_tables.py [SECTION ...]."""

import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from measure import data_folder, print_table, run_sections
from scipy.special import expit
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, PoissonRegressor, RidgeCV
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import sparsecli

# The constants were chosen on the even rows of each table, under other shuffles, and on other samples.
SHUFFLES = range(1, 6)


def table(name, target, *ignored):
    frame = pd.read_csv(data_folder() / "tables" / f"{name}.csv", keep_default_na=False, na_values=[""])
    return frame.drop(columns=[target, *ignored]), frame[target].to_numpy()


def for_peers(x, dates=()):
    """Text as categories, and dates as an expert would give them: trend, calendar and duration."""
    x, times = x.drop(columns=list(dates)), [pd.to_datetime(x[name]) for name in dates]
    if times:
        first = times[0].dt
        x["days"] = (times[0] - times[0].min()).dt.total_seconds() / 86_400
        x["hour"], x["day_of_week"] = first.hour + first.minute / 60, first.day_name()
        x["year_cos"], x["year_sin"] = (
            wave(2 * np.pi * first.dayofyear / 365.25) for wave in (np.cos, np.sin)
        )
    if len(times) > 1:
        x["duration"] = (times[1] - times[0]).dt.total_seconds()
    return x.astype(dict.fromkeys(x.select_dtypes(object), "category"))


def linear(model):
    """On standardised numbers and indicators."""
    columns = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_include="category"),
        ),
        remainder=SimpleImputer(),
    )
    return make_pipeline(columns, StandardScaler(), model)


def logistic():
    return LogisticRegressionCV(scoring="neg_log_loss", max_iter=5000)


def poisson():
    grid = {"alpha": np.geomspace(1e-3, 1e3, 13)}
    folds = KFold(5, shuffle=True, random_state=0)
    return GridSearchCV(
        PoissonRegressor(solver="newton-cholesky"), grid, scoring="neg_mean_poisson_deviance", cv=folds
    )


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def compared(name, x, y, score, peers, dates=(), shuffles=None, **flags):
    """Print the scores over all shuffles of five folds, and return our results."""
    peer_x, has_classes, results = for_peers(x, dates), score is log_loss, []
    predictions, seconds = {who: [] for who in ("sparsecli", *peers)}, dict.fromkeys(("sparsecli", *peers), 0)
    truth, inside, is_odd = [], [], []
    for shuffle in shuffles or SHUFFLES:
        for train, test in KFold(5, shuffle=True, random_state=shuffle).split(x):
            result, spent = timed(sparsecli.regress, x.iloc[train], y[train], predict=x.iloc[test], **flags)
            results.append(result)
            seconds["sparsecli"] += spent
            predictions["sparsecli"].extend(result["probability" if has_classes else "prediction"])
            truth.extend(y[test])
            is_odd.extend(test % 2 == 1)
            if not has_classes:
                inside.extend((result["lower"][:, 0] <= y[test]) & (y[test] <= result["upper"][:, 0]))
            for who, peer in peers.items():
                seconds[who] += timed(peer.fit, peer_x.iloc[train], y[train])[1]
                predictions[who].extend(
                    (peer.predict_proba if has_classes else peer.predict)(peer_x.iloc[test])
                )

    def row(who):
        odd = score(np.array(truth)[is_odd], np.array(predictions[who])[is_odd])
        return [
            who,
            f"{score(truth, predictions[who]):.4g}",
            f"{odd:.4g}",
            f"{seconds[who] / len(results):.2f}",
        ]

    print_table(name, ["Method", score.__name__, "on the odd rows", "CPU s a fit"], map(row, predictions))
    chosen = Counter(f"{result.metrics['method']} on {result.metrics['likelihood']}" for result in results)
    print(f"\nChosen: {dict(chosen)}." + (f" 95% intervals cover {np.mean(inside):.1%}." if inside else ""))
    return results


def bikes(_: Path) -> None:
    peers = {"PoissonRegressor": linear(poisson()), "boosting": HistGradientBoostingRegressor(loss="poisson")}
    x, y = table("bikes_daily", "casual", "cnt", "registered")
    results = compared("bikes", x, y, mean_poisson_deviance, peers, ["dteday"])
    print(f"The lowest bound is {min(result['lower'].min() for result in results):g}.")


def classes(_: Path) -> None:
    for name, target in ("credit", "default"), ("penguins", "species"):
        results = compared(name, *table(name, target), log_loss, {"LogisticRegressionCV": linear(logistic())})
        kept = np.mean([result.metrics["kept_features"] for result in results])
        print(f"{kept:.1f} of {len(results[0]['feature'])} features are kept.")


def friedman(_: Path) -> None:
    for seed in SHUFFLES:
        x, y = datasets.make_friedman1(500, 50, noise=1, random_state=seed)
        x, peers = pd.DataFrame(x).add_prefix("x"), {"boosting": HistGradientBoostingRegressor()}
        results = compared(f"Friedman, sample {seed}", x, y, root_mean_squared_error, peers, shuffles=[seed])
        used = [
            {name for name in x if any(f"({name})" in kernel for kernel in r.get("kernel", ()))}
            for r in results
        ]
        found, extra = (
            sum(own >= set(x.columns[:5]) for own in used),
            sum(len(own - set(x.columns[:5])) for own in used),
        )
        print(f"{found} of {len(used)} fits find the five, with {extra} idle features among them.")


def taxis(_: Path) -> None:
    x, y = table("taxis", "fare", "tip", "tolls", "total")
    peers = {"boosting": HistGradientBoostingRegressor()}
    compared("taxis", x, y, root_mean_squared_error, peers, ["pickup", "dropoff"])


def others(_: Path) -> None:
    """Tables that come with scikit-learn and statsmodels, on one shuffle."""
    from statsmodels import datasets as more

    for name in "wine", "breast_cancer", "iris":
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        peers = {"LogisticRegressionCV": linear(logistic()), "boosting": HistGradientBoostingClassifier()}
        compared(name, x, y.to_numpy(), log_loss, peers, shuffles=[1], task="classify")
    x, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    peers = {
        "RidgeCV": linear(RidgeCV(np.geomspace(1e-2, 1e4, 25))),
        "boosting": HistGradientBoostingRegressor(),
    }
    compared("diabetes", x, y.to_numpy(), root_mean_squared_error, peers, shuffles=[1])
    visits = more.randhie.load_pandas()
    peers = {"PoissonRegressor": linear(poisson()), "boosting": HistGradientBoostingRegressor(loss="poisson")}
    compared("randhie", visits.exog, visits.endog.to_numpy(), mean_poisson_deviance, peers, shuffles=[1])


def probabilities(_: Path) -> None:
    """How often the bounds of a probability hold the true one."""

    def row(method):
        inside = []
        for seed in range(100, 140):
            random = np.random.default_rng(seed)
            x = random.normal(size=(1000, 20))
            chances = expit(x[:, :4] @ random.choice([-1, -0.5, 0.5, 1], 4))
            result = sparsecli.regress(x, random.random(1000) < chances, method=method)
            inside.append((result["lower"][:, 0] <= chances) & (chances <= result["upper"][:, 0]))
        return [method, f"{np.mean(inside):.1%}"]

    print_table("Bounds of probabilities", ["Method", "95% cover"], map(row, ("auto", "ard")))


def tall(_: Path) -> None:
    def row(shape):
        random = np.random.default_rng(shape)
        x = random.normal(size=(shape[0] + 20_000, shape[1]))
        x[:, 1:] += 0.5 * x[:, :-1]
        y = random.random(len(x)) < expit(x[:, :10] @ random.normal(0, 0.5, 10))
        (x, x_test), (y, y_test) = np.split(x, [shape[0]]), np.split(y, [shape[0]])
        runs = [(timed(sparsecli.regress, x, y)[1], timed(logistic().fit, x, y)) for _ in range(3)]
        ours, theirs = min(run[0] for run in runs), min(run[1][1] for run in runs)
        probabilities = (
            sparsecli.regress(x, y, predict=x_test)["prediction"],
            runs[0][1][0].predict_proba(x_test),
        )
        losses = [f"{log_loss(y_test, own):.4f}" for own in probabilities]
        return [*shape, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", *losses]

    sparsecli.regress(np.eye(20), np.arange(20) % 2)  # Imports are not part of it.
    shapes = (10_000, 20), (100_000, 20), (1_000_000, 20), (100_000, 50), (100_000, 200)
    headings = ["Rows", "features", "CPU s", "peer's", "ratio", "log loss", "peer's"]
    print_table("Yes and no, beside LogisticRegressionCV", headings, map(row, shapes))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        run_sections(bikes, classes, friedman, taxis, others, probabilities, tall, packages=["scikit-learn"])
