"""A folder of saved work, found by what it is and never by its label."""

import contextlib
import functools
import json
import logging
import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from imab_jax import files
from imab_jax.backends.program import Program
from imab_jax.results import saved_runs
from imab_jax.results.saved_runs import DAMAGE, SavedRuns, narrowed
from imab_jax.runner import identity
from imab_jax.runner.collector import Collector
from imab_jax.runner.execution.tiles import Chunk
from imab_jax.runner.groups import Group, Ints, Runs, Tile

_FLUSH_SECONDS = 5.0
_FLUSH_BYTES = 2**22
"""Finished tiles wait until they are this old or this large, because a file for each would cost too much."""

_SMALL_STATE = 1000
_OPERATIONS_FOR_AN_ENTRY = 400
"""About how much of a round's arithmetic takes as long as saving and loading one number of a state."""

_log = logging.getLogger(__name__)


def is_worth_saving(program: Program, horizon: int) -> bool:
    """Whether a finished run's state is small, or a quicker way to a longer horizon than playing from round 1."""
    entries = sum(node.size for node in program.start)
    return entries < _SMALL_STATE or horizon * program.operations > _OPERATIONS_FOR_AN_ENTRY * entries


class _Progress(NamedTuple):
    """For each run of a group, by flat position: the furthest saved round, and the file and the row that have it."""

    played: Ints
    file: Ints
    row: Ints


class Store:
    """Saves chunks of play as they end, and takes up what earlier calls saved."""

    def __init__(self, folder: Path, collector: Collector) -> None:
        self.folder, self.collector, self.request = folder, collector, collector.request
        self._lock = threading.Lock()
        self._waiting: dict[Group, list[tuple[SavedRuns, Path]]] = defaultdict(list)
        self._flushed = time.monotonic()
        self._token = uuid.uuid4().hex[:12]
        self._paths = sorted(folder.glob("*.npz"))
        self._absorbed: list[Path] = []

    @classmethod
    @contextlib.contextmanager
    def open(cls, given: Any, conditions: identity.Conditions, collector: Collector) -> Iterator[Self]:
        """Claim a folder for the length of one call."""
        if not isinstance(given, str | os.PathLike):
            raise TypeError(f"store must be the path of a folder, but got {given!r}.")
        with files.claimed(folder := Path(given).expanduser()):
            _check_manifest(folder, conditions)
            dimensions = {name: dims for name, (dims, _) in collector.variables.items()}
            saved_runs.write_header(collector.header, dimensions, folder / saved_runs.LABELS)
            store = cls(folder / saved_runs.RUNS, collector)
            store.folder.mkdir(exist_ok=True)
            for leftover in store.folder.glob(".*.partial"):
                leftover.unlink()
            try:
                yield store
            finally:
                store._flush()
            for path in store._absorbed:
                path.unlink(missing_ok=True)

    def resume(
        self, widths: dict[Group, int], fresh_sizes: dict[Group, int]
    ) -> tuple[dict[Group, Iterator[Tile]], int]:
        """Put saved results in the collector. Returns the tiles that are left to play, and their number of rounds.

        A tile that goes on from a saved state has up to `widths` runs, and one that starts afresh up to `fresh_sizes`.
        """
        progress = {group: _Progress(*np.zeros((3, group.size), np.int64)) for group in widths}
        places: dict[int, list[tuple[Group, int]]] = defaultdict(list)
        for group in widths:
            for pair, fingerprint in enumerate(group.fingerprints.ravel().tolist()):
                places[fingerprint].append((group, pair))
        for number, path in enumerate(self._paths):
            if saved := self._usable(path):
                self._take_up(saved, number, progress, places)

        horizon = self.request.horizon
        work = {
            group: self._tiles(group, x, widths[group], fresh_sizes[group])
            for group, x in progress.items()
            if x.played.min() < horizon
        }
        return work, sum(int(np.sum(horizon - x.played, dtype=float)) for x in progress.values())

    def _usable(self, path: Path) -> SavedRuns | None:
        """The file's runs, if it is whole and has the checkpoints, and any state, that the request needs of it."""
        try:
            saved = SavedRuns.read(path, with_state=False)
            wanted = self.request.checkpoints[self.request.checkpoints <= saved.played]
            if saved.played > self.request.horizon or not np.isin(wanted, saved.checkpoints).all():
                return None
            # Damage must show now, while the work can still be planned.
            if saved.played < self.request.horizon and not SavedRuns.read(path, with_state=True).state:
                return None
        except DAMAGE as error:
            _log.warning("%s cannot be read (%s), so its work is done again.", path, error)
            return None
        columns = np.searchsorted(saved.checkpoints, wanted)
        return saved._replace(
            checkpoints=wanted, at_checkpoints={name: x[:, columns] for name, x in saved.at_checkpoints.items()}
        )

    def _take_up(
        self,
        saved: SavedRuns,
        number: int,
        progress: dict[Group, _Progress],
        places: dict[int, list[tuple[Group, int]]],
    ) -> None:
        """Use those of a file's runs that the request wants, where nothing further on has been found."""
        is_wanted, is_taken = saved.run < self.request.runs, np.zeros(len(saved.run), bool)
        order = np.argsort(saved.fingerprint, kind="stable")
        fingerprints, starts = np.unique(saved.fingerprint[order], return_index=True)
        for fingerprint, all_rows in zip(fingerprints.tolist(), np.split(order, starts[1:]), strict=True):
            for group, pair in places.get(fingerprint, []):
                if not self._has_the_recordings(saved, group):
                    continue
                found, rows = progress[group], all_rows[is_wanted[all_rows]]
                is_taken[rows] = True
                rows = rows[found.played[pair * group.runs + saved.run[rows]] < saved.played]
                flat = pair * group.runs + saved.run[rows]
                found.played[flat], found.file[flat], found.row[flat] = saved.played, number, rows
                at_checkpoints, at_end = (
                    {name: x[rows] for name, x in arrays.items() if name in self.collector.variables}
                    for arrays in (saved.at_checkpoints, saved.at_end)
                )
                tile = Tile(group.numbered(flat), saved.played)
                self.collector.add(group, Chunk(tile, slice(len(saved.checkpoints)), at_checkpoints, at_end))
        if self._paths[number].name.startswith("running") and is_taken.all():
            self._absorbed.append(self._paths[number])

    def _has_the_recordings(self, saved: SavedRuns, group: Group) -> bool:
        """Finished runs may have more than is wanted. A state that is to go on has a part for each recording."""
        if saved.played == self.request.horizon:
            return group.recordings.items() <= saved.recordings.items()
        return list(group.recordings.items()) == list(saved.recordings.items())

    def _tiles(self, group: Group, progress: _Progress, width: int, fresh_size: int) -> Iterator[Tile]:
        """Unfinished runs, tiled with others that stand at the same round."""
        state_in = functools.lru_cache(maxsize=2)(lambda file: SavedRuns.read(self._paths[file], with_state=True).state)
        for played in np.unique(progress.played[progress.played < self.request.horizon]).tolist():
            flat = np.flatnonzero(progress.played == played)
            if played == 0:
                yield from group.fresh_tiles(flat, fresh_size)
                continue
            flat = flat[np.argsort(progress.file[flat], kind="stable")]
            for chosen in np.split(flat, range(width, len(flat), width)):
                sources, rows = progress.file[chosen], progress.row[chosen]
                parts = [[array[rows[sources == file]] for array in state_in(file)] for file in np.unique(sources)]
                yield Tile(group.numbered(chosen), played, list(map(np.concatenate, zip(*parts, strict=True))))

    def save(self, group: Group, chunk: Chunk) -> None:
        """Keep a chunk that the collector already has."""
        runs, played, state = chunk.tile
        saved = SavedRuns(
            played=played,
            recordings=group.recordings,
            checkpoints=group.checkpoints[: chunk.checkpoints.stop],
            fingerprint=group.fingerprints[runs.policy, runs.instance],
            run=runs.run,
            at_checkpoints=self.collector.so_far(group, chunk),
            at_end=chunk.at_end,
            state=[narrowed(array) for array in state or []],
        )
        running = self._running_path(group, runs)
        if played < self.request.horizon:
            saved.write(running)
        with self._lock:
            if played == self.request.horizon:
                self._waiting[group].append((saved, running))
            size = len(self._waiting[group]) * saved.size
        if size > _FLUSH_BYTES or time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flush()

    def _running_path(self, group: Group, runs: Runs) -> Path:
        """One file for a tile in progress, which each of its chunks replaces."""
        first = "-".join(str(numbers[0]) for numbers in group.in_request(runs))
        return self.folder / f"running-{self._token}-{first}.npz"

    def _flush(self) -> None:
        with self._lock:
            waiting, self._waiting, self._flushed = self._waiting, defaultdict(list), time.monotonic()
        for entries in filter(None, waiting.values()):
            SavedRuns.joined([saved for saved, _ in entries]).write(self.folder / f"done-{uuid.uuid4().hex}.npz")
            for _, running in entries:
                running.unlink(missing_ok=True)


def _check_manifest(folder: Path, conditions: identity.Conditions) -> None:
    """Refuse a store that was made under other conditions, and mark a new one with ours."""
    path, ours = folder / saved_runs.MANIFEST, {"format_version": saved_runs.STORE_FORMAT, **conditions}
    if not any((folder / saved_runs.RUNS).glob("*.npz")):
        with files.replacing(path) as file:
            file.write(json.dumps(ours, indent=1).encode())
    try:
        theirs = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(f"{path} cannot be read, so the origin of this store is unknown. Use a new folder.") from error
    if changes := identity.changes(theirs, ours):
        raise ValueError(
            f"The store {folder} was made with {changes}. Results would not match, so use a new folder. "
            "imab.open_result opens the runs that it has finished."
        )
