"""Training in joblib's workers, and beside other libraries' thread pools."""

import joblib
import processes
import pytest
from processes import needs_fork


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_joblib_workers(backend, tmp_path):
    script = f"""
        import joblib, tables, boostjit as bj

        X, y = tables.numbers(42_000)  # large enough to arrive as a read-only memory map
        loss = bj.loss(lambda y, raw, k=1.0: (raw - k * y) ** 2)

        def fit(X, y, k):
            params = {{"objective": loss.with_params(k=k), "num_threads": 2}}
            return bj.train(params, bj.Dataset(X, y), 3)

        expected = [fit(X, y, k).predict(X) for k in (1.0, 2.0)]
        jobs = (joblib.delayed(fit)(X, y, k) for k in (1.0, 2.0))
        models = joblib.Parallel(2, {backend!r}, max_nbytes=1000)(jobs)
        print([bool((model.predict(X) == each).all()) for model, each in zip(models, expected)])
    """
    if backend == "multiprocessing" and joblib.parallel.mp.get_start_method() != "fork":
        pytest.skip("Only a forked worker can find a function that is defined in a script's text.")
    assert processes.run(script, tmp_path) == "[True, True]"


@pytest.mark.slow
@needs_fork
@pytest.mark.parametrize(
    "imports", ["boostjit, lightgbm, sklearn.ensemble", "sklearn.ensemble, lightgbm, boostjit"]
)
def test_beside_the_thread_pools_of_lightgbm_sklearn_and_numba(imports, tmp_path):
    script = f"""
        import {imports}
        import numba, processes, tables
        from concurrent.futures import ThreadPoolExecutor

        X, y = tables.numbers(42_000)

        def fit(library=boostjit):
            params = {{"num_threads": 2, "verbose": -1}}
            return library.train(params, library.Dataset(X, y), 3).model_to_string()

        expected = fit()
        fit(lightgbm)
        numba.njit(parallel=True)(lambda values: values.sum())(y)
        with ThreadPoolExecutor(3) as pool:
            others = sklearn.ensemble.HistGradientBoostingRegressor(max_iter=3)
            jobs = pool.submit(fit), pool.submit(fit, lightgbm), pool.submit(others.fit, X, y)
            text, *_ = (job.result() for job in jobs)
        print(text == expected, processes.in_a_fork(fit) == expected)
    """
    assert processes.run(script, tmp_path) == "True True"
