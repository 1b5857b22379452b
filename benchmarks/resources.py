"""Benchmarks of start-up time, thread scaling, peak memory and growth with the data's size."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from unittest import mock

import engines
from measuring import (
    in_fresh_process,
    median_seconds,
    peak_megabytes,
    print_header,
    print_row,
    timed,
)
from workloads import BINARY, WORKLOADS, Split, normal, tall

# A script that fits and predicts with the library whose name is filled in.
_FIRST_FIT = """
import numpy as np, {} as library
X = np.random.default_rng(0).random((1000, 10))
library.train(dict(verbose=-1), library.Dataset(X, X.sum(axis=1))).predict(X)
"""


def start_up(options: argparse.Namespace) -> None:
    """Print the time of a small fit in a new process, with an empty and a filled kernel cache."""
    print_header("A new process: import, fit 1,000 rows, predict", ["Case", "Seconds"])
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"BOOSTJIT_CACHE_DIR": cache}
        jobs = {
            name: partial(
                subprocess.run,
                [sys.executable, "-c", _FIRST_FIT.format(name)],
                env=environment,
                check=True,
            )
            for name in ("boostjit", "lightgbm")
        }
        print_row("boostjit, empty cache", timed(jobs["boostjit"])[0])
        for name, seconds in median_seconds(jobs, 3 * options.repeats).items():
            print_row(name, seconds)


def threads(options: argparse.Namespace) -> None:
    """Print how training time changes with more threads, and with more threads than cores."""
    print_header("Threads, on tall", ["What", "Figure"])
    data = tall()

    def job(engine: Any, num_threads: int) -> Any:
        return partial(engine, BINARY | {"num_threads": num_threads}, data.X, data.y)

    def two_at_once() -> None:
        with ThreadPoolExecutor(2) as executor:
            list(executor.map(lambda _: job(engines.boostjit, 2)(), range(2)))

    engines.boostjit(BINARY, data.X_test, data.y_test, 2)  # compiles the kernels
    jobs = {f"ours {count}": job(engines.boostjit, count) for count in (1, 2, 8)}
    jobs |= {f"theirs {count}": job(engines.lightgbm, count) for count in (1, 2)}
    seconds = median_seconds(jobs | {"both": two_at_once}, options.repeats)
    print_row("Speed-up from one thread to two", seconds["ours 1"] / seconds["ours 2"])
    print_row("The same for LightGBM", seconds["theirs 1"] / seconds["theirs 2"])
    print_row("Time on 8 threads ÷ on 2", seconds["ours 8"] / seconds["ours 2"])
    print_row(
        "Time of two training runs at once ÷ one after the other",
        seconds["both"] / (2 * seconds["ours 2"]),
    )
    serial_fraction = _serial_seconds(data) / seconds["ours 1"]
    print_row("Serial fraction of the one-thread time, %", 100 * serial_fraction)


def _serial_seconds(data: Split) -> float:
    """Return the time that a training run on 16 threads spends outside its parallel sections."""
    from boostjit._parallel import ThreadPool
    from boostjit._parallel.throttle import ThreadThrottle

    run_on_threads = ThreadPool._run_on_threads
    call_through_mailboxes = ThreadPool._call_through_mailboxes
    parallel_seconds = []

    def timed_run(pool: ThreadPool, num_threads: int, *args: Any, **options: Any) -> None:
        seconds, _ = timed(partial(run_on_threads, pool, num_threads, *args, **options))
        if num_threads > 1:
            parallel_seconds.append(seconds)

    def timed_call(*args: Any) -> int:
        seconds, status = timed(call_through_mailboxes, *args)
        parallel_seconds.append(seconds)
        return status

    def keep_num_threads(throttle: ThreadThrottle, *_: Any) -> int:
        return throttle.threads

    with (
        mock.patch.object(ThreadPool, "_run_on_threads", timed_run),
        mock.patch.object(ThreadPool, "_call_through_mailboxes", timed_call),
        # On fewer than 16 cores, the throttle would otherwise reduce the number of threads.
        mock.patch.object(ThreadThrottle, "_choose_num_threads", keep_num_threads),
    ):
        total_seconds, _ = timed(engines.boostjit, BINARY | {"num_threads": 16}, data.X, data.y)
    return total_seconds - sum(parallel_seconds)


def memory(options: argparse.Namespace) -> None:
    """Print the peak memory of training, each measured in a new process."""
    print_header(
        "Peak memory above the input, MB", ["Workload", "boostjit", "After 300 rounds", "LightGBM"]
    )
    cases = [(engines.boostjit, 20), (engines.boostjit, 300), (engines.lightgbm, 20)]
    for name in ("tall", "wide", "one-hot"):
        make_data, params = WORKLOADS[name]
        X, y, *_ = make_data()
        engines.boostjit(params, X, y, 2)  # so that no measured process has to compile
        peaks = []
        for engine, rounds in cases:
            _, megabytes = in_fresh_process(_training_cost, engine, params, X, y, rounds)
            peaks.append(megabytes)
        print_row(name, *peaks)


def scaling(options: argparse.Namespace) -> None:
    """Print the factors by which time and memory grow with ten times the rows or columns."""
    print_header("Ten times the data", ["From", "To", "Time", "Memory"])
    more_rows = [(10**6, 28), (10**7, 28)]
    more_columns = [(50_000, 500), (50_000, 5000)]
    for small, large in (more_rows, more_columns):
        small_seconds, small_megabytes = in_fresh_process(_training_cost_at, *small)
        large_seconds, large_megabytes = in_fresh_process(_training_cost_at, *large)
        labels = [f"{rows:,} × {columns:,}" for rows, columns in (small, large)]
        print_row(*labels, large_seconds / small_seconds, large_megabytes / small_megabytes)


def _training_cost(
    engine: Any, params: dict[str, Any], X: Any, y: Any, rounds: int
) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of one training run, after a warm-up."""
    engine(params, X[:2000], y[:2000], 2)
    return timed(peak_megabytes, partial(engine, params, X, y, rounds))


def _training_cost_at(rows: int, columns: int) -> tuple[float, float]:
    data = normal(rows, columns)
    return _training_cost(engines.boostjit, BINARY, data.X, data.y, engines.ROUNDS)
