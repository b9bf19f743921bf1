"""Writes sales.csv, traffic.csv and shop*.csv beside this script. All are made up, from a fixed seed."""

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


def shop(random: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Daily units of five items for 60 weeks, the next four weeks' promotions, and the town's events."""
    days, past = pd.date_range("2024-11-04", periods=64 * 7), 60 * 7
    week = np.array([0.85, 0.8, 0.9, 1.0, 1.25, 1.45, 0.75])[days.day_of_week]
    fairs = pd.to_datetime(["2025-01-18", "2025-04-12", "2025-07-19", "2025-10-11", "2026-01-17"])
    fair = 1 + 0.8 * (days.isin(fairs) | days.isin(fairs + pd.Timedelta(days=1)))
    rates = {
        "coffee": 42.0,
        "descaler": 0.25,
        "filter papers": 3.0,
        "grinder, new": 1.2 * (days >= "2025-09-01"),
        "grinder, old": 1.5 * (days < "2025-09-01"),
    }
    tables = []
    for item, rate in rates.items():
        weekly = random.choice(["", "leaflet", "display"], 64, p=[0.8, 0.12, 0.08])
        weekly[61] = "display"
        promotion = np.repeat(weekly if item in ("coffee", "filter papers") else [""] * 64, 7)
        lift = np.select([promotion == "leaflet", promotion == "display"], [1.5, 2.2], 1)
        in_stock = ~((item == "coffee") & (days >= "2025-11-18") & (days <= "2025-11-22"))
        units = random.poisson(rate * week * fair * lift * random.gamma(60, 1 / 60, len(days))) * in_stock
        columns = {
            "day": days,
            "item": item,
            "units": units,
            "promotion": promotion,
            "in_stock": in_stock * 1,
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables)
    return {
        "shop": table[table["day"] < days[past]],
        "shop_plan": table.loc[table["day"] >= days[past], ["day", "item", "promotion"]],
        "shop_events": pd.DataFrame({"date": fairs, "name": "town fair", "before": 0, "after": 1}),
    }


def stores(random: np.random.Generator) -> pd.DataFrame:
    """Monthly units of two kinds of goods in seven stores, of which one is new."""
    months = pd.date_range("2021-10-01", "2025-09-01", freq="MS")
    seasons = {
        "garden": np.array([0.4, 0.5, 1.0, 1.6, 1.9, 1.6, 1.3, 1.1, 0.9, 0.7, 0.5, 0.5]),
        "toys": np.array([0.7, 0.7, 0.8, 0.9, 0.8, 0.8, 0.9, 0.8, 0.8, 1.0, 1.5, 2.3]),
    }
    regions = {"coast": ["Dover", "Hove", "Lyme"], "inland": ["Bath", "Derby", "Leeds", "York"]}
    growth, tables = np.exp(random.normal(0.003, 0.01, len(months)).cumsum()), []
    for region, towns in regions.items():
        for town in towns:
            for goods, season in seasons.items():
                rate = random.uniform(200, 600) * growth * season[months.month - 1]
                units = random.poisson(rate * random.gamma(200, 1 / 200, len(months)))
                columns = {"month": months, "region": region, "store": town, "goods": goods, "units": units}
                tables.append(pd.DataFrame(columns)[-5 if town == "Lyme" else 0 :])
    return pd.concat(tables)


if __name__ == "__main__":
    generator = np.random.default_rng(SEED)
    sales(generator).to_csv(Path(__file__).with_name("sales.csv"), index=False)
    traffic(generator).to_csv(Path(__file__).with_name("traffic.csv"), index=False)
    for name, table in shop(generator).items():
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False)
    stores(generator).to_csv(Path(__file__).with_name("stores.csv"), index=False)
