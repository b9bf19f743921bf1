"""Tensor completion by Bayesian CP, Tucker and tensor-train models that learn their ranks."""
