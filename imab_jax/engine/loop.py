"""Many rounds of a tile of runs: `scan` over time around `vmap` over runs and instances."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from imab_jax.arrays.fusion import as_one_kernel, fits_one_kernel
from imab_jax.arrays.noise import Noise
from imab_jax.arrays.tables import grid_axis
from imab_jax.engine import batches
from imab_jax.engine.round import Game, Standing, State
from imab_jax.engine.single import play, start
from imab_jax.instances.base import Laws
from imab_jax.policies.base import Policy
from imab_jax.policies.batched import Batched

_GAME_AXES: Any = Game(laws=None, first_row=0, policy=0)  # type: ignore[arg-type]


def _state_axes(laws: Laws) -> Any:
    """Where each part of a tile's state keeps its runs."""
    axes: tuple[Any, ...] = (grid_axis((laws.arms, laws.symbols)), -1, None, -1, -1, -1)
    return State(*axes)


def tile_width(laws: Laws, device: Any) -> int:
    """The number of runs played side by side.

    It never depends on the size of the job, so a run always goes through the same machine code and rounds alike.
    On a CPU a narrow tile stays in cache.
    """
    widest, most_cells = (64, 2**26) if device.platform == "cpu" else (2**14, 2**28)
    return min(widest, most_cells >> (laws.arms * laws.symbols - 1).bit_length())


class _RoundByRound:
    """All runs of a tile play each round together."""

    @staticmethod
    def start(game: Game) -> State:
        return jax.vmap(start, (_GAME_AXES,), _state_axes(game.laws))(game)

    @staticmethod
    def play_until(state: State, stop: Array, game: Game, stream: Noise, runs: Array) -> tuple[State, Standing]:
        axes = _state_axes(game.laws)

        @functools.partial(jax.vmap, in_axes=(_GAME_AXES, axes, 0), out_axes=axes)
        def one_round(game: Game, state: State, run: Array) -> State:
            return play(game, state, stream.at(run, state.rounds))[0]

        state = lax.while_loop(lambda state: state.rounds < stop, lambda state: one_round(game, state, runs), state)
        return state, Standing(state.pulls, state.sums["mean"] if game.laws.replayed else None)


class Loop(NamedTuple):
    """A tile's functions, compiled for one shape of instance and one class of policy."""

    start: Callable[[Game], Any]
    """The state before round 1. The game has a first row and settings for each run."""
    advance: Callable[[Any, Game, Noise, Any, Any], tuple[Any, Standing]]
    """From the state, game, stream, run numbers and `stops` rounds: the new state, and the standing at each stop."""
    stops: int


def needs_64_bits(policy: Policy) -> bool:
    """Whether a policy's loop must be compiled and called in JAX's 64-bit mode. The others must not be."""
    return isinstance(policy, Batched)


def compile_loop(game: Game, device: Any) -> Loop:
    """The loop for games shaped like this one. Each is compiled once in a process."""
    leaves, structure = jax.tree.flatten(game)
    return _compile_loop(structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves), device)


@functools.lru_cache(maxsize=256)
def _compile_loop(structure: Any, leaves: tuple[Any, ...], device: Any) -> Loop:
    def abstract(shape: tuple[int, ...], dtype: Any) -> Any:
        return jax.ShapeDtypeStruct(shape, dtype, sharding=jax.sharding.make_single_device_sharding(device))

    game = structure.unflatten(abstract(*leaf) for leaf in leaves)
    (width,) = game.first_row.shape
    stops = int(np.clip(2**20 // (game.laws.arms * width), 1, 64))
    engine: Any = batches if isinstance(game.policy, Batched) else _RoundByRound

    def advance_tile(state: Any, game: Game, stream: Noise, runs: Array, stops: Array) -> tuple[Any, Standing]:
        return lax.scan(lambda state, stop: engine.play_until(state, stop, game, stream, runs), state, stops)

    starter = jax.jit(engine.start, keep_unused=True).lower(game)
    state = jax.tree.map(lambda x: abstract(x.shape, x.dtype), starter.out_info)
    stream = Noise(*[abstract((), np.uint32)] * 3)
    arguments = (state, game, stream, abstract((width,), np.uint32), abstract((stops,), state.rounds.dtype))

    def lower(advance: Callable[..., Any]) -> Any:
        return jax.jit(advance, donate_argnums=0).lower(*arguments)

    lowered = lower(as_one_kernel(advance_tile)) if device.platform == "cpu" else None
    if lowered is None or not fits_one_kernel(lowered.as_text()):
        lowered = lower(advance_tile)
    return Loop(starter.compile(), lowered.compile(), stops)
