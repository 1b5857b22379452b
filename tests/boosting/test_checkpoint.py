"""A checkpoint survives a kill or a full disk, and training resumes from it."""

import os
import signal

import processes
import pytest
import tables
from processes import in_a_fork, limit_file_size, needs_fork

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

X, Y = tables.mixed_frame(1000)
SAMPLED = {"subsample": 0.7, "colsample_bytree": 0.7, "learning_rate": 0.4}


def train(params, rounds, **arguments):
    return bj.train(params, bj.Dataset(X, Y), rounds, **arguments)


@needs_fork
@pytest.mark.parametrize("failure", ["full disk", "killed writing", "killed renaming"])
@pytest.mark.parametrize(
    "params",
    [SAMPLED, {"objective": "quantile", "boosting": "goss", "categorical_encoding": "target"}],
    ids=["sampled", "encoded"],
)
def test_a_checkpoint_survives_and_resumes_to_the_uninterrupted_model(params, failure, tmp_path):
    path, expected = tmp_path / "model", train(params, 14).model_to_string()

    def prepare_failure(env):
        if env.iteration != 8:  # two checkpoints are written by now
            return
        if failure == "killed renaming":
            os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            return
        if failure == "killed writing":  # Python would otherwise turn this signal into an error
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        limit_file_size(path.stat().st_size // 2)

    def run():
        with pytest.raises(OSError, match="model"):
            train(params, 14, callbacks=[prepare_failure, bj.checkpoint(path, 4)])
        return "raised"

    try:
        outcome = in_a_fork(run)
    except EOFError:
        outcome = "died"
    assert outcome == ("raised" if failure == "full disk" else "died")
    assert bj.Booster(model_file=path).current_iteration() == 8
    assert train(params, 6, init_model=path).model_to_string() == expected


@pytest.mark.slow
def test_kills_at_arbitrary_moments_never_damage_a_checkpoint(tmp_path):
    script = f"""
        import os, tables, boostjit as bj

        saved = "model" if os.path.exists("model") else None
        callbacks = [bj.checkpoint("model", 1), lambda env: print(flush=True)]
        data = bj.Dataset(*tables.mixed_frame(1000))
        bj.train({SAMPLED}, data, 10**6, init_model=saved, callbacks=callbacks)
    """
    for rounds in 3, 10, 17:
        with processes.start(script, tmp_path) as process:
            try:
                assert all(process.stdout.readline() for _ in range(rounds))
            finally:
                process.kill()
    saved = bj.Booster(model_file=tmp_path / "model")
    assert saved.current_iteration() >= 27
    assert saved.model_to_string() == train(SAMPLED, saved.current_iteration()).model_to_string()


def test_the_checkpoint_of_a_run_that_stops_early_is_its_model(tmp_path):
    callbacks = [bj.early_stopping(2, verbose=False), bj.checkpoint(tmp_path / "model", 1000)]
    valid = bj.Dataset(*tables.mixed_frame(600, seed=1))
    data = bj.Dataset(*tables.mixed_frame())
    model = bj.train({"eta": 0.9}, data, 300, [valid], callbacks=callbacks)
    saved = bj.Booster(model_file=tmp_path / "model")
    assert saved.best_iteration == model.best_iteration > 0
    assert saved.dump_model() == model.dump_model()
