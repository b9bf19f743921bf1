"""From rows of data to what a graph's inputs take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.rows import RowSource, subset
from sparsecli.formats.onnx.runtime import Feed
from sparsecli.network.arrays import Shape


@dataclass(frozen=True)
class Feeder:
    """Rows for several inputs are records, with a field named after each."""

    inputs: dict[str, tuple[Shape, np.dtype[np.generic]]]
    """The shape and type of a row of each."""
    batch: int | None
    """The rows that the graph takes at a time, if it fixes that."""
    source: str
    mask: str | None = None
    """The input that marks real tokens, if sequences may be of any length."""

    @classmethod
    def of(cls, declared: list[onnx.ValueInfoProto], first: Array, source: str) -> "Feeder":
        """`first` is some rows of the data. They give the lengths that the graph leaves free."""
        inputs, batch = {}, 0
        for entry in declared:
            if len(declared) > 1 and entry.name not in (first.dtype.names or ()):
                names = ", ".join(other.name for other in declared)
                raise InputError(f"{source} has the inputs {names}. Give an array of each name.")
            if not entry.type.tensor_type.elem_type:
                raise InputError(f"The input '{entry.name}' of {source} is not a tensor.")
            rows = first[entry.name] if first.dtype.names else first
            fixed, *lengths = declared_lengths(entry) or [0, *rows.shape[1:]]
            if not lengths and rows[0].size > 1:
                raise InputError(
                    f"{source} cannot be pruned: its input has no batch axis. Export it with an example "
                    "of several rows."
                )
            inputs[entry.name] = (
                _row_shape(lengths, rows.shape[1:], source),
                helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type),
            )
            batch = batch or fixed
        free = [
            entry.name
            for entry in declared
            if "mask" in entry.name.lower() and declared_lengths(entry)[1:] == [0]
        ]
        is_text = not batch and len(inputs) > 1 and len({shape for shape, _ in inputs.values()}) == 1
        return cls(inputs, batch or None, source, free[0] if free and is_text else None)

    def feed(self, rows: Array) -> Feed:
        """Refuses data that the network's callers could not give it, such as fractions for uint8."""
        feed = {}
        for name, (shape, kind) in self.inputs.items():
            given = rows[name] if rows.dtype.names else rows
            with np.errstate(all="ignore"):
                typed = np.ascontiguousarray(given, kind)
            if not (np.isfinite(typed) if kind.kind == "f" else typed == given).all():
                raise InputError(
                    f"{self.source} takes {kind.name}, which cannot hold the data's values from "
                    f"{given.min():g} to "
                    f"{given.max():g}. Are the inputs in its units?"
                )
            feed[name] = typed.reshape(len(rows), *shape)
        return feed

    def batches(self, rows: RowSource, size: int) -> Iterator[Feed]:
        """A fixed batch overrules `size`, and the last one is then filled up with rows from the start."""
        for start in range(0, len(rows), self.batch or size):
            chosen = (
                np.arange(start, start + self.batch) % len(rows) if self.batch else slice(start, start + size)
            )
            yield self.feed(rows[chosen])

    def lengths(self, rows: RowSource) -> Array:
        """The share of each row that comes before its padding."""
        if self.mask is None:
            return np.ones(len(rows))
        return np.asarray(
            1 - (rows[:][self.mask][:, ::-1] != 0).argmax(axis=1) / self.inputs[self.mask][0][0]
        )

    def packed_batches(self, rows: RowSource, size: int) -> Iterator[Feed]:
        """As `batches`, but in any order, and without the padding that all rows of a batch have."""
        for feed in self.batches(
            subset(rows, np.argsort(self.lengths(rows), kind="stable")) if self.mask else rows, size
        ):
            longest = (
                None if self.mask is None else np.flatnonzero(feed[self.mask].any(axis=0)).max(initial=0) + 1
            )
            yield (
                feed
                if longest is None
                else {name: values[:, :longest].copy() for name, values in feed.items()}
            )


def declared_lengths(entry: onnx.ValueInfoProto) -> list[int]:
    """0 where a length is free."""
    return [max(axis.dim_value, 0) for axis in entry.type.tensor_type.shape.dim]


def real_positions(feed: Feed, shape: Shape) -> Array | None:
    """Which tokens of a tensor [row, token, ...] are no padding, if the graph takes a mask of them."""
    masks = [values for name, values in feed.items() if "mask" in name.lower() and values.ndim == 2]
    return next((mask != 0 for mask in masks if len(shape) > 2 and mask.shape == shape[:2]), None)


def _row_shape(lengths: list[int], row_shape: Shape, source: str) -> Shape:
    given = (1,) * (len(lengths) - len(row_shape)) + row_shape
    shape = tuple(length or own for length, own in zip(lengths, given, strict=False))
    squeezed = [[length for length in one if length > 1] for one in (shape, row_shape)]
    if math.prod(shape) != math.prod(row_shape) or (
        min(map(len, squeezed)) > 1 and squeezed[0] != squeezed[1]
    ):
        wanted = " × ".join(str(length or "any") for length in lengths)
        raise InputError(
            f"{source} takes rows of {wanted}, but the data's are {' × '.join(map(str, row_shape))}."
        )
    return shape
