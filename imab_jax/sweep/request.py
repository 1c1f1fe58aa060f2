"""What a user asked to simulate, checked and labelled before any work starts."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import NDArray

from imab_jax import checks
from imab_jax.instances.base import MAX_LAW_VALUES, Instance
from imab_jax.policies.base import Policy

MAX_RESULT_VALUES = 2**30
"""The most numbers in a result's `regret` and `pulls` together, which is 8 GiB."""


class Request(NamedTuple):
    """Every policy is to play every instance `runs` times."""

    instances: dict[str, Instance]
    policies: dict[str, Policy]
    runs: int
    seed: int
    checkpoints: NDArray[np.int64]
    """Increasing. The last is the horizon."""

    @property
    def horizon(self) -> int:
        return int(self.checkpoints[-1])

    @property
    def most_arms(self) -> int:
        return max(instance.arms for instance in self.instances.values())

    @classmethod
    def checked(cls, instances: Any, policies: Any, horizon: Any, runs: Any, seed: Any, checkpoints: Any) -> Self:
        """The request for `simulate`'s arguments, or an error that says what is wrong with them."""
        policies = _labelled(policies, Policy, "BiasUCB()", lambda _, policy: str(policy))
        advice = "Counts are 32-bit integers, unless every policy is wrapped in Batched."
        horizon = checks.whole_number("horizon", horizon, 1, min(p.max_horizon for p in policies.values()), advice)
        request = cls(
            _labelled(instances, Instance, "Sources([[0.7, 0.3], [0.5, 0.5]])", lambda i, _: f"instance {i}"),
            policies,
            checks.whole_number("runs", runs, 1, MAX_RESULT_VALUES // 2),
            checks.whole_number("seed", seed, 0, 2**63 - 1),
            _checkpoints(checkpoints, horizon),
        )
        request._check_size()
        for label, instance in request.instances.items():
            if horizon > instance.max_horizon:
                raise ValueError(f"{label!r} has rewards for {instance.max_horizon:,} rounds, not {horizon:,}.")
            for policy in request.policies.values():
                try:
                    policy.check(instance)
                except (TypeError, ValueError) as error:
                    raise type(error)(f"On {label!r}: {error}") from None
        return request

    def _check_size(self) -> None:
        values = len(self.policies) * len(self.instances) * self.runs * (len(self.checkpoints) + self.most_arms)
        if values > MAX_RESULT_VALUES:
            raise ValueError(
                f"The result would hold {values:,} numbers, policies × instances × runs × (checkpoints + arms), and "
                f"the limit is {MAX_RESULT_VALUES:,}. Ask for fewer runs or checkpoints, or split the call."
            )
        widest = max(leaf[0].size for instance in self.instances.values() for leaf in jax.tree.leaves(instance.laws))
        if (cells := len(self.instances) * self.most_arms * widest) > MAX_LAW_VALUES:
            raise ValueError(
                f"Instances × arms × symbols (or rounds of a table) comes to {cells:,} at the largest sizes, and the "
                f"limit is {MAX_LAW_VALUES:,}. Split the instances over several calls."
            )


def _labelled(given: Any, kind: type, example: str, name: Callable[[int, Any], str]) -> dict[str, Any]:
    """One object, a list or a dict, as a dict."""
    if isinstance(given, Mapping):
        items = list(given.values())
    else:
        items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    noun = kind.__name__.lower()
    if not items:
        raise ValueError(f"Give at least one {noun}, such as {example}.")
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(f"Each {noun} must be an object such as {example}, but got {item!r}.")

    labels = map(str, given) if isinstance(given, Mapping) else (name(i, item) for i, item in enumerate(items))
    return numbered(zip(labels, items, strict=True))


def numbered(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A dict in which a repeated label gets a number."""
    labelled: dict[str, Any] = {}
    repeats: Counter[str] = Counter()
    for label, item in pairs:
        unique = label
        while unique in labelled:
            repeats[label] += 1
            unique = f"{label} #{repeats[label] + 1}"
        labelled[unique] = item
    return labelled


def _checkpoints(given: Any, horizon: int) -> NDArray[np.int64]:
    if given is None:
        # Ten to a decade, whatever the horizon, so that a longer run has all of a shorter one's.
        grid = (round(10 ** (step / 10)) for step in range(math.ceil(10 * math.log10(horizon)) + 1))
        rounds = [t for t in grid if t < horizon]
    elif isinstance(given, Iterable) and not isinstance(given, str):
        advice = "A checkpoint cannot lie past the horizon."
        listed = np.atleast_1d(given).tolist() if hasattr(given, "__array__") else given  # type: ignore[call-overload]
        rounds = [checks.whole_number("Each checkpoint", t, 1, horizon, advice) for t in listed]
    else:
        raise TypeError(f"checkpoints must be a list of rounds such as [10, 100, 1000], but got {given!r}.")
    return np.unique(np.array([*rounds, horizon], np.int64))
