"""The public `train`."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from boostjit.boosting.booster import Booster
from boostjit.boosting.callbacks import Callback
from boostjit.boosting.interrupts import InterruptGuard
from boostjit.boosting.loop import count_rounds, gather_callbacks, run_rounds
from boostjit.data.dataset import Dataset
from boostjit.forest.forest import Forest
from boostjit.gbdt.evaluation import Evaluator
from boostjit.params import Settings
from boostjit.progress.report import Progress


def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int | None = None,
    valid_sets: Sequence[Dataset] | Dataset | None = None,
    valid_names: Sequence[str] | str | None = None,
    feval: Any = None,
    init_model: Any = None,
    keep_training_booster: bool = False,
    callbacks: Iterable[Callback] | None = None,
    *,
    fobj: Callable[..., Any] | None = None,
) -> Booster:
    """Train a model.

    Args:
        params: LightGBM's or XGBoost's parameters. `params["objective"]` is a name, a decorated
            loss or a LightGBM-style function.
        train_set: The data to train on.
        num_boost_round: How many rounds to add; by default 100, or the preset's choice.
        valid_sets: Datasets to score after each round. They may include `train_set`.
        valid_names: Their names; by default "valid_0", "valid_1" and so on, or "training".
        feval: Further metrics: made with `@bj.metric` or `@bj.loss`, or LightGBM-style.
        init_model: A Booster, LightGBM's too, or a model file to go on from. It isn't changed.
        keep_training_booster: Keep the training state for `Booster.update`, and keep the rounds
            after the best one.
        callbacks: Functions to call around each round, such as `bj.early_stopping(30)`.
        fobj: Another way to give the objective.

    Example:
        >>> X, X_test, y, y_test = bj.datasets.split(*bj.datasets.load_breast_cancer())
        >>> model = bj.train({"objective": "binary"}, bj.Dataset(X, y))
        >>> bool(((model.predict(X_test) > 0.5) == y_test).mean() > 0.95)
        True
    """
    named_sets = name_sets(train_set, valid_sets, valid_names)
    progress = Progress(getattr(train_set, "_params", None), params)
    with InterruptGuard(init_model) as rescue, progress:
        model = Booster.__new__(Booster)._start(
            params, train_set, fobj, init_model, num_boost_round
        )
        model._valid_sets, trainer = named_sets, model._training()
        rescue.model = model
        with trainer.pool:
            settings, first = trainer.config.settings, model.current_iteration()
            rounds = range(first, first + count_rounds(settings, num_boost_round))
            evaluator = Evaluator(trainer, named_sets, feval)
            model._train_data_name = next(
                (n for n, s in named_sets.items() if s is train_set), None
            )
            advance = partial(model._advance, evaluator)
            gathered = gather_callbacks(callbacks, settings)
            results = run_rounds(model, model.params, rounds, advance, gathered, progress)
    label = train_set.get_label()
    if label is not None and (label != label[0]).any():
        warn_of_constant(trainer.forest, trainer.config.settings, len(label))
    model._finish(results, keep_training_booster)
    return model


def name_sets(train_set: Dataset, valid_sets: Any, valid_names: Any) -> dict[str, Dataset]:
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or ())
    if not all(isinstance(each, Dataset) for each in sets):
        raise TypeError(
            "valid_sets must be a list of Datasets, such as [bj.Dataset(X_valid, y_valid)]."
        )
    positions = name_positions([each is train_set for each in sets], valid_names)
    return {name: sets[at] for name, at in positions.items()}


def name_positions(are_training: list[bool], valid_names: Any) -> dict[str, int]:
    """Return the validation sets' positions by name."""
    names = [valid_names] if isinstance(valid_names, str) else list(valid_names or ())
    defaults = ["training" if same else f"valid_{at}" for at, same in enumerate(are_training)]
    names = (names + defaults[len(names) :])[: len(defaults)]
    if len(set(names)) < len(names):
        raise ValueError(f"Each validation set needs a name of its own, but they are {names}.")
    return {name: at for at, name in enumerate(names)}


def warn_of_constant(forest: Forest, settings: Settings, num_rows: int) -> None:
    is_constant = forest.trees and all(tree.num_leaves == 1 for tree in forest.trees)
    if is_constant and settings.verbosity >= 0:
        warnings.warn(
            f"No split was possible on these {num_rows} rows, so the model is a constant. Check "
            f"that features vary, or lower min_data_in_leaf ({settings.min_data_in_leaf}), "
            "min_sum_hessian_in_leaf or min_gain_to_split.",
            stacklevel=3,
        )
