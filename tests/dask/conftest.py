import pytest
from clusters import start_cluster


@pytest.fixture(scope="session")
def client():
    """Three workers, so that sums also take the way for sizes that aren't powers of two."""
    with start_cluster(3) as client:
        yield client
