"""What an environment tells a policy about itself, before round 1."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from imab_jax import checks
from imab_jax.core.objectives import SHANNON, Objective, as_objective
from imab_jax.core.statistics import BatchStatistics, RewardStatistics, Statistics

MAX_ARMS = 10_000
MAX_CELLS = 2**24
"""The most arms × symbols in one instance."""


@dataclasses.dataclass(frozen=True)
class Spec:
    """The kind and the size of a bandit.

    `Spec(arms=3, symbols=8)` is a bandit of sources, whose player sees symbols and never the reward.
    `Spec(arms=3)` is one of numeric rewards. `Spec(box=([0, 0], [1, 1]))` has a continuum of arms.

    Args:
        arms: the number of arms.
        symbols: the number of symbols, if the arms are sources.
        alphabet_sizes: each source's own number of symbols, if they differ.
        objective: what a source is worth, which `view.arms.mean` then estimates.
        costs: what a pull of each source costs. The estimate is divided by it.
        hides_reward: whether the player never sees the reward. By default, only sources hide it.
        reward_range: limits that no reward passes, if any are known.
        exact_reward_range: the least and the most reward, for where they are traced and `reward_range` must be wider.
        box: the lowest and the highest corner of a box whose points are the arms, in place of `arms`.
        statistics: a function from [arms, symbols] counts to `Statistics` of the environment's own.
        context: leave it out. In `Policy.init` it holds zeros shaped like the environment's context.
        observation: leave it out. In `Policy.init` it holds zeros shaped like what `update` is given.
    """

    arms: int | None = None
    symbols: int | None = None
    _: dataclasses.KW_ONLY
    alphabet_sizes: ArrayLike | None = None
    objective: Objective = SHANNON
    costs: ArrayLike | None = None
    hides_reward: bool | None = None
    reward_range: tuple[float, float] | None = None
    exact_reward_range: ArrayLike | None = None
    box: tuple[ArrayLike, ArrayLike] | None = None
    statistics: Callable[[Array], Statistics] | None = None
    context: Any = None
    observation: Any = None

    def __post_init__(self) -> None:
        if (self.arms is None) == (self.box is None):
            raise ValueError("A Spec needs either a number of arms, as in Spec(arms=3), or a box.")
        if self.arms is not None:
            object.__setattr__(self, "arms", _size("arms", self.arms, MAX_ARMS))
        if self.symbols is not None:
            object.__setattr__(self, "symbols", _size("symbols", self.symbols, MAX_CELLS // (self.arms or 1)))
        if self.hides_reward is None:
            object.__setattr__(self, "hides_reward", self.symbols is not None)
        object.__setattr__(self, "objective", as_objective(self.objective))
        if self.kind != "Sources" and (self.costs is not None or not self.objective.is_shannon):
            raise ValueError("Only a Spec of sources, with symbols and a hidden reward, takes an objective or costs.")

    @property
    def kind(self) -> str | None:
        """ "Sources" if the player sees symbols and no reward, "Rewards" if it sees rewards, and otherwise None."""
        if self.arms is None or (self.hides_reward and self.symbols is None):
            return None
        return "Sources" if self.hides_reward else "Rewards"

    def statistics_of(self, counts: ArrayLike | None = None) -> Statistics | None:
        """The statistics of some [arms, symbols] counts, or of no observations. Continuous arms have none."""
        if self.arms is None:
            return None
        counts = (
            jnp.zeros((self.arms, self.symbols or 1), jnp.int32) if counts is None else jnp.asarray(counts, jnp.int32)
        )
        if self.statistics is not None:
            return self.statistics(counts)
        if self.kind == "Sources":
            sizes = None if self.alphabet_sizes is None else jnp.asarray(self.alphabet_sizes)
            return self.objective.statistics(counts, sizes, self._costs_as(jnp.float32))
        if self.hides_reward:
            raise ValueError("A Spec that hides the reward and has no symbols must supply `statistics`.")
        return RewardStatistics.of(counts)

    def batch_statistics(self) -> BatchStatistics:
        """The statistics of no observations, for sources that are drawn from in batches."""
        sizes = jnp.asarray(self.symbols if self.alphabet_sizes is None else self.alphabet_sizes)
        return self.objective.batch_statistics(jnp.zeros((self.arms, self.symbols)), sizes, self._costs_as(jnp.float64))

    def _costs_as(self, dtype: DTypeLike) -> Array | None:
        return None if self.costs is None else jnp.asarray(self.costs, dtype)


def _size(name: str, value: Any, most: int) -> int:
    # For a traced value, int() raises the error by which `simulate` knows to keep whole numbers as they are.
    return checks.whole_number(name, int(value) if isinstance(value, jax.core.Tracer) else value, 1, most)
