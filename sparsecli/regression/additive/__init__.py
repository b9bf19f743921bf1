"""Gaussian process regression with a sparse sum of kernels, each on one feature or on a pair."""
