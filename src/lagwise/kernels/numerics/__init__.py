"""Optimisers, regressions and other arithmetic that knows nothing of time series."""
