"""Helpers to measure time and memory, run code in a new process, and print Markdown tables."""

import multiprocessing
import os
import statistics
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

import psutil


def timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def _timed_alone(job: Callable[[], Any]) -> float:
    time.sleep(0.03)  # OpenMP's threads spin for a while after the previous job
    return timed(job)[0]


def median_seconds(jobs: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """Return each job's median seconds. Jobs alternate, so that changes in load affect all."""
    seconds = [[_timed_alone(job) for job in jobs.values()] for _ in range(repeats)]
    return dict(zip(jobs, map(statistics.median, zip(*seconds, strict=True)), strict=True))


def in_fresh_process(function: Callable[..., Any], *args: Any, **environment: str) -> Any:
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *args).result()


def peak_megabytes(job: Callable[[], Any]) -> float:
    """Return how far the resident size rises during a job, sampled every millisecond."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        job()
    finally:
        done.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 1e6


def print_row(*cells: Any) -> None:
    texts = [
        "–" if c is None else f"{c:#.3g}".rstrip(".") if isinstance(c, float) else str(c)
        for c in cells
    ]
    print("|", " | ".join(texts), "|", flush=True)


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
