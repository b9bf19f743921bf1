"""A regression as CSV: its predictions if it was given rows to predict, and else its coefficients."""

from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.result import Result
from sparsecli.formats.tables.export import write_csv
from sparsecli.jobs.context import Exporter


def export_csv(result: Result, path: Path) -> list[str]:
    """Complex values take two columns."""
    columns = _predictions(result) if result.metrics["new_rows"] else _coefficients(result)
    real: list[tuple[str, Array]] = []
    for name, values in columns:
        is_complex = values.dtype.kind == "c"
        real += (
            [(f"{name}_real", values.real), (f"{name}_imaginary", values.imag)]
            if is_complex
            else [(name, values)]
        )
    return write_csv(path, [name for name, _ in real], [[values for _, values in real]])


def _predictions(result: Result) -> list[tuple[str, Array]]:
    columns = [(str(result.metrics["row_name"]), result["row"][:])]
    columns += [(name, result[name][:]) for name in ("prediction", "prediction_std")]
    for place, level in enumerate(result["level"][:] if "level" in result else ()):
        columns += [(f"{side}_{level:g}", result[side][:, place]) for side in ("lower", "upper")]
    if "class" in result:
        probabilities = zip(result["class"][:], result["probability"][()].T, strict=True)
        columns += [(f"probability_{label}", values) for label, values in probabilities]
    return columns


def _coefficients(result: Result) -> list[tuple[str, Array]]:
    if len(result["coefficient"].shape) == 2:
        return _coefficients_by_class(result)
    last = {"feature": "(intercept)", "coefficient": result["intercept"][()], "coefficient_std": np.nan}
    return [(name, np.append(result[name][:], value)) for name, value in last.items()]


def _coefficients_by_class(result: Result) -> list[tuple[str, Array]]:
    names, classes = np.append(result["feature"][:], "(intercept)"), result["class"][:]
    coefficients = np.vstack([result["coefficient"][()], result["intercept"][()]])
    stds = np.vstack([result["coefficient_std"][()], np.full(len(classes), np.nan)])
    return [
        ("feature", np.tile(names, len(classes))),
        ("coefficient", coefficients.T.ravel()),
        ("coefficient_std", stds.T.ravel()),
        ("class", np.repeat(classes, len(names))),
    ]


EXPORTERS: dict[str, Exporter] = {".csv": export_csv}
