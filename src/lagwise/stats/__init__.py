"""Correlograms, tests, decomposition, transforms, smoothers and metrics."""
