"""A peer's deciles for a long table, as a process of its own: MODEL TABLE HORIZON PERIOD OUTPUT."""

import sys

import pandas as pd

LEVELS = [20, 40, 60, 80]


def statistical(name: str, past: pd.DataFrame, horizon: int, period: int) -> pd.DataFrame:
    """Neither model takes regressors. IMAPA has no intervals of its own, so they are conformal."""
    from statsforecast import StatsForecast, models
    from statsforecast.utils import ConformalIntervals

    past = past[["unique_id", "ds", "y"]]
    if name == "IMAPA":
        lengths = past.groupby("unique_id")["y"].transform("size")
        past = past[lengths > 3 * horizon]
        windows = min(20, (lengths[lengths > 3 * horizon].min() - 1) // horizon - 1)
        model = models.IMAPA(alias="forecast", prediction_intervals=ConformalIntervals(windows, horizon))
    else:
        model = models.AutoETS(season_length=period, alias="forecast")
    result = StatsForecast([model], {7: "D", 12: "MS"}[period], n_jobs=1).forecast(
        df=past, h=horizon, level=LEVELS
    )
    result.columns = result.columns.str.replace("forecast-lo-", "lower_").str.replace(
        "forecast-hi-", "upper_"
    )
    return result


def chronos(past: pd.DataFrame, future: pd.DataFrame, horizon: int) -> pd.DataFrame:
    from chronos import Chronos2Pipeline

    names = {0.5: "forecast"}
    for level in LEVELS:
        names |= {(100 - level) / 200: f"lower_{level}", (100 + level) / 200: f"upper_{level}"}
    result = Chronos2Pipeline.from_pretrained("amazon/chronos-2").predict_df(
        past,
        future_df=future.drop(columns="y") if len(future) else None,
        prediction_length=horizon,
        quantile_levels=sorted(names),
        id_column="unique_id",
        timestamp_column="ds",
        target="y",
    )
    return result.rename(columns={str(probability): name for probability, name in names.items()})


if __name__ == "__main__":
    name, path, horizon, period, output = sys.argv[1:]
    table = pd.read_csv(path, parse_dates=["ds"])
    past, future = table[table["y"].notna()], table[table["y"].isna()]
    if name == "Chronos-2":
        result = chronos(past, future, int(horizon))
    else:
        result = statistical(name, past, int(horizon), int(period))
    numbers = result.select_dtypes("number").columns
    result[numbers] = result[numbers].clip(lower=0)
    result.rename(columns={"unique_id": "series", "ds": "time"}).to_csv(output, index=False)
