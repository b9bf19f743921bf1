"""A table that is read in blocks is the table that is read whole."""

import gzip

import numpy as np
import pytest

from sparsecli.core.errors import InputError
from sparsecli.formats.tables.packed import PackedCells
from sparsecli.formats.tables.reading import read_table

HEADER = "item;day;units\n"
ROWS = [f"käse {n % 7};2024-01-{1 + n % 28:02};{n},5\n" for n in range(400)]
TEXTS = {
    "plain": HEADER + "".join(ROWS),
    "title and footer": "Sales report\n\n" + HEADER + "".join(ROWS) + "Total;;5\nExported by the shop\n",
    "joined files": (HEADER + "".join(ROWS[:90]) + ";;\n") * 4,
    "line breaks in quotes": HEADER + "".join(f'"a\nb\nc {n}";2024-01-01;{n}\n' for n in range(300)),
    "a lone quote": HEADER + "".join(ROWS[:50]) + '5" pipe;2024-01-01;1\n' + "".join(ROWS),
    "windows, short rows": (HEADER + "".join(ROWS[:200]) + "x;2024-01-01\n" + "".join(ROWS)).replace(
        "\n", "\r\n"
    ),
}


@pytest.fixture(autouse=True)
def small_reads(monkeypatch):
    monkeypatch.setattr("sparsecli.formats.tables.text._BYTES_AT_ONCE", 101)


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_blocks_give_the_whole_table(tmp_path, name, pack):
    (path := tmp_path / "table.csv").write_bytes(pack(TEXTS[name].encode("utf-8-sig")))
    whole, packed = (read_table(path, na=["7,5"], block_size=size) for size in (np.inf, 700))
    assert all(isinstance(column.cells, PackedCells) for column in packed.columns)
    for ours, theirs in zip(packed.columns, whole.columns, strict=True):
        assert (ours.name, ours.kind, list(ours.cells)) == (theirs.name, theirs.kind, theirs.cells)
        assert (ours.cells[-1], ours.cells[5::97], ours.cells.count("")) == (
            theirs.cells[-1],
            theirs.cells[5::97],
            theirs.cells.count(""),
        )
    np.testing.assert_array_equal(packed.numbers(packed.columns[2]), whole.numbers(whole.columns[2]))
    assert (packed.lines.tolist(), packed.notes) == (whole.lines.tolist(), whole.notes)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"a;2024-01-01;1;2\n", "4 cells"),
        (b"\xff;2024-01-01;1\n", "this is not utf-8"),
        (b'"a;2024-01-01;1\n', "a quote is never closed"),
    ],
)
def test_a_fault_in_a_late_block_is_named_by_its_line(tmp_path, row, cause):
    (path := tmp_path / "table.csv").write_bytes(TEXTS["plain"].encode() + row + "".join(ROWS).encode())
    with pytest.raises(InputError, match=f"line 402: {cause}"):
        read_table(path, block_size=700)
