"""Exponential smoothing: ETS, AutoETS and the textbook methods."""
