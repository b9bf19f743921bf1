"""Series in, forecasts out, in pieces that depend on the series alone."""

import itertools
from collections.abc import Iterable, Iterator

from sparsecli.core.progress import OrderedMap
from sparsecli.gp.continuous import MAX_WINDOW
from sparsecli.gp.forecast import forecast_series
from sparsecli.gp.series import Forecast, ForecastSettings, Series

# The work in one piece, in points of short series. More saves on hand-overs; less spreads better.
_PIECE_WORK = 48_000
# Beyond this length a series' quadratic cost outweighs its linear one.
_QUADRATIC_FROM = 400
# It keeps a piece's sample paths to a few dozen megabytes.
_DRAWS_PER_POINT = 100


Batch = tuple[Iterable[Series], ForecastSettings]


def forecast_in_pieces(batches: Iterable[Batch], ordered_map: OrderedMap) -> Iterator[Forecast]:
    """The forecasts in the order of the series."""
    pieces = ((piece, settings) for series, settings in batches for piece in _pieces(series, settings))
    return itertools.chain.from_iterable(ordered_map(_forecast_piece, pieces))


def _forecast_piece(piece: tuple[list[Series], ForecastSettings]) -> list[Forecast]:
    return forecast_series(*piece)


def work(length: int, horizon: int) -> float:
    """What a series of this length costs, in points of short series."""
    size = min(length, MAX_WINDOW)
    return float((size + horizon) * max(1, size / _QUADRATIC_FROM) ** 1.5)


def _pieces(series: Iterable[Series], settings: ForecastSettings) -> Iterator[list[Series]]:
    # The published kernels cost many times as much.
    budget = _PIECE_WORK if settings.kernel == "auto" else _PIECE_WORK / 30
    piece: list[Series] = []
    done = 0.0
    for one in series:
        piece.append(one)
        done += (
            work(len(one.values), settings.horizon) + settings.samples * settings.horizon / _DRAWS_PER_POINT
        )
        if done >= budget:
            yield piece
            piece, done = [], 0.0
    if piece:
        yield piece
