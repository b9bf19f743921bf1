"""A restored picture as an array or a picture file."""

from sparsecli.formats.arrays.export import write_npy
from sparsecli.formats.pictures.export import picture_exporters
from sparsecli.jobs.context import Exporter

EXPORTERS: dict[str, Exporter] = {
    ".npy": lambda result, path: write_npy(result["image"], path),
    **picture_exporters("image"),
}
