"""Forecasts from past origins, and their scores."""
