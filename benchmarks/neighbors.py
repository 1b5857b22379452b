"""Time and quality of `bj.Neighbors` on a million rows with 5 useful columns among 50.

python benchmarks/neighbors.py
"""

import time

import numpy as np
from sklearn.neighbors import NearestNeighbors

import boostjit as bj

STORED, TRAINING, QUERIES, K = 1_000_000, 50_000, 200, 10


def timed(title, function, *args):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*args)
    print(f"{title}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} CPU s")
    return result


def main():
    X = np.random.default_rng(0).standard_normal((STORED + QUERIES, 50), np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + np.abs(X[:, 4]) > 0.8
    X, X_new, y, y_new = X[:STORED], X[STORED:], y[:STORED], y[STORED:]
    model = bj.train({"objective": "binary"}, bj.Dataset(X[:TRAINING], y[:TRAINING]))
    bj.Neighbors(model, X[:K]).query(X_new, K)  # compiles

    neighbors = timed(f"storing {STORED:,} rows", bj.Neighbors, model, X)
    found = {
        "Neighbors": timed(f"{QUERIES} queries", neighbors.query, X_new, K)[1],
        "Euclidean": NearestNeighbors(n_neighbors=K).fit(X).kneighbors(X_new)[1],
    }
    for name, index in found.items():
        print(f"{name}: {(y[index] == y_new[:, None]).mean():.1%} share the query's label")


if __name__ == "__main__":
    main()
