"""Telling when stored estimates no longer suit the learnt constants, or the holidays, of what is installed."""

from collections.abc import Callable

from lagwise.data.batch import Batch
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates


def is_outdated(model: Model, learnt: str, batch: Batch, stored: Callable[[], Estimates]) -> bool:
    """`learnt` is the model's `learnt_version` when the store was written."""
    had, needs = (set(version.split("+")) - {""} for version in (learnt, model.learnt_version))
    if had == needs:
        return False
    unnamed = needs - had
    if had - needs or not all(need.startswith("holidays ") for need in unnamed):
        return True
    # The store does not name its version of the holidays package, so the estimates must show whether they still hold.
    if any(" SE" in need for need in unnamed):  # some versions gave Sweden every Sunday, under the same names
        return True
    estimates = stored()
    try:
        model.replay(estimates, batch)
    except InputError:  # a holiday has been renamed
        return True
    return False
