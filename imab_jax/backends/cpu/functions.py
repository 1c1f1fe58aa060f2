"""Vector code for the common functions that XLA compiles to scalar code, or to a call of the C library.

The float64 logarithms are most of `Batched`'s work, and `erf_inv` most of `jax.random.normal`'s.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from imab_jax.numerics.elementary import exponent_and_mantissa, log1p_positive, normal_over_erf


def _log(x: Array, excess: Array) -> Array:
    """log x for a finite float64 x > 0, given x − 1 with all its digits. It is `log_positive` with a longer series."""
    exponent, mantissa = exponent_and_mantissa(x)
    excess = jnp.where(exponent == 0, excess, mantissa - 1)
    s = excess / (excess + 2)
    z = s * s
    even, odd = (functools.reduce(lambda total, c: total * (z * z) + c, 2 / np.arange(n, 0, -4.0)) for n in (17, 19))
    return exponent.astype(jnp.int32).astype(jnp.float64) * math.log(2) + s * (even + z * odd)


def _with_edges(x: Array, logarithm: Array) -> Array:
    """The logarithm of x, with what it is at 0, below 0, at infinity and at NaN."""
    return jnp.where(x > 0, jnp.where(x < jnp.inf, logarithm, x), jnp.where(x == 0, -jnp.inf, jnp.nan))


@jax.jit
def log(x: Array) -> Array:
    return _with_edges(x, _log(x, x - 1)) if x.dtype == jnp.float64 else jnp.log(x)


@jax.jit
def log1p(x: Array) -> Array:
    return _with_edges(1 + x, _log(1 + x, x) if x.dtype == jnp.float64 else log1p_positive(x))


@jax.jit
def erf_inv(x: Array) -> Array:
    if x.dtype != jnp.float32:
        return lax.erf_inv(x)
    tail = 1 - jnp.abs(x)
    return x * jnp.where(tail > 0, normal_over_erf(tail) * 0.5**0.5, jnp.where(tail == 0, jnp.inf, jnp.nan))


BY_NAME: dict[str, Callable[[Array], Array]] = {"log": log, "log1p": log1p, "erf_inv": erf_inv}
