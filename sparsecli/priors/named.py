"""The one table of the names that `--prior` takes."""

import dataclasses
from typing import Any

from sparsecli.priors.base import Prior
from sparsecli.priors.horseshoe import Horseshoe
from sparsecli.priors.hyperbolic import GeneralisedHyperbolic
from sparsecli.priors.power import ExponentialPower, Gaussian, Laplace
from sparsecli.priors.spike_slab import SpikeAndSlab
from sparsecli.priors.student import NormalJeffreys, StudentT

PRIORS: dict[str, type[Any]] = {
    "normal-jeffreys": NormalJeffreys,
    "student-t": StudentT,
    "laplace": Laplace,
    "generalised-hyperbolic": GeneralisedHyperbolic,
    "horseshoe": Horseshoe,
    "spike-and-slab": SpikeAndSlab,
    "exponential-power": ExponentialPower,
    "gaussian": Gaussian,
}


def prior_named(name: str, **parameters: float) -> Prior:
    """The prior of this name, with those of the `parameters` that it has."""
    own = {field.name for field in dataclasses.fields(PRIORS[name])}
    prior: Prior = PRIORS[name](**{key: value for key, value in parameters.items() if key in own})
    return prior
