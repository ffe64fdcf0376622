import os

from hypothesis import settings
from hypothesis.internal.conjecture import providers

os.environ.setdefault("MPLBACKEND", "Agg")

# No deadline, because the first example pays for compilation.
settings.register_profile("lagwise", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("lagwise")

# Even when derandomized, Hypothesis draws constants from whichever of our modules are imported, so the examples would
# change with the order of the tests and with any edit. It has no setting for this.
providers.is_local_module_file = lambda path: False
