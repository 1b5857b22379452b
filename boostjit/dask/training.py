"""The public `bj.dask.train`."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import cloudpickle
import distributed

from boostjit.boosting.booster import Booster, as_booster
from boostjit.boosting.callbacks import Callback
from boostjit.boosting.interrupts import InterruptGuard
from boostjit.boosting.loop import count_rounds, gather_callbacks, run_rounds
from boostjit.boosting.train import name_positions, warn_of_constant
from boostjit.config import parse_config
from boostjit.dask.job import Job, WorkerLostError
from boostjit.dask.limits import require_distributable
from boostjit.dask.partitions import Collections, cut, read_set
from boostjit.dask.worker import BoostRequest, JobSpec, Report
from boostjit.forest.forest import Forest
from boostjit.gbdt.evaluation import Result, as_functions
from boostjit.params import Settings, change_settings, merge_params
from boostjit.progress.report import Progress

# Without a port of its own, Dask would take a fixed one even with the dashboard off.
_ON_LOOPBACK = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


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
) -> Booster:
    """Train on rows that stay on their workers, and return an ordinary `Booster`.

    Arguments that aren't listed are those of `bj.train` and `bj.Dataset`. Per-row values are Dask
    collections, cut at the same rows as `X`. Callbacks run on the client.

    Args:
        client: A `distributed.Client`. None means the current one, or else a `LocalCluster` for
            the length of this call.
        X: A Dask DataFrame, or a Dask array with dense or sparse chunks.
        valid_sets: Pairs `(X, y)`, or dicts with those keys and any of "weight", "group",
            "init_score" and "extra".
        group: Each of its partitions lists the sizes of the groups in that partition of `X`.

    Raises:
        WorkerLostError: If a worker dies. Its `model` holds the rounds so far.

    Example:
        >>> import dask.dataframe as dd
        >>> from distributed import Client
        >>> X, y = bj.datasets.load_tips()
        >>> here = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        >>> with Client(processes=False, **here) as client:
        ...     model = bj.dask.train(client, {}, dd.from_pandas(X, 3), dd.from_pandas(y, 3), 20)
        >>> model.model_to_string() == bj.train({}, bj.Dataset(X, y), 20).model_to_string()
        True
    """
    params, functions, init_model = (
        merge_params(params),
        as_functions(feval),
        as_booster(init_model),
    )
    config = parse_config(params)
    count = count_rounds(config.settings, num_boost_round)
    gathered = gather_callbacks(callbacks, config.settings)
    rows = dict(X=X, y=y, weight=weight, group=group, init_score=init_score, extra=extra)  # noqa: C408
    sets, positions = _collect_sets(read_set(rows), valid_sets, valid_names)
    init_forest = None if init_model is None else init_model._rounds(0, None)
    require_distributable(config, functions, init_forest, list(sets.values()), positions.values())
    options = {"feature_name": feature_name, "categorical_feature": categorical_feature}
    spec = _pack(JobSpec(params, functions, options, positions, init_forest))
    partitions = {title: cut(collections) for title, collections in sets.items()}

    model = init_model
    with (
        InterruptGuard(init_model) as rescue,
        Progress(params) as progress,
        _session(client) as job,
    ):
        try:
            job.start(partitions, spec)
            forest: Forest = job.receive()
            forest.trees += init_forest.trees if init_forest else []
            rescue.model = model = Booster._of(forest, params)
            first = model.current_iteration()
            model._history = init_model._history_until(first) if init_model else {}
            model._train_data_name = next((n for n, at in positions.items() if at == 0), None)
            remote = _Remote(job, model, config.settings, count if _only_watch(gathered) else 1)
            model._trainer = remote  # type: ignore[assignment]
            rounds = range(first, first + count)
            results = run_rounds(model, params, rounds, remote.advance, gathered, progress)
        except WorkerLostError as error:
            error.model = model
            raise
        finally:
            if rescue.model is not None:
                rescue.model.free_dataset()
    warn_of_constant(forest, config.settings, job.num_rows)
    model._finish(results, keep_training=False)
    return model


def _collect_sets(
    training: Collections, valid_sets: Any, valid_names: Any
) -> tuple[dict[str, Collections], dict[str, int]]:
    """Return the distinct sets by title, and each validation set's position among them by name."""
    given = [read_set(each) for each in valid_sets or ()]
    are_training = [all(each[key] is training.get(key) for key in each) for each in given]
    sets, positions = {"the training set": training}, {}
    for name, at in name_positions(are_training, valid_names).items():
        positions[name] = 0 if are_training[at] else len(sets)
        if not are_training[at]:
            sets[f"the set {name!r}"] = given[at]
    return sets, positions


def _pack(spec: JobSpec) -> bytes:
    try:
        return bytes(cloudpickle.dumps(spec))
    except Exception as error:
        raise TypeError(
            f"The loss, the metrics and the parameters must travel to the workers, but can't be "
            f"pickled ({error}). Let them refer only to numbers, arrays and functions."
        ) from error


@contextlib.contextmanager
def _session(client: Any) -> Iterator[Job]:
    with contextlib.ExitStack() as stack:
        if client is None:
            try:
                client = distributed.get_client()
            except ValueError:
                client = stack.enter_context(distributed.Client(**_ON_LOOPBACK))
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise TypeError(
                "The first argument must be a distributed.Client without asynchronous=True, or "
                f"None, not {type(client).__name__}."
            )
        if not client.nthreads():
            raise RuntimeError("The cluster has no workers. Try client.wait_for_workers(1) first.")
        yield stack.enter_context(Job(client))


def _only_watch(callbacks: list[Callback]) -> bool:
    """Tell whether no callback can change a parameter, so that workers needn't wait for them."""
    return all(
        type(each).__module__.startswith("boostjit.")
        and not getattr(each, "before_iteration", False)
        for each in callbacks
    )


class _Remote:
    """Stands in for the model's `Trainer`. It orders `stride` rounds at a time."""

    def __init__(self, job: Job, model: Booster, settings: Settings, stride: int) -> None:
        self._job, self._model, self._settings, self._stride = job, model, settings, stride
        self._changes: list[dict[str, Any]] = []
        self._rounds_ordered = 0
        self.last_report: Report | None = None

    def reset(self, params: Mapping[str, Any]) -> None:
        self._settings = change_settings(self._settings, params)
        self._changes.append(dict(params))

    def advance(self) -> list[Result]:
        self._model._require_trainer(self)
        if not self._rounds_ordered:
            self._job.send(BoostRequest(self._changes, self._stride))
            self._changes, self._rounds_ordered = [], self._stride
        self.last_report = report = self._job.receive()
        self._rounds_ordered -= 1
        self._model._forest.trees += report.trees
        return self._model._record(report.results)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            "On a cluster, a callback's model has no rows to update or evaluate on. Pass "
            "valid_sets=, and read env.evaluation_result_list."
        )
