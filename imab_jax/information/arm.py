"""What a player knows about a source."""

import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from imab_jax.information.renyi import RenyiEstimate
from imab_jax.numerics.elementary import digamma_positive, log_positive

TIE_TOLERANCE = 1e-12
"""True values this close are equal. Otherwise rounding would make a permuted copy of the best arm suboptimal."""


class Arm(NamedTuple):
    """One source's statistics, all as floats, so that products of counts cannot overflow.

    In `view.arms`, every field has a first axis for arms.

    Attributes:
        pulls: the number of observations.
        counts: [symbols] observations of each symbol. It has zeros past the arm's own alphabet.
        entropy: the plug-in entropy, in nats.
        alphabet_size: the arm's own number of symbols, seen or not.
        impurity: 1 − Σp̂², the chance that two observations drawn with replacement differ.
        singletons: the number of symbols seen once.
        doubletons: the number of symbols seen twice.
        surprise_variance: the plug-in variance of −log p̂, good to about 1e-5 in float32 and never negative.
        grassberger: Grassberger's estimate of the entropy, which has far less bias than the plug-in one. It can be
            negative.
    """

    pulls: Array
    counts: Array
    entropy: Array
    alphabet_size: Array
    impurity: Array
    singletons: Any = None
    doubletons: Any = None
    surprise_variance: Any = None
    grassberger: Any = None

    @classmethod
    @functools.partial(jax.jit, static_argnums=0)
    def from_counts(cls, counts: Array, alphabet_size: Array) -> Self:
        """Work out the statistics afresh from float counts, whose last axis is the symbols."""
        pulls = counts.sum(axis=-1)
        divisor, others = jnp.where(pulls > 0, pulls, 1), pulls[..., None] - counts
        shares = counts / divisor[..., None]
        # log1p keeps the surprise of a dominant symbol, which log(share) would round away.
        surprise = jnp.log1p(others / jnp.where(counts > 0, counts, 1))
        entropy = (shares * surprise).sum(axis=-1)
        # A plan adds fractions of an observation, and a count between 1 and 2 is then partly each.
        singletons, doubletons = (jnp.maximum(1 - jnp.abs(counts - times), 0).sum(axis=-1) for times in (1, 2))
        return cls(
            pulls,
            counts,
            entropy,
            alphabet_size,
            impurity=(shares * others).sum(axis=-1) / divisor,
            singletons=singletons,
            doubletons=doubletons,
            surprise_variance=(shares * (surprise - entropy[..., None]) ** 2).sum(axis=-1),
            grassberger=_grassberger(counts, divisor),
        )

    @property
    def mean(self) -> Array:
        """The estimate of the mean reward, `value`/`cost`. An index of it fits any objective, and `Rewards`."""
        return self.entropy

    @property
    def value(self) -> Array:
        """The estimate of the objective, before it is divided by `cost`. Here it is the plug-in entropy."""
        return self.entropy

    @property
    def cost(self) -> Array:
        """What a pull costs. It is 1 unless the sources have `costs`."""
        return jnp.ones_like(self.pulls)

    def in_alphabet(self) -> Array:
        """[symbols] whether each entry of `counts` is one of the arm's own symbols."""
        return jnp.arange(self.counts.shape[-1], dtype=self.counts.dtype) < self.alphabet_size[..., None]

    def bias(self) -> Array:
        """B(n) = log(1 + (k − 1)/n), the most by which the plug-in entropy is too low on average (Paninski, 2003)."""
        return log_positive(1 + (self.alphabet_size - 1) / self.pulls)


def _grassberger(counts: Array, pulls: Array) -> Array:
    """log n − Σ c·G(c)/n, with G(c) = ψ(⌊c/2⌋ + ½) + log 2 (Grassberger, 2003)."""
    surprise = jnp.log(pulls / 2)[..., None] - digamma_positive(jnp.floor(counts / 2) + 0.5)
    # This joins each odd count to the next even one by a straight line, and is 0 at whole numbers.
    bridge = jnp.maximum(counts % 2 - 1, 0) * (2 + 2 / jnp.maximum(jnp.floor(counts), 1))
    return (counts * surprise - bridge).sum(axis=-1) / pulls


class ValuedArm(NamedTuple):
    """A source that is worth something other than its entropy. It has every field and method of an `Arm` too.

    Attributes:
        source: the `Arm`.
        value: the plug-in estimate of the objective.
        cost: what a pull costs.
        renyi: more about the estimate, if the objective is `Renyi`.
    """

    source: Arm
    value: Array
    cost: Array
    renyi: RenyiEstimate | None = None

    @property
    def mean(self) -> Array:
        """The estimate of the mean reward."""
        return self.value / self.cost

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)


def with_marked_padding(arm: Arm) -> Arm:
    """The arm with −0.0 for the counts past its alphabet. They equal 0, but tell `entropy` where the alphabet ends."""
    return arm._replace(counts=jnp.where(arm.in_alphabet(), arm.counts, -0.0))


def marked_alphabet_size(counts: Array) -> Array:
    """The number of symbols in float counts, less any padding that `with_marked_padding` marked."""
    return (~(jnp.signbit(counts) & (counts == 0))).sum(axis=-1).astype(counts.dtype)
