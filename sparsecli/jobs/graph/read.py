"""The variables of a graph, from a table or an array."""

import itertools
from pathlib import Path

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.files import is_array_file, open_arrays
from sparsecli.formats.arrays.matrices import array_features, stored_matrix
from sparsecli.formats.tables.features import Features, table_features
from sparsecli.formats.tables.table import Table
from sparsecli.jobs.tables import table_of
from sparsecli.options.graph import GraphOptions

# Time grows with the cube of this number.
MAX_VARIABLES = 5000


def read_variables(source: Path, options: GraphOptions) -> Features:
    """The columns of a table, or of the array `x`."""
    if is_array_file(source):
        if options.ignore:
            raise InputError(f"--ignore names a column of a table, and {source} holds arrays.")
        with open_arrays(source) as file:
            features = array_features(*stored_matrix(file, "x", "X"))
            features.notes.extend(file.notes)
    else:
        features = table_variables(table_of(source, options), options)
    return features


def table_variables(table: Table, options: GraphOptions) -> Features:
    """The columns of numbers, and those of two categories."""
    ignored = [table.column(name, "--ignore") for name in options.ignore]
    varying = (c for c in table.columns if len(c.distinct) > 1 and c not in ignored and c.kind == "number")
    # One more may be the rows' numbers.
    if next(itertools.islice(varying, MAX_VARIABLES + 1, None), None):
        raise InputError(
            f"{table.name} has {len(table.columns):,} columns. A graph needs 2 to {MAX_VARIABLES:,} columns."
        )
    features = table_features(table, ignored, max_categories=2)
    features.notes[:0] = table.notes
    features.warnings[:0] = table.warnings
    return features
