"""`sparsecli forecast`: the series of a table become forecasts."""

from sparsecli.jobs.forecast.export import EXPORTERS
from sparsecli.jobs.forecast.solve import run

__all__ = ["EXPORTERS", "run"]
