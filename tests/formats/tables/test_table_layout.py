"""The separator, the header and each column's type come from the whole table, and flags overrule them."""

import numpy as np
import pandas as pd
import pytest

from sparsecli.core.errors import InputError
from sparsecli.formats import machine
from sparsecli.formats.tables.reading import read_table


@pytest.fixture
def read(tmp_path):
    def table(lines, **flags):
        (tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
        return read_table(tmp_path / "t.csv", **flags)

    return table


def names(table):
    return [column.name for column in table.columns]


def noise_rows(columns, count=30, *, prefix="s{},"):
    values = np.random.default_rng(0).normal(size=(count, columns))
    return [prefix.format(n) + ",".join(f"{value:.3f}" for value in row) for n, row in enumerate(values)]


@pytest.mark.parametrize(
    "header",
    [
        "sample,900,902,904",
        "sample,4000.5,3998.1,3990.2,3989.9,3970,3961",
        "country,2019,2020",
        "sample,17,9,25",
        "item,202411,202412,202501",
        ",0.5,-0.2",
    ],
)
def test_a_header_of_numbers_is_not_data(read, header):
    table = read([header, *noise_rows(header.count(","))])
    assert (names(table)[1:], len(table.lines)) == (header.split(",")[1:], 30)
    assert "Line 1 is the header" in table.notes[0]


@pytest.mark.parametrize(("name", "cell"), [("", ""), (",", ","), (",Note", ",estimate")])
@pytest.mark.parametrize("titles", [[], ["Data Source,World Development Indicators,", ""]])
def test_years_are_a_header_over_rows_that_rise_too(read, name, cell, titles):
    rows = [f"Land {n},POP,{n}000,{n}011,{n}019,{n}035{cell}" for n in range(1, 7)]
    table = read([*titles, f"Country,Code,2010,2011,2012,2013{name}", *rows])
    assert (names(table)[:6], len(table.lines)) == (["Country", "Code", "2010", "2011", "2012", "2013"], 6)


@pytest.mark.parametrize("prefix", ["", "s{},", "{},"])
def test_a_first_row_like_the_others_is_data(read, prefix):
    table = read(noise_rows(4, prefix=prefix))
    assert (len(table.lines), table.notes) == (30, ["There is no header: line 1 is data (--header)."])


def test_flags_overrule_the_header_and_the_separator(read):
    lines = ["s,0.1,0.2", *noise_rows(2)]
    assert names(read(lines, header=1)) == ["s", "0.1", "0.2"]
    assert len(read(["s,900,902,904", *noise_rows(3)], header="none").lines) == 31
    assert names(read(["a,b", "c,d", "1,2"], header=1)) == ["a", "b"]
    assert read(["a:b", "1,5:2", "3,5:4"], separator=":").columns[0].cells == ["1,5", "3,5"]
    with pytest.raises(InputError, match=r"--header 99: .* past its end"):
        read(lines, header=99)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_text_with_spaces_is_split_by_its_separator(read, separator):
    rows = [("plan", "region", "churn"), *[(f"Tier {n % 3} plan", "far south", "no") for n in range(9)]]
    table = read(["Customers", *map(separator.join, rows)])
    assert (names(table), table.columns[0].cells[1]) == (["plan", "region", "churn"], "Tier 1 plan")


def test_notes_with_commas_do_not_make_the_comma_a_separator(read):
    table = read(["day;amount", "2024-01-01;1,5", "2024-01-02;2,5", "Source: us, all", "As of: today, noon"])
    assert table.numbers(table.column("amount", "")).tolist() == [1.5, 2.5]


@pytest.mark.parametrize("rows", [20, 119, 120, 121, 240, 1000])
@pytest.mark.parametrize("codes", ["12ABC", "1111111ABC"])
def test_a_column_is_judged_on_all_its_values(read, rows, codes):
    table = read(["grade,y", *(f"{codes[n % len(codes)]},{n}" for n in range(rows))])
    assert [column.kind for column in table.columns] == ["text", "number"]


def test_codes_with_the_shape_of_dates_are_text(read):
    assert read(["part,y", *(f"{4000 + n}-{50 + n},{n}" for n in range(20))]).columns[0].kind == "text"


def test_a_word_among_numbers_names_both_remedies(read):
    lines = ["children,y", *(f"{['0', '1', '2', '3+'][n % 4]},{n}" for n in range(20))]
    table = read(lines)
    with pytest.raises(InputError, match=r"lines 5, 9.*--na 3\+ .*--categorical children"):
        table.numbers(table.columns[0])
    assert read(lines, categorical=["children"]).columns[0].kind == "text"
    table = read(lines, na=["3+"])
    np.testing.assert_array_equal(table.numbers(table.columns[0])[:4], [0, 1, 2, np.nan])
    assert table.notes == ["Read 5 cells of 3+ as missing (--na)."]


def test_a_number_as_the_missing_mark_matches_every_spelling(read):
    table = read(["a;b", "-200;1,5", "-2000;-200,0", "7;-200,5"], na=["-200"])
    values = [table.numbers(column) for column in table.columns]
    np.testing.assert_array_equal(values, [[np.nan, -2000, 7], [1.5, np.nan, -200.5]])


def test_an_inch_mark_beside_line_breaks_in_quotes(read):
    table = read(["item,y", '"two\nlines",1', '5" screen,2', '"three\nmore\nlines",3'])
    assert table.columns[0].cells == ["two\nlines", '5" screen', "three\nmore\nlines"]
    assert table.lines.tolist() == [2, 4, 5]


@pytest.mark.parametrize("last", ['5" screen,4', '"small,4', "last,4"])
def test_an_open_quote_never_swallows_rows(read, last):
    with pytest.raises(InputError, match="line 3: a quote is never closed"):
        read(["item,y", "box,1", '"big box,2', "bag,3", last])


def test_rows_padded_with_another_separator_are_empty(read):
    table = read(["t;y;;,,,", "1;2,5;;", "2;3,5;;,", ";;;,,,", ";;;,,,"])
    assert (names(table), table.lines.tolist(), table.notes) == (
        ["t", "y"],
        [2, 3],
        ["Skipped 2 empty rows."],
    )


def test_every_row_that_is_left_out_is_counted(read):
    table = read(
        ["Sales", "t,y", "day,EUR", "1,2", ",", "2,3", "t,y", "3,4", "4,5", "Total,14", "* so far"], header=2
    )
    assert table.lines.tolist() == [4, 6, 8, 9]
    for words in ("1 line above", "line under the header", "1 empty row", "1 repeat", "2 lines below"):
        assert sum(words in note for note in table.notes) == 1


def test_a_series_called_total_is_not_a_footer(read):
    rows = [f"{name},{year},{year % 7}" for name in ("North", "Total") for year in range(2015, 2024)]
    assert len(read(["region,year,y", *rows]).lines) == 18


@pytest.mark.parametrize(("units", "first"), [("-,kg,kg", "s"), ("-,-,-", "2024-01-1")])
def test_a_row_of_units_is_no_part_of_the_names(read, units, first):
    table = read(["a,b,c", units, *noise_rows(2, 9, prefix=first + "{},")])
    assert (names(table), len(table.lines)) == (["a", "b", "c"], 9)


def test_a_header_of_two_lines_is_joined(read):
    table = read([",north,,south,", "month,sales,returns,sales,returns", *noise_rows(4)])
    assert names(table) == ["month", "north/sales", "north/returns", "south/sales", "south/returns"]


@pytest.mark.parametrize("lines", [["10,20,30,40"] * 30_000, ["a" + ",b" * 2000, *["1,2"] * 2000]])
def test_the_limit_counts_cells_and_not_only_bytes(read, monkeypatch, lines):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10_000_000)
    with pytest.raises(InputError, match=r"cells of .* needs"):
        read(lines)


def random_frame(random):
    rows = int(random.integers(12, 200))
    words = [
        "none",
        "NA",
        "north east",
        "a,b",
        "a;b",
        'say "hi"',
        "two\nlines",
        "Zürich",
        "Tier 1 plan",
        "x|y",
    ]
    makers = {
        "real": lambda: random.normal(size=rows) * 10.0 ** random.integers(-8, 9),
        "count": lambda: pd.array(random.integers(-99, 10**6, rows), "Int64"),
        "word": lambda: np.resize(random.permutation(words), rows),
        "answer": lambda: pd.array(random.random(rows) < 0.5, "boolean"),
        "day": lambda: pd.Timestamp("2001-01-01") + pd.to_timedelta(random.integers(9000, size=rows), "D"),
    }
    kinds = random.choice(list(makers), random.integers(2, 8))
    frame = pd.DataFrame({f"{kind} {n}": makers[kind]() for n, kind in enumerate(kinds)})
    gappy = [name for name in frame.columns[1:] if not name.startswith("day")]
    frame[gappy] = frame[gappy].mask(random.random((rows, len(gappy))) < 0.1)
    return frame


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_random_tables_agree_with_pandas(tmp_path, suffix, seed):
    random, path = np.random.default_rng(seed), tmp_path / f"t.{suffix}"
    frame, only_blanks = random_frame(random), {"keep_default_na": False, "na_values": [""]}
    if suffix == "csv":
        separator, decimal = [(",", "."), (";", ","), ("\t", "."), ("|", ".")][seed % 4]
        frame.to_csv(path, index=False, sep=separator, decimal=decimal, quoting=int(seed % 3 == 0))
        expected = pd.read_csv(
            path, sep=separator, decimal=decimal, float_precision="round_trip", **only_blanks
        )
    elif suffix == "xlsx":
        frame.to_excel(path, index=False)
        expected = pd.read_excel(path, **only_blanks)
    else:
        frame.to_parquet(path)
        expected = pd.read_parquet(path)

    table = read_table(path)
    assert names(table) == expected.columns.tolist()
    for column in table.columns:
        theirs = expected[column.name]
        if column.name.startswith("word"):
            assert (column.kind, column.cells) == ("text", theirs.fillna("").tolist())
        elif column.name.startswith("day"):
            assert column.kind == "date"
            np.testing.assert_array_equal(
                table.dates(column)[0].clock.astype("M8[us]"), pd.to_datetime(theirs)
            )
        else:
            assert column.kind == "number" or column.is_yes_or_no
            np.testing.assert_array_equal(
                table.numbers(column), theirs.astype("Float64").to_numpy(float, na_value=np.nan)
            )
