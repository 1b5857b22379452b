"""What is asked of a saved object, through the public API alone.

`write_release.py` asks a release these questions and stores its answers. The tests ask them again
of the same objects, reopened by the current code. So a question may be added, but never changed.

A release's folder holds:

    inputs.json     the rows, labels and other columns that the questions use
    manifest.json   for each fixture: its kind, its arguments, what it needs, and the answers
    models/         model files
    pickles/        pickles
"""

import contextlib
import functools
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import boostjit as bj

RELEASES = sorted(Path(__file__).parent.glob("release_*/"))
PARAMS = {"num_leaves": 4, "min_data_in_leaf": 10, "learning_rate": 0.3, "verbosity": -1}
ROUNDS = 2
NUM_PREDICTED = 5


@functools.cache
def read_json(path):
    return json.loads(path.read_text("utf-8"))


class Inputs:
    """A release's stored columns. Those of the part "train" were trained on, and "new" weren't."""

    def __init__(self, release):
        self._parts = read_json(release / "inputs.json")

    def column(self, part, name):
        return np.array(self._parts[part][name])

    def table(self, part, spec):
        """Return the table that `spec["table"]` names."""
        kind = spec.get("table", "numbers")
        numbers, codes = self.column(part, "numbers"), self.column(part, "codes")
        if kind == "codes":
            return np.column_stack([codes, numbers])
        if kind == "sparse":
            one_hot = np.eye(24)[codes[:, 0] * 4 + codes[:, 1]]
            return scipy.sparse.csr_matrix(np.column_stack([numbers, one_hot]))
        if kind == "frame":
            frame = pd.DataFrame(numbers, columns=["price", "größe", "age"])
            frame["shop"] = pd.Categorical([f"shop {code}" for code in codes[:, 0]])
            frame["town"] = [f"town {code}" for code in codes[:, 1]]
            frame["day"] = pd.to_datetime(np.round(numbers[:, 0] * 10), unit="D")
            return frame
        return numbers

    def label(self, part, spec):
        return self.column(part, spec.get("label", "real"))

    def per_row(self, part, spec):
        """Return the keywords that `spec` lists: weight, group, init_score, extra and so on."""
        keywords = {name: self.column(part, name) for name in spec.get("per_row", ())}
        if "extra" in spec:
            keywords["extra"] = {name: self.column(part, name) for name in spec["extra"]}
        return keywords

    def dataset(self, part, spec, **options):
        if spec.get("table") == "codes":
            options["categorical_feature"] = [0, 1]
        table, label = self.table(part, spec), self.label(part, spec)
        return bj.Dataset(table, label, **self.per_row(part, spec), **options)

    def predict(self, method, spec, **options):
        """Call a model's `method` on the first new rows."""
        if "init_score" in spec.get("per_row", ()):
            options["init_score"] = self.column("new", "init_score")[:NUM_PREDICTED]
        return method(self.table("new", spec)[:NUM_PREDICTED], **options)


def plain(value):
    """Return `value` as JSON would hold it. A function becomes a dict, unlike its placeholder."""
    if isinstance(value, pd.DataFrame):
        value = value.dropna(how="all")  # saving a history leaves out the rounds without metrics
        return {"index": plain(value.index.to_numpy()), "columns": plain(value.to_dict("list"))}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if not callable(value):
        return value
    described = {"function": value.__name__}
    if hasattr(value, "with_params"):
        described |= {"name": value.name, "params": plain(value.params)}
    if hasattr(value, "grad_hess"):
        outputs = "computed" if callable(value.outputs) else plain(value.outputs)
        described |= {"link": plain(value.link), "outputs": outputs}
    return described


def attributes(value, *names):
    return {name: getattr(value, name) for name in names}


def read_uncertainty(model, inputs, spec):
    answers = {}
    if spec.get("has_intervals"):
        answers["interval"] = inputs.predict(model.predict_interval, spec, coverage=0.8)
    if spec.get("has_distribution"):
        answers["quantiles"] = inputs.predict(model.predict_distribution, spec).ppf([0.2, 0.9])
    return answers


def read_distribution(distribution, inputs, spec):
    return {
        "params": distribution.params,
        "mean": distribution.mean(),
        "quantiles": distribution.ppf([0.2, 0.9]),
    }


def read_booster(model, inputs, spec):
    return attributes(model, "params", "best_iteration", "best_score", "history") | {
        **read_uncertainty(model, inputs, spec),
        "feature_name": model.feature_name(),
        "num_trees": model.num_trees(),
        "gain": model.feature_importance("gain"),
        "prediction": inputs.predict(model.predict, spec),
        "raw_score": inputs.predict(model.predict, spec, raw_score=True),
    }


def use_booster(model, inputs, spec):
    table, label = inputs.table("new", spec), inputs.label("new", spec)
    refitted = model.refit(table, label, decay_rate=0.5, **inputs.per_row("new", spec))
    return {"refit": inputs.predict(refitted.predict, spec)}


def read_cv_booster(folds, inputs, spec):
    return {
        "best_iteration": folds.best_iteration,
        "prediction": inputs.predict(folds.predict, spec),
        "boosters": [read_booster(model, inputs, spec) for model in folds.boosters],
    }


def use_cv_booster(folds, inputs, spec):
    return {"boosters": [use_booster(model, inputs, spec) for model in folds.boosters]}


def read_estimator(estimator, inputs, spec):
    answers = {
        "class": type(estimator).__name__,
        "params": {k: value for k, value in estimator.get_params().items() if value is not None},
        "is_fitted": hasattr(estimator, "booster_"),
    }
    if not answers["is_fitted"]:
        return answers
    answers |= attributes(estimator, "objective_", "evals_result_", "best_iteration_")
    answers |= attributes(estimator, "best_score_", "n_features_in_", "n_estimators_")
    answers |= {name: getattr(estimator, name, None) for name in ("classes_", "feature_names_in_")}
    answers["booster_objective"] = estimator.booster_.params["objective"]
    for name in ("predict", "predict_proba"):
        if hasattr(estimator, name):
            answers[name] = inputs.predict(getattr(estimator, name), spec)
    return answers | read_uncertainty(estimator, inputs, spec)


def use_estimator(estimator, inputs, spec):
    fit = getattr(estimator, spec.get("method", "fit"))
    fit(inputs.table("new", spec), inputs.label("new", spec), **inputs.per_row("new", spec))
    return {
        "n_estimators_": estimator.n_estimators_,
        "raw_score": inputs.predict(estimator.predict, spec, raw_score=True),
    }


def read_predictions(estimator, inputs, spec):
    return {"predict": inputs.predict(estimator.predict, spec)}


def read_dataset(data, inputs, spec):
    fields = {name: data.get_field(name) for name in ("label", "weight", "group", "init_score")}
    fields |= {name: data.get_extra(name) for name in spec.get("extra", ())}
    return {
        "shape": [data.num_data(), data.num_feature()],
        "data_shape": data.get_data().shape,
        "feature_name": data.get_feature_name(),
        "bundles": data.bundles,
        "fields": {name: None if v is None else [v[:4], v.sum()] for name, v in fields.items()},
    }


def use_dataset(data, inputs, spec):
    """Train with the bins that it was pickled with, then with others, then on a subset."""
    if data.get_label() is None:
        data.set_label(inputs.label("train", spec))
    params = PARAMS | spec.get("params", {})
    models = {
        "same_bins": bj.train(params, data, ROUNDS, valid_sets=[inputs.dataset("new", spec)]),
        "other_bins": bj.train(params | {"max_bin": 7}, data, ROUNDS),
        "subset": bj.train(params, data.subset(range(60)), ROUNDS),
    }
    answers = {name: inputs.predict(model.predict, spec) for name, model in models.items()}
    return answers | {"history": models["same_bins"].history}


def read_neighbors(neighbors, inputs, spec):
    similarity, index = inputs.predict(neighbors.query, spec, k=4)
    return {"similarity": similarity, "index": index}


def use_callback(callback, inputs, spec):
    """This may write a file in the current folder."""
    data, valid = inputs.dataset("train", spec), inputs.dataset("new", spec)
    # record_evaluation is pickled in a pair with the dict that it fills.
    callback, record = callback if isinstance(callback, tuple) else (callback, None)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        params = PARAMS | {"metric": ["l2", "l1"]}
        model = bj.train(params, data, 6, valid_sets=[valid], callbacks=[callback])
    answers = attributes(model, "best_iteration", "history") | {
        "record": record,
        "logged_rounds": [line.split()[0] for line in printed.getvalue().splitlines()],
    }
    if "file" in spec:
        answers["saved_rounds"] = bj.Booster(model_file=spec["file"]).current_iteration()
    return answers


def read_function(function, inputs, spec):
    return {"function": function}


def use_objective(objective, inputs, spec):
    """Train with it, since that also needs the loss behind its default metric."""
    data = inputs.dataset("train", spec)
    params = PARAMS | {"objective": objective}
    if spec.get("builtin") == "gaussian":  # by default, it now gets a better fit than in 0.1
        params["leaf_step"] = "search"
    model = bj.train(params, data, ROUNDS, valid_sets=[data])
    return {"history": model.history, "prediction": inputs.predict(model.predict, spec)}


def read_metric(metric, inputs, spec):
    return {
        "function": metric,
        "higher_is_better": metric.higher_is_better,
        "value": metric(1.0, 1.25),
    }


def use_metric(metric, inputs, spec):
    data = inputs.dataset("train", spec)
    return {"history": bj.train(PARAMS, data, ROUNDS, valid_sets=[data], feval=metric).history}


def read_report(report, inputs, spec):
    return attributes(report, "name", "ok", "problems", "notes") | {"truth": bool(report)}


def read_results(results, inputs, spec):
    return {"tuples": results, "fields": [item._asdict() for item in results]}


def read_stop(error, inputs, spec):
    return {
        "is_caught": isinstance(error, bj.EarlyStopException),
        "best_iteration": error.best_iteration,
        "best_score": read_results(error.best_score, inputs, spec),
    }


# For each kind of object: questions that only read it, and those that train or refit with it.
QUESTIONS = {
    "booster": {"read": read_booster, "use": use_booster},
    "cv_booster": {"read": read_cv_booster, "use": use_cv_booster},
    "distribution": {"read": read_distribution},
    "estimator": {"read": read_estimator, "use": use_estimator},
    "unpicklable": {"read": read_predictions},
    "dataset": {"read": read_dataset, "use": use_dataset},
    "neighbors": {"read": read_neighbors},
    "callback": {"use": use_callback},
    "objective": {"read": read_function, "use": use_objective},
    "metric": {"read": read_metric, "use": use_metric},
    "group_metric": {"read": read_function, "use": use_metric},
    "report": {"read": read_report},
    "results": {"read": read_results},
    "stop": {"read": read_stop},
}


def ask(question, value, release, fixture):
    answer = QUESTIONS[fixture["kind"]][question]
    return plain(answer(value, Inputs(release), fixture["spec"]))
