"""Playing tiles on this machine's cores or accelerators, so that Ctrl-C or an error stops them all promptly."""

import functools
import itertools
import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import jax
from tqdm import tqdm

from imab_jax.backends.loop import Backend, Layout
from imab_jax.runner.execution import compiling, tiles
from imab_jax.runner.execution.devices import Target, find_devices
from imab_jax.runner.execution.tiles import Chunk, LoadedGroup
from imab_jax.runner.groups import Group, Plan, Tile
from imab_jax.runner.progress import progress_bar

Job = TypeVar("Job")
Report = Callable[[int], None]
Collect = Callable[[Group, Chunk], None]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers(ABC):
    """Where tiles are played."""

    target: Target
    devices_in_use = 1

    def __init__(self) -> None:
        self._backends: dict[Group, Backend] = {}

    def backend(self, plan: Plan, group: Group) -> Backend:
        if group not in self._backends:
            self._backends[group] = self.target.backend_for(plan.programs[group], group.policy_names[0])
        return self._backends[group]

    def layout(self, plan: Plan, group: Group) -> Layout:
        backend = self.backend(plan, group)
        width = backend.width(math.ceil(group.size / self.devices_in_use), self.target.memory)
        return backend.layout(width, [len(table) for table in group.tables])

    def runs_in_a_tile(self, plan: Plan, group: Group) -> int:
        """Tiles are filled evenly, so that the last is not nearly all padding."""
        tiles = math.ceil(group.size / (self.layout(plan, group).width * self.devices_in_use)) * self.devices_in_use
        return math.ceil(group.size / tiles)

    def job_size(self, plan: Plan, group: Group) -> int:
        """How many runs to hand a worker at once, if no state is kept."""
        return self.runs_in_a_tile(plan, group)

    @abstractmethod
    def play(
        self,
        plan: Plan,
        work: dict[Group, Iterator[Tile]],
        rounds: int,
        collect: Collect,
        with_states: Container[Group],
    ) -> None:
        """Play every tile to the horizon, and pass each chunk to `collect`, from any thread.

        The groups `with_states` give back their last state. A fresh tile of any other may have up to `job_size` runs.
        """


class LocalWorkers(Workers):
    """Threads, which suffice because compiled code runs without the interpreter's lock."""

    def __init__(self, device: Any, progress: bool, backend: str | None = None) -> None:
        super().__init__()
        self.devices, self.progress = find_devices(device), progress
        self.target = min((Target.of(device, backend) for device in self.devices), key=lambda x: x.memory or 0)
        self.devices_in_use = len(self.devices)
        self.threads = max(len(self.devices), usable_cores() if self.target.platform == "cpu" else 1)

    def job_size(self, plan: Plan, group: Group) -> int:
        """Short runs go many tiles at a time."""
        most, width = self.layout(plan, group).schedule.run.shape
        tiles = int(min(2**17 // group.checkpoints[-1], group.size // (width * self.threads * 4), most))
        return width * tiles if tiles > 1 else self.runs_in_a_tile(plan, group)

    def load(self, plan: Plan, group: Group, device: jax.Device) -> LoadedGroup:
        loop = compiling.compile_loop(self.backend(plan, group), self.layout(plan, group), device)
        return LoadedGroup(group, loop, device)

    def play(
        self,
        plan: Plan,
        work: dict[Group, Iterator[Tile]],
        rounds: int,
        collect: Collect,
        with_states: Container[Group],
    ) -> None:
        load = functools.cache(functools.partial(self.load, plan))

        def prepare(group: Group, device: jax.Device, report: Report) -> None:
            load(group, device)
            report(1)

        def finish(job: tuple[Group, Tile], device: jax.Device, report: Report) -> None:
            group, rest = job
            loaded = load(group, device)
            while len(rest.runs.run):
                tile, rest = rest.split(loaded.runs_in_a_call())
                while tile.played < group.checkpoints[-1]:
                    chunk = loaded.play(tile, tiles.CHUNK_SECONDS, report, group in with_states)
                    collect(group, chunk)
                    tile = chunk.tile

        # All loops are compiled first, so that a fault in one policy shows before hours are spent on another.
        bar = progress_bar(len(work), "loops compiled", self.progress)
        _run_all(prepare, iter(work), self.devices[:1] * usable_cores(), bar)
        jobs = ((group, tile) for group, waiting in work.items() for tile in waiting)
        devices = list(itertools.islice(itertools.cycle(self.devices), self.threads))
        _run_all(finish, jobs, devices, progress_bar(rounds, "rounds", self.progress))


def _run_all(
    work: Callable[[Job, jax.Device, Report], None], jobs: Iterator[Job], devices: list[jax.Device], bar: tqdm
) -> None:
    """Call `work(job, device, report)` for each job, in a thread for each of `devices`.

    `report(amount)` moves the bar, and raises once work must stop.
    """
    taking, reporting, stopping = threading.Lock(), threading.Lock(), threading.Event()

    def report(amount: int) -> None:
        if stopping.is_set():
            raise CancelledError
        with reporting:
            bar.update(amount)

    def take() -> Job | None:
        with taking:
            return next(jobs, None)

    def worker(device: jax.Device) -> None:
        while (job := take()) is not None:
            work(job, device, report)

    with bar, ThreadPoolExecutor(len(devices)) as pool:
        try:
            running = {pool.submit(worker, device) for device in devices}
            while running:
                # On Windows, Ctrl-C cannot interrupt a wait that has no time limit.
                finished, running = wait(running, timeout=0.2, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
        finally:
            stopping.set()
