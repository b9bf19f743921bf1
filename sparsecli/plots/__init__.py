"""One figure per kind of result, drawn from the result alone."""
