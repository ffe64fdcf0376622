"""A module per family: an immutable spec and the fit that it returns."""
