"""Running an exported model in ONNX Runtime, and comparing it with `predict`."""

import numpy as np
import onnx
import pandas as pd
import pytest

from boostjit.boosting.model import state_of
from boostjit.tree.tree import LEAF

# Both sides compute in doubles, so they differ only by the order of their sums.
TOLERANCE = 1e-10


def open_session(exported, level="ORT_ENABLE_ALL", num_threads=1):
    onnxruntime = pytest.importorskip("onnxruntime")  # it has no build for the newest Python
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads = num_threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def feeds_for(session, X):
    """Return the columns of a frame or an array, by position, in the types of the inputs."""
    frame = pd.DataFrame(X)
    feeds = {}
    for position, each in enumerate(session.get_inputs()):
        column = frame.iloc[:, position]
        if each.type == "tensor(string)":
            feeds[each.name] = column.astype(object).to_numpy(object, na_value="")
        else:
            feeds[each.name] = column.astype("float64").to_numpy()
    return feeds


def assert_close(actual, expected):
    """Compare each output on its own scale."""
    assert actual.shape == expected.shape
    assert actual.dtype == np.float64
    scale = np.abs(expected).max(axis=0, initial=np.finfo(float).tiny)
    np.testing.assert_allclose(actual / scale, expected / scale, rtol=0, atol=TOLERANCE)


def check_export(model, X, fed=None):
    """Check both outputs, with and without optimisations and threads, in batch and row by row.

    `fed` is the table for ONNX Runtime, if it isn't `X`.
    """
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    expected = [model.predict(X), model.predict(X, raw_score=True)]
    for level, num_threads in (("ORT_ENABLE_ALL", 2), ("ORT_DISABLE_ALL", 1)):
        session = open_session(exported, level, num_threads)
        feeds = feeds_for(session, X if fed is None else fed)
        for actual, wanted in zip(session.run(None, feeds), expected, strict=True):
            assert_close(actual, wanted)
        singles = [
            session.run(None, {name: values[row : row + 1] for name, values in feeds.items()})[0]
            for row in range(min(20, len(X)))
        ]
        assert_close(np.concatenate([*singles, expected[0][len(singles) :]]), expected[0])
        empty = session.run(None, {name: values[:0] for name, values in feeds.items()})[0]
        assert empty.shape == expected[0][:0].shape
    return exported


def with_hard_rows(model, X, seed=0):
    """Return `X`, and copies with thresholds and their neighbours, and with unusual values."""
    rng = np.random.default_rng(seed)
    forest = state_of(model).forest
    nodes = np.concatenate([tree.nodes for tree in forest.trees])
    splits = nodes[(nodes["left"] != LEAF) & ~nodes["categorical"]]
    split_names = np.array(forest.columns.names, object)[splits["feature"]]
    frame = pd.DataFrame(X)
    columns = {}
    for feature, (label, column) in zip(forest.schema.features, frame.items(), strict=True):
        if pd.api.types.is_numeric_dtype(column):
            values = column.astype("float64").to_numpy()
            at = splits["threshold"][split_names == feature.name]
            near = np.concatenate([at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf)])
            unusual = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-36, -1e-36, -0.5, 1.5, 99])
        else:
            values = column.astype(object).to_numpy()
            near = values[:0]
            unusual = np.array([None, "unseen", "ünseen too"], object)
        shuffled = rng.permutation(values)
        on_edges = rng.choice(near if len(near) else values, len(values))
        mixed = np.where(rng.random(len(values)) < 0.3, rng.choice(unusual, len(values)), shuffled)
        columns[label] = np.concatenate([mixed, on_edges, values])
    hard = pd.DataFrame(columns)
    return hard if isinstance(X, pd.DataFrame) else hard.to_numpy()
