"""The models that a regression ends with."""

from dataclasses import dataclass
from functools import cached_property

from sparsecli.jobs.regress.read import RegressionSample
from sparsecli.likelihoods import CountLikelihood
from sparsecli.regression.additive.model import KernelSum
from sparsecli.regression.calibration import CalibratedRegression, ScoreModel
from sparsecli.regression.linear_predictor import LinearPredictor


@dataclass(frozen=True, eq=False)
class RegressionOutcome:
    """`kernels` predict if there are any, and else `linear` does."""

    sample: RegressionSample
    plain: LinearPredictor | None
    """Of the table's plain features, with a numeric target taken as Gaussian. None if none of them varies."""
    linear: LinearPredictor
    """With the derived features, and under the chosen likelihood. It may be `plain` itself."""
    kernels: CalibratedRegression[KernelSum] | None = None
    tried_kernels: bool = False

    @property
    def fitted(self) -> CalibratedRegression[ScoreModel]:
        """The model that predicts."""
        return self.kernels or self.linear.fitted

    @property
    def likelihood(self) -> str:
        """Its name."""
        if self.sample.classes:
            return "classes"
        return "counts" if isinstance(self.fitted.likelihood, CountLikelihood) else "gaussian"

    @cached_property
    def effect_names(self) -> list[str]:
        """Of the features that columns of many categories give."""
        classes = self.sample.classes
        endings = [f" on {label}" for label in classes] if len(classes) > 2 else [""]
        return [
            f"{source.label}: effect{end}" for source in self.sample.derived.categories for end in endings
        ]

    @cached_property
    def names(self) -> list[str]:
        """Of the features of `linear`."""
        dates = [name for date in self.sample.derived.dates for name in date.names]
        return [*self.sample.features.names, *dates, *self.effect_names]
