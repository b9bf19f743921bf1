import gzip

import numpy as np
import pandas as pd
import pytest

from sparsecli.core.errors import InputError
from sparsecli.formats.tables.reading import read_table

DAYS = [f"2024-01-{day}" for day in range(11, 17)]
AMOUNTS = [1234.5, -20.25, 3, 4000000, 0.5, 6]


def lines(separator=",", spell=str, header=("day", "amount")):
    return [
        separator.join(header),
        *(f"{day}{separator}{spell(amount)}" for day, amount in zip(DAYS, AMOUNTS, strict=True)),
    ]


def german(amount):
    return f"{amount:,}".translate(str.maketrans(",.", ".,"))


def read(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else ("\n".join(content) + "\n").encode())
    return read_table(path, **options)


SAVED_FORMS = {
    "plain": lines(),
    "semicolons": lines(";"),
    "tabs": lines("\t"),
    "bars": lines(" | "),
    "spaces": lines("  "),
    "decimal commas": lines(";", german),
    "quoted decimal commas": lines(",", lambda amount: f'"{german(amount)}"'),
    "thousands": lines(",", lambda amount: f'"{amount:,}"'),
    "spaced thousands": lines(";", lambda amount: german(amount).replace(".", "\u202f")),
    "swiss thousands": lines(";", lambda amount: f"{amount:,}".replace(",", "'")),
    "dollars": lines(",", lambda amount: f'"${amount:,}"' if amount > 0 else f"(${-amount})"),
    "euros": lines(";", lambda amount: f"{german(amount)} €".replace("-", "−")),
    "percent": lines(",", lambda amount: f"{amount}%"),
    "title": ["Sales, by day", "Exported: 2024-02-01", "", *lines()],
    "padded title": ["Sales;", ";", *lines(";", german)],
    "dated title": ["Exported,2024-02-01", *lines()],
    "units row": [lines()[0], ",EUR", *lines()[1:]],
    "empty rows": [line for row in lines() for line in (row, "", ",")],
    "total": [*lines(), "Total,4001223.75", "Source: the till,"],
    "joined files": [*lines()[:4], *lines()[:1], *lines()[4:]],
    "trailing separator": [line + "," for line in lines()],
    "declared separator": ["sep=;", *lines(";")],
    "windows": b"\xef\xbb\xbf" + "\r\n".join(lines()).encode(),
    "old mac": "\r".join(lines()).encode(),
    "gzip": gzip.compress("\n".join(lines()).encode()),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_table(tmp_path, form):
    table = read(tmp_path, SAVED_FORMS[form])
    assert [column.name for column in table.columns] == ["day", "amount"]
    assert table.columns[0].cells == DAYS
    assert table.numbers(table.column("AMOUNT", "--value")).tolist() == AMOUNTS


def test_a_table_without_a_header_keeps_its_first_row(tmp_path):
    table = read(tmp_path, lines()[1:])
    assert table.numbers(table.column("2", "--value")).tolist() == AMOUNTS


def test_one_column_with_decimal_commas_is_not_two(tmp_path):
    table = read(tmp_path, ["amount", "1,5", "2,25", "3,75"])
    assert [table.numbers(column).tolist() for column in table.columns] == [[1.5, 2.25, 3.75]]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_excel_and_parquet(tmp_path, suffix):
    frame = pd.DataFrame({"day": pd.to_datetime(DAYS), "id": "007", "amount": [1.234, 2.5, None, 4, 5, 6]})
    path = tmp_path / f"table.{suffix}"
    frame.to_excel(path, index=False, startrow=2) if suffix == "xlsx" else frame.to_parquet(path)
    table = read_table(path)
    day, ids, amount = table.columns
    assert table.dates(day)[0].clock.astype("M8[us]").astype("M8[D]").astype(str).tolist() == DAYS
    assert ids.distinct == ["007"]
    np.testing.assert_array_equal(table.numbers(amount), frame["amount"])

    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="truncated or damaged"):
        read_table(path)


def test_a_workbook_of_several_sheets_asks_which(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for name in ("North", "South"):
            pd.DataFrame({name: [1, 2, 3]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match=r"North, South.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="south").columns[0].name == "South"


def test_thousands_or_decimals_is_asked_and_not_guessed(tmp_path):
    content = ["t;amount", "1;987", "2;1.234", "3;2.500"]
    table = read(tmp_path, content)
    with pytest.raises(InputError, match=r"line 3: '1.234'.*--decimal"):
        table.numbers(table.columns[1])
    table = read(tmp_path, content, decimal="comma")
    assert table.numbers(table.columns[1]).tolist() == [987, 1234, 2500]


def test_another_column_settles_the_decimal_mark(tmp_path):
    table = read(tmp_path, ["price;amount", "0,5;987", "0,75;1.234"])
    assert table.numbers(table.columns[1]).tolist() == [987, 1234]


def test_other_encodings_need_the_flag(tmp_path):
    content = "t,Umsätze\n1,2\n".encode("cp1252")
    with pytest.raises(InputError, match="--encoding cp1252"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding="cp1252").columns[1].name == "Umsätze"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"day,amount\n", "no rows of data"),
        (b"t,y\n1,2\n2,3\n3", "line 4: the file ends in the middle of a row"),
        (b't,y\n1,2\n2,"3\n3,4\n', "line 3: a quote is never closed"),
        (b"t,y\n1,2\n2,3,5\n3,4\n4,5\n", "line 3: 3 cells"),
        (b"t,y\n1,2\n2,#DIV/0!\n3,4\n4,5\n", "line 3: '#DIV/0!'"),
        (b"t,y\n1,oops\n2,3\n3,4\n4,5\n", "line 2: 'oops'"),
        (b"t,y\n1,2\n2,inf\n3,4\n4,5\n", "line 3: 'inf'"),
        (b"t;y\n1;2,5\n2;3.5\n3;4\n", "line 3: '3.5'.*decimal comma"),
        (gzip.compress(b"t,y\n1,2\n" * 50, mtime=0)[:-12], "truncated or damaged gzip"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file, not a table"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, content, message):
    def read_values():
        table = read(tmp_path, content)
        table.numbers(table.columns[-1])

    with pytest.raises(InputError, match=message):
        read_values()
