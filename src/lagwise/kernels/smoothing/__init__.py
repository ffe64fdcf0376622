"""Exponential smoothing: ETS, the textbook methods and CES."""
