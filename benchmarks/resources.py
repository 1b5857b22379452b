"""Start-up, threads, memory, and how they scale."""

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
from measuring import alternate, in_fresh_process, peak_megabytes, show_head, show_row, timed
from workloads import BINARY, WORKLOADS, Split, normal, tall

_FIRST_FIT = """
import numpy as np, {} as library
X = np.random.default_rng(0).random((1000, 10))
library.train(dict(verbose=-1), library.Dataset(X, X.sum(axis=1))).predict(X)
"""


def start_up(options: argparse.Namespace) -> None:
    show_head("A new process: import, fit 1,000 rows, predict", ["Case", "Seconds"])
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
        show_row("boostjit, empty cache", timed(jobs["boostjit"])[0])
        for name, seconds in alternate(jobs, 3 * options.repeats).items():
            show_row(name, seconds)


def _serial_seconds(data: Split) -> float:
    """Return how long a training on 16 threads has only one of them at work."""
    from boostjit._parallel import ThreadPool
    from boostjit._parallel.throttle import ThreadThrottle

    run, shared = ThreadPool._run, []

    def timed_run(pool: ThreadPool, size: int, *args: Any, **options: Any) -> None:
        seconds = timed(partial(run, pool, size, *args, **options))[0]
        shared.append(seconds * (size > 1))

    # On fewer than 16 cores, the grower would otherwise give up threads.
    stay = mock.patch.object(ThreadThrottle, "_judge", lambda crowding, now: crowding.threads)
    with mock.patch.object(ThreadPool, "_run", timed_run), stay:
        return timed(engines.boostjit, BINARY | {"num_threads": 16}, data.X, data.y)[0] - sum(
            shared
        )


def threads(options: argparse.Namespace) -> None:
    show_head("Threads, on tall", ["What", "Figure"])
    data = tall()

    def job(engine: Any, count: int) -> Any:
        return partial(engine, BINARY | {"num_threads": count}, data.X, data.y)

    def two_at_once() -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: job(engines.boostjit, 2)(), range(2)))

    engines.boostjit(BINARY, data.X_test, data.y_test, 2)
    jobs = {f"ours {count}": job(engines.boostjit, count) for count in (1, 2, 8)}
    jobs |= {f"theirs {count}": job(engines.lightgbm, count) for count in (1, 2)}
    seconds = alternate(jobs | {"both": two_at_once}, options.repeats)
    show_row("Speed-up from one thread to two", seconds["ours 1"] / seconds["ours 2"])
    show_row("The same for LightGBM", seconds["theirs 1"] / seconds["theirs 2"])
    show_row("Time on 8 threads ÷ on 2", seconds["ours 8"] / seconds["ours 2"])
    show_row("Two trainings at once ÷ in turn", seconds["both"] / (2 * seconds["ours 2"]))
    show_row(
        "Serial share of the one-thread time, %", 100 * _serial_seconds(data) / seconds["ours 1"]
    )


def _cost(engine: Any, params: dict[str, Any], X: Any, y: Any, rounds: int) -> tuple[float, float]:
    engine(params, X[:2000], y[:2000], 2)
    return timed(peak_megabytes, partial(engine, params, X, y, rounds))


def memory(options: argparse.Namespace) -> None:
    show_head(
        "Peak memory above the input, MB", ["Workload", "boostjit", "After 300 rounds", "LightGBM"]
    )
    cases = (engines.boostjit, 20), (engines.boostjit, 300), (engines.lightgbm, 20)
    for name in ("tall", "wide", "one-hot"):
        make, params = WORKLOADS[name]
        X, y, *_ = make()
        engines.boostjit(params, X, y, 2)  # so that no measured process has to compile
        show_row(
            name,
            *(in_fresh_process(_cost, engine, params, X, y, rounds)[1] for engine, rounds in cases),
        )


def _cost_at(rows: int, columns: int) -> tuple[float, float]:
    data = normal(rows, columns)
    return _cost(engines.boostjit, BINARY, data.X, data.y, engines.ROUNDS)


def scaling(options: argparse.Namespace) -> None:
    show_head("Ten times the data", ["From", "To", "Time", "Memory"])
    for shapes in [(10**6, 28), (10**7, 28)], [(50_000, 500), (50_000, 5000)]:
        before, after = (in_fresh_process(_cost_at, *shape) for shape in shapes)
        sizes = [f"{rows:,} × {columns:,}" for rows, columns in shapes]
        show_row(*sizes, after[0] / before[0], after[1] / before[1])
