"""Holding our networks against ONNX files in onnxruntime: the user's as it is read, and the export."""

import math

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, SparsecliError, counted
from sparsecli.formats.onnx.interface import Interface
from sparsecli.formats.onnx.read import Imported
from sparsecli.formats.onnx.runtime import RuntimeRefusalError, run_file
from sparsecli.network.layers import Operation
from sparsecli.network.nodes import Nodes
from sparsecli.network.units import Units

# Outputs agree within this share of their range over the rows, plus this many roundings of the largest.
TOLERANCE, ROUNDINGS = 1e-3, 32
# Rounding decides which of two nearly equal units wins, so this share of a winner network's rows may differ.
MAX_TIED_SHARE = 0.1


def check_input_type(x: Array, input_type: str, name: str) -> None:
    """Refuse data that the network's callers could not give it, such as fractions for uint8."""
    with np.errstate(all="ignore"):
        typed = x.astype(input_type, copy=False)
    if not (np.isfinite(typed) if typed.dtype.kind == "f" else typed == x).all():
        raise InputError(
            f"{name} takes {input_type}, which cannot hold the data's values from {x.min():g} to "
            f"{x.max():g}. Are the inputs in its units?"
        )


def check_reading(imported: Imported, sample: Array, name: str) -> str | None:
    """Fail unless the network as read gives its file's outputs. Gives a warning if the file cannot be run."""
    interface, network = imported.interface, imported.network
    rows = interface.typed(sample)
    try:
        theirs = run_file(imported.file, rows, imported.batch).reshape(len(rows), -1)
    except RuntimeRefusalError as error:
        return f"onnxruntime cannot run {name}, so its reading was not checked ({error})."
    inputs = interface.arranged(rows.astype(np.float32))
    ours, nudged = (
        interface.outputs(network.predict(one)).reshape(len(rows), -1)
        for one in (inputs, np.nextafter(inputs, np.float32(np.inf)))
    )
    # A network that subtracts large means from its inputs magnifies their rounding.
    allowed = _allowed(ours, imported.precision) + ROUNDINGS * np.abs(nudged - ours).max(axis=0)
    if difference := _difference(theirs, ours, allowed):
        raise SparsecliError(
            f"sparsecli reads {name} differently from onnxruntime, so it was not pruned: {difference}."
        )
    return None


def check_export(
    file: bytes,
    nodes: Nodes,
    sample: Array,
    *,
    interface: Interface,
    units: Units,
    squashing: Operation | None,
) -> str:
    """Fail unless the file gives the outputs of the network that is scored. Gives a line for the summary."""
    rows = interface.typed(sample)
    try:
        theirs = run_file(file, rows)
    except RuntimeRefusalError as error:
        raise SparsecliError(f"onnxruntime refuses the export, so nothing was written ({error}).") from error
    inputs = (interface.arranged(rows.astype(np.float32)) - units.inputs.shift) / units.inputs.scale
    scores = units.scores.forward(nodes.network.predict(nodes.inputs(inputs)), None)[0]
    ours = interface.outputs(squashing.forward(scores, None)[0] if squashing else scores)
    precision = "float16" if interface.output_type == "float16" else "float32"
    tied = math.ceil(MAX_TIED_SHARE * len(rows)) if nodes.network.winners else 0
    if difference := _difference(theirs, ours, _allowed(ours, precision), tied):
        raise SparsecliError(
            f"the export differs from the network that was scored, so nothing was written: {difference}."
        )
    return f"the export was checked in onnxruntime on {len(rows):,} rows, and gives the scored outputs"


def _allowed(outputs: Array, precision: str) -> Array:
    """The difference that rounding explains, for each output."""
    # A small probability is the difference of numbers near 1, and is rounded as they are.
    largest = 1.0 if 0 <= outputs.min() <= outputs.max() <= 1 else np.abs(outputs).max()
    allowed: Array = (
        TOLERANCE * np.ptp(outputs, axis=0) + ROUNDINGS * float(np.finfo(precision).eps) * largest
    )
    return allowed


def _difference(theirs: Array, ours: Array, allowed: Array, excused_rows: int = 0) -> str | None:
    """In words, how onnxruntime's outputs differ from ours, if they do."""
    if theirs.shape != ours.shape:
        return f"onnxruntime gives outputs of the shape {theirs.shape}, and sparsecli {ours.shape}"
    gaps = np.abs(theirs - ours)
    wrong = ~(gaps <= allowed)
    count = int(wrong.reshape(len(wrong), -1).any(axis=1).sum())
    if count <= excused_rows:
        return None
    worst = np.where(wrong, gaps, 0).argmax()
    return (
        f"on {count:,} of {counted(len(ours), 'row')} the outputs differ, and onnxruntime gives "
        f"{theirs.flat[worst]:.6g} where sparsecli has {ours.flat[worst]:.6g}"
    )
