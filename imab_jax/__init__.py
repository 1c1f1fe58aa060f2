"""A batched JAX simulator for informational multi-armed bandits."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so `imab --help` never waits for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
