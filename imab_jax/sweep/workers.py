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


def bar(total: int, unit: str, shown: bool) -> Any:
    """A progress bar that appears only once the work has lasted a while."""
    return tqdm(
        total=total, unit=f" {unit}", unit_scale=total > 999, delay=2, mininterval=0.5, leave=False, disable=not shown
    )


def run_all(work: Callable[[Job, Callable[[int], None]], None], jobs: Iterator[Job], threads: int, bar: Any) -> None:
    """Call `work(job, report)` for each job. `report(amount)` moves the progress bar, and raises once work must stop.

    Threads suffice, because compiled code runs without the interpreter's lock.
    """
    lock, stopping = threading.Lock(), threading.Event()

    def report(amount: int) -> None:
        if stopping.is_set():
            raise CancelledError
        with lock:
            bar.update(amount)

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
