"""Drawing rewards that the player sees, and keeping their moments."""

from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from imab_jax.arrays import sampling
from imab_jax.arrays.noise import LAW_SLOT, Noise
from imab_jax.arrays.tables import lookup
from imab_jax.arrays.tally import SmallTally
from imab_jax.information.rewards import RewardArm
from imab_jax.instances.alias import draw_symbol
from imab_jax.instances.base import Laws, Observation

UNIT = 2.0**30
"""The largest reward in fixed point. Sums of rewards are integers, so they never drift."""


def to_fixed_point(share: Any) -> Any:
    """A float32 from −1 to 1 as the int32 that is added to a running sum."""
    return (share * UNIT).round().astype("int32")


class RewardLaws(Laws):
    statistics: ClassVar[tuple[str, ...]] = ("mean", "variance")
    shows_counts: ClassVar[bool] = False

    scale: float = eqx.field(static=True, default=1.0, kw_only=True)
    """A power of two that no reward exceeds in size."""

    def terms(self, pulls: Array, count: Array, observation: Observation) -> dict[str, Array]:
        share = observation.reward / self.scale
        return {"mean": to_fixed_point(share), "variance": to_fixed_point(share * share)}

    def describe(self, row: Array, pulls: Array, counts: Array, sums: dict[str, Array]) -> RewardArm:
        divisor = UNIT / self.scale * jnp.maximum(pulls, 1)
        mean = sums["mean"] / divisor
        square = sums.get("variance", jnp.nan) * self.scale / divisor
        return RewardArm(pulls, mean, jnp.maximum(square - mean * mean, 0))


class FiniteLaws(RewardLaws):
    alias: Any  # [rows, cells]
    values: Any  # [rows, symbols]

    def draw(self, row: Array, t: Array, word: Array, noise: Noise) -> tuple[Array, Array]:
        symbol = draw_symbol(self.alias, row, word)
        return symbol, lookup(self.values, row * self.symbols + symbol)


class BernoulliLaws(RewardLaws):
    """The commonest case, and the fastest: the reward is the symbol, and both moments come from one count."""

    statistics: ClassVar[tuple[str, ...]] = ("mean",)

    alias: Any  # [rows, 2]

    def draw(self, row: Array, t: Array, word: Array, noise: Noise) -> tuple[Array, Array]:
        symbol = draw_symbol(self.alias, row, word)
        return symbol, symbol.astype(jnp.float32)

    def blank_sum(self, shape: tuple[int, ...]) -> SmallTally:
        return SmallTally.zeros(shape)

    def terms(self, pulls: Array, count: Array, observation: Observation) -> dict[str, Array]:
        return {"mean": observation.symbol}

    def describe(self, row: Array, pulls: Array, counts: Array, sums: dict[str, Array]) -> RewardArm:
        mean = sums["mean"] / jnp.maximum(pulls, 1)
        return RewardArm(pulls, mean, mean * (1 - mean))


class BetaLaws(RewardLaws):
    a: Any  # [rows]
    b: Any  # [rows]

    def draw(self, row: Array, t: Array, word: Array, noise: Noise) -> tuple[Array, Array]:
        a, b = (lookup(shapes, row).astype(jnp.float32) for shapes in (self.a, self.b))
        return jnp.zeros_like(row), sampling.beta(a, b, noise, jnp.uint32(LAW_SLOT))


class TableLaws(RewardLaws):
    replayed: ClassVar[bool] = True

    rewards: Any  # [rows, rounds]

    def draw(self, row: Array, t: Array, word: Array, noise: Noise) -> tuple[Array, Array]:
        return jnp.zeros_like(row), lookup(self.rewards, row * self.rewards.shape[1] + t - 1)
