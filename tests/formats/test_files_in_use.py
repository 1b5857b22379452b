"""Saving over a file that can't be replaced just now, as on Windows while a scanner reads it."""

import errno
import itertools
import os

import pytest
import tables

import boostjit as bj
from boostjit.formats import files

DATA = bj.Dataset(*tables.mixed_frame(300))
NUM_ATTEMPTS = 1 + len(files._RETRY_SECONDS)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    return path


@pytest.fixture
def refuse_renames(path, monkeypatch):
    """Return a function that makes the first so many renames to `path` fail."""
    monkeypatch.setattr(files, "_RETRY_SECONDS", [0] * len(files._RETRY_SECONDS))
    replace = os.replace

    def refuse(count, code=errno.EACCES):
        attempts = itertools.count()

        def replace_or_fail(source, target):
            if target == path and next(attempts) < count:
                raise OSError(code, os.strerror(code))
            replace(source, target)

        monkeypatch.setattr(os, "replace", replace_or_fail)

    return refuse


@pytest.mark.parametrize(("count", "code"), [(3, errno.EACCES), (1000, errno.EBUSY)])
def test_a_briefly_held_file_and_a_mount_point_are_saved(count, code, path, refuse_renames):
    refuse_renames(count, code)
    model = bj.train({}, DATA, 2).save_model(path)
    assert [each.read_text("utf-8") for each in path.parent.iterdir()] == [model.model_to_string()]


def test_a_file_that_stays_held_is_named_and_kept(path, refuse_renames):
    refuse_renames(1000)
    with pytest.raises(PermissionError, match=r"open in another program.*model\.json"):
        bj.train({}, DATA, 2).save_model(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_the_next_checkpoint_makes_up_for_a_skipped_one(path, refuse_renames):
    refuse_renames(NUM_ATTEMPTS)
    with pytest.warns(UserWarning, match="checkpoint was skipped") as caught:
        bj.train({}, DATA, 4, callbacks=[bj.checkpoint(path, 2)])
    assert len(caught) == 1
    assert bj.Booster(model_file=path).current_iteration() == 4


def test_training_returns_its_model_though_no_checkpoint_is_written(path, refuse_renames):
    refuse_renames(1000)
    with pytest.warns(UserWarning, match="checkpoint was skipped"):
        model = bj.train({}, DATA, 4, callbacks=[bj.checkpoint(path, 2)])
    assert model.model_to_string() == bj.train({}, DATA, 4).model_to_string()
    assert path.read_text() == "old"
