"""Model files are replaced atomically, so that no failure or reader sees half of one."""

import errno
import os
import stat
import threading

import pytest
import tables
from processes import in_a_fork, limit_file_size, needs_fork

import boostjit as bj

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

X, Y = tables.mixed_frame(1000)


def train(rounds):
    return bj.train({}, bj.Dataset(X, Y), rounds)


@needs_fork
@pytest.mark.parametrize("method", ["save_model", "to_lightgbm"])
def test_a_disk_that_fills_up_halfway_leaves_the_old_file(method, tmp_path):
    model, path = train(3), tmp_path / "model"
    path.write_text("old")

    def save():
        limit_file_size(1000)
        with pytest.raises(OSError, match="model") as failure:
            getattr(model, method)(path)
        return failure.value.errno

    assert in_a_fork(save) == errno.EFBIG
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_reader_never_sees_half_of_a_file_that_threads_keep_saving(tmp_path):
    models, path = [train(rounds) for rounds in (1, 8)], tmp_path / "model"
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
    model = train(1).save_model(link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert target.read_text(encoding="utf-8") == model.model_to_string()


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    model = train(1)
    for path in tmp_path / "absent" / "model", tmp_path:
        with pytest.raises(OSError, match=path.name):
            model.save_model(path)
    assert not list(tmp_path.iterdir())
