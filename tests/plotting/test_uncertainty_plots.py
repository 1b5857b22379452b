"""`plot_calibration` and `plot_distribution` draw the model's own numbers."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.stats
import tables
from sklearn.calibration import calibration_curve

import boostjit as bj

ODD = r"_$\frac$ <b>"  # matplotlib raises an error if it reads this as a formula
X, Y = tables.numbers(1500)
TRAIN = slice(0, 500)
HELD_OUT = slice(500, 1000)
TEST = slice(1000, 1500)
COUNTS = np.random.default_rng(0).poisson(np.exp(X[:, 0] / 2))


def train(objective, y=Y, **columns):
    return bj.train({"objective": objective}, bj.Dataset(X[TRAIN], y[TRAIN], **columns), 10)


def line(ax, name):
    [found] = [each for each in ax.get_lines() if each.get_label() == name]
    return found.get_xydata().T


def heights(ax):
    return np.array([bar.get_height() for bar in ax.patches])


def test_the_pit_histogram():
    model = train("gaussian")
    pit = scipy.stats.norm.cdf(Y[TEST], *model.predict(X[TEST]).T)
    expected, _ = np.histogram(pit, 8, (0, 1), density=True)
    np.testing.assert_allclose(
        heights(bj.plot_calibration(model, X[TEST], Y[TEST], bins=8)), expected
    )


def test_the_pit_histogram_of_small_counts_is_flat_if_the_model_is_right():
    model = train("poisson", COUNTS)
    rows = np.tile(X, (10, 1))
    counts = np.random.default_rng(0).poisson(model.predict(rows))
    np.testing.assert_allclose(heights(bj.plot_calibration(model, rows, counts)), 1, atol=0.06)


@pytest.mark.slow
def test_the_pit_histogram_of_censored_times_is_flat_if_the_model_is_right():
    model = train("aft", np.exp(Y), extra={"event": np.ones(500)})
    rows = np.tile(X, (40, 1))
    time = model.predict(rows) * np.random.default_rng(0).lognormal(size=len(rows))
    arguments = (model, rows, np.minimum(time, 1.5))
    ax = bj.plot_calibration(*arguments, extra={"event": time < 1.5})
    np.testing.assert_allclose(heights(ax), 1, atol=0.06)
    with pytest.raises(ValueError, match="kind must be 'pit'"):
        bj.plot_calibration(*arguments, extra={"event": time < 1.5}, kind="coverage")


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_axis_clips_no_panel(order):
    gaussian = train("gaussian")
    common = Y > 0
    rare = Y > 2.5
    pairs = [
        (bj.plot_calibration, [(gaussian, X, Y + 9), (gaussian, X, Y)]),
        (bj.plot_calibration, [(train("binary", y), X, y) for y in (common, rare)]),
        (bj.plot_distribution, [(train("gaussian", y), X[:2], None) for y in (Y, 9 * Y)]),
    ]
    for plot, panels in pairs:
        _, axes = plt.subplots(1, 2, sharey=True)
        for ax, arguments in zip(axes, panels[::order], strict=True):
            plot(*arguments, ax)
        bottom, top = axes[0].get_ylim()
        assert bottom == 0
        assert top >= max(ax.dataLim.y1 for ax in axes)


def test_coverage_is_drawn_as_far_as_the_held_out_rows_allow():
    model = train("gaussian").conformalize(X[500:530], Y[500:530])
    ax = bj.plot_calibration(model, X[TEST], Y[TEST])
    coverages, shares = line(ax, "conformal")
    low, high = model.predict_interval(X[TEST], 0.95).T
    assert coverages[-1] == 0.95
    assert shares[-1] == np.mean((low <= Y[TEST]) & (Y[TEST] <= high))
    assert line(ax, "distribution")[0, -1] == 0.99


@pytest.mark.parametrize(
    ("objective", "levels"), [("multi_quantile", [0.1, 0.5, 0.9]), ("quantile", [0.9])]
)
def test_quantiles_are_set_against_their_levels(objective, levels):
    model = train(objective)
    below = (Y[TEST, None] <= model.predict(X[TEST]).reshape(500, -1)).mean(axis=0)
    drawn = line(bj.plot_calibration(model, X[TEST], Y[TEST]), "predicted quantiles")
    np.testing.assert_allclose(drawn, [levels, below])


@pytest.mark.parametrize("negative", [0, -1])
def test_the_reliability_diagram_is_scikit_learns(negative):
    y = np.where(Y > 0, 1, negative)
    model = train("binary", y)
    observed, predicted = calibration_curve(
        y[TEST], model.predict(X[TEST]), n_bins=5, strategy="quantile"
    )
    drawn = line(bj.plot_calibration(model, X[TEST], y[TEST], bins=5), "class 1")
    np.testing.assert_allclose(drawn, [predicted, observed])


@pytest.mark.slow
def test_a_classifiers_own_labels_stay_literal():
    y = np.array([ODD, "b", "c"])[np.digitize(Y, [-1, 1])]
    model = bj.BoostJITClassifier(n_estimators=3).fit(X, y)
    for plot, rows in [
        (bj.plot_calibration, 99),
        (bj.plot_distribution, 99),
        (bj.plot_distribution, 2),
    ]:
        figure, ax = plt.subplots()
        assert plot(model, X[:rows], y[:rows], ax) is ax
        figure.draw_without_rendering()
        assert ODD in [text.get_text() for text in ax.get_legend().get_texts()]
    widths = np.reshape([bar.get_width() for bar in ax.patches], (3, 2))
    np.testing.assert_allclose(widths.T, model.predict_proba(X[:2]))
    with pytest.raises(ValueError, match="'d' isn't among the model's classes"):
        bj.plot_calibration(model, X[:2], ["b", "d"])


@pytest.mark.slow
def test_many_classes_share_one_curve():
    y = np.arange(1500) % 8
    model = train("multiclass", y)
    predicted, observed = line(
        bj.plot_calibration(model, X[TEST], y[TEST]), "likeliest of 8 classes"
    )
    probabilities = model.predict(X[TEST])
    assert predicted.mean() == pytest.approx(probabilities.max(axis=1).mean())
    assert observed.mean() == pytest.approx(np.mean(probabilities.argmax(axis=1) == y[TEST]))


def test_a_few_rows_get_their_densities_or_probabilities():
    model = train("gaussian")
    values, density = line(bj.plot_distribution(model, X[:3]), "row 2")
    np.testing.assert_allclose(density, scipy.stats.norm.pdf(values, *model.predict(X)[2]))
    model = train("poisson", COUNTS)
    drawn = heights(bj.plot_distribution(model, X[0], COUNTS[0]))
    np.testing.assert_allclose(
        drawn, scipy.stats.poisson.pmf(range(len(drawn)), model.predict(X)[0])
    )


def test_counts_are_never_joined_by_slopes(with_offset):
    for offset, linestyle, drawstyle in [(4.0, "None", "default"), (9.0, "-", "steps-mid")]:
        ax = bj.plot_distribution(with_offset, X[:1], init_score=[offset])
        [drawn] = ax.lines
        assert (drawn.get_linestyle(), drawn.get_drawstyle()) == (linestyle, drawstyle)
        counts, probabilities = drawn.get_data()
        mean = with_offset.predict(X[:1], init_score=[offset])
        np.testing.assert_allclose(probabilities, scipy.stats.poisson.pmf(counts, mean))


def test_many_rows_are_sorted_and_sampled_with_their_labels():
    model = train("gaussian")
    mean = model.predict(X)[:, 0]
    ax = bj.plot_distribution(model, X, mean + 1)
    median = line(ax, "median")[1]
    assert ax.get_xlabel() == "300 of 1,500 rows, sorted by median"
    np.testing.assert_allclose(median[[0, -1]], [mean.min(), mean.max()], atol=1e-4)
    np.testing.assert_allclose(line(ax, "label")[1], median + 1, atol=1e-4)


def test_a_conformalized_regressor_gets_a_bar_for_each_interval():
    model = bj.BoostJITRegressor(n_estimators=5).fit(X[TRAIN], Y[TRAIN])
    ax = bj.plot_distribution(model.conformalize(X[HELD_OUT], Y[HELD_OUT]), X[:2])
    ends = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches]
    expected = [model.predict_interval(X[:2], coverage) for coverage in (0.9, 0.5)]
    np.testing.assert_allclose(ends, np.vstack(expected))


@pytest.fixture(scope="module")
def with_offset():
    return train("poisson", COUNTS, init_score=np.ones(500))


def drawn_mean(*arguments, **options):
    return line(bj.plot_distribution(*arguments, **options), "mean")[1]


@pytest.mark.filterwarnings("error")
def test_rows_without_labels_are_shown_at_an_offset_of_0(with_offset):
    assert bj.plot_distribution(with_offset, X[:3]).get_title().endswith("at an offset of 0")
    expected = np.sort(with_offset.predict(X[:50], init_score=np.zeros(50)))
    np.testing.assert_allclose(drawn_mean(with_offset, X[:50]), expected)
    classifier = bj.BoostJITClassifier(n_estimators=2).fit(X, Y > 0, init_score=np.ones(len(Y)))
    assert bj.plot_distribution(classifier, X[:3]).get_title().endswith("at an offset of 0")


@pytest.mark.filterwarnings("error")
def test_a_dataset_brings_its_own_offset(with_offset):
    offset = np.linspace(0, 2, 50)
    data = bj.Dataset(X[:50], init_score=offset)
    expected = np.sort(with_offset.predict(X[:50], init_score=offset))
    np.testing.assert_allclose(drawn_mean(with_offset, data, COUNTS[:50]), expected)
    assert bj.plot_calibration(with_offset, data, COUNTS[:50]).get_title() == "PIT histogram"


@pytest.mark.parametrize("plot", [bj.plot_calibration, bj.plot_distribution])
def test_labels_need_their_offset(with_offset, plot):
    with pytest.warns(UserWarning, match="Pass init_score= for these rows") as caught:
        plot(with_offset, X[TEST], COUNTS[TEST])
    assert len(caught) == 1
    conformal = with_offset.conformalize(X[HELD_OUT], COUNTS[HELD_OUT], init_score=np.ones(500))
    with pytest.raises(ValueError, match="Pass init_score= for these rows"):
        plot(conformal, X[TEST], COUNTS[TEST])


def test_an_exposure_may_be_one_number_or_come_from_a_dataset():
    model = train("negative_binomial", COUNTS, extra={"exposure": np.ones(500)})
    doubled = 2 * drawn_mean(model, X[:50])
    np.testing.assert_allclose(drawn_mean(model, X[:50], extra={"exposure": 2}), doubled)
    data = bj.Dataset(X[:50], extra={"exposure": np.full(50, 2)})
    np.testing.assert_allclose(drawn_mean(model, data), doubled)


def test_errors_leave_no_figure():
    for plot in (bj.plot_calibration, bj.plot_distribution):
        with pytest.raises(ValueError, match="no uncertainty to plot"):
            plot(train("l2"), X, Y)
        with pytest.raises(ValueError, match="one value for each row"):
            plot(train("gaussian"), X, Y[1:])
    with pytest.raises(ValueError, match="kind must be 'pit' or 'coverage', not 'reliability'"):
        bj.plot_calibration(train("gaussian"), X, Y, kind="reliability")
    with pytest.raises(ValueError, match="from 0 to 1"):
        bj.plot_calibration(train("binary", Y > 0), X, Y)
    assert plt.get_fignums() == []
