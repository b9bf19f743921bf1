"""A table of mixed columns as a matrix of low rank. Start at `imputation.py`."""
