"""`forecast` on demand data, beside release 0.1: python benchmarks/demand.py [SECTION ...], in a clone."""

import compileall
import itertools
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from forecast import HELD_OUT, write_competition
from measure import SPARSECLI, data_folder, measure, print_table, run_sections
from speed import release

import sparsecli

# With the median, their bounds are the deciles.
LEVELS = (20, 40, 60, 80)
DECILE_FLAGS = [word for level in LEVELS for word in ("--level", level)]
DECILES = {"forecast": 0.5} | {
    f"{side}_{level}": 0.5 + sign * level / 200
    for level in LEVELS
    for side, sign in (("lower", -1), ("upper", 1))
}
PEERS = Path(__file__).with_name("demand_peers.py")


def programs(folder: Path) -> dict[str, tuple]:
    # The release's bytecode is compiled, so ours must be too.
    compileall.compile_dir(Path(sparsecli.__file__).parent, quiet=1)
    return {"sparsecli": SPARSECLI, "release 0.1": release(folder)}


def run(program: tuple, folder: Path, table: pd.DataFrame, *flags: object) -> tuple[pd.DataFrame, float]:
    """The exported forecast, and the CPU seconds. The whole result is `result.h5`."""
    table.to_csv(folder / "table.csv", index=False)
    outputs = "-o", "forecast.csv", "-o", "result.h5"
    cost = measure(*program, "forecast", "table.csv", "--workers", 1, "--quiet", *outputs, *flags, cwd=folder)
    return pd.read_csv(folder / "forecast.csv"), cost.cpu_seconds


def run_peer(
    name: str, folder: Path, table: pd.DataFrame, horizon: int, period: int
) -> tuple[pd.DataFrame, float]:
    """A long table of unique_id, ds, y and regressors, whose last rows lack y if it has regressors."""
    table.to_csv(folder / "table.csv", index=False)
    python = os.environ["CHRONOS_PYTHON"] if name == "Chronos-2" else sys.executable
    cost = measure(python, PEERS, name, folder / "table.csv", horizon, period, folder / "forecast.csv")
    return pd.read_csv(folder / "forecast.csv"), cost.cpu_seconds


def with_chronos(*names: str) -> tuple[str, ...]:
    """Chronos-2 runs if CHRONOS_PYTHON names a Python that has chronos-forecasting."""
    return (*names, "Chronos-2") if "CHRONOS_PYTHON" in os.environ else names


def scores(forecast: pd.DataFrame, truth: pd.DataFrame) -> list[str]:
    """The weighted quantile loss, and the bias of the mean, or else of the median."""
    both = forecast.merge(truth.dropna(subset="y"), left_on=["series", "time"], right_on=["unique_id", "ds"])
    excess, probabilities = (
        both[["y"]].to_numpy() - both[list(DECILES)].to_numpy(),
        np.array(list(DECILES.values())),
    )
    loss = 2 * np.maximum(probabilities * excess, (probabilities - 1) * excess).mean(axis=1).sum()
    return [
        f"{loss / both['y'].sum():.3f}",
        f"{both.get('mean', both['forecast']).sum() / both['y'].sum() - 1:+.0%}",
    ]


def carparts(folder: Path) -> None:
    wide = pd.read_csv(data_folder() / "panels/carparts.csv")
    long = wide.rename(columns={"month": "ds"}).melt("ds", var_name="unique_id", value_name="y")
    is_past = long["ds"] < wide["month"].iloc[-12]
    truth = long[~is_past]
    held_out = truth[truth["unique_id"].isin(wide.columns[1:][HELD_OUT])]

    def rows():
        for name, program in programs(folder).items():
            runs = [run(program, folder, wide[:-12], "--horizon", 12, *DECILE_FLAGS) for _ in range(3)]
            forecast, seconds = min(runs, key=lambda one: one[1])
            yield [name, *scores(forecast, truth), *scores(forecast, held_out), f"{seconds:.1f}"]
        for name in with_chronos("IMAPA"):
            forecast, seconds = run_peer(name, folder, long[is_past].dropna(), 12, 12)
            yield [name, *scores(forecast, truth), *scores(forecast, held_out), f"{seconds:.1f}"]

    print_table("carparts", ["Method", "WQL", "bias", "WQL, held out", "bias, held out", "CPU s"], rows())


def at_origins(table: pd.DataFrame, horizon: int, backs: range) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each series once for each origin, so many horizons back: without its last values, and those rows."""
    cuts = pd.concat(
        (
            one[: len(one) - (back - 1) * horizon].assign(unique_id=f"{name} {back:02}")
            for name, one in table.groupby("unique_id")
            for back in backs
        ),
        ignore_index=True,
    )
    is_future = cuts.groupby("unique_id").cumcount(ascending=False) < horizon
    return cuts.assign(y=cuts["y"].mask(is_future)), cuts[is_future]


def m5(folder: Path) -> None:
    # An item has no price before it is launched.
    table = pd.read_csv(data_folder() / "panels/m5_sample.csv").dropna(subset="sell_price")
    flags = [word for name in table.columns[3:] for word in ("--regressor", name)]
    parts = [at_origins(table, 28, backs) for backs in (range(1, 2), range(2, 8))]

    def rows():
        for name, program in programs(folder).items():
            found = (
                scores(run(program, folder, given, *flags, *DECILE_FLAGS)[0], truth) for given, truth in parts
            )
            yield [name, *itertools.chain(*found)]
        for name in with_chronos("IMAPA", "AutoETS"):
            found = (scores(run_peer(name, folder, given, 28, 7)[0], truth) for given, truth in parts)
            yield [name, *itertools.chain(*found)]

    print_table(
        "m5_sample", ["Method", "WQL, last 28 days", "bias", "WQL, six origins before", "bias"], rows()
    )


def totals(folder: Path) -> None:
    hospital = pd.read_csv(data_folder() / "panels/hospital.csv")
    monthly = write_competition("M3 monthly", folder / "monthly.csv")
    sets = {
        "hospital": (hospital[:-12], hospital.iloc[-12:, 1:].sum().to_numpy()),
        "M3 monthly": (pd.read_csv(folder / "monthly.csv"), np.array([one.xx[:12].sum() for one in monthly])),
    }
    rows = []
    for name, (table, truth) in sets.items():
        run(SPARSECLI, folder, table, "--horizon", 12, "--level", 90)
        result = sparsecli.load(folder / "result.h5")
        covered = (result["total/lower"][:, -1, 0] <= truth) & (truth <= result["total/upper"][:, -1, 0])
        rows.append([name, f"{covered.mean():.1%}", f"{covered[HELD_OUT].mean():.1%}"])
    print_table("90% intervals of 12-month totals", ["Set", "cover", "held out"], rows)


def electricity(folder: Path) -> None:
    half_hours = pd.read_csv(data_folder() / "series/vic_electricity.csv")
    days = half_hours.groupby("Date").agg(y=("Demand", "sum"), temperature=("Temperature", "max"))
    days = days.rename_axis("ds").reset_index().assign(unique_id="load")
    parts = [at_origins(days, 14, backs) for backs in (range(1, 9), range(9, 27))]

    def mase(forecast: pd.DataFrame, given: pd.DataFrame, truth: pd.DataFrame) -> str:
        scales = given.groupby("unique_id")["y"].apply(lambda y: y.diff(7).abs().mean())
        errors = (truth["y"] - forecast["forecast"].to_numpy()).abs().groupby(truth["unique_id"]).mean()
        return f"{(errors / scales).mean():.3f}"

    def rows():
        for name, program in programs(folder).items():
            flags = "--regressor", "temperature"
            yield [name, *(mase(run(program, folder, part[0], *flags)[0], *part) for part in parts)]
        for name in with_chronos():
            yield [name, *(mase(run_peer(name, folder, part[0], 14, 7)[0], *part) for part in parts)]

    print_table("vic_electricity", ["Method", "MASE, last 8 fortnights", "MASE, the 18 before"], rows())


def easter(folder: Path) -> None:
    table = pd.read_csv(data_folder() / "series/madrid_transport.csv")

    def rows():
        for start in ("2024-03-22", "2024-04-26", "2024-12-01"):
            is_past = table["date"] < start
            truth = table[~is_past].iloc[:14, 1:].to_numpy().T.ravel()
            for name, program in programs(folder).items():
                forecast, _ = run(program, folder, table[is_past], "--horizon", 14, "--holidays", "ES-MD")
                covered = (forecast["lower_95"] <= truth) & (truth <= forecast["upper_95"])
                error = (forecast["forecast"] - truth).abs().sum() / truth.sum()
                yield [start, name, f"{error:.1%}", f"{covered.mean():.1%}"]

    print_table("madrid_transport: 14 days", ["From", "Method", "WAPE", "95% covers"], rows())


def hourly(folder: Path) -> None:
    bikes = pd.read_csv(data_folder() / "series/bikes_hourly.csv")

    def rows():
        for years in (0.5, 1, 2, 4, 8):
            values = np.resize(bikes["users"][: 104 * 168], round(years * 8766))
            table = pd.DataFrame(
                {"time": pd.date_range("2011-01-01", periods=len(values), freq="h"), "y": values}
            )
            seconds = (
                run(program, folder, table, "--holidays", "US")[1] for program in programs(folder).values()
            )
            yield [years, *(f"{one:.1f}" for one in seconds)]

    print_table("CPU seconds for hourly data with holidays", ["Years", *programs(folder)], rows())


if __name__ == "__main__":
    run_sections(carparts, m5, totals, electricity, easter, hourly, packages=["statsforecast"])
