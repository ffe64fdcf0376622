"""Specs for the contract test, beyond each model with its defaults. A model with required settings needs one here."""

SPECS = [
    "Naive()",
]
