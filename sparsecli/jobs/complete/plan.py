"""The model for a tensor, and whether it can be fitted."""

import math

import numpy as np

from sparsecli.core.errors import InputError, counted
from sparsecli.formats.machine import require_memory
from sparsecli.formats.tensors import BYTES_PER_CELL, TensorFile
from sparsecli.options.complete import CompleteOptions
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.settings import Settings

# A list of cells gets a dense result up to this many cells, which then takes 500 MB.
DENSE_CELLS = 30_000_000
LEAST_PICTURE_SIDE, MOST_CHANNELS = 8, 16
# An array is taken for a colour picture from this side on, if next pixels correlate at least this much.
LEAST_GUESSED_SIDE, PICTURE_CORRELATION = 32, 0.6


def is_dense(tensor: TensorFile) -> bool:
    """Whether the result holds every cell."""
    return tensor.index is None or math.prod(tensor.shape) <= DENSE_CELLS


def choose_settings(tensor: TensorFile, cells: Cells, options: CompleteOptions) -> Settings:
    """Refuses what the model does not support, and what would not fit in memory."""
    model: str = options.model or "cp"
    if options.picture or (
        options.model in (None, "tt") and not options.needs_cp and _is_picture(tensor, cells)
    ):
        model = "picture"
        if (
            len(cells.shape) > 3
            or min(cells.shape[:2]) < LEAST_PICTURE_SIDE
            or sum(cells.shape[2:]) > MOST_CHANNELS
        ):
            raise InputError(
                f"{tensor.name} has the shape {cells.shape}. A picture needs {LEAST_PICTURE_SIDE} rows "
                f"and columns or more, and then at most {MOST_CHANNELS} channels. Use --model cp."
            )
    if cells.values.dtype.kind == "c":
        plain = model == "cp" and not options.nonnegative and options.transform in ("auto", "none")
        if not plain or options.refine == "always":
            raise InputError(
                f"{tensor.name} is complex, which needs --model cp "
                "without --nonnegative, --transform or --refine."
            )
    elif options.transform in ("sqrt", "log") and (lowest := np.nanmin(cells.values, initial=0)) < 0:
        raise InputError(
            f"--transform {options.transform} needs values of 0 or more, and {tensor.name} has {lowest:g}."
        )
    if not is_dense(tensor) and (model != "cp" or options.refine == "always"):
        raise InputError(
            f"{tensor.name} has {cells.size:,} cells. "
            f"Beyond {DENSE_CELLS:,}, only --model cp works, without --refine."
        )

    settings = Settings(
        model, options.prior, options.nonnegative, options.rank, options.max_rank, options.noise
    )
    if len(options.rank) not in (0, 1, needed := len(settings.full_ranks(cells.shape))):
        raise InputError(
            f"--rank has {len(options.rank)} numbers, and this model of {len(cells.shape)} modes takes "
            f"{counted(needed, 'rank')}."
        )
    needed_bytes = settings.memory(cells) + BYTES_PER_CELL * cells.size * is_dense(tensor)
    ranks = "×".join(map(str, settings.starting_ranks(cells)))
    require_memory(needed_bytes, f"Fitting {tensor.name} from rank {ranks} (--max-rank)")
    return settings


def _is_picture(tensor: TensorFile, cells: Cells) -> bool:
    shape = tensor.shape
    if tensor.is_picture:
        return min(shape[:2]) >= LEAST_PICTURE_SIDE
    if tensor.index is not None or shape[2:] != (3,) or min(shape[:2]) < LEAST_GUESSED_SIDE:
        return False
    values = np.abs(cells.dense()) / (np.nanmax(np.abs(cells.values), initial=0) or 1)
    steps = [np.diff(values, axis=axis) ** 2 / 2 for axis in (0, 1)]
    spread = np.nanvar(values)
    return cells.values.dtype.kind != "c" and all(
        np.nansum(step) < (1 - PICTURE_CORRELATION) * spread * np.isfinite(step).sum() for step in steps
    )
