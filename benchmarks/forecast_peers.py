"""statsforecast on a long table, as a process of its own: MODEL TABLE PERIOD HORIZON OUTPUT."""

import sys

import pandas as pd
from statsforecast import StatsForecast, models

if __name__ == "__main__":
    name, table, period, horizon, output = sys.argv[1:]
    model = getattr(models, name)(season_length=int(period), alias="forecast")
    frequency = {"12": "MS", "4": "QS"}[period]
    history = pd.read_csv(table, parse_dates=["ds"])
    result = StatsForecast([model], frequency, n_jobs=1).forecast(df=history, h=int(horizon), level=[80, 95])
    result.columns = result.columns.str.replace("forecast-lo-", "lower_").str.replace(
        "forecast-hi-", "upper_"
    )
    result.rename(columns={"unique_id": "series"}).to_csv(output, index=False)
