"""Running work on every core, so that Ctrl-C or an error stops it all promptly."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

from tqdm.auto import tqdm

Job = TypeVar("Job")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    work: Callable[[Job, Callable[[int], None]], None], jobs: Iterator[Job], threads: int, rounds: int, progress: bool
) -> None:
    """Call `work(job, report)` for each job. `report(rounds)` moves the progress bar, and raises once work must stop.

    Threads suffice, because compiled code runs without the interpreter's lock.
    """
    lock, stopping = threading.Lock(), threading.Event()
    bar: Any = tqdm(total=rounds, unit=" rounds", unit_scale=True, delay=2, mininterval=0.5, disable=not progress)

    def report(rounds: int) -> None:
        if stopping.is_set():
            raise CancelledError
        with lock:
            bar.update(rounds)

    def take() -> Job | None:
        with lock:
            return next(jobs, None)

    def worker() -> None:
        while (job := take()) is not None:
            work(job, report)

    with bar, ThreadPoolExecutor(threads) as pool:
        try:
            for finished in as_completed([pool.submit(worker) for _ in range(threads)]):
                finished.result()
        finally:
            stopping.set()
