"""Playing a group's tiles on one device, a chunk of some seconds at a time."""

import functools
import math
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from imab_jax.backends.loop import Carry, Schedule
from imab_jax.backends.program import LOW
from imab_jax.numerics.random import Streams
from imab_jax.runner.execution.compiling import Loop, in_mode_for
from imab_jax.runner.groups import Group, Runs, Tile

_CALL_SECONDS = 0.25
"""The length of one call to the device. Between calls, progress is shown and Ctrl-C is heard."""
CHUNK_SECONDS = 10.0
"""The length of a chunk. Between chunks a tile is saved, and may move to another worker."""

_spare = threading.local()
"""Each thread's last carry. Fresh memory for every tile would cost more than a short run."""

Arrays = dict[str, NDArray[Any]]


class Chunk(NamedTuple):
    """What a stretch of play gave. Arrays are named as a result's variables, and have runs first."""

    tile: Tile
    """The tile afterwards."""
    checkpoints: slice
    """Those that were passed."""
    at_checkpoints: Arrays
    """Their second axis is for those checkpoints."""
    at_end: Arrays


class LoadedGroup:
    """A group's compiled loop and its tables, on a device. Several threads may play tiles with it at once."""

    def __init__(self, group: Group, loop: Loop, device: jax.Device) -> None:
        self.group, self.loop, self.layout, self.width = group, loop, loop.layout, loop.layout.width
        with in_mode_for(self.layout):
            self.tables, self.seed = jax.device_put((group.tables, np.array(Streams.from_seed(group.seed))), device)
        self._first_stride = 16 if sum(part.size for part in self.layout.carry.state) < 2**20 else 1

    def runs_in_a_call(self) -> int:
        """The most fresh runs that `play` should be given at once. Past one tile, it keeps no state."""
        checkpoints, schedule = self.group.checkpoints, self.layout.schedule
        room = min(schedule.stops.size // len(checkpoints), schedule.run.shape[0])
        tiles = min(self._first_stride // checkpoints[-1], room)
        return self.width * max(int(tiles), 1)

    def play(
        self, tile: Tile, seconds: float, report: Callable[[int], None] = lambda _: None, keep_state: bool = True
    ) -> Chunk:
        """Play to the horizon or for about `seconds`. `report` gets the rounds of each call, over all the runs.

        Without `keep_state`, a tile that reaches the horizon comes back with none.
        """
        with in_mode_for(self.layout):
            return self._play(tile, time.perf_counter() + seconds, report, keep_state)

    def _play(self, tile: Tile, deadline: float, report: Callable[[int], None], keep_state: bool) -> Chunk:
        checkpoints, runs, count, played = self.group.checkpoints, tile.runs, len(tile.runs.run), tile.played
        carry, tiles, schedule = self._carry_for(tile), -(-count // self.width), self._schedule_for(runs)
        parts: list[Arrays] = []
        first = passed = int(np.searchsorted(checkpoints, played, side="right"))
        # Rounds in a call, adjusted as calls are timed. No result depends on it.
        stride = self._first_stride if tiles == 1 else int(checkpoints[-1])
        while passed < len(checkpoints) and (not parts or time.perf_counter() < deadline):
            stops = np.zeros(self.layout.schedule.stops.shape, self.layout.schedule.stops.dtype)
            ahead = checkpoints[passed : passed + len(stops)]
            stride = max(stride, self.layout.rounds_in_a_pass)
            stop = min(played + stride, int(ahead[-1]))
            used, reached = int(np.searchsorted(ahead, stop)) + 1, int(np.searchsorted(ahead, stop, side="right"))
            stops[:used] = np.minimum(ahead[:used], stop)

            began = time.perf_counter()
            carry = self.loop.advance(carry, self.tables, schedule(stops, *map(np.int32, (used, tiles, played == 0))))
            kept = {name: _by_run(x, tiles, used, count)[:reached] for name, x in carry.at_checkpoints.items()}
            pace = int((stop - played) * tiles * min(16, _CALL_SECONDS / (time.perf_counter() - began))) + 1
            stride = pace if stop == played + stride else max(pace, stride)
            # Later tiles need not learn the pace again, but early rounds may cost far more than late ones.
            if played < 256:
                self._first_stride = stride

            self._raise_any_fault(runs, _by_run(carry.at_end["failed"], tiles, 1, count)[0], stop)
            parts.append(self._checkpoint_variables(runs, kept, slice(passed, passed + reached)))
            report((stop - played) * count)
            played, passed = stop, passed + reached

        state = self._runs_first(carry.state, count) if keep_state or passed < len(checkpoints) else None
        at_end = self._end_variables({name: _by_run(x, tiles, 1, count)[0] for name, x in carry.at_end.items()}, played)
        _spare.carry = self.loop, carry
        series = {name: np.moveaxis(np.concatenate([part[name] for part in parts]), -1, 0) for name in parts[0]}
        return Chunk(Tile(runs, played, state), slice(first, passed), series, at_end)

    def _schedule_for(self, runs: Runs) -> Callable[..., Schedule]:
        """A schedule that still lacks its stops. A short tile is filled with copies of the runs."""
        shape = self.layout.schedule.run.shape
        lanes = np.arange(math.prod(shape)).reshape(shape) % len(runs.run)
        policy, instance, run = (numbers.astype(np.int32)[lanes] for numbers in runs)
        return functools.partial(Schedule, {"environment": instance, "policy": policy}, run, self.seed)

    def _carry_for(self, tile: Tile) -> Carry:
        """Arrays on the device for the loop to work in, with the tile's state if it has one."""
        loop, carry = vars(_spare).pop("carry", (None, None))
        carry = carry if loop is self.loop else None  # Another loop's is freed before a new one is made.
        carry = carry or self.loop.new_carry()
        if tile.state is None:
            return carry
        lanes = np.arange(self.width) % len(tile.runs.run)
        parts = zip(tile.state, self.layout.is_shared, self.layout.carry.state, strict=True)
        state = [
            (x[0] if is_shared else np.moveaxis(x[lanes], 0, -1)).astype(kind.dtype) for x, is_shared, kind in parts
        ]
        return carry._replace(state=state)

    def _runs_first(self, state: list[jax.Array], count: int) -> list[NDArray[Any]]:
        parts = zip(map(np.asarray, state), self.layout.is_shared, strict=True)
        return [
            np.repeat(x[None], count, 0) if is_shared else np.moveaxis(x[..., :count].copy(), -1, 0)
            for x, is_shared in parts
        ]

    def _checkpoint_variables(self, runs: Runs, readings: Arrays, checkpoints: slice) -> Arrays:
        """From [checkpoints, ..., runs] readings, to variables of that shape."""
        variables = _with_sums_joined(readings)
        if self.group.fixed_gaps is not None:
            # One arm at a time, because the order of NumPy's own sum depends on the shape, and with it the last bit.
            pulls = variables.pop("pulls")
            variables["regret"] = regret = np.zeros((len(pulls), len(runs.run)))
            for arm, gaps in enumerate(self.group.fixed_gaps[runs.instance].T.copy()):
                regret += pulls[:, arm] * gaps
        for name, best in self.group.best_totals.items():
            variables[name] = best[runs.instance, checkpoints].T - variables[name]
        return variables

    def _end_variables(self, readings: Arrays, played: int) -> Arrays:
        """From [..., runs] readings, to variables with runs first."""
        variables = {name: np.moveaxis(x, -1, 0) for name, x in _with_sums_joined(readings).items() if name != "failed"}
        rounds = np.minimum(variables.pop("rounds"), played)
        if "pulls" in variables and not np.array_equal(variables["pulls"].sum(axis=1), rounds):
            raise ArithmeticError(
                f"The pulls of a run of {self.group.policy_names[0]} do not add up to its rounds. If the environment "
                "has statistics of its own, their `add` must count each pull once. Otherwise please report this."
            )
        if "stopped" in variables:
            variables["stopping_time"] = np.where(variables.pop("stopped"), rounds, np.nan)
        return variables

    def _raise_any_fault(self, runs: Runs, codes: NDArray[Any], t: int) -> None:
        if codes.any():
            place = (codes > 0).argmax()
            policy, instance, run = (numbers[place] for numbers in runs)
            (event, advice), name = self.group.faults[codes[place] - 1], self.group.policy_names[policy]
            whose = "" if "{policy}" in event else f" of {name}"
            where = f"by round {t:,} of run {run}{whose} on {self.group.instance_names[instance]!r}"
            raise ValueError(f"{event.replace('{policy}', name)} {where}. {advice}".strip())


def _with_sums_joined(readings: Mapping[str, NDArray[Any]]) -> Arrays:
    return {
        name: x + readings[name + LOW].astype(np.float64) if name + LOW in readings else x
        for name, x in readings.items()
        if not name.endswith(LOW)
    }


def _by_run(taken: jax.Array, tiles: int, stops: int, runs: int) -> NDArray[Any]:
    """[stops, ..., runs], copied from the loop's [tiles × stops, ..., width]."""
    used = np.asarray(taken)[: tiles * stops, ..., :runs]
    return np.concatenate(used.reshape(tiles, stops, *used.shape[1:]), axis=-1)[..., :runs]
