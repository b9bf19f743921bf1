"""What a regression says about itself: its datasets and its summary."""

from sparsecli.jobs.regress.report.datasets import datasets_of
from sparsecli.jobs.regress.report.outcome import RegressionOutcome
from sparsecli.jobs.regress.report.summary import summarise

__all__ = ["RegressionOutcome", "datasets_of", "summarise"]
