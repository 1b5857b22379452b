"""Gradients that go straight to integers give the model that stored floats give."""

import math
import tracemalloc

import numpy as np
import pytest
import tables

import boostjit as bj
from boostjit.boosting.stream import Stream

X, Y = tables.numbers(70_001)
RNG = np.random.default_rng(0)


@bj.loss
def cauchy(y, raw):
    return math.log1p((y - raw) ** 2)


@bj.loss(link="log")
def claims(y, raw, exposure):
    return exposure * math.exp(raw) - y * raw


# name: parameters, the Dataset's arguments, and whether every round can be streamed
CASES = {
    "shrinking gradients": ({"learning_rate": 0.9}, {"label": 1e3 * (X[:, 0] > 0)}, True),
    "weights and bagging": (
        {"objective": "binary", "subsample": 0.5},
        {"label": Y > 0, "weight": RNG.uniform(0, 3, len(Y)).round()},
        True,
    ),
    "extra": (
        {"objective": claims},
        {"label": np.abs(Y), "extra": {"exposure": RNG.uniform(1, 2, len(Y))}},
        True,
    ),
    "unsafe leaves": ({"objective": "binary"}, {"label": np.quantile(Y, 0.98) < Y}, True),
    "faint hessians": ({}, {"label": Y, "weight": np.where(X[:, 0] > 0, 1e12, 0.7)}, False),
    "negative hessians": ({"objective": cauchy}, {"label": Y}, False),
}


@pytest.mark.parametrize("case", CASES)
def test_streaming_changes_nothing(case, monkeypatch):
    params, dataset, streams = CASES[case]
    data, run, outcomes = bj.Dataset(X, **dataset), Stream.run, []

    def recorded(*args):
        outcomes.append(run(*args))
        return outcomes[-1]

    monkeypatch.setattr(Stream, "run", recorded)
    streamed = bj.train(params, data, 6).model_to_string()
    assert [each is not None for each in outcomes] == ([True] * 6 if streams else [False])
    monkeypatch.setattr(Stream, "run", lambda *_: None)
    assert bj.train(params, data, 6).model_to_string() == streamed


def test_the_case_of_unsafe_leaves_has_some():
    params, dataset, _ = CASES["unsafe leaves"]
    model = bj.train(params | {"leaf_step": "newton"}, bj.Dataset(X, **dataset), 1)
    assert np.ptp(model.predict(X, raw_score=True)) > 2


def test_an_error_in_a_later_range_names_the_row_of_the_whole_table():
    @bj.objective
    def fragile(y, raw, flag):
        if flag and abs(raw) > 0:
            raise ValueError("no")
        return raw - y, 1.0

    data = bj.Dataset(X, Y, extra={"flag": np.arange(len(Y)) == 69_000})
    with pytest.raises(ValueError, match=r"In round 2: .* row 69000 "):
        bj.train({"objective": fragile, "boost_from_average": False}, data, 3)


def test_the_floats_take_no_memory(monkeypatch):
    data = bj.Dataset(X, Y)

    def held():
        sizes = []
        tracemalloc.start()
        try:
            bj.train(
                {}, data, 2, callbacks=[lambda _: sizes.append(tracemalloc.get_traced_memory())]
            )
        finally:
            tracemalloc.stop()
        return sizes[-1][0]

    bj.train({}, data, 2)
    streamed = held()
    monkeypatch.setattr(Stream, "run", lambda *_: None)
    assert held() - streamed > 15 * len(Y)
