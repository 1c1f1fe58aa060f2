"""Playing tiles on a Dask cluster. Dask schedules the chunks, and plays again any that a dead worker lost.

Workers are sent each loop as JAX exports it, with users' code traced into it. So they never need that code.
"""

import contextlib
import functools
import threading
from collections.abc import Container, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import jax

from imab_jax.backends.loop import Backend, Carry, Layout, Schedule
from imab_jax.runner import identity
from imab_jax.runner.execution import compiling, tiles
from imab_jax.runner.execution.devices import Target, find_devices
from imab_jax.runner.execution.local import Collect, Workers
from imab_jax.runner.execution.tiles import Chunk, LoadedGroup
from imab_jax.runner.groups import Group, Plan, Tile
from imab_jax.runner.progress import progress_bar

_compiling = threading.Lock()


def _import_distributed() -> ModuleType:
    try:
        import distributed
    except ImportError as error:
        raise ValueError('A cluster needs Dask. Install the extra with: pip install ".[dask]"') from error
    return distributed


def connect(address: str | None) -> contextlib.AbstractContextManager[Any]:
    """A context manager that gives a client of the scheduler at `address`, or None if there is no address."""
    if address is None:
        return contextlib.nullcontext()
    distributed = _import_distributed()
    try:
        distributed.comm.get_address_host_port(address)
    except ValueError as error:
        raise ValueError(f"A scheduler's address is like tcp://HOST:8786, but got {address!r}.") from error
    return distributed.Client(address, timeout=10, set_as_default=False)


class _Parcel:
    """All that a worker needs to play a group."""

    def __init__(self, group: Group, backend: Backend, layout: Layout, platform: str) -> None:
        if backend.program.callbacks:
            raise ValueError(
                f"{group.policy_names[0]} or its environment calls back to Python, so it cannot be sent to workers."
            )
        self.group, self.layout, self.options = group, layout, backend.options
        shapes, structure = jax.tree.flatten(layout[:3])
        with compiling.in_mode_for(layout):
            function = backend.function(layout)
            flat = jax.jit(lambda *arrays: jax.tree.leaves(function(*jax.tree.unflatten(structure, arrays))))
            self.exported = bytes(jax.export.export(flat, platforms=[platform])(*shapes).serialize())

    def advance(self, carry: Carry, tables: list[jax.Array], schedule: Schedule) -> Carry:
        arrays = jax.export.deserialize(bytearray(self.exported)).call(*jax.tree.leaves((carry, tables, schedule)))
        return jax.tree.unflatten(jax.tree.structure(carry), arrays)


class _Place(NamedTuple):
    """What every worker must be like."""

    device: str | None
    target: Target
    export_platform: str


def _describe_worker(device: str | None, backend: str | None) -> _Place:
    with jax.default_device(found := find_devices(device)[0]):
        return _Place(device, Target.of(found, backend), jax.export.default_export_platform())


@functools.lru_cache(maxsize=4)
def _loaded(parcel: _Parcel, platform: str | None) -> LoadedGroup:
    device = find_devices(platform)[0]
    loop = compiling.compile_function(parcel.advance, parcel.layout, device, parcel.options)
    return LoadedGroup(parcel.group, loop, device)


def _play_chunk(parcel: _Parcel, tile: Tile, seconds: float, keep_state: bool, place: _Place) -> Chunk:
    if changes := identity.changes(
        _describe_worker(place.device, place.target.backend).target.conditions, place.target.conditions
    ):
        raise ValueError(f"The workers are not alike, so their results cannot be mixed: one has {changes}.")
    with _compiling:
        loaded = _loaded(parcel, place.device)
    return loaded.play(tile, seconds, keep_state=keep_state)


def _held(parcel: _Parcel) -> _Parcel:
    return parcel


class ClusterWorkers(Workers):
    """The workers of a `dask.distributed.Client`."""

    def __init__(self, client: Any, device: Any, progress: bool, backend: str | None = None) -> None:
        super().__init__()
        if not isinstance(client, _import_distributed().Client):
            raise TypeError(f"executor must be a dask.distributed.Client, but got {client!r}.")
        if not isinstance(device, str | None):
            raise TypeError(f"With an executor, device must be a platform such as 'gpu', but got {device!r}.")
        self.client, self.progress = client, progress
        self._place = client.submit(_describe_worker, device, backend, pure=False).result()
        self.target, self.devices_in_use = self._place.target, max(len(client.nthreads()), 1)
        if (theirs := self.target.conditions["jax_version"]) != jax.__version__:
            raise ValueError(
                f"The workers have JAX {theirs}, but this process has {jax.__version__}. Install one version."
            )

    def play(
        self,
        plan: Plan,
        work: dict[Group, Iterator[Tile]],
        rounds: int,
        collect: Collect,
        with_states: Container[Group],
    ) -> None:
        distributed = _import_distributed()
        parcels = {
            group: _Parcel(group, self.backend(plan, group), self.layout(plan, group), self._place.export_platform)
            for group in work
        }
        # As the result of a task, a parcel is sent once and survives a worker's death.
        shared = {group: self.client.submit(_held, parcel, pure=False) for group, parcel in parcels.items()}
        jobs = ((group, tile) for group, waiting in work.items() for tile in waiting)
        running: dict[Any, tuple[Group, int]] = {}
        finished = distributed.as_completed(loop=self.client.loop)

        def submit(group: Group, tile: Tile) -> None:
            arguments = (shared[group], tile, tiles.CHUNK_SECONDS, group in with_states, self._place)
            future = self.client.submit(_play_chunk, *arguments, pure=False)
            running[future] = group, tile.played
            finished.add(future)

        def top_up() -> None:
            # Only a few tiles a thread are out at once, which bounds the states in memory.
            for _ in range(4 * max(1, sum(self.client.nthreads().values())) - len(running)):
                if job := next(jobs, None):
                    submit(*job)

        with progress_bar(rounds, "rounds", self.progress) as bar:
            try:
                top_up()
                for future in finished:
                    (group, played), chunk = running.pop(future), future.result()
                    collect(group, chunk)
                    bar.update((chunk.tile.played - played) * len(chunk.tile.runs.run))
                    if chunk.tile.played < group.checkpoints[-1]:
                        submit(group, chunk.tile)
                    top_up()
            except distributed.KilledWorker as error:
                raise ChildProcessError(f"Workers keep dying on the same work. {error}") from error
            finally:
                self.client.cancel([*running, *shared.values()])
