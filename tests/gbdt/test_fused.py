"""Fused gradients give the same model as gradients in float buffers."""

import math
import tracemalloc

import numpy as np
import pytest
import tables

import boostjit as bj
from boostjit.gbdt.compiled_rounds import CompiledRounds
from boostjit.gbdt.fused import FusedPass

X, Y = tables.numbers(70_001)
RNG = np.random.default_rng(0)


@bj.loss
def cauchy(y, raw):
    return math.log1p((y - raw) ** 2)


@bj.loss(link="log")
def claims(y, raw, exposure):
    return exposure * math.exp(raw) - y * raw


# name: parameters, the Dataset's arguments, and whether every round can be fused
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
    "large steps": ({"objective": "binary"}, {"label": np.quantile(Y, 0.98) < Y}, True),
    "hessians of very different sizes": (
        {},
        {"label": Y, "weight": np.where(X[:, 0] > 0, 1e12, 0.7)},
        False,
    ),
    "negative hessians": ({"objective": cauchy}, {"label": Y}, False),
}


@pytest.mark.parametrize("case", CASES)
def test_fusing_changes_nothing(case, monkeypatch):
    params, dataset, is_fused = CASES[case]
    data, run, outcomes = bj.Dataset(X, **dataset), FusedPass.run, []

    def recorded(*args):
        outcomes.append(run(*args))
        return outcomes[-1]

    monkeypatch.setattr(FusedPass, "run", recorded)
    monkeypatch.setattr(CompiledRounds, "run", lambda *_: [])
    fused = bj.train(params, data, 6).model_to_string()
    expected = [True] * 6 if is_fused else [False]
    assert [quantized is not None for _, quantized in outcomes] == expected
    monkeypatch.setattr(FusedPass, "run", lambda *_: (None, None))
    assert bj.train(params, data, 6).model_to_string() == fused


def test_the_case_of_large_steps_has_some():
    params, dataset, _ = CASES["large steps"]
    model = bj.train(params | {"leaf_step": "newton"}, bj.Dataset(X, **dataset), 1)
    assert np.ptp(model.predict(X, raw_score=True)) > 2


def test_an_error_in_a_later_block_names_the_row_of_the_whole_table():
    @bj.objective
    def fragile(y, raw, flag):
        if flag and abs(raw) > 0:
            raise ValueError("no")
        return raw - y, 1.0

    data = bj.Dataset(X, Y, extra={"flag": np.arange(len(Y)) == 69_000})
    with pytest.raises(ValueError, match=r"In round 2: .* row 69000 "):
        bj.train({"objective": fragile, "boost_from_average": False}, data, 3)


def test_fusing_allocates_no_float_buffers(monkeypatch):
    data = bj.Dataset(X, Y)

    def allocated_bytes():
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
    fused = allocated_bytes()
    monkeypatch.setattr(FusedPass, "run", lambda *_: (None, None))
    assert allocated_bytes() - fused > 15 * len(Y)


def test_many_blocks_and_a_change_of_sampling_midway_change_nothing(monkeypatch):
    data = bj.Dataset(*tables.numbers(300_000))

    def model():
        booster = bj.Booster({"learning_rate": 0.6}, data)
        for strategy in "bagging", "bagging", "goss", "goss", "bagging":
            booster.reset_parameter({"data_sample_strategy": strategy}).update()
        return booster.model_to_string()

    fused = model()
    monkeypatch.setattr(FusedPass, "run", lambda *_: (None, None))
    assert model() == fused


@pytest.mark.parametrize(
    "change", [{"data_sample_strategy": "goss"}, {"subsample": 0.5}, {"colsample_bytree": 0.3}]
)
def test_a_refused_reset_changes_nothing(change):
    params, data = {"learning_rate": 1.0}, bj.Dataset(X, Y)
    booster = bj.Booster(params, data)
    booster.update()
    with pytest.raises(ValueError, match="monotone_constraints"):
        booster.reset_parameter(change | {"monotone_constraints": [1]})
    booster.update()
    np.testing.assert_array_equal(booster.predict(X), bj.train(params, data, 2).predict(X))


@pytest.mark.parametrize("leaf_step", ["newton", "search"])
def test_an_array_parameter_is_read_once_for_all_blocks(leaf_step):
    @bj.objective
    def scaled(y, raw, table=(1.0,)):
        return table[0] * (raw - y), table[0]

    table = np.ones(1_000_000)
    params = {"objective": scaled.with_params(table=table), "leaf_step": leaf_step}
    data = bj.Dataset(X, Y)
    expected, booster = bj.train(params, data, 1).dump_model(), bj.Booster(params, data)
    table[0] = 2.0
    tracemalloc.start()
    try:
        booster.update()
        assert tracemalloc.get_traced_memory()[1] < table.nbytes
    finally:
        tracemalloc.stop()
    assert booster.dump_model()["tree_info"] == expected["tree_info"]
