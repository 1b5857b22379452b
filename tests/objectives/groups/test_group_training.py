"""Training with `@bj.group_loss`, against row losses, built-ins and hand-derived derivatives."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax, softmax

import boostjit as bj
from boostjit.objectives.tracing import program

SIZE = 20


def simulate(seed=0, groups=150, size=SIZE, group_effects=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(groups * size, 5))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=len(X))
    y += group_effects * np.repeat(rng.normal(size=groups), size)
    return X, y, [size] * groups


def mean_over_groups(function, y, raw, size=SIZE):
    return np.mean(list(map(function, y.reshape(-1, size), raw.reshape(-1, size))))


@bj.group_loss
def squares(y, raw, scale=1.0):
    return scale * np.sum((y - raw) ** 2)


@bj.group_loss
def decorrelation(y, raw):
    return -np.corrcoef(y, raw)[0, 1]


@bj.group_loss
def listwise(y, raw):
    return -np.sum(softmax(y) * log_softmax(raw))


@bj.group_loss
def pairwise(y, raw):
    better = y[:, None] > y[None, :]
    return np.sum(better * np.logaddexp(0, raw[None, :] - raw[:, None]))


@bj.group_loss
def totals(y, raw, strength=1.0):
    return np.sum((y - raw) ** 2) + strength * (y.sum() - raw.sum()) ** 2


@bj.group_loss
def absolute(y, raw, scale=1.0):
    return scale * np.abs(y - raw).mean()


@bj.group_loss(link="logit")
def fair(y, raw, minority, strength=5.0):
    p = expit(raw)
    gap = p[minority].mean() - p[~minority].mean()
    return np.mean(np.logaddexp(0, raw) - y * raw) + strength * gap**2


def listwise_derivatives(y, raw):
    p = softmax(raw, axis=1)
    return p - softmax(y, axis=1), p * (1 - p)


def pairwise_derivatives(y, raw):
    wrong = expit(raw[:, None, :] - raw[:, :, None])
    pull = (y[:, :, None] > y[:, None, :]) * wrong
    curvature = pull * (1 - wrong)
    return pull.sum(1) - pull.sum(2), curvature.sum(1) + curvature.sum(2)


BY_HAND = [(listwise, listwise_derivatives), (pairwise, pairwise_derivatives)]


def fit(objective, X, y, group=None, rounds=20, params=None, **per_row):
    data = bj.Dataset(X, y, group=group, **per_row)
    return bj.train({"objective": objective} | (params or {}), data, rounds)


# Derivatives and steps


@pytest.mark.parametrize(("loss", "derivatives"), BY_HAND)
def test_ranking_losses_have_their_exact_hessians(loss, derivatives):
    y, raw = np.random.default_rng(0).normal(size=(2, 3, 7))
    actual = loss.grad_hess(y.ravel(), raw.ravel(), group=[7] * 3)
    assert_allclose(actual, np.reshape(derivatives(y, raw), (2, -1)), atol=1e-13)


@pytest.mark.parametrize(("loss", "derivatives"), BY_HAND)
def test_ranking_losses_are_as_good_as_hand_derived_ones_in_lightgbm(loss, derivatives):
    X, y, group = simulate()
    X_test, y_test, _ = simulate(1)

    def objective(raw, _):
        return np.reshape(derivatives(y.reshape(-1, SIZE), raw.reshape(-1, SIZE)), (2, -1))

    peer = lgb.train(
        {"objective": objective, "verbose": -1, "num_threads": 1}, lgb.Dataset(X, y), 30
    )
    ours = fit(loss, X, y, group, 30)
    losses = [mean_over_groups(loss, y_test, each.predict(X_test)) for each in (ours, peer)]
    assert losses[0] < 1.01 * losses[1]


@pytest.mark.parametrize("params", [{}, {"lambda_l2": 50, "bagging_fraction": 0.5}])
def test_a_sum_over_rows_gives_the_row_losss_model(params):
    X, y, group = simulate()
    weight = np.repeat(np.arange(len(group)) % 3 / 2, SIZE)  # the same within a group, and some 0
    ours = fit(squares, X, y + 100, group, params=params, weight=weight)
    expected = fit("regression", X, y + 100, params=params, weight=weight)
    assert_allclose(ours.predict(X), expected.predict(X), rtol=1e-6)


@pytest.mark.parametrize("loss", [squares, absolute])
@pytest.mark.parametrize("scale", [2.0**-60, 2.0**40])
def test_the_scale_of_the_loss_changes_nothing(loss, scale):
    X, y, group = simulate()
    params = {"lambda_l1": 1, "lambda_l2": 5, "min_gain_to_split": 3, "boosting": "goss"}
    scaled = fit(loss.with_params(scale=scale), X, y, group, params=params)
    assert_allclose(scaled.predict(X), fit(loss, X, y, group, params=params).predict(X), atol=1e-9)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_loss_without_hessians_trains_as_well_as_the_built_in(unit):
    X, y, group = simulate()
    X_test, y_test, _ = simulate(1)
    models = [fit(each, X, unit * (y + 9), group, 50) for each in (absolute, "regression_l1")]
    ours, built_in = [np.abs(each.predict(X_test) / unit - 9 - y_test).mean() for each in models]
    assert ours < 1.02 * built_in


@bj.group_loss
def smooth_errors(y, raw, strength=1.0):
    return np.mean((y - raw) ** 2) + strength * np.mean(np.diff(y - raw) ** 2)


@pytest.mark.parametrize("strength", [3, 8])
def test_a_penalty_on_differences_learns_as_fast_as_the_squared_error(strength):
    """Neighbours share a leaf, so the hessians' diagonal predicts far too much curvature."""
    X, _, group = simulate()
    X = X.reshape(-1, SIZE, X.shape[1])
    X = (X[:, :1] + 0.02 * X.cumsum(axis=1)).reshape(-1, X.shape[2])
    y = X[:, 0] + np.sin(2 * X[:, 1])
    loss = smooth_errors.with_params(strength=strength)
    models = [fit(each, X, y, group, 30) for each in (loss, "regression")]
    ours, squared_error = [mean_over_groups(loss, y, each.predict(X)) for each in models]
    assert ours < 1.5 * squared_error


@pytest.mark.parametrize("size", [SIZE, 3000])
@pytest.mark.parametrize(("strength", "learning_rate"), [(1, 0.1), (1, 1), (1e4, 0.1), (30, 3)])
def test_squared_totals_never_diverge(size, strength, learning_rate):
    X, y, group = simulate(groups=3000 // size, size=size)
    X[:, 1] = np.repeat(X[::SIZE, 1], SIZE)  # whole groups can end in one leaf
    data = bj.Dataset(X, y, group=group)
    params = {"objective": totals.with_params(strength=strength), "learning_rate": learning_rate}
    curve = bj.train(params, data, 30, [data]).history.to_numpy().ravel()
    assert (np.diff(curve) <= 1e-9 * curve[0]).all()
    assert curve[-1] < curve[0] * (0.8 if strength < 100 else 1)  # a huge penalty slows learning


def test_a_stronger_penalty_closes_the_gap_and_leaves_the_rest_learnt():
    X, y, _ = simulate()
    minority = X[:, 0] + X[:, 2] < -0.5
    gaps = []
    for strength in (0, 1, 10, 1000):
        loss = fair.with_params(strength=strength)
        p = fit(loss, X, y > 0, rounds=40, extra={"minority": minority}).predict(X)
        gaps.append(p[~minority].mean() - p[minority].mean())
        assert np.mean((p > 0.5) == (y > 0)) > 0.75
    assert (np.diff(gaps) < 0).all()
    assert abs(gaps[-1]) < 0.002


def test_the_cox_likelihood_with_cumsum_gives_the_built_ins_model():
    @bj.group_loss(link="log")
    def cox(y, raw, event):
        order = np.argsort(-y)
        return -np.sum(event[order] * (raw[order] - np.log(np.cumsum(np.exp(raw[order])))))

    X, y, _ = simulate()
    extra = {"event": np.arange(len(y)) % 3 > 0}
    ours, built_in = [fit(each, X, np.exp(y), extra=extra) for each in (cox, "cox")]
    assert_allclose(ours.predict(X), built_in.predict(X), rtol=1e-5)


def test_constraints_hold_under_every_kind_of_step():
    X, y, group = simulate()
    grid = np.repeat(X[:1], 50, axis=0)
    grid[:, 1] = np.linspace(-3, 3, 50)
    params = {"monotone_constraints": [0, 1, 0, 0, 0], "max_delta_step": 0.5}
    for loss in (absolute, totals.with_params(strength=1e4)):
        model = fit(loss, X, y, None if loss.name == "totals" else group, params=params)
        assert (np.diff(model.predict(grid)) >= 0).all()
        assert np.abs(model.predict(X, start_iteration=1, num_iteration=1)).max() <= 0.05 + 1e-12


# The start


def test_a_correlation_beats_squared_error_where_groups_differ():
    X, y, group = simulate(group_effects=4)
    X_test, y_test, _ = simulate(1, group_effects=4)
    models = [fit(each, X, y, group, 100) for each in (decorrelation, "regression")]
    ours, l2 = [mean_over_groups(decorrelation, y_test, each.predict(X_test)) for each in models]
    assert ours < l2 - 0.05


def sharpe(y, raw):
    returns = np.tanh(raw) * y
    return -returns.mean() / returns.std()


def with_epsilon(y, raw):
    return -np.mean((y - y.mean()) * (raw - raw.mean())) / (y.std() * raw.std() + 1e-12)


def spearman(y, raw):
    return -np.corrcoef(np.argsort(np.argsort(y)), bj.math.soft_rank(raw, 0.5))[0, 1]


def cosine(y, raw):
    return 1 - y @ raw / np.linalg.norm(y) / np.linalg.norm(raw)


def profit(y, raw):
    return -np.mean(np.tanh(raw) * (y + y.std()))


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-4, 1e6])
@pytest.mark.parametrize("function", [sharpe, with_epsilon, spearman, cosine, profit])
def test_training_gets_past_a_flat_or_undefined_start(function, unit):
    X, y, group = simulate()
    X_test, y_test, _ = simulate(1)
    model = fit(bj.group_loss(function), X, unit * y, group, 50)
    assert np.corrcoef(y_test, model.predict(X_test))[0, 1] > 0.55


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-4, 1, 1e6])
def test_a_loss_with_a_correlation_inside_still_finds_the_labels_level_and_scale(unit):
    @bj.group_loss
    def both(y, raw):
        return np.mean((y - raw) ** 2) / y.var() - np.corrcoef(y, raw)[0, 1]

    X, y, group = simulate()
    X_test, y_test, _ = simulate(1)
    model = fit(both, X, unit * (y + 50), group, 100)
    assert np.mean((model.predict(X_test) / unit - 50 - y_test) ** 2) < 1.25


@pytest.mark.slow
def test_the_concordance_correlation_starts_at_the_labels_level():
    @bj.group_loss
    def discordance(y, raw):
        covariance = np.mean((y - y.mean()) * (raw - raw.mean()))
        return -2 * covariance / (y.var() + raw.var() + (y.mean() - raw.mean()) ** 2)

    X, y, group = simulate()
    X_test, y_test, _ = simulate(1)
    model = fit(discordance, X, y + 50, group, 30)
    assert np.mean((model.predict(X_test) - 50 - y_test) ** 2) < 1.5


@pytest.mark.slow
def test_an_epsilon_does_not_set_the_scale_of_the_scores():
    @bj.group_loss
    def sortino(y, raw):
        returns = np.tanh(raw) * y
        return -returns.mean() / (np.sqrt(np.mean(np.minimum(returns, 0) ** 2)) + 1e-8)

    X, y, group = simulate(size=50, groups=60)
    assert fit(sortino, X, y / 100, group).predict(X).std() > 1e-3


@pytest.mark.filterwarnings("ignore:No split was possible")
def test_the_intercept_is_the_best_constant_or_else_0():
    X, y, group = simulate()
    no_splits = {"min_data_in_leaf": len(y), "learning_rate": 1e-9}

    def start(loss, labels, **more):
        return fit(loss, X, labels, group, 1, no_splits, **more).predict(X[:1], raw_score=True)[0]

    assert start(totals, y + 7) == pytest.approx(y.mean() + 7)
    assert start(absolute, np.exp(y)) == pytest.approx(np.median(np.exp(y)), abs=0.01)
    extra = {"minority": np.arange(len(y)) % 2 == 0}
    assert expit(start(fair, y > 1, extra=extra)) == pytest.approx(np.mean(y > 1))
    for loss in (listwise, pairwise, decorrelation):
        assert start(loss, y + 7) == pytest.approx(0, abs=1e-6)


def test_groups_on_which_the_loss_is_undefined_are_left_out_with_a_warning():
    X, y, group = simulate()
    y[:SIZE] = 1.0
    group = [*group[:-1], SIZE - 1, 1]
    with pytest.warns(UserWarning, match="NaN on 2 of 151 groups, .* begins at row 0"):
        model = fit(decorrelation, X, y, group)
    assert np.corrcoef(y, model.predict(X))[0, 1] > 0.7


# Weights


def test_a_group_counts_by_its_mean_weight():
    X, y, group = simulate()
    weight = np.random.default_rng(0).uniform(0.1, 3, len(y))
    means = np.repeat(weight.reshape(-1, SIZE).mean(1), SIZE)
    one, other = [fit(listwise, X, y, group, 5, weight=each) for each in (weight, means)]
    assert_allclose(one.predict(X), other.predict(X), atol=1e-6)


@pytest.mark.parametrize("has_weights", [False, True])
def test_an_argument_named_weight_gets_the_weights(has_weights):
    loss = bj.group_loss(lambda y, raw, weight=None: np.sum(weight * (y - raw) ** 2))
    X, y, group = simulate()
    weight = np.random.default_rng(0).uniform(0.1, 3, len(y)) if has_weights else None
    ours, expected = [fit(each, X, y, group, weight=weight) for each in (loss, "regression")]
    assert_allclose(ours.predict(X), expected.predict(X), atol=1e-6)
    assert_allclose(loss.grad_hess([0, 0], [1, 1], weight=[1, 3])[0], [2, 6])


# The rest of the library


@pytest.mark.parametrize("loss", [decorrelation, absolute, totals.with_params(strength=1e3)])
def test_threads_row_order_and_pauses_leave_the_model_the_same(loss):
    X, y, group = simulate(groups=1000)
    params = {"objective": loss, "num_leaves": 7, "bagging_fraction": 0.8}
    expected = bj.train(params | {"num_threads": 1}, bj.Dataset(X, y, group=group), 6)

    rows = np.arange(len(y)).reshape(-1, SIZE).T.ravel()  # interleaves the groups
    data = bj.Dataset(X[rows], y[rows], group_id=rows // SIZE)
    model = bj.train(params | {"num_threads": 3}, data, 6)
    assert_array_equal(model.predict(X), expected.predict(X))

    paused = pickle.loads(pickle.dumps(bj.train(params, data, 3)))
    continued = bj.train(paused.params, data, 3, init_model=paused)
    assert_allclose(continued.predict(X), expected.predict(X), atol=1e-9)


def test_new_parameter_values_and_new_data_need_no_compile():
    X, y, group = simulate()
    fit(totals, X, y, group, 1)
    before = list(program._kernels)
    for strength in (0, 2, 0.5):
        fit(totals.with_params(strength=strength), X[:99], y[:99], rounds=1)
    assert sorted(map(id, program._kernels.values())) == sorted(
        id(program._kernels[key]) for key in before
    )


def test_cv_early_stopping_compare_and_refit():
    X, y, group = simulate(group_effects=4)
    X_test, y_test, _ = simulate(1, group_effects=4)
    data = bj.Dataset(X, y, group=group)
    params = {"objective": decorrelation, "num_leaves": 7, "learning_rate": 0.3}

    result = bj.cv(params, data, 500, nfold=3, callbacks=[bj.early_stopping(5, verbose=False)])
    curve = result["valid decorrelation-mean"]
    assert len(curve) < 200
    assert curve[-1] < -0.7

    table = bj.compare({"l2": {"num_leaves": 7}, "corr": params}, data, metrics=[decorrelation])
    assert table["decorrelation"].idxmin() == "corr"

    refitted = bj.train(params, data, 20).refit(X_test, y_test, 0.0, group=group)
    assert mean_over_groups(decorrelation, y_test, refitted.predict(X_test)) < -0.7


@pytest.mark.slow
@pytest.mark.parametrize("has_groups", [False, True])
def test_the_preset(has_groups):
    X, y, group = simulate()
    X_test, y_test, _ = simulate(1)
    models = [
        fit(decorrelation, X, y, group if has_groups else None, None, params)
        for params in ({"preset": "accurate"}, {})
    ]
    preset, plain = [np.corrcoef(y_test, each.predict(X_test))[0, 1] for each in models]
    assert preset > plain > 0.7


def test_the_estimators():
    X, y, _ = simulate()
    month = pd.Series(np.arange(len(y)) % 100).astype(str)
    for estimator in (bj.BoostJITRegressor, bj.BoostJITRanker):
        model = estimator(objective=listwise, n_estimators=10).fit(X, y, group_id=month)
        copy = pickle.loads(pickle.dumps(model))
        assert np.corrcoef(y, copy.predict(X))[0, 1] > 0.65

    classes = np.where(y > 0, "yes", "no")
    model = bj.BoostJITClassifier(objective=fair, n_estimators=10)
    assert model.fit(X, classes, extra={"minority": X[:, 3] > 0}).score(X, classes) > 0.75


def test_check_and_the_summary():
    for loss in (decorrelation, pairwise, fair):
        assert "gradient is the derivative of the loss" in repr(loss.check())
        assert loss.check()
        assert "automatic, for a group" in loss._repr_html_()
    assert "isn't finite on the group" in repr(decorrelation.check(y=np.ones(5)))


def test_a_label_may_have_columns():
    loss = bj.group_loss(lambda y, raw: np.sum((y.mean(axis=1) + y[:, 0] - raw) ** 2))
    X, y, _ = simulate()
    ours = fit(loss, X, np.column_stack([y, 3 * y]), rounds=5)
    assert_allclose(ours.predict(X), fit("l2", X, 3 * y, rounds=5).predict(X), atol=1e-6)
