"""The public `cv`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit._parallel.nested import NestedPool
from boostjit.boosting.booster import make_booster
from boostjit.boosting.callbacks import Callback, record_evaluation
from boostjit.boosting.conversion import read_init_model
from boostjit.boosting.cv_booster import CVBooster
from boostjit.boosting.folds import FoldRunner, capture
from boostjit.boosting.interrupts import InterruptGuard
from boostjit.boosting.rounds import collect_callbacks, need_only_results, run_rounds
from boostjit.boosting.session import TrainingSession
from boostjit.config import TrainConfig, parse_config
from boostjit.data.dataset import Dataset, contents_of, require_dataset
from boostjit.data.folds import Fold, make_folds
from boostjit.data.training_data import TrainingData
from boostjit.gbdt.evaluation import Result, collect_metrics
from boostjit.metrics.custom import ArrayMetric
from boostjit.params import merge_params
from boostjit.preset.budget import TimeBudget
from boostjit.preset.plan import Plan
from boostjit.progress.report import Progress


class CVResult(NamedTuple):
    """One metric on one set, over all folds: an item of `evaluation_result_list` in `cv`."""

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float

    def is_cv_result(self) -> bool:
        """Tell LightGBM's callbacks that there is a standard deviation."""
        return True


def cv(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int | None = None,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | list[str] | None = None,
    feval: Any = None,
    init_model: Any = None,
    fpreproc: Callable[..., tuple[Dataset, Dataset, dict[str, Any]]] | None = None,
    seed: int = 0,
    callbacks: Iterable[Callback] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
    *,
    fobj: Callable[..., Any] | None = None,
    return_predictions: bool = False,
    time: Any = None,
) -> dict[str, Any]:
    """Cross-validate. The folds advance together, so early stopping looks at their mean.

    Each fold is binned on its own training rows. The folds train side by side, on `num_threads`
    threads in all, unless there is an `fpreproc` or a LightGBM-style function.

    Parameters
    ----------
    params : dict
        The parameters, as in `train`.
    train_set : Dataset
        The data to split into folds.
    num_boost_round : int, default=None
        How many rounds to add. None means 100, or the preset's choice.
    folds : splitter, iterable of (train, test) or "time", default=None
        A scikit-learn splitter, or pairs of row positions. "time" tests each of `nfold` consecutive
        spans of `time` on a model of all the rows before it. None makes `nfold` ordinary folds.
    nfold : int, default=5
        How many folds to make. A Dataset's groups are kept whole.
    stratified : bool, default=True
        Give each fold its share of every class. Applies to classification only.
    shuffle : bool, default=True
        Assign rows to folds at random.
    metrics : str or list of str, default=None
        Built-in metrics, in place of `params["metric"]`.
    feval : callable or list of callable, default=None
        Further metrics, as in `train`.
    init_model : Booster, fitted estimator, str or path, default=None
        A model for every fold to continue from.
    fpreproc : callable, default=None
        Takes and returns a fold's `(train_set, test_set, params)`.
    seed : int, default=0
        The seed for shuffling.
    callbacks : list of callable, default=None
        Functions to call around each round. Their model is a `CVBooster`.
    eval_train_metric : bool, default=False
        Evaluate on each fold's training rows too.
    return_cvbooster : bool, default=False
        Add "cvbooster" to the result, which holds the folds' models.
    fobj : callable, default=None
        Another way to give the objective.
    return_predictions : bool, default=False
        Add "predictions" to the result: out of fold, and NaN for rows that no fold tests.
    time : str, list of str, or array-like of shape (rows,), default=None
        What orders the rows for `folds="time"`, which it implies: the name of a column of the table
        or of `extra`, several such as `["year", "month"]`, or the values. Rows of the same time
        are never divided between folds. None means the order of the rows.

    Returns
    -------
    dict
        Lists like "valid l2-mean" and "valid l2-stdv", with an item for each round up to the best.

    Examples
    --------
    >>> result = bj.cv({}, bj.Dataset(*bj.datasets.load_tips()), 10, return_predictions=True)
    >>> list(result)
    ['valid l2-mean', 'valid l2-stdv', 'predictions']
    """
    require_dataset(train_set, "train_set")
    params = merge_params(contents_of(train_set).params, params, {"metric": metrics})
    config = parse_config(params, fobj)
    if init_model is None and config.objective.has_output_per_class:
        params = merge_params({"num_class": _count_classes(config, train_set)}, params)
    label = train_set.get_label()
    is_stratified = stratified and label is not None and config.is_classification(label)
    strata = label if is_stratified else None
    all_folds = make_folds(
        train_set, folds, nfold, strata=strata, shuffle=shuffle, seed=seed, time=time
    )

    budget = TimeBudget(config.settings.time_budget, num_trainings=len(all_folds))

    def start_fold(index: int, plan: Plan | None) -> TrainingSession:
        fold = all_folds[index]
        parts = train_set.subset(fold.train), train_set.subset(fold.test), dict(params)
        train, test, fold_params = fpreproc(*parts) if fpreproc else parts
        session = TrainingSession.start(
            fold_params,
            train,
            fobj=fobj,
            init_state=init_state,
            num_boost_round=num_boost_round,
            plan=plan,
            budget=budget,
            pool=pool.inner_pools[index] if pool.size > 1 else None,
        )
        with session.require_trainer().pool:
            sets = {"train": train, "valid": test} if eval_train_metric else {"valid": test}
            session.validate_on(sets, feval)
        return session

    history: dict[str, dict[str, list[float]]] = {}
    all_callbacks = [record_evaluation(history), *collect_callbacks(callbacks, config.settings)]
    max_concurrent = len(all_folds) if _can_train_concurrently(config, feval, fpreproc) else 1
    pool = NestedPool(config.settings.thread_count, len(all_folds), max_concurrent)
    with (
        InterruptGuard(init_model) as guard,
        Progress(params) as progress,
        contextlib.ExitStack() as stack,
    ):
        init_state = read_init_model(init_model)
        stack.enter_context(pool)
        # The first fold compiles the user's functions, and the others follow its preset's plan.
        sessions = [start_fold(0, None)]
        plan = sessions[0].plan
        starts = [partial(start_fold, index, plan) for index in range(1, len(all_folds))]
        if pool.size > 1:
            sessions += [outcome.unwrap() for outcome in pool.map(capture, starts)]
        else:
            sessions += [start() for start in starts]
        for session in sessions:
            stack.enter_context(session.require_trainer().pool)

        model = CVBooster(map(make_booster, sessions))
        guard.keep(model, sessions)
        first_round = sessions[0].state.forest.num_rounds
        num_rounds = plan.rounds if plan else config.count_rounds(num_boost_round)
        may_run_ahead = need_only_results(all_callbacks) and not budget.is_limited
        runner = FoldRunner(sessions, pool, num_rounds, may_run_ahead=may_run_ahead)
        stack.callback(runner.drop_unreported)
        run_rounds(
            model,
            lambda: [_summarize(results) for results in zip(*runner.advance(), strict=True)],
            range(first_round, first_round + num_rounds),
            params=params,
            train_set_name="train",
            callbacks=all_callbacks,
            progress=progress,
            sessions=sessions,
        )

    num_kept = max(0, model.best_iteration - first_round) if model.best_iteration > 0 else None
    result: dict[str, Any] = {
        f"{dataset_name} {metric_name}": values[:num_kept]
        for dataset_name, by_metric in history.items()
        for metric_name, values in by_metric.items()
    }
    for booster in model.boosters:
        booster.best_iteration = max(0, model.best_iteration)
    if return_predictions:
        tests = [session.valid_sets["valid"] for session in sessions]
        result["predictions"] = _out_of_fold(model, tests, all_folds, train_set.num_data())
    if return_cvbooster:
        result["cvbooster"] = model
    for session in sessions:
        session.finish([])
    return result


def _count_classes(config: TrainConfig, dataset: Dataset) -> int:
    """Count the classes on all rows, since a fold's own may lack the last one."""
    return config.objective.count_outputs(TrainingData(dataset).targets, config.settings.num_class)


def _can_train_concurrently(config: TrainConfig, feval: Any, fpreproc: Any) -> bool:
    """Tell whether the folds may train side by side, each on its share of the threads.

    The user's plain Python may not expect calls from two threads, and a preset's members already
    train side by side.
    """
    has_python_metric = any(
        isinstance(each, ArrayMetric) for each in collect_metrics(config, feval)
    )
    runs_python = config.objective.is_lightgbm_style or has_python_metric or fpreproc is not None
    return not runs_python and not config.settings.preset


def _summarize(results: Sequence[Result]) -> CVResult:
    values = [each.metric_value for each in results]
    with np.errstate(invalid="ignore"):
        mean = float(np.mean(values))
        std = float(np.std(values))
    first = results[0]
    return CVResult(first.dataset_name, first.metric_name, mean, first.maximize, std)


def _out_of_fold(model: CVBooster, tests: list[Dataset], folds: list[Fold], num_rows: int) -> Array:
    """Return each row's prediction by the fold that tests it, or their mean if several do."""
    total = np.zeros((num_rows, model.boosters[0].num_model_per_iteration()))
    counts = np.zeros((num_rows, 1))
    for booster, test, fold in zip(model.boosters, tests, folds, strict=True):
        predictions = booster.predict(contents_of(test).table, init_score=test.get_init_score())
        np.add.at(total, fold.test, predictions.reshape(len(fold.test), -1))
        np.add.at(counts, fold.test, 1)
    mean = np.divide(total, counts, out=np.full_like(total, np.nan), where=counts > 0)
    return np.asarray(mean[:, 0] if mean.shape[1] == 1 else mean)
