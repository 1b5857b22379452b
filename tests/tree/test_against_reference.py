"""Whole models against the exhaustive reference in naive.py."""

import naive
import numpy as np
import pytest

import boostjit as bj

CATEGORICAL = [3, 4]


def random_case(seed):
    rng = np.random.default_rng(seed)
    rows = 400
    X = np.column_stack([rng.integers(-k // 3, k - k // 3, rows) for k in (25, 9, 2, 3, 12, 6)])
    X = X.astype(float)
    X[:, CATEGORICAL] += 4
    X[:, 5] *= rng.random(rows) < 0.3
    signal = np.sin(X[:, 0] / 3) + 0.2 * X[:, 1] * X[:, 2] + np.cos(5 * X[:, 4]) + X[:, 3] % 2
    X[rng.random(X.shape) < [0.15, 0, 0, 0.1, 0.1, 0.05]] = np.nan
    options = {
        "num_leaves": int(rng.integers(2, 14)),
        "max_depth": int(rng.integers(2, 7)),
        "min_data_in_leaf": int(rng.choice([3, 10, 30])),
        "min_sum_hessian_in_leaf": rng.choice([1e-3, 4.0]),
        "lambda_l1": rng.choice([0, 0.7]),
        "lambda_l2": rng.choice([0, 5.0]),
        "min_gain_to_split": rng.choice([0, 1.5]),
        "min_data_per_group": int(rng.choice([1, 25])),
        "max_cat_threshold": int(rng.choice([2, 32])),
        "cat_smooth": rng.choice([2.0, 10.0]),
        "learning_rate": 0.4,
    }
    if seed % 4 == 0:
        options["max_delta_step"] = 0.8
    return X, signal + np.isnan(X[:, 0]) + rng.normal(size=rows), rng.gamma(2, 0.5, rows), options


@pytest.mark.parametrize("policy", ["leafwise", "levelwise"])
@pytest.mark.parametrize("seed", range(16))
def test_trees_equal_the_naive_reference(seed, policy):
    X, y, weight, options = random_case(seed)
    options["grow_policy"] = policy
    objective, y = ("binary", y > 0.5) if seed % 2 else ("regression", y)

    def derivatives(raw):
        p = 1 / (1 + np.exp(-raw))
        return (p - y, p * (1 - p)) if seed % 2 else (raw - y, np.ones(len(y)))

    raw, gains = naive.boost(X, derivatives, weight, CATEGORICAL, naive.Options(**options), 3)
    fixed = {"objective": objective, "boost_from_average": False, "min_data_in_bin": 1}
    data = bj.Dataset(X, y, weight=weight, categorical_feature=CATEGORICAL)
    model = bj.train(options | fixed | {"leaf_step": "newton"}, data, 3)

    splits = model.trees_to_dataframe().dropna(subset="split_gain")
    order = np.lexsort(
        (splits["node_index"].str.split("S").str[1].astype(int), splits["tree_index"])
    )
    np.testing.assert_allclose(splits["split_gain"].to_numpy()[order], gains, rtol=1e-8)
    np.testing.assert_allclose(model.predict(X, raw_score=True), raw, atol=1e-9)


def test_gamma_is_compared_with_the_gain_without_its_half():
    X, y = np.repeat([[0.0], [1.0]], 20, axis=0), np.repeat([0.0, 1.0], 20)
    gain = 10**2 / 20 + 10**2 / 20

    def splits(gamma):
        model = bj.train({"gamma": gamma, "verbose": -1}, bj.Dataset(X, y), 1)
        return model.feature_importance().sum()

    assert (splits(gain * 0.999), splits(gain * 1.001)) == (1, 0)


def test_levelwise_defaults_to_a_full_tree_of_depth_six():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 6))
    model = bj.train({"grow_policy": "depthwise"}, bj.Dataset(X, X.sum(axis=1)), 1)
    leaves = model.trees_to_dataframe().query("left_child.isna()")
    assert leaves["node_depth"].tolist() == [7] * 64
