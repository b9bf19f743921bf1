"""Examples from a table."""

import dataclasses
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError, counted, listing
from sparsecli.formats.numbers import MISSING
from sparsecli.jobs.features import spelling_twins, table_features, table_of
from sparsecli.jobs.prune.examples import Examples, checked
from sparsecli.options.prune import PruneOptions


def read_examples(path: Path, options: PruneOptions) -> Examples:
    """Rows with a blank in any column that is used are left out, with a warning."""
    table = table_of(path, options)
    if options.target is None and options.network is None:
        names = listing((column.name for column in table.columns[::-1]), 12)
        raise InputError(
            f"name the column of {path} to predict with --target. From the last, it has {names}."
        )
    target = None if options.target is None else table.column(options.target, "--target")
    features = table_features(table, [] if target is None else [target])
    warnings, gaps = list(features.warnings), np.isnan(features.values)
    blank = {
        source.column: gaps[:, features.owners == n].any(axis=1) for n, source in enumerate(features.sources)
    }

    y = None
    if target is not None:
        y = table.numbers(target) if target.kind == "number" else np.array(target.cells)
        warnings += spelling_twins(target) if target.kind == "text" else []
        blank[target.name] = np.array([cell in MISSING for cell in target.cells])
    incomplete = np.any(list(blank.values()), axis=0)
    if incomplete.any():
        columns = listing(repr(name) for name, rows in blank.items() if rows.any())
        problem = f"{counted(int(incomplete.sum()), 'row')} with a blank in {columns}"
        if incomplete.mean() > 0.5:
            raise InputError(
                f"{path} has {problem}, which is most of them. Fill them in, or remove the column."
            )
        warnings.append(f"{problem} left out ({table.place(np.flatnonzero(incomplete))})")
    x = features.values[~incomplete]
    examples = checked(x, None if y is None else y[~incomplete], None, None, where=f" in {path}")
    notes = table.notes + features.notes
    return dataclasses.replace(examples, features=tuple(features.names), notes=notes, warnings=warnings)
