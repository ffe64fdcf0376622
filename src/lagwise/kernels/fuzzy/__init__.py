"""The fuzzy models."""
