"""Numba's settings neither break the kernels nor leak into other processes through the cache."""

import numba
import processes
import pytest

from boostjit._jit import kernel


def smallest_and_sum(x):
    return min(x, 3) + sum((x, x))


def is_loaded_from_disk():
    dispatcher = kernel(smallest_and_sum)
    assert dispatcher(5) == 13
    return bool(dispatcher.stats.cache_hits)


@pytest.fixture
def set_variable(tmp_path):
    """Give the test an empty cache, and a function that sets one of Numba's variables."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOOSTJIT_CACHE_DIR", str(tmp_path))
        yield patch.setenv
    numba.config.reload_config()


@pytest.mark.parametrize(
    ("name", "value", "shares_cache"),
    [
        ("NUMBA_LOOP_VECTORIZE", "0", False),
        ("NUMBA_SLP_VECTORIZE", "1", False),
        ("NUMBA_OPT", "max", False),
        ("NUMBA_BOUNDSCHECK", "1", False),
        ("NUMBA_DEBUGINFO", "1", False),
        ("NUMBA_THREADING_LAYER", "workqueue", True),
        ("NUMBA_DISABLE_JIT", "1", True),
    ],
)
def test_settings_that_change_the_code_have_their_own_files(
    name, value, shares_cache, set_variable
):
    set_variable("NUMBA_BOUNDSCHECK", "0")  # the whole suite may be running with 1
    assert not is_loaded_from_disk()
    set_variable(name, value)
    assert is_loaded_from_disk() == shares_cache
    assert is_loaded_from_disk()


def test_disabling_the_jit_still_applies_to_other_code(set_variable):
    set_variable("NUMBA_DISABLE_JIT", "1")
    assert not is_loaded_from_disk()
    assert numba.njit(smallest_and_sum) is smallest_and_sum


@pytest.mark.slow
def test_training_with_the_jit_disabled_and_an_empty_cache(tmp_path):
    script = """
        import numba, boostjit as bj

        square = numba.njit(lambda x: x * x)
        X, y = bj.datasets.load_tips()
        params = {"objective": bj.loss(lambda y, raw: square(y - raw)), "verbose": -1}
        print(bj.train(params, bj.Dataset(X, y), 3).predict(X).std())
    """
    disabled = processes.run(script, tmp_path, NUMBA_DISABLE_JIT=1, BOOSTJIT_CACHE_DIR=tmp_path)
    assert disabled == processes.run(script, tmp_path)
