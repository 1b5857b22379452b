"""The public `bj.dask.train`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cloudpickle
import distributed

from boostjit._errors import InputTypeError
from boostjit._warn import warn_once_each
from boostjit.boosting.booster import Booster, make_booster
from boostjit.boosting.callbacks import Callback
from boostjit.boosting.conversion import as_booster
from boostjit.boosting.interrupts import InterruptGuard
from boostjit.boosting.model import state_of
from boostjit.boosting.rounds import collect_callbacks, run_rounds, runs_before_round
from boostjit.boosting.session import TrainingSession
from boostjit.boosting.train import complete_names, warn_if_constant
from boostjit.config import parse_config
from boostjit.dask.job import Job, WorkerLostError
from boostjit.dask.limits import require_distributable
from boostjit.dask.partitions import Collections, to_partitions, validate_set
from boostjit.dask.remote_trainer import RemoteTrainer
from boostjit.dask.worker import JobSpec
from boostjit.gbdt.evaluation import collect_metrics
from boostjit.gbdt.kinds import as_init_forest
from boostjit.metrics.custom import list_functions
from boostjit.params import merge_params
from boostjit.progress.report import Progress

# Without a port of its own, Dask would take a fixed one even with the dashboard off.
_ON_LOOPBACK = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@warn_once_each  # the client and every worker may come upon the same cause
def train(
    client: Any,
    params: Mapping[str, Any],
    X: Any,
    y: Any,
    num_boost_round: int | None = None,
    valid_sets: Sequence[Any] | None = None,
    valid_names: Sequence[str] | str | None = None,
    feval: Any = None,
    init_model: Any = None,
    callbacks: Iterable[Callback] | None = None,
    *,
    weight: Any = None,
    group: Any = None,
    init_score: Any = None,
    extra: Any = None,
    feature_name: Any = "auto",
    categorical_feature: Any = "auto",
    group_id: Any = None,
) -> Booster:
    """Train on a Dask cluster. The rows stay on their workers.

    All per-row values are Dask collections, partitioned at the same rows as `X`.

    Parameters
    ----------
    client : distributed.Client or None
        The cluster. None means the current client, or else a `LocalCluster` for this call.
    params : dict
        The parameters, as in `bj.train`.
    X : Dask DataFrame or Dask array of shape (rows, features)
        The features. An array's chunks may be dense or sparse.
    y : Dask Series or Dask array
        The labels.
    num_boost_round : int, default=None
        How many rounds to add. None means 100.
    valid_sets : list, default=None
        The sets to evaluate after each round: pairs `(X, y)`, or dicts with those keys and any of
        "weight", "group", "group_id", "init_score" and "extra".
    valid_names : list of str, default=None
        Their names. None gives "valid_0", "valid_1" and so on, and "training" for the training set.
    feval : callable or list of callable, default=None
        Metrics besides `params["metric"]`, made with `@bj.metric` or `@bj.loss`.
    init_model : Booster, fitted estimator, str or path, default=None
        A model or a model file to continue training from. It isn't changed.
    callbacks : list of callable, default=None
        Functions to call around each round. They run on the client.
    weight : Dask Series or Dask array, default=None
        The rows' weights.
    group : Dask Series or Dask array, default=None
        Each of its partitions lists the sizes of the groups in that partition of `X`.
    init_score : Dask Series or Dask array, default=None
        An offset that is added to each row's raw score.
    extra : Dask DataFrame, or dict of Dask collections, default=None
        Per-row columns for the loss and the metrics, by name.
    feature_name : list of str or "auto", default="auto"
        The features' names, as in `bj.Dataset`.
    categorical_feature : list of str or int, or "auto", default="auto"
        The numeric columns that hold categories, as in `bj.Dataset`.
    group_id : Dask Series or Dask array, default=None
        Each row's group, in place of `group`. All rows of a group must be in one partition.

    Returns
    -------
    Booster
        An ordinary model, on the client.

    Raises
    ------
    WorkerLostError
        If a worker dies. Its `model` holds the rounds so far.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from distributed import Client
    >>> X, y = bj.datasets.load_tips()
    >>> here = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    >>> with Client(processes=False, **here) as client:
    ...     model = bj.dask.train(client, {}, dd.from_pandas(X, 3), dd.from_pandas(y, 3), 20)
    >>> model.model_to_string() == bj.train({}, bj.Dataset(X, y), 20).model_to_string()
    True
    """
    params = merge_params(params)
    functions = list_functions(feval)
    model = None if init_model is None else as_booster(init_model, "init_model", may_load=True)
    init_state = None if model is None else state_of(model)
    init_forest = None if init_state is None else init_state.select_rounds()
    config = parse_config(params)
    init_forest = init_forest and as_init_forest(init_forest, config.settings)
    num_rounds = config.count_rounds(num_boost_round)
    callbacks = collect_callbacks(callbacks, config.settings)
    train_set = validate_set(
        {
            "X": X,
            "y": y,
            "group": group,
            "group_id": group_id,
            "weight": weight,
            "init_score": init_score,
            "extra": extra,
        }
    )
    sets = _collect_sets(train_set, valid_sets, valid_names)
    metrics = collect_metrics(config, functions)
    require_distributable(config, metrics, init_forest, train_set, sets.validation_sets())
    dataset_options = {"feature_name": feature_name, "categorical_feature": categorical_feature}
    spec = _pickle(JobSpec(params, functions, dataset_options, sets.positions, init_forest))
    partitions = {title: to_partitions(collections) for title, collections in sets.by_title.items()}

    with (
        InterruptGuard(model) as guard,
        Progress(params) as progress,
        _open_job(client) as job,
        contextlib.ExitStack() as cleanup,
    ):
        try:
            job.start(partitions, spec)
            forest = job.receive()  # without trees
            job.relay_warnings(last_round=0)
            forest.trees += init_forest.trees if init_forest else []
            rounds_per_request = num_rounds if _workers_may_run_ahead(callbacks) else 1
            trainer = RemoteTrainer(job, config, forest, rounds_per_request)
            session = TrainingSession.for_trainer(trainer, params, init_state)
            cleanup.callback(session.release)
            session.evaluate_round = trainer.last_results
            session.train_set_name = sets.train_set_name()
            model = make_booster(session)
            guard.keep(model, [session])
            results = run_rounds(
                model,
                session.advance,
                session.next_rounds(num_boost_round),
                params=params,
                train_set_name=session.train_set_name,
                callbacks=callbacks,
                progress=progress,
                sessions=[session],
            )
            job.relay_warnings(trainer.rounds_received)
        except WorkerLostError as error:
            error.model = model
            raise
    warn_if_constant(forest, config.settings, job.num_rows)
    session.finish(results)
    return model


class _Sets(NamedTuple):
    """The distinct sets of a training. The first is the training set."""

    by_title: dict[str, Collections]  # the titles are for error messages
    positions: dict[str, int]  # for each validation set's name, its position in `by_title`

    def validation_sets(self) -> list[Collections]:
        sets = list(self.by_title.values())
        return [sets[position] for position in self.positions.values()]

    def train_set_name(self) -> str | None:
        return next((name for name, position in self.positions.items() if position == 0), None)


def _collect_sets(train_set: Collections, valid_sets: Any, valid_names: Any) -> _Sets:
    given = [validate_set(each) for each in valid_sets or ()]
    is_train_set = [all(each[key] is train_set.get(key) for key in each) for each in given]
    sets = _Sets({"the training set": train_set}, {})
    for index, name in enumerate(complete_names(valid_names, is_train_set)):
        if is_train_set[index]:
            sets.positions[name] = 0
        else:
            sets.positions[name] = len(sets.by_title)
            sets.by_title[f"the set {name!r}"] = given[index]
    return sets


def _pickle(spec: JobSpec) -> bytes:
    try:
        return bytes(cloudpickle.dumps(spec))
    except Exception as error:
        raise InputTypeError(
            f"The loss, the metrics and the parameters must be sent to the workers, but can't be "
            f"pickled ({error}). Let them refer only to numbers, arrays and functions."
        ) from error


@contextlib.contextmanager
def _open_job(client: Any) -> Iterator[Job]:
    """Open a job on `client`, on the current client, or on a temporary local cluster."""
    with contextlib.ExitStack() as stack:
        if client is None:
            try:
                client = distributed.get_client()
            except ValueError:
                client = stack.enter_context(distributed.Client(**_ON_LOOPBACK))
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise InputTypeError(
                "The first argument must be a distributed.Client without asynchronous=True, or "
                f"None, not {type(client).__name__}."
            )
        if not client.nthreads():
            raise RuntimeError("The cluster has no workers. Try client.wait_for_workers(1) first.")
        yield stack.enter_context(Job(client))


def _workers_may_run_ahead(callbacks: list[Callback]) -> bool:
    """Tell whether no callback can change a parameter, so that workers needn't wait for them."""
    return all(
        type(each).__module__.startswith("boostjit.") and not runs_before_round(each)
        for each in callbacks
    )
