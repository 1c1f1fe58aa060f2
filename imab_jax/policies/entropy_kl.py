"""KL-UCB and IMED for entropy: two readings of one KL projection."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from imab_jax import checks
from imab_jax.core.protocols import Environment
from imab_jax.core.view import Feedback, View
from imab_jax.information.arm import Arm
from imab_jax.information.frontier import Tangent, headroom, height_of
from imab_jax.numerics.elementary import entry, log_positive, with_entry
from imab_jax.policies.scoring import CachingPolicy, per_cost, refuse_other_objectives, unpulled_first


class _Memory(NamedTuple):
    tangent: Tangent
    entropy: Array
    allowance: Array
    """The bias term."""
    headroom: Array


class _ProjectionPolicy(CachingPolicy):
    """A policy that reads each arm's tangent to the projection, and solves only where a tangent no longer holds."""

    plays: ClassVar[str] = "Sources"
    from_height: ClassVar[bool]

    bias: float

    def __check_init__(self) -> None:
        checks.positive_setting("bias", self.bias, or_zero=True)

    def check(self, environment: Environment) -> None:
        super().check(environment)
        refuse_other_objectives(self, environment)

    @abstractmethod
    def _query(self, arms: Arm, memory: _Memory, t: Array) -> Array:
        """Where to read each tangent."""

    @abstractmethod
    def _score(self, arms: Arm, memory: _Memory, query: Array) -> Array:
        """The scores, from tangents that hold at the query."""

    def unpulled_summary(self, arm: Arm) -> _Memory:
        zero = jnp.zeros_like(arm.pulls)
        return _Memory(Tangent.blank(zero), zero, zero, zero + 1)

    def summarise(self, arm: Arm) -> _Memory:
        return _Memory(Tangent.blank(arm.pulls), arm.entropy, self.bias * arm.bias(), headroom(arm))

    def update(self, memory: _Memory, view: View, observation: Feedback, key: Array) -> _Memory:
        count = None if jnp.ndim(observation.symbol) else view.statistics.times_seen(observation)  # type: ignore[union-attr]
        return self._moved(memory, view, observation.arm, count)

    def forget(self, memory: _Memory, view: View, observation: Feedback) -> _Memory:
        assert view.statistics
        return self._moved(memory, view, observation.arm, view.statistics.counts[observation.arm, observation.symbol])

    def _moved(self, memory: _Memory, view: View, index: Array, count: Array | None) -> _Memory:
        """The memory once one of an arm's counts has gone from `count` to `count` + 1, or back. None is for a batch."""
        arm, tangent = view.arm(index), entry(memory.tangent, index)
        tangent = tangent.worn_out() if count is None else tangent.after(arm, count, from_height=self.from_height)
        return with_entry(memory, index, self._summary(arm)._replace(tangent=tangent))

    def prepare(self, memory: _Memory, view: View, key: Array) -> _Memory:
        """Renew the tangents that miss their query, from the last arm to the first. Most rounds have none."""
        query = self._query(view.arms, memory, view.time)
        due = jnp.where(
            memory.tangent.misses(query) & (view.arms.pulls > 0), jnp.arange(len(query), dtype=jnp.int32), -1
        )

        def renew(carry: tuple[Tangent, Array]) -> tuple[Tangent, Array]:
            tangents, index = carry[0], jnp.clip(carry[1], 0, len(query) - 1)
            # The bias term is part of an index's bonus, against which its error is measured, but no part of K_inf.
            arm, allowance = view.arm(index), 0 if self.from_height else memory.allowance[index]
            tangent = entry(tangents, index).renewed(arm, query[index], allowance, from_height=self.from_height)
            return with_entry(tangents, index, tangent), jnp.where(due < index, due, -1).max()

        return memory._replace(
            tangent=lax.while_loop(lambda carry: carry[1] >= 0, renew, (memory.tangent, due.max()))[0]
        )

    def scores(self, memory: _Memory, view: View, key: Array) -> Array:
        scores = self._score(view.arms, memory, self._query(view.arms, memory, view.time))
        return unpulled_first(view, per_cost(view, scores))


class EntropyKLUCB(_ProjectionPolicy):
    """Play the largest max { H(q) : n·KL(p̂‖q) ≤ f } + bias·B(n). It is best on small alphabets.

    This is KL-UCB (Garivier and Cappé, 2011) with entropy in place of the mean.

    Args:
        bias: the weight of B(n) = log(1 + (k − 1)/n). Without it, the best arm starves in some runs.
        exploration: "log(t/n)" or "log(t)", for f.
    """

    from_height: ClassVar[bool] = False
    has_plain_scores: ClassVar[bool] = True

    bias: float = 1.0
    exploration: str = "log(t/n)"

    def __check_init__(self) -> None:
        checks.one_of("exploration", self.exploration, ["log(t/n)", "log(t)"])

    def _query(self, arms: Arm, memory: _Memory, t: Array) -> Array:
        n = jnp.maximum(arms.pulls, 1)
        f = log_positive(t / n) if self.exploration == "log(t/n)" else log_positive(t)
        return jnp.sqrt(jnp.maximum(f, jnp.finfo(f.dtype).eps) / (n * memory.headroom))

    def _score(self, arms: Arm, memory: _Memory, query: Array) -> Array:
        height = memory.tangent(query)
        best = memory.entropy + memory.headroom * height * (2 - height)
        # At full height, log k itself makes equal arms tie exactly.
        return jnp.where(height < 1, best, log_positive(arms.alphabet_size)) + memory.allowance


class EntropyIMED(_ProjectionPolicy):
    """Play the smallest n·K_inf(p̂, Ĥ* − bias·B(n)) + log n, where Ĥ* is the largest plug-in entropy.

    This is IMED (Honda and Takemura, 2015) with entropy in place of the mean.

    Args:
        bias: the weight of B(n) = log(1 + (k − 1)/n). Without it, the best arm starves in some runs.
    """

    from_height: ClassVar[bool] = True

    bias: float = 1.0

    def check(self, environment: Environment) -> None:
        super().check(environment)
        if environment.spec().costs is not None:
            raise ValueError(f"{self} cannot play sources with costs, as its score is no entropy. Use EntropyKLUCB.")

    def _query(self, arms: Arm, memory: _Memory, t: Array) -> Array:
        return height_of(jnp.maximum(memory.entropy.max() - memory.entropy - memory.allowance, 0) / memory.headroom)

    def _score(self, arms: Arm, memory: _Memory, query: Array) -> Array:
        k_inf = jnp.where(query > 0, memory.headroom * jnp.minimum(memory.tangent(query), 1) ** 2, 0)
        return -(arms.pulls * jnp.where(query < 1, k_inf, jnp.inf) + log_positive(arms.pulls))
