"""Estimators of entropy from counts. docs/estimators.md has the formulas."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import entr

from imab_jax.information.arm import Arm
from imab_jax.numerics.elementary import digamma_positive


def _symbols_where(condition: Array, arm: Arm) -> Array:
    return condition.astype(arm.counts.dtype).sum(axis=-1)


def miller_madow(arm: Arm) -> Array:
    """The plug-in entropy plus its first-order bias, for the symbols seen."""
    return arm.entropy + (_symbols_where(arm.counts > 0, arm) - 1) / (2 * arm.pulls)


def chao_shen(arm: Arm) -> Array:
    """Shrink the frequencies by the sample's coverage, and weight each symbol by its chance of having been seen."""
    n = arm.pulls[..., None]
    singletons = jnp.minimum(_symbols_where(arm.counts == 1, arm)[..., None], n - 1)
    shares = (1 - singletons / n) * arm.counts / n
    return jnp.where(shares > 0, entr(shares) / -jnp.expm1(n * jnp.log1p(-shares)), 0).sum(axis=-1)


def james_stein(arm: Arm) -> Array:
    """The entropy of the frequencies shrunk toward the uniform law on the arm's alphabet (Hausser and Strimmer)."""
    shares, even = arm.counts / arm.pulls[..., None], 1 / arm.alphabet_size[..., None]
    own = arm.in_alphabet()
    variance = (shares * (1 - shares)).sum(axis=-1) / jnp.maximum(arm.pulls - 1, 1)
    unevenness = jnp.where(own, (shares - even) ** 2, 0).sum(axis=-1)
    weight = jnp.where((arm.pulls > 1) & (variance < unevenness), variance / unevenness, 1)[..., None]
    return jnp.where(own, entr(weight * even + (1 - weight) * shares), 0).sum(axis=-1)


def chao_wang_jost(arm: Arm) -> Array:
    """An unbiased estimate of the first n − 1 terms of entropy's series, plus the rest guessed from rare symbols."""
    n = arm.pulls
    f1, f2 = _symbols_where(arm.counts == 1, arm), _symbols_where(arm.counts == 2, arm)
    decay = jnp.where(f2 > 0, 2 * f2 / ((n - 1) * f1 + 2 * f2), 2 / ((n - 1) * jnp.maximum(f1 - 1, 0) + 2))
    seen = (arm.counts * (digamma_positive(n)[..., None] - digamma_positive(jnp.maximum(arm.counts, 1)))).sum(axis=-1)
    return (seen + f1 * _tail_series(decay, n)) / n


def _tail_series(decay: Array, n: Array) -> Array:
    """Σ (1 − decay)^j / (n − 1 + j) over j ≥ 1.

    The series can need 1e10 terms and its closed form cancels. It equals ∫ exp(−nu)·z / (1 − z·exp(−u)) du with
    z = 1 − decay, and the trapezoid rule in log(nu) gives that to rounding error.
    """
    step = 0.25 if n.dtype == jnp.float64 else 0.6
    nodes = np.exp(np.arange(np.log(np.finfo(n.dtype).eps) - 16, 4, step)).astype(n.dtype)
    rate = -jnp.log1p(-decay)[..., None]
    return (1 - decay) / n * (step * nodes * np.exp(-nodes) / -jnp.expm1(-rate - nodes / n[..., None])).sum(axis=-1)


ESTIMATORS: dict[str, Callable[[Arm], Array]] = {
    "plugin": lambda arm: arm.entropy,
    "bias_corrected": lambda arm: arm.entropy + arm.bias(),
    "miller_madow": miller_madow,
    "chao_shen": chao_shen,
    "grassberger": lambda arm: arm.grassberger,
    "james_stein": james_stein,
    "chao_wang_jost": chao_wang_jost,
}
