"""New pickles of a Booster, a Dataset and Neighbors. tests/compatibility opens released ones."""

import io
import pickle
import sys
import threading
from types import ModuleType

import numpy as np
import pytest
import tables

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error")

X, Y = tables.mixed_frame(600)
OBJECTIVE_SOURCE = """
def square(preds, data):
    return preds - data.get_label(), 0 * preds + 1
"""
# Later releases must open whatever a pickle names, so this lists no kernel's array layout.
STABLE_MODULES = {"boostjit.data.dataset", "boostjit.data.table", "boostjit.data.targets"}


def load_with_modules(pickled):
    """Return the unpickled object, and those of boostjit's modules that the pickle names."""
    modules = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    value = RecordingUnpickler(io.BytesIO(pickled)).load()
    return value, {module for module in modules if module.startswith("boostjit")}


def assert_predicts_without_its_objective(loaded, model, objective):
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="Pass that function again"):
        loaded.refit(X, -Y)
    refitted = loaded.refit(X, -Y, objective=objective)
    np.testing.assert_array_equal(refitted.predict(X), model.refit(X, -Y).predict(X))


def test_a_booster_whose_objective_cant_be_imported_warns_and_predicts(monkeypatch):
    module = ModuleType("users_objectives")
    exec(OBJECTIVE_SOURCE, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    model = bj.train({"objective": module.square}, bj.Dataset(X, Y), 3)
    pickled = pickle.dumps(model)
    assert pickle.loads(pickled).params["objective"] is module.square

    monkeypatch.delitem(sys.modules, module.__name__)
    with pytest.warns(UserWarning, match="<square>, couldn't be restored.*users_obj") as caught:
        loaded = pickle.loads(pickled)
    assert [warning.filename for warning in caught] == [__file__]
    assert_predicts_without_its_objective(loaded, model, module.square)


def test_a_booster_whose_objective_cant_be_pickled_warns_and_predicts():
    lock = threading.Lock()

    def locked(preds, data):
        with lock:
            return preds - data.get_label(), np.ones_like(preds)

    model = bj.train({"objective": locked}, bj.Dataset(X, Y), 3)
    pickled = pickle.dumps(model)
    with pytest.warns(UserWarning, match="<locked>.*couldn't be pickled"):
        loaded = pickle.loads(pickled)
    assert_predicts_without_its_objective(loaded, model, locked)


@pytest.mark.parametrize("params", [{}, {"objective": "l2"}, {"application": "regression"}])
@pytest.mark.parametrize("damage", ["none", "not pickled", "not restorable"])
def test_a_booster_with_a_named_objective_never_warns(params, damage):
    model = bj.train(params, bj.Dataset(X, Y), 3)
    expected = model.refit(X, -Y).predict(X)
    state = model.__getstate__()
    if damage == "not pickled":
        del state["params"]
    elif damage == "not restorable":
        state["params"] = b"no pickle"
    loaded = bj.Booster.__new__(bj.Booster)
    loaded.__setstate__(state)
    assert loaded.params == params
    np.testing.assert_array_equal(loaded.refit(X, -Y).predict(X), expected)


@pytest.mark.parametrize("make_table", [tables.mixed_frame, tables.numbers, tables.one_hot])
def test_a_binned_dataset_is_pickled_without_its_bins(make_table):
    table, y = make_table(600)
    data = bj.Dataset(table, y, weight=np.arange(600) % 3, params={"max_bin": 15})
    expected = bj.train({}, data, 3).model_to_string()
    loaded, modules = load_with_modules(pickle.dumps(data))
    assert "boostjit.data.dataset" in modules
    assert modules <= STABLE_MODULES
    assert bj.train({}, loaded, 3).model_to_string() == expected
    assert bj.train({}, data, 3).model_to_string() == expected


def test_a_pickled_dataset_keeps_the_users_attributes():
    data = bj.Dataset(X, Y).construct()
    data.costs = [1.0, 2.0]
    data._note = "for a custom objective"
    loaded = pickle.loads(pickle.dumps(data))
    assert loaded.costs == [1.0, 2.0]
    assert loaded._note == "for a custom objective"
    assert vars(loaded).keys() == vars(data).keys()


@pytest.mark.parametrize("encoding", ["partition", "target"])
def test_neighbors_are_pickled_without_the_forests_internals(encoding):
    model = bj.train({"categorical_encoding": encoding}, bj.Dataset(X, Y), 5)
    neighbors = bj.Neighbors(model, X)
    queries, _ = tables.mixed_frame(50, seed=1)
    expected = neighbors.query(queries)  # which also builds the forest's prediction tables
    loaded, modules = load_with_modules(pickle.dumps(neighbors))
    assert modules == {"boostjit.boosting.neighbors"}
    np.testing.assert_array_equal(loaded.query(queries), expected)
