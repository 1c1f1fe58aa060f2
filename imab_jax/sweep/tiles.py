"""Splitting a request into tiles of runs, and playing one tile."""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from imab_jax.arrays.noise import Noise
from imab_jax.engine.loop import compile_loop, needs_64_bits, tile_width
from imab_jax.engine.round import Game
from imab_jax.sweep.request import Request

_CALL_SECONDS = 0.25
"""The length of one call to the device. Between calls, progress is shown and Ctrl-C is heard."""


class Tile(NamedTuple):
    """Runs that are played side by side. For each: the positions of its policy and instance, and its run number."""

    policy: NDArray[np.int64]
    instance: NDArray[np.int64]
    run: NDArray[np.int64]


class Reading(NamedTuple):
    """A tile's pulls, [checkpoints, arms, runs], at a stretch of the request's checkpoints."""

    checkpoints: slice
    pulls: NDArray[Any]
    earned: NDArray[np.int64] | None
    """[checkpoints, runs] rewards in fixed point, for a replayed table."""


def _alike(trees: Sequence[Any]) -> list[list[int]]:
    """The positions of trees that can share compiled code, in a list for each kind."""
    kinds: dict[Hashable, list[int]] = defaultdict(list)
    for position, tree in enumerate(trees):
        leaves, structure = jax.tree.flatten(tree)
        kinds[structure, *((leaf.shape, leaf.dtype) for leaf in leaves)].append(position)
    return list(kinds.values())


def group(request: Request, device: Any) -> list["Group"]:
    """Split a request into the parts that share one compiled loop."""
    policies = [
        p.with_array_settings(np.float64 if needs_64_bits(p) else np.float32) for p in request.policies.values()
    ]
    laws = [instance.laws for instance in request.instances.values()]
    groups = []
    for instances in _alike(laws):
        # Padding to a power of two lets most numbers of instances share a compilation.
        padded = np.resize(instances, 1 << (len(instances) - 1).bit_length())
        bank = jax.tree.map(lambda *rows: np.concatenate(rows), *(laws[i] for i in padded))
        put_bank = functools.cache(lambda _wide, bank=bank: jax.device_put(bank, device))
        for members in _alike(policies):
            settings = jax.tree.map(lambda *values: np.stack(values), *(policies[i] for i in members))
            with jax.enable_x64(wide := needs_64_bits(settings)):
                groups.append(Group(request, device, np.array(members), settings, np.array(instances), put_bank(wide)))
    return groups


class Group:
    """Policies of one class on instances of one shape."""

    def __init__(self, request: Request, device: Any, policies: Any, settings: Any, instances: Any, laws: Any) -> None:
        self.request, self.device = request, device
        self.policies, self.settings = policies, settings
        self.instances, self.laws = instances, laws
        self.wide = needs_64_bits(settings)
        self.width = tile_width(laws, device)
        self.stream = jax.device_put(Noise.from_seed(request.seed), device)
        self._first_stride = 16

    def compile(self) -> None:
        with jax.enable_x64(self.wide):
            self.loop = compile_loop(self._game(next(self.tiles())), self.device)

    def tiles(self) -> Iterator[Tile]:
        shape = (len(self.policies), len(self.instances), self.request.runs)
        size = int(np.prod(shape))
        for first in range(0, size, self.width):
            policy, instance, run = np.unravel_index(np.arange(first, min(first + self.width, size)), shape)
            yield Tile(self.policies[policy], self.instances[instance], run)

    def _game(self, tile: Tile) -> Game:
        """A short tile is filled with copies of its own runs."""
        member = np.resize(np.searchsorted(self.policies, tile.policy), self.width)
        first_row = np.resize(np.searchsorted(self.instances, tile.instance), self.width) * self.laws.arms
        return Game(self.laws, first_row.astype(np.int32), jax.tree.map(lambda x: x[member], self.settings))

    def play(self, tile: Tile, report: Callable[[int], None]) -> Iterator[Reading]:
        """Play a tile to the horizon. After each call, `report` gets the number of rounds played in all its runs."""
        checkpoints, count = self.request.checkpoints, len(tile.run)
        game, runs = self._game(tile), np.resize(tile.run, self.width).astype(np.uint32)
        state, played, passed = self.loop.start(game), 0, 0
        stride = self._first_stride  # Rounds in a call, adjusted as calls are timed. No result depends on it.
        while passed < len(checkpoints):
            ahead = checkpoints[passed : passed + self.loop.stops]
            stop = min(played + stride, int(ahead[-1]))
            stops = np.full(self.loop.stops, stop, state.rounds.dtype)
            stops[: len(ahead)] = np.minimum(ahead, stop)

            began = time.perf_counter()
            state, standing = self.loop.advance(state, game, self.stream, runs, stops)
            self._check(tile, np.asarray(state.failed), stop)
            if stop == played + stride:
                stride = int(stride * min(16, _CALL_SECONDS / (time.perf_counter() - began))) + 1
                # Later tiles need not learn the pace again, but early rounds may cost far more than late ones.
                if played < 256:
                    self._first_stride = stride

            reached = int(np.searchsorted(ahead, stop, side="right"))
            if reached:
                pulls, earned = jax.tree.map(lambda x, n=reached: np.asarray(x)[:n, :, :count], standing)
                yield Reading(
                    slice(passed, passed + reached), pulls, None if earned is None else earned.exact().sum(axis=1)
                )
            report((stop - played) * count)
            played, passed = stop, passed + reached

    def _check(self, tile: Tile, failed: NDArray[Any], t: int) -> None:
        if failed.any():
            lane = failed.argmax()
            label, policy = list(self.request.policies.items())[tile.policy[lane]]
            raise ValueError(
                f"The index of {policy}{'' if label == str(policy) else f' ({label!r})'} turned NaN by round {t:,} of "
                f"run {tile.run[lane]} on {list(self.request.instances)[tile.instance[lane]]!r}. "
                "Look for 0/0, 0·inf, or the logarithm or root of a negative number."
            )
