"""Held-out loss and time of the presets, against the defaults of other libraries.

    python benchmarks/accuracy.py FOLDER [--sets NAME ...] [--engines NAME ...] [--recorded]

real_sets.py describes the folder. Each set is shuffled; the first 80% of its rows train, and the
rest give RMSE or log loss. Times run from the table in memory to the model, with kernels compiled.
If entries of the index have `"peers": {"catboost": {"loss": ...}}`, only those sets are run, and
`--recorded` takes CatBoost's loss from there instead of training it.
"""

import argparse
import time

import numpy as np
import pandas as pd
import real_sets

import boostjit as bj


def boostjit_with(**params):
    def fit(task, X, y, threads):
        all_params = {"objective": task, "num_threads": threads, "verbosity": -1} | params
        return bj.train(all_params, bj.Dataset(X, y)).predict

    return fit


def lightgbm(task, X, y, threads):
    import lightgbm as lgb

    classes = {"num_class": int(y.max()) + 1} if task == "multiclass" else {}
    params = {"objective": task, "num_threads": threads, "verbosity": -1} | classes
    return lgb.train(params, lgb.Dataset(X, y)).predict


def catboost(task, X, y, threads):
    import catboost as cb

    categorical = list(X.select_dtypes("category"))

    def as_text(table):  # CatBoost takes no NaN among categories
        return table.assign(**{c: table[c].astype(object).fillna("missing") for c in categorical})

    kind = cb.CatBoostRegressor if task == "regression" else cb.CatBoostClassifier
    model = kind(thread_count=threads, verbose=False, allow_writing_files=False)
    model.fit(as_text(X), y, cat_features=categorical)
    if task == "regression":
        return lambda table: model.predict(as_text(table))
    return lambda table: model.predict_proba(as_text(table))[:, 1 if task == "binary" else ...]


def chimeraboost(task, X, y, threads):
    import chimeraboost as ch

    categorical = list(X.select_dtypes("category"))
    as_objects = dict.fromkeys(categorical, object)
    kind = ch.ChimeraBoostRegressor if task == "regression" else ch.ChimeraBoostClassifier
    model = kind(random_state=0, thread_count=threads)
    model.fit(
        X.astype(as_objects), y, cat_features=list(X.columns.get_indexer(categorical)) or None
    )
    if task == "regression":
        return lambda table: model.predict(table.astype(as_objects))
    column = 1 if task == "binary" else ...
    return lambda table: model.predict_proba(table.astype(as_objects))[:, column]


ENGINES = {
    "catboost": catboost,
    "lightgbm": lightgbm,
    "chimeraboost": chimeraboost,
    "defaults": boostjit_with(),
    "encoded": boostjit_with(categorical_encoding="auto"),
    "accurate": boostjit_with(preset="accurate"),
    "best": boostjit_with(preset="best"),
}


def held_out_loss(task, y, predictions):
    if task == "regression":
        return np.sqrt(np.mean((y - predictions) ** 2))
    probabilities = (
        np.column_stack([1 - predictions, predictions]) if task == "binary" else predictions
    )
    return -np.log(probabilities[np.arange(len(y)), y.astype(int)].clip(1e-15)).mean()


def measure(folder, entry, engines, threads, recorded):
    """Yield a record for each engine."""
    X, y, _ = real_sets.load(folder, entry)
    train, test = np.split(np.random.RandomState(0).permutation(len(y)), [int(0.8 * len(y))])
    for name in engines:
        record = {"set": entry["name"], "engine": name}
        if name == "catboost" and recorded:
            yield record | {"loss": entry["peers"]["catboost"]["loss"]}
            continue
        table, wall, cpu = X.iloc[train], time.perf_counter(), time.process_time()
        predict = ENGINES[name](entry["task"], table, y[train], threads)
        record |= {"wall s": time.perf_counter() - wall, "CPU s": time.process_time() - cpu}
        yield record | {"loss": held_out_loss(entry["task"], y[test], predict(X.iloc[test]))}


def compile_kernels(tasks, threads):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((300, 3))).assign(c=pd.Categorical(rng.integers(30, size=300)))
    for task in tasks:
        y = (X[0] * (5 if task == "multiclass" else 2)).astype(int)
        ENGINES["best"](task, X.rename(columns=str), y, threads)(X.rename(columns=str))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--sets", nargs="+", metavar="NAME")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--recorded", action="store_true")
    options = parser.parse_args()

    entries = real_sets.entries(options.folder, "regression", "binary", "multiclass")
    entries = [entry for entry in entries if "peers" in entry] or entries
    entries = [entry for entry in entries if entry["name"] in (options.sets or [entry["name"]])]
    if not entries:
        parser.error("the index has no such regression or classification set")
    compile_kernels({entry["task"] for entry in entries}, options.threads)
    engines = list(dict.fromkeys(["catboost", *options.engines]))
    records = []
    for entry in entries:
        records += measure(options.folder, entry, engines, options.threads, options.recorded)
        print(pd.DataFrame(records[-len(engines) :]).to_string(index=False), "\n", flush=True)

    results = pd.DataFrame(records)
    losses = results.pivot(index="set", columns="engine", values="loss")[engines]
    ratios = losses.div(losses["catboost"], axis=0)
    summary = {"geometric mean": np.exp(np.log(ratios).mean()), "worst": ratios.max()}
    table = pd.concat([ratios, pd.DataFrame(summary).T])
    print("Loss over CatBoost's", table.round(3).to_string(), sep="\n")
    totals = results.groupby("engine", sort=False)[["wall s", "CPU s"]].sum(min_count=1)
    shares = (totals / totals.loc["catboost"]).add_suffix(" over CatBoost's")
    print("", totals.round(1).join(shares.round(3)).to_string(), sep="\n")


if __name__ == "__main__":
    main()
