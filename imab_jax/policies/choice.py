"""From scores to an arm."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from imab_jax.core.checked import NO_ARM
from imab_jax.numerics.random import tie_word

_BITS, _FEW_ARMS, _SOME_ARMS = 32, 3, 16
_Triple = tuple[Array, Array, Array]


def best_arm(scores: Array, key: Array, pulls: Array | None = None) -> Array:
    """The arm of largest score, drawn evenly from any that tie. `jnp.argmax` would favour the first.

    Args:
        scores: [arms] floats. If one is NaN, the arm given is one that makes the round an error.
        key: a JAX key.
        pulls: [arms]. If given, the least pulled arm wins among those with an infinite score.

    Example:
        >>> print(best_arm(jnp.array([0.5, jnp.inf, jnp.inf]), jax.random.key(0), pulls=jnp.array([1, 7, 3])))
        2
    """
    scores = jnp.asarray(scores)
    scores = scores if scores.dtype in (jnp.float32, jnp.float64) else scores.astype(jnp.float32)
    arm, top = _draw_best(_capped(scores, 0 if pulls is None else pulls), tie_word(key))
    return jnp.where(top == jnp.inf, NO_ARM, arm)


def best_arm_unchecked(scores: Array, key: Array) -> Array:
    """`best_arm` at half the cost, for scores that are never NaN, and are infinite for unpulled arms alone."""
    return _draw_best(scores, tie_word(key))[0]


def _capped(scores: Array, pulls: Array | int) -> Array:
    """Cap each score at a huge float that falls by one step with each pull. Only NaN then becomes infinity.

    In float32 that ranks up to 2²⁸ pulls, and keeps the caps above 1e28.
    """
    limits, width = jnp.finfo(scores.dtype), jnp.dtype(f"int{8 * scores.dtype.itemsize}")
    cap = (limits.max.view(width) - jnp.minimum(jnp.asarray(pulls, width), 32 << limits.nmant)).view(scores.dtype)
    scores = jnp.where(cap < scores, cap, scores)
    return jnp.where(scores < jnp.inf, scores, jnp.inf)


@jax.jit
def _draw_best(scores: Array, word: Array) -> tuple[Array, Array]:
    """An arm drawn evenly from those of largest score, and that score.

    XLA may compute a score twice and round it differently, and then no score need equal the maximum. One pass is safe
    from that, and leaves XLA free to fuse whole rounds. Two passes are faster for more arms, but must store the scores.
    """
    if len(scores) <= _FEW_ARMS:
        top, marks = _mark_in_one_pass(scores)
    elif len(scores) <= _SOME_ARMS:
        return _draw_by_counting(lax.optimization_barrier(scores), word)
    else:
        top, marks = _mark_in_two_passes(lax.optimization_barrier(scores))
    return _draw_marked(marks, -(-len(scores) // len(marks)), word), top


def _draw_by_counting(scores: Array, word: Array) -> tuple[Array, Array]:
    """The tied arm of a drawn rank comes after each arm that has no more ties than that up to it."""
    top = _largest(list(scores))
    *ties_so_far, ties = itertools.accumulate((~(score < top)).astype(jnp.int32) for score in scores)
    rank = _rank(word, ties.astype(jnp.uint32), len(scores)).astype(jnp.int32)
    return functools.reduce(lax.add, [(count <= rank).astype(jnp.int32) for count in ties_so_far]), top


def _largest(rows: list[Array]) -> Array:
    """This maximum may pass over a NaN, which makes it one instruction in place of five."""
    return functools.reduce(lambda a, b: lax.select(lax.gt(a, b), a, b), rows)


def _rank(word: Array, ties: Array, most_ties: int) -> Array:
    """A uniform number below `ties`. A product that fits 32 bits is cheaper than `mulhi`."""
    spare = most_ties.bit_length()
    return (word >> spare) * ties >> (32 - spare)


def _draw_marked(marks: Array, bits: int, word: Array) -> Array:
    """The arms are dealt into groups of at most 32. Bit b of a group's *mark* is set if its b-th arm is tied."""
    groups, ties = len(marks), _bit_counts(marks, bits)[-1]
    if groups == 1:
        return _place_of_bit(marks[0], _rank(word, ties[0], bits), bits)
    rank = lax.mulhi(word, ties.sum(dtype=jnp.uint32))

    def skip(found: _Triple, following: _Triple) -> tuple[_Triple, None]:
        """Move on to the next group if the rank lies past this one's ties."""
        (group, rank, mark), (previous, ties, next_mark) = found, following
        is_past = (group == previous) & (rank >= ties)
        return (group + is_past, rank - ties * is_past, jnp.where(is_past, next_mark, mark)), None

    steps = (jnp.arange(groups - 1, dtype=jnp.int32), ties[:-1], marks[1:])
    (group, rank, mark), _ = lax.scan(skip, (jnp.int32(0), rank, marks[0]), steps, unroll=groups <= 8)
    return _place_of_bit(mark, rank, bits) * groups + group


def _mark_in_one_pass(scores: Array) -> tuple[Array, Array]:
    top, mark = scores[0], jnp.uint32(1)
    for bit, score in enumerate(list(scores)[1:], 1):
        marked = jnp.where(score > top, np.uint32(0), mark) | np.uint32(1 << bit)
        top, mark = jnp.where(score > top, score, top), jnp.where(score >= top, marked, mark)
    return top, mark[None]


def _mark_in_two_passes(scores: Array) -> tuple[Array, Array]:
    groups = -(-len(scores) // _BITS)
    blocks = [scores[first : first + groups] for first in range(0, len(scores), groups)]
    top = _largest([*blocks[:-1], scores[-groups:]]).max()
    is_lower = [block < top for block in blocks]
    is_lower[-1] = jnp.concatenate([is_lower[-1], jnp.ones(groups - len(blocks[-1]), bool)])
    marks = jnp.zeros(groups, jnp.uint32)
    for bit, block in enumerate(is_lower):
        marks = jnp.where(block, marks, marks | np.uint32(1 << bit))
    return top, marks


def _bit_counts(mark: Array, width: int) -> list[Array]:
    """A mark of `width` bits, then the numbers of set bits in its pairs, in its fours, and so on up to all of it."""
    counts = [mark]
    for step in range((width - 1).bit_length()):
        alternate = np.uint32(2**32 // (2**2**step + 1))
        counts.append((counts[-1] & alternate) + ((counts[-1] >> 2**step) & alternate))
    return counts


def _place_of_bit(mark: Array, rank: Array, width: int) -> Array:
    """The place of a mark's set bit number `rank`, by binary search."""
    place = jnp.zeros_like(mark)
    for step, counts in reversed(list(enumerate(_bit_counts(mark, width)[:-1]))):
        below = (counts >> place) & np.uint32(2**2**step - 1)
        past = -(rank.view(jnp.int32) >= below.view(jnp.int32)).astype(jnp.uint32)  # A mask is faster than `where`.
        rank, place = rank - (below & past), place + (2**step & past)
    return place.astype(jnp.int32)
