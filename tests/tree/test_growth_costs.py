"""How the work of growing a tree rises with its leaves and its interaction sets.

Work is counted as reads of an array, while a compiled helper runs as plain Python.
"""

import numpy as np
import pytest
from scipy import sparse

import boostjit as bj
from boostjit.data.schema import Feature, Schema
from boostjit.params import Settings
from boostjit.sampling.features import FeatureSample
from boostjit.tree import partition
from boostjit.tree.histogram import slots
from boostjit.tree.records import GROWING_NODE, NONE
from boostjit.tree.split import constraints


class CountingList(list):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return super().__getitem__(index)


@pytest.fixture
def as_python(monkeypatch):
    for module in (slots, constraints, partition):
        for name, value in list(vars(module).items()):
            if hasattr(value, "py_func"):
                monkeypatch.setattr(module, name, value.py_func)


def make_nodes(count):
    return np.zeros(count, GROWING_NODE).view(np.recarray)


@pytest.mark.parametrize("num_slots", [2, 31, 1000])
def test_a_full_pool_evicts_the_smallest_leaf_in_logarithmic_work(as_python, num_slots):
    costs = CountingList([0] * 2 * num_slots)
    owners = [NONE] * num_slots
    nodes = make_nodes(2 * num_slots)
    nodes["count"] = 2 + np.random.default_rng(0).permutation(len(nodes))
    waiting = {}
    for node in range(len(nodes)):
        slots.take_slot(costs, owners, nodes, node)
        if len(waiting) == num_slots:
            assert nodes[waiting.pop(min(waiting))].slot == NONE
        slots.unlock_slot(costs, owners, nodes[node], node)
        waiting[int(nodes["count"][node])] = node
    assert sorted(nodes["slot"][list(waiting.values())]) == list(range(num_slots))
    assert costs.reads <= len(nodes) * 5 * num_slots.bit_length()


def test_a_small_node_skips_most_of_a_sparse_column(as_python):
    entry_rows = CountingList(range(0, 200_000, 2))
    batch = [5, 6, 300, 90_001, 150_000, 199_998, 199_999, 200_500]
    bits = [0]
    partition._look_up_sparse(bits, [0, 1], entry_rows, [1] * 100_000, 0, 100_000, batch)
    assert bits == [0b00110110]
    assert entry_rows.reads < 200


@pytest.mark.parametrize("policy", ["leafwise", "levelwise"])
def test_a_large_tree_is_the_same_with_any_pool_and_predicts_as_it_trained(policy):
    rng = np.random.default_rng(0)
    X = sparse.random(20_000, 10, density=0.1, random_state=rng, format="csr")
    y = X @ rng.normal(size=10)
    data = bj.Dataset(X, y)
    params = {"num_leaves": 700, "min_data_in_leaf": 2, "grow_policy": policy, "max_depth": 40}
    model = bj.train(params, data, 2, valid_sets=[data])
    assert model.best_score["training"]["l2"] == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    for megabytes in (0.001, 0.3, 2, 1e308):
        other = bj.train(params | {"histogram_pool_size": megabytes}, data, 2, valid_sets=[data])
        assert other.model_to_string() == model.model_to_string()


def resolve_sets(sets, num_features):
    schema = Schema(tuple(Feature(f"x{i}") for i in range(num_features)), None, None)
    settings = Settings(interaction_constraints=tuple(map(tuple, sets)))
    return constraints.make_constraints(settings, schema).interaction_sets


def allowed_below(branch, sets, num_features):
    nodes = make_nodes(len(branch) + 1)
    nodes["parent"] = np.arange(len(nodes)) - 1
    nodes["feature"][:-1] = branch
    in_tree = CountingList([True] * num_features)
    allowed = np.zeros(num_features, bool)
    constraints.allow_features(allowed, nodes, len(branch), FeatureSample(in_tree, 0, 1, 1), sets)
    return set(np.flatnonzero(allowed).tolist()), in_tree.reads


def test_one_set_for_each_column_takes_linear_memory_and_work(as_python):
    size = 2000
    sets = resolve_sets([[i] for i in range(size)], size)
    assert sum(array.nbytes for array in sets) < 20 * size
    allowed, reads = allowed_below([], sets, size)
    assert len(allowed) == size
    assert reads <= 2 * size
    assert allowed_below([7, 7], sets, size)[0] == {7}


def test_a_node_may_use_the_sets_that_hold_its_whole_branch(as_python):
    rng = np.random.default_rng(0)
    for _ in range(200):  # unsorted, with repeats, and some empty
        sets = [rng.integers(0, 8, rng.integers(0, 7)).tolist() for _ in range(4)]
        branch = rng.integers(0, 8, rng.integers(0, 3)).tolist()
        expected = {feature for each in sets if set(branch) <= set(each) for feature in each}
        assert allowed_below(branch, resolve_sets(sets, 8), 8)[0] == expected
