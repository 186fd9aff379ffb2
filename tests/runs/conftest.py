import pytest

from cluster.local import local_client


@pytest.fixture(scope="package")
def client():
    with local_client(2) as client:
        yield client
