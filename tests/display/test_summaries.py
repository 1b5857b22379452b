"""The HTML summaries state the right facts, and escape users' names."""

import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from tables import mixed_frame, one_hot

import boostjit as bj

ODD = '<script>&amp;"$x$'


def text_of(value):
    """Return the text of the summary, with a bar between the parts."""
    parts = []
    parser = HTMLParser()
    parser.handle_data = lambda text: parts.append(text.strip())
    parser.feed(value._repr_html_())
    assert "<script" not in value._repr_html_()
    return "|".join(filter(None, parts))


def test_a_dataset_shows_kinds_missing_shares_bundles_and_memory():
    X, y = mixed_frame()
    X = X.rename(columns={"a": ODD}).assign(
        day=pd.date_range("2020", periods=len(X)), size=pd.cut(y, 3, labels=list("SML"))
    )
    data = bj.Dataset(X, y, weight=np.arange(len(y)) + 1, extra={ODD: y})
    before = text_of(data)
    assert data._contents.bin_cache is None
    for part in (
        "2,000 rows × 10 features",
        f"|{ODD}|numeric|0%",
        f"|b|numeric|{X['b'].isna().mean():.1%}",
        f"|kind|categorical, 3 categories|{X['kind'].isna().mean():.1%}",
        "|day|date|0%|size|ordered, 3 categories",
        "weight|1 to 2000, mean 1,000.5",
        f"extra|{ODD}",
        f"{X.memory_usage(index=False).sum() / 1000:.1f} kB",
    ):
        assert part in before
    after = text_of(data.construct())
    assert f"1 bundle of 3 features, so {len(data.bundles)} columns stored" in after
    assert "is 0|numeric|0%|1|" in after


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_read_the_same(library):
    frame = pytest.importorskip(library)
    columns = {"n": [1, None, 3, 4], "t": ["a", "b", None, None]}
    table = frame.DataFrame(columns) if library == "polars" else frame.table(columns)
    assert "|n|numeric|25.0%|t|categorical, 2 categories|50.0%" in text_of(bj.Dataset(table))


def test_odd_datasets_can_be_shown():
    assert "and 130 more columns" in text_of(bj.Dataset(*one_hot()))
    assert "0 rows × 2 features" in text_of(bj.Dataset(np.empty((0, 2)), []))
    assert "|unusable|" in text_of(bj.Dataset(pd.DataFrame({"lists": [[1], [2]]})))
    assert "2 rows" in text_of(bj.Dataset(np.eye(4), np.eye(4)).subset([0, 2]))


def test_a_booster_shows_its_objective_size_scores_and_features():
    X, y = mixed_frame()
    data = bj.Dataset(X.rename(columns={"a": ODD}), y)
    model = bj.train({"num_leaves": np.int64(4), "eta": np.float64(1 / 3)}, data, 10, [data], [ODD])
    gains = model.feature_importance("gain")
    for each in (model, bj.Booster(model_str=model.model_to_string())):
        text = text_of(each)
        assert "num_leaves=4, eta=0.333333" in text
        assert "10 rounds, 40 leaves, 8 features|objective|regression|link|identity" in text
        assert f"|{ODD} l2|{model.best_score[ODD]['l2']:.6g}|" in text
        assert f"|{ODD}|{gains[0] / gains.sum():.1%}|{model.feature_importance()[0]}|" in text
    assert "0 rounds" in text_of(bj.Booster({}, data))


def test_an_objective_shows_its_source_parameters_and_link():
    @bj.loss(link="log")
    def claims(y, raw, exposure, note="<script>"):
        return exposure * np.exp(raw) if y < 1 else raw

    text = text_of(claims)
    assert "parameters|note='<script>'|extra|exposure|link|log" in text
    assert "\n    return exposure * np.exp(raw) if y < 1 else raw" in text
    typed_in = pickle.loads(pickle.dumps(bj.loss(eval("lambda y, raw: raw"))))
    assert "source isn't available" in text_of(typed_in)


def test_an_objective_shows_only_the_first_paragraph_of_its_docstring():
    @bj.loss
    def documented(y, raw):
        """Return the squared error, (raw − y)²,
        of one row.

        Parameters
        ----------
        y : float
            The label.
        """
        error = raw - y

        return error**2

    assert text_of(documented).endswith(
        "|@bj.loss\n"
        "def documented(y, raw):\n"
        '    """Return the squared error, (raw − y)²,\n'
        '    of one row."""\n'
        "    error = raw - y\n"
        "\n"
        "    return error**2"
    )


def test_source_without_a_long_docstring_is_shown_unchanged():
    @bj.loss
    def brief(y, raw):
        """Return the squared error."""

        return (raw - y) ** 2

    assert '"""Return the squared error."""\n\n    return (raw - y) ** 2' in text_of(brief)
    losses = {
        "not a statement": bj.loss(lambda y, raw: (raw - y) ** 4),
    }
    assert "lambda y, raw: (raw - y) ** 4" in text_of(losses["not a statement"])


@pytest.mark.parametrize("name", bj.objectives.__all__)
def test_built_in_objectives_take_their_colours_from_the_page(name):
    objective = getattr(bj.objectives, name)
    assert f"def {name}(" in text_of(objective)
    assert not re.search("color:(?!inherit)", objective._repr_html_())
