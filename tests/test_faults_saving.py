"""A kill or a full disk while a model is written. The earlier file must survive."""

import errno
import os
import signal
import stat
import threading

import processes
import pytest
import tables
from processes import in_a_fork, needs_fork

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

X, Y = tables.mixed_frame(1000)
SAMPLED = {"subsample": 0.7, "colsample_bytree": 0.7, "learning_rate": 0.4}


def train(params, rounds, **arguments):
    return bj.train(params, bj.Dataset(X, Y), rounds, **arguments)


def limit_file_size(size):
    """Make this process's writes stop short and fail, as they do on a full disk."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@needs_fork
@pytest.mark.parametrize("method", ["save_model", "to_lightgbm"])
def test_a_disk_that_fills_up_halfway_leaves_the_earlier_file(method, tmp_path):
    model, path = train({}, 3), tmp_path / "model"
    path.write_text("earlier")

    def save():
        limit_file_size(1000)
        with pytest.raises(OSError, match="model") as failure:
            getattr(model, method)(path)
        return failure.value.errno

    assert in_a_fork(save) == errno.EFBIG
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


@needs_fork
@pytest.mark.parametrize("failure", ["full disk", "killed writing", "killed renaming"])
@pytest.mark.parametrize(
    "params",
    [SAMPLED, {"objective": "quantile", "boosting": "goss", "categorical_encoding": "target"}],
    ids=["sampled", "encoded"],
)
def test_a_checkpoint_survives_and_resumes_to_the_uninterrupted_model(params, failure, tmp_path):
    path, expected = tmp_path / "model", train(params, 14).model_to_string()

    def arm(env):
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
            train(params, 14, callbacks=[arm, bj.checkpoint(path, 4)])
        return "raised"

    try:
        outcome = in_a_fork(run)
    except EOFError:
        outcome = "died"
    assert outcome == ("raised" if failure == "full disk" else "died")
    assert bj.Booster(model_file=path).current_iteration() == 8
    assert train(params, 6, init_model=path).model_to_string() == expected


def test_a_reader_never_sees_half_of_a_file_that_threads_keep_saving(tmp_path):
    models, path = [train({}, rounds) for rounds in (1, 8)], tmp_path / "model"
    texts = {model.save_model(path).model_to_string() for model in models}
    writers = [
        threading.Thread(target=lambda model=model: [model.save_model(path) for _ in range(10)])
        for model in models
    ]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert path.read_text(encoding="utf-8") in texts
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="Links and modes are POSIX's.")
def test_saving_keeps_a_files_mode_and_writes_through_a_link(tmp_path):
    target, link = tmp_path / ("é" * 120), tmp_path / "latest"
    target.touch(0o600)
    link.symlink_to(target)
    model = train({}, 1).save_model(link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert target.read_text(encoding="utf-8") == model.model_to_string()


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    model = train({}, 1)
    for path in tmp_path / "absent" / "model", tmp_path:
        with pytest.raises(OSError, match=path.name):
            model.save_model(path)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_kills_at_arbitrary_moments_never_damage_a_checkpoint(tmp_path):
    script = f"""
        import os, tables, boostjit as bj

        earlier = "model" if os.path.exists("model") else None
        callbacks = [bj.checkpoint("model", 1), lambda env: print(flush=True)]
        data = bj.Dataset(*tables.mixed_frame(1000))
        bj.train({SAMPLED}, data, 10**6, init_model=earlier, callbacks=callbacks)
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
