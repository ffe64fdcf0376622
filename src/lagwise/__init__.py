"""Time-series forecasting. The public names are listed in `__init__.pyi` and imported on first use."""

import lazy_loader

from lagwise import forking  # noqa: F401  (it must see every fork)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
