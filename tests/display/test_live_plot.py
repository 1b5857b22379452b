"""`live_plot` sends a notebook valid SVG frames that show the recorded metrics."""

from xml.etree import ElementTree

import numpy as np
import pytest
from screens import notebook_outputs

import boostjit as bj
from boostjit.boosting import live_plot
from boostjit.display.curves import draw_curves


def read(image):
    """Return the points of each curve, and all the text."""
    root = ElementTree.fromstring(image)
    curves = [
        np.array([pair.split(",") for pair in line.get("points").split()], float)
        for line in root.findall(".//{*}polyline")
    ]
    return curves, [each.text for each in root.findall(".//{*}text")]


@pytest.fixture
def sets():
    X, X_valid, y, y_valid = bj.datasets.split(*bj.datasets.load_tips())
    return bj.Dataset(X, y), bj.Dataset(X_valid, y_valid)


def test_the_last_frame_has_every_round_up_to_an_early_stop(sets, monkeypatch):
    outputs = notebook_outputs(monkeypatch)
    monkeypatch.setattr(live_plot, "monotonic", lambda: 0.0)
    callbacks = [bj.live_plot(), bj.early_stopping(5, verbose=False)]
    params = {"metric": ["l2", "l1"], "verbosity": -1}
    history = bj.train(params, sets[0], 999, sets, ["a & <b>", "_c"], callbacks=callbacks).history
    [[_, last]] = outputs  # no time passed, so there are no frames in between
    curves, texts = read(last["image/svg+xml"])
    for curve, name in zip(curves, ["a & <b> l2", "_c l2", "a & <b> l1", "_c l1"], strict=True):
        assert np.corrcoef(curve[:, 1], history[name])[0, 1] < -0.9999
        assert f"{name[:-3]}: {history[name].iloc[-1]:.5g}" in texts


def test_one_callback_serves_several_runs(sets, monkeypatch):
    outputs = notebook_outputs(monkeypatch)
    plot = bj.live_plot()
    bj.train({"verbosity": -1}, sets[0], 7, sets[1], callbacks=[plot])
    bj.cv({"verbosity": -1}, sets[0], 4, callbacks=[plot])
    assert [len(read(frames[-1]["image/svg+xml"])[0][0]) for frames in outputs] == [7, 4]


def test_it_is_silent_outside_a_notebook_and_warns_without_a_metric(sets, capsys):
    bj.train({}, sets[0], 3, sets[1], callbacks=[bj.live_plot()])
    assert tuple(capsys.readouterr()) == ("", "")
    with pytest.warns(UserWarning, match="valid_sets"):
        bj.train({}, sets[0], 3, callbacks=[bj.live_plot()])


@pytest.mark.parametrize(
    "values",
    [[0.0], [5.0, 5.0], [np.nan], [1.0, np.inf, 2.0], [-1e200, 1e-200], [5e-324, 0], range(10**5)],
)
def test_odd_curves_stay_inside_a_small_image(values):
    image = draw_curves({"metric": {"set\x00": list(values)}}, 1)
    [curve], _ = read(image)
    assert ((curve > 0) & (curve < 420)).all()
    assert len(image) < 10_000
