"""Sparse regression, real, complex and logistic, and graphs of conditional dependence."""
