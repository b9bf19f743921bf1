"""The functions behind `sparsecli.__all__`."""
