"""Print the tables of docs/dask.md. Run it on an otherwise idle machine."""

import argparse
import math
import warnings
from functools import partial
from typing import Any

import dask.array as da
import engines
import numpy as np
from distributed import Client, futures_of, wait
from measuring import in_fresh_process, median_seconds, peak_megabytes, print_header, print_row
from workloads import BINARY, WORKLOADS, normal

import boostjit as bj

QUIET = {"verbose": -1}
LATENCY, BYTES_PER_SECOND = 1e-3, 1.25e9  # for the estimate: 1 ms and 10 Gbit/s


def two_workers() -> Client:
    return Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


def scatter_halves(client: Client, *arrays: np.ndarray) -> list[Any]:
    """Return Dask arrays that have one half in each worker's memory."""
    placed = []
    for array in arrays:
        halves = [
            da.from_delayed(
                client.scatter(half, workers=[worker], hash=False), half.shape, half.dtype
            )
            for half, worker in zip(
                np.array_split(array, 2), sorted(client.nthreads()), strict=True
            )
        ]
        placed.append(client.persist(da.concatenate(halves)))
    wait(futures_of(placed))
    return placed


def boostjit_on_cluster(client: Client, X: Any, y: Any, rounds: int) -> engines.Predict:
    return bj.dask.train(client, BINARY | QUIET, X, y, rounds).predict


def lightgbm_on_cluster(client: Client, X: Any, y: Any, rounds: int) -> engines.Predict:
    from lightgbm.dask import DaskLGBMClassifier

    with warnings.catch_warnings(action="ignore"):
        model = DaskLGBMClassifier(client=client, n_estimators=rounds, **QUIET).fit(X, y)
    return model.booster_.predict


def times(options: argparse.Namespace) -> None:
    data = normal(options.rows, 28)
    with two_workers() as client:
        X, y = scatter_halves(client, data.X, data.y)
        runs = {
            "boostjit, 2 workers": partial(boostjit_on_cluster, client, X, y),
            "lightgbm.dask, 2 workers": partial(lightgbm_on_cluster, client, X, y),
            "boostjit, 2 threads": partial(engines.boostjit, BINARY, data.X, data.y),
        }
        jobs = {name: partial(run, options.rounds) for name, run in runs.items()}
        predictions = {name: job()(data.X_test) for name, job in jobs.items()}  # also compiles
        seconds = median_seconds(jobs, options.repeats)
    print_header(
        f"Time, {options.rows:,} rows", ["Engine", "Seconds", "÷ 2 threads", "Held-out loss"]
    )
    for name, each in predictions.items():
        loss = engines.held_out_loss("binary", each, data.y_test)
        print_row(
            name, seconds[name], seconds[name] / seconds["boostjit, 2 threads"], f"{loss:.5f}"
        )
    ours, _, alone = predictions.values()
    print(f"\nThe cluster's predictions equal one machine's: {np.array_equal(ours, alone)}")


def _traffic_per_tree(client: Client, params: dict[str, Any], X: Any, y: Any, rounds: int) -> Any:
    """Return the bytes that a worker sends and its round trips, as means per tree from round 2."""
    counts = []

    def record_traffic(env: Any) -> None:
        report = env.model._session.trainer.last_report
        counts.append((report.bytes_sent, report.round_trips))

    bj.dask.train(client, params | QUIET, X, y, rounds, callbacks=[record_traffic])
    return np.diff(counts, axis=0).mean(axis=0)


def _estimate_milliseconds(size: float, trips: float, workers: int) -> float:
    """Return the communication time per tree, if every allreduce uses recursive doubling."""
    return 1e3 * math.log2(workers) * (trips * LATENCY + size / BYTES_PER_SECOND)


def traffic(options: argparse.Namespace) -> None:
    data = normal(options.rows, 28)
    columns = ["Trees", "Round trips", "MB sent", "16 workers, ms", "64 workers, ms"]
    print_header("Traffic per tree", columns)
    with two_workers() as client:
        X, y = scatter_halves(client, data.X, data.y)
        for name in ("tall", "goss", "deep", "level-wise"):
            size, trips = _traffic_per_tree(client, WORKLOADS[name][1], X, y, options.rounds)
            print_row(
                name,
                trips,
                size / 1e6,
                *(f"{_estimate_milliseconds(size, trips, n):.0f}" for n in (16, 64)),
            )


def _client_megabytes(address: str, rows: int) -> float:
    """Return the client's rise in memory during training, on data that the workers generate."""
    with Client(address) as client:
        X = da.random.default_rng(0).standard_normal((rows, 28), chunks=(rows // 8, 28))
        X, y = client.persist([X.astype(np.float32), X[:, 0] * X[:, 1] > X[:, 2]])
        wait([X, y])
        boostjit_on_cluster(client, X.blocks[0], y.blocks[0], 1)  # loads the modules
        return peak_megabytes(partial(boostjit_on_cluster, client, X, y, 10))


def memory(options: argparse.Namespace) -> None:
    print_header("The client's memory", ["Rows", "Data, MB", "Rise during training, MB"])
    with two_workers() as client:
        for rows in (options.rows // 4, options.rows, options.rows * 4):
            rise = in_fresh_process(_client_megabytes, client.scheduler.address, rows)
            print_row(f"{rows:,}", rows * 28 * 4 // 10**6, f"{rise:.1f}")


if __name__ == "__main__":
    sections = {section.__name__: section for section in (times, traffic, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=engines.ROUNDS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for chosen in arguments.sections:
        sections[chosen](arguments)
