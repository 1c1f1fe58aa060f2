"""Thompson sampling for entropy."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array, lax

from imab_jax import checks
from imab_jax.core.protocols import Environment
from imab_jax.core.view import View
from imab_jax.information.arm import Arm
from imab_jax.information.posterior import LEAST_SHAPE, EntropyPosterior
from imab_jax.numerics import sampling
from imab_jax.numerics.elementary import log_positive
from imab_jax.numerics.random import ManyWords
from imab_jax.policies.scoring import CachingPolicy, per_cost, refuse_other_objectives, unpulled_first

_MANY_SYMBOLS = 64


class EntropyThompson(CachingPolicy):
    """Draw q from Dirichlet(counts + prior) for each arm, and play the largest H(q) + bias·B(n).

    A round costs a gamma draw for every arm and symbol, unless all alphabets are large: k·min(prior, 1) ≥ 64, with
    prior ≥ ¼. H(q) is then drawn from a law with the same mean, variance and skewness, whose distribution function is
    within 0.005 of the true one.

    Args:
        prior: the count that each symbol starts with.
        bias: the weight of B(n) = log(1 + (k − 1)/n). Without it, the best arm starves in many runs.
    """

    plays: ClassVar[str] = "Sources"

    prior: float = 1.0
    bias: float = 1.0

    def __check_init__(self) -> None:
        checks.positive_setting("prior", self.prior)
        checks.positive_setting("bias", self.bias, or_zero=True)

    def check(self, environment: Environment) -> None:
        super().check(environment)
        refuse_other_objectives(self, environment)

    def unpulled_summary(self, arm: Arm) -> EntropyPosterior | None:
        return None if arm.counts.shape[-1] < _MANY_SYMBOLS else EntropyPosterior(*[jnp.zeros_like(arm.pulls)] * 3)

    def summarise(self, arm: Arm) -> EntropyPosterior | None:
        if arm.counts.shape[-1] < _MANY_SYMBOLS:
            return None
        # With a smaller prior, or fewer symbols, the summary is not used. It need only be finite.
        is_used = arm.in_alphabet() | (arm.alphabet_size[..., None] < _MANY_SYMBOLS)
        return EntropyPosterior.of(arm.counts + jnp.maximum(self.prior, LEAST_SHAPE), is_used)

    def scores(self, memory: EntropyPosterior | None, view: View, key: Array) -> Array:
        arms = view.arms
        if memory is None:
            draws = self._by_gammas(arms, key)
        else:
            normals = sampling.normal(ManyWords.of(key)(jnp.arange(len(arms.pulls), dtype=jnp.uint32)))
            is_large = arms.alphabet_size.min() * jnp.minimum(self.prior, 1) >= _MANY_SYMBOLS
            draws = lax.cond(
                is_large & (self.prior >= LEAST_SHAPE),
                lambda: memory.at(normals),
                lambda: self._by_gammas(view.arms, key),
            )
        return unpulled_first(view, per_cost(view, draws + self.bias * arms.bias()))

    def _by_gammas(self, arms: Arm, key: Array) -> Array:
        # Scaled to sum to about 1, the draws give the entropy in one pass without cancellation.
        scale = 1 / (arms.pulls + self.prior * arms.alphabet_size)
        shares = jnp.where(arms.in_alphabet(), sampling.small_gamma(key, arms.counts + self.prior) * scale[:, None], 0)
        mass, surprise = shares.sum(axis=1), -(shares * log_positive(jnp.maximum(shares, 1e-30))).sum(axis=1)
        return surprise / mass + log_positive(mass)
