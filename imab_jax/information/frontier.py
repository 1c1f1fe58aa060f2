"""The KL projection at the cost of a multiplication: a tangent to it is kept for each arm, and seldom renewed.

With G = log k − H(p̂), the most entropy that an arm can gain, two numbers between 0 and 1 describe a point of the
projection:

    distance = √(KL / G)        height = 1 − √(1 − gain / G)

They are equal for arms near the uniform law and nearly proportional for others. Their ratio at distance 0 is √(V/2G),
where V is the variance of −log p̂. V is a running sum, so a tangent can follow it, and little else moves the curve.

A tangent starts with some *slack*, the relative error that it may still make. Each observation takes an estimate of
its other effects from the slack, and an input away from the anchor needs the square of its relative distance.
The estimates are no proof. Their weights are fitted, and tests hold the result to float64 solves.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from imab_jax.information.arm import Arm
from imab_jax.information.projection import Family, by_divergence, by_gain, solve
from imab_jax.numerics.elementary import choose, log_positive

_SLACK, _MOST_SLACK = 0.006, 0.06
_FARTHEST = 0.97
"""Tangents are taken no further out. The rest is straight, and the solver would be slow there."""
_LEAST_VARIANCE = 0.005
"""A smaller V is not followed, since its running sum is good only to about 1e-5."""


def headroom(arm: Arm) -> Array:
    """G, kept clear of the rounding error in the entropy."""
    return jnp.maximum(log_positive(arm.alphabet_size) - arm.entropy, 8 * jnp.finfo(arm.entropy.dtype).eps)


def height_of(share: Array) -> Array:
    """The height at which gain / G is `share`."""
    return share / (1 + jnp.sqrt(jnp.maximum(1 - share, 0)))


class Tangent(NamedTuple):
    """output ≈ scale·(value + slope·(input − anchor)), from distance to height or from height to distance."""

    anchor: Array
    value: Array
    slope: Array
    position: Array
    """The anchor's place in the family, from which the next solve starts."""
    spread: Array
    """V/2G when the tangent was taken, or 0 if it is not followed."""
    scale: Array
    """The effect of the change in V/2G since then."""
    slack: Array
    """It is negative once the tangent is worn out."""

    @classmethod
    def blank(cls, like: Array) -> Self:
        zero = jnp.zeros_like(like)
        return cls(zero + 1, zero, zero, zero + 0.5, zero, zero + 1, zero - 1)

    def __call__(self, x: Array) -> Array:
        return jnp.where(x >= 1, 1, self.scale * (self.value + self.slope * (x - self.anchor)))

    def misses(self, x: Array) -> Array:
        """Whether the input `x` needs a new tangent. At 0 and from 1 up, the output is known without one."""
        return (x > 0) & (x < 1) & ((x - self.anchor) ** 2 >= self.slack * self.anchor**2)

    def worn_out(self) -> Self:
        return self._replace(slack=jnp.full_like(self.slack, -1))

    def after(self, arm: Arm, count: Array, *, from_height: bool) -> Self:
        """This tangent once one of `arm`'s counts has gone from `count` to `count` + 1, or back."""
        distance, height = (self.value, self.anchor) if from_height else (self.anchor, self.value)
        rise, room, follows = 1 / self.slope if from_height else self.slope, headroom(arm), self.spread > 0
        # The best law tilts each symbol by about `tilt` times its offset, log p̂ + H.
        tilt = distance / (distance + rise * (1 - height))
        offset = jnp.abs(log_positive((count.astype(room.dtype) + 0.4) / arm.pulls) + arm.entropy)
        lift = jnp.where(follows, arm.surprise_variance / (2 * room) - self.spread, 0) * tilt * (1 - height) / 2
        change = (-self.slope * lift if from_height else lift) / self.value

        # n times the observation's relative effect on the gain. V accounts for the effect on a slightly tilted symbol.
        effect = offset * (1 + offset / 2) * tilt / (room * height * (2 - height))
        misfit = jnp.minimum(jnp.abs(1 - self.spread * (distance / height) ** 2), 1)
        beyond_variance = 0.35 * effect * jnp.minimum((1 + offset) * tilt, 1) + 0.3 * misfit
        # Near the uniform law the curve stays on the diagonal, whatever is observed.
        bend = jnp.minimum(4 * (jnp.abs(1 - rise) + jnp.abs(1 - height / distance)), 1)
        wear = jnp.where(follows, beyond_variance, (effect + 0.5) * bend) * (1 - height) + 0.01 + 0.5 / arm.pulls

        slack = self.slack - (2 if from_height else 1) * wear / arm.pulls  # A divergence is a distance squared.
        holds = (change * change < slack) & ~(follows & (arm.surprise_variance < _LEAST_VARIANCE / 2))
        return self._replace(scale=jnp.where(holds, 1 + change, 1), slack=jnp.where(holds, slack, -1))

    def renewed(self, arm: Arm, x: Array, allowance: Array | float, *, from_height: bool) -> Self:
        """A tangent near the input `x`. Its errors are relative to the gain plus an `allowance` in nats."""
        room, x = headroom(arm), jnp.minimum(x, _FARTHEST)

        def slack_at(gain: Array) -> Array:
            # Far out, the distance curves ever more steeply against the height.
            slack = _SLACK * jnp.maximum(1 - x, 0.25) if from_height else _SLACK
            return jnp.minimum(slack * (1 + allowance / gain), _MOST_SLACK)

        reach = 0.8 * jnp.sqrt(slack_at(room * jnp.minimum(3 * x, 1)))
        # Far along the family, distance and height fall as 1/s. Near its start, take a smaller step.
        start = self.position + log_positive(self.anchor / x) * self.position / (self.position + 1)
        measure, target = (by_gain, room * x * (2 - x)) if from_height else (by_divergence, room * x * x)
        tolerance = reach / 2 * (1 - x if from_height else 2)
        point = solve(Family.around(arm), measure, target, jnp.maximum(start, self.position / 4), tolerance, 30)

        # Near full height, rounding in G makes the slope uncertain. No true one is steeper than a parabola's.
        distance, height = jnp.sqrt(point.divergence / room), height_of(jnp.minimum(point.gain / room, 1))
        slope = jnp.minimum(point.price * distance / jnp.maximum(1 - height, 0.0075), 2 * height / distance)
        anchor, value, slope = (height, distance, 1 / slope) if from_height else (distance, height, slope)
        spread = jnp.where(arm.surprise_variance > _LEAST_VARIANCE, arm.surprise_variance / (2 * room), 0)
        blank = Tangent.blank(x)
        found = blank._replace(anchor=anchor, value=value, slope=slope, position=point.position, spread=spread)
        # Where rounding in G puts the target past the family's end, fall back on the line from corner to corner.
        diagonal = blank._replace(anchor=x, value=x, slope=blank.scale, slack=blank.scale * _SLACK)
        is_sound = (slope > 0) & (slope < jnp.inf) & (jnp.abs(anchor - x) < reach * x)
        return choose(is_sound, found._replace(slack=slack_at(point.gain)), diagonal)  # type: ignore[return-value]
