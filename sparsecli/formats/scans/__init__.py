"""Raw MRI scans: k-space, ISMRMRD, fastMRI, trajectories, and NIfTI for their images."""
