"""Other processes for tests. One that hangs is killed, and fails its test."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import boostjit

PATIENCE = 600  # seconds; enough to compile everything on a busy machine
PACKAGE = Path(boostjit.__file__).parent

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="This system can't fork.")


def limit_file_size(size):
    """Make this process's writes stop short and fail, as they do on a full disk."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def start(script, folder, **variables):
    """Run `script` in `folder`. It can import boostjit and the tests' own modules."""
    paths = os.pathsep.join([str(PACKAGE.parent), str(Path(__file__).parent)])
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths} | {k: str(v) for k, v in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, code=0):
    """Return what the process printed."""
    try:
        printed, errors = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == code, errors
    return printed.strip()


def run(script, folder, **variables):
    return finish(start(script, folder, **variables))


def in_a_fork(function):
    """Return what `function` returns in a forked child."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(PATIENCE), "The child hangs."
        return receiver.recv()
    finally:
        child.kill()
        child.join()
