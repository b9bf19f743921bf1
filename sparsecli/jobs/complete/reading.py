"""The files of a completion: the tensor, its mask, and the cells to predict."""

from pathlib import Path

from sparsecli.core.errors import InputError
from sparsecli.formats.array_files import is_array_file
from sparsecli.formats.cell_tables import table_cells, table_tensor
from sparsecli.formats.frostt import is_frostt, read_frostt, read_frostt_cells
from sparsecli.formats.pictures import is_picture
from sparsecli.formats.tensors import TensorFile, read_array_tensor, read_picture_tensor
from sparsecli.jobs.features import table_of
from sparsecli.options.complete import CompleteOptions
from sparsecli.tensor.cells import Array


def read_tensor(path: Path, options: CompleteOptions) -> TensorFile:
    """Read a file of any kind, and refuse the flags that are for another kind."""
    if is_picture(path):
        tensor = read_picture_tensor(path)
    elif is_frostt(path):
        tensor = read_frostt(path, options.encoding)
    elif is_array_file(path):
        tensor = read_array_tensor(path, options.dataset)
    else:
        table = table_of(path, options)
        tensor = table_tensor(table, options.index, options.value, counting=options.aggregate == "count")
    unfit = ["mask", "picture", "dataset"] if tensor.index is not None else ["aggregate", "absent"]
    for name in unfit + ["index", "value"] * (tensor.format != "table"):
        if getattr(options, name):
            raise InputError(f"--{name} does not apply to {path}, which is read as {tensor.format}.")
    return tensor


def read_wanted_cells(path: Path, tensor: TensorFile, options: CompleteOptions) -> Array:
    """The positions [mode, cell] that a file lists."""
    if is_frostt(path):
        return read_frostt_cells(path, options.encoding, tensor.shape)
    return table_cells(table_of(path, options, is_input=False), tensor.modes)
