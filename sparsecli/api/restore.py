"""`sparsecli.restore`."""

import functools
from collections.abc import Sequence

from numpy.typing import ArrayLike

from sparsecli.api.arguments import with_nan, with_zeros
from sparsecli.api.calls import solved
from sparsecli.core.errors import InputError
from sparsecli.core.result import Result
from sparsecli.formats.pictures.files import Picture
from sparsecli.jobs.restore.read import NamedPicture, PictureInputs
from sparsecli.jobs.restore.solve import restore_picture
from sparsecli.options.restore import RestoreOptions


def restore(
    image: ArrayLike,
    *,
    blur: ArrayLike | str | None = None,
    blur_size: int = 15,
    mask: ArrayLike | None = None,
    upscale: int = 1,
    frame: Sequence[ArrayLike] = (),
    prior: str = "mixture",
    noise: float | None = None,
    uncertainty: bool = False,
    reference: ArrayLike | None = None,
    seed: int = 0,
    workers: int = 1,
) -> Result:
    """Restore an array [row, column] or [row, column, channel], as `sparsecli restore` does.

    The keywords are the command's flags, with arrays in place of files: `blur` is a small array or "blind",
    `mask` is true where measured, and `frame` lists further frames. The result holds the datasets of a
    result file, such as `result["image"]`. Raises `ValueError` for wrong input.
    """
    if isinstance(blur, str) and blur != "blind":
        raise InputError(f"blur: must be an array or 'blind', not '{blur}'.")
    options = RestoreOptions.from_values(
        {
            "blur": blur if isinstance(blur, str) else None,
            "blur_size": blur_size,
            "upscale": upscale,
            "prior": prior,
            "noise": noise,
            "uncertainty": uncertainty,
            "seed": seed,
            "workers": workers,
        }
    )
    inputs = PictureInputs(
        [_named("The image", image), *(_named(f"Frame {n}", other) for n, other in enumerate(frame, 1))],
        None if mask is None else with_zeros(mask),
        None if blur is None or isinstance(blur, str) else _named("The blur", blur),
        None if reference is None else _named("The reference", reference),
    )
    return solved(options, functools.partial(restore_picture, inputs, options))


def _named(name: str, values: ArrayLike) -> NamedPicture:
    return NamedPicture(name, Picture(with_nan(values), "array"))
