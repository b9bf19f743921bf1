"""Filling a table's gaps.

1. Numbers, categories and the neighbouring rows become the features of one matrix of low rank.
2. For a column, the factors predict its gaps, and also its known rows as if they were gaps.
3. The errors in those rows teach a correction, and then the parameters of the column's likelihood.
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import OrderedMap, Progress, no_progress
from sparsecli.tensor.table.columns import TableColumn
from sparsecli.tensor.table.correction import corrections, hinges
from sparsecli.tensor.table.factor_analysis import FactorModel, fit_factors
from sparsecli.tensor.table.fills import ClassFill, NumberFill, class_fill, number_fill
from sparsecli.tensor.table.neighbours import RowOrder

# Parameters are learned from a sample of this many rows. More would gain little.
MAX_LEARNING_ROWS = 10_000
# A column's commonest categories enter the factors. Of all columns' others, this many enter the correction.
MAX_FACTOR_CATEGORIES, MAX_RARE_CATEGORIES = 6, 400
# The columns whose next and previous rows enter the factors, and the features that a correction may use.
MAX_LAGGED, MAX_INPUTS = 40, 60
# A feature goes missing with a column if it is this much likelier to be missing in the column's gaps.
MISSING_TOGETHER = 0.25
# Pieces of work. Each carries the whole table, so there are few.
MAX_PIECES = 8


@dataclass(frozen=True, eq=False)
class TableFeatures:
    """`matrix` [row, feature] is standardised. A feature comes from the column in `owners`."""

    columns: list[TableColumn]
    order: RowOrder
    matrix: Array
    owners: Array
    is_lag: Array
    ordered: list[int]
    """The columns that are like themselves in the next row."""

    @classmethod
    def of(cls, columns: list[TableColumn], order: RowOrder) -> "TableFeatures":
        """The commonest category has no feature, as the others imply it."""
        blocks = [
            _standardised(column.encoded(_by_frequency(column)[1 : MAX_FACTOR_CATEGORIES + 1]))
            for column in columns
        ]
        ordered = [number for number, block in enumerate(blocks) if order.is_followed_by(block[:, 0])]
        lagged = [number for number in ordered if columns[number].is_numeric][:MAX_LAGGED]
        owners = np.repeat(np.arange(len(columns)), [block.shape[1] for block in blocks])
        lags = [order.shifted(blocks[number][:, 0], step) for number in lagged for step in (-1, 1)]
        matrix = np.column_stack(blocks + lags)
        is_lag = np.arange(matrix.shape[1]) >= len(owners)
        return cls(columns, order, matrix, np.append(owners, np.repeat(lagged, 2)), is_lag, ordered)

    def first(self, column: int) -> int:
        """A column's first feature."""
        return int(np.argmax(self.owners == column))


@dataclass(frozen=True, eq=False)
class Imputation:
    """`fills` has an entry for each column that was asked for, with the gaps in the order of the rows."""

    features: TableFeatures
    model: FactorModel
    fills: dict[int, NumberFill | ClassFill]

    def draw(self, random: np.random.Generator) -> dict[int, Array]:
        """Values for all gaps. Those of one row vary together as the factors say."""
        columns, draws = self.features.columns, {}
        rows = np.flatnonzero(np.any([~columns[number].observed for number in self.fills], axis=0))
        deviations = self.model.deviations(self.features.matrix[rows], random)
        for number, fill in self.fills.items():
            column = columns[number]
            own = deviations[~column.observed[rows], self.features.first(number)]
            if column.kind == "binary" and _by_frequency(column)[1] == 0:
                own = -own
            # The column's level is itself an estimate, whose error all its gaps share.
            draws[number] = fill.draw(own + random.normal() / np.sqrt(column.observed.sum()), random)
        return draws


@dataclass(frozen=True, eq=False)
class ColumnPiece:
    """Some columns to fill."""

    features: TableFeatures
    model: FactorModel
    numbers: list[int]
    seed: int


def impute(
    columns: list[TableColumn],
    order: RowOrder,
    wanted: list[int],
    *,
    seed: int = 0,
    map_pieces: OrderedMap = map,
    progress: Progress = no_progress,
) -> Imputation:
    """Fill the `wanted` columns, which all have gaps, from all columns."""
    random, features = np.random.default_rng(seed), TableFeatures.of(columns, order)
    model = fit_factors(features.matrix[_sample(np.arange(len(order.series)), random)], random)
    shares = [wanted[start::MAX_PIECES] for start in range(min(len(wanted), MAX_PIECES))]
    fills: dict[int, NumberFill | ClassFill] = {}
    for filled in map_pieces(_fill_columns, (ColumnPiece(features, model, share, seed) for share in shares)):
        fills |= filled
        progress(len(fills), len(wanted))
    return Imputation(features, model, dict(sorted(fills.items())))


def _fill_columns(piece: ColumnPiece) -> dict[int, NumberFill | ClassFill]:
    return {number: _fill(piece.features, piece.model, number, piece.seed) for number in piece.numbers}


def _fill(features: TableFeatures, model: FactorModel, number: int, seed: int) -> NumberFill | ClassFill:
    column, random = features.columns[number], np.random.default_rng([seed, number])
    known, gaps = _sample(np.flatnonzero(column.observed), random), np.flatnonzero(~column.observed)
    rows, own = np.append(known, gaps), (features.owners == number) & ~features.is_lag
    # Each known row borrows the circumstances of a gap: what else is missing, and how long the gap is.
    donors = np.append(random.choice(gaps, len(known)), gaps)
    matrix = features.matrix[rows]
    missing = np.isnan(matrix)
    together = missing[len(known) :].mean(axis=0) - missing[: len(known)].mean(axis=0) > MISSING_TOGETHER
    matrix[own | (np.isnan(features.matrix[donors]) & together)] = np.nan
    filled, variance = model.filled(matrix, features.first(number))

    targets = column.encoded(np.arange(0 if column.is_numeric else len(column.frequencies)))[known]
    scores = filled[:, own]
    if not column.is_numeric:
        scores = _class_scores(column, scores)
    covariance = np.abs(model.loadings[own] @ model.loadings.T).max(axis=0) + own
    inputs = np.argsort(-covariance, kind="stable")[:MAX_INPUTS]
    groups = [filled[:, inputs], *_rare_categories(features, number, rows, donors, together)]
    traits = [np.log(variance), scores[:, 0], np.abs(scores[:, 0])]
    if number in features.ordered or features.order.series[-1] != features.order.series[0]:
        reaches = features.order.reaches(column.observed)[:, donors]
        groups.append(_neighbours(features, model, number, rows, matrix, reaches))
        traits.append(np.log(reaches.min(axis=0)))
    groups.append(hinges(filled[:, inputs], covariance[inputs] + 0.05, len(known), random))
    weights = variance[: len(known)] ** -0.5
    scores = scores + corrections(groups, targets - scores[: len(known)], weights)

    if not column.is_numeric:
        return class_fill(column.values[known].astype(int), scores, column.frequencies)
    traits += [scores[:, 0], np.abs(scores[:, 0])]
    return number_fill(column, column.values[known], scores[:, 0], np.transpose(traits))


def _class_scores(column: TableColumn, standardised: Array) -> Array:
    """[row, class]: the factors' estimate of each indicator. The other classes share what is left."""
    shares = column.frequencies / column.frequencies.sum()
    codes = _by_frequency(column)[1 : MAX_FACTOR_CATEGORIES + 1]
    modelled = shares[codes] + standardised * np.sqrt(shares * (1 - shares))[codes]
    shares[codes] = 0
    scores = np.outer(1 - modelled.sum(axis=1), shares / shares.sum())
    scores[:, codes] = modelled
    return scores


def _rare_categories(
    features: TableFeatures, number: int, rows: Array, donors: Array, together: Array
) -> list[Array]:
    """For each other column of many categories, their indicators."""
    many = [
        (other, column)
        for other, column in enumerate(features.columns)
        if other != number and len(_by_frequency(column)) > MAX_FACTOR_CATEGORIES + 1
    ]
    groups = []
    for other, column in many:
        codes = _by_frequency(column)[: MAX_RARE_CATEGORIES // len(many)]
        seen = column.observed[rows] & (column.observed[donors] | ~together[features.first(other)])
        shares = column.frequencies[codes] / column.frequencies.sum()
        groups.append(np.where(seen[:, None], column.values[rows, None] == codes, shares))
    return groups


def _neighbours(
    features: TableFeatures, model: FactorModel, number: int, rows: Array, matrix: Array, reaches: Array
) -> Array:
    """Averages of a column around the `rows`, and of what the other columns leave unexplained there.

    `matrix` is what may be seen of those rows themselves.
    """
    order, mine = features.order, features.owners == number
    own = np.flatnonzero(mine & ~features.is_lag)
    around, here = (
        model.filled(np.where(mine, np.nan, part), own[0])[0][:, own] for part in (features.matrix, matrix)
    )
    parts = [here]
    for values in (*features.matrix[:, own].T, *(features.matrix[:, own] - around).T):
        parts += [
            np.nan_to_num(order.interpolated(values, rows, reaches)),
            order.averages(values, rows, reaches),
        ]
    return np.column_stack(parts)


def _by_frequency(column: TableColumn) -> Array:
    return np.arange(0) if column.is_numeric else np.argsort(-column.frequencies, kind="stable")


def _standardised(block: Array) -> Array:
    return np.asarray((block - np.nanmean(block, axis=0)) / np.maximum(np.nanstd(block, axis=0), 1e-9))


def _sample(rows: Array, random: np.random.Generator) -> Array:
    return rows if len(rows) <= MAX_LEARNING_ROWS else np.sort(random.choice(rows, MAX_LEARNING_ROWS, False))
