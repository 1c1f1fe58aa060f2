"""Float64 work outside the simulation loop."""

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Compute in float64 on the CPU, whatever the default device. The caller's settings come back afterwards."""
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        yield
