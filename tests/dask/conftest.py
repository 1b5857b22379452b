import contextlib
from pathlib import Path

import pytest
import tables
from clusters import start_cluster, train_both

_running = contextlib.ExitStack()


@pytest.fixture(scope="session")
def _clients():
    # Workers in this process fill the kernel cache, or each worker below would compile it all.
    with start_cluster(2, processes=False, protocol="tcp") as client:
        train_both(client, {}, *tables.mixed_frame(500), rounds=1)
    with _running:
        yield []


@pytest.fixture
def client(_clients):
    """Three workers, so that sums also take the way for sizes that aren't powers of two."""
    if not _clients:
        _clients.append(_running.enter_context(start_cluster(3)))
        _running.callback(_clients.clear)
    return _clients[0]


def pytest_runtest_teardown(nextitem):
    """An idle cluster would slow the other folders' tests, and its threads would confuse some."""
    if nextitem is None or nextitem.path.parent != Path(__file__).parent:
        _running.close()
