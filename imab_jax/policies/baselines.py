"""Policies that show what it costs never to exploit, or never to explore."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from imab_jax.arrays.noise import Noise
from imab_jax.policies.base import IndexPolicy, Policy


class Uniform(Policy):
    """Play a random arm in every round."""

    def scores(self, arms: Any, memory: Any, t: Array, noise: Noise) -> Array:
        return jnp.zeros_like(arms.pulls)


class Greedy(IndexPolicy):
    """Pull each arm once, then play the largest plug-in entropy."""

    may_give_nan: ClassVar[bool] = False

    def index(self, arm: Any, t: Array) -> Array:
        return arm.entropy
