"""What a source is worth."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from imab_jax import checks
from imab_jax.core.component import Component
from imab_jax.core.objective_statistics import DiscoveryStatistics, RenyiStatistics
from imab_jax.core.statistics import BatchStatistics, SourceStatistics
from imab_jax.information.renyi import decomposed, has_power_sums

Floats = NDArray[np.float64]


class Objective(Component):
    """What the player of `Sources` seeks."""

    @property
    def is_shannon(self) -> bool:
        """Whether it is Shannon's entropy."""
        return False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self.settings().values()))})"

    @abstractmethod
    def rewards(self, pmfs: Floats) -> Floats:
        """[arms, symbols]: what each symbol pays in round 1. An arm's value is its mean reward."""

    @abstractmethod
    def statistics(self, counts: Array, alphabet_sizes: Array | None, costs: Array | None) -> SourceStatistics:
        """Statistics of [arms, symbols] counts whose `mean` estimates an arm's value for its cost."""

    def batch_statistics(self, counts: Array, alphabet_sizes: Array, costs: Array | None) -> BatchStatistics:
        """The same, for `Batched`."""
        raise ValueError(f"Batched cannot play {self!r}, whose values change within a batch.")


class Shannon(Objective):
    """The default objective: an arm is worth its entropy −Σ p·log p, and the symbol x pays −log p(x)."""

    @property
    def is_shannon(self) -> bool:
        return True

    def rewards(self, pmfs: Floats) -> Floats:
        return np.abs(np.log(np.where(pmfs > 0, pmfs, 1)))

    def statistics(self, counts: Array, alphabet_sizes: Array | None, costs: Array | None) -> SourceStatistics:
        return SourceStatistics.of(counts, alphabet_sizes, costs)

    def batch_statistics(self, counts: Array, alphabet_sizes: Array, costs: Array | None) -> BatchStatistics:
        return BatchStatistics.of(counts, alphabet_sizes, costs)


class Renyi(Objective):
    """An arm is worth H_q = log(Σ p^q)/(1 − q), the logarithm of its Hill number of order q.

    The symbol x pays H_q plus its influence q·(p(x)^(q − 1)/Σ p^q − 1)/(1 − q), which tends to −log p(x) at q = 1.

    Args:
        q: from 0 to infinity. 0 counts the symbols, 1 is Shannon's entropy, 2 is Simpson's diversity, and infinity
            looks at the commonest symbol alone. A round costs O(1) in the alphabet for q up to 0.9 and from 1.1 to 4,
            and otherwise a pass over one arm's symbols.

    Example:
        >>> import imab_jax as imab
        >>> imab.Sources([[0.5, 0.5], [0.7, 0.2, 0.1]], objective=Renyi(2)).means.round(3)
        array([0.693, 0.616])
    """

    q: float
    # These two are settled here, since q is traced later.
    _is_one: bool = eqx.field(static=True, init=False, repr=False)
    _has_power_sums: bool = eqx.field(static=True, init=False, repr=False)

    def __init__(self, q: float) -> None:
        is_known = not checks.is_traced(q)
        if is_known and not checks.real_number("q", q) >= 0:
            raise ValueError(f"q must be at least 0, but got {q}. Rényi's entropy has no negative order.")
        self.q = float(q) if is_known else q
        self._is_one, self._has_power_sums = is_known and self.q == 1, is_known and has_power_sums(self.q)

    @property
    def is_shannon(self) -> bool:
        return self._is_one

    def rewards(self, pmfs: Floats) -> Floats:
        entropies, _, influence = decomposed(pmfs, self.q, np)
        return np.where(pmfs > 0, entropies[:, None] + influence, 0)

    def statistics(self, counts: Array, alphabet_sizes: Array | None, costs: Array | None) -> SourceStatistics:
        return RenyiStatistics.of_order(self.q, counts, alphabet_sizes, costs, has_power_sums=self._has_power_sums)

    def batch_statistics(self, counts: Array, alphabet_sizes: Array, costs: Array | None) -> BatchStatistics:
        return BatchStatistics.of(counts, alphabet_sizes, costs, jnp.asarray(self.q))


class Discovery(Objective):
    """Find as many distinct symbols as possible. A symbol pays 1 the first time that any arm shows it, and then 0.

    An arm is worth the mass of its symbols that no arm has shown yet, which `view.arms.mean` estimates as Good and
    Turing do. A gap is against the arm that is worth most in that round. `GoodUCB` plays it.

    Example:
        >>> import imab_jax as imab
        >>> sources = imab.Sources([[0.5, 0.5, 0.0], [0.0, 0.5, 0.5]], objective=Discovery())
        >>> imab.simulate(sources, imab.GoodUCB(), horizon=200, runs=4, record="reward").reward.values[0, 0, :, -1]
        array([3., 3., 3., 3.])
    """

    def rewards(self, pmfs: Floats) -> Floats:
        return (pmfs > 0).astype(np.float64)

    def statistics(self, counts: Array, alphabet_sizes: Array | None, costs: Array | None) -> SourceStatistics:
        return DiscoveryStatistics.of(counts, alphabet_sizes, costs)


SHANNON = Shannon()
_BY_NAME: dict[str, type[Objective]] = {kind.__name__: kind for kind in (Shannon, Renyi, Discovery)}


def as_objective(given: Any) -> Objective:
    """An objective from itself, from None, or as a file gives it: "Discovery", or {"name": "Renyi", "q": 2}."""
    if isinstance(given, str | Mapping):
        settings = dict(given) if isinstance(given, Mapping) else {"name": given}
        checks.one_of("An objective's name", name := settings.pop("name", None), _BY_NAME)
        needed = ["q"] * (name == "Renyi")
        checks.keys(name, settings, needed, needed)
        given = _BY_NAME[name](**settings)
    if given is not None and type(given) not in _BY_NAME.values():
        raise TypeError(f"objective must be Shannon(), Renyi(q) or Discovery(), but got {given!r}.")
    return SHANNON if given is None or given.is_shannon else given
