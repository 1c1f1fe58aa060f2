"""Version numbers."""

from importlib.metadata import version

__version__ = version("imab_jax")

ENGINE_VERSION = 4
"""Raised by any change that alters seeded results."""
