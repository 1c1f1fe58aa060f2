"""From scores to an arm."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from imab_jax.arrays.fusion import fold, largest, settle


def best_arm(scores: Array, pulls: Array, word: Array) -> tuple[Array, Array]:
    """Each run's arm of largest score, from [arms, runs], and whether any of its scores is NaN.

    Among infinite scores the least pulled arm wins. The uniform uint32 `word` decides the ties that remain.
    """
    # Cap each score at a huge float that falls by one step with each pull. Only NaN then becomes infinity.
    # In float32 that ranks up to 2²⁸ pulls, and keeps the caps above 1e28.
    limits, width = jnp.finfo(scores.dtype), jnp.dtype(f"int{8 * scores.dtype.itemsize}")
    cap = (limits.max.view(width) - jnp.minimum(pulls.astype(width), 32 << limits.nmant)).view(scores.dtype)
    scores = jnp.where(cap < scores, cap, scores)
    scores = settle(jnp.where(scores < jnp.inf, scores, jnp.inf))
    top = largest(scores)
    return _draw_among(scores, top, word), top == jnp.inf


def _draw_among(scores: Array, top: Array, word: Array) -> Array:
    """A random arm among those whose score is `top`.

    Each holds a lottery ticket: the word, made odd, times a constant of the arm's own. The product scrambles the
    order of the arms and can be undone, so one integer maximum both draws the winner and names it.
    """
    arms = len(scores)
    bits = (arms - 1).bit_length()
    constants = (np.random.SeedSequence(0).generate_state(arms) << bits | np.arange(arms, dtype=np.uint32)) << 1 | 1
    odd = word | 1

    def ticket(score: Array, constant: Array) -> Array:
        return (odd * constant) & -(score == top).astype(jnp.uint32)  # A mask is faster here than `where`.

    winner = fold(lax.max, scores, constants[:, None], term=ticket)

    inverse = odd  # Right in its low 3 bits, and each Newton step doubles that.
    for _ in range((bits // 3).bit_length()):
        inverse *= 2 - odd * inverse
    return settle(((winner * inverse) >> 1).astype(jnp.int32) & (2**bits - 1))
