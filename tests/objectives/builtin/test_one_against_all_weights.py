"""`multiclassova` with `is_unbalance` or `scale_pos_weight`."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest

import boostjit as bj

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 8, size=(600, 3)).astype(float)
# The first class outnumbers the other two together.
Y = np.digitize(X[:, 0] + 2 * RANDOM.normal(size=600), [5, 7.5])
WEIGHT = RANDOM.uniform(0.5, 2, 600)
PARAMS = {"objective": "multiclassova", "num_class": 3, "num_leaves": 3, "verbose": -1}
CLASS_WEIGHTS = [{"is_unbalance": True}, {"unbalance": "true"}, {"scale_pos_weight": 3}]


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("class_weights", CLASS_WEIGHTS)
def test_the_model_is_lightgbms(class_weights, weight):
    params = PARAMS | class_weights | {"boost_from_average": False, "num_threads": 1}
    ours = bj.train(params, bj.Dataset(X, Y, weight=weight), 5)
    theirs = lgb.train(params, lgb.Dataset(X, Y, weight=weight), 5)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize("leaf_step", ["auto", "search"])
@pytest.mark.parametrize("class_weights", CLASS_WEIGHTS[1:])
def test_each_class_gets_the_model_of_binary(class_weights, leaf_step):
    params = class_weights | {"num_leaves": 3, "leaf_step": leaf_step}
    together = bj.train(PARAMS | params, bj.Dataset(X, Y), 3).predict(X)
    for k in range(3):
        alone = bj.train(params | {"objective": "binary"}, bj.Dataset(X, k == Y), 3).predict(X)
        np.testing.assert_allclose(together[:, k], alone, atol=2e-3)


def test_the_weights_survive_files_and_pickles():
    model = bj.LGBMClassifier(objective="ova", is_unbalance=True, n_estimators=3).fit(X, Y).booster_
    copies = [
        pickle.loads(pickle.dumps(model)),
        bj.Booster(model_str=model.model_to_string()),
        bj.Booster(model_str=model.to_lightgbm()),
    ]
    for each in copies:
        refitted = each.refit(X, Y, decay_rate=0)
        np.testing.assert_allclose(refitted.predict(X), model.predict(X), atol=1e-3)


def test_the_two_cannot_be_combined():
    with pytest.raises(ValueError, match="both weigh the classes"):
        bj.train(PARAMS | {"is_unbalance": True, "scale_pos_weight": 2}, bj.Dataset(X, Y))
