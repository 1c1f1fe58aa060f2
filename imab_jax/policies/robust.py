"""UCB for heavy-tailed rewards."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from imab_jax import checks
from imab_jax.arrays.fusion import settle
from imab_jax.arrays.tally import FloatTally
from imab_jax.information.rewards import RewardArm
from imab_jax.instances.rewards import Rewards
from imab_jax.policies.base import Policy, Sighting, Turn, unpulled_first


class RobustUCB(Policy):
    """The truncated mean + 4·√(u·L/n), with L = 2·log t (Bubeck, Cesa-Bianchi and Lugosi, 2013).

    An arm's i-th reward counts as 0 if its size exceeds √(u·i/L). The paper judges every past reward again as t
    grows, which needs the whole history. Here a reward is judged once, with the L of the round in which it came.

    Args:
        second_moment: u, a bound on every arm's mean squared reward.
        horizon: if given, it replaces t. L is then constant, and the mean is exactly the paper's at δ = 1/horizon².
    """

    plays: ClassVar[type] = Rewards

    second_moment: float
    horizon: float | None = None

    def __check_init__(self) -> None:
        checks.positive_setting("second_moment", self.second_moment)
        if self.horizon is not None:
            checks.positive_setting("horizon", self.horizon)

    def _level(self, t: Array) -> Array:
        return settle(2 * jnp.log(t if self.horizon is None else jnp.maximum(self.horizon, 1)))

    def blank_memory(self, arm: RewardArm) -> FloatTally:
        return FloatTally.zeros(arm.pulls.shape)

    def remember(self, arm: RewardArm, memory: FloatTally, sighting: Sighting) -> FloatTally:
        kept = sighting.reward**2 * self._level(sighting.t) <= self.second_moment * arm.pulls
        return memory.plus(jnp.where(kept, sighting.reward, 0))

    def scores(self, turn: Turn, memory: FloatTally) -> tuple[Array, Any]:
        n = turn.arms.pulls
        return unpulled_first(
            turn, memory.high / n + 4 * jnp.sqrt(self.second_moment * self._level(turn.t) / n)
        ), memory
