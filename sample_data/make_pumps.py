"""Writes pumps.csv beside this script. It is made up, from a fixed seed."""

from pathlib import Path

import numpy as np
import pandas as pd

SEED = 2025
PUMPS = 3000


def pumps(random: np.random.Generator) -> pd.DataFrame:
    """One inspection of each pump. Five readings and its type tell its state; ten others tell nothing."""
    speed, flow = random.uniform(900, 3000, PUMPS), random.uniform(20, 120, PUMPS)
    kind = random.choice(["centrifugal", "screw"], PUMPS)
    state = random.choice(["sound", "cavitation", "worn bearing"], PUMPS, p=[0.5, 0.25, 0.25])
    # A reading is only suspect beside what the speed and the flow would explain.
    pressure = 2 + (speed / 1000) ** 2 - np.where(kind == "screw", 0.005, 0.02) * flow
    vibration = (
        1 + 1.5 * (speed / 2000) ** 2 + 0.5 * (state == "cavitation") + 0.9 * (state == "worn bearing")
    )
    temperature = 35 + speed / 100 - flow / 15 + 5 * (state == "worn bearing")
    table = {
        "id": np.arange(1, PUMPS + 1),
        "type": kind,
        "speed": speed.round().astype(int),
        "flow": flow.round(1),
        "pressure": random.normal(pressure - 0.9 * (state == "cavitation"), 0.2).round(2),
        "vibration": random.normal(vibration, 0.25).round(2),
        "temperature": random.normal(temperature, 1.5).round(1),
    }
    idle = {f"aux_{number}": random.normal(50, 10, PUMPS).round(1) for number in range(1, 11)}
    return pd.DataFrame(table | idle | {"state": state})


if __name__ == "__main__":
    pumps(np.random.default_rng(SEED)).to_csv(Path(__file__).with_name("pumps.csv"), index=False)
