"""Compiled inner loops. Each NAME.c stands beside NAME.py, which calls it and holds its NumPy reference."""
