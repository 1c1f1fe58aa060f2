"""A cheaper logarithm for the inner loop, which takes several in every round."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

_SQRT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)


def log_positive(x: Array) -> Array:
    """log(x) to float32 rounding, for finite x > 0 alone. With no special cases it is twice as fast as `jnp.log`."""
    if x.dtype != jnp.float32:
        return jnp.log(x)
    # x = 2^exponent · mantissa, with the mantissa between √½ and √2, and log(mantissa) = 2·artanh(s).
    exponent = (x.view(jnp.int32) - _SQRT_HALF_BITS) >> 23
    mantissa = (x.view(jnp.int32) - (exponent << 23)).view(jnp.float32)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = (2 + z * (2 / 3)) + (z * z) * (2 / 5 + z * (2 / 7 + z * (2 / 9)))
    return exponent.astype(jnp.float32) * math.log(2) + s * series
