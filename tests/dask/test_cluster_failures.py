"""Refusals, errors and deaths: each is prompt and clear, and leaves the workers clean."""

import math
import os
import signal
import threading
import time

import dask
import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
import tables
from clusters import UNEVEN, assert_same, place, spread, start_cluster
from distributed import Client

import boostjit as bj

pytestmark = pytest.mark.slow

FOREVER = 10**7  # rounds
X, y = tables.numbers(1200)


def leftovers(client):
    """Return the jobs, threads, listening sockets and tasks that each worker has."""

    def look(dask_worker):
        from boostjit.dask import mailbox

        threads = [each.name for each in threading.enumerate() if each.name.startswith("boostjit")]
        listening = [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        tasks = [key for key in dask_worker.state.tasks if str(key).startswith("boostjit")]
        return list(mailbox._open_mailboxes), threads, len(listening), tasks

    return client.run(look)


def assert_clean(client, before):
    deadline = time.monotonic() + 30  # the scheduler frees tasks in its own time
    while (now := leftovers(client)) != {k: before[k] for k in now} and time.monotonic() < deadline:
        time.sleep(0.05)
    assert now == {address: ([], [], before[address][2], []) for address in now}


def clean_state(client):
    return {address: ([], [], found[2], []) for address, found in leftovers(client).items()}


def array_style(preds, data):
    raise AssertionError("never called")


lock = threading.Lock()


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"preset": "accurate"}, {}, "can't run on a cluster"),
        ({"categorical_encoding": "auto"}, {}, "Target encoding"),
        ({"objective": array_style}, {}, "LightGBM-style objective"),
        ({}, {"feval": array_style}, "LightGBM-style feval"),
        ({"objective": "cox"}, {}, "`cox` works on groups"),
        ({"metric": "ndcg"}, {"valid_sets": [(da.ones((4, 2)), da.ones(4))]}, "`ndcg` works on"),
        ({"num_leafs": 3}, {}, "Did you mean"),
        ({"objective": bj.loss(lambda y, raw, held=lock: y - raw)}, {}, "can't be pickled"),
        ({}, {"weight": np.ones(4)}, "weight must be a Dask array"),
        ({}, {"weight": da.ones(5, chunks=2)}, "1 partitions, but weight has 3"),
        ({}, {"valid_sets": [bj.Dataset(X, y)]}, "list of pairs"),
        ({}, {}, "must be a distributed.Client"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_come_before_the_cluster_is_touched(params, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.dask.train("no client", params, da.ones((4, 2)), da.ones(4), **options)


def with_value(values, row, value):
    changed = np.array(values, float)
    changed[row] = value
    return changed


@pytest.mark.parametrize(
    ("params", "rows", "message"),
    [
        ({}, {"y": with_value(y, 607, np.nan)}, "partition 1 of the training set: .* NaN in row 7"),
        ({}, {"y": y[:-2]}, "In partition 0 .* one value for each row"),
        ({}, {"weight": 0 * y}, "no row of positive weight"),
        ({"objective": "binary"}, {"y": with_value(y > 0, 700, 2)}, "0 or 1, but row 100 has 2"),
        (
            {"objective": "binary"},
            {"y": (y > 0) * np.repeat([1, 2], 600) - np.repeat([0, 1], 600)},
            "some are -1",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_rows(client, params, rows, message):
    before = clean_state(client)
    with pytest.raises(ValueError, match=message):
        bj.dask.train(client, params, **spread(client, {"X": X, "y": y} | rows, (0.5,)))
    assert_clean(client, before)


def test_an_error_in_loading_a_partition_is_raised_as_it_is(client):
    broken = da.from_delayed(dask.delayed(np.ones)((-4, 2)), (4, 2), float)
    with pytest.raises(ValueError, match="negative dimensions"):
        bj.dask.train(client, {}, broken, da.ones(4))


@pytest.mark.parametrize("homes", [[0, 0], [0, 1]])
def test_partitions_that_disagree(client, homes):
    labels = spread(client, y, (0.5,))
    ordered = [
        pd.DataFrame({"c": pd.Categorical(["a"] * 600, each, True)})
        for each in (["a", "b"], ["b", "a"])
    ]
    with pytest.raises(ValueError, match="order is unknown"):
        bj.dask.train(client, {}, place(client, ordered, homes), labels)
    with pytest.raises(ValueError, match="differ in their columns"):
        bj.dask.train(client, {}, place(client, [X[:600], X[600:, 1:]], homes), labels)


def test_the_worker_with_the_bad_gradient_is_the_one_that_is_heard(client):
    broken = bj.objective(lambda y, raw: (math.nan if y == 77 else raw - y, 1.0))
    placed = spread(client, {"X": X, "y": with_value(y, 1000, 77)}, (1 / 3, 2 / 3))
    with pytest.raises(ValueError, match=r"gradient of nan .* row 200 \(label 77") as caught:
        bj.dask.train(client, {"objective": broken}, **placed)
    assert sorted(client.nthreads())[2] in caught.value.__notes__[0]


def test_an_interrupt_keeps_the_rounds_and_stops_the_workers(client):
    def press_ctrl_c(env):
        with pytest.raises(AttributeError, match="no rows to update or evaluate"):
            env.model.eval_train()
        if env.iteration == 2:
            raise KeyboardInterrupt

    before, placed = clean_state(client), spread(client, {"X": X, "y": y}, UNEVEN)
    with pytest.raises(KeyboardInterrupt):
        bj.dask.train(client, {}, num_boost_round=FOREVER, callbacks=[press_ctrl_c], **placed)
    assert_same(bj.last_interrupted(), bj.train({}, bj.Dataset(X, y), 3))
    assert_clean(client, before)


def test_two_trainings_at_once_on_one_thread_workers(client):
    placed, models = spread(client, {"X": X, "y": y}, UNEVEN), {}

    def run(leaves):
        models[leaves] = bj.dask.train(client, {"num_leaves": leaves}, num_boost_round=20, **placed)

    threads = [threading.Thread(target=run, args=(leaves,)) for leaves in (4, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert dask.config.get("scheduler", None) is None
    for leaves in (4, 5):
        assert_same(models[leaves], bj.train({"num_leaves": leaves}, bj.Dataset(X, y), 20))


def test_a_job_ends_with_its_client(client):
    before = clean_state(client)
    with Client(client.scheduler.address, set_as_default=False) as other:
        placed = spread(other, {"X": X, "y": y}, UNEVEN)
        with pytest.raises(bj.dask.WorkerLostError):
            bj.dask.train(other, {}, callbacks=[lambda env: other.close()], **placed)
    assert_clean(client, before)


class Kill:
    """Kills a worker of the test's own cluster after the third round."""

    def __init__(self, client, rank):
        self.address, self.pid = sorted(client.run(os.getpid).items())[rank]

    def __call__(self, env):
        if env.iteration == 2:
            os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def replace_dead_worker(client):
    """Wait for its nanny to start another. Now and then Dask's doesn't, so then add one."""
    try:
        client.wait_for_workers(3, timeout=30)
    except TimeoutError:
        client.cluster.scale(len(client.cluster.workers) + 1)
        client.wait_for_workers(3, timeout=60)


@pytest.mark.parametrize(("rank", "runs_ahead"), [(1, True), (0, True), (0, False), (2, False)])
def test_a_workers_death_ends_training_and_keeps_the_trees(client, monkeypatch, rank, runs_ahead):
    monkeypatch.setattr(
        "boostjit.dask.training._workers_may_run_ahead", lambda callbacks: runs_ahead
    )
    params, before, kill = {"subsample": 0.7}, clean_state(client), Kill(client, rank)
    placed = spread(client, {"X": X, "y": y}, UNEVEN)
    with pytest.raises(bj.dask.WorkerLostError, match=r"init_model=error\.model") as caught:
        bj.dask.train(client, params, num_boost_round=FOREVER, callbacks=[kill], **placed)
    saved = caught.value.model
    assert saved.current_iteration() >= 3
    while kill.address in client.nthreads():
        time.sleep(0.05)
    replace_dead_worker(client)
    assert_clean(client, clean_state(client) | before)

    placed = spread(client, {"X": X, "y": y}, UNEVEN)
    model = bj.dask.train(client, params, num_boost_round=2, init_model=saved, **placed)
    assert_same(model, bj.train(params, bj.Dataset(X, y), saved.current_iteration() + 2))


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs a way to freeze a process")
def test_a_silent_worker_is_given_up_with_the_scheduler():
    with start_cluster(2) as client:
        address, pid = max(client.run(os.getpid).items())

        def freeze(env):
            if env.iteration == 2:
                os.kill(pid, signal.SIGSTOP)
                client.sync(client.cluster.scheduler.remove_worker, address, stimulus_id="silent")

        try:
            with pytest.raises(bj.dask.WorkerLostError, match=address) as caught:
                bj.dask.train(
                    client, {}, callbacks=[freeze], **spread(client, {"X": X, "y": y}, UNEVEN)
                )
        finally:
            os.kill(pid, signal.SIGKILL)
        assert caught.value.model.current_iteration() == 3
