"""The priors that `--prior` names in every command that learns their scale."""

from sparsecli.priors.base import Prior
from sparsecli.priors.horseshoe import Horseshoe
from sparsecli.priors.hyperbolic import GeneralisedHyperbolic
from sparsecli.priors.power import Laplace
from sparsecli.priors.student import NormalJeffreys, StudentT

PRIORS: dict[str, Prior] = {
    "normal-jeffreys": NormalJeffreys(),
    "student-t": StudentT(),
    "laplace": Laplace(),
    "generalised-hyperbolic": GeneralisedHyperbolic(),
    "horseshoe": Horseshoe(),
}
