"""Error types, array aliases, scores, the progress callback and the result container."""
