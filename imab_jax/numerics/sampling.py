"""Exact gamma, beta and binomial draws. Those of `jax.random` need a key for each draw, and are many times slower.

Draws from one key are independent if they take different slots of its words. Gammas and betas use `ManyWords`, and
binomials `words`, so one key must not serve both.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from imab_jax.numerics.elementary import log1p_positive, log_positive, normal_over_erf
from imab_jax.numerics.random import ManyWords, words

_ROW = 24
_SLOTS_PER_DRAW = 3
_RETRY_STRIDE = np.uint32(_SLOTS_PER_DRAW * 2**25 + 2)
"""A draw with first slot s uses s, s + 1 and s + 2, and on each retry the same slots moved this far."""


def uniform(word: Array, dtype: DTypeLike = jnp.float32) -> Array:
    """A uniform number strictly between 0 and 1, from a uniform uint32."""
    return jnp.minimum((word.astype(dtype) + 0.5) * 2.0**-32, 1 - jnp.finfo(dtype).epsneg)


def exponential(word: Array) -> Array:
    """A standard exponential number, from a uniform uint32. The smallest, which win races, have the finest steps."""
    return -log1p_positive(-uniform(word))


def normal(word: Array) -> Array:
    """A standard normal number, from a uniform uint32."""
    tail = ((word >> 1).view(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-31
    return jnp.where(word & 1, tail - 1, 1 - tail) * normal_over_erf(tail)


def _first_slots(shape: tuple[int, ...]) -> Array:
    return _SLOTS_PER_DRAW * jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


def _gamma_proposal(shape: Array, word: Array) -> tuple[Array, Array]:
    """One of Marsaglia and Tsang's (2000), and the logarithm of the chance that it is accepted."""
    d = shape - 1 / 3
    # Not 1/√, which compiles to an estimate that differs between processors.
    w = jnp.sqrt(1 / (9 * d)) * normal(word).astype(d.dtype)
    # The logarithm is 3d times the tail of log(1 + w)'s series, which cancels for small w.
    series = -(w**4) * (1 / 4 - w * (1 / 5 - w * (1 / 6 - w / 7)))
    tail = jnp.where(jnp.abs(w) < 0.1, series, log_positive(1 + w) - w * (1 - w * (1 / 2 - w / 3)))
    return d + d * w * (3 + w * (3 + w)), jnp.where(w > -1, 3 * d * tail, -jnp.inf)


def _accepted(value: Array, log_chance: Array, word: Array) -> Array:
    return jnp.where(log_positive(uniform(word, value.dtype)) < log_chance, value, -1)


def _by_rejection(attempt: Callable[..., Array], *shapes: Array) -> Array:
    """For each entry of the arrays, the first `attempt(slot, *its shapes)` that is not negative."""
    size = shapes[0].shape
    if size[-1] > 2 * _ROW:  # Rows are mended side by side, so short ones take fewer passes.
        padding = jnp.full(-math.prod(size) % _ROW, 1e6, shapes[0].dtype)
        rows = [jnp.concatenate([x.ravel(), padding]).reshape(-1, _ROW) for x in shapes]
        return _by_rejection(attempt, *rows).ravel()[: math.prod(size)].reshape(size)
    places, row_slots = jnp.arange(size[-1], dtype=jnp.int32), _first_slots(size[:-1])

    def first_rejected(draws: Array) -> Array:
        return jnp.where(draws < 0, places, len(places)).min(axis=-1)

    def retry(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        """Few attempts are rejected, so it is cheapest to mend one in each row at a time."""
        draws, place, shift = carry
        chosen = (jnp.take_along_axis(x, place[..., None], axis=-1, mode="clip")[..., 0] for x in shapes)
        draws = jnp.where(places == place[..., None], attempt(row_slots + shift, *chosen)[..., None], draws)
        return draws, first_rejected(draws), shift + _RETRY_STRIDE

    draws = attempt(_first_slots(size), *shapes)
    start = (draws, first_rejected(draws), jnp.uint32(_RETRY_STRIDE))
    return lax.while_loop(lambda carry: carry[1].min() < len(places), retry, start)[0]


def gamma(key: Array, shapes: Array) -> Array:
    """Gamma draws for an array of shapes of at least 1."""
    word_in = ManyWords.of(key)

    def attempt(slot: Array, shape: Array) -> Array:
        return _accepted(*_gamma_proposal(shape, word_in(slot)), word_in(slot + 1))

    return _by_rejection(attempt, shapes)


def beta(key: Array, firsts: Array, seconds: Array) -> Array:
    """Beta draws for two arrays of shapes of at least 1. A pair of gammas is accepted or rejected as one."""
    word_in = ManyWords.of(key)

    def attempt(slot: Array, first_shape: Array, second_shape: Array) -> Array:
        first, first_chance = _gamma_proposal(first_shape, word_in(slot))
        second, second_chance = _gamma_proposal(second_shape, word_in(slot + 1))
        return _accepted(first / (first + second), first_chance + second_chance, word_in(slot + 2))

    return _by_rejection(attempt, firsts, seconds)


def _log_shrink(key: Array, shapes: Array) -> Array:
    """log U^(1/shape), the factor that turns a Gamma(shape + 1) draw into a Gamma(shape) draw."""
    return log_positive(uniform(ManyWords.of(key)(_first_slots(shapes.shape) + 2), shapes.dtype)) / shapes


def small_gamma(key: Array, shapes: Array) -> Array:
    """Gamma draws for an array of any positive shapes."""
    return gamma(key, shapes + 1) * jnp.exp(_log_shrink(key, shapes))


def small_beta(key: Array, shapes: Array) -> Array:
    """A Beta draw for any pair of positive shapes. The factors may both underflow, so their logs are subtracted."""
    (first, second), (first_shrink, second_shrink) = gamma(key, shapes + 1), _log_shrink(key, shapes)
    return 1 / (1 + second / first * jnp.exp(second_shrink - first_shrink))


def binomial(key: Array, trials: Array, p: Array, slot: ArrayLike = 0) -> Array:
    """A binomial draw for p ≤ ½, as float64."""
    is_small, slot = trials * p < 10, jnp.asarray(slot, jnp.uint32)
    by_rejection = _rejection(key, jnp.where(is_small, 100, trials), jnp.where(is_small, 0.5, p), slot, ~is_small)
    return by_rejection + _inversion(jnp.where(is_small, trials, 0), p, _fine_uniform(key, slot))


def _fine_uniform(key: Array, slot: Array) -> Array:
    """A uniform float64 from two words: a binomial of 1e12 trials has millions of likely values to tell apart."""
    return (words(key, slot) + uniform(words(key, slot + 1), jnp.float64)) * 2.0**-32


def _inversion(n: Array, p: Array, u: Array) -> Array:
    """Walk up the distribution function until it passes u."""

    def is_short(carry: tuple[Array, Array, Array]) -> Array:
        k, mass, left = carry
        return (left > mass) & (k < n) & (mass > 0)

    def advance(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        k, mass, left = carry
        return k + 1, mass * (n - k) * p / ((k + 1) * (1 - p)), left - mass

    return lax.while_loop(is_short, advance, (jnp.zeros_like(n), jnp.exp(n * jnp.log1p(-p)), u))[0]


def _stirling_error(k: Array) -> Array:
    """log k! less its Stirling approximation about k + 1."""
    z, first = 1 / (k + 1), np.arange(1.0, 11)
    error = z * (1 / 12 - z * z * (1 / 360 - z * z / 1260))
    exact = np.vectorize(math.lgamma)(first) - (first - 0.5) * np.log(first) + first - np.log(2 * np.pi) / 2
    for small, value in enumerate(exact):
        error = jnp.where(k == small, value, error)
    return error


def _rejection(key: Array, n: Array, p: Array, slot: Array, is_wanted: Array) -> Array:
    """Hörmann's transformed rejection (BTRS, 1993), for n·p ≥ 10, or 0 if it is not wanted. The constants are his."""
    deviation, odds, mode = jnp.sqrt(n * p * (1 - p)), p / (1 - p), jnp.floor((n + 1) * p)
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p

    def propose(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        slot = carry[1]
        u, v = _fine_uniform(key, slot) - 0.5, uniform(words(key, slot + 2), n.dtype)
        edge = 0.5 - jnp.abs(u)
        k = jnp.floor((2 * a / edge + b) * u + n * p + 0.5)
        # log P(k) − log P(mode), with each factor near 1 passed to log1p so that 1e12 trials lose nothing.
        log_ratio = (
            (mode + 0.5) * jnp.log1p((mode - k) / (k + 1))
            + (n - mode + 0.5) * jnp.log1p((k - mode) / (n - k + 1))
            + (k - mode) * jnp.log(odds * (n - k + 1) / (k + 1))
            + (_stirling_error(mode) + _stirling_error(n - mode) - _stirling_error(k) - _stirling_error(n - k))
        )
        height = jnp.log(v * (2.83 + 5.1 / b) * deviation / (a / edge**2 + b))
        return jnp.where((k >= 0) & (k <= n) & (height <= log_ratio), k, -1), slot + _RETRY_STRIDE

    return lax.while_loop(lambda carry: carry[0] < 0, propose, (-is_wanted.astype(n.dtype), slot))[0]


def multinomial(key: Array, trials: Array, masses: Array) -> Array:
    """float64 counts for each of some masses, as a chain of binomials."""

    def take(left: Array, symbol: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        mass, later, slot = symbol
        # Drawing the rarer side keeps a probability such as 1 − 1e-15 exact.
        rarer = binomial(key, left, jnp.minimum(mass, later) / jnp.maximum(mass + later, 1e-300), slot)
        count = jnp.where(mass <= later, rarer, left - rarer)
        return left - count, count

    _, later = lax.scan(lambda later, mass: (later + mass, later), jnp.zeros_like(trials), masses, reverse=True)
    return lax.scan(take, trials, (masses, later, _first_slots(masses.shape)))[1]
