"""From a result file, just written or verified, to its exports and its plot."""

import importlib
import shutil
from pathlib import Path

from sparsecli.formats.results.files import open_result


def export(result_file: Path, extension: str, path: Path) -> list[str]:
    """Write the result to `path` in the format of `extension`, and return any warnings."""
    if extension == ".h5":
        shutil.copyfile(result_file, path)
        return []
    with open_result(result_file, verify=False) as result:
        job = importlib.import_module(f"sparsecli.jobs.{result.command}")
        return job.EXPORTERS[extension](result, path) or []


def plot(result_file: Path, extension: str, path: Path) -> None:
    """Draw the result to `path` in the format of `extension`."""
    from sparsecli.plots.labels import with_printable_labels
    from sparsecli.plots.style import house_style

    undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}
    with open_result(result_file, verify=False) as result, house_style():
        plots = importlib.import_module(f"sparsecli.plots.{result.command}")
        figure = plots.draw(with_printable_labels(result))
        figure.savefig(path, format=extension[1:], metadata=undated.get(extension))
