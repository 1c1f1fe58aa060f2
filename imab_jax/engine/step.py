"""`init` and `step`, for a loop of the user's own."""

import equinox as eqx
import jax
import numpy as np
from jax import Array

from imab_jax.arrays.noise import Noise
from imab_jax.engine.round import Game, State
from imab_jax.engine.single import play, start
from imab_jax.instances.base import Instance, Observation
from imab_jax.policies.base import Policy


def _game(instance: Instance, policy: Policy) -> Game:
    if not isinstance(instance, Instance) or not isinstance(policy, Policy):
        raise TypeError(
            "Give an instance and then a policy, such as Sources([[0.7, 0.3], [0.5, 0.5]]) and BiasUCB(), "
            f"but got {instance!r} and {policy!r}."
        )
    policy.check(instance)
    return Game(instance.laws, np.int32(0), policy.with_array_settings())  # type: ignore[arg-type]


def init(instance: Instance, policy: Policy) -> State:
    """The state before round 1."""
    return jax.jit(start)(_game(instance, policy))


@jax.jit
def step(instance: Instance, policy: Policy, state: State, key: Array) -> tuple[State, Observation]:
    """Play one round. It is pure, and works under `jit`, `vmap` and `lax.scan`.

    Args:
        instance: the one given to `init`.
        policy: the one given to `init`.
        state: from `init` or the last `step`.
        key: a fresh JAX random key.

    Example:
        >>> import imab_jax as imab
        >>> coins, policy = imab.Sources([[0.7, 0.3], [0.85, 0.15]]), imab.BiasUCB()
        >>> state, observation = step(coins, policy, init(coins, policy), jax.random.key(0))
        >>> int(state.counts[observation.arm, observation.symbol])
        1
    """
    if state.counts.shape != (instance.arms, instance.laws.symbols):
        raise ValueError(f"The state has counts of shape {state.counts.shape}, so it is not one run of {instance!r}.")
    state, observation, _ = play(_game(instance, policy), state, Noise.from_key(key))
    if instance.laws.replayed:
        message = f"The table has rewards for {instance.max_horizon:,} rounds, and they have all been played."
        state, observation = eqx.error_if((state, observation), state.rounds > instance.max_horizon, message)
    if policy.may_give_nan:
        message = f"The index of {type(policy).__name__} turned NaN."
        state, observation = eqx.error_if((state, observation), state.failed > 0, message)
    return state, observation
