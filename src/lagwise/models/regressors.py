"""What the models that take regressors share."""

from collections.abc import Iterable, Sequence

import numpy as np

from lagwise.arrays import Floats, Texts
from lagwise.data.batch import Batch
from lagwise.models.estimates import texts


def regressor_notes(batch: Batch, coefficients: Floats) -> Texts:
    """Name the regressors whose coefficient, in a (series, regressors) matrix, is NaN."""
    notes, dropped = texts(len(batch)), np.isnan(coefficients)
    for i in np.flatnonzero(dropped.any(axis=1)):
        names = ", ".join(name for name, gone in zip(batch.regressor_names, dropped[i]) if gone)
        notes[i] = f"Dropped as constant or collinear: {names}."
    return notes


def distinct_names(names: Sequence[str], taken: Iterable[str]) -> list[str]:
    """Regressors' names as keys of `params`: one that a model's own parameter has gets an underscore."""
    reserved = set(taken)
    return [f"{name}_" if name in reserved else name for name in names]
