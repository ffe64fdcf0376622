import os
import sys

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

os.environ.setdefault("MPLBACKEND", "Agg")

# No deadline, because the first example pays for compilation.
settings.register_profile("lagwise", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("lagwise")

# Even when derandomized, Hypothesis draws constants from whichever of our modules are imported, so the examples would
# change with the order of the tests and with any edit. It has no setting for this.
providers.is_local_module_file = lambda path: False


@pytest.fixture(autouse=True, scope="module")
def kernels_are_called_as_annotated():
    """Any other call would compile again, even from the wheel or after `lagwise warm`."""
    yield
    if compiler := sys.modules.get("lagwise.kernels.runtime.compiler"):
        from lagwise.kernels.runtime.signatures import signatures_of

        for name, kernel in compiler.DECLARED.items():
            assert set(kernel.signatures) <= set(signatures_of(kernel.py_func)), name
