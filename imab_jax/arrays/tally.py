"""Exact running sums without 64-bit numbers, which TPUs lack and JAX switches off."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from imab_jax.arrays.fusion import settle


class Tally(NamedTuple):
    """A 64-bit integer in two words. Unlike a float sum, it neither drifts nor depends on the order of its terms."""

    high: Array
    low: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape, jnp.int32), jnp.zeros(shape, jnp.uint32))

    def plus(self, term: Array) -> Self:
        """Add an int32 of either sign."""
        term = settle(term)
        low = self.low + term.astype(jnp.uint32)
        return type(self)(self.high + (low < self.low).astype(jnp.int32) + (term >> 31), low)

    def rounded(self) -> Array:
        """The sum as a float32."""
        return self.high.astype(jnp.float32) * 2.0**32 + self.low.astype(jnp.float32)
