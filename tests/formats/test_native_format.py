import copy
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import tables

import boostjit as bj
from boostjit.formats import native

X, Y = tables.mixed_frame()
SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def model():
    data = bj.Dataset(X, Y)
    return bj.train({"objective": "gaussian"}, data, 5, valid_sets=[data])


def test_a_loaded_model_is_whole(model, tmp_path):
    model.save_model(tmp_path / "model")
    joblib.dump(model, tmp_path / "job")
    for other in (
        bj.Booster(model_file=tmp_path / "model"),
        joblib.load(tmp_path / "job"),
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_array_equal(other.predict(X), model.predict(X))
        assert other.model_to_string() == model.model_to_string()
        assert other.history.equals(model.history)
        assert other.dump_model() == model.dump_model()


def test_odd_names_categories_and_thresholds_stay_strict_json():
    frame = pd.DataFrame(
        {
            'a "b"\n,é': np.tile([-np.inf, 0, np.inf, np.nan], 100),
            "NaN": pd.Categorical(np.repeat(["Infinity", "1e999", "x\ty", ""], 100)),
            "id": pd.Categorical(np.arange(400) % 3 + 2**60),
        }
    )
    model = bj.train({}, bj.Dataset(frame, np.arange(400) % 12 + np.arange(400) / 40), 5)
    text = model.model_to_string()
    json.loads(text, parse_constant=pytest.fail)
    loaded = bj.Booster(model_str=text)
    assert loaded.feature_name() == list(frame)
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))


@pytest.mark.slow
def test_a_model_predicts_in_a_process_that_never_saw_its_loss(tmp_path):
    loss = bj.loss(lambda y, raw: np.exp(raw) - y * raw, link="log")
    model = bj.train({"objective": loss}, bj.Dataset(X, np.exp(Y / 3)), 5).save_model(
        tmp_path / "model"
    )
    (tmp_path / "pickle").write_bytes(pickle.dumps((model, X, model.predict(X))))
    script = (
        "import pickle, boostjit\n"
        "model, X, expected = pickle.load(open('pickle', 'rb'))\n"
        "assert (model.predict(X) == expected).all()\n"
        "assert (boostjit.Booster(model_file='model').predict(X) == expected).all()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("version", range(1, native.VERSION + 1))
def test_a_file_of_each_version_gives_its_recorded_predictions(version):
    expected = pd.read_csv(SAVED / f"version_{version}.csv")
    model = bj.Booster(model_file=SAVED / f"version_{version}.json")
    np.testing.assert_allclose(model.predict(expected), expected["prediction"], rtol=1e-13)
    assert model.best_iteration == model.current_iteration() > 0


def test_the_keys_are_the_documented_ones():
    model = bj.train({"categorical_encoding": "target"}, bj.Dataset(X, Y), 1)
    document = json.loads(model.model_to_string())
    encoder = document["encoder"]

    def keys(record):
        return " ".join(record)

    assert keys(document) == (
        "format version objective link intercept uses_offset best_iteration best_score params "
        "history column_names frame_levels encoder features trees"
    )
    assert keys(document["features"][3]) == "name categorical levels"
    assert keys(document["trees"][0]) == (
        "rate parent feature threshold missing_left gain levels value hess count"
    )
    assert keys(encoder) == "signals overall batches tallies"
    assert keys(encoder["signals"][0]) == "kind number"
    assert keys(encoder["batches"][0]) == "num_rows checksum"
    assert keys(encoder["tallies"][0]) == "features smoothing keys sums"


def test_a_later_version_asks_for_an_upgrade(model):
    with pytest.raises(ValueError, match="Upgrade boostjit"):
        bj.Booster(model_str=model.model_to_string().replace('"version": 1', '"version": 99'))


@pytest.mark.parametrize("write", ["model_to_string", "to_lightgbm"])
def test_files_that_passed_through_windows_open(write, tmp_path):
    model = bj.train({}, bj.Dataset(X, Y), 3)
    text = "\ufeff" + getattr(model, write)().replace("\n", "\r\n")
    (tmp_path / "model").write_bytes(text.encode())
    for loaded in (bj.Booster(model_file=tmp_path / "model"), bj.Booster(model_str=text)):
        np.testing.assert_allclose(loaded.predict(X), model.predict(X), atol=1e-12)


def test_a_full_disk_leaves_the_old_file(model, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*model"):
        model.save_model(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
