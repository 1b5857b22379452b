"""Scripts written for LightGBM run unchanged, and their models are as good.

Each script takes the library as `lgb` and returns losses on held-out rows.
"""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline

import boostjit

rng = np.random.default_rng(0)
ROWS = 8000
TABLE = pd.DataFrame(rng.normal(size=(ROWS, 6)), columns=list("abcdef"))
TABLE["shop"] = rng.integers(0, 20, ROWS)
SIGNAL = TABLE.eval("a + sin(2 * b) + c * d / 2") + rng.normal(0, 0.6, 20)[TABLE["shop"]]
TABLE.loc[rng.random(ROWS) < 0.1, "b"] = np.nan
NUMBER = (SIGNAL + rng.normal(size=ROWS)).to_numpy()
FLAG, GRADE = (NUMBER > 0.5).astype(int), np.digitize(NUMBER, [-0.5, 1])
COUNT, WEIGHT = rng.poisson(np.exp(SIGNAL / 2)), rng.uniform(0.5, 2, ROWS)
TRAIN, TEST = slice(0, 3000), slice(3000, None)
X, X_test = TABLE[TRAIN], TABLE[TEST]
QUIET = {"verbose": -1, "num_threads": 1, "num_leaves": 15}

SCRIPTS = []
script = SCRIPTS.append


def sigmoid(raw):
    return 1 / (1 + np.exp(-raw))


def square_error(predictions):
    return metrics.mean_squared_error(NUMBER[TEST], predictions)


@script
def early_stopping_saving_and_importance(lgb):
    params = QUIET | {
        "task": "train",
        "boosting_type": "gbdt",
        "objective": "regression",
        "metric": {"l2", "l1"},
        "feature_fraction": 0.9,
        "bagging_fraction": 0.8,
        "bagging_freq": 5,
        "force_col_wise": True,
        "save_binary": True,
    }
    train = lgb.Dataset(X, NUMBER[TRAIN], weight=WEIGHT[TRAIN], free_raw_data=False)
    valid = lgb.Dataset(X_test, NUMBER[TEST], reference=train)
    record = {}
    callbacks = [lgb.early_stopping(10), lgb.log_evaluation(50), lgb.record_evaluation(record)]
    model = lgb.train(params, train, 500, [train, valid], ["train", "valid"], callbacks=callbacks)
    assert len(record["valid"]["l1"]) == model.best_iteration + 10
    gain = pd.Series(model.feature_importance("gain"), model.feature_name())
    assert gain.idxmax() == "a"
    assert (
        len(model.dump_model()["tree_info"]) == model.trees_to_dataframe()["tree_index"].nunique()
    )
    model.save_model("model.txt", num_iteration=model.best_iteration)
    loaded = pickle.loads(pickle.dumps(lgb.Booster(model_file="model.txt")))
    shap = loaded.predict(X_test[:20], pred_contrib=True)
    np.testing.assert_allclose(shap.sum(axis=1), model.predict(X_test[:20]))
    return square_error(loaded.predict(X_test, validate_features=True)), model.best_score["valid"][
        "l1"
    ]


@script
def cross_validation(lgb):
    params = QUIET | {"objective": "binary", "metric": ["binary_logloss", "auc"]}
    data, folds = lgb.Dataset(X, label=FLAG[TRAIN]), StratifiedKFold(3).split(X, FLAG[TRAIN])
    stop = lgb.early_stopping(10, first_metric_only=True, verbose=False)
    result = lgb.cv(params, data, 200, folds, callbacks=[stop], return_cvbooster=True)
    assert len(result["valid auc-stdv"]) == result["cvbooster"].best_iteration
    averaged = np.mean(result["cvbooster"].predict(X_test), axis=0)
    return result["valid binary_logloss-mean"][-1], metrics.log_loss(FLAG[TEST], averaged)


@script
def custom_objective_and_metric(lgb):
    def log_likelihood(preds, train_data):
        p = sigmoid(preds)
        return p - train_data.get_label(), p * (1 - p)

    def brier(preds, eval_data):
        return "brier", np.mean((sigmoid(preds) - eval_data.get_label()) ** 2), False

    train = lgb.Dataset(X.to_numpy(), FLAG[TRAIN], feature_name=list(X))
    valid = train.create_valid(X_test.to_numpy(), FLAG[TEST])
    params = QUIET | {"objective": log_likelihood, "metric": "None", "early_stopping_round": 10}
    model = lgb.train(params, train, 200, valid_sets=[valid], feval=brier)
    loss = metrics.log_loss(FLAG[TEST], sigmoid(model.predict(X_test.to_numpy())))
    return loss, model.best_score["valid_0"]["brier"]


@script
def categories_and_classes(lgb):
    params = QUIET | {"objective": "multiclass", "num_class": 3}
    named = TABLE.assign(shop=TABLE["shop"].map("shop {}".format).astype("category"))
    losses = []
    for table, declared in [(TABLE, ["shop"]), (named, "auto")]:
        data = lgb.Dataset(table[TRAIN], GRADE[TRAIN], categorical_feature=declared)
        losses.append(
            metrics.log_loss(GRADE[TEST], lgb.train(params, data, 30).predict(table[TEST]))
        )
    return losses


@script
def counts_on_sparse_data(lgb):
    matrix = sp.csr_matrix(pd.get_dummies(TABLE.fillna(0), columns=["shop"], dtype=float))
    losses = []
    for params in (
        {"objective": "poisson"},
        {"objective": "tweedie", "tweedie_variance_power": 1.2},
    ):
        model = lgb.train(QUIET | params, lgb.Dataset(matrix[TRAIN], COUNT[TRAIN]), 50)
        losses.append(metrics.mean_poisson_deviance(COUNT[TEST], model.predict(matrix[TEST])))
    return losses


@script
def ranking(lgb):
    params = QUIET | {"objective": "lambdarank", "metric": "ndcg", "ndcg_eval_at": [5]}
    train = lgb.Dataset(X, GRADE[TRAIN], group=[20] * 150)
    valid = lgb.Dataset(X_test, GRADE[TEST], reference=train)
    valid.set_group([20] * 250)
    model = lgb.train(params, train, 40, valid_sets=[valid])
    folds = lgb.cv(params, train, 20, folds=GroupKFold(3))
    return 1 / model.best_score["valid_0"]["ndcg@5"], 1 / folds["valid ndcg@5-mean"][-1]


@script
def update_loop_and_continued_training(lgb):
    train = lgb.Dataset(X, NUMBER[TRAIN], free_raw_data=False)
    model = lgb.Booster(params=QUIET | {"objective": "regression"}, train_set=train)
    valid = train.create_valid(X_test, NUMBER[TEST])
    model.add_valid(valid, "valid")
    for _ in range(20):
        model.update()
    [(_, _, halfway, _)] = model.eval_valid()
    assert model.eval(valid, "valid")[0][2] == halfway
    model.free_dataset()
    slower = lgb.reset_parameter(learning_rate=lambda iteration: 0.1 * 0.99**iteration)
    more = lgb.Dataset(X, NUMBER[TRAIN])
    model = lgb.train(QUIET, more, 20, init_model=model, callbacks=[slower])
    assert model.current_iteration() == 40
    return halfway, square_error(model.predict(X_test))


@script
def constraints_and_goss(lgb):
    params = QUIET | {
        "monotone_constraints": [1, 0, 0, 0, 0, 0, 0],
        "interaction_constraints": [[0, 1], [2, 3], [4, 5, 6]],
        "data_sample_strategy": "goss",
        "top_rate": 0.4,
        "other_rate": 0.3,
        "categorical_feature": [6],
    }
    model = lgb.train(params, lgb.Dataset(X.to_numpy(), NUMBER[TRAIN]), 80)
    return [square_error(model.predict(X_test.to_numpy()))]


@script
def classifier_with_early_stopping(lgb):
    y = np.array(["bad", "fair", "good"])[GRADE]
    model = lgb.LGBMClassifier(n_estimators=200, class_weight="balanced", random_state=1, **QUIET)
    stop = lgb.early_stopping(5, verbose=False)
    options = {"eval_metric": "logloss", "categorical_feature": ["shop"], "callbacks": [stop]}
    model.fit(X, y[TRAIN], eval_set=[(X_test, y[TEST])], **options)
    assert len(model.evals_result_["valid_0"]["multi_logloss"]) == model.best_iteration_ + 5
    assert model.feature_name_ == list(X)
    error = 1 - model.score(X_test, y[TEST])
    return error, metrics.log_loss(y[TEST], model.predict_proba(X_test))


@script
def regressor_with_custom_functions(lgb):
    def lopsided(y_true, y_pred):
        factor = np.where(y_true > y_pred, 5.0, 1.0)
        return 2 * factor * (y_pred - y_true), 2 * factor

    def lopsided_loss(y_true, y_pred):
        return "lopsided", np.mean(np.where(y_true > y_pred, 5, 1) * (y_true - y_pred) ** 2), False

    model = lgb.LGBMRegressor(n_estimators=50, **QUIET).set_params(objective=lopsided)
    model.fit(X, NUMBER[TRAIN], eval_set=[(X_test, NUMBER[TEST])], eval_metric=lopsided_loss)
    return model.best_score_["valid_0"]["lopsided"], model.best_score_["valid_0"]["l2"]


@script
def estimators_inside_others(lgb):
    regressor = lgb.LGBMRegressor(n_estimators=30, importance_type="gain", **QUIET)
    pipeline = Pipeline(
        [("select", SelectFromModel(regressor, threshold=0, max_features=5)), ("trees", regressor)]
    )
    search = GridSearchCV(pipeline, {"trees__max_bin": [3, 63]}, cv=2)
    stack = StackingRegressor([("trees", regressor)], cv=2)
    calibrated = CalibratedClassifierCV(lgb.LGBMClassifier(n_estimators=30, **QUIET), cv=2)
    return (
        square_error(search.fit(X, NUMBER[TRAIN]).predict(X_test)),
        square_error(stack.fit(X, NUMBER[TRAIN]).predict(X_test)),
        metrics.log_loss(FLAG[TEST], calibrated.fit(X, FLAG[TRAIN]).predict_proba(X_test)),
    )


@script
def ranker(lgb):
    model = lgb.LGBMRanker(n_estimators=40, **QUIET)
    valid = {"eval_set": [(X_test, GRADE[TEST])], "eval_group": [[20] * 250], "eval_at": [3, 10]}
    model.fit(X, GRADE[TRAIN], group=[20] * 150, **valid)
    return [1 / model.best_score_["valid_0"][name] for name in ("ndcg@3", "ndcg@10")]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning:lightgbm", "ignore:The argument 'eval_set'")
@pytest.mark.parametrize("run", SCRIPTS, ids=lambda run: run.__name__)
def test_a_script_does_as_well_with_either_import(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.testing.assert_allclose(run(boostjit), run(lightgbm), rtol=0.02)
