"""From the variables to a precision matrix and its edges."""

from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted
from sparsecli.core.progress import Progress
from sparsecli.core.result import Datasets, Report
from sparsecli.formats.arrays.matrices import MIN_ROWS
from sparsecli.formats.machine import require_memory
from sparsecli.formats.tables.features import Features
from sparsecli.jobs.context import JobContext
from sparsecli.jobs.graph.read import MAX_VARIABLES, read_variables
from sparsecli.jobs.graph.report import GraphFindings, summarise
from sparsecli.options.graph import GraphOptions
from sparsecli.regression.edge_probability import edge_probabilities
from sparsecli.regression.graph import determined_columns, drawn_into_gaps, graphical_lasso, neighbourhoods
from sparsecli.regression.methods import method_named
from sparsecli.regression.ranks import normal_scores, skewed_columns
from sparsecli.regression.standardise import standardised


def run(source: Path, options: GraphOptions, context: JobContext) -> Report:
    """Find the graph of the columns in a file."""
    datasets, report = graph_of(str(source), read_variables(source, options), options, context.progress)
    context.writer.put_all(datasets)
    return report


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
    if rows < MIN_ROWS or not 2 <= x.shape[1] <= MAX_VARIABLES:
        raise InputError(
            f"{name} has {counted(rows, 'row')} and {counted(x.shape[1], 'column')} of numbers that vary. "
            f"A graph needs {MIN_ROWS} rows or more, and 2 to {MAX_VARIABLES:,} columns."
        )
    require_memory(16.0 * len(names) ** 2, f"The precision matrix of the {len(names):,} columns of {name}")
    scales, own_gaps = scaling.scales, gaps[:, scaling.used]
    # Ranks hide a sum of columns, and reveal a column that is a rising function of another.
    is_computed = determined_columns(x)
    ranked = _rank(x, own_gaps, options.transform)
    if len(ranked):
        is_computed |= determined_columns(x)
    if own_gaps.any():
        x = drawn_into_gaps(x, own_gaps, options.seed)
        x, scales = (x - x.mean(axis=0)) / x.std(axis=0), scales * x.std(axis=0)
    if options.method == "glasso":
        graph = graphical_lasso(x, options.penalty, progress)
    else:
        graph = neighbourhoods(x, method_named(options.solver or "ard"), options.seed, progress)

    precision = np.zeros((len(names), len(names)))
    precision[np.ix_(scaling.used, scaling.used)] = graph.precision / np.outer(scales, scales)
    ends, partial = graph.edges()
    edges = scaling.used[ends]
    datasets: Datasets = {
        "feature": (np.array(names), ("feature",)),
        "other_feature": (np.array(names), ("other_feature",)),
        "precision": (precision, ("feature", "other_feature")),
        "edges": (edges, ("edge", "end")),
        "partial_correlation": (partial, ("edge",)),
        "edge_probability": (edge_probabilities(x, ends), ("edge",)),
    }
    findings = GraphFindings(
        graph, datasets["edge_probability"][0], scaling.used[ranked], scaling.used[is_computed]
    )
    return datasets, summarise(features, options, findings, scaling, gaps)


def _rank(x: Array, gaps: Array, transform: str) -> Array:
    """Replace columns by their normal scores, at the same scale, and return their numbers."""
    if transform == "none":
        return np.zeros(0, int)
    values = np.where(gaps, np.nan, x)
    ranked = np.arange(x.shape[1]) if transform == "rank" else np.flatnonzero(skewed_columns(values))
    for column in ranked:
        x[:, column] = np.nan_to_num(normal_scores(values[:, column])) * np.sqrt(
            np.nanmean(values[:, column] ** 2)
        )
    return ranked
