"""Group losses against LightGBM with the same losses' derivatives, vectorised by hand in NumPy.

    python benchmarks/group_losses.py [FOLDER] [--groups 5000] [--repeats 3]

With a folder of real sets (see real_sets.py), it also compares a Cox likelihood with the built-in
on the survival sets, and raises a fairness penalty on any binary set that has a column "sex".
"""

import argparse
import time
from functools import partial

import lightgbm as lgb
import numpy as np
import real_sets
from measuring import in_fresh_process, median_seconds, print_header, print_row
from scipy.special import expit, log_softmax, softmax

import boostjit as bj

SIZE = 40
PARAMS = {"num_threads": 2, "verbose": -1}


@bj.group_loss
def correlation(y, raw):
    return -np.corrcoef(y, raw)[0, 1]


@bj.group_loss
def listwise(y, raw):
    return -np.sum(softmax(y) * log_softmax(raw))


@bj.group_loss
def pairwise(y, raw):
    better = y[:, None] > y[None, :]
    return np.sum(better * np.logaddexp(0, raw[None, :] - raw[:, None]))


@bj.group_loss
def totals(y, raw):
    return np.sum((y - raw) ** 2) + (y.sum() - raw.sum()) ** 2


@bj.group_loss(link="log")
def cox(y, raw, event):
    order = np.argsort(-y)
    return -np.sum(event[order] * (raw[order] - np.log(np.cumsum(np.exp(raw[order])))))


@bj.group_loss(link="logit")
def fair(y, raw, minority, strength=5.0):
    p = expit(raw)
    gap = p[minority].mean() - p[~minority].mean()
    return np.mean(np.logaddexp(0, raw) - y * raw) + strength * gap**2


# The peer's derivatives. They take a row of a matrix for each group, which is NumPy's fastest form,
# and compute what depends on the labels only once.


def correlation_by_hand(y):
    label = (y - y.mean(1, keepdims=True)) / y.std(1, keepdims=True)
    start = 0.3 * np.random.default_rng(0).normal(size=y.shape)  # to get past 0/0

    def derivatives(raw):
        centred = raw + start
        centred -= centred.mean(1, keepdims=True)
        variance = np.einsum("ij,ij->i", centred, centred)[:, None] / SIZE
        slope = np.einsum("ij,ij->i", centred, label)[:, None] / SIZE / variance
        std = np.sqrt(variance)
        return (slope * centred - label) / std, np.repeat(np.abs(slope) / std, SIZE)

    return derivatives


def listwise_by_hand(y):
    target = softmax(y, axis=1)

    def derivatives(raw):
        p = softmax(raw, axis=1)
        return p - target, p * (1 - p)

    return derivatives


def pairwise_by_hand(y):
    better = y[:, :, None] > y[:, None, :]

    def derivatives(raw):
        wrong = expit(raw[:, None, :] - raw[:, :, None])
        pull = better * wrong
        curvature = pull * (1 - wrong)
        return pull.sum(1) - pull.sum(2), curvature.sum(1) + curvature.sum(2)

    return derivatives


def totals_by_hand(y):
    hess = np.full(y.size, 4.0)

    def derivatives(raw):
        error = raw - y
        return 2 * (error + error.sum(1, keepdims=True)), hess

    return derivatives


BY_HAND = {
    correlation: correlation_by_hand,
    listwise: listwise_by_hand,
    pairwise: pairwise_by_hand,
    totals: totals_by_hand,
}


def simulate(num_groups, seed, size=SIZE):
    """Return rows whose labels have a level and a scale of their own in each group."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(num_groups * size, 20))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.7 * X[:, 2] * X[:, 3] + rng.normal(size=len(X))
    level, log_scale = np.repeat(rng.normal(size=(2, num_groups)), size, axis=1)
    return X, 2 * level + y * np.exp(log_scale / 2)


def train_ours(loss, X, y, size=SIZE):
    return bj.train(PARAMS | {"objective": loss}, bj.Dataset(X, y, group=[size] * (len(y) // size)))


def train_peer(loss, X, y):
    derivatives = BY_HAND[loss](y.reshape(-1, SIZE))

    def objective(raw, _):
        return tuple(map(np.ravel, derivatives(raw.reshape(-1, SIZE))))

    return lgb.train(PARAMS | {"objective": objective}, lgb.Dataset(X, y))


def seconds_to_compile(name):
    """Time a loss's first use in a process, in which the engine's own kernels are loaded."""
    X, y = simulate(10, 0)
    bj.train(PARAMS, bj.Dataset(X, y), 1)
    start = time.perf_counter()
    globals()[name].grad_hess(y, X[:, 0])
    return time.perf_counter() - start


def compare_speed(num_groups, repeats):
    columns = ["Loss", "Compile, s", "boostjit, s", "LightGBM, s", "Times as fast"]
    print_header(f"Speed on {num_groups:,} groups of {SIZE} rows", columns)
    X, y = simulate(num_groups, 0)
    for loss in BY_HAND:
        train_ours(loss, X[: 10 * SIZE], y[: 10 * SIZE])
        jobs = {"ours": partial(train_ours, loss, X, y), "peer": partial(train_peer, loss, X, y)}
        ours, peer = median_seconds(jobs, repeats).values()
        print_row(
            loss.name, in_fresh_process(seconds_to_compile, loss.name), ours, peer, peer / ours
        )


def compare_quality():
    columns = ["Loss", "boostjit", "LightGBM", "A squared-error model"]
    print_header(f"Held-out loss on 400 groups of {SIZE} rows, over three seeds", columns)
    for loss in BY_HAND:
        results = []
        for seed in range(3):
            X, y = simulate(400, seed)
            X_test, y_test = simulate(400, 100 + seed)
            models = [train_ours(loss, X, y), train_peer(loss, X, y), train_ours("l2", X, y)]
            groups = [each.predict(X_test).reshape(-1, SIZE) for each in models]
            results.append([list(map(loss, y_test.reshape(-1, SIZE), each)) for each in groups])
        print_row(loss.name, *(f"{each:.4g}" for each in np.mean(results, axis=(0, 2))))


def measure_scaling():
    print_header("Seconds for the correlation", ["Rows", "One group", "Groups of ten"])
    for num_rows in (250_000, 1_000_000):
        X, y = simulate(num_rows // 10, 0, 10)
        jobs = {size: partial(train_ours, correlation, X, y, size) for size in (num_rows, 10)}
        print_row(f"{num_rows:,}", *median_seconds(jobs, 1).values())


def compare_cox(folder):
    print_header("Held-out Cox loss, over five splits", ["Set", "Over the built-in's"])
    for entry in real_sets.entries(folder, "survival"):
        X, y, extra = real_sets.load(folder, entry)
        data = bj.Dataset(X, y, extra=extra)
        losses = np.zeros(2)
        for seed in range(5):
            train, test = map(data.subset, real_sets.split_rows(len(y), seed))
            for k, objective in enumerate((cox, "cox")):
                params = PARAMS | {"objective": objective, "metric": "none"}
                model = bj.train(params, train, valid_sets=[test], feval=bj.objectives.cox)
                losses[k] += model.best_score["valid_0"]["cox"]
        print_row(entry["name"], f"{losses[0] / losses[1]:.3f}")


def raise_fairness_penalty(folder):
    for entry in real_sets.entries(folder, "binary"):
        X, y, _ = real_sets.load(folder, entry)
        if "sex" not in X:
            continue
        minority = (X["sex"] == X["sex"].value_counts().idxmin()).to_numpy()
        train, test = real_sets.split_rows(len(y), 0)
        data = bj.Dataset(X, y, extra={"minority": minority}).subset(train)
        print_header(f"Held-out results on {entry['name']}", ["Strength", "Gap", "Log loss"])
        for strength in (0, 1, 5, 25, 100, 1000):
            model = bj.train(PARAMS | {"objective": fair.with_params(strength=strength)}, data)
            raw = model.predict(X.iloc[test], raw_score=True)
            gap = expit(raw[~minority[test]]).mean() - expit(raw[minority[test]]).mean()
            print_row(strength, f"{gap:.3f}", float(fair(y[test], raw, minority[test], 0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--groups", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    compare_speed(options.groups, options.repeats)
    measure_scaling()
    compare_quality()
    if options.folder:
        compare_cox(options.folder)
        raise_fairness_penalty(options.folder)


if __name__ == "__main__":
    main()
