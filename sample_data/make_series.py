"""Writes sales.csv and traffic.csv beside this script. Both are made up, from a fixed seed."""

from pathlib import Path

import numpy as np
import pandas as pd

SEED = 2024


def sales(random: np.random.Generator) -> pd.DataFrame:
    """Eight years of monthly units for four products, as a long table."""
    months = pd.date_range("2018-01-01", "2025-12-01", freq="MS")
    years, month = np.arange(len(months)) / 12, months.month.to_numpy()

    def peak(around: int, width: float) -> np.ndarray:
        return np.exp((np.cos(2 * np.pi * (month - around) / 12) - 1) / width)

    expected = {
        "coffee": 1800 * 1.05**years * (1 + 0.12 * peak(1, 0.6) + 0.25 * (month == 12)),
        "ice cream": 400 * 1.08**years * (1 + 2.2 * peak(7, 0.45)),
        # A new supplier lifted sales for good.
        "oat milk": (500 + 25 * years + 420 * (months >= "2023-03-01")) * (1 + 0.08 * peak(1, 0.3)),
        # One bulk order in May 2022.
        "tea": 950 * 0.98**years * (1 + 0.45 * peak(12, 0.7)) + 900 * (months == "2022-05-01"),
    }
    tables = []
    for product, level in expected.items():
        drift = np.cumsum(random.normal(0, 0.008, len(months)))
        units = np.rint(level * np.exp(drift + random.normal(0, 0.03, len(months)))).astype(int)
        tables.append(pd.DataFrame({"month": months, "product": product, "units": units}))
    return pd.concat(tables).sort_values(["month", "product"])


def traffic(random: np.random.Generator) -> pd.DataFrame:
    """Six weeks of vehicles per hour, with rush hours on weekdays and one outage of the counter."""
    hours = pd.date_range("2025-09-01", periods=6 * 168, freq="h")
    hour = hours.hour.to_numpy()

    def bump(around: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((hour - around) / width) ** 2)

    weekday = 620 * bump(8, 1.2) + 700 * bump(17, 1.7) + 380 * bump(13, 4)
    expected = 35 + np.where(hours.day_of_week < 5, weekday, 520 * bump(14, 3.8))
    weather = np.convolve(random.normal(0, 0.02, len(hours)), 0.95 ** np.arange(100))[: len(hours)]
    table = pd.DataFrame({"time": hours, "vehicles": random.poisson(expected * np.exp(weather))})
    return table.drop(range(850, 861))


if __name__ == "__main__":
    generator = np.random.default_rng(SEED)
    sales(generator).to_csv(Path(__file__).with_name("sales.csv"), index=False)
    traffic(generator).to_csv(Path(__file__).with_name("traffic.csv"), index=False)
