"""Whatever state the kernel cache is in, it may cost a compile but never gives wrong code."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import platformdirs
import processes
import pytest

from boostjit._jit import cache, kernel, prebuilt


def double(x):
    return 2 * x


def triple(x):
    return 3 * x


def origin(function, value=5):
    """Compile or load `function` as a new process would, and say which it was."""
    dispatcher = kernel(function)
    assert dispatcher(value) == function(value)
    return "loaded" if dispatcher.stats.cache_hits else "compiled"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOSTJIT_CACHE_DIR", str(tmp_path / "cache"))
    return cache.cache_folder()


def test_each_function_and_signature_is_compiled_once(folder):
    calls = (double, 5), (double, 0.25), (triple, 5)
    assert [origin(*call) for call in calls * 2] == ["compiled"] * 3 + ["loaded"] * 3
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:999] + bytes([content[999] ^ 1]) + content[1000:],
        lambda content: bytes(len(content)),
    ],
    ids=["emptied", "truncated", "one bit", "zeroed"],
)
def test_a_damaged_file_is_replaced(damage, folder):
    origin(double)
    [path] = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [origin(double), origin(double)] == ["compiled", "loaded"]


def test_one_kernels_file_cannot_pass_for_anothers(folder):
    origin(double)
    [first] = folder.iterdir()
    origin(triple)
    [second] = set(folder.iterdir()) - {first}
    shutil.copy(first, second)
    assert origin(triple) == "compiled"


def test_a_folder_that_cannot_be_made_costs_only_time(folder):
    folder.parent.touch()
    assert [origin(double), origin(double)] == ["compiled"] * 2


def test_a_read_only_or_full_cache_is_still_read(folder, monkeypatch):
    def fail(path, content):  # since permissions don't hold for an administrator
        path.touch()
        raise OSError(28, "No space left on device")

    origin(double)
    monkeypatch.setattr(Path, "write_bytes", fail)
    assert [origin(double), origin(triple), origin(triple)] == ["loaded", "compiled", "compiled"]
    assert len(list(folder.iterdir())) == 1


def test_a_cache_that_is_deleted_while_in_use_is_made_anew(folder):
    origin(double)
    shutil.rmtree(folder.parent)
    assert [origin(double), origin(double)] == ["compiled", "loaded"]


def test_a_user_without_a_home_gets_no_cache(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BOOSTJIT_CACHE_DIR", raising=False)
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda name: f"~/.cache/{name}")
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    assert origin(double) == "compiled"
    assert not list(tmp_path.iterdir())


def test_any_source_file_changes_the_build_hash_and_none_gives_none(tmp_path):
    assert cache._hash_source(tmp_path) is None
    (tmp_path / "deep").mkdir()
    hashes = set()
    for text in "a = 1", "a = 2", "a = 1":
        (tmp_path / "deep" / "callee.py").write_text(text)
        hashes.add(cache._hash_source(tmp_path))
    assert len(hashes) == 2


def test_a_wheels_kernels_are_used_only_where_everything_matches(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(prebuilt, "ROOT", tmp_path / "wheel")
    monkeypatch.setattr(prebuilt, "target_for", lambda codegen: codegen.magic_tuple())
    assert origin(double) == "compiled"
    cache.export_for_wheel(prebuilt.ROOT)
    shutil.rmtree(folder)
    assert [origin(double), origin(triple)] == ["loaded", "compiled"]
    monkeypatch.setattr(prebuilt.numba, "__version__", "0.0")
    assert origin(double) == "compiled"


@pytest.mark.parametrize(
    ("features", "fits"),
    [
        (prebuilt.CPU_FEATURES + ",+avx512f,-amx-tile", True),
        (prebuilt.CPU_FEATURES.replace("+avx2", "-avx2"), False),
        ("+neon", False),
        ("", False),
    ],
)
def test_a_processor_needs_every_feature_of_the_wheels(features, fits):
    codegen = SimpleNamespace(magic_tuple=lambda: ("triple", "name", features))
    assert (prebuilt.target_for(codegen) is not None) == fits


def test_only_long_idle_versions_are_removed(folder):
    names = "kernels-" + "a" * 20, "kernels-of-the-user", "kernels-" + "b" * 20
    for name, days in zip(names, (40, 40, 2), strict=True):
        (folder.parent / name).mkdir(parents=True)
        os.utime(folder.parent / name, (time.time() - days * 24 * 3600,) * 2)
    origin(double)
    assert {each.name for each in folder.parent.iterdir()} == {folder.name, *names[1:]}


@pytest.mark.slow
def test_an_upgrade_under_a_running_process_leaves_no_stale_code(tmp_path):
    shutil.copytree(processes.PACKAGE, tmp_path / "boostjit")  # found first, in the working folder
    draw = "from boostjit._jit.random import uniforms\n{}\nprint(uniforms(0, 2)[1])"
    upgrade = (
        "import pathlib; path = pathlib.Path('boostjit/_jit/random.py')\n"
        "path.write_text(path.read_text('utf-8').replace('2.0**-53', '0.0'), 'utf-8')"
    )
    old, new = (
        float(processes.run(draw.format(step), tmp_path, BOOSTJIT_CACHE_DIR=tmp_path / "cache"))
        for step in (upgrade, "")
    )
    assert old > 0
    assert new == 0


@pytest.mark.slow
def test_processes_that_fill_the_cache_at_once_agree_and_leave_it_whole(tmp_path):
    script = """
        import hashlib, tables, boostjit as bj
        from numba.core import event

        X, y = tables.mixed_frame()
        digests = {{}}
        with event.install_recorder("numba:run_pass") as passes:
            for objective in {}:
                data = bj.Dataset(X, tables.labels_for(objective, y))
                predictions = bj.train({{"objective": objective}}, data, 3).predict(X)
                digests[objective] = hashlib.sha256(predictions.tobytes()).hexdigest()
        print(*sorted(digests.values()), "compiled" if passes.buffer else "loaded")
    """

    def start(*objectives):
        root = tmp_path / "cache"
        return processes.start(script.format(objectives), tmp_path, BOOSTJIT_CACHE_DIR=root)

    # In different orders, so that Numba gives the same functions different symbols.
    racers = start("l2", "binary"), start("binary", "l2")
    first, second = (processes.finish(racer).split() for racer in racers)
    assert first[:-1] == second[:-1]
    assert processes.finish(start("l2", "binary")).split() == [*first[:-1], "loaded"]
    assert not list(tmp_path.glob("cache/*/*.*"))
