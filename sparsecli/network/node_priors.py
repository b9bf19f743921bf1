"""The priors on the weights that leave a node, for weights whose RMS is about 1."""

from sparsecli.priors import GeneralisedHyperbolic, Horseshoe, Laplace, NormalJeffreys, Prior, StudentT

# The scale below which a node counts as switched off, where a prior has such a scale.
OFF_SCALE = 0.1


def node_prior(name: str, size: int) -> Prior:
    """The prior of this name for groups of `size` weights."""
    priors: dict[str, Prior] = {
        "normal-jeffreys": NormalJeffreys(),
        "student-t": StudentT(scale=OFF_SCALE),
        "horseshoe": Horseshoe(scale=OFF_SCALE),
        "laplace": Laplace(rate=(size + 1) ** 0.5),  # E[γ] = 1
        "generalised-hyperbolic": GeneralisedHyperbolic(rate=OFF_SCALE, scale=OFF_SCALE),  # E[γ] = 1
    }
    return priors[name]
