"""What holds for every model, checked on seeded random combinations of data and options."""

import pickle
import random
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import scipy.sparse
import tables

import boostjit as bj
from boostjit.params import merge_params

ROUNDS = 4
OBJECTIVES = (
    *("regression", "l1", "huber", "quantile", "poisson", "tweedie", "binary", "focal"),
    *("multiclass", "multiclassova", "gaussian", "multi_quantile", "lambdarank"),
)
# One of each row is drawn, or in half of the cases none.
OPTIONS = [
    [{"num_leaves": 2}, {"num_leaves": 300}, {"grow_policy": "levelwise"}, {"max_depth": 3}],
    [{"min_data_in_leaf": 1}, {"min_data_in_leaf": 45}],
    [{"max_bin": 3}, {"max_bin": 256}, {"max_bin": 700, "min_data_in_bin": 1}],
    [{"subsample": 0.6}, {"subsample": 0.7, "bagging_freq": 3}, {"boosting": "goss"}],
    [{"colsample_bytree": 0.6}, {"colsample_bylevel": 0.5}, {"colsample_bynode": 0.5}],
    [{"lambda_l1": 0.5}, {"lambda_l2": 5}, {"max_delta_step": 0.3}, {"min_gain_to_split": 0.2}],
    [{"min_data_per_group": 5, "cat_smooth": 1}, {"max_cat_to_onehot": 50}],
    [{"categorical_encoding": "target"}, {"categorical_encoding": "partition"}],
    [{"monotone_constraints": {0: 1, 1: -1}}],
    [{"interaction_constraints": [[0, 1], [1, 2, 3], [4]]}],
    [{"boost_from_average": False}, {"histogram_pool_size": 1e-6}],
]
# Seeds from KINDS_FROM on draw from these too.
KINDS = [
    [{"extra_trees": True}],
    [{"path_smooth": 15}],
    [
        {"boosting": "dart", "drop_rate": 0.6, "skip_drop": 0},
        {"boosting": "rf", "sub_feature": 0.7},
    ],
    [{"linear_tree": True}, {"linear_tree": True, "linear_lambda": 2}, {"monotone_penalty": 1.5}],
    [{"zero_as_missing": True}, {"use_missing": False}],
    [{"feature_contri": {0: 0.3, 2: 2}}, {"max_bin_by_feature": {0: 4, 1: 300}}],
    [{"multi_strategy": "multi_output_tree"}, {"use_quantized_grad": True}],
]
QUICK = 16
KINDS_FROM = 120
SEEDS = [*range(QUICK), *(pytest.param(s, marks=pytest.mark.slow) for s in range(QUICK, 185))]


class Case(NamedTuple):
    params: dict
    X: pd.DataFrame
    columns: dict  # the other arguments of Dataset
    model: Any = None
    scores: Any = None  # those that training itself kept, after the link

    def train(self, X=None, rounds=ROUNDS, init_model=None, **params):
        data = bj.Dataset(self.X if X is None else X, **self.columns)
        return bj.train(self.params | params, data, rounds, init_model=init_model)

    def predict(self, model, X=None, **options):
        X = self.X if X is None else X
        return model.predict(X, init_score=self.columns.get("init_score"), **options)


def draw_table(rng, seed):
    # The largest are shared between threads, and predicted by another kernel.
    rows = rng.choice([120, 700, 700, 1500, 1500, 45_000 if QUICK <= seed < KINDS_FROM else 12_000])
    kind = rng.choice(["mixed", "mixed", "numbers", "one-hot", "scattered"])
    if kind == "mixed":
        return tables.mixed_frame(rows, seed)
    if kind == "numbers":
        X, y = tables.numbers(rows, 20, seed)
        X[X > 2], X[X < -2] = np.inf, np.nan
    else:
        make = tables.one_hot if kind == "one-hot" else tables.scattered
        matrix, y = make(min(rows, 12_000), seed=seed)
        X = matrix.toarray()
    return pd.DataFrame(X).add_prefix("Column_"), y


def draw_case(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    objective = OBJECTIVES[seed % len(OBJECTIVES)]
    params = {"objective": objective, "learning_rate": 0.5, "seed": seed, "verbosity": -1}
    for choices in OPTIONS:
        params |= rng.choice(choices) if rng.random() < 0.5 else {}
    for choices in KINDS if seed >= KINDS_FROM else ():
        params = merge_params(params, rng.choice(choices) if rng.random() < 0.5 else {})
    if "linear_tree" in params:
        params.pop("monotone_constraints", None)
    X, y = draw_table(rng, seed)
    columns = {"label": tables.labels_for(objective, y)}
    if objective == "lambdarank":
        columns = {"label": tables.labels_for("multiclass", y), "group": [10] * (len(y) // 10)}
    elif rng.random() < 0.3:
        params["leaf_step"] = "search"
    if rng.random() < 0.5:
        columns["weight"] = numbers.lognormal(size=len(y)) * (numbers.random(len(y)) > 0.1)
    if rng.random() < 0.3 and not objective.startswith(("multi", "gaussian")):
        columns["init_score"] = numbers.normal(size=len(y)) / 3
    return Case(params, X, columns)


@pytest.fixture(scope="module", params=SEEDS)
def case(request):
    case, seen = draw_case(request.param), {}

    def remember(predictions, data):
        seen["training" if data is own else "valid"] = np.array(predictions)
        return "nothing", 0.0, False

    own, same = (bj.Dataset(case.X, **case.columns) for _ in range(2))
    params = case.params | {"num_threads": 1}
    model = bj.train(params, own, ROUNDS, valid_sets=[own, same], feval=remember)
    return case._replace(params=params, model=model, scores=seen)


def is_encoded(case):
    return case.params.get("categorical_encoding") == "target" and "city" in case.X


def is_exact(case):
    """Tell whether training's scores have no rounding errors that predictions lack."""
    has_inexact_sums = "linear_tree" in case.params or "init_score" in case.columns
    boosting = case.params.get("boosting")
    return boosting != "rf" and not (boosting == "dart" and has_inexact_sums)


def trees(model):
    return model.model_to_string().partition('"trees"')[2]


def test_the_scores_of_training_equal_predict(case):
    predictions = case.predict(case.model)
    assert np.isfinite(predictions).all()
    tolerance = 0 if is_exact(case) else 1e-10
    np.testing.assert_allclose(case.scores["valid"], predictions, tolerance, tolerance)
    if not is_encoded(case):  # there a training row's statistics leave out its own label
        np.testing.assert_allclose(case.scores["training"], predictions, tolerance, tolerance)


def test_a_rows_prediction_does_not_depend_on_its_batch(case):
    model, X = case.model, case.X
    zeros = np.zeros((len(X), model.num_model_per_iteration()))
    whole = model.predict(X, raw_score=True, init_score=zeros, num_threads=2)
    for rows in slice(0, 1), slice(5, 12), slice(50, 100):
        part = model.predict(X[rows], raw_score=True, init_score=zeros[rows])
        np.testing.assert_array_equal(part, whole[rows])


def test_saving_and_loading_change_nothing(case):
    text, expected = case.model.model_to_string(), case.predict(case.model)
    for loaded in bj.Booster(model_str=text), pickle.loads(pickle.dumps(case.model)):
        np.testing.assert_array_equal(case.predict(loaded), expected)
        assert loaded.model_to_string() == text
    if is_encoded(case) or case.params.keys() >= {"linear_tree", "zero_as_missing"}:
        return
    if case.params["objective"] not in ("gaussian", "multi_quantile"):
        exported = bj.Booster(model_str=case.model.to_lightgbm())
        np.testing.assert_allclose(case.predict(exported), expected, rtol=1e-10, atol=1e-12)


def test_the_container_changes_nothing(case):
    others = [polars.from_pandas(case.X), pyarrow.Table.from_pandas(case.X)]
    if "city" not in case.X:
        matrix = case.X.to_numpy()
        others += [matrix, scipy.sparse.csr_matrix(matrix), scipy.sparse.csc_array(matrix)]
    expected = case.predict(case.model)
    for X in others:
        np.testing.assert_array_equal(case.predict(case.model, X), expected)
    assert trees(case.train(others[case.params["seed"] % len(others)])) == trees(case.model)


def test_threads_and_bundling_change_nothing(case):
    assert trees(case.train(num_threads=3, enable_bundle=False)) == trees(case.model)


def test_continued_training_changes_nothing(case):
    if case.params.get("boosting") == "dart" and not is_exact(case):
        pytest.skip("rounding errors in its scores may decide a tie")
    first = bj.Booster(model_str=case.train(rounds=1).model_to_string())
    continued = case.train(rounds=ROUNDS - 1, init_model=first)
    if case.params.get("boosting") == "dart" and is_encoded(case):
        # The thresholds of encoded columns differ in their last digits, as the manual says.
        np.testing.assert_array_equal(case.predict(continued), case.predict(case.model))
    else:
        assert trees(continued) == trees(case.model)


def test_contributions_sum_to_the_raw_score(case):
    if "linear_tree" in case.params:
        pytest.skip("linear leaves have none")
    model, X = case.model, case.X[:100]
    offset = np.ones((len(X), model.num_model_per_iteration()))
    parts = model.predict(X, pred_contrib=True, init_score=offset).reshape(*offset.shape, -1)
    raw = model.predict(X, raw_score=True, init_score=offset).reshape(offset.shape)
    np.testing.assert_allclose(parts.sum(axis=2), raw, rtol=1e-9, atol=1e-9)
    assert not parts[:, :, :-1][:, :, model.feature_importance() == 0].any()


def leaves_with_paths(node, path=()):
    if "leaf_value" in node:
        yield node, path
        return
    for side in "left_child", "right_child":
        yield from leaves_with_paths(node[side], (*path, node["split_feature"]))


def test_the_shape_of_each_tree_obeys_the_parameters(case):
    params, is_levelwise = case.params, "grow_policy" in case.params
    sets = None if is_encoded(case) else params.get("interaction_constraints")
    for tree in case.model.dump_model()["tree_info"]:
        assert tree["num_leaves"] <= params.get("num_leaves", 64 if is_levelwise else 31)
        for leaf, path in leaves_with_paths(tree["tree_structure"]):
            assert len(path) <= params.get("max_depth", 6 if is_levelwise else np.inf)
            assert not path or leaf["leaf_count"] >= params.get("min_data_in_leaf", 20)
            assert not sets or any(set(path) <= set(each) for each in sets)


def test_monotone_constraints_hold(case):
    X, values = case.X[:40], [-np.inf, -1.5, -0.5, 0, 0.2, 0.7, 1, 1.8, np.inf]
    if "zero_as_missing" in case.params:
        values.remove(0)
    model = case.model
    if "monotone_constraints" not in case.params:
        model = case.train(rounds=2, linear_tree=False, monotone_constraints={0: 1, 1: -1})
    grid = pd.concat([X] * len(values))
    zeros = np.zeros((len(grid), model.num_model_per_iteration()))
    for name, direction in zip(X.columns, (1, -1), strict=False):
        varied = grid.assign(**{name: np.repeat(values, len(X))})
        raw = model.predict(varied, raw_score=True, init_score=zeros).reshape(len(values), -1)
        assert (direction * np.diff(raw, axis=0) >= 0).all()
