"""Bayesian layers, training, pruning and attacks.

Inside a network every value is float32 [channel, *positions, row]. With the rows last, a layer is one matrix
product and a window is a slice of long runs.
"""
