"""The trade between entropy and KL divergence: how much entropy can be gained within a distance of a law p.

The best laws q form a family with one parameter s > 0, which runs from the uniform law (s = 0) to p (s = ∞):

    q(x) ∝ p(x)·exp(−y(x)),  where s·(exp(y) − 1) + y = log p(x) + H(p),  if p(x) > 0
    q(x) ∝ exp(−s − H(p))                                                  if p(x) = 0

This is the family q ∝ p/ω(log p + c) of the Wright omega function, with ω = s·exp(y). Written about p in this way,
the divergence and the gain in entropy are sums of positive terms, so tiny ones keep their digits in float32.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from imab_jax.information.arm import Arm
from imab_jax.numerics.elementary import log1p_positive, log_positive

NEGLIGIBLE_SHARE = 1e-30
"""Rarer symbols are treated as unseen, which keeps exp(−y) finite."""
_LARGEST_POSITION = 40.0


class Point(NamedTuple):
    """One law q of the family."""

    position: Array
    """log(1 + s), against which the logarithms of `divergence` and `gain` are nearly straight."""
    divergence: Array
    """KL(p‖q)."""
    gain: Array
    """H(q) − H(p)."""
    price: Array
    """d gain / d divergence."""
    speed: Array
    """d divergence / d position, which is negative."""


class Family(NamedTuple):
    """The laws of largest entropy at each distance from p."""

    shares: Array
    offsets: Array
    """log p + H(p), or 0 for an unseen symbol."""
    unseen: Array
    """exp(−H(p)) times the number of unseen symbols."""

    @classmethod
    def around(cls, arm: Arm) -> Self:
        """The family for an arm's frequencies."""
        shares = arm.counts / arm.pulls
        seen = shares > NEGLIGIBLE_SHARE
        offsets = jnp.where(seen, log_positive(shares) + arm.entropy, 0)
        unseen = (arm.alphabet_size - seen.astype(shares.dtype).sum()) * jnp.exp(-arm.entropy)
        return cls(jnp.where(seen, shares, 0), offsets, unseen)

    def at(self, position: Array) -> Point:
        """The member of the family at a position."""
        s = jnp.maximum(jnp.expm1(position), 1e-20)
        y, growth = self.tilt(s)
        above, below = _tangent_gaps(y, growth)
        unseen = self.unseen * jnp.exp(-s)

        # Since Σ p·offset = 0, the mean of y is −pull, and the normalising constant is 1 + excess.
        pull = jnp.sum(self.shares * above) * s / (1 + s)
        excess = jnp.sum(self.shares * below) + unseen + pull
        log_norm, norm = log1p_positive(excess), 1 + excess

        weights = self.shares * (y + above) / (growth * (1 + s * growth))
        first, second = jnp.sum(weights) - unseen, jnp.sum(weights * (y + above)) + unseen
        speed = -(1 + s) * (second + first * excess / norm)
        return Point(position, log_norm - pull, log_norm + s * excess / norm, s / norm, speed)

    def tilt(self, s: Array) -> tuple[Array, Array]:
        """y and exp(y), by Halley's method from the least of three upper bounds."""
        d = self.offsets
        y = jnp.minimum(d / (1 + s), jnp.where(d > 0, log_positive(1 + jnp.abs(d) / s), d + s))

        # Each step triples the digits. Only the last needs exp(y) − 1 to be precise where y is tiny.
        for steps_left in reversed(range(2 if d.dtype == jnp.float32 else 3)):
            growth = jnp.exp(y)
            excess = growth - 1 if steps_left else y + _tangent_gaps(y, growth)[0]
            error, slope = s * excess + y - d, 1 + s * growth
            y -= error * slope / (slope * slope - error * (slope - 1) / 2)
        return y, jnp.exp(y)


def _tangent_gaps(y: Array, growth: Array) -> tuple[Array, Array]:
    """exp(y) − 1 − y and exp(−y) − 1 + y, from growth = exp(y), with series where those would cancel."""
    z = y * y
    even = z * (1 / 2 + z * (1 / 24 + z * (1 / 720 + z / 40320)))
    odd = z * y * (1 / 6 + z * (1 / 120 + z / 5040))
    small = z < 0.003
    return jnp.where(small, even + odd, growth - 1 - y), jnp.where(small, even - odd, 1 / growth - 1 + y)


Measure = Callable[[Point], tuple[Array, Array]]
"""A quantity that falls along the family, and its derivative by position."""


def by_divergence(point: Point) -> tuple[Array, Array]:
    return point.divergence, point.speed


def by_gain(point: Point) -> tuple[Array, Array]:
    return point.gain, point.price * point.speed


class _Search(NamedTuple):
    point: Point
    position: Array
    """The next to try, between `low` and `high`."""
    low: Array
    high: Array
    miss: Array
    steps_left: Array


def solve(
    family: Family, measure: Measure, target: Array, start: Array, tolerance: Array | float, most_steps: Array | int
) -> Point:
    """The point where `measure` is within a relative `tolerance` of `target`, by Newton's method inside a bracket."""

    def improve(search: _Search) -> _Search:
        point = family.at(search.position)
        value, slope = measure(point)
        low = jnp.where(value > target, point.position, search.low)
        high = jnp.where(value > target, search.high, point.position)
        miss = jnp.log(value / target)
        newton = point.position - miss * value / slope
        # On a sparse law Newton's method can leap to and fro for ever, so a leap must halve the miss.
        is_leaping = miss * search.miss < -0.5 * search.miss**2
        position = jnp.where((low < newton) & (newton < high) & ~is_leaping, newton, (low + high) / 2)
        is_done = (jnp.abs(miss) < tolerance) | (newton == search.position)
        return _Search(point, position, low, high, miss, jnp.where(is_done, 0, search.steps_left - 1))

    zero = jnp.zeros_like(start)
    search = _Search(Point(*[zero] * 5), start, zero, zero + _LARGEST_POSITION, zero, jnp.int32(most_steps))
    return lax.while_loop(lambda search: search.steps_left > 0, improve, search).point
