"""`init` and `step`, for a loop of the user's own."""

import dataclasses
import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from imab_jax import checks
from imab_jax.backends.cpu.one_round import fast_on_a_cpu
from imab_jax.core import checked
from imab_jax.core.checked import Fault, Faults
from imab_jax.core.component import is_built_in
from imab_jax.core.protocols import Environment, Policy
from imab_jax.core.round import State, play_round, start
from imab_jax.core.spec import Spec
from imab_jax.core.view import Observation
from imab_jax.numerics.random import Streams
from imab_jax.runner import exactness
from imab_jax.runner.programs import program_for


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Code:
    """It is part of the state's type, so `step` is traced again once `init` has seen that a user's code changed."""

    digest: str = ""
    needs_exact_counts: bool = False


def init(instance: Environment, policy: Policy, *, key: Array | None = None, counts: ArrayLike | None = None) -> State:
    """The state before round 1.

    Args:
        instance: the environment.
        policy: the policy.
        key: seeds the environment's hidden state, and a stream for each arm of `Sources` or `Rewards`. The n-th pull
            of an arm then shows the same draw under any policy. Without it, arms draw from `step`'s key.
        counts: [arms, symbols] observations that have been made already. They count as rounds played.
    """
    _check_pair(instance, policy)
    code = _Code()
    if not is_built_in((instance, policy)):
        program, _ = program_for(instance, policy, {})
        code = _Code(program.digest, exactness.needs_exact_counts(program))
    counts = None if counts is None else _as_counts(counts, instance.spec())
    return _start(*_split((instance, policy)), code, key, counts)


def step(
    instance: Environment, policy: Policy, state: State, key: Array, *, arm: ArrayLike | None = None
) -> tuple[State, Observation]:
    """Play one round. It is pure and jitted, and works under `jit`, `vmap` and `lax.scan`.

    A run that has `stopped` stays as it is, and its observation has the arm −1.

    Args:
        instance: the one given to `init`.
        policy: the one given to `init`.
        state: from `init` or the last `step`.
        key: a fresh JAX random key.
        arm: an arm to play in place of the policy's choice. The policy still learns from it.

    Example:
        >>> import imab_jax as imab
        >>> coins, policy = imab.Sources([[0.7, 0.3], [0.85, 0.15]]), imab.BiasUCB()
        >>> state, observation = step(coins, policy, init(coins, policy), jax.random.key(0))
        >>> int(state.counts[observation.arm, observation.symbol])
        1
    """
    if isinstance(arm, int | np.integer) and (arms := instance.spec().arms) is not None:
        checks.whole_number("arm", arm, 0, arms - 1)
    return _step(*_split((instance, policy)), state, key, arm)


def _check_pair(instance: Environment, policy: Policy) -> None:
    if not isinstance(instance, Environment) or not isinstance(policy, Policy):
        raise TypeError(
            "Give an instance and then a policy, such as Sources([[0.7, 0.3], [0.5, 0.5]]) and BiasUCB(), "
            f"but got {instance!r} and {policy!r}."
        )
    checked.valid_spec(instance)
    policy.check(instance)


def _as_counts(given: ArrayLike, spec: Spec) -> ArrayLike:
    if spec.symbols is None or np.shape(given) != (spec.arms, spec.symbols):
        wanted = f"have shape {(spec.arms, spec.symbols)}" if spec.symbols else "be for arms with finitely many symbols"
        raise ValueError(f"counts must {wanted}, but has shape {np.shape(given)}.")
    if checks.is_traced(given):
        return jnp.asarray(given)
    counts = np.asarray(given, float)
    if not np.all((counts >= 0) & (counts == counts.round())) or counts.sum() >= 2**31 - 1:
        raise ValueError("counts must be whole numbers from 0, with a sum under 2³¹ − 1.")
    if spec.alphabet_sizes is not None and not checks.is_traced(spec.alphabet_sizes):
        for arm in np.flatnonzero((counts * (np.arange(spec.symbols) >= np.c_[spec.alphabet_sizes])).any(axis=1)):
            raise ValueError(f"counts has observations past the alphabet of arm {arm}.")
    return counts.astype(np.int32)


def _split(tree: object) -> tuple[tuple[Any, ...], list[Any]]:
    """What `jit` is to hold fixed, and what it is to trace. Code may need a Python int, say for a window's size."""
    leaves, structure = jax.tree.flatten(tree)
    integers = tuple(leaf if type(leaf) is int else None for leaf in leaves)
    return (structure, integers), [None if type(leaf) is int else leaf for leaf in leaves]


def _joined(fixed: tuple[Any, ...], arrays: list[Any]) -> tuple[Environment, Policy]:
    structure, integers = fixed
    pair = structure.unflatten(
        [array if integer is None else integer for integer, array in zip(integers, arrays, strict=True)]
    )
    instance, policy = (
        jax.tree.map(
            lambda given, array: given if type(given) is int and abs(given) < 2**31 else array,
            x,
            x.with_array_settings(),
        )
        for x in pair
    )
    return instance, policy


@functools.partial(jax.jit, static_argnums=0)
def _start(fixed: tuple[Any, ...], arrays: list[Any], code: _Code, key: Array | None, counts: Array | None) -> State:
    instance, policy = _joined(fixed, arrays)
    seen = None if counts is None else instance.spec().statistics_of(counts)
    return start(instance, policy, None if key is None else Streams.from_key(key), seen)._replace(code=code)


@functools.partial(jax.jit, static_argnums=0)
def _step(
    fixed: tuple[Any, ...], arrays: list[Any], state: State, key: Array, arm: Array | None
) -> tuple[State, Observation]:
    instance, policy = _joined(fixed, arrays)
    _check_pair(instance, policy)
    spec = instance.spec()
    if state.counts is not None and state.counts.shape != (spec.arms, spec.symbols or 1):
        raise ValueError(f"The state has counts of shape {state.counts.shape}, so it is not one run of {instance!r}.")
    possible: list[Fault] = []

    def one_round(arrays: list[Any], state: State, words: Array, arm: Array | None) -> tuple[State, Observation]:
        possible.clear()  # It may be traced more than once.
        return _checked_round(*_joined(fixed, arrays), state, Streams(*words), Faults(possible), arm)

    # One array for both of the key's words is one operation fewer for XLA to dispatch in each round.
    result = fast_on_a_cpu(one_round, arrays, state, jnp.stack(Streams.from_key(key)), arm)
    # A check that can raise costs as much as a round, and our own policies choose no arm that does not exist.
    if arm is None and is_built_in((instance, policy)) and len(possible) == checked.FAULTS_OF_AN_ARM:
        return result
    messages = [f"{event.replace('{policy}', type(policy).__name__)}. {advice}" for event, advice in possible]
    return eqx.branched_error_if(result, result[0].failed > 0, result[0].failed.astype(jnp.int32) - 1, messages)


def _checked_round(
    instance: Environment, policy: Policy, state: State, streams: Streams, faults: Faults, arm: Array | None
) -> tuple[State, Observation]:
    """A round, with what `simulate` sees to from outside: the horizon's limits, and a run that has stopped."""
    after, outcome = play_round(instance, policy, state, streams, faults, arm)
    if instance.max_horizon < policy.max_horizon:
        message = f"The instance has rewards for {instance.max_horizon:,} rounds, and they have all been played"
        faults.add(after.rounds > instance.max_horizon, message)
    if state.code.needs_exact_counts:
        faults.add(after.rounds > exactness.LAST_EXACT_ROUND, "The run cannot go on", f"Its code {exactness.ADVICE}")
    played = after._replace(failed=faults.first(state.failed)), outcome.observation
    if after.stopped is state.stopped:
        return played
    nothing = jax.tree.map(jnp.zeros_like, outcome.observation)
    return lax.cond(state.stopped, lambda: (state, nothing._replace(arm=nothing.arm - 1)), lambda: played)
