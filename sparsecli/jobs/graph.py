"""`sparsecli graph`: a table becomes a precision matrix and its edges."""

import itertools
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError, counted, listing
from sparsecli.core.progress import Progress
from sparsecli.core.result import Datasets, Report, Result, Scalar
from sparsecli.formats.array_files import is_array_file, open_arrays
from sparsecli.formats.csv_export import write_csv
from sparsecli.formats.machine import require_memory
from sparsecli.formats.table import Table
from sparsecli.jobs.context import Exporter, JobContext
from sparsecli.jobs.features import Features, table_features, table_of
from sparsecli.jobs.matrices import LEAST_ROWS, array_features, scaling_notes, stored_matrix
from sparsecli.linear.operators import Array
from sparsecli.options.graph import GraphOptions
from sparsecli.regression.graph import drawn_into_gaps, graphical_lasso, neighbourhoods
from sparsecli.regression.methods import method_named
from sparsecli.regression.standardise import standardised

# Time grows with the cube of this number.
MOST_VARIABLES = 5000
SHOWN_EDGES = 10
# A column that the others explain but for this share of its variance is computed from them.
DETERMINED = 1e-6


def run(source: Path, options: GraphOptions, context: JobContext) -> Report:
    """Find the graph of the columns in a file."""
    if is_array_file(source):
        if options.ignore:
            raise InputError(f"--ignore names a column of a table, and {source} holds arrays.")
        with open_arrays(source) as file:
            features = array_features(*stored_matrix(file, "x", "X"))
            features.notes.extend(file.notes)
    else:
        features = table_variables(table_of(source, options), options)
    datasets, report = graph_of(str(source), features, options, context.progress)
    context.writer.put_all(datasets)
    return report


def table_variables(table: Table, options: GraphOptions) -> Features:
    """The columns of numbers, and those of two categories."""
    ignored = [table.column(name, "--ignore") for name in options.ignore]
    varying = (c for c in table.columns if len(c.distinct) > 1 and c not in ignored and c.kind == "number")
    # One more may be the rows' numbers.
    if next(itertools.islice(varying, MOST_VARIABLES + 1, None), None):
        raise InputError(
            f"{table.name} has {len(table.columns):,} columns. A graph needs 2 to {MOST_VARIABLES:,} columns."
        )
    features = table_features(table, ignored, max_categories=2)
    features.notes[:0] = table.notes
    features.warnings[:0] = table.warnings
    return features


def graph_of(
    name: str, features: Features, options: GraphOptions, progress: Progress
) -> tuple[Datasets, Report]:
    """A column that was left out keeps its place in the result, without an edge."""
    names, values = features.names, features.values[~np.isnan(features.values).all(axis=1)]
    gaps = np.isnan(values)
    rows = len(gaps)
    if values.dtype.kind == "c":
        raise InputError(f"{name} is complex, and a graph needs real numbers.")
    if not rows:
        raise InputError(f"{name} is NaN throughout.")
    x, scaling = standardised(values)
    if rows < LEAST_ROWS or not 2 <= x.shape[1] <= MOST_VARIABLES:
        raise InputError(
            f"{name} has {counted(rows, 'row')} and {counted(x.shape[1], 'column')} of numbers that vary. "
            f"A graph needs {LEAST_ROWS} rows or more, and 2 to {MOST_VARIABLES:,} columns."
        )
    require_memory(16.0 * len(names) ** 2, f"The precision matrix of the {len(names):,} columns of {name}")
    scales = scaling.scales
    if gaps[:, scaling.used].any():
        x, again = standardised(drawn_into_gaps(x, gaps[:, scaling.used], options.seed))
        scales = scales * again.scales
    if options.method == "glasso":
        graph = graphical_lasso(x, options.penalty, progress)
    else:
        graph = neighbourhoods(x, method_named(options.solver or "ard"), options.seed, progress)

    precision = np.zeros((len(names), len(names)))
    precision[np.ix_(scaling.used, scaling.used)] = graph.precision / np.outer(scales, scales)
    ends, roots = np.argwhere(np.triu(graph.precision, 1)), np.sqrt(graph.precision.diagonal())
    partial = -graph.precision[tuple(ends.T)] / roots[ends].prod(axis=1)
    order = np.argsort(-np.abs(partial), kind="stable")
    edges, partial = scaling.used[ends[order]], partial[order]
    datasets: Datasets = {
        "feature": (np.array(names), ("feature",)),
        "other_feature": (np.array(names), ("other_feature",)),
        "precision": (precision, ("feature", "other_feature")),
        "edges": (edges, ("edge", "end")),
        "partial_correlation": (partial, ("edge",)),
    }

    metrics: dict[str, Scalar] = {"method": options.method, "edges": len(edges), "converged": graph.converged}
    how = f"neighbourhoods from {options.solver or 'ard'}"
    if graph.penalty is not None:
        metrics["penalty"], how = graph.penalty, f"the graphical Lasso with penalty {graph.penalty:.3g}"
    learned = [f"{counted(len(edges), 'edge')}, by {how}"]
    if len(alone := np.setdiff1d(scaling.used, edges)):
        learned.append(f"without an edge: {listing(names[n] for n in alone)}")
    warnings = features.warnings + ["The fit had not converged, so its values are approximate."] * (
        not graph.converged
    )
    if len(computed := scaling.used[_determined(x)]):
        warnings.append(
            f"One of {listing(names[n] for n in computed)} is computed from the others, "
            "which hides their other edges. Leave it out with --ignore."
        )
    read = [f"{counted(rows, 'row')}, {counted(len(names), 'variable')}"]
    if empty := len(features.values) - rows:
        read.append(f"{counted(empty, 'row')} without a value left out")
    assumed = features.notes + scaling_notes(names, gaps, scaling, "draws given the other columns")
    return datasets, Report(read, assumed, learned, warnings, _strongest(names, edges, partial), metrics)


def export_csv(result: Result, path: Path) -> list[str]:
    """One row for each edge, from the strongest."""
    ends = result["feature"][:][result["edges"][()]]
    return write_csv(
        path, ["from", "to", "partial_correlation"], [[*ends.T, result["partial_correlation"][()]]]
    )


def _determined(x: Array) -> Array:
    """Which columns take part in a linear identity. With few rows, chance would give some."""
    if len(x) < 2 * x.shape[1]:
        return np.zeros(x.shape[1], bool)
    values, vectors = np.linalg.eigh(x.T @ x / len(x))
    return np.asarray(np.linalg.norm(vectors[:, values < DETERMINED], axis=1) > 0.1)


def _strongest(names: list[str], edges: Array, partial: Array) -> list[list[str]]:
    rows = [
        [f"{names[first]:.30}", f"{names[second]:.30}", f"{value:+.2f}"]
        for (first, second), value in zip(edges[:SHOWN_EDGES], partial, strict=False)
    ]
    return [["from", "to", "partial correlation"], *rows] if rows else []


EXPORTERS: dict[str, Exporter] = {".csv": export_csv}
