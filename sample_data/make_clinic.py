"""Writes clinic.csv: python sample_data/make_clinic.py."""

from pathlib import Path

import numpy as np
import pandas as pd

PATIENTS, VISITS = 40, 10


def clinic(random: np.random.Generator) -> pd.DataFrame:
    """Each patient's health drifts from visit to visit. A tenth of the entries were never made."""
    shape = (PATIENTS, VISITS)
    illness = random.normal(size=(PATIENTS, 1)) + random.normal(0, 0.25, shape).cumsum(axis=1)
    build = random.normal(size=(PATIENTS, 1))
    pressure = 128 + 9 * illness + 4 * build + random.normal(0, 4, shape)
    entries = {
        "weight_kg": (78 + 11 * build + 2 * illness + random.normal(0, 0.6, shape)).round(1),
        "systolic": pressure.round(),
        "diastolic": (0.55 * pressure + 10 + random.normal(0, 3, shape)).round(),
        "glucose": np.exp(1.7 + 0.12 * illness + random.normal(0, 0.05, shape)).round(2),
        "sick_days": random.poisson(np.exp(0.3 + 0.6 * illness)),
        "treated": np.where(illness + random.normal(0, 0.4, shape) > 0.4, "yes", "no"),
        "risk": np.array(["low", "medium", "high"])[np.digitize(illness + 0.3 * build, [-0.4, 0.8])],
    }
    table = pd.DataFrame({name: values.ravel() for name, values in entries.items()})
    table = table.mask(random.random(table.shape) < 0.1)
    table.insert(0, "date", np.tile(pd.date_range("2025-01-06", periods=VISITS, freq="4W-MON"), PATIENTS))
    table.insert(0, "patient", np.repeat([f"P{number + 1:02}" for number in range(PATIENTS)], VISITS))
    return table


if __name__ == "__main__":
    path = Path(__file__).with_name("clinic.csv")
    clinic(np.random.default_rng(0)).to_csv(path, index=False, float_format="%g")
