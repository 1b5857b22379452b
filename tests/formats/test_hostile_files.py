"""Valid files that are built to cost far more memory or time than their size suggests."""

import codecs
import json
import os
import threading
import tracemalloc
from itertools import combinations

import numpy as np
import pytest

import boostjit as bj
from boostjit.formats import files

MEGABYTE = 2**20


def document(features, trees, **fields):
    head = {"format": "boostjit", "version": 1, "objective": "regression", "link": ["identity"]}
    head |= {"intercept": [0], "uses_offset": False, "best_iteration": 0, "best_score": {}}
    head |= {"params": {}, "history": {}, "column_names": None, "frame_levels": []}
    return json.dumps(head | {"features": features, "trees": trees} | fields)


def numeric(count):
    return [{"name": f"x{f}"} for f in range(count)]


def categorical(name, count):
    return {"name": name, "categorical": True, "levels": list(range(count))}


def chain(features, thresholds, categories=None):
    """Return a tree in which split k sends rows left to a leaf worth k + 1, or else on."""
    count = len(features)
    values = np.zeros(2 * count + 1, int)
    values[1::2] = np.arange(count) + 1
    rows = np.ones_like(values)
    rows[::2] = np.arange(count + 1, 0, -1)
    return {
        "rate": 1,
        "parent": list(range(0, 2 * count, 2)),
        "feature": list(features),
        "threshold": list(thresholds),
        "missing_left": [False] * count,
        "gain": [1] * count,
        "levels": categories or [[]] * count,
        "value": values.tolist(),
        "hess": rows.tolist(),
        "count": rows.tolist(),
    }


def encoder(feature_sets, num_targets=64, keys=(1,), totals=(1,)):
    sums = [[1] * len(keys), *[None] * num_targets, *[totals] * num_targets]
    return {
        "signals": [{"kind": "label", "number": k} for k in range(num_targets)],
        "overall": [1] * len(sums),
        "batches": [],
        "tallies": [
            {"features": f, "smoothing": 1, "keys": keys, "sums": sums} for f in feature_sets
        ],
    }


def within(megabytes, work):
    """Return `work()`, which must not need more memory than this."""
    tracemalloc.start()
    try:
        result = work()
        assert tracemalloc.get_traced_memory()[1] < megabytes * MEGABYTE
    finally:
        tracemalloc.stop()
    return result


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    model = bj.Booster(model_str=document(numeric(1), [chain([0], [0])]))
    model.predict([[0]]), model.predict([[0]], pred_contrib=True)


def test_many_splits_on_a_feature_with_many_categories():
    # As bitsets these would take 250 MB, and as much again as tables for large batches.
    categories = 200_000
    sets = [[199_999 - k, k] for k in range(200)]
    trees = [chain([0] * 200, [categories] * 200, sets)] * 50
    model = bj.Booster(model_str=document([categorical("id", categories)], trees))
    ids = np.tile([0, 7, 199, 200, 199_799, 199_800, 199_999, 200_000], 130)
    expected = np.tile([1, 8, 200, 0, 0, 200, 1, 0], 130) * 50
    np.testing.assert_array_equal(within(40, lambda: model.predict(ids[:, None])), expected)


def test_lists_and_bitsets_of_categories_give_the_sets_that_the_file_lists():
    rng = np.random.default_rng(0)
    categories = 9000
    sizes = [0, 1, 2, 3, 200, 5, 31, 32, 77, 78, 1, 3000]
    sets = [rng.integers(categories, size=size).tolist() for size in sizes]
    known = [categories if k % 3 else max([0, *each]) + 1 for k, each in enumerate(sets)]
    trees = [chain([0], [count], [each]) for count, each in zip(known, sets, strict=True)]
    model = bj.Booster(model_str=document([categorical("id", categories)], trees))
    ids = np.arange(categories + 2)[:, None]
    members = np.hstack([np.isin(ids, each) for each in sets])
    np.testing.assert_array_equal(model.predict(ids, pred_leaf=True) == 0, members)
    np.testing.assert_array_equal(model.predict(ids), members.sum(axis=1))
    np.testing.assert_allclose(
        model.predict(ids, pred_contrib=True).sum(axis=1), members.sum(axis=1), atol=1e-12
    )


def test_the_deepest_tree_is_predicted_and_explained():
    count = 131_071
    model = bj.Booster(model_str=document(numeric(1), [chain([0] * count, range(count))]))
    X = np.array([[-1.0], [70_000.5], [count - 1]])
    np.testing.assert_array_equal(model.predict(X), [1, 70_002, count])
    parts = within(50, lambda: model.predict(X, pred_contrib=True))
    np.testing.assert_allclose(parts.sum(axis=1), [1, 70_002, count], atol=1e-4)


def test_a_deep_tree_over_many_features_is_predicted_but_not_explained():
    count = 3000
    model = bj.Booster(model_str=document(numeric(count), [chain(range(count), [0] * count)]))
    X = 1 - np.eye(count)[[0, 2999]]
    np.testing.assert_array_equal(model.predict(X), [1, 3000])
    with pytest.raises(ValueError, match="too deep for pred_contrib"):
        model.predict(X, pred_contrib=True)


def test_a_long_name_is_not_repeated_for_each_encoded_column():
    text = document([categorical("x" * MEGABYTE, 2)], [], encoder=encoder([[0]]))
    assert within(10, lambda: bj.Booster(model_str=text).predict([[1]])) == [0]


def test_an_export_that_would_be_huge_is_refused():
    feature = {"name": "id", "categorical": True, "from_numbers": True, "levels": [0, 2**24 - 1]}
    model = bj.Booster(model_str=document([feature], [chain([0] * 3000, [2] * 3000, [[1]] * 3000)]))
    with pytest.raises(ValueError, match="pandas category"):
        model.to_lightgbm()


def test_a_drawing_that_would_be_huge_is_refused():
    model = bj.Booster(model_str=document(numeric(1), [chain([0] * 2000, range(2000))]))
    with pytest.raises(ValueError, match="too large to draw"):
        bj.plot_tree(model)


def projection(num_features, num_folds):
    term = {"low": 0, "high": 1, "mean": 0, "slope": [1] * num_folds}
    return {
        "kind": "projection",
        "features": list(range(num_features)),
        "output": 0,
        "shares": [1 / num_features] * num_features,
        "terms": [term] * num_features,
    }


def nested(depth):
    return [nested(depth - 1)] if depth else []


PAIRS = [[0], *combinations(range(12), 2)]
REFUSED = {
    "over 131,072 leaves": lambda: document(numeric(1), [chain([0] * 2**17, [0] * 2**17)]),
    "from 1 to 1000 outputs": lambda: document(numeric(1), [], link=["log"] * 1001),
    "nested too deeply": lambda: document(numeric(1), [], params={"seed": nested(300)}),
    "other metrics in every round": lambda: document(
        numeric(1), [], history={k: {k: 0} for k in range(5000)}
    ),
    "over 64 pairs": lambda: document(
        [categorical(str(f), 2) for f in range(12)], [], encoder=encoder(PAIRS)
    ),
    "over 64 encoding targets": lambda: document(
        [categorical("a", 2)], [], encoder=encoder([[0]], 65)
    ),
    "'signals' are unknown": lambda: document(
        [categorical("a", 2)], [], encoder=encoder([[0]]) | {"signals": []}
    ),
    "over 256 derived columns": lambda: document(numeric(1), [], derived=[projection(1, 5)] * 257),
    "over 256 features": lambda: document(numeric(257), [], derived=[projection(257, 5)]),
    "from 1 to 16 folds": lambda: document(numeric(1), [], derived=[projection(1, 17)]),
    "'sums' must be a list": lambda: document(
        [categorical("a", 2)], [], encoder=encoder([[0]], totals=None)
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_files_beyond_the_limits_are_refused(message):
    with pytest.raises(ValueError, match=f"Can't open the model.*{message}"):
        bj.Booster(model_str=REFUSED[message]())


@pytest.mark.parametrize("field", ["num_leaves", "max_feature_idx", "num_tree_per_iteration"])
def test_lightgbms_counts_are_not_believed(field):
    text = bj.Booster(model_str=document(numeric(1), [chain([0], [0])])).to_lightgbm()
    text = text.replace(f"\n{field}=", f"\n{field}=100000000")

    def load():
        with pytest.raises(ValueError, match="Can't open the model"):
            bj.Booster(model_str=text)

    within(1, load)


def test_a_file_cannot_choose_the_number_of_threads():
    text = document(numeric(1), [], params={"n_jobs": 4096, "verbose": "x", "eta": 0.5})
    assert bj.Booster(model_str=text).params == {"eta": 0.5}


def test_a_file_over_the_limit_is_neither_read_nor_written(tmp_path, monkeypatch):
    model = bj.Booster(model_str=document(numeric(1), [])).save_model(tmp_path / "model")
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="larger than the limit"):
        bj.Booster(model_file=tmp_path / "model")
    with pytest.raises(ValueError, match="over the limit"):
        model.save_model(tmp_path / "other")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="This system has no named pipes.")
def test_a_pipe_is_read_only_up_to_the_limit(tmp_path, monkeypatch):
    def write():
        try:
            (tmp_path / "pipe").write_bytes(b" " * 8 * MEGABYTE)
        except BrokenPipeError:
            cut_off.set()

    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setattr(files, "MAX_BYTES", MEGABYTE)
    cut_off = threading.Event()
    threading.Thread(target=write, daemon=True).start()
    with pytest.raises(ValueError, match="larger than the limit"):
        bj.Booster(model_file=tmp_path / "pipe")
    assert cut_off.wait(60)


def test_a_file_that_powershell_wrote_opens(tmp_path):
    text = document(numeric(1), [chain([0], [0])])
    (tmp_path / "model").write_bytes(codecs.BOM_UTF16_LE + text.encode("utf-16-le"))
    assert bj.Booster(model_file=tmp_path / "model").predict([[0]]) == [1]
