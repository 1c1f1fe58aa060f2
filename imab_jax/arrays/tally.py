"""Running sums that do not drift, without 64-bit numbers, which TPUs lack and JAX switches off."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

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

    def exact(self) -> NDArray[np.int64]:
        """The sum itself, on the host."""
        return np.asarray(self.high, np.int64) * 2**32 + np.asarray(self.low)

    def rounded(self) -> Array:
        """The sum as a float32."""
        return self.high.astype(jnp.float32) * 2.0**32 + self.low.astype(jnp.float32)


class SmallTally(NamedTuple):
    """A sum of terms that are 0 or 1, which one word holds."""

    total: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape, jnp.int32))

    def plus(self, term: Array) -> Self:
        return type(self)(self.total + term)

    def rounded(self) -> Array:
        return self.total.astype(jnp.float32)


class FloatTally(NamedTuple):
    """A sum of terms of any size as two float32s. `low` keeps what rounding took from `high`, so it does not drift."""

    high: Array
    low: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.float32))

    def plus(self, term: Array) -> Self:
        term = settle(term + self.low)
        high = self.high + term
        absorbed = high - self.high
        return type(self)(high, (self.high - (high - absorbed)) + (term - absorbed))
