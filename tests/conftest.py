import os

from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")

# No deadline, because the first example pays for compilation.
settings.register_profile("lagwise", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("lagwise")
