"""The law of H(q) for q drawn from a Dirichlet law, from its first three cumulants.

Let q = g/S, for independent gammas g of shapes α and their sum S. Let p = α/Σα and d = log p + H(p), and write
T(g; α, d) = (g − α)·d + g·log(g/α) − g + α. Then

    Σ T(g; α, d) = S·(H(p) − H(q)) + T(S; Σα, 0)

The left side's terms are independent, and S is independent of q. So the cumulants of H(q) follow from those of T,
with no difference of large numbers. Over many symbols H(q) is nearly normal, and three of them describe it well.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from imab_jax.numerics.elementary import log_positive

LEAST_SHAPE = 0.25
"""The cumulants are fitted from here up."""


class EntropyPosterior(NamedTuple):
    mean: Array
    deviation: Array
    skewness: Array

    @classmethod
    def of(cls, shapes: Array, is_used: Array) -> Self:
        """For Dirichlet laws whose parameters lie along the last axis, where `is_used`."""

        def summed(terms: Array) -> Array:
            return jnp.where(is_used, terms, 0).sum(axis=-1)

        total = summed(shapes)
        logs = log_positive(shapes / total[..., None])
        entropy = -summed(shapes * logs) / total
        first, second, third = map(summed, _cumulants(shapes, logs + entropy[..., None]))

        # The mean, the variance and the third cumulant of H(p) − H(q).
        own = _cumulants(total, jnp.zeros_like(total))[0]
        loss = (first - own) / total
        _, own_second, own_third = _cumulants(total, loss)
        variance = (second - own_second) / (total * (total + 1))
        with_square = (total + 1) * 2 * (total * loss + own) + total  # The covariance of S² and T(S; Σα, loss).
        skew = (third - own_third - 3 * variance * with_square) / (total * (total + 1) * variance) / (total + 2)
        return cls(entropy - loss, jnp.sqrt(variance), -skew / jnp.sqrt(variance))

    def at(self, normal: Array) -> Array:
        """The entropy whose quantile is that of a standard normal number, by Wilson and Hilferty's cube."""
        bend = self.skewness / 6
        z = normal - bend
        return self.mean + self.deviation * z * (1 + bend * z * (1 + bend * z / 3))


def _cumulants(shape: Array, d: Array) -> tuple[Array, Array, Array]:
    """Those of T. Its cumulants at d = 0 are ratios of polynomials in 1/α, fitted to 4e-5, 3e-3 and 2e-2."""
    u = 1 / shape
    first = (0.5 + u * (0.474046 + u * 0.013569)) / (1 + u * (1.11306 + u * 0.222932))
    second, third = (0.5 + 1.131332 * u) / (1 + 2.468066 * u), (1 + 1.867616 * u) / (1 + 0.485996 * u)
    return (
        first,
        second + d * (2 * first + d * shape),
        third + d * (6 * (first + second) + d * (3 * shape + 6 * first + 2 * d * shape)),
    )
