"""Small functions of arrays that a round uses often."""

import math
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

Tree = TypeVar("Tree")


@jax.jit
def log_positive(x: Array) -> Array:
    """log(x) to float32 rounding, for finite x > 0 alone. With no special cases it is twice as fast as `jnp.log`."""
    if x.dtype != jnp.float32:
        return jnp.log(x)
    exponent, mantissa = exponent_and_mantissa(x)
    return _log_from(exponent, (mantissa - 1) / (mantissa + 1))


@jax.jit
def log1p_positive(x: Array) -> Array:
    """log(1 + x) likewise, for finite x > −1 alone. `jnp.log1p` may compile to scalar code on a CPU."""
    if x.dtype != jnp.float32:
        return jnp.log1p(x)
    exponent, mantissa = exponent_and_mantissa(1 + x)
    excess = jnp.where(exponent == 0, x, mantissa - 1)
    return _log_from(exponent, excess / (excess + 2))


def exponent_and_mantissa(x: Array) -> tuple[Array, Array]:
    """x = 2^exponent · mantissa, with the mantissa between √½ and √2, for a float32 or a float64."""
    integer, digits = f"int{8 * x.dtype.itemsize}", jnp.finfo(x.dtype).nmant
    exponent = (x.view(integer) - x.dtype.type(math.sqrt(0.5)).view(integer)) >> digits
    return exponent, (x.view(integer) - (exponent << digits)).view(x.dtype)


def _log_from(exponent: Array, s: Array) -> Array:
    """The logarithm of the mantissa (1 + s)/(1 − s) is 2·artanh(s)."""
    z = s * s
    series = (2 + z * (2 / 3)) + (z * z) * (2 / 5 + z * (2 / 7 + z * (2 / 9)))
    return exponent.astype(jnp.float32) * math.log(2) + s * series


@jax.jit
def digamma_positive(x: Array) -> Array:
    """ψ(x) for x > 0, by its series at x + 10. JAX's own may be a call to a library, which cannot join a kernel."""
    far = x + 10
    z = 1 / (far * far)
    series = z * (1 / 12 - z * (1 / 120 - z * (1 / 252 - z * (1 / 240 - z * (1 / 132 - z * (691 / 32760))))))
    return jnp.log(far) - 0.5 / far - series - sum(1 / (x + step) for step in reversed(range(10)))


def normal_over_erf(tail: Array) -> Array:
    """z/erf(z/√2), for the z that a standard normal number exceeds in size with chance `tail`, from 2⁻³² to 1.

    It is a ratio of polynomials, fitted to 2e-7.
    """
    r = jnp.sqrt(6 - log_positive(tail * (2 - tail))) - 3
    above = 2.296035064 + r * (4.165467897 + r * (4.650004008 + r * (3.213338379 + r * (1.362926291 + r * 0.27001111))))
    return above / (1 + r * (0.921223332 + r * (1.181004365 + r * (0.478726088 + r * 0.185672717))))


def entry(tree: Tree, index: ArrayLike | slice) -> Tree:
    """One place on the first axis of each array of a tree."""
    return jax.tree.map(lambda x: jnp.asarray(x)[index], tree)


def with_entry(tree: Tree, index: ArrayLike, values: Tree) -> Tree:
    """A tree of arrays, with one place on the first axis of each replaced."""
    return jax.tree.map(lambda x, value: jnp.asarray(x).at[index].set(value), tree, values)


def choose(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` for trees."""
    return jax.tree.map(lambda first, second: jnp.where(condition, first, second), if_true, if_false)


@jax.jit
def turned_nan(new: Array, old: Array) -> Array:
    """Whether any entry is NaN that was not before. Backends know it by name, and look only at what was written."""
    return jnp.any(jnp.isnan(new) & ~jnp.isnan(old))
