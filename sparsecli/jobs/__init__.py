"""One module per command: read, solve, write the result."""
