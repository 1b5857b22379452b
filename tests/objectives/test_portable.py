"""Comparing, copying and pickling decorated functions."""

import copy
import math
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import boostjit as bj
from boostjit.objectives import catalog

SCALE = 3.0


def _square(r):
    return SCALE * r * r


@bj.loss
def late(y, raw, k=10.0):
    return k * _square(y - raw) if y > raw else _square(y - raw)


@bj.loss
def halving(y, raw):
    return (y - raw) ** 2 if abs(y) < 10 else halving(y / 2, raw / 2)


def scaled(factor):
    return bj.loss(lambda y, raw: factor * (y - raw) ** 2, link="log")


COPIERS = {
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "clone": lambda value: clone(value, safe=False),
}
FUNCTIONS = {
    "module": late.with_params(k=2.0),
    "recursive": halving,
    "closure": scaled(2.0),
    "attached": bj.objective(lambda y, raw: (raw - y, 1.0), loss=lambda y, raw: (raw - y) ** 2 / 2),
    "array parameter": bj.loss(lambda y, raw, c=0: c[0] * raw).with_params(c=np.ones(2)),
    "metric": bj.metric(lambda y, p: math.sqrt(y * p), higher_is_better=True),
}


@pytest.mark.parametrize("how", COPIERS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_copy_is_equal_and_computes_the_same(name, how):
    original = FUNCTIONS[name]
    other = COPIERS[how](original)
    assert other is not original
    assert other == original
    assert hash(other) == hash(original)
    assert other(30.0, 2.0) == original(30.0, 2.0)


@pytest.mark.parametrize("how", COPIERS)
@pytest.mark.parametrize("name", bj.objectives.__all__)
def test_a_builtin_stays_that_builtin(name, how):
    original = getattr(bj.objectives, name)
    other = COPIERS[how](original)
    assert other == original
    assert catalog.builtin_of(other).objective is original


def test_a_builtin_pickled_with_another_docstring_is_still_equal():
    saved = copy.copy(bj.objectives.huber)
    saved.__doc__ = "The docstring of another release."
    assert pickle.loads(pickle.dumps(saved)) == bj.objectives.huber


def test_what_would_train_differently_is_unequal():
    assert scaled(2.0) == scaled(2.0)
    assert scaled(2.0) != scaled(3.0)
    assert late != late.with_params(k=1.0)
    assert late != bj.loss(late, link="log")
    assert late != bj.metric(late)
    assert late != "late"


def test_a_jitted_function_pickles():
    original = bj.jit(lambda x: SCALE * x)
    other = pickle.loads(pickle.dumps(original))
    assert other == original
    assert other(2.0) == 6.0


@pytest.mark.slow
def test_a_scripts_loss_compiles_in_another_process():
    script = """
import pickle, sys, numba, boostjit as bj
K = 4.0
@numba.njit
def square(r): return r * r
@bj.loss
def mine(y, raw): return K * square(y - raw)
sys.stdout.buffer.write(pickle.dumps(mine))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert pickle.loads(done.stdout).grad_hess(0.0, 1.0) == (8.0, 8.0)


@pytest.mark.slow
def test_workers_compile_a_lambda():
    jobs = [joblib.delayed(scaled(factor).grad_hess)(0.0, 1.0) for factor in (1.0, 2.0)]
    assert joblib.Parallel(2)(jobs) == [(2.0, 2.0), (4.0, 4.0)]
