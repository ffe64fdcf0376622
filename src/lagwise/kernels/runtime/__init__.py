"""Compiling, linking and caching kernels, and the vector type that they compute in."""
