"""A loss with a link that treats the raw score as the prediction."""

import numpy as np
import pytest

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.random.default_rng(0).uniform(size=(200, 2))
PRICES = 100 + 300 * X[:, 0]


def square(y, prediction):
    return (y - prediction) ** 2


def train(link, y):
    return bj.train({"objective": bj.loss(square, link=link)}, bj.Dataset(X, y), 2)


@pytest.mark.parametrize(
    ("link", "y"),
    [("log", PRICES), ("log", np.round(5 * X[:, 0])), ("logit", X[:, 0]), ("logit", X[:, 0] > 0.5)],
)
def test_it_gets_a_warning(link, y):
    with pytest.warns(UserWarning, match="lowest where `raw` equals the label"):
        train(link, y)


def test_labels_may_be_raw_scores_on_purpose():
    assert train("log", np.log(PRICES)).predict(X).mean() == pytest.approx(PRICES.mean(), rel=0.1)
    assert train("logit", 4 * X[:, 0] - 2).predict(X).mean() == pytest.approx(0.5, abs=0.1)
