import pytest

from henka.store.location import store_at
from tests.cluster import Cluster


@pytest.fixture
async def open_store():
    """Opens stores, as separate workers would, and closes them afterwards."""
    stores = []

    async def open_at(location):
        stores.append(store_at(location))
        await stores[-1].open()
        return stores[-1]

    yield open_at
    for store in stores:
        await store.close()


@pytest.fixture
async def store(open_store, location):
    return await open_store(location)


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """An empty Redis Cluster of three nodes."""
    for node in shared_cluster.nodes:
        node.client.flushall()
        node.client.script_flush()
    return shared_cluster


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "henka.db")
    return request.getfixturevalue(request.param).url
