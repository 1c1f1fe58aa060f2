"""Random keys and random bits, as pure functions of the seed, the run and a counter.

With no generator to carry along, a run is the same wherever it is started, stopped or batched.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

_PHILOX_MULTIPLIER = np.uint32(0xD256D193)
_GOLDEN_RATIO = 0x9E3779B9
# The steps of the R2 sequence, whose first n points keep about 1/√n of a square's side apart.
_STREAM_STEPS = np.uint32(0xC13FA9A9), np.uint32(0x91E10DA5)


class Streams(NamedTuple):
    """A family of streams of keys. Its two uint32 words are a point on a square, and each key is another point.

    Runs and counters move along the square's two sides, and streams jump far across it. Keys need only differ, since
    whatever draws from one scrambles it. No two do coincide unless both runs and rounds pass 25 million.
    """

    across: Array
    along: Array

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        return cls(*np.random.SeedSequence(seed).generate_state(2))

    @classmethod
    def from_key(cls, key: Array) -> Self:
        """The streams that a JAX key of any kind stands for."""
        data = jax.random.key_data(key)
        return cls(data[0::2].sum(dtype=jnp.uint32), data[1::2].sum(dtype=jnp.uint32)) if len(data) > 2 else cls(*data)

    def of_run(self, run: ArrayLike) -> Self:
        return self._replace(across=self.across + jnp.asarray(run).astype(jnp.uint32))

    def at(self, counter: ArrayLike) -> Self:
        return self._replace(along=self.along + jnp.asarray(counter).astype(jnp.uint32))

    @jax.jit
    def key(self, stream: ArrayLike) -> Array:
        """An ordinary JAX key."""
        words = [
            word + jnp.asarray(stream).astype(jnp.uint32) * step for word, step in zip(self, _STREAM_STEPS, strict=True)
        ]
        return jax.random.wrap_key_data(jnp.stack(words), impl="threefry2x32")


@jax.jit
def philox(left: Array, right: Array, key: Array) -> Array:
    """The first word of Philox 2x32-10 (Salmon, Moraes, Dror and Shaw, 2011), for the counter (left, right)."""
    for step in range(10):
        round_key = key + np.uint32(step * _GOLDEN_RATIO % 2**32)
        left, right = lax.mulhi(left, _PHILOX_MULTIPLIER) ^ round_key ^ right, left * _PHILOX_MULTIPLIER
    return left


def words(key: Array, slots: ArrayLike = 0) -> Array:
    """An independent uniform uint32 for each slot number. It costs a fraction of `jax.random.split` and `bits`."""
    return philox(*Streams.from_key(key), jnp.asarray(slots).astype(jnp.uint32))


class ManyWords(NamedTuple):
    """`words` at a fifth of the cost, where a key serves many slots. Use one or the other with a key.

    Two of Philox's words are the key of a short hash of the slot. Its constants are those of Wellons's "triple32".
    """

    offset: Array
    mask: Array

    @classmethod
    def of(cls, key: Array) -> Self:
        return cls(words(key, 0), words(key, 1))

    def __call__(self, slots: Array) -> Array:
        word = self.offset + slots * np.uint32(_GOLDEN_RATIO)
        word = (word ^ word >> 17) * np.uint32(0xED5AD4BB) ^ self.mask
        word = (word ^ word >> 11) * np.uint32(0xAC4C1B51)
        word = (word ^ word >> 15) * np.uint32(0x31848BAB)
        return word ^ word >> 14


@jax.jit
def tie_word(key: Array) -> Array:
    """A uniform uint32, independent of `words`, that costs next to nothing where many runs play the same round.

    The round's half of the key goes through Philox, once for all runs, so a run's words are independent of each other.
    The run's half is then stirred in as SplitMix does, with MurmurHash3's finaliser.
    """
    across, along = Streams.from_key(key)
    word = philox(jnp.uint32(0), along, jnp.uint32(2**32 - 1)) + across * np.uint32(_GOLDEN_RATIO)
    word = (word ^ word >> 16) * np.uint32(0x85EBCA6B)
    word = (word ^ word >> 13) * np.uint32(0xC2B2AE35)
    return word ^ word >> 16
