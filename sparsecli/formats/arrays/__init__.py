"""Named arrays in HDF5, netCDF, NumPy, MATLAB and BART files, and tensors from any file."""
