"""The classical bandit: the player sees each reward, and the best arm has the highest mean."""

import functools
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from imab_jax.checks import is_traced
from imab_jax.core.protocols import PyTree
from imab_jax.core.spec import Spec
from imab_jax.core.statistics import BernoulliStatistics, RewardStatistics
from imab_jax.core.view import Observation
from imab_jax.environments.alias import alias_table, draw_symbol
from imab_jax.environments.base import (
    MAX_LAW_VALUES,
    Floats,
    StationaryInstance,
    Variables,
    as_numbers,
    check_arms,
    gaps_of,
)
from imab_jax.environments.pmfs import as_pmf_table
from imab_jax.numerics import sampling
from imab_jax.numerics.random import words

_LARGEST_REWARD = 1e12


def _check_resolution(paid: Floats) -> None:
    """Refuse rewards that float32 would run together."""
    spread, error = np.ptp(paid), np.abs(paid - paid.astype(np.float32)).max()
    if error > 0.01 * spread > 1e-7:
        raise ValueError(
            f"The rewards lie within {spread:g} of {paid.min():g}, which is too close to tell apart in float32. "
            "Subtract a constant from them all. That changes no gap."
        )


class Rewards(StationaryInstance):
    """Arms whose rewards the player sees. Make one with `bernoulli`, `beta`, `finite` or `table`.

    Example:
        >>> Rewards.bernoulli([0.1, 0.5, 0.9]).gaps
        array([0.8, 0.4, 0. ])
    """

    @staticmethod
    def bernoulli(means: ArrayLike) -> "FiniteRewards":
        """Each arm pays 1 with the probability in `means`, and otherwise 0."""
        p = as_numbers("means", means, 0, 1, "a list with a probability for each arm, such as [0.1, 0.5]")
        return FiniteRewards([0, 1], np.column_stack([1 - p, p]))

    @staticmethod
    def beta(a: ArrayLike, b: ArrayLike) -> "BetaRewards":
        """Arm i pays a Beta(a[i], b[i]) reward."""
        return BetaRewards(a, b)

    @staticmethod
    def finite(values: Iterable[Any], pmfs: Iterable[ArrayLike]) -> "FiniteRewards":
        """Arm i pays `values[i][x]` with probability `pmfs[i][x]`. One list of values may serve all arms."""
        return FiniteRewards(values, pmfs)

    @staticmethod
    def table(rewards: ArrayLike) -> "RewardTable":
        """Replay a table of rounds by arms. Regret is against the best arm in hindsight."""
        return RewardTable(rewards)

    @property
    def reward_range(self) -> tuple[float, float]:
        """Limits that no reward passes."""
        return 0.0, 1.0

    @property
    def in_unit_range(self) -> bool:
        """Whether every reward lies in [0, 1]."""
        low, high = self.reward_range
        return low >= 0 and high <= 1

    @property
    @abstractmethod
    def second_moments(self) -> Floats:
        """Each arm's mean squared reward."""

    def _shown(self, maker: str, *arrays: Any) -> str:
        """The call that makes this instance, if it is small."""
        arms = self.gaps.shape[-1]
        is_small = all(isinstance(x, np.ndarray) and x.size <= 12 for x in arrays)
        return f"Rewards.{maker}({', '.join(str(x.tolist()) for x in arrays) if is_small else f'<{arms} arms>'})"


class FiniteRewards(Rewards):
    """Arms with finitely many rewards. An observation's `symbol` is the position of its reward in the arm's row."""

    values: Floats
    pmfs: Floats
    """[arms, symbols], like `values`, padded with zeros."""
    gaps: Floats
    _alias: NDArray[np.uint32]
    _paid_range: Floats
    _is_bernoulli: bool
    _unit_range: bool
    """Whether the rewards lie in [0, 1], which is all that can be known of them inside `jit`."""

    def __init__(self, values: Iterable[Any], pmfs: Iterable[ArrayLike]) -> None:
        self.pmfs, sizes = as_pmf_table(pmfs)
        rows = list(values)
        rows = rows if rows and np.ndim(rows[0]) else [rows] * len(sizes)
        if (lengths := tuple(map(np.size, rows))) != sizes:
            raise ValueError(f"Each arm needs a value for each probability, but got {lengths} values for {sizes}.")
        table = np.zeros_like(self.pmfs)
        for arm, row in enumerate(rows):
            table[arm, : len(row)] = as_numbers(f"values[{arm}]", row, -_LARGEST_REWARD, _LARGEST_REWARD, "a list")
        _check_resolution(paid := table[self.pmfs > 0])
        self.values, self.gaps, self._alias = table, gaps_of((table * self.pmfs).sum(axis=1)), alias_table(self.pmfs)
        self._is_bernoulli = table.shape[1] == 2 and bool(np.all(table == [0, 1]))
        self._unit_range = bool(paid.min() >= 0 and paid.max() <= 1)
        self._paid_range = np.array([0.0, 1.0] if self._unit_range else [paid.min(), paid.max()])

    def spec(self) -> Spec:
        # Rewards that are 0 or 1 are the commonest case, and the fastest.
        of_counts = (
            BernoulliStatistics.of if self._is_bernoulli else functools.partial(RewardStatistics.of, values=self.values)
        )
        ranges: dict[str, Any] = {"reward_range": self.reward_range, "exact_reward_range": self._paid_range}
        return Spec(*self.pmfs.shape, hides_reward=False, statistics=of_counts, **ranges)

    def step(self, state: PyTree, arm: Array, t: Array, key: Array) -> tuple[PyTree, Observation]:
        symbol = draw_symbol(self._alias, arm, words(key))
        reward = symbol if self._is_bernoulli else jnp.asarray(self.values)[arm, symbol]
        return state, Observation(arm, symbol, reward.astype(jnp.float32))

    @property
    def means(self) -> Floats:
        return (self.values * self.pmfs).sum(axis=1)

    @property
    def second_moments(self) -> Floats:
        return (self.values**2 * self.pmfs).sum(axis=1)

    @property
    def reward_range(self) -> tuple[float, float]:
        if is_traced(self):
            return (0.0, 1.0) if self._unit_range else (-_LARGEST_REWARD, _LARGEST_REWARD)
        paid = self.values[self.pmfs > 0]
        return float(paid.min()), float(paid.max())

    def to_arrays(self) -> Variables:
        return {
            "pmf": (("arm", "symbol"), self.pmfs),
            "reward_value": (("arm", "symbol"), self.values),
            "alphabet_size": (("arm",), np.full(*self.pmfs.shape)),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        size = arrays["alphabet_size"][0]
        return cls(arrays["reward_value"][:, :size], arrays["pmf"][:, :size])

    def __repr__(self) -> str:
        if self._is_bernoulli:
            return self._shown("bernoulli", self.pmfs[..., 1])
        return self._shown("finite", self.values, self.pmfs)


class SeenSources(FiniteRewards):
    """`Sources` whose player does see the reward −log p(x). Make one with `Sources.with_seen_rewards`."""

    units: ClassVar[str] = "nats"

    def __init__(self, values: Iterable[Any], pmfs: Iterable[ArrayLike]) -> None:
        super().__init__(values, pmfs)


class BetaRewards(Rewards):
    """Arms with Beta laws."""

    a: Floats
    b: Floats
    gaps: Floats

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        form = "a list with a shape for each arm, such as [2, 5]"
        a, b = as_numbers("a", a, 1e-6, 1e9, form), as_numbers("b", b, 1e-6, 1e9, form)
        if len(a) != len(b):
            raise ValueError(f"a and b must have one length, but got {len(a)} and {len(b)}.")
        check_arms(len(a))
        self.a, self.b, self.gaps = a, b, gaps_of(a / (a + b))

    def spec(self) -> Spec:
        return Spec(len(self.a), reward_range=self.reward_range)

    def step(self, state: PyTree, arm: Array, t: Array, key: Array) -> tuple[PyTree, Observation]:
        shapes = jnp.stack([jnp.asarray(shapes, jnp.float32)[arm] for shapes in (self.a, self.b)])
        return state, Observation(arm, jnp.int32(0), sampling.small_beta(key, shapes))

    @property
    def means(self) -> Floats:
        return self.a / (self.a + self.b)

    @property
    def second_moments(self) -> Floats:
        return self.means * (self.a + 1) / (self.a + self.b + 1)

    def to_arrays(self) -> Variables:
        return {"beta_a": (("arm",), self.a), "beta_b": (("arm",), self.b)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(arrays["beta_a"], arrays["beta_b"])

    def __repr__(self) -> str:
        return self._shown("beta", self.a, self.b)


def _best_totals(rewards: NDArray[np.float32]) -> Floats:
    """For each round, the most that one arm has paid by then."""
    return functools.reduce(np.maximum, (row.cumsum(dtype=np.float64) for row in rewards))


class RewardTable(Rewards):
    """A fixed table of rewards in [0, 1], kept as float32. Round t pays the chosen arm's entry in row t."""

    rewards: NDArray[np.float32]
    """[arms, rounds]"""
    gaps: Floats
    _lead: NDArray[np.float32]
    """What each round adds to the total of the best arm so far."""

    def __init__(self, rewards: ArrayLike) -> None:
        table = as_numbers("rewards", rewards, 0, 1, "a table with a row for each round and a column for each arm", 2)
        check_arms(table.shape[1])
        if table.size > MAX_LAW_VALUES:
            raise ValueError(f"A table holds at most {MAX_LAW_VALUES:,} rewards, but got {table.size:,}.")
        self.rewards = np.ascontiguousarray(table.T, np.float32)
        self.gaps = gaps_of(self.rewards.mean(axis=1, dtype=np.float64))
        self._lead = np.diff(_best_totals(self.rewards), prepend=0).astype(np.float32)

    def spec(self) -> Spec:
        return Spec(len(self.rewards), reward_range=self.reward_range)

    def step(self, state: PyTree, arm: Array, t: Array, key: Array) -> tuple[PyTree, Observation]:
        return state, Observation(arm, jnp.int32(0), jnp.asarray(self.rewards)[arm, t - 1])

    def gap(self, state: PyTree, arm: Array, t: Array) -> Array:
        return jnp.asarray(self._lead)[t - 1] - jnp.asarray(self.rewards)[arm, t - 1]

    def best_total(self, rounds: NDArray[np.int64]) -> Floats:
        return _best_totals(self.rewards[:, : rounds.max()])[rounds - 1]

    @property
    def max_horizon(self) -> int:
        return self.rewards.shape[1]

    @property
    def means(self) -> Floats:
        return self.rewards.mean(axis=1, dtype=np.float64)

    @property
    def second_moments(self) -> Floats:
        return np.square(self.rewards, dtype=np.float64).mean(axis=1)

    def gaps_until(self, horizon: int) -> Floats:
        return gaps_of(self.rewards[:, :horizon].mean(axis=1, dtype=np.float64))

    def to_arrays(self) -> Variables:
        return {"reward_table": (("arm", "round"), self.rewards), "table_rounds": ((), np.array(self.max_horizon))}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(arrays["reward_table"][:, : int(arrays["table_rounds"])].T)

    def __repr__(self) -> str:
        return f"Rewards.table(<{self.rewards.shape[-1]:,} rounds of {self.gaps.shape[-1]} arms>)"
