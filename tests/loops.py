"""Loops over the engine that tests share."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import plain

import imab_jax as imab
from imab_jax.arrays.noise import Noise
from imab_jax.arrays.tally import Tally
from imab_jax.engine import single
from imab_jax.engine.round import Game
from imab_jax.policies.base import Sighting


def scan_steps(instance, policy, key, horizon):
    """One run as a user would write it. Returns the last state and every observation."""
    keys = jax.random.split(key, horizon)
    return jax.lax.scan(lambda state, key: imab.step(instance, policy, state, key), imab.init(instance, policy), keys)


def scan_runs(instance, policy, horizon, runs, seed=0):
    keys = jax.random.split(jax.random.key(seed), runs)
    return jax.jit(jax.vmap(lambda key: scan_steps(instance, policy, key, horizon)))(keys)


def state_with(game, counts):
    """One run's state as if it had seen these counts, with the policy's memory rebuilt from them."""
    pulls = counts.sum(axis=1)
    terms = [round(plain.entropy(row) * sum(row) * 2**26) for row in counts.tolist()]
    high, low = np.array([divmod(total, 2**32) for total in terms]).T
    sums = {"entropy": Tally(high.astype(np.int32), low.astype(np.uint32))}
    arms = game.describe(jnp.arange(len(counts)), jnp.int32(pulls), jnp.int32(counts.T), sums)
    memory = game.policy.remember(
        arms, game.policy.blank_memory(arms), Sighting(jnp.int32(0 * pulls), None, None, None)
    )
    return imab.State(jnp.int32(counts), jnp.int32(pulls), jnp.int32(pulls.sum()), jnp.uint32(0), sums, memory)


def counts_and_scores(instance, policy, horizon, counts=None):
    """For each round of one run, from nothing or from `counts`: the counts before it, and its scores."""
    game = Game(instance.laws, np.int32(0), policy.with_array_settings())
    return jax.device_get(_watch(game, single.start(game) if counts is None else state_with(game, counts), horizon))


@functools.partial(jax.jit, static_argnums=2)
def _watch(game, state, horizon):
    def one_round(state, _):
        after, _, scores = single.play(game, state, Noise.from_seed(0).at(jnp.int32(0), state.rounds))
        return after, (state.counts, scores)

    return jax.lax.scan(one_round, state, length=horizon)[1]
