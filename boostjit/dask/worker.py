"""What each worker runs: an ordinary `Trainer` on its own rows. Rank 0 speaks for all."""

import contextlib
import pickle
import traceback
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from distributed import get_worker, secede

from boostjit._jit.compiling import Abandoned, waiter
from boostjit._parallel import Communicator, ThreadPool
from boostjit.config import TrainConfig, parse_config
from boostjit.dask import shard
from boostjit.dask.communicator import ClusterCommunicator
from boostjit.dask.mailbox import Mailbox
from boostjit.dask.mesh import Mesh
from boostjit.dask.partitions import Partition
from boostjit.dask.scoring import ClusterEvaluator
from boostjit.data.dataset import Dataset
from boostjit.forest.forest import Forest
from boostjit.gbdt.evaluation import Result
from boostjit.gbdt.trainer import Trainer
from boostjit.objectives import catalog
from boostjit.tree.tree import Tree


class JobSpec(NamedTuple):
    """What all workers are told."""

    params: dict[str, Any]
    functions: list[Any]  # feval
    dataset_options: dict[str, Any]
    valid_sets: dict[str, int]  # each name's position among the sets; the training set is first
    init_forest: Forest | None


class BoostRequest(NamedTuple):
    changes: list[dict[str, Any]]  # of parameters, before the rounds
    rounds: int


class Report(NamedTuple):
    """On one round. The traffic is that of rank 0 with the other workers, since the job began."""

    trees: list[Tree]
    results: list[Result]
    bytes_sent: int
    round_trips: int


class Failed:
    """The letter that stands for an error, on this worker or on another."""


def serve(
    job: str, rank: int, own_rows: list[range], num_rows: int, sets: list[list[Partition]]
) -> None:
    """The task. It ends only when it is stopped, so that the client gets all its letters."""
    worker = get_worker()
    with Mailbox(job, worker) as mailbox, contextlib.suppress(Abandoned):
        secede()  # or two jobs could each hold a thread that the other is waiting for
        waiter.on_wait = mailbox.check
        try:
            with Mesh(worker, job, rank, mailbox.is_stopped) as mesh:
                mailbox.send(mesh.listen())
                addresses, spec = mailbox.receive()
                mesh.connect(addresses)
                comm = ClusterCommunicator(mesh, own_rows, num_rows)
                _train(pickle.loads(spec), sets, worker.state.nthreads, comm, mesh, mailbox)
        except Exception as error:
            mailbox.failure = _pack(error, worker.address)
            mailbox.send(Failed())
        while True:
            mailbox.receive()


def _train(
    spec: JobSpec,
    sets: list[list[Partition]],
    threads: int,
    comm: Communicator,
    mesh: Mesh,
    mailbox: Mailbox,
) -> None:
    config = parse_config(spec.params)
    data = shard.join(sets[0], spec.dataset_options)
    shard.align(data, comm)
    _require_one_negative_label(config, data, comm)
    shards = [data, *(shard.join(each, {}) if each else None for each in sets[1:])]
    with ThreadPool(
        config.settings.num_threads if config.settings.num_threads > 0 else threads, comm
    ) as pool:
        trainer = Trainer(config, data, spec.init_forest, pool)
        valid_sets = {name: shards[position] for name, position in spec.valid_sets.items()}
        evaluator, forest = ClusterEvaluator(trainer, valid_sets, spec.functions), trainer.forest
        if comm.rank == 0:
            mailbox.send(replace(forest, trees=[]))
        while True:
            order = comm.allgather(mailbox.receive() if comm.rank == 0 else None)[0]
            assert order is not None
            for change in order.changes:
                trainer.reset(change)
            for _ in range(order.rounds):
                mailbox.check()
                trainer.boost()
                results, trees = evaluator.evaluate(), forest.trees[-forest.num_outputs :]
                if comm.rank == 0:
                    mailbox.send(Report(trees, results, mesh.bytes_sent, mesh.round_trips))


def _require_one_negative_label(config: TrainConfig, data: Dataset, comm: Communicator) -> None:
    """It may be 0 or −1, and a worker that sees only one of them can't tell that both occur."""
    builtin, label = catalog.builtin_of(config.objective), data._weighted_targets().label
    if builtin and builtin.labels is catalog.BINARY and label is not None:
        seen = np.any(comm.allgather([(label == 0).any(), (label == -1).any()]), axis=0)
        if seen.all():
            raise ValueError(
                f"{builtin.objective.name!r} needs labels that are {builtin.labels.description}, "
                "but some are -1. Recode the labels, or choose another objective."
            )


def _pack(error: Exception, address: str) -> bytes:
    error.add_note(f"This happened on the worker {address}. Row numbers count its own rows only.")
    if not isinstance(error, ValueError | TypeError | ConnectionError):  # those explain themselves
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
    try:
        packed = cloudpickle.dumps(error)
        pickle.loads(packed)
    except Exception:
        packed = pickle.dumps(RuntimeError("".join(traceback.format_exception(error))))
    return bytes(packed)
