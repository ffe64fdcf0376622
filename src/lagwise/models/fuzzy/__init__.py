"""Fuzzy time series: rule models, normal information diffusion and the fuzzy Markov model."""
