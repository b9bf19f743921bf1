"""Cartesian MRI: sampling, noise, coil maps, Fourier operators and the reconstruction of a slice."""
