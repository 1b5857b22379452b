"""Save a release's models and pickles, with the answers that later versions must give for them.

Run it once for each release, with that release's code and a new folder:

    cd tests/compatibility
    PYTHONPATH=CHECKOUT python write_release.py release_1_2_3

The tests find the folder by its name. Never write an earlier release's folder again: it stands for
the files that users have.
"""

import argparse
import contextlib
import importlib.metadata
import json
import platform
import tempfile
import threading
from pathlib import Path

import lightgbm
import numpy as np
from fixture_writer import LIBRARIES, Writer
from released import PARAMS, ROUNDS
from user_code import USER_CODE

import boostjit as bj

RANKING = {"label": "class", "per_row": ["group"]}
SURVIVAL = {"label": "positive", "extra": ["event"]}
DISTRIBUTION = {"has_distribution": True}
EXPOSED = DISTRIBUTION | {"label": "count", "extra": ["exposure"]}
# Each built-in's data, and parameters other than its defaults.
BUILTINS = {
    "aft": (SURVIVAL, {"scale": 0.8}),
    "beta": (DISTRIBUTION | {"label": "share"}, {}),
    "binary": ({"label": "binary"}, {"scale_pos_weight": 2.0}),
    "cox": (SURVIVAL, {}),
    "cross_entropy": ({"label": "share"}, {}),
    "cross_entropy_lambda": ({"label": "share", "per_row": ["weight"]}, {}),
    "fair": ({}, {"fair_c": 0.5}),
    "focal": ({"label": "binary"}, {"gamma": 1.0}),
    "gamma": ({"label": "positive"}, {}),
    "gamma_distribution": (DISTRIBUTION | {"label": "positive"}, {}),
    "gaussian": ({}, {}),
    "huber": ({}, {"alpha": 0.5}),
    "lambdarank": (RANKING, {"lambdarank_truncation_level": 5}),
    "lognormal": (DISTRIBUTION | {"label": "positive"}, {}),
    "mape": ({"label": "positive"}, {}),
    "multi_quantile": ({}, {"quantiles": (0.2, 0.8)}),
    "multiclass": ({"label": "class"}, {}),
    "multiclassova": ({"label": "class"}, {}),
    "negative_binomial": (EXPOSED, {}),
    "ordinal": (DISTRIBUTION | {"label": "class"}, {}),
    "poisson": ({"label": "count"}, {"poisson_max_delta_step": 0.5}),
    "quantile": ({}, {"alpha": 0.3}),
    "rank_pairwise": (RANKING, {"lambdarank_num_pair_per_sample": 4}),
    "rank_xendcg": (RANKING, {}),
    "regression": ({}, {}),
    "regression_l1": ({}, {}),
    "student_t": (DISTRIBUTION, {}),
    "tweedie": ({"label": "count"}, {"tweedie_variance_power": 1.2}),
    "weibull": (DISTRIBUTION | SURVIVAL, {}),
    "zero_inflated_poisson": (EXPOSED, {}),
}
# Each objective takes time to compile, so only the slow tests train with the other built-ins.
COMMON_BUILTINS = {"regression", "binary", "multiclass", "quantile"}


def make_columns(rng, count):
    numbers = rng.normal(size=(count, 3)).round(3)
    codes = np.column_stack([rng.integers(6, size=count), rng.integers(4, size=count)])
    real = (numbers[:, 0] - 0.5 * numbers[:, 1] + rng.normal(0, 0.3, count)).round(3)
    numbers[rng.random(count) < 0.1, 1] = np.nan
    classes = np.digitize(real, [-0.5, 0.5])
    parity = codes % 2
    weight = rng.uniform(0.5, 2, count).round(2)
    weight[::17] = 0
    columns = {
        "numbers": numbers,
        "codes": codes,
        "real": real,
        # Each category matters, and their pair matters more.
        "by_category": (0.5 * real + parity.sum(1) + 4 * (parity[:, 0] ^ parity[:, 1])).round(3),
        "two_columns": np.column_stack([real, numbers[:, 2]]),
        "positive": np.exp(real).round(3),
        "share": (1 / (1 + np.exp(-real))).round(3),
        "count": rng.poisson(np.exp(real / 2)),
        "binary": (real > 0).astype(int),
        "class": classes,
        "word": np.array(["low", "middle", "high"])[classes],
        "weight": weight,
        "group_id": np.arange(count) // 10 * 7 % 13,
        "init_score": rng.normal(0, 0.2, count).round(2),
        "group": np.full(count // 10, 10),
        "event": (rng.random(count) < 0.7).astype(int),
        "exposure": rng.uniform(0.5, 2, count).round(2),
    }
    return {name: values.tolist() for name, values in columns.items()}


def write_json(path, sections):
    """Write a dict of dicts with a line for each inner entry."""
    compact = json.JSONEncoder(separators=(",", ":")).encode
    texts = []
    for section, entries in sections.items():
        lines = ",\n".join(f"  {json.dumps(k)}: {compact(v)}" for k, v in entries.items())
        texts.append(f" {json.dumps(section)}: {{\n{lines}\n }}")
    path.write_bytes(("{\n" + ",\n".join(texts) + "\n}\n").encode())


def write_builtins(writer):
    assert set(BUILTINS) == set(bj.objectives.__all__), "Add the new objectives to BUILTINS."
    # This lambda is pickled by value, with the path of its file in two places.
    outputs = bj.objectives.multi_quantile.outputs
    if callable(outputs):
        outputs.__code__ = outputs.__code__.replace(co_filename="<boostjit>")
        outputs.__globals__["__file__"] = "<boostjit>"

    for name, (spec, params) in BUILTINS.items():
        slow = name not in COMMON_BUILTINS
        by_name = {"objective": name} | ({} if name == "focal" else params)
        writer.add_booster(f"named_{name}", by_name, spec, slow=slow)
        objective = getattr(bj.objectives, name).with_params(**params)
        spec = spec | {"builtin": name}
        writer.add_booster(f"object_{name}", {"objective": objective}, spec, slow=slow)
        writer.add("objective", name, objective, spec, slow=slow)
    writer.add_booster("two_labels", {}, {"label": "two_columns"}, slow=True)
    weighted = SURVIVAL | {"per_row": ["weight"]}
    writer.add_booster("weighted_cox", {"objective": bj.objectives.cox}, weighted, slow=True)


def write_user_functions(writer, user):
    objectives = {
        "late": (user["late"].with_params(k=3.0), {}),
        "claims": (user["claims"], {"label": "count", "extra": ["exposure"]}),
        "student": (user["student"], {}),
        "softmax": (user["softmax"], {"label": "class"}),
        "blend": (user["blend"], {}),
        "with_njit": (user["with_njit"], {}),
        "closure": (user["closure"](0.25), {}),
        "bce": (user["bce"], {"label": "binary"}),
        "centred": (user["centred"], {"per_row": ["group"]}),
        "density": (user["density"], {}),
        "position": (user["position"], {}),
        "totals": (user["totals"].with_params(strength=0.02), {"per_row": ["group_id"]}),
        "jit": (bj.jit(user["l2_loss"]), {}),
    }
    for name, (objective, spec) in objectives.items():
        slow = name not in ("late", "bce", "totals")
        writer.add_booster(f"user_{name}", {"objective": objective}, spec, slow=slow)
        writer.add("objective", f"user_{name}", objective, spec, slow=name not in ("late", "bce"))
    writer.add_booster("user_lightgbm_style", {"objective": user["l2_loss"]})
    writer.add_booster("user_fobj", {}, fobj=user["l2_loss"])
    writer.add("metric", "within", user["within"].with_params(margin=0.5))
    writer.add("group_metric", "wape", user["wape"], {"per_row": ["group_id"]})
    writer.add("report", "passed", bj.objectives.binary.check())
    writer.add("report", "failed", user["wrong_sign"].check())


def write_boosters(writer):
    inputs = writer.inputs
    for table in ("codes", "frame"):
        spec = {"table": table, "label": "by_category"}
        writer.add_booster(table, {"min_data_per_group": 5, "cat_smooth": 1}, spec)
        encoded = writer.train({"categorical_encoding": "target"}, spec)
        assert any("×" in str(name) for name in encoded.trees_to_dataframe()["split_feature"])
        writer.add("booster", f"target_encoding_{table}", encoded, spec)
    offsets = {"table": "codes", "label": "by_category", "per_row": ["init_score", "weight"]}
    writer.add_booster("target_encoding_offsets", {"categorical_encoding": "target"}, offsets)
    writer.add_booster("sparse", {}, {"table": "sparse", "label": "by_category"})
    writer.add_booster("init_score", {}, {"per_row": ["init_score", "weight"]})
    writer.add_booster("continued", {}, init_model=writer.train({}, {}))
    sampled = {"subsample": 0.7, "colsample_bytree": 0.7, "monotone_constraints": [1, 0, 0]}
    writer.add_booster("sampled", sampled | {"grow_policy": "levelwise", "reg_lambda": 2.0})
    writer.add_booster("preset_with_rounds", {"preset": "accurate"})
    writer.add_booster("preset", {"preset": "accurate", "learning_rate": 0.8}, rounds=None)

    for name, keep in (("early_stopping", False), ("early_stopping_kept", True)):
        model = writer.train(
            {"metric": ["l2", "l1"], "learning_rate": 0.9},
            {},
            50,
            valid_sets=[inputs.dataset("new", {})],
            callbacks=[bj.early_stopping(2, verbose=False)],
            keep_training_booster=keep,
        )
        assert 0 < model.best_iteration < 48
        writer.add("booster", name, model)

    spec = {"table": "codes", "label": "binary"}
    table, label = inputs.table("train", spec), inputs.label("train", spec)
    data = lightgbm.Dataset(table, label, categorical_feature=[0, 1])
    text = lightgbm.train(PARAMS | {"objective": "binary"}, data, ROUNDS).model_to_string()
    writer.add("booster", "from_lightgbm", bj.Booster(model_str=text), spec)


def write_kinds_of_model(writer):
    binary, classes = {"label": "binary"}, {"label": "class"}
    shared = {"objective": "multiclass", "multi_strategy": "multi_output_tree"}
    per_output = {"objective": "gaussian", "output_params": {"sigma": {"max_depth": 1}}}
    kinds = {
        "dart": ({"boosting": "dart", "drop_rate": 0.9, "skip_drop": 0.0}, {}),
        "random_forest": ({"boosting": "rf", "bagging_fraction": 0.7}, {}),
        "linear_leaves": ({"linear_tree": True}, {}),
        "extra_trees": ({"extra_trees": True, "path_smooth": 5.0}, {}),
        "shared_trees": (shared, classes),
        "output_params": (per_output, {}),
        "reg_sqrt": ({"reg_sqrt": True}, {}),
        "sigmoid": ({"objective": "binary", "sigmoid": 2.5}, binary),
        "zero_as_missing": ({"zero_as_missing": True}, {"table": "sparse", "label": "by_category"}),
        "without_missing": ({"use_missing": False}, {}),
    }
    for name, (params, spec) in kinds.items():
        writer.add_booster(name, params, spec, slow=True, rounds=3)
    best = writer.train({"preset": "best"}, {"table": "frame"}, rounds=6)
    assert "derived" in json.loads(best.model_to_string())
    writer.add("booster", "derived_columns", best, {"table": "frame"}, slow=True)


def write_uncertainty(writer, user):
    inputs = writer.inputs
    conformalized = {
        "regression": ("regression", {}),
        "gamma": ("gamma", {"label": "positive"}),
        "multi_quantile": ("multi_quantile", {}),
        "two_labels": ("regression", {"label": "two_columns"}),
        "gaussian": ("gaussian", {}),
        "weibull": ("weibull", {"label": "positive"}),
        "negative_binomial": ("negative_binomial", EXPOSED),
        "user_density": (user["density"], {}),
    }
    for name, (objective, spec) in conformalized.items():
        held_out = inputs.table("new", spec), inputs.label("new", spec)
        model = writer.train({"objective": objective}, spec)
        model = model.conformalize(*held_out, **inputs.per_row("new", spec))
        spec = spec | {"has_intervals": True}
        writer.add("booster", f"conformal_{name}", model, spec, slow=True)
        if name in ("gaussian", "negative_binomial", "user_density"):
            writer.add(
                "distribution", name, inputs.predict(model.predict_distribution, spec), slow=True
            )

    spec = DISTRIBUTION | {"has_intervals": True}
    staged = {"objective": "gaussian", "preset": "accurate"}
    writer.add_booster("staged_gaussian", staged, spec, slow=True, rounds=6)
    regressor = bj.BoostJITRegressor(objective="gaussian", n_estimators=ROUNDS, verbosity=-1)
    regressor.fit(inputs.table("train", spec), inputs.label("train", spec))
    regressor.conformalize(inputs.table("new", spec), inputs.label("new", spec))
    writer.add("estimator", "regressor_conformal", regressor, spec, slow=True)


def write_estimators(writer, user):
    regressor, classifier, ranker = bj.BoostJITRegressor, bj.BoostJITClassifier, bj.BoostJITRanker
    binary, words = {"label": "binary"}, {"label": "word"}
    stream = {"method": "partial_fit"}
    estimators = {
        "regressor": (regressor, {"max_bin": 31, "reg_lambda": 1.0}, {}),
        "regressor_frame": (regressor, {}, {"table": "frame", "label": "by_category"}),
        "regressor_held_out": (regressor, {"validation_fraction": 0.25, "random_state": 1}, {}),
        "regressor_builtin": (regressor, {"objective": bj.objectives.quantile}, {}),
        "regressor_loss": (regressor, {"objective": user["late"], "objective__k": 3.0}, {}),
        "regressor_function": (regressor, {"objective": user["label_first"]}, {}),
        "regressor_metric": (regressor, {"metric": ["l1", user["worst_error"]]}, {}),
        "regressor_stream": (regressor, {"max_trees": 3}, stream),
        "classifier": (classifier, {"class_weight": {0: 1.0, 1: 2.0}}, binary),
        "classifier_words": (classifier, {"max_bin": 31}, words),
        "classifier_loss": (classifier, {"objective": user["bce"]}, binary),
        "classifier_function": (classifier, {"objective": user["label_first_logistic"]}, binary),
        "classifier_stream": (classifier, {}, words | stream),
        "classifier_ordinal": (classifier, {"objective": "ordinal"}, {"label": "class"}),
        "model": (bj.LGBMModel, {"objective": "regression"}, {}),
        "ranker": (ranker, {"lambdarank_truncation_level": 5}, RANKING),
        "ranker_loss": (ranker, {"objective": user["centred"]}, RANKING),
    }
    inputs = writer.inputs
    for name, (kind, params, spec) in estimators.items():
        params = params | {"n_estimators": ROUNDS, "num_leaves": 4, "verbosity": -1}
        writer.add("estimator", f"{name}_unfitted", kind(**params), spec)
        options = inputs.per_row("train", spec)
        if name in ("regressor", "regressor_metric", "classifier_words"):
            options["eval_set"] = [(inputs.table("new", spec), inputs.label("new", spec))]
        fit = getattr(kind(**params), spec.get("method", "fit"))
        fitted = fit(inputs.table("train", spec), inputs.label("train", spec), **options)
        writer.add("estimator", name, fitted, spec)

    # A function that can't be pickled is left out, and the estimator still predicts.
    lock = threading.Lock()

    def locked(y_true, y_pred):
        with lock:
            return user["label_first"](y_true, y_pred)

    fitted = regressor(objective=locked, n_estimators=ROUNDS)
    writer.add(
        "unpicklable", "loss", fitted.fit(inputs.table("train", {}), inputs.label("train", {}))
    )


def write_datasets(writer):
    inputs, categories = writer.inputs, {"label": "by_category"}
    specs = {
        "numbers": {},
        "codes": categories | {"table": "codes", "params": {"min_data_per_group": 5}},
        "frame": categories | {"table": "frame", "params": {"min_data_per_group": 5}},
        "encoded": categories | {"table": "codes", "params": {"categorical_encoding": "target"}},
        "sparse": categories | {"table": "sparse"},
        "per_row": {"per_row": ["weight", "group", "init_score"], "extra": ["exposure"]},
        "group_id": {"per_row": ["group_id"], "extra": ["event"]},
    }
    for name in ("numbers", "codes"):
        data = inputs.dataset("train", specs[name]).construct()
        writer.add("dataset", f"{name}_constructed", data, specs[name])
    for name, spec in specs.items():
        data = inputs.dataset("train", spec)
        bj.train(PARAMS | spec.get("params", {}), data, ROUNDS)
        writer.add("dataset", f"{name}_trained", data, spec)

    writer.add("dataset", "not_binned", inputs.dataset("train", {}))
    writer.add("dataset", "no_label", bj.Dataset(inputs.table("train", {})).construct())
    own = inputs.dataset("train", {}, params={"max_bin": 15}, feature_name=["a", "b", "c"])
    writer.add("dataset", "own_params", own.construct())
    subset = inputs.dataset("train", specs["per_row"]).subset(range(20, 110))
    writer.add("dataset", "subset", subset.construct(), specs["per_row"])
    continued = inputs.dataset("train", specs["codes"])
    bj.train(PARAMS, continued, ROUNDS, init_model=writer.train({}, specs["codes"]))
    writer.add("dataset", "continued", continued, specs["codes"])
    valid = inputs.dataset("new", {}, reference=inputs.dataset("train", {}))
    writer.train({}, {}, valid_sets=[valid])
    writer.add("dataset", "validated_on", valid)


def write_neighbors(writer):
    inputs, categories = writer.inputs, {"label": "by_category"}
    cases = {
        "numbers": ({}, {}),
        "codes": ({"min_data_per_group": 5}, categories | {"table": "codes"}),
        "frame": ({"min_data_per_group": 5}, categories | {"table": "frame"}),
        "encoded_codes": ({"categorical_encoding": "target"}, categories | {"table": "codes"}),
        "encoded_frame": ({"categorical_encoding": "target"}, categories | {"table": "frame"}),
    }
    for name, (params, spec) in cases.items():
        neighbors = bj.Neighbors(writer.train(params, spec, 4), inputs.table("train", spec))
        writer.add("neighbors", name, neighbors, spec)

    # Prediction takes another path for thousands of rows, which leaves caches in the model.
    params, spec = cases["codes"]
    model, many = writer.train(params, spec), np.tile(inputs.table("train", spec), (40, 1))
    model.predict(many)
    neighbors = bj.Neighbors(model, many)
    neighbors.query(many, k=1)
    writer.add("neighbors", "many_rows", neighbors, spec)
    writer.add("booster", "many_rows", model, spec)


def write_callbacks(writer):
    record = {}
    stopping = bj.early_stopping(1, first_metric_only=True, min_delta=0.1)
    writer.train({}, {}, valid_sets=[writer.inputs.dataset("new", {})], callbacks=[stopping])
    writer.add("callback", "early_stopping", stopping)
    writer.add("callback", "log_evaluation", bj.log_evaluation(2, show_stdv=False))
    writer.add("callback", "record_evaluation", (bj.record_evaluation(record), record))
    rates = [0.5, 0.4, 0.3, 0.2, 0.1, 0.05]
    writer.add("callback", "reset_parameter", bj.reset_parameter(learning_rate=rates))
    writer.add("callback", "checkpoint", bj.checkpoint("model.json", 4), {"file": "model.json"})
    writer.add("callback", "live_plot", bj.live_plot())


def write_results(writer, user):
    data, seen = writer.inputs.dataset("train", {}), []
    callbacks = [bj.early_stopping(2, verbose=False), seen.append]
    for name, params in (("plain", {}), ("user_late", {"objective": user["late"]})):
        result = bj.cv(
            PARAMS | params, data, 4, nfold=2, callbacks=callbacks, return_cvbooster=True
        )
        writer.add("cv_booster", name, result["cvbooster"])
    writer.add("results", "cv", seen[0].evaluation_result_list)

    model = bj.Booster(PARAMS | {"metric": ["l2", "r2"]}, data)
    model.add_valid(writer.inputs.dataset("new", {}), "new")
    model.update()
    writer.add("results", "eval_valid", model.eval_valid())
    writer.add("stop", "early", bj.EarlyStopException(4, model.eval_valid()))
    writer.add("booster", "updated", model)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder, such as release_1_2_3")
    folder = parser.parse_args().folder.resolve()
    if folder.exists():
        parser.error(f"{folder} exists. Give a new folder: a release's fixtures never change.")
    print(f"Writing with boostjit {bj.__version__} from {Path(bj.__file__).parent}")
    for section in ("models", "pickles"):
        (folder / section).mkdir(parents=True)
    rng = np.random.default_rng(0)
    parts = {"train": make_columns(rng, 120), "new": make_columns(rng, 80)}
    write_json(folder / "inputs.json", parts)

    writer, user = Writer(folder), {"__name__": "__main__"}
    exec(compile(USER_CODE, "<user code>", "exec"), user)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_builtins(writer)
        write_user_functions(writer, user)
        write_boosters(writer)
        write_kinds_of_model(writer)
        write_uncertainty(writer, user)
        write_estimators(writer, user)
        write_datasets(writer)
        write_neighbors(writer)
        write_callbacks(writer)
        write_results(writer, user)

    versions = {"boostjit": bj.__version__, "python": platform.python_version()}
    for name in (*LIBRARIES.values(), "cloudpickle", "lightgbm"):
        versions[name] = importlib.metadata.version(name)
    manifest = {"versions": versions, "models": writer.models, "pickles": writer.pickles}
    write_json(folder / "manifest.json", manifest)


if __name__ == "__main__":
    main()
