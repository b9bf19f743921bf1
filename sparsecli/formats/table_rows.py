"""The rows of a table file as text, whether it is CSV, gzipped CSV, Excel or Parquet."""

import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparsecli.core.errors import InputError, import_extra, listing, suggestion
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory, usable_memory
from sparsecli.formats.table_layout import Row, find_separator, split_rows

# Bytes of memory for each byte of text, once every cell is a Python string.
_MEMORY_PER_BYTE = 12
_OTHER_KINDS = {
    b"\x89HDF": "an HDF5 file, not a table",
    b"\x89PNG": "a picture, not a table",
    b"%PDF": "a PDF document, not a table",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as .xlsx or CSV",
}


@dataclass(frozen=True)
class Rows:
    """Rows with their line numbers. `separator` is None where the format stores numbers as numbers."""

    numbered: Iterator[tuple[int, Row]]
    separator: str | None = None
    has_names: bool = False
    """Whether the format says that the first row is the header."""
    ends_abruptly: bool = False
    """Whether the last line has no line break."""


def read_rows(path: Path, *, encoding: str, sheet: str | None) -> Rows:
    """Open a table by what it holds, whatever its name says."""
    with path.open("rb") as file:
        signature = file.read(4)
    if signature in _OTHER_KINDS:
        raise InputError(f"{path} is {_OTHER_KINDS[signature]}.")
    if signature == b"PK\x03\x04":
        return _excel_rows(path, sheet)
    if signature == b"PAR1":
        return _parquet_rows(path)
    return _text_rows(path, _read_text(path, encoding, compressed=signature.startswith(b"\x1f\x8b")))


def _read_text(path: Path, encoding: str, *, compressed: bool) -> str:
    require_memory(path.stat().st_size * _MEMORY_PER_BYTE, f"Reading {path}")
    try:
        with gzip.open(path) if compressed else path.open("rb") as file:
            data = bytearray()
            while len(data) * _MEMORY_PER_BYTE <= usable_memory() and (block := file.read(1 << 24)):
                data += block
        require_memory(len(data) * _MEMORY_PER_BYTE, f"Unpacking {path}")
        text = data.decode(encoding)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a truncated or damaged gzip file ({error}).") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding.removesuffix('-sig')} text. If the file is a table, "
            "name its encoding: --encoding cp1252 for Excel's CSV, --encoding utf-16 for its Unicode text."
        ) from error
    if "\0" in text:
        raise InputError(
            f"{path} holds binary data. If it is a table, name its encoding, as in --encoding utf-16-le."
        )
    return text


def _text_rows(path: Path, text: str) -> Rows:
    # Excel reads, and some exports write, a first line that names the separator.
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = find_separator(text)

    def numbered() -> Iterator[tuple[int, Row]]:
        reader = split_rows(text, separator)
        line = 1
        try:
            for row in reader:
                if reader.line_num > line and text.count('"') % 2:
                    raise csv.Error("a quote is never closed")
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}: {error}. Is the file truncated, or a quote missing?"
            ) from error

    return Rows(numbered(), separator, ends_abruptly=not text.endswith(("\n", "\r")))


def _excel_rows(path: Path, sheet: str | None) -> Rows:
    openpyxl = import_extra("openpyxl", extra="formats", purpose=f"Reading the workbook {path}")
    with parsing(path, "workbook"):
        with zipfile.ZipFile(path) as archive:
            require_memory(4 * sum(entry.file_size for entry in archive.infolist()), f"Unpacking {path}")
        with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            sheets = {}
            for page in book.worksheets:
                page.reset_dimensions()  # Some programs declare a wrong size.
                if page.title.lower() == sheet.lower() if sheet else page.sheet_state == "visible":
                    sheets[page.title] = [[_as_text(cell) for cell in row] for row in page.values]
    if sheet and not sheets:
        raise InputError(f"{path} has no sheet '{sheet}'. {suggestion(sheet, book.sheetnames)}")
    filled = {name: rows for name, rows in sheets.items() if any(map(any, rows))}
    if len(filled) > 1:
        raise InputError(f"{path} has the sheets {listing(filled)}. Choose one with --sheet.")
    return Rows(enumerate(next(iter(filled.values()), []), start=1))


def _parquet_rows(path: Path) -> Rows:
    parquet = import_extra("pyarrow.parquet", extra="formats", purpose=f"Reading the Parquet file {path}")
    with parsing(path, "Parquet file"):
        file = parquet.ParquetFile(path)
        require_memory(80 * file.metadata.num_rows * file.metadata.num_columns, f"Reading {path}")
        table = file.read(use_threads=False)
        columns = [[_as_text(cell) for cell in column.to_pylist()] for column in table.columns]
    # pandas stores an index without a name under a made-up one.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return Rows(enumerate([names, *map(list, zip(*columns, strict=True))]), has_names=True)


def _as_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(int(cell))
    return "" if cell is None else str(cell)
