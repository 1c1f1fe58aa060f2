"""Thompson sampling for entropy."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array, lax

from imab_jax import checks
from imab_jax.arrays import sampling
from imab_jax.arrays.elementary import log_positive
from imab_jax.arrays.fusion import settle
from imab_jax.arrays.noise import POLICY_SLOT
from imab_jax.instances.sources import Sources
from imab_jax.policies.base import Policy, Turn, unpulled_first


class EntropyThompson(Policy):
    """Draw q from Dirichlet(counts + prior) for each arm, and play the largest H(q) + bias·B(n).

    A round costs a gamma draw for every arm and symbol. `Batched` saves that cost, but then explores less, because
    each decision is one chance to explore.

    Args:
        prior: the count that each symbol starts with.
        bias: the weight of B(n) = log(1 + (k − 1)/n). Without it, the best arm starves in many runs.
    """

    plays: ClassVar[type] = Sources

    prior: float = 1.0
    bias: float = 1.0

    def __check_init__(self) -> None:
        checks.positive_setting("prior", self.prior)
        checks.positive_setting("bias", self.bias, or_zero=True)

    def scores(self, turn: Turn, memory: Any) -> tuple[Array, Any]:
        arms, t, noise, _ = turn
        symbols, count = arms.counts.shape[:2]
        scale = settle(1 / (arms.pulls + self.prior * arms.alphabet_size))

        def add_symbol(sums: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
            counts, symbol = inputs
            draws = symbol * count + jnp.arange(count, dtype=jnp.uint32)[:, None]
            gamma = sampling.small_gamma(counts + self.prior, noise, POLICY_SLOT + sampling.SLOTS_PER_DRAW * draws)
            share = settle(jnp.where(symbol.astype(t.dtype) < arms.alphabet_size, gamma * scale, 0))
            return (sums[0] + share, sums[1] - share * log_positive(jnp.maximum(share, 1e-30))), None

        zero = jnp.zeros_like(arms.pulls)
        (mass, surprise), _ = lax.scan(add_symbol, (zero, zero), (arms.counts, jnp.arange(symbols, dtype=jnp.uint32)))
        entropy = surprise / mass + log_positive(mass)
        return unpulled_first(turn, entropy + self.bias * arms.bias()), memory
