"""The public `train`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from boostjit._errors import InputError, InputTypeError
from boostjit._warn import warn
from boostjit.boosting.booster import Booster, make_booster
from boostjit.boosting.callbacks import Callback, save_checkpoints
from boostjit.boosting.conversion import read_init_model
from boostjit.boosting.interrupts import InterruptGuard
from boostjit.boosting.rounds import collect_callbacks, need_only_results, run_rounds
from boostjit.boosting.session import TrainingSession
from boostjit.boosting.unlabeled import with_placeholder_labels
from boostjit.data.dataset import Dataset, contents_of, require_dataset
from boostjit.forest.forest import Forest
from boostjit.gbdt.trainer import Trainer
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

    Parameters
    ----------
    params : dict
        LightGBM's or XGBoost's parameters. `params["objective"]` is a name, a decorated loss or a
        LightGBM-style function.
    train_set : Dataset
        The data to train on.
    num_boost_round : int, default=None
        How many rounds to add. None means 100, or the preset's choice. `params["num_iterations"]`
        overrides it.
    valid_sets : list of Dataset, default=None
        The sets to evaluate after each round. They may include `train_set`.
    valid_names : list of str, default=None
        Their names. None gives "valid_0", "valid_1" and so on, and "training" for `train_set`.
    feval : callable or list of callable, default=None
        Metrics besides `params["metric"]`: made with `@bj.metric` or `@bj.loss`, or LightGBM-style
        functions of `(preds, data)` that return `(name, value, higher_is_better)`.
    init_model : Booster, fitted estimator, str or path, default=None
        A model or a model file to continue training from, LightGBM's too. It isn't changed.
    keep_training_booster : bool, default=False
        Keep the training data for `Booster.update`, and keep the rounds after the best one.
    callbacks : list of callable, default=None
        Functions to call around each round, such as `bj.early_stopping(30)`.
    fobj : callable, default=None
        Another way to give the objective.

    Returns
    -------
    Booster
        The trained model.

    Examples
    --------
    >>> X, X_test, y, y_test = bj.datasets.split(*bj.datasets.load_breast_cancer())
    >>> model = bj.train({"objective": "binary"}, bj.Dataset(X, y))
    >>> bool(((model.predict(X_test) > 0.5) == y_test).mean() > 0.95)
    True
    """
    named_sets = name_sets(train_set, valid_sets, valid_names)
    require_dataset(train_set, "train_set")
    train_set, named_sets = with_placeholder_labels(params, fobj, train_set, named_sets)
    progress = Progress(contents_of(train_set).params, params)
    with InterruptGuard(init_model) as guard, progress:
        session = TrainingSession.start(
            params,
            train_set,
            fobj=fobj,
            init_state=read_init_model(init_model),
            num_boost_round=num_boost_round,
        )
        trainer = session.require_trainer()
        model = make_booster(session)
        guard.keep(model, [session])
        with trainer.pool:
            rounds = session.next_rounds(num_boost_round)
            session.validate_on(named_sets, feval)
            session.train_set_name = _name_of(train_set, named_sets)
            all_callbacks = collect_callbacks(callbacks, trainer.config.settings)
            is_unobserved = not named_sets and need_only_results(all_callbacks)
            if is_unobserved and isinstance(trainer, Trainer):
                trainer.run_unobserved(rounds.stop - rounds.start)
            results = run_rounds(
                model,
                session.advance,
                rounds,
                params=model.params,
                train_set_name=session.train_set_name,
                callbacks=all_callbacks,
                progress=progress,
                sessions=[session],
            )
    label = train_set.get_label()
    if label is not None and (label != label[0]).any():
        warn_if_constant(trainer.forest, trainer.config.settings, len(label))
    session.finish(results, keep_training=keep_training_booster)
    if session.state.metadata.calibration:  # the preset made it after the last round
        save_checkpoints(model, all_callbacks)
    return model


def name_sets(train_set: Dataset, valid_sets: Any, valid_names: Any) -> dict[str, Dataset]:
    """Return the validation sets by name."""
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or ())
    if not all(isinstance(each, Dataset) for each in sets):
        raise InputTypeError(
            "valid_sets must be a list of Datasets, such as [bj.Dataset(X_valid, y_valid)]."
        )
    names = complete_names(valid_names, [each is train_set for each in sets])
    return dict(zip(names, sets, strict=True))


def complete_names(valid_names: Any, is_train_set: list[bool]) -> list[str]:
    """Return a distinct name for each validation set: the user's, and defaults for the rest."""
    given = [valid_names] if isinstance(valid_names, str) else list(valid_names or ())
    names = given[: len(is_train_set)]
    for position in range(len(names), len(is_train_set)):
        names.append("training" if is_train_set[position] else f"valid_{position}")
    if len(set(names)) < len(names):
        raise InputError(f"Each validation set needs a name of its own, but they are {names}.")
    return names


def warn_if_constant(forest: Forest, settings: Settings, num_rows: int) -> None:
    """Warn if no tree has a split."""
    is_constant = forest.trees and all(tree.num_leaves == 1 for tree in forest.trees)
    # A distribution takes only significant splits, so on enough rows a constant is its answer.
    may_be_right = forest.support and forest.num_outputs > 1
    if may_be_right and num_rows >= 2 * settings.min_data_in_leaf:
        return
    if is_constant and settings.verbosity >= 0:
        warn(
            f"No split was possible on these {num_rows} rows, so the model is a constant. Check "
            f"that features vary, or lower min_data_in_leaf ({settings.min_data_in_leaf}), "
            "min_sum_hessian_in_leaf or min_gain_to_split."
        )


def _name_of(dataset: Dataset, named_sets: dict[str, Dataset]) -> str | None:
    """Return the name under which `dataset` is evaluated, if it is."""
    return next((name for name, each in named_sets.items() if each is dataset), None)
