"""The rows of an Excel sheet, as the spreadsheet shows them."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sparsecli.core.errors import InputError, counted, import_extra, listing, suggestion
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory
from sparsecli.formats.tables.rows import TableRows, require_table_memory

_XML = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def read_sheet_rows(path: Path, sheet: str | None) -> TableRows:
    """The sheet of this name, or else the only visible one that holds anything."""
    openpyxl = import_extra("openpyxl", extra="formats", purpose=f"Reading the workbook {path}")
    # openpyxl warns of styles, which are not read.
    with parsing(path, "workbook"), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            require_memory(6 * sum(entry.file_size for entry in archive.infolist()), f"Unpacking {path}")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        pages = [
            page
            for page in book.worksheets
            if (page.title.lower() == sheet.lower() if sheet else page.sheet_state == "visible")
        ]
        if sheet and not pages:
            raise InputError(f"{path} has no sheet '{sheet}'. {suggestion(sheet, book.sheetnames)}")
        filled = {page: grid for page in pages if any(map(any, grid := _grid(path, page)))}
        if len(filled) > 1:
            names = listing(page.title for page in filled)
            raise InputError(f"{path} has the sheets {names}. Choose one with --sheet.")
        if not filled:
            return TableRows()
        ((page, grid),) = filled.items()
        merges, formulas = _merges_and_formulas(page)
        bounds = list(map(openpyxl.utils.range_boundaries, merges))

    rows = TableRows(warnings=_formula_warnings(path, formulas))
    if filled_cells := _fill_merges(grid, bounds):
        rows.notes.append(f"Gave {counted(filled_cells, 'merged cell')} the value of their merge.")
    for line, cells in enumerate(grid, start=1):
        rows.add(line, cells)
    return rows


def cell_text(value: Any) -> str:
    """A stored value as a CSV would spell it, with every digit."""
    if isinstance(value, bool):
        return str(int(value))
    return "" if value is None else str(value)


def _grid(path: Path, page: Any) -> list[list[str]]:
    page.reset_dimensions()  # Some programs declare a wrong size.
    grid, cells = [], 0
    for row in page.values:
        grid.append(list(map(cell_text, row)))
        cells += len(row)
        require_table_memory(path, len(grid), cells)
    return grid


def _merges_and_formulas(page: Any) -> tuple[list[str], dict[str, str | None]]:
    """The merged ranges, and each formula's saved value. openpyxl's streaming mode reports neither."""
    merges, formulas = [], {}
    with page._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag == f"{_XML}mergeCell":
                merges.append(element.attrib["ref"])
            elif element.tag == f"{_XML}row":
                for cell in element.iterfind(f"{_XML}c[{_XML}f]"):
                    # Only a formula that gives text can have saved an empty value.
                    empty = "" if cell.get("t") in ("str", "inlineStr") else None
                    formulas[cell.get("r", "?")] = cell.findtext(f"{_XML}v") or empty
                element.clear()
    return merges, formulas


def _formula_warnings(path: Path, formulas: dict[str, str | None]) -> list[str]:
    remedy = "Open the workbook in a spreadsheet and save it, which calculates them."
    if unsaved := [cell for cell, value in formulas.items() if value is None]:
        count = counted(len(unsaved), "formula")
        return [f"{path} has {count} with no saved value, read as blank: {listing(unsaved)}. {remedy}"]
    # Some libraries save 0 for a formula that they cannot calculate.
    if set(formulas.values()) == {"0"}:
        return [f"Every formula in {path} has the saved value 0: {listing(formulas)}. {remedy}"]
    return []


def _fill_merges(grid: list[list[str]], bounds: list[tuple[int, int, int, int]]) -> int:
    """Copy each merge's value into its other cells, and count those. A title or a note stays one cell."""
    width, count = max(map(len, grid)), 0
    for left, top, right, bottom in sorted(bounds):
        if top > len(grid) or left > len(grid[top - 1]) or not (value := grid[top - 1][left - 1]):
            continue
        if right > left and sum(map(bool, grid[top - 1])) == 1:
            continue
        for row in grid[top - 1 : bottom]:
            row += [""] * (width - len(row))
            span = len(row[left - 1 : right])
            row[left - 1 : right] = [value] * span
            count += span
        count -= 1
    return count
