"""What a player knows about an arm whose rewards it sees."""

from typing import NamedTuple, NoReturn

import jax.numpy as jnp
from jax import Array

from imab_jax.information.arm import Arm
from imab_jax.numerics.elementary import log1p_positive, log_positive


class RewardArm(NamedTuple):
    """One arm's statistics, as floats. In `view.arms`, every field has a first axis for arms.

    Attributes:
        pulls: the number of rewards seen.
        mean: their mean.
        variance: their variance about that mean, with divisor `pulls`. It is never negative.
    """

    pulls: Array
    mean: Array
    variance: Array

    def __getattr__(self, name: str) -> NoReturn:
        if name in (*Arm._fields, "cost"):
            raise TypeError(f"An arm of Rewards has pulls, mean and variance, but no {name}. That needs Sources.")
        raise AttributeError(f"An arm of Rewards has pulls, mean and variance, but no {name}.")


def kl_upper_limit(mean: Array, radius: Array) -> Array:
    """max { q : kl(mean, q) ≤ radius }, for Bernoulli laws.

    With 1 − q = (1 − mean)·exp(−z), kl is convex in z, so Newton's method falls to the root from any upper bound.
    """
    tiny = 1e-18
    m, rest, r = jnp.maximum(mean, tiny), jnp.maximum(1 - mean, tiny), jnp.maximum(radius, tiny)
    # kl is at least δ²/(2q) and δ²/(2(1 − m)) with δ = q − m, and at least (1 − m)·z + m·log m.
    step = jnp.minimum(r + jnp.sqrt(r * (r + 2 * m)), jnp.sqrt(2 * rest * r))
    z = jnp.minimum(
        jnp.where(step < rest, -log1p_positive(-step / rest), jnp.inf), (r - m * log_positive(m) + 1e-7) / rest
    )
    for _ in range(4):
        step = -rest * jnp.expm1(-z)
        z -= (rest * z - m * log1p_positive(step / m) - r) * (m + step) / step
    return jnp.minimum(mean - rest * jnp.expm1(-z), 1)
