"""The estimators' generated docstrings. tests/test_docstrings.py checks their form."""

import inspect
from dataclasses import fields

import processes
import pytest
from numpydoc.docscrape import NumpyDocString
from sklearn.utils import estimator_html_repr

import boostjit as bj
from boostjit.params import MAIN_NAMES, Settings

ESTIMATORS = [bj.BoostJITRegressor, bj.BoostJITClassifier, bj.BoostJITRanker]


def types_in(estimator, section):
    return {entry.name: entry.type for entry in NumpyDocString(inspect.getdoc(estimator))[section]}


def fitted(estimator):
    X, y = bj.datasets.load_breast_cancer()
    queries = {"group": [len(y)]} if estimator is bj.BoostJITRanker else {}
    return estimator(n_estimators=2, max_bin=15).fit(X, y, **queries)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_each_setting_is_documented_once_with_the_default_in_force(estimator):
    named = types_in(estimator, "Parameters")
    assert named["num_leaves"] == "int, default=31"
    assert named["n_estimators"] == "int, default=100"
    assert fitted(estimator).objective_ in named["objective"]
    names = [*named, *types_in(estimator, "Other Parameters")]
    documented = [MAIN_NAMES[name] for name in names if name in MAIN_NAMES]
    assert sorted(documented) == sorted(setting.name for setting in fields(Settings))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_fitted_attributes_are_those_documented(estimator):
    names = dir(fitted(estimator))
    attributes = {name for name in names if name.endswith("_") and not name.startswith("_")}
    assert attributes == types_in(estimator, "Attributes").keys()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learn_draws_the_estimator(estimator):
    for model in (estimator(max_bin=15), fitted(estimator)):
        assert "max_bin" in estimator_html_repr(model)


@pytest.mark.slow
def test_the_estimators_work_without_docstrings(tmp_path):
    script = """
        import boostjit as bj
        model = bj.BoostJITClassifier(n_estimators=2).fit(*bj.datasets.load_breast_cancer())
        print(model.__doc__, model.fit.__doc__, model.n_estimators_)
    """
    assert processes.run(script, tmp_path, PYTHONOPTIMIZE=2) == "None None 2"
