"""Options of every command that reads a table."""

from typing import Literal

from pydantic import field_validator

from sparsecli.options.base import SolverOptions, flag


class TableOptions(SolverOptions):
    """How to read a table whose form cannot be told from its content."""

    encoding: str = flag("utf-8-sig", "Text encoding, such as cp1252 or utf-16.", panel="Table")
    decimal: Literal["point", "comma"] | None = flag(
        None, "The decimal mark, where numbers such as 1.234 can be read both ways.", panel="Table"
    )
    sheet: str | None = flag(None, "The sheet of an Excel workbook.", metavar="NAME", panel="Table")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"'{encoding}' is not a text encoding. Try utf-8, cp1252 or utf-16.") from None
        return encoding

    def memory_per_worker(self, input_bytes: int) -> int:
        # A table is held whole, as Python strings.
        return 300_000_000 + 25 * input_bytes
