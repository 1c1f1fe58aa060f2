"""The round as a function of one run, whose `vmap` is the batched round of `round.py`.

JAX's own batching would put runs on the first axis, where XLA's CPU loops cannot use vector instructions.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from imab_jax.arrays.noise import Noise
from imab_jax.engine import round as core
from imab_jax.engine.round import Game, State
from imab_jax.instances.base import Observation


def _runs_last(runs: int, has_runs: Any, tree: Any) -> Any:
    """Move a first axis of runs to the end, or add one there."""
    return jax.tree.map(lambda has, x: jnp.moveaxis(x if has else lax.broadcast(x, (runs,)), 0, -1), has_runs, tree)


def _runs_first(tree: Any) -> Any:
    return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), tree)


def batch_game(runs: int, has_runs: Game, game: Game) -> Game:
    """A game as the batched round takes it, from one where `has_runs` marks the arrays that have runs first."""
    first_row, policy = _runs_last(runs, has_runs[1:], game[1:])
    laws = game.laws
    if any(jax.tree.leaves(has_runs.laws)):
        # Each run has an instance of its own: stack their rows.
        stacked = _runs_first(_runs_last(runs, has_runs.laws, laws))
        laws = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), stacked)
        first_row += jnp.arange(runs, dtype=jnp.int32) * jax.tree.leaves(stacked)[0].shape[1]
    return Game(laws, first_row, policy)


def _state_runs_first(state: State) -> State:
    return _runs_first(state._replace(counts=None, rounds=None))._replace(counts=state.counts, rounds=state.rounds)  # type: ignore[arg-type]


def _play_runs(runs: int, has_runs: Any, game: Game, state: State, noise: Noise) -> tuple[Any, Any]:
    game_has_runs, state_has_runs, noise_has_runs = has_runs
    spread = _runs_last(runs, state_has_runs, state)
    state = spread._replace(counts=_runs_first(spread.counts), rounds=state.rounds)
    noise = noise._replace(run=_runs_last(runs, noise_has_runs.run, noise.run))
    state, *outcome = core.play(batch_game(runs, game_has_runs, game), state, noise)
    result = (_state_runs_first(state), *_runs_first(outcome))
    return result, jax.tree.map(lambda x: x.ndim > 0, result)


def _no_runs(tree: Any) -> Any:
    return jax.tree.map(lambda _: False, tree)


def _only_run(tree: Any) -> Any:
    return jax.tree.map(lambda x: x[0] if x.ndim else x, tree)


def as_batch(game: Game) -> Game:
    """One run's game as a batch of one."""
    return batch_game(1, _no_runs(game), game)


def start(game: Game) -> State:
    """One run's state before round 1."""
    return _only_run(_state_runs_first(core.start(as_batch(game))))


@custom_vmap
def play(game: Game, state: State, noise: Noise) -> tuple[State, Observation, Array]:
    """One round of one run. Returns the new state, what happened, and the scores that decided it."""
    return _only_run(_play_runs(1, _no_runs((game, state, noise)), game, state, noise)[0])


play.def_vmap(_play_runs)
