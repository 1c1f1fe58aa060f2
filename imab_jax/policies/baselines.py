"""Policies that show what it costs never to exploit, or never to explore."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from imab_jax.policies.base import IndexPolicy, Policy, Turn


class Uniform(Policy):
    """Play a random arm in every round."""

    def scores(self, turn: Turn, memory: Any) -> tuple[Array, Any]:
        return jnp.zeros_like(turn.arms.pulls), memory


class Greedy(IndexPolicy):
    """Pull each arm once, then play the largest plug-in entropy."""

    may_give_nan: ClassVar[bool] = False

    def index(self, arm: Any, t: Array) -> Array:
        return arm.entropy
