"""The entries that the estimators' docstrings share, and the decorators that insert them.

A docstring marks the place for them with a line that holds only a placeholder, such as
`{parameters}`. The entries of training parameters come from the table of `Settings`.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from boostjit.params import MAIN_NAMES, Settings
from boostjit.params.help import DocEntry, describe_setting, format_value

_Documented = TypeVar("_Documented", bound=Callable[..., Any])
_PLACEHOLDER_LINE = re.compile(r"^(?P<indent> *)\{(?P<name>\w+)\}$", re.MULTILINE)

# The constructor's arguments that aren't settings, or that accept more than their setting does.
_CONSTRUCTOR_ARGUMENTS = {
    "class_weight": DocEntry(
        'dict or "balanced"',
        'A weight for each label, which multiplies `sample_weight`. "balanced" weighs each class '
        "in inverse proportion to its number of rows. None means no such weights.",
        default="None",
    ),
    "random_state": DocEntry(
        "int, RandomState or Generator",
        describe_setting("random_state").meaning + " Each fit draws a new seed from a generator.",
        default=describe_setting("random_state").default,
    ),
    "importance_type": DocEntry(
        '{"split", "gain"}',
        "What `feature_importances_` holds: each feature's number of splits, or their total gain.",
        default='"split"',
    ),
    "validation_fraction": DocEntry(
        "float",
        "The fraction of the rows that `fit` holds out for early stopping: by class in a "
        "classifier, and by whole queries in a ranker. Training stops after 10 rounds without "
        "improvement, unless `early_stopping_round` or a callback says otherwise. None means "
        "that no rows are held out.",
        default="None",
    ),
    "max_trees": DocEntry(
        "int",
        "The maximum number of trees that `partial_fit` keeps. None means enough for 1,000 "
        "rounds, or as many as `fit` made if that is more.",
        default="None",
    ),
    "client": DocEntry(
        "distributed.Client",
        "The cluster. None means the current client, or else a `LocalCluster` for each fit. It "
        "isn't pickled.",
        default="None",
    ),
    "**kwargs": DocEntry(
        "dict, optional",
        'Any other parameter of `bj.train`, under any alias: those under "Other Parameters", '
        "and those of a built-in objective. A loss's parameter `k` is given as `objective__k`.",
    ),
}

_FITTED_ATTRIBUTES = {
    "booster_": DocEntry("Booster", "The trained model."),
    "objective_": DocEntry("str or callable", "The objective that the model was trained with."),
    "best_iteration_": DocEntry("int", "The number of rounds that early stopping chose, or 0."),
    "best_score_": DocEntry(
        "dict", "The metrics of the best round, or of the last, by validation set and then by name."
    ),
    "evals_result_": DocEntry(
        "dict", "Each metric's list of values over the rounds, by validation set and then by name."
    ),
    "n_estimators_": DocEntry("int", "The number of rounds in the model."),
    "n_iter_": DocEntry("int", "The same as `n_estimators_`."),
    "feature_importances_": DocEntry(
        "ndarray of shape (n_features,)",
        "Each feature's number of splits or total gain, as `importance_type` says.",
    ),
    "feature_name_": DocEntry("list of str", "The features' names, whether given or generated."),
    "feature_names_in_": DocEntry(
        "ndarray of shape (n_features,)",
        "The features' names. Defined only if the columns of `X` are named by strings, or if "
        "`feature_name` was given.",
    ),
    "n_features_in_": DocEntry("int", "The number of features."),
    "fitted_": DocEntry("bool", "Always True, since it doesn't exist before `fit`."),
    "n_features_": DocEntry("int", "The same as `n_features_in_`."),
}

_TABLE = "{array-like, dataframe, sparse matrix} of shape (n_samples, n_features)"
_PER_OUTPUT = "array-like of shape (n_samples,) or (n_samples, n_outputs)"

# The arguments of `fit` and `partial_fit`. Each estimator describes `y` itself.
FIT_ARGUMENTS = {
    "X": DocEntry(
        _TABLE,
        "The training features: an array, a list of rows, a SciPy matrix, or a pandas, Polars or "
        "Arrow table. It may hold missing values, text and categories.",
    ),
    "sample_weight": DocEntry(
        "array-like of shape (n_samples,)",
        "A weight of at least 0 for each row. None means equal weights.",
    ),
    "init_score": DocEntry(
        _PER_OUTPUT,
        "An offset that is added to each row's raw score; pass it when predicting too. None "
        "means no offset.",
    ),
    "eval_set": DocEntry(
        "list of (X, y) tuples",
        "Validation sets, which are scored after each round. None means no sets, unless `eval_X` "
        "and `eval_y` give them.",
    ),
    "eval_names": DocEntry(
        "list of str",
        'The validation sets\' names. None means "valid_0", "valid_1" and so on, or "training" '
        "for the training data.",
    ),
    "eval_sample_weight": DocEntry(
        "list of array-like", "Each validation set's `sample_weight`. None means equal weights."
    ),
    "eval_class_weight": DocEntry(
        'list of dict or "balanced"',
        "Each validation set's `class_weight`. None means no weights by class.",
    ),
    "eval_init_score": DocEntry(
        "list of array-like", "Each validation set's `init_score`. None means no offsets."
    ),
    "eval_metric": DocEntry(
        "str, callable or list of them",
        "Metrics to evaluate beside those of the parameter `metric`, which by default is the "
        "objective's: names, functions decorated with `@bj.metric` or `@bj.loss`, or functions of "
        "the arrays `(y_true, y_pred[, weight[, group]])` that return `(name, value, "
        "higher_is_better)`. None adds no metric.",
    ),
    "feature_name": DocEntry(
        'list of str or "auto"', 'The features\' names. "auto" takes the column names of `X`.'
    ),
    "categorical_feature": DocEntry(
        'list of str or int, or "auto"',
        'The names or positions of numeric columns that hold categories. "auto" leaves them to '
        "the parameter of the same name. Text and unordered categories are always categorical.",
    ),
    "callbacks": DocEntry(
        "list of callable",
        "Functions to call in each round, such as `bj.early_stopping(30)`. None means no "
        "callbacks.",
    ),
    "init_model": DocEntry(
        "fitted estimator, Booster, str or path",
        "A model, or a model file, to continue training from. It isn't changed. None starts a "
        "new model.",
    ),
    "extra": DocEntry(
        "dataframe or dict of array-like",
        "Per-row columns that the loss reads, by name; the trees never see them. In "
        "cross-validation pass a dataframe, since scikit-learn doesn't split a dict among folds. "
        "None means no columns.",
    ),
    "eval_extra": DocEntry(
        "list of dataframe or dict", "Each validation set's `extra`. None means no columns."
    ),
    "group_id": DocEntry(
        "array-like of shape (n_samples,)",
        "Each row's group, of any type and in any order, for a loss or a metric of groups. Rows "
        "that are held out for early stopping are whole groups. None makes all rows one group.",
    ),
    "eval_group_id": DocEntry(
        "list of array-like", "Each validation set's `group_id`. None means no groups."
    ),
    "eval_X": DocEntry(
        "array-like, dataframe, sparse matrix or tuple of them",
        "The features of one validation set, or a tuple of several sets' features. With "
        "`eval_y`, an alternative to `eval_set`. None leaves the sets to `eval_set`.",
    ),
    "eval_y": DocEntry(
        "array-like or tuple of array-like",
        "The labels that go with `eval_X`. None if that is None.",
    ),
}

# The arguments of `predict`, `predict_proba` and `decision_function`.
PREDICT_ARGUMENTS = {
    "X": DocEntry(
        _TABLE,
        "The rows to predict for. Columns are matched by name if both these and the training "
        "columns have names, and otherwise by position.",
    ),
    "raw_score": DocEntry(
        "bool",
        "Return the raw scores, before the link function, of shape (n_samples,) or (n_samples, "
        "n_outputs).",
    ),
    "start_iteration": DocEntry("int", "The first round to use, counting from 0."),
    "num_iteration": DocEntry(
        "int",
        "The number of rounds to use; 0 or less means all remaining ones. None means "
        "`best_iteration_` if early stopping chose one and `start_iteration` is 0, and otherwise "
        "all remaining ones.",
    ),
    "pred_leaf": DocEntry(
        "bool", "Return the index of each row's leaf in each tree, of shape (n_samples, n_trees)."
    ),
    "pred_contrib": DocEntry(
        "bool",
        "Return SHAP values, which add up to the raw score: for each output, a column per "
        "feature and then the base value. A sparse `X` gives a CSR matrix, or with several "
        "outputs a list of them.",
    ),
    "validate_features": DocEntry(
        "bool", "Has no effect, since names are always checked. LightGBM has this argument."
    ),
    "init_score": DocEntry(
        _PER_OUTPUT,
        "An offset that is added to each row's raw score, as in training. None means no offset.",
    ),
    "num_threads": DocEntry(
        "int",
        "The number of threads; 0 or -1 means all cores. None means `n_jobs`, or else as many "
        "as in training.",
    ),
    "**kwargs": DocEntry(
        "dict, optional", "More keywords for `Booster.predict`, such as `pred_interactions`."
    ),
}


def document_method(entries: Mapping[str, DocEntry]) -> Callable[[_Documented], _Documented]:
    """Return a decorator that fills in `{parameters}` in a method's docstring.

    Each argument gets its type and meaning from `entries`, and its default from the signature.
    """

    def decorate(method: _Documented) -> _Documented:
        parameters = {}
        for name, argument in _arguments_of(method).items():
            has_default = argument.default is not argument.empty
            default = format_value(argument.default) if has_default else None
            parameters[name] = entries[name]._replace(default=default)
        _fill_placeholders(method, parameters=parameters)
        return method

    return decorate


def document_estimator(default_objective: str) -> Callable[[_Documented], _Documented]:
    """Return a decorator that fills in the placeholders of an estimator's docstring.

    `{parameters}` lists the constructor's arguments, with the defaults that are in force where
    the signature says None. `{other_parameters}` lists the settings that only `**kwargs` reaches,
    and `{attributes}` the fitted attributes that all estimators have.
    """
    objective = DocEntry(
        "str or callable",
        "A built-in objective's name, a function decorated with `@bj.loss` or `@bj.objective`, "
        "or a function of the arrays `(y_true, y_pred[, weight[, group]])` that returns "
        "`(grad, hess)`.",
        default=default_objective,
    )
    entries = _CONSTRUCTOR_ARGUMENTS | {"objective": objective}

    def decorate(estimator_class: _Documented) -> _Documented:
        names = _arguments_of(estimator_class)
        named_settings = {MAIN_NAMES.get(name) for name in names}
        other_names = [each.name for each in fields(Settings) if each.name not in named_settings]
        _fill_placeholders(
            estimator_class,
            parameters={name: entries.get(name) or describe_setting(name) for name in names},
            other_parameters={name: describe_setting(name) for name in other_names},
            attributes=_FITTED_ATTRIBUTES,
        )
        return estimator_class

    return decorate


def _arguments_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return all arguments but `self`, under the names that numpydoc gives them."""
    return {
        f"**{name}" if argument.kind == argument.VAR_KEYWORD else name: argument
        for name, argument in inspect.signature(function).parameters.items()
        if name != "self"
    }


def _fill_placeholders(documented: Any, **sections: Mapping[str, DocEntry]) -> None:
    """Replace each placeholder in a docstring by the entries of the section with its name."""
    if documented.__doc__ is None:  # `python -OO` removes docstrings
        return

    def render(placeholder: re.Match[str]) -> str:
        entries = sections[placeholder["name"]]
        text = "\n".join(entry.render(name) for name, entry in entries.items())
        return textwrap.indent(text, placeholder["indent"])

    documented.__doc__ = _PLACEHOLDER_LINE.sub(render, documented.__doc__)
