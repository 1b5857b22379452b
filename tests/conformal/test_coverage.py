"""Conformal intervals in simulation: they cover, follow the noise, and respect the support."""

import math

import numpy as np
import pytest

import boostjit as bj

TRAIN = slice(0, 1500)
HELD_OUT = slice(1500, 4500)
TEST = slice(4500, 10_500)
RNG = np.random.default_rng(0)
X = RNG.random((10_500, 3))
MEAN = 1 + 3 * X[:, 0]
SCALE = 0.2 + 2 * X[:, 1]
EXPOSURE = RNG.uniform(0.2, 5, len(X))
LABELS = {
    "heteroscedastic": MEAN + SCALE * RNG.normal(size=len(X)),
    "skewed": MEAN + SCALE * RNG.exponential(size=len(X)),
    "heavy": MEAN + SCALE * RNG.standard_t(2, len(X)),
    "positive": RNG.gamma(2, MEAN**2),
    "unit": RNG.beta(MEAN, 2),
    "counts": RNG.negative_binomial(3, 3 / (3 + 5 * MEAN * EXPOSURE)),
}
NOISE = 0.02  # three standard deviations of a coverage of 0.9, with so many rows


def conformalized(params, y, rounds=40, **columns):
    def rows_of(rows):
        return {
            name: {k: v[rows] for k, v in each.items()} if name == "extra" else each[rows]
            for name, each in columns.items()
        }

    params = {"num_leaves": 8, "num_threads": 1} | params
    model = bj.train(params, bj.Dataset(X[TRAIN], y[TRAIN], **rows_of(TRAIN)), rounds)
    model = model.conformalize(X[HELD_OUT], y[HELD_OUT], **rows_of(HELD_OUT))
    return lambda coverage=0.9: model.predict_interval(X[TEST], coverage, **rows_of(TEST))


def covered(ends, y):
    return (ends[..., 0] <= y[TEST]) & (y[TEST] <= ends[..., 1])


@pytest.mark.parametrize("noise", ["heteroscedastic", "skewed", "heavy"])
@pytest.mark.parametrize("objective", ["l2", "quantile", "multi_quantile", "gaussian"])
def test_every_coverage_holds_and_each_tail_gets_half_of_the_misses(objective, noise):
    y = LABELS[noise]
    predict = conformalized({"objective": objective}, y)
    ends = [predict(coverage) for coverage in (0.5, 0.9, 0.99)]
    assert covered(ends[0], y).mean() == pytest.approx(0.5, abs=0.035)
    assert covered(ends[1], y).mean() == pytest.approx(0.9, abs=NOISE)
    assert covered(ends[2], y).mean() == pytest.approx(0.99, abs=0.007)
    assert (y[TEST] > ends[1][:, 1]).mean() == pytest.approx(0.05, abs=0.015)
    assert (np.diff(ends, axis=0) * [-1, 1] > 0).all()  # they are nested

    width = np.ptp(ends[1], axis=1)
    if objective in ("l2", "quantile"):
        np.testing.assert_allclose(width, width[0])
    else:
        assert np.corrcoef(width, SCALE[TEST])[0, 1] > 0.6
        assert covered(ends[1], y)[X[TEST, 1] > 0.7].mean() > 0.83


@pytest.mark.slow
def test_a_wildly_overconfident_distribution_still_gets_finite_intervals():
    y = LABELS["positive"]
    params = {"objective": "lognormal", "num_leaves": 64, "min_data_in_leaf": 3}
    ends = conformalized(params | {"learning_rate": 0.3}, y, rounds=60)()
    assert np.isfinite(ends).all()
    assert covered(ends, y).mean() == pytest.approx(0.9, abs=NOISE)


@pytest.mark.parametrize(
    ("objective", "labels", "highest"),
    [("gamma", "positive", np.inf), ("cross_entropy", "unit", 1)],
)
def test_intervals_stay_inside_the_support(objective, labels, highest):
    predict = conformalized({"objective": objective}, LABELS[labels])
    assert covered(predict(), LABELS[labels]).mean() == pytest.approx(0.9, abs=NOISE)
    assert 0 <= predict(0.999).min() < predict(0.999).max() <= highest


def test_counts_get_whole_ends_that_follow_the_offset():
    y = LABELS["counts"]  # far more dispersed than Poisson's own intervals allow
    ends = conformalized({"objective": "poisson"}, y, init_score=np.log(EXPOSURE))()
    assert (ends % 1 == 0).all()
    assert ends.min() == 0
    assert 0.9 - NOISE < covered(ends, y).mean() < 0.94
    assert np.corrcoef(ends[:, 1], (MEAN * EXPOSURE)[TEST])[0, 1] > 0.9


@pytest.mark.parametrize("objective", ["poisson", "tweedie"])
def test_where_most_labels_are_zero_every_interval_holds_zero(objective):
    y = np.random.default_rng(1).poisson(0.1 * MEAN).astype(float)
    ends = conformalized({"objective": objective}, y)()
    assert (ends[:, 0] == 0).all()
    assert covered(ends, y).mean() > 0.9


@pytest.mark.slow
def test_counts_are_covered_tightly_but_keep_a_likely_zero():
    rng = np.random.default_rng(2)
    y = rng.poisson(3 * MEAN)
    assert covered(conformalized({"objective": "poisson"}, y)(), y).mean() == pytest.approx(
        0.9, abs=NOISE
    )
    y *= rng.random(len(y)) < 0.7
    assert (conformalized({"objective": "zero_inflated_poisson"}, y, rounds=5)()[:, 0] == 0).all()


def test_rates_under_poisson_are_not_rounded():
    y = LABELS["counts"] / EXPOSURE
    ends = conformalized({"objective": "poisson"}, y)()
    assert covered(ends, y).mean() == pytest.approx(0.9, abs=NOISE)
    assert (ends % 1 != 0).any()


def test_a_label_whose_error_ties_with_an_end_is_covered():
    rng = np.random.default_rng(0)
    for size in (1e-9, 0.1, 1e9):
        x = rng.integers(2, size=(400, 1))
        y = size * (0.7 + x[:, 0] / 3 + rng.integers(2, size=400))
        for objective in ("l2", "gamma", "multi_quantile"):
            model = bj.train({"objective": objective}, bj.Dataset(x, y), 3)
            low, high = model.conformalize(x[1:], y[1:]).predict_interval(x).T
            assert ((low <= y) & (y <= high)).all()


def test_each_column_of_a_label_is_covered_on_its_own_scale():
    y = np.column_stack([LABELS["skewed"], 1000 * LABELS["heteroscedastic"]])
    ends = conformalized({}, y)()
    assert ends.shape == (6000, 2, 2)
    np.testing.assert_allclose(covered(ends, y).mean(axis=0), 0.9, atol=NOISE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "labels"),
    [
        ("student_t", "heavy"),
        ("gamma_distribution", "positive"),
        ("weibull", "positive"),
        ("beta", "unit"),
    ],
)
def test_the_continuous_families(objective, labels):
    y = LABELS[labels]
    ends = conformalized({"objective": objective}, y)()
    assert covered(ends, y).mean() == pytest.approx(0.9, abs=NOISE)
    assert np.ptp(ends, axis=1).std() > 0


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["negative_binomial", "zero_inflated_poisson"])
def test_the_count_families_with_an_exposure(objective):
    y = LABELS["counts"]
    ends = conformalized({"objective": objective}, y, extra={"exposure": EXPOSURE})()
    assert 0.9 - NOISE < covered(ends, y).mean() < 0.95
    assert np.corrcoef(ends[:, 1], (MEAN * EXPOSURE)[TEST])[0, 1] > 0.9


@pytest.mark.slow
def test_ordinal_intervals_are_ranges_of_grades():
    y = np.digitize(LABELS["heteroscedastic"], [1, 2, 3, 4])
    predict = conformalized({"objective": "ordinal"}, y)
    assert covered(predict(0.8), y).mean() > 0.8
    assert set(predict(0.999).ravel()) <= {0, 1, 2, 3, 4}
    # The true 10% and 90% quantiles, as grades.
    true = np.digitize(MEAN[TEST, None] + SCALE[TEST, None] * [-1.2816, 1.2816], [1, 2, 3, 4])
    assert np.ptp(predict(0.8), axis=1).mean() < np.ptp(true, axis=1).mean()


@pytest.mark.slow
def test_censored_times_keep_the_guarantee_for_the_true_times():
    time = LABELS["positive"]
    limit = np.random.default_rng(1).exponential(40, len(X))
    with pytest.warns(UserWarning, match="censored"):
        predict = conformalized(
            {"objective": "weibull"}, np.minimum(time, limit), extra={"event": time <= limit}
        )
    ends = predict()
    assert covered(ends, time).mean() > 0.9
    assert (ends[:, 0] > 0).all()


@pytest.mark.slow
def test_hand_written_quantiles_get_the_intervals_of_the_built_in():
    @bj.loss(outputs=3)
    def pinballs(y, raw):
        total = 0.0
        for level, prediction in zip((0.1, 0.5, 0.9), raw):  # noqa: B905
            total += max(level * (y - prediction), (level - 1) * (y - prediction))
        return total

    y = LABELS["skewed"]
    ends = conformalized({"objective": pinballs}, y)()
    built_in = conformalized({"objective": "multi_quantile"}, y)()
    assert np.abs(ends - built_in).mean() < 0.05 * np.ptp(built_in, axis=1).mean()


@pytest.mark.slow
def test_a_hand_written_density_without_a_support_gets_varying_widths():
    @bj.loss(outputs=("mu", "b"), link=("identity", "log"))
    def logistic(y, raw):
        z = (y - raw[0]) / math.exp(raw[1])
        return raw[1] + z + 2 * bj.math.softplus(-z)

    y = LABELS["heteroscedastic"]
    ends = conformalized({"objective": logistic}, y)()
    assert covered(ends, y).mean() == pytest.approx(0.9, abs=NOISE)
    assert np.corrcoef(np.ptp(ends, axis=1), SCALE[TEST])[0, 1] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["l2", "multi_quantile", "gaussian"])
@pytest.mark.parametrize("num_rows", [9, 29])
def test_the_mean_coverage_over_many_tiny_held_out_sets_is_exact(objective, num_rows):
    y = LABELS["skewed"]
    model = bj.train({"objective": objective}, bj.Dataset(X[TRAIN], y[TRAIN]), 40)
    rng = np.random.default_rng(num_rows)
    shares = []
    for _ in range(600):
        rows = 1500 + rng.choice(9000, num_rows + 100, replace=False)
        held_out, test = np.split(rows, [num_rows])
        low, high = model.conformalize(X[held_out], y[held_out]).predict_interval(X[test]).T
        shares.append(np.mean((low <= y[test]) & (y[test] <= high)))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.012)
