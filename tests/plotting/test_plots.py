"""Each plot shows the model's own numbers, and users' names as they are."""

import itertools
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from tables import labels_for, mixed_frame, one_hot

import boostjit as bj

ODD = r"_$\frac$ <b>"  # matplotlib raises an error if it reads this as a formula


@pytest.fixture(scope="module")
def X_y():
    X, y = mixed_frame()
    X["kind"] = X["kind"].cat.rename_categories({"y": ODD})
    return X.rename(columns={"a": ODD}), y


@pytest.fixture(scope="module")
def model(X_y):
    data = bj.Dataset(*X_y)
    return bj.train(
        {"metric": ["l2", "l1"]}, data, 12, [data, data.subset(range(99))], [ODD, "b c"]
    )


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize(
    "plot",
    [
        lambda model, X, ax: bj.plot_metric(model, ax=ax),
        lambda model, X, ax: bj.plot_importance(model, ax),
        lambda model, X, ax: bj.plot_tree(model, ax),
        lambda model, X, ax: bj.plot_contributions(model, X[:50], ax),
        lambda model, X, ax: bj.plot_contributions(model, X.iloc[0], ax),
        lambda model, X, ax: bj.plot_dependence(model, X[:50], ODD, ax),
        lambda model, X, ax: bj.plot_dependence(model, X[:50], "kind", ax),
    ],
)
def test_plots_use_the_given_axes_and_keep_names_literal(plot, model, X_y):
    figure, ax = plt.subplots()
    assert plot(model, X_y[0], ax) is ax
    figure.draw_without_rendering()
    assert any(ODD in text.get_text() for text in figure.findobj(plt.Text))
    assert len(plt.get_fignums()) == 1


def test_metric_curves_from_each_source(model, X_y):
    ax = bj.plot_metric(model, "l1", ["b c"])
    assert ax.get_ylabel() == "l1"
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), model.history["b c l1"].reset_index())
    assert bj.plot_metric({"v": {"m": [3, 2]}}).lines[0].get_xydata().tolist() == [[1, 3], [2, 2]]

    result = bj.cv({}, bj.Dataset(*X_y), 3, nfold=2, return_predictions=True)
    ax = bj.plot_metric(result)
    assert ax.lines[0].get_ydata().tolist() == result["valid l2-mean"]
    top = result["valid l2-mean"][0] + result["valid l2-stdv"][0]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == top


def test_estimators_are_taken(X_y):
    estimator = bj.BoostJITRegressor(n_estimators=3, importance_type="gain")
    with pytest.raises(ValueError, match="Call its fit first"):
        bj.plot_importance(estimator)
    estimator.fit(*X_y, eval_set=[X_y])
    assert len(bj.plot_metric(estimator).lines[0].get_ydata()) == 3
    assert bj.plot_importance(estimator).get_xlabel() == "Total gain"


@pytest.mark.parametrize("kind", ["split", "gain"])
def test_importance_bars_are_sorted_and_named(kind, model):
    ax = bj.plot_importance(model, importance_type=kind, max_num_features=4)
    expected = pd.Series(model.feature_importance(kind), model.feature_name()).nlargest(4)[::-1]
    assert row_names(ax) == list(expected.index)
    assert [bar.get_width() for bar in ax.patches] == expected.tolist()


def lopsided():
    """Return a tree in which each split peels one leaf off the rest."""
    X = np.eye(31).repeat(20, axis=0)
    names = [f"a name of some length, number {k}" for k in range(31)]
    data = bj.Dataset(X, X @ np.arange(31) ** 2, feature_name=names)
    return bj.train({}, data, 1)


@pytest.mark.parametrize("shape", ["bushy", "lopsided", "vertical"])
def test_a_tree_of_31_leaves_is_legible(shape, model):
    chosen = lopsided() if shape == "lopsided" else model
    ax = bj.plot_tree(chosen, orientation="vertical" if shape == "vertical" else "horizontal")
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    page = ax.figure.bbox
    assert len(boxes) == 61 + 60
    assert min(text.get_size() for text in ax.texts) >= 7
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("orientation", ["horizontal", "vertical"])
def test_a_trees_title_overprints_nothing(orientation, X_y):
    model = bj.train({"num_leaves": 3}, bj.Dataset(*X_y), 1)
    figure, axes = plt.subplots(1, 3, figsize=(8, 2), layout="constrained")
    for ax in axes:
        bj.plot_tree(model, ax, orientation=orientation, show_info=["split_gain", "leaf_count"])
    axes[1].set_title("My own title")
    figure.draw_without_rendering()
    texts = [text for text in figure.findobj(plt.Text) if text.get_text()]
    titles = [text for text in texts if text.get_text().startswith(("Tree 0", "My own"))]
    assert len(titles) == 3
    for title, other in itertools.product(titles, texts):
        assert title is other or not title.get_window_extent().overlaps(other.get_window_extent())


def test_a_tree_names_categories_and_marks_a_rows_path():
    size = pd.Categorical.from_codes(np.arange(600) // 200, ["S", "M", "L"], ordered=True)
    X = pd.DataFrame({"size": size, "pet": ["cat", "dog", "eel"] * 200})
    model = bj.train({"eta": 1}, bj.Dataset(X, 8 * (size == "L") + (X["pet"] == "dog")), 1)
    ax = bj.plot_tree(model, show_info=[], example_case=X[598:599])
    boxes = [text for text in ax.texts if text.get_bbox_patch() and text.get_color() == "black"]
    marked = [box.get_text() for box in boxes if box.get_bbox_patch().get_linewidth() > 1]
    assert marked == ["size ≤ M", "pet is dog", "9"]
    stump = bj.train({"verbosity": -1}, bj.Dataset(X[:5], np.ones(5)), 1)
    assert [text.get_text() for text in bj.plot_tree(stump).texts] == ["1  ·  5 rows"]


def test_target_encoded_models_are_drawn_with_the_right_names(X_y):
    X, y = X_y
    data = bj.Dataset(X, y)
    model = bj.train({"categorical_encoding": "target"}, data, 2)
    splits = model.trees_to_dataframe().query("tree_index == 0")["split_feature"].dropna()
    labels = [text.get_text() for text in bj.plot_tree(model).texts]
    assert sorted(label.split(" ≤")[0] for label in labels if "≤" in label) == sorted(splits)
    assert "city" in row_names(bj.plot_importance(model))
    assert "city" in row_names(bj.plot_contributions(model, X[:50]))
    assert row_names(bj.plot_dependence(model, X[:50], "city"))[0] in X["city"].cat.categories


def test_a_waterfall_ends_at_the_prediction(model, X_y):
    row = X_y[0][7:8]
    ax = bj.plot_contributions(model, row[row.columns[::-1]], max_num_features=3)
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(model.predict(row)[0])
    assert row_names(ax)[0] == "5 other features"
    assert {"b = missing", f"kind = {ODD}"} < set(row_names(ax))


def test_dots_are_the_chosen_outputs_shap_values(X_y):
    X = X_y[0][:400]
    y = X_y[1][:400]
    model = bj.train({"objective": "multiclass"}, bj.Dataset(X, labels_for("multiclass", y)), 3)
    values = model.predict(X, pred_contrib=True).reshape(len(X), 3, -1)[:, 2]
    ax = bj.plot_contributions(model, X, output=2)
    for name, dots in zip(row_names(ax), ax.collections, strict=True):
        assert dots.get_offsets()[:, 0].tolist() == values[:, X.columns.get_loc(name)].tolist()

    ax = bj.plot_dependence(model, X, "b", output=2)
    known = X["b"].notna()
    np.testing.assert_array_equal(
        ax.collections[0].get_offsets().T, [X["b"][known], values[known, 1]]
    )
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(values[~known, 1].mean())
    with pytest.raises(ValueError, match="3 outputs"):
        bj.plot_contributions(model, X)


def test_categories_get_their_mean(model, X_y):
    X = X_y[0]
    ax = bj.plot_dependence(model, X, "kind")
    contributions = pd.Series(model.predict(X, pred_contrib=True)[:, 4])
    means = contributions.groupby(X["kind"].astype(object).fillna("missing")).mean()
    assert ax.lines[0].get_xdata() == pytest.approx(means[row_names(ax)].to_numpy())
    assert len(row_names(ax)) == 4


def test_sparse_data_offsets_and_dates():
    X, y = one_hot()
    model = bj.train({}, bj.Dataset(X, y, init_score=y / 2), 5)
    assert len(bj.plot_contributions(model, X).collections[0].get_offsets()) == 2000
    assert set(bj.plot_dependence(model, X[:300], 3).collections[0].get_offsets()[:, 0]) == {0, 1}
    days = pd.DataFrame({"day": pd.date_range("2021", periods=400)})
    ax = bj.plot_dependence(bj.train({}, bj.Dataset(days, np.arange(400)), 5), days, 0)
    assert ax.get_xticklabels()[1].get_text().startswith("2021")


def test_an_objective_plots_its_loss_and_derivatives():
    raw = np.linspace(-3, 3, 200)
    _, axes = plt.subplots(1, 3)
    assert bj.objectives.binary.plot([1], raw, axes) is axes
    p = 1 / (1 + np.exp(-raw))
    for ax, expected in zip(axes, (-np.log(p), p - 1, p * (1 - p)), strict=True):
        np.testing.assert_allclose(ax.lines[0].get_ydata(), expected)

    without_loss = bj.objective(lambda y, raw, size, k=1.0: (k * size * (raw - y), k * size))
    ax = without_loss.plot(0, raw, plt.subplots()[1], k=2.0, size=3.0)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 3 * raw**2, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", bj.objectives.__all__)
def test_every_built_in_objective_has_a_plot(name):
    for ax in getattr(bj.objectives, name).plot():
        assert np.isfinite(ax.lines[0].get_ydata()).all()


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda model, X: bj.plot_metric(model, "auc"), r"Choose from \['l2', 'l1'\]"),
        (lambda model, X: bj.plot_metric(model, None, ["test"]), "no set 'test'"),
        (lambda model, X: bj.plot_metric({}), "valid_sets"),
        (lambda model, X: bj.plot_importance(X), "must be a bj.Booster"),
        (lambda model, X: bj.plot_importance(model, importance_type="cover"), "'split' or 'gain'"),
        (lambda model, X: bj.plot_tree(model, tree_index=12), "has 12 trees"),
        (lambda model, X: bj.plot_tree(model, show_info=["gain"]), "split_gain"),
        (lambda model, X: bj.plot_tree(model, example_case=X), "one row"),
        (lambda model, X: bj.plot_contributions(model, X[:0]), "no rows"),
        (lambda model, X: bj.plot_dependence(model, X, "age"), "'age'"),
        (lambda model, X: bj.objectives.binary.plot(output=1), "from 0 to 0"),
    ],
)
def test_mistakes_are_named_and_leave_no_figure(plot, message, model, X_y):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        plot(model, X_y[0])
    assert plt.get_fignums() == []


def test_without_matplotlib_the_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"boostjit\[plots\]"):
        bj.plot_importance(model)


@pytest.mark.slow
def test_importing_boostjit_loads_nothing_for_display():
    code = "import sys, boostjit; print({'matplotlib', 'tqdm', 'IPython'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
