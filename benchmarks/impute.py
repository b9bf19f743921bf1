"""Benchmarks of `sparsecli impute`: python benchmarks/impute.py [SECTION ...]."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import SPARSECLI, data_folder, measure, print_table, run_sections
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from threadpoolctl import threadpool_limits

import sparsecli

TABLES = ("air", "penguins", "credit", "taxis")
# The model was chosen on the masks of seed 0, and on the air's first 2,000 hours.
SEED, HIDDEN, AIR_HOURS = 1, 0.15, 2000
MAX_ONE_HOT = 50


def case(name, seed=SEED):
    """A table, and the same with some cells of every column but the dates hidden."""
    folder = data_folder() / "tables"
    if name == "air":
        raw = pd.read_csv(folder / "air_quality.csv", sep=";", decimal=",", usecols=range(15)).dropna()
        truth = raw.drop(columns=["Date", "Time", "NMHC(GT)"]).replace(-200, np.nan)
        truth.insert(0, "time", pd.to_datetime(raw["Date"] + raw["Time"], format="%d/%m/%Y%H.%M.%S"))
        truth = truth[seed * AIR_HOURS :][:AIR_HOURS].reset_index(drop=True)
    else:
        truth = pd.read_csv(folder / f"{name}.csv", parse_dates=[0, 1] if name == "taxis" else False)
    hidden = np.random.default_rng(seed).random(truth.shape) < HIDDEN
    return truth, truth.mask(hidden & [dtype.kind != "M" for dtype in truth.dtypes])


def iterative_fill(table, *, forest):
    """IterativeImputer's fill. It gets the air's rows before and after, and a taxi trip's duration."""
    numbers, texts = table.select_dtypes("number"), table.select_dtypes(object)
    parts, labels = {"": (numbers - numbers.mean()) / numbers.std()}, {}
    if "time" in table:
        parts |= {"before": parts[""].shift(1), "after": parts[""].shift(-1)}
    if "pickup" in table:
        parts["hours"] = ((table["dropoff"] - table["pickup"]).dt.total_seconds() / 3600).to_frame()
    for name in texts:
        if texts[name].nunique() <= MAX_ONE_HOT:
            labels[name] = pd.get_dummies(texts[name], dtype=float).mask(texts[name].isna(), axis=0)
    # A category's indicators would predict each other, and are always missing together. So one goes.
    design = pd.concat(parts | {name: part.iloc[:, 1:] for name, part in labels.items()}, axis=1)
    trees = RandomForestRegressor(50, max_features=1 / 3, random_state=0)
    imputer = IterativeImputer(trees if forest else None, max_iter=5 if forest else 30, random_state=0)
    design[:] = imputer.fit_transform(design.to_numpy())
    fill = design[""] * numbers.std() + numbers.mean()
    for name, part in labels.items():
        shares = np.column_stack([1 - design[name].sum(axis=1), design[name]])
        fill[name] = part.columns[shares.argmax(axis=1)]
    return fill


def scores(truth, table, fill):
    """The RMSE of the numbers in column SDs, and the share of wrong categories."""
    scored, numbers = table.isna() & truth.notna(), truth.select_dtypes("number")
    errors = ((fill[numbers.columns] - numbers) / numbers.std()).where(scored)
    texts = [name for name in truth.select_dtypes(object) if truth[name].nunique() <= MAX_ONE_HOT]
    wrong = (fill[texts] != truth[texts]).to_numpy()[scored[texts].to_numpy(bool)]
    return f"{np.sqrt(np.nanmean(errors**2)):.3f}" + (f" / {wrong.mean():.1%}" if texts else "")


def rounded(fill, truth):
    """With whole numbers where the column has no others, as `impute` gives them."""
    return fill.round({name: 0 for name, x in truth.select_dtypes("number").items() if not (x % 1).any()})


def our_row(truth, table):
    start = time.process_time()
    result = sparsecli.impute(table)
    seconds, numbers = time.process_time() - start, truth.select_dtypes("number").columns
    fill, means, std = (pd.DataFrame(result[key], columns=table.columns) for key in ("table", "mean", "std"))
    fill[numbers] = fill[numbers].astype(float)
    scored = (table.isna() & truth.notna())[numbers]
    inside = (fill[numbers] - truth[numbers]).abs() <= 1.96 * std[numbers]
    # A column of two values has probabilities instead.
    cover = ((inside & scored).sum() / scored.sum())[truth[numbers].nunique() > 2]
    unrounded = scores(truth, table, fill.assign(**means[numbers])).split()[0]
    return scores(truth, table, fill), unrounded, f"{cover.min():.1%} to {cover.max():.1%}", f"{seconds:.1f}"


def peer_row(truth, table, *, forest):
    start = time.process_time()
    fill = iterative_fill(table, forest=forest)
    seconds = f"{time.process_time() - start:.1f}"
    return scores(truth, table, rounded(fill, truth)), scores(truth, table, fill).split()[0], seconds


def tables(_: Path) -> None:
    headings = ["Table", "fill", "mean", "95% cover, by column", "CPU s"]
    print_table("sparsecli", headings, ([name, *our_row(*case(name))] for name in TABLES))


def peers(_: Path) -> None:
    for title, forest in (("IterativeImputer", False), ("With random forests", True)):
        rows = ([name, *peer_row(*case(name), forest=forest)] for name in TABLES)
        print_table(title, ["Table", "fill", "mean", "CPU s"], rows)


def growth(folder: Path) -> None:
    def row(count):
        random = np.random.default_rng(0)
        values = random.normal(size=(count, 3)) @ random.normal(size=(3, 10))
        table = pd.DataFrame(values + random.normal(0, 0.3, values.shape)).add_prefix("x").round(3)
        table.mask(random.random(values.shape) < HIDDEN).to_csv(folder / "rows.csv", index=False)
        cost = measure(
            *SPARSECLI, "impute", "rows.csv", "-o", "filled.csv", "--workers", 1, "--quiet", cwd=folder
        )
        return [f"{count:,}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_bytes / 1e9:.2f}"]

    print_table("Ten columns of rank 3", ["Rows", "CPU s", "GB"], map(row, (1000, 10_000, 100_000)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        run_sections(tables, peers, growth, packages=["scikit-learn"])
