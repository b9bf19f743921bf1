"""Tables that could be misread in silence give the right result, or a message that names the cause."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sparsecli

MONTHS = pd.date_range("2021-01-01", periods=36, freq="MS")
SALES = 100 + np.arange(36.0)


@pytest.fixture
def run(cli):
    """Runs a command on a frame or a file, and gives the result with the summary."""

    def command(name, table, *flags, code=0):
        if isinstance(table, pd.DataFrame):
            table.to_csv("t.csv", index=False)
            table = "t.csv"
        finished = cli(name, table, "-o", "out.h5", *flags)
        assert finished.code == code, finished.err
        return (sparsecli.load("out.h5") if code != 2 else None), finished.err

    return command


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_a_header_of_wavelengths_makes_no_edges(run):
    spectra = pd.DataFrame(noise(200, 5), columns=range(900, 910, 2)).rename(index="s{}".format)
    result, summary = run("graph", spectra.reset_index(names="sample"))
    assert (len(result["edges"]), "200 rows" in summary) == (0, True)
    assert len(run("graph", "t.csv", "--header", "none", "--transform", "none")[0]["edges"]) == 10


def test_years_along_the_header_before_a_note(run):
    rows = pd.DataFrame(np.outer([1, 2, 3], 1000 + np.arange(14) ** 2), columns=range(2010, 2024))
    rows.insert(0, "country", ["A", "B", "C"])
    result, summary = run("forecast", rows.assign(note="estimate", rank=[1.5, 2.5, 3.5]), "--horizon", 1)
    assert (result["series"].tolist(), result["time"].ravel().tolist()) == (["A", "B", "C"], [2024] * 3)
    assert "neither a time nor an id: rank" in summary


def test_none_is_a_category(run):
    x = noise(120, 2)
    pain = np.array(["none", "mild", "severe"])[np.digitize(x[:, 0], [-0.4, 0.4])]
    table = pd.DataFrame({"a": x[:, 0], "phone": np.where(x[:, 1] > 0, "yes", "none"), "pain": pain})
    flags = ("--target", "pain", "--method", "ard")
    assert run("regress", table, *flags)[0]["class"].tolist() == ["mild", "none", "severe"]
    assert f"Skipped {sum(pain == 'none')} rows" in run("regress", table, *flags, "--na", "none")[1]
    assert run("prune", table, "--target", "pain", "--epochs", 1, "--keep", 0.5, "--hidden", 8)[0][
        "class"
    ].tolist() == ["mild", "none", "severe"]

    result, _ = run("regress", table.replace("severe", "mild"), *flags)
    assert result["held_out/target"].tolist() == (pain == "none").tolist()
    result, _ = run(
        "regress", table.assign(y=3.0 * (x[:, 1] > 0) + x[:, 0] / 10), "--ignore", "a", "--ignore", "pain"
    )
    assert dict(zip(result["feature"], result["coefficient"], strict=True)) == {
        "phone=yes": pytest.approx(3, abs=0.1)
    }


def test_na_beside_two_classes_is_missing_and_says_so(run):
    x = noise(60)
    table = pd.DataFrame(
        {"x": x, "sex": np.where(np.arange(60) < 5, "NA", np.where(x > 0, "male", "female"))}
    )
    result, summary = run("regress", table, "--target", "sex", "--method", "ard")
    assert (len(result["held_out/target"]), "NA in 'sex' counts as missing" in summary) == (55, True)


def test_codes_and_hidden_numbers_in_features(run):
    codes, price = np.arange(180) % 60, np.round(noise(180), 3).astype(str)
    table = pd.DataFrame(
        {"zip": codes, "price": np.where(codes < 40, "unknown", price), "y": noise(180, 2)[:, 1]}
    )
    result, summary = run("regress", table, "--categorical", "zip", "--method", "ridge")
    assert result["feature"].tolist() == sorted(f"zip={code}" for code in range(60))
    assert "'price' counts as text because of 'unknown'" in summary


def test_a_graph_of_too_many_columns_is_refused(run):
    Path("wide.csv").write_text(pd.DataFrame(noise(12, 5001).round(2)).add_prefix("g").to_csv(index=False))
    assert "2 to 5,000 columns" in run("graph", "wide.csv", code=2)[1]


@pytest.mark.parametrize(("step", "year", "side"), [("D", 2052, "after"), ("min", 1900, "before")])
def test_a_mistyped_year_is_named_by_its_line(run, step, year, side):
    times = pd.date_range("2025-01-01", periods=60, freq=step).tolist()
    times[30] = times[30].replace(year=year)
    message = run("forecast", pd.DataFrame({"time": times, "y": noise(60)}), code=2)[1]
    assert f"line 32: '{year}-01" in message
    assert f"far {side} the other times" in message


def test_a_lone_time_within_reach_gets_a_warning(run):
    times = pd.date_range("2024-01-01", periods=400).tolist()
    times[350] = times[350].replace(year=2025)
    result, _ = run("forecast", pd.DataFrame({"time": times, "y": noise(400)}), "--period", 1)
    assert "line 352: '2025-12-16'" in result.warnings[0]


def test_a_time_stamp_wins_over_the_date_beside_it(run):
    times = pd.date_range("2012-01-01", periods=72, freq="h")
    table = pd.DataFrame({"Time": times, "Demand": noise(72), "Date": times.date})
    assert run("forecast", table)[0]["time"][0, 0] == "2012-01-04T00:00:00"
    assert run("forecast", table, "--aggregate", "sum")[0]["time"][0, 0] == "2012-01-04"


def test_a_clock_with_dots_joins_its_date(run):
    times = pd.date_range("2004-03-13", periods=30, freq="h")
    table = pd.DataFrame(
        {"Date": times.strftime("%d/%m/%Y"), "Time": times.strftime("%H.%M.%S"), "y": noise(30)}
    )
    assert run("forecast", table)[0]["time"][0, 0] == "2004-03-14T06:00:00"


@pytest.mark.parametrize(
    ("coarse", "count", "spans"),
    [
        ("20{}", 3, "years and months"),
        ("20{}", 30, "years and months"),
        ("20{}-Q1", 3, "quarters and months"),
    ],
)
def test_mixed_frequencies_are_named(run, coarse, count, spans):
    times = [coarse.format(10 + n) for n in range(count)] + [f"2023-{month:02}" for month in range(1, 13)]
    assert f"mixes {spans}" in run("forecast", pd.DataFrame({"TIME": times, "Value": 1.5}), code=2)[1]


def test_a_forecast_from_few_of_its_rows_says_so(run):
    promo = np.where(np.arange(104) % 4, np.nan, np.arange(104) % 8)
    table = pd.DataFrame({"t": range(108), "y": [*noise(104), *[np.nan] * 4], "promo": [*promo, 0, 4, 0, 4]})
    result, summary = run("forecast", table, "--regressor", "promo")
    assert "Skipped 77 values where a regressor is blank" in summary
    assert "rests on a small part of the values" in result.warnings[0]
    assert "'y' (27 of 104)" in result.warnings[0]


def test_ids_that_join_to_one_name_get_two(run):
    keys = [("x/y", "z"), ("x", "y/z"), ("u/v", "w"), ("u/v", "z"), ("x", "z")]
    table = pd.concat(pd.DataFrame({"month": MONTHS[:6], "a": a, "b": b, "v": 1.5}) for a, b in keys)
    assert set(run("forecast", table)[0]["series"]) == {'"x/y"/z', 'x/"y/z"', "u/v/w", "u/v/z", "x/z"}
    twins = pd.DataFrame({"month": MONTHS, "a": SALES, "b": SALES}).set_axis(["month", "v", "v"], axis=1)
    assert run("forecast", twins)[0]["series"].tolist() == ["v", "v (2)"]


@pytest.mark.parametrize(
    ("index", "following"),
    [
        (MONTHS.to_period().rename("month"), ["2024-01-01", "2024-02-01"]),
        (pd.RangeIndex(1988, 2024, name="year"), [2024, 2025]),
        (pd.RangeIndex(1988, 2024), [2024, 2025]),
        (pd.Index(np.arange(36) * 7 % 36), [37, 38]),
        (
            pd.date_range(end="2024-03-31 00:00", periods=36, freq="h", tz="Europe/Berlin"),
            ["2024-03-31T01:00:00+01:00", "2024-03-31T03:00:00+02:00"],
        ),
    ],
)
def test_parquet_keeps_what_pandas_stored(run, index, following):
    pd.DataFrame({"sales": SALES}, index).to_parquet("t.parquet")
    result, _ = run("forecast", "t.parquet", "--horizon", 2)
    assert (result["series"].tolist(), result["time"][0].tolist()) == (["sales"], following)
    assert run("forecast", "t.parquet", "--value", 1)[0]["series"].tolist() == ["sales"]


def two_shops():
    return pd.concat(
        pd.DataFrame({"shop": shop, "month": MONTHS, "sales": n * SALES})
        for n, shop in enumerate(("north", "south"), 1)
    )


def test_merged_cells_are_filled_from_their_merge(run):
    two_shops().set_index(["shop", "month"]).to_excel("ids.xlsx", startrow=1)
    book = openpyxl.load_workbook("ids.xlsx")
    book.active["A1"] = "Sales by shop"
    book.active.merge_cells("A1:C1")
    book.save("ids.xlsx")
    result, summary = run("forecast", "ids.xlsx")
    assert result["series"].tolist() == ["north", "south"]
    assert "70 merged cells" in summary

    wide = two_shops().assign(returns=5).pivot_table(index="month", columns="shop").swaplevel(axis=1)
    wide.sort_index(axis=1).to_excel("header.xlsx")
    result, _ = run("forecast", "header.xlsx")
    assert result["series"].tolist() == ["north/returns", "north/sales", "south/returns", "south/sales"]
    np.testing.assert_allclose(result["forecast"][:, 0], [5, 136, 5, 272], rtol=0.01)


def test_formulas_without_a_saved_value_get_a_warning(run):
    pd.DataFrame({"month": MONTHS, "sales": [*SALES[:34], "=B35+1", "=B36+1"]}).to_excel(
        "t.xlsx", index=False
    )
    assert (
        "2 formulas with no saved value, read as blank: B36, B37" in run("forecast", "t.xlsx")[0].warnings[0]
    )


@pytest.mark.parametrize(("rows", "columns"), [(20, 25), (400, 12), (20, 5)])
def test_a_matrix_of_counts_has_no_index_columns(run, rows, columns):
    counts = np.random.default_rng(0).integers(100, size=(rows, columns))
    counts[1, 0] = counts[0, 0]
    table = pd.DataFrame(counts, columns=["y", *(f"c{n}" for n in range(1, columns))])
    assert run("complete", table, "--max-rank", 2, "--refine", "never")[0]["completed"].shape == (
        rows,
        columns,
    )


def test_formulas_in_an_exported_header_are_guarded(run):
    cells = pd.DataFrame(
        [(f"r{i}", f"c{j}", 1.0 + i * j) for i in range(5) for j in range(4)], columns=["=1+1", "@day", "+kw"]
    )
    _, summary = run("complete", cells, "-o", "out.csv")
    assert Path("out.csv").read_text().startswith("'=1+1,'@day,'+kw,std,observed\n")
    assert "3 names as a formula" in summary


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--separator", "::"), "--separator: must be one character"),
        (("--header", "0"), "--header: must be a line number from 1, or none"),
        (("--categorical", "sale"), "Did you mean 'sales'?"),
    ],
)
def test_wrong_table_flags_name_the_cause(run, flags, message):
    assert message in run("forecast", two_shops(), *flags, code=2)[1]


def test_table_flags_in_a_recipe(cli):
    Path("t.csv").write_text("".join(f"{t}\t{-9 if t == 5 else t}\n" for t in range(12)))
    job = "{command: forecast, input: t.csv, output: out.h5, separator: tab, header: none, na: -9}"
    Path("r.yaml").write_text(f"version: 1\njobs: [{job}]\n")
    assert cli("run", "r.yaml").code == 0
    assert sparsecli.load("out.h5").metrics["gaps"] == 1
