"""Loops over the engine that tests share."""

import jax
import jax.numpy as jnp
import numpy as np

import imab_jax as imab
from imab_jax.arrays.noise import Noise
from imab_jax.engine import single
from imab_jax.engine.round import Game


def scan_steps(instance, policy, key, horizon):
    """One run as a user would write it. Returns the last state and every observation."""
    keys = jax.random.split(key, horizon)
    return jax.lax.scan(lambda state, key: imab.step(instance, policy, state, key), imab.init(instance, policy), keys)


def scan_runs(instance, policy, horizon, runs, seed=0):
    keys = jax.random.split(jax.random.key(seed), runs)
    return jax.jit(jax.vmap(lambda key: scan_steps(instance, policy, key, horizon)))(keys)


def counts_and_scores(instance, policy, horizon):
    """For each round of one run: the counts before it, and the scores that decided it."""
    game = Game(instance.laws, np.int32(0), policy.with_array_settings())

    def one_round(state, _):
        after, _, scores = single.play(game, state, Noise.from_seed(0).at(jnp.int32(0), state.rounds))
        return after, (state.counts, scores)

    return jax.device_get(jax.jit(lambda: jax.lax.scan(one_round, single.start(game), length=horizon)[1])())
