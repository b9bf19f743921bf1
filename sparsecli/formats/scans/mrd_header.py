"""The XML header that ISMRMRD and fastMRI files share."""

import math
from dataclasses import dataclass
from typing import Any, Self
from xml.etree import ElementTree

import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.hdf5 import read_dataset


@dataclass(frozen=True)
class Header:
    """Its fields by path, such as 'encoding/trajectory', in any namespace."""

    root: ElementTree.Element
    source: str

    @classmethod
    def read(cls, dataset: Any, source: str) -> Self:
        """Parse the dataset that holds it."""
        stored = np.ravel(read_dataset(dataset))
        text = stored[0] if len(stored) == 1 else stored.tobytes()
        try:
            if not isinstance(text, bytes | str):
                raise ValueError("it is not text")
            return cls(
                ElementTree.fromstring(text.strip(b"\0 \n") if isinstance(text, bytes) else text), source
            )
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"The header '{dataset.name}' in {source} is not XML ({error}).") from error

    def encodings(self) -> list["Header"]:
        """Each <encoding>, as a header of its own."""
        return [Header(element, self.source) for element in self.root.findall("{*}encoding")]

    def text(self, path: str) -> str:
        """A field's text; empty if it is absent."""
        return self.root.findtext("/".join(f"{{*}}{step}" for step in path.split("/")), "").strip()

    def number(self, path: str) -> float | None:
        """A field that is a size, so neither negative nor infinite; None if it is absent."""
        if not (text := self.text(path)):
            return None
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not 0 <= value < 2**31:
            raise self.error(path, f"is '{text:.40}', which is not a size")
        return value

    def count(self, path: str) -> int | None:
        """A field that is a whole number; None if it is absent."""
        return None if (value := self.number(path)) is None else round(value)

    def matrix(self, space: str) -> tuple[int, ...]:
        """The lengths x, y and z of 'encodedSpace' or 'reconSpace'."""
        lengths = [self.count(f"{space}/matrixSize/{axis}") for axis in "xyz"]
        for axis, length in zip("xy", lengths, strict=False):
            if not length:
                raise self.error(f"{space}/matrixSize/{axis}", "is missing or 0")
        return tuple(length or 1 for length in lengths)

    def spacing(self, space: str) -> tuple[float, ...]:
        """A space's field of view over its matrix, in millimetres; 0 where the header does not say."""
        fields = [self.number(f"{space}/fieldOfView_mm/{axis}") or 0 for axis in "xyz"]
        return tuple(field / length for field, length in zip(fields, self.matrix(space), strict=True))

    def error(self, path: str, problem: str) -> InputError:
        """The error for a field that cannot be right."""
        return InputError(
            f"{path} in the header of {self.source} {problem}. Mend it, or convert the scan again."
        )
