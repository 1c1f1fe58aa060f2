"""Index policies for rewards in [0, 1], as in Lazaric's lecture. m and V are an arm's sample mean and variance."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from imab_jax import checks
from imab_jax.core.protocols import PyTree
from imab_jax.core.spec import Spec
from imab_jax.core.view import Feedback, View
from imab_jax.information.rewards import RewardArm, kl_upper_limit
from imab_jax.numerics import sampling
from imab_jax.numerics.elementary import log1p_positive, log_positive, with_entry
from imab_jax.numerics.random import words
from imab_jax.policies.scoring import CachingPolicy, ScorePolicy, unpulled_first


class BoundedRewardPolicy(ScorePolicy):
    """A policy that assumes rewards in [0, 1]."""

    plays: ClassVar[str] = "Rewards"
    reward_range: ClassVar[tuple[float, float]] = (0.0, 1.0)


class UCB(BoundedRewardPolicy, CachingPolicy):
    """m + √(3·log(t)/(2n)) (Auer, Cesa-Bianchi and Fischer, 2002)."""

    has_plain_scores: ClassVar[bool] = True

    def unpulled_summary(self, arm: RewardArm) -> tuple[Array, Array]:
        return jnp.full_like(arm.pulls, jnp.inf), jnp.zeros_like(arm.pulls)

    def summarise(self, arm: RewardArm) -> tuple[Array, Array]:
        return arm.mean, jnp.sqrt(1.5 / arm.pulls)

    def scores(self, memory: tuple[Array, Array], view: View, key: Array) -> Array:
        mean, spread = memory
        return mean + spread * jnp.sqrt(jnp.log(view.time))


class UCBV(BoundedRewardPolicy):
    """m + √(2V·log(t)/n) + 3·log(t)/n (Audibert, Munos and Szepesvári, 2009)."""

    has_plain_scores: ClassVar[bool] = True

    def scores(self, memory: PyTree, view: View, key: Array) -> Array:
        level = jnp.log(view.time) / view.arms.pulls
        return unpulled_first(view, view.arms.mean + jnp.sqrt(2 * view.arms.variance * level) + 3 * level)


class _Lines(NamedTuple):
    """Each arm's index, as a straight line in log t that touches it in round `t`."""

    t: Array
    value: Array
    slope: Array


class KLUCB(BoundedRewardPolicy):
    """max { q : n·kl(m, q) ≤ log t } (Garivier and Cappé, 2011).

    A round solves for the pulled arm alone. The others follow a tangent in log t, to within 1e-5, and all are solved
    for again when t has grown by 1 to 2%.
    """

    has_plain_scores: ClassVar[bool] = True

    def init(self, spec: Spec) -> _Lines:
        return _Lines(jnp.int32(0), *jnp.zeros((2, spec.arms or 0), jnp.float32))

    def resume(self, memory: _Lines, view: View) -> _Lines:
        return memory._replace(t=jnp.int32(0))  # No round has this number, so the next one solves for every arm.

    def prepare(self, memory: _Lines, view: View, key: Array) -> _Lines:
        # t with all but its first seven bits cleared. It depends on t alone, so equal arms have equal indexes.
        touching = (view.t.astype(jnp.float32).view(jnp.int32) & -(2**17)).view(jnp.float32).astype(jnp.int32)
        lines = lax.cond(touching != memory.t, lambda: _touching(view.arms, touching), lambda: memory[1:])
        return _Lines(touching, *lines)

    def scores(self, memory: _Lines, view: View, key: Array) -> Array:
        touching, index, slope = self.prepare(memory, view, key)
        return index + slope * log1p_positive((view.t - touching) / touching)

    def update(self, memory: _Lines, view: View, observation: Feedback, key: Array) -> _Lines:
        line = _touching(view.arm(observation.arm), memory.t)
        return _Lines(memory.t, *with_entry(memory[1:], observation.arm, line))


def _touching(arm: RewardArm, t: Array) -> tuple[Array, Array]:
    """`KLUCB`'s index in round t, and its derivative by log t."""
    n = jnp.maximum(arm.pulls, 1)
    index = kl_upper_limit(arm.mean, jnp.log(t.astype(jnp.float32)) / n)
    slope = index * (1 - index) / (n * jnp.maximum(index - arm.mean, 1e-12))
    return jnp.where(arm.pulls > 0, index, jnp.inf), slope


class MOSS(BoundedRewardPolicy):
    """m + √(max(0, log(t/(Kn)))/n) for K arms (Audibert and Bubeck, 2009).

    Args:
        horizon: if given, it replaces t.
    """

    has_plain_scores: ClassVar[bool] = True

    horizon: float | None = None

    def __check_init__(self) -> None:
        if self.horizon is not None:
            checks.positive_setting("horizon", self.horizon)

    def scores(self, memory: PyTree, view: View, key: Array) -> Array:
        n = view.arms.pulls
        share = (view.time if self.horizon is None else self.horizon) / (len(n) * n)
        return unpulled_first(view, view.arms.mean + jnp.sqrt(log_positive(jnp.maximum(share, 1)) / n))


class Thompson(BoundedRewardPolicy):
    """The largest draw from Beta(1 + successes, 1 + failures). A reward r is a success with probability r."""

    has_plain_scores: ClassVar[bool] = True

    def init(self, spec: Spec) -> Array:
        """Each arm's successes."""
        return jnp.zeros(spec.arms or 0, jnp.int32)

    def resume(self, memory: Array, view: View) -> Array:
        return jnp.round(view.arms.mean * view.arms.pulls).astype(jnp.int32)

    @property
    def needs_history(self) -> bool:
        return True  # Whether a reward counted as a success was drawn when it came.

    def update(self, memory: Array, view: View, observation: Feedback, key: Array) -> Array:
        return memory.at[observation.arm].add((sampling.uniform(words(key)) < observation.reward).astype(jnp.int32))

    def scores(self, memory: Array, view: View, key: Array) -> Array:
        assert view.statistics
        good, bad = ((1 + x).astype(jnp.float32) for x in (memory, view.statistics.pulls - memory))
        return unpulled_first(view, sampling.beta(key, good, bad))
