"""What `reconstruct` and `design` share: a raw scan, checked and cut into pieces for the workers."""
