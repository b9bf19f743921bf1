"""Gaussian process forecasting: kernel dictionaries, evidence and prediction."""
