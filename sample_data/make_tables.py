"""Writes flats.csv, new_flats.csv, plant.csv and echo.h5: python sample_data/make_tables.py."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy.linalg import toeplitz

FOLDER = Path(__file__).parent


def flats(random: np.random.Generator, count: int = 210) -> pd.DataFrame:
    """The rent depends on five columns. Thirty survey answers tell nothing."""
    area = random.gamma(9, 8, count).round()
    table = pd.DataFrame(
        {
            "flat": [f"F{number + 1:03}" for number in range(count)],
            "area_m2": area,
            "rooms": np.maximum(np.round(area / 26 + random.normal(0, 0.5, count)), 1),
            "floor": random.integers(0, 8, count),
            "built": random.integers(1950, 2025, count),
            "station_km": random.gamma(2, 0.6, count).round(1),
            "district": random.choice(["centre", "east", "harbour", "north", "west"], count),
            "balcony": random.choice(["yes", "no"], count),
        }
        | {f"survey_{number + 1}": random.integers(1, 6, count) for number in range(30)}
    )
    rent = (
        250
        + 9 * area
        + 2 * (table["built"] - 1950)
        - 60 * table["station_km"]
        + 55 * (table["balcony"] == "yes")
    )
    rent += table["district"].map({"centre": 220, "harbour": 130}).fillna(0) + random.normal(0, 50, count)
    table.loc[random.random(count) < 0.03, "floor"] = np.nan
    return table.assign(rent=rent.round())


def plant(random: np.random.Generator, count: int = 400) -> pd.DataFrame:
    """Each reading of a plant follows one or two others."""
    causes = {
        "outside_temp": {},
        "demand": {"outside_temp": -0.8},
        "fuel_flow": {"demand": 0.9},
        "boiler_temp": {"fuel_flow": 0.7},
        "exhaust_co2": {"fuel_flow": 0.8},
        "steam_pressure": {"boiler_temp": 0.9},
        "turbine_speed": {"steam_pressure": 0.7},
        "vibration": {"turbine_speed": 0.6},
        "bearing_temp": {"turbine_speed": 0.6},
        "oil_pressure": {"bearing_temp": -0.7},
        "coolant_temp": {"outside_temp": 0.8},
        "visitors": {},
    }
    table = pd.DataFrame(index=range(count))
    for name, parents in causes.items():
        table[name] = random.normal(0, 0.7, count) + sum(
            weight * table[other] for other, weight in parents.items()
        )
    return (50 + 10 * table).round(1)


def write_echo(random: np.random.Generator, taps: int = 256, samples: int = 120) -> None:
    """A recording of noise through a path of six echoes, with fewer samples than the path has taps."""
    path = np.zeros(taps)
    path[[12, 40, 41, 97, 150, 213]] = [1, -0.55, 0.3, 0.4, -0.25, 0.15]
    played = random.choice([-1.0, 1.0], taps + samples - 1)
    delayed = toeplitz(played[taps - 1 :], played[taps - 1 :: -1])
    with h5py.File(FOLDER / "echo.h5", "w") as file:
        file.create_dataset("x", data=delayed.astype("i1"), compression="gzip")
        file["y"], file["path"] = delayed @ path + random.normal(0, 0.05, samples), path


if __name__ == "__main__":
    all_flats = flats(np.random.default_rng(0))
    all_flats[:200].to_csv(FOLDER / "flats.csv", index=False, float_format="%g")
    all_flats[200:].drop(columns="rent").to_csv(FOLDER / "new_flats.csv", index=False, float_format="%g")
    plant(np.random.default_rng(0)).to_csv(FOLDER / "plant.csv", index=False)
    write_echo(np.random.default_rng(0))
