"""The informational bandit: arms are sources of symbols, and the best has the highest entropy."""

import reprlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike, NDArray

from imab_jax.core.objectives import Discovery, Objective, Renyi, Shannon, as_objective
from imab_jax.core.protocols import PyTree
from imab_jax.core.spec import Spec
from imab_jax.core.view import Observation
from imab_jax.environments.alias import alias_table, draw_symbol
from imab_jax.environments.base import Floats, StationaryInstance, Variables, as_numbers, gaps_of, label_field
from imab_jax.environments.pmfs import as_pmf_table
from imab_jax.environments.rewards import SeenSources
from imab_jax.numerics.random import words
from imab_jax.numerics.sampling import multinomial

if TYPE_CHECKING:
    from imab_jax.environments.switching import SwitchingSources


def _as_costs(given: ArrayLike | None, arms: int) -> Floats | None:
    """None stands for costs that are all 1."""
    if given is None:
        return None
    costs = as_numbers("costs", given, 1e-9, 1e9, "a list with a positive cost for each arm, such as [1, 3]")
    if len(costs) != arms:
        raise ValueError(f"costs must have one entry for each of the {arms} arms, but has {len(costs)}.")
    return None if np.all(costs == 1) else costs


def _as_names(option: str, given: Iterable[Any] | None, size: int) -> tuple[str, ...] | None:
    names = None if given is None else tuple(map(str, given))
    if names is not None and (isinstance(given, str) or len(names) != size or not all(names)):
        raise ValueError(f"{option} must be a list of {size} names, none of them empty, but got {given!r}.")
    return names


def name_variables(arms: tuple[str, ...] | None, symbols: tuple[str, ...] | None) -> Variables:
    """A result's variables for the names that there are."""
    named = {"arm": arms, "symbol": symbols}
    return {f"{axis}_name": ((axis,), np.array(names, object)) for axis, names in named.items() if names}


class Sources(StationaryInstance):
    """Memoryless sources of symbols. Pulling one shows a symbol x, and earns the unseen reward −log p(x).

    Args:
        pmfs: a row of probabilities for each arm. A row's length is that arm's alphabet size, zeros included.
        names: a name for each arm, which results and plots then show.
        symbol_names: a name for each symbol.
        objective: what an arm is worth: `Shannon()`, which is the default, `Renyi(q)` or `Discovery()`.
        costs: a cost for each arm, by which its value and its rewards are divided. A round is still one pull.

    Example:
        >>> sources = Sources([[0.5, 0.5], [0.7, 0.2, 0.1]])
        >>> sources.entropies.round(3)
        array([0.693, 0.802])
        >>> Sources(sources.pmfs, costs=[1, 2]).gaps.round(3)
        array([0.   , 0.292])
    """

    pmfs: Floats
    """[arms, symbols] probabilities, padded with zeros."""
    gaps: Floats
    objective: Objective
    costs: Floats | None
    """[arms], or None if they are all 1."""
    _ragged_sizes: NDArray[np.int32] | None
    _alias: NDArray[np.uint32]
    _rewards: NDArray[np.float32]
    names: tuple[str, ...] | None = label_field()
    symbol_names: tuple[str, ...] | None = label_field()

    def __new__(cls, *arguments: Any, objective: Any = None, **options: Any) -> "Sources":
        # Values that fall as symbols are found need a state, and so an environment of their own.
        if cls is Sources and isinstance(as_objective(objective), Discovery):
            from imab_jax.environments.discovery import DiscoverySources

            return super().__new__(DiscoverySources)
        return super().__new__(cls)

    def __init__(
        self,
        pmfs: Iterable[ArrayLike],
        names: Iterable[Any] | None = None,
        symbol_names: Iterable[Any] | None = None,
        *,
        objective: Objective | None = None,
        costs: ArrayLike | None = None,
    ) -> None:
        self.pmfs, sizes = as_pmf_table(pmfs)
        self.objective, self.costs = as_objective(objective), _as_costs(costs, len(sizes))
        if isinstance(self.objective, Discovery) and type(self).fixed_gaps is Sources.fixed_gaps:
            raise TypeError(f"For the objective Discovery(), derive {type(self).__name__} from DiscoverySources.")
        self.names = _as_names("names", names, len(sizes))
        self.symbol_names = _as_names("symbol_names", symbol_names, max(sizes))
        self._ragged_sizes = np.array(sizes, np.int32) if len(set(sizes)) > 1 else None
        rewards = self._exact_rewards()
        self._alias, self._rewards = alias_table(self.pmfs), rewards.astype(np.float32)
        # What counts as a tie must not depend on the unit of cost.
        unit = 1 if self.costs is None else self.costs.min()
        self.gaps = gaps_of((self.pmfs * rewards).sum(axis=1) * unit) / unit

    @property
    def units(self) -> str:  # type: ignore[override]
        return ("symbols" if isinstance(self.objective, Discovery) else "nats") + " per cost" * (self.costs is not None)

    def spec(self) -> Spec:
        return Spec(*self.pmfs.shape, alphabet_sizes=self._ragged_sizes, objective=self.objective, costs=self.costs)

    def step(self, state: PyTree, arm: Array, t: Array, key: Array) -> tuple[PyTree, Observation]:
        symbol = draw_symbol(self._alias, arm, words(key))
        return state, Observation(arm, symbol, jnp.asarray(self._rewards)[arm, symbol])

    def step_many(self, state: PyTree, arm: Array, pulls: Array, t: Array, key: Array) -> tuple[PyTree, Array]:
        def add_one(number: Array, counts: Array) -> Array:
            return counts.at[draw_symbol(self._alias, arm, words(key, number))].add(1)

        # A multinomial costs a binomial draw for each symbol, so a small batch is drawn one pull at a time.
        symbols = self.pmfs.shape[1]
        return state, lax.cond(
            pulls <= symbols,
            lambda: lax.fori_loop(0, pulls.astype(jnp.int32), add_one, jnp.zeros(symbols, jnp.float64)),
            lambda: multinomial(key, pulls, jnp.asarray(self.pmfs)[arm]),
        )

    @classmethod
    def from_counts(
        cls, table: Any, *, objective: Objective | None = None, costs: ArrayLike | None = None, **options: Any
    ) -> Self:
        """Sources whose laws are a table's frequencies, with its names. Each has all the table's symbols.

        Args:
            table: a DataFrame from `read_counts`, an array of sources by symbols, or a file.
            objective: as for `Sources`.
            costs: likewise, in the order of the table's sources.
            options: those of `read_counts`.

        Example:
            >>> import pandas as pd
            >>> Sources.from_counts(pd.DataFrame({"oak": [3, 1], "ash": [1, 1]}, ["east", "west"]))
            Sources([[0.75, 0.25], [0.5, 0.5]], names=['east', 'west'])
        """
        from imab_jax.surveys.reading.read import as_table  # It needs pandas, which `step` does not.

        counts = as_table(table, **options).counts
        totals = counts.sum(axis=1)
        if not totals.all():
            name = totals.idxmin()
            raise ValueError(f"{name!r} has no observations, so it has no law. Leave it out, with ignore={name!r}.")
        pmfs = counts.to_numpy() / totals.to_numpy()[:, None]
        return cls(pmfs, counts.index, counts.columns, objective=objective, costs=costs)

    @staticmethod
    def switching(stretches: Iterable[Any], at: Iterable[int]) -> "SwitchingSources":
        """Sources that change: each of `stretches` gives way to the next once the rounds in `at` have been played.

        Example:
            >>> first, second = Sources([[0.5, 0.5], [0.9, 0.1]]), Sources([[0.9, 0.1], [0.5, 0.5]])
            >>> Sources.switching([first, second], at=[5000])
            Sources.switching(<2 stretches of 2 arms>, at=[5000])
        """
        from imab_jax.environments.switching import SwitchingSources

        return SwitchingSources(stretches, at)

    @property
    def alphabet_sizes(self) -> tuple[int, ...]:
        """Each arm's number of symbols."""
        arms, symbols = self.pmfs.shape
        return (symbols,) * arms if self._ragged_sizes is None else tuple(self._ragged_sizes.tolist())

    @property
    def entropies(self) -> Floats:
        """Each arm's Shannon entropy in nats, whatever the objective."""
        pmfs = np.asarray(self.pmfs, np.float64)
        return (pmfs * Shannon().rewards(pmfs)).sum(axis=1)

    @property
    def means(self) -> Floats:
        """Each arm's value under the objective, divided by its cost."""
        return (self.pmfs * self._exact_rewards()).sum(axis=1)

    def _exact_rewards(self) -> Floats:
        rewards = self.objective.rewards(np.asarray(self.pmfs, np.float64))
        return rewards if self.costs is None else rewards / self.costs[:, None]

    def with_seen_rewards(self) -> SeenSources:
        """These sources as a classical bandit, whose player sees each reward −log p(x). The gaps are the same."""
        if not self.objective.is_shannon or self.costs is not None:
            raise ValueError(f"with_seen_rewards is for Shannon's entropy with no costs, but got {self!r}.")
        return SeenSources(self._exact_rewards(), self.pmfs)

    def to_arrays(self) -> Variables:
        arrays: Variables = {
            "pmf": (("arm", "symbol"), self.pmfs),
            "alphabet_size": (("arm",), np.array(self.alphabet_sizes)),
        }
        if isinstance(self.objective, Renyi):
            arrays["renyi_order"] = (), np.array(self.objective.q)
        return arrays if self.costs is None else arrays | {"cost": (("arm",), self.costs)}

    def labels(self) -> Variables:
        labels = name_variables(self.names, self.symbol_names)
        if not self.objective.is_shannon:
            labels["objective"] = (), np.array(type(self.objective).__name__, object)
        return labels

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        names = ([name for name in arrays.get(key, ()) if name] or None for key in ("arm_name", "symbol_name"))
        pmfs = [pmf[:size] for pmf, size in zip(arrays["pmf"], arrays["alphabet_size"], strict=True)]
        name, costs = str(arrays.get("objective", "")), arrays.get("cost", np.zeros(1))
        objective = Renyi(float(arrays["renyi_order"])) if name == "Renyi" else as_objective(name or None)
        return cls(pmfs, *names, objective=objective, costs=costs if costs.any() else None)

    def __repr__(self) -> str:
        arms, symbols = self.pmfs.shape[-2:]
        options = f", names={reprlib.repr(list(self.names))}" if self.names else ""
        options += "" if self.objective.is_shannon else f", objective={self.objective!r}"
        options += f", costs={reprlib.repr(self.costs.tolist())}" if isinstance(self.costs, np.ndarray) else ""
        if isinstance(self.pmfs, np.ndarray) and self.pmfs.ndim == 2 and self.pmfs.size <= 24:
            rows = [
                [float(f"{p:.6g}") for p in pmf[:size]]
                for pmf, size in zip(self.pmfs, self.alphabet_sizes, strict=True)
            ]
            return f"Sources({rows}{options})"
        return f"Sources(<{arms} arms of {'up to ' * (self._ragged_sizes is not None)}{symbols} symbols>{options})"
