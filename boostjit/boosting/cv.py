"""The public `cv`."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from boostjit._jit import Array
from boostjit.boosting.booster import Booster
from boostjit.boosting.callbacks import Callback, record_evaluation
from boostjit.boosting.interrupts import InterruptGuard
from boostjit.boosting.loop import count_rounds, gather_callbacks, run_rounds
from boostjit.config import TrainConfig, parse_config
from boostjit.data.dataset import Dataset
from boostjit.data.folds import Fold, is_classification, make_folds
from boostjit.gbdt.evaluation import Evaluator, Result
from boostjit.objectives.objective import Objective
from boostjit.params import merge_params
from boostjit.progress.report import Progress


class CVResult(NamedTuple):
    """An item of `CallbackEnv.evaluation_result_list` in `cv`."""

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float


class CVBooster:
    """The models of all folds. Calling a method of `Booster` on it returns a list of results.

    >>> X, y = bj.datasets.load_tips()
    >>> folds = bj.cv({}, bj.Dataset(X, y), 5, nfold=3, return_cvbooster=True)["cvbooster"]
    >>> len(folds.boosters), len(folds.predict(X))
    (3, 3)
    """

    def __init__(self, boosters: Iterable[Booster] = ()) -> None:
        self.boosters, self.best_iteration = list(boosters), -1
        self._train_data_name = "train"
        self._callback_state: dict[int, Any] = {}

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_") or not callable(getattr(Booster, name, None)):
            raise AttributeError(f"CVBooster has no {name!r}; each of its `boosters` may.")
        if name in ("save_model", "to_lightgbm", "model_from_string"):  # one file for all folds
            raise AttributeError(f"Call {name} on each of the `boosters`, or pickle them together.")
        return lambda *args, **keywords: [
            getattr(model, name)(*args, **keywords) for model in self.boosters
        ]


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
) -> dict[str, Any]:
    """Cross-validate. The folds advance together, so early stopping watches their mean.

    Arguments that `train` also has mean the same. Each fold is binned on its own training rows.

    Args:
        folds: A scikit-learn splitter, pairs of (train, test) row positions, or "time" to test
            each of `nfold` stretches of rows on a model of all the rows before it.
        nfold: How many folds to make. A Dataset's groups are kept whole.
        stratified: Give each fold its share of every class. Applies to classification only.
        shuffle: Assign rows at random, from `seed`.
        metrics: Overrides `params["metric"]`.
        fpreproc: Takes and returns a fold's `(train_set, test_set, params)`.
        eval_train_metric: Score the training rows too.
        return_cvbooster: Add "cvbooster", which holds the folds' models.
        return_predictions: Add "predictions", out of fold; NaN for rows that no fold tests.

    Returns:
        Lists like "valid l2-mean" and "valid l2-stdv", with an item for each round up to the best.

    Example:
        >>> result = bj.cv({}, bj.Dataset(*bj.datasets.load_tips()), 10, return_predictions=True)
        >>> list(result)
        ['valid l2-mean', 'valid l2-stdv', 'predictions']
    """
    if not isinstance(train_set, Dataset):
        raise TypeError(f"train_set must be a bj.Dataset(X, y), not {type(train_set).__name__}.")
    params = merge_params(train_set._params, params, {"metric": metrics})
    config, label = parse_config(params, fobj), train_set.get_label()
    if init_model is None:
        params = merge_params({"num_class": _count_classes(config, train_set)}, params)
    stratify = stratified and label is not None and is_classification(config, label)
    rows = make_folds(train_set, folds, nfold, label if stratify else None, shuffle, seed)

    models, record = CVBooster(), {}  # type: ignore[var-annotated]
    with (
        InterruptGuard(init_model) as rescue,
        Progress(params) as progress,
        contextlib.ExitStack() as pools,
    ):
        evaluators, plan = [], None
        for fold in rows:
            parts = train_set.subset(fold[0]), train_set.subset(fold[1]), dict(params)
            train, test, own_params = fpreproc(*parts) if fpreproc else parts
            model = Booster.__new__(Booster)._start(
                own_params, train, fobj, init_model, num_boost_round, plan
            )
            # Folds advance together, so a preset's plan for the first serves them all.
            plan = model._plan._replace(start=None) if model._plan else None
            model._valid_sets = ({"train": train} if eval_train_metric else {}) | {"valid": test}
            pools.enter_context(model._training().pool)
            evaluators.append(Evaluator(model._training(), model._valid_sets, feval))
            models.boosters.append(model)
        rescue.model = models

        def advance() -> list[Any]:
            by_fold = [
                model._advance(evaluator)
                for model, evaluator in zip(models.boosters, evaluators, strict=True)
            ]
            return [_summarize(results) for results in zip(*by_fold, strict=True)]

        first = models.boosters[0].current_iteration()
        count = plan.rounds if plan else count_rounds(config.settings, num_boost_round)
        rounds = range(first, first + count)
        gathered = [record_evaluation(record), *gather_callbacks(callbacks, config.settings)]
        run_rounds(models, params, rounds, advance, gathered, progress)

    kept = max(0, models.best_iteration - first) if models.best_iteration > 0 else None
    result: dict[str, Any] = {
        f"{name} {key}": values[:kept] for name in record for key, values in record[name].items()
    }
    for model in models.boosters:
        model.best_iteration = max(0, models.best_iteration)
    if return_predictions:
        result["predictions"] = _out_of_fold(models.boosters, rows, train_set.num_data())
    if return_cvbooster:
        result["cvbooster"] = models
    for model in models.boosters:
        model._finish([], keep_training=False)
    return result


def _count_classes(config: TrainConfig, data: Dataset) -> int | None:
    """Count them on all rows, since a fold's own may lack the last class."""
    objective = config.objective
    if isinstance(objective, Objective) and objective.outputs == "classes":
        return objective._count_outputs(data._weighted_targets(), config.settings.num_class)
    return None


def _summarize(results: tuple[Result, ...]) -> CVResult:
    values, first = [each.metric_value for each in results], results[0]
    with np.errstate(invalid="ignore"):
        mean, spread = float(np.mean(values)), float(np.std(values))
    return CVResult(first.dataset_name, first.metric_name, mean, first.maximize, spread)


def _out_of_fold(models: list[Booster], folds: list[Fold], num_rows: int) -> Array:
    """A row that several folds test gets their mean."""
    total = np.zeros((num_rows, models[0].num_model_per_iteration()))
    times = np.zeros((num_rows, 1))
    for model, (_, rows) in zip(models, folds, strict=True):
        test = model._valid_sets["valid"]
        predictions = model.predict(test._table, init_score=test.get_init_score())
        np.add.at(total, rows, predictions.reshape(len(rows), -1))
        np.add.at(times, rows, 1)
    mean = np.divide(total, times, out=np.full_like(total, np.nan), where=times > 0)
    return np.asarray(mean[:, 0] if mean.shape[1] == 1 else mean)
