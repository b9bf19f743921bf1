"""Restoring pictures [channel, row, column]: cameras as operators, and priors learned from the picture."""
