"""A peer's forecast as a process of its own, saved as a pickle: MODEL TABLE HORIZON STEP PERIOD OUTPUT."""

import sys

import numpy as np
import pandas as pd

LEVELS = (20, 40, 60, 80)
DECILES = [number / 10 for number in range(1, 10)]


def chronos(table: pd.DataFrame, horizon: int, *, cross_learning: bool) -> np.ndarray:
    """[series, step, decile]. With cross-learning, the series of a batch of 100 attend to each other."""
    from chronos import Chronos2Pipeline

    result = Chronos2Pipeline.from_pretrained("amazon/chronos-2").predict_df(
        table,
        prediction_length=horizon,
        quantile_levels=DECILES,
        id_column="unique_id",
        timestamp_column="ds",
        target="y",
        batch_size=100,
        cross_learning=cross_learning,
    )
    return result[list(map(str, DECILES))].to_numpy().reshape(-1, horizon, len(DECILES))


def statistical(name: str, table: pd.DataFrame, horizon: int, step: str, period: int) -> np.ndarray:
    """[series, step, decile]. These models take no gaps, so those are interpolated."""
    from statsforecast import StatsForecast, models

    table["y"] = table.groupby("unique_id")["y"].transform(pd.Series.interpolate)
    model = getattr(models, name)(season_length=period, alias="m")
    result = StatsForecast([model], step).forecast(df=table, h=horizon, level=list(LEVELS))
    columns = [*(f"m-lo-{level}" for level in LEVELS[::-1]), "m", *(f"m-hi-{level}" for level in LEVELS)]
    return result[columns].to_numpy().reshape(-1, horizon, len(DECILES))


def min_trace(table: pd.DataFrame, horizon: int, step: str, period: int) -> pd.DataFrame:
    """AutoETS for every level of the tourism table, as it is and reconciled by each form of MinT."""
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTrace
    from hierarchicalforecast.utils import aggregate
    from statsforecast import StatsForecast, models

    places = [[], ["State"], ["State", "Region"]]
    levels = [["Total", *place, *purpose] for purpose in ([], ["Purpose"]) for place in places]
    history, sums, tags = aggregate(table.assign(Total="Total"), levels)
    engine = StatsForecast([models.AutoETS(season_length=period)], step)
    base = engine.forecast(df=history, h=horizon, fitted=True)
    methods = [MinTrace(method) for method in ("ols", "wls_var", "mint_shrink")]
    return HierarchicalReconciliation(methods).reconcile(
        Y_hat_df=base, Y_df=engine.forecast_fitted_values(), S_df=sums, tags=tags
    )


if __name__ == "__main__":
    name, path, horizon, step, period, output = sys.argv[1:]
    table = pd.read_csv(path, parse_dates=["ds"])
    if name == "MinT":
        min_trace(table, int(horizon), step, int(period)).to_pickle(output)
    elif name.startswith("Chronos-2"):
        pd.to_pickle(chronos(table, int(horizon), cross_learning=name != "Chronos-2"), output)
    else:
        pd.to_pickle(statistical(name, table, int(horizon), step, int(period)), output)
