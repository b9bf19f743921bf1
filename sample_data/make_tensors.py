"""Writes sensors.csv and mail.csv: python sample_data/make_tensors.py."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent


def sensors(random: np.random.Generator) -> pd.DataFrame:
    """Hourly loads of twelve meters over three weeks: offices, homes and a base load, with outages."""
    hours, days = np.arange(24), pd.date_range("2025-03-03", periods=21)
    weekend = days.day_of_week >= 5
    profiles = [np.exp(-(((hours - 12) / 4) ** 4)), np.exp(-(((hours - 19.5) / 2.5) ** 2)), np.ones(24)]
    rhythms = [np.where(weekend, 0.1, 1), np.where(weekend, 1.4, 0.9), np.linspace(0.7, 0.4, len(days))]
    load = np.einsum("mr,rd,rh->mdh", random.gamma(2, 10, (12, 3)), rhythms, profiles)
    load += random.normal(0, 1, load.shape)
    measured = (random.random(load.shape) > 0.15) & (random.random((*load.shape[:2], 1)) > 0.1)
    labels = [[f"M{n + 1}" for n in range(12)], days.strftime("%Y-%m-%d"), hours]
    index = pd.MultiIndex.from_product(labels, names=["meter", "day", "hour"])
    return pd.DataFrame({"kw": load.ravel().round(1)}, index)[measured.ravel()]


def mail(random: np.random.Generator) -> pd.DataFrame:
    """Messages between thirty mailboxes. Three teams write among themselves, each in its own months."""
    team = np.repeat(np.eye(3), 10, axis=0) * random.uniform(0.5, 1.5, (30, 1))
    busy = np.exp(-(((np.arange(12)[:, None] - [2, 6, 9]) / 2.5) ** 2))
    counts = random.poisson(0.02 + 6 * np.einsum("sr,tr,mr->stm", team, team, busy))
    names = [f"{name}{n + 1}" for name in ("legal", "sales", "lab") for n in range(10)]
    months = [f"2025-{month + 1:02}" for month in range(12)]
    index = pd.MultiIndex.from_product([names, names, months], names=["sender", "recipient", "month"])
    return pd.DataFrame({"messages": counts.ravel()}, index)[counts.ravel() > 0]


if __name__ == "__main__":
    sensors(np.random.default_rng(0)).to_csv(FOLDER / "sensors.csv")
    mail(np.random.default_rng(0)).to_csv(FOLDER / "mail.csv")
