import csv
import io

import numpy as np
import pytest

from sparsecli.formats.tables.reading import read_table
from sparsecli.formats.tables.rewriting import rewritten
from sparsecli.formats.tables.spelling import NumberSpelling
from sparsecli.formats.tables.table import Column, Table

PIECES = ["a", "é", "7", ",", ";", "\t", '"', "\n", "x y", "|"]


@pytest.mark.parametrize("seed", range(40))
def test_a_rewritten_file_reads_as_the_old_one_with_the_changes(tmp_path, seed):
    random, path = np.random.default_rng(seed), tmp_path / "t.csv"
    separator, ending = str(random.choice(list(",;\t|"))), str(random.choice(["\n", "\r\n"]))
    encoding = str(random.choice(["utf-8-sig", "cp1252", "utf-16"]))

    def cell():
        return f"k{''.join(random.choice(PIECES, random.integers(3)))}k"

    rows = [["h0", "", "h1", "h2"], *([cell(), "", cell(), cell()] for _ in range(8))]
    text = io.StringIO(newline="")
    quoting = csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    path.write_bytes(text.getvalue().removesuffix(ending * (seed % 3)).encode(encoding))
    table = read_table(path, encoding=encoding, separator=separator, header=1)
    assert rewritten(table, {}, path, encoding) == (path.read_bytes(), [])

    expected = [list(column.cells) for column in table.columns]
    changes = {row: {int(random.integers(3)): cell()} for row in random.permutation(8)[:4].tolist()}
    for row, cells in changes.items():
        for column, value in cells.items():
            expected[column][row] = value
    path.write_bytes(rewritten(table, changes, path, encoding)[0])
    again = read_table(path, encoding=encoding, separator=separator, header=1)
    assert [list(column.cells) for column in again.columns] == expected


@pytest.mark.parametrize(
    ("cells", "number", "text"),
    [
        (["18", "39.1"], 20.0, "20"),
        (["18.0", "39.15"], 20.0, "20.0"),
        (["2,6", "2"], -1.5, "-1,5"),
        (["$1,200.50", "$3.00"], 4321.5, "$4,321.50"),
        (["1.5e-3", "2e-3"], 0.0017, "0.0017"),
    ],
)
def test_a_number_is_spelled_like_its_column(cells, number, text):
    column = Column("a", cells)
    table = Table("t", [column], np.arange(2), ";")
    assert NumberSpelling.of(table, column, like=column).text(number) == text
